"""The likelihood of a partitioned table. Each partition is a larger block, and only its sums come back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.data.partitions.rows import PartitionedRows, each_added
from icselect.families.kernels.kernel import Kernel, Sketch
from icselect.fitting.kink_places import Landmarks, landmarks, places_among
from icselect.fitting.layout import Layout
from icselect.fitting.likelihood import Likelihood, Rehearsal, setting_of, sketch_of, subsample_rehearsal
from icselect.fitting.sums import Request, Sums
from icselect.fitting.terms import split

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset
    from icselect.data.model import Model

_WEIGHT_CELLS = 1 << 22  # problems × rows that a worker weighs at once


class Weighing(Protocol):
    """A batch of problems, such as resamples, whose weights each partition works out for itself."""

    def rows(self, rows: Observations) -> Observations: ...

    def weights(self, partition: int, rows: Observations, problems: Ints) -> Floats: ...


def likelihood_of(dataset: Dataset, model: Model) -> Likelihood:
    """Of all the rows, wherever they are."""
    whole = dataset.whole(model)
    return (
        Likelihood(model.observations) if whole is None else PartitionedLikelihood(model.observations, whole)
    )


class PartitionedLikelihood(Likelihood):
    """`observations` is a sample, which gives the starts. No figure that is reported comes from it."""

    whole: PartitionedRows

    def __init__(
        self,
        sample: Observations,
        whole: PartitionedRows,
        weighing: Weighing | None = None,
        counts: Ints | None = None,
    ) -> None:
        """With a `weighing`, `counts` has the observations of each of its problems."""
        self.counts = np.array([whole.n]) if counts is None else counts
        super().__init__(sample, problems=len(self.counts))
        self.whole, self._weighing = whole, weighing
        self.setting = setting_of(whole.outline)

    def totals(self, requests: Sequence[Request]) -> list[Sums]:
        logarithmic = requests[0].layout.kernel.logarithmic
        # The constant rides on a pass that is needed anyway.
        wanted = None if logarithmic in self._constants else logarithmic
        task = partial(_totals, self._weighing, self.problems, requests, wanted)
        *sums, constant = self.whole.total(task, merge=each_added)
        if wanted is not None:
            self._constants[logarithmic] = constant
        return sums

    def constant(self, logarithmic: bool) -> Floats:
        return self._constants[logarithmic]

    def sketch(self, kernel: Kernel) -> Sketch:
        """With the extremes, which a start must allow for where the support has an end."""
        if kernel.logarithmic not in self._sketches:
            extremes = split(self.whole.outline, kernel.logarithmic, None)
            self._sketches[kernel.logarithmic] = sketch_of(
                [*self.terms(kernel.logarithmic), *extremes], kernel.discrete
            )
        return self._sketches[kernel.logarithmic]

    def kink_places(self, layout: Layout, vectors: Floats, problems: Ints) -> list[Floats]:
        """The outermost places, all that are near each vector's own, and ever fewer farther from it."""
        task = partial(_landmarks, self._weighing, layout, vectors, problems)
        found = self.whole.total(task, merge=each_added)
        return [places_among(own, layout, vector) for own, vector in zip(found, vectors, strict=True)]

    def rehearsal(self, logarithmic: bool, discrete: bool) -> Rehearsal:
        return replace(subsample_rehearsal(self.observations, self.setting), staged=True)


def weighted_batches(
    weighing: Weighing | None, partition: int, rows: Observations, problems: Ints
) -> Iterator[tuple[Ints, Likelihood]]:
    """The likelihoods of these problems (ascending) on one partition, a few at a time."""
    if weighing is None:
        yield problems, Likelihood(rows)
        return
    rows = weighing.rows(rows)
    size = max(_WEIGHT_CELLS // len(rows), 1)
    for own in np.split(problems, range(size, len(problems), size)):
        yield own, Likelihood(rows, weighing.weights(partition, rows, own), len(own))


def _totals(
    weighing: Weighing | None,
    count: int,
    requests: Sequence[Request],
    constant_for: bool | None,
    partition: int,
    rows: Observations,
) -> list[Sums | Floats]:
    totals = [Sums(len(own.vectors), own.layout.size, own.order) for own in requests]
    constant = np.zeros(count)
    asked = np.unique(np.concatenate([request.problems for request in requests]))
    for problems, likelihood in weighted_batches(
        weighing, partition, rows, asked if constant_for is None else np.arange(count)
    ):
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
        terms = [term for term in likelihood.terms(layout.kernel.logarithmic) if not term.window]
        for run in np.flatnonzero(np.isin(problems, own)).tolist():
            found[run] = landmarks(
                terms, layout, vectors[run], int(own.searchsorted(problems[run]))
            ).thinned()
    return [found[run] for run in range(len(vectors))]
