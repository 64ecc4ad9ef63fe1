"""Checked responses of each outcome. Every rule here concerns one row at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.data.formulas.transform import Transform
from icselect.data.observations import Observations
from icselect.data.rows.rows import RESPONSE, Rows
from icselect.errors import InputError


@dataclass(frozen=True, eq=False)
class Amounts:
    """The map between amounts as given and trended ground-up losses: loss = base + factor × amount."""

    base: Floats | None = None  # the trended deductible, where the amounts are payments
    factor: Floats | None = None  # trend / coinsurance
    deductible: Floats | None = None  # the policy's own, trended, whatever else truncates the loss
    coinsurance: Floats | None = None

    def ground_up(self, given: Floats) -> Floats:
        scaled = given if self.factor is None else given * self.factor
        return scaled if self.base is None else scaled + self.base

    def as_given(self, ground_up: Floats) -> Floats:
        """A loss below the deductible pays nothing. No limit is applied."""
        excess = ground_up if self.base is None else np.maximum(ground_up - self.base, 0)
        return excess if self.factor is None else excess / self.factor


@dataclass(frozen=True, eq=False)
class Responses:
    """The rows that are left, and what they say, with no designs yet."""

    rows: Rows
    observations: Observations
    given: Observations  # on the scale on which they were given, which is what the fingerprint holds
    amounts: Amounts | None = None


def transformed(responses: Responses, transform: Transform) -> Observations:
    """The observations of a transformed response, with the Jacobian back to the response as given."""
    rows, plain = responses.rows, responses.observations
    is_loss = plain.support.of_amounts
    if is_loss and transform.boxcox:
        raise InputError("A Box–Cox power can be estimated only for a continuous outcome.")
    if any(
        part is not None
        for part in (
            plain.upper,
            plain.truncated_below,
            plain.truncated_above,
            plain.limit,
            plain.log_jacobian,
        )
    ):
        raise InputError(
            f"The transformed response {transform.text!r} cannot be combined with deductibles, limits, "
            "censoring, bands, payments or trend. Fit the values as they are: their unit changes no ranking, "
            "and the lognormal is the normal on the log scale."
        )
    y, log_jacobian = transform.forward(plain.y), transform.log_jacobian(plain.y)
    outside = ~(np.isfinite(y) & np.isfinite(log_jacobian))
    rows.forbid(outside, RESPONSE, f"lies where {transform.text} or its Jacobian is not finite")
    if is_loss or transform.boxcox:
        rows.forbid(y <= 0, RESPONSE, f"does not give the positive value that {transform.text} needs here")
    return replace(
        plain, y=y, log_jacobian=log_jacobian if transform.steps else None, boxcox=transform.boxcox
    )


def with_exposure(rows: Rows, response: str) -> Rows:
    """Without the rows that have no exposure, and so can have nothing. `response` says what it holds."""
    if "exposure" not in rows.values:
        return rows
    idle = rows.not_negative("exposure") == 0
    rows.forbid(
        idle & (rows.values[RESPONSE] > 0), "exposure", f"is zero although the {response} is positive"
    )
    return rows.drop(idle, "no exposure and a response of 0")


def require_variation(responses: Responses) -> None:
    """Refuse rows that are all in one category, or that have no value between the ends of their range."""
    y, support, subject = responses.given.y, responses.given.support, responses.rows.describe(RESPONSE)
    if support.of_categories and y.min() == y.max():
        label = support.categories[int(y[0])]
        raise InputError(f"{subject} is {label!r} in every row, so there is nothing to model.")
    if support.atoms and np.isin(y, support.atoms).all():
        held = " or ".join(f"{end:g}" for end in np.unique(y))
        remedy = "Use `binary`." if y.min() < y.max() else "There is nothing to model."
        raise InputError(f"{subject} is {held} in every row. {remedy}")


def log_exposure(rows: Rows) -> Floats | None:
    exposure = unless_all(rows.values.get("exposure"), 1)
    return None if exposure is None else np.log(exposure)


def censoring_points(y: Floats, censored: Flags) -> Floats:
    """Where each row would have been censored, as far as flags show it.

    One point that no exact value reaches, as in "5 or more", is taken to hold for every row.
    """
    point = y[censored].min()
    if np.array_equal(censored, y >= point) and point == y.max():
        return np.full(len(y), point)
    return np.where(censored, y, np.inf)


def unless_all(values: Floats | None, silent: float | Floats) -> Floats | None:
    """None for an array that says nothing of any row."""
    return None if values is None or (values == silent).all() else values


def check_trials(rows: Rows) -> Rows:
    if "trials" not in rows.values:
        return rows
    trials = rows.integers("trials")
    rows.forbid(rows.values[RESPONSE] > trials, RESPONSE, "exceeds its `trials`")
    return rows.with_values(trials=trials).drop(trials == 0, "no trials")
