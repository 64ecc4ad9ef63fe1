"""One listing, saved in every way, gives one table."""

import csv
import gzip
import io
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
import xlwt
from numpy.testing import assert_array_equal

from icselect.data.table import open_table
from icselect.errors import InputError

HEADER = ["Claim", "Région", "Loss Paid", "Limit", "Closed"]
LOSSES = [1234.5, 980.25, 12345.0, 45.1, 1250000.75, 7300.0]
LIMITS = [50000, None, 50000, 100000, None, 25000]
REGIONS = ["Zürich", "Genève", "Zürich", "Bern", "Bern", "Genève"]
ROWS = [
    [f"C-{at}", region, loss, limit, "yes" if at % 2 else "no"]
    for at, (region, loss, limit) in enumerate(zip(REGIONS, LOSSES, LIMITS, strict=True))
]
TOTAL = sum(LOSSES)
TITLE = [["Motor claims, as at 31 December"], ["Run by:", "finance"], []]


def check(table):
    assert_array_equal(table.numbers("loss paid"), LOSSES)
    assert_array_equal(
        np.nan_to_num(table.bounds("limit"), nan=np.inf, posinf=np.inf), [x or np.inf for x in LIMITS]
    )
    assert_array_equal(table.flags("closed"), [0, 1, 0, 1, 0, 1])
    region = table.column("region")
    assert [region.levels[code] for code in region.codes] == REGIONS


def styled(rows, money):
    return [[money(cell) if isinstance(cell, int | float) else cell for cell in row] for row in rows]


