"""A model's default interval is the profile likelihood's, found here by holding each figure fixed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import icselect as ics

DROP = stats.chi2.ppf(0.95, 1) / 2
MAXIMA = stats.genextreme(-0.3, 100, 35).rvs(35, random_state=4)


def ends(table, model, figure):
    return table.loc[model, [f"{figure}_low", f"{figure}_high"]].to_numpy(dtype=float)


def highest(loglik, start):
    options = {"xatol": 1e-8, "fatol": 1e-10}
    return -optimize.minimize(lambda p: -loglik(*p), start, method="Nelder-Mead", options=options).fun


def test_a_return_level_has_its_profile_interval():
    result = ics.continuous("y", {"y": MAXIMA}, families=["gumbel", "gev"])
    table = result.quantities(return_periods=100, interval=0.95)
    for level, shape in zip(ends(table, "gev", "return_level_100"), (0.1, 0.6), strict=True):

        def loglik(location, shape, level=level):
            scale = (level - location) / stats.genextreme.isf(0.01, -shape)
            return stats.genextreme.logpdf(MAXIMA, -shape, location, scale).sum()

        assert result["gev"].loglik - highest(loglik, [100, shape]) == pytest.approx(DROP, abs=1e-3)
    assert table.loc["recommended", "return_level_100_high"] >= table.loc["gev", "return_level_100_high"]
    assert "profile likelihood" in " ".join(table.attrs["notes"])
    assert "profile likelihood" in result.plot("return_levels").caption


def test_a_quantile_of_truncated_losses_has_its_profile_interval():
    losses = 10 + stats.lomax(3, scale=60).rvs(60, random_state=1)
    result = ics.severity(losses, deductible=10, families="lognormal")
    for point in ends(result.quantities(var=0.99, interval=0.95), "lognormal", "var_0.99"):

        def loglik(sigma, point=point):
            def given(mu):
                return stats.lognorm(sigma, scale=np.exp(mu))

            mu = optimize.brentq(
                lambda mu: given(mu).logsf(point) - given(mu).logsf(10) - np.log(0.01), -9, 9
            )
            return np.sum(given(mu).logpdf(losses) - given(mu).logsf(10))

        assert result.best.loglik - highest(loglik, [1.0]) == pytest.approx(DROP, abs=1e-3)


def test_a_normal_mean_has_students_interval():
    y = MAXIMA[:8]
    table = ics.continuous("y", {"y": y}, families="normal").quantities(interval=0.9)
    assert_allclose(
        ends(table, "normal", "mean"), stats.t.interval(0.9, 7, y.mean(), stats.sem(y)), rtol=1e-5
    )


def test_copies_within_clusters_do_not_narrow_it():
    alone = ics.continuous("y", {"y": MAXIMA}, families="gumbel").quantities(interval=0.95)
    copies = {"y": np.repeat(MAXIMA, 9), "year": np.repeat(np.arange(35), 9)}
    clustered = ics.continuous("y", copies, families="gumbel", cluster="year").quantities(interval=0.95)
    assert 0.9 < np.ptp(ends(clustered, "gumbel", "mean")) / np.ptp(ends(alone, "gumbel", "mean")) < 1.5


@pytest.mark.parametrize("shape", [0.7, 1.2])
def test_a_mean_has_no_upper_end_where_a_shape_of_one_is_not_rejected(shape):
    y = stats.genextreme(-shape).rvs(40, random_state=3)
    result = ics.continuous("y", {"y": y}, families="gev")
    at_one = highest(lambda *p: stats.genextreme.logpdf(y, -1, *p).sum(), [0, 2])
    assert result.best.loglik - at_one < DROP
    low, high = ends(result.quantities(interval=0.95), "gev", "mean")
    assert np.isfinite(low) and high == np.inf


def test_a_layer_past_the_fitted_end_point_is_not_surely_free():
    y = stats.genextreme(0.25).rvs(30, random_state=0)
    result = ics.continuous("y", {"y": y}, families="gev")
    location, scale, shape = result.best.params.values()
    table = result.quantities(layers=[(1, location - scale / shape + 0.1)], interval=0.95)
    cost, low, high = table.loc["gev"].filter(like="layer")
    assert cost == low == 0 < high


def test_the_lower_end_follows_a_ridge_to_the_familys_limit():
    """The Pareto's lightest tail is the exponential's, whose likelihood is in closed form."""
    rng = np.random.default_rng(7)
    found = []
    for _ in range(4):
        y = stats.lomax(6).rvs(60, random_state=rng)
        result = ics.severity(y, families="pareto")
        if result.best.status != "ok":
            continue
        least = result.best.loglik - DROP

        def room(mean, y=y, least=least):
            return stats.expon.logpdf(y, scale=mean).sum() - least

        limit = optimize.brentq(room, y.mean() / 2, y.mean()) * np.log(100)
        found.append(ends(result.quantities(var=0.99, interval=0.95), "pareto", "var_0.99")[0] / limit)
    assert len(found) > 1 and 0.8 < min(found) <= max(found) < 1.005
