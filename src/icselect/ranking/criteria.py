"""Information criteria, and the weights that follow from them (Burnham and Anderson 2002)."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from icselect.arguments import finite, one_of
from icselect.arrays import Floats
from icselect.errors import InputError

if TYPE_CHECKING:
    from icselect.fitting import Estimate


@dataclass(frozen=True)
class Criterion:
    """−2ℓ plus a penalty. Smaller is better."""

    name: str  # as the `criterion` option and the tables' columns spell it
    label: str
    charge: Callable[[Floats, float], Floats] | None = None  # the penalty, where k and n settle it
    of_estimate: Callable[[Estimate], float] | None = None  # the whole score, where that takes the rows
    c_hat: float | None = None  # of a quasi-likelihood criterion: it divides −2ℓ, and counts as a parameter
    plain: Criterion | None = None  # of an adjusted one, whose scores only a whole ranking has

    @property
    def heading(self) -> str:
        """Short enough for a column."""
        return self.label if self.plain is None else f"{self.plain.label}(adj)"

    @property
    def needs_rows(self) -> bool:
        return self.charge is None

    def penalty(self, k: ArrayLike, n: float) -> Floats:
        """For k parameters; NaN where it is undefined."""
        assert self.charge is not None, f"{self.label} depends on the rows"
        return self.charge(np.asarray(k, dtype=float) + (self.c_hat is not None), n)

    def score(self, loglik: ArrayLike, k: ArrayLike, n: float) -> Floats:
        return self.penalty(k, n) - 2 * np.asarray(loglik, dtype=float) / (self.c_hat or 1)


def _akaike(k: Floats, n: float) -> Floats:
    """Akaike (1974)."""
    return 2.0 * k


def _corrected_akaike(k: Floats, n: float) -> Floats:
    """Hurvich and Tsai (1989)."""
    return 2 * k + 2 * k * (k + 1) / np.where(n > k + 1, n - k - 1, np.nan)


def _schwarz(k: Floats, n: float) -> Floats:
    """Schwarz (1978)."""
    return math.log(n) * k


def _hannan_quinn(k: Floats, n: float) -> Floats:
    """Hannan and Quinn (1979). Below n = 3, ln ln n is negative and would reward parameters."""
    return (2 * math.log(math.log(n)) if n >= 3 else math.nan) * k


def _takeuchi(estimate: Estimate) -> float:
    from icselect.ranking.tic import tic  # a trade-off of two numbers should not load the fitter

    return tic(estimate)


AIC = Criterion("aic", "AIC", _akaike)
AICC = Criterion("aicc", "AICc", _corrected_akaike)
BIC = Criterion("bic", "BIC", _schwarz)
HQIC = Criterion("hqic", "HQIC", _hannan_quinn)
TIC = Criterion("tic", "TIC", of_estimate=_takeuchi)
QAIC = Criterion("qaic", "QAIC", _akaike, c_hat=1.0)  # Lebreton and others (1992)
QAICC = Criterion("qaicc", "QAICc", _corrected_akaike, c_hat=1.0)
CRITERIA = {criterion.name: criterion for criterion in (AIC, AICC, BIC, HQIC, TIC, QAIC, QAICC)}
ADJUSTED = {plain: Criterion("adjusted", f"adjusted {plain.label}", plain=plain) for plain in (AIC, BIC)}
OBJECTIVES = {"prediction": AIC, "parsimony": BIC}


@dataclass(frozen=True)
class Aim:
    """What the user wants of a model, and the criterion that ranks for it."""

    objective: str
    criterion: Criterion
    stated: bool  # false where the objective is the default
    named: bool = False  # whether the user named the criterion, which is then never adjusted
    c_hat: float | None = None  # as the user gave it

    @classmethod
    def of(
        cls, objective: str | None = None, criterion: str | None = None, c_hat: float | None = None
    ) -> Aim:
        chosen = "prediction" if objective is None else one_of("objective", objective, OBJECTIVES)
        ranking = (
            OBJECTIVES[chosen] if criterion is None else CRITERIA[one_of("criterion", criterion, CRITERIA)]
        )
        if c_hat is not None:
            if ranking.c_hat is None:
                raise InputError('`c_hat` applies to criterion="qaic" or "qaicc".')
            if (c_hat := finite("c_hat", c_hat)) <= 0:
                raise InputError(f"`c_hat` is a ratio of variances, so must be positive, not {c_hat:g}.")
        return cls(chosen, ranking, objective is not None, criterion is not None, c_hat)

    def adjusted(self) -> Aim:
        return replace(self, criterion=ADJUSTED[self.plain])

    def with_c_hat(self, c_hat: float) -> Aim:
        """Less than 1 would reward a model for underdispersion, so is taken as 1."""
        return replace(self, criterion=replace(self.criterion, c_hat=max(c_hat, 1.0)))

    @property
    def plain(self) -> Criterion:
        """The criterion before any adjustment."""
        return self.criterion.plain or self.criterion

    @property
    def aic_and_bic(self) -> tuple[Criterion, Criterion]:
        """Both adjusted, or neither."""
        return (AIC, BIC) if self.criterion.plain is None else (ADJUSTED[AIC], ADJUSTED[BIC])

    @property
    def label(self) -> str:
        return self.criterion.label

    @property
    def compared(self) -> list[Criterion]:
        """The criteria that tables show side by side: AIC, BIC, and the one that ranks."""
        return list(dict.fromkeys((AIC, BIC, self.criterion)))


def differences(scores: Floats) -> Floats:
    """Each score less the smallest, along the last axis. NaN stays NaN."""
    return scores - np.fmin.reduce(scores, axis=-1, keepdims=True)


def weights(scores: Floats) -> Floats:
    """exp(−Δ/2), normalised along the last axis. A model without a score has no weight."""
    relative = np.nan_to_num(np.exp(-differences(scores) / 2))
    return relative / np.maximum(relative.sum(axis=-1, keepdims=True), 1)
