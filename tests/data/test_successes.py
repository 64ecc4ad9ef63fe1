"""Which of two labels is the success."""

import math

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import icselect as ics
from icselect import outcomes
from icselect.data.prepare import prepare

# 30 of 40 cases were exposed, and 20 of 60 controls: the odds ratio is (30 × 40) / (10 × 20) = 6.
EXPOSED = [1] * 30 + [0] * 10 + [1] * 20 + [0] * 40


def odds_ratio(data, **options):
    return math.exp(ics.binary("y ~ exposed", data, families="logit", **options).best.coef["exposed"])


def study(failure, success):
    return [success] * 40 + [failure] * 60


@pytest.mark.parametrize(
    "levels", [("control", "case"), ("case", "control"), ("well", "ill"), ("yes", "no"), (2, 1)]
)
def test_the_last_declared_level_is_the_success(levels):
    declared = pd.Categorical(study(*levels), categories=[*levels, "unused"])
    assert odds_ratio(pd.DataFrame({"y": declared, "exposed": EXPOSED})) == pytest.approx(6)


def test_levels_are_declared_in_other_libraries_too():
    labels = study("well", "ill")
    ordered = pa.array(pd.Categorical(labels, categories=["well", "ill"], ordered=True))
    for column in (pl.Series(labels, dtype=pl.Enum(["well", "ill"])), ordered):
        assert odds_ratio({"y": column, "exposed": EXPOSED}) == pytest.approx(6)


@pytest.mark.parametrize(
    ("failure", "success"),
    [
        ("no", "yes"),
        ("Nein", "Ja"),
        ("alive", "dead"),
        ("control", "case"),
        ("No claim", "Claim"),
        ("non-smoker", "smoker"),
        (-1, 1),
    ],
)
def test_labels_that_say_which_is_the_event(failure, success):
    for labels in ([failure, success, success], [success, failure, failure]):
        dataset = prepare(outcomes.outcome("binary"), labels)
        assert dataset.observations.y.tolist() == [label == success for label in labels]
        assert f"{success!r} counts as a success" in dataset.notes[0]


@pytest.mark.parametrize(
    "labels", [("F", "M"), (1, 2), ("survived", "died"), ("stayed", "lapsed"), ("no show", "not booked")]
)
def test_any_other_labels_are_asked_about(labels):
    data = {"y": study(*labels), "exposed": EXPOSED}
    with pytest.raises(ics.InputError, match=r"The response 'y' holds .* Name it with `success`"):
        odds_ratio(data)
    assert odds_ratio(data, success=labels[1]) == pytest.approx(6)


@pytest.mark.parametrize("labels", [("a", "A"), ("A", "a")])
def test_success_names_a_label_exactly_before_it_ignores_case(labels):
    declared = pd.Categorical(study(*labels), categories=["a", "A"])
    assert odds_ratio({"y": declared, "exposed": EXPOSED}, success=labels[1]) == pytest.approx(6)
