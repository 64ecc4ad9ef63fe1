"""Long passes, made in pieces of a bounded size: by default, rows that stay in the processor's cache."""

from collections.abc import Callable

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.threads import Result, in_parallel

# A frame may store its rows together, so a pass visits every column of one piece before the next piece.
PIECE = 32_768


def pieces(rows: int, size: int = PIECE) -> list[slice]:
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def for_pieces(function: Callable[[slice], Result], rows: int) -> list[Result]:
    """`function` of each piece, in order. Many pieces are shared among the cores."""
    if rows <= 8 * PIECE:
        return list(map(function, pieces(rows)))
    return list(in_parallel(function, pieces(rows, 2 * PIECE)))  # longer, so that threads swap less often


def spread_sample(rows: int, size: int) -> Ints:
    """Places spread over all the rows by the golden ratio, which no period in the data can follow."""
    return np.sort((np.arange(size) * 0.6180339887498949 % 1 * rows).astype(np.intp))


def repeated(weights: Floats | None, rows: int) -> Ints:
    """Each row's place, as many times as its weight."""
    return np.arange(rows) if weights is None else np.arange(rows).repeat(weights.astype(np.intp))
