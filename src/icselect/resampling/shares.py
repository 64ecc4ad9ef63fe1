"""How often each model was chosen, and how often it failed, as tables and words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from icselect.output import wording
from icselect.output.section import Table

if TYPE_CHECKING:
    from icselect.ranking.criteria import Criterion
    from icselect.resampling.candidate_set import CandidateSet
    from icselect.resampling.scoreboard import ChoiceCounts


def share_columns(
    names: Sequence[str],
    candidate_set: CandidateSet,
    criteria: Sequence[Criterion],
    choice_counts: ChoiceCounts,
    count: int,
) -> dict[str, list[Any]]:
    """For each of `names`, its shares and failures. One that is not in the candidate set never wins."""
    columns: dict[str, list[Any]] = {"model": list(names)}
    for criterion, wins in zip(criteria, choice_counts.wins.tolist(), strict=True):
        won = dict(zip(candidate_set.names, wins, strict=True))
        columns[criterion.name] = [won.get(name, 0) / count for name in names]
    failed = dict(zip(candidate_set.names, choice_counts.failed.tolist(), strict=True))
    return columns | {"failed": [failed.get(name, count) for name in names]}


def share_table(columns: Mapping[str, list[Any]], criteria: Sequence[Criterion], **options: Any) -> Table:
    return Table(
        columns,
        formats={criterion.name: ".1%" for criterion in criteria},
        headings={criterion.name: criterion.heading for criterion in criteria},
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
