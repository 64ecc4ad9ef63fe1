"""A design's widest factor, whose part of X′WX is diagonal and so need not be written out."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from icselect.arrays import Floats
from icselect.arrowhead import LEAST_BLOCK
from icselect.data.designs.design import CodedColumns, Design


@dataclass(frozen=True, eq=False)
class WideFactor:
    block: CodedColumns
    rest: Design  # the other columns alone

    @classmethod
    def of(cls, design: Design) -> WideFactor | None:
        """None unless a factor has enough levels to repay being set apart."""
        block = max(design.coded, key=lambda own: len(own.columns), default=None)
        if block is None or len(block.columns) < LEAST_BLOCK:
            return None
        kept = np.delete(np.arange(design.width), block.columns)
        rest = Design(
            replace(design.basis, sources=design.basis.sources[kept]),
            kept.searchsorted(design.dense_columns),
            design.values,
            tuple(
                replace(own, columns=kept.searchsorted(own.columns))
                for own in design.coded
                if own is not block
            ),
        )
        return cls(block, rest)

    def diagonal(self, w: Floats) -> Floats:
        """The factor's cells of X′WX, for each row of `w`."""
        return self.block.sums(self.block.scaled(w))
