"""The number of losses in a year, by its probability generating function."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from icselect import limits
from icselect.analyses.pricing.mixtures import distinct_places
from icselect.arrays import Floats
from icselect.data.effects import no_effects_for
from icselect.families.counts.negbin import LinearNegativeBinomial, NegativeBinomial
from icselect.families.counts.poisson import Poisson
from icselect.pieces import pieces

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.ranking.fits.fit import Fit

Complex = NDArray[Any]

_NEGLIGIBLE = 1e-13  # the chance that is left out of a table
_VANISHED = -45.0  # the log of a term that no longer shows in a sum
_CELLS = 1 << 20
_FREQUENCIES = 64  # worked out at once
_SPREAD = 12  # standard deviations that a total's table covers on each side


class ClaimCount(Protocol):
    @property
    def mean(self) -> float: ...

    @property
    def variance(self) -> float: ...

    def log_pgf(self, u: Complex) -> Complex:
        """log E z^N at z = 1 − u. Taking u keeps its digits where few losses reach a layer."""


@dataclass(frozen=True)
class MixedPoisson:
    """A negative binomial, or a Poisson where the variance is the mean."""

    mean: float
    variance: float

    def log_pgf(self, u: Complex) -> Complex:
        odds = self.variance / self.mean - 1 if self.mean else 0.0
        return -self.mean * u if odds <= 0 else -self.mean / odds * special.log1p(odds * u)


@dataclass(frozen=True, eq=False)
class TabulatedCount:
    first: int
    chances: Floats  # of `first` and of each count after it
    mean: float
    variance: float

    @np.errstate(all="ignore")
    def log_pgf(self, u: Complex) -> Complex:
        log_z = special.log1p(-u)
        found = np.full(u.shape, -np.inf, dtype=u.dtype)
        sizes = self.first * log_z.real if self.first else np.zeros(u.shape)
        active = np.flatnonzero(sizes > sizes.max() + _VANISHED)
        # Horner's rule over blocks of the table, so that most of the work is one matrix product.
        width = int(np.ceil(np.sqrt(len(self.chances))))
        blocks = np.pad(self.chances, (0, -len(self.chances) % width)).reshape(-1, width)
        for piece in pieces(len(active), _CELLS // width):
            z = 1 - u[active[piece]]
            sums, step = blocks @ np.vander(z, width, increasing=True).T, z**width
            total = sums[-1]
            for block in sums[-2::-1]:
                total = total * step + block
            found[active[piece]] = np.log(total) + (self.first * log_z[active[piece]] if self.first else 0.0)
        return found


def total_count(fit: Fit, rows: Observations, risks: int) -> ClaimCount:
    """The sum of the counts of these rows, each taken `risks` times, and all independent."""
    if rows.effects is not None:
        raise no_effects_for("An aggregate", "Give the sum of its predictions as a Poisson mean.")
    places, weights = distinct_places(rows)
    rows, weights = replace(rows.take(places), weights=None), risks * weights
    each = fit.estimate.distribution(rows)
    means, variances = (np.broadcast_to(own, len(rows)) for own in (each.mean(), each.var()))
    mean, variance, kernel = float(weights @ means), float(weights @ variances), each.family.kernel
    if type(kernel) is Poisson:
        return MixedPoisson(mean, mean)
    # Negative binomials with the same odds add up to another.
    if type(kernel) in (NegativeBinomial, LinearNegativeBinomial) and np.ptp(variances / means) < 1e-12:
        return MixedPoisson(mean, variance)
    remedy = "Use the Poisson or the negative binomial, or fewer distinct rows."
    limits.COUNT_PROBABILITIES.check(len(rows) * float(np.max(means)), remedy)
    top = float(np.max(fit.estimate.distribution(rows.take(_extremes(means, variances))).isf(_NEGLIGIBLE)))
    limits.COUNT_PROBABILITIES.check(len(rows) * top, remedy)
    counts = np.arange(top + 1)
    chances = np.vstack(
        [
            np.broadcast_to(each.pmf(counts[piece, None]), (len(counts[piece]), len(rows)))
            for piece in pieces(len(counts), max(1, _CELLS // len(rows)))
        ]
    )
    chances /= chances.sum(axis=0)
    if weights.sum() == 1:
        return _trimmed(0, chances[:, 0], mean, variance)
    reach = _SPREAD * np.sqrt(variance)
    first = int(max(mean - reach, 0))
    return _trimmed(
        first, _convolved(chances, weights, first, int(mean + reach + top) - first), mean, variance
    )


def _extremes(means: Floats, variances: Floats) -> NDArray[np.intp]:
    return np.unique([np.argmax(means), np.argmax(variances)])


@np.errstate(all="ignore")
def _convolved(chances: Floats, weights: Floats, first: int, length: int) -> Floats:
    """The total's chances from `first` on. Its transform is the product of the rows', and soon vanishes."""
    size = fft.next_fast_len(max(length, 2), real=True)
    transform = np.zeros(size // 2 + 1, dtype=complex)
    for piece in pieces(len(transform), _FREQUENCIES):
        angles = 2 * np.pi * np.arange(len(transform))[piece] / size
        powers = np.exp(-1j * np.outer(angles, np.arange(len(chances))))
        logs = 1j * angles * first
        for rows in pieces(len(weights), _CELLS // _FREQUENCIES):
            values = np.log(powers @ chances[:, rows])
            logs = logs + np.maximum(values.real, -1e3) @ weights[rows] + 1j * (values.imag @ weights[rows])
        transform[piece] = np.exp(logs)
        if logs.real.max() < _VANISHED:
            break
    return fft.irfft(transform, size)


def _trimmed(first: int, chances: Floats, mean: float, variance: float) -> TabulatedCount:
    start, *_, stop = np.flatnonzero(chances > _NEGLIGIBLE * chances.max())[[0, -1]]
    kept = np.maximum(chances[start : stop + 1], 0.0)
    return TabulatedCount(first + int(start), kept / kept.sum(), mean, variance)
