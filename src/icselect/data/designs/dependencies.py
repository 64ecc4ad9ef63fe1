"""The linear dependencies among a design's columns, and which of them remain in any choice of columns."""

from __future__ import annotations

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.data.designs.design import Design
from icselect.pieces import pieces

# Each is the length of a combination of columns of unit length, or a share in such a combination.
_DEPENDENT = 1e-6
_EXACT = 1e-10
_NO_PART = 1e-7
_AT_ONCE = 16  # combinations that are formed on the rows together


class Dependencies:
    """Some columns are independent just if no null vector of the whole design vanishes outside them."""

    def __init__(self, design: Design, gram: Floats) -> None:
        self._filled = gram.diagonal() > 0
        scale = np.where(self._filled, gram.diagonal(), 1.0) ** -0.5
        squares, vectors = np.linalg.eigh(gram * np.outer(scale, scale) + np.diag(~self._filled))
        self._null = vectors[:, squares < _DEPENDENT**2]
        self.involved: Flags = np.linalg.norm(self._null, axis=1) > _NO_PART
        # A Gram matrix holds only half of the digits, so the rows say whether the dependencies are exact.
        self.exact = all(
            np.linalg.norm(design.times(self._null.T[some] * scale), axis=1).max() < _EXACT
            for some in pieces(self._null.shape[1], _AT_ONCE)
        )
        self._known: dict[bytes, Flags] = {}

    def independent(self, masks: Flags) -> Flags:
        """Each row of `masks`, less the columns that are empty or that its earlier columns span."""
        kept = masks & self._filled
        if self.involved.any():
            for row in kept:
                row[self.involved] = self._independent(row[self.involved])
        return kept

    def _independent(self, marked: Flags) -> Flags:
        if (key := marked.tobytes()) not in self._known:
            null, kept = self._null[self.involved], marked.copy()
            _, sizes, directions = np.linalg.svd(null[~marked])
            within = null @ directions[np.count_nonzero(sizes > _NO_PART) :].T
            while within.shape[1]:
                # Leaving out the last column that a dependency takes in ends that dependency.
                last = np.flatnonzero(kept & (np.linalg.norm(within, axis=1) > _NO_PART))[-1]
                kept[last] = False
                within = within @ np.linalg.qr(within[last][:, None], mode="complete")[0][:, 1:]
            self._known[key] = kept
        return self._known[key]
