"""Whole numbers that a typed source stores as text are a factor, as in R and statsmodels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

import icselect as ics

Y = [1, 2, 3, 4, 2, 7, 1, 0, 3]
FRAME = pd.DataFrame({"y": Y, "g": list("123") * 3, "x": [0.5, 1, 4, 2, 3, 1, 8, 2, 5]})
MEANS = [2, 4 / 3, 13 / 3]  # of y at each level


def poisson(formula, data=FRAME, **options):
    return ics.counts(formula, data, families=["poisson"], **options)


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas, lambda frame: frame.to_dict("list")])
def test_codes_are_levels(convert):
    result = poisson("y ~ g", convert(FRAME))
    assert result.best.k == 3
    assert "'g' holds whole numbers stored as text" in " ".join(str(result).split())
    for new in (["1", "2", "3"], [1, 2, 3]):
        np.testing.assert_allclose(np.ravel(result.best.predict({"g": new})), MEANS, rtol=1e-6)


def test_codes_agree_with_statsmodels():
    theirs = smf.poisson("y ~ g * x", FRAME).fit(disp=0)
    ours = poisson("y ~ g * x").best
    assert (ours.k, ours.loglik) == (6, pytest.approx(theirs.llf))
    assert len(ics.compare([ours, theirs])) == 2


def test_only_a_typed_file_holds_codes(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.to_csv(tmp_path / "a.csv", index=False)
    assert [poisson("y ~ g", tmp_path / name).best.k for name in ("a.parquet", "a.csv")] == [3, 2]


@pytest.mark.parametrize(
    ("formula", "k"), [("y ~ I(g)", 2), ("y ~ log(g)", 2), ("y ~ g + offset(log(g))", 2)]
)
def test_arithmetic_reads_numbers(formula, k):
    fit = poisson(formula).best
    assert (fit.k, fit.loglik) == (k, pytest.approx(poisson(formula, FRAME.astype({"g": int})).best.loglik))


@pytest.mark.parametrize("cells", [["1.5", "2", "3"], ["$1", "$2", "$3"], ["1%", "2%", "3%"]])
def test_formatted_text_is_numbers(cells):
    assert poisson("y ~ g", FRAME.assign(g=cells * 3)).best.k == 2


def test_a_word_for_missing_does_not_make_codes_of_stored_numbers():
    fit = poisson("y ~ g", FRAME.assign(g=[1, 2, "n/a", 1, None, 3, 1, 2, 3])).best
    assert (fit.k, fit.n) == (2, 7)


def test_a_response_and_an_option_are_numbers():
    fit = poisson("y", FRAME.astype({"y": str}), exposure="g").best
    assert fit.coef["Intercept"] == pytest.approx(np.log(sum(Y) / 18))


def test_a_slope_predicts_from_text():
    fit = poisson("y ~ g", FRAME.astype({"g": int})).best
    np.testing.assert_array_equal(fit.predict({"g": ["7"]}), fit.predict({"g": [7]}))


def test_a_search_keeps_codes_by_their_name():
    result = poisson("y ~ `the g` + x", FRAME.rename(columns={"g": "the g"}), search="all", keep=["the g"])
    assert sorted(result.table["k"]) == [3, 4]