def text(rows=(HEADER, *ROWS), money=str, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(styled(rows, money))
    return stream.getvalue()


def local(pattern, marks):
    return lambda value: pattern.format(f"{value:,.2f}".translate(str.maketrans(",.", marks)))


def subtotals(label):
    first, second = [*label, sum(LOSSES[:3])], [*label, sum(LOSSES[3:])]
    return [HEADER, *ROWS[:3], first, *ROWS[3:], second, [*label, TOTAL]]


LAYOUTS = {
    "plain": [HEADER, *ROWS],
    "title": [*TITLE, HEADER, *ROWS],
    "title as wide as the table": [["Claims", "motor", "gross", "open", "final"], HEADER, *ROWS],
    "two comments": [["# a", "b", "c", "d", "e"], ["# f"], HEADER, *ROWS],
    "groups above the names": [["Policy", "Policy", "Money", "Money", "State"], HEADER, *ROWS],
    "row count": [HEADER, *ROWS, ["Rows", "", 6]],
    "title touching": [TITLE[0], HEADER, *ROWS],
    "group names above": [["", "", "Amounts"], HEADER, *ROWS],
    "blank rows": [[], [], HEADER, [], *ROWS[:2], [""] * 5, *ROWS[2:], [], []],
    "empty columns": [["", *row, "", ""] for row in [HEADER, *ROWS]],
    "unnamed index": [["", *HEADER], *[[str(at), *row] for at, row in enumerate(ROWS)]],
    "unused duplicate": [[*row, row[0]] for row in [HEADER, *ROWS]],
    "capitals": [[f" {name.upper()} " for name in HEADER], *ROWS],
    "units": [HEADER, ["", "", "EUR", "(€)", ""], *ROWS],
    "no units": [HEADER, ["", "", "-", "-", ""], *ROWS],
    "underlined, from a database": [
        HEADER,
        ["-" * len(name) for name in HEADER],
        *ROWS,
        [],
        ["(6 rows affected)"],
    ],
    "repeated header": [HEADER, *ROWS[:3], HEADER, *ROWS[3:]],
    "unlimited": [HEADER, *[[*row[:3], row[3] or "Unlimited", row[4]] for row in ROWS]],
    "total": [HEADER, *ROWS, ["Total", "", TOTAL, 225000, ""]],
    "total on top": [HEADER, ["", "TOTAL:", TOTAL], *ROWS],
    "unlabelled total": [HEADER, *ROWS, ["", "", TOTAL]],
    "subtotals": subtotals(["", "Bern Total"]),
    "unlabelled subtotals": subtotals(["", ""]),
    "summary": [HEADER, *ROWS, ["Sum", "", TOTAL], ["Average", "", TOTAL / 6], [], ["Source: score_table"]],
}
DIALECTS = {
    "semicolons": text(delimiter=";"),
    "tabs": text(delimiter="\t"),
    "bars": text(delimiter="|"),
    "spaces after commas": text().replace(",", ", "),
    "separator hint": "sep=;\n" + text(delimiter=";"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "LF": text(lineterminator="\n"),
    "CR": text(lineterminator="\r"),
    "CR CR LF": text(lineterminator="\r\r\n"),
    "mixed line ends": text().replace("\r\n", "\n", 3),
    "no last line end": text().rstrip(),
    "inch mark": text().replace("C-2", '5" pipe'),
    "line break in a cell": text().replace("C-2", '"two\nlines, one cell"'),
    "R row names": text([HEADER, *[[str(at), *row] for at, row in enumerate(ROWS)]], delimiter="\t"),
    **{code: text().encode(code) for code in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    "gzip": gzip.compress(text().encode()),
    "dollars": text(money=local("${}", ",.")),
    "euros": text(money=local("{} €", ".,"), delimiter=";").encode("cp1252"),
    "quoted decimal commas": text(money=local("{}", ".,")),
    "narrow spaces": text(money=local("{}\u00a0EUR", "\u202f,"), delimiter=";"),
    "francs": text(money=local("Fr. {}", "'."), delimiter=";"),
    "accounting": text(money=local(" £ {} ", ",.")),
}


def xlsx(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def xls(sheets):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for at, row in enumerate(rows):
            for column, cell in enumerate(row):
                sheet.write(at, column, cell)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def ods(sheets):
    with pd.ExcelWriter(stream := io.BytesIO(), engine="odf") as writer:
        for name, rows in sheets.items():
            pd.DataFrame(map(dict, map(enumerate, rows))).to_excel(
                writer, sheet_name=name, header=False, index=False
            )
    return stream.getvalue()


@pytest.mark.parametrize("content", DIALECTS.values(), ids=DIALECTS)
def test_dialects(opened, content):
    table = opened(content)
    check(table)
    assert all(note.startswith("Read 'claims.csv' as ") for note in table.notes)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(opened, layout):
    rows = LAYOUTS[layout]
    for content in (text(rows), text(rows, local("{}", ".,"), delimiter=";"), xlsx({"a": rows})):
        table = opened(content)
        check(table)
        assert ("total" in " ".join(table.notes)) == ("total" in layout or layout == "summary")


@pytest.mark.parametrize("save", [xlsx, xls, ods])
def test_workbooks(opened, save):
    mixed = [[], *TITLE, HEADER, *ROWS[:3], *styled(ROWS[3:], local("{} €", ".,"))]
    book = save({"Cover": TITLE, "Claims 2020": mixed, "Other": [["x"], [1.234], [2.345], [3.456]]})
    for sheet in (None, "claims 2020", 2, "2"):
        check(opened(book, sheet=sheet))
    assert opened(book).describe_rows([0]) == "row 6"
    assert_array_equal(opened(book, sheet="Other").numbers("x"), [1.234, 2.345, 3.456])
    with pytest.raises(InputError, match=r"`sheet` chooses another.*'Other'"):
        opened(book).numbers("x")
    with pytest.raises(InputError, match="Did you mean 'Other'"):
        opened(book, sheet="Othr")


def test_a_sheet_for_each_year_is_read_as_one_table(opened):
    later = [[*row[::-1], "more"] for row in [[name.upper() for name in HEADER], *ROWS[4:]]]
    book = xlsx(
        {
            "Cover": TITLE,
            "2020": [*TITLE, HEADER, *ROWS[:4], ["Total", "", sum(LOSSES[:4])]],
            "Empty": [],
            "2021": later,
            "2022": [HEADER],
            "Index": [["year", "index"], [2020, 100], [2021, 104]],
        }
    )
    table = opened(book, sheet="all")
    check(table)
    assert_array_equal(table.numbers("sheet"), [2020] * 4 + [2021] * 2)
    assert table.describe_rows([0, 5]) == "rows '2020!5', '2021!3'"
    assert "'2020' (4 rows), '2021' (2 rows)" in table.notes[0]
    assert all(name in table.notes[1] for name in ("Cover", "Empty", "2022", "Index"))
    assert table.notes[2] == "Sheet '2020': Left out the total or subtotal in row 9."


@pytest.mark.parametrize("short", [2, 4])
def test_a_column_that_a_joined_sheet_lacks_is_missing_there(opened, short):
    book = xlsx({"a": [row[:3] for row in [HEADER, *ROWS[:short]]], "b": [HEADER, *ROWS[short:]]})
    table = opened(book, sheet="all")
    assert_array_equal(table.numbers("loss paid"), LOSSES)
    assert_array_equal(table.bounds("limit"), np.array([None] * short + LIMITS[short:], dtype=float))
    assert "Sheet 'a' has no column 'Limit'" in table.notes[-1]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (
            [["Claim", "Région", "Amount", "Limit", "Closed"], *ROWS[4:]],
            "'Amount' where another has 'Loss Paid'",
        ),
        ([row[1:3] for row in [HEADER, *ROWS[4:]]], "only 2 of the 5 columns.*`sheet`"),
    ],
)
def test_a_sheet_that_may_not_continue_the_table_is_asked_about(opened, second, message):
    book = xlsx({"a": [HEADER, *ROWS[:4]], "b": second})
    with pytest.raises(InputError, match=message):
        opened(book, sheet="all").numbers("loss paid")
    assert opened(book, sheet=["a", "b"]).texts("région") == REGIONS


def test_a_sheet_named_all_is_that_sheet(opened):
    check(opened(xlsx({"part": [HEADER, *ROWS[:3]], "All": [HEADER, *ROWS]}), sheet="all"))


def test_an_error_cell_is_not_an_empty_limit(opened):
    with pytest.raises(InputError, match="'#DIV/0!' in row 3"):
        opened(xlsx({"a": [["loss", "limit"], [1, 5], [2, "#DIV/0!"], [4, 5]]})).bounds("limit")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(DIALECTS["gzip"])))
    check(open_table("-"))


