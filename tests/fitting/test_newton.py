"""The solver alone, on functions whose maxima are known."""

import numpy as np
import pytest
from scipy import optimize

from icselect.fitting.newton.runs import End, Ridges, Starts
from icselect.fitting.newton.solver import maximize
from icselect.fitting.newton.step import Quadratic
from icselect.fitting.newton.tolerances import Tolerances


def solve(function, points, tolerances=Tolerances(), calls=None, **given):  # noqa: B008
    """`function` takes a point's coordinates to its value, gradient and Hessian."""
    points = np.atleast_2d(points).astype(float)
    defaults = {
        "free": np.ones(points.shape, dtype=bool),
        "unit": np.ones(points.shape),
        "longest_step": np.full(points.shape, 3.0),
        "lower_bound": np.full(len(points), -np.inf),
        "group": np.arange(len(points)),
    }

    def objective(trials, numbers):
        if calls is not None:
            calls.extend(numbers.tolist())
        return tuple(
            np.array(each, dtype=float) for each in zip(*(function(*p) for p in trials), strict=True)
        )

    return maximize(objective, Starts(points, **defaults | given), tolerances)


def rosenbrock(*x):
    x = np.array(x)
    return -optimize.rosen(x), -optimize.rosen_der(x), -optimize.rosen_hess(x)


def two_peaks(x):
    """Maxima at −1 and 2, of 5/12 and 8/3, and a minimum at 0."""
    return -(x**4) / 4 + x**3 / 3 + x**2, [-x * (x + 1) * (x - 2)], [[-3 * x**2 + 2 * x + 2]]


def test_a_quadratic_takes_one_step_however_ill_conditioned():
    matrix, top, calls = np.array([[1e12, 9e5], [9e5, 1.0]]), np.array([1e-6, -1.0]), []
    runs = solve(
        lambda *x: (-(x - top) @ matrix @ (x - top) / 2, matrix @ (top - x), -matrix), [0, 0], calls=calls
    )
    assert runs.points[0] == pytest.approx(top, rel=1e-9)
    assert (runs.ends[0], len(calls)) == (End.MAXIMUM, 2)


def test_a_curved_ridge_is_followed_and_relaxed_steps_shorten_the_way():
    relaxed, monotone = [], []
    runs = solve(rosenbrock, [-1.2, 1], calls=relaxed)
    solve(rosenbrock, [-1.2, 1], Tolerances(relaxed_steps=0), calls=monotone)
    assert runs.points[0] == pytest.approx([1, 1], abs=1e-8)
    assert runs.hessians[0] == pytest.approx(-optimize.rosen_hess(np.ones(2)), rel=1e-4)
    assert len(relaxed) < len(monotone)


def test_a_run_ends_the_same_alone_and_in_a_batch():
    starts = np.random.default_rng(0).normal(0, 2, (6, 2))
    together = solve(rosenbrock, starts)
    assert np.array_equal(together.points, [solve(rosenbrock, start).points[0] for start in starts])


def test_a_held_coordinate_stays():
    runs = solve(rosenbrock, [3, 0], free=np.array([[False, True]]))
    assert (*runs.points[0], runs.values[0]) == pytest.approx((3, 9, -4))


def test_a_stationary_point_that_is_no_maximum_is_left():
    runs = solve(two_peaks, [0])
    assert runs.ends[0] == End.MAXIMUM
    assert two_peaks(runs.points[0, 0])[2][0][0] < 0


def test_a_trial_outside_the_domain_shortens_the_step():
    runs = solve(lambda x: (np.log(x) - 100 * x, [1 / x - 100], [[-1 / x**2]]), [[1], [-1]])
    assert runs.ends.tolist() == [End.MAXIMUM, End.INVALID]
    assert runs.points[0, 0] == pytest.approx(0.01)


def test_an_asymptote_is_an_edge_with_its_direction():
    def function(x, y):
        return -(x**2) - np.exp(y), [-2 * x, -np.exp(y)], [[-2, 0], [0, -np.exp(y)]]

    runs = solve(function, [1, 0])
    assert (runs.ends[0], runs.values[0]) == (End.EDGE, pytest.approx(0, abs=1e-8))
    assert runs.directions[0] == pytest.approx([0, -1])


def test_a_level_ridge_is_flat_along_its_direction():
    runs = solve(lambda x, y: (-((x + y) ** 2), [-2 * (x + y)] * 2, [[-2, -2], [-2, -2]]), [1, 2])
    assert runs.ends[0] == End.FLAT
    assert runs.directions[0] / runs.directions[0, 0] == pytest.approx([1, -1])


