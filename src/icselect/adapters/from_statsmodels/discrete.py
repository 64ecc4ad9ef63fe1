"""Binary, count and categorical models, whose `loglike` keeps every constant."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from icselect.adapters.account import Account, Refusal, is_whole
from icselect.adapters.from_statsmodels.glm import QUASI
from icselect.adapters.from_statsmodels.source import Source, converged, offset_of
from icselect.adapters.maximum import Maximum, Regressors, best_of, designs, local_maximum, refit
from icselect.arrays import Flags, Floats
from icselect.data.observations import Observations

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


def binary(account: Account, result: Any, source: Source) -> None:
    model = result.model
    account.call(type(model).__name__.lower(), "")
    y, regressors = _whole(model, "successes"), source.regressors(model)
    rows = Observations("binary", y, offset=offset_of(model), designs=designs(location=regressors))
    account.settle(model.loglike(result.params), refit(account.label, rows), converged(result))
    account.k = regressors.rank
    source.observe(y, "mass")


def counts(account: Account, result: Any, source: Source) -> None:
    """A plain count model, or one that is zero-inflated or truncated."""
    model, params = result.model, result.params
    y, floor = _whole(model, "counts"), getattr(model, "truncation", -1)
    source.keep(np.asarray(model.data.endog) > floor, f"that statsmodels dropped as not above {floor}")
    regressors = source.regressors(model)
    zero = source.regressors(model.model_infl) if hasattr(model, "model_infl") else None
    extras = len(params) - len(regressors.names) - (len(zero.names) if zero else 0)
    family = _family(account, getattr(model, "model_main", model), params[-1] if extras else 0.0)
    if family is not None and zero is not None:
        family = f"zero_inflated_{family}" if model.inflation == "logit" else None
    account.call(family if floor <= 0 else None, type(model).__name__)
    rows = Observations(
        "counts",
        y,
        floor=np.zeros_like(y) if floor >= 0 else None,
        offset=offset_of(model),
        designs=designs(location=regressors, zero=zero),
    )
    attained = model.loglike(params)
    if account.family is None:
        # Our nearest model shows whether the data are separated.
        refit("poisson" if zero is None else "zero_inflated_poisson", rows)
        maximum = _maximise(model, params, zero, regressors, extras)
    else:
        maximum = refit(account.family, rows)
        maximum = maximum if regressors.aliased else best_of(maximum, attained)
    account.settle(attained, maximum, converged(result))
    account.k = regressors.rank + (zero.rank if zero else 0) + extras
    source.observe(y, "mass", floor=floor if floor >= 0 else None)
    _note_k(account, result)


def _family(account: Account, base: Any, alpha: float) -> str | None:
    kind = type(base).__name__
    if alpha < 0 and kind != "GeneralizedPoisson":
        raise Refusal(f"it did not converge to a distribution: its alpha is negative ({alpha:.3g}).")
    if alpha < 0:
        account.trust("a generalised Poisson with a negative alpha sums only roughly to 1, which is ignored")
        return None
    return _OURS.get((kind, getattr(base, "loglike_method", getattr(base, "parameterization", None))))


def hurdle(account: Account, result: Any, source: Source) -> None:
    """Two fits that share no parameter. The zero part is a count censored at 1, where ours is a logit."""
    model, params = result.model, result.params
    y, regressors = _whole(model, "counts"), source.regressors(model)
    positive, width = y > 0, len(regressors.names)
    above = Regressors(regressors.matrix[positive], regressors.names)
    account.leave_out(f"{name} in the count part" for name in above.aliased if name not in regressors.aliased)
    split = len(result.results_zero.params)
    extras = split - width, len(params) - split - width
    family = _family(account, model.model2.model_main, params[-1] if extras[1] else 0.0)
    account.call(None, f"hurdle {family or 'NegativeBinomialP'}")
    # A Poisson count is positive with the chance that the complementary log-log link gives.
    first = refit(
        "cloglog", Observations("binary", positive.astype(float), designs=designs(location=regressors))
    )
    if extras[0]:
        first = _maximise(model.model1, params[:split], None, regressors, extras[0])
    rows = Observations("counts", y[positive], floor=0 * y[positive], designs=designs(location=above))
    second = refit(family or "poisson", rows)
    if family is None:
        second = _maximise(model.model2, params[split:], None, above, extras[1])
    edge = second if second.reason else first
    account.settle(
        model.loglike(params), replace(edge, loglik=first.loglik + second.loglik), converged(result)
    )
    account.k = regressors.rank + above.rank + sum(extras)
    source.observe(y, "mass")
    _note_k(account, result)


def multinomial(account: Account, result: Any, source: Source) -> None:
    """The response is fingerprinted by its codes 0, 1, 2, ..."""
    model, params = result.model, result.params.ravel(order="F")
    account.label = "multinomial logit"
    y, regressors = np.asarray(model.endog, dtype=float), source.regressors(model)
    for level in range(model.J):  # a term that sets one category apart from the rest separates the whole
        _require_overlap(y == level, regressors)
    directions = np.kron(np.eye(model.J - 1), regressors.directions()).astype(float)
    account.settle(
        model.loglike(params), local_maximum(model.loglike, params, directions)[0], converged(result)
    )
    account.k = regressors.rank * (model.J - 1)
    source.observe(y, "mass")
    _note_k(account, result)


def ordered(account: Account, result: Any, source: Source) -> None:
    """It has the rank and the separation of one binary model for all its splits, each with a threshold."""
    model, splits = result.model, result.model.k_levels - 1
    account.label = f"ordered {model.distr.name}"
    y, regressors = np.asarray(model.endog, dtype=float), source.regressors(model)
    thresholds = np.repeat(np.eye(splits), len(y), axis=0)
    stacked = Regressors(
        np.hstack([thresholds, np.tile(regressors.matrix, (splits, 1))]),
        [*(f"threshold {j + 1}" for j in range(splits)), *regressors.names],
    )
    _require_overlap((y > np.arange(splits)[:, None]).ravel(), stacked)
    maximum = _maximise(model, result.params, None, regressors, splits)
    account.settle(model.loglike(result.params), maximum, converged(result))
    account.k = stacked.rank
    source.observe(y, "mass")
    _note_k(account, result)


def _require_overlap(successes: Flags, regressors: Regressors) -> None:
    refit("logit", Observations("binary", successes.astype(float), designs=designs(location=regressors)))


def _whole(model: Any, what: str) -> Floats:
    y = np.asarray(model.endog, dtype=float)
    if not is_whole(y):
        raise Refusal(f"its response is not whole {what}, {QUASI}")
    return np.round(y)


def _maximise(model: Any, params: Floats, zero: Regressors | None, mean: Regressors, extras: int) -> Maximum:
    from scipy.linalg import block_diag

    blocks = [own.directions() for own in (zero, mean) if own is not None]
    return local_maximum(model.loglike, params, block_diag(*blocks, np.eye(extras)))[0]


def _note_k(account: Account, result: Any) -> None:
    theirs = (result.aic + 2 * result.llf) / 2
    if abs(theirs - account.k) > 0.5:
        account.notes.append(f"k is {account.k}, where the AIC of statsmodels counts {theirs:.0f}")
