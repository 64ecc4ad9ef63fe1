"""The order of the candidates under each criterion. It works on arrays, so any number of models is cheap."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.ranking import criteria, grades
from icselect.ranking.criteria import Criterion

# Fits whose log-likelihoods differ by more than this are never the same distribution.
SAME_LOGLIK = 1e-4


@dataclass(frozen=True, eq=False)
class Ranking:
    """Models are known by their positions, which follow the catalogue and so settle the last of a tie."""

    names: Sequence[str]
    loglik: Floats  # NaN for a failed fit
    k: Ints
    n: int
    # Whether two fits with equal log-likelihoods are one distribution.
    alike: Callable[[int, int], bool] = lambda first, second: False
    # The scores under any criterion that ℓ, k and n do not settle.
    given: Mapping[Criterion, Floats] = field(default_factory=dict)
    _scores: dict[Criterion, Floats] = field(default_factory=dict, repr=False)
    _orders: dict[Criterion, Ints] = field(default_factory=dict, repr=False)

    def scores(self, criterion: Criterion) -> Floats:
        if criterion.needs_rows:
            return self.given[criterion]
        if (scores := self._scores.get(criterion)) is None:
            scores = self._scores[criterion] = criterion.score(self.loglik, self.k, self.n)
            scores.flags.writeable = False
        return scores

    def order(self, criterion: Criterion) -> Ints:
        """Every position, best first. A tie goes to fewer parameters; models without a score come last."""
        if criterion not in self._orders:
            scores = self.scores(criterion)
            by_score = scores.argsort(kind="stable")
            ascending = scores[by_score]
            if (tied := ascending[1:] - ascending[:-1] <= grades.TOLERANCE).any():
                ties = np.cumsum(np.append(True, ~tied))
                by_score = by_score[np.lexsort((by_score, self.k[by_score], ties))]
            self._orders[criterion] = by_score
        return self._orders[criterion]

    def ranked(self, criterion: Criterion, within: float = np.inf) -> list[int]:
        """The models that have a score, best first, as far as `within` behind the leader."""
        order = self.order(criterion)
        behind = criteria.differences(self.scores(criterion))[order]
        return order[behind <= within + grades.TOLERANCE].tolist()

    def leader(self, criterion: Criterion) -> int | None:
        first = int(self.order(criterion)[0])
        return None if math.isnan(self.scores(criterion)[first]) else first

    def runner_up(self, criterion: Criterion) -> int | None:
        """The best model that is not the leader's own distribution."""
        scores, (leader, *rest) = self.scores(criterion), self.order(criterion).tolist()
        return next((own for own in rest if not (math.isnan(scores[own]) or self.same(leader, own))), None)

    def margin(self, criterion: Criterion, ahead: int, behind: int) -> float:
        scores = self.scores(criterion)
        return grades.snap(float(scores[behind] - scores[ahead]))

    def same(self, first: int, second: int) -> bool:
        """Whether two models are the same distribution: one is the other's limit or re-parameterisation."""
        equal = abs(self.loglik[first] - self.loglik[second]) <= SAME_LOGLIK
        return first == second or bool(equal and self.alike(first, second))

    def twins(self, model: int) -> list[int]:
        """The other models that are the same distribution as this one."""
        equal = np.flatnonzero(np.abs(self.loglik - self.loglik[model]) <= SAME_LOGLIK).tolist()
        return [other for other in equal if other != model and self.same(model, other)]

    def repeats(self, models: list[int]) -> dict[int, int]:
        """Those of these models that are the same distribution as one before them, each with that one."""
        places = np.argsort(self.loglik[models], kind="stable")
        loglik = self.loglik[models][places]
        first, past = (np.searchsorted(loglik, loglik + gap) for gap in (-SAME_LOGLIK, SAME_LOGLIK))
        found: dict[int, int] = {}
        crowded = np.flatnonzero(past - first > 1)
        for at in crowded[np.argsort(places[crowded])].tolist():
            model, near = models[places[at]], np.sort(places[first[at] : past[at]])
            earlier = (models[place] for place in near[near < places[at]].tolist())
            original = next((own for own in earlier if own not in found and self.same(own, model)), None)
            if original is not None:
                found[model] = original
        return found

    def distinct(self, models: Sequence[int]) -> list[int]:
        """These models, less any that is the same distribution as one before it."""
        repeats = self.repeats(list(models))
        return [model for model in models if model not in repeats]
