"""Losses as insurers record them, checked and restated as ground-up losses in current money.

Bands, limits and truncation are settled on the amounts as given, and mapped to ground-up money last.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.data.observations import Observations
from icselect.data.options import YEARLY_RATE
from icselect.data.outcome import Truncation
from icselect.data.rows.responses import Amounts, Responses, censoring_points, unless_all
from icselect.data.rows.rows import RESPONSE, Rows, count_rows
from icselect.data.support import POSITIVE
from icselect.errors import InputError

# An amount this near a threshold, relatively, is at it: a computed one may be off in its last digits.
_ROUNDING = 1e-11


def check_losses(rows: Rows, options: Mapping[str, Any], selected: Truncation) -> Responses:
    payments, zeros = options.get("amounts") == "payments", options.get("zeros")
    rows = _check_values(rows)
    # A ground-up amount of zero lies under any threshold, whatever it means.
    if zeros is not None or payments or "threshold" not in rows.values:
        rows = _settle_zeros(rows, zeros)
    rows = _within_selection(rows, selected)
    if "threshold" in rows.values:
        rows = _above_threshold(rows, _amounts(rows, payments))
        zeros = None  # a loss below its deductible is now truncated, like any other that is too small
    deductible = rows.values.get("deductible")
    # A payment is truncated at zero, which every amount already exceeds.
    given = _as_given(rows, None if payments else deductible, truncated=zeros != "below_deductible")
    amounts = _amounts(rows, payments)
    y = amounts.ground_up(given.y)
    upper, ceiling, limit = (
        None if bound is None else amounts.ground_up(bound)
        for bound in (given.upper, given.truncated_above, given.limit)
    )
    floor, reported_above = amounts.deductible, None
    if zeros == "below_deductible":
        floor, reported_above = None, amounts.deductible
        if reported_above is not None and (below := _zeros(rows)).any():
            upper = np.where(below, reported_above, y if upper is None else upper)
            y = np.where(below, 0, y)
            given_upper = given.y if given.upper is None else given.upper
            given = replace(given, upper=np.where(below, rows.values["deductible"], given_upper))
            rows = rows.remark(
                below, "The amount is zero in {rows}, which is read as a loss below the deductible."
            )
    else:
        given = replace(given, truncated_below=deductible)
        if selected.below or "threshold" in rows.values:
            least = np.full(rows.size, selected.below)
            threshold = rows.values.get("threshold", np.zeros(rows.size))
            floor = np.maximum(np.maximum(amounts.ground_up(least), threshold), 0 if floor is None else floor)
            least = np.maximum(least, amounts.as_given(threshold))
            if deductible is not None:
                least = least + deductible if payments else np.maximum(least, deductible)
            given = replace(given, truncated_below=least)
    log_jacobian = None
    if amounts.factor is not None:
        log_jacobian = np.log(amounts.factor) * (1 if upper is None else upper == y)
    observations = Observations(
        POSITIVE,
        y,
        upper=upper,
        truncated_below=floor,
        truncated_above=ceiling,
        weights=given.weights,
        size=rows.values.get("mean_of"),
        log_jacobian=log_jacobian,
        limit=limit,
        reported_above=reported_above,
    )
    return Responses(rows, observations, given, amounts)


def check_entries(rows: Rows) -> None:
    """Refuse a lifetime that ends before its late entry, in a lifetime's words."""
    if "deductible" in rows.values and "upper" not in rows.values:
        time = rows.values[RESPONSE]
        early = (time > 0) & (time < rows.values["deductible"] * (1 - _ROUNDING))
        remedy = "Measure both from the same origin, as with the ages at entry and at exit."
        rows.forbid(early, RESPONSE, "is before its entry", remedy)


