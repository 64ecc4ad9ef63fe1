"""The record that owns a kind of outcome. Each one is made in `outcomes/`, and handed down from there."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.data.rows.responses import Responses
from icselect.data.rows.rows import Rows
from icselect.data.support import Support
from icselect.data.table import DataTable


@dataclass(frozen=True)
class Truncation:
    """The amounts, as given, between which `where` keeps the losses."""

    below: float = 0.0
    above: float = math.inf
    includes_above: bool = False  # whether an amount equal to `above` is kept


class ReadResponse(NamedTuple):
    values: dict[str, Floats]  # the response, and whatever its cells say besides, such as "or more"
    success: Any = None  # the label that counts as one
    support: Support | None = None  # where the column has its own, such as its categories
    notes: Sequence[str] = ()  # true of the whole column, whichever of its rows were read


class PlotsOfFit(NamedTuple):
    """The kinds of plot that a report shows."""

    overlaid: tuple[str, ...]  # several models over the data
    apart: tuple[str, ...]  # a panel for each model
    main: str  # the one that a segment has room for


@dataclass(frozen=True)
class Outcome:
    """No field has a default, so a new outcome cannot fall into another's. Its functions can be pickled."""

    name: str  # also that of its catalogue of families, and of its listing among the options
    support: Support
    read: Callable[
        [DataTable, str, Mapping[str, Any]], ReadResponse
    ]  # from a column, under the call's options
    check: Callable[[Rows, Mapping[str, Any], Truncation], Responses]  # one row at a time
    defaults: Mapping[str, Any]  # the options that hold unless they are given
    # The options that a prediction depends on, and whether new rows must give them.
    prediction_options: Mapping[str, bool]
    selection_remedy: str  # for a `where` on the response that cannot be fitted
    unit: str  # what a price is per
    statistics: Callable[[Observations], Sequence[str]]  # those of the simulation check, by name
    plots: PlotsOfFit
