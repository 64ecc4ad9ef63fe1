"""Rank what is already fitted."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from icselect import limits
from icselect.api.plan import checked_errors
from icselect.api.rank import in_catalogue_order
from icselect.data.files.read_options import LAYOUT_OPTIONS, MissingCells, ReadOptions, RowNumbers, Sheets
from icselect.data.table import DataTable, open_table
from icselect.errors import InputError, NotComparable
from icselect.output import wording
from icselect.output.document import Document
from icselect.ranking.adjustment.calibration import calibrated
from icselect.ranking.candidates import DETAILED
from icselect.ranking.comparability import require_comparable, taken_on_trust
from icselect.ranking.criteria import Aim
from icselect.ranking.fits.fit import Fit
from icselect.ranking.fits.reported import Reported
from icselect.results.comparison import Comparison
from icselect.results.provenance import Call
from icselect.results.saved import load
from icselect.results.segments.segments import Segments

_FIGURES = ("loglik", "neg2loglik", "aic", "bic")
_PATH = (str, os.PathLike)


def compare(
    fits: Iterable[Any] | Mapping[str, Any] | Comparison,
    *,
    objective: str | None = None,
    criterion: str | None = None,
    c_hat: float | None = None,
    errors: str | None = None,
    sheet: Sheets = None,
    header: int | str | None = None,
    skip: RowNumbers = None,
    as_data: RowNumbers = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing: MissingCells = None,
) -> Comparison:
    """Rank models that are already fitted, provided that they were fitted to the same observations.

    Parameters
    ----------
    fits
        A list, or a dict by name, of `Fit`s, whole `Comparison`s, `Reported` numbers and other libraries'
        fits: statsmodels' results, lifelines' parametric fitters, `scipy.stats.fit` results, tuples of
        (frozen distribution, data, k), and anything else as a `Fitted`.
        An entry may also be the path of a saved JSON result, or a table or its path, with the columns
        `name`, `k`, `n` and one of `loglik`, `neg2loglik`, `aic` and `bic`.
    objective
        `"prediction"` (the default) ranks by AIC, and `"parsimony"` by BIC.
    criterion
        Ranks by the plain `"aic"`, `"aicc"`, `"bic"`, `"hqic"`, `"tic"`, `"qaic"` or `"qaicc"` instead.
        Without it, the objective's criterion is adjusted wherever its assumptions fail.
    c_hat
        The overdispersion for QAIC and QAICc. By default Pearson's, from the largest model.
    errors
        `"model"` or `"robust"` standard errors. By default robust wherever the ranking would be adjusted.
    sheet, header, skip, as_data, encoding, decimal, missing
        How to read a table, as for `severity`.

    Raises
    ------
    NotComparable
        Where the observations, their weights, truncation or censoring, or the kinds of likelihood differ.

    Examples
    --------
    >>> import icselect as ics
    >>> result = ics.compare([ics.Reported("exponential", loglik=-60, k=1, n=100),
    ...                       ics.Reported("gamma", loglik=-58, k=2, n=100)])
    >>> result.verdict.model, result.verdict.conflict
    ('gamma', True)
    """
    aim = Aim.of(objective, criterion, c_hat)
    entries = _entries(fits)
    tables = [entry for _, entry in entries if _is_table(entry) or _is_table_file(entry)]
    read = ReadOptions.of(
        sheet=sheet,
        header=header,
        skip=skip,
        as_data=as_data,
        encoding=encoding,
        decimal=decimal,
        missing=missing,
    )
    if not any(map(_is_table_file, tables)):
        read.refuse(("sheet", "encoding", *LAYOUT_OPTIONS), "the path of a CSV file or a workbook")
    if not tables:
        read.refuse(["decimal"], "a table of models, or its path")
    found = [pair for name, entry in entries for pair in _fits_in(entry, name, read)]
    if not found:
        raise InputError("There are no models to compare.")
    limits.MODELS.check(len(found))
    named = _named_apart(found)
    require_comparable(named)
    # Reported numbers and other libraries' fits have no place in the catalogue, so the order given decides.
    ordered = in_catalogue_order(named) if all(fit.has_rows for fit in named) else named
    given = {"objective": objective, "criterion": criterion, "c_hat": c_hat, "errors": errors}
    arguments = {name: value for name, value in given.items() if value}
    datasets = list(dict.fromkeys(fit.dataset for fit in named if fit.has_rows))
    notes = list(dict.fromkeys(note for fit in named for note in fit.data_notes))
    call = Call("compare", arguments, datasets[0] if datasets else None, notes, datasets[1:])
    remarks = [*taken_on_trust(named), *_cannot_adjust(named)]
    result = Comparison(calibrated(ordered, aim, checked_errors(errors), remarks), call)
    result.inputs = [
        *(Path(entry).expanduser().absolute() for _, entry in entries if isinstance(entry, _PATH)),
        *(path for _, entry in entries if isinstance(entry, Comparison) for path in entry.inputs),
        *(dataset.table.path for dataset in datasets if dataset.table.path),
    ]
    return result


def _cannot_adjust(fits: list[Fit]) -> list[str]:
    """Where some fit needed robust errors, the ranking needs adjusting, and that takes every fit's rows."""
    bare = [fit.name for fit in fits if not fit.has_rows]
    if not bare or len(fits) == 1 or not any(fit.robust for fit in fits[:DETAILED]):
        return []
    return [
        f"The criteria are not adjusted, since there are no rows for {wording.listed(bare)}. They may "
        "overstate the evidence, as the standard errors needed to be robust: fit all the models in one call."
    ]


