"""A value with its first and second derivatives with respect to named predictors.

Kernels on the hot path write their derivatives out. Everything else (wrappers, mixtures, rarer
kernels) does arithmetic on jets, which applies the chain rule exactly.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np

# An array of any shape that broadcasts against (batch, rows), or a plain number.
Value = Any
Pair = tuple[str, str]


def pair(a: str, b: str) -> Pair:
    """The key of a second derivative."""
    return (a, b) if a <= b else (b, a)


def pairs(names: Collection[str]) -> Iterator[Pair]:
    """The keys of all second derivatives with respect to `names`."""
    return ((a, b) for a in names for b in names if a <= b)


def _add(into: dict[Any, Value], key: Any, term: Value) -> None:
    into[key] = into[key] + term if key in into else term


class Jet:
    """`value`, first derivatives `d[name]` and second derivatives `dd[pair(a, b)]`. A missing key is zero."""

    __slots__ = ("d", "dd", "value")
    __array_ufunc__ = None  # so that `array * jet` comes to __rmul__

    def __init__(
        self, value: Value, d: dict[str, Value] | None = None, dd: dict[Pair, Value] | None = None
    ) -> None:
        self.value = value
        self.d = {} if d is None else d
        self.dd = {} if dd is None else dd

    def map(self, linear: Callable[[Value], Value]) -> Jet:
        """Apply a linear operation (a sum, an index, a scaling) to the value and every derivative."""
        return Jet(
            linear(self.value),
            {name: linear(term) for name, term in self.d.items()},
            {key: linear(term) for key, term in self.dd.items()},
        )

    def chain(self, value: Value, first: Value, second: Value) -> Jet:
        """f(self), given f and its two derivatives at `self.value`."""
        d = {name: first * term for name, term in self.d.items()}
        dd = {key: first * term for key, term in self.dd.items()}
        for a, slope in self.d.items():
            bend = second * slope
            for b, other in self.d.items():
                if a <= b:
                    _add(dd, (a, b), bend * other)
        return Jet(value, d, dd)

    def __add__(self, other: Jet | Value) -> Jet:
        if not isinstance(other, Jet):
            return Jet(self.value + other, dict(self.d), dict(self.dd))
        d, dd = dict(self.d), dict(self.dd)
        for name, term in other.d.items():
            _add(d, name, term)
        for key, term in other.dd.items():
            _add(dd, key, term)
        return Jet(self.value + other.value, d, dd)

    __radd__ = __add__

    def __neg__(self) -> Jet:
        return self.map(np.negative)

    def __sub__(self, other: Jet | Value) -> Jet:
        return self + -other

    def __rsub__(self, other: Value) -> Jet:
        return -self + other

    def __mul__(self, other: Jet | Value) -> Jet:
        if not isinstance(other, Jet):
            return self.map(lambda term: term * other)
        product = self * other.value
        for name, term in other.d.items():
            _add(product.d, name, self.value * term)
        for key, term in other.dd.items():
            _add(product.dd, key, self.value * term)
        for a, left in self.d.items():
            for b, right in other.d.items():
                _add(product.dd, pair(a, b), 2 * left * right if a == b else left * right)
        return product

    __rmul__ = __mul__

    def __truediv__(self, other: Jet | Value) -> Jet:
        return self * (other.reciprocal() if isinstance(other, Jet) else 1 / other)

    def __rtruediv__(self, other: Value) -> Jet:
        return self.reciprocal() * other

    def reciprocal(self) -> Jet:
        inverse = 1 / self.value
        return self.chain(inverse, -(inverse**2), 2 * inverse**3) if self.d else Jet(inverse)

    def exp(self) -> Jet:
        value = np.exp(self.value)
        return self.chain(value, value, value)

    def log(self) -> Jet:
        return self._log(np.log(self.value), self.value)

    def log1p(self) -> Jet:
        return self._log(np.log1p(self.value), 1 + self.value)

    def _log(self, value: Value, argument: Value) -> Jet:
        if not self.d:
            return Jet(value)
        inverse = 1 / argument
        return self.chain(value, inverse, -(inverse**2))

    def softplus(self) -> Jet:
        """log(1 + exp(self))."""
        if not self.d:
            return Jet(softplus(self.value))
        odds = np.exp(-np.abs(self.value))  # of the rarer side
        likelier = 1 / (1 + odds)
        value = np.maximum(self.value, 0) + np.log1p(odds)
        return self.chain(value, np.maximum(odds, self.value > 0) * likelier, odds * likelier * likelier)

    def log1mexp(self) -> Jet:
        """log(1 − exp(self)) for a negative value: the other tail, without forming 1 − F."""
        if not self.d:
            return Jet(log1mexp(self.value))
        share, rest = np.exp(self.value), -np.expm1(self.value)
        # Near 1 the rest has been rounded, and what it lost is put back.
        value = np.log(rest) + np.where(share < 0.5, (1 - rest) - share, 0.0)
        slope = share / -rest
        # Scaling each first derivative by the slope before multiplying avoids overflow in its square.
        d = {name: slope * term for name, term in self.d.items()}
        dd = {key: slope * term for key, term in self.dd.items()}
        for a, b in pairs(d):
            _add(dd, (a, b), d[a] * (self.d[b] - d[b]))
        return Jet(value, d, dd)


def softplus(x: Value) -> Value:
    """log(1 + exp(x)); several times faster than `np.logaddexp`."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def log1mexp(x: Value) -> Value:
    """log(1 − exp(x)) for x ≤ 0, accurate at both ends (Mächler 2012)."""
    return np.where(x > -0.693, np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


def is_zero(value: Value) -> bool:
    """Whether a predictor is held at zero throughout, so that a simpler formula serves."""
    return not np.count_nonzero(value)


def variable(name: str, eta: Mapping[str, Value], free: Collection[str]) -> Jet:
    """The predictor `name` as a jet: a constant unless it is among `free`."""
    return Jet(eta[name], {name: 1.0} if name in free else None)


def where(condition: Value, a: Jet, b: Jet) -> Jet:
    """`a` where the condition holds and `b` elsewhere."""
    return Jet(
        np.where(condition, a.value, b.value),
        {name: np.where(condition, a.d.get(name, 0.0), b.d.get(name, 0.0)) for name in a.d | b.d},
        {key: np.where(condition, a.dd.get(key, 0.0), b.dd.get(key, 0.0)) for key in a.dd | b.dd},
    )


def logaddexp(a: Jet, b: Jet) -> Jet:
    """log(exp(a) + exp(b)). A term of no weight contributes nothing, whatever its derivatives."""
    value = np.logaddexp(a.value, b.value)
    total = Jet(value)
    if not (a.d or b.d):
        return total
    spread = {name: a.d.get(name, 0.0) - b.d.get(name, 0.0) for name in a.d | b.d}
    shares = np.exp(a.value - value), np.exp(b.value - value)
    for jet, share in zip((a, b), shares, strict=True):
        for name, term in jet.d.items():
            _add(total.d, name, _weighted(share, term))
        for key, term in jet.dd.items():
            _add(total.dd, key, _weighted(share, term))
    both = shares[0] * shares[1]
    for first, second in pairs(spread):
        _add(total.dd, (first, second), _weighted(both, spread[first] * spread[second]))
    return total


def _weighted(share: Value, term: Value) -> Value:
    return share * term if np.all(share > 0) else np.where(share > 0, share * term, 0.0)


def compose(outer: Jet, inputs: Mapping[str, Jet]) -> Jet:
    """The chain rule, where `outer` was differentiated with respect to the names of `inputs`."""
    result = Jet(outer.value)
    for name, slope in outer.d.items():
        for a, term in inputs[name].d.items():
            _add(result.d, a, slope * term)
        for key, term in inputs[name].dd.items():
            _add(result.dd, key, slope * term)
    for (first, second), curvature in outer.dd.items():
        for a, left in inputs[first].d.items():
            for b, right in inputs[second].d.items():
                if first != second:
                    _add(result.dd, pair(a, b), curvature * (left * right * (2 if a == b else 1)))
                elif a <= b:
                    _add(result.dd, (a, b), curvature * (left * right))
    return result


def differenced(
    function: Callable[[Mapping[str, Value]], Value],
    eta: Mapping[str, Value],
    free: Collection[str],
    step: float | Mapping[str, Value] = 2e-3,
    rank: int | None = None,
) -> Jet:
    """Derivatives of `function(eta)` by fourth-order central differences, for those with no closed form.

    Given the `rank` of the function's result, all the points go in one call, along a new leading axis.
    """
    steps = step if isinstance(step, Mapping) else dict.fromkeys(free, step)
    keys = list(pairs(free))
    moves = [(("", ""), 0)] + [(key, by) for key in keys for by in (-2, -1, 1, 2)]
    if rank is None:
        values = [
            function({**eta, **{name: eta[name] + by * steps[name] for name in free if name in key}})
            for key, by in moves
        ]
    else:
        shape = (-1,) + (1,) * rank
        counts = {name: np.reshape([by * (name in key) for key, by in moves], shape) for name in free}
        values = function({**eta, **{name: eta[name] + counts[name] * steps[name] for name in free}})

    jet = Jet(values[0])
    bends = {}
    for index, (a, b) in enumerate(keys):
        back2, back, ahead, ahead2 = (value - jet.value for value in values[4 * index + 1 : 4 * index + 5])
        bends[a, b] = (16 * (ahead + back) - (ahead2 + back2)) / 12
        if a == b:
            jet.d[a] = (8 * (ahead - back) - (ahead2 - back2)) / (12 * steps[a])
    for (a, b), bend in bends.items():
        own = bend if a == b else (bend - bends[a, a] - bends[b, b]) / 2
        jet.dd[a, b] = own / (steps[a] * steps[b])
    return jet
