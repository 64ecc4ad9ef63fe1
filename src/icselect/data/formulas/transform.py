"""Known monotone transformations of a response, with the Jacobian that brings a likelihood back."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from icselect.arrays import Floats
from icselect.data.formulas.evaluation.evaluator import constant_value
from icselect.data.formulas.expressions import bind
from icselect.data.formulas.syntax.tree import FunctionCall, Infix, Keyword, Prefix, SyntaxNode, Variable
from icselect.data.table import DataTable
from icselect.errors import InputError


@dataclass(frozen=True)
class Step:
    """One of: a·y + b; ((y + b)^a − 1)/a, which is log(y + b) at a = 0; y^a; exp y.

    "center" and "scale" stand for linear steps until `Transform.learn` has seen the values.
    """

    kind: Literal["linear", "boxcox", "power", "exp", "center", "scale"]
    a: float = 0.0
    b: float = 0.0

    def forward(self, y: Floats) -> Floats:
        if self.kind == "linear":
            return self.a * y + self.b
        if self.kind == "boxcox":
            log = np.log1p(y) if self.b else np.log(y)
            return np.expm1(self.a * log) / self.a if self.a else log
        return y**self.a if self.kind == "power" else np.exp(y)

    def inverse(self, z: Floats) -> Floats:
        """A value outside the step's range goes to the nearest end of its domain."""
        if self.kind == "linear":
            return (z - self.b) / self.a
        if self.kind == "boxcox":
            log = np.log1p(np.maximum(self.a * z, -1)) / self.a if self.a else z
            return np.expm1(log) if self.b else np.exp(log)
        return np.maximum(z, 0) ** (1 / self.a) if self.kind == "power" else np.log(np.maximum(z, 0))

    def log_slope(self, y: Floats) -> Floats:
        """Not finite outside the domain on which the step is smooth and monotone."""
        if self.kind == "linear":
            return np.full_like(y, math.log(abs(self.a)))
        if self.kind == "boxcox":
            return (self.a - 1) * np.log(y + self.b)
        return math.log(abs(self.a)) + (self.a - 1) * np.log(y) if self.kind == "power" else y


@dataclass(frozen=True)
class Transform:
    """Steps applied in order. With `boxcox`, a power that the family estimates is still to follow."""

    text: str
    steps: tuple[Step, ...]
    boxcox: bool = False

    @property
    def increasing(self) -> bool:
        return sum(step.a < 0 for step in self.steps if step.kind != "boxcox") % 2 == 0

    @property
    def is_linear(self) -> bool:
        return all(step.kind == "linear" for step in self.steps)

    @property
    def bends(self) -> bool:
        """Whether it does more than rescale and shift, so that the mean of y is not that of the model."""
        return self.boxcox or not self.is_linear

    @property
    def is_log(self) -> bool:
        """Whether this is the natural logarithm and nothing else."""
        return self.steps == (_LOG,)

    @property
    def learns(self) -> bool:
        return any(step.kind in ("center", "scale") for step in self.steps)

    @np.errstate(all="ignore")
    def learn(self, y: Floats, weights: Floats | None) -> Transform:
        """Fix the constants of `center` and `scale` at the mean and standard deviation of these values."""
        steps = list(self.steps)
        for place, step in enumerate(steps):
            if step.kind in ("center", "scale"):
                values = replace(self, steps=tuple(steps[:place])).forward(y)
                values = np.where(np.isfinite(values), values, 0)  # such rows are reported afterwards
                n = len(y) if weights is None else weights.sum()
                mean = np.average(values, weights=weights)
                variance = np.average((values - mean) ** 2, weights=weights) * n / (n - 1)
                slope = float(variance**-0.5) if step.kind == "scale" else 1.0
                steps[place] = Step("linear", slope, -slope * float(mean))
        return replace(self, steps=tuple(steps))

    @np.errstate(all="ignore")
    def forward(self, y: Floats) -> Floats:
        for step in self.steps:
            y = step.forward(y)
        return y

    @np.errstate(all="ignore")
    def inverse(self, z: Floats) -> Floats:
        for step in reversed(self.steps):
            z = step.inverse(z)
        return z

    @np.errstate(all="ignore")
    def log_jacobian(self, y: Floats) -> Floats:
        total = np.zeros_like(y)
        for step in self.steps:
            total += step.log_slope(y)
            y = step.forward(y)
        return total


