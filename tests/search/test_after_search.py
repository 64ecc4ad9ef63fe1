"""Intervals that allow for a search, and averages that reuse its fits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import icselect as ics
from icselect.search import reuse
from icselect.search.fits import SearchedFits
from studies.search_intervals import coverage
from tests.ranking.test_search import frame, wide

ENDS = ["low", "high"]


def test_the_summary_and_the_report_give_the_full_models_intervals(tmp_path):
    data = wide(200, 6)
    data["y"] = data.x0 + np.random.default_rng(7).normal(size=200)
    result = ics.continuous("y ~ .", data, search="best", objective="parsimony")
    expected = smf.ols("y ~ x0 + x1 + x2 + x3 + x4 + x5", data).fit().conf_int()
    table = result.best.summary().parts[-1].frame()
    assert result.best.terms == ("x0",) and table.loc["x0", "chosen"] == result.best.coef["x0"]
    np.testing.assert_allclose(table[ENDS], expected, atol=1e-6)

    averaged = result.coefficients.loc[expected.index]
    assert (averaged["low"] <= expected[0] + 1e-6).all() and (averaged["high"] >= expected[1] - 1e-6).all()
    result.save(tmp_path / "result.json")
    ics.load(tmp_path / "result.json").save(tmp_path / "table.csv", "search_intervals")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "table.csv")[ENDS], expected, atol=1e-6)


def test_a_coefficient_keeps_its_meaning():
    data = frame().assign(level=lambda own: own.x + np.random.default_rng(7).normal(size=150))
    formula = "level ~ x * h + I(x**2) + z + total + e + log(e)"
    result = ics.continuous(formula, data, search="all", criterion="bic", exclusive=[["e", "log(e)"]])
    table = result.best.summary().parts[-1].frame()
    beside = smf.ols("level ~ x + h + z + e", data).fit().conf_int()
    whole = smf.ols("level ~ x * h + I(x**2) + z + e", data).fit().conf_int()
    assert result.best.terms == ("x",) and len(table) == 7
    np.testing.assert_allclose(table.loc[beside.index, ENDS], beside, atol=1e-6)
    np.testing.assert_allclose(table.loc["x:h[T.v]", ENDS], whole.loc["x:h[T.v]"], atol=1e-6)


def test_where_the_full_model_cannot_be_fitted_it_says_so():
    result = ics.continuous("y ~ .", wide(12, 14), search="best", max_terms=1)
    assert "cannot be fitted, so no interval" in result.best.summary()


def test_weak_terms_are_covered_where_the_chosen_model_misses_them():
    shares, _ = coverage("continuous", "normal", "stepwise", "parsimony", problems=10)
    assert shares.loc["chosen", "weak"] < 0.5 and shares.loc[["summary", "averaged"]].min(axis=None) > 0.85


@pytest.mark.parametrize(
    ("outcome", "response", "options"),
    [
        ("counts", "y", {"families": ["poisson", "negbin"], "exposure": "e", "cluster": "year"}),
        ("continuous", "log(loss)", {"families": ["normal"], "weights": "w"}),
        ("severity", "loss", {"families": ["gamma", "lognormal"], "deductible": 10}),
    ],
)
def test_averages_from_the_stored_fits_are_those_of_fresh_ones(outcome, response, options, monkeypatch):
    data, fresh_fits = frame(), []
    fit_afresh = SearchedFits._fit_afresh
    monkeypatch.setattr(SearchedFits, "_fit_afresh", lambda *own: fresh_fits.append(1) or fit_afresh(*own))

    def averages():
        fresh_fits.clear()
        result = getattr(ics, outcome)(f"{response} ~ x + z + g + h + w", data, search="all", **options)
        found = [
            result.predict(),
            result.predict(data[:9]),
            result.predict(data[:9], se=True),
            result.coefficients,
        ]
        return [*found, result.quantities(var=0.9)], len(fresh_fits)

    batched, few = averages()
    monkeypatch.setattr(reuse, "_FEW", np.inf)
    one_by_one, many = averages()
    for ours, expected in zip(batched, one_by_one, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=2e-4, atol=1e-6)
    assert few < many / 3


def test_predictions_and_effects_take_in_the_full_models_intervals():
    data, options = wide(200, 6), {"families": ["poisson"], "criterion": "bic"}
    result, full = (
        ics.counts("y ~ .", data, search="best", **options),
        ics.counts("y ~ .", data, **options).best,
    )
    absent = next(term for term in full.terms if not any(term in result[name].terms for name in result))
    pairs = [(own.predict(data[:5], se=True), own.effects(absent, at=[-2, 2])) for own in (result, full)]
    for ours, theirs in zip(*pairs, strict=True):
        assert (ours["low"] <= theirs["low"] + 1e-6).all() and (ours["high"] >= theirs["high"] - 1e-6).all()
    result.predict(data[:5].drop(columns=absent), se=True)
    assert "may be too narrow" in " ".join(str(result).split())


def test_the_model_with_every_term_is_not_called_too_narrow():
    result = ics.counts("operations ~ lower", ics.example("santiago"), families=["poisson"], search="all")
    (said,) = result.best.summary().parts[-1].sentences
    assert said.endswith("It is also the chosen model.")
    assert "too narrow" in result["poisson (intercept only)"].summary().parts[-1].sentences[0]
