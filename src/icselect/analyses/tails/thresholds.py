"""Generalized Pareto fits above a range of thresholds, and the lowest that the higher ones agree with."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from icselect.analyses.tails import pareto
from icselect.analyses.tails.curve import LossCurve
from icselect.analyses.tails.experience import Experience
from icselect.analyses.tails.pareto import ParetoTail
from icselect.data.observations import Observations
from icselect.families.family import Setting
from icselect.families.severity.tails import gpd
from icselect.fitting import fit

FEWEST_LOSSES = 10  # above a threshold
ENOUGH_LOSSES = 40  # with fewer, the shape could be almost anything
_MOST_LOSSES = 1000
_RATIO = 1.5  # between the numbers of losses above neighbouring thresholds
_FEWEST_CLASSES = 3  # distinct amounts or bands, for two parameters
_DISAGREEMENT = 7.38  # the 97.5% point of chi-square with 2 degrees of freedom
_UNBENT, _ALLOWED = 0.455, 3.841  # the median and the 95% point of chi-square with 1 degree of freedom
DRAWS = 2000


@dataclass(frozen=True, eq=False)
class ThresholdFit:
    experience: Experience
    rows: Observations  # those above the threshold
    tail: ParetoTail  # by maximum likelihood

    @property
    def threshold(self) -> float:
        return self.tail.threshold

    @property
    def losses(self) -> float:
        return float(self.rows.row_weights.sum())

    def agrees_with(self, higher: ThresholdFit) -> bool:
        """A likelihood-ratio test of this tail on the number of the higher losses, and on their sizes."""
        curve = self.experience.curve
        share = float(curve.sf(higher.threshold) / curve.sf(self.threshold))
        fitted = float(np.exp(self.tail.logsf(higher.threshold)))
        own = float(self.tail.above(higher.threshold).loglik(higher.rows))
        gain = max(higher.regular_loglik - own, 0.0)
        gain += higher.losses / share * special.rel_entr([share, 1 - share], [fitted, 1 - fitted]).sum()
        return bool(2 * gain <= _DISAGREEMENT)

    @cached_property
    def regular_loglik(self) -> float:
        return pareto.regular_loglik(self.tail, self.rows)

    @cached_property
    def balanced(self) -> tuple[ParetoTail, float]:
        """The tail with the losses' own mean, and its deviance: infinite where they show no mean."""
        mean_excess = float(self.experience.curve.given(self.threshold, None).layer(np.inf, self.threshold))
        if not mean_excess > 0 or self.rows.truncated_above is not None:
            return self.tail, np.inf
        return pareto.balanced(self.tail, self.rows, mean_excess)

    def curve(self) -> LossCurve:
        """The observed losses up to the threshold, and the tail beyond it."""
        tail = self.balanced[0] if self.balanced[1] <= _ALLOWED else self.tail
        if tail.xi < 0:
            tail = ParetoTail(tail.threshold, 0.0, tail.sigma / (1 - tail.xi))
        return self.experience.curve.with_tail(tail)

    def draws(self, above: float | None, seed: int) -> LossCurve:
        """Curves that allow for the tail's parameters, and for the chance of reaching it from `above`."""
        rng = np.random.default_rng(seed)
        error = np.sqrt(self.experience.log_variance(self.threshold, above))
        factors = np.exp(error * rng.standard_normal((DRAWS, 1)))
        return self.experience.curve.with_tail(pareto.drawn(self.tail, self.rows, DRAWS, rng), factors)


def usual_thresholds(experience: Experience) -> list[float]:
    """From the median, or the thousandth largest loss, upwards. Losses that are all large start lower."""
    rows = experience.rows
    total = float(rows.row_weights.sum())
    counts = FEWEST_LOSSES * _RATIO ** np.arange(1, 64)
    # Bands and frequency tables have few rows, however many losses they stand for.
    most = _MOST_LOSSES * total / len(rows)
    counts = counts[counts <= min(total / 2, most)]
    points = experience.highest(counts if len(counts) else np.array([FEWEST_LOSSES]))
    if total <= most and rows.truncated_below is not None and experience.lowest > 0:
        points = np.append(points, experience.lowest)
    return np.unique(points).tolist()


def fits_above(experience: Experience, thresholds: Iterable[float]) -> list[ThresholdFit]:
    """Lowest first, without the thresholds that leave too little to fit or that cut through a band."""
    return list(filter(None, (_fit_above(experience, float(point)) for point in sorted(thresholds))))


def chosen(fits: Sequence[ThresholdFit]) -> ThresholdFit:
    """The lowest threshold whose tail suits every higher one's losses and, if any does, their mean."""
    agreeing = [own for at, own in enumerate(fits) if all(map(own.agrees_with, fits[at + 1 :]))]
    # A tail that has to be bent to the observed mean would underprice every layer inside the data.
    balancing = (
        own
        for most in (_UNBENT, _ALLOWED)
        for own in agreeing
        if own.losses >= ENOUGH_LOSSES and own.balanced[1] <= most
    )
    return next(balancing, agreeing[0])


def _fit_above(experience: Experience, threshold: float) -> ThresholdFit | None:
    every = experience.rows
    if every.upper is not None:
        banded = (every.y < threshold) & (every.upper > threshold) & (every.upper < np.inf)
        if banded.any():
            return None
    rows = replace(every.take(experience.exceeding(threshold)), limit=None, reported_above=None)
    if rows.upper is not None:  # a loss censored on the threshold says nothing of its excess
        rows = rows.take((rows.y > threshold) | (rows.upper < np.inf))
    if rows.row_weights.sum() < FEWEST_LOSSES or len(np.unique(rows.y)) < _FEWEST_CLASSES:
        return None
    if not experience.curve.sf(threshold) > 0 or (rows.upper is not None and np.isinf(rows.upper).all()):
        return None
    floor = None if rows.truncated_below is None else np.maximum(rows.truncated_below - threshold, 0.0)
    excesses = replace(
        rows,
        y=rows.y - threshold,
        upper=None if rows.upper is None else rows.upper - threshold,
        truncated_below=floor if floor is not None and floor.any() else None,
        truncated_above=None if rows.truncated_above is None else rows.truncated_above - threshold,
    )
    (estimate,) = fit(excesses, [gpd(Setting())])
    if estimate.status == "failed":
        return None
    found = {parameter.name: float(parameter.value) for parameter in estimate.parameters()}
    # The limit at ξ = −1 is a uniform distribution, which ends at the largest loss.
    xi = found.get("xi", -1.0)
    tail = ParetoTail(threshold, max(xi, -1 + 1e-9), found["sigma"] * (1 + 1e-9))
    return ThresholdFit(experience, rows, tail) if np.isfinite(tail.loglik(rows)) else None
