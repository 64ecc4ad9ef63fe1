import numpy as np
import pandas as pd
import pytest
from scipy import stats

import icselect as ics

BANDS = "cut(age, [17, 25, 60, inf])"


@pytest.fixture(scope="module")
def book():
    rng, n = np.random.default_rng(3), 3000
    book = pd.DataFrame(
        {
            "age": rng.integers(18, 90, n),
            "area": rng.choice(["city", "town", "village"], n),
            "score": rng.uniform(5, 9, n),
            "years": rng.uniform(0.1, 1, n),
            "w": rng.integers(1, 4, n),
        }
    )
    rate = np.exp(0.1 * book.score - 0.01 * book.age + 0.4 * (book.area == "city"))
    book["claims"] = rng.poisson(book.years * rate) * (rng.random(n) > 0.2)
    book["loss"] = rng.gamma(2, 500 * rate)
    return book


def rate(table, book):
    """What an underwriter would work out from the table."""
    factor = table["relativity"]
    band = np.select([book.age <= 25, book.age <= 60], ["(17, 25]", "(25, 60]"], "(60, inf]")
    levels = factor["age"][band].to_numpy() * factor["area"][book.area].to_numpy()
    return factor["(base)", ""] * levels * factor["score", "per unit"] ** book.score


def test_one_factor_gives_the_ratios_of_its_levels_frequencies(book):
    result = ics.counts(
        'claims ~ C(area, contr.treatment("town"))', book, exposure="years", weights="w", families="poisson"
    )
    table = result.relativities()
    totals = book[["years", "claims"]].mul(book.w, axis=0).groupby(book.area).sum()
    frequency, areas = totals.claims / totals.years, table.loc["area"]
    assert list(areas.index) == ["city", "town", "village"]
    assert areas[["exposure", "claims"]].to_numpy() == pytest.approx(totals.to_numpy())
    assert areas["relativity"].tolist() == pytest.approx(list(frequency / frequency["town"]), rel=1e-6)
    assert table["relativity"].iloc[0] == pytest.approx(frequency["town"], rel=1e-6)
    se = np.sqrt(1 / totals.claims["city"] + 1 / totals.claims["town"])
    assert areas["high"]["city"] / areas["relativity"]["city"] == pytest.approx(np.exp(1.959964 * se))
    assert "Relativities under poisson" in str(result)


@pytest.mark.parametrize("family", ["poisson", "negbin", "zero_inflated_poisson", "com_poisson"])
def test_the_table_multiplies_out_to_the_predicted_frequency(book, family):
    result = ics.counts(f"claims ~ {BANDS} + area + score", book, exposure="years", families=family)
    assert result.best.predict() == pytest.approx(
        rate(result.relativities(family), book) * book.years, rel=1e-6
    )


@pytest.mark.parametrize("family", ["gamma", "lognormal", "weibull"])
def test_the_table_multiplies_out_to_the_mean_loss(book, family):
    result = ics.severity(f"loss ~ {BANDS} + area + score", book, families=family)
    table = result.relativities(family)
    assert result.best.predict() == pytest.approx(rate(table, book), rel=1e-6)
    assert table.loc["area"]["claims"].to_dict() == book.area.value_counts().to_dict()


def test_curves_and_interactions_are_tabulated_at_real_values(book):
    book = book.assign(twice=2 * book.w)
    result = ics.counts("claims ~ area * score + w + twice + poly(age, 2)", book, families="poisson")
    factor = result.relativities(base={"age": 40})["relativity"]
    rows = {"area": ["town", "city"], "score": [6, 8], "age": [25, 70], "w": 1, "twice": 2}
    rated = factor["area:score"][["town, 6", "city, 8"]].to_numpy() * factor["age"][["25", "70"]].to_numpy()
    assert factor["(base)", ""] * factor["w", "per unit"] * rated == pytest.approx(result.best.predict(rows))
    assert factor["age", "40"] == factor["twice", "per unit"] == 1


def test_a_condition_has_two_levels(book):
    table = ics.counts("claims ~ I(score > 6.1)", book, families="poisson").relativities().iloc[1:]
    means = book.claims.groupby(book.score > 6.1).mean()
    assert table["relativity"].droplevel(0).to_dict() == pytest.approx(
        {"no": means[False] / means[True], "yes": 1}
    )


def test_the_base_is_the_level_with_the_most_exposure_unless_one_is_named(book):
    result = ics.counts(f"claims ~ {BANDS} + area", book, exposure="years", families="poisson")
    factor = result.relativities()["relativity"]
    assert factor["age", "(25, 60]"] == factor["area", book.groupby("area").years.sum().idxmax()] == 1
    assert result.relativities(base={"age": "(17, 25]"})["relativity"]["age", "(17, 25]"] == 1
    with pytest.raises(ics.InputError, match="no level of area"):
        result.relativities(base={"area": "twon"})


@pytest.fixture(scope="module")
def uneven():
    """Two areas with the same median loss, and different means."""
    levels = (np.arange(1000) + 0.5) / 1000
    losses = np.exp(6 + np.outer([0.5, 1.3], stats.norm.ppf(levels))).ravel()
    return pd.DataFrame({"loss": losses, "area": np.repeat(["a", "b"], 1000)})


