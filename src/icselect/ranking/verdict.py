"""The verdict: the choice under the user's objective, and all that a careful colleague would add to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from icselect.output import wording
from icselect.ranking import grades
from icselect.ranking.adjustment.adjustment import Adjustment
from icselect.ranking.criteria import AIC, AICC, BIC, OBJECTIVES, Aim, Criterion
from icselect.ranking.grades import grade
from icselect.ranking.order import Ranking
from icselect.ranking.tradeoff import Tradeoff

BIC_STRICTER_FROM = 8  # ln n passes 2 between 7 and 8


@dataclass(frozen=True, repr=False)
class Verdict(wording.Paragraph):
    """Evidence under one criterion. `str()` gives the paragraph.

    Attributes
    ----------
    model, runner_up
        Names. The runner-up is never the same distribution as the choice. None where there is none.
    objective, criterion
        What was asked for, and the criterion that ranked the models, plain or adjusted.
    margin, grade
        The runner-up's distance behind, and Raftery's grade of it. None without a runner-up. There is no
        grade where the clusters are too few.
    close, tie
        Whether the margin is under 2, and whether it is 0.
    conflict
        Whether AIC and BIC choose different models.
    inflation
        The factor by which the evidence was scaled down: a design effect, or c-hat. It is 1 where it was not.
    """

    model: str | None
    runner_up: str | None
    objective: str
    criterion: str
    margin: float | None
    grade: str | None
    close: bool
    tie: bool
    conflict: bool
    text: str
    inflation: float = 1.0

    def __repr__(self) -> str:
        return self.text


def judge(
    ranking: Ranking,
    aim: Aim,
    boundary: str | None = None,
    remarks: Sequence[str] = (),
    adjustment: Adjustment | None = None,
) -> Verdict:
    """The verdict on a ranking.

    `boundary` describes the edge that the leader is at, if it is at one. `remarks` are sentences from
    elsewhere, such as what was taken on trust.
    """
    leader = ranking.leader(aim.criterion)
    if leader is None:
        text = f"{_objective(aim)} No candidate could be fitted, so there is no choice to make."
        return Verdict(None, None, aim.objective, aim.criterion.name, None, None, False, False, False, text)
    case = _Case(ranking, aim, leader, ranking.runner_up(aim.criterion), adjustment)
    said = [_objective(aim), *case.sentences(boundary), *remarks]
    margin = None if case.second is None else ranking.margin(aim.criterion, leader, case.second)
    return Verdict(
        model=ranking.names[leader],
        runner_up=None if case.second is None else ranking.names[case.second],
        objective=aim.objective,
        criterion=aim.plain.name,
        margin=margin,
        grade=grade(margin) if margin is not None and case.graded else None,
        close=margin is not None and margin < 2,
        tie=margin == 0,
        conflict=case.conflict,
        text=" ".join(said),
        inflation=adjustment.inflation if adjustment else aim.criterion.c_hat or 1.0,
    )


def unchecked(verdict: Verdict, candidates: int) -> str:
    """What a ranking does not show until a simulation check has run."""
    if verdict.runner_up is None:
        return f"Nothing here shows that {verdict.model} fits."
    which = "either" if candidates == 2 else "any of them"
    return f"This ranks the candidates; it does not show that {which} fits."


def _objective(aim: Aim) -> str:
    opening = f"Objective: {aim.objective}" + ("" if aim.stated else " (the default)")
    usual = OBJECTIVES[aim.objective]
    if aim.plain == usual:
        return f"{opening}, so models are ranked by {aim.label}."
    return f"{opening}, with models ranked by {aim.label} in place of {usual.label}, as asked."


@dataclass(frozen=True)
class _Case:
    ranking: Ranking
    aim: Aim
    leader: int
    second: int | None
    adjustment: Adjustment | None

    @property
    def graded(self) -> bool:
        return self.adjustment is None or self.adjustment.graded

    @property
    def name(self) -> str:
        return self.ranking.names[self.leader]

    @property
    def conflict(self) -> bool:
        return not self.ranking.same(*map(self._pick, self.aim.aic_and_bic))

    def sentences(self, boundary: str | None) -> Iterator[str]:
        yield self._alone() if self.second is None else self._choice(self.second)
        yield from self._also_close()
        if len(self.ranking.ranked(AIC)) > 1 + len(self.ranking.twins(self.leader)):
            yield self._conflict() if self.conflict else self._agreement()
            if self.adjustment is None:
                yield from self._price_of_simplicity()
                yield from self._small_sample()
            else:
                yield from self._adjusted(self.adjustment)
        if boundary:
            yield (
                f"The fit of {self.name} is at a boundary ({boundary}), where the assumptions behind "
                "the criteria fail, so its score is only a guide."
            )
        yield from self._left_out()

    def _pick(self, criterion: Criterion) -> int:
        return int(self.ranking.order(criterion)[0])

    def _names(self, models: Sequence[int]) -> str:
        return wording.listed([self.ranking.names[model] for model in models])

    def _alone(self) -> str:
        if len(self.ranking.names) == 1:
            return f"The only candidate is {self.name}, so there is nothing to rank it against."
        return f"The choice is {self.name}, for want of another distribution to rank it against."

    def _choice(self, second: int) -> str:
        rival, k = self.ranking.names[second], self.ranking.k
        label = wording.capitalised(self.aim.label)
        margin = self.ranking.margin(self.aim.criterion, self.leader, second)
        if margin:
            return f"{label} favours {self.name} over {rival} by {self._margin(margin)}."
        why = (
            "has fewer parameters"
            if k[self.leader] < k[second]
            else "has as many parameters and is listed first"
        )
        return (
            f"{label} gives a tie between {self.name} and {rival}, which is as close as can be; "
            f"it goes to {self.name}, which {why}."
        )

    def _also_close(self) -> Iterator[str]:
        ranking, criterion = self.ranking, self.aim.criterion
        near = ranking.distinct(ranking.ranked(criterion, within=2))[2:]
        scores = ranking.scores(criterion)
        if others := [model for model in near if grade(scores[model] - scores[self.leader]) == "weak"]:
            yield f"Also within 2 of it: {self._names(others)}."

    def _agreement(self) -> str:
        ranking, pick = self.ranking, self._pick(AIC)
        aic, bic = self.aim.aic_and_bic
        if self.aim.criterion not in (aic, bic):
            if ranking.same(pick, self.leader):
                return "AIC and BIC make the same choice."
            return f"AIC and BIC would both choose {ranking.names[pick]} instead."
        other = bic if self.aim.criterion == aic else aic
        second, label = ranking.runner_up(other), wording.capitalised(other.label)
        assert second is not None  # AIC and BIC rank the same models
        margin = ranking.margin(other, self.leader, second)
        if not margin:
            return f"{label} makes the same choice, but only on a tie with {ranking.names[second]}."
        over = "" if second == self.second else f" over {ranking.names[second]}"
        return f"{label} agrees, favouring {self.name}{over} by {self._further(margin)}."

    def _conflict(self) -> str:
        ranking = self.ranking
        if self.adjustment is not None:
            other = next(own for own in self.aim.aic_and_bic if own != self.aim.criterion)
            label = wording.capitalised(other.label)
            return f"{label} disagrees, favouring {self._preference(other, self.leader)}."
        picks = {criterion: self._pick(criterion) for criterion in (AIC, BIC)}
        simple, complex_ = sorted(picks.values(), key=lambda model: ranking.k[model])
        why = self._tradeoff(complex_, simple).explanation()
        aic, bic = self._preference(AIC, picks[BIC]), self._preference(BIC, picks[AIC])
        if self.aim.criterion == AIC:
            return f"BIC disagrees, favouring {bic}: {why}."
        if self.aim.criterion == BIC:
            return f"AIC disagrees, favouring {aic}: {why}."
        return f"AIC and BIC disagree, AIC favouring {aic} and BIC {bic}: {why}."

    def _preference(self, criterion: Criterion, other: int) -> str:
        """A criterion's own choice, and its margin over another model."""
        pick = self._pick(criterion)
        margin = self.ranking.margin(criterion, pick, other)
        pair = f"{self.ranking.names[pick]} over {self.ranking.names[other]}"
        return f"{pair} by {self._further(margin)}" if margin else f"{pair} on a tie"

    def _further(self, margin: float) -> str:
        """A margin that follows the verdict's own."""
        if margin < 2 and self.second is not None:
            close = self.ranking.margin(self.aim.criterion, self.leader, self.second) < 2
            return f"{grades.amount(margin)} ({'also close' if close else 'close'})"
        return self._margin(margin)

    def _margin(self, margin: float) -> str:
        return grades.margin(margin) if self.graded else grades.amount(margin)

    def _adjusted(self, adjustment: Adjustment) -> Iterator[str]:
        """Why the evidence was adjusted, by how much, and what the plain criterion would have chosen."""
        ranking, plain = self.ranking, self.aim.plain
        pick = self._pick(plain)
        if ranking.same(pick, self.leader):
            otherwise = "would make the same choice"
        else:
            margin = grades.amount(ranking.margin(plain, pick, self.leader))
            otherwise = f"would choose {ranking.names[pick]}, by {margin}"
        effect = f"{adjustment.inflation:,.{1 if adjustment.inflation >= 3 else 2}f}"
        yield (
            f"Because {adjustment.cause}, the evidence is divided by a design effect of {effect}; "
            f"plain {plain.label} {otherwise}."
        )
        if not adjustment.graded:
            yield (
                f"That leaves {wording.counted(adjustment.df, 'degree')} of freedom, too few to tell how "
                "much the estimates vary, so the evidence is not graded."
            )

    def _tradeoff(self, complex_: int, simple: int) -> Tradeoff:
        ranking = self.ranking
        gain = 2 * float(ranking.loglik[complex_] - ranking.loglik[simple])
        extra = int(ranking.k[complex_] - ranking.k[simple])
        return Tradeoff(gain, extra, ranking.n, ranking.names[complex_], ranking.names[simple])

    def _price_of_simplicity(self) -> Iterator[str]:
        """Someone who asked for parsimony and got a larger model is owed the reason."""
        ranking, criterion = self.ranking, self.aim.criterion
        if self.aim.objective != "parsimony":
            return
        simpler = next((m for m in ranking.ranked(criterion) if ranking.k[m] < ranking.k[self.leader]), None)
        if simpler is None:
            return
        trade = self._tradeoff(self.leader, simpler)
        saved = trade.gain - ranking.margin(criterion, self.leader, simpler)
        yield (
            f"Although the objective is parsimony, {self.aim.label} still favours a larger model: the best "
            f"simpler one, {trade.simple}, would give up {grades.amount(trade.gain)} in {grades.FIT} "
            f"to save {wording.counted(trade.extra, 'parameter')}, for which {self.aim.label} charges only "
            f"{grades.amount(saved)}."
        )

    def _small_sample(self) -> Iterator[str]:
        ranking = self.ranking
        if ranking.n < BIC_STRICTER_FROM:
            yield (
                f"With fewer than {BIC_STRICTER_FROM} observations (here {ranking.n}), BIC charges "
                "less for a parameter than AIC does, and neither is reliable."
            )
        pick = ranking.leader(AICC)
        if pick is not None and not ranking.same(pick, self.leader):
            other = ranking.names[pick]
            if pick == self._pick(AIC):
                yield f"AICc, like AIC, would choose {other}."
            else:
                yield f"AICc, which corrects AIC for small samples, would choose {other} instead."
        if np.isnan(ranking.scores(AICC)[self.leader]):
            yield f"AICc is undefined for {self.name}, which has too many parameters for this sample."

    def _left_out(self) -> Iterator[str]:
        ranking = self.ranking
        if twins := ranking.twins(self.leader):
            verb, rival = ("is", "a rival") if len(twins) == 1 else ("are", "rivals")
            yield f"Here {self._names(twins)} {verb} the same distribution as {self.name}, not {rival}."
        failed = np.isnan(ranking.loglik)
        if failed.any():
            yield f"Not ranked, as the fit failed: {self._names(np.flatnonzero(failed).tolist())}."
        undefined = np.isnan(ranking.scores(self.aim.criterion)) & ~failed
        if undefined.any():
            names = self._names(np.flatnonzero(undefined).tolist())
            yield f"Not ranked, as {self.aim.label} is undefined: {names}."
