"""ĉ for QAIC: Pearson's chi-square over its degrees of freedom (Burnham and Anderson 2002, section 2.5)."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Floats
from icselect.data.effects import no_effects_for
from icselect.data.observations import Observations
from icselect.errors import InputError
from icselect.families.distributions.distribution import Distribution
from icselect.fitting import Point

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit


def pearson_c_hat(fit: Fit) -> float:
    if not fit.has_rows:
        raise InputError(f"QAIC needs `c_hat` here, since {fit.name} has no rows to estimate it from.")
    if fit.has_effects:
        raise no_effects_for("Pearson's c-hat", "Give `c_hat`, or add an effect with a group for each row.")
    estimate, rows = fit.estimate, fit.dataset.outline(fit.model)
    if not (rows.support.of_counts or rows.support.of_trials) or rows.upper is not None:
        raise InputError(
            "Pearson's c-hat is for counts and successes that are known exactly. Give `c_hat`, or leave out "
            "`criterion`: by default the evidence is adjusted wherever it needs to be."
        )
    assert estimate.point is not None
    chi_square, count = estimate.total(partial(_pearson, estimate.point))
    if round(count) <= fit.k:
        raise InputError(
            f"{fit.name} leaves no degrees of freedom from which to estimate c-hat. Give `c_hat`."
        )
    return float(chi_square / (count - fit.k))


@np.errstate(all="ignore")
def _pearson(point: Point, block: int, rows: Observations) -> Floats:
    distribution = Distribution(point.layout.family, point.layout.predictors(point.vector[None], rows))
    if rows.zero_truncated:
        distribution = distribution.window(0.0, None)
    squares = np.nan_to_num((rows.y - distribution.mean()) ** 2 / distribution.var())  # 0 / 0 where separated
    return np.array([np.sum(squares * rows.row_weights), rows.row_weights.sum()])
