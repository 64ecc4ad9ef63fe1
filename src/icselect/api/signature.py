"""The keywords that every entry point takes, typed and documented once."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict, TypeVar

from numpy.typing import ArrayLike

from icselect.data.files.read_options import MissingCells, RowNumbers, Sheets
from icselect.data.table import Where
from icselect.families.catalogue import Requested
from icselect.results.comparison import Comparison

PerRow: TypeAlias = ArrayLike | None  # a column's name, one number, or a value for each row
Ranked: TypeAlias = Comparison | Any  # with `by`, a mapping from segment to Comparison
_POINTER = (
    "**shared\n        The options of every outcome, such as `families`, `objective`, `weights` and `where`."
)
EntryPoint = TypeVar("EntryPoint", bound=Callable[..., Any])


class SharedOptions(TypedDict, total=False):
    """The options of every entry point.

    Attributes
    ----------
    families
        Names, `Family` objects, or `"all"`. By default, a set that suits the outcome.
    objective
        `"prediction"` (the default) ranks by AIC, and `"parsimony"` by BIC.
    criterion
        Ranks by the plain `"aic"`, `"aicc"`, `"bic"`, `"hqic"`, `"tic"`, `"qaic"` or `"qaicc"` instead.
        Without it, the objective's criterion is adjusted wherever its assumptions fail.
    c_hat
        The overdispersion for QAIC and QAICc. By default Pearson's, from the largest model.
    errors
        `"model"` or `"robust"` standard errors. By default robust wherever the ranking would be adjusted.
    weights
        Frequency weights: a row of weight 3 is three rows.
    sampling_weights, strata
        A survey's design. The weights' scale changes nothing, and n is the number of rows.
    cluster
        Groups of dependent rows, or a survey's primary sampling units within its strata.
    fixed
        Parameters to hold at a value, by family, as in `{"gamma": {"alpha": 2}}`. They leave k.
    search
        Choose among the formula's terms as well: `"all"` fits every subset, `"best"` finds the same leaders
        by branch and bound, and `"stepwise"` adds and drops one term at a time.
    keep
        Terms that every searched model holds.
    max_terms
        The most terms that a searched model may hold.
    exclusive
        Groups of terms of which a searched model holds at most one, as in `[["age", "log(age)"]]`.
    window
        `search="best"` lists every model within this much of the leader; by default 2.
    budget
        The most fits that `search="best"` may make; by default about a minute's worth.
    by
        One comparison for each value of this column. The result maps segment to `Comparison`.
    where
        The rows to use, such as `"year>=2020"`, or a list of such conditions.
    sheet
        A workbook's sheet, by name or by number from 1. A list, or `"all"`, joins a table on several sheets.
    header
        The row that names the columns, counting from 1, or `"none"`.
    skip
        Rows of the file to leave out, such as `14`, `"3,7-9"` or `-1` for the last.
    as_data
        Rows that are data although they look like totals or headers, or `"all"`.
    encoding
        That of the file's text, such as `"cp1251"`.
    decimal
        `"."` or `","`, where the file's numbers could be read either way.
    missing
        The cells that mean a missing value, such as `["-999", "unknown"]`.
    """

    families: Requested
    objective: str | None
    criterion: str | None
    c_hat: float | None
    errors: str | None
    weights: PerRow
    sampling_weights: PerRow
    strata: PerRow
    cluster: PerRow
    fixed: Mapping[str, Mapping[str, float]] | None
    search: str | None
    keep: str | Sequence[str] | None
    max_terms: int | None
    exclusive: Sequence[Sequence[str]] | None
    window: float | None
    budget: int | None
    by: PerRow
    where: Where | None
    sheet: Sheets
    header: int | str | None
    skip: RowNumbers
    as_data: RowNumbers
    encoding: str | None
    decimal: str | None
    missing: MissingCells


def with_shared_options(function: EntryPoint) -> EntryPoint:
    """Spell out the shared keywords in an entry point's signature and help, for tab completion."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
        for name in SharedOptions.__annotations__
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *shared])
    described = (SharedOptions.__doc__ or "").partition("----------")[2]
    function.__doc__ = (function.__doc__ or "").replace(_POINTER, described.strip())
    return function
