"""Simulated data sets, batch by batch: row by row, or as the frequencies of a table where rows are alike."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.errors import InputError
from icselect.families.distributions.distribution import Distribution
from icselect.fitting import Estimate
from icselect.simulation.dependence import DependentSampler
from icselect.simulation.draws import drawer_for, row_distribution
from icselect.simulation.grouping import Groups
from icselect.simulation.scheme import ObservationScheme, Sample, top

# Weights that stand for more observations than this, in rows that make no table, are sampled.
MOST_EXPANDED = 2_000_000
_MOST_DEPENDENT = 20_000  # observations under a design, of which many data sets are drawn at once
_SMALL_TABLE = 512  # cells
_LARGEST_TABLE = 4_000_000
_CELL_COST = 4  # of a multinomial cell, in draws
_NEVER = 1e-7  # the chance that a data set holds a count beyond its table
_MOST_ATOMS = 1 << 17
_END_ATOMS = 48
_GOLDEN = (5**0.5 - 1) / 2


class RowSampler:
    """One draw for each observation."""

    least_batch = 1

    def __init__(self, estimate: Estimate, scheme: ObservationScheme) -> None:
        self.scheme = scheme.expanded()
        self._drawer = drawer_for(estimate, self.scheme.rows)

    def sample(self, rng: np.random.Generator, count: int) -> Sample:
        x = self._drawer.draw(rng, count)
        return self.scheme.record(x, self.scheme.limits(rng, x.shape))


@dataclass(frozen=True, eq=False)
class TableSampler:
    """One multinomial draw for each group of like rows, over the responses that it could record."""

    cells: Sample  # in the order of their values
    sizes: Ints
    probabilities: Floats  # (groups, responses)
    order: Ints  # of the cells, among those
    of_quantiles: bool  # if so, every model of these rows has the same probabilities

    least_batch = 1

    @classmethod
    def of(
        cls, own: ObservationScheme, sizes: Ints, x: Floats, probabilities: Floats, of_quantiles: bool
    ) -> TableSampler:
        """From one row of each group, and its ascending responses and their chances as a column."""
        recorded = own.record(x, own.rows.limit)
        # Neighbours that are recorded alike, such as all the counts past a limit, make one cell.
        new = np.ones(x.shape, dtype=bool)
        new[1:] = of_quantiles | (recorded.values[1:] != recorded.values[:-1])
        merged = np.zeros(x.shape)
        np.add.at(merged, (np.cumsum(new, axis=0) - 1, np.arange(len(sizes))), probabilities)
        first = np.argsort(~new, axis=0, kind="stable")[: new.sum(axis=0).max()]
        x, values = (np.take_along_axis(part, first, axis=0).T.ravel() for part in (x, recorded.values))
        merged = np.ascontiguousarray((merged[: len(first)] / merged.sum(axis=0)).T)

        possible = np.flatnonzero(merged > 0)
        order = possible[np.argsort(values[possible], kind="stable")]
        rows = own.take(order // len(first))
        return cls(rows.record(x[order], rows.rows.limit), sizes, merged, order, of_quantiles)

    @property
    def scheme(self) -> ObservationScheme:
        return self.cells.scheme

    @property
    def group_sizes(self) -> Ints:
        """For each cell, the observations in its group."""
        return self.sizes[self.order // self.probabilities.shape[1]]

    def sample(self, rng: np.random.Generator, count: int) -> Sample:
        return self.with_frequencies(self.frequencies(rng, count))

    def frequencies(self, rng: np.random.Generator, count: int) -> Floats:
        counts = rng.multinomial(self.sizes, self.probabilities, (count, len(self.sizes)))
        return counts.reshape(count, -1).astype(float)

    def with_frequencies(self, frequencies: Floats) -> Sample:
        return replace(self.cells, weights=frequencies.take(self.order, axis=1))


Sampler = RowSampler | TableSampler | DependentSampler


def require_simulable(scheme: ObservationScheme) -> None:
    if scheme.unavailable:
        raise InputError(
            f"These rows cannot be simulated: {scheme.unavailable}. For exact amounts, use "
            ".distribution().rvs()."
        )


def choose_sampler(
    estimate: Estimate, scheme: ObservationScheme, seed: int, *, tables: bool = True, atoms: bool = True
) -> tuple[Sampler, ObservationScheme]:
    """The cheapest sampler, and the real rows that its samples stand beside: all, or a random part.

    `atoms` lets a table stand for a continuous response.
    """
    table, part = _table_and_part(estimate, scheme, seed, tables, atoms)
    if part.rows.cluster is not None:
        return DependentSampler(estimate, part, seed), part
    return table or RowSampler(estimate, part), part


def sample_width(estimate: Estimate, scheme: ObservationScheme, seed: int) -> int:
    """The values in each of that sampler's data sets, without preparing to draw them."""
    table, part = _table_and_part(estimate, scheme, seed, tables=True, atoms=True)
    return len((part.expanded() if table is None else table.scheme).rows)


def _table_and_part(
    estimate: Estimate, scheme: ObservationScheme, seed: int, tables: bool, atoms: bool
) -> tuple[TableSampler | None, ObservationScheme]:
    require_simulable(scheme)
    if scheme.rows.cluster is not None:
        if scheme.count > _MOST_DEPENDENT:
            scheme, _ = scheme.thinned(_MOST_DEPENDENT, np.random.default_rng(seed))
        return None, scheme
    table = _table(estimate, scheme, atoms) if tables else None
    most = max(MOST_EXPANDED, len(scheme.rows))
    if table is None and scheme.count > most:
        scheme, _ = scheme.thinned(most, np.random.default_rng(seed))
        table = _table(estimate, scheme, atoms) if tables else None
    return table, scheme


