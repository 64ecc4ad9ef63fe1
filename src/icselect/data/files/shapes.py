"""Reading a long column of formatted numbers from a few of its cells.

Cells have one shape if they differ only in their digits, as "1.250,00 €" and "4.100,25 €" do. Each is then
its digits times the same power of ten, with the same sign, so a few exemplars give the others' values.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from icselect.arrays import Flags, Floats
from icselect.pieces import PIECE, pieces, spread_sample
from icselect.threads import in_parallel

_SAMPLE = 1000
_EXEMPLARS = 3  # cells of each shape that are parsed in full, and settle the column's format
_MOST_SHAPES = 40
_MOST_DIGITS = 15  # a float holds these exactly, so that one division gives the float nearest to the decimal
_ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
_DIGIT = re.compile(rb"[0-9]")
_EXPONENT = re.compile(rb"[0-9.,][eE][-+]?[0-9]")


class Shapes:
    """A column's cells under its commonest shapes. `unread` marks the others, and the exemplars."""

    def __init__(self, text: pl.Series) -> None:
        cells = text.cast(pl.Binary)
        exemplars = _commonest(cells)
        self._first_exemplars = [rows[0] for rows in exemplars.values()]
        self._digits = np.zeros(len(cells))
        self._shape = np.full(len(cells), -1, dtype=np.int8)
        self._of_length: dict[int, list[tuple[int, bytes]]] = defaultdict(list)
        for number, shape in enumerate(exemplars):
            self._of_length[len(shape)].append((number, shape))
        list(in_parallel(lambda rows: self._match(cells[rows], rows.start), pieces(len(cells), 2 * PIECE)))
        self.unread: Flags = self._shape < 0
        self.unread[[row for rows in exemplars.values() for row in rows]] = True

    def complete(self, values: Floats, stray: Flags) -> tuple[Floats, Flags]:
        """The value of every cell and whether it is a stray, given those of the unread cells."""
        unread = np.flatnonzero(self.unread)
        exemplars = np.searchsorted(unread, self._first_exemplars)
        ratios = self._digits[self._first_exemplars] / values[exemplars]
        # Each ratio is a power of ten but for rounding, or NaN where the shape is not a number's.
        divisors = np.append([float(f"{ratio:.0e}") for ratio in ratios], 1)
        every_value = divisors[self._shape]
        np.divide(self._digits, every_value, out=every_value)
        every_stray = np.isin(self._shape, np.flatnonzero(stray[exemplars]).astype(np.int8), kind="sort")
        every_value[unread], every_stray[unread] = values, stray
        return every_value, every_stray

    def _match(self, cells: pl.Series, start: int) -> None:
        lengths = cells.bin.size().fill_null(0).to_numpy()
        for length, shapes in self._of_length.items():
            as_long = lengths == length
            rows = start + np.flatnonzero(as_long)
            if not len(rows):
                continue
            by_cell = cells.filter(as_long).bin.reinterpret(dtype=pl.Array(pl.UInt8, length)).to_numpy()
            by_place = np.ascontiguousarray(by_cell.T)
            for number, shape in shapes:
                fits, digits = _digits_under(shape, by_place)
                self._shape[rows[fits]], self._digits[rows[fits]] = number, digits[fits]


def _commonest(cells: pl.Series) -> dict[bytes, list[int]]:
    """Shapes, each with the rows of its exemplars. A shape is written as its least cell: "1.000,00 €"."""
    found: dict[bytes, list[int]] = defaultdict(list)
    sample = spread_sample(len(cells), _SAMPLE)
    for row, cell in zip(sample.tolist(), cells.gather(sample).to_list(), strict=True):
        # A zero would not show its power of ten.
        if cell and (shape := cell.translate(_ZEROED)) != cell:
            # A leading zero is part of the shape: 0.125 has one reading, and 1.125 has two.
            found[shape if cell[shape.index(b"0")] == ord("0") else shape.replace(b"0", b"1", 1)].append(row)
    usable = [
        shape
        for shape, rows in found.items()
        if len(rows) >= _EXEMPLARS
        and len(_DIGIT.findall(shape)) <= _MOST_DIGITS
        and not _EXPONENT.search(shape)
    ]
    usable.sort(key=lambda shape: -len(found[shape]))
    return {shape: found[shape][:_EXEMPLARS] for shape in usable[:_MOST_SHAPES]}


def _digits_under(shape: bytes, by_place: NDArray[np.uint8]) -> tuple[Flags, Floats]:
    """Which cells have this shape, and their digits as a whole number. Row j holds every cell's byte j."""
    least = np.frombuffer(shape, np.uint8)
    places = [digit.start() for digit in _DIGIT.finditer(shape)]
    room = np.zeros_like(least)
    room[places] = 9
    room[places[0]] = 8 * (b"1" in shape)
    excess = by_place - least[:, None]  # a byte below the least wraps round
    fits = np.logical_and.reduce(excess <= room[:, None])
    digits: NDArray[Any] = np.zeros(by_place.shape[1], np.uint32 if len(places) < 10 else np.uint64)
    for place in places:
        digits *= 10
        digits += by_place[place] - ord("0")
    return fits, digits.astype(float)
