"""A column's class and metadata are honoured, or it is refused when used. r/make.R holds the R values."""

import gzip
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import icselect as ics
from icselect.data.table import open_table

R = Path(__file__).parent / "r"
NAN = np.nan


@pytest.mark.parametrize("name", ["columns.rds", "columns_ascii.rds", "columns_version_2.rds"])
def test_r_numbers_and_text(name):
    table = open_table(R / name)
    numbers = {
        "y": [1.5, 2.5, 4, 8],
        "id": [1, 2, 3, 4],
        "flag": [1, NAN, 0, 1],
        "wait": [1, 2, NAN, 3],
        "series": [5, 6, 7, 9],
        "z": [-1, 1, -1, 1],
        "age": [30, NAN, NAN, 50],
    }
    for column, values in numbers.items():
        assert_array_equal(table.column(column), values, column)
    assert table.texts("town") == ["Zürich", "Genève", "", "a b?\\"]
    assert table.texts("zip") == ["1010", "", "1020", "1010"]


def test_r_classes():
    table = open_table(R / "columns.rds")
    assert_array_equal(table.column("big"), [4414, NAN, -7, 5e9])
    assert table.factor("key").codes.tolist() == [0, 1, -1, 1]
    assert table.texts("day") == ["2021-01-21", "", "1969-12-31", "2024-02-29"]
    assert table.texts("time") == ["2021-01-01", "2021-07-01 12:30:00", "", "2021-01-01"]
    levels = {name: table.column(name).levels for name in ("grade", "answer", "region", "sex")}
    assert levels == {
        "grade": ("low", "high"),
        "answer": ("b", "a", "<NA>"),
        "region": ("north", "south", "east"),
        "sex": ("female", "male"),
    }
    assert table.column("grade").order == ("low", "mid", "high")
    assert table.texts("region") == ["south", "north", "south", "east"]


@pytest.mark.parametrize(
    ("column", "cause"),
    [("money", "class 'cents'"), ("surv", "class 'Surv'"), ("pair", "one number"), ("items", "one number")],
)
def test_an_r_column_of_another_class_is_refused_when_used(column, cause):
    with pytest.raises(ics.InputError, match=f"Column '{column}' .*{cause}"):
        ics.continuous(f"y ~ {column}", R / "columns.rds")


def test_functions_and_models_in_a_workspace_are_passed_over():
    assert_array_equal(open_table(R / "workspace.RData").numbers("y"), [1.5, 2.5, 4, 8])


def test_an_r_file_that_is_cut_short_anywhere_is_refused(tmp_path):
    data = gzip.decompress((R / "workspace.RData").read_bytes())
    for size in range(0, len(data), 97):
        (tmp_path / "cut.RData").write_bytes(data[:size])
        with pytest.raises(ics.InputError):
            open_table(tmp_path / "cut.RData")


def labelled(tmp_path, values, labels):
    path = tmp_path / "survey.sav"
    pyreadstat.write_sav(pd.DataFrame({"x": values}), str(path), variable_value_labels={"x": labels})
    return open_table(path)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0, 2, 5, 3], {0: "none"}),
        ([0, 1, 1, 0], {0: "never"}),
        ([1, 2, 3, 4, 5], {1: "not at all", 5: "very much"}),
    ],
)
def test_a_label_on_a_point_of_the_scale_leaves_it_a_number(tmp_path, values, labels):
    assert_array_equal(labelled(tmp_path, values, labels).column("x"), values)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0, 2, 5, 3], {0: "not applicable"}),
        ([-1, 0, 2, 5], {-1: "verweigert"}),
        ([6, 7, 8, 9], {9: "weiß nicht"}),
        ([30, 41, 52, 998], {998: "ne sait pas"}),
    ],
)
def test_a_labelled_code_off_the_scale_is_never_a_number(tmp_path, values, labels):
    with pytest.raises(ics.InputError, match=f"{next(iter(labels.values()))} .code"):
        labelled(tmp_path, values, labels).counts("x")


@pytest.mark.parametrize("missing", [-9, "refused"])
def test_missing_settles_a_code_that_the_file_does_not_declare(tmp_path, missing):
    frame = pd.DataFrame({"age": [30, -9, 41, 55], "sex": [1, 2, -9, 1]})
    labels = {"age": {-9: "refused"}, "sex": {-9: "refused", 1: "m", 2: "f"}}
    pyreadstat.write_dta(frame, str(path := tmp_path / "a.dta"), variable_value_labels=labels)
    with pytest.raises(ics.InputError, match="its label as `missing`"):
        ics.read(path).column("age")
    table = ics.read(path, missing=missing)
    assert_array_equal(table.column("age"), [30, NAN, 41, 55])
    assert (table.column("sex").levels, table.column("sex").codes.tolist()) == (("m", "f"), [0, 1, -1, 0])


