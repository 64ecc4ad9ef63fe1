"""Model-averaged means, with standard errors that allow for the choice of model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, logit

from icselect.analyses.averaging import AverageDetails, delta_method
from icselect.analyses.averaging.weights import (
    average,
    describe,
    on_response_scale,
    renormalised,
    starts_at_deductible,
    weights_of,
)
from icselect.analyses.pricing.separation import separated_rows
from icselect.arrays import Floats
from icselect.families.numerics.jet import Value
from icselect.fitting import Z_95
from icselect.output.section import Section, Table
from icselect.output.wording import listed
from icselect.progress import track

if TYPE_CHECKING:
    import pandas as pd

    from icselect.analyses.findings import Findings
    from icselect.families.distributions.distribution import Distribution
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

_SHOWN = 20
_MOST_KEPT = 1000  # predictions that later output repeats


def predictions_section(candidates: Candidates, data: Any) -> Section:
    weights, sentences = _weights(candidates)
    mean, se = average(_predictions(candidates, weights, data, se=True))
    low, high = _interval(candidates.best, data, mean, se)
    rows = candidates.best.dataset.labels if data is None else np.arange(len(mean))
    table = Table({"row": rows, "mean": mean, "se": se, "low": low, "high": high}, shown=_SHOWN)
    sentences += [
        describe(weights, candidates.aim.label),
        "Standard errors and 95% intervals are for the mean, and allow for the choice among these models.",
    ]
    if np.isinf(mean).any():
        causes = [name for name in weights if np.isinf(candidates[name].predict(data)).any()]
        sentences.append(f"The average is infinite, because there is no mean under {listed(causes)}.")
    return Section("predictions", "Averaged predictions", sentences, table, details=AverageDetails(weights))


def _weights(candidates: Candidates) -> tuple[dict[str, float], list[str]]:
    """A limit that holds only inside the truncation window has no ground-up mean to set beside the others."""
    weights = weights_of(candidates)
    fits = [candidates[name].with_rows("predict") for name in weights]
    if not fits[0].dataset.observations.support.of_amounts:
        return weights, []
    partial = [fit.name for fit in fits if not fit.estimate.model.ground_up or starts_at_deductible(fit)]
    if len(partial) == len(fits):
        return weights, [
            "These are the means of losses inside the truncation window: no model holds outside."
        ]
    kept = renormalised({name: weight for name, weight in weights.items() if name not in partial})
    return kept, [f"Left out, with no ground-up mean: {listed(partial)}."] if partial else []


def _predictions(
    candidates: Candidates, weights: Mapping[str, float], data: Any, se: bool
) -> Iterator[tuple[float, Floats, Value]]:
    with track("Predicting", total=len(weights)) as advance:
        for name, weight in weights.items():
            fit = candidates[name]
            yield weight, fit.predict(data), _standard_errors(fit, data) if se else 0.0
            advance(1)


def _standard_errors(fit: Fit, data: Any) -> Floats:
    fitted = fit.estimate.observations
    floor = 0.0 if fitted.zero_truncated else None

    def mean(distribution: Distribution) -> Value:
        return on_response_scale(fit.model.transform, distribution.window(floor)).mean()

    return delta_method.standard_errors(
        fit.estimate, fitted if data is None else fit.model.encode(data), mean
    )


@np.errstate(all="ignore")
def _interval(fit: Fit, data: Any, mean: Floats, se: Floats) -> Floats:
    """Symmetric on the scale that keeps it inside the outcome's range."""
    reach, support = np.multiply.outer([-Z_95, Z_95], se), fit.dataset.observations.support
    if support.signed:
        return mean + reach
    if support.of_trials:
        rows = fit.estimate.observations if data is None else fit.model.encode(data)
        trials = 1.0 if rows.size is None else rows.size
        chance = mean / trials
        ends = np.where(se == 0, chance, expit(logit(chance) + reach / (mean * (1 - chance))))
        # A separated chance that rounds to 1 has lost its standard error, and is no more certain for that.
        return trials * np.where(separated_rows(fit.estimate, rows) & (se == 0), [[0.0], [1.0]], ends)
    return np.where(se == 0, mean, mean * np.exp(reach / mean))


def predict(candidates: Candidates, findings: Findings, data: Any, se: bool) -> Floats | pd.DataFrame:
    if not se:
        return average(_predictions(candidates, _weights(candidates)[0], data, se=False))[0]
    section = predictions_section(candidates, data)
    if data is not None and len(section.grid) <= _MOST_KEPT:
        findings.add(section)
    return section.frame()
