"""What splines, polynomials and centring learn of a column, worked out from all of its partitions.

Each such call keeps a state, most of them in formulaic's private form. The sample gives the state's
shape, and its figures are then replaced.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from icselect import limits
from icselect.arrays import Floats
from icselect.data.formulas.encoding import repeats_of
from icselect.data.formulas.evaluation import stateful
from icselect.data.formulas.expressions import Expression
from icselect.data.formulas.frame import ModelFrame, TransformState, TransformStates
from icselect.data.formulas.operands import evaluate, evaluate_column, settings_of
from icselect.data.formulas.syntax.tree import Prefix
from icselect.data.formulas.transform import Transform
from icselect.data.model import with_log_exposure
from icselect.data.partitions import summaries
from icselect.data.partitions.partition import Partition
from icselect.data.request import Request
from icselect.errors import InputError

Scan = Callable[..., Any]  # a task and a way to merge, to what one pass finds
Summarise = Callable[[Floats, Floats], Any]  # from a partition's values and weights

_BINS = 1 << 14
_DISTINCT = limits.Limit(20_000_000, "distinct values under cr() or cc() in a partitioned table")


@dataclass(frozen=True)
class _Column:
    """The first argument of one call."""

    scan: Scan
    values: Callable[[Partition], tuple[Floats, Floats] | None]
    sample: Floats

    def total(self, summarise: Summarise, merge: Callable[[Any, Any], Any] = operator.add) -> Any:
        return self.scan(partial(_summary, self.values, summarise), merge)

    def rule(self, degree: int) -> tuple[Floats, Floats]:
        """A few weighted values with the column's moments, up to twice `degree`."""
        nodes = degree + 1
        return self.total(partial(summaries.gauss_rule, nodes), partial(summaries.joint_rule, nodes))


def learn_states(
    scan: Scan, request: Request, operand: Expression, sample: ModelFrame, weight: float
) -> TransformStates:
    """`weight` is the sum of all the rows' weights."""
    states: TransformStates = {}
    evaluate(operand, sample, states)
    for call in operand.stateful_calls:
        first, *others = call.operands
        if any(own.variables for own in others):
            raise InputError(
                f"On a partitioned table, only the first argument in {operand.text} can be computed from the "
                "rows. Give the others as numbers."
            )
        if states[call]:
            inner = Expression(operand.text, Prefix("+", operands=(first,)))  # as numbers, even of a factor
            values = partial(_operand_values, request, inner, states, weight)
            column = _Column(scan, values, evaluate_column(inner, sample, states))
            settings = settings_of(call, operand, sample)
            states[call] = states[call] | _LEARNERS[call.function](column, settings, states[call])
    return states


def learn_transform(scan: Scan, request: Request, transform: Transform) -> Transform:
    """Fix the constants of a centred or scaled response."""
    for place, step in enumerate(transform.steps):
        if step.kind in ("center", "scale"):
            values = partial(_response_values, request, replace(transform, steps=transform.steps[:place]))
            learnt = replace(transform, steps=(step,)).learn(*_Column(scan, values, np.empty(0)).rule(1))
            steps = (*transform.steps[:place], *learnt.steps, *transform.steps[place + 1 :])
            transform = replace(transform, steps=steps)
    return transform


def _summary(values: Callable[[Partition], Any], summarise: Summarise, part: Partition) -> Any:
    found = values(part) if len(part.excerpt) else None
    return None if found is None else summarise(*found)


def _operand_values(
    request: Request, operand: Expression, states: TransformStates, weight: float, part: Partition
) -> tuple[Floats, Floats] | None:
    rows = with_log_exposure(part.checked(request)[1].rows)
    if not rows.size:
        return None
    weights = rows.values.get("weights", np.ones(rows.size))
    return evaluate_column(operand, rows.frame, states), repeats_of(weights, weight).astype(float)


def _response_values(request: Request, before: Transform, part: Partition) -> tuple[Floats, Floats] | None:
    plain = part.checked(request)[1].observations
    values = np.nan_to_num(before.forward(plain.y), posinf=0, neginf=0)  # such rows are reported afterwards
    return (values, plain.row_weights) if len(plain) else None


def _scale(column: _Column, settings: dict[str, Any], state: TransformState) -> TransformState:
    values, weights = column.rule(1)
    found = dict(state)
    if settings.get("center", True) is True:
        found["center"] = np.average(values, weights=weights)
    if state["scale"] is not None and settings.get("scale", settings.get("rescale", True)) is True:
        deviations = values if found["center"] is None else values - found["center"]
        found["scale"] = np.sqrt(weights @ deviations**2 / (weights.sum() - state["ddof"]))
    return found


