"""How many fits a search may make by default: about a minute's worth, reckoned from the problem's size.

It counts fits and not seconds, so that the same call gives the same result on any machine.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from icselect import limits
from icselect.search.best.bounds import Bounds

_MICROSECONDS = 60e6
_LEAST = 5_000  # however large the data, a dozen terms can then be searched to the end


def default_budget(families: Sequence[Bounds]) -> int:
    fits = _MICROSECONDS / np.mean([bounds.cost for bounds in families] or [1.0])
    digit = 10 ** int(np.log10(max(fits, 1.0)))
    return int(np.clip(round(fits / digit) * digit, _LEAST, limits.MODELS.most))
