import math

import numpy as np
import pytest

import icselect as ics
from icselect.ranking import criteria, grades


def test_criteria_follow_their_formulas():
    fit = ics.Reported("m", loglik=-50, k=3, n=20)
    assert fit.aic == 106
    assert fit.aicc == pytest.approx(106 + 24 / 16)
    assert fit.bic == pytest.approx(100 + 3 * math.log(20))
    assert fit.hqic == pytest.approx(100 + 6 * math.log(math.log(20)))


@pytest.mark.parametrize(("n", "defined"), [(3, False), (4, False), (5, True)])
def test_aicc_needs_more_than_k_plus_one_observations(n, defined):
    assert math.isfinite(ics.Reported("m", loglik=-5, k=3, n=n).aicc) == defined


@pytest.mark.parametrize(
    ("difference", "grade"),
    [
        (0, "weak"),
        (1.99999, "weak"),
        (2 - 5e-7, "positive"),
        (5.99999, "positive"),
        (6 - 5e-7, "strong"),
        (10 + 5e-7, "strong"),
        (10.00001, "very strong"),
    ],
)
def test_grades_at_their_edges(difference, grade):
    assert grades.grade(difference) == grade


def test_weights_survive_huge_scores_and_failures():
    weights = criteria.weights(np.array([[1e7, 1e7 + 2, np.nan, 2e7], [np.nan] * 4]))
    assert weights[0] == pytest.approx([1 / (1 + 1 / math.e), 1 / (1 + math.e), 0, 0])
    assert not weights[1].any()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.6, "1.6"),
        (1.9993, "1.999"),
        (10.004, "10.004"),
        (2, "2"),
        (0.00042, "0.00042"),
        (12300, "12,300"),
        (0, "0"),
    ],
)
def test_an_amount_is_never_rounded_into_another_grade(value, text):
    assert grades.amount(value) == text


def test_tradeoff_arithmetic():
    trade = ics.tradeoff(6, 2, 50)
    assert (trade.delta_aic, trade.p_value) == (-2, None)
    assert trade.delta_bic == pytest.approx(2 * math.log(50) - 6)
    assert trade.breakeven_n == pytest.approx(math.e**3)
    assert ics.tradeoff(5000, 1, 10**6).breakeven_n == math.inf


@pytest.mark.parametrize("arguments", [(math.nan, 1, 10), ("3", 1, 10), (3, 0, 10), (3, 1.5, 10), (3, 1, 0)])
def test_tradeoff_refuses_impossible_numbers(arguments):
    with pytest.raises(ics.InputError):
        ics.tradeoff(*arguments)
