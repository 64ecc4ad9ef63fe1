"""The terms that turn a year's losses into the total."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from icselect.analyses.pricing.figures import Figure, requested, written
from icselect.arguments import finite, require_integer
from icselect.errors import InputError
from icselect.output.wording import counted, listed


@dataclass(frozen=True)
class Treaty:
    width: float = math.inf
    attachment: float = 0.0
    deductible: float = 0.0  # of the year's total in the layer
    stated_limit: float = math.inf
    reinstatements: int | None = None
    reinstatement_premium: float = 0.0  # for a whole width, as a share of the first premium
    paid: bool = False  # whether the terms act on what the policies pay, and not on ground-up losses

    @classmethod
    def of(
        cls, layer: Any, deductible: Any, limit: Any, reinstatements: Any, premium: Any, paid: bool
    ) -> Treaty:
        layers = requested(None, None, None, layer)[1:]
        if len(layers) > 1:
            raise InputError("`layer` is one (width, attachment) pair. Make an aggregate for each layer.")
        width, attachment = layers[0].arguments if layers else (math.inf, 0.0)
        amounts = {
            "layer's attachment": attachment,
            "aggregate_deductible": deductible,
            "reinstatement_premium": premium,
        }
        for name, value in amounts.items():
            if value is not None and finite(name, value) < 0:
                raise InputError(f"The {name} cannot be negative, and is {value!r}.")
        limit = math.inf if limit is None or limit == math.inf else finite("aggregate_limit", limit)
        if limit <= 0:
            raise InputError(f"aggregate_limit must be positive, not {limit:g}.")
        if reinstatements is not None and width == math.inf:
            raise InputError("`reinstatements` restore a layer's width, so they need a `layer` that has one.")
        count = (
            None
            if reinstatements in (None, math.inf)
            else require_integer("reinstatements", reinstatements, 0)
        )
        if premium and reinstatements is None:
            raise InputError("`reinstatement_premium` needs the number of `reinstatements`.")
        return cls(width, attachment, float(deductible or 0), limit, count, float(premium or 0), bool(paid))

    @property
    def limit(self) -> float:
        """The most that is paid in a year."""
        covers = math.inf if self.reinstatements is None else self.reinstatements + 1
        return min(self.stated_limit, covers * self.width)

    @property
    def is_layer(self) -> bool:
        return self.width < math.inf or self.attachment > 0

    @property
    def figure(self) -> Figure:
        """What one loss is expected to add."""
        if not (self.paid or self.is_layer):
            return Figure("mean")
        return Figure("paid_layer" if self.paid else "layer", (self.width, self.attachment))

    def __str__(self) -> str:
        each = "each payment" if self.paid else "each ground-up loss"
        text = f"{Figure('layer', (self.width, self.attachment)).label} of {each}" if self.is_layer else each
        terms = []
        if self.deductible:
            terms.append(f"an aggregate deductible of {written(self.deductible)}")
        if self.reinstatements is not None:
            terms.append(counted(self.reinstatements, "reinstatement"))
        if self.limit < math.inf:
            terms.append(f"at most {written(self.limit)} paid in a year")
        return f"{text}, with {listed(terms)}" if terms else text
