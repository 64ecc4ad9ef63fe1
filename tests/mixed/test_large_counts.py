"""Tails of counts in the thousands, which the plots of a model with random effects integrate."""

import numpy as np
import pytest
from scipy import special, stats

import icselect as ics


def test_the_poissons_long_tails_are_the_sums_of_its_masses():
    tails = ics.counts([2999, 3001], families="poisson").best.distribution({"row": [0]})
    points = np.array([3, 2700, 3000, 3400, 4500, 9000])  # the last underflows
    masses = stats.poisson.logpmf(np.arange(12_000), 3000)
    above = [special.logsumexp(masses[point + 1 :]) for point in points[2:]]
    below = [np.log1p(-np.exp(special.logsumexp(masses[: point + 1]))) for point in points[:2]]
    assert np.ravel(tails.logsf(points[:, None])) == pytest.approx([*below, *above], rel=1e-7, abs=0)


def test_a_rough_tail_is_good_to_an_absolute_error():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(10), 4)
    rows = {"g": groups, "y": rng.poisson(2000 * rng.lognormal(0, 0.3, 10)[groups])}
    fit = ics.counts("y ~ (1 | g)", rows, families="poisson").best
    shifts, points = np.linspace(-8, 8, 8001), np.array([500, 1500, 2000, 4000, 30_000])[:, None]
    means = np.exp(fit.coef["Intercept"] + fit.random["g"]["sd"]["Intercept"] * shifts)
    expected = np.trapezoid(stats.poisson.sf(points, means) * stats.norm.pdf(shifts), shifts)
    assert np.ravel(fit.distribution({"g": [99]}).rough_sf(points)) == pytest.approx(expected, abs=1e-5)
