"""Passes over the partitions. Workers run a task on each and merge what they find, so little comes back.

Jobs that run `together` share their passes: one starts when each of them is waiting for one. Until the last
of them ends, Dask keeps as many encoded partitions as there is room for, which later passes need not read.
"""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, TypeVar

import numpy as np

from icselect.data.partitions.cluster import extra, reuse_freed_memory, room_to_keep
from icselect.data.partitions.excerpt import Excerpt
from icselect.data.partitions.partition import Partition, View
from icselect.data.partitions.sources import PartitionSource, excerpt_of
from icselect.errors import Error, InputError
from icselect.pieces import pieces
from icselect.threads import on_one_core

Found = TypeVar("Found")

_FAN_IN = 4
_MOST_JOBS = 128
_FAULTY_ROWS = 100_000


class PartitionEncoder(Protocol):
    """The first step of a task, whose result later passes can use again. Equal ones encode alike."""

    @property
    def sizes(self) -> Mapping[int, int]:
        """The most bytes that it makes of each partition."""

    def __call__(self, part: Partition) -> Any: ...


@dataclass(frozen=True)
class _ScanTask:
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
class _Fault:
    """A partition's refusal, with the rows that it names."""

    message: str
    rows: Excerpt
    count: int

    def __add__(self, other: _Fault) -> _Fault:
        rows = self.rows + other.rows
        first = other if other.count and not self.count else self
        return _Fault(first.message, rows.take(np.arange(len(rows))[:_FAULTY_ROWS]), self.count + other.count)


class _Work:
    """One pass's scans. It is no dataclass, so that Dask sends it as it is."""

    def __init__(self, names: tuple[str, ...], scans: Sequence[_ScanTask]) -> None:
        self.names, self.scans = names, scans
        self.columns = list(dict.fromkeys(name for scan in scans for name in scan.view.columns))


class _KeptPartition:
    """One partition as several encoders left it. Dask reads its size, to spill it if memory runs short."""

    def __init__(self, results: list[Any], size: int) -> None:
        self.results, self.size = results, size

    def __sizeof__(self) -> int:
        return self.size


class _Store:
    """The encoded partitions that Dask holds for us. They are freed with this."""

    def __init__(self) -> None:
        self.users = 0
        self._size = 0
        # By view, encoder and partition: Dask's handle on what is kept, and the place among its results.
        self._held: dict[tuple[View, PartitionEncoder | None, int], tuple[Any, int]] = {}

    def get(self, scan: _ScanTask, number: int) -> tuple[Any, int] | None:
        return self._held.get((scan.view, scan.encoder, number))

    def fill(self, work: _Work, shared: Any, unread: Sequence[Any]) -> None:
        """Encode and keep the partitions that this pass visits, while there is room."""
        dask, lacking = extra("dask"), []
        for number in range(len(unread)):
            places = {
                (scan.view, scan.encoder): place
                for place, scan in enumerate(work.scans)
                if scan.encoder is not None and scan.visits(number) and self.get(scan, number) is None
            }
            if places:
                lacking.append((number, places, sum(own.sizes.get(number, 0) for _, own in places)))
        if not lacking:
            return
        room, chosen = room_to_keep(self._size + sum(size for *_, size in lacking)), []
        for number, places, size in lacking:
            if 0 < size <= room - self._size:
                self._size += size
                encoded = dask.delayed(_encode)(shared, unread[number], number, list(places.values()), size)
                chosen.append((number, places, encoded))
        handles = dask.persist(*(encoded for *_, encoded in chosen)) if chosen else ()
        for (number, places, _), handle in zip(chosen, handles, strict=True):
            self._held |= {(*key, number): (handle, place) for place, key in enumerate(places)}

    def clear(self) -> None:
        self._size, self._held = 0, {}


