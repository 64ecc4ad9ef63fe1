"""The means of a search's many models, in batches, from the coefficients that it has already found."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arrays import Floats
from icselect.families.distributions.distribution import Distribution
from icselect.pieces import pieces
from icselect.ranking.fits.categories import categories_of
from icselect.ranking.fits.predictions import mean_under
from icselect.search.reuse import shared_design

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates

_CELLS = 1 << 16  # models × rows at once


def stored_means(
    candidates: Candidates, weights: Mapping[str, float], data: Any
) -> Iterator[tuple[list[str], float, Floats]]:
    """For each batch: its models, their total weight, and their average for each row. Some may be in none."""
    shared = shared_design(
        candidates.fits, [at for at, name in enumerate(candidates.names) if name in weights]
    )
    if shared is None or categories_of(candidates.best):
        return
    rows = shared.model.observations if data is None else shared.model.encode(data)
    mean = mean_under(candidates.best)
    for group in (own for own in shared.groups if own.layout.family.ground_up):
        for some in pieces(len(group.positions), max(_CELLS // max(len(rows), 1), 1)):
            names = [candidates.names[at] for at in group.positions[some].tolist()]
            shares = np.array([weights[name] for name in names])
            means = mean(
                Distribution(group.layout.family, group.layout.predictors(group.vectors[some], rows))
            )
            yield names, shares.sum(), shares @ np.broadcast_to(means, (len(names), len(rows))) / shares.sum()
