"""All the rows of a partitioned table under one formula, reached only through sums."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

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


@dataclass(frozen=True)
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
    lengths: Mapping[int, int]  # the rows of each of those
    # Whether a task gets each partition's rows in an order set by their values. After a merge or a shuffle,
    # Dask may deliver them in another order at each pass.
    fixed_order: bool = False
    is_part: bool = False  # whether the table has further partitions, which are not to be visited

    @property
    def counts(self) -> dict[int, int]:
        """The observations in each partition that has any."""
        return {number: own.n for number, own in self.fingerprints.items()}

    @property
    def n(self) -> int:
        return sum(self.counts.values())

    def some_partitions(self, share: float) -> PartitionedRows:
        """About this share of the partitions, spread evenly over the table."""
        numbers, count = list(self.lengths), math.ceil(share * len(self.lengths))
        chosen = [numbers[int((at + 0.5) * len(numbers) / count)] for at in range(count)]
        return replace(
            self,
            fingerprints={number: self.fingerprints[number] for number in chosen},
            lengths={number: self.lengths[number] for number in chosen},
            is_part=True,
        )

    def total(
        self,
        task: Callable[..., Found],
        *others: PartitionedRows,
        merge: Callable[[Found, Found], Found] = operator.add,
    ) -> Found:
        """One pass. `task` gets each partition's number and observations, and then those of the `others`."""
        every = (self, *others)
        width = sum(_bytes_per_row(own.outline) for own in every)
        encoder = _CheckedEncoder(
            tuple(own.encoder for own in every),
            self.fixed_order,
            self.fingerprints,
            {number: width * length for number, length in self.lengths.items()},
        )
        only = set(self.lengths) if self.is_part else None
        return self.passes.scan(self.view, partial(_observe, task), merge, encoder, only)


def each_added(first: list[Any], second: list[Any]) -> list[Any]:
    return [ours + theirs for ours, theirs in zip(first, second, strict=True)]


@dataclass(frozen=True)
class _CheckedEncoder:
    """From a partition to its number and its observations under each encoder, if it has not changed."""

    encoders: tuple[ObservationEncoder, ...]
    fixed_order: bool
    fingerprints: Mapping[int, Fingerprint] = field(compare=False)
    sizes: Mapping[int, int] = field(compare=False)

    def __call__(self, part: Partition) -> tuple[int, list[Observations]] | None:
        request, expected = self.encoders[0].request, self.fingerprints.get(part.number)
        responses = part.checked(request)[1] if len(part.excerpt) else None
        if responses is None or not responses.rows.size:
            if expected is not None:
                raise _changed()
            return None
        if expected is None or responses.observations.n != expected.n:
            raise _changed()
        found = [encoder.observations(responses) for encoder in self.encoders]
        if not self.fixed_order:
            return part.number, list(map(_detached, found))
        # No order can be fixed for rows that move between partitions, so those are looked for too.
        if fingerprint_rows(responses) != expected:
            raise _changed()
        return part.number, [rows.take(part.fixed_order(request)) for rows in found]


def _observe(task: Callable[..., Any], encoded: tuple[int, list[Observations]] | None) -> Any:
    return None if encoded is None else task(encoded[0], *encoded[1])


def _arrays(rows: Observations) -> dict[str, Any]:
    return {name: value for name, value in vars(rows).items() if isinstance(value, np.ndarray)}


def _bytes_per_row(rows: Observations) -> int:
    """With one array to spare, for an option that says nothing in these rows and something in others."""
    designs = sum(len(design.stored()) + design.has_intercept for design in rows.designs.values())
    return 8 * (len(_arrays(rows)) + designs + 1)


def _detached(rows: Observations) -> Observations:
    """A column that is a view would keep the whole of a pandas partition in memory."""
    return replace(rows, **{name: own.copy() for name, own in _arrays(rows).items() if own.base is not None})


def _changed() -> InputError:
    return InputError(
        "The table has changed since it was first read. A partitioned table is read more than once, so "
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
