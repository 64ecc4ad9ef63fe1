"""A fitted family with random effects."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from icselect.arrays import Floats
from icselect.data.effects import RandomEffects, no_effects_for
from icselect.data.observations import Observations
from icselect.data.sampling import Units, UnitSums
from icselect.families.distributions.mixed import MixedDistribution
from icselect.families.kernels.kernel import LOCATION
from icselect.families.numerics.jet import Value
from icselect.fitting.estimates.estimate import Estimate
from icselect.fitting.estimates.inference import Z_95, invert
from icselect.fitting.estimates.sandwich import Sandwich, of_units
from icselect.fitting.marginal import covariances, quadrature
from icselect.fitting.marginal.approximation import laplace_error
from icselect.fitting.marginal.blocks import ConditionalRows
from icselect.fitting.marginal.covariances import Singularity, VarianceComponent
from icselect.fitting.marginal.layout import MixedLayout
from icselect.fitting.marginal.likelihood import IntegrationMethod, MarginalLikelihood, has_quadrature
from icselect.fitting.marginal.posterior import Posterior, Shifts
from icselect.fitting.marginal.working_model import relative_information
from icselect.fitting.newton.runs import End
from icselect.threads import single_threaded_blas

_STEP = 0.01  # in standard errors, for a derivative by differences
_DF_STEP = 0.05
_MOST_BIAS = 0.9
_AS_GOOD_AS_NORMAL = 1000  # degrees of freedom


@dataclass(frozen=True, eq=False)
class MixedEstimate(Estimate):
    """Its likelihood is no sum over rows, so what needs one is refused."""

    method: IntegrationMethod | None = None  # None if it failed
    infinite_variance: bool = False  # the supremum is only approached as the one variance grows

    def __post_init__(self) -> None:
        if self.errors == "robust" and not has_quadrature(self.effects):
            raise no_effects_for(
                'errors="robust"', "It needs one grouping factor, whose groups are independent."
            )

    @property
    def layout(self) -> MixedLayout:
        assert isinstance(self._point.layout, MixedLayout)
        return self._point.layout

    @property
    def effects(self) -> RandomEffects:
        assert self.observations.effects is not None
        return self.observations.effects

    @cached_property
    def singularities(self) -> list[Singularity]:
        if self.infinite_variance:
            name = self.effects.groupings[0].name
            return [Singularity(f"an infinite variance in {name}", "a model whose effects fix the responses")]
        return [] if self.point is None else covariances.singularities(self.effects, self.layout, self.vector)

    @property
    def _other_boundary(self) -> bool:
        return self.model is not self.family or (
            self._point.end != End.MAXIMUM and not self.infinite_variance
        )

    @property
    def limit(self) -> str | None:
        if not self.singularities:
            return super().limit
        other = super().limit if self._other_boundary else None
        return ", with ".join(filter(None, [other, " and ".join(own.limit for own in self.singularities)]))

    @property
    def reason(self) -> str | None:
        if not self.singularities:
            return super().reason
        own = [f"its likelihood is highest with {own.limit}, as {own.simpler}" for own in self.singularities]
        return "; ".join(filter(None, [super().reason if self._other_boundary else None, *own]))

    def _likelihood(self) -> MarginalLikelihood:
        """Made afresh, since it holds a sorted copy of the rows."""
        return MarginalLikelihood(self.observations)

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior(self._likelihood(), self.layout, self.vector)

    @cached_property
    def approximation_error(self) -> float:
        """An estimate of the true log-likelihood less `loglik`: zero unless that is Laplace's."""
        return (
            laplace_error(self._likelihood(), self.layout, self.vector) if self.method == "laplace" else 0.0
        )

    @cached_property
    def information(self) -> Floats:
        """The solver's last Hessian is a step old, and may lack some small terms."""
        point = self._point
        with np.errstate(all="ignore"), single_threaded_blas():
            hessian = self._likelihood().at(self.layout, self.vector, 2, complete=True).hessian[0]
        held = point.hessian.diagonal() == 0
        return -np.where(held[:, None] | held, 0.0, hessian) if np.isfinite(hessian).all() else -point.hessian

    @property
    def least_squares(self) -> bool:
        return False

    @property
    def residual_df(self) -> float:
        return math.inf

    @property
    def error_df(self) -> float:
        """For a figure of no one coefficient, such as a prediction: those of the location's centre."""
        if self.robust:
            return self.sandwich.df
        return float(self.df_of(np.eye(1, self.layout.size, self.layout.slots[LOCATION].start))[0])

    def df_of(self, combinations: Floats) -> Floats:
        """Satterthwaite's: twice a variance squared, over the variance of its estimate.

        A comparison between groups rests on the few groups, and one within them on the many rows.
        Maximum likelihood also understates the variance, by a share r that one step towards REML shows. The
        degrees of freedom are lowered until a 95% interval makes up for that. Both leave out the part of
        an error that its estimate shares: see `relative_information`.
        """
        if self.robust:
            return super().df_of(combinations)
        if self._perturbed is None:
            return np.full(len(combinations), math.inf)
        slot, (here, *moved) = self.layout.slots[LOCATION], self._perturbed
        own = combinations[:, slot]
        pulls = np.array([np.trace(invert(here) @ (each - here)) for each in moved]) / (2 * _DF_STEP)
        with np.errstate(all="ignore"):
            changes = np.array([np.vecdot(own @ (each - here), own) for each in moved])
            changes /= _DF_STEP * np.vecdot(own @ here, own)
            r = np.clip(pulls @ changes, 0.0, _MOST_BIAS)
            # To first order, t's quantile exceeds the normal's by the share (z² + 1) / 4df.
            df = np.maximum(1 / ((changes**2).sum(axis=0) / (2 - 2 * r) + 2 * r / (Z_95**2 + 1)), 1.0)
        return np.where(df < _AS_GOOD_AS_NORMAL, df, math.inf)

    @cached_property
    def _perturbed(self) -> list[Floats] | None:
        """The covariance of the location's coefficients: at the estimate, and a short step from it along each
        direction in which the variances and the family's spread vary. None where the groups are many."""
        layout = self.layout
        if min(len(grouping.levels) for grouping in self.effects) > _AS_GOOD_AS_NORMAL:
            return None
        varied = np.zeros(layout.size, dtype=bool)
        varied[layout.effects] = True
        if layout.family.spread in layout.family.free:
            varied[layout.slots[layout.family.spread].start] = True
        steps = _DF_STEP * _directions(self.inverse_information * np.outer(varied, varied))
        likelihood, slot = self._likelihood(), layout.slots[LOCATION]
        with np.errstate(all="ignore"), single_threaded_blas():
            if self.method != "exact":
                among_varied = invert(self.inverse_information * np.outer(varied, varied))
                steps[:, layout.effects] *= relative_information(
                    likelihood, layout, self.vector, among_varied
                )
            hessians = [likelihood.at(layout, self.vector + step, 2).hessian[0] for step in (0.0, *steps)]
        usable = len(steps) and np.isfinite(hessians).all()
        return [invert(-own[slot, slot]) for own in hessians] if usable else None

    @cached_property
    def covariance(self) -> Floats:
        return self.sandwich.covariance if self.robust else self.c_hat * self.inverse_information

    @cached_property
    def sandwich(self) -> Sandwich:
        """From the groups' scores, summed within any clusters."""
        likelihood, rows, layout = self._likelihood(), self.observations, self.layout
        (grouping,) = self.effects
        groups, first_rows = np.unique(grouping.codes, return_index=True)
        sample = (rows if rows.cluster is not None else replace(rows, cluster=grouping.codes)).take(
            first_rows
        )
        scores, bread = _group_scores(likelihood, layout, self.vector), self.inverse_information

        def by_unit(leverage: bool) -> UnitSums:
            # A group's information between an intercept and its slopes is how its score falls as that rises.
            moments = np.zeros((leverage * layout.size, scores.shape[1]))
            for slot in [layout.slots[name] for name in layout.roles if leverage]:
                if step := _STEP * math.sqrt(bread[slot.start, slot.start]):
                    moved = self.vector + step * (np.arange(layout.size) == slot.start)
                    moments[slot] = (scores - _group_scores(likelihood, layout, moved))[slot] / step
            return Units.of(sample).sums(np.vstack([scores, moments])[:, groups])

        return of_units(self._point, bread, sample, by_unit)

    @np.errstate(all="ignore")
    def group_logliks(self) -> Floats:
        """Each group's part of the log-likelihood, where there is one grouping factor."""
        rows, values = self.observations, group_values(self._likelihood(), self.layout, self.vector)
        constants = rows.row_weights * ConditionalRows(rows).constants(self.layout.kernel)
        return values + np.bincount(self.effects.groupings[0].codes, constants, len(values))

    def variance_components(self) -> list[VarianceComponent]:
        if self.point is None:
            return []
        found = covariances.components(self.effects, self.layout, self.vector, self.covariance)
        if self.infinite_variance:
            return [replace(own, value=math.inf, se=math.nan, low=math.nan, high=math.nan) for own in found]
        return found

    def scores(self, rows: Observations) -> Floats:
        raise no_effects_for("A score for each row")

    def pointwise(self, rows: Observations | None = None) -> Floats:
        raise no_effects_for("A log-likelihood for each row", "The rows of a group share one.")

    def conditional_pointwise(self) -> Floats:
        """(2, rows): each row's log-likelihood where its effects add up to 0, and to a standard deviation."""
        rows = self.observations
        plain = replace(rows, effects=None)
        shifts = self.shifts(rows.in_new_groups()).deviations
        moved = replace(plain, offset=shifts if rows.offset is None else rows.offset + shifts)
        return np.array([Estimate.pointwise(self, own) for own in (plain, moved)])

    def shifts(self, rows: Observations) -> Shifts:
        return self.posterior.shifts(rows, self.without_effects(rows))

    def distribution(  # type: ignore[override]
        self, rows: Observations | None = None, vectors: Floats | None = None
    ) -> MixedDistribution:
        """Each row's distribution, over what is not known of its effects: all, for a row in a new group."""
        if vectors is not None:
            raise no_effects_for("This analysis")
        rows = self.observations if rows is None else rows
        shifts = self.shifts(rows)
        return MixedDistribution(self.without_effects(rows).shifted(shifts.centres), shifts.deviations)

    def drawn_shifts(self, rows: Observations, rng: np.random.Generator, count: int) -> Floats:
        """(count, rows): the sum of each row's effects, with new ones drawn for every group."""
        assert rows.effects is not None
        shifts = np.zeros((count, len(rows)))
        for grouping, factor in covariances.factors(rows.effects, self.layout, self.vector):
            for loadings in factor.T @ grouping.values:
                shifts += loadings * rng.standard_normal((count, len(grouping.levels))).take(
                    grouping.codes, axis=1
                )
        return shifts

    def at(self, vector: Floats) -> MixedEstimate:
        moved = replace(self, point=replace(self._point, vector=vector), loglik=np.nan)
        vars(moved)["posterior"] = replace(self.posterior, vector=vector)
        return moved

    def variance_of(self, figure: Callable[[MixedEstimate], Value]) -> Value:
        """Of any figure that follows from the coefficients, by the delta method.

        A group's effects move with the coefficients, so the figure is differenced whole, along each of the
        independent directions in which they vary.
        """
        here = figure(self)
        variance = np.zeros(np.shape(here))
        for direction in _directions(self.covariance):
            variance += ((figure(self.at(self.vector + _STEP * direction)) - here) / _STEP) ** 2
        return variance


