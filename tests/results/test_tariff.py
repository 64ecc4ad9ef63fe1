"""Validation on later rows, and frequency times severity."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats

import icselect as ics
from icselect.cli import app


def make(seed, n=4000):
    rng = np.random.default_rng(seed)
    policies = pd.DataFrame(
        {
            "area": rng.choice(["city", "town", "village"], n),
            "age": rng.integers(18, 80, n),
            "years": rng.uniform(0.2, 1, n),
        }
    )
    policies["claims"] = rng.poisson(
        policies.years * np.exp(-0.01 * policies.age + 0.5 * (policies.area == "city"))
    )
    claims = policies.loc[policies.index.repeat(policies.claims)].copy()
    claims["loss"] = rng.gamma(2, np.where(claims.area == "village", 800, 500))
    policies["cost"] = claims.loss.groupby(level=0).sum().reindex(policies.index, fill_value=0)
    return policies, claims.reset_index(drop=True)


POLICIES, CLAIMS = make(1)
LATER = make(2, 1500)[0]


@pytest.fixture(scope="module")
def frequency():
    return ics.counts("claims ~ area + age", POLICIES, exposure="years", families="poisson")


@pytest.fixture(scope="module")
def severity():
    return ics.severity("loss ~ area", CLAIMS, families="gamma")


def lorenz_gini(actual, rate, exposure):
    """From its definition: the mean signed difference between pairs of rows."""
    signs = np.sign(np.subtract.outer(rate, rate).round(10))
    return actual @ signs @ exposure / actual.sum() / exposure.sum()


def test_validation_of_counts_is_scipys():
    formulas = {"rated": "claims ~ area + age", "flat": "claims ~ 1"}
    result = ics.counts(formulas, POLICIES, exposure="years", families="poisson")
    table, mean = result.validate(LATER), result["rated"].predict(LATER)
    claims, years = LATER.claims.to_numpy(), LATER.years.to_numpy()
    expected = [
        stats.poisson.logpmf(claims, mean).sum(),
        claims.sum(),
        mean.sum(),
        lorenz_gini(claims, mean / years, years),
    ]
    assert_allclose(table.loc["rated", ["log_score", "actual", "expected", "gini"]], expected)
    assert table.loc["flat", "gini"] == 0
    by_area = result.validate(LATER, by="area").loc["rated"]
    assert by_area["expected"].to_dict() == pytest.approx(pd.Series(mean).groupby(LATER.area).sum().to_dict())
    assert "On 1,500 new rows, rated has the best log score" in result.verdict.text
    assert result.plot("lift").axes


def test_validation_of_payments_allows_for_deductibles_and_limits():
    options = {"deductible": "d", "limit": "most", "amounts": "payments", "families": "exponential"}
    result = ics.severity("paid", {"paid": [100, 300, 500], "d": [50, 50, 100], "most": [900] * 3}, **options)
    row = result.validate({"paid": [200, 400], "d": [100, 200], "most": [900, 400]}).iloc[0]
    expected = [-np.log(300) - 600 / 300, 600, 300 * (2 - np.exp(-3) - np.exp(-4 / 3))]
    assert_allclose(row[["log_score", "actual", "expected"]], expected, rtol=1e-6)
    with pytest.raises(ics.InputError, match="need a column 'd'"):
        result.validate({"paid": [200], "most": [900]})


@pytest.mark.parametrize(
    ("entry", "formula", "options"),
    [
        (ics.semicontinuous, "cost ~ area", {"exposure": "years", "families": "tweedie"}),
        (ics.continuous, "log(years) ~ age", {"families": "normal"}),
        (ics.binary, "I(claims > 0) ~ age", {"families": "logit"}),
        (ics.severity, "years ~ age", {"threshold": 0.5, "families": "gamma"}),
        (ics.categorical, "area ~ age", {}),
    ],
)
def test_on_the_fitted_rows_the_log_score_is_the_log_likelihood(entry, formula, options):
    result = entry(formula, LATER, **options)
    assert result.validate(LATER.iloc[::-1])["log_score"].iloc[0] == pytest.approx(result.best.loglik)


def test_a_mixed_model_is_validated_with_what_it_knows_of_each_group():
    result = ics.counts("claims ~ age + (1 | area)", POLICIES, exposure="years", families="poisson")
    row, mean = result.validate(LATER).iloc[0], result.best.predict(LATER)
    assert row["expected"] == pytest.approx(mean.sum())
    assert row["log_score"] == pytest.approx(stats.poisson.logpmf(LATER.claims, mean).sum(), abs=1)


def test_a_label_keeps_its_meaning_whatever_the_new_rows_hold():
    result = ics.binary("y", {"y": ["no", "no", "no", "yes"]}, families="logit")
    later = pd.DataFrame({"y": pd.Categorical(["no", "no", "yes"], ["yes", "no"])})
    assert result.validate(later)["log_score"].item() == pytest.approx(np.log(0.75**2 * 0.25))
    result = ics.categorical("y", {"y": list("aabbbc")})
    assert result.validate({"y": ["c", "b"]})["log_score"].iloc[0] == pytest.approx(np.log(1 / 6 * 3 / 6))


def test_a_tariff_is_frequency_times_severity(frequency, severity):
    tariff = ics.tariff(frequency, severity)
    cost = frequency.predict(LATER) * CLAIMS.groupby("area").loss.mean()[LATER.area].to_numpy()
    assert_allclose(tariff.predict(LATER), cost, rtol=1e-6)
    factor = tariff.relativities()["relativity"]
    rated = (
        factor["(base)", ""] * factor["area"][LATER.area].to_numpy() * factor["age", "per unit"] ** LATER.age
    )
    assert_allclose(rated * LATER.years, cost, rtol=1e-6)
    with pytest.raises(ics.InputError, match="need a column 'years'"):
        tariff.predict(LATER.drop(columns="years"))


def test_a_cap_spreads_the_excess_over_every_risk(frequency):
    claims = CLAIMS.copy()
    claims.loc[0, "loss"] = 1e6
    tariff = ics.tariff(frequency, ics.severity("loss ~ area", claims, families="lognormal"), cap=3000)
    capped = claims.loss.clip(upper=3000)
    each = capped.groupby(claims.area).mean() * claims.loss.sum() / capped.sum()
    assert_allclose(tariff.predict(LATER), frequency.predict(LATER) * each[LATER.area].to_numpy(), rtol=1e-6)
    assert tariff.predict().sum() == pytest.approx(claims.loss.sum())


def test_under_deductibles_and_limits_the_cost_is_what_was_paid():
    claims = CLAIMS.assign(loss=CLAIMS.loss + 250)
    losses = ics.severity("loss", claims, deductible=250, limit=2000, families="gamma")
    tariff = ics.tariff(ics.counts("claims", POLICIES, exposure="years", families="poisson"), losses)
    assert tariff.predict().sum() == pytest.approx(CLAIMS.loss.clip(upper=1750).sum())
    assert tariff.relativities()["relativity"].item() == pytest.approx(tariff.predict({"years": 1}).item())


def test_a_level_with_no_claims_has_a_cost(severity):
    policies = pd.concat(
        [POLICIES, pd.DataFrame({"area": "island", "age": 40, "years": [1.0] * 3, "claims": 0})]
    )
    tariff = ics.tariff(ics.counts("claims ~ area", policies, exposure="years", families="poisson"), severity)
    island, town = tariff.predict({"area": ["island", "town"], "years": 1})
    assert town / 2 < island < 2 * town
    assert island / town == pytest.approx(
        tariff.relativities(base={"area": "town"})["relativity"]["area", "island"]
    )


def test_a_tariff_is_validated_saved_and_reopened(frequency, severity, tmp_path):
    tariff = ics.tariff(frequency, severity, cap=4000)
    table, cost = tariff.validate(LATER, "cost"), tariff.predict(LATER)
    ratios = LATER.cost.groupby(LATER.area).sum() / pd.Series(cost).groupby(LATER.area).sum()
    assert table.loc["area"]["ratio"].to_dict() == pytest.approx(ratios.to_dict())
    years = LATER.years.to_numpy()
    assert table.attrs["gini"] == pytest.approx(lorenz_gini(LATER.cost.to_numpy(), cost / years, years))
    tariff.save(tmp_path / "tariff.json")
    loaded = ics.load(tmp_path / "tariff.json")
    assert str(loaded) == str(tariff)
    loaded.save(tmp_path / "tariff.html")
    assert (tmp_path / "tariff.html").read_text().count("<svg") >= 4


def test_pieces_that_count_different_claims_are_named_or_refused(frequency):
    totals = ics.severity("cost", POLICIES, zeros="drop", families="gamma")
    assert f"counts {len(CLAIMS):,} claims, but" in " ".join(str(ics.tariff(frequency, totals)).split())
    with pytest.raises(ics.InputError, match="Count the same losses"):
        ics.tariff(frequency, ics.severity("loss", CLAIMS, threshold=2000, families="exponential"))


def test_the_commands_give_what_python_does(frequency, severity, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"policies": POLICIES, "claims": CLAIMS, "later": LATER}.items():
        rows.to_csv(f"{name}.csv", index=False)
    counts = ["counts", "policies.csv", "claims ~ area + age", "--exposure", "years", "--families", "poisson"]
    parts = [*counts, "+", "severity", "claims.csv", "loss ~ area", "--families", "gamma"]

    def column(arguments, section, name):
        run = CliRunner().invoke(app, arguments)
        assert run.exit_code == 0, run.output
        return [row[name] for row in json.loads(run.stdout)["sections"][section]["rows"]]

    costs = column(
        ["tariff", "--json", "--cap", "3k", "--predict", "later.csv", *parts], "predictions", "cost"
    )
    assert_allclose(costs, ics.tariff(frequency, severity, 3000).predict(LATER))
    means = column(
        ["aggregate", "--json", "--layer", "1kxs2k", "--data", "later.csv", *parts], "aggregate", "mean"
    )
    each = severity.best.distribution(LATER).layer(1000, 2000)
    assert means[0] == pytest.approx(frequency.predict(LATER) @ each)
    actual = column(
        [*counts, "--json", "--validate", "later.csv", "--validate-by", "area"], "validation_by", "actual"
    )
    assert actual == LATER.groupby("area").claims.sum().tolist()
