"""The predicted rates by which rows are sorted.

Short policies cost more for each year than long ones, and a two-part model or a hurdle learns that. It is not
known when a risk is priced, so it must earn no lift: every row is rated at one exposure.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.validation.recorded import Recorded, claims_in, exposure_of
from icselect.arrays import Floats
from icselect.data.formulas.frame import take_rows
from icselect.data.later_rows import under_model
from icselect.data.observations import Observations
from icselect.data.rows.responses import Responses

if TYPE_CHECKING:
    from icselect.data.model import Model
    from icselect.ranking.fits.fit import Fit


@np.errstate(all="ignore")
def rates_of(fit: Fit, responses: Responses, rows: Observations, expected: Floats) -> Floats:
    """`rows` are the responses under the fit's model, and `expected` their totals."""
    if rows.support.takes_exposure and rows.offset is not None and np.ptp(rows.offset) > 0:
        middle = int(np.argsort(rows.offset)[len(rows) // 2])
        rows = under_model(_with_exposure_of(middle, responses, fit.model), fit.model)
        expected = claims_in(rows) * Recorded.of(fit, replace(rows, upper=None, limit=None)).expected
    exposure = exposure_of(rows)
    return np.where(exposure > 0, expected / exposure, 0.0)


def _with_exposure_of(row: int, responses: Responses, model: Model) -> Responses:
    """A column that is among the formula's own terms is a rating factor, and keeps its values."""
    rows, plain, side = responses.rows, responses.observations, model.encoder.roles["location"].side
    same = np.full(rows.size, row)
    names = {rows.sources.get("exposure"), *(own.name for offset in side.offsets for own in offset.variables)}
    names -= {own.name for operand in side.operands for own in operand.variables}
    rows = replace(
        rows,
        values={name: own[same] if name == "exposure" else own for name, own in rows.values.items()},
        covariates={
            variable: take_rows(own, same) if variable.name in names else own
            for variable, own in rows.covariates.items()
        },
    )
    plain = replace(
        plain,
        offset=None if plain.offset is None else plain.offset[same],
        size=plain.size[same] if plain.size is not None and plain.support.of_totals else plain.size,
    )
    return replace(responses, rows=rows, observations=plain)
