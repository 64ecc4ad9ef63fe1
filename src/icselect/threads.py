"""The use of several cores, in ways that cannot change a result."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from icselect.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 4  # beyond that they only queue for the interpreter
_lock = threading.Lock()
_holders: list[Any] = []  # the first restores the limit that the program had
_this_thread = threading.local()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS threads reorder sums, and after each product they spin for a while on cores that we need."""
    with _lock:
        _holders.append(None if _holders else _controller().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if (limiter := _holders.pop()) is not None:
                limiter.restore_original_limits()


@cache
def _pool() -> ThreadPoolExecutor:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    count = min(cores or 1, _MOST_THREADS)
    return ThreadPoolExecutor(count, initializer=setattr, initargs=(_this_thread, "pooled", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits the pool but not its threads


@cache
def _process_of_polars() -> int:
    return os.getpid()


def require_polars_threads() -> None:
    """Call before using polars. A forked child has its pool without the threads, and would hang."""
    if _process_of_polars() != os.getpid():
        raise InputError(
            "Files and text cannot be read in a process that was forked after its parent read some. Start "
            'the workers with multiprocessing.get_context("spawn").'
        )


@contextmanager
def on_one_core() -> Iterator[None]:
    """For a task of someone else's pool, such as Dask's, whose other tasks have the other cores."""
    before, _this_thread.pooled = getattr(_this_thread, "pooled", False), True
    try:
        with single_threaded_blas():
            yield
    finally:
        _this_thread.pooled = before


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` over the cores, in order. Inside a task it runs in place, since the cores are already busy."""
    if getattr(_this_thread, "pooled", False):
        yield from map(function, items)
        return
    with single_threaded_blas():
        yield from _pool().map(function, items)


def in_background(job: Callable[[], Result]) -> Future[Result]:
    """Start `job` on another core, or do it now where the cores are already busy."""
    if not getattr(_this_thread, "pooled", False):
        return _pool().submit(job)
    done = Future[Result]()
    done.set_result(job())
    return done
