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


def above_a_deductible(seed, n, alpha):
    return 500 * (1 + 1.5 * stats.lomax(alpha).rvs(n, random_state=seed))


def weibull_quantiles(losses, level, least):
    """Over a grid of shapes, at both ends of each one's interval for the hazard at the deductible."""
    z, found = np.log(losses / 500), []
    for tau in np.geomspace(1e-7, 3, 2000):
        exposure = np.sum(np.expm1(tau * z)) / tau

        def room(rate, tau=tau, exposure=exposure):
            return len(z) * np.log(rate) + np.sum(tau * z - np.log(losses)) - rate * exposure - least

        if room(best := len(z) / exposure) > 0:
            rates = np.array([optimize.brentq(room, best, best * factor) for factor in (0.01, 10)])
            found += list(500 * np.exp(np.log1p(-tau * np.log1p(-level) / rates) / tau))
    return min(found), max(found)


@pytest.mark.parametrize(("seed", "n"), [(0, 25), (1, 100), (2, 300), (3, 2000)])
def test_both_ends_follow_the_bent_ridge_of_a_weibull_above_a_deductible(seed, n):
    losses = above_a_deductible(seed, n, 2.5)
    result = ics.severity(losses, deductible=500, families="weibull")
    assert result.best.status == "ok"
    found = ends(result.quantities(var=0.999, interval=0.95), "weibull", "var_0.999")
    assert_allclose(found, weibull_quantiles(losses, 0.999, result.best.loglik - DROP), rtol=3e-3)


@pytest.mark.parametrize("family", ["weibull", "lognormal"])
@pytest.mark.parametrize(("alpha", "has_mean"), [(1.2, False), (2.5, True)])
def test_a_means_upper_end_is_that_of_the_pareto_which_the_family_tends_to(family, alpha, has_mean):
    losses = above_a_deductible(1, 60, alpha)
    result = ics.severity(losses, deductible=500, families=family)
    assert result.best.status == "ok"

    def room(shape):
        return stats.pareto.logpdf(losses, shape, scale=500).sum() - result.best.loglik + DROP

    least = optimize.brentq(room, 0.1, 1 / np.log(losses / 500).mean())
    assert (least > 1) == has_mean
    high = ends(result.quantities(interval=0.95), family, "mean")[1]
    assert high == pytest.approx(stats.pareto.mean(least, scale=500), rel=0.01)


def test_a_quantile_keeps_finite_ends_where_several_limits_are_plausible():
    result = ics.severity(above_a_deductible(3, 100, 2.0), deductible=500, families="generalized_gamma")
    assert result.best.status == "ok"
    low, high = ends(result.quantities(var=0.99, interval=0.95), "generalized_gamma", "var_0.99")
    assert 1000 < low < high < np.inf


def test_a_shifted_response_keeps_a_negative_end():
    y = stats.gamma(4).rvs(60, random_state=0)
    shifted = ics.severity("I(y + 6)", {"y": y}, families="gamma").quantities(var=0.001, interval=0.95)
    plain = ics.severity(y + 6, families="gamma").quantities(var=0.001, interval=0.95)
    low = ends(shifted, "gamma", "var_0.001")[0]
    assert low < 0 and low + 6 == pytest.approx(ends(plain, "gamma", "var_0.001")[0], rel=1e-4)


def test_a_regression_above_a_deductible_holds_the_interval_of_the_model_inside_it():
    """The points at which the idle term is zero are part of the regression's region."""
    losses = above_a_deductible(2, 150, 2.5)
    table = {"loss": losses, "x": np.random.default_rng(0).standard_normal(150)}
    result = ics.severity("loss ~ x", table, deductible=500, families="weibull")
    assert result.best.status == "ok"
    low, high = ends(result.quantities(var=0.999, interval=0.95), result.best.name, "var_0.999")
    inner_low, inner_high = weibull_quantiles(losses, 0.999, result.best.loglik - DROP)
    assert low < 1.003 * inner_low and 0.997 * inner_high < high < 3 * inner_high


def test_a_model_keeps_its_profile_interval_beside_its_rivals():
    rng = np.random.default_rng(0)
    table = {"loss": 500 * rng.lognormal(0, 2, 1500), "x": rng.standard_normal(1500)}
    rivals = ["lognormal", "generalized_gamma"]
    found = []
    for families in (rivals, rivals[:1]):
        result = ics.severity("loss ~ x", table, families=families)
        found.append(ends(result.quantities(var=0.99, interval=0.95), "lognormal", "var_0.99"))
    assert_allclose(*found, rtol=1e-6)
