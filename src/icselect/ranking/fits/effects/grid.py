"""The covariates that an effect is over, and the values that they are set to."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.arrays import Floats
from icselect.data.files.names import matches
from icselect.data.formulas.evaluation.values import Labels
from icselect.data.formulas.expressions import Expression
from icselect.data.formulas.operands import evaluate
from icselect.data.formulas.parsing import term_name
from icselect.data.formulas.syntax.tree import Variable
from icselect.data.table import Factor, open_table
from icselect.errors import InputError, did_you_mean
from icselect.output import wording
from icselect.output.reading_order import in_reading_order
from icselect.pieces import spread_sample
from icselect.ranking.fits.effects.covariates import fitted_frame, variables_of

if TYPE_CHECKING:
    from icselect.data.formulas.encoding import Encoding
    from icselect.ranking.fits.fit import Fit

_MOST_ON_CURVE = 21  # values of the first covariate
_MOST_DISTINCT = 12, 5  # of the first covariate and of the second, for each distinct number to be taken
_TAIL = 0.01  # the share of the rows beyond each end of a curve
_MOST_BEYOND = 0.05  # the share that may be left beyond a round end
_QUANTILES = 0.1, 0.5, 0.9  # of a second covariate
_SAMPLE = 100_000  # rows enough to choose values by


@dataclass(frozen=True)
class Grid:
    """Every combination of these values, with the last covariate varying fastest."""

    values: Mapping[str, Sequence[Any]]  # of the one or two covariates that the effect is over
    held: Mapping[str, Any]  # others, each at one value
    curve: bool  # whether the first covariate acts as a number, so that its values may be joined
    bands: Mapping[str, Mapping[Any, str]]  # by covariate, the band that each value stands for

    @property
    def points(self) -> list[tuple[Any, ...]]:
        return list(product(*self.values.values()))

    def shown(self, name: str, value: Any) -> Any:
        return self.bands.get(name, {}).get(value, value)

    def columns(self) -> dict[str, list[Any]]:
        points = self.points
        varying = dict(zip(self.values, map(list, zip(*points, strict=True)), strict=True))
        return varying | {name: [value] * len(points) for name, value in self.held.items()}


def covariates_of(fits: Iterable[Fit]) -> dict[str, Fit]:
    """Each column that the models read, with the first model that reads it."""
    holders: dict[str, Fit] = {}
    for fit in fits:
        for variable in variables_of(fit.model.encoder):
            holders.setdefault(variable.name, fit)
    return holders


def covariates_in_terms(fit: Fit) -> list[str]:
    """Less any that serves only as an offset."""
    operands = [own for encoding in fit.model.encoder.roles.values() for own in encoding.side.operands]
    in_terms = {variable.name for operand in operands for variable in operand.variables}
    if names := [name for name in covariates_of([fit]) if name in in_terms]:
        return names
    raise InputError(f"{fit.name} has no covariate, so there is no effect to show.")


def in_turn(fits: Sequence[Fit], terms: Sequence[str], at: Any) -> Iterator[tuple[list[str], dict[str, Any]]]:
    """Each term's covariates and its own `at`. A covariate with several values there takes them in its own
    effects, and is not set in others."""
    if not isinstance(at := {} if at is None else at, Mapping):
        raise InputError('Name the term that `at` is for, or give a dict, as in at={"age": [30, 60]}.')
    named = [covariates_named(fits, term) for term in terms]
    values = {covariates_named(fits, name)[0]: _listed(name, own) for name, own in at.items()}
    spread = {name for name, own in values.items() if len(own) > 1}.intersection(chain(*named))
    for names in named:
        yield names, {name: given for name, given in values.items() if name in names or name not in spread}


def covariates_named(fits: Sequence[Fit], term: str | Sequence[str]) -> list[str]:
    holders = covariates_of(fits)
    texts = [term] if isinstance(term, str) or not isinstance(term, Iterable) else term
    names = list(dict.fromkeys(name for text in texts for name in _named(str(text), fits, holders)))
    if not 0 < len(names) <= 2:
        raise InputError(
            f"An effect is over one covariate or two, not {len(names)}. Hold any other at one value in `at`."
        )
    return names


def grid_of(fits: Sequence[Fit], term: str | Sequence[str], at: Any) -> Grid:
    holders, names = covariates_of(fits), covariates_named(fits, term)
    if at is None or isinstance(at, Mapping):
        given = {_column(str(name), holders): own for name, own in (at or {}).items()}
    elif len(names) == 1:
        given = {names[0]: at}
    else:
        raise InputError(f"With two covariates, `at` names them, as in at={{{names[1]!r}: [...]}}.")
    asked = {name: _as_typed(holders[name], name, _listed(name, own)) for name, own in given.items()}
    if several := [name for name, own in asked.items() if name not in names and len(own) > 1]:
        raise InputError(f"`at` gives {several[0]!r} several values. Give one, or name it among the terms.")
    bands = {name: _usual_bands(holders[name], name) for name in names if name not in asked}
    values = {
        name: asked.get(name) or list(bands[name]) or _usual_values(holders[name], name, place)
        for place, name in enumerate(names)
    }
    limits.EFFECT_VALUES.check(math.prod(map(len, values.values())))
    held = {name: own[0] for name, own in asked.items() if name not in names}
    curve = len(values[names[0]]) > 2 and all(isinstance(own, Real) for own in values[names[0]])
    return Grid(values, held, curve and not _only_as_factor(holders[names[0]], names[0]), bands)


def _named(text: str, fits: Sequence[Fit], holders: Mapping[str, Fit]) -> list[str]:
    """The columns behind a name, which is a column's or that of a term such as bs(age, df=4) or a:b."""
    if text not in holders:
        for encoding in (own for fit in fits for own in fit.model.encoder.roles.values()):
            for term in encoding.side.terms:
                if term_name(term).replace(" ", "") == text.replace(" ", ""):
                    return [variable.name for operand in term for variable in operand.variables]
        if len(parts := text.split(":")) == 2 and not matches(text, tuple(holders)):
            return [name for part in parts for name in _named(part.strip(), fits, holders)]
    return [_column(text, holders)]


