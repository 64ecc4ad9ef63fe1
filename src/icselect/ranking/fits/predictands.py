"""What a fit predicts of each row: its mean, or a figure that exists where the mean does not."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from icselect.arguments import finite
from icselect.errors import InputError
from icselect.families.numerics.jet import Value
from icselect.output.section import show

if TYPE_CHECKING:
    from icselect.families.distributions.measures import Measures


@dataclass(frozen=True)
class Predictand:
    median: bool = False
    cap: float | None = None  # E min(Y, cap): for a lifetime, the restricted mean

    @classmethod
    def asked(cls, median: bool, cap: Any) -> Predictand:
        if median and cap is not None:
            raise InputError("Give `median` or `cap`, not both.")
        return cls(bool(median), None if cap is None else finite("cap", cap))

    def of(self, distribution: Measures) -> Value:
        if self.median:
            return distribution.median()
        return distribution.mean() if self.cap is None else distribution.limited_mean(self.cap)

    def named(self, response: str) -> str:
        if self.cap is None:
            return f"{'median' if self.median else 'mean'} {response}"
        return f"mean {response}, capped at {show(self.cap, ',.6g')}"


MEAN = Predictand()
