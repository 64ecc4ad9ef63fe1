"""What an adapter learns of a fit, with every correction that it makes on the way."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from icselect.adapters.refusals import VISIBLE, Unrankable
from icselect.arrays import Floats
from icselect.data.fingerprint import Fingerprint
from icselect.data.rows.rows import Tally
from icselect.fitting import Z_95, Coefficient
from icselect.output import wording
from icselect.ranking.fits.fit import Fit

if TYPE_CHECKING:
    from icselect.adapters.maximum import Maximum

# A log-likelihood this near its maximum is raised to it. One further off is of another fit altogether.
SHORTFALL = 0.05


@dataclass
class Restatement:
    library: str
    label: str
    family: str | None = None  # our name for it, where it is one of ours
    terms: tuple[str, ...] = ()
    loglik: float = math.nan
    k: int = 0
    limit: str | None = None
    reason: str | None = None  # the boundary in words, if it is at one
    fingerprint: Fingerprint | None = None
    rows: list[Coefficient] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)

    @property
    def name(self) -> str:
        return f"{self.library} {self.label}"

    def call(self, family: str | None, otherwise: str) -> None:
        self.family, self.label = family, family or otherwise

    def settle(self, attained: float, maximum: Maximum, converged: bool = True) -> None:
        """Take the maximum as the fit's log-likelihood, if its own estimates come near enough to it."""
        advice = "Fit it again with more iterations or another optimiser"
        advice += f", or with icselect as {self.family!r}." if self.family else "."
        if self.family and maximum.reason:
            advice = f"icselect's own {self.family!r} reports the cause as a boundary: {maximum.reason}."
        if not converged:
            raise Unrankable(f"{self.library} reports that it did not converge. {advice}")
        if not math.isfinite(attained):
            raise Unrankable(
                f"it did not converge: its estimates give a log-likelihood of {attained}. {advice}"
            )
        if maximum.loglik - attained > SHORTFALL:
            raise Unrankable(
                f"it did not converge to the maximum: its log-likelihood is {attained:.3f}, and the same "
                f"model reaches {maximum.loglik:.3f}. {advice}"
            )
        self.loglik, self.limit, self.reason = maximum.loglik, maximum.limit, maximum.reason
        if abs(maximum.loglik - attained) > VISIBLE:
            self.notes.append(
                f"its log-likelihood of {attained:.3f} was set to the maximum, {self.loglik:.3f}"
            )

    def leave_out(self, aliased: Iterable[str]) -> None:
        if names := list(aliased):
            self.notes.append(f"k leaves out {wording.listed(names)}, aliased with other columns")

    def trust(self, what: str) -> None:
        """Say in the verdict what could not be verified. Fits that say the same share the sentence."""
        self.cautions.append(f"For the fits from {self.library}, {what}.")

    def list_estimates(self, names: Iterable[str], roles: Iterable[str], values: Floats, se: Floats) -> None:
        for name, role, value, error in zip(names, roles, values.tolist(), se.tolist(), strict=True):
            self.rows.append(
                Coefficient(name, role, value, error, value - Z_95 * error, value + Z_95 * error)
            )

    def fit(self) -> Fit:
        assert self.fingerprint is not None
        return Fit(
            self.name,
            loglik=self.loglik,
            k=self.k,
            n=self.fingerprint.n,
            family=self.family,
            terms=self.terms,
            status="boundary" if self.reason else "ok",
            limit=self.limit,
            reason=self.reason,
            fingerprint=self.fingerprint,
            notes=self.notes,
            cautions=self.cautions,
            rows=() if self.reason else self.rows,  # the library's estimates are not those of the limit
            data_notes=self.tally.notes(),
            tally=self.tally,
        )


def is_whole(values: Floats) -> bool:
    """Allowing for the rounding of a rate that was multiplied back by its exposure."""
    off = np.abs(values - np.round(values))
    return bool(((values >= 0) & (off <= np.minimum(1e-7 * values, 1e-3))).all())


def frequencies(weights: Floats) -> Floats:
    if not is_whole(weights):
        raise Unrankable(
            "its frequency weights are not whole numbers. Sampling weights give a pseudo-likelihood, for "
            "which the criteria do not hold."
        )
    return np.round(weights)


def looks_chosen(value: float) -> bool:
    """Whether a number has at most two significant digits, as a chosen constant has and no estimate does."""
    return math.isclose(value, float(f"{value:.2g}"), rel_tol=1e-12)


def jacobian_note(response: str, jacobian: float) -> str:
    return f"the Jacobian of {response}, {jacobian:+.3f}, brings its log-likelihood to the original scale"
