"""The likelihood of a partitioned table. Each partition is a larger block, and only its sums come back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.arrowhead import Square
from icselect.data.observations import Observations
from icselect.data.partitions.rows import PartitionedRows, each_added
from icselect.families.kernels.kernel import Kernel, Sketch
from icselect.fitting.likelihood.contributions import split
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood, subsample_pilot
from icselect.fitting.likelihood.kink_places import Landmarks, landmarks, places_among
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.protocol import Likelihood, Pilot
from icselect.fitting.likelihood.setting import setting_of
from icselect.fitting.likelihood.sketch import sketch_of
from icselect.fitting.likelihood.sums import Sums, SumsRequest, storage_of

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset
    from icselect.data.model import Model

_WEIGHT_CELLS = 1 << 22  # problems × rows that a worker weighs at once


class Weighing(Protocol):
    """A batch of problems, such as resamples, whose weights each partition works out for itself."""

    def rows(self, rows: Observations) -> Observations: ...

    def weights(self, partition: int, rows: Observations, problems: Ints) -> Floats: ...


def likelihood_of(dataset: Dataset, model: Model) -> Likelihood:
    """The likelihood of all the model's rows, wherever they are."""
    rows = dataset.partitioned_rows(model)
    if rows is None:
        return InMemoryLikelihood(model.observations)
    return PartitionedLikelihood(model.observations, rows)


class PartitionedLikelihood(Likelihood):
    """The `sample` gives the starts. No figure that is reported comes from it."""

    partitioned_rows: PartitionedRows

    def __init__(
        self,
        sample: Observations,
        rows: PartitionedRows,
        weighing: Weighing | None = None,
        counts: Ints | None = None,
    ) -> None:
        """With a `weighing`, `counts` has the observations of each of its problems."""
        self.counts = np.array([rows.n]) if counts is None else counts
        self.partitioned_rows, self.setting = rows, setting_of(rows.outline)
        self._sample, self._weighing = InMemoryLikelihood(sample), weighing
        self._sketches: dict[bool, Sketch] = {}
        self._constants: dict[bool, Floats] = {}

    def sample(self, problem: int) -> Observations:
        return self._sample.observations

    def totals(self, requests: Sequence[SumsRequest]) -> list[Sums]:
        logarithmic = requests[0].layout.kernel.logarithmic
        # The constant rides on a pass that is needed anyway.
        wanted = None if logarithmic in self._constants else logarithmic
        task = partial(_totals, self._weighing, self.problems, requests, wanted)
        *sums, constant = self.partitioned_rows.total(task, merge=each_added)
        if wanted is not None:
            self._constants[logarithmic] = constant
        return sums

    def storage(self, layout: Layout) -> Square:
        return storage_of(layout, self.designs)

    def constant(self, logarithmic: bool) -> Floats:
        if logarithmic not in self._constants:
            task = partial(_totals, self._weighing, self.problems, [], logarithmic)
            (self._constants[logarithmic],) = self.partitioned_rows.total(task, merge=each_added)
        return self._constants[logarithmic]

    def sketches(self, kernel: Kernel) -> list[Sketch]:
        """The sample's, with the table's extremes, which a start must keep inside the support."""
        if kernel.logarithmic not in self._sketches:
            extremes = split(self.partitioned_rows.outline, kernel.logarithmic, None)
            self._sketches[kernel.logarithmic] = sketch_of(
                [*self._sample.contributions(kernel.logarithmic), *extremes], kernel
            )
        return [self._sketches[kernel.logarithmic]]

    def kink_places(self, layout: Layout, vectors: Floats, problems: Ints) -> list[Floats]:
        """The outermost places, all that are near each vector's own, and ever fewer farther from it."""
        task = partial(_landmarks, self._weighing, layout, vectors, problems)
        found = self.partitioned_rows.total(task, merge=each_added)
        return [places_among(own, layout, vector) for own, vector in zip(found, vectors, strict=True)]

    def pilot(self, kernel: Kernel) -> Pilot:
        return replace(subsample_pilot(self._sample.observations, self.setting), staged=True)


def weighted_batches(
    weighing: Weighing | None, partition: int, rows: Observations, problems: Ints
) -> Iterator[tuple[Ints, InMemoryLikelihood]]:
    """The likelihoods of these problems (ascending) on one partition, a few at a time."""
    if weighing is None:
        yield problems, InMemoryLikelihood(rows)
        return
    rows = weighing.rows(rows)
    size = max(_WEIGHT_CELLS // len(rows), 1)
    for own in np.split(problems, range(size, len(problems), size)):
        yield own, InMemoryLikelihood(rows, weighing.weights(partition, rows, own), len(own))


def _totals(
    weighing: Weighing | None,
    count: int,
    requests: Sequence[SumsRequest],
    constant_for: bool | None,
    partition: int,
    rows: Observations,
) -> list[Sums | Floats]:
    totals = [Sums(len(own.vectors), own.layout.size, own.order, own.storage) for own in requests]
    constant = np.zeros(count)
    asked = np.arange(count)
    if constant_for is None:
        asked = np.unique(np.concatenate([request.problems for request in requests]))
    for problems, likelihood in weighted_batches(weighing, partition, rows, asked):
        for request, sums in zip(requests, totals, strict=True):
            if (runs := np.isin(request.problems, problems)).any():
                places = problems.searchsorted(request.problems[runs])
                (found,) = likelihood.totals(
                    [replace(request, vectors=request.vectors[runs], problems=places)]
                )
                for name, total in vars(sums).items():
                    total[runs] = getattr(found, name)
        if constant_for is not None:
            constant[problems] = likelihood.constant(constant_for)
    return [*totals, constant]


def _landmarks(
    weighing: Weighing | None,
    layout: Layout,
    vectors: Floats,
    problems: Ints,
    partition: int,
    rows: Observations,
) -> list[Landmarks]:
    found = {}
    for own, likelihood in weighted_batches(weighing, partition, rows, np.unique(problems)):
        parts = [part for part in likelihood.contributions(layout.kernel.logarithmic) if not part.window]
        for run in np.flatnonzero(np.isin(problems, own)).tolist():
            found[run] = landmarks(
                parts, layout, vectors[run], int(own.searchsorted(problems[run]))
            ).thinned()
    return [found[run] for run in range(len(vectors))]
