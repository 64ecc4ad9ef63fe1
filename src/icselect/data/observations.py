"""Validated, immutable rows: all that a likelihood needs, and what is needed to simulate them again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.support import Support

if TYPE_CHECKING:
    from icselect.data.designs.design import Design
    from icselect.data.effects import RandomEffects


@dataclass(frozen=True, eq=False)
class Observations:
    """Row i says that Y lay between `y[i]` and `upper[i]`, given that it lay in its truncation window.

    That is (`truncated_below[i]`, `truncated_above[i]`].
    An optional array is None where it says nothing for any row. Losses are trended and ground-up. Bands
    and censored tails are already cut to the row's window. A censored count includes `y` itself.
    """

    support: Support
    y: Floats  # the value, or the lower end (that of the support, if left-censored), or the successes
    upper: Floats | None = None  # equal to y where exact, infinite where right-censored
    truncated_below: Floats | None = None  # 0 for a loss that has none, and for zero-truncated counts
    truncated_above: Floats | None = None  # infinite where there is none
    weights: Floats | None = None  # positive; frequencies, unless `weighted_sample`
    offset: Floats | None = None  # added to the location: log exposure and offset() terms
    size: Floats | None = None  # `trials`, `mean_of`, or a total's `exposure`, whose log is in `offset` too
    # By role: "location", "dispersion", "zero". A role that is absent has an intercept only.
    designs: Mapping[str, Design] = field(default_factory=dict)
    effects: RandomEffects | None = None
    # Added to each row's log-likelihood to bring it back to the response as given. Zero where not exact.
    log_jacobian: Floats | None = None
    limit: Floats | None = None  # where the row would have been right-censored; infinite for nowhere
    reported_above: Floats | None = None  # where the row would have been left-censored
    # The independent units, wherever a sampling design is given. They may be single rows.
    cluster: Ints | None = None
    strata: Ints | None = None
    weighted_sample: bool = False  # `weights` are sampling weights, scaled so that n is unchanged
    lifetimes: bool = False  # `y` is a time to an event, and `truncated_below` a late entry
    boxcox: bool = False  # `y` is still to be raised to a Box–Cox power, which the family estimates
    # For that power, where these rows stand for a partitioned table: its means of log y and of (log y)².
    log_moments: tuple[float, float] | None = None

    size_aliased: bool = False  # the location's terms span the log of a total's exposure

    def __len__(self) -> int:
        return self.y.shape[-1]

    @property
    def zero_truncated(self) -> bool:
        return self.support.discrete and self.truncated_below is not None

    @property
    def trials(self) -> Floats | None:
        """Of each row, where a binary outcome was given as successes among trials."""
        return self.size if self.support.of_trials else None

    @cached_property
    def n(self) -> int:
        """The number of observations that the rows stand for."""
        counts = self.weights
        if self.trials is not None:
            counts = self.trials if counts is None else self.trials * counts
        return len(self) if counts is None else round(counts.sum())

    @property
    def frequencies(self) -> Floats | None:
        """How many observations each row stands for. A sampling weight makes no copies."""
        return None if self.weighted_sample else self.weights

    @property
    def row_weights(self) -> Floats:
        """The weights, or ones where there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def in_new_groups(self) -> Observations:
        """The same rows, as if nothing were known of their groups' random effects."""
        return self if self.effects is None else replace(self, effects=self.effects.in_new_groups())

    def take(self, rows: slice | Ints | Flags) -> Observations:
        """Some of the rows, under the same encoding. A slice copies nothing."""
        arrays = {
            name: value[..., rows]
            for name in self.__dataclass_fields__
            if isinstance(value := getattr(self, name), np.ndarray)
        }
        designs = {role: design.take(rows) for role, design in self.designs.items()}
        effects = None if self.effects is None else self.effects.take(rows)
        return replace(self, designs=designs, effects=effects, **arrays)  # type: ignore[arg-type]
