"""One fit's predicted means, with their standard errors and intervals."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from icselect.arrays import Flags, Floats
from icselect.families.distributions.distribution import Distribution
from icselect.families.distributions.grid import interpolated
from icselect.families.kernels.kernel import ZERO
from icselect.families.numerics.jet import Value
from icselect.fitting import End, critical_value
from icselect.output.section import Section, Table
from icselect.pieces import pieces
from icselect.ranking.fits import delta_method
from icselect.ranking.fits.categories import categories_of, chances_under
from icselect.ranking.fits.predictands import MEAN, Predictand
from icselect.ranking.fits.transformed import of_response

if TYPE_CHECKING:
    import pandas as pd

    from icselect.data.formulas.transform import Transform
    from icselect.data.observations import Observations
    from icselect.data.support import Support
    from icselect.fitting import Estimate
    from icselect.ranking.fits.fit import Fit

FLAT = 1e-3  # information below this, along a direction of the standardised coefficients, is none
_SHOWN = 20
_INTEGRATED_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Population:
    """Stands for some `data`, whose rows are to be taken as those of new groups."""

    data: Any


def predictions_section(fit: Fit, data: Any) -> Section:
    table = predictions_table(fit, data, predicted(fit, data), standard_errors(fit, data))
    said = "Standard errors and 95% intervals are for the mean, and take the model as given."
    return Section("predictions", f"Predictions of {fit.name}", [said], table)


def predictions_table(fit: Fit, data: Any, mean: Floats, se: Floats) -> Table:
    """For the means of this fit, or of an average that it leads."""
    support, trials, separated = fit.dataset.observations.support, None, None
    if support.of_trials:
        rows = _rows(fit, data)
        trials, separated = rows.size, separated_rows(fit.estimate, rows)
    low, high = interval(support, mean, se, fit.error_df, trials, separated)
    labels = {"row": _row_labels(fit, data, len(mean))}
    if categories := list(categories_of(fit)):
        labels = {"row": labels["row"].repeat(len(categories)), "category": np.tile(categories, len(mean))}
    figures = {"mean": mean, "se": se, "low": low, "high": high}
    columns = {**labels, **{name: values.ravel() for name, values in figures.items()}}
    return Table(columns, labels=len(labels), shown=_SHOWN)


def _row_labels(fit: Fit, data: Any, count: int) -> NDArray[Any]:
    data = data.data if isinstance(data, Population) else data
    return fit.dataset.labels if data is None else np.arange(count)


def predicted(fit: Fit, data: Any, like: Fit | None = None) -> Floats:
    """Each row's mean; or its probabilities, as (rows, categories) in the order that `like` has them."""
    rows = _rows(fit, data)
    distribution = fit.estimate.distribution(rows)
    return _side_by_side([np.broadcast_to(own(distribution), len(rows)) for own in _measures(fit, like)])


def as_predictions(fit: Fit, data: Any, values: Floats) -> Floats | pd.DataFrame:
    """As users get them: probabilities come as a table, with a column for each category."""
    if values.ndim == 1:
        return values
    import pandas as pd

    rows = pd.Index(_row_labels(fit, data, len(values)), name="row", tupleize_cols=False)
    return pd.DataFrame(values, rows, list(categories_of(fit)))


def standard_errors(fit: Fit, data: Any, like: Fit | None = None) -> Floats:
    """Of what is `predicted`."""
    rows = _rows(fit, data)
    return _side_by_side(
        [delta_method.standard_errors(fit.estimate, rows, own) for own in _measures(fit, like)]
    )


def _measures(fit: Fit, like: Fit | None) -> list[Callable[[Distribution], Value]]:
    return chances_under(fit, like or fit) or [mean_under(fit)]


def _side_by_side(columns: list[Floats]) -> Floats:
    return columns[0].astype(float) if len(columns) == 1 else np.column_stack(columns)


def _rows(fit: Fit, data: Any) -> Observations:
    if isinstance(data, Population):
        return fit.rows_for(data.data, "predict", population=True)
    return fit.rows_for(data, "predict")


def mean_under(fit: Fit) -> Callable[[Distribution], Value]:
    """From the distribution that was fitted to the mean that is predicted. It can be pickled."""
    return partial(
        predicted_under, fit.predictand, fit.model.transform, fit.estimate.observations.zero_truncated
    )


def predicted_under(
    predictand: Predictand, transform: Transform | None, zero_truncated: bool, distribution: Distribution
) -> Value:
    def of(own: Distribution) -> Value:
        return predictand.of(of_response(transform, zero_truncated, own))

    if predictand == MEAN or transform is None or not isinstance(distribution, Distribution):
        return of(distribution)

    # Undoing a transformation takes a quadrature for each row, so many rows are interpolated from a few.
    def logs(rows: Distribution, _: Floats) -> Floats:
        return np.log(_in_pieces(of, rows))[None]

    shape = distribution.shape
    flat = distribution.select(shape or (1,), np.ones(shape or (1,), dtype=bool))
    values = np.exp(interpolated(flat, logs, np.zeros(1))[0])
    values = _in_pieces(of, flat) if np.isnan(values).any() else values  # such as for a negative figure
    return np.broadcast_to(values, math.prod(shape)).reshape(shape)


def _in_pieces(measure: Callable[[Distribution], Value], rows: Distribution) -> Floats:
    values = np.empty(rows.shape or (1,))
    for piece in pieces(len(values), _INTEGRATED_AT_ONCE):
        values[piece] = measure(rows.select(values.shape, piece))
    return values


@np.errstate(all="ignore")
def interval(
    support: Support,
    mean: Floats,
    se: Floats,
    error_df: float,
    trials: Value | None = None,
    separated: Flags | None = None,
) -> Floats:
    """The two ends of a 95% interval, symmetric on the scale that keeps it inside the outcome's range."""
    reach = np.multiply.outer(np.array([-1, 1]) * critical_value(error_df), se)
    if support.signed:
        return mean + reach
    if support.of_trials or support.of_categories or support.of_shares:
        most = 1.0 if trials is None else trials
        chance = mean / most
        ends = np.where(se == 0, chance, expit(logit(chance) + reach / (mean * (1 - chance))))
        # A separated chance that rounds to 1 has lost its standard error, and is no more certain for that.
        return most * (ends if separated is None else np.where(separated & (se == 0), [[0.0], [1.0]], ends))
    return np.where(se == 0, mean, mean * np.exp(reach / mean))


def separated_rows(estimate: Estimate, rows: Observations) -> Flags:
    """The rows whose location or zero part can move at no cost in likelihood, as the fit is at an edge."""
    point, separated = estimate.point, np.zeros(len(rows), dtype=bool)
    assert point is not None
    layout, kernel = point.layout, point.layout.kernel
    if point.end == End.MAXIMUM or kernel.kink or kernel.has_unit:
        return separated
    for name in {*kernel.locations, ZERO}.intersection(layout.family.free):
        slot = layout.slots[name]
        sizes, directions = np.linalg.eigh(estimate.information[slot, slot])
        flat = directions.T[np.abs(sizes) < FLAT]
        if len(flat) and name in layout.roles:
            separated |= np.abs(rows.designs[layout.roles[name]].times(flat)).max(axis=0) > FLAT
        elif len(flat):
            separated[:] = True
    return separated
