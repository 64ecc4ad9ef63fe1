import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from icselect.data.table import open_table, read
from icselect.errors import InputError

NAN = np.nan
COLUMNS = {
    "Loss Paid": [10.5, None, 30.0, 40.0],
    "Año": [2019, 2020, 2021, 2021],
    "city": ["lima", "Bogotá", None, "lima"],
    "open": [True, False, None, True],
    "day": [datetime.date(2020, 1, day) for day in (1, 2, 3, 4)],
}
MAKERS = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "nullable pandas": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "arrow-backed pandas": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "pyarrow": pa.table,
}


def values(factor):
    return [factor.levels[code] if code >= 0 else None for code in factor.codes]


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_every_kind_of_frame_gives_the_same_columns(make):
    table = open_table(make(COLUMNS))
    assert (len(table), table.resolve("loss_paid"), table.resolve("ano")) == (4, "Loss Paid", "Año")
    assert_array_equal(table.numbers("loss paid"), [10.5, NAN, 30, 40])
    assert_array_equal(table.flags("open"), [1, 0, NAN, 1])
    assert table.column("city").levels == ("Bogotá", "lima")
    assert values(table.column("city")) == COLUMNS["city"]
    assert repr(table.factor("año").levels) == "(2019, 2020, 2021)"
    assert table.factor("day").levels[0] == "2020-01-01"
    with pytest.raises(InputError, match="'day' must hold numbers"):
        table.numbers("day")


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"g": pd.Categorical(["low", "high", None], ["low", "unused", "high"])}),
        pl.DataFrame({"g": pl.Series(["low", "high", None], dtype=pl.Enum(["low", "unused", "high"]))}),
    ],
)
def test_declared_levels_keep_their_order(frame):
    factor = open_table(frame).column("g")
    assert (factor.levels, factor.codes.tolist()) == (("low", "high"), [0, 1, -1])


@pytest.mark.parametrize(
    "column",
    [
        [Decimal("1.234"), None, 3],
        [1.234, "n/a", "3"],
        np.ma.array([1.234, 9, 3], mask=[0, 1, 0]),
        pd.Series([1.234, pd.NA, 3], dtype=object),
        pd.Categorical([1.234, None, 3]),
    ],
)
def test_a_stored_number_is_never_ambiguous(column):
    assert_array_equal(open_table({"x": column}).numbers("x"), [1.234, NAN, 3])


def test_the_users_frame_cannot_be_changed():
    frame = pd.DataFrame({"x": [1.0, 2.0]})
    table = open_table(frame)
    table.numbers("x")[0] = 9
    assert not table.column("x").flags.writeable
    assert frame["x"].tolist() == [1, 2]


def test_rows_are_named_by_index_label_after_any_selection():
    frame = pd.DataFrame({"x": ["1", "2", "oops", "4"], "k": [0, 1, 1, 1]}, index=list("abcd"))
    table = open_table(frame, where="k=1").take(np.array([1, 2]))
    assert table.labels().tolist() == ["c", "d"]
    with pytest.raises(InputError, match="'oops' in row 'c'"):
        table.numbers("x")
    assert open_table({"x": range(9)}).describe_rows(np.ones(9, bool)) == "rows 0, 1, 2, 3, 4 and 4 more"


def test_a_frames_levels_are_never_merged():
    cells = ["North", "north ", "North", " SOUTH", "NA", "yes", "Y"]
    table = open_table({"g": [*cells, ""], "code": ["1", "1.0", "2", "2", "1", "1", "2", "2"]})
    assert values(table.column("g")) == [*cells, None]
    assert len(table.notes) == 1 and "kept apart: 'North', 'north '" in table.notes[0]
    assert table.factor("code").levels == ("1", "1.0", "2")


def test_a_stray_word_is_an_error_but_bands_and_codes_are_levels():
    table = open_table(
        {"x": ["1.5", "2", "tbc", "4"], "band": ["1", "2", "3+", "1"], "id": ["07", "7", "7", "8"]}
    )
    with pytest.raises(InputError, match=r"words among its numbers: 'tbc' in row 2.*C\("):
        table.column("x")
    assert table.factor("x").levels == ("1.5", "2", "4", "tbc")
    assert table.column("band").levels == ("1", "2", "3+")
    assert table.factor("id").levels == ("07", "7", "8")


def test_bounds_counts_flags_and_texts():
    table = open_table(
        {
            "limit": ["1,000.50", "Unlimited", "", "no limit"],
            "n": ["4", "5+", "> 6", "8 or more"],
            "f": ["Yes", "n", "", "TRUE"],
            "name": ["null", " M1", "m1", 1.5],
        }
    )
    assert_array_equal(table.bounds("limit"), [1000.5, np.inf, NAN, np.inf])
    assert_array_equal(table.counts("n"), [[4, 5, 7, 8], [False, True, True, True]])
    assert_array_equal(table.flags("f"), [1, 0, NAN, 1])
    assert table.texts("name") == ["null", "M1", "m1", "1.5"]


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("city=LIMA", [0, 3]),
        ("city == 'bogota'", [1]),
        ("city!=lima", [1]),
        ("city=lima|bogotá", [0, 1, 3]),
        ("año>=2020", [1, 2, 3]),
        ("`Loss Paid` < 40", [0, 2]),
        ("day>2020-01-02", [2, 3]),
        ("open=true", [0, 3]),
        ("open=no", [1]),
        (["ano=2021", "city=lima"], [3]),
        ({"Año": [2019, 2020]}, [0, 1]),
    ],
)
def test_where_selects_rows_and_is_recorded(where, rows):
    table = open_table(COLUMNS, where=where)
    assert table.labels().tolist() == rows
    assert table.where and f"Selected {len(rows)} of 4 rows" in table.notes[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: open_table(COLUMNS).numbers("cty"), "Did you mean 'city'"),
        (lambda: open_table(COLUMNS).flags("Año"), "yes or no.*'2019'"),
        (lambda: open_table(COLUMNS, where="city=lma"), "Did you mean 'lima'"),
        (lambda: open_table(COLUMNS, where="año>2030"), "No row is left"),
        (lambda: open_table(COLUMNS, where="año>soon"), "not a plain number"),
        (lambda: open_table(COLUMNS, where="__import__('os')"), "takes a column"),
        (lambda: read(COLUMNS, decimal=";"), "`decimal` must be"),
        (lambda: read(COLUMNS, sheet="a"), "workbook"),
        (lambda: open_table({"a": [1], "b": [1, 2]}), "differ in length"),
        (lambda: open_table({"a": 1}), "one value per row"),
        (lambda: open_table({"a": [[1], [2]]}).numbers("a"), "not lists"),
        (lambda: open_table(pd.DataFrame([[1, 2]], columns=["a", "a"])).numbers("a"), "duplicate"),
        (lambda: open_table(3), "not int"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(("data", "unwanted"), [("{'x': [1.5, 2]}", "polars"), ("sys.argv[1]", "pandas")])
def test_only_the_library_that_is_needed_is_imported(data, unwanted, tmp_path):
    (tmp_path / "a.csv").write_text("x,g\n1.5,a\n2,b\n")
    code = (
        f"import sys; from icselect.data.table import *; open_table({data}).numbers('x'); print(*sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", code, tmp_path / "a.csv"], capture_output=True, check=True)
    assert unwanted not in run.stdout.decode().split()
