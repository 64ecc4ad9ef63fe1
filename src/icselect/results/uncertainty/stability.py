"""The share of resamples that each model wins, as a section of the result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.data.partitions.whole import needs_memory
from icselect.output.section import Section, Table
from icselect.results.tables import SHOWN_LEADERS, SHOWN_WHOLE
from icselect.selection import wording
from icselect.selection.criteria import LABELS
from icselect.selection.resampling import partitioned
from icselect.selection.resampling.panel import Panel
from icselect.selection.resampling.stability import Containment, stability

if TYPE_CHECKING:
    from icselect.results.core import ComparisonCore
    from icselect.results.fit import Fit
    from icselect.selection.resampling.choices import Tally


def stability_section(
    result: ComparisonCore, fits: Sequence[Fit], remarks: Sequence[str], nboot: int, seed: int
) -> Section:
    fitted = [fit for fit in fits if fit.status != "failed"]
    panel, sampled = Panel.of(fitted, sampled=True), fitted[0].dataset.sampled
    if sampled and result.aim.criterion == "tic":
        raise needs_memory("Stability under TIC", "Rank by another criterion.")
    limits.REFITTED_ROWS.check(nboot * len(panel.weights), "Lower `nboot`.")
    criteria = list(dict.fromkeys(("aic", "bic", result.aim.criterion)))
    if sampled:
        tally = partitioned.stability(panel, criteria, nboot, seed)
    else:
        tally = stability(panel, criteria, nboot, seed, _containment(result, fitted))
    taking_part = {fit.name for fit in fits}
    names = [name for name in result if name in taking_part]
    columns = share_columns(names, panel, criteria, tally, nboot)

    units = "observations" if panel.cluster is None else f"{len(np.unique(panel.cluster)):,} clusters"
    resamples = f"{wording.counted(nboot, 'resample')} of the {units}"
    said = [
        f"The share of {resamples} that each model wins. Resampling favours larger models somewhat.",
        *failures(names, columns["failed"], "resample"),
        *remarks,
    ]
    if len(panel.names) < len(names):
        said.append("A model that failed on the data themselves counts as failed throughout.")
    if undecided := nboot - int(tally.wins.sum(axis=1).min()):
        said.append(f"No model has a score in {wording.counted(undecided, 'resample')}, which none wins.")

    shares = columns[result.aim.criterion]
    verdict = ""
    if len(panel.names) > 1:
        rival = 1 + int(np.argmax(shares[1:]))
        verdict = f"In {resamples}, {result.aim.label} chooses {names[0]} in {percent(shares[0])}"
        verdict += f" and {names[rival]} in {percent(shares[rival])}." if shares[rival] else "."
    if len(names) > SHOWN_WHOLE:  # only the first are shown, so those that win come first
        order = np.argsort(-np.max([columns[criterion] for criterion in criteria], axis=0), kind="stable")
        columns = {name: [values[at] for at in order] for name, values in columns.items()}
    table = share_table(columns, criteria, shown=SHOWN_LEADERS if len(names) > SHOWN_WHOLE else None)
    return Section("stability", "Stability", said, table, verdict, {"nboot": nboot, "seed": seed})


def _containment(result: ComparisonCore, fits: Sequence[Fit]) -> Containment:
    """Among a search's models. TIC's penalty is not known before the fit, so it rules nothing out."""
    if "search" not in result.analyses or result.aim.criterion == "tic":
        return Containment()
    places = {(fit.family, frozenset(fit.terms)): place for place, fit in enumerate(fits)}
    within: dict[int, list[int]] = {}
    for (family, terms), place in places.items():
        for term in terms:
            if (smaller := places.get((family, terms - {term}))) is not None:
                within.setdefault(smaller, []).append(place)
    picks = {result.candidates.names[result.ranking.order(name)[0]] for name in ("aic", "bic")}
    return Containment(within, {place for place, fit in enumerate(fits) if fit.name in picks})


def share_columns(
    names: Sequence[str], panel: Panel, criteria: Sequence[str], tally: Tally, count: int
) -> dict[str, list[Any]]:
    """For each of `names`, its shares and failures. One that is not in the panel never wins."""
    columns: dict[str, list[Any]] = {"model": list(names)}
    for criterion, wins in zip(criteria, tally.wins.tolist(), strict=True):
        won = dict(zip(panel.names, wins, strict=True))
        columns[criterion] = [won.get(name, 0) / count for name in names]
    failed = dict(zip(panel.names, tally.failed.tolist(), strict=True))
    return columns | {"failed": [failed.get(name, count) for name in names]}


def share_table(columns: Mapping[str, list[Any]], criteria: Sequence[str], **options: Any) -> Table:
    return Table(
        columns,
        formats=dict.fromkeys(criteria, ".1%"),
        headings={criterion: LABELS[criterion] for criterion in criteria},
        hidden=() if any(columns["failed"]) else ("failed",),
        **options,
    )


def failures(names: Sequence[str], counts: Sequence[int], unit: str) -> list[str]:
    failed = [f"{name} in {wording.counted(n, unit)}" for name, n in zip(names, counts, strict=True) if n]
    return [f"Fits failed, and so could not win: {wording.listed(failed)}."] if failed else []


def percent(share: float) -> str:
    """Never rounded to all or none."""
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "under 1%" if share < 0.01 else "over 99%"
    return f"{share:.0%}"
