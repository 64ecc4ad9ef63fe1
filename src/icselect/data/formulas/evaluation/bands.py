"""Bands of a numeric covariate, for `cut` in a formula."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from icselect.data.formulas.evaluation.values import Labels, members, numbers
from icselect.data.table import Factor


def cut(
    x: Any,
    breaks: Any = None,
    labels: Any = None,
    right: bool = True,
    *,
    include_lowest: bool = False,
    bins: Any = None,
    ordered_result: bool = True,
) -> Labels:
    """The band of each value: (a, b], as in R and pandas, or [a, b) where `right` is false.

    `include_lowest` closes the one outer band that is open. `bins` is pandas' name for `breaks`. Bands are
    always ordered.
    """
    values, edges = numbers(x), numbers(bins if breaks is None else breaks)
    # A number of bands would make them depend on which rows are present.
    if edges.ndim != 1 or len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ValueError("give the edges of the bands in rising order, such as [17, 25, 65, inf]")
    if labels is False:
        raise ValueError("for the number of each band, from 1, write as.numeric(cut(...))")
    opening, closing = "(]" if right else "[)"

    def band(low: float, high: float) -> str:
        first = "[" if include_lowest and low == edges[0] else opening
        last = "]" if include_lowest and high == edges[-1] else closing
        return f"{first}{low:.15g}, {high:.15g}{last}"

    bands = [band(*ends) for ends in pairwise(edges)]
    names = tuple(bands if labels is None else members(labels))
    if not len(bands) == len(names) == len(set(names)):
        raise ValueError(f"its {len(bands)} bands need as many different labels")
    codes = np.searchsorted(edges, values, side="left" if right else "right") - 1
    if include_lowest:
        codes = np.where(values == edges[0], 0, np.where(values == edges[-1], len(bands) - 1, codes))
    missing = np.isnan(values)
    if (outside := ((codes < 0) | (codes == len(bands))) & ~missing).any():
        raise ValueError(
            f"{values[outside][0]:.15g} is outside the bands, which cover {band(edges[0], edges[-1])}. "
            "The outer edges may be -inf and inf, and include_lowest=True closes the open one"
        )
    return Labels(Factor(np.where(missing, -1, codes), names, order=names))
