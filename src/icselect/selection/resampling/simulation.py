"""Samples drawn from one candidate, and every candidate fitted to them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.observations import Observations
from icselect.errors import InputError
from icselect.fitting.likelihood import of_samples
from icselect.selection.resampling.alignment import repeated
from icselect.selection.resampling.refitting import fit_again

if TYPE_CHECKING:
    from icselect.data.formulas.transform import Transform
    from icselect.fitting.batch import Estimates
    from icselect.selection.resampling.panel import Group, Panel


class Source(Protocol):
    """Draws from one fit, recorded as the real rows were."""

    @property
    def width(self) -> int:
        """The rows of a sample."""

    def draw(self, rng: np.random.Generator, count: int) -> Observations:
        """The responses lead with an axis of samples. In a frequency table, the weights do instead."""


# From some places in the fit's dataset, how often each is observed, and whether a frequency table will do.
# Where a binary row has several trials, a place stands for one of them.
Sampler = Callable[[Ints, Floats, bool], Source]


@dataclass(frozen=True, eq=False)
class Experiment:
    """Each of a panel's rows, observed so many `times` under one of its models."""

    truth: Group
    times: Floats
    source: Source

    @classmethod
    def of(cls, panel: Panel, model: int, times: Floats, sampler: Sampler) -> Experiment:
        """`sampler` is that of the panel's `model`."""
        # A table forgets which row is which, so no model may have anything of its own on the rows.
        plain = not any(g.rows.designs or g.rows.offset is not None or g.transform for g in panel.groups)
        truth = list(panel)[model][1]
        return cls(truth, times, sampler(truth.origin[times > 0], times[times > 0], plain))

    def run(self, rng: np.random.Generator, count: int) -> Samples:
        return Samples(self, self.source.draw(rng, count), count)


@dataclass(frozen=True, eq=False)
class Samples:
    experiment: Experiment
    drawn: Observations
    count: int

    def seen_by(self, group: Group) -> tuple[Observations, Flags]:
        """The samples with this group's terms and on its scale, and which of them it can take at all."""
        drawn, times = self.drawn, self.experiment.times
        if drawn.weights is not None:
            return drawn, np.ones(self.count, dtype=bool)
        rows = replace(group.rows.take(repeated(times, len(times))), weights=None, cluster=None)
        y, log_jacobian = _as_given(self.experiment.truth.transform, drawn.y), None
        if group.transform is not None:
            y, log_jacobian = group.transform.forward(y), group.transform.log_jacobian(y)
        possible = np.isfinite(y) if log_jacobian is None else np.isfinite(y) & np.isfinite(log_jacobian)
        if drawn.upper is None and group.estimates[0].family.kernel.logarithmic:
            possible &= y > 0
        return replace(rows, y=y, upper=drawn.upper, log_jacobian=log_jacobian), np.asarray(
            possible.all(axis=1)
        )

    def fits(self, group: Group) -> Iterator[tuple[int, Ints, Estimates]]:
        """Each member of the group, the samples that it can take, and its fits to those."""
        rows, possible = self.seen_by(group)
        if len(problems := np.flatnonzero(possible)):
            rows, n = of_samples(rows, problems), int(self.experiment.times.sum())
            found = fit_again(group.estimates, n, rows.weights, replace(rows, weights=None))
            for member, estimates in zip(group.members, found, strict=True):
                yield member, problems, estimates


def require_one_scale(panel: Panel) -> None:
    """A transformation can be undone for each model, but differences of trend cannot."""
    first, *others = (_as_given(group.transform, group.rows.y) for group in panel.groups)
    if not all(np.allclose(first, other, rtol=1e-6, atol=1e-9 * np.abs(first).max()) for other in others):
        raise InputError("These fits bring their amounts to different money, so one sample cannot serve all.")


def _as_given(transform: Transform | None, y: Floats) -> Floats:
    return y if transform is None else transform.inverse(y)
