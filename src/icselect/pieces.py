"""Long passes, made in pieces of a bounded size: by default, rows that stay in the processor's cache."""

import numpy as np

from icselect.arrays import Ints

# A frame may store its rows together, so a pass visits every column of one piece before the next piece.
PIECE = 32_768


def pieces(rows: int, size: int = PIECE) -> list[slice]:
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def spread_sample(rows: int, size: int) -> Ints:
    """Places spread over all the rows by the golden ratio, which no period in the data can follow."""
    return np.sort((np.arange(size) * 0.6180339887498949 % 1 * rows).astype(np.intp))