WRITERS = {
    "parquet": pd.DataFrame.to_parquet,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "xpt": pyreadstat.write_xport,
    "rds": lambda frame, path: rdata.write_rds(path, frame),
    "RData": lambda frame, path: rdata.write_rda(path, {"claims": frame}),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_typed_files(tmp_path, suffix):
    frame = pd.DataFrame(ROWS, columns=["claim", "region", "loss_paid", "limit", "closed"])
    frame = frame.astype(dict.fromkeys(["claim", "region", "closed"], "string[python]"))
    WRITERS[suffix](frame, str(path := tmp_path / f"claims.{suffix}"))
    check(open_table(path))
    assert open_table(path).describe_rows([0]) == "row 1"


def test_an_spss_portable_file(tmp_path):
    frame = pd.DataFrame({"loss": [*LOSSES, None], "kind": [1.0, 2, 1, 1, 2, 2, 1], "town": list("abcdefg")})
    pyreadstat.write_por(frame, str(path := tmp_path / "claims.por"))
    table = open_table(path)
    assert len(table) == 7
    np.testing.assert_allclose(table.numbers("loss"), [*LOSSES, np.nan], rtol=1e-14)  # it stores base 30
    assert table.texts("town") == list("abcdefg")


def test_value_labels_and_missing_codes_never_become_numbers(tmp_path):
    frame = pd.DataFrame({"size": [2, 1, 2, 3], "paid": [10, -9, 30, 40], "n": [1, "a", 2, 3]})
    labels = {"size": {1: "500", 2: "1000", 3: "more"}, "paid": {-9: "refused"}}
    path = tmp_path / "survey.dta"
    pyreadstat.write_dta(frame, str(path), variable_value_labels=labels, missing_user_values={"n": ["a"]})
    table = open_table(path)
    assert table.column("size").levels == ("500", "1000", "more")
    assert_array_equal(table.numbers("n"), [1, np.nan, 2, 3])
    with pytest.raises(InputError, match="value labels"):
        table.numbers("size")
    with pytest.raises(InputError, match=r"refused.* in row 2"):
        table.column("paid")
    pyreadstat.write_sav(frame[["paid"]], str(tmp_path / "survey.sav"), missing_ranges={"paid": [-9]})
    assert_array_equal(open_table(tmp_path / "survey.sav").numbers("paid"), [10, np.nan, 30, 40])