_LOG = Step("boxcox")
_FUNCTIONS = {
    "I": (),
    "log": (_LOG,),
    "log1p": (Step("boxcox", 0, 1),),
    "log2": (_LOG, Step("linear", 1 / math.log(2))),
    "log10": (_LOG, Step("linear", 1 / math.log(10))),
    "sqrt": (Step("power", 0.5),),
    "cbrt": (Step("power", 1 / 3),),
    "exp": (Step("exp"),),
    "center": (Step("center"),),
    "scale": (Step("scale"),),
}
_UNKNOWN = (ArithmeticError, LookupError, TypeError, ValueError)


def parse_transform(node: SyntaxNode, text: str, table: DataTable) -> tuple[str, Transform | None]:
    """The one column of a response as it was typed, and its transformation. An unknown one is refused."""
    boxcox = isinstance(node, FunctionCall) and node.function == "boxcox" and len(node.operands) == 1
    tree = bind(node.operands[0] if boxcox else node, table, text, also_known=("boxcox",)).tree
    try:
        (variable,) = tree.variables
        steps = _steps(tree)
        if any(step.a == 0 for step in steps if step.kind in ("linear", "power")):
            raise ValueError
    except _UNKNOWN:
        raise InputError(
            f"The response {text!r} is not a known monotone transformation of one column, so its "
            "likelihood cannot be brought back to the scale of the data. Known are log, log1p, log2, log10, "
            "sqrt, exp, a power, boxcox, center, scale, and rescaling or shifting by a number. To model "
            "the expression as a response in its own right, make it a column."
        ) from None
    return variable.name, Transform(text, steps, boxcox) if steps or boxcox else None


def _steps(node: SyntaxNode) -> tuple[Step, ...]:
    match node:
        case Variable(as_factor=False):
            return ()
        case Prefix("+", operands=(inner,)):
            return _steps(inner)
        case Prefix("-", operands=(inner,)):
            return (*_steps(inner), Step("linear", -1))
        case Infix((*earlier, operator), operands=(*others, last)):
            first = Infix(tuple(earlier), operands=tuple(others)) if earlier else others[0]
            if first.variables:
                return (*_steps(first), _column_first(operator, _number(last)))
            return (*_steps(last), *_number_first(_number(first), operator))
        case FunctionCall(function, operands=(inner,)):
            return (*_steps(inner), *_FUNCTIONS[function.removeprefix("np.")])
        case FunctionCall("boxcox", operands=(inner, power)):
            return (*_steps(inner), Step("boxcox", _number(power)))
        case FunctionCall("log", operands=(inner, base)):
            return (*_steps(inner), _LOG, Step("linear", 1 / math.log(_number(base))))
        case FunctionCall("pow" | "np.power", operands=operands):
            return _steps(Infix(("^",), operands=operands))
    raise ValueError


def _column_first(operator: str, c: float) -> Step:
    if operator == "/":
        return Step("linear", 1 / c)
    if operator in ("^", "**"):
        return Step("power", c) if c != 1 else Step("linear", 1)
    return {"+": Step("linear", 1, c), "-": Step("linear", 1, -c), "*": Step("linear", c)}[operator]


def _number_first(c: float, operator: str) -> tuple[Step, ...]:
    return {
        "+": (Step("linear", 1, c),),
        "-": (Step("linear", -1, c),),
        "*": (Step("linear", c),),
        "/": (Step("power", -1), Step("linear", c)),
    }[operator]


def _number(node: SyntaxNode) -> float:
    value = float(constant_value(node.operands[0] if isinstance(node, Keyword) else node))
    if not math.isfinite(value):
        raise ValueError
    return value
