"""The options that settle how a file is read, at every way in."""

import gc
import io
import json
import multiprocessing
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import icselect as ics
from icselect.cli import app
from icselect.errors import InputError
from tests.data.files.test_listing import xlsx

CITIES = "Отчёт;май\nгород;y\nМосква;1\nКазань;2\nМосква;3\nКазань;6\nпроба;50\n"
SETTLED = {"header": 2, "skip": -1, "encoding": "cp1251"}


@pytest.fixture
def cities(tmp_path):
    (path := tmp_path / "cities.csv").write_text(CITIES, encoding="cp1251")
    return path


@pytest.mark.parametrize("entry", [ics.severity, ics.counts, ics.continuous])
def test_each_entry_point_and_its_predictions(cities, entry):
    family = {ics.severity: "gamma", ics.counts: "poisson", ics.continuous: "normal"}[entry]
    result = entry("y ~ город", cities, families=[family], **SETTLED)
    for predicted in (result.predict(cities, **SETTLED), result.best.predict(cities, **SETTLED)):
        assert_allclose(predicted, [2, 4, 2, 4], rtol=1e-6)
    assert_allclose(result.best.distribution(ics.read(cities, **SETTLED)).mean(), [2, 4, 2, 4], rtol=1e-6)
    assert "as cp1251" in str(result)


def test_an_opened_file_can_be_fitted_twice_and_is_not_overwritten(cities):
    table = ics.read(cities, **SETTLED)
    assert ics.counts("y", table, families=["poisson"], where="город=Казань").n == 2
    result = ics.counts("y", table, families=["poisson"])
    assert result.n == 4 and "Selected" not in str(result)
    with pytest.raises(InputError):
        result.save(cities)
    assert cities.read_text(encoding="cp1251") == CITIES


def test_the_command_line(cities):
    options = ["--header", "2", "--skip", "-1", "--encoding", "cp1251", "--families", "poisson", "--json"]
    new = ["--predict", str(cities), "--new-rows", "header=2", "--new-rows", "skip=5-7"]
    done = CliRunner().invoke(app, ["counts", str(cities), "y ~ город", *options, *new])
    record = json.loads(done.stdout)
    assert record["n"] == 4
    assert_allclose([row["mean"] for row in record["sections"]["predictions"]["rows"]], [2, 4], rtol=1e-6)


def test_compare(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "name,k,n,loglik\nгамма,2,50,-60\nold,1,9,-1\n", encoding="cp1251"
    )
    result = ics.compare(path, encoding="cp1251", skip=3)
    assert result.table["aic"].to_dict() == {"гамма": 124}


def test_a_folder_names_the_file_of_a_doubtful_row(tmp_path):
    (tmp_path / "a.csv").write_text("g,y\nя,10\nя,20\nя,70\nя,-999\n", encoding="cp1251")
    (tmp_path / "b.csv").write_text("g,y\nя,10\nя,20\nя,30\nTotal,62\n", encoding="cp1251")
    options = {"encoding": "cp1251", "missing": -999, "families": ["exponential"]}
    with pytest.raises(InputError, match=r'skip="b\.csv:5"'):
        ics.severity("y", tmp_path, **options)
    fit = ics.severity("y", tmp_path, skip="b.csv:5", **options).best
    assert (fit.n, fit.distribution().mean()) == (6, pytest.approx(160 / 6))


def test_rows_are_numbered_as_a_spreadsheet_shows_them(opened):
    rows = [[], [], ["x", "y"], ["y", "x"], [1, 5], [2, 6], [4, 8]]
    assert_array_equal(opened(xlsx({"a": rows}), header=4, skip=6).numbers("x"), [5, 8])
    assert_array_equal(
        opened(xlsx({"a": rows[3:], "b": rows[3:]}), sheet="all", skip="b!2-3").numbers("x"), [5, 6, 8, 8]
    )


def test_headers_of_numbers(opened):
    assert_array_equal(opened("2019,2020,2021\n3,4,5\n2,6,1\n").numbers("2020"), [4, 6])
    with pytest.raises(InputError, match=r"no header.*`header`"):
        opened("10,20\n3,4\n2,6\n")
    assert_array_equal(opened("10,20\n3,4\n2,6\n", header=1).numbers("20"), [4, 6])
    assert_array_equal(opened("10,20\n3,4\n2,6\n", header="none").numbers("V2"), [20, 4, 6])


