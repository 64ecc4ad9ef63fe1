"""Where each predictor's coefficients lie in the vector that the solver moves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.designs.design import Design
from icselect.families.family import Family
from icselect.families.kernels.kernel import LOCATION, SIZE, ZERO
from icselect.families.numerics.jet import Pair, Value


class Covariates(Protocol):
    """What the predictors of some rows depend on."""

    @property
    def designs(self) -> Mapping[str, Design]: ...
    @property
    def offset(self) -> Floats | None: ...
    @property
    def size(self) -> Floats | None: ...


class Layout:
    """A family on given designs. A fixed predictor has a place too, so families on one kernel line up."""

    def __init__(self, family: Family, designs: Mapping[str, Design], dispersed: bool = True) -> None:
        self.family, self.kernel = family, family.kernel
        takers = {**dict.fromkeys(self.kernel.locations, "location"), ZERO: "zero"}
        if dispersed and family.spread:
            takers[family.spread] = "dispersion"
        # The design that each predictor takes, if any.
        self.roles = {name: takers[name] for name in family.free if takers.get(name) in designs}
        self.slots: dict[str, slice] = {}
        self.size = 0
        for name in self.kernel.predictors:
            width = designs[self.roles[name]].width if name in self.roles else 1
            self.slots[name] = slice(self.size, self.size + width)
            self.size += width
        self.blank, self.free = np.zeros(self.size), np.ones(self.size, dtype=bool)
        for name, value in family.fixed.items():
            self.blank[self.slots[name]], self.free[self.slots[name]] = value, False
        self.integer = next((p for p in family.parameters if p.integer and p.predictor in family.free), None)
        self._places: dict[object, tuple[Ints, Ints, Ints]] = {}

    def places(self, first: tuple[str, ...], second: tuple[Pair, ...]) -> tuple[Ints, Ints, Ints]:
        """For a list of first and then second derivatives in predictors without covariates: the places of
        the former in the gradient, the cells of the flat Hessian, and the entry that goes in each cell."""
        if (first, second) not in self._places:
            cells = {
                self.slots[a].start * self.size + self.slots[b].start: entry
                for entry, key in enumerate(second, len(first))
                for a, b in (key, key[::-1])
            }
            lists = [self.slots[name].start for name in first], list(cells), list(cells.values())
            self._places[first, second] = tuple(np.array(each, dtype=np.intp) for each in lists)  # type: ignore[assignment]
        return self._places[first, second]

    def free_under(self, columns: Mapping[str, Flags] | None) -> Flags:
        """The estimated coefficients; for each problem, where `columns` masks some of their designs."""
        masks = {name: columns[role] for name, role in self.roles.items() if columns and role in columns}
        if not masks:
            return self.free
        free = np.tile(self.free, (len(next(iter(masks.values()))), 1))
        for name, mask in masks.items():
            free[:, self.slots[name]] = mask
        return free

    def predictors(self, vectors: Floats, rows: Covariates) -> dict[str, Value]:
        """Each predictor as (vectors, rows), or as (vectors, 1) where it is the same for all rows."""
        eta = {name: vectors[:, slot] for name, slot in self.slots.items()}
        for name, role in self.roles.items():
            eta[name] = rows.designs[role].times(eta[name])
        if rows.offset is not None and LOCATION in eta:
            eta[LOCATION] = eta[LOCATION] + rows.offset
        if rows.size is not None:
            eta[SIZE] = rows.size
        return eta

    def intercepts(self, vectors: Floats) -> dict[str, Floats]:
        """Each predictor at the centre of the covariates."""
        return {name: vectors[:, slot.start] for name, slot in self.slots.items() if slot.stop > slot.start}