def money_notes(options: Mapping[str, Any]) -> Iterator[str]:
    """What the parameters and prices are of, where that is not the amounts as given."""
    if options.get("amounts") == "payments":
        yield "The amounts are payments. The models describe the ground-up losses behind them."
    if "threshold" in options:
        yield "The amounts above `threshold` are kept, and truncated there. Nothing is fitted to the rest."
    trend = options.get("trend")
    if isinstance(trend, int | float):
        yield f"`trend` is {trend:g} in every row, which changes only the unit of money. {YEARLY_RATE}"
    elif trend is not None:
        yield f"Amounts and thresholds are brought to current money by `trend`: {trend}."


def _above_threshold(rows: Rows, amounts: Amounts) -> Rows:
    """The rows that are known to exceed `threshold`, which is a ground-up loss in current money."""
    values = rows.values
    if "mean_of" in values:
        raise InputError("`threshold` selects single losses, and with `mean_of` the amounts are averages.")
    point, y = amounts.as_given(rows.not_negative("threshold")), values[RESPONSE]
    upper, under, over = values.get("upper", y), point * (1 - _ROUNDING), point * (1 + _ROUNDING)
    straddles = (y < under) & (upper > over) & (upper < np.inf)
    rows.forbid(straddles, "threshold", "lies inside the loss's band", "Put it on the edge of a band.")
    open_above = (upper == np.inf) | ((values.get("censored", 0) > 0) & (upper == y))
    # Rows that were censored short of the threshold never come into view, as in delayed entry.
    hidden = (values.get("limit", np.inf) <= over) | (open_above & (y < under))
    small = ~open_above & (upper <= over) & (y < values.get("limit", np.inf))
    rows = rows.drop(small, "an amount at or below `threshold`")
    return rows.drop(hidden[~small], "a limit or a censoring point that hides whether it passed `threshold`")


def _within_selection(rows: Rows, selected: Truncation) -> Rows:
    """Truncate above as `where` does. A limit inside the selection hides on which side of it a loss lay."""
    limit = rows.values.get("limit")
    if limit is not None and selected.below:
        remedy = "Select the amounts strictly above that point, with >, or the rows with a higher limit."
        rows.forbid(limit <= selected.below, "limit", "is not above where `where` starts", remedy)
    if selected.above == np.inf:
        return rows
    if limit is not None:
        reached = limit <= selected.above if selected.includes_above else limit < selected.above
        remedy = "A capped loss may lie beyond it. Select the amounts below every limit, or keep them all."
        rows.forbid(reached, "limit", "is not above where `where` ends", remedy)
    stated = rows.values.get("truncated_above", np.full(rows.size, np.inf))
    return rows.with_values(truncated_above=np.minimum(stated, selected.above))


def _check_values(rows: Rows) -> Rows:
    values = rows.values
    rows.not_negative(
        RESPONSE, "Losses cannot be negative: net off or remove recoveries and reversals first."
    )
    if "deductible" in values:
        remedy = "Fill in 0 where a policy has no deductible, or remove the rows where it is unknown."
        rows.forbid(np.isnan(values["deductible"]), "deductible", "is missing", remedy)
        rows.not_negative("deductible")
    for name in ("limit", "truncated_above"):
        if name in values:
            remedy = "Leave it empty where there is no upper bound."
            rows.forbid(values[name] <= 0, name, "is not positive", remedy)
    if "upper" in values:
        rows.forbid(values["upper"] < values[RESPONSE], "upper", "is below the amount")
    if "trend" in values:
        rows = rows.remark(
            rows.positive("trend") < 0.5,
            "`trend` is below 0.5 in {rows}, so it more than halves them. It is a factor, not a rate.",
        )
    if "coinsurance" in values:
        remedy = "Give the insurer's share as a fraction, such as 0.8."
        rows.forbid(rows.positive("coinsurance") > 1, "coinsurance", "is above 1", remedy)
    if "mean_of" in values:
        rows.positive("mean_of")
        return rows.with_values(mean_of=rows.integers("mean_of"))
    return rows


def _zeros(rows: Rows) -> Flags:
    """Amounts of exactly zero. A band or a censored tail may start at zero, and is not among them."""
    zero = rows.values[RESPONSE] == 0
    for name in ("upper", "censored"):
        if name in rows.values:
            zero &= rows.values[name] == 0
    return zero


