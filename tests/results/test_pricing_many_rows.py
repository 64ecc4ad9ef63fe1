"""Prices that pool many distinct rows, against sums over every row by SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import icselect as ics
from icselect.families.distributions.distribution import Distribution
from icselect.families.distributions.grid import grids_for, interpolated, mean_on


def priced(result, **asked):
    return result.quantities(**asked).loc[result.best.name]


@pytest.mark.parametrize("sigma", [1.0, 0.002])  # the second is a step to any grid
@pytest.mark.parametrize("dispersion", [None, "z"])
def test_losses_match_the_sum_over_rows(sigma, dispersion):
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=(2, 8000))
    data = {"y": np.exp(x + sigma * np.exp(0.1 * z) * rng.normal(size=8000)), "x": x, "z": z}
    result = ics.severity("y ~ x", data, families=["lognormal"], dispersion=dispersion)
    fitted = result.best.distribution(data)
    mu = np.log(fitted.median())
    sd = np.log(fitted.ppf(special.ndtr(1))) - mu
    var = optimize.brentq(lambda t: stats.norm.sf(np.log(t), mu, sd).mean() - 0.01, 1, 1e3, xtol=1e-13)
    tvar = np.mean(np.exp(mu + sd**2 / 2) * stats.norm.sf(np.log(var), mu + sd**2, sd)) / 0.01
    assert_allclose(priced(result, var=0.99, tvar=0.99)[["var_0.99", "tvar_0.99"]], [var, tvar], rtol=1e-9)


def test_large_counts_match_the_sum_over_rows():
    rng = np.random.default_rng(2)
    x = rng.normal(size=500)
    data = {"y": rng.negative_binomial(5, 5 / (5 + np.exp(6 + 0.4 * x))), "x": x}
    result = ics.counts("y ~ x", data, families=["negbin"])
    fitted, counts = result.best.distribution(data), np.arange(9000)
    p = fitted.mean() / fitted.var()
    masses = stats.nbinom.pmf(counts[:, None], fitted.mean() * p / (1 - p), p).mean(axis=1)
    low, var = np.searchsorted(masses.cumsum(), [0.05, 0.99])
    tvar = var + masses @ np.maximum(counts - var, 0) / 0.01
    found = priced(result, var=[0.05, 0.99], tvar=0.99)
    assert_allclose(found[["var_0.05", "var_0.99", "tvar_0.99"]], [low, var, tvar], rtol=1e-8)


def test_a_grid_serves_what_is_smooth_and_refuses_a_kink():
    mu = np.random.default_rng(3).normal(size=3000)
    rows = Distribution(ics.family("lognormal"), {"location": mu, "scale": np.zeros(1)})
    grids = grids_for(rows, np.full(3000, 1 / 3000))
    assert_allclose(mean_on(grids, lambda own: own.sf(5.0)), stats.norm.sf(np.log(5), mu).mean(), rtol=1e-12)
    assert mean_on(grids, lambda own: np.minimum(own.median(), 2.0)) is None
    points = np.array([0.1, 5.0, 1e9])
    tails = interpolated(rows, Distribution.logsf, points)
    assert_allclose(tails, stats.norm.logsf(np.log(points)[:, None], mu), rtol=1e-9, atol=1e-9)
    capped = interpolated(rows, lambda own, x: np.minimum(own.median(), x), points)
    assert_allclose(capped, np.minimum(np.exp(mu), points[:, None]), rtol=1e-9)


@pytest.mark.parametrize(("mean", "sigma", "nu"), [(1000, 0.3, 0.4), (300, 5.0, 0.9), (3, 0.02, 0.1)])
def test_the_delaportes_tail_and_layers_match_the_convolution(mean, sigma, nu):
    counts = np.arange(20_000)
    varying = stats.nbinom.pmf(counts, 1 / sigma, 1 / (1 + sigma * mean * (1 - nu)))
    masses = np.convolve(varying, stats.poisson.pmf(counts[:1200], mean * nu))[: len(counts)]
    eta = {"location": np.log(mean), "spread": np.log(sigma), "share": special.logit(nu)}
    own = Distribution(ics.family("delaporte"), eta)
    for point in np.floor(mean * np.array([0.5, 1, 3, 8])):
        assert_allclose(own.sf(point), masses[counts > point].sum(), rtol=1e-10)
        for width in (2, np.inf):
            assert_allclose(own.layer(width, point), masses @ np.clip(counts - point, 0, width), rtol=1e-9)
