"""Intervals for figures, from their replicates under each model.

Fits to resamples give the replicates. They follow a ridge and cross a boundary, where a normal approximation
does neither, so that is kept for work that would take too long. The interval of an average cuts equal tails
from the models' replicates, pooled by weight (Turek and Fletcher 2012).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import methodcaller

import numpy as np
from scipy.special import ndtri

from icselect.arrays import Flags, Floats
from icselect.diagnostics.quantities import Figure, evaluate
from icselect.diagnostics.quantities_blend import Blend, Subject
from icselect.selection.resampling.batches import run_batches
from icselect.selection.resampling.panel import Fitted, Panel
from icselect.selection.resampling.stability import resample_weights

RESAMPLES = 1000
# Work is counted in rows fitted. Some ten seconds of it is affordable; pricing a row costs as much as many.
_AFFORDABLE = 2e8
_PRICED_ROW = 80
_PRICED_COUNT = 4000  # its tails are sums
_CELLS = 1 << 18  # problems × priced rows at once
_STEP = 1e-3  # in standard errors


@dataclass(frozen=True)
class Replicates:
    """By model: (replicates, figures), NaN for a resample that could not be fitted or priced."""

    values: Mapping[str, Floats]
    resampled: Sequence[str]
    nboot: int

    @property
    def lost(self) -> dict[str, int]:
        counts = {name: int(np.isnan(self.values[name]).all(axis=1).sum()) for name in self.resampled}
        return {name: count for name, count in counts.items() if count}

    def interval(self, weights: Mapping[str, float], level: float) -> Floats:
        """(2, figures): the ends, over these models."""
        pooled = np.vstack([self.values[name] for name in weights])
        present = [~np.isnan(self.values[name]) for name in weights]
        shares = np.vstack(
            [
                w * found / np.maximum(found.sum(axis=0), 1)
                for w, found in zip(weights.values(), present, strict=True)
            ]
        )
        tail = (1 - level) / 2
        ends = [(_lowest(x, w, tail), -_lowest(-x, w, tail)) for x, w in zip(pooled.T, shares.T, strict=True)]
        return np.transpose(ends)


def _lowest(values: Floats, weights: Floats, tail: float) -> float:
    """The least value with this share of the weight at or below it."""
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(reached, tail * (1 - 1e-9) * reached[-1])]])


def replicate(
    fits: Sequence[Fitted],
    subjects: Mapping[str, Subject],
    figures: Sequence[Figure],
    nboot: int | None,
    seed: int,
) -> Replicates:
    """With `nboot` None, resample all the fits if that is affordable, or else those at a boundary."""
    chosen = list(fits) if nboot else []
    if nboot is None:
        nboot, at_boundary = RESAMPLES, [fit for fit in fits if fit.estimate.status == "boundary"]
        for some in (at_boundary, list(fits)):
            if nboot * sum(_cost(subjects[fit.name], figures) for fit in some) <= _AFFORDABLE:
                chosen = some
    values = _resample(Panel.of(chosen), subjects, figures, nboot, seed) if chosen else {}
    others = {fit.name: _approximate(subjects[fit.name], figures) for fit in fits if fit.name not in values}
    return Replicates(values | others, list(values), nboot)


def _cost(subject: Subject, figures: Sequence[Figure]) -> float:
    estimate = subject.estimate
    each = _PRICED_COUNT if subject.fitted.discrete and len(figures) > 1 else _PRICED_ROW
    return len(estimate.observations) * max(1, estimate.k / 3) ** 2 + each * len(subject.rows)


def _resample(
    panel: Panel, subjects: Mapping[str, Subject], figures: Sequence[Figure], nboot: int, seed: int
) -> dict[str, Floats]:
    ordered = [subjects[name] for name in panel.names]
    size = min(panel.batch_size(), max(1, _CELLS // max(len(subject.rows) for subject in ordered)))
    batches = run_batches("Resampling", partial(_price_resamples, panel, ordered, figures, seed), nboot, size)
    return dict(zip(panel.names, np.concatenate(batches, axis=1), strict=True))


def _price_resamples(
    panel: Panel, subjects: Sequence[Subject], figures: Sequence[Figure], seed: int, resamples: range
) -> Floats:
    weights = resample_weights(panel, seed, resamples)
    values = np.full((len(subjects), len(resamples), len(figures)), np.nan)
    for group in panel.groups:
        for member, estimates in zip(group.members, group.refit(weights), strict=True):
            subject = subjects[member]
            for problems, distribution in estimates.distributions(subject.rows):
                values[member, problems] = evaluate(figures, subject.blend(distribution))
    return values


@np.errstate(all="ignore")
def _approximate(subject: Subject, figures: Sequence[Figure]) -> Floats:
    """Evenly spread normal quantiles around each figure, by the delta method; in logs if it is positive."""
    estimate, covariance = subject.estimate, np.nan_to_num(subject.estimate.covariance)
    unit = np.sqrt(covariance.diagonal())
    unit = np.where(unit > 0, unit, 1.0)
    variances, directions = np.linalg.eigh(covariance / np.outer(unit, unit))
    steps = (directions * np.sqrt(np.maximum(variances, 0))).T[variances > 1e-14] * unit * _STEP
    vectors = estimate.vector + np.vstack([np.zeros_like(unit), steps, -steps])
    size = max(1, _CELLS // len(subject.rows))
    batches = (subject.at(vectors[at : at + size]) for at in range(0, len(vectors), size))
    stepped = np.array([subject.fitted.discrete and figure.kind == "var" for figure in figures])
    values = np.vstack([_smoothed(figures, blend, stepped) for blend in batches])
    logarithmic = (values[0] > 0) & (estimate.observations.outcome != "continuous")
    values = np.where(logarithmic, np.log(values), values)
    up, down = np.split(values[1:], 2)
    se = np.sqrt(np.sum((up - down) ** 2, axis=0)) / (2 * _STEP)
    spread = values[0] + se * ndtri((np.arange(RESAMPLES)[:, None] + 0.5) / RESAMPLES)
    spread = np.where(logarithmic, np.exp(spread), spread)
    return np.where(stepped, np.floor(spread), spread)


def _smoothed(figures: Sequence[Figure], blend: Blend, stepped: Flags) -> Floats:
    """A count's VaR moves in steps, so it gains a fraction that says how near the next step is."""
    values = evaluate(figures, blend)
    for at in np.flatnonzero(stepped):
        point = values[:, at : at + 1]
        before, after = (np.log(blend.expect(methodcaller("sf", point + move))) for move in (-1, 0))
        point += (before - np.log1p(-figures[at].arguments[0])) / (before - after)
    return values