def _column(name: str, holders: Mapping[str, Fit]) -> str:
    known = tuple(holders)
    if len(found := matches(name, known)) == 1:
        return known[found[0]]
    if not known:
        raise InputError("There is no effect without a covariate. Give a formula with terms.")
    raise InputError(
        f"There is no covariate {name!r} to take an effect over.{did_you_mean(name, known)} "
        f"The covariates are {wording.listed(known, 20)}."
    )


def _listed(name: str, given: Any) -> list[Any]:
    many = isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "ndim", 1) > 0
    if many and hasattr(given, "__len__"):
        limits.EFFECT_VALUES.check(len(given))
    values = [own.item() if hasattr(own, "item") else own for own in (given if many else [given])]
    if not values or any(own is None or own != own or own in (math.inf, -math.inf) for own in values):
        raise InputError(f"`at` must give {name!r} at least one value, and none that is missing or infinite.")
    return values


def _as_typed(fit: Fit, name: str, values: list[Any]) -> list[Any]:
    """Text, as the command line gives it, as the numbers or the levels that it spells."""
    if not all(isinstance(value, str) for value in values):
        return values
    column = fit.model.encoder.read_covariate(_variable(fit, name), open_table({name: values}))
    if (column.codes < 0 if isinstance(column, Factor) else ~np.isfinite(column)).any():
        raise InputError(f"`at` gives {name!r} a value that is missing or infinite.")
    return [column.levels[code] for code in column.codes] if isinstance(column, Factor) else _plain(column)


def _variable(fit: Fit, name: str) -> Variable:
    """As a factor, if the model ever takes it as one."""
    variables = (own for own in variables_of(fit.model.encoder) if own.name == name)
    return min(variables, key=lambda own: not own.as_factor)


def _uses(fit: Fit, name: str) -> list[tuple[Encoding, Expression]]:
    return [
        (encoding, operand)
        for encoding in fit.model.encoder.roles.values()
        for operand in (*encoding.side.operands, *encoding.side.offsets)
        if any(variable.name == name for variable in operand.variables)
    ]


