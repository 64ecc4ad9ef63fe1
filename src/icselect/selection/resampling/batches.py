"""Long jobs, cut into batches that depend on nothing but their seed and their place."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from icselect.pieces import pieces
from icselect.progress import track
from icselect.threads import in_parallel, single_threaded_blas

Found = TypeVar("Found")


def run_batches(description: str, work: Callable[[range], Found], count: int, size: int) -> list[Found]:
    """`work` on each stretch of `size` among `count` problems. It is pure, and can be pickled."""
    batches, found = [range(count)[piece] for piece in pieces(count, size)], []
    with track(description, total=count) as advance, single_threaded_blas():
        # A lone batch leaves the cores to the solver, which can share out its rows.
        for batch, result in zip(batches, (in_parallel if count > size else map)(work, batches), strict=True):
            found.append(result)
            advance(len(batch))
    return found


def generator(seed: int, *place: int) -> np.random.Generator:
    """A stream of its own for each place in a job."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))
