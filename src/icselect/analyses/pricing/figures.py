"""The figures that can be asked of a model: its mean, VaR, TVaR, limited means and layer costs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from icselect.arguments import finite
from icselect.arrays import Floats
from icselect.errors import InputError

if TYPE_CHECKING:
    from icselect.analyses.pricing.mixtures import Functional, PricedMixture

_CALLED = {
    "mean": "the mean",
    "limited": "the mean limited to ",
    "layer": "the layer ",
    "paid_layer": "the paid layer ",
}


@dataclass(frozen=True)
class Figure:
    kind: Literal["mean", "var", "tvar", "limited", "layer", "paid_layer"]
    arguments: tuple[float, ...] = ()  # a level, a limit, or a width and an attachment
    period: float | None = None  # of a VaR that was asked for as a return level

    @property
    def name(self) -> str:
        """The column's name, such as `layer_500_xs_1000`."""
        if self.period is not None:
            return f"return_level_{np.format_float_positional(self.period, trim='-')}"
        numbers = "_xs_".join(np.format_float_positional(value, trim="-") for value in self.arguments)
        return f"{self.kind}_{numbers}" if numbers else self.kind

    @property
    def label(self) -> str:
        """As it is called in a sentence."""
        if self.period is not None:
            return f"the 1-in-{written(self.period)} return level"
        if self.kind in ("var", "tvar"):
            return f"the {100 * self.arguments[0]:.12g}% {'VaR' if self.kind == 'var' else 'TVaR'}"
        numbers = " xs ".join(
            "unlimited" if value == math.inf else written(value) for value in self.arguments
        )
        return _CALLED[self.kind] + numbers

    @property
    def paid(self) -> bool:
        """Whether it is of what the policies pay, and not of the ground-up loss."""
        return self.kind == "paid_layer"

    @property
    def is_layer(self) -> bool:
        return self.kind in ("layer", "paid_layer")

    @property
    def is_expectation(self) -> bool:
        """Whether a mixture's figure is the weighted sum of its components'."""
        return self.kind not in ("var", "tvar")

    @property
    def greatest(self) -> float:
        """The most that it can be under any model."""
        return self.arguments[0] if self.is_layer or self.kind == "limited" else math.inf

    def of(self, mixture: PricedMixture) -> Floats:
        if self.is_expectation:
            return mixture.expect(self.linearised(mixture))
        (level,) = self.arguments
        point = mixture.quantile(level)
        if self.kind == "var":
            return point
        return np.where(point == np.inf, np.inf, point + mixture.expect(self.linearised(mixture)))

    def linearised(self, mixture: PricedMixture) -> Functional:
        """A measure whose expectation has the figure's slopes; for counts, as `smoothed`."""
        if self.kind == "mean":
            return methodcaller("mean")
        if self.is_layer:
            return mixture.layer(self.arguments[0], self.arguments[1])
        if self.kind == "limited":
            (limit,) = self.arguments
            return mixture.layer(limit, 0.0) if mixture.discrete else methodcaller("limited_mean", limit)
        (level,) = self.arguments
        point = mixture.quantile(level)
        if self.kind == "tvar":  # it is least at the VaR, so moving that changes nothing
            excess = mixture.layer(np.inf, point)
            return lambda part: excess(part) / (1 - level)
        if not mixture.discrete:
            density = mixture.expect(methodcaller("pdf", point))
            return lambda part: part.sf(point) / density
        before, after = _log_tails_around(point, mixture)
        target, fall = np.log1p(-level), before - after
        near, far = (target - after) * np.exp(-before), (before - target) * np.exp(-after)
        return lambda part: (near * part.sf(point - 1) + far * part.sf(point)) / fall**2


def written(value: float) -> str:
    return f"{value:,.12g}"


@np.errstate(all="ignore")
def evaluate(figures: Sequence[Figure], mixture: PricedMixture) -> Floats:
    """(problems, figures)"""
    return np.hstack([figure.of(mixture) for figure in figures])


def smoothed(figures: Sequence[Figure], mixture: PricedMixture) -> Floats:
    """As `evaluate`. A count's VaR moves in steps, so it gains a fraction that says how near the next is."""
    values = evaluate(figures, mixture)
    for at, figure in enumerate(figures):
        if mixture.discrete and figure.kind == "var":
            point = values[:, at : at + 1]
            before, after = _log_tails_around(point, mixture)
            point += (before - np.log1p(-figure.arguments[0])) / (before - after)
    return values


def _log_tails_around(count: Floats, mixture: PricedMixture) -> list[Floats]:
    return [np.log(mixture.expect(methodcaller("sf", count + move))) for move in (-1, 0)]


def requested(var: Any, tvar: Any, limited: Any, layers: Any, return_periods: Any = None) -> list[Figure]:
    """The mean, then the figures that these arguments ask for, each once."""
    figures = [
        Figure("mean"),
        *(Figure("var", (share("var", level),)) for level in _several(var)),
        *(Figure("tvar", (share("tvar", level),)) for level in _several(tvar)),
        *(Figure("limited", (_bound("limited", limit),)) for limit in _several(limited)),
        *map(_return_level, _several(return_periods)),
        *map(_layer, _pairs(layers)),
    ]
    return list(dict.fromkeys(figures))


def share(name: str, value: Any) -> float:
    level = finite(name, value)
    if not 0 < level < 1:
        hint = f" For {level:g}%, write {level / 100:g}." if 1 < level < 100 else ""
        raise InputError(f"`{name}` takes a level between 0 and 1, not {level:g}.{hint}")
    return level


def _return_level(given: Any) -> Figure:
    period = finite("return_periods", given)
    if not 1 < period < 1e12:
        raise InputError(
            f"`return_periods` count blocks, such as 100 for the 100-year level, not {period:g}."
        )
    return Figure("var", (1 - 1 / period,), period)


def _several(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and np.ndim(np.array(given, object)) else [given]


def _bound(name: str, value: Any) -> float:
    return math.inf if isinstance(value, float) and value == math.inf else finite(name, value)


def _pairs(layers: Any) -> list[list[Any]]:
    pairs = [_several(layer) for layer in _several(layers)]
    if [len(pair) for pair in pairs] == [1, 1]:  # one layer, without the list around it
        return [pairs[0] + pairs[1]]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError("`layers` takes (width, attachment) pairs: [(500, 1000)] is the layer 500 xs 1000.")
    return pairs


def _layer(pair: list[Any]) -> Figure:
    width, attachment = _bound("a layer's width", pair[0]), finite("a layer's attachment", pair[1])
    if width <= 0:
        raise InputError(f"A layer's width must be positive, not {width:g}. It is (width, attachment).")
    return Figure("layer", (width, attachment))
