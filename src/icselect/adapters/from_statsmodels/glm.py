"""Least squares and generalised linear models, with the dispersion at its maximum and counted in k."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import betaln, gammaln, xlog1py, xlogy

from icselect.adapters.from_statsmodels.model_data import ModelData, converged, offset_of
from icselect.adapters.maximum import Maximum, Regressors, designs, is_constant, local_maximum, refit
from icselect.adapters.refusals import VISIBLE, Unrankable
from icselect.adapters.restatement import Restatement, frequencies, is_whole, looks_chosen
from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.data.rows.responses import unless_all
from icselect.data.support import COUNTS, SUCCESSES
from icselect.families.counts.base import SPREAD
from icselect.families.kernels.kernel import LOCATION
from icselect.families.semicontinuous.tweedie import POWER, Tweedie, power_level

QUASI = "so it has only a quasi-likelihood, for which the criteria do not hold."
_EXACT = 1e-13  # residuals this small beside the response are rounding error
_OURS = {
    ("Gaussian", "Identity"): "normal",
    ("Gamma", "Log"): "gamma",
    ("Poisson", "Log"): "poisson",
    ("NegativeBinomial", "Log"): "negbin",
    ("Binomial", "Logit"): "logit",
    ("Binomial", "Probit"): "probit",
    ("Binomial", "CLogLog"): "cloglog",
}
_LINKS = {link.lower(): link for _, link in _OURS}  # statsmodels also has them in lower case


def least_squares(restated: Restatement, result: Any, observed: ModelData) -> None:
    """OLS, WLS and GLS, whose weights and covariance are known up to one estimated variance."""
    model = result.model
    restated.call("normal", "")
    log_determinant, sigma = 0.0, getattr(model, "sigma", None)
    precision = np.broadcast_to(
        np.asarray(getattr(model, "weights", 1.0), dtype=float), model.endog.shape[:1]
    )
    if model.endog.ndim > 1:
        raise Unrankable("it has several responses. Fit them one at a time.")
    observed.keep(precision != 0, "of weight 0")
    rows = observed.kept
    if sigma is not None:
        log_determinant = np.linalg.slogdet(sigma)[1] if sigma.ndim == 2 else np.log(sigma).sum()
        restated.call(None, "GLS")
        restated.trust("the covariance given to GLS counts as known: if it was estimated, k is short")
    elif np.ptp(precision[rows]) > 0 or precision[rows][0] != 1:
        log_determinant = -np.log(precision[rows]).sum()
        restated.call(None, "WLS")
        restated.notes.append("its weights are known precisions, not frequencies, so n is its rows")
    regressors = observed.regressors(model, rows)
    y, whitened = np.asarray(model.wendog[rows], dtype=float), model.wexog[rows]
    own = y - whitened @ result.params
    if not np.isfinite(own).all():
        raise Unrankable("its response holds missing or infinite values. Fit it with missing='drop'.")
    # The last entry of the triangle is the length of what the columns cannot explain.
    triangle = np.asarray(np.linalg.qr(np.column_stack([whitened[:, regressors.kept], own]), mode="r"))
    least = triangle[regressors.rank :, -1]
    _require_residuals(least, y)

    def loglik(residuals: Floats) -> float:
        variance = residuals @ residuals / len(y)
        return float(-len(y) / 2 * (np.log(2 * np.pi * variance) + 1) - log_determinant / 2)

    restated.settle(loglik(own), Maximum(loglik(least)))
    restated.k = regressors.rank + 1
    restated.notes.append("k counts the variance, which statsmodels leaves out")
    observed.observe(np.asarray(model.endog[rows], dtype=float), "density")


def _require_residuals(residuals: Floats, y: Floats) -> None:
    if np.linalg.norm(residuals) <= _EXACT * np.linalg.norm(y):
        raise Unrankable("it fits the response exactly, so its likelihood is unbounded.")


@dataclass(frozen=True)
class _Glm:
    """A fit on its rows of positive weight."""

    result: Any
    family: Any
    regressors: Regressors
    y: Floats
    offset: Floats
    frequency: Floats
    precision: Floats  # `var_weights`: the response is the mean of this many values
    trials: Floats

    def mean(self, coefficients: Floats) -> Floats:
        return self.family.link.inverse(self.regressors.matrix @ coefficients + self.offset)

    def observations(self, support: Any, offset: Floats | float = 0.0) -> Observations:
        return Observations(
            support,
            self.y,
            weights=unless_all(self.frequency, 1),
            offset=unless_all(self.offset + offset, 0),
            size=unless_all(self.trials, 1),
            designs=designs(location=self.regressors),
        )

    def maximise(self, loglik: Any, *extras: float) -> Maximum:
        """Over the coefficients, and any further parameters, which `loglik` takes after the mean."""
        from scipy.linalg import block_diag

        p = len(self.result.params)
        start = np.append(self.result.params, extras)
        directions = block_diag(self.regressors.directions(), np.eye(len(extras)))
        return local_maximum(lambda at: loglik(self.mean(at[:p]), *at[p:]), start, directions)[0]


def generalised(restated: Restatement, result: Any, observed: ModelData) -> None:
    model = result.model
    family, link = type(model.family).__name__, type(model.family.link).__name__
    link = _LINKS.get(link, link)
    restated.call(_OURS.get((family, link)), f"{family} GLM with {link} link")
    restate = _FAMILIES.get(family)
    if restate is None or not type(model.family).__module__.startswith("statsmodels."):
        raise Unrankable(f"the likelihood of the family {family} is not known here.")
    frequency, precision = (np.asarray(w, dtype=float) for w in (model.freq_weights, model.var_weights))
    observed.keep(frequency * precision != 0, "of weight 0")
    rows, offset = observed.kept, offset_of(model)
    y = np.asarray(model.endog, dtype=float)[rows]
    fit = _Glm(
        result,
        copy.copy(model.family),
        observed.regressors(model, rows),
        y,
        np.zeros_like(y) if offset is None else offset[rows],
        frequency[rows],
        precision[rows],
        np.asarray(model.n_trials, dtype=float)[rows],
    )
    restated.k = fit.regressors.rank
    restate(restated, fit, observed)
    assert restated.fingerprint is not None
    if restated.fingerprint.n != len(y):
        restated.notes.append(f"n is {restated.fingerprint.n:,}, the observations that its rows stand for")


def _dispersed(restated: Restatement, fit: _Glm, observed: ModelData) -> None:
    """Gaussian, gamma, inverse Gaussian and Tweedie, whose reported likelihood is at a plug-in dispersion."""
    family, result, frequency = fit.family, fit.result, frequencies(fit.frequency)
    kind = type(family).__name__
    tweedie = kind == "Tweedie"
    if tweedie and (family.eql or not 1 < family.var_power <= 2):
        raise Unrankable(f"it has eql=True, or a variance power outside (1, 2], {QUASI}")
    mean = fit.mean(result.params)
    if kind != "Gaussian" and (fit.y < 0 if tweedie else fit.y <= 0).any():
        raise Unrankable("some of its responses are zero or negative, where its family has no density.")
    if kind != "Gaussian" and (mean <= 0).any():
        raise Unrankable(
            "it did not converge to a distribution: some fitted means are negative. Use a log link."
        )
    _require_residuals(fit.y - mean, fit.y)
    fixed = _scale_is_fixed(result)
    attained, maximum = _over_dispersion(replace(fit, frequency=frequency), mean, fixed)
    if fixed:
        restated.call(None, f"{restated.label} with scale {result.scale:g}")
        restated.notes.append("its scale was fixed, and is not counted in k")
    else:
        restated.k += 1
        restated.notes.append("k counts the dispersion, which statsmodels leaves out")
        if abs(result.llf - attained) > VISIBLE:
            restated.notes.append(
                f"its log-likelihood is {attained:.3f} at the best dispersion, not {result.llf:.3f} at a "
                "plug-in estimate"
            )
    restated.settle(attained, maximum, converged(result))
    if tweedie and (fit.y == 0).any():
        _observe_totals(restated, replace(fit, frequency=frequency), observed)
    else:
        if (fit.precision != 1).any():
            restated.notes.append("its var_weights are known precisions, and do not add to n")
        observed.observe(fit.y, "density", frequency)
    if tweedie:
        restated.label = f"Tweedie({family.var_power:g}) GLM"
        restated.trust("a Tweedie power counts as fixed: if it was estimated, k is one short")


def _observe_totals(restated: Restatement, fit: _Glm, observed: ModelData) -> None:
    """A Tweedie for rates, weighted by their exposure, is one for the totals but for a Jacobian."""
    if (fit.precision != 1).any():
        jacobian = -float(fit.frequency @ np.where(fit.y > 0, np.log(fit.precision), 0.0))
        restated.loglik += jacobian
        restated.notes.append(
            "its weighted rates were read as totals, with the weights as exposure, which adds "
            f"{jacobian:+.3f} to its log-likelihood"
        )
    observed.observe(fit.y * fit.precision, "mixed", fit.frequency)


def _scale_is_fixed(result: Any) -> bool:
    """Judged from the result alone, since its model remembers only the scale of the latest fit."""
    if not looks_chosen(result.scale):
        return False
    estimates = np.array([result.pearson_chi2, result.deviance]) / result.df_resid
    return not np.isclose(estimates, result.scale, rtol=1e-8, atol=0).any()


def _over_dispersion(fit: _Glm, mean: Floats, fixed: bool) -> tuple[float, Maximum]:
    """The log-likelihood at the fit's own means, and its maximum. Each is at its best scale, unless `fixed`.

    The means enter only through the deviance, so the coefficients are maximised without the
    density, which for a Tweedie family is a long series.
    """
    family, kind = fit.family, type(fit.family).__name__
    if kind == "Gamma":
        family = _UnclippedGamma
    elif kind == "Tweedie" and family.var_power < 2:
        family = _SummedTweedie(family)
    precision = fit.precision[0] if is_constant(fit.precision) else fit.precision  # one gamma function, not n

    def loglik(log_scale: float) -> float:
        return float(fit.frequency @ family.loglike_obs(fit.y, mean, precision, np.exp(log_scale)))

    def over_scale(start: float, drop: float) -> tuple[Maximum, float]:
        """With the deviance lower by `drop`."""
        found, place = local_maximum(
            lambda at: loglik(at[0]) + drop / 2 / np.exp(at[0]), np.array([start]), np.eye(1)
        )
        return found, place[0]

    plug_in = np.log(fit.result.scale)
    own, log_scale = (Maximum(loglik(plug_in)), plug_in) if fixed else over_scale(plug_in, 0)
    deviance = partial(family.deviance, fit.y, var_weights=precision, freq_weights=fit.frequency)
    before, scale = deviance(mean), np.exp(log_scale)
    gain = fit.maximise(lambda other: (before - deviance(other)) / 2 / scale)
    # A smaller gain moves the best scale too little to matter: by about gain² / n in the log-likelihood.
    moved = not fixed and gain.loglik > VISIBLE
    best = over_scale(log_scale, 2 * scale * gain.loglik)[0].loglik if moved else own.loglik + gain.loglik
    return own.loglik, replace(gain if gain.reason else own, loglik=best)


class _SummedTweedie:
    """With our density, since the Wright function that statsmodels uses is slow, and overflows."""

    def __init__(self, family: Any) -> None:
        self.deviance, self._power = family.deviance, power_level(family.var_power)

    @np.errstate(all="ignore")
    def loglike_obs(self, y: Floats, mean: Floats, precision: Floats, scale: float) -> Floats:
        eta = {LOCATION: np.log(mean), SPREAD: np.log(scale / precision), POWER: self._power}
        return Tweedie().log_density(y, eta).value


class _UnclippedGamma:
    """statsmodels clips y / mean from below, which flatters tiny responses and negative means."""

    @staticmethod
    def loglike_obs(y: Floats, mean: Floats, precision: Floats, scale: float) -> Floats:
        shape, ratio = precision / scale, y / mean
        return shape * (np.log(shape * ratio) - ratio) - gammaln(shape) - np.log(y)

    @staticmethod
    def deviance(y: Floats, mean: Floats, var_weights: Floats, freq_weights: Floats) -> float:
        ratio = y / mean
        return float(2 * (freq_weights @ (var_weights * (ratio - 1 - np.log(ratio)))))


def _as_totals(fit: _Glm, counts: Floats, what: str) -> tuple[Floats, Floats, Floats]:
    """Weighted rates or shares as whole totals, what each is out of, and the frequencies that remain."""
    if fit.result.scale != 1:
        raise Unrankable(f"its scale is {fit.result.scale:.4g}, not 1, {QUASI}")
    size, frequency = fit.precision, fit.frequency
    if not (is_whole(counts * size) and is_whole(frequency)) and is_whole(counts * size * frequency):
        size, frequency = size * frequency, np.ones_like(size)
    if not is_whole(counts * size):
        raise Unrankable(f"its response does not amount to whole {what}, {QUASI}")
    return np.round(counts * size), size, frequencies(frequency)


def _poisson(restated: Restatement, fit: _Glm, observed: ModelData) -> None:
    counts, exposure, frequency = _as_totals(fit, fit.y, "counts")
    if (exposure != 1).any():
        restated.notes.append("its weighted rates were read as counts, with the weights as exposure")
    fit = replace(fit, y=counts, frequency=frequency)

    def loglik(mean: Floats) -> float:
        return float(frequency @ fit.family.loglike_obs(counts, mean * exposure))

    maximum = _maximum(restated, fit, loglik, "poisson", fit.observations(COUNTS, np.log(exposure)))
    restated.settle(loglik(fit.mean(fit.result.params)), maximum, converged(fit.result))
    observed.observe(counts, "mass", frequency)


def _binomial(restated: Restatement, fit: _Glm, observed: ModelData) -> None:
    if np.isin(fit.y, (0, 1)).all() and (fit.trials == 1).all():  # weights on single outcomes repeat them
        fit = replace(fit, frequency=frequencies(fit.frequency * fit.precision), precision=fit.trials)
    y, size, frequency = _as_totals(fit, fit.y * fit.trials, "successes")
    if not is_whole(trials := size * fit.trials):
        raise Unrankable(f"its numbers of trials are not whole, {QUASI}")
    if (size != 1).any():
        restated.notes.append("its weighted shares were read as successes, with the weights as trials")
    trials = np.round(trials)
    fit = replace(fit, y=y, frequency=frequency, trials=trials)
    log_choose = -np.log1p(trials) - betaln(y + 1, trials - y + 1)

    def loglik(chance: Floats) -> float:
        return float(frequency @ (log_choose + xlogy(y, chance) + xlog1py(trials - y, -chance)))

    maximum = _maximum(restated, fit, loglik, "logit", fit.observations(SUCCESSES))
    restated.settle(loglik(fit.mean(fit.result.params)), maximum, converged(fit.result))
    observed.observe_successes(y, frequency, trials)


def _maximum(restated: Restatement, fit: _Glm, loglik: Any, usual: str, rows: Observations) -> Maximum:
    """Under a link that is not ours, the `usual` one still shows whether the data are separated."""
    maximum = refit(restated.family or usual, rows)
    return maximum if restated.family else fit.maximise(loglik)


def _negative_binomial(restated: Restatement, fit: _Glm, observed: ModelData) -> None:
    """GLM holds alpha fixed, though it is often an estimate from an earlier fit to the same rows."""
    counts, size, frequency = _as_totals(fit, fit.y, "counts")
    if (size != 1).any():
        raise Unrankable(f"it is fitted to weighted rates, {QUASI} Fit the counts, with `exposure`.")
    fit, alpha = replace(fit, frequency=frequency), float(fit.family.alpha)

    def loglik(mean: Floats, log_alpha: float = np.log(alpha)) -> float:
        fit.family.alpha = np.exp(log_alpha)
        return float(frequency @ fit.family.loglike_obs(counts, mean))

    rows = fit.observations(COUNTS)
    refit("poisson", rows)  # for separation
    restated.settle(loglik(fit.mean(fit.result.params)), fit.maximise(loglik), converged(fit.result))
    if looks_chosen(alpha) or looks_chosen(1 / alpha):
        geometric = restated.family is not None and alpha == 1
        restated.call("geometric" if geometric else None, f"{restated.label} with alpha {alpha:.3g}")
        restated.notes.append(f"its alpha of {alpha:.3g} is taken as fixed, and is not counted in k")
    else:
        maximum = refit("negbin", rows) if restated.family else fit.maximise(loglik, np.log(alpha))
        restated.notes.append(f"its alpha of {alpha:.4g} is taken as an estimate, and is counted in k")
        if maximum.loglik - restated.loglik > VISIBLE:
            restated.notes.append(
                f"its log-likelihood is {maximum.loglik:.3f} at the best alpha, not {restated.loglik:.3f}"
            )
        restated.loglik, restated.limit, restated.reason = maximum.loglik, maximum.limit, maximum.reason
        restated.k += 1
    observed.observe(counts, "mass", frequency)


_FAMILIES = {
    **dict.fromkeys(("Gaussian", "Gamma", "InverseGaussian", "Tweedie"), _dispersed),
    "Poisson": _poisson,
    "Binomial": _binomial,
    "NegativeBinomial": _negative_binomial,
}
