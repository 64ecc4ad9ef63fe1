"""Samples drawn from one candidate, and every candidate fitted to them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.observations import Observations
from icselect.errors import InputError
from icselect.fitting.likelihood import of_samples
from icselect.selection.resampling.refitting import fit_again

if TYPE_CHECKING:
    from icselect.data.transform import Transform
    from icselect.fitting.batch import Estimates
    from icselect.selection.resampling.panel import Group, Panel

# Draws so many samples from one fit, at these places in its dataset, recorded as the real rows there were.
# Where a binary row has several trials, a place stands for one of them.
Sampler = Callable[[Ints, int, np.random.Generator], Observations]


@dataclass(frozen=True, eq=False)
class Samples:
    """Responses as (samples, rows), at some `places` among a panel's rows."""

    source: Group
    places: Ints
    observations: Observations

    @classmethod
    def draw(
        cls, panel: Panel, model: int, places: Ints, count: int, rng: np.random.Generator, sampler: Sampler
    ) -> Samples:
        """`sampler` is that of the panel's `model`."""
        group = list(panel)[model][1]
        return cls(group, places, sampler(group.origin[places], count, rng))

    def seen_by(self, group: Group) -> tuple[Observations, Flags]:
        """The samples with this group's terms and on its scale, and which of them it can take at all."""
        drawn, rows = self.observations, replace(group.rows.take(self.places), weights=None, cluster=None)
        y, log_jacobian = _as_given(self.source.transform, drawn.y), None
        if group.transform is not None:
            y, log_jacobian = group.transform.forward(y), group.transform.log_jacobian(y)
        possible = np.isfinite(y if log_jacobian is None else y + log_jacobian)
        if drawn.upper is None and (rows.boxcox or group.estimates[0].family.kernel.logarithmic):
            possible &= y > 0
        return replace(rows, y=y, upper=drawn.upper, log_jacobian=log_jacobian), np.asarray(
            possible.all(axis=1)
        )

    def fits(self, group: Group) -> Iterator[tuple[int, Ints, Estimates]]:
        """Each member of the group, the samples that it can take, and its fits to those."""
        rows, possible = self.seen_by(group)
        if len(problems := np.flatnonzero(possible)):
            rows, weights = of_samples(rows, problems), None
            if _makes_a_table(rows):
                rows, weights = _tabulate(rows)
            found = fit_again(group.estimates, len(self.places), weights, rows)
            for member, estimates in zip(group.members, found, strict=True):
                yield member, problems, estimates


def require_one_scale(panel: Panel) -> None:
    """A transformation can be undone for each model, but differences of trend cannot."""
    first, *others = (_as_given(group.transform, group.rows.y) for group in panel.groups)
    if not all(np.allclose(first, other, rtol=1e-6, atol=1e-9 * np.abs(first).max()) for other in others):
        raise InputError("These fits bring their amounts to different money, so one sample cannot serve all.")


def _as_given(transform: Transform | None, y: Floats) -> Floats:
    return y if transform is None else transform.inverse(y)


def _makes_a_table(rows: Observations) -> bool:
    alike = not rows.designs and rows.offset is None and rows.size is None
    return rows.outcome == "counts" and alike and 2 * rows.y.max() + 2 <= len(rows)


def _tabulate(rows: Observations) -> tuple[Observations, Floats]:
    """Counts on rows that are all alike, as the frequency of each value, exact or censored."""
    cells = (2 * rows.y + (rows.upper is not None and rows.upper > rows.y)).astype(np.intp)
    table = np.array([np.bincount(sample, minlength=2 * int(rows.y.max()) + 2) for sample in cells], float)
    seen = np.flatnonzero(table.any(axis=0))
    y = (seen // 2).astype(float)
    upper = np.where(seen % 2, np.inf, y) if (seen % 2).any() else None
    return replace(rows.take(np.zeros_like(seen)), y=y, upper=upper), table[:, seen]
