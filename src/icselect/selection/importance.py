"""A term's importance: the summed weights of the models that hold it (Burnham and Anderson, 2002)."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from icselect.arrays import Floats


def summed(weights: Floats, held: Sequence[Sequence[int]], terms: int) -> Floats:
    """For each term, the sum of `weights` over the models whose `held` places name it."""
    places = np.fromiter(chain.from_iterable(held), dtype=np.intp)
    return np.bincount(places, np.repeat(weights, list(map(len, held))), terms).astype(float)
