"""Simulations in batches of a bounded size. Each batch has its own seed, so threads change no result."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np

from icselect.pieces import pieces
from icselect.selection.resampling.batches import generator
from icselect.threads import in_parallel

T = TypeVar("T")


class once(Generic[T]):
    """A cached property with no lock. Before Python 3.12 the library's makes all instances queue for one."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute

    def __get__(self, instance: object, owner: type) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        vars(instance)[self.compute.__name__] = value = self.compute(instance)
        return value


def in_batches(
    work: Callable[[np.random.Generator, int], T], total: int, size: int, seed: int, *, threaded: bool
) -> Iterator[tuple[int, T]]:
    """`work(rng, count)` for batches of `size` that add up to `total`, each with its count, in order."""
    counts = [piece.stop - piece.start for piece in pieces(total, size)]

    def run(batch: int) -> tuple[int, T]:
        return counts[batch], work(generator(seed, batch), counts[batch])

    yield from (in_parallel if threaded else map)(run, range(len(counts)))


def p_value(observed: float, simulated: np.ndarray, tolerance: float) -> float:
    """The share of data sets, the real one included, that reach `observed` (Davison and Hinkley 1997)."""
    return (1 + int(np.count_nonzero(simulated >= observed - tolerance))) / (1 + len(simulated))
