"""Whether one model's random effects are among another's."""

from __future__ import annotations

import numpy as np

from icselect.data.effects import Grouping, RandomEffects, is_nested

_SPANNED = 1e-7  # a residual or a share this small is rounding


def added_variances(larger: RandomEffects | None, smaller: RandomEffects | None) -> int | None:
    """How many of the larger model's variances are zero in the smaller. None if that is not inside it."""
    ours, theirs = list(larger or ()), list(smaller or ())
    if not all(any(_holds(wide, own) for wide in ours) for own in theirs):
        return None
    return sum(own.dimension for own in ours) - sum(own.dimension for own in theirs)


def _holds(wide: Grouping, narrow: Grouping) -> bool:
    """They divide the rows alike, and each set of correlated effects is made of one of the wider model's."""
    if not (is_nested(wide.codes, narrow.codes) and is_nested(narrow.codes, wide.codes)):
        return False

    def spans(block: range, own: range) -> bool:
        columns, wanted = wide.values[block].T, narrow.values[own].T
        left = wanted - columns @ np.linalg.lstsq(columns, wanted)[0]
        return bool(np.linalg.norm(left) <= _SPANNED * np.linalg.norm(wanted))

    return all(any(spans(block, own) for block in wide.blocks) for own in narrow.blocks)
