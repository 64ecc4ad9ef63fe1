"""The fit that a rating table starts from, where the leader cannot serve as it is."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from icselect import fitting
from icselect.analyses.relativities.means import has_two_parts
from icselect.analyses.relativities.total import miss_of
from icselect.arrays import Floats
from icselect.data.formulas.encoding import learn_encoding
from icselect.data.request import LOG_EXPOSURE
from icselect.data.support import POSITIVE, TOTALS
from icselect.errors import InputError
from icselect.families import builtin
from icselect.ranking.fits.effects.covariates import fitted_frame
from icselect.ranking.fits.fit import Fit

if TYPE_CHECKING:
    from icselect.data.formulas.parsing import Term
    from icselect.data.model import Model
    from icselect.data.observations import Observations
    from icselect.ranking.candidates import Candidates

_ROUNDING = 1e-12  # of a usual value: what undoing log(y + c) may leave of a zero


@dataclass(frozen=True, eq=False)
class QuasiEstimate(fitting.Estimate):
    """It maximises no likelihood, and brings its own errors."""

    variances: Floats = field(default_factory=lambda: np.empty((0, 0)))
    df: float = np.inf

    @cached_property
    def covariance(self) -> Floats:
        return self.variances

    @property
    def error_df(self) -> float:
        return self.df


def rated_fit(candidates: Candidates) -> Fit:
    """The leader, with every term that moves its mean. Under random effects it may be of another family."""
    best = candidates.best
    if not best.has_rows or best.status == "failed":
        return best
    if has_two_parts(best):
        return by_mean_family(candidates, best) if best.has_effects else with_every_term(best)
    if best.has_effects and best.model.transform is None and is_multiplied(best) and miss_of(best):
        with suppress(InputError):  # the leader's table then says that it does not balance
            return balanced_with_effects(candidates, best)
    return best


def is_multiplied(fit: Fit) -> bool:
    """Whether it is of counts, amounts or totals, for which a mean can be a product of factors."""
    rows = fit.estimate.observations
    has_trials = rows.support.of_counts and rows.size is not None
    return (rows.support.takes_exposure or rows.support.of_amounts) and not has_trials


def balanced_with_effects(candidates: Candidates, leader: Fit) -> Fit:
    fit = by_mean_family(candidates, untransformed(leader))
    if (miss := miss_of(fit)) is not None:
        raise InputError(f"Nor does the {fit.family} with the same terms and effects balance: {miss}.")
    # The ranking found its spread wrong. Only the groups of one factor give a sandwich.
    if fit.estimate.errors is None:
        with suppress(InputError):
            return fit.with_errors("robust")
    return fit


def by_mean_family(candidates: Candidates, leader: Fit) -> Fit:
    """The same terms and random effects, under a family whose terms act on the mean itself.

    A score alone would give the groups no credibility.
    """
    fit = with_every_term(leader)
    rows = fit.estimate.observations
    family = _mean_family(rows)
    for name in candidates:
        if (own := candidates[name]).has_rows and own.model is fit.model and _is_plain(own, family):
            return own
    rows = replace(rows, designs={role: own for role, own in rows.designs.items() if role == "location"})
    (estimate,) = fitting.fit(rows, [builtin.family(family)])
    if estimate.status == "failed":
        raise InputError(
            f"The {family} with the terms of {leader.name} could not be fitted: {estimate.reason}"
        )
    return Fit.of(family, estimate, fit.dataset, fit.model).with_errors(candidates.best.estimate.errors)


def _mean_family(rows: Observations) -> str:
    if rows.support.of_shares:  # unlike the others, it is consistent for the mean only where it is true
        return "ordered_beta" if np.isin(rows.y, rows.support.atoms).any() else "beta"
    return "poisson" if rows.support.of_counts else "tweedie" if rows.support.of_totals else "gamma"


def with_every_term(fit: Fit) -> Fit:
    return _with_terms(fit, terms) if (terms := _other_terms(fit)) else fit


def untransformed(fit: Fit) -> Fit:
    """For a model of log(y) or the like: the rows of y itself, whose mean the same terms are to multiply."""
    transform, rows = fit.model.transform, fit.estimate.observations
    if transform is None:
        return fit
    y = transform.inverse(rows.y)
    y = np.where(np.abs(y) < _ROUNDING * np.median(np.abs(y)), 0.0, y)
    if y.min() < 0 or fit.estimate.partitioned_rows is not None:
        raise InputError("For a mean that does, fit the response itself by the gamma, or else by the normal.")
    rows = replace(rows, support=POSITIVE if y.min() > 0 else TOTALS, y=y, log_jacobian=None)
    return _restated(fit, replace(fit.model, observations=rows, transform=None))


def _is_plain(fit: Fit, family: str) -> bool:
    return fit.family == family and fit.status != "failed" and not fit.estimate.dispersed


def _other_terms(fit: Fit) -> list[Term]:
    """Those of `zero` and `dispersion` that read a covariate which the formula lacks, other than exposure."""
    sides = {role: encoding.side for role, encoding in fit.model.encoder.roles.items()}
    location = sides.pop("location")
    known = {own.name for own in (*location.covariates, LOG_EXPOSURE)}
    known.add(fit.dataset.request.columns.get("exposure", "exposure"))
    terms = dict.fromkeys(term for side in sides.values() for term in side.terms)
    return [term for term in terms if any(own.name not in known for part in term for own in part.variables)]


def _with_terms(fit: Fit, terms: list[Term]) -> Fit:
    if fit.estimate.partitioned_rows is not None:
        raise InputError(
            f"On a partitioned table, a mean that balances has only the formula's terms. Put the covariates "
            f"of the `zero` and `dispersion` of {fit.name} in the formula too."
        )
    encoder, rows = fit.model.encoder, fit.estimate.observations
    side = encoder.roles["location"].side
    frame = replace(fitted_frame(fit), weights=rows.frequencies)
    encoding, design = learn_encoding(replace(side, terms=(*side.terms, *terms)), frame)
    assert design is not None
    rows = replace(rows, designs={"location": design})
    model = replace(fit.model, observations=rows, encoder=replace(encoder, roles={"location": encoding}))
    return _restated(fit, model)


def _restated(fit: Fit, model: Model) -> Fit:
    """Its estimate only carries the model's rows and the degrees of freedom: the table fits the rest."""
    own = fit.estimate
    carrier = QuasiEstimate(
        own.family, model.observations, "ok", np.nan, own.k, own.n, own.point, df=fit.error_df
    )
    return Fit.of(fit.name, carrier, fit.dataset, model)