def test_an_endless_rise_is_unbounded():
    assert solve(lambda x: (x, [1], [[0]]), [0]).ends[0] == End.UNBOUNDED


def test_a_run_that_cannot_catch_up_is_stopped_early():
    alone, racing, starts = [], [], [[-3], [3]]
    assert solve(two_peaks, starts, calls=alone).values == pytest.approx([5 / 12, 8 / 3])
    runs = solve(two_peaks, starts, calls=racing, group=np.zeros(2, dtype=int))
    assert runs.ends.tolist() == [End.BEHIND, End.MAXIMUM]
    assert racing.count(0) < alone.count(0)
    assert runs.best(np.zeros(2, dtype=int), 1).points[0, 0] == pytest.approx(2)
    assert solve(two_peaks, [-3], lower_bound=np.ones(1)).ends[0] == End.BEHIND


def test_a_large_diagonal_block_gives_the_dense_solution():
    rng = np.random.default_rng(0)
    design = np.column_stack([rng.standard_normal((600, 3)), np.eye(200)[np.arange(600) % 200]])
    matrix, target = design.T @ design, 10 * rng.standard_normal(203)
    runs = solve(lambda *x: (x @ (target - matrix @ x / 2), target - matrix @ x, -matrix), np.zeros(203))
    assert runs.points[0] == pytest.approx(np.linalg.solve(matrix, target), abs=1e-9)


def test_runs_that_meet_verify_one_maximum_and_those_on_other_peaks_go_on():
    apart, together, starts = [], [], [2.1, 2.9, 4.0, -1.5]
    solve(two_peaks, np.c_[starts], calls=apart)
    runs = solve(two_peaks, np.c_[starts], calls=together, group=np.zeros(4, dtype=np.intp))
    assert (runs.ends[0], runs.ends[2]) == (End.MAXIMUM, End.BEHIND)
    assert runs.values[0] == pytest.approx(8 / 3, abs=1e-12)
    assert together.count(2) < apart.count(2)
    assert solve(two_peaks, [[-1.001], [4.0]], group=np.zeros(2, dtype=np.intp)).points[1] == pytest.approx(2)


def test_steps_that_bend_with_a_ridge_follow_it_in_fewer():
    def ridge(x, s):
        """Its crest is x = exp(s), and its top is at s = 6."""
        off, e = 100 * (x - np.exp(s)), np.exp(s)
        hessian = [[-100, 100 * e], [100 * e, off * e - 100 * e * e - 1]]
        return -(off**2) / 200 - (s - 6) ** 2 / 2, [-off, off * e - (s - 6)], hessian

    straight, bent = [], []
    solve(ridge, [1, 0], calls=straight, longest_step=np.array([[np.inf, 3.0]]))
    ridges = Ridges(np.array([[True, False]]), np.array([[0.0, 1.0]]))
    runs = solve(ridge, [1, 0], calls=bent, longest_step=np.array([[np.inf, 3.0]]), ridges=ridges)
    assert runs.points[0] == pytest.approx([np.exp(6), 6])
    assert len(bent) < len(straight)


@pytest.mark.parametrize("size", [5, 20])
def test_a_large_batch_gives_each_run_its_own_newton_step_concave_or_not(size):
    rng, runs = np.random.default_rng(size), 150
    axes = np.linalg.qr(rng.normal(size=(runs, size, size)))[0]
    curvatures = rng.uniform(0.1, 10, (runs, size))
    curvatures[::3, 0] *= -1
    hessian = -(axes * curvatures[:, None]) @ axes.transpose(0, 2, 1)
    gradient, free = rng.normal(size=(runs, size)), np.ones((runs, size), dtype=bool)
    concave = curvatures[:, 0] > 0
    batch = Quadratic(gradient, hessian, free, Tolerances())
    assert ((batch.least_curvature > 0) == concave).all()
    expected = np.linalg.solve(-hessian, gradient[:, :, None])[:, :, 0]
    np.testing.assert_allclose(batch.newton[concave], expected[concave], atol=1e-10)

    # Bounds that hold back some of the runs. A run's step must not depend on its company.
    bounds, correcting = np.full((runs, size), 1.0), np.arange(runs) % 7 == 0
    step, gain, _ = batch.step(bounds, correcting)
    for run in range(runs):
        own = slice(run, run + 1)
        alone = Quadratic(gradient[own], hessian[own], free[own], Tolerances())
        np.testing.assert_allclose(step[own], alone.step(bounds[own], correcting[own])[0], atol=1e-9)
    model = (step * (gradient + 0.5 * (hessian @ step[:, :, None])[:, :, 0])).sum(axis=1)
    np.testing.assert_allclose(gain, model, rtol=1e-9)
