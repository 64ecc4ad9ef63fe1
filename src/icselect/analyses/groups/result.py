"""The fit whose groups are shown."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from icselect.output.plots.panels import NothingToPlot

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit


def leading_mixed_fit(fits: Sequence[Fit]) -> Fit:
    for fit in fits:
        if fit.has_effects and fit.status != "failed":
            return fit
    raise NothingToPlot("No fitted model has random effects. Add a term such as (1 | g) to the formula.")
