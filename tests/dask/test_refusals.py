"""Bad input gets the in-memory message, with the rows of all the partitions."""

import subprocess
import sys

import dask
import dask.dataframe as dd
import numpy as np
import pytest

import icselect as ics


def message(fit, *arguments, **options):
    with pytest.raises(ics.InputError) as caught:
        fit(*arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("formula", "changes"),
    [
        (
            "claims ~ age",
            {"claims": {7: 0.5, 2100: -1, 2101: -2, 4000: -3, **dict.fromkeys(range(5000, 5009), -1)}},
        ),
        ("claims ~ age", {"age": {10: np.inf, 5999: np.inf}}),
        ("claims ~ log(age)", {"age": {2500: 0, 5000: -1}}),
        ("claims ~ bs(age, df=4, lower_bound=0, extrapolation='raise')", {"age": {2500: -1}}),
        ("claims ~ text", {"text": {2500: "unknown", 5000: "tbc"}}),
        ("claims ~ age", {"age": dict.fromkeys(range(6000), np.nan)}),
        ("claims ~ agge", {}),
    ],
)
def test_same_message(policies, cut, formula, changes):
    frame = policies.astype({"claims": float}).assign(text=policies.age.round(2).astype(str))
    for column, cells in changes.items():
        frame.loc[list(cells), column] = list(cells.values())
    assert message(ics.counts, formula, cut(frame, 2000, 2101, 4500)) == message(ics.counts, formula, frame)


def test_same_message_for_losses_and_selections(losses, cut):
    frame = losses.copy()
    frame.loc[[3, 6000], "loss"] = 0
    for options in ({}, {"where": "x>99"}, {"zeros": "drop", "censored": True}):
        assert message(ics.severity, "loss", cut(frame, 100), **options) == message(
            ics.severity, "loss", frame, **options
        )


def test_one_censored_partition_is_no_fault(losses, cut):
    frame = losses.assign(open=losses.index > 0)
    fit = ics.severity("loss", cut(frame, 1), censored="open", families=["exponential"]).best
    assert fit.params["theta"] == pytest.approx(frame.loss.sum(), rel=1e-5)


@pytest.mark.parametrize("options", [{"strata": "region"}, {"weights": np.ones(6000)}, {"by": [1] * 6000}])
def test_refused_before_any_row_is_read(policies, options):
    unreadable = dd.from_delayed([dask.delayed(lambda: 1 / 0)()], meta=policies[:0])
    assert "not available on a partitioned table" in message(ics.counts, "claims", unreadable, **options)


@pytest.mark.parametrize("term", ["I(age - age.mean())", "bs(age, knots=[np.median(age)])"])
def test_terms_that_pool_rows_are_refused(policies, cut, term):
    assert "computed from" in message(ics.counts, f"claims ~ {term}", cut(policies, 2000))


def test_a_table_that_changes_between_passes(policies):
    sizes = iter(range(6000, 0, -1))
    shrinking = dd.from_delayed([dask.delayed(lambda: policies[: next(sizes)])()], meta=policies[:0])
    assert "has changed" in message(ics.counts, "claims ~ age", shrinking, families=["poisson"])


def test_dask_is_imported_only_for_partitions_and_its_absence_is_explained(tmp_path):
    script = f"""
import sys, icselect as ics, icselect.cli
ics.counts("operations ~ lower", ics.example("santiago"), families=["poisson"]).stability(5)
assert not {{"dask", "distributed"}} & set(sys.modules)
sys.modules["dask"] = None
try:
    ics.counts("claims", {str(tmp_path)!r})
except ics.InputError as error:
    print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "pip install 'icselect[dask]'" in run.stdout
