"""statsmodels' results. Only a model whose likelihood is known here is accepted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from icselect.adapters.from_statsmodels import beta, discrete, glm, mixed
from icselect.adapters.from_statsmodels.model_data import ModelData
from icselect.adapters.refusals import PARTIAL, PENALISED, Unrankable
from icselect.adapters.restatement import Restatement
from icselect.errors import InputError

_ADAPTERS = {
    **dict.fromkeys(("OLS", "WLS", "GLS"), glm.least_squares),
    "GLM": glm.generalised,
    **dict.fromkeys(("Logit", "Probit"), discrete.binary),
    **dict.fromkeys(discrete.COUNT_MODELS, discrete.counts),
    "HurdleCountModel": discrete.hurdle,
    "MNLogit": discrete.multinomial,
    "OrderedModel": discrete.ordered,
    "BetaModel": beta.beta,
    "MixedLM": mixed.mixed,
}
_NO_LIKELIHOOD = "it minimises a loss and has no likelihood."
# By the name of any class that the model derives from.
_REFUSED = {
    "GEE": "GEE solves estimating equations and has no likelihood. Fit a GLM or a mixed model.",
    "PenalizedMixin": PENALISED,
    "PHReg": PARTIAL,
    "_ConditionalModel": PARTIAL,
    "RLM": _NO_LIKELIHOOD,
    "QuantReg": _NO_LIKELIHOOD,
    "GLSAR": "it drops the first rows and estimates the autocorrelation outside its likelihood.",
    "_BayesMixedGLM": "it approximates a posterior, and maximises no likelihood.",
}


def restate(restated: Restatement, result: Any, given: Sequence[Any]) -> None:
    if not hasattr(result, "params") or not hasattr(result, "model"):
        raise InputError(f"This {type(result).__name__} is not fitted: pass what its .fit() returns.")
    if given:
        raise InputError("A statsmodels fit keeps its data, so pass it alone, not in a tuple.")
    result = getattr(result, "_results", result)  # without the wrapper, which turns arrays into Series
    _require_likelihood(result)
    if result.model.endog is None:
        raise Unrankable("remove_data() has erased its observations. Describe it with icselect.Fitted.")
    observed = ModelData(restated, result.model)
    if hasattr(result, "results_constrained"):
        # The same fit, as a model in the free coefficients with the constraints in its offset.
        restated.notes.append(f"k leaves out its {result.k_constr} constraint(s)")
        _ADAPTERS[type(result.model).__name__](restated, result.results_constrained._results, observed)
    else:
        _ADAPTERS[type(result.model).__name__](restated, result, observed)
    observed.finish()
    _list_estimates(restated, result)


def _require_likelihood(result: Any) -> None:
    kind = type(result.model)
    for ancestor in kind.__mro__:
        if ancestor.__name__ in _REFUSED:
            raise Unrankable(_REFUSED[ancestor.__name__])
    if type(result).__name__.startswith(("L1", "Regularized")) or getattr(result, "regularized", False):
        raise Unrankable(PENALISED)
    if kind.__name__ not in _ADAPTERS or not kind.__module__.startswith("statsmodels."):
        raise Unrankable(
            f"what the likelihood of {kind.__name__} covers is not known here. If it is a full likelihood "
            "of the response, describe the fit with icselect.Fitted."
        )


def _list_estimates(restated: Restatement, result: Any) -> None:
    """As statsmodels gives them. Only the coefficients of the mean's own formula are called so."""
    model, values = result.model, np.asarray(result.params, dtype=float)
    names = ["Intercept" if name == "const" else str(name) for name in model.data.param_names]
    if values.shape != (len(names),):
        return  # one column for each category
    se = np.full(len(values), np.nan) if result.normalized_cov_params is None else np.asarray(result.bse)
    first = sum(name.startswith(("inflate_", "zm_")) for name in names)
    mean = range(first, first + model.exog.shape[1])
    roles = ["location" if j in mean else "parameter" for j in range(len(names))]
    # A mixed model's further entries are ratios to the residual variance, under the names of variances.
    shown = slice(len(mean) if hasattr(result, "fe_params") else None)
    restated.list_estimates(names[shown], roles[shown], values[shown], se[shown])
