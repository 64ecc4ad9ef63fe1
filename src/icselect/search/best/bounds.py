"""One family's deviance under any subset. Dropping terms never lowers it, so it bounds every smaller subset.

This is all that holds for every family. `least_squares` and `self_concordant` also say by how much it rises.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.fitting import Layout
from icselect.search.best.models import Models, subsets_of
from icselect.search.best.wald import Quadratics, masked_inverse, matvec
from icselect.search.scoring import Anchor, Scorer
from icselect.search.space import Space

_MOST_CONSULTED = 512  # earlier fits, for a node's bound


@dataclass(frozen=True, eq=False)
class Evaluation:
    deviance: Floats  # NaN where the fit failed
    k: Ints
    quadratics: Quadratics | None = None  # in the columns of the location


class Bounds:
    """By the solver's own fits. A quadratic around the largest model suggests the order of the branches."""

    takes_starts = False
    closed_form = False

    def __init__(self, scorer: Scorer, space: Space, place: int) -> None:
        """`scorer` has the one family, which has this `place` among the candidates."""
        self.place = place
        self.scorer, self.subsets, (self.family,) = scorer, scorer.subsets, scorer.families
        self.owners = self.subsets.owners["location"]
        self.ends = np.array(space.root)[:, 0]  # the terms of the smallest model, and of the largest
        self.fits = 0  # how many have been made
        self._known: dict[bytes, tuple[float, int]] = {}
        self._largest_known = Models.none(space.size)
        roles = list(Layout(self.family, self.subsets.observations.designs).roles.values())
        self._per_column = {role: roles.count(role) for role in self.subsets.roles}

    def evaluate(self, held: Flags, starts: Floats | None = None) -> Evaluation:
        """The fits of these (subsets, terms). `starts` may make them cheaper."""
        return replace(self.fitted(held), quadratics=self._forecasts(held))

    @cached_property
    def largest(self) -> Evaluation:
        fits, found = self.fits, self.evaluate(self.ends[1:])
        self.fits = fits  # it was among the first fits
        return found

    @property
    def may_be_multimodal(self) -> bool:
        return not self.closed_form and self.scorer.starts_matter

    @property
    def cost(self) -> float:
        """Of one fit, in microseconds on a typical machine. Only its order of magnitude is right."""
        rows, columns, predictors = self.subsets.rows, len(self.owners), len(self.family.free)
        starts = 8 if self.may_be_multimodal else 1
        return starts * predictors * (300 + rows * (0.2 + 3e-4 * columns**2))

    def slope(self, reach: Floats, bend: Floats) -> Floats:
        """An s such that a Wald statistic of q raises the deviance by at least min(s q, `reach`)."""
        return np.zeros(len(reach))

    def fitted(self, held: Flags) -> Evaluation:
        keys = list(map(bytes, held))
        ranks = self._rank(held)
        for row in np.flatnonzero(ranks > self.subsets.n).tolist():  # no fit is needed to see it fail
            if keys[row] not in self._known:
                self._known[keys[row]] = np.nan, int(ranks[row])
                self.fits += 1
        if rows := list({key: row for row, key in enumerate(keys) if key not in self._known}.values()):
            scores = self.scorer.score(subsets_of(held[rows]), self._anchor)
            found = zip((-2 * scores.loglik[:, 0]).tolist(), scores.k[:, 0].tolist(), strict=True)
            self._known.update(zip([keys[row] for row in rows], found, strict=True))
            self.fits += len(rows)
            self._remember(held[rows], -2 * scores.loglik[:, 0], scores.k[:, 0])
        deviance, k = zip(*(self._known[key] for key in keys), strict=True)
        return Evaluation(np.array(deviance), np.array(k))

    def _remember(self, held: Flags, deviance: Floats, k: Ints) -> None:
        new = Models(np.full(len(held), self.place), held, deviance, k).take(np.isfinite(deviance))
        known = Models.joined([self._largest_known, new])
        self._largest_known = known.take(np.argsort(-known.held.sum(axis=1), kind="stable")[:_MOST_CONSULTED])

    def least_deviance(self, allowed: Flags) -> Floats:
        """The highest deviance of an earlier fit that holds all these terms, from any branch or pass."""
        known = self._largest_known
        holds = allowed.astype(np.float32) @ ~known.held.T == 0
        return np.where(holds, known.deviance, -np.inf).max(axis=1, initial=-np.inf)

    def least_k(self, held: Flags) -> Ints:
        """No model with these terms has fewer parameters."""
        return self._other_parameters + self._rank(held)

    def least_steps(self, allowed: Flags) -> Floats:
        """(subsets, terms): the fewest parameters that each term adds to any subset of `allowed`."""
        widths, in_largest = self._steps
        if np.array_equal(widths, in_largest):
            return np.broadcast_to(widths, allowed.shape)
        independent = self._rank(allowed) == self._rank(allowed[:1] & False) + allowed @ widths
        return np.where(independent[:, None], widths, in_largest)

    @cached_property
    def _steps(self) -> tuple[Floats, Floats]:
        """The parameters that each term adds to no terms, and to all the others."""
        each = np.eye(len(self.subsets.terms), dtype=bool)
        nothing, everything = self._rank(each[:1] & False), self._rank(each[:1] | True)
        return (self._rank(each) - nothing).astype(float), (everything - self._rank(~each)).astype(float)

    def _rank(self, held: Flags) -> Ints:
        ranks = self.subsets.ranks(held)
        return np.sum([count * ranks[role] for role, count in self._per_column.items()], axis=0)

    @cached_property
    def _other_parameters(self) -> int:
        """Those that no searched term brings. Without terms, a family may have one fewer."""
        ends = self.fitted(self.ends)
        others = (ends.k - self._rank(self.ends))[np.isfinite(ends.deviance)]
        return int(min(others, default=0))

    @cached_property
    def _anchor(self) -> Anchor | None:
        if self._rank(self.ends)[1] >= self.subsets.n:
            return None
        return self.scorer.anchor(subsets_of(self.ends)[1], screening=not self.closed_form)

    @cached_property
    def _profile(self) -> tuple[Floats, Floats] | None:
        """The information and the score at zero of the location's coefficients, the rest being maximised."""
        expansion = None if self._anchor is None else self._anchor.attained.get(self.family)
        return None if expansion is None else expansion.profile("location")

    def _forecasts(self, held: Flags) -> Quadratics | None:
        if self._profile is None:
            return None
        (information, score), columns = self._profile, self.subsets.independent_columns(held)["location"]
        covariance = masked_inverse(information, columns, ridge=1e-10 * np.abs(information).max())
        coefficients = matvec(covariance, score * columns)
        return Quadratics(coefficients, covariance, columns, np.full(len(held), np.inf))
