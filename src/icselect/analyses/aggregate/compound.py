"""The distribution of a sum of a random number of losses, on a lattice, by the fast Fourier transform.

Each loss is shared between its two neighbouring lattice points so that its mean is kept (Gerber 1982).
Exponential tilting stops the tail from wrapping round (Grübel and Hermesmeier 1999). Losses too large to
matter below the point of interest are left out, so a heavy tail costs no resolution.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import fft, special

from icselect.analyses.aggregate.counts import ClaimCount
from icselect.analyses.aggregate.severity import LossTable
from icselect.arrays import Floats

_TILT = 16.0  # over the whole window, of which the first half is used
_NEVER = np.log(1e-15)  # a chance so small that the window may start above it
_FEWEST_CELLS = 1 << 10
_CELLS_PER_ROOT_LOSS = 32  # so that rounding the losses moves the total by a small part of the window
_MARGIN = 0.3  # of the window, below its start, for that rounding


@dataclass(frozen=True, eq=False)
class Lattice:
    """Right up to the point for which it was made, and not beyond."""

    start: float
    step: float
    tail: Floats  # the chance of exceeding each lattice point
    positive: float  # the chance of exceeding 0
    period: int  # every so many points from 0 may hold a mass of whole layers; 0 for none

    def sf(self, x: Floats) -> Floats:
        knots, smooth, places, masses = self._parts
        if not len(places):
            return np.interp(x, knots, smooth)
        return np.interp(x, knots, smooth) - np.append(0.0, masses)[np.searchsorted(places, x, side="right")]

    def limited_mean(self, limit: float) -> float:
        if limit <= self.start:
            return limit
        whole, part = divmod((limit - self.start) / self.step, 1)
        return self.start + self.step * float(self.tail[: int(whole)].sum() + part * self.tail[int(whole)])

    @property
    def atoms(self) -> Floats:
        return self._parts[2]

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats, Floats]:
        """A point's chance is spread over its cell, except a spike at a whole number of layers."""
        knots = self.start + self.step * np.append(0.0, np.arange(len(self.tail)) + 0.5)
        at, masses = np.empty(0, dtype=np.intp), np.empty(0)
        if self.period > 2:
            chances = -np.diff(self.tail, prepend=self.positive)
            at = np.arange(
                -round(self.start / self.step) % self.period or self.period, len(chances) - 1, self.period
            )
            masses = np.maximum(chances[at] - (chances[at - 1] + chances[at + 1]) / 2, 0.0)
        smooth = self.tail + np.cumsum(np.bincount(at, masses, len(self.tail)))
        first = self.positive if self.start == 0 else 1.0
        return knots, np.append(first, smooth), (self.start + self.step * at) * (1 - 1e-14), np.cumsum(masses)


@dataclass(frozen=True, eq=False)
class Compound:
    count: ClaimCount
    loss: LossTable
    _lattices: dict[tuple[float, int], Lattice] = field(default_factory=dict, repr=False)

    @property
    def mean(self) -> float:
        return self.count.mean * self.loss.mean if self.count.mean else 0.0

    @cached_property
    def positive(self) -> float:
        """The chance that the total is not 0."""
        return float(-np.expm1(self.count.log_pgf(np.array([min(self.loss.chance, 1 - 1e-16)]))[0]))

    @property
    def fewest_cells(self) -> int:
        wanted = _CELLS_PER_ROOT_LOSS * np.sqrt(self.count.mean * self.loss.chance)
        return 1 << int(np.ceil(np.log2(max(wanted, _FEWEST_CELLS))))

    def upper_guess(self, chance: float) -> float:
        """A total that is exceeded with this chance or less: a large loss on top of the usual ones."""
        count, loss = self.count, self.loss
        large = loss.isf(min(chance / count.mean, loss.chance / 2))
        usual = float(loss.limited_mean(np.array(large)))
        spread = np.sqrt(
            count.mean * loss.second_moment(large) + max(count.variance - count.mean, 0) * usual**2
        )
        return count.mean * usual + large + max(-special.ndtri(chance), 0.5) * spread

    def lattice(self, top: float, cells: int) -> Lattice:
        if (top, cells) not in self._lattices:
            if len(self._lattices) > 8:
                self._lattices.clear()
            self._lattices[top, cells] = self._lattice(top, cells)
        return self._lattices[top, cells]

    @cached_property
    @np.errstate(all="ignore")
    def least(self) -> float:
        """The total is practically never below this, by Chernoff's bound."""
        if self.positive < 1:
            return 0.0
        s = np.geomspace(1e-6, 10, 60) / self.loss.isf(self.loss.chance / 2)
        bounds = (_NEVER - self.count.log_pgf(self.loss.laplace_shortfall(s))) / s
        return float(np.max(bounds[np.isfinite(bounds)], initial=0.0))

    @np.errstate(all="ignore")
    def _lattice(self, top: float, cells: int) -> Lattice:
        if top <= self.least:
            return Lattice(top, top or 1.0, np.ones(2), 1.0, 0)
        used = cells // 2
        low = max(self.least - _MARGIN * (top - self.least), 0.0)
        step = (top - low) / (used - 3)
        period = int(self.loss.width / step) if self.loss.width < 2 * top else 0
        step = self.loss.width / period if period else step
        shift = int(low / step)
        survival = np.diff(self.loss.limited_mean(np.linspace(0, step * used, used + 1))) / step
        tilt = np.exp(-_TILT / cells * np.arange(used))
        exponent = self.count.log_pgf(fft.rfft(np.diff(survival, prepend=0.0) * tilt, cells))
        if shift:
            chances = np.roll(fft.irfft(np.exp(exponent + _TILT * shift / cells), cells), -shift)
            tail = 1 - np.cumsum(chances[:used] / tilt)
        else:  # less the unit mass at 0, which would cost a rare layer its digits
            transform = np.where(exponent.real < -700, -1.0, special.expm1(exponent))
            tail = -np.cumsum(fft.irfft(transform, cells)[:used] / tilt)
        return Lattice(shift * step, step, np.clip(tail, 0.0, 1.0), self.positive, period)
