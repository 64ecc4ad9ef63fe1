"""What a call asks for: its formulas and options, with every column found. No row is read here."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from icselect.data.effects import no_effects_for
from icselect.data.formulas.compared_labels import check_compared_labels
from icselect.data.formulas.expressions import Expression, read_expression
from icselect.data.formulas.left_side import LeftSide, ValuesOf, parse_left_side, split_sides
from icselect.data.formulas.parsing import RightSide, parse_right_side
from icselect.data.formulas.syntax.tree import Variable
from icselect.data.formulas.transform import Transform
from icselect.data.options import YEARLY_RATE
from icselect.data.outcome import Outcome, Truncation
from icselect.data.table import DataTable, Factor
from icselect.errors import InputError, NotComparable
from icselect.options import GROUPINGS, PER_ROW

# No column has this name, so the exposure can stand among the covariates under it.
LOG_EXPOSURE = Variable("\0log exposure")
REFERENCE = "reference"  # among a request's options: the category that the others are set against
POLICY_TERMS = ("limit", "amounts", "coinsurance", "trend", "mean_of")  # a `deductible` may be a late entry


@dataclass(frozen=True)
class ModelRequest:
    formula: str
    sides: Mapping[str, RightSide]  # by role
    transform: Transform | None = None


@dataclass(frozen=True, eq=False)
class Request:
    """Picklable, so that it can be sent to wherever the rows are."""

    outcome: Outcome
    response: Expression | None  # None where the values themselves were given
    models: Mapping[str, ModelRequest]
    options: Mapping[str, Any]
    columns: Mapping[str, str]  # the column that an option names, by option
    computed: Mapping[str, Expression]  # the options that are computed from columns
    implied: tuple[str, ...] = ()  # the options that the response gives, as cbind(s, f) gives `trials`
    codes: tuple[str, ...] = ()  # the columns that are factors because their numbers are stored as text
    truncation: Truncation | None = None
    defaulted: tuple[str, ...] = ()  # the options that hold by the outcome's default, or by relevel()
    notes: tuple[str, ...] = ()  # on how the response was read
    is_survival: bool = False  # the response is written with Surv()

    @property
    def of_lifetimes(self) -> bool:
        """Whether the amounts are given as times to an event, with nothing that only a policy has."""
        timed = self.is_survival or "event" in self.options
        return timed and self.outcome.support.of_amounts and self.options.keys().isdisjoint(POLICY_TERMS)

    @property
    def sides(self) -> list[RightSide]:
        """Those of every predictor in every formula."""
        return [side for model in self.models.values() for side in model.sides.values()]

    @property
    def has_effects(self) -> bool:
        return any(side.random for side in self.sides)

    @property
    def given_options(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self.options.items()
            if name not in (*self.implied, *self.defaulted)
        }

    @property
    def zero_is_same(self) -> bool:
        """Whether the zero part takes the formula's terms, and log exposure."""
        return self.options.get("zero") == "same"

    @property
    def variables(self) -> list[Variable]:
        """The columns that are read as covariates: those of the formulas and of computed options."""
        of_options = (variable for option in self.computed.values() for variable in option.variables)
        return list(dict.fromkeys([*self.formula_variables, *of_options]))

    @property
    def formula_variables(self) -> list[Variable]:
        """The columns that any formula reads, other than a plain response."""
        found = [variable for side in self.sides for variable in side.variables if variable != LOG_EXPOSURE]
        if self.response is not None and not self.response.is_column:
            found += self.response.variables
        return list(dict.fromkeys(found))

    def with_codes(self, holds_codes: Callable[[str], bool]) -> Request:
        """Codes stored as text become factors, unless some formula computes with them."""
        sides = [*self.sides, *(term.effects for side in self.sides for term in side.random)]
        computed = [own for side in sides for own in (*side.operands, *side.offsets) if not own.is_column]
        numbers = {variable for own in computed for variable in own.variables}
        bare = [own.variables[0] for side in sides for own in side.operands if own.is_column]
        names = (
            own.name
            for own in dict.fromkeys(bare)
            if not own.as_factor and own not in {*numbers, LOG_EXPOSURE}
        )
        codes = tuple(filter(holds_codes, names))
        models = {
            name: replace(model, sides={role: side.with_factors(codes) for role, side in model.sides.items()})
            for name, model in self.models.items()
        }
        return replace(self, models=models, codes=codes)

    def check_labels(self, columns: Mapping[Variable, object]) -> None:
        """Refuse a comparison with a label that these columns, which are of the whole table, do not hold."""
        factors = {variable: own for variable, own in columns.items() if isinstance(own, Factor)}
        expressions = [own for side in self.sides for own in (*side.operands, *side.offsets)]
        for expression in filter(None, [self.response, *expressions, *self.computed.values()]):
            check_compared_labels(expression, factors)

    @property
    def columns_read(self) -> list[str]:
        response = self.response.variables if self.response else ()
        return [*(variable.name for variable in (*response, *self.variables)), *self.columns.values()]


def formulas_in(first: Any, table: DataTable | None) -> dict[str, str] | None:
    """The formulas by name, or None where `first` holds the values themselves."""
    if isinstance(first, str):
        return {first: first}
    if isinstance(first, Mapping):
        if not first or not all(isinstance(formula, str) for formula in first.values()):
            raise InputError("A dict as first argument must map names to formulas. The data comes second.")
        return {str(name): formula for name, formula in first.items()}
    if not isinstance(first, list | tuple) or not first:
        return None
    if not all(
        isinstance(text, str) and ("~" in text or (table is not None and table.has(text))) for text in first
    ):
        return None
    if len(set(first)) < len(first):
        raise InputError("The same formula is listed twice.")
    return {formula: formula for formula in first}


