"""A gain in fit, set against what AIC and BIC charge for the extra parameters."""

import math
from dataclasses import dataclass

from icselect.arguments import finite, require_integer
from icselect.output import wording
from icselect.ranking import grades
from icselect.ranking.criteria import AIC, BIC, CRITERIA, Criterion
from icselect.ranking.grades import snap

_LARGEST_EXPONENT = 709


@dataclass(frozen=True, repr=False)
class Tradeoff(wording.Paragraph):
    """A complex model against a simple one. Differences are complex minus simple: negative favours it.

    Attributes
    ----------
    gain
        The drop in −2ℓ.
    extra
        The extra parameters.
    n
        The number of observations.
    """

    gain: float
    extra: int
    n: int
    complex: str = "the complex model"
    simple: str = "the simple model"

    def charge(self, criterion: str) -> float:
        """What AIC or BIC charges for the extra parameters."""
        return float(CRITERIA[criterion].penalty(self.extra, self.n))

    @property
    def delta_aic(self) -> float:
        return self.charge("aic") - self.gain

    @property
    def delta_bic(self) -> float:
        return self.charge("bic") - self.gain

    @property
    def breakeven_n(self) -> float:
        """The n at which BIC charges exactly the gain: exp(gain / extra). NaN with no extra parameter."""
        if not self.extra:
            return math.nan
        exponent = self.gain / self.extra
        return math.exp(exponent) if exponent < _LARGEST_EXPONENT else math.inf

    @property
    def test(self) -> str | None:
        """Which test applies, and why. Numbers alone do not show how two models are nested."""
        return None

    @property
    def p_value(self) -> float | None:
        return None

    def explanation(self) -> str:
        """A clause that sets the gain beside both charges, the smaller first."""
        parameters = "parameter" if self.extra == 1 else f"{self.extra} parameters"
        verb = ("improve" if self.gain >= 0 else "worsen") + ("s" if self.extra == 1 else "")
        charges = {"aic": "AIC charges", "bic": f"BIC charges at n = {self.n:,}"}
        signs, parts = set(), []
        for criterion in sorted(charges, key=self.charge):
            excess = snap(self.gain - self.charge(criterion))
            relation = "more than" if excess > 0 else "less than" if excess < 0 else "exactly what"
            signs.add(relation)
            parts.append(f"{relation} {charges[criterion]} ({grades.amount(self.charge(criterion))})")
        change = f"{verb} {grades.FIT} by {grades.amount(abs(self.gain))}"
        against = (" and " if len(signs) == 1 else " but ").join(parts)
        return f"the extra {parameters} of {self.complex} {change}" + (
            f", {against}" if self.gain >= 0 else ""
        )

    def sentences(self) -> list[str]:
        if self.extra < 0:
            return Tradeoff(-self.gain, -self.extra, self.n, self.simple, self.complex).sentences()
        choices = [self._choice(AIC, self.delta_aic), self._choice(BIC, self.delta_bic)]
        if not self.extra:
            return ["The two models have equally many parameters, so only their fit counts.", *choices]
        said = [f"T{self.explanation()[1:]}.", *choices]
        if 1 < self.breakeven_n < 1e12:
            said.append(
                f"With the gain held fixed, BIC breaks even at n = {grades.amount(self.breakeven_n)}; "
                "that is no forecast, since more data would change the gain."
            )
        return said

    def _choice(self, criterion: Criterion, delta: float) -> str:
        if snap(delta) == 0:
            return f"{criterion.label} gives a tie" + (
                f", which goes to {self.simple}." if self.extra else "."
            )
        favoured = self.complex if delta < 0 else self.simple
        return f"{criterion.label} favours {favoured} by {grades.margin(abs(delta))}."

    def __repr__(self) -> str:
        return " ".join(self.sentences())


def tradeoff(gain: float, extra: int, n: int) -> Tradeoff:
    """Set a gain in fit against what AIC and BIC charge for it.

    Parameters
    ----------
    gain
        The drop in −2ℓ from the simple model to the complex one.
    extra
        How many more parameters the complex model has.
    n
        The number of observations.

    Examples
    --------
    >>> import icselect as ics
    >>> trade = ics.tradeoff(gain=3.6, extra=1, n=40)
    >>> round(trade.delta_aic, 3), round(trade.delta_bic, 3), round(trade.breakeven_n, 1)
    (-1.6, 0.089, 36.6)
    """
    return Tradeoff(
        finite("gain", gain), require_integer("extra", extra, least=1), require_integer("n", n, least=1)
    )
