"""All the rows of a partitioned table under one formula, reached only through sums."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from icselect.data.formulas.transform import Transform
from icselect.data.model import Encoder, with_log_exposure
from icselect.data.observations import Observations
from icselect.data.rows.responses import Responses, transformed
from icselect.errors import InputError

if TYPE_CHECKING:
    from icselect.data.partitions.part import Part, View
    from icselect.data.partitions.passes import Passes
    from icselect.data.request import Request

Found = TypeVar("Found")


@dataclass(frozen=True, eq=False)
class Recipe:
    """From a partition to its observations under one formula. It is small, and is sent with every pass."""

    request: Request  # of the call, which says what rows are dropped
    encoder: Encoder
    transform: Transform | None

    def observations(self, responses: Responses) -> Observations:
        plain = responses.observations if self.transform is None else transformed(responses, self.transform)
        rows = with_log_exposure(responses.rows) if self.request.zero_is_same else responses.rows
        return self.encoder.attach(plain, rows)


@dataclass(frozen=True, eq=False)
class Whole:
    passes: Passes
    view: View
    recipe: Recipe
    outline: Observations  # a few rows that hold every extreme
    counts: Mapping[int, int]  # the observations in each partition that has any
    # Whether a task gets each partition's rows in an order set by their values. After a merge or a shuffle,
    # Dask may deliver them in another order at each pass.
    fixed_order: bool = False

    @property
    def n(self) -> int:
        return sum(self.counts.values())

    def total(
        self,
        task: Callable[..., Found],
        *others: Whole,
        merge: Callable[[Found, Found], Found] = operator.add,
    ) -> Found:
        """One pass. `task` gets each partition's number and observations, and then those of the `others`."""
        recipes = [own.recipe for own in (self, *others)]
        return self.passes.scan(
            self.view, partial(_observe, recipes, self.counts, self.fixed_order, task), merge
        )


def each_added(first: list[Any], second: list[Any]) -> list[Any]:
    return [ours + theirs for ours, theirs in zip(first, second, strict=True)]


def _observe(
    recipes: list[Recipe], counts: Mapping[int, int], fixed_order: bool, task: Callable[..., Any], part: Part
) -> Any:
    responses = part.checked(recipes[0].request)[1] if len(part.excerpt) else None
    if (0 if responses is None else responses.observations.n) != counts.get(part.number, 0):
        raise InputError(
            "The table has changed since it was first read. A partitioned table is read afresh at each pass, "
            "so it must give the same rows each time."
        )
    if responses is None or part.number not in counts:
        return None
    observations = [recipe.observations(responses) for recipe in recipes]
    if fixed_order:
        observations = [own.take(part.fixed_order(recipes[0].request)) for own in observations]
    return task(part.number, *observations)


def needs_memory(use: str, remedy: str = "") -> InputError:
    return InputError(
        f"{use} is not available on a partitioned table, whose rows never gather in one place. "
        + (
            remedy
            or "Fit a part of the table that memory can hold, such as data.sample(frac=0.01).compute()."
        )
    )
