"""Bands of a covariate, by `cut`."""

import numpy as np
import pandas as pd
import pytest

import icselect as ics

DATA = pd.DataFrame({"age": [5, 9, 10, 10, 11, 30, 100, 100, 200], "y": [1, 2, 3, 7, 2, 4, 9, 5, 1]})


def fit(term):
    return ics.counts(f"y ~ {term}", DATA, families="poisson").best


@pytest.mark.parametrize("right", [True, False])
def test_bands_are_those_of_pandas(right):
    bands = pd.cut(DATA.age, [0, 2, 10, 100, np.inf], right=right)
    banded = fit(f"cut(age, [0, 2, 10, 100, inf], right={right})")
    means = DATA.y.groupby(bands, observed=True).transform("mean")
    assert banded.k == 3  # the empty band has no coefficient
    assert banded.predict() == pytest.approx(means)
    assert banded.predict({"age": [100]}) == pytest.approx(means[6])


def test_bands_keep_their_order_and_take_labels_and_a_base():
    assert [name.split("[T.")[1] for name in list(fit("cut(age, [0, 9, 20, 200])").coef)[1:]] == [
        "(9, 20]]",
        "(20, 200]]",
    ]
    coef = fit('C(cut(age, [0, 20, 200], ["young", "old"]), contr.treatment("old"))').coef
    assert np.exp(coef["Intercept"]) == pytest.approx(19 / 4)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("cut(age, [5, 50, 200])", r"5 is outside the bands, which cover \(5, 200\]"),
        ("cut(age, [0, 50, 150])", "200 is outside"),
        ("cut(age, 4)", "edges of the bands"),
        ("cut(age, [0, 300, 50])", "rising order"),
        ('cut(age, [0, 50, 300], ["a", "a"])', "different labels"),
    ],
)
def test_bad_bands_are_refused(term, message):
    with pytest.raises(ics.InputError, match=message):
        fit(term)


def test_a_searched_models_name_holds_the_edges_only_to_tell_terms_apart():
    def names(terms):
        return set(ics.counts(f"y ~ {terms}", DATA, families="poisson", search="all"))

    assert names("cut(age, [0, 9, inf])") == {"poisson (intercept only)", "poisson (cut(age))"}
    assert "poisson (cut(age, [0, 50, inf]))" in names("cut(age, [0, 9, inf]) + cut(age, [0, 50, inf])")


def test_a_band_can_be_named_as_the_base_level():
    term = "C(cut(age, [0, 10, 100, inf]), contr.treatment('(10, 100]'))"
    coef = fit(term).coef
    assert np.exp(coef["Intercept"]) == pytest.approx((2 + 4 + 9 + 5) / 4)
    assert np.exp(coef[f"{term}[T.(0, 10]]"]) == pytest.approx((1 + 2 + 3 + 7) / 20)
