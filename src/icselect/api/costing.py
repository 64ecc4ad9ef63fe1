"""The entry points that join a frequency to a severity."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from icselect.analyses.aggregate.compute import Totals, WeightedFits
from icselect.analyses.aggregate.treaty import Treaty
from icselect.analyses.averaging.weights import leading, renormalised, weights_of
from icselect.analyses.relativities.rated_fit import rated_fit
from icselect.analyses.relativities.total import miss_of
from icselect.analyses.tariff.compute import Rates
from icselect.arguments import finite, require_integer
from icselect.data.support import Support
from icselect.data.table import files_behind
from icselect.errors import InputError
from icselect.output.section import Section
from icselect.ranking.candidates import Candidates
from icselect.ranking.criteria import Aim
from icselect.ranking.fits.fit import Fit
from icselect.results.aggregate import Aggregate
from icselect.results.comparison import Comparison
from icselect.results.costing import Part
from icselect.results.provenance import Call, provenance_of, size_of
from icselect.results.tariff import Tariff

_MOST_MODELS = 12  # of each part, by weight


def aggregate(
    frequency: Comparison | Fit | float,
    severity: Comparison | Fit,
    layer: tuple[float, float] | None = None,
    aggregate_deductible: float | None = None,
    aggregate_limit: float | None = None,
    reinstatements: int | None = None,
    *,
    reinstatement_premium: float | None = None,
    data: Any = None,
    risks: int = 1,
    paid: bool = False,
) -> Aggregate:
    """The distribution of a year's total, for each plausible pair of a frequency and a severity.

    Parameters
    ----------
    frequency
        A result of `counts`, one of its fits, or a Poisson mean. It counts the losses that the severity's
        prices are per: those above its threshold or smallest deductible.
    severity
        A result of `severity`, or one of its fits.
    layer
        (width, attachment), applied to each loss. By default the whole loss.
    aggregate_deductible, aggregate_limit
        Taken off the year's total in the layer, and the most that is then paid.
    reinstatements
        How often the layer's width is restored: with 1, at most twice the width is paid in a year.
    reinstatement_premium
        What restoring the whole width costs, as a share of the first premium: 1 is 100%.
    data
        The year's rows, where the frequency has exposure or covariates. Their counts are added up.
    risks
        How many independent copies of that count, or of those rows, the year has.
    paid
        Apply the terms to what the fitted policies pay, under their own deductibles and limits. The
        frequency then counts recorded claims.

    Examples
    --------
    >>> import icselect as ics
    >>> losses = ics.severity([500, 1000, 1500], families=["exponential"])
    >>> total = ics.aggregate(3, losses, layer=(2000, 1000), reinstatements=0).distribution()
    >>> round(total.mean()), float(total.ppf(0.99))
    (794, 2000.0)
    """
    treaty = Treaty.of(
        layer, aggregate_deductible, aggregate_limit, reinstatements, reinstatement_premium, paid
    )
    losses, parts = _candidates("severity", severity), [_part("severity", severity)]
    counts: float | WeightedFits
    if isinstance(frequency, Real) and not isinstance(frequency, bool):
        if (counts := finite("frequency", frequency)) <= 0:
            raise InputError(f"As a number, `frequency` is the losses expected in a year, not {counts:g}.")
        called = f"{counts:.10g}"
    else:
        (counts, said), called = _balanced_counts(_candidates("frequency", frequency)), "frequency"
        part = _part("frequency", frequency)
        parts.insert(0, replace(part, sentences=[*part.sentences, *said]))
    given = {
        "layer": layer,
        "aggregate_deductible": aggregate_deductible,
        "aggregate_limit": aggregate_limit,
        "reinstatements": reinstatements,
        "reinstatement_premium": reinstatement_premium,
        "risks": None if risks == 1 else risks,
        "paid": paid or None,
    }
    result = Aggregate(parts, _call("aggregate", called, given, data))
    result.totals = Totals(counts, _weighted(losses), treaty, data, require_integer("risks", risks, least=1))
    result.per_loss = partial(_per_loss, losses, treaty)
    result.inputs = _inputs(frequency, severity, data)
    return result


def tariff(frequency: Comparison | Fit, severity: Comparison | Fit, cap: float | None = None) -> Tariff:
    """The expected cost of each risk: its claim frequency times the mean cost of a claim.

    Each part has the terms of its best model, and that model's mean if it balances to the experience.
    Otherwise the mean is fitted by a score that is consistent for it, and the tariff says so. Under
    deductibles and limits the cost is what the insurer paid.

    Parameters
    ----------
    frequency
        A result of `counts`, or one of its fits.
    severity
        A result of `severity` for the same claims, or one of its fits.
    cap
        Claims are capped here for the relativities, and the excess is spread back over all risks.

    Examples
    --------
    >>> import icselect as ics
    >>> book = {"claims": [1, 3], "years": [10, 20], "area": ["rural", "urban"]}
    >>> frequency = ics.counts("claims ~ area", book, exposure="years", families=["poisson"])
    >>> severity = ics.severity([400, 800, 1000, 1800], families=["gamma"])
    >>> ics.tariff(frequency, severity).predict({"area": ["rural", "urban"], "years": 2}).round(2).tolist()
    [200.0, 300.0]
    """
    fits = rated_fit(_candidates("frequency", frequency)), rated_fit(_candidates("severity", severity))
    result = Tariff(
        [_part("frequency", frequency), _part("severity", severity)],
        _call("tariff", "frequency", {"cap": cap}),
    )
    result.rates, result.inputs = Rates.of(*fits, cap), _inputs(frequency, severity)
    return result


def _per_loss(losses: Candidates, treaty: Treaty) -> Sequence[Section]:
    from icselect.analyses.pricing.compute import price
    from icselect.analyses.pricing.result import sections_of

    layers = treaty.figure.arguments or None
    return sections_of(price(losses, ([], None, None, layers), interval=True, nboot=0), losses.aim.label)


def _candidates(role: str, given: Any) -> Candidates:
    entry = "counts" if role == "frequency" else "severity"
    if not isinstance(given, Comparison | Fit):
        raise InputError(
            f"`{role}` takes a result of {entry}() or one of its fits, not {type(given).__name__}."
        )
    candidates = (
        given.candidates if isinstance(given, Comparison) else Candidates([given], Aim.of(None, None))
    )
    dataset = candidates.best.with_rows(f"the {role}").dataset
    support: Support = dataset.observations.support
    if not (support.of_counts if role == "frequency" else support.of_amounts):
        raise InputError(
            f"`{role}` takes a result of {entry}(), and this is one of {dataset.outcome.name}(). The "
            "frequency comes first, and the severity second."
        )
    return candidates


def _weighted(candidates: Candidates) -> WeightedFits:
    weights = renormalised(dict(list(weights_of(candidates).items())[:_MOST_MODELS]))
    return [(candidates[name].with_rows("an aggregate"), weight) for name, weight in weights.items()]


def _balanced_counts(candidates: Candidates) -> tuple[WeightedFits, list[str]]:
    """A total is proportional to the number of losses, so a leader that clearly misses it gives way."""
    best = candidates.best
    if len(candidates) < 2 or best.has_effects or (miss := miss_of(best)) is None:
        return _weighted(candidates), []
    for fit in map(candidates.__getitem__, leading(candidates, _MOST_MODELS)):
        if fit.has_rows and fit.status != "failed" and not fit.has_effects and miss_of(fit) is None:
            return [(fit, 1.0)], [f"The frequency is that of {fit.name}, and not of {best.name}: {miss}."]
    return _weighted(candidates), [f"The frequency of {best.name} does not balance: {miss}."]


def _part(role: str, given: Any) -> Part:
    if isinstance(given, Comparison):
        provenance, said = given.provenance, given.verdict.text
    else:
        provenance = provenance_of(Call(given.dataset.outcome.name, {}, given.dataset))
        said = f"The model is {given.name}, which was named."
    data = provenance["data"]
    size = f"It was fitted to {size_of(data, given.n)}" + (
        f" from {data['source']}." if data.get("source") else "."
    )
    return Part(role, provenance["call"]["text"], [size, *data["notes"], said])


def _call(function: str, frequency: str, options: dict[str, Any], data: Any = None) -> str:
    given = [f"{name}={value!r}" for name, value in options.items() if value is not None]
    given += [] if data is None else ["data=data"]
    return f"ics.{function}({', '.join([frequency, 'severity', *given])})"


def _inputs(frequency: Any, severity: Any, data: Any = None) -> list[Any]:
    results = (own for own in (frequency, severity) if isinstance(own, Comparison))
    return [*(path for result in results for path in result.inputs), *files_behind(data)]
