"""SciPy's distributions, as `(frozen, data, k)` or as the result of `scipy.stats.fit`.

Neither records which parameters were held fixed, so that is read from their values.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from icselect.adapters.maximum import Maximum, best_of, local_maximum, refit
from icselect.adapters.refusals import Unrankable
from icselect.adapters.restatement import Restatement, is_whole, looks_chosen
from icselect.arguments import require_integer
from icselect.arrays import Floats
from icselect.data.fingerprint import fingerprint
from icselect.data.observations import Observations
from icselect.data.rows.responses import unless_all
from icselect.data.support import COUNTS, POSITIVE, REAL, Support
from icselect.errors import InputError
from icselect.families.custom.from_scipy import PERIODIC, is_periodic

_DEFAULTS = {"loc": 0.0, "scale": 1.0}
_WHOLE = ("loc", "n", "N", "M", "r", "low", "high")  # of a discrete distribution
# Each is ours where every parameter is free, but for a `loc` of 0 in a loss or a count.
_OURS: dict[Support, dict[str, str]] = {
    POSITIVE: {
        "expon": "exponential",
        "gamma": "gamma",
        "weibull_min": "weibull",
        "lognorm": "lognormal",
        "invgauss": "inverse_gaussian",
        "invgamma": "inverse_gamma",
        "invweibull": "inverse_weibull",
        "lomax": "pareto",
        "fisk": "loglogistic",
        "burr12": "burr",
        "burr": "inverse_burr",
        "betaprime": "generalized_pareto",
    },
    COUNTS: {"poisson": "poisson", "nbinom": "negbin"},
    REAL: {"norm": "normal", "logistic": "logistic"},
}
_USAGE = (
    "Pass a SciPy fit as the result of scipy.stats.fit, as (that result, k), or as (a frozen distribution, "
    "its data, k), where k counts the parameters that were estimated."
)


def restate(restated: Restatement, fitted: Any, given: Sequence[Any]) -> None:
    converged = True
    if type(fitted).__name__ == "FitResult" and len(given) <= 1:
        family, params, data = fitted._dist, fitted.params._asdict(), fitted._data
        converged, k = fitted.success is None or bool(fitted.success), given[0] if given else None
    elif hasattr(fitted, "dist") and len(given) == 2 and given[1] is not None:
        family, params, (data, k) = fitted.dist, _parameters(fitted), given
    else:
        raise InputError(_USAGE)
    restated.label = family.name
    if is_periodic(family):
        raise Unrankable(PERIODIC)
    discrete = hasattr(family, "pmf")
    y, upper = _intervals(data, discrete, starts_at_zero=family.support(**params)[0] >= 0)
    free = (
        _estimated(restated, params, discrete)
        if k is None
        else _free(params, require_integer("k", k, least=0))
    )
    restated.k = len(free or ()) if k is None else int(k)
    restated.fingerprint = fingerprint(y, "mass" if discrete else "density", upper=upper)

    def loglik(values: dict[str, float]) -> float:
        exact, density = y == upper, family.logpmf if discrete else family.logpdf
        return float(
            density(y[exact], **values).sum() + _log_chance(family, y[~exact], upper[~exact], values)
        )

    attained = loglik(params)
    if attained == -np.inf:
        raise Unrankable("some of the data lie where the distribution has no probability.")
    if free is None:
        restated.trust(
            "it is taken on trust that parameters which could not be told apart are at the maximum"
        )
        restated.settle(attained, Maximum(attained), converged)
        return
    _require_bounded(family, params, free)
    moved = [name for name in free if not (discrete and name in _WHOLE and params[name] % 1 == 0)]
    if ours := _ours(family, params, moved):
        restated.call(ours[1], "")
        maximum = best_of(refit(ours[1], Observations(ours[0], y, unless_all(upper, y))), attained)
    else:
        start = np.array([params[name] for name in moved])
        maximum = local_maximum(lambda at: loglik(params | dict(zip(moved, at, strict=True))), start)[0]
    restated.settle(attained, maximum, converged)
    values = np.array([params[name] for name in free])
    restated.list_estimates(free, ["parameter"] * len(free), values, values * np.nan)


def _parameters(frozen: Any) -> dict[str, float]:
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc"]
    if hasattr(frozen.dist, "pdf"):
        names.append("scale")
    values = _DEFAULTS | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    if any(np.size(values[name]) != 1 for name in names):
        raise InputError("A frozen distribution with parameters for each row needs icselect.Fitted.")
    return {name: float(np.asarray(values[name]).item()) for name in names}


def _intervals(data: Any, discrete: bool, starts_at_zero: bool) -> tuple[Floats, Floats]:
    """The two ends of each observation, which are equal where it is exact."""
    if type(data).__name__ == "CensoredData" and not discrete:
        exact, left, right, (low, high) = data._uncensored, data._left, data._right, data._interval.T
        least = np.full(len(left), 0.0 if starts_at_zero else -np.inf)
        return np.concatenate([exact, least, right, low]), np.concatenate(
            [exact, left, np.full(len(right), np.inf), high]
        )
    try:
        y = np.array(data, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"The data of a SciPy fit must be numbers. {_USAGE}") from None
    if y.ndim != 1 or not len(y) or not np.isfinite(y).all():
        raise InputError(f"The data of a SciPy fit must be one column of finite numbers. {_USAGE}")
    if discrete and not is_whole(np.abs(y)):
        raise Unrankable("its distribution is discrete, and its data are not whole numbers.")
    return y, y


def _log_chance(family: Any, low: Floats, high: Floats, values: dict[str, float]) -> float:
    """Of the intervals, each from the tail that it is nearer to."""
    if not len(low):
        return 0.0
    in_upper_tail = family.cdf(low, **values) > 0.5
    outer = np.where(in_upper_tail, family.logsf(low, **values), family.logcdf(high, **values))
    inner = np.where(in_upper_tail, family.logsf(high, **values), family.logcdf(low, **values))
    return float(np.sum(outer + np.log(-np.expm1(inner - outer))))


def _estimated(restated: Restatement, params: dict[str, float], discrete: bool) -> list[str]:
    """`scipy.stats.fit` holds `loc` and `scale` at their defaults unless it is given bounds for them."""
    free = [name for name, value in params.items() if value != _DEFAULTS.get(name)]
    for name in free:
        if discrete and name in _WHOLE:
            restated.trust(f"{name} counts as estimated: if it was fixed, pass (result, k)")
        elif looks_chosen(params[name]):
            raise InputError(
                f"In {restated.name}, {name} is exactly {params[name]:g}, so it was fixed or stopped at its "
                "bound. Widen the bounds, or pass (result, k) with the number of estimated parameters."
            )
    restated.notes.append(f"k counts {', '.join(free) or 'nothing'} as estimated")
    return free


def _free(params: dict[str, float], k: int) -> list[str] | None:
    """Which k parameters were estimated, where their values show it."""
    defaults = [name for name, value in params.items() if value == _DEFAULTS.get(name)]
    chosen = [name for name, value in params.items() if looks_chosen(value)]
    for fixed in ([], list(params), defaults, defaults[:1], chosen, {*chosen, "loc"}):
        if len(params) - len(fixed) == k:
            return [name for name in params if name not in fixed]
    return None


def _require_bounded(family: Any, params: dict[str, float], free: Sequence[str]) -> None:
    """A density that is infinite at the end of its support can gain without limit by moving that end."""
    if "loc" not in free or hasattr(family, "pmf"):
        return
    standard = family(**(params | _DEFAULTS))
    for end, inwards in zip(standard.support(), (1, -1), strict=True):
        nearer, near = standard.logpdf(end + inwards * np.array([1e-13, 1e-10]))
        if np.isfinite(end) and nearer > near + 1e-3:
            raise Unrankable(
                "its likelihood is unbounded, because a free `loc` can bring an infinite density onto an "
                "observation. Fix the location, as with floc=0, and leave it out of k."
            )


def _ours(family: Any, params: dict[str, float], moved: Sequence[str]) -> tuple[Support, str] | None:
    if not type(family).__module__.startswith("scipy."):
        return None
    for support, names in _OURS.items():
        held = {} if support.signed else {"loc": 0}
        if family.name in names and {name: params[name] for name in params if name not in moved} == held:
            return support, names[family.name]
    return None
