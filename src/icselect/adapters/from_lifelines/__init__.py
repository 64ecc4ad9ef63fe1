"""lifelines' parametric models. Late entry is left truncation, and weights are frequencies."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from icselect.adapters.from_lifelines.likelihood import by_part, regression_loglik, univariate_loglik
from icselect.adapters.maximum import Regressors, designs, higher_of, local_maximum, refit
from icselect.adapters.refusals import PARTIAL, PENALISED, VISIBLE, Unrankable
from icselect.adapters.restatement import SHORTFALL, Restatement, frequencies
from icselect.arrays import Floats
from icselect.data.fingerprint import fingerprint
from icselect.data.formulas.expressions import columns_mentioned
from icselect.data.observations import Observations
from icselect.data.rows.responses import unless_all
from icselect.data.support import POSITIVE
from icselect.data.table import Factor, open_table
from icselect.errors import InputError

_OURS = {
    "ExponentialFitter": "exponential",
    "WeibullFitter": "weibull",
    "LogNormalFitter": "lognormal",
    "LogLogisticFitter": "loglogistic",
    "GeneralizedGammaFitter": "generalized_gamma",
    "WeibullAFTFitter": "weibull",
    "LogNormalAFTFitter": "lognormal",
    "LogLogisticAFTFitter": "loglogistic",
}
_LEVEL = re.compile(r"\[[^\]]*\]")
_ALIASED = 1e-11  # an eigenvalue of the information, as a correlation matrix
_UPWARDS = -1e-6  # likewise: below it the likelihood curves upwards
_SEPARATED = 1e-4  # the information on a standardised covariate, over that on the intercept


def restate(restated: Restatement, fitter: Any, given: Sequence[Any]) -> None:
    if getattr(fitter, "baseline_estimation_method", "breslow") != "breslow" and hasattr(fitter, "_model"):
        fitter = fitter._model  # a Cox model with a parametric baseline
    ancestors = {kind.__name__ for kind in type(fitter).__mro__}
    if any(name.startswith(("Cox", "SemiParametric")) for name in ancestors):
        raise Unrankable(PARTIAL)
    if not ancestors & {"ParametricUnivariateFitter", "ParametricRegressionFitter"}:
        raise Unrankable("it is nonparametric, so it has no likelihood to rank. Fit a parametric model.")
    if not hasattr(fitter, "log_likelihood_"):
        raise InputError(f"This {type(fitter).__name__} is not fitted: call its .fit() first.")
    regression = "ParametricRegressionFitter" in ancestors
    if len(given) > regression:
        raise InputError(
            "Pass a lifelines fitter alone or, if it is a regression, as (fitter, its DataFrame)."
        )
    own = type(fitter).__module__.startswith("lifelines.")
    restated.call(_OURS.get(type(fitter).__name__) if own else None, restated.label.removesuffix("Fitter"))
    rows = _observations(fitter)
    covariates = (
        _regression(restated, fitter, rows, *given) if regression else _univariate(restated, fitter, rows)
    )
    restated.fingerprint = fingerprint(
        rows.y, weights=rows.weights, upper=rows.upper, floor=rows.truncated_below, covariates=covariates
    )
    if rows.n != len(rows):
        restated.notes.append(f"n is {rows.n:,}, the observations that its rows stand for")


def _censoring(fitter: Any) -> str:
    """ "right", "left" or "interval"."""
    return str(fitter._censoring_type.value)


def _observations(fitter: Any) -> Observations:
    exact, entry = np.asarray(fitter.event_observed, dtype=bool), np.asarray(fitter.entry, dtype=float)
    if _censoring(fitter) == "interval":
        y, upper = np.asarray(fitter.lower_bound, dtype=float), np.asarray(fitter.upper_bound, dtype=float)
    else:
        y = upper = np.asarray(fitter.durations, dtype=float)
        if _censoring(fitter) == "right":
            upper = np.where(exact, y, np.inf)
        else:
            y = np.where(exact, y, 0)
    weights = frequencies(np.asarray(fitter.weights, dtype=float))
    if (y < entry).any():
        raise Unrankable(
            "some rows begin before their entry, and lifelines counts the time before it as possible, so "
            "its figure is not a likelihood. Start those intervals at the entry."
        )
    floor = unless_all(np.maximum(entry, 0), 0)
    return Observations(POSITIVE, y, unless_all(upper, y), floor, weights=unless_all(weights, 1))


def _arguments(fitter: Any) -> tuple[tuple[Any, Any], Any, Floats, Floats]:
    """The times, events, entries and weights, as lifelines hands them to its own likelihood."""
    if _censoring(fitter) == "interval":
        times = tuple(
            np.clip(np.asarray(bound), 1e-20, 1e25) for bound in (fitter.lower_bound, fitter.upper_bound)
        )
    else:
        durations = np.asarray(fitter.durations)
        times = (durations, None) if _censoring(fitter) == "right" else (None, durations)
    events, entry, weights = (np.asarray(a) for a in (fitter.event_observed, fitter.entry, fitter.weights))
    return (times[0], times[1]), events.astype(bool), entry, weights


def _settle(
    restated: Restatement,
    fitter: Any,
    rows: Observations,
    loglik: Callable[[Floats], float],
    params: Floats,
    directions: Floats | None = None,
) -> None:
    """Take the maximum of the true likelihood, if the fit is at it."""
    attained = loglik(params)
    if restated.family is None:
        maximum = local_maximum(loglik, params, directions)[0]
    else:
        ours = refit(restated.family, rows if rows.weights is None else rows.take(rows.weights > 0))
        maximum = higher_of(ours, loglik, params, directions)
    if not maximum.loglik - attained <= SHORTFALL:
        _require_no_floor(fitter, attained)
    restated.settle(attained, maximum)
    if fitter.log_likelihood_ - attained > VISIBLE:
        restated.notes.append(
            f"lifelines reports {fitter.log_likelihood_:.3f}, as it floors small probabilities"
        )


def _require_no_floor(fitter: Any, attained: float) -> None:
    if fitter.log_likelihood_ - attained > SHORTFALL:
        truth = f"give {attained:.3f}" if np.isfinite(attained) else "make some row all but impossible"
        raise Unrankable(
            f"lifelines floors small probabilities, so its {fitter.log_likelihood_:.3f} is too high: "
            f"its estimates {truth}. Look for a far outlier, or fit the model with icselect."
        )


def _univariate(restated: Restatement, fitter: Any, rows: Observations) -> dict[str, Any]:
    params = np.asarray(fitter._fitted_parameters_, dtype=float)
    _settle(restated, fitter, rows, univariate_loglik(fitter, rows), params)
    restated.k = len(params)
    se = np.sqrt(np.diag(fitter.variance_matrix_))
    restated.list_estimates(fitter._fitted_parameter_names, ["parameter"] * len(params), params, se)
    return {}


def _regression(restated: Restatement, fitter: Any, rows: Observations, frame: Any = None) -> dict[str, Any]:
    if np.any(fitter.penalizer):
        raise Unrankable(PENALISED)
    params = fitter.params_
    parts = list(params.index.get_level_values(0).unique())
    primary = getattr(fitter, "_primary_parameter_name", None)
    columns = [str(name) for _, name in params.index if name != "Intercept"]
    restated.terms = tuple(dict.fromkeys(_LEVEL.sub("", column) for column in columns))
    restated.list_estimates(
        [str(name) if part == primary else f"{part}:{name}" for part, name in params.index],
        ["location" if part == primary else "parameter" for part, _ in params.index],
        params.to_numpy(),
        np.asarray(fitter.standard_errors_),
    )
    stratified = bool(getattr(fitter, "strata", None))
    if frame is None and (restated.terms or stratified):
        _without_covariates(restated, fitter, rows)
        return {}
    if stratified:
        raise Unrankable(
            "lifelines reorders the rows of a stratified fit, so no table matches it. Pass it alone."
        )
    matrices = _matrices(fitter, frame, len(rows))
    if not abs(_floored_loglik(fitter, matrices, rows.n) - fitter.log_likelihood_) < VISIBLE:
        raise Unrankable(
            "the table that came with it is not the one that it was fitted to, in the same order."
        )
    regressors = {part: Regressors(matrices[part].to_numpy(), list(matrices[part].columns)) for part in parts}
    if restated.family is not None:
        rows = replace(rows, designs=designs(location=regressors[parts[0]], dispersion=regressors[parts[1]]))
    from scipy.linalg import block_diag

    directions = block_diag(*(own.directions() for own in regressors.values()))
    _settle(restated, fitter, rows, regression_loglik(fitter, rows, matrices), params.to_numpy(), directions)
    restated.k = sum(own.rank for own in regressors.values())
    if restated.family is None:
        _limit_k(restated, fitter)
    restated.leave_out(name for own in regressors.values() for name in own.aliased)
    return {} if frame is None else _covariates(frame, restated.terms)


def _matrices(fitter: Any, frame: Any, size: int) -> Any:
    import pandas as pd

    if frame is None:
        return pd.DataFrame(1.0, index=range(size), columns=fitter.params_.index)
    if not isinstance(frame, pd.DataFrame) or len(frame) != size:
        raise InputError(f"After the fitter must come the DataFrame of {size:,} rows that it was fitted to.")
    from formulaic.errors import FormulaicError

    try:
        return fitter.regressors.transform_df(frame)
    except (KeyError, FormulaicError) as error:
        raise InputError(f"The DataFrame lacks a covariate of the lifelines fit: {error}") from None


def _floored_loglik(fitter: Any, matrices: Any, n: int) -> float:
    """lifelines' own figure at its estimates, on these designs."""
    from lifelines.utils import DataframeSlicer

    mean = getattr(fitter, f"_log_likelihood_{_censoring(fitter)}_censoring")
    times, events, entry, weights = _arguments(fitter)
    parts = by_part(fitter, fitter.params_.to_numpy())
    return n * mean(parts, times, events, weights, entry, DataframeSlicer(matrices))


