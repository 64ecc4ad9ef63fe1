"""lifelines' parametric models. Late entry is left truncation, and weights are frequencies."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from icselect.adapters.account import PARTIAL, PENALISED, VISIBLE, Account, Refusal, frequencies
from icselect.adapters.maximum import Maximum, Regressors, by_climbing, by_solver, designs
from icselect.arrays import Floats
from icselect.data.fingerprint import fingerprint
from icselect.data.formulas.expressions import columns_mentioned
from icselect.data.observations import Observations
from icselect.data.rows.responses import unless_all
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
_SEPARATED = 1e-4  # the information on a standardised covariate, over that on the intercept


def restate(account: Account, fitter: Any, given: Sequence[Any]) -> None:
    if getattr(fitter, "baseline_estimation_method", "breslow") != "breslow" and hasattr(fitter, "_model"):
        fitter = fitter._model  # a Cox model with a parametric baseline
    ancestors = {kind.__name__ for kind in type(fitter).__mro__}
    if any(name.startswith(("Cox", "SemiParametric")) for name in ancestors):
        raise Refusal(PARTIAL)
    if not ancestors & {"ParametricUnivariateFitter", "ParametricRegressionFitter"}:
        raise Refusal("it is nonparametric, so it has no likelihood to rank. Fit a parametric model.")
    if not hasattr(fitter, "log_likelihood_"):
        raise InputError(f"This {type(fitter).__name__} is not fitted: call its .fit() first.")
    regression = "ParametricRegressionFitter" in ancestors
    if len(given) > regression:
        raise InputError(
            "Pass a lifelines fitter alone or, if it is a regression, as (fitter, its DataFrame)."
        )
    own = type(fitter).__module__.startswith("lifelines.")
    account.call(_OURS.get(type(fitter).__name__) if own else None, account.label.removesuffix("Fitter"))
    rows = _observations(fitter)
    covariates = (
        _regression(account, fitter, rows, *given) if regression else _univariate(account, fitter, rows)
    )
    account.fingerprint = fingerprint(
        rows.y, weights=rows.weights, upper=rows.upper, floor=rows.floor, covariates=covariates
    )
    if rows.n != len(rows):
        account.notes.append(f"n is {rows.n:,}, the observations that its rows stand for")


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
        raise Refusal(
            "some rows begin before their entry, and lifelines counts the time before it as possible, so "
            "its figure is not a likelihood. Start those intervals at the entry."
        )
    floor = unless_all(np.maximum(entry, 0), 0)
    return Observations("severity", y, unless_all(upper, y), floor, weights=unless_all(weights, 1))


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


def _by_solver(family: str, rows: Observations) -> Maximum:
    return by_solver(family, rows if rows.weights is None else rows.take(rows.weights > 0))


def _univariate(account: Account, fitter: Any, rows: Observations) -> dict[str, Any]:
    params = np.asarray(fitter._fitted_parameters_, dtype=float)
    if account.family is not None:
        maximum = _by_solver(account.family, rows)
    else:
        cost = getattr(fitter, f"_negative_log_likelihood_{_censoring(fitter)}_censoring")
        low, high = np.array(fitter._bounds, dtype=float).T  # NaN where there is no bound
        arguments = _arguments(fitter)

        def loglik(at: Floats) -> float:
            return -np.inf if ((at < low) | (at > high)).any() else -rows.n * cost(at, *arguments)

        maximum = by_climbing(loglik, params)[0]
    account.settle(fitter.log_likelihood_, maximum)
    account.k = len(params)
    se = np.sqrt(np.diag(fitter.variance_matrix_))
    account.list_estimates(fitter._fitted_parameter_names, ["parameter"] * len(params), params, se)
    return {}


def _regression(account: Account, fitter: Any, rows: Observations, frame: Any = None) -> dict[str, Any]:
    if np.any(fitter.penalizer):
        raise Refusal(PENALISED)
    params = fitter.params_
    parts = list(params.index.get_level_values(0).unique())
    primary = getattr(fitter, "_primary_parameter_name", None)
    columns = [str(name) for _, name in params.index if name != "Intercept"]
    account.terms = tuple(dict.fromkeys(_LEVEL.sub("", column) for column in columns))
    account.list_estimates(
        [str(name) if part == primary else f"{part}:{name}" for part, name in params.index],
        ["location" if part == primary else "parameter" for part, _ in params.index],
        params.to_numpy(),
        np.asarray(fitter.standard_errors_),
    )
    if frame is None and account.terms:
        _without_covariates(account, fitter)
        return {}
    matrices = _matrices(fitter, frame, len(rows))
    regressors = {part: Regressors(matrices[part].to_numpy(), list(matrices[part].columns)) for part in parts}
    loglik = _likelihood(fitter, matrices, rows.n)
    if not abs(loglik(params.to_numpy()) - fitter.log_likelihood_) < VISIBLE:
        raise Refusal("the table that came with it is not the one that it was fitted to, in the same order.")
    if account.family is not None:
        roles = designs(location=regressors[parts[0]], dispersion=regressors[parts[1]])
        maximum = _by_solver(account.family, replace(rows, designs=roles))
    else:
        from scipy.linalg import block_diag

        directions = block_diag(*(own.directions() for own in regressors.values()))
        maximum = by_climbing(loglik, params.to_numpy(), directions)[0]
    account.settle(fitter.log_likelihood_, maximum)
    account.k = sum(own.rank for own in regressors.values())
    account.leave_out(name for own in regressors.values() for name in own.aliased)
    return {} if frame is None else _covariates(frame, account.terms)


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


def _likelihood(fitter: Any, matrices: Any, n: int) -> Any:
    from lifelines.utils import DataframeSlicer

    mean = getattr(fitter, f"_log_likelihood_{_censoring(fitter)}_censoring")
    times, events, entry, weights = _arguments(fitter)
    parts, slicer = fitter.params_.index.get_level_values(0), DataframeSlicer(matrices)
    return lambda at: (
        n * mean({part: at[parts == part] for part in set(parts)}, times, events, weights, entry, slicer)
    )


def _covariates(frame: Any, terms: Sequence[str]) -> dict[str, Floats | Factor]:
    table = open_table(frame)
    names = [term for term in terms if term in table.names]
    names += columns_mentioned(" ".join(term for term in terms if term not in names), table.names)
    return {name: table.column(name) for name in names}


def _without_covariates(account: Account, fitter: Any) -> None:
    """What the information matrix shows. lifelines holds it for covariates of unit spread, by sorted part."""
    names = sorted(fitter.params_.index, key=lambda pair: pair[0])
    information = np.asarray(fitter._hessian_)
    scale = np.sqrt(np.abs(information.diagonal()))
    scale[scale == 0] = 1
    curvatures = np.linalg.eigvalsh(np.nan_to_num(information / np.outer(scale, scale)))
    if not (np.isfinite(information).all() and curvatures[0] > -1e-6):
        raise Refusal("it did not converge to a maximum: its likelihood curves upwards in some direction.")
    for j, (part, name) in enumerate(names):
        varies = name != "Intercept" and fitter._norm_std[part, name] != 1  # 1 stands in for no spread
        if varies and (part, "Intercept") in names:
            i = names.index((part, "Intercept"))
            own = information[j, j] - information[i, j] ** 2 / information[i, i]
            if own < _SEPARATED * information[i, i]:
                raise Refusal(f"it cannot have converged, because {name} separates the data.")
    account.loglik, account.k = fitter.log_likelihood_, int((curvatures > _ALIASED).sum())
    if account.k < len(names):
        account.notes.append(f"k is {account.k}, not {len(names)}, because some of its columns are aliased")
    account.trust(
        "a regression keeps no covariates, so their values and its convergence are taken on trust: pass "
        "(fitter, data) to have them checked"
    )
