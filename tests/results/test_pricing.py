"""Quantities of fitted comparisons, against SciPy and mpmath at the fitted parameters."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import icselect as ics
from tests.exact_losses import LOG_DENSITIES, Exact

INF = np.inf
RIDGE = [1050, 1100, 1200, 1300, 1500, 2000, 4000, 60000]
ON_REQUEST = ["single_pareto", "gpd", "mixed_exponential_2", "mixed_lognormal_2", "lognormal_pareto"]
HEAVY = [120, 340, 560, 910, 1500, 2800, 5200, 9800, 24000, 88000]


def mixture_figures(sf, above, level, layer):
    """The mean, VaR, TVaR and layer cost of a survival function."""

    def area(low, high=1e30):
        return integrate.quad(lambda y: np.exp(y) * sf(np.exp(y)), np.log(low), np.log(high), limit=200)[0]

    point = optimize.brentq(lambda x: sf(x) - (1 - level), above, 1e12, rtol=1e-13)
    return [above + area(above), point, point + area(point) / (1 - level), area(layer[1], sum(layer))]


def aic_weights(result, names):
    weights = np.exp(-result.table.loc[names, "delta_aic"].to_numpy() / 2)
    return weights / weights.sum()


def test_every_family_matches_mpmath_at_its_fit():
    losses = stats.burr12(1.6, 0.9, scale=900).rvs(500, random_state=3)
    result = ics.severity(losses[losses > 200], deductible=200, families=["all", *ON_REQUEST])
    table = result.quantities(var=0.99, tvar=0.99, limited=1000, layers=[(500, 1000)])
    assert list(table) == [
        "mean",
        "var_0.99",
        "tvar_0.99",
        "limited_1000",
        "layer_500_xs_1000",
        "paid_layer_500_xs_1000",
    ]
    assert list(table.index) == [*result, "averaged", "observed", "recommended"]
    assert table.columns.name == "per loss above 200"
    for name in result:
        fit, (mean, point, tvar, limited, layer, _) = result[name], table.loc[name]
        exact = Exact(
            LOG_DENSITIES[fit.limit or name](**fit.params), 200, marks=(900, fit.params.get("theta", 900))
        )
        expected = [exact.sf(point), exact.layer(1000, 0), exact.layer(500, 1000)]
        assert_allclose([0.01, limited, layer], np.array(expected, float), rtol=1e-6, err_msg=name)
        if name in ("inverse_exponential", "inverse_pareto", "single_pareto"):
            assert mean == tvar == INF
        else:
            expected = [exact.layer(INF, 0), point + exact.layer(INF, point) / 0.01]
            assert_allclose([mean, tvar], np.array(expected, float), rtol=1e-6, err_msg=name)


def test_a_users_family_prices_as_its_built_in_twin():
    losses = stats.fisk(1.6, scale=900).rvs(200, random_state=3)
    families = ["loglogistic", ics.Family.from_scipy(stats.fisk)]
    table = ics.severity(losses[losses > 200], deductible=200, families=families).quantities(0.99, 0.999, 900)
    assert_allclose(table.loc["fisk"], table.loc["loglogistic"], rtol=1e-6)


def test_a_family_that_starts_at_the_deductible_says_nothing_below_it():
    result = ics.severity(HEAVY, deductible=100, families=["gpd", "weibull"])
    table = result.quantities(above=0)
    assert table.loc["gpd"].isna().all() and table.attrs["weights"] == {"weibull": 1}
    assert_allclose(result.predict(), result["weibull"].predict())


def test_the_average_is_the_mixture_of_the_conditioned_models():
    losses = stats.lognorm(1.0, scale=900).rvs(150, random_state=1)
    result = ics.severity(losses, families=["gamma", "lognormal", "loglogistic", "inverse_exponential"])
    names = [name for name in result if result.table.loc[name, "delta_aic"] <= 10]
    assert "inverse_exponential" not in names and len(names) > 1
    p = {name: result[name].params for name in result}
    scipy = {
        "gamma": stats.gamma(p["gamma"]["alpha"], scale=p["gamma"]["theta"]),
        "lognormal": stats.lognorm(p["lognormal"]["sigma"], scale=np.exp(p["lognormal"]["mu"])),
        "loglogistic": stats.burr12(p["loglogistic"]["gamma"], 1, scale=p["loglogistic"]["theta"]),
    }
    weights = aic_weights(result, names)

    def sf(x):
        return weights @ [scipy[name].sf(x) / scipy[name].sf(2000) for name in names]

    table = result.quantities(0.99, 0.99, layers=(5000, 10000), above=2000)
    assert_allclose(table.loc["averaged"], mixture_figures(sf, 2000, 0.99, (5000, 10000)), rtol=1e-6)
    assert table.attrs["weights"] == pytest.approx(dict(zip(names, weights, strict=True)))
    costs = table.loc[names, "layer_5000_xs_10000"]
    assert f"({costs.idxmin()}) and" in " ".join(table.attrs["notes"])
    assert f"({costs.idxmax()}), a factor of" in " ".join(table.attrs["notes"])


def test_an_infinite_average_names_its_cause():
    result = ics.severity(HEAVY, families=["lognormal", "pareto"])
    averaged = result.quantities(0.9, 0.9, 1000).loc["averaged"]
    assert np.isinf(averaged).tolist() == [True, False, True, False]
    assert "infinite, because pareto has no mean" in " ".join(str(result).split())
    assert result.record()["sections"]["quantities"]["rows"][2]["model"] == "averaged"


def test_a_limit_prices_above_the_deductible_only_and_enters_once():
    result = ics.severity(RIDGE, deductible=1000, families=["lognormal", "pareto", "exponential"])
    alpha = len(RIDGE) / np.log(np.divide(RIDGE, 1000)).sum()
    table = result.quantities(var=0.9, above=2000)
    assert_allclose(table.loc["pareto"], [2000 * alpha / (alpha - 1), 2000 * 10 ** (1 / alpha)], rtol=1e-6)
    assert table.attrs["weights"] == {"lognormal": 1}
    lower = result.quantities(var=0.9, above=500)
    assert lower.loc[["lognormal", "pareto", "averaged"]].isna().all(axis=None)
    assert lower.loc["exponential", "mean"] == pytest.approx(np.mean(RIDGE) - 500)
    assert lower.columns.name == "per loss above 500 (extrapolation)"
    assert any(
        "lognormal and pareto" in n and "only what lies above 1,000" in n for n in lower.attrs["notes"]
    )


def test_a_limit_under_right_truncation_needs_below():
    losses = np.array([30, 55, 70, 82, 90, 95, 99.0])
    result = ics.severity(losses, truncated_above=100, families=["exponential"])
    assert result.quantities().isna().all(axis=None)
    assert_allclose(result.quantities(0.9, 0.9, below=100).loc["averaged"], [50, 90, 95])


def test_covariates_are_priced_for_one_row_or_pooled():
    data = {"loss": [200, 400, 600, 1100, 3100], "g": list("aaabb"), "w": [1, 1, 1, 2, 2]}
    result = ics.severity("loss ~ g", data, deductible=100, weights="w", families=["exponential"])
    one = result.quantities(var=0.5, data={"g": ["b"]}).loc["averaged"]
    assert_allclose(one, [2100, 100 + 2000 * np.log(2)], rtol=1e-6)
    for given, shares in ((None, np.r_[3, 4]), ({"g": ["a", "b"]}, np.r_[1, 1])):

        def sf(x, shares=shares):
            return shares @ np.exp(-(x - 100) / np.r_[300, 2000]) / (shares @ np.exp(-400 / np.r_[300, 2000]))

        table = result.quantities(0.9, 0.9, layers=(500, 1000), above=500, data=given)
        assert_allclose(table.loc["averaged"].iloc[:4], mixture_figures(sf, 500, 0.9, (500, 1000)), rtol=1e-6)


@pytest.mark.parametrize("scale", [1, 300])
def test_counts_match_sums_over_the_mixture(scale):
    counts = scale * 3 + np.round(np.array([-3, -2, -2, -1, 0, 0, 1, 2, 5]) * scale**0.5)
    result = ics.counts(counts, families=["poisson", "negbin"])
    k, mean, theta = np.arange(2000), counts.mean(), result["negbin"].params["theta"]
    masses = [stats.poisson.pmf(k, mean), stats.nbinom.pmf(k, theta, theta / (theta + mean))]
    mass = aic_weights(result, ["poisson", "negbin"]) @ masses
    point = k[np.argmax(mass.cumsum() >= 0.99)]
    expected = [mean, point, point + mass @ np.maximum(k - point, 0) / 0.01, mass @ np.clip(k - mean, 0, 2)]
    assert_allclose(result.quantities(0.99, 0.99, layers=(2, mean)).loc["averaged"], expected, rtol=1e-6)


def test_zero_truncated_counts_are_positive_unless_asked():
    result = ics.counts([1, 1, 2, 3, 3], zero_truncated=True, families=["poisson"])
    assert result.quantities().loc["averaged", "mean"] == pytest.approx(2)
    whole = result.quantities(above=-1)
    rate = optimize.brentq(lambda rate: rate / -np.expm1(-rate) - 2, 0.1, 5)
    assert whole.loc["averaged", "mean"] == pytest.approx(rate) and whole.attrs["extrapolation"]


@pytest.mark.parametrize("nboot", [2000, 0])
def test_intervals_of_a_mean_are_those_of_theory(nboot):
    losses = stats.expon(scale=10).ppf((np.arange(400) + 0.5) / 400)
    table = ics.severity(losses, families=["exponential"]).quantities(0.5, interval=0.9, nboot=nboot)
    expected = stats.gamma(400, scale=losses.mean() / 400).interval(0.9)
    assert_allclose(table.loc["averaged", ["mean_low", "mean_high"]], expected, rtol=0.008)
    assert_allclose(table["var_0.5_high"].iloc[:2], table["mean_high"].iloc[:2] * np.log(2))


def test_a_rare_separated_level_leaves_the_normal_approximation_sound():
    result = ics.counts("y ~ g", {"y": [0] + [2, 3, 1] * 10, "g": ["a"] + ["b"] * 30}, families=["poisson"])
    row = result.quantities(tvar=0.9, interval=True, nboot=0).loc["averaged"]
    assert_allclose(row[["mean", "mean_high"]], 60 / 31 * np.exp([0, 1.96 / 60**0.5]), rtol=0.01)


def test_intervals_resample_whole_clusters():
    losses = stats.expon(scale=10).ppf((np.arange(100) + 0.5) / 100)
    data = {"loss": np.repeat(losses, 4), "policy": np.repeat(np.arange(100), 4)}
    table = ics.severity("loss", data, cluster="policy", families=["exponential"]).quantities(interval=0.9)
    expected = stats.gamma(100, scale=losses.mean() / 100).interval(0.9)
    assert_allclose(table.loc["averaged", ["mean_low", "mean_high"]], expected, rtol=0.025)


def test_a_counts_var_has_an_interval_by_either_method():
    counts = stats.poisson(400).ppf((np.arange(25) + 0.5) / 25)
    result = ics.counts(counts, families=["poisson"])
    expected = stats.poisson.ppf(0.99, stats.norm(counts.mean(), 4).interval(0.95))
    for nboot in (0, 500):
        table = result.quantities(0.99, interval=True, nboot=nboot)
        assert_allclose(table.loc["averaged", ["var_0.99_low", "var_0.99_high"]], expected, atol=1)


def test_the_interval_of_a_boundary_fit_reaches_inside_the_family():
    losses = stats.weibull_min(1.02).ppf((np.arange(200) + 0.5) / 200)
    result = ics.severity(losses, families=["exponential", "pareto"])
    assert result["pareto"].limit == "exponential"
    table = result.quantities(tvar=0.999, interval=True, nboot=400, seed=1)
    high = table["tvar_0.999_high"]
    assert high["exponential"] < high["averaged"] == high["pareto"]
    pd.testing.assert_frame_equal(table, result.quantities(tvar=0.999, interval=True, nboot=400, seed=1))
    assert "quantity_intervals" in result.findings
    result.quantities()
    assert "quantity_intervals" not in result.findings


def test_the_record_keeps_prices_and_a_loaded_one_cannot_price(tmp_path):
    result = ics.severity(HEAVY, families=["pareto"])
    result.quantities(limited=1e6, interval=True, nboot=20)
    result.save(tmp_path / "saved.json")
    row = json.loads((tmp_path / "saved.json").read_text())["sections"]["quantities"]["rows"][0]
    assert row["mean"] == "inf" and row["limited_1000000_low"] < row["limited_1000000"]
    loaded = ics.load(tmp_path / "saved.json")
    assert str(loaded) == str(result)
    for use in (loaded.quantities, loaded.predict, loaded.relativities):
        with pytest.raises(ics.InputError, match="rows are needed"):
            use()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"var": 99}, "write 0.99"),
        ({"tvar": [0.5, 1]}, "between 0 and 1"),
        ({"var": "0.9"}, "finite number"),
        ({"limited": np.nan}, "finite number"),
        ({"limited": -5}, "cannot be negative"),
        ({"layers": [(1, 2, 3)]}, "pairs"),
        ({"layers": [(0, 100)]}, "width must be positive"),
        ({"above": -1}, "cannot be negative"),
        ({"above": 10, "below": 10}, "greater than"),
        ({"interval": 95}, "write 0.95"),
        ({"interval": True, "nboot": 10**9}, "Too many"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ics.InputError, match=message):
        ics.severity(HEAVY, families=["gamma"]).quantities(**arguments)


def test_continuous_outcomes_are_priced_on_their_own_scale():
    y = stats.lognorm(0.15, scale=10).rvs(40, random_state=2)
    result = ics.continuous(["y ~ 1", "log(y) ~ 1"], {"y": y}, families=["normal"])
    plain, logged = sorted(result, key=lambda name: "log" in name)
    scipy = [stats.norm(y.mean(), y.std()), stats.lognorm(np.log(y).std(), scale=stats.gmean(y))]
    table = result.quantities(0.95, 0.95, layers=(3, 12), above=9)
    for name, weights in (
        (plain, [1, 0]),
        (logged, [0, 1]),
        ("averaged", aic_weights(result, [plain, logged])),
    ):

        def sf(x, weights=weights):
            return np.dot(weights, [part.sf(x) / part.sf(9) for part in scipy])

        assert_allclose(table.loc[name], mixture_figures(sf, 9, 0.95, (3, 12)), rtol=1e-6)
    limited = result.quantities(limited=9)["limited_9"]
    expected = [part.expect(lambda x: x, ub=9) + 9 * part.sf(9) for part in scipy]
    assert_allclose(limited[[plain, logged]], expected, rtol=1e-6)


def test_a_binary_outcome_has_only_a_chance():
    data = {"y": [1, 6], "n": [4, 8], "g": ["a", "b"]}
    result = ics.binary("y ~ g", data, trials="n", families=["logit"])
    assert result.quantities().loc["averaged", "mean"] == pytest.approx(7 / 12)
    assert result.quantities(data={"g": ["b"]}).loc["averaged", "mean"] == pytest.approx(0.75)
    with pytest.raises(ics.InputError, match="no tail to price"):
        result.quantities(var=0.99)


@pytest.mark.parametrize("nboot", [None, 0, 200])
def test_a_separated_level_gets_its_profile_interval(nboot):
    data = {"y": [0, 0, 0, 2, 3, 1], "g": [1, 1, 1, 0, 0, 0]}
    result = ics.counts("y ~ g", data, families=["poisson"])
    prices = result.quantities(data={"g": [1]}, interval=0.9, nboot=nboot)
    # Three zeros have the log-likelihood −3μ.
    expected = [0, stats.chi2.ppf(0.9, 1) / 6]
    assert prices.loc["poisson", ["mean_low", "mean_high"]].tolist() == pytest.approx(expected, rel=1e-3)
    assert "profile likelihood" in " ".join(prices.attrs["notes"])


def with_a_rare_level(usual, rare):
    """600 rows in three levels, of which c has 28, all with the value `rare`."""
    return {"g": ["a", "b"] * 286 + ["c"] * 28, "y": [*np.resize(usual, 572), *[rare] * 28]}


HALF_CHI2 = stats.chi2.ppf(0.95, 1) / 2
RARE = {"data": {"g": ["c"]}, "interval": 0.95}


def test_a_rare_level_without_claims_has_profile_intervals_for_its_tail():
    result = ics.counts("y ~ g", with_a_rare_level([0, 0, 1, 2, 5], 0), families=["poisson", "negbin"])
    row = result.quantities(var=0.99, tvar=0.9, **RARE).loc["poisson"]
    most = HALF_CHI2 / 28
    expected = [most, stats.poisson(most).ppf(0.99), most / 0.1]
    assert_allclose(row[["mean_high", "var_0.99_high", "tvar_0.9_high"]], expected, rtol=1e-3)


def test_a_base_level_without_claims_among_many_levels():
    data = {"g": np.repeat(np.arange(60), 4), "y": [0] * 4 + [0, 1, 2, 3] * 59}
    result = ics.counts("y ~ C(g)", data, families="poisson")
    row = result.quantities(data={"g": [0]}, interval=0.8).iloc[0]
    assert row["mean_high"] == pytest.approx(stats.chi2.ppf(0.8, 1) / 2 / 4, rel=1e-3)


def test_every_link_gives_a_separated_level_the_same_interval():
    prices = ics.binary("y ~ g", with_a_rare_level([0, 0, 1, 1, 1], 1)).quantities(**RARE)
    assert_allclose(prices["mean_low"].drop("observed"), np.exp(-HALF_CHI2 / 28), rtol=1e-4)


def test_a_level_that_is_wholly_censored_has_a_lower_bound():
    result = ics.severity("y ~ g", with_a_rare_level([1, 2, 5], 5), limit=5, families="exponential")
    row = result.quantities(**RARE).loc["exponential"]
    assert_allclose(row[["mean_low", "mean_high"]], [5 * 28 / HALF_CHI2, np.inf], rtol=1e-3)


def test_a_separated_zero_part_has_a_profile_interval():
    data = with_a_rare_level([0, 0, 1, 2, 3], 0)
    row = ics.counts("y", data, zero="g", families="hurdle_poisson").quantities(**RARE).iloc[0]
    # The chance of a claim at its bound, times the mean of the positive counts, which hardly moves.
    assert row["mean_high"] == pytest.approx(-np.expm1(-HALF_CHI2 / 28) * 2, rel=0.005)
    free = ics.counts("y ~ g", data, zero="g", families="hurdle_poisson").quantities(var=0.99, **RARE)
    assert free["var_0.99_high"].iloc[0] == np.inf  # nothing is known of that level's positive counts


@pytest.mark.parametrize("at", [np.arange(12.0), [1.0], [9.0]])
def test_complete_separation_gets_the_range_that_the_likelihood_allows(at):
    x = np.arange(12.0)
    result = ics.binary("y ~ x", {"y": x > 5, "x": x}, families=["logit"])
    middle, slope = (part.ravel() for part in np.meshgrid(np.arange(2, 9, 0.02), np.geomspace(0.3, 40, 900)))
    loglik = -np.logaddexp(0, -np.where(x > 5, 1, -1)[:, None] * slope * (x[:, None] - middle)).sum(axis=0)
    chances = stats.logistic.cdf(slope * np.subtract.outer(at, middle)).mean(axis=0)
    allowed = chances[loglik > -stats.chi2.ppf(0.95, 1) / 2]
    found = result.quantities(data={"x": at}, interval=True).loc["logit", ["mean_low", "mean_high"]]
    assert found.tolist() == pytest.approx([allowed.min(), allowed.max()], abs=2e-3)
    assert (result.predict({"x": at}, se=True)["low"] <= allowed.min()).all()


@pytest.mark.parametrize("above", [None, 400])
def test_the_output_counts_the_losses_that_higher_deductibles_hid(above):
    deductibles, weights = np.array([100, 100, 600]), np.array([1, 2, 3])
    result = ics.severity(deductibles + 500, deductible=deductibles, weights=weights, families="exponential")
    expected = weights @ np.exp((deductibles - (above or 100)) / 500)
    notes = " ".join(result.quantities(above=above).attrs["notes"])
    assert f"the 6 recorded losses stand for {expected:#.4g} above {above or 100}." in notes


def test_one_trended_deductible_hides_nothing_and_is_rounded():
    prices = ics.severity([600, 900], deductible=500, trend=1.0302206, families="exponential").quantities()
    assert prices.columns.name == "per loss above 515.11"
    assert "stand for" not in " ".join(prices.attrs["notes"])


def test_no_argument_of_quantities_is_ignored_in_silence():
    prices = ics.severity(HEAVY, families="lognormal").quantities(data={"region": ["north"]}, nboot=0)
    assert "mean_low" in prices
    assert "No model has covariates, so the rows given change nothing." in prices.attrs["notes"]


def test_the_delta_method_pools_rows_by_their_chance_of_being_priced():
    rng = np.random.default_rng(4)
    x, floor = rng.normal(size=200), rng.choice([0.5, 2.0], 200)
    data = {"y": floor + rng.exponential(np.exp(0.5 * x)), "x": x}
    result = ics.severity("y ~ x", data, deductible=floor, families=["exponential"])
    design, fitted = np.column_stack([np.ones(200), x]), np.array(list(result.best.coef.values()))
    relative = (data["y"] - floor) / np.exp(design @ fitted)
    covariance = np.linalg.inv(design.T * relative @ design)

    def log_figures(coefficients):
        scale = np.exp(design @ coefficients)
        shares = special.softmax((floor - 1) / scale)
        var = optimize.brentq(lambda q: shares @ np.exp((1 - q) / scale) - 0.05, 1, 100, xtol=1e-13)
        return np.log([1 + shares @ scale, var, var + shares @ (scale * np.exp((1 - var) / scale)) / 0.05])

    slopes = np.array([log_figures(fitted + step) - log_figures(fitted - step) for step in 1e-5 * np.eye(2)])
    se = np.sqrt(np.sum(slopes * (covariance @ slopes), axis=0)) / 2e-5
    found = result.quantities(var=0.95, tvar=0.95, above=1, interval=0.9, nboot=0).loc["exponential"]
    expected = np.exp(log_figures(fitted) - stats.norm.ppf(0.95) * se)
    assert_allclose(found[["mean_low", "var_0.95_low", "tvar_0.95_low"]], expected, rtol=1e-5)