def group_values(likelihood: MarginalLikelihood, layout: MixedLayout, vector: Floats) -> Floats:
    """Each group's marginal log-likelihood, without constants. A block with an impossible row is so whole."""
    assert likelihood.accuracy is not None
    values = np.full(len(likelihood.effects.groupings[0].levels), -np.inf)
    for block in likelihood.blocks:
        for part in quadrature.integrals(block, layout, vector, False, likelihood.accuracy):
            values[part.block.structure.groups[0][part.kept]] = part.values[part.kept]
    return values


@np.errstate(all="ignore")
def _group_scores(likelihood: MarginalLikelihood, layout: MixedLayout, vector: Floats) -> Floats:
    """(coefficients, groups): the gradients of those."""
    assert likelihood.accuracy is not None
    scores = np.zeros((layout.size, len(likelihood.effects.groupings[0].levels)))
    for block in likelihood.blocks:
        for part in quadrature.integrals(block, layout, vector, True, likelihood.accuracy):
            scores[:, part.block.structure.groups[0][part.kept]] = part.group_scores()[:, part.kept]
    return scores


def _directions(covariance: Floats) -> Floats:
    """As rows, independent directions, each one standard error long, that make up this covariance."""
    deviations = np.sqrt(np.abs(covariance.diagonal()))
    scale = np.where(deviations > 0, deviations, 1.0)
    sizes, directions = np.linalg.eigh(covariance / np.outer(scale, scale))
    return (scale[:, None] * directions * np.sqrt(np.maximum(sizes, 0.0))).T[sizes > 1e-14]
