"""Ordered columns keep their order, and durations are numbers of days."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from icselect.data.table import open_table

GRADES = ("low", "medium", "high")
SPANS = [timedelta(hours=36), None, timedelta(days=-2)]


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical(["high", "low"], GRADES, ordered=True),
        pl.Series(["high", "low"], dtype=pl.Enum(GRADES)),
        pa.array(pd.Categorical(["high", "low"], GRADES, ordered=True)),
    ],
)
def test_an_order_outlives_the_levels_that_no_row_holds(column):
    factor = open_table({"grade": column}).factor("grade")
    assert (factor.levels, factor.order) == (("low", "high"), GRADES)
    assert factor.take(slice(1)).order == GRADES


def test_plain_categories_have_no_order():
    assert open_table({"grade": pd.Categorical(GRADES)}).factor("grade").order is None


@pytest.mark.parametrize(
    "column",
    [
        SPANS,
        np.array(SPANS, dtype="m8[h]"),
        pd.Series(SPANS),
        pd.Series(SPANS, dtype="duration[s][pyarrow]"),
        pl.Series(SPANS),
        pa.array(SPANS),
    ],
)
def test_a_duration_is_a_number_of_days(column):
    np.testing.assert_array_equal(open_table({"span": column}).column("span"), [1.5, np.nan, -2])
