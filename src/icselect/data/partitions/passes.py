"""Passes over the partitions. Workers run a task on each and merge what they find, so little comes back.

Jobs that run `together` share their passes: one starts when each of them is waiting for one.
"""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from icselect.data.partitions.cluster import extra, reuse_freed_memory
from icselect.data.partitions.excerpt import Excerpt
from icselect.data.partitions.partition import Partition, View
from icselect.data.partitions.sources import PartitionSource, excerpt_of
from icselect.errors import Error, InputError
from icselect.threads import on_one_core

Found = TypeVar("Found")

_FAN_IN = 4
_MOST_JOBS = 128
_FAULTY_ROWS = 100_000


@dataclass(frozen=True)
class _ScanTask:
    view: View
    task: Callable[[Partition], Any]
    merge: Callable[[Any, Any], Any]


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


class Passes:
    def __init__(self, partitions: PartitionSource) -> None:
        self.partitions = partitions
        self.count = 0
        self._lock = threading.Lock()
        self._running = 1  # jobs
        self._waiting: list[tuple[_ScanTask, Future[Any]]] = []
        self._abandoned = threading.Event()

    def __reduce__(self) -> Any:
        return Passes, (self.partitions,)

    def scan(
        self,
        view: View,
        task: Callable[[Partition], Found | None],
        merge: Callable[[Found, Found], Found] = operator.add,
    ) -> Found:
        """`task` on each partition, merged in their order. A task may give None, for nothing."""
        scan, answer = _ScanTask(view, task, merge), Future[Any]()
        with self._lock:
            self._waiting.append((scan, answer))
            self._pass_if_all_wait()
        found = answer.result()
        if isinstance(found, _Fault):
            raise _refusal(scan, found)
        return found

    def together(self, jobs: Sequence[Callable[[], Found]]) -> list[Found]:
        if len(jobs) == 1:
            return [jobs[0]()]
        batches = (jobs[start : start + _MOST_JOBS] for start in range(0, len(jobs), _MOST_JOBS))
        return [found for batch in batches for found in self._in_step(batch)]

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
        pieces = self.partitions.pieces(work.columns)
        level = [visit(shared, piece, number) for number, piece in enumerate(pieces)]
        # A fixed tree, so that the order of summation does not depend on the workers.
        while len(level) > 1:
            level = [merge(shared, *level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)]
        self.count += 1
        return level[0].compute()


def _visit(work: _Work, piece: Any, number: int) -> list[Any]:
    reuse_freed_memory()
    whole = excerpt_of(piece, number, work.names, work.columns)
    parts: dict[View | None, Partition] = {None: Partition(number, whole, View((), None))}
    with on_one_core(), np.errstate(all="ignore"):
        return [_attempt(scan, scan.view.part(parts)) for scan in work.scans]


def _attempt(scan: _ScanTask, part: Partition) -> Any:
    cells = part.cells
    cells.named = None
    try:
        return scan.task(part)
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
    again = _attempt(scan, Partition(0, fault.rows, scan.view)) if fault.count else None
    message = again.message if isinstance(again, _Fault) and again.count else fault.message
    if fault.count > len(fault.rows):
        message += f" Only the first {len(fault.rows):,} of {fault.count:,} faulty rows were examined."
    return InputError(message)
