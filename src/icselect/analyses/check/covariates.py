"""Whether a model's residuals vary with any covariate of the call, be it in the model or not.

Residuals are summed within each level or band, and the sums make a chi-square. Its variance is the model's or
the rows' own, whichever is larger, so that a wrong spread or dependence within clusters fails no covariate.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import special

from icselect.analyses.check.compute import Tested
from icselect.analyses.classes import Classes
from icselect.analyses.diagnostics.expected import Expected
from icselect.arrays import Floats, Ints
from icselect.data.dataset import Dataset
from icselect.data.request import LOG_EXPOSURE
from icselect.errors import InputError
from icselect.fitting import Estimate
from icselect.simulation.residuals import residual_sample
from icselect.simulation.scheme import ObservationScheme

PREFIX = "residuals_by_"
_ROWS_IN_BAND = 50
_BANDS = 3, 10
_LEAST_VARIANCE = 5.0  # of a class's sum; smaller classes are pooled, as expected counts below 5 are
_MOST_RESIDUALS = 200_000
_REFERENCE = (np.arange(999) + 0.5) / 999


def covariate_classes(dataset: Dataset) -> dict[str, Classes]:
    """Of every column on the right of any formula. There are none if the table has since been overwritten."""
    variables = [own for side in dataset.request.sides for own in side.variables if own != LOG_EXPOSURE]
    try:
        dataset.table.require_unchanged()
    except InputError:
        return {}
    table = dataset.table if dataset.kept is None else dataset.table.take(dataset.kept)
    bands, found = int(np.clip(dataset.n // _ROWS_IN_BAND, *_BANDS)), {}
    for variable in sorted(dict.fromkeys(variables), key=lambda own: not own.as_factor):
        if variable.name not in found:
            column = table.factor(variable.name) if variable.as_factor else table.column(variable.name)
            found[variable.name] = Classes.of(column, bands, dataset.given.weights)
    return {variable.name: found[variable.name] for variable in variables}


def covariate_tests(
    estimate: Estimate, scheme: ObservationScheme, covariates: Mapping[str, Classes], level: float, seed: int
) -> dict[str, Tested]:
    """`level` is shared among the covariates."""
    if (effects := scheme.rows.effects) is not None:
        # About new effects, a group's residuals would lean together. About its own, they err towards passing.
        scheme = replace(scheme, rows=replace(scheme.rows, effects=replace(effects, drawn_anew=False)))
    rows, found = scheme.rows, {}
    units = rows.cluster
    plain = rows.upper is None and rows.truncated_below is None and not rows.support.of_categories
    if rows.support.discrete and plain:  # a randomised residual would keep little of a rare event
        mean, variance = Expected(estimate, scheme, scheme).mean_and_variance
        places, residuals, weights = np.arange(len(rows)), rows.y - mean, rows.row_weights
    else:
        residuals, places = residual_sample(estimate, scheme, seed, _MOST_RESIDUALS)  # type: ignore[assignment]
        residuals = np.clip(np.nan_to_num(residuals), -8, 8)
        variance = np.ones(len(places))
        weights = rows.row_weights[places] if rows.weighted_sample else variance
    for name, classes in covariates.items():
        own = Classes(classes.codes[places], classes.labels)
        tested = _test(name, own, residuals, variance, weights, None if units is None else units[places])
        if tested is not None:
            found[PREFIX + name] = tested
    share = level / max(len(found), 1)
    return {name: tested.at_level(share) for name, tested in found.items()}


def _test(
    name: str, classes: Classes, residuals: Floats, variance: Floats, weights: Floats, units: Ints | None
) -> Tested | None:
    small = classes.sums(weights * variance) < _LEAST_VARIANCE
    pooled = np.where(small, len(small), np.arange(len(small)))
    classes = Classes(pooled[classes.codes], (*classes.labels, "the rarest"))
    expected = classes.sums(weights * variance)
    kept = np.flatnonzero(expected >= _LEAST_VARIANCE)
    if len(kept) < 2 or not np.isfinite(expected).all():
        return None
    residuals = residuals - variance * (weights @ residuals) / (weights @ variance)
    if units is None:
        seen = classes.sums(weights * residuals**2)
    else:
        cells, codes = np.unique(units.astype(np.int64) * len(expected) + classes.codes, return_inverse=True)
        seen = Classes(cells % len(expected), classes.labels).sums(
            np.bincount(codes, weights * residuals).astype(float) ** 2
        )
    z = classes.sums(weights * residuals)[kept] / np.sqrt(np.maximum(expected, seen)[kept])
    statistic, df = float(z @ z), len(kept) - 1
    low, high = special.chdtri(df, [0.975, 0.025]).tolist()
    highest, lowest = (classes.labels[kept[at]] for at in (np.argmax(z), np.argmin(z)))
    return Tested(
        f"chi-square of residuals by {name}",
        statistic,
        special.chdtri(df, _REFERENCE),
        low,
        high,
        float(special.chdtrc(df, statistic)),
        fails=False,
        relative=False,
        size=f"the model is most clearly too low at {highest}, and too high at {lowest}",
    )
