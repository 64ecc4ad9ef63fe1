"""A long column is read by the shapes of its cells, and must give what each cell says."""

from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from icselect.data.table import open_table
from icselect.errors import InputError

ROWS = 25_000
COMMAS = str.maketrans(",.", ".,")
# How an amount is written, and the number that this stands for.
STYLES = {
    "euros": (lambda x: f"{x:,f} €".translate(COMMAS), 1),
    "accounting": (lambda x: f"(${-x:,f})" if x < 0 else f" ${x:,f} ", 1),
    "francs": (lambda x: f"Fr. {x:,f}".replace(",", "'"), 1),
    "minus behind": (lambda x: f"{abs(x):f}{'-' * (x < 0)}".translate(COMMAS), 1),
    "per cent": (lambda x: f"{x:f} %", Decimal("0.01")),
    "bare commas": (lambda x: f"{x:f}".translate(COMMAS), 1),
    "exponents": (lambda x: f"{x:E}".translate(COMMAS), 1),
}


def column(cells):
    return open_table(pl.DataFrame({"x": cells}))


@pytest.mark.parametrize("places", [(2,), (0, 1, 2, 3), (11, 14)], ids=str)
@pytest.mark.parametrize("style", STYLES)
def test_every_cell_is_the_float_nearest_to_its_decimal(style, places):
    rng, (write, unit) = np.random.default_rng(1), STYLES[style]
    drawn = rng.lognormal(4, 4, ROWS) * rng.choice([1, -1, 0], ROWS, p=[0.8, 0.15, 0.05])
    amounts = [Decimal(f"{x:.{place}f}") for x, place in zip(drawn, rng.choice(places, ROWS), strict=True)]
    cells, expected = list(map(write, amounts)), [float(x * unit) for x in amounts]
    for at in range(0, ROWS, 37):
        cells[at], expected[at] = ("NA", None)[at % 2], np.nan
    assert_array_equal(column(cells).numbers("x"), expected)


def test_one_leading_zero_settles_cells_that_otherwise_look_alike():
    cells = ["1,125"] * ROWS
    with pytest.raises(InputError, match="ambiguous"):
        column(cells).numbers("x")
    cells[-2] = "0,125"
    assert_array_equal(column(cells).numbers("x")[-3:], [1.125, 0.125, 1.125])


def test_every_cell_of_a_common_shape_that_is_no_number_is_counted():
    cells = [f"C-{at % 90 + 10}" if at % 5 == 0 else "12.50" for at in range(ROWS)]
    with pytest.raises(InputError, match="rows 0, 5, 10, 15, 20 and 4,995 more"):
        column(cells).numbers("x")


def test_a_long_column_of_nothing_is_missing():
    assert np.isnan(column(pl.Series([None] * ROWS, dtype=pl.String)).numbers("x")).all()
