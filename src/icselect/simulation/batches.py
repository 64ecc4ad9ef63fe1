"""Long jobs, cut into batches that depend on nothing but their seed and their place."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from icselect.arrays import Floats
from icselect.pieces import pieces
from icselect.progress import track
from icselect.threads import in_parallel, single_threaded_blas

Found = TypeVar("Found")


def run_batches(
    description: str, work: Callable[[range], Found], count: int, size: int, threaded: bool = True
) -> list[Found]:
    """`work` on each stretch of `size` among `count` problems."""
    found = []
    with track(description, total=count) as advance:
        for batch, result in _each_batch(work, count, size, threaded):
            found.append(result)
            advance(len(batch))
    return found


def simulate_batches(
    work: Callable[[np.random.Generator, int], Floats],
    count: int,
    size: int,
    seed: int,
    advance: Callable[[float], None],
    threaded: bool = True,
) -> Floats:
    """`work(rng, samples)` gives a column for each sample. Each batch has a stream of its own."""

    def seeded(batch: range) -> Floats:
        return work(generator(seed, batch.start // size), len(batch))

    parts = []
    for batch, part in _each_batch(seeded, count, size, threaded):
        parts.append(part)
        advance(len(batch))
    return np.hstack(parts)


def _each_batch(
    work: Callable[[range], Found], count: int, size: int, threaded: bool
) -> Iterator[tuple[range, Found]]:
    batches = [range(count)[piece] for piece in pieces(count, size)]
    with single_threaded_blas():
        # A lone batch leaves the cores to the solver, which can share out its rows.
        results = (in_parallel if threaded and count > size else map)(work, batches)
        yield from zip(batches, results, strict=True)


def generator(seed: int, *place: int) -> np.random.Generator:
    """A stream of its own for each place in a job."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))
