"""The parts of a report that say what was analysed, and how to do it again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.output import wording
from icselect.output.report.page import Block, Chapter, Facts, Points
from icselect.output.section import Section, show
from icselect.results.provenance import size_of
from icselect.simulation.scheme import open_ended

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from icselect.arrays import Flags
    from icselect.data.fingerprint import Fingerprint
    from icselect.data.observations import Observations

_MOST_LISTED = 30


def title(provenance: Mapping[str, Any], n: int) -> tuple[str, str]:
    """What was modelled, and how much of it there was."""
    response, size = provenance["data"].get("response"), size_of(provenance["data"], n)
    return "Ranking of fitted models" if response is None else f"Choosing a model for {response}", size


def data(provenance: Mapping[str, Any], n: int, recorded: Iterable[tuple[str, str]] = ()) -> Chapter:
    given, pairs = provenance["data"], []
    if given.get("source"):
        pairs.append(("Source", given["source"]))
    if "response" in given:
        pairs += [("Response", given["response"]), ("Kind of model", given["outcome"])]
        formulas = [text for text in given["formulas"].values() if text != f"{given['response']} ~ 1"]
        if provenance["call"]["function"] != "compare":  # there they are those of one fit alone
            pairs += [("Formula", text) for text in formulas[:_MOST_LISTED] if "~" in text]
        pairs.append(("Rows read", f"{given['rows_read']:,}"))
        dropped = [f"{count:,} with {reason}" for reason, count in given["dropped"].items()]
        pairs += [("Rows dropped", "; ".join(dropped) or "none"), ("Rows used", f"{given['rows']:,}")]
    pairs += [("Observations (n)", f"{n:,}"), *recorded]
    blocks: list[Block] = [Facts(pairs)]
    if given["notes"]:
        blocks.append(Points(given["notes"]))
    return Chapter("The data", blocks)


def scheme(rows: Observations) -> Iterator[tuple[str, str]]:
    """The range of the responses as given, and how many are truncated or inexact."""

    def share(flags: Flags) -> str:
        count = int(flags.sum() if rows.weights is None else rows.weights[flags].sum())
        return f"{wording.counted(count, 'observation')} ({100 * count / rows.n:.3g}%)"

    if rows.support.of_categories:
        for code in np.unique(rows.y).astype(int).tolist():
            yield f"Category {rows.support.categories[code]}", share(rows.y == code)
    elif not rows.support.of_trials:
        yield (
            "Recorded values",
            span(rows.y if rows.upper is None else np.where(rows.y == -np.inf, rows.upper, rows.y)),
        )
    for end in rows.support.atoms:
        if (rows.y == end).any():
            yield f"Exactly {end:g}", share(rows.y == end)
    if rows.truncated_below is not None and rows.support.of_amounts and (rows.truncated_below > 0).any():
        yield (
            "Left-truncated",
            f"{share(rows.truncated_below > 0)}, at {span(rows.truncated_below[rows.truncated_below > 0])}",
        )
    if rows.truncated_above is not None and (capped := rows.truncated_above < np.inf).any():
        yield "Right-truncated", f"{share(capped)}, at {span(rows.truncated_above[capped])}"
    if rows.upper is not None:
        censored = open_ended(rows)
        if censored.any():
            yield "Right-censored", f"{share(censored)}, at {span(rows.y[censored])}"
        if (banded := (rows.upper > rows.y) & ~censored).any():
            yield "Known to a range", share(banded)


def span(values: NDArray[Any]) -> str:
    ends = (float(f"{end:.12g}") for end in (values.min(), values.max()))
    return " to ".join(
        dict.fromkeys(show(int(end) if end.is_integer() and abs(end) < 1e15 else end) for end in ends)
    )


def reproduction(
    provenance: Mapping[str, Any],
    analyses: Iterable[Section],
    fingerprint: Fingerprint | None,
    seed: int | None,
) -> Chapter:
    """`seed` is that of the plots, where any of them simulates."""
    pairs = [("Call", provenance["call"]["text"])]
    firsts: dict[type, Section] = {}  # an analysis may have several sections
    for section in analyses:
        firsts.setdefault(type(section.details), section)
    pairs += [(own.title, own.details.reproduction) for own in firsts.values() if own.details.reproduction]
    if seed is not None:
        pairs.append(("Plots", f"seed {seed}"))
    pairs.append(("Versions", ", ".join(f"{name} {text}" for name, text in provenance["versions"].items())))
    said = "These numbers came with no fingerprint of their data."
    if fingerprint is not None:
        record = fingerprint.to_json()
        pairs.append(
            ("Data fingerprint", f"{record['rows']} (version {record['version']}, n = {fingerprint.n:,})")
        )
        pairs += [(f"with {name}", own) for name, own in list(record["covariates"].items())[:_MOST_LISTED]]
        said = (
            "The fingerprint is a sum of the rows' hashes. The same observations give the same one, in any "
            "order."
        )
    return Chapter("Reproducing this", [Facts(pairs, code=True), Section("fingerprint", "", [said])])