def _only_as_factor(fit: Fit, name: str) -> bool:
    return all(operand in own.codings and len(operand.variables) == 1 for own, operand in _uses(fit, name))


def _usual_values(fit: Fit, name: str, place: int) -> list[Any]:
    """Every level of a factor, and round values along a number's range."""
    frame, variable = fitted_frame(fit), _variable(fit, name)
    column, as_factor = frame.columns[variable], _only_as_factor(fit, name)
    if isinstance(column, Factor):
        levels = list(filter(set(column.levels).__contains__, column.order or column.levels))
        if as_factor or variable.as_factor:
            return in_reading_order(levels)
        # Such as dates, which a formula reads as text and turns into numbers.
        return levels[:: math.ceil(len(levels) / (_MOST_ON_CURVE, len(_QUANTILES))[place])]
    numbers = column[spread_sample(len(column), _SAMPLE)] if len(column) > _SAMPLE else column
    numbers = numbers[~np.isnan(numbers)]
    if len(distinct := np.unique(numbers)) <= _MOST_DISTINCT[place]:
        return _plain(np.unique(column[~np.isnan(column)]) if len(distinct) < 2 else distinct)
    low, high = np.quantile(numbers, [_TAIL, 1 - _TAIL], method="inverted_cdf")
    low, high = (low, high) if low < high else (distinct[0], distinct[-1])
    whole = bool((distinct == np.rint(distinct)).all())
    digits = 1 - math.floor(math.log10(high - low))
    if not place:
        values, scale = _round_values(low, high, whole), 10.0 ** (digits + 1)
        # A skewed covariate may have many of its rows short of the first round value.
        if (numbers < values[0]).mean() > _MOST_BEYOND:
            values = np.union1d(values, max(round(math.ceil(low * scale) / scale, digits + 1), low))
        if (numbers > values[-1]).mean() > _MOST_BEYOND:
            values = np.union1d(values, min(round(math.floor(high * scale) / scale, digits + 1), high))
        return _plain(values)
    quantiles = np.quantile(numbers, _QUANTILES, method="inverted_cdf")
    rounded = np.round(quantiles, digits)
    return _plain(np.unique(np.where((rounded < distinct[0]) | (rounded > distinct[-1]), quantiles, rounded)))


def bands_of(fit: Fit, name: str) -> Factor | None:
    """Each fitted row's band, where the model cuts a number into bands and does nothing else with it."""
    frame, uses = fitted_frame(fit), _uses(fit, name)
    if len({operand.tree for _, operand in uses}) != 1 or not _only_as_factor(fit, name):
        return None
    if isinstance(frame.columns[_variable(fit, name)], Factor):
        return None
    encoding, operand = uses[0]
    labels = evaluate(operand, frame, encoding.states[operand])
    assert isinstance(labels, Labels)
    return labels.factor


def _one_in_each_band(column: Floats, bands: Factor) -> dict[Any, str]:
    """The median of each band, with the band's name."""
    known = ~np.isnan(column)
    codes = np.flatnonzero(np.bincount(bands.codes[known]))
    medians = np.array(
        [np.quantile(column[known & (bands.codes == own)], 0.5, method="lower") for own in codes]
    )
    return dict(sorted(zip(_plain(medians), (str(bands.levels[own]) for own in codes), strict=True)))


def _usual_bands(fit: Fit, name: str) -> dict[Any, str]:
    if (bands := bands_of(fit, name)) is None:
        return {}
    return _one_in_each_band(np.asarray(fitted_frame(fit).columns[_variable(fit, name)]), bands)


def _round_values(low: float, high: float, whole: bool) -> Floats:
    power = math.floor(math.log10((high - low) / (_MOST_ON_CURVE - 1)))
    steps = (multiple * 10.0**power for multiple in (1, 2, 2.5, 5, 10))
    step = next(own for own in steps if (high - low) / own < _MOST_ON_CURVE and not (whole and own == 2.5))
    step = max(step, 1) if whole else step
    values = np.round(np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step, 1 - power)
    return np.clip(values, low, high)


def _plain(values: Floats) -> list[Any]:
    whole = (values == np.rint(values)).all() and np.abs(values).max() < 2**53
    return (values.astype(np.int64) if whole else values).tolist()
