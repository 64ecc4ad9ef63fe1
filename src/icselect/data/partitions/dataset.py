"""A partitioned table's Dataset: the account is of all the rows, and the arrays are those of a sample."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, reduce
from typing import Any, TypeVar

import numpy as np

from icselect import limits
from icselect.arrays import Floats
from icselect.data.dataset import Dataset, build_dataset, check_rows
from icselect.data.files.names import listed
from icselect.data.fingerprint import Fingerprint
from icselect.data.formulas.frame import TransformStates
from icselect.data.formulas.operands import is_data_dependent
from icselect.data.formulas.syntax.tree import SyntaxNode
from icselect.data.model import Model, with_log_exposure
from icselect.data.observations import Observations
from icselect.data.partitions.excerpt import Excerpt
from icselect.data.partitions.partition import Partition, View
from icselect.data.partitions.passes import Passes
from icselect.data.partitions.rows import ObservationEncoder, PartitionedRows
from icselect.data.partitions.spans import rows_outside
from icselect.data.partitions.states import learn_states, learn_transform
from icselect.data.partitions.validation import Validation, validate_partition
from icselect.data.request import Request
from icselect.data.rows.reading import read_groups, read_rows
from icselect.data.rows.responses import Responses
from icselect.data.rows.rows import MISSING, Rows, Tally
from icselect.errors import InputError

Found = TypeVar("Found")

SAMPLE_ROWS = 100_000
_SEGMENT_ROWS = 2_000_000  # in the samples of all the segments, unless that leaves each too few
_LEAST_SAMPLE = 1_000


@dataclass(frozen=True, eq=False)
class SampledDataset(Dataset):
    passes: Passes
    view: View
    extremes: Responses
    fingerprints: Mapping[int, Fingerprint]  # by partition
    lengths: Mapping[int, int]  # by partition: its rows
    asked: Request  # before a centred response has learnt its constants

    sampled = True

    @property
    def n(self) -> int:
        return self.fingerprint.n

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return (
            *super().notes,
            f"The fits use every row. Checks and plots use a random sample of {self.rows:,} rows.",
        )

    def partitioned_rows(self, model: Model) -> PartitionedRows:
        encoder = ObservationEncoder(self.request, model.encoder, model.transform)
        with np.errstate(all="ignore"):
            whole = PartitionedRows(
                self.passes,
                self.view,
                encoder,
                encoder.observations(self.extremes),
                self.fingerprints,
                self.lengths,
            )
        if not whole.outline.boxcox:
            return whole
        if model.transform not in self._log_moments:
            self._log_moments[model.transform] = tuple((whole.total(_log_sums) / self.n).tolist())
        return replace(whole, outline=replace(whole.outline, log_moments=self._log_moments[model.transform]))

    @cached_property
    def _log_moments(self) -> dict[object, Any]:
        return {}

    def together(self, jobs: Sequence[Callable[[], Found]]) -> list[Found]:
        return self.passes.together(jobs)

    def segments(self) -> dict[Hashable, Dataset | InputError]:
        labels = read_groups("by", self.request.options["by"], self.table).take(slice(None)).levels
        limits.SEGMENTS.check(len(labels))
        size = min(max(_SEGMENT_ROWS // len(labels), _LEAST_SAMPLE), SAMPLE_ROWS)

        def prepared(label: Hashable) -> Dataset | InputError:
            try:
                return self._of_segments((label,), size)
            except InputError as error:
                return error

        return dict(zip(labels, self.together([partial(prepared, label) for label in labels]), strict=True))

    def pooled(self, labels: Iterable[Hashable]) -> Dataset:
        return self._of_segments(tuple(labels), SAMPLE_ROWS)

    def _of_segments(self, labels: tuple[Hashable, ...], size: int) -> Dataset:
        view = replace(self.view, within=self.view, where=(), by=self.request.options["by"], segments=labels)
        return partitioned_dataset(self.passes, view, self.asked, size)


@np.errstate(all="ignore")
def partitioned_dataset(passes: Passes, view: View, request: Request, size: int) -> Dataset:
    """A table that is no larger than the sample gives an ordinary Dataset."""
    scan = partial(passes.scan, view)
    validation: Validation = scan(partial(validate_partition, request, size))
    if view.where and not validation.tally.read:
        raise InputError(f"No row is left by `where` {listed(view.where)}.")
    read = partial(_read, passes, view, request, validation)
    sample = validation.sample()
    rows = read(sample)
    if validation.tally.read <= size:
        return build_dataset(request, rows)
    if not validation.fingerprints:
        raise validation.tally.none_left()

    checked = with_log_exposure(check_rows(request, rows).rows)
    if request.response is not None and is_data_dependent(request.response, checked.frame, {}):
        raise InputError(
            f"The response {request.response.text} is computed from all the rows together, so it would mean "
            "something else in each partition. Write each summary as a number."
        )
    learnt, states = _learn(passes, view, request, checked, validation.weight)
    dataset = build_dataset(learnt, replace(rows, learnt=states))
    for model in dataset.models.values():
        model.encoder.require_independent_rows()
    # Rows can only raise the rank, so a design that has full rank in the sample needs no second look.
    encodings = [encoding for model in dataset.models.values() for encoding in model.encoder.roles.values()]
    doubtful = {own.side for own in encodings if own.basis and (own.basis.aliased or not own.side.intercept)}
    checked = replace(checked, learnt=states)
    outside = passes.together([partial(rows_outside, scan, request, side, checked) for side in doubtful])
    if any(outside):
        rows = read(sum(filter(None, outside), sample).in_order())
        dataset = build_dataset(learnt, replace(rows, learnt=states))

    own = {field.name: getattr(dataset, field.name) for field in fields(dataset)}
    own |= {
        "tally": _in_order(validation.tally, dataset.tally),
        "_fingerprint": reduce(operator.add, validation.fingerprints.values()),
    }
    extremes = check_rows(request, read(validation.outline()))
    return SampledDataset(
        **own,
        passes=passes,
        view=view,
        extremes=extremes,
        fingerprints=validation.fingerprints,
        lengths=validation.lengths,
        asked=request,
    )


def _read(passes: Passes, view: View, request: Request, validation: Validation, cells: Excerpt) -> Rows:
    notes = list(validation.notes)
    if view.where and view.within is not None:
        notes += [note for reading in view.within.readings.values() for note in reading.notes]
        notes.append(
            f"Selected {validation.tally.read:,} of {validation.offered:,} rows, where {listed(view.where)}."
        )
    table = Partition(0, replace(cells, notes=notes), view).table
    rows = read_rows(request, replace(table, source=passes.partitions.source))
    return replace(rows.take(np.arange(rows.size)), kept=None)  # without the levels that they lack


def _learn(
    passes: Passes, view: View, request: Request, sample: Rows, weight: float
) -> tuple[Request, dict[SyntaxNode, TransformStates]]:
    """The constants of transformed responses, and the states of the operands that have any."""
    scan = partial(passes.scan, view)
    every = (own for side in request.sides for own in (*side.operands, *side.offsets))
    operands = {own.tree: own for own in every if own.stateful_calls}
    jobs = [partial(learn_states, scan, request, own, sample.frame, weight) for own in operands.values()]
    states = passes.together(jobs)
    models = {
        name: replace(model, transform=model.transform and learn_transform(scan, request, model.transform))
        for name, model in request.models.items()
    }
    return replace(request, models=models), dict(zip(operands, states, strict=True))


def _log_sums(partition: int, rows: Observations) -> Floats:
    logs = np.log(rows.y)
    return (np.array([logs, logs**2]) * rows.row_weights).sum(axis=1)


def _in_order(tally: Tally, sampled: Tally) -> Tally:
    """As one pass over all the rows would list things, and not as the partitions came upon them."""
    reasons = sorted(tally.dropped, key=lambda reason: (reason != MISSING, reason != "weight 0", reason))

    def ordered(counts: Counter[str], first: Iterable[str]) -> Counter[str]:
        return Counter({key: counts[key] for key in dict.fromkeys([*first, *counts])})

    return Tally(
        tally.read,
        ordered(tally.dropped, reasons),
        ordered(tally.missing, sampled.missing),
        ordered(tally.remarks, sampled.remarks),
    )
