"""Blocks of rows that share no group with any other, and their likelihood given the effects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from icselect import limits
from icselect.arrays import Flags, Floats, Ints
from icselect.data.designs.design import Design
from icselect.data.effects import RandomEffects
from icselect.data.observations import Observations
from icselect.families.kernels.kernel import LOCATION, Free, Kernel, Predictors
from icselect.families.numerics.jet import Jet, Value
from icselect.fitting.likelihood.contributions import Contribution, split

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_DENSE_EFFECTS = 200  # a block takes further independent sets until it has this many outside its main factor
_LEAST_LOG_WINDOW = -1e9  # subtracting the log of a smaller probability leaves only rounding


def main_factor(effects: RandomEffects) -> int:
    """The place of the grouping with the most effects, which is eliminated group by group."""
    return int(np.argmax([len(own.levels) * own.dimension for own in effects]))


def partition(effects: RandomEffects, size: int, limited: bool = True) -> Iterator[tuple[Ints, Structure]]:
    """Blocks of about `size` rows, each as the places of its rows and their structure."""
    main, sets = main_factor(effects), effects.independent_sets()
    codes = effects.groupings[main].codes
    order = _sorting(sets if len(effects) == 1 else sets * (codes.max() + 1) + codes)
    load = np.bincount(sets) / size
    dense = np.zeros(len(load))
    for place, grouping in enumerate(effects):
        if place != main:
            first_rows = np.unique(grouping.codes, return_index=True)[1]
            dense += grouping.dimension * np.bincount(sets[first_rows], minlength=len(load))
    if limited:
        limits.CROSSED_EFFECTS.check(dense.max())
    load = np.maximum(load, dense / _DENSE_EFFECTS)
    block_of_set = (np.cumsum(load) - load).astype(np.intp)
    ends = np.cumsum(np.bincount(block_of_set[sets]))
    for start, stop in pairwise(np.unique([0, *ends]).tolist()):
        places = order[start:stop]
        yield places, Structure(effects.take(places), main, sets[places])


def _sorting(keys: Ints) -> Ints:
    """NumPy's stable sort takes linear time on 16 bits."""
    return np.argsort(keys.astype(np.uint16) if keys.max() < 1 << 16 else keys, kind="stable")


def _run_starts(values: Ints) -> Ints:
    return np.flatnonzero(np.append(True, values[1:] != values[:-1]))


class Structure:
    """How the rows of a block, sorted by independent set and then by main group, meet the vector u.

    That vector holds the main factor's effects first, as (effects, groups), and then each other factor's.
    """

    def __init__(self, effects: RandomEffects, main: int, sets: Ints) -> None:
        groupings = effects.groupings
        self.effects, self.main = effects, main
        self.starts = _run_starts(groupings[main].codes)  # of the main groups
        self.sizes = np.diff(self.starts, append=len(sets))
        self.set_starts = _run_starts(sets)
        edges = np.cumsum([0, *(own.dimension for own in groupings)]).tolist()
        self.spans = [slice(*ends) for ends in pairwise(edges)]  # each grouping's, among all the effects
        self.values = groupings[0].values if len(groupings) == 1 else np.vstack([g.values for g in groupings])
        self.columns = np.empty(self.values.shape, dtype=np.intp)  # the place in u of each effect of each row
        self.groups: dict[int, Ints] = {}  # for each grouping, the codes of the groups that are here
        self.slots: dict[int, slice] = {}  # and their effects' places in u
        self.size = 0
        for place in sorted(range(len(groupings)), key=main.__ne__):
            own = groupings[place]
            if place == main:
                groups, codes = own.codes[self.starts], self.of_rows(np.arange(len(self.starts)))
            else:
                groups, codes = np.unique(own.codes, return_inverse=True)
            self.columns[self.spans[place]] = (
                self.size + len(groups) * np.arange(own.dimension)[:, None] + codes
            )
            self.groups[place], self.slots[place] = (
                groups,
                slice(self.size, self.size + len(groups) * own.dimension),
            )
            self.size = self.slots[place].stop
        self.is_main = np.zeros(len(self.values), dtype=bool)
        self.is_main[self.spans[main]] = True

    @property
    def codes(self) -> Ints:
        """Each row's main group, numbered within the block."""
        return self.columns[self.spans[self.main].start]

    @cached_property
    def set_of_effect(self) -> Ints:
        """The independent set of each entry of u."""
        sets, count = np.empty(self.size, dtype=np.intp), len(self.codes)
        sets[self.columns] = np.arange(len(self.set_starts)).repeat(np.diff(self.set_starts, append=count))
        return sets

    @cached_property
    def links(self) -> tuple[Ints, Ints, Ints]:
        """The pairs of a main group and another factor's effect that share a row, and each row's pairs."""
        first = self.slots[self.main].stop
        width = self.size - first
        pairs, places = np.unique(
            self.codes * width + self.columns[~self.is_main] - first, return_inverse=True
        )
        return pairs // width, pairs % width, places.reshape(-1, len(self.codes))

    def by_group(self, values: Floats) -> Floats:
        """Sums over the rows, which are the last axis, of each main group."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def of_rows(self, values: Value) -> Value:
        """For each row, the value of its main group. Groups are the last axis."""
        return values.repeat(self.sizes, axis=-1)

    def shifts(self, loadings: Floats, u: Floats) -> Floats:
        """Au, where row i of A has `loadings[:, i]` at `columns[:, i]`."""
        return np.einsum("tn,tn->n", loadings, u.take(self.columns, mode="clip"))

    def gather(self, loadings: Floats, values: Floats) -> Floats:
        """A′ times one value for each row."""
        if len(self.effects) == 1:
            return self.by_group(loadings * values).ravel()
        return np.asarray(np.bincount(self.columns.ravel(), (loadings * values).ravel(), self.size), float)


class ConditionalRows:
    """Rows whose likelihood is wanted at many values of the effects."""

    def __init__(self, rows: Observations) -> None:
        self.rows = rows
        self._contributions: dict[bool, list[Contribution]] = {}

    def _split(self, kernel: Kernel) -> list[Contribution]:
        if kernel.logarithmic not in self._contributions:
            bare = replace(self.rows, designs={}, effects=None)
            self._contributions[kernel.logarithmic] = list(split(bare, kernel.logarithmic, None))
        return self._contributions[kernel.logarithmic]

    def constants(self, kernel: Kernel) -> Floats:
        """What `conditional` leaves out: each row's log Jacobian from the kernel's scale to the response."""
        constants = np.zeros(len(self.rows)) + (
            0.0 if self.rows.log_jacobian is None else self.rows.log_jacobian
        )
        for part in self._split(kernel):
            if kernel.logarithmic and part.kind == "density":
                constants[slice(None) if part.rows is None else part.rows] -= part.y
        return constants

    def conditional(self, kernel: Kernel, eta: Predictors, shifts: Floats, free: Free) -> Jet:
        """Each row's weighted log-likelihood with its location moved by `shifts`. All are (nodes, rows)."""
        eta, shape = {**eta, LOCATION: eta[LOCATION] + shifts}, shifts.shape
        parts = [(part, _evaluate(part, kernel, eta, free)) for part in self._split(kernel)]
        total = parts[0][1] if len(parts) == 1 and parts[0][0].rows is None else _scattered(parts, shape)
        if LOCATION in free:  # at some limits the location drops out
            total.d.setdefault(LOCATION, 0.0)
            total.dd.setdefault((LOCATION, LOCATION), 0.0)
        if (weights := self.rows.weights) is not None:
            total = total.map(lambda entry: entry * weights)
        return total.map(lambda entry: entry if np.shape(entry) == shape else np.broadcast_to(entry, shape))


