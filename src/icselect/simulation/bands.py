"""The grid of bands on which losses were recorded, as far as the rows show it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from icselect.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Bands:
    """Band j is (edges[j], edges[j + 1]], in the amounts as given. The edges span the support."""

    edges: Floats
    used: Flags  # by band; a loss that falls in any other is recorded exactly
    by_row: bool  # whether being banded goes with the row, and not with the size of its loss

    @classmethod
    def infer(cls, low: Floats, high: Floats, edges: Floats, exact: Floats, lowest: float) -> Bands | None:
        """From the bands seen, those of their ends that no threshold explains, and the exact amounts.

        None where the bands overlap, since no one grid then holds them.
        """
        edges = np.unique(np.concatenate([[lowest, np.inf], edges]))
        places = np.searchsorted(edges, low, side="right") - 1
        if (high > edges[places + 1]).any():
            return None
        seen = np.bincount(places, minlength=len(edges) - 1) > 0
        grid = cls(edges, np.ones_like(seen), by_row=False)
        # An exact amount on an edge may belong to either side, so it is no evidence of a mixture.
        if seen[grid.place(exact[~np.isin(exact, edges)])].any():
            return cls(edges, grid.used, by_row=True)
        return cls(edges, seen, by_row=False) if len(exact) else grid

    @property
    def complete(self) -> bool:
        """Whether every loss is recorded as a band."""
        return not self.by_row and bool(self.used.all())

    @property
    def open_margins(self) -> tuple[float, float]:
        """On the whole line: half the width of the first closed band and of the last, or 0 without any."""
        widths = np.diff(self.edges)[self.used]
        widths = widths[widths < np.inf]
        return (widths[0] / 2, widths[-1] / 2) if len(widths) else (0.0, 0.0)

    def place(self, amounts: Floats) -> Ints:
        return np.maximum(np.searchsorted(self.edges, amounts) - 1, 0)
