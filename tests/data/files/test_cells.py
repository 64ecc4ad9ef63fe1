"""Number formats, and which rows are data."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from icselect.data.files.delimited import LARGE
from icselect.errors import InputError

NAN = np.nan


def lines(spec):
    return spec.replace(" / ", "\n") + "\n"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x / 12,5 / 1.234 / 7", [12.5, 1234, 7]),
        ("x / 1,234.5 / 1,234", [1234.5, 1234]),
        ('x / 950 / "1,234"', [950, 1234]),
        ("x / 0.125 / 1.234", [0.125, 1.234]),
        ("x / 1.234.567 / 1.234", [1234567, 1234]),
        ("x / 12,34,567 / 1,234", [1234567, 1234]),
        ("x;y / 12.345;1.200,50 / 950;1", [12345, 950]),
        ("x;y / 1.000;12,50 € / 500;1 €", [1000, 500]),
        ("x / 120.5 / 300- / 45 / 410", [120.5, -300, 45, 410]),
        ("x,y / 12.345,a / 1.234,b", [12.345, 1.234]),
        ("x,y / 1,2 / 3,5", [1, 3]),
        ("x / ($1,200.50) / $(3) / -$4 / $-5 / 6- / −7 / $ - / +8", [-1200.5, -3, -4, -5, -6, -7, 0, 8]),
        ("x / 8,2 % / 100% / 0,7%", [0.082, 1, 0.007]),
        ("x / 1.200,- € / EUR 3,5", [1200, 3.5]),
        ("x / 1,5E+03 / 2,5e-2 / 1e3", [1500, 0.025, 1000]),
        ("x / 1 / NA / #N/A / . / - / null /  / 2", [1, NAN, NAN, NAN, NAN, NAN, NAN, 2]),
        ("Motor claims / x / 1 / 5", [1, 5]),
        ("Motor claims, all years / id,x / a,1 / b,5", [1, 5]),
        ("Claims / 2020 / id,x / a,1 / b,5 / c,2", [1, 5, 2]),
        ("Year:,2020 / Book:,motor /  / id,x / a,1 / b,5", [1, 5]),
        ("Company,Acme / Currency,EUR / id,x / a,1 / b,5", [1, 5]),
        ("Book,motor / Year,2020 /  / id,x / a,1 / b,5", [1, 5]),
        ("Year,2020 / Limit,500 /  / id,x / a,1 / b,5 / c,2", [1, 5, 2]),
        ("Year,2020 / Book,motor / id,x / C-1,1 / C-2,5", [1, 5]),
        ("Book,motor / Year,2020 / Limit,500 / x,limit / 1,7 / 5,7 / 2,9", [1, 5, 2]),
        ("Date,2020-01-01 / x,policies / 0,70 / 1,20 / 2,5", [0, 1, 2]),
        ("x,2020,2021 / 1,2,3 / 4,5,6", [1, 4]),
        ('x,note / 1,"a' + " / b" * 9 + '" / 5,c', [1, 5]),
        ("x,note / 1,a;b / 5,c;d", [1, 5]),
        ("name;x / Smith, J;1,5 / Li, K;2,5", [1.5, 2.5]),
    ],
)
def test_a_column_is_settled_from_its_cells_and_its_file(opened, content, expected):
    assert_array_equal(opened(lines(content)).numbers("x"), expected)


@pytest.mark.parametrize(
    "content",
    [
        *("x;y / 12.345;a / 950;b", "x / 1,234 / 2,345", "x,y / 12.500,a / 950,b", "x,y / 1.311 €,a"),
        *("x,y / 12.345,a / 950,b", "x,y / 1.250,a / 12.300,b"),
        # Dates, codes, lists and bare decimals in another column prove nothing.
        *("y;x / 01.2023;1.250 / 02.2023;12.345", "y;x / 1.1;12.345 / 2.1;950", "y;x / 0,5;1.251 / 2;3.333"),
        *('y,x / "1,2","1,250" / "2,3","12,345"', "y\tx / 0.125\t1.251 / 0.5\t2.345"),
        "y;x / 1,200.50;1.251 / 7;2.345",
    ],
)
def test_ambiguity_asks_for_decimal(opened, content):
    with pytest.raises(InputError, match=r"ambiguous.* rows? 2.*decimal="):
        opened(lines(content)).numbers("x")
    small, large = sorted(opened(lines(content), decimal=mark).numbers("x")[0] for mark in ".,")
    assert large == pytest.approx(1000 * small)


def test_rows_that_where_leaves_out_still_show_the_format(opened):
    assert opened(lines("x;g / 1.234;a / 2,5;b / tbc;b"), where="g=a").numbers("x").tolist() == [1234]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title /  / id,x / a,1 /  / b,pending / c,3", "'pending' in row 6"),
        ("id,x / a1,pending / a2,1 / a3,3", "'pending' in row 2"),
        ("id,x / Ana,pending / Li,1 / Max,3", "'pending' in row 2"),
        ("id,x / a,1 /  / b,pending / b,3 / c,4", "'pending' in row 4"),
        ("Book,motor / name,x / Ana,1 / Li,3", "Row 2 holds that name: if it is the header"),
        ("x / pending / 1 / 3", "'pending' in row 2"),
        ("id,x / a,1 / b,3 / c,see note", "'see note' in row 4"),
        ("x / 1.5 / 2.5 / 3,5", "mixes decimal points and decimal commas: '3,5' in row 4"),
        ("x / $1 / $2 / €3", "mixes currencies.*row 4"),
        ("x / 1 / 2 / 1,23,4", "'1,23,4' in row 4"),
        ("x / 1 / 2 / 01.02.2020", "'01.02.2020' in row 4"),
        ("id,x / a,1 / b,1,234 / c,5", "more cells than the header has names in row 3"),
        ('id,x / a,1 / "b,2 / c,3', "never closed: see row 3"),
        ('id,x / a,1 / ",2 / ",3 / b,4', "never closed: see row 3"),
        ("x / 300- / 20.5- / 7", "dash behind.*rows 2, 3"),
        ("x / 5% / 12 / 7%", "mixes percentages and bare numbers: '12'"),
        ("x,x / 1,2", "duplicate"),
        ("1,2 / 3,4", "no header"),
        ("x,y", "no rows"),
        ("", "empty"),
        ("<html><table>", "not a table"),
    ],
)
def test_refusals_name_the_cause(opened, content, message):
    with pytest.raises(InputError, match=message):
        opened(lines(content)).numbers("x")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x / 120.5 / 340.25 / 460.75", [120.5, 340.25]),
        ("x / " + "10 / " * 10 + "100", [10] * 10),
        ("g,x / a total,30.25 / a,10 / a,20.25 / b total,47.75 / b,40.25 / b,7.5", [10, 20.25, 40.25, 7.5]),
        ("g,x / Total,100.5 / Partial,20 / Total,7 / Total,3.25 / Total,130.75", [100.5, 20, 7, 3.25]),
        ("id,x / a,100 / b,200 / Total,300", [100, 200]),
        ("id,x / a,101.5 / b,200 / Yhteensä,301.5", [101.5, 200]),
        ("g,x / a,1 / a,2 / Total,3 / b,4 / Total,4 / Total,7", [1, 2, 4]),
        ("g,x / a,10 / a,20 / a total,30 / b,40 / b total,40 / Grand Total,70", [10, 20, 40]),
        ("n,x / 0,70 / 1,20 / 2+,5 / Total,95", [70, 20, 5]),
        ("g,id,x / a,1,10.25 / a,2,20.5 / a,,30.75 / b,3,7 / b,,7 / b,4,1", [10.25, 20.5, 7, 1]),
        ("id,x / a,10411 / b,20310 / c,5001 / ,35723", [10411, 20310, 5001]),
    ],
)
def test_totals_are_left_out_and_reported(opened, content, expected):
    table = opened(lines(content))
    assert_array_equal(table.numbers("x"), expected)
    assert table.notes[0].startswith("Left out the total")


@pytest.mark.parametrize(
    "content",
    [
        "x / 1 / 2 / 3",
        "kind,x / Partial,100.5 / Partial,200 / Partial,310 / Total,400",
        "name,x / Ana,3.5 / Li,4.25 / Bo,9 / Average Joe,7",
        "id,kind,x / 1,a,5 / 2,Subtotal gastrectomy,9 / 3,a,7",
        "id,kind,x,y / 1,a,5,2 / 2,a,6,3 / 3,Total loss,4, / 4,a,7,3",
        "smoker,died / smoker,died / smoker,survived / non-smoker,died",
        "x / 0 / 1 / 1 / 1 / 1 / 1 / 5",
        "x,limit / 100,500 / 200,500 / 300,",
        "id,kind,x / 1,Partial,100 / 2,Partial,200 / 3,Total loss,300",
        "kind,x / Partial,100 / Total,900 / Partial,200 / Total,700 / Total,1000",
        "kind,x / Total,3 / Partial,5 / Partial,4",
        "insured,x,year / Acme,100,2020 / Total,900,2020 / Total Logistics,950,2021",
        "name,x,k,n / null,-60,1,100 / total,-58,2,100",
        "name,x / Ana,3 / Li,4 / Max,9",
        "id,x,y / a,-,- / b,3,4 / c,1,2 / d,5,6",
        "id,x,y / a,1,2 / b,3,4 / c,,",
    ],
)
def test_real_rows_that_resemble_totals_stay(opened, content):
    assert len(opened(lines(content))) == content.count(" / ")


@pytest.mark.parametrize(
    "content",
    [
        "x / 100 / 200 / 300 / 600",
        "id,x / 1,100 / 2,200 / ,300",
        "id,x / a,100 / b,200 / c,50 / Total claims,390",
        "id,x / a,100 / b,200 / c,50 / Total,9000",
        "id,g,x / a,n,100 / b,n,200 / Gesamt,,99",
        "id,g,x / a,n,100 / b,n,200 / Average,,99",
        "id,g,x / 1,a,101.5 / 2,b,200 / 3,c,7 / 4,Total,308.5",
        "g,x / a,yes / b,no / g,x",
    ],
)
def test_a_doubtful_row_is_asked_about_and_either_answer_settles_it(opened, content):
    rows = content.count(" / ")
    with pytest.raises(InputError, match=f'skip="{rows + 1}".*as_data="{rows + 1}"'):
        len(opened(lines(content)))
    assert len(opened(lines(content), skip=rows + 1)) == len(opened(lines(content), skip=-1)) == rows - 1
    assert len(opened(lines(content), as_data=rows + 1)) == len(opened(lines(content), as_data="all")) == rows


ROWS = LARGE // 14
AMOUNTS = np.arange(ROWS) % 9973 + 1000


def long_file(pattern, changes=()):
    rows = [
        f"{at};{pattern.format(amount // 1000, amount % 1000)};north"
        for at, amount in enumerate(AMOUNTS.tolist())
    ]
    for at, row in changes:
        rows.insert(at, row)
    content = "\n".join(["Title", "id;x;g", *rows])
    assert len(content) > LARGE
    return content


@pytest.mark.parametrize(
    ("pattern", "late", "value"),
    [
        ("{}{:03}", "12.75", 12.75),
        ("{}{:03}.00", "$1,200.5", 1200.5),
        ("{}.{:03}", "0,5", 0.5),
        ("{}.{:03},00 €", "(7,25 €)", -7.25),
        ("${},{:03}.00", "n/a", NAN),
    ],
)
def test_a_late_cell_of_a_long_column_is_read_like_any_other(opened, pattern, late, value):
    table = opened(long_file(pattern, [(60_000, f"1;{late};north")]))
    assert_array_equal(table.numbers("x"), np.insert(AMOUNTS.astype(float), 60_000, value))


@pytest.mark.parametrize(
    ("pattern", "row"),
    [
        ("{}{:03}", "1;12abc;north"),
        ("{}{:03}.50", "1;12,5;north"),
        ("{}.{:03},00 €", "1;1.2.3,00 €;north"),
        ("{}.{:03},00 €", "1;5,00 $;north"),
        ("{}{:03}", "1;1;234;north"),
    ],
)
def test_a_late_fault_in_a_long_file_is_named(opened, pattern, row):
    with pytest.raises(InputError, match="row 60003"):
        opened(long_file(pattern, [(60_000, row)])).numbers("x")


@pytest.mark.parametrize(
    "change",
    [
        (60_000, "id;x;g"),
        (60_000, ""),
        (60_000, ";;"),
        (60_000, f"Subtotal;{AMOUNTS[:60_000].sum()};north"),
        (60_000, f"7;{AMOUNTS[:60_000].sum()};Subtotal"),
        (ROWS, f"Average;{AMOUNTS.mean():.2f};north"),
        (0, f"Total;{AMOUNTS.sum()};"),
        (60_000, f";{AMOUNTS[:60_000].sum()};"),
        (ROWS, f"north;{AMOUNTS.sum()};"),
    ],
)
def test_a_long_file_loses_the_same_rows_as_a_short_one(opened, change):
    assert_array_equal(opened(long_file("{}{:03}", [change])).numbers("x"), AMOUNTS)


def test_a_short_row_does_not_hide_a_long_one(opened):
    content = long_file("{}{:03}", [(60_000, "1;1;234;north"), (60_001, "1;5")])
    with pytest.raises(InputError, match="more cells than the header has names in row 60003"):
        opened(content).numbers("x")


@pytest.mark.parametrize(
    ("cell", "level"),
    [
        ('5" pipe', '5" pipe'),
        ('"a;b"', "a;b"),
        (' "a;b"', "a;b"),
        (' "a"', "a"),
        ('"a\nb"', "a\nb"),
        ("", None),
    ],
)
def test_a_late_word_of_a_long_file_is_read_as_in_a_short_one(opened, cell, level):
    table = opened(long_file("{}{:03}", [(60_000, f"1;7;{cell}")]))
    assert_array_equal(table.numbers("x"), np.insert(AMOUNTS, 60_000, 7))
    assert set(table.factor("g").levels) == {"north", level} - {None}


def test_the_encoding_is_judged_where_it_shows(opened):
    content = long_file("{}{:03}", [(60_000, "1;1;Genève")]).encode("cp1252")
    assert opened(content).factor("g").levels == ("Genève", "north")
