"""A table's encodings, lent to those of its segments that would learn the same columns for themselves."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from scipy.linalg.lapack import dsygv

from icselect.arrays import Floats, Ints
from icselect.data.designs.aliasing import gram_of
from icselect.data.designs.design import Design
from icselect.data.formulas.encoding import Encoding
from icselect.data.formulas.parsing import RightSide
from icselect.data.model import Model

_MOST_COLUMNS = 32
# The solver takes columns to be of unit size. In no direction may a segment's mean square differ from the
# table's by more than this factor, which also shows that it has every level and no aliased column.
_LIKE_SPREAD = 9.0


class SharedEncodings:
    """Only those of plain columns: a function of one may learn from the rows, as a spline does its knots."""

    def __init__(self, models: Iterable[Model], positions: Ints, size: int) -> None:
        """`positions` are the places of the models' rows in a table of this `size`."""
        self._places = np.full(size, -1)
        self._places[positions] = np.arange(len(positions))
        self._shared: dict[RightSide, tuple[Encoding, Design, Floats]] = {}
        for model in models:
            for role, design in model.observations.designs.items():
                encoding = model.encoder.roles[role]
                if encoding.side not in self._shared and _can_lend(encoding, design):
                    self._shared[encoding.side] = encoding, design, gram_of(design) / len(design)

    def on_rows(self, positions: Ints) -> dict[RightSide, tuple[Encoding, Design | None]]:
        """Each encoding that suits these rows, with their design."""
        found: dict[RightSide, tuple[Encoding, Design | None]] = {}
        places = self._places[positions]
        if places.min() < 0:
            return found
        for side, (encoding, design, whole) in self._shared.items():
            own = design.take(places)
            spreads, _, failed = dsygv(gram_of(own) / len(own), whole, jobz="N")
            if not failed and spreads[0] > 1 / _LIKE_SPREAD and spreads[-1] < _LIKE_SPREAD:
                found[side] = encoding, own
        return found


def _can_lend(encoding: Encoding, design: Design) -> bool:
    side = encoding.side
    return (
        all(operand.is_column for operand in (*side.operands, *side.offsets))
        and 0 < design.width <= _MOST_COLUMNS
        and not (design.aliased or design.basis.residuals or encoding.cells)
    )