def _covariates(frame: Any, terms: Sequence[str]) -> dict[str, Floats | Factor]:
    table = open_table(frame)
    names = [term for term in terms if term in table.names]
    names += columns_mentioned(" ".join(term for term in terms if term not in names), table.names)
    return {name: table.column(name) for name in names}


def _curvatures(fitter: Any) -> Floats:
    """The eigenvalues of the information, as a correlation matrix."""
    information = np.asarray(fitter._hessian_)
    scale = np.sqrt(np.abs(information.diagonal()))
    scale[scale == 0] = 1
    return np.linalg.eigvalsh(np.nan_to_num(information / np.outer(scale, scale)))


def _limit_k(restated: Restatement, fitter: Any) -> None:
    """To the rank of the information, since one parameter's column may repeat another's."""
    curvatures = _curvatures(fitter)
    rank = int(((curvatures > _ALIASED) | (curvatures < _UPWARDS)).sum())
    # With no inner knot that any row reaches, this is a Weibull with two intercepts, which rounding may hide.
    idle = int((np.diagonal(fitter._hessian_) == 0).sum())
    if type(fitter).__name__ == "CRCSplineFitter" and fitter.n_baseline_knots - 2 == idle:
        rank = min(rank, len(curvatures) - idle - (("beta_", "Intercept") in fitter.params_.index))
    if rank < restated.k:
        restated.notes.append(f"k is {rank}, not {restated.k}, because some of its columns are aliased")
        restated.k = rank


