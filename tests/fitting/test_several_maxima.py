"""Likelihoods with several maxima, each with a point from elsewhere that a fit must reach."""

import numpy as np
import pytest
from scipy import optimize, stats

import icselect as ics
from studies import count_starts
from studies.counts import excess


def poisson_loglik(y):
    return stats.poisson.logpmf(y, y.mean()).sum()


def zeros_in_a_corner():
    """Only zeros lie where x + z is highest, though a positive count lies at each end of x and of z."""
    rng = np.random.default_rng(3)
    x, z, y = rng.normal(size=150), rng.normal(size=150), rng.binomial(4, 0.3, 150)
    x[:6], z[:6], y[:6] = [4, -4, -3, -3, 2.5, 3], [-3, -3, 4, -4, 3, 2.5], [1, 1, 1, 1, 0, 0]
    return {"y": y, "x": x, "z": z}, poisson_loglik(np.delete(y, [4, 5]))


def test_extra_zeros_can_be_certain_beyond_an_oblique_line():
    data, expected = zeros_in_a_corner()
    fit = ics.counts("y ~ 1", data, zero="x + z", families="zero_inflated_poisson").best
    assert fit.loglik > expected - 1e-4


@pytest.mark.parametrize("family", ["negbin", "poisson_inverse_gaussian", "generalized_poisson"])
@pytest.mark.parametrize("n", [200, 3000])
def test_an_endless_spread_makes_certain_zeros_of_the_most_extreme_rows(family, n):
    rng = np.random.default_rng(1)
    x, y = np.sort(rng.standard_normal(n)), rng.binomial(8, 0.2, n)
    y[-3:] = 1, 0, 0
    fit = ics.counts("y ~ 1", {"y": y, "x": x}, dispersion="x", families=family).best
    assert fit.status == "boundary"
    assert fit.loglik > poisson_loglik(y[:-2]) - 1e-4


def lognormal_regression(seed, n=200):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(n)
    return {"x": x, "y": np.exp(x + rng.standard_normal(n))}


def mixture_loglik(data, slope, components):
    residuals = np.log(data["y"]) - slope * data["x"]
    density = sum(weight * stats.norm.pdf(residuals, mu, sigma) for mu, sigma, weight in components)
    return np.log(density / data["y"]).sum()


def test_a_mixture_with_a_covariate_finds_a_component_on_the_largest_residual():
    data = lognormal_regression(1)
    top = np.max(np.log(data["y"]) - data["x"])

    def loss(p):
        slope, mu, sigma, spike, weight = p
        return -mixture_loglik(data, slope, [(mu, sigma, 1 - weight), (spike, sigma / 20, weight)])

    options = {"xatol": 1e-7, "fatol": 1e-9, "maxfev": 5000}
    expected = -optimize.minimize(loss, [1, 0, 1, top, 0.005], method="Nelder-Mead", options=options).fun
    fit = ics.severity("y ~ x", data, families="mixed_lognormal_2").best
    assert fit.loglik == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("seed", "count"), [(1, 2), (21, 2), (28, 2), (28, 3)])
def test_a_mixture_at_its_bound_reports_the_parameters_that_give_its_likelihood(seed, count):
    data = lognormal_regression(seed)
    fit = ics.severity("y ~ x", data, families=f"mixed_lognormal_{count}").best
    components = np.reshape(list(fit.params.values()), (count, 3))
    assert fit.limit == f"mixed_lognormal_{count} at its bound on the sigmas"
    assert fit.loglik == pytest.approx(mixture_loglik(data, fit.coef["x"], components), abs=1e-6)


def test_a_run_that_follows_a_stalling_leader_may_still_converge():
    problem = count_starts.make_problem(50068)
    fit = problem.fit()
    assert fit.status == "boundary"
    with np.errstate(all="ignore"):
        assert excess(problem, fit) == pytest.approx(0, abs=1e-3)
