"""Stateful transforms: splines, polynomials and centring, which learn from the fitted rows.

Each takes a column and a state. An empty state is filled from the column, and a filled one is obeyed. All
but `ns` are formulaic's, and so are the keys of their states.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from icselect.arrays import Floats
from icselect.data.formulas.evaluation.values import NumericColumns, numbers
from icselect.data.formulas.frame import TransformState

_SPLINE_ARGUMENTS = ("df", "knots", "lower_bound", "upper_bound", "constraints")
# The arguments after the column, in the order in which they may be given without their names.
_POSITIONAL = {
    "bs": ("df", "knots", "degree", "include_intercept", "lower_bound", "upper_bound", "extrapolation"),
    "ns": ("df", "knots", "include_intercept", "Boundary_knots"),
    **dict.fromkeys(("cr", "cs", "cc"), _SPLINE_ARGUMENTS),
    "poly": ("degree", "raw"),
    "center": (),
    "scale": ("center", "scale", "ddof"),
    "standardize": ("center", "rescale", "ddof"),
}
STATEFUL = tuple(_POSITIONAL)
_CUBIC = 3


def named_settings(function: str, arguments: list[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments after the column, under formulaic's names where R's differ."""
    names = _POSITIONAL[function]
    if len(arguments) > len(names) or keywords.keys() & set(names[: len(arguments)]):
        raise ValueError(f"{function}() takes one column, and then {', '.join(names) or 'nothing'}")
    settings = {**dict(zip(names, arguments, strict=False)), **keywords}
    if "intercept" in settings:
        settings["include_intercept"] = settings.pop("intercept")
    if "Boundary_knots" in settings:
        settings["lower_bound"], settings["upper_bound"] = sorted(numbers(settings.pop("Boundary_knots")))
    if settings.get("knots") is not None:
        settings["knots"] = np.sort(np.ravel(numbers(settings["knots"]))).tolist()
    for name in ("df", "degree"):
        if (count := settings.get(name)) is not None:
            if np.ndim(count) or not 0 <= count < np.inf or count % 1:
                raise ValueError(f"`{name}` must be one whole number")
            settings[name] = int(count)
    return settings


def least_width(settings: Mapping[str, Any]) -> int:
    """A number of columns that the transform has at least, known before any is made."""
    return max(settings.get("df") or 1, len(settings.get("knots") or ()) + settings.get("degree", 0))


def transform(function: str, x: Floats, settings: Mapping[str, Any], state: TransformState) -> Any:
    if function == "ns":
        return natural_spline(x, state, **settings)
    from formulaic.transforms import TRANSFORMS

    if function == "bs" and "extrapolation" not in settings:
        at_nearest = TRANSFORMS[function](x, **settings, extrapolation="clip", _state=state)
        value = _continued(at_nearest, x, np.array(state["knots"]), settings.get("degree", _CUBIC))
    else:
        value = TRANSFORMS[function](x, **settings, _state=state)
    if function == "cc" and len(state["knots"]) < 4:  # formulaic's basis is then not smooth
        raise ValueError("a cyclic spline needs at least two inner knots. Give a larger `df`")
    if function == "poly":  # its raw powers are numbered from 0
        columns = enumerate(np.asarray(value).T, start=0 if settings.get("raw") else 1)
        return NumericColumns({f"[{number}]": column for number, column in columns})
    if function in ("center", "scale", "standardize"):
        return value
    columns_by_key = {f"[{key}]": column for key, column in value.items()}
    return NumericColumns(columns_by_key, spans_intercept=bool(settings.get("include_intercept")))


def _continued(basis: Mapping[int, Floats], x: Floats, knots: Floats, degree: int) -> Mapping[int, Floats]:
    """B-splines that were held at their boundary knots, with each end's polynomial continued as in R's bs."""
    ends = np.unique(knots)
    if len(ends) < 2 or not ((x < ends[0]) | (x > ends[-1])).any():
        return basis
    from scipy.interpolate import BSpline

    splines = BSpline(knots, np.eye(len(knots) - degree - 1), degree)
    changes = np.zeros((len(x), len(splines.c)))
    for end, inner, beyond in ((ends[0], ends[1], x < ends[0]), (ends[-1], ends[-2], x > ends[-1])):
        pivot = (end + inner) / 2  # Taylor's series about it is exact, even where knots repeat at the end
        for power in range(1, degree + 1):
            reach = (x[beyond] - pivot) ** power - (end - pivot) ** power
            changes[beyond] += np.outer(reach, splines(pivot, nu=power)) / math.factorial(power)
    return {key: column + changes[:, key] for key, column in basis.items()}


def natural_spline(
    x: Floats,
    state: TransformState,
    df: int | None = None,
    knots: list[float] | None = None,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> NumericColumns:
    """The basis of R's splines::ns: cubic B-splines, combined to have no curvature at the boundary knots
    and continued as straight lines beyond them (Hastie 1992, in Statistical Models in S, chapter 7)."""
    from scipy.interpolate import BSpline

    if not state:
        low = float(x.min() if lower_bound is None else lower_bound)
        high = float(x.max() if upper_bound is None else upper_bound)
        quantiles = partial(np.quantile, x[(low <= x) & (x <= high)])
        state.update(natural_spline_state(low, high, quantiles, df, knots, include_intercept))
    low, high = state["lower_bound"], state["upper_bound"]
    sequence = np.r_[[low] * (_CUBIC + 1), state["knots"], [high] * (_CUBIC + 1)]
    splines = np.eye(len(sequence) - _CUBIC - 1)[:, 0 if include_intercept else 1 :]
    curvature = BSpline(sequence, splines, _CUBIC)([low, high], nu=2)
    basis = BSpline(sequence, splines @ np.linalg.qr(curvature.T, mode="complete").Q[:, 2:], _CUBIC)
    nearest = np.clip(x, low, high)
    values, beyond = basis(nearest), x != nearest
    values[beyond] += (x - nearest)[beyond, None] * basis(nearest[beyond], nu=1)
    columns = {f"[{number}]": column for number, column in enumerate(values.T, start=1)}
    return NumericColumns(columns, spans_intercept=include_intercept)


def natural_spline_state(
    low: float,
    high: float,
    quantiles: Callable[[Floats], Floats],
    df: int | None,
    knots: list[float] | None,
    include_intercept: bool,
) -> TransformState:
    """The knots as given, or at quantiles of the values between the bounds."""
    inner = np.array(knots or [], dtype=float)
    if knots is None and (count := (df or 1) - 1 - include_intercept) > 0:
        inner = quantiles(np.linspace(0, 1, count + 2)[1:-1])
        # As in R, a quantile that falls on a bound moves an eighth of the way to the next knot.
        if (inner > low).any():
            inner = np.where(inner == low, low + (inner[inner > low].min() - low) / 8, inner)
        if (inner < high).any():
            inner = np.where(inner == high, high - (high - inner[inner < high].max()) / 8, inner)
    if not (low < high and ((low < inner) & (inner < high)).all()):
        raise ValueError(
            f"its knots must lie strictly between {low:g} and {high:g}. Give a smaller `df`, or other `knots`"
        )
    return {"lower_bound": low, "upper_bound": high, "knots": inner.tolist()}
