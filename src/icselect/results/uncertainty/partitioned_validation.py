"""Cross-validation of a partitioned table, from which only sums come back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.arguments import whole
from icselect.arrays import Ints
from icselect.data.partitions.whole import needs_memory
from icselect.results.uncertainty.cross_validation import FOLDS, Validation
from icselect.selection import wording
from icselect.selection.resampling.panel import Panel
from icselect.selection.resampling.partitioned import cross_validate

if TYPE_CHECKING:
    import pandas as pd

    from icselect.results.fit import Fit

_FOLDS = limits.Limit(100, "folds on a partitioned table")


def validate_in_partitions(
    fits: Sequence[Fit], folds: int | str | None, seed: int, groups: Any
) -> Validation:
    if groups is not None or isinstance(folds, str):
        raise needs_memory("Leaving out groups or single rows", "Give a number of `folds` alone.")
    count = FOLDS if folds is None else whole("folds", folds, least=2)
    _FOLDS.check(count)
    fitted = [fit for fit in fits if fit.status != "failed"]
    panel = Panel.of(fitted, sampled=True)
    details = {"folds": count, "unit": "observation", "seed": seed}
    return _Summed(
        fits, fitted, panel, cross_validate(panel, count, seed), None, f"in {count:,} folds", details
    )


class _Summed(Validation):
    def pointwise(self) -> pd.DataFrame:
        raise needs_memory("Each row's score")

    def _left_out(self, impossible: dict[str, Ints]) -> list[str]:
        said = []
        if names := [self.panel.names[model] for model in np.flatnonzero(self.found.totals == -np.inf)]:
            said.append(
                f"A held-out row has no probability under {wording.listed(names)}, whose score is -inf."
            )
        if self.found.unseen:
            unseen = wording.counted(self.found.unseen, "observation")
            said.append(f"Left out for all models, as a level was unseen in training: {unseen}.")
        return said
