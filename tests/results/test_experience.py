"""The observed and the recommended figures, and the layers on what the policies pay."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import icselect as ics
from icselect.analyses.tails.pareto import ParetoTail

FAMILIES = ["gamma", "lognormal"]
LAYER = "layer_50000_xs_20000"


def words(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def contaminated():
    """A lognormal body, and 2% from a Pareto that starts at 10,000."""
    rng = np.random.default_rng(5)
    return np.r_[rng.lognormal(7, 0.8, 2940), 10_000 * (1 + rng.pareto(2, 60))]


@pytest.fixture(scope="module")
def claims():
    return pd.read_csv(ics.example("claims"))


def test_the_observed_figures_of_plain_losses_are_the_plain_ones(contaminated):
    x = contaminated
    row = ics.severity(x, families=FAMILIES).quantities(0.99, 0.99, 5000, (50_000, 20_000)).loc["observed"]
    top = np.sort(x)[-30:]
    expected = [
        x.mean(),
        np.sort(x)[-31],
        top.mean(),
        np.minimum(x, 5000).mean(),
        np.clip(x - 2e4, 0, 5e4).mean(),
    ]
    assert_allclose(row, expected)


def test_above_and_below_condition_the_observed_figures(contaminated):
    x, result = contaminated, ics.severity(contaminated, families=FAMILIES)
    inside = x[(x > 2000) & (x <= 30_000)]
    assert result.quantities(above=2000, below=30_000).loc["observed", "mean"] == pytest.approx(inside.mean())


def test_under_deductibles_and_limits_they_are_kaplan_meiers():
    rows = {"loss": [2, 4, 5, 6, 9], "deductible": [1, 1, 1, 3, 3], "limit": [9, 9, 5, 9, 9]}
    result = ics.severity("loss", rows, deductible="deductible", limit="limit", families="exponential")
    row = result.quantities(var=0.5, limited=8).loc["observed"]
    # Three are at risk at 2, four at 4 and two at 6. The largest loss is censored, so there is no mean.
    assert np.isnan(row["mean"]) and row["var_0.5"] == 4
    assert row["limited_8"] == pytest.approx(2 + 2 * 2 / 3 + 2 * 1 / 2 + 2 * 1 / 4)
    assert "the data end, censored, at 9" in words(result)


def test_a_contradicted_average_gives_way_to_the_experience(contaminated, tmp_path):
    result = ics.severity(contaminated, families=FAMILIES)
    table = result.quantities(layers=(50_000, 20_000), limited=500, interval=True, nboot=0)
    true = (
        0.02 * 1e8 * (1 / 20_000 - 1 / 70_000)
        + 0.98 * integrate.quad(stats.lognorm(0.8, 0, np.e**7).sf, 2e4, 7e4)[0]
    )
    row = table.loc["recommended"]
    assert table.loc["averaged", f"{LAYER}_high"] < true / 5
    assert row[f"{LAYER}_low"] < true < row[f"{LAYER}_high"]
    assert row[LAYER] == pytest.approx(true, rel=0.25)
    assert row["mean"] == pytest.approx(contaminated.mean())
    assert LAYER in table.attrs["contradicted"]["lognormal"]
    assert f"{(contaminated > 20_000).sum()} lie above 20,000" in words(result)
    assert "use the recommended figures" in str(result.verdict)
    printed = str(result).partition("Quantities")[2].partition("The first")[0]
    assert "gamma" not in printed and "averaged" not in printed
    result.save(tmp_path / "prices.json")
    assert str(ics.load(tmp_path / "prices.json")) == str(result)


def test_a_model_that_is_too_heavy_is_contradicted_too():
    x = stats.truncpareto(1.2, 20, scale=1000).ppf((np.arange(2000) + 0.5) / 2000)
    table = ics.severity(x, deductible=1000, families="single_pareto").quantities(layers=(1e5, 15_000))
    assert table.loc["recommended", "mean"] == pytest.approx(x.mean())
    assert table.loc["recommended"].iloc[1] < table.loc["averaged"].iloc[1] / 5


def test_a_layer_beyond_every_loss_answers_to_the_highest(contaminated):
    cost = ics.severity(contaminated, families=FAMILIES).quantities(layers=(1e6, 1e6))[
        "layer_1000000_xs_1000000"
    ]
    assert cost["observed"] == 0 and cost["recommended"] > 1e6 * cost["averaged"]


def test_an_average_that_stands_is_recommended(claims):
    result = ics.severity(
        "loss", claims, deductible="deductible", limit="limit", families=["burr", "lognormal"]
    )
    table = result.quantities(0.99, 0.99, layers=(75_000, 25_000), interval=True, nboot=0)
    figures = table.attrs["figures"]
    assert_allclose(table.loc["recommended", figures], table.loc["averaged", figures])
    assert table.loc["recommended", "mean_high"] >= table.loc["averaged", "mean_high"]


def test_another_risk_gets_the_experience_on_its_own_scale(contaminated):
    rows = {"loss": np.r_[contaminated, 3 * contaminated], "size": np.repeat(["small", "large"], 3000)}
    result = ics.severity("loss ~ size", rows, families="lognormal")
    means = (
        result.quantities(data={"size": "small"})["mean"],
        result.quantities(data={"size": "large"})["mean"],
    )
    assert np.isnan(means[0]["observed"])
    assert means[1]["recommended"] == pytest.approx(3 * means[0]["recommended"])
    assert means[0]["recommended"] == pytest.approx(contaminated.mean(), rel=0.02)


def test_counts_fall_back_on_their_own_tail():
    y = stats.nbinom(0.5, 0.1).ppf((np.arange(2000) + 0.5) / 2000)
    table = ics.counts(y, families="poisson").quantities(var=0.99)
    assert table.loc["recommended"].tolist() == pytest.approx([y.mean(), np.sort(y)[1979]])
    assert table.attrs["contradicted"]["poisson"] == ["var_0.99"]


def test_bands_give_no_observed_figure_but_can_contradict(contaminated):
    edges = np.array([0, 500, 1000, 2000, 5000, 10_000, 15_000, 20_000, 30_000, 50_000, np.inf])
    bands = {"low": edges[:-1], "high": edges[1:], "count": np.histogram(contaminated, edges)[0]}
    result = ics.severity("low", bands, upper="high", weights="count", families="lognormal")
    cost = result.quantities(layers=(30_000, 20_000))["layer_30000_xs_20000"]
    assert np.isnan(cost["observed"])
    assert cost["recommended"] == pytest.approx(np.clip(contaminated - 2e4, 0, 3e4).mean(), rel=0.3)


def test_random_censoring_does_not_contradict_the_true_family():
    rng = np.random.default_rng(2)
    loss, seen = rng.lognormal(7, 1, 5000), rng.exponential(4000, 5000)
    result = ics.severity(np.minimum(loss, seen), censored=seen < loss, families="lognormal")
    assert not result.quantities(0.9, 0.9, layers=(5000, 3000)).attrs["contradicted"]


def test_the_paid_layer_is_on_each_policys_own_terms(claims):
    result = ics.severity("loss", claims, deductible="deductible", limit="limit", families="lognormal")
    table = result.quantities(layers=(75_000, 25_000))
    fit = stats.lognorm(result.best.params["sigma"], scale=np.exp(result.best.params["mu"]))
    limit, expected = claims["limit"].fillna(np.inf), 0.0
    for (deductible, top), count in claims.assign(limit=limit).value_counts(["deductible", "limit"]).items():
        low, high = np.minimum(deductible + np.array([25_000, 100_000]), top)
        expected += count / len(claims) * integrate.quad(fit.sf, low, high)[0] / fit.sf(deductible)
    burnt = (np.minimum(claims.loss, limit) - claims.deductible - 25_000).clip(0, 75_000).mean()
    assert_allclose(table["paid_layer_75000_xs_25000"][["lognormal", "observed"]], [expected, burnt])


def test_payments_with_coinsurance_and_new_policies():
    options = {"deductible": 100, "limit": "most", "coinsurance": 0.5, "amounts": "payments"}
    result = ics.severity(
        "paid", {"paid": [100, 200, 600], "most": [900] * 3}, families="exponential", **options
    )
    # Payments are exponential with mean 300.
    for data, top in ((None, 900), ({"most": 500}, 500)):
        cost = result.quantities(layers=(1000, 150), data=data).loc["averaged", "paid_layer_1000_xs_150"]
        assert cost == pytest.approx(300 * (np.exp(-150 / 300) - np.exp(-top / 300)))


def test_no_paid_layer_appears_where_it_is_the_ground_up_one(contaminated):
    result = ics.severity(contaminated, threshold=2000, limit=1e5, families="pareto")
    assert list(result.quantities(layers=(50_000, 20_000))) == ["mean", LAYER]
    with pytest.raises(ics.InputError, match="at or below 2,000"):
        result.quantities(layers=(5000, 1000))


def test_fits_in_different_money_are_not_averaged():
    x = stats.expon.ppf((np.arange(50) + 0.5) / 50)
    both = ics.compare(
        [ics.severity(x, families="exponential"), ics.severity(x, trend=1.1, families="gamma")]
    )
    with pytest.raises(ics.InputError, match="different money"):
        both.quantities()


@pytest.mark.parametrize("xi", [-0.3, 0.0, 0.4, 1.0, 1.7])
def test_the_tail_is_scipys_generalized_pareto(xi):
    ours, theirs = ParetoTail(10.0, xi, 4.0), stats.genpareto(xi, 10, 4)
    assert_allclose([ours.logsf(15), ours.isf(0.1)], [theirs.logsf(15), theirs.isf(0.1)])
    assert ours.area(12, 40) == pytest.approx(integrate.quad(theirs.sf, 12, 40)[0])
    assert ours.area(0, np.inf) == pytest.approx(theirs.mean() - 10)


def test_the_french_claims_are_priced_at_their_experience(reference):
    result = ics.severity("loss", reference / "data/fremtpl2sev.csv")
    table = result.quantities(layers=(400_000, 100_000), interval=True, nboot=0)
    layer, row = "layer_400000_xs_100000", table.loc["recommended"]
    assert table.loc["observed", ["mean", layer]].round().tolist() == [2266, 191]
    assert row["mean"] == pytest.approx(2266, rel=0.15)
    assert row[f"{layer}_low"] < 191 < row[f"{layer}_high"]
    assert row[layer] == pytest.approx(191, rel=0.15)
    assert "41 lie above 100,000" in words(result)


def test_each_model_is_tested_under_its_own_terms():
    rng = np.random.default_rng(0)
    rows = {name: rng.normal(size=400) for name in "abc"}
    rows["loss"] = rng.gamma(3, np.exp(rows["a"] / 2))
    table = ics.severity("loss ~ a + b + c", rows, families="gamma", search="all").quantities()
    assert len(table.attrs["weights"]) == 4 and not table.attrs["contradicted"]


def test_a_mean_that_the_losses_cannot_test_stands_and_says_so():
    x = stats.lomax(0.8, scale=100).ppf((np.arange(600) + 0.5) / 600)
    result = ics.severity(x, families="pareto")
    assert result.quantities().loc["recommended", "mean"] == np.inf
    assert "rest on losses larger than any seen" in words(result)


def test_a_low_quantile_answers_to_the_lowest_values():
    x = stats.t(3).ppf((np.arange(4000) + 0.5) / 4000)
    assert ics.continuous(x, families="normal").quantities(var=0.001).loc["recommended", "var_0.001"] == x[3]