def test_na_among_codes_is_asked_about(opened):
    content = "region,y\nEU,1\nNA,2\nAS,7\n"
    with pytest.raises(InputError, match=r"'NA' in row 3.*missing="):
        opened(content).column("region")
    assert opened(content, missing="").column("region").levels == ("AS", "EU", "NA")
    assert opened(content, missing="NA").column("region").levels == ("AS", "EU")


def test_an_encoding_that_was_not_given_is_named(cities):
    assert "as cp1252" in ics.read(cities).notes[0] and "`encoding`" in ics.read(cities).notes[0]


def test_the_encoding_of_a_statistical_file(tmp_path, opened):
    pyreadstat.write_xport(pd.DataFrame({"g": ["AAAAAA", "BBBBBB"]}), str(path := tmp_path / "a.xpt"))
    data = path.read_bytes().replace(b"AAAAAA", "Москва".encode("cp1251"))
    with pytest.raises(InputError, match="`encoding`"):
        opened(data, "a.xpt").texts("g")
    table = opened(data, "a.xpt", encoding="windows-1251")
    assert table.texts("g") == ["Москва", "BBBBBB"] and "cp1251" in table.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header": 0}, "counting from 1"),
        ({"header": 9}, "row 9, which is empty"),
        ({"skip": "3-2"}, "`skip` takes rows"),
        ({"skip": [0]}, "`skip` takes rows"),
        ({"as_data": 9}, "no row 9"),
        ({"encoding": "rot13"}, "takes a name"),
        ({"encoding": "ascii"}, "not text in ascii"),
        ({"name": "a.parquet", "skip": 2}, "applies only to a CSV file"),
    ],
)
def test_a_bad_option_is_explained(opened, options, message):
    with pytest.raises(InputError, match=message):
        len(opened("g,x\né,1\nb,5\n", **options))


def by_openpyxl(rows):
    return xlsx({"cover": [["=1+1"]], "claims": rows})


def by_xlsxwriter(rows, value=0):
    with xlsxwriter.Workbook(stream := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for (row, column), cell in np.ndenumerate(np.array(rows, dtype=object)):
            sheet.write(row, column, cell, None, *[value] * str(cell).startswith("="))
    return stream.getvalue()


@pytest.mark.parametrize("save", [by_openpyxl, by_xlsxwriter])
def test_a_formula_with_no_saved_value_is_refused_where_it_is_used(opened, save):
    rows = [
        ["id", "loss", "limit"],
        ["a", 10, 50],
        ["b", 25, "=B3*2"],
        ["c", 7, 50],
        ["Total", "=SUM(B2:B4)", ""],
    ]
    assert_array_equal(opened(save(rows)).numbers("loss"), [10, 25, 7])
    with pytest.raises(InputError, match=r"'limit'.*no saved value, in C3"):
        opened(save(rows)).bounds("limit")
    assert_array_equal(opened(save(rows), skip=3).bounds("limit"), [50, 50])


def test_a_formulas_saved_value_is_read(opened):
    rows = [["loss", "limit"], [10, 70], [25, "=A3*2"]]
    assert_array_equal(opened(by_xlsxwriter(rows, 50)).bounds("limit"), [70, 50])


FORKED = """
import multiprocessing, icselect as ics
def fit():
    return ics.counts("y ~ g", {"y": [1, 2, 3, 5], "g": list("abab")}, families=["poisson"]).n
fit()
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply_async(fit).get(60)
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork here")
def test_a_forked_child_is_told_to_spawn():
    run = subprocess.run([sys.executable, "-c", FORKED], capture_output=True, text=True)
    assert 'get_context("spawn")' in run.stderr


def test_the_rows_are_freed_with_their_result():
    gc.disable()
    try:
        result = ics.severity("y", {"y": [1.0, 2.5, 4.0, 9.0]}, families=["exponential"])
        table = weakref.ref(result.best.dataset.table)
        del result
        assert table() is None
    finally:
        gc.enable()