def make_request(
    outcome: Outcome,
    formulas: Mapping[str, str] | None,
    table: DataTable,
    options: Mapping[str, Any],
    values_of: ValuesOf | None = None,
) -> Request:
    """`options` have passed `check_options`. `values_of` reads a column of a partitioned table."""
    defaulted = tuple(name for name in outcome.defaults if name not in options)
    options = {**outcome.defaults, **options}
    named = {
        name: value
        for name, value in options.items()
        if name in (*PER_ROW, *GROUPINGS) and isinstance(value, str) and not _is_number(value, table)
    }
    computed = {}
    if re.search(r"[*/^(]|\w\s*[-+]\s*\w", named.get("trend", "")) and not table.has(named["trend"]):
        computed["trend"] = read_expression(named.pop("trend"), table)
    columns = {name: _column_for(name, value, table) for name, value in named.items()}
    if formulas is None:
        model = ModelRequest("response ~ 1", _sides("1", table, options, columns, []))
        return Request(outcome, None, {model.formula: model}, options, columns, computed, defaulted=defaulted)
    models, responses = {}, {}
    for name, formula in formulas.items():
        text, right = split_sides(formula, table)
        left = parse_left_side(text, table, outcome.support, values_of)
        _require_compatible(left, text, options)
        parts = (left.response, *left.options.values())
        responses[(*(part.tree for part in parts), left.reference)] = (
            text if left.options or left.reference is not None else left.response.text
        )
        reserved = [variable.name for part in parts for variable in part.variables]
        models[name] = ModelRequest(formula, _sides(right, table, options, columns, reserved), left.transform)
    if len(responses) > 1:
        listed = " and ".join(map(repr, responses.values()))
        raise NotComparable(
            f"The formulas have different responses ({listed}), so they cannot be ranked together."
        )
    response, implied = left.response, {name: own.text for name, own in left.options.items()}
    if left.reference is not None:
        options, defaulted = {**options, REFERENCE: left.reference}, (*defaulted, REFERENCE)
    request = Request(
        outcome,
        response,
        models,
        {**options, **implied},
        columns,
        {**computed, **left.options},
        tuple(implied),
        defaulted=defaulted,
        notes=left.notes,
        is_survival=left.is_survival,
    )
    if response.is_column and response.variables[0].name in {v.name for v in request.formula_variables}:
        raise InputError(f"The response {response.text!r} cannot also be among the terms that explain it.")
    return request


def _require_compatible(left: LeftSide, text: str, options: Mapping[str, Any]) -> None:
    for name in left.options.keys() & options.keys():
        raise InputError(f"The response {text} gives `{name}` already. Leave out the option.")
    if "censored" in left.options and "event" in options:
        raise InputError(f"The response {text} gives the events already. Leave out `event`.")
    if "success" in options and (left.options or not left.response.is_column):
        raise InputError(f"`success` chooses between a column's labels. Here {text} gives the successes.")


def _sides(
    right: str, table: DataTable, options: Mapping[str, Any], columns: Mapping[str, str], response: list[str]
) -> dict[str, RightSide]:
    reserved = [*response, *columns.values()]
    sides = {"location": parse_right_side(right, table, reserved)}
    for role in ("dispersion", "zero"):
        if role not in options:
            continue
        if role == "zero" and options[role] == "same":
            sides[role] = same_terms(sides["location"], options, columns)
            continue
        sides[role] = parse_right_side(options[role].strip().removeprefix("~"), table, reserved)
        if sides[role].offsets:
            raise InputError(f"`{role}` cannot hold an offset. Enter it as an ordinary term.")
        for random in sides[role].random:
            raise InputError(f"Random effects act on the location, so `{role}` cannot hold {random.text}.")
    for name in ("sampling_weights", "strata"):
        if name in options and sides["location"].random:
            raise no_effects_for(f"`{name}`", "Leave the effects out, and give their groups as `cluster`.")
    return sides


def same_terms(location: RightSide, options: Mapping[str, Any], columns: Mapping[str, str]) -> RightSide:
    """The formula's terms. Offsets and log exposure have no fixed slope on a logit, so become covariates."""
    extra = list(location.offsets)
    if "exposure" in columns or hasattr(options.get("exposure"), "__len__"):
        extra.append(Expression(f"log({columns.get('exposure', 'exposure')})", LOG_EXPOSURE))
    written = {operand.text for term in location.terms if len(term) == 1 for operand in term}
    terms = [(operand,) for operand in extra if operand.text not in written]
    return replace(location, terms=(*location.terms, *terms), offsets=(), random=())


def _column_for(option: str, text: str, table: DataTable) -> str:
    if option in PER_ROW and re.fullmatch(r"[$€£]?\d[\d.,' ]*[%km]?", text) and not table.has(text):
        trend = f" {YEARLY_RATE}" if option == "trend" else ""
        raise InputError(
            f"`{option}` is {text!r}, not a column or a plain number such as 1500 or 0.8.{trend}"
        )
    return table.resolve(text)


def _is_number(text: str, table: DataTable) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return text not in table.names
