"""What a pass asks of each partition, and what a worker does to answer it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol

import numpy as np

from icselect.data.partitions.cluster import reuse_freed_memory
from icselect.data.partitions.excerpt import Excerpt
from icselect.data.partitions.partition import Partition, View
from icselect.data.partitions.sources import excerpt_of
from icselect.errors import InputError
from icselect.threads import on_one_core

_FAULTY_ROWS = 100_000


class PartitionEncoder(Protocol):
    """The first step of a task, whose result later passes can use again. Equal ones encode alike."""

    @property
    def sizes(self) -> Mapping[int, int]:
        """The most bytes that it makes of each partition."""

    def __call__(self, part: Partition) -> Any: ...


@dataclass(frozen=True)
class ScanTask:
    view: View
    task: Callable[[Any], Any]
    merge: Callable[[Any, Any], Any]
    encoder: PartitionEncoder | None = None  # if there is one, `task` gets its result
    only: Collection[int] | None = None  # the partitions to visit, if not all

    def visits(self, number: int) -> bool:
        return self.only is None or number in self.only

    def run(self, part: Partition) -> Any:
        return self.task(part if self.encoder is None else self.encoder(part))


@dataclass(frozen=True)
class Fault:
    """A partition's refusal, with the rows that it names."""

    message: str
    rows: Excerpt
    count: int

    def __add__(self, other: Fault) -> Fault:
        rows = self.rows + other.rows
        first = other if other.count and not self.count else self
        return Fault(first.message, rows.take(np.arange(len(rows))[:_FAULTY_ROWS]), self.count + other.count)


class PassWork:
    """One pass's scans. It is no dataclass, so that Dask sends it as it is."""

    def __init__(self, names: tuple[str, ...], scans: Sequence[ScanTask]) -> None:
        self.names, self.scans = names, scans
        self.columns = list(dict.fromkeys(name for scan in scans for name in scan.view.columns))


class KeptPartition:
    """One partition as several encoders left it. Dask reads its size, to spill it if memory runs short."""

    def __init__(self, results: list[Any], size: int) -> None:
        self.results, self.size = results, size

    def __sizeof__(self) -> int:
        return self.size


@contextmanager
def _on_a_worker() -> Iterator[None]:
    reuse_freed_memory()
    with on_one_core(), np.errstate(all="ignore"):
        yield


def _opened(work: PassWork, piece: Any, number: int) -> dict[View | None, Partition]:
    return {None: Partition(number, excerpt_of(piece, number, work.names, work.columns), View((), None))}


@_on_a_worker()
def encode_partition(work: PassWork, piece: Any, number: int, places: list[int], size: int) -> KeptPartition:
    parts, scans = _opened(work, piece, number), [work.scans[place] for place in places]
    return KeptPartition(
        [_attempt(scan.encoder, scan.view.part(parts)) for scan in scans if scan.encoder], size
    )


@_on_a_worker()
def visit_partition(
    work: PassWork, piece: Any, number: int, held: dict[int, tuple[KeptPartition, int] | None]
) -> list[Any]:
    """`held` lists the scans that visit this partition, each with its encoding if that was kept."""
    parts = {} if piece is None else _opened(work, piece, number)
    found: list[Any] = [None] * len(work.scans)
    for place, kept in held.items():
        scan = work.scans[place]
        if kept is None:
            found[place] = _attempt(scan.run, scan.view.part(parts))
        else:
            found[place] = _attempt_on_encoded(scan.task, kept[0].results[kept[1]])
    return found


def _attempt_on_encoded(task: Callable[[Any], Any], encoded: Any) -> Any:
    try:
        return encoded if isinstance(encoded, Fault) else task(encoded)
    except InputError as error:
        return Fault(str(error), Excerpt.of_no_rows(()), 0)


def _attempt(task: Callable[[Partition], Any], part: Partition) -> Any:
    cells = part.cells
    cells.named = None
    try:
        return task(part)
    except InputError as error:
        named = np.empty(0, dtype=np.intp) if cells.named is None else cells.named
        return Fault(str(error), cells.take(named[:_FAULTY_ROWS]), len(named))


@np.errstate(all="ignore")
def merge_found(work: PassWork, *lists: list[Any]) -> list[Any]:
    merged = []
    for scan, found in zip(work.scans, zip(*lists, strict=True), strict=True):
        faults = [own for own in found if isinstance(own, Fault)]
        present = faults or [own for own in found if own is not None]
        merged.append(reduce(operator.add if faults else scan.merge, present) if present else None)
    return merged


@np.errstate(all="ignore")
def refusal(scan: ScanTask, fault: Fault) -> InputError:
    """The faulty rows of all the partitions are refused again as one table, which names and counts them."""
    again = _attempt(scan.run, Partition(0, fault.rows, scan.view)) if fault.count else None
    message = again.message if isinstance(again, Fault) and again.count else fault.message
    if fault.count > len(fault.rows):
        message += f" Only the first {len(fault.rows):,} of {fault.count:,} faulty rows were examined."
    return InputError(message)
