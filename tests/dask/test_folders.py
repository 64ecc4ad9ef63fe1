"""Columns that come from the names of folders, and from what pandas leaves in Parquet files."""

import pandas as pd
import pytest

import icselect as ics
from icselect.data.partitions import sources


def write(folder, **columns):
    folder.mkdir(parents=True)
    pd.DataFrame(columns).to_parquet(folder / "part.parquet")


def coefficients(formula, data, **options):
    return ics.continuous(formula, data, families="normal", **options).best.coef


@pytest.mark.parametrize("pattern", ["", "*/*.parquet"])
def test_only_folders_inside_the_given_one_are_columns(tmp_path, pattern):
    root = tmp_path / "year=2024" / "site=a" / "rows"
    write(root / "k=0", y=[0.0, 2, 3, 5], year=[0, 0, 1, 1])
    write(root / "k=2", y=[10.0, 12, 13, 15], year=[0, 0, 1, 1])
    assert coefficients("y ~ .", str(root / pattern)) == pytest.approx({"Intercept": 1, "year": 3, "k": 5})


def test_a_file_keeps_its_own_column(tmp_path):
    write(tmp_path / "year=2024", y=[0.0, 2, 3, 5], year=[0, 0, 1, 1])
    assert coefficients("y ~ year", tmp_path) == pytest.approx({"Intercept": 1, "year": 3})


@pytest.mark.parametrize(("first", "second"), [("01", "1"), ("1", "a%20b")])
def test_folders_with_different_names_are_different_levels(tmp_path, first, second):
    write(tmp_path / f"code={first}", y=[0.0, 2])
    write(tmp_path / f"code={second}", y=[5.0, 7])
    write(tmp_path / "code=__HIVE_DEFAULT_PARTITION__", y=[99.0])
    expected = {"Intercept": 1, f"C(code)[T.{second.replace('%20', ' ')}]": 5}
    assert coefficients("y ~ C(code)", tmp_path) == pytest.approx(expected)
    if second.isdigit():
        assert coefficients("y ~ code", tmp_path) == pytest.approx({"Intercept": 1, "code[T.1]": 5})


def test_declared_levels_and_the_index_in_a_file_that_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "PARQUET_ROWS", 2)
    grade = pd.Categorical(["low", "low", "mid", "high", "high"], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"y": [1.0, 3, 4, 7, 9], "grade": grade}, index=[9, 2, 4, 8, 1])
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=3)
    expected = {"Intercept": 2, "grade[T.mid]": 2, "grade[T.high]": 6}
    assert coefficients("y ~ .", tmp_path) == pytest.approx(expected)
