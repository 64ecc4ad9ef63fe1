import numpy as np
import pandas as pd
import pytest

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
    assert result.best.predict() == pytest.approx(rate(result.relativities(), book) * book.years, rel=1e-6)


@pytest.mark.parametrize("family", ["gamma", "lognormal", "weibull"])
def test_the_table_multiplies_out_to_the_mean_loss(book, family):
    result = ics.severity(f"loss ~ {BANDS} + area + score", book, families=family)
    table = result.relativities()
    assert result.best.predict() == pytest.approx(rate(table, book), rel=1e-6)
    assert table.loc["area"]["claims"].to_dict() == book.area.value_counts().to_dict()


def test_each_column_of_an_interaction_or_a_curve_has_its_line(book):
    book = book.assign(twice=2 * book.score)
    result = ics.counts("claims ~ area * score + twice + poly(age, 2)", book, families="poisson")
    factor, coef = result.relativities()["relativity"], result.best.coef
    assert factor["area:score", "area[T.town]:score"] == pytest.approx(np.exp(coef["area[T.town]:score"]))
    assert factor["poly(age, 2)", "[2]"] == pytest.approx(np.exp(coef["poly(age, 2)[2]"]))
    assert factor["twice", "per unit"] == 1


def test_a_search_gives_the_chosen_terms(book):
    result = ics.counts("claims ~ area + C(w)", book, families="poisson", search="all", objective="parsimony")
    assert set(result.relativities().index.get_level_values("term")) == {"(base)", "area"}


@pytest.mark.parametrize(
    ("function", "formula", "options", "cause"),
    [
        (ics.counts, "claims ~ area", {"families": "hurdle_poisson"}, "hurdle"),
        (ics.counts, "claims ~ area", {"families": "zero_inflated_poisson", "zero": "area"}, "zero part"),
        (ics.counts, "claims ~ area", {"families": "binomial", "trials": 20}, "trials"),
        (ics.counts, "claims ~ 0 + area", {"families": "poisson"}, "no intercept"),
        (ics.counts, "claims", {"families": "poisson"}, "no terms"),
        (ics.severity, "loss ~ area", {"families": "lognormal", "dispersion": "area"}, "multiply its mean"),
        (ics.continuous, "loss ~ area", {"families": "normal"}, "only counts"),
    ],
)
def test_a_mean_that_is_no_product_has_no_relativities(book, function, formula, options, cause):
    with pytest.raises(ics.InputError, match=cause):
        function(formula, book, **options).relativities()


def test_a_base_that_underflows_comes_with_its_remedy():
    result = ics.counts("y ~ year", {"y": [1, 3, 8, 8], "year": [2020, 2020, 2021, 2021]}, families="poisson")
    assert result.relativities()["relativity"].tolist() == pytest.approx([0, 4])
    assert "I(year - 2020)" in " ".join(str(result).split())