class RowBlock(ConditionalRows):
    """The rows of a `Structure`."""

    def __init__(self, rows: Observations, structure: Structure) -> None:
        super().__init__(rows)
        self.structure = structure
        # The curvatures and working responses at the last modes, from which the next ones are predicted.
        self.linearised: tuple[Floats, Floats] | None = None

    def take(self, groups: Flags) -> RowBlock:
        """Some groups of a block that has one factor."""
        places = np.flatnonzero(self.structure.of_rows(groups))
        effects = self.structure.effects.take(places)
        return RowBlock(self.rows.take(places), Structure(effects, 0, effects.groupings[0].codes))


def _evaluate(part: Contribution, kernel: Kernel, eta: Predictors, free: Free) -> Jet:
    if part.rows is not None:
        eta = {name: own if own.shape[-1] == 1 else own[..., part.rows] for name, own in eta.items()}
    jet = part.evaluate(kernel, eta, free)
    if not part.window:
        return jet
    jet.value = np.where(jet.value > _LEAST_LOG_WINDOW, jet.value, np.nan)
    return -jet


def _scattered(parts: list[tuple[Contribution, Jet]], shape: tuple[int, ...]) -> Jet:
    total = Jet(np.zeros(shape))
    for part, jet in parts:
        rows = slice(None) if part.rows is None else part.rows
        total.value[:, rows] += jet.value
        for sums, entries in ((total.d, jet.d), (total.dd, jet.dd)):
            for key, entry in entries.items():
                sums.setdefault(key, np.zeros(shape))[:, rows] += entry  # type: ignore[arg-type]
    return total


class GroupSums:
    """Sums of rows by group, each row times a covariate, as products with a sparse matrix."""

    def __init__(self, codes: Ints, count: int) -> None:
        self.codes, self.count = codes, count
        self._matrix = _indicators(codes, count)

    def of_column(self, column: Floats | None, values: Floats) -> Floats:
        """(rows, nodes) to (groups, nodes). A `column` of None is 1."""
        self._matrix.data = np.ones(len(self.codes)) if column is None else np.ascontiguousarray(column)
        return self._matrix @ values

    def of_design(self, design: Design | None, values: Floats) -> Floats:
        """(rows, nodes) to (columns, groups, nodes). A `design` of None is an intercept."""
        if design is None:
            return self.of_column(None, values)[None]
        sums = np.empty((design.width, self.count, values.shape[1]))
        for place, column in zip(design.dense_columns.tolist(), design.values, strict=True):
            sums[place] = self.of_column(column, values)
        for coded in design.coded:
            levels = len(coded.columns) + 1
            matrix = _indicators(coded.codes.astype(np.intp) * self.count + self.codes, levels * self.count)
            matrix.data = coded.scaled(matrix.data)
            sums[coded.columns] = (matrix @ values).reshape(levels, self.count, -1)[:-1]
        return sums


def _indicators(codes: Ints, count: int) -> csc_array:
    from scipy.sparse import csc_array

    rows = len(codes)
    return csc_array((np.ones(rows), codes, np.arange(rows + 1)), shape=(count, rows))