def _loglik_from_medians(fitter: Any, rows: Observations) -> float:
    """Of an accelerated failure time model whose shape is constant.

    Each row's time over its fitted median, which lifelines keeps, then has one distribution.
    """
    from lifelines.utils import DataframeSlicer
    from scipy.optimize import brentq

    on_location = fitter.params_.index.get_level_values(0) == fitter._primary_parameter_name
    at = np.where(on_location, 0, fitter.params_)
    ones = _matrices(fitter, None, len(rows))
    parts, one = by_part(fitter, at), DataframeSlicer(ones[:1])
    log_median = brentq(lambda z: fitter._cumulative_hazard(parts, np.exp([z]), one)[0] - np.log(2), -50, 50)
    factor = np.exp(log_median) / np.asarray(fitter._predicted_median, dtype=float)
    upper, floor = (None if ends is None else ends * factor for ends in (rows.upper, rows.truncated_below))
    loglik = regression_loglik(
        fitter, replace(rows, y=rows.y * factor, upper=upper, truncated_below=floor), ones
    )(at)
    exact = True if rows.upper is None else rows.upper == rows.y
    return loglik + float(np.sum(rows.row_weights * np.log(factor), where=exact))


def _without_covariates(restated: Restatement, fitter: Any, rows: Observations) -> None:
    """What the information matrix shows. lifelines holds it for covariates of unit spread, by sorted part."""
    names = sorted(fitter.params_.index, key=lambda pair: pair[0])
    information = np.asarray(fitter._hessian_)
    if _censoring(fitter) != "right":
        shape = getattr(fitter, "_ancillary_parameter_name", None)
        if restated.family is None or [name for part, name in names if part == shape] != ["Intercept"]:
            raise Unrankable(
                "lifelines floors the probability of an interval, and only the covariates can show whether "
                "that raised its log-likelihood. Pass it as (fitter, data)."
            )
        _require_no_floor(fitter, _loglik_from_medians(fitter, rows))
    if not (np.isfinite(information).all() and _curvatures(fitter)[0] > _UPWARDS):
        raise Unrankable("it did not converge to a maximum: its likelihood curves upwards in some direction.")
    for j, (part, name) in enumerate(names):
        varies = name != "Intercept" and fitter._norm_std[part, name] != 1  # 1 stands in for no spread
        if varies and (part, "Intercept") in names:
            i = names.index((part, "Intercept"))
            own = information[j, j] - information[i, j] ** 2 / information[i, i]
            if own < _SEPARATED * information[i, i]:
                raise Unrankable(f"it cannot have converged, because {name} separates the data.")
    restated.loglik, restated.k = fitter.log_likelihood_, len(names)
    _limit_k(restated, fitter)
    restated.trust(
        "a regression keeps no covariates, so their values and its convergence are taken on trust: pass "
        "(fitter, data) to have them checked"
    )
