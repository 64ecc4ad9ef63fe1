"""Bands of a numeric covariate, for `cut` in a formula."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from icselect.data.table import Factor


def cut(values: Any, breaks: Any, labels: Sequence[Any] | None = None, right: bool = True) -> Factor:
    """The band of each value: (a, b], as in R and pandas, or [a, b) where `right` is false."""
    values, edges = np.asarray(values, dtype=float), np.asarray(breaks, dtype=float)
    # A number of bands would make them depend on which rows are present.
    if edges.ndim != 1 or len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ValueError("give the edges of the bands in rising order, such as [17, 25, 65, inf]")
    form = "({:.15g}, {:.15g}]" if right else "[{:.15g}, {:.15g})"
    bands = [form.format(*ends) for ends in pairwise(edges)]
    names = bands if labels is None else list(labels)
    if not len(bands) == len(names) == len(set(names)):
        raise ValueError(f"its {len(bands)} bands need as many different labels")
    codes = np.searchsorted(edges, values, side="left" if right else "right") - 1
    if (outside := (codes < 0) | (codes == len(bands))).any():
        raise ValueError(
            f"{values[outside][0]:.15g} is outside the bands, which cover "
            f"{form.format(edges[0], edges[-1])}. The outer edges may be -inf and inf"
        )
    return Factor(codes, tuple(names)).take(slice(None))  # without the bands that are empty
