"""What a price is per, and what it is conditioned on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.pricing.figures import written
from icselect.arguments import finite
from icselect.data.request import POLICY_TERMS
from icselect.errors import InputError
from icselect.output.wording import threshold

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset
    from icselect.data.support import Support

_OF_INSURANCE = ("deductible", *POLICY_TERMS)


@dataclass(frozen=True)
class PriceBasis:
    """What the figures are conditioned on. None is no bound."""

    support: Support
    unit: str  # what each figure is per
    above: float | None
    below: float | None
    lowest: float | None  # nothing was recorded at or below this
    highest: float | None  # nor above this
    insured: bool  # whether amounts are known to be losses, and so are called that
    lifetimes: bool = False

    @classmethod
    def of(cls, dataset: Dataset, above: Any, below: Any, insured: bool = True) -> PriceBasis:
        rows = dataset.observations
        thresholds = rows.reported_above if rows.truncated_below is None else rows.truncated_below
        lowest = None if thresholds is None else float(thresholds.min())
        highest = (
            None
            if rows.truncated_above is None or rows.truncated_above.max() == np.inf
            else float(rows.truncated_above.max())
        )
        above = lowest if above is None else finite("above", above)
        below = None if below is None else finite("below", below)
        if rows.support.of_amounts:
            if above is not None and above < 0:
                raise InputError(f"`above` cannot be negative for losses, and is {written(above)}.")
            above, lowest = above or None, lowest or None
        least = 0.0 if above is None and rows.support.of_amounts else above
        if below is not None and least is not None and below <= least:
            raise InputError(f"`below` ({written(below)}) must be greater than `above` ({written(least)}).")
        if rows.lifetimes:
            return cls(rows.support, "lifetime", above, below, lowest, highest, insured=False, lifetimes=True)
        insured = insured or any(option in dataset.request.options for option in _OF_INSURANCE)
        unit = "value" if rows.support.of_amounts and not insured else dataset.outcome.unit
        return cls(rows.support, unit, above, below, lowest, highest, insured)

    def require_seen(self, attachment: float, called: str) -> None:
        """Refuse a layer that losses too small to be recorded would reach."""
        if self.lowest is not None and attachment < self.lowest * (1 - 1e-12):
            raise InputError(
                f"No loss at or below {threshold(self.lowest)} was fitted, and {called} starts under that, "
                "so the losses that only just reach it are missing. Raise the attachment, or fit from a "
                "lower threshold. Both must be in the money of the trended losses."
            )

    @property
    def extrapolates_down(self) -> bool:
        return self.lowest is not None and (self.above is None or self.above < self.lowest * (1 - 1e-12))

    @property
    def extrapolates_up(self) -> bool:
        return self.highest is not None and (self.below is None or self.below > self.highest)

    @property
    def extrapolates(self) -> bool:
        return self.extrapolates_down or self.extrapolates_up

    @property
    def amounts(self) -> str:
        """What the amounts are called in a sentence."""
        return "lifetimes" if self.lifetimes else "losses"

    @property
    def paid_heading(self) -> str:
        raised = self.above is not None and self.above > (self.lowest or 0.0)
        text = f"per recorded claim above {threshold(self.above or 0)}" if raised else "per recorded claim"
        return text if self.below is None else f"{text} up to {threshold(self.below)}"

    @property
    def heading(self) -> str:
        text = f"per {self.unit}"
        if self.above is not None:
            text += f" above {threshold(self.above)}"
        elif self.support.of_amounts and not self.lifetimes:
            text += " above 0"
        if self.below is not None:
            text += f" up to {threshold(self.below)}"
        return f"{text} (extrapolation)" if self.extrapolates else text
