"""What must hold for any count problem, tried on random ones with every option."""

from dataclasses import replace

import numpy as np
import pytest

import icselect as ics
from icselect.families.counts import CATALOGUE
from studies.counts import Problem, judge, make_problem

SIZES = (10, 30, 100, 400, 10_000)
CONTAINED = {
    "negbin": ("poisson", "geometric"),
    "negbin1": ("poisson",),
    "poisson_inverse_gaussian": ("poisson",),
    "generalized_poisson": ("poisson",),
    "com_poisson": ("poisson", "geometric"),
    "delaporte": ("negbin",),
}


@pytest.fixture(params=range(len(CATALOGUE.names)), ids=CATALOGUE.names)
def problem(request):
    return make_problem(request.param, CATALOGUE.names[request.param], SIZES[request.param % len(SIZES)])


def with_rows(problem, rows):
    return replace(problem, data={name: column[rows] for name, column in problem.data.items()})


def assert_same(fit, other):
    assert fit.status != "failed"
    assert (other.status, other.k, other.n) == (fit.status, fit.k, fit.n)
    assert other.loglik == pytest.approx(fit.loglik, abs=1e-4)


def test_row_order_and_covariate_scale_do_not_matter(problem):
    fit = problem.fit()
    shuffled = with_rows(problem, np.random.default_rng(0).permutation(len(problem.data["y"])))
    for scale in (1e-6, 1e9):
        data = shuffled.data | {"x": scale * shuffled.data["x"], "g": 1e3 / scale * shuffled.data["g"]}
        assert_same(fit, replace(shuffled, data=data).fit())


def test_weights_are_repeated_rows(problem):
    problem = with_rows(problem, slice(300))
    weights = np.random.default_rng(1).integers(1, 4, len(problem.data["y"]))
    repeated = with_rows(problem, np.repeat(np.arange(len(weights)), weights))
    data = problem.data | {"w": weights * problem.data.get("w", 1)}
    assert_same(repeated.fit(), replace(problem, data=data, options=problem.options | {"weights": "w"}).fit())


@pytest.mark.parametrize("prefix", ["", "zero_inflated_", "hurdle_"])
@pytest.mark.parametrize("n", SIZES)
def test_no_family_fits_worse_than_one_inside_it(prefix, n):
    problem = make_problem(100 + n + len(prefix), prefix + "negbin", n)

    def loglik(family, **changes):  # each is fitted alone, so that none can borrow from another
        options = problem.options | changes
        return ics.counts(problem.formula, problem.data, families=[family], **options)[family].loglik

    # The Delaporte's censored tails are sums of sums, which take seconds on the largest problems.
    outers = [base for base in CONTAINED if base != "delaporte" or n < 10_000 or not prefix]
    found = {base: loglik(prefix + base) for base in ("poisson", "geometric", *outers)}
    for outer in outers:
        # On a handful of rows com_poisson can narrow onto a corner that cannot be verified, and says so.
        if not (outer == "com_poisson" and n == 10 and np.isnan(found[outer])):
            assert all(found[outer] >= found[inner] - 1e-5 for inner in CONTAINED[outer]), outer
    if prefix == "zero_inflated_":
        assert found["negbin"] >= loglik("negbin", zero=None) - 1e-5


@pytest.mark.parametrize("place", range(len(CATALOGUE.names)), ids=CATALOGUE.names)
def test_an_independent_optimiser_agrees(place):
    outcome, detail = judge(
        make_problem(200 + place, CATALOGUE.names[place], 40), np.random.default_rng(0), starts=1
    )
    assert outcome in ("ok", "boundary"), detail


def test_a_second_maximum_with_a_long_tail_in_one_group_is_found():
    y = [5, 4, 2, 1, 8, 4, 0, 0, 1, 0, 3, 3, 6, 5, 0, 3, 0, 7, 2, 5, 3, 2, 7, 2, 0, 4]
    data = {"y": np.array(y, dtype=float), "g": (np.arange(26) % 3 == 0) * 1.0}
    problem = Problem("hurdle_delaporte", "y ~ 1", data, {"dispersion": "g"})
    assert judge(problem, np.random.default_rng(1591), starts=8)[1] is None


def test_a_number_of_trials_is_freed_again_after_a_run_that_stuck():
    problem = make_problem(530, "zero_inflated_binomial")
    assert judge(problem, np.random.default_rng(530), starts=1) == ("ok", None)


@pytest.mark.parametrize("seed", [682, 1546])
def test_a_censored_delaporte_gains_nothing_from_overflow(seed):
    problem = make_problem(seed, CATALOGUE.names[seed % len(CATALOGUE.names)])
    assert judge(problem, np.random.default_rng(seed), starts=1) == ("boundary", None)
