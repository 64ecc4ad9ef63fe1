"""Whether separate fits to the segments beat one fit to their rows together."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from icselect.output import wording
from icselect.output.section import Section, Table
from icselect.ranking import grades
from icselect.ranking.adjustment.design_effects import LEAST_EFFECT, mean_design_effect
from icselect.ranking.candidates import Candidates
from icselect.ranking.criteria import Aim, Criterion
from icselect.ranking.fits.fit import Fit

_BROAD = 0.9  # of the observations: a model that fits no more than part of them cannot lead
_ADJUSTED_SHARE = 0.1  # of the segments


@dataclass(frozen=True, eq=False)
class Contest:
    """One model, fitted to each of some segments and to all their rows. `pooled` is None if that failed."""

    name: str
    separate: Mapping[Hashable, Fit]
    pooled: Fit | None

    @cached_property
    def n(self) -> int:
        return sum(fit.n for fit in self.separate.values())

    @cached_property
    def k(self) -> int:
        return sum(fit.k for fit in self.separate.values())

    @cached_property
    def loglik(self) -> float:
        return math.fsum(fit.loglik for fit in self.separate.values())

    @cached_property
    def design_effect(self) -> float:
        """The mean over the separate fits' coefficients. A pooled fit's would grow with real differences."""
        fits = self.separate.values()
        effects = [mean_design_effect(fit.estimate) for fit in fits]
        least = LEAST_EFFECT if any(fit.estimate.observations.cluster is not None for fit in fits) else 1.0
        return max(float(np.average(effects, weights=[fit.k for fit in fits])), least)

    def scores(self, criterion: Criterion) -> tuple[float, float]:
        """Separate and pooled. The separate fits are one model of all the rows, so n is their total."""
        if criterion.plain is not None:
            loglik, k = (math.nan, 0) if self.pooled is None else (self.pooled.loglik, self.pooled.k)
            both = criterion.plain.score(
                np.array([self.loglik, loglik]) / self.design_effect, [self.k, k], self.n
            )
            return float(both[0]), float(both[1])
        pooled = math.nan if self.pooled is None else self.pooled.score(criterion)
        if criterion.needs_rows:
            return math.fsum(fit.score(criterion) for fit in self.separate.values()), pooled
        return float(criterion.score(self.loglik, self.k, self.n)), pooled

    def delta(self, criterion: Criterion) -> float:
        separate, pooled = self.scores(criterion)
        return separate - pooled

    def choice(self, criterion: Criterion) -> str:
        """A tie goes to the pooled fit, as the simpler."""
        delta = grades.snap(self.delta(criterion))
        return "" if math.isnan(delta) else "separate" if delta < 0 else "pooled"


def common_aim(rankings: Sequence[Candidates]) -> Aim:
    """For the segments together: adjusted if more of them were than chance explains, or with their ĉ."""
    aim = replace(rankings[0].aim, criterion=rankings[0].aim.plain)
    if aim.criterion.c_hat is not None:
        c_hats = [own.aim.criterion.c_hat or 1.0 for own in rankings]
        return aim.with_c_hat(float(np.average(c_hats, weights=[own.n for own in rankings])))
    adjusted = sum(own.adjustment is not None for own in rankings)
    return aim.adjusted() if adjusted > _ADJUSTED_SHARE * len(rankings) else aim


def _can_be_graded(rankings: Sequence[Candidates]) -> bool:
    """The contest's design effect is the segments' mean, so most of them need clusters enough."""
    return 2 * sum(own.adjustment is None or own.adjustment.graded for own in rankings) > len(rankings)


def pooled_section(contests: Sequence[Contest], rankings: Sequence[Candidates]) -> Section:
    """`rankings` are those of the segments that were fitted."""
    aim, segments, graded = common_aim(rankings), len(rankings), _can_be_graded(rankings)
    ranked_by, title = aim.criterion, "Separate or pooled"
    contests = _best_first(contests, ranked_by)
    shown = aim.compared
    columns: dict[str, Any] = {
        "model": [contest.name for contest in contests],
        "segments": [len(contest.separate) for contest in contests],
        "n": [contest.n for contest in contests],
        "k_separate": [contest.k for contest in contests],
        "k_pooled": [contest.pooled.k if contest.pooled else math.nan for contest in contests],
        "loglik_separate": [contest.loglik for contest in contests],
        "loglik_pooled": [contest.pooled.loglik if contest.pooled else math.nan for contest in contests],
    }
    for own in shown:
        columns[f"{own.name}_separate"] = [contest.scores(own)[0] for contest in contests]
        columns[f"{own.name}_pooled"] = [contest.scores(own)[1] for contest in contests]
    columns |= {f"delta_{own.name}": [contest.delta(own) for contest in contests] for own in shown}
    names = [criterion.name for criterion in shown]
    columns["choice"] = [contest.choice(ranked_by) for contest in contests]
    columns["evidence"] = [
        grades.grade(c.delta(ranked_by)) if graded and c.choice(ranked_by) else "" for c in contests
    ]

    sides = [f"{name}_{side}" for name in ("loglik", *names) for side in ("separate", "pooled")]
    complete = all(len(contest.separate) == segments for contest in contests)
    table = Table(
        columns,
        formats=dict.fromkeys([*sides, *(f"delta_{name}" for name in names)], "z.2f"),
        headings={"k_separate": "k separate", "k_pooled": "k pooled"}
        | {f"delta_{own.name}": f"d{own.heading}" for own in shown},
        hidden=(*sides, *(() if not complete else ("segments", "n"))),
        optional=("n", "k_pooled", "k_separate"),
    )
    said = "A difference is separate less pooled, so a negative one favours separate fits."
    if not complete:
        said += " A model is compared on the segments in which it could be fitted."
    if failed := [contest.name for contest in contests if contest.pooled is None]:
        said += f" There is no pooled fit of {wording.listed(failed)}."
    decided = [contest for contest in contests if contest.choice(ranked_by)]
    if not decided:
        why = "Only one segment was fitted" if segments < 2 else "No model has a score both ways"
        said = f"{why}, so separate fits cannot be set against a pooled one."
        return Section("pooled", title, [said], table, verdict=said)
    return Section("pooled", title, [said], table, verdict=" ".join(_findings(decided, aim, graded)))


def _best_first(contests: Sequence[Contest], criterion: Criterion) -> list[Contest]:
    """By the better of a model's two scores, on the segments that the models have in common.

    A model that misses only a few tiny segments must not trail for that reason.
    """
    most = max((contest.n for contest in contests), default=0)
    broad = [contest for contest in contests if contest.n >= _BROAD * most and contest.choice(criterion)]
    common = (
        [label for label in broad[0].separate if all(label in c.separate for c in broad)] if broad else []
    )

    def standing(contest: Contest) -> tuple[bool, float]:
        if contest not in broad or not common:
            return True, -contest.n
        shared = replace(contest, separate={label: contest.separate[label] for label in common})
        return False, shared.scores(criterion)[0] - max(contest.delta(criterion), 0)

    return sorted(contests, key=standing)


def _findings(contests: Sequence[Contest], aim: Aim, graded: bool) -> Iterator[str]:
    lead, choice = contests[0], contests[0].choice(aim.criterion)
    among = ", the leading model" if len(contests) > 1 else ""
    yield f"With {lead.name}{among}, {aim.label} {_preference(lead, aim.criterion, graded)}."
    for other in aim.aic_and_bic:
        if other != aim.criterion and lead.choice(other) != choice:
            yield f"{wording.capitalised(other.label)} disagrees, and {_preference(lead, other, graded)}."
    if contrary := [contest.name for contest in contests if contest.choice(aim.criterion) != choice]:
        yield f"It goes the other way under {aim.label} with {wording.listed(contrary)}."
    if not graded:
        yield "The segments have too few clusters to grade that."


def _preference(contest: Contest, criterion: Criterion, graded: bool) -> str:
    margin = abs(grades.snap(contest.delta(criterion)))
    if not margin:
        return "gives a tie, which goes to one pooled fit"
    sides = ["separate fits", "one pooled fit"]
    ahead, behind = sides if contest.choice(criterion) == "separate" else reversed(sides)
    return f"favours {ahead} over {behind} by {grades.margin(margin) if graded else grades.amount(margin)}"
