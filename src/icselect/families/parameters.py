"""A family's parameters as users know them, and their links to a kernel's predictors."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from icselect.families.numerics.jet import Value

if TYPE_CHECKING:
    from icselect.families.family import Family


@dataclass(frozen=True)
class Link:
    """How a parameter, as users know it, follows from its unconstrained predictor. Monotone."""

    to_parameter: Callable[[Value], Value]
    to_predictor: Callable[[Value], Value]
    slope: Callable[[Value], Value]  # of the parameter, as a function of the predictor


IDENTITY = Link(lambda eta: eta, lambda value: value, np.ones_like)
LOG = Link(np.exp, np.log, np.exp)
NEGATIVE_LOG = Link(lambda eta: np.exp(-eta), lambda value: -np.log(value), lambda eta: -np.exp(-eta))
LOGIT = Link(
    lambda eta: 1 / (1 + np.exp(-eta)),
    lambda value: np.log(value) - np.log1p(-value),
    lambda eta: 0.25 / np.cosh(eta / 2) ** 2,
)
ARSINH = Link(np.sinh, np.arcsinh, np.cosh)
LOG_ABOVE_ONE = Link(lambda eta: 1 + np.exp(eta), lambda value: np.log(value - 1), np.exp)


@dataclass(frozen=True)
class Parameter:
    """A reported parameter: `link` of one predictor, or of a weighted sum of several."""

    name: str
    predictor: str | Mapping[str, float]
    link: Link = LOG
    # A whole number. The likelihood must be smooth in it, with one maximum, which is then rounded.
    integer: bool = False
    # It is listed among the formula's coefficients, and not among the family's parameters, if "location".
    role: Literal["parameter", "location"] = "parameter"
    linear: ClassVar[bool] = True

    @property
    def weights(self) -> Mapping[str, float]:
        return {self.predictor: 1.0} if isinstance(self.predictor, str) else self.predictor

    def near(self, intercepts: Mapping[str, Value]) -> Parameter:
        """The tangent at `intercepts`, for a subclass that is not linear in the predictors."""
        return self

    def held(self, family: Family, level: float) -> Family:
        """`family` with this parameter held at `level` before its link, for a subclass that is not linear."""
        raise NotImplementedError

    def labelled(self) -> Parameter:
        """As it is once some parameters are fixed, which stops a mixture's components from being sorted."""
        return self