def _poly(column: _Column, settings: dict[str, Any], state: TransformState) -> TransformState:
    degree = len(state["alpha"])
    alphas, norms = summaries.recurrence(*column.rule(degree), degree)
    return {"alpha": dict(enumerate(alphas[:degree])), "norms2": dict(enumerate(norms))}


def _bounds(column: _Column, settings: dict[str, Any]) -> TransformState:
    found = {name: settings.get(name) for name in ("lower_bound", "upper_bound")}
    if None in found.values():
        ends = column.total(summaries.ends, summaries.joint_ends)
        found = {
            name: end if own is None else own for (name, own), end in zip(found.items(), ends, strict=True)
        }
    return found


def _basis_spline(column: _Column, settings: dict[str, Any], state: TransformState) -> TransformState:
    bounds, degree = _bounds(column, settings), settings.get("degree", 3)
    (low, high), inner = bounds.values(), state["knots"][degree + 1 : -degree - 1]
    if inner and settings.get("knots") is None:
        window = (-np.inf, np.inf) if settings.get("extrapolation") == "extend" else (low, high)
        inner = _quantiles(column, np.linspace(0, 1, len(inner) + 2)[1:-1], window).tolist()
    return bounds | {"knots": [low] * (degree + 1) + inner + [high] * (degree + 1)}


def _natural_spline(column: _Column, settings: dict[str, Any], state: TransformState) -> TransformState:
    low, high = _bounds(column, settings).values()
    quantiles = partial(_quantiles, column, window=(low, high))
    df, knots, intercept = settings.get("df"), settings.get("knots"), settings.get("include_intercept", False)
    try:
        return stateful.natural_spline_state(low, high, quantiles, df, knots, intercept)
    except ValueError as error:
        raise InputError(f"Cannot compute ns(): {error}.") from None


def _quantiles(column: _Column, levels: Floats, window: tuple[float, float]) -> Floats:
    """NumPy's, exactly: one pass finds the narrow bins that hold the ranks, and one fetches their values."""
    edges = np.unique(np.quantile(column.sample, np.linspace(0, 1, _BINS), method="lower"))
    counts = column.total(partial(summaries.bin_counts, edges, window))
    reached = np.cumsum(counts)
    ranks = levels * (reached[-1] - 1)
    wanted = np.array([np.floor(ranks), np.ceil(ranks)])
    bins = np.searchsorted(reached, wanted, side="right")
    fetched = np.isin(np.arange(len(counts)), bins)
    values, weights = column.total(partial(summaries.in_bins, edges, window, fetched), summaries.joint_counts)
    skipped = np.cumsum(counts * ~fetched)[bins]
    below, above = values[np.searchsorted(np.cumsum(weights), wanted - skipped, side="right")]
    return below + (above - below) * (ranks - wanted[0])


def _cubic_spline(column: _Column, settings: dict[str, Any], state: TransformState) -> TransformState:
    bounds = _bounds(column, settings)
    (low, high), inner = bounds.values(), state["knots"][1:-1]
    if inner and settings.get("knots") is None:  # these knots are quantiles of the distinct values
        values = column.total(summaries.value_counts, _joint_distinct)[0]
        levels = np.linspace(0, 100, len(inner) + 2)[1:-1]
        inner = np.percentile(values[(low <= values) & (values <= high)], levels).tolist()
    found = bounds | {"knots": [low, *inner, high]}
    if isinstance(settings.get("constraints"), str):  # "center": the basis is to have a mean of zero
        free = state | found | {"constraints": None}
        sums = column.total(partial(_basis_sums, free, settings.get("extrapolation", "extend")))
        found["constraints"] = sums[None, :-1] / sums[-1]
    return found


def _joint_distinct(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    joint = summaries.joint_counts(first, second)
    _DISTINCT.check(len(joint[0]), "Give its `knots`, or use bs().")
    return joint


def _basis_sums(state: TransformState, extrapolation: str, values: Floats, weights: Floats) -> Floats:
    beyond = "clip" if extrapolation == "clip" else "extend"
    basis = stateful.transform("cr", values, {"extrapolation": beyond}, dict(state)).columns
    return np.array([*(weights @ column for column in basis.values()), weights.sum()])


_LEARNERS = {
    **dict.fromkeys(("center", "scale", "standardize"), _scale),
    **dict.fromkeys(("cr", "cs", "cc"), _cubic_spline),
    "poly": _poly,
    "bs": _basis_spline,
    "ns": _natural_spline,
}
