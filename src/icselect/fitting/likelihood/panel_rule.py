"""Sums over the losses of resamples and simulated samples, from a few nodes that stand for them all.

Within a panel, a smooth log-likelihood equals the polynomial through its Chebyshev points. Each row's weight
can therefore be shared out among those points once, for every family and step. The polynomial's last
coefficients bound its error (Trefethen, 2013, Approximation Theory and Approximation Practice, chapter 8).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Kernel
from icselect.families.kernels.restricted import Restricted
from icselect.families.severity.power_law import PowerLaw
from icselect.families.standard.location_scale import LocationScale
from icselect.fitting.likelihood.compression import is_plain, join_tails
from icselect.fitting.likelihood.contributions import Contribution, of_problems
from icselect.fitting.likelihood.sums import Sums, SumsRequest, keep_freed_memory, total

_PANELS, _DEGREE = 8, 15
_POINTS = chebyshev.chebpts2(_DEGREE + 1)  # these include both ends, where a family can put a steep wall
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_POINTS, _DEGREE))
_FROM_POWERS = np.array(
    [np.pad(chebyshev.cheb2poly([0] * degree + [1]), (0, _DEGREE - degree)) for degree in range(_DEGREE + 1)]
).T
_LEAST_ROWS = 3 * _PANELS * len(_POINTS)
_ERROR = 2e-8  # in a log-likelihood


@dataclass(frozen=True)
class _Panels:
    nodes: Contribution
    weights: Floats  # of the rows, in each panel; these may lead with an axis of problems

    def error(self, request: SumsRequest) -> Floats:
        """For each vector, as if every row were off by the last two terms of its panel's polynomial."""
        eta = request.layout.predictors(request.vectors, self.nodes)
        values = self.nodes.evaluate(request.layout.kernel, eta, (), request.problems).value
        last = values.reshape(len(values), -1, len(_POINTS)) @ _TO_COEFFICIENTS[-2:].T
        return np.vecdot(np.abs(last).sum(axis=2), of_problems(self.weights, request.problems))


class PanelRule:
    """For contributions on the log scale, of which at least one `has_panels`."""

    def __init__(self, parts: Sequence[Contribution]) -> None:
        keep_freed_memory()
        self._panels = [_panels(part) for part in parts if has_panels(part)]
        self._rows = join_tails(list(parts))
        self._nodes = join_tails(
            [own.nodes for own in self._panels] + [p for p in parts if not has_panels(p)]
        )

    def total(self, request: SumsRequest) -> Sums:
        """Where the likelihood is not smooth enough between the nodes, this takes the rows."""
        if not _has_one_smooth_peak(request.layout.kernel):
            return total(self._rows, request)
        with np.errstate(all="ignore"):
            smooth = np.sum([own.error(request) for own in self._panels], axis=0) < _ERROR
        if smooth.all():
            return total(self._nodes, request)
        sums = Sums(len(smooth), request.layout.size, request.order, request.storage)
        for parts, runs in ((self._nodes, smooth), (self._rows, ~smooth)):
            if runs.any():
                own = replace(request, vectors=request.vectors[runs], problems=request.problems[runs])
                for name, entries in vars(total(parts, own)).items():
                    getattr(sums, name)[runs] = entries
        return sums


def has_panels(part: Contribution) -> bool:
    return len(part) >= _LEAST_ROWS and is_plain(part)


def _has_one_smooth_peak(kernel: Kernel) -> bool:
    """A mixture, or a user's own density, can hide a spike between two nodes."""
    base = kernel.kernel if isinstance(kernel, Restricted) else kernel
    return isinstance(base, LocationScale | PowerLaw) and not base.kink


@np.errstate(all="ignore")
def _panels(part: Contribution) -> _Panels:
    y, weights = _in_order(part)
    # Half of the panels' number goes by length and half by rows, whose errors add up where they crowd.
    typical = np.atleast_2d(y).mean(axis=0)
    progress = np.nan_to_num((typical - typical[0]) / np.ptp(typical)) + np.linspace(0, 1, len(part))
    firsts = np.unique(progress.searchsorted(progress[-1] * np.arange(_PANELS) / _PANELS)).tolist()
    nodes, moments = [], []
    for first, last in pairwise([*firsts, len(part)]):
        own = y[..., first:last]
        low, width = own[..., :1], own[..., -1:] - own[..., :1]
        nodes.append(low + width * (_POINTS + 1) / 2)
        places = (own - low) * np.where(width > 0, 2 / width, 0.0) - 1
        moments.append(_chebyshev_moments(places, weights[..., first:last]))
    shares = np.concatenate([own @ _TO_COEFFICIENTS for own in moments], axis=-1)
    totals = np.stack([own[..., 0] for own in moments], axis=-1)
    return _Panels(replace(part, y=np.concatenate(nodes, axis=-1), weights=shares), totals)


def _chebyshev_moments(places: Floats, weights: Floats) -> Floats:
    """The weighted sum of each Chebyshev polynomial. The 16 powers are the products of two lists of four."""
    square = places * places
    fourth = square * square
    low = np.stack([np.ones_like(places), places, square, square * places], axis=-2)
    high = np.empty((4, *np.broadcast_shapes(places.shape, weights.shape)))
    high[0] = weights
    for power in range(1, 4):
        np.multiply(high[power - 1], fourth, out=high[power])
    sums = np.moveaxis(high, 0, -2) @ low.swapaxes(-1, -2)
    return sums.reshape(*sums.shape[:-2], -1) @ _FROM_POWERS


def _in_order(part: Contribution) -> tuple[Floats, Floats]:
    """Each problem's values in ascending order, and their weights."""
    if part.weights is None:
        return np.sort(part.y), np.ones(len(part))
    order = np.argsort(part.y)
    weights, places = np.broadcast_arrays(part.weights, order)
    return np.take_along_axis(part.y, order, axis=-1), np.take_along_axis(weights, places, axis=-1)
