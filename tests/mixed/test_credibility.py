"""Rating tables and tariffs with a credibility-weighted factor for each group."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import icselect as ics


def book():
    rng = np.random.default_rng(5)
    town = rng.choice(40, 1500, p=(shares := np.geomspace(1, 40, 40)) / shares.sum())
    use, years = rng.choice(["private", "work"], 1500), rng.uniform(0.3, 1, 1500)
    risk = rng.normal(0, 0.5, 40)[town] + rng.normal(0, 0.5, 8)[town % 8]
    claims = rng.poisson(0.3 * years * np.exp(risk + 0.4 * (use == "work")))
    cost = rng.gamma(3, 300 * np.exp(rng.normal(0, 0.4, 40))[town])
    return pd.DataFrame(
        {"town": town, "county": town % 8, "use": use, "years": years, "claims": claims, "cost": cost}
    )


BOOK = book()
LOSSES = BOOK[BOOK["claims"] > 0]
CLAIM_FREE = sorted(set(BOOK["town"]) - set(LOSSES["town"]))


def frequency(terms):
    return ics.counts(f"claims ~ {terms}", BOOK, exposure="years", families=["poisson"])


def multiplied(table, rows, columns):
    factors = table["relativity"]
    parts = [factors[name].loc[labels.astype(str)].to_numpy() for name, labels in columns.items()]
    return factors.iloc[0] * rows["years"].to_numpy() * np.prod(parts, axis=0)


def test_a_claim_free_town_has_its_bayes_premium():
    result = frequency("use + (1 | town)")
    fit, table = result.best, result.relativities()
    sd, rows = fit.random["town"]["sd"]["Intercept"], BOOK[BOOK["town"] == CLAIM_FREE[-1]]
    usual = rows["years"] @ np.exp(fit.coef["Intercept"] + fit.coef["use[T.work]"] * (rows["use"] == "work"))
    none, weighted = (
        stats.norm(0, sd).expect(lambda b, power=power: np.exp(power * b - usual * np.exp(b)), lb=-8, ub=8)
        for power in (0, 1)
    )
    line = table.loc[("town", str(CLAIM_FREE[-1]))]
    assert line["relativity"] == pytest.approx(weighted / none / np.exp(sd**2 / 2), rel=1e-4)
    assert 0 < line["low"] < line["relativity"] < 1
    assert multiplied(table, BOOK, BOOK[["use", "town"]]) == pytest.approx(fit.predict(), rel=1e-6)
    assert table["ratio"].iloc[0] == pytest.approx(1, abs=1e-5)


def test_nested_factors_multiply_to_the_premium():
    result = frequency("(1 | county/town)")
    columns = {
        "county": BOOK["county"],
        "county:town": BOOK["county"].astype(str) + ":" + BOOK["town"].astype(str),
    }
    assert multiplied(result.relativities(), BOOK, columns) == pytest.approx(result.best.predict(), rel=1e-6)


def test_a_tariff_takes_a_town_without_losses_as_a_new_one():
    counts, losses = (
        frequency("use + (1 | town)"),
        ics.severity("cost ~ (1 | town)", LOSSES, families=["gamma"]),
    )
    tariff = ics.tariff(counts, losses)
    expected, table = counts.best.predict() * losses.best.predict(BOOK), tariff.relativities()
    assert tariff.predict(BOOK) == pytest.approx(expected, rel=1e-6)
    assert multiplied(table, BOOK, BOOK[["use", "town"]]) == pytest.approx(expected, rel=1e-6)
    assert table.loc[("town", str(CLAIM_FREE[0])), "severity"] == 1


def test_a_random_slope_has_no_table():
    with pytest.raises(ics.InputError, match="random slope"):
        frequency("use + (use | county)").relativities()