def _settle_zeros(rows: Rows, choice: str | None) -> Rows:
    zero = _zeros(rows)
    if choice == "drop":
        return rows.drop(zero, "an amount of zero")
    if choice == "below_deductible":
        remedy = 'No loss lies below a deductible of 0: remove these rows, or use zeros="drop".'
        rows.forbid(
            zero & (rows.values["deductible"] == 0), "deductible", "is zero, like the amount,", remedy
        )
    elif zero.any():
        raise InputError(
            f"{rows.describe(RESPONSE)} is zero in {count_rows(int(zero.sum()))} ({rows.where(zero)}). No "
            'loss distribution has zeros. Use zeros="drop" to leave out claims closed without payment, or '
            'zeros="below_deductible" if every loss was recorded and a zero is one below its deductible. '
            "For totals, such as each policy's cost, use `semicontinuous`."
        )
    return rows


def _as_given(rows: Rows, deductible: Floats | None, truncated: bool) -> Observations:
    """Each row as an interval, censored at its limit and cut to its window."""
    values = rows.values
    y = values[RESPONSE]
    upper = values.get("upper", y)
    limit, ceiling = (unless_all(values.get(name), np.inf) for name in ("limit", "truncated_above"))
    flagged = None
    if "censored" in values and values["censored"].any():
        flagged = (values["censored"] > 0) & (upper == y)
        upper = np.where(flagged, np.inf, upper)
    if deductible is not None:
        if limit is not None:
            remedy = 'For a limit on the payment, give the payments, with amounts="payments".'
            rows.forbid(limit <= deductible, "limit", "is not above the deductible", remedy)
        y, upper = _cut_below(rows, y, upper, deductible, truncated)
    if ceiling is not None:
        beyond = np.where(upper == y, y > ceiling * (1 + _ROUNDING), y >= ceiling)
        rows.forbid(beyond, RESPONSE, "is above `truncated_above`")
        if deductible is not None:
            rows.forbid(ceiling <= deductible, "truncated_above", "is not above the deductible")
    if limit is not None:
        # A limit at or beyond the point of truncation is never reached.
        limit = limit if ceiling is None else np.where(limit < ceiling, limit, np.inf)
        capped = y >= limit * (1 - _ROUNDING)
        y, upper = np.where(capped, limit, y), np.where(capped, np.inf, upper)
    if flagged is not None and flagged.any():
        points = censoring_points(y, flagged)
        limit = points if limit is None else np.minimum(limit, points)
    if ceiling is not None:
        y, upper = np.minimum(y, ceiling), np.minimum(upper, ceiling)
    weights = unless_all(values.get("weights"), 1)
    upper_if_any = None if upper is y else unless_all(upper, y)
    return Observations(POSITIVE, y, upper_if_any, truncated_above=ceiling, weights=weights, limit=limit)


def _cut_below(
    rows: Rows, y: Floats, upper: Floats, deductible: Floats, truncated: bool
) -> tuple[Floats, Floats]:
    exact = upper == y
    remedy = 'If the amounts are net of the deductible, add amounts="payments".'
    if truncated:
        under = np.where(exact, y < deductible * (1 - _ROUNDING), upper <= deductible)
        rows.forbid(under, RESPONSE, "is below its deductible", remedy)
        return np.maximum(y, deductible), np.maximum(upper, deductible)
    rows.forbid(
        exact & (y > 0) & (y < deductible * (1 - _ROUNDING)), RESPONSE, "is below its deductible", remedy
    )
    return y, upper


def _amounts(rows: Rows, payments: bool) -> Amounts:
    trend, share = rows.values.get("trend"), rows.values.get("coinsurance")
    deductible = unless_all(rows.values.get("deductible"), 0)
    if deductible is not None and trend is not None:
        deductible = deductible * trend
    factor = trend if share is None else (1 if trend is None else trend) / share
    return Amounts(deductible if payments else None, unless_all(factor, 1), deductible, unless_all(share, 1))
