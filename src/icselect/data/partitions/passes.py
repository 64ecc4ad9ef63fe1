"""Passes over the partitions. Workers run a task on each and merge what they find, so little comes back.

Jobs that run `together` share their passes: one starts when each of them is waiting for one. Until the last
of them ends, Dask keeps as many encoded partitions as there is room for, which later passes need not read.
"""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, TypeVar

from icselect.data.partitions.cluster import extra
from icselect.data.partitions.partition import View
from icselect.data.partitions.scans import (
    Fault,
    PartitionEncoder,
    PassWork,
    ScanTask,
    merge_found,
    refusal,
    visit_partition,
)
from icselect.data.partitions.sources import PartitionSource
from icselect.data.partitions.store import PartitionStore
from icselect.errors import Error
from icselect.pieces import pieces

Found = TypeVar("Found")

_FAN_IN = 4
_MOST_JOBS = 128


class Passes:
    def __init__(self, partitions: PartitionSource) -> None:
        self.partitions = partitions
        self.count = 0
        self._lock = threading.Lock()
        self._running = 1  # jobs
        self._waiting: list[tuple[ScanTask, Future[Any]]] = []
        self._abandoned = threading.Event()
        self._store = PartitionStore()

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
        scan, answer = ScanTask(view, task, merge, encoder, only), Future[Any]()
        with self._lock:
            self._waiting.append((scan, answer))
            self._pass_if_all_wait()
        found = answer.result()
        if isinstance(found, Fault):
            raise refusal(scan, found)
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
            found = self._pass(PassWork(self.partitions.names, [scan for scan, _ in waiting]))
        except BaseException as error:  # every job that shared the pass must hear of it
            for _, answer in waiting:
                answer.set_exception(error)
        else:
            for (_, answer), own in zip(waiting, found, strict=True):
                answer.set_result(own)

    def _pass(self, work: PassWork) -> list[Any]:
        delayed = extra("dask").delayed
        shared, visit, merge = delayed(work, traverse=False), delayed(visit_partition), delayed(merge_found)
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
