"""Expressions keep their meaning where each partition holds only some of the levels."""

import numpy as np
import pandas as pd
import pytest

import icselect as ics

GRADES = ["low", "medium", "unused", "high"]


@pytest.fixture(scope="module")
def typed(policies):
    rng, n = np.random.default_rng(5), len(policies)
    frame = policies.assign(
        grade=pd.Categorical(rng.choice(["low", "medium", "high"], n), GRADES, ordered=True),
        zip=rng.choice(["1010", "1020", "2030"], n),
        wait=pd.to_timedelta(rng.integers(1, 2000, n), "h"),
        flag=rng.random(n) < 0.4,
        score=np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
        district=rng.integers(0, 24, n),
    )
    return frame.sort_values(["grade", "zip", "cover"])


def test_typed_columns_give_the_fit_in_memory(typed, cut, agree):
    terms = [
        "I((age - 50)^2) + I(grade > 'unused') + as.numeric(grade) + I(zip == '1010') + I(~flag) + wait",
        "relevel(region, 'west') + factor(cover, labels=c('a', 'b', 'c')) + C(zip, contr.treatment('1020'))",
        "coalesce(score, 0) + is.na(score) + ifelse(grade < 'high', 'rest', region)",
        "C(district %/% 4) / C(district)",
    ]
    formulas = [f"claims ~ {own}" for own in terms]
    ours = ics.counts(formulas, cut(typed, 100, 1000, 4500), families=["poisson"])
    agree(ours, ics.counts(formulas, typed, families=["poisson"]))


@pytest.mark.parametrize(
    ("outcome", "formula", "family"),
    [
        (ics.binary, "cbind(claims, cover) ~ age", "logit"),
        (ics.severity, "Surv(spend, flag) ~ age", "weibull"),
    ],
)
def test_two_column_responses_give_the_fit_in_memory(typed, cut, agree, outcome, formula, family):
    agree(outcome(formula, cut(typed, 2000), families=family), outcome(formula, typed, families=family))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("I(spend > median(spend)) ~ age", "all the rows together"),
        ("flag ~ I(region == 'North')", "Did you mean 'north'"),
    ],
)
def test_what_partitions_would_misread_is_refused(typed, cut, formula, message):
    with pytest.raises(ics.InputError, match=message):
        ics.binary(formula, cut(typed, 2000), families="logit")


def test_a_status_of_1_and_2_is_settled_by_all_the_partitions(typed, cut):
    rows = typed.assign(status=1 + typed.flag).sort_values("status")
    fit = ics.severity("Surv(spend, status)", cut(rows, 2000), families="exponential").best
    assert fit.predict({"x": [0]}) == pytest.approx(rows.spend.sum() / rows.flag.sum())