def _entries(fits: Any) -> list[tuple[str | None, Any]]:
    if isinstance(fits, Mapping) and not isinstance(fits, Document):
        return [(str(name), entry) for name, entry in fits.items()]
    single = isinstance(fits, (*_PATH, Document)) or _is_table(fits) or not isinstance(fits, Iterable)
    return [(None, entry) for entry in ([fits] if single else fits)]


def _is_table(entry: Any) -> bool:
    return hasattr(entry, "columns")


def _is_table_file(entry: Any) -> bool:
    return isinstance(entry, _PATH) and Path(entry).suffix.lower() != ".json"


def _fits_in(entry: Any, name: str | None, read: ReadOptions) -> list[tuple[Fit, str | None]]:
    """The fits in one entry, each with what would tell it from a namesake."""
    origin = None
    if isinstance(entry, _PATH):
        origin = Path(entry).stem
        fits = list(_tabled(entry, read) if _is_table_file(entry) else _fits_of(load(entry)))
    elif _is_table(entry):
        fits = list(_tabled(entry, ReadOptions(decimal=read.decimal)))
    elif isinstance(entry, Comparison | Segments):
        fits = list(_fits_of(entry))
    elif isinstance(entry, Fit):
        fits = [entry]
    else:
        from icselect.adapters import adapt

        fits = [adapt(entry, name)]
    if name is not None:
        fits = [fit.renamed(name if len(fits) == 1 else f"{fit.name} ({name})") for fit in fits]
    return [(fit, origin or " + ".join(fit.terms) or None) for fit in fits]


def _fits_of(result: Comparison | Segments) -> Iterator[Fit]:
    if isinstance(result, Segments):
        raise NotComparable(
            "Segments hold different rows, so cannot be ranked together. Compare within one: result[label]."
        )
    return (result.candidates.fits[position] for position in range(len(result)))


def _table_of_models(data: Any, read: ReadOptions) -> DataTable:
    if not read.sheet and isinstance(data, _PATH) and Path(data).suffix.lower() == ".xlsx":
        with suppress(InputError):  # a workbook that icselect saved has the models in this sheet
            return open_table(data, replace(read, sheet=("ranking",)))
    return open_table(data, read)


def _tabled(data: Any, read: ReadOptions) -> Iterator[Fit]:
    table = _table_of_models(data, read)
    figure = next(filter(table.has, _FIGURES), None)
    if figure is None:
        raise InputError(
            f"A table of models needs the columns name, k, n and one of {', '.join(_FIGURES)}. "
            f"This one has {', '.join(table.names[:12])}."
        )
    names = table.texts("model" if table.has("model") and not table.has("name") else "name")
    values, k, n = (table.numbers(column).tolist() for column in (figure, "k", "n"))
    status = table.texts("status") if table.has("status") else [""] * len(names)
    for row, name in enumerate(names):
        if not name:
            raise InputError(f"A model has no name in {table.describe_rows([row])}.")
        failed = status[row] == "failed"  # as in our own CSV files, where such a model has no figure
        fit = Reported(name, k=k[row], n=n[row], **{figure: 0 if failed else values[row]})
        if failed:
            fit.loglik, fit.status, fit.reason = math.nan, "failed", "as reported"
        yield fit


def _named_apart(found: list[tuple[Fit, str | None]]) -> list[Fit]:
    """Namesakes are told apart by their file or their terms, and failing that by a number."""
    uses = Counter(fit.name for fit, _ in found)
    named: dict[str, Fit] = {}
    for fit, origin in found:
        stem = f"{fit.name} ({origin})" if uses[fit.name] > 1 and origin else fit.name
        name, number = stem, 1
        while name in named:
            number += 1
            name = f"{stem} #{number}"
        named[name] = fit.renamed(name)
    return list(named.values())