def examples(
    estimate: Estimate, scheme: ObservationScheme, count: int, seed: int = 0
) -> Iterator[tuple[Floats, Floats | None]]:
    """A few simulated data sets, each as its values and their weights, which add up to the real data's."""
    sampler, part = choose_sampler(estimate, scheme, seed)
    rng, scale = np.random.default_rng(seed), scheme.count / part.count
    for _ in range(count):  # one at a time, since each is as large as the data
        sample = sampler.sample(rng, 1)
        if sample.weights is not None:
            yield sample.values[sample.weights[0] > 0], scale * sample.weights[sample.weights > 0]
        else:
            yield sample.values[0], None if part is scheme else np.full(part.count, scale)


@np.errstate(all="ignore")
def _table(estimate: Estimate, scheme: ObservationScheme, atoms: bool) -> TableSampler | None:
    discrete, bands = estimate.model.kernel.discrete, scheme.bands
    atoms = atoms and not estimate.model.kernel.atoms  # a point mass would fall between the quantiles
    of_quantiles = not (discrete or (bands is not None and bands.complete))
    if of_quantiles and not atoms:
        return None
    groups = scheme.groups
    if groups is None:
        return None
    widest = min(max(scheme.count // _CELL_COST, _SMALL_TABLE), _LARGEST_TABLE) // len(groups)
    own = scheme.take(groups.first)
    distribution = row_distribution(estimate, own.rows)
    if discrete:
        found = _counts(distribution, own, groups, widest)
    elif bands is not None and bands.complete:
        found = _bands(distribution, own, bands.edges) if len(bands.edges) + 2 <= widest else None
    else:
        found = _atoms(distribution, groups, min(scheme.count // _CELL_COST, _MOST_ATOMS) // len(groups))
    if found is None:
        return None
    x, probabilities = (np.broadcast_to(part, (len(part), len(groups))) for part in found)
    return TableSampler.of(own, groups.sizes, x, probabilities, of_quantiles)


def _counts(
    distribution: Distribution, own: ObservationScheme, groups: Groups, widest: int
) -> tuple[Floats, Floats] | None:
    """Every count up to the limit, or to where none is ever drawn."""
    limit, last = np.inf if own.rows.limit is None else own.rows.limit, 1.0
    while last < widest:
        beyond = np.broadcast_to(distribution.sf(last), len(groups))
        if groups.sizes @ np.where(last >= limit, 0.0, beyond) < _NEVER:
            x = np.arange(last + 1)[:, None]
            probabilities = np.array(np.broadcast_to(distribution.pmf(x), (len(x), len(groups))))
            probabilities[-1] += beyond
            return x, probabilities
        last = np.ceil(1.5 * last)
    return None


def _bands(distribution: Distribution, own: ObservationScheme, edges: Floats) -> tuple[Floats, Floats]:
    """The bands, cut at each group's thresholds."""
    rows = own.rows
    cuts = np.broadcast_to(own.amounts.ground_up(edges[:, None]), (len(edges), len(rows)))
    thresholds = [bound for bound in (rows.limit, rows.reported_above) if bound is not None]
    cuts = np.sort(np.vstack([np.full(len(rows), edges[0]), cuts, *thresholds]), axis=0)
    cuts = np.clip(cuts, edges[0] if rows.truncated_below is None else rows.truncated_below, top(rows))
    x = np.where(cuts[1:] < np.inf, (cuts[:-1] + cuts[1:]) / 2, cuts[:-1] + np.abs(cuts[:-1]) + 1)
    x = np.where(x == -np.inf, np.maximum(cuts[1:] - np.abs(cuts[1:]) - 1, np.finfo(float).min), x)
    return x, np.maximum(-np.diff(distribution.sf(cuts), axis=0), 0.0)


def _atoms(distribution: Distribution, groups: Groups, widest: int) -> tuple[Floats, Floats] | None:
    """Quantiles evenly spaced in arcsin √p, where every order statistic has a standard error of 1/(2√n).

    Neighbours lie a fifth of that apart, and closer still at the two ends, where the extremes fall.
    """
    half = int(8 * np.sqrt(groups.sizes.max())) + 1
    if 2 * (half + _END_ATOMS) > widest:
        return None
    # Each group's lie between the others', since groups may share one distribution.
    phases = np.arange(len(groups)) * _GOLDEN % 1
    cuts = np.sin((np.arange(2, half + 1)[:, None] - phases) * np.pi / (4 * half)) ** 2
    ends = np.geomspace(_NEVER / groups.sizes.max(), cuts[0], _END_ATOMS, endpoint=False)
    cuts = np.vstack([np.zeros(len(groups)), ends, cuts, np.full(len(groups), 0.5)])
    levels, probabilities = (cuts[:-1] + cuts[1:]) / 2, np.maximum(np.diff(cuts, axis=0), 0.0)
    x = np.vstack([distribution.ppf(levels), distribution.isf(levels[::-1])])
    return x, np.vstack([probabilities, probabilities[::-1]])
