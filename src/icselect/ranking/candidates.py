"""The ranked models of a comparison, on which every analysis works."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.fingerprint import Fingerprint
from icselect.errors import InputError, UnknownName, did_you_mean
from icselect.output import wording
from icselect.ranking import criteria
from icselect.ranking.adjustment.adjustment import Adjustment
from icselect.ranking.criteria import AIC, Aim, Criterion
from icselect.ranking.fits.fit import Fit
from icselect.ranking.labels import ModelLabels
from icselect.ranking.order import Ranking
from icselect.ranking.tradeoff import Tradeoff
from icselect.ranking.verdict import Verdict, decide, explain

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset

DETAILED = 100  # the models whose notes and parameters are worked out
_WEIGHTLESS = 40  # so far behind, a model has under a billionth of the leader's weight


class Scorecard(NamedTuple):
    """What ranks the models, as arrays. A search has thousands, and makes a Fit only on demand."""

    names: Sequence[str]
    loglik: Floats
    k: Ints
    status: Sequence[str]

    @classmethod
    def of(cls, fits: Sequence[Fit]) -> Scorecard:
        loglik, k = np.array([fit.loglik for fit in fits]), np.array([fit.k for fit in fits])
        return cls([fit.name for fit in fits], loglik, k, [fit.status for fit in fits])


class Candidates:
    """`fits` are in the catalogue's order, since the earlier model takes a tie. Iteration is best first."""

    default_families = False  # whether the user left the families to us

    def __init__(
        self,
        fits: Sequence[Fit],
        aim: Aim,
        scorecard: Scorecard | None = None,
        remarks: Sequence[str] = (),
        adjustment: Adjustment | None = None,
        weighs_repeats: bool = False,
    ) -> None:
        """`weighs_repeats` is for a saved result in which a repeated distribution had its own weight."""
        self.fits, self.aim, self.n = fits, aim if adjustment is None else aim.adjusted(), fits[0].n
        self.names, self.loglik, self.k, self.status = scorecard or Scorecard.of(fits)
        self.remarks = tuple(remarks)  # they join the verdict
        self.adjustment, self.weighs_repeats = adjustment, weighs_repeats
        criterion, given = aim.criterion, {} if adjustment is None else dict(adjustment.scores)
        if criterion.of_estimate is not None:
            given[criterion] = np.array([fit.score(criterion) for fit in fits])
        self.ranking = Ranking(self.names, self.loglik, self.k, self.n, partial(_alike, fits), given)
        if criterion != AIC and self.ranking.leader(criterion) is None and self.ranking.ranked(AIC):
            raise InputError(
                f"{aim.label} is undefined for every candidate (n = {self.n:,}). Choose another criterion."
            )

    @property
    def named_alone(self) -> bool:
        """Whether the user asked for this one model. A default may come down to one as well."""
        return len(self) == 1 and not self.default_families

    @cached_property
    def repeats(self) -> dict[int, int]:
        """Each model that is the same distribution as a better-ranked one, with that one's position."""
        ranking, criterion = self.ranking, self.aim.criterion
        ranked = ranking.ranked(criterion)
        return ranking.repeats(ranked[: max(DETAILED, len(ranking.ranked(criterion, within=_WEIGHTLESS)))])

    def weights(self, criterion: Criterion) -> Floats:
        """By position. Each distribution counts once."""
        scores = self.ranking.scores(criterion).copy()
        if not self.weighs_repeats:
            scores[list(self.repeats)] = np.nan
        return criteria.weights(scores)

    @cached_property
    def decision(self) -> Verdict:
        """The verdict's figures, without the cost of its words."""
        return decide(self.ranking, self.aim, self.fits, self.adjustment)

    @cached_property
    def verdict(self) -> Verdict:
        """On the ranking alone, before anything that analyses add."""
        cautions = dict.fromkeys(caution for fit in self.leaders() for caution in fit.cautions)
        remarks = [*cautions, *self.remarks]
        return explain(
            self.decision, self.ranking, self.aim, self.fits, self.labels, remarks, self.adjustment
        )

    @cached_property
    def labels(self) -> ModelLabels:
        """Short ones, where the names are long."""
        return ModelLabels(list(dict.fromkeys([*self.leaders(), *self.picks()])))

    @property
    def best(self) -> Fit:
        """The fit that the verdict chooses."""
        fit = self.fits[self.order[0]]
        if fit.status == "failed":
            raise InputError(
                f"No candidate could be fitted. {fit.name}: {wording.sentence(fit.reason or '')}"
            )
        return fit

    def __getitem__(self, name: str) -> Fit:
        if name not in self._positions:
            hint = did_you_mean(str(name), self.names[:1000])
            raise UnknownName(
                f"There is no model {name!r}.{hint} The models are {wording.listed(list(self), 20)}."
            )
        return self.fits[self._positions[name]]

    def __iter__(self) -> Iterator[str]:
        return (self.names[position] for position in self.order)

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _positions(self) -> dict[object, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def order(self) -> list[int]:
        """The models' positions, best first."""
        return self.ranking.order(self.aim.criterion).tolist()

    @property
    def fingerprint(self) -> Fingerprint | None:
        """Of the observations, if any leading fit knows them."""
        return next((fit.fingerprint for fit in self.leaders() if fit.fingerprint is not None), None)

    def leaders(self) -> list[Fit]:
        """The fits that are described in full, best first: all of them, except after a large search."""
        return [self.fits[position] for position in self.order[:DETAILED]]

    def picks(self) -> list[Fit]:
        """The choices of AIC and of BIC."""
        return [self.fits[int(self.ranking.order(criterion)[0])] for criterion in self.aim.aic_and_bic]

    def one(self, model: str | Fit) -> Fit:
        """The fit that an argument names, or is."""
        if not isinstance(model, Fit):
            return self[model]
        if self[model.name] is not model:
            raise InputError(f"That fit of {model.name} belongs to another result. Give a model's name.")
        return model

    def named(self, models: str | Iterable[str]) -> list[str]:
        """A `models` argument as the candidates' own names, each once."""
        if not isinstance(models, Iterable):
            raise InputError(f"`models` takes the names of models, not {models!r}.")
        given = [models] if isinstance(models, str) else models
        return list(dict.fromkeys(self[str(name)].name for name in given))

    def tradeoff(self, larger: Fit, smaller: Fit) -> Tradeoff:
        """One model's gain in fit over another, against what AIC and BIC charge for its extra parameters."""
        for fit in (larger, smaller):
            if fit.status == "failed":
                raise InputError(f"The fit of {fit.name} failed, so it cannot be set against another.")
        gain = 2 * (larger.loglik - smaller.loglik)
        return Tradeoff(gain, larger.k - smaller.k, self.n, larger.name, smaller.name)

    @property
    def has_rows(self) -> bool:
        return all(fit.has_rows for fit in self.leaders())

    @property
    def dataset(self) -> Dataset:
        return self.fits[self.order[0]].dataset


def _alike(fits: Sequence[Fit], first: int, second: int) -> bool:
    """Not a method: that would be a reference cycle, which keeps the rows in memory after their last use."""
    return fits[first].alike(fits[second])
