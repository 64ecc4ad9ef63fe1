"""All the rows of a partitioned table under one formula, reached only through sums."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from icselect.data.dataset import fingerprint_rows
from icselect.data.fingerprint import Fingerprint
from icselect.data.formulas.transform import Transform
from icselect.data.model import Encoder, with_log_exposure
from icselect.data.observations import Observations
from icselect.data.rows.responses import Responses, transformed
from icselect.data.sampling import with_hashed_clusters
from icselect.errors import InputError

if TYPE_CHECKING:
    from icselect.data.partitions.partition import Partition, View
    from icselect.data.partitions.passes import Passes
    from icselect.data.request import Request

Found = TypeVar("Found")


@dataclass(frozen=True, eq=False)
class ObservationEncoder:
    """From a partition to its observations under one formula. It is small, and is sent with every pass."""

    request: Request  # of the call, which says what rows are dropped
    encoder: Encoder
    transform: Transform | None

    def observations(self, responses: Responses) -> Observations:
        plain = responses.observations if self.transform is None else transformed(responses, self.transform)
        rows = with_log_exposure(responses.rows) if self.request.zero_is_same else responses.rows
        return self.encoder.attach(with_hashed_clusters(plain, rows), rows)


@dataclass(frozen=True, eq=False)
class PartitionedRows:
    passes: Passes
    view: View
    encoder: ObservationEncoder
    outline: Observations  # a few rows that hold every extreme
    fingerprints: Mapping[int, Fingerprint]  # of each partition that has observations
    # Whether a task gets each partition's rows in an order set by their values. After a merge or a shuffle,
    # Dask may deliver them in another order at each pass.
    fixed_order: bool = False

    @property
    def counts(self) -> dict[int, int]:
        """The observations in each partition that has any."""
        return {number: own.n for number, own in self.fingerprints.items()}

    @property
    def n(self) -> int:
        return sum(self.counts.values())

    def total(
        self,
        task: Callable[..., Found],
        *others: PartitionedRows,
        merge: Callable[[Found, Found], Found] = operator.add,
    ) -> Found:
        """One pass. `task` gets each partition's number and observations, and then those of the `others`."""
        encoders = [own.encoder for own in (self, *others)]
        if self.fixed_order:
            observe = partial(_observe_in_order, encoders, self.fingerprints, task)
        else:
            observe = partial(_observe, encoders, self.counts, task)
        return self.passes.scan(self.view, observe, merge)


def each_added(first: list[Any], second: list[Any]) -> list[Any]:
    return [ours + theirs for ours, theirs in zip(first, second, strict=True)]


def _observe(
    encoders: list[ObservationEncoder], counts: Mapping[int, int], task: Callable[..., Any], part: Partition
) -> Any:
    responses = _responses(encoders, part)
    if (0 if responses is None else responses.observations.n) != counts.get(part.number, 0):
        raise _changed()
    if responses is None:
        return None
    return task(part.number, *(encoder.observations(responses) for encoder in encoders))


def _observe_in_order(
    encoders: list[ObservationEncoder],
    fingerprints: Mapping[int, Fingerprint],
    task: Callable[..., Any],
    part: Partition,
) -> Any:
    """No order can be fixed for rows that move between partitions, so those are looked for too."""
    responses = _responses(encoders, part)
    if (None if responses is None else fingerprint_rows(responses)) != fingerprints.get(part.number):
        raise _changed()
    if responses is None:
        return None
    order = part.fixed_order(encoders[0].request)
    return task(part.number, *(encoder.observations(responses).take(order) for encoder in encoders))


def _responses(encoders: list[ObservationEncoder], part: Partition) -> Responses | None:
    responses = part.checked(encoders[0].request)[1] if len(part.excerpt) else None
    return responses if responses is not None and responses.rows.size else None


def _changed() -> InputError:
    return InputError(
        "The table has changed since it was first read. A partitioned table is read afresh at each pass, so "
        "each partition must give the same rows each time. Hold them with table.persist()."
    )


def needs_memory(use: str, remedy: str = "") -> InputError:
    return InputError(
        f"{use} is not available on a partitioned table, whose rows never gather in one place. "
        + (
            remedy
            or "Fit a part of the table that memory can hold, such as data.sample(frac=0.01).compute()."
        )
    )
