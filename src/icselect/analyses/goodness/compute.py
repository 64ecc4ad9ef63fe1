"""Goodness-of-fit tests whose p-values come from fitting the model again to its own simulations.

Tabulated p-values assume known parameters, and are far too large for estimated ones (Stute et al. 1993).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from icselect.analyses.check.compute import p_value
from icselect.analyses.goodness.cells import ChiSquareCells, pearson
from icselect.analyses.goodness.distances import NAMES, distances, equal_classes
from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.fitting import Estimate, Estimates, fit, of_samples, refit
from icselect.pieces import pieces
from icselect.simulation.batches import simulate_batches
from icselect.simulation.draws import row_distribution, within_windows
from icselect.simulation.residuals import Places, fitted_places, places_of
from icselect.simulation.samplers import TableSampler, choose_sampler
from icselect.simulation.scheme import ObservationScheme, Sample

FEWEST = 19  # resamples, for a p-value that can reach 0.05
_USUAL, _FEWEST_BY_DEFAULT = 999, 199
_BUDGET = 10_000_000  # simulated values for each model, past which the default number falls
_BATCH_CELLS = 1 << 17
# Each batch of refits has a fixed cost, so it holds this many samples while they fit in that many cells.
_FULL_BATCH, _MOST_BATCH_CELLS = 100, 1 << 19
_SCORED_CELLS = 1 << 15
_LEAST_EXPECTED = 5.0
_MOST_CLASSES = 50
_TIE = 1e-6  # relative, and absolute for a saturated fit, whose statistics are all rounding


class CellTable(NamedTuple):
    labels: list[str]
    observed: Floats
    expected: Floats


@dataclass(frozen=True, eq=False)
class ModelGoodness:
    observed: Mapping[str, float] = field(default_factory=dict)
    p_values: Mapping[str, float] = field(default_factory=dict)
    unavailable: str | None = None
    failed: int = 0  # resamples that could not be fitted, and are left out
    count: int = 0  # the observations that were tested
    classes: int = 0  # of the chi-square
    df: int = 0  # its classes, less one and the estimated parameters
    table: CellTable | None = None  # where the cells are the data's bands or the user's


def default_resamples(scheme: ObservationScheme) -> int:
    return int(np.clip(_BUDGET // scheme.cost - 1, _FEWEST_BY_DEFAULT, _USUAL))


def goodness_of_fit(
    estimate: Estimate,
    scheme: ObservationScheme,
    nboot: int,
    seed: int,
    advance: Callable[[float], None],
    edges: Any = None,
) -> ModelGoodness:
    if scheme.unavailable:
        return ModelGoodness(unavailable=scheme.unavailable)
    sampler, real = choose_sampler(estimate, scheme, seed, atoms=False)
    again = _refitter(estimate)
    own = estimate if real.rows.n == estimate.n else again(real.rows, None)[0]
    if own.status == "failed":
        return ModelGoodness(unavailable="it could not be fitted to the sample")
    count = real.count
    observed = distances(fitted_places(own, real.rows, count), real.rows.weights, count)[:, 0]
    classes, cells, table = None, ChiSquareCells.of(real, edges), None
    if cells is not None:
        expected = cells.expected(row_distribution(own, real.rows), real.rows, real)[0]
        table = CellTable(cells.labels(), cells.observed(real.observed())[0], expected)
        observed[-1] = pearson(table.observed, expected)
    elif isinstance(sampler, TableSampler) and not real.rows.support.of_trials:
        places = fitted_places(own, sampler.cells.observations(), count)
        if (classes := _PearsonClasses.of(sampler, places)) is not None:
            observed[-1] = classes.chi_square(real.observed(), places)[0]

    def work(rng: np.random.Generator, size: int) -> Floats:
        sample = sampler.sample(rng, size)
        return _scores(again(sample.observations(), sample.weights), sample, count, cells or classes)

    width = len(sampler.scheme.rows) + 10 * len(estimate.vector) ** 2
    size = max(sampler.least_batch, _BATCH_CELLS // width, min(_FULL_BATCH, _MOST_BATCH_CELLS // width))
    simulated = simulate_batches(work, nboot, size, seed, advance)
    simulated = simulated[:, ~np.isnan(simulated).any(axis=0)]
    failed = nboot - simulated.shape[1]
    if simulated.shape[1] < max(FEWEST, nboot / 2):
        return ModelGoodness(unavailable=f"{failed:,} of its {nboot:,} simulations could not be fitted again")
    ties = _TIE * (1 + np.where(np.isfinite(observed), observed, 0.0))
    ties[0] /= np.sqrt(count)  # the only one of the four that shrinks with the sample
    number = equal_classes(count) if classes is None else len(classes.firsts)
    number = number if table is None else len(table.labels)
    return ModelGoodness(
        dict(zip(NAMES, observed.tolist(), strict=True)),
        dict(zip(NAMES, map(p_value, observed, simulated, ties), strict=True)),
        failed=failed,
        count=count,
        classes=number,
        df=number - 1 - estimate.k,
        table=table,
    )


def _refitter(estimate: Estimate) -> Callable[[Observations, Floats | None], Estimates]:
    """Fits the same model to a batch of samples."""
    start = (
        estimate if estimate.partitioned_rows is None else fit(estimate.observations, [estimate.family])[0]
    )

    def again(samples: Observations, weights: Floats | None) -> Estimates:
        return refit([start], samples=samples, weights=weights)[0]

    return again


def _scores(
    fits: Estimates, sample: Sample, count: int, classes: ChiSquareCells | _PearsonClasses | None
) -> Floats:
    """(4, samples); NaN where the fit failed."""
    rows, scores = sample.observations(), np.full((len(NAMES), len(fits)), np.nan)
    seen = classes.observed(sample) if isinstance(classes, ChiSquareCells) else np.empty(0)
    step = max(1, _SCORED_CELLS // len(rows))
    for problems, _, vectors in fits.models():
        model = fits[problems[0]]
        for piece in pieces(len(problems), step):
            chosen = problems[piece]
            distribution = within_windows(model.distribution(rows, vectors[piece]), rows)
            places = places_of(distribution, of_samples(rows, chosen), count)
            weights = None if sample.weights is None else sample.weights[chosen]
            scores[:, chosen] = distances(places, weights, count)
            if isinstance(classes, ChiSquareCells):
                expected = classes.expected(distribution, _weighted(sample), sample.scheme)
                scores[-1, chosen] = pearson(seen[chosen], expected)
            elif classes is not None:
                scores[-1, chosen] = classes.chi_square(replace(sample, weights=weights), places)
    return scores


def _weighted(sample: Sample) -> Observations:
    """The sample's rows, under weights whose sums over like rows are those of every sample in the batch."""
    rows = sample.scheme.rows
    return rows if sample.weights is None else replace(rows, weights=np.atleast_2d(sample.weights)[0])