def test_a_leader_that_does_not_balance_gives_way_to_a_consistent_score(uneven):
    result, means = (
        ics.severity("loss ~ area", uneven, families="lognormal"),
        uneven.groupby("area").loss.mean(),
    )
    table = result.relativities(base={"area": "a"})
    assert table["relativity"].tolist() == pytest.approx([means["a"], 1, means["b"] / means["a"]])
    assert table["actual"].tolist() == pytest.approx(table["expected"].tolist())
    variance = sum(own.var(ddof=0) / own.mean() ** 2 / 1000 for _, own in uneven.groupby("area").loss)
    assert np.log(table["high"] / table["relativity"]).iloc[2] == pytest.approx(
        1.96 * variance**0.5, rel=0.01
    )
    assert "not the table of lognormal" in " ".join(table.attrs["notes"])
    named = result.relativities("lognormal")
    assert named["relativity"].iloc[2] == pytest.approx(1)
    assert "does not balance" in " ".join(named.attrs["notes"])


def test_marginal_totals_balance_where_the_gamma_score_does_not():
    rows = {"a": list("xxyy") * 2, "b": list("pqpq") * 2, "loss": [90, 95, 110, 2000, 110, 105, 90, 1800]}
    table = ics.severity("loss ~ a + b", rows, families="gamma").relativities()
    assert table["ratio"].tolist() == pytest.approx([1] * 5)


@pytest.mark.parametrize("first", ["a", "z"])
def test_a_level_with_no_claims_gets_a_credibility_rate(first):
    rows = {"zone": [first, "b", "c", "d"], "years": [20, 1000, 1000, 500], "claims": [0, 60, 140, 50]}
    table = ics.counts("claims ~ zone", rows, exposure="years", families="poisson").relativities()
    usual = 250 / 2520 * np.array(rows["years"])
    spread = (np.sum((rows["claims"] - usual) ** 2 / usual) - 3) / (250 - usual @ usual / 250)
    row = table.loc["zone", first]
    assert row["relativity"] == pytest.approx(250 / 2520 / (1 + spread * usual[0]) / 0.06, rel=1e-4)
    assert row["low"] == 0 and row["high"] > row["relativity"]
    assert table["relativity"]["zone", "c"] == pytest.approx(140 / 60)
    assert table["expected"].iloc[0] == pytest.approx(250)


def test_losses_under_limits_are_balanced_as_they_were_recorded():
    claims = pd.read_csv(ics.example("claims"))
    result = ics.severity("loss ~ region", claims, deductible="deductible", limit="limit", families="burr")
    table = result.relativities().loc["region"]
    assert table["actual"].to_dict() == pytest.approx(claims.groupby("region").loss.sum().to_dict())
    simulated = pd.Series(result.best.simulate(400, seed=1).mean(axis=1)).groupby(claims.region).sum()
    assert table["expected"].to_dict() == pytest.approx(simulated.to_dict(), rel=0.01)


def test_the_plot_has_each_levels_actual_rate(book):
    figure = ics.counts("claims ~ area + score", book, exposure="years", families="poisson").plot(
        "relativities"
    )
    totals = book.groupby("area")[["claims", "years"]].sum()
    actual = next(line for line in figure.axes[0].lines if line.get_label() == "Actual")
    assert actual.get_ydata() == pytest.approx((totals.claims / totals.years).to_numpy())


def test_a_search_gives_the_chosen_terms(book):
    result = ics.counts("claims ~ area + C(w)", book, families="poisson", search="all", objective="parsimony")
    assert set(result.relativities().index.get_level_values("term")) == {"(base)", "area"}


@pytest.mark.parametrize(
    ("function", "formula", "options", "cause"),
    [
        (ics.counts, "claims ~ area", {"families": "hurdle_poisson"}, "hurdle"),
        (ics.counts, "claims ~ area", {"families": "zero_inflated_poisson", "zero": "area"}, "zero part"),
        (ics.counts, "claims ~ area", {"families": "binomial", "trials": 20}, "trials"),
        (ics.counts, "claims", {"families": "poisson"}, "no terms"),
        (ics.severity, "loss ~ area", {"families": "lognormal", "dispersion": "area"}, "multiply its mean"),
        (ics.continuous, "loss ~ area", {"families": "normal"}, "only counts"),
    ],
)
def test_a_mean_that_is_no_product_has_no_relativities(book, function, formula, options, cause):
    result = function(formula, book, **options)
    with pytest.raises(ics.InputError, match=cause):
        result.relativities(result.best)


def test_a_year_counts_from_one_of_its_own_values():
    rows = {"y": [1, 3, 8, 8, 32, 32], "year": [2020, 2020, 2021, 2021, 2022, 2022]}
    result = ics.counts("y ~ year", rows, families="poisson")
    table = result.relativities()
    assert table["relativity"].tolist() == pytest.approx([8, 4])
    assert "per unit from 2021" in str(table) and "year - 2021" in " ".join(table.attrs["notes"])
    assert result.relativities(base={"year": "2020"})["relativity"].tolist() == pytest.approx([2, 4])
    assert "out of range" in " ".join(result.relativities(base={"year": 0}).attrs["notes"])
    with pytest.raises(ics.InputError, match="its base is a number"):
        result.relativities(base={"year": "last"})
    losses = ics.severity("y ~ year", rows, families="gamma")
    tariff = ics.tariff(result, losses)
    assert tariff.relativities()["relativity"].tolist() == pytest.approx([64, 16])
    assert tariff.relativities(base={"year": 2022})["relativity"].tolist() == pytest.approx([1024, 16])
