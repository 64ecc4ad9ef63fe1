"""The verdict: the choice under the user's objective, and all that a careful colleague would add to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from icselect.output import wording
from icselect.ranking import grades
from icselect.ranking.adjustment.adjustment import Adjustment
from icselect.ranking.approximations import within_error
from icselect.ranking.criteria import AIC, AICC, BIC, OBJECTIVES, Aim, Criterion
from icselect.ranking.grades import grade
from icselect.ranking.labels import ModelLabels, difference
from icselect.ranking.order import Ranking
from icselect.ranking.statements import Importance, Statement, abridged
from icselect.ranking.tradeoff import Tradeoff

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

BIC_STRICTER_FROM = 8  # ln n passes 2 between 7 and 8
_MANY_TERMS = 5  # in the leader, for its rivals to be told by their differences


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
        grade where the clusters are too few, or where Laplace's approximation could have made the margin.
    close, tie
        Whether the margin is under 2, and whether it is 0.
    conflict
        Whether AIC and BIC choose different models.
    inflation
        The factor by which the evidence was scaled down: a design effect, or c-hat. It is 1 where it was not.
    details
        The sentences that were shortened or left out, to keep the paragraph to about 120 words.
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
    details: Sequence[str] = ()
    statements: Sequence[Statement] = field(default=(), compare=False)

    def saying(self, more: Sequence[Statement]) -> Verdict:
        statements = [*self.statements, *more]
        kept, cut = abridged(statements)
        return replace(self, text=" ".join(kept), details=cut, statements=statements)

    def __repr__(self) -> str:
        return self.text


def decide(ranking: Ranking, aim: Aim, fits: Sequence[Fit], adjustment: Adjustment | None) -> Verdict:
    """The verdict on a ranking, as yet without its words."""
    leader = ranking.leader(aim.criterion)
    if leader is None:
        return Verdict(None, None, aim.objective, aim.criterion.name, None, None, False, False, False, "")
    second = ranking.runner_up(aim.criterion)
    margin = None if second is None else ranking.margin(aim.criterion, leader, second)
    graded = (adjustment is None or adjustment.graded) and not within_error(ranking, aim.criterion, fits)
    return Verdict(
        model=ranking.names[leader],
        runner_up=None if second is None else ranking.names[second],
        objective=aim.objective,
        criterion=aim.plain.name,
        margin=margin,
        grade=grade(margin) if margin is not None and graded else None,
        close=margin is not None and margin < 2,
        tie=margin == 0,
        conflict=not ranking.same(*(int(ranking.order(own)[0]) for own in aim.aic_and_bic)),
        text="",
        inflation=adjustment.inflation if adjustment else aim.criterion.c_hat or 1.0,
    )


def explain(
    decision: Verdict,
    ranking: Ranking,
    aim: Aim,
    fits: Sequence[Fit],
    labels: ModelLabels,
    remarks: Sequence[str],
    adjustment: Adjustment | None,
) -> Verdict:
    """The decision with its words. `remarks` come from elsewhere, such as what was taken on trust."""
    leader = ranking.leader(aim.criterion)
    if leader is None:
        text = f"{_objective(aim)}. No candidate could be fitted, so there is no choice to make."
        return decision.saying([Statement(text)])
    case = _Case(decision, ranking, aim, fits, labels, leader, ranking.runner_up(aim.criterion), adjustment)
    return decision.saying([*case.statements(), *map(Statement, remarks)])


def unchecked(verdict: Verdict, candidates: int) -> str:
    """What a ranking does not show until a simulation check has run."""
    if verdict.runner_up is None:
        return f"Nothing here shows that {verdict.model} fits."
    which = "either" if candidates == 2 else "any of them"
    return f"This ranks the candidates; it does not show that {which} fits."


def _objective(aim: Aim) -> str:
    return f"Objective: {aim.objective}" + ("" if aim.stated else " (the default)")


@dataclass(frozen=True)
class _Case:
    decision: Verdict
    ranking: Ranking
    aim: Aim
    fits: Sequence[Fit]
    labels: ModelLabels
    leader: int
    second: int | None
    adjustment: Adjustment | None

    def _approximation(self) -> Iterator[Statement]:
        if doubts := within_error(self.ranking, self.aim.criterion, self.fits):
            yield Statement(
                f"Laplace's approximation could move the margin over {self._names(list(doubts))} by "
                f"{grades.amount(max(doubts.values()))}, so it is not graded, and may be reversed.",
                "The margin lies within the error of Laplace's approximation, so it is not graded.",
                Importance.DECISION,
            )

    @property
    def name(self) -> str:
        return self._name(self.leader)

    def statements(self) -> Iterator[Statement]:
        yield self._decision()
        yield from self._approximation()
        yield from self._differences()
        yield from self._also_close()
        if len(self.ranking.ranked(AIC)) > 1 + len(self.ranking.twins(self.leader)):
            yield self._conflict() if self.decision.conflict else self._agreement()
            if self.adjustment is None:
                yield from self._price_of_simplicity()
                yield from self._small_sample()
            else:
                yield from self._adjusted(self.adjustment)
        if boundary := self.fits[self.leader].boundary:
            yield Statement(
                f"The fit of {self.name} is at a boundary ({boundary}), where the assumptions behind "
                "the criteria fail, so its score is only a guide.",
                f"The fit of {self.name} is at a boundary, so its score is only a guide.",
                Importance.CAVEAT,
            )
        yield from self._left_out()

    def _pick(self, criterion: Criterion) -> int:
        return int(self.ranking.order(criterion)[0])

    def _name(self, model: int) -> str:
        return self.labels[self.ranking.names[model]]

    def _names(self, models: Sequence[int]) -> str:
        return wording.listed(list(map(self._name, models)))

    def _decision(self) -> Statement:
        """A choice with a label is named in full once, where there is room."""
        whole = self.ranking.names[self.leader]
        if whole == self.name:
            return Statement(self._choice(whole))
        return Statement(self._choice(f"{whole} [{self.name}]"), self._choice(self.name), Importance.DECISION)

    def _choice(self, name: str) -> str:
        opening, usual, second = _objective(self.aim), OBJECTIVES[self.aim.objective], self.second
        if second is None and len(self.ranking.names) == 1:
            return f"{opening}. The only candidate is {name}, so there is nothing to rank it against."
        if second is None:
            return f"{opening}. The choice is {name}, for want of another distribution to rank it against."
        asked = "" if self.aim.plain == usual else f", asked for in place of {usual.label},"
        opening, rival, k = (
            f"{opening}, for which {self.aim.label}{asked}",
            self._name(second),
            self.ranking.k,
        )
        if margin := self.ranking.margin(self.aim.criterion, self.leader, second):
            return f"{opening} favours {name} over {rival} by {self._margin(margin)}."
        why = (
            "has fewer parameters"
            if k[self.leader] < k[second]
            else "has as many parameters and is listed first"
        )
        return (
            f"{opening} gives a tie between {name} and {rival}, which is as close as can be; "
            f"it goes to {self.name}, which {why}."
        )

    def _differences(self) -> Iterator[Statement]:
        """How the rivals that the verdict names differ from the leader, where their names do not show it."""
        leader = self.fits[self.leader]
        if self.second is None or not (self.labels or len(leader.terms) >= _MANY_TERMS):
            return
        rivals = {self.second: "the runner-up"}
        for criterion in self.aim.aic_and_bic:
            rivals.setdefault(self._pick(criterion), f"{criterion.label}'s choice")
        changes = {
            self._name(model) if self.labels else role: difference(self.fits[model], leader)
            for model, role in rivals.items()
        }
        if said := [f"{name} {change}" for name, change in changes.items() if change]:
            yield Statement(f"Beside {self.name if self.labels else 'the leader'}, {'; '.join(said)}.")

    def _also_close(self) -> Iterator[Statement]:
        ranking, criterion = self.ranking, self.aim.criterion
        near = ranking.distinct(ranking.ranked(criterion, within=2))[2:]
        scores = ranking.scores(criterion)
        if others := [model for model in near if grade(scores[model] - scores[self.leader]) == "weak"]:
            yield Statement(
                f"Also within 2 of the choice: {self._names(others)}.",
                f"Also within 2: {wording.counted(len(others), 'other')}.",
                Importance.REASON,
            )

    def _agreement(self) -> Statement:
        ranking, pick = self.ranking, self._pick(AIC)
        aic, bic = self.aim.aic_and_bic
        if self.aim.criterion not in (aic, bic):
            if ranking.same(pick, self.leader):
                return Statement("AIC and BIC make the same choice.")
            return Statement(f"AIC and BIC would both choose {self._name(pick)} instead.")
        other = bic if self.aim.criterion == aic else aic
        second, label = ranking.runner_up(other), wording.capitalised(other.label)
        assert second is not None  # AIC and BIC rank the same models
        margin = ranking.margin(other, self.leader, second)
        if not margin:
            return Statement(f"{label} makes the same choice, but only on a tie with {self._name(second)}.")
        over = "" if second == self.second else f" over {self._name(second)}"
        said = f"{label} agrees, favouring {self.name}{over} by {self._further(margin)}."
        return Statement(said, f"{label} agrees.", Importance.REASON)

    def _conflict(self) -> Statement:
        if self.adjustment is not None:
            other = next(own for own in self.aim.aic_and_bic if own != self.aim.criterion)
            label = wording.capitalised(other.label)
            return Statement(f"{label} disagrees, favouring {self._preference(other, self.leader)}.")
        picks = {criterion: self._pick(criterion) for criterion in (AIC, BIC)}
        simple, complex_ = sorted(picks.values(), key=lambda model: self.ranking.k[model])
        aic, bic = self._preference(AIC, picks[BIC]), self._preference(BIC, picks[AIC])
        said = {AIC: f"BIC disagrees, favouring {bic}", BIC: f"AIC disagrees, favouring {aic}"}.get(
            self.aim.criterion, f"AIC and BIC disagree, AIC favouring {aic} and BIC {bic}"
        )
        why = self._tradeoff(complex_, simple).explanation()
        return Statement(f"{said}: {why}.", f"{said}.", Importance.REASON)

    def _preference(self, criterion: Criterion, other: int) -> str:
        """A criterion's own choice, and its margin over another model."""
        pick = self._pick(criterion)
        margin = self.ranking.margin(criterion, pick, other)
        pair = f"{self._name(pick)} over {self._name(other)}"
        return f"{pair} by {self._further(margin)}" if margin else f"{pair} on a tie"

    def _further(self, margin: float) -> str:
        """A margin that follows the verdict's own."""
        if margin < 2 and self.second is not None:
            close = self.ranking.margin(self.aim.criterion, self.leader, self.second) < 2
            return f"{grades.amount(margin)} ({'also close' if close else 'close'})"
        return self._margin(margin)

    def _margin(self, margin: float) -> str:
        return grades.margin(margin) if self.decision.grade else grades.amount(margin)

    def _adjusted(self, adjustment: Adjustment) -> Iterator[Statement]:
        """Why the evidence was adjusted, by how much, and what the plain criterion would have chosen."""
        ranking, plain = self.ranking, self.aim.plain
        pick = self._pick(plain)
        if ranking.same(pick, self.leader):
            otherwise = "would make the same choice"
        else:
            margin = grades.amount(ranking.margin(plain, pick, self.leader))
            otherwise = f"would choose {self._name(pick)}, by {margin}"
        effect = f"{adjustment.inflation:,.{1 if adjustment.inflation >= 3 else 2}f}"
        yield Statement(
            f"Because {adjustment.cause}, the evidence is divided by a design effect of {effect}; "
            f"plain {plain.label} {otherwise}."
        )
        if not adjustment.graded:
            yield Statement(
                f"That leaves {wording.counted(adjustment.df, 'degree')} of freedom, too few to tell how "
                "much the estimates vary, so the evidence is not graded."
            )

    def _tradeoff(self, complex_: int, simple: int) -> Tradeoff:
        ranking = self.ranking
        gain = 2 * float(ranking.loglik[complex_] - ranking.loglik[simple])
        extra = int(ranking.k[complex_] - ranking.k[simple])
        return Tradeoff(gain, extra, ranking.n, self._name(complex_), self._name(simple))

    def _price_of_simplicity(self) -> Iterator[Statement]:
        """Someone who asked for parsimony and got a larger model is owed the reason."""
        ranking, criterion = self.ranking, self.aim.criterion
        if self.aim.objective != "parsimony":
            return
        simpler = next((m for m in ranking.ranked(criterion) if ranking.k[m] < ranking.k[self.leader]), None)
        if simpler is None:
            return
        trade = self._tradeoff(self.leader, simpler)
        saved = trade.gain - ranking.margin(criterion, self.leader, simpler)
        yield _aside(
            f"Although the objective is parsimony, {self.aim.label} still favours a larger model: the best "
            f"simpler one, {trade.simple}, would give up {grades.amount(trade.gain)} in {grades.FIT} "
            f"to save {wording.counted(trade.extra, 'parameter')}, for which {self.aim.label} charges only "
            f"{grades.amount(saved)}."
        )

    def _small_sample(self) -> Iterator[Statement]:
        ranking = self.ranking
        if ranking.n < BIC_STRICTER_FROM:
            yield Statement(
                f"With fewer than {BIC_STRICTER_FROM} observations (here {ranking.n}), BIC charges "
                "less for a parameter than AIC does, and neither is reliable.",
                f"With {wording.counted(ranking.n, 'observation')}, no criterion is reliable.",
                Importance.CAVEAT,
            )
        pick = ranking.leader(AICC)
        if pick is not None and not ranking.same(pick, self.leader):
            other = self._name(pick)
            if pick == self._pick(AIC):
                yield _aside(f"AICc, like AIC, would choose {other}.")
            else:
                said = f"AICc, which corrects AIC for small samples, would choose {other} instead."
                yield Statement(said, f"AICc would choose {other}.", Importance.ASIDE)
        if np.isnan(ranking.scores(AICC)[self.leader]):
            yield Statement(
                f"AICc is undefined for {self.name}, which has too many parameters for this sample."
            )

    def _left_out(self) -> Iterator[Statement]:
        ranking = self.ranking
        if twins := ranking.twins(self.leader):
            verb, rival = ("is", "a rival") if len(twins) == 1 else ("are", "rivals")
            yield _aside(
                f"Here {self._names(twins)} {verb} the same distribution as {self.name}, not {rival}."
            )
        failed = np.isnan(ranking.loglik)
        undefined = np.isnan(ranking.scores(self.aim.criterion)) & ~failed
        for why, flags in (("the fit failed", failed), (f"{self.aim.label} is undefined", undefined)):
            if models := np.flatnonzero(flags).tolist():
                yield Statement(
                    f"Not ranked, as {why}: {self._names(models)}.",
                    f"Not ranked, as {why}: {wording.counted(len(models), 'model')}.",
                    Importance.CAVEAT,
                )


def _aside(text: str) -> Statement:
    return Statement(text, "", Importance.ASIDE)
