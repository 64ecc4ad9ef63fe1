"""Binary, count and categorical models, whose `loglike` keeps every constant."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from icselect.adapters.from_statsmodels.glm import QUASI
from icselect.adapters.from_statsmodels.model_data import ModelData, converged, offset_of
from icselect.adapters.maximum import Maximum, Regressors, best_of, designs, local_maximum, refit
from icselect.adapters.refusals import Unrankable
from icselect.adapters.restatement import Restatement, is_whole
from icselect.arrays import Flags, Floats
from icselect.data.observations import Observations
from icselect.data.support import COUNTS, SUCCESSES

COUNT_MODELS = (
    "Poisson",
    "NegativeBinomial",
    "NegativeBinomialP",
    "GeneralizedPoisson",
    "ZeroInflatedPoisson",
    "ZeroInflatedNegativeBinomialP",
    "ZeroInflatedGeneralizedPoisson",
    "TruncatedLFPoisson",
    "TruncatedLFNegativeBinomialP",
    "TruncatedLFGeneralizedPoisson",
)
# By class, and by `loglike_method` or `parameterization`. The latter is p, but p − 1 in GeneralizedPoisson.
_OURS = {
    ("Poisson", None): "poisson",
    ("NegativeBinomial", "nb2"): "negbin",
    ("NegativeBinomial", "nb1"): "negbin1",
    ("NegativeBinomial", "geometric"): "geometric",
    ("NegativeBinomialP", 2): "negbin",
    ("NegativeBinomialP", 1): "negbin1",
    ("GeneralizedPoisson", 0): "generalized_poisson",
}
_ORDERED = {"logistic": "ordered_logit", "norm": "ordered_probit", "gumbel_l": "ordered_cloglog"}


def binary(restated: Restatement, result: Any, observed: ModelData) -> None:
    model = result.model
    restated.call(type(model).__name__.lower(), "")
    y, regressors = _whole(model, "successes"), observed.regressors(model)
    rows = Observations(SUCCESSES, y, offset=offset_of(model), designs=designs(location=regressors))
    restated.settle(model.loglike(result.params), refit(restated.label, rows), converged(result))
    restated.k = regressors.rank
    observed.observe(y, "mass")


def counts(restated: Restatement, result: Any, observed: ModelData) -> None:
    """A plain count model, or one that is zero-inflated or truncated."""
    model, params = result.model, result.params
    y, floor = _whole(model, "counts"), getattr(model, "truncation", -1)
    observed.keep(np.asarray(model.data.endog) > floor, f"that statsmodels dropped as not above {floor}")
    regressors = observed.regressors(model)
    zero = observed.regressors(model.model_infl) if hasattr(model, "model_infl") else None
    extras = len(params) - len(regressors.names) - (len(zero.names) if zero else 0)
    family = _family(restated, getattr(model, "model_main", model), params[-1] if extras else 0.0)
    if family is not None and zero is not None:
        family = f"zero_inflated_{family}" if model.inflation == "logit" else None
    restated.call(family if floor <= 0 else None, type(model).__name__)
    rows = Observations(
        COUNTS,
        y,
        truncated_below=np.zeros_like(y) if floor >= 0 else None,
        offset=offset_of(model),
        designs=designs(location=regressors, zero=zero),
    )
    attained = model.loglike(params)
    if restated.family is None:
        # Our nearest model shows whether the data are separated.
        refit("poisson" if zero is None else "zero_inflated_poisson", rows)
        maximum = maximise(model, params, zero, regressors, extras)
    else:
        maximum = refit(restated.family, rows)
        maximum = maximum if regressors.aliased else best_of(maximum, attained)
    restated.settle(attained, maximum, converged(result))
    restated.k = regressors.rank + (zero.rank if zero else 0) + extras
    observed.observe(y, "mass", floor=floor if floor >= 0 else None)
    _note_k(restated, result)


def _family(restated: Restatement, base: Any, alpha: float) -> str | None:
    kind = type(base).__name__
    if alpha < 0 and kind != "GeneralizedPoisson":
        raise Unrankable(f"it did not converge to a distribution: its alpha is negative ({alpha:.3g}).")
    if alpha < 0:
        restated.trust("a generalised Poisson with a negative alpha sums only roughly to 1, which is ignored")
        return None
    return _OURS.get((kind, getattr(base, "loglike_method", getattr(base, "parameterization", None))))


def hurdle(restated: Restatement, result: Any, observed: ModelData) -> None:
    """Two fits that share no parameter. The zero part is a count censored at 1, where ours is a logit."""
    model, params = result.model, result.params
    y, regressors = _whole(model, "counts"), observed.regressors(model)
    positive, width = y > 0, len(regressors.names)
    above = Regressors(regressors.matrix[positive], regressors.names)
    restated.leave_out(
        f"{name} in the count part" for name in above.aliased if name not in regressors.aliased
    )
    split = len(result.results_zero.params)
    extras = split - width, len(params) - split - width
    family = _family(restated, model.model2.model_main, params[-1] if extras[1] else 0.0)
    restated.call(None, f"hurdle {family or 'NegativeBinomialP'}")
    # A Poisson count is positive with the chance that the complementary log-log link gives.
    first = refit(
        "cloglog", Observations(SUCCESSES, positive.astype(float), designs=designs(location=regressors))
    )
    if extras[0]:
        first = maximise(model.model1, params[:split], None, regressors, extras[0])
    rows = Observations(COUNTS, y[positive], truncated_below=0 * y[positive], designs=designs(location=above))
    second = refit(family or "poisson", rows)
    if family is None:
        second = maximise(model.model2, params[split:], None, above, extras[1])
    edge = second if second.reason else first
    restated.settle(
        model.loglike(params), replace(edge, loglik=first.loglik + second.loglik), converged(result)
    )
    restated.k = regressors.rank + above.rank + sum(extras)
    observed.observe(y, "mass")
    _note_k(restated, result)


def multinomial(restated: Restatement, result: Any, observed: ModelData) -> None:
    model, params = result.model, result.params.ravel(order="F")
    restated.family, restated.label = "multinomial", "multinomial logit"
    y, regressors = np.asarray(model.endog, dtype=float), observed.regressors(model)
    for level in range(model.J):  # a term that sets one category apart from the rest separates the whole
        _require_overlap(y == level, regressors)
    directions = np.kron(np.eye(model.J - 1), regressors.directions()).astype(float)
    restated.settle(
        model.loglike(params), local_maximum(model.loglike, params, directions)[0], converged(result)
    )
    restated.k = regressors.rank * (model.J - 1)
    observed.observe_categories(y, [model._ynames_map[code] for code in range(model.J)])
    _note_k(restated, result)


def ordered(restated: Restatement, result: Any, observed: ModelData) -> None:
    """It has the rank and the separation of one binary model for all its splits, each with a threshold."""
    model, splits = result.model, result.model.k_levels - 1
    restated.family, restated.label = _ORDERED.get(model.distr.name), f"ordered {model.distr.name}"
    y, regressors = np.asarray(model.endog, dtype=float), observed.regressors(model)
    thresholds = np.repeat(np.eye(splits), len(y), axis=0)
    stacked = Regressors(
        np.hstack([thresholds, np.tile(regressors.matrix, (splits, 1))]),
        [*(f"threshold {j + 1}" for j in range(splits)), *regressors.names],
    )
    _require_overlap((y > np.arange(splits)[:, None]).ravel(), stacked)
    maximum = maximise(model, result.params, None, regressors, splits)
    restated.settle(model.loglike(result.params), maximum, converged(result))
    restated.k = stacked.rank
    observed.observe_categories(y, list(model.labels))
    _note_k(restated, result)


def _require_overlap(successes: Flags, regressors: Regressors) -> None:
    refit("logit", Observations(SUCCESSES, successes.astype(float), designs=designs(location=regressors)))


def _whole(model: Any, what: str) -> Floats:
    y = np.asarray(model.endog, dtype=float)
    if not is_whole(y):
        raise Unrankable(f"its response is not whole {what}, {QUASI}")
    return np.round(y)


def maximise(
    model: Any, params: Floats, first: Regressors | None, second: Regressors, extras: int
) -> Maximum:
    """Over the coefficients of one design or two, and then some further parameters."""
    from scipy.linalg import block_diag

    blocks = [own.directions() for own in (first, second) if own is not None]
    return local_maximum(model.loglike, params, block_diag(*blocks, np.eye(extras)))[0]


def _note_k(restated: Restatement, result: Any) -> None:
    theirs = (result.aic + 2 * result.llf) / 2
    if abs(theirs - restated.k) > 0.5:
        restated.notes.append(f"k is {restated.k}, where the AIC of statsmodels counts {theirs:.0f}")
