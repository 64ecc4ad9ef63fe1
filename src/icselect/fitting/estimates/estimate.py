"""A fitted family: its supremum, how that was reached, and what follows from its coefficients."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal, TypeVar, cast

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.errors import Error
from icselect.families.distributions.distribution import Distribution
from icselect.families.family import Family
from icselect.families.kernels.kernel import LOCATION
from icselect.families.kernels.shifted import Shifted
from icselect.families.numerics.jet import Value
from icselect.families.standard.location_scale import SCALE, LocationScale
from icselect.families.standard.normal import Normal
from icselect.fitting.estimates import boundaries, inference
from icselect.fitting.estimates.inference import Coefficient
from icselect.fitting.estimates.point import Point
from icselect.fitting.estimates.sandwich import Sandwich, block_products, sandwich
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood
from icselect.fitting.likelihood.pointwise import pointwise, scores
from icselect.fitting.likelihood.sums import SumsRequest
from icselect.fitting.newton.runs import End
from icselect.threads import single_threaded_blas

if TYPE_CHECKING:
    from icselect.data.partitions.rows import PartitionedRows
    from icselect.fitting.multistart.result import MultistartResult

Status = Literal["ok", "boundary", "failed"]
Errors = Literal["model", "robust"]
Summed = TypeVar("Summed")

# The solver's Hessian is from just before its last step, and right to some five digits. Up to this many rows
# a pass at the maximum itself costs next to nothing.
_REFINED_ROWS = 20_000
_SMALL_SAMPLE = 50  # observations for each coefficient, below which any regression with a spread gets t


@dataclass(frozen=True, eq=False)
class Estimate:
    family: Family
    observations: Observations
    status: Status
    loglik: float  # on the scale of the response as given; NaN if failed
    k: int
    n: int
    point: Point | None = None
    failure: str | None = None
    dispersed: bool = False  # whether the family took the `dispersion` terms
    multistart: MultistartResult | None = None  # for warm starts
    partitioned_rows: PartitionedRows | None = None  # all the rows, where `observations` is a sample
    errors: Errors | None = None  # by default, robust under a sampling design
    c_hat: float = 1.0  # the overdispersion that multiplies the model's variances

    @property
    def _point(self) -> Point:
        if self.point is None:
            raise Error(f"{self.family.name} could not be fitted: {self.failure}.")
        return self.point

    @property
    def model(self) -> Family:
        """The family that attains the supremum: this one, or its limit."""
        return self.family if self.point is None else self.point.layout.family

    @property
    def vector(self) -> Floats:
        return self._point.vector

    @property
    def limit(self) -> str | None:
        """At a boundary: the limiting family, or the terms or parameters that have no finite estimate."""
        if self.status != "boundary":
            return None
        return (
            self.model.name
            if self.model is not self.family
            else boundaries.name(self._point, self.observations)
        )

    @property
    def separated_terms(self) -> list[str]:
        """The terms whose coefficients have no finite estimate."""
        if self.point is None or self.point.end != End.EDGE:
            return []
        return boundaries.drifting_terms(self.point, self.observations)

    @property
    def reason(self) -> str | None:
        """Why the fit failed, or what its boundary is, as a phrase."""
        if self.status != "boundary":
            return self.failure
        return boundaries.describe(self.family, self._point, self.observations)

    @cached_property
    def information(self) -> Floats:
        """The observed information; zero for coefficients that are held."""
        point, rows = self._point, self.observations
        cheap = self.partitioned_rows is None and len(rows) <= _REFINED_ROWS
        if not cheap or point.end != End.MAXIMUM or point.layout.kernel.kink:
            return -point.hessian
        request = SumsRequest(point.layout, self.model.free, point.vector[None], np.zeros(1, dtype=np.intp))
        with single_threaded_blas():
            hessian = InMemoryLikelihood(rows).totals([request])[0].hessian[0]
        held = point.hessian.diagonal() == 0
        hessian[held], hessian[:, held] = 0.0, 0.0
        return -hessian if np.isfinite(hessian).all() else -point.hessian

    @cached_property
    def inverse_information(self) -> Floats:
        return inference.invert(self.information)

    def total(
        self,
        task: Callable[..., Summed],
        *others: Estimate,
        merge: Callable[[Summed, Summed], Summed] = operator.add,
    ) -> Summed:
        """A task summed over every block of the fitted rows. Rows in memory are one block.

        The task gets a block's number and observations, and then the same rows as the `others` encode them.
        """
        if self.partitioned_rows is None:
            return task(0, *(own.observations for own in (self, *others)))
        encodings = [own.partitioned_rows for own in others if own.partitioned_rows is not None]
        return self.partitioned_rows.total(task, *encodings, merge=merge)

    @property
    def robust(self) -> bool:
        """Whether the standard errors are the sandwich's."""
        return self.errors == "robust" or (self.errors is None and self.observations.cluster is not None)

    @cached_property
    def score_products(self) -> Floats:
        """Σ ssᵀ over the observations' scores s."""
        return self.total(partial(block_products, self._point, None))

    @cached_property
    def sandwich(self) -> Sandwich:
        return sandwich(
            self._point, self.inverse_information, self.observations, self.total, lambda: self.score_products
        )

    @property
    def least_squares(self) -> bool:
        """Whether it is a linear regression, of the response or its log, whose t and F are exact."""
        rows, layout = self.observations, self._point.layout
        averaged = isinstance(layout.kernel, Shifted) and rows.size is not None  # weighted least squares
        kernel = cast(Shifted, layout.kernel).kernel if averaged else layout.kernel
        normal = isinstance(kernel, LocationScale) and isinstance(kernel.standard, Normal)
        plain = all(part is None for part in (rows.upper, rows.truncated_below, rows.truncated_above))
        return normal and plain and SCALE in layout.family.free and SCALE not in layout.roles

    @property
    def residual_df(self) -> float:
        """n − p for a normal regression, and for a small sample under any other family whose spread is
        estimated. Otherwise infinite."""
        layout, p = self._point.layout, self._point.location_coefficients
        family = layout.family
        small = LOCATION in layout.roles and self.n < _SMALL_SAMPLE * p
        if family.kernel.discrete or family.spread not in family.free or self.n <= p:
            return math.inf
        return self.n - p if small or self._normal_regression else math.inf

    @property
    def _normal_regression(self) -> bool:
        return (
            self.least_squares
            and not self.model.kernel.logarithmic
            and self.n > self._point.location_coefficients
        )

    @property
    def error_df(self) -> float:
        """The degrees of freedom of its intervals and tests. Infinite for the normal approximation."""
        if self.robust:
            return self.sandwich.df
        if self._normal_regression or self.residual_df == math.inf:
            return self.residual_df
        # Other families keep the maximum's own errors, as other software reports them. An estimate over
        # such an error has a variance near n / (n − p − 2), as has Student's t on these degrees of freedom.
        return min(2 * self.n / (self._point.location_coefficients + 2), self.residual_df)

    def df_of(self, combinations: Floats) -> Floats:
        """The degrees of freedom of each row's combination of the coefficients."""
        if not self.robust or self.sandwich.influence is None:
            return np.full(len(combinations), float(self.error_df))
        variances = np.vecdot(combinations @ self.inverse_information, combinations)
        return self.sandwich.df_of((combinations / np.sqrt(np.maximum(variances, 1e-300))[:, None])[:, None])

    def sandwich_df(self, columns: Ints) -> float:
        """The sandwich's degrees of freedom for these coefficients together."""
        if self.sandwich.influence is None or not len(columns):
            return float(self.sandwich.df)
        contrasts = np.zeros((1, len(columns), len(self.vector)))
        contrasts[0][:, columns] = inference.whitening(self.inverse_information[np.ix_(columns, columns)]).T
        return float(self.sandwich.df_of(contrasts)[0])

    @cached_property
    def covariance(self) -> Floats:
        """Of `vector`."""
        if self.robust:
            return self.sandwich.covariance
        factor = np.full(len(self.vector), math.sqrt(self.c_hat))
        if self._normal_regression:  # the maximum divides the squared residuals by n, not n − p
            factor[self._point.layout.slots.get(LOCATION, slice(0))] *= math.sqrt(self.n / self.residual_df)
        if (factor == 1).all():
            return self.inverse_information
        return self.inverse_information * np.outer(factor, factor)

    def scores(self, rows: Observations) -> Floats:
        """(rows, coefficients): the gradient of each row's log-likelihood, before its weight."""
        return scores(self._point.layout, self.vector, rows)

    def parameters(self) -> list[Coefficient]:
        """The parameters that take no covariates."""
        if self.point is None:
            return []
        found = inference.parameters(self.point, self.covariance, self.df_of, self.observations)
        if self.robust or not self._normal_regression:
            return found
        spread = [own.name for own in self.model.parameters if own.predictor == SCALE]
        return [
            inference.normal_spread(own, self.n, self.residual_df) if own.name in spread else own
            for own in found
        ]

    def coefficients(self) -> list[Coefficient]:
        """The coefficients of the location, and of the dispersion and the zero part where there are any."""
        if self.point is None:
            return []
        return inference.coefficients(self.point, self.covariance, self.df_of, self.observations)

    def combinations(self) -> dict[tuple[str, str], Floats]:
        """By role and name, each coefficient as a combination of `vector`."""
        return {
            (role, name): row
            for names, role, rows in inference.coefficient_combinations(self._point, self.observations)
            for name, row in zip(names, rows, strict=True)
        }

    def pointwise(self, rows: Observations | None = None) -> Floats:
        """Each row's log-likelihood, before its weight."""
        return pointwise(self._point.layout, self.vector[None], self.observations if rows is None else rows)[
            0
        ]

    def distribution(self, rows: Observations | None = None, vectors: Floats | None = None) -> Distribution:
        """The ground-up distribution of each row; with `vectors` (R, P), of each row under each of them.

        A limit that is a distribution only inside the truncation window is conditioned on the widest one.
        """
        layout, rows = self._point.layout, self.observations if rows is None else rows
        eta = layout.predictors(self.vector[None] if vectors is None else vectors, rows)
        if vectors is None:
            eta = {name: _of_rows(value) for name, value in eta.items()}
        distribution = Distribution(layout.family, eta)
        if layout.family.ground_up:
            return distribution
        floor, ceiling = self.observations.truncated_below, self.observations.truncated_above
        return distribution.window(
            None if floor is None else floor.min(), None if ceiling is None else ceiling.max()
        )

    def without_effects(self, rows: Observations | None = None) -> Distribution:
        """Each row's distribution where any random effects are zero."""
        return Estimate.distribution(self, rows)

    def without_rows(self) -> Estimate:
        """Small enough to send to wherever the partitions are."""
        rows = self.observations if self.partitioned_rows is None else self.partitioned_rows.outline
        return replace(self, observations=rows, multistart=None, partitioned_rows=None)

    def at(self, vector: Floats) -> Estimate:
        """The same model at other coefficients, such as a draw from their sampling distribution."""
        return replace(self, point=replace(self._point, vector=vector), loglik=np.nan)


def _of_rows(value: Value) -> Value:
    return value if value.ndim == 1 else value[0, 0] if value.shape[1] == 1 else value[0]


FAILURES = {
    End.FLAT: "the data cannot tell its parameters apart",
    End.BEHIND: "the search did not reach a maximum that could be verified",
    End.STALLED: "the search did not reach a maximum that could be verified",
    End.UNBOUNDED: "the likelihood is unbounded: the density can collapse onto values that are all equal, "
    "or that the covariates fit exactly",
    End.INVALID: "some observations are impossible under it",
}