@dataclass(frozen=True, eq=False)
class _PearsonClasses:
    """Pearson's classes for a frequency table: neighbouring values, pooled until each expects enough."""

    table: TableSampler
    firsts: Ints  # the cell at which each class starts

    @classmethod
    def of(cls, table: TableSampler, places: Places) -> _PearsonClasses | None:
        """None where there are too few to test anything."""
        starts = np.flatnonzero(
            np.diff(table.cells.values, prepend=-np.inf) > 1e-9 * np.abs(table.cells.values)
        )
        expected = np.add.reduceat(_expected(table, places)[0], starts)
        many = np.count_nonzero(expected >= _LEAST_EXPECTED) > _MOST_CLASSES
        least = expected.sum() / _MOST_CLASSES if many else _LEAST_EXPECTED
        firsts, held, left = [0], 0.0, float(expected.sum())
        for start, own in zip(starts.tolist(), expected.tolist(), strict=True):
            if held >= least and left >= least:
                firsts.append(start)
                held = 0.0
            held, left = held + own, left - own
        return cls(table, np.array(firsts)) if len(firsts) > 2 else None

    def chi_square(self, sample: Sample, places: Places) -> Floats:
        """Of the real rows or the table's, where `places` are those of the table's cells."""
        expected = np.add.reduceat(_expected(self.table, places), self.firsts, axis=1)
        if sample.scheme is self.table.scheme and sample.weights is not None:
            observed = np.add.reduceat(sample.weights, self.firsts, axis=1)
        else:
            lowest = self.table.cells.values[self.firsts[1:]]
            lowest = lowest - 1e-9 * np.maximum(np.abs(lowest), 1e-290)
            observed = np.bincount(np.searchsorted(lowest, sample.values), sample.weights, len(self.firsts))
        return pearson(observed, expected)


def _expected(table: TableSampler, places: Places) -> Floats:
    return np.atleast_2d(table.group_sizes * (special.expit(-places.low) - special.expit(-places.high)))
