"""The short cuts in the search for a count model's maximum lead where the long way does."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import icselect as ics
from icselect.fitting import InMemoryLikelihood
from icselect.fitting.likelihood.rare_counts import stratified_by_count
from icselect.fitting.multistart import count_starts
from icselect.fitting.multistart.extra_zeros import ExtraZeros
from icselect.fitting.multistart.start_sets import StartSet, maximize_sets
from studies.count_starts import make_problem as make_hard_problem
from studies.counts import excess, judge, make_problem


def book(rows, level, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    return {"x": x, "z": z, "y": rng.poisson(np.exp(level + 0.3 * x) * rng.gamma(2, 0.5, rows))}


def test_the_gain_of_extra_zeros_is_a_difference_of_log_likelihoods():
    data = book(3000, 0.0) | {"w": 1.0 + np.arange(3000) % 3}
    result = ics.counts("y ~ x", data, zero="z", weights="w", families=["poisson", "zero_inflated_poisson"])
    plain, rows = result["poisson"], result["zero_inflated_poisson"].estimate.observations
    mass = stats.poisson.pmf(data["y"], np.exp(plain.coef["Intercept"] + plain.coef["x"] * data["x"]))
    points = np.array([[-2.0, 0.5], [-90.0, 30.0], [-500.0, 400.0]])
    logits = rows.designs["zero"].times(points)
    extra = np.where(data["y"] == 0, special.log_expit(logits), -np.inf)
    expected = (np.logaddexp(extra, special.log_expit(-logits) + np.log(mass)) - np.log(mass)) @ data["w"]
    held = ExtraZeros(rows, plain.estimate.point.layout, plain.estimate.vector)
    assert held.gains(points) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("seed", [1, 2])
def test_holding_the_count_part_finds_the_maximum_of_the_full_runs(seed, monkeypatch):
    def loglik():
        data = book(3000, 0.0, seed)
        return ics.counts("y ~ x", data, zero="x + z", families=["zero_inflated_negbin"]).best.loglik

    found = loglik()
    monkeypatch.setattr(count_starts, "has_plain_zeros", lambda rows: False)
    assert found > loglik() - 1e-4


def test_a_subsample_of_rare_counts_keeps_the_share_of_each():
    data = book(60_000, -2.5)
    sample = stratified_by_count(
        ics.counts("y ~ x", data, families=["poisson"]).best.estimate.observations, 8192
    )
    shares = np.bincount(sample.y.astype(int), sample.weights) / len(sample)
    assert shares == pytest.approx(np.bincount(data["y"]) / 60_000)
    assert len(sample) <= 8192
    assert np.count_nonzero(sample.y > 1) == np.count_nonzero(data["y"] > 1)


def test_a_subsample_of_rare_counts_leads_to_the_fits_of_a_full_search(monkeypatch):
    def logliks():
        families = ["negbin1", "delaporte", "zero_inflated_negbin"]
        result = ics.counts("y ~ x", book(30_000, -2.0), families=families)
        return [result[name].loglik for name in families]

    found = logliks()
    monkeypatch.setattr(InMemoryLikelihood, "pilot", lambda self, kernel: None)
    assert found == pytest.approx(logliks(), abs=1e-4)


def test_a_run_from_far_below_climbs_in_few_steps(monkeypatch):
    data = book(100, 0.0)
    estimate = ics.counts("y ~ 1", data, families=["poisson"]).best.estimate
    likelihood, calls = InMemoryLikelihood(estimate.observations), []
    totals = likelihood.totals
    monkeypatch.setattr(likelihood, "totals", lambda requests: calls.append(1) or totals(requests))
    start = StartSet(
        estimate.point.layout, np.array([[300.0]]), np.zeros(1, int), estimate.point.layout.free, -500.0
    )
    assert maximize_sets(likelihood, [start])[0].points[0, 0] == pytest.approx(np.log(data["y"].mean()))
    assert len(calls) < 40


def test_a_two_point_limit_whose_maximum_is_a_corner_is_a_boundary():
    problem = make_problem(1455, "hurdle_com_poisson")
    fit, (x, y, w) = problem.fit(), (problem.data[name] for name in "xyw")
    positive, share = y > 0, np.average(y > 0, weights=w)

    def deviance(b):
        mean = np.exp(b[0] + b[1] * x[positive])
        mass = np.maximum(1 - np.abs(y[positive] - mean), 1e-300) / np.minimum(mean, 1)
        return -w[positive] @ np.log(mass)

    counts = optimize.minimize(deviance, [0.3, 0.0], method="Nelder-Mead", options={"fatol": 1e-9}).fun
    assert (fit.status, fit.limit) == ("boundary", "hurdle_two_point")
    assert fit.loglik == pytest.approx(w @ stats.bernoulli.logpmf(positive, share) - counts, abs=1e-4)


def test_a_run_that_stalls_where_the_spread_is_a_step_is_a_boundary():
    problem = make_hard_problem(200133)
    fit = problem.fit()
    assert fit.status == "boundary"
    with np.errstate(all="ignore"):
        assert excess(problem, fit) == pytest.approx(0, abs=1e-4)


def test_a_run_that_stalls_at_a_corner_is_resumed():
    problem = make_problem(663, "zero_inflated_com_poisson")
    with np.errstate(all="ignore"):
        assert judge(problem, np.random.default_rng(0), 1) == ("boundary", None)
