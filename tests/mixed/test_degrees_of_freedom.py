"""The degrees of freedom of coefficients, where responses are not normal."""

import numpy as np
import pytest
from scipy import special, stats

import icselect as ics


def trial(groups, size, sd, seed):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), size)
    y = rng.random(len(g)) < special.expit(sd * rng.normal(size=groups)[g])
    return ics.binary("y ~ arm + (1 | g)", {"y": y, "g": g, "arm": g % 2}, families="logit").best


def df_of(fit):
    row = next(own for own in fit.estimates if own.name == "arm")
    return row.df


def test_many_small_groups_have_the_degrees_of_freedom_of_theory():
    """The Wald ratio's variance moves by c = Cov(U² + U′, score of σ²) / J for each unit of σ².

    Here every expectation is a sum over a group's five possible totals.
    """
    groups, size = 150, 4
    fit = trial(groups, size, 2.0, seed=1)
    z, w = np.polynomial.hermite_e.hermegauss(80)

    def chances(mean, variance):
        totals = np.arange(size + 1)[:, None]
        return stats.binom.pmf(totals, size, special.expit(mean + variance**0.5 * z)) @ w / w.sum()

    variance, h = fit.random["g"]["sd"]["Intercept"] ** 2, 1e-3
    here, up, down = (chances(mean, variance) for mean in (0, h, -h))
    of_mean = (up - down) / (2 * h * here)
    of_variance = (chances(0, variance + h) - chances(0, variance - h)) / (2 * h * here)
    slope = (up - 2 * here + down) / h**2 @ of_variance / (here @ of_mean**2)
    squared = slope**2 / (groups * here @ of_variance**2)
    bias = squared  # half of it for each of the two coefficients
    expected = 1 / (squared / 2 + 2 * bias / (1.96**2 + 1))
    assert expected > groups / 2
    assert df_of(fit) == pytest.approx(expected, rel=0.35)
    assert "degrees of freedom" in fit.summary()


def test_few_groups_keep_few_degrees_of_freedom():
    assert 2 < df_of(trial(8, 40, 1.5, seed=2)) < 6