class Passes:
    def __init__(self, partitions: PartitionSource) -> None:
        self.partitions = partitions
        self.count = 0
        self._lock = threading.Lock()
        self._running = 1  # jobs
        self._waiting: list[tuple[_ScanTask, Future[Any]]] = []
        self._abandoned = threading.Event()
        self._store = _Store()

    def __reduce__(self) -> Any:
        return Passes, (self.partitions,)

    def scan(
        self,
        view: View,
        task: Callable[[Any], Found | None],
        merge: Callable[[Found, Found], Found] = operator.add,
        encoder: PartitionEncoder | None = None,
        only: Collection[int] | None = None,
    ) -> Found:
        """`task` on each partition, or on what `encoder` makes of it, merged in their order.

        A task may give None, for nothing. `only` has the partitions' numbers, where some will do.
        """
        scan, answer = _ScanTask(view, task, merge, encoder, only), Future[Any]()
        with self._lock:
            self._waiting.append((scan, answer))
            self._pass_if_all_wait()
        found = answer.result()
        if isinstance(found, _Fault):
            raise _refusal(scan, found)
        return found

    def together(self, jobs: Sequence[Callable[[], Found]]) -> list[Found]:
        found = []
        for some in pieces(len(jobs), _MOST_JOBS):
            with self._keeping():
                found += [jobs[0]()] if len(jobs) == 1 else self._in_step(jobs[some])
        return found

    @contextmanager
    def _keeping(self) -> Iterator[None]:
        with self._lock:
            self._store.users += 1
        try:
            yield
        finally:
            with self._lock:
                self._store.users -= 1
                if not self._store.users:
                    self._store.clear()

    def _in_step(self, jobs: Sequence[Callable[[], Found]]) -> list[Found]:
        answers = [Future[Found]() for _ in jobs]
        left = len(jobs)

        def run(job: Callable[[], Found], answer: Future[Found]) -> None:
            nonlocal left
            try:
                answer.set_result(job())
            except BaseException as error:  # it is raised again in the caller's thread
                answer.set_exception(error)
            with self._lock:
                left -= 1
                if left:  # the last to finish gives its place back to the caller
                    self._running -= 1
                    self._pass_if_all_wait()
                else:
                    self._abandoned.clear()

        threads = [
            threading.Thread(target=copy_context().run, args=(run, *pair), daemon=True)
            for pair in zip(jobs, answers, strict=True)
        ]
        with self._lock:
            self._running += len(jobs) - 1
        for thread in threads:
            thread.start()
        try:
            for thread in threads:
                thread.join()
        except KeyboardInterrupt:
            self._abandoned.set()
            raise
        return [answer.result() for answer in answers]

    def _pass_if_all_wait(self) -> None:
        if len(self._waiting) < self._running:
            return
        waiting, self._waiting = self._waiting, []
        try:
            if self._abandoned.is_set():
                raise Error("The work was interrupted.")
            found = self._pass(_Work(self.partitions.names, [scan for scan, _ in waiting]))
        except BaseException as error:  # every job that shared the pass must hear of it
            for _, answer in waiting:
                answer.set_exception(error)
        else:
            for (_, answer), own in zip(waiting, found, strict=True):
                answer.set_result(own)

    def _pass(self, work: _Work) -> list[Any]:
        delayed = extra("dask").delayed
        shared, visit, merge = delayed(work, traverse=False), delayed(_visit), delayed(_merge)
        unread, level = self.partitions.pieces(work.columns), []
        if self._store.users:
            self._store.fill(work, shared, unread)
        for number, piece in enumerate(unread):
            held = {
                at: self._store.get(scan, number) for at, scan in enumerate(work.scans) if scan.visits(number)
            }
            level.append(visit(shared, piece if None in held.values() else None, number, held))
        # A fixed tree, so that the order of summation does not depend on the workers.
        while len(level) > 1:
            level = [merge(shared, *level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)]
        self.count += 1
        return level[0].compute()


@contextmanager
def _on_a_worker() -> Iterator[None]:
    reuse_freed_memory()
    with on_one_core(), np.errstate(all="ignore"):
        yield


def _opened(work: _Work, piece: Any, number: int) -> dict[View | None, Partition]:
    return {None: Partition(number, excerpt_of(piece, number, work.names, work.columns), View((), None))}


@_on_a_worker()
def _encode(work: _Work, piece: Any, number: int, places: list[int], size: int) -> _KeptPartition:
    parts, scans = _opened(work, piece, number), [work.scans[place] for place in places]
    return _KeptPartition(
        [_attempt(scan.encoder, scan.view.part(parts)) for scan in scans if scan.encoder], size
    )


@_on_a_worker()
def _visit(
    work: _Work, piece: Any, number: int, held: dict[int, tuple[_KeptPartition, int] | None]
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
        return encoded if isinstance(encoded, _Fault) else task(encoded)
    except InputError as error:
        return _Fault(str(error), Excerpt.of_no_rows(()), 0)


def _attempt(task: Callable[[Partition], Any], part: Partition) -> Any:
    cells = part.cells
    cells.named = None
    try:
        return task(part)
    except InputError as error:
        named = np.empty(0, dtype=np.intp) if cells.named is None else cells.named
        return _Fault(str(error), cells.take(named[:_FAULTY_ROWS]), len(named))


@np.errstate(all="ignore")
def _merge(work: _Work, *lists: list[Any]) -> list[Any]:
    merged = []
    for scan, found in zip(work.scans, zip(*lists, strict=True), strict=True):
        faults = [own for own in found if isinstance(own, _Fault)]
        present = faults or [own for own in found if own is not None]
        merged.append(reduce(operator.add if faults else scan.merge, present) if present else None)
    return merged


@np.errstate(all="ignore")
def _refusal(scan: _ScanTask, fault: _Fault) -> InputError:
    """The faulty rows of all the partitions are refused again as one table, which names and counts them."""
    again = _attempt(scan.run, Partition(0, fault.rows, scan.view)) if fault.count else None
    message = again.message if isinstance(again, _Fault) and again.count else fault.message
    if fault.count > len(fault.rows):
        message += f" Only the first {len(fault.rows):,} of {fault.count:,} faulty rows were examined."
    return InputError(message)
