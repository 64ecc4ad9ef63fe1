"""One fit in full: its scores, its status in words, and its parameters and coefficients."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from icselect.data.table import files_behind
from icselect.output import terminal, wording
from icselect.output.document import Document
from icselect.output.section import Section, Table
from icselect.ranking.fits.coefficients import coefficient_table, ratio_name
from icselect.ranking.fits.labels import PART_TITLES, in_level_order

if TYPE_CHECKING:
    from icselect.fitting import Coefficient
    from icselect.ranking.fits.fit import Fit

_TITLES = {"parameter": "Parameters", **PART_TITLES}


class Summary(Document, str):
    """Text that also shows as tables in a notebook, and can be saved."""

    parts: list[Section]
    success: str | None = None

    def sections(self, full: bool = False) -> list[Section]:
        return self.parts

    def _success(self) -> str | None:
        return self.success


def summarise(fit: Fit, after_search: Section | None = None) -> Summary:
    parts = [Section("fit", fit.name, list(_overview(fit)))]
    for role, title in _TITLES.items():
        held = {row.name: row for row in fit.estimates if row.role == role}
        rows = [held[name] for name in in_level_order(held)]
        # Without covariates, a density's intercept only repeats one of its parameters.
        if rows and not (role == "location" and _intercept_only(rows) and _is_density(fit)):
            parts.append(Section(role, title, list(_remarks(fit, role, rows)), _table(fit, role, rows)))
    if fit.random_part is not None:
        parts.append(fit.random_part.section(fit.approximation_error))
    if after_search is not None:
        parts.append(after_search)
    summary = Summary(terminal.text(parts))
    summary.parts = parts
    if fit.has_rows:
        summary.inputs = files_behind(fit.dataset.table)
        summary.success = None if fit.dataset.success is None else str(fit.dataset.success)
    return summary


def errors_of(fit: Fit) -> str:
    kind, df = "are robust (sandwich)" if fit.robust else "take the model as given", degrees_of_freedom(fit)
    return f"Standard errors {kind}, and intervals use t on {df}." if df else f"Standard errors {kind}."


def degrees_of_freedom(fit: Fit) -> str:
    """Of its coefficients' t intervals, which may each have their own. Empty for the normal."""
    df = [row.df for row in fit.estimates if row.role != "parameter" and row.df < math.inf]
    if not df:
        return ""
    return (
        " to ".join(dict.fromkeys(f"{round(end(df), 1 if end(df) < 20 else 0):,.10g}" for end in (min, max)))
        + " degrees of freedom"
    )


def _intercept_only(rows: Sequence[Coefficient]) -> bool:
    return [row.name for row in rows] == ["Intercept"]


def _is_density(fit: Fit) -> bool:
    return fit.fingerprint is not None and fit.fingerprint.kind == "density"


def _overview(fit: Fit) -> Iterator[str]:
    if fit.has_rows and fit.terms == fit.model.terms:
        yield f"Formula: {fit.model.formula}"
    elif fit.family is not None:
        yield f"Terms: {' + '.join(fit.terms) or 'none'}"
    if fit.status != "failed":
        aicc = "undefined" if math.isnan(fit.aicc) else f"{fit.aicc:.2f}"
        yield f"n = {fit.n:,}, k = {fit.k}, log-likelihood {fit.loglik:z.3f}"
        yield f"AIC {fit.aic:.2f}, AICc {aicc}, BIC {fit.bic:.2f}"
    if fit.status != "failed" and (fit.robust or degrees_of_freedom(fit)):
        yield errors_of(fit)
    yield f"Status: {fit.standing or 'ok'}."
    if fit.status == "boundary":
        yield "The estimates are those of the limit, and the usual standard errors may mislead there."
    yield from (wording.sentence(f"Note: {note}") for note in fit.notes)
    yield from fit.cautions
    if fit.has_rows and fit.dataset.success is not None:
        yield f"A success is {fit.dataset.success!r}."


def _remarks(fit: Fit, role: str, rows: Sequence[Coefficient]) -> Iterator[str]:
    if fixed := [row.name for row in rows if row.fixed]:
        yield f"Fixed, and not counted in k: {wording.listed(fixed, most=20)}."
    if role == "zero":
        hurdle = fit.declaration is not None and fit.declaration.zero_part == "hurdle"
        counted = fit.declaration is None or fit.declaration.kernel.discrete
        event = "an extra zero" if not hurdle else "a positive count" if counted else "a positive amount"
        yield f"These act on the logit of the chance of {event}."
    design = fit.model.observations.designs.get(role) if fit.has_rows else None
    if design is not None and design.aliased:
        aliased = wording.listed(design.aliased, most=20)
        yield f"Aliased with earlier columns, so left out of the fit and of k: {aliased}."


def _table(fit: Fit, role: str, rows: Sequence[Coefficient]) -> Table:
    names, ratio = [row.name for row in rows], ratio_name(fit, role)
    table = coefficient_table(names, rows)
    columns = {"name" if name == "coefficient" else name: cells for name, cells in table.columns.items()}
    if role == "parameter":
        del columns["p_value"]  # zero is seldom a value that a parameter can take
    headings = {"name": "", "low": "2.5%", "high": "97.5%", "ratio_low": "2.5%", "ratio_high": "97.5%"}
    if ratio is not None:
        if alone := _intercept_only(rows):
            ratio = ratio.removesuffix(" ratio")  # the rate or the odds itself
        with np.errstate(over="ignore"):
            ratios = np.exp([[row.value, row.low, row.high] for row in rows]).T
        shown = np.where(alone | (np.array(names) != "Intercept"), ratios, np.nan)
        columns |= zip(("ratio", "ratio_low", "ratio_high"), shown, strict=True)
        headings["ratio"] = ratio
    return replace(table, columns=columns, headings=headings)