def test_missing_in_an_r_file():
    assert_array_equal(ics.read(R / "columns.rds", missing=[2.5, 8]).column("y"), [1.5, NAN, 4, NAN])


def test_a_labelled_top_code_is_censored(tmp_path):
    counts, or_more = labelled(tmp_path, [0, 1, 2, 3, 4], {0: "none", 4: "4 or more"}).counts("x")
    assert (counts.tolist(), or_more.tolist()) == ([0, 1, 2, 3, 4], [False] * 4 + [True])


def test_display_formats_mark_dates_and_durations(tmp_path):
    day = date(2020, 3, 1)
    spss = pd.DataFrame({"month": [(day - date(1582, 10, 14)).total_seconds()] * 2, "wait": [3600.0, 90000]})
    pyreadstat.write_sav(spss, str(tmp_path / "a.sav"), variable_format={"month": "MOYR8", "wait": "DTIME11"})
    stata = pd.DataFrame({"day": [float((day - date(1960, 1, 1)).days)]})
    pyreadstat.write_dta(stata, str(tmp_path / "a.dta"), variable_format={"day": "%tdDD/NN/CCYY"})
    table = open_table(tmp_path / "a.sav")
    assert table.numbers("wait").tolist() == [3600, 90000]
    assert table.texts("month")[0] == open_table(tmp_path / "a.dta").texts("day")[0] == "2020-03-01"


@pytest.mark.parametrize("ordered", [True, False])
def test_parquet_and_arrow_are_read_as_pandas_reads_them(tmp_path, ordered):
    grade = pd.Categorical(["low", "high", "low", "high", "mid"], ["low", "mid", "high"], ordered=ordered)
    frame = pd.DataFrame({"y": [1.0, 7, 3, 9, 4], "grade": grade}, index=[9, 2, 4, 8, 1])
    frame.to_parquet(path := tmp_path / "rows.parquet", row_group_size=2)
    for data in (path, pa.Table.from_pandas(frame)):
        fit = ics.continuous("y ~ .", data, families="normal").best
        assert fit.coef == pytest.approx({"Intercept": 2, "grade[T.mid]": 2, "grade[T.high]": 6})
        assert (open_table(data).column("grade").order is not None) == ordered


def test_pandas_periods_and_a_named_index(tmp_path):
    frame = pd.DataFrame({"month": pd.period_range("2020-01", periods=2, freq="M"), "key": [7, 8]})
    frame.set_index("key").to_parquet(path := tmp_path / "rows.parquet")
    assert open_table(path).texts("month") == ["2020-01", "2020-02"]
    with pytest.raises(ics.InputError, match="saved as a pandas index"):
        open_table(path).column("key")


def test_wide_decimals_duplicate_names_and_unknown_types(tmp_path):
    amounts = pa.array([Decimal("1.10"), None, Decimal("250.25")], pa.decimal256(50, 2))
    columns = [amounts, pa.array([1, 2, 3]), pa.array([4, 5, 6]), pa.array([1, 2, 3])]
    fields = [pa.field(name, own.type) for name, own in zip(["loss", "x", "x", "odd"], columns, strict=True)]
    fields[3] = fields[3].with_metadata({"ARROW:extension:name": "arrow.r.vctrs"})
    whole = pa.table(columns, schema=pa.schema(fields))
    for arrow in (whole, whole.remove_column(1)):
        pq.write_table(arrow, path := tmp_path / "rows.parquet")
        for table in map(open_table, (arrow, path)):
            assert_array_equal(table.numbers("loss"), [1.1, NAN, 250.25])
            with pytest.raises(ics.InputError, match=r"Column 'odd' has the Arrow type 'arrow\.r\.vctrs'"):
                table.column("odd")
    frame = pd.DataFrame({"loss": pd.arrays.ArrowExtensionArray(amounts)})
    assert_array_equal(open_table(frame).numbers("loss"), [1.1, NAN, 250.25])


def test_the_widest_integers(tmp_path):
    frame = pl.DataFrame(
        {"n": [1, None, 3], "key": [2**100, 2**100 + 1, 2**100]}, dict.fromkeys(["n", "key"], pl.UInt128)
    )
    frame.write_parquet(path := tmp_path / "rows.parquet")
    for table in map(open_table, (frame, path)):
        assert_array_equal(table.column("n"), [1, NAN, 3])
        assert table.factor("key").codes.tolist() == [0, 1, 0]
    keys = pd.DataFrame({"key": pd.array([2**60, None, 2**60 + 1], "Int64")})
    assert open_table(keys).factor("key").codes.tolist() == [0, -1, 1]
