"""Model-averaged means, with standard errors that allow for the choice of model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, logit

from icselect.arrays import Floats
from icselect.diagnostics.quantities.separation import separated_rows
from icselect.families.numerics.jet import Value
from icselect.fitting.inference import Z_95
from icselect.output.section import Section, Table
from icselect.progress import track
from icselect.results.pricing.averaged import (
    describe,
    on_response_scale,
    renormalised,
    starts_at_deductible,
    weights_of,
    with_rows,
)
from icselect.selection import averaging
from icselect.selection.wording import listed

if TYPE_CHECKING:
    from icselect.families.distributions.distribution import Distribution
    from icselect.results.core import ComparisonCore
    from icselect.results.fit import Fit

_SHOWN = 20


def averaged_means(result: ComparisonCore, data: Any) -> Floats:
    return averaging.average(_predictions(result, _weights(result)[0], data, se=False))[0]


def predictions_section(result: ComparisonCore, data: Any) -> Section:
    weights, sentences = _weights(result)
    mean, se = averaging.average(_predictions(result, weights, data, se=True))
    low, high = _interval(result.best, data, mean, se)
    rows = result.best.dataset.labels if data is None else np.arange(len(mean))
    table = Table({"row": rows, "mean": mean, "se": se, "low": low, "high": high}, shown=_SHOWN)
    sentences += [
        describe(weights, result.aim.label),
        "Standard errors and 95% intervals are for the mean, and allow for the choice among these models.",
    ]
    if np.isinf(mean).any():
        causes = [name for name in weights if np.isinf(result[name].predict(data)).any()]
        sentences.append(f"The average is infinite, because there is no mean under {listed(causes)}.")
    return Section("predictions", "Averaged predictions", sentences, table, details={"weights": weights})


def _weights(result: ComparisonCore) -> tuple[dict[str, float], list[str]]:
    """A limit that holds only inside the truncation window has no ground-up mean to set beside the others."""
    weights = weights_of(result)
    fits = [with_rows(result[name], "predict") for name in weights]
    if fits[0].dataset.outcome != "severity":
        return weights, []
    partial = [fit.name for fit in fits if not fit.estimate.model.ground_up or starts_at_deductible(fit)]
    if len(partial) == len(fits):
        return weights, [
            "These are the means of losses inside the truncation window: no model holds outside."
        ]
    kept = renormalised({name: weight for name, weight in weights.items() if name not in partial})
    return kept, [f"Left out, with no ground-up mean: {listed(partial)}."] if partial else []


def _predictions(
    result: ComparisonCore, weights: Mapping[str, float], data: Any, se: bool
) -> Iterator[tuple[float, Floats, Value]]:
    with track("Predicting", total=len(weights)) as advance:
        for name, weight in weights.items():
            fit = result[name]
            yield weight, fit.predict(data), _standard_errors(fit, data) if se else 0.0
            advance(1)


def _standard_errors(fit: Fit, data: Any) -> Floats:
    fitted = fit.estimate.observations
    floor = 0.0 if fitted.outcome == "counts" and fitted.floor is not None else None

    def mean(distribution: Distribution) -> Value:
        return on_response_scale(fit.model.transform, distribution.window(floor)).mean()

    return averaging.standard_errors(fit.estimate, fitted if data is None else fit.model.encode(data), mean)


@np.errstate(all="ignore")
def _interval(fit: Fit, data: Any, mean: Floats, se: Floats) -> Floats:
    """Symmetric on the scale that keeps it inside the outcome's range."""
    reach, outcome = np.multiply.outer([-Z_95, Z_95], se), fit.dataset.outcome
    if outcome == "continuous":
        return mean + reach
    if outcome == "binary":
        rows = fit.estimate.observations if data is None else fit.model.encode(data)
        trials = 1.0 if rows.size is None else rows.size
        chance = mean / trials
        ends = np.where(se == 0, chance, expit(logit(chance) + reach / (mean * (1 - chance))))
        # A separated chance that rounds to 1 has lost its standard error, and is no more certain for that.
        return trials * np.where(separated_rows(fit.estimate, rows) & (se == 0), [[0.0], [1.0]], ends)
    return np.where(se == 0, mean, mean * np.exp(reach / mean))
