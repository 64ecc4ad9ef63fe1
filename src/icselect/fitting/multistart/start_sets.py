"""Hands the starts of several families to the solver as one batch, to share each pass over the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.likelihood.sums import SumsRequest
from icselect.fitting.newton.runs import Runs, Starts
from icselect.fitting.newton.solver import maximize
from icselect.fitting.newton.tolerances import Tolerances as Stopping

_SHAPE_REACH = 3.0


@dataclass
class StartSet:
    """Runs to make for one family. Arrays lead with the runs."""

    layout: Layout
    points: Floats
    problems: Ints
    free: Flags  # (runs, size), or (size,) for all
    floor: Floats
    rivals: bool = True  # only the best run of each problem matters, so laggards may be stopped


def maximize_sets(
    likelihood: Likelihood,
    attempts: Sequence[StartSet],
    tolerance: float = 0.0,
    nested: Sequence[tuple[int, int]] = (),
) -> list[Runs]:
    """The end of every run, attempt by attempt. In each pair of `nested`, the first contains the second."""
    groups = _groups(likelihood, attempts)
    order = [index for group in groups for index in group]
    edges = np.cumsum([0] + [len(attempts[index].points) for index in order]).tolist()
    places = {index: slice(*ends) for index, ends in zip(order, pairwise(edges), strict=True)}

    count = likelihood.problems
    shape = edges[-1], max(1, *(attempt.layout.size for attempt in attempts))
    starts = Starts(
        np.zeros(shape),
        np.zeros(shape, dtype=bool),
        np.ones(shape),
        np.full(shape, _SHAPE_REACH),
        np.empty(shape[0]),
        np.empty(shape[0], dtype=np.intp),
        [(a * count + problem, b * count + problem) for a, b in nested for problem in range(count)],
        not attempts[0].layout.kernel.discrete,
    )
    problems = np.empty(shape[0], dtype=np.intp)
    for index, runs in places.items():
        attempt = attempts[index]
        layout, kernel = attempt.layout, attempt.layout.kernel
        starts.points[runs, : layout.size], starts.free[runs, : layout.size] = attempt.points, attempt.free
        starts.lower_bound[runs], problems[runs] = attempt.floor, attempt.problems
        starts.group[runs] = index * count + attempt.problems
        if not attempt.rivals:
            starts.group[runs] = len(attempts) * count + np.arange(runs.start, runs.stop)
        if kernel.discrete:  # a step in the zero part or the spread can need coefficients in the thousands
            for name in layout.roles:
                starts.longest_step[runs, layout.slots[name]] = np.inf
        if LOCATION in layout.slots:
            starts.longest_step[runs, layout.slots[LOCATION]] = np.inf
            starts.unit[runs, layout.slots[LOCATION]] = likelihood.unit(kernel)

    objective = _Objective(likelihood, problems, [places[group[0]].start for group in groups] + [shape[0]])
    for group in groups:
        layout = attempts[group[0]].layout
        moving: Any = starts.free[places[group[0]].start : places[group[-1]].stop].any(axis=0).tolist()
        objective.parts.append(
            (layout, tuple(name for name, slot in layout.slots.items() if any(moving[slot])))
        )
    if likelihood.ridge:
        objective.prior = np.zeros(shape)
        for index, runs in places.items():
            for name in attempts[index].layout.roles:
                slot = attempts[index].layout.slots[name]
                objective.prior[runs, slot.start + 1 : slot.stop] = likelihood.ridge
        objective.prior /= starts.unit**2
    stopping = stopping_for(likelihood)
    stopping = replace(stopping, decrement=max(tolerance, stopping.decrement))
    with np.errstate(all="ignore"):
        found = maximize(objective, starts, stopping)

    def share(index: int) -> Runs:
        runs, size = places[index], attempts[index].layout.size
        return Runs(
            found.points[runs, :size],
            found.values[runs],
            found.hessians[runs, :size, :size],
            found.ends[runs],
            found.directions[runs, :size],
        )

    return [share(index) for index in range(len(attempts))]


def stopping_for(likelihood: Likelihood) -> Stopping:
    """The last step moves a typical coefficient by at most 3e-6, or on very many rows by 3e-5."""
    n = likelihood.n
    if likelihood.ridge:  # a subsample's maximum is itself further off than a decrement of 1
        return Stopping(n, 1e-3, last_step=1.0, steady_hessian=False)
    # A rare level or an outlying row is far less certain than the typical coefficient.
    steady = bool(likelihood.designs)
    return Stopping(n, min(max(1e-11 * n, 1e-10), 1e-3), min(1e-15 * n**2, 1e-3), steady)


def _groups(likelihood: Likelihood, attempts: Sequence[StartSet]) -> list[list[int]]:
    """On a few complete rows the cost is in the calls, so families on one kernel are evaluated together."""
    if not likelihood.is_cheap(attempts[0].layout.kernel):
        return [[index] for index in range(len(attempts))]
    groups: dict[object, list[int]] = {}
    for index, attempt in enumerate(attempts):
        layout = attempt.layout
        # Count kernels take short cuts where a shape is fixed, which a mixed batch would lose.
        key = index if layout.kernel.discrete else (id(layout.kernel), *layout.roles.items())
        groups.setdefault(key, []).append(index)
    return list(groups.values())


class _Objective:
    def __init__(self, likelihood: Likelihood, problems: Ints, edges: list[int]) -> None:
        self.likelihood, self.problems, self.edges = likelihood, problems, np.array(edges)
        self.parts: list[tuple[Layout, tuple[str, ...]]] = []
        self.prior: Floats | None = None  # the precision of each run's prior on each coordinate

    def __call__(self, points: Floats, numbers: Ints) -> tuple[Floats, Floats, Floats]:
        problems, cuts = self.problems[numbers], numbers.searchsorted(self.edges).tolist()
        places, requests = [], []
        for (layout, free), (start, stop) in zip(self.parts, pairwise(cuts), strict=True):
            if stop > start:
                places.append(slice(start, stop))
                requests.append(
                    SumsRequest(layout, free, points[start:stop, : layout.size], problems[start:stop])
                )

        totals, (count, size) = self.likelihood.totals(requests), points.shape
        value, subtracted = np.empty(count), np.empty(count)
        gradient, hessian = np.zeros((count, size)), np.zeros((count, size, size))
        for runs, request, sums in zip(places, requests, totals, strict=True):
            own = request.layout.size
            value[runs], subtracted[runs] = sums.value, sums.subtracted
            gradient[runs, :own], hessian[runs, :own, :own] = sums.gradient, sums.hessian
        if self.prior is not None:
            pull = self.prior[numbers] * points
            value -= 0.5 * (pull * points).sum(axis=1)
            gradient -= pull
            hessian[:, np.arange(size), np.arange(size)] -= self.prior[numbers]
        # Where the window's probability is astronomically small, subtracting its log leaves only rounding.
        value[np.abs(subtracted) > 1e8 + 1e3 * self.likelihood.n] = np.nan
        return value, gradient, hessian
