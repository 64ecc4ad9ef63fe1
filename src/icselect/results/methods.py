"""A paragraph for a paper's methods section, which states what was done and nothing else."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from icselect.analyses.averaging import AverageDetails
from icselect.analyses.averaging.weights import WITHIN
from icselect.analyses.effects import EffectDetails
from icselect.analyses.terms import SearchDetails
from icselect.families import builtin
from icselect.families.family import Setting
from icselect.families.prose import in_prose
from icselect.output import wording
from icselect.ranking import grades
from icselect.ranking.fits.predictands import MEAN
from icselect.ranking.fits.summary import degrees_of_freedom
from icselect.search.fits import SearchedFits

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

_MOST_NAMED = 20
_CRITERIA = {
    "aic": "Akaike's information criterion (AIC; Akaike 1974)",
    "aicc": "Akaike's information criterion corrected for small samples (AICc; Hurvich and Tsai 1989)",
    "bic": "the Bayesian information criterion (BIC; Schwarz 1978)",
    "hqic": "the Hannan–Quinn criterion (HQIC; Hannan and Quinn 1979)",
    "tic": "Takeuchi's information criterion (TIC; Takeuchi 1976)",
    "qaic": "the quasi-likelihood AIC (QAIC; Lebreton and others 1992)",
    "qaicc": "the quasi-likelihood AIC corrected for small samples (QAICc; Lebreton and others 1992)",
}
# What the likelihood allowed for, by option.
_ALLOWED_FOR = {
    "deductible": "left truncation{named}",
    "threshold": "left truncation at {}",
    "truncated_above": "right truncation at {}",
    "zero_truncated": "the truncation of zeros",
    "limit": "right censoring at the limit{named}",
    "censored": "right censoring{named}",
    "event": "right censoring (where {} is false)",
    "upper": "interval censoring (up to {})",
    "exposure": "exposure{named}",
    "trials": "the number of trials{named}",
    "mean_of": "the size of each average{named}",
    "weights": "frequency weights{named}",
    "sampling_weights": "sampling weights{named}, as a pseudo-likelihood",
}
_SEARCHES = {
    "all": "an exhaustive search",
    "stepwise": "a stepwise search",
    "best": "a branch-and-bound search",
}
_INTEGRALS = {
    "exact": "exactly",
    "quadrature": "by adaptive Gauss–Hermite quadrature",
    "laplace": "by Laplace's approximation",
}
# By section. What it takes to repeat each one goes in the brackets.
_ANALYSES = {
    "check": "Fit was checked by comparing statistics of the data with those of simulations from the models",
    "goodness_of_fit": "Goodness of fit was tested by a parametric bootstrap",
    "stability": "The stability of the choice was assessed by the bootstrap",
    "cross_validation": "Predictive fit was compared by cross-validation",
    "effects": "Effects are mean predictions over the sample, with intervals by the delta method",
}


def methods_of(candidates: Candidates, findings: Findings, provenance: Mapping[str, Any]) -> str:
    if findings.recorded_methods is not None:
        return findings.recorded_methods
    said = [*_fitting(candidates, findings, provenance), *_ranking(candidates)]
    if candidates.verdict.model is not None:
        said += [*_choice(candidates), *_errors(candidates.best, provenance)]
    said += _analyses(candidates, findings)
    return " ".join([*said, _software(provenance)])


def methods_by_segment(
    candidates: Candidates, findings: Findings, provenance: Mapping[str, Any], segments: int, n: int
) -> str:
    """`candidates` and `findings` are those of any one segment."""
    by, response = option_text(provenance["call"]["arguments"]["by"]), provenance["data"]["response"]
    opening = (
        f"We fitted the candidates by maximum likelihood to {wording.counted(n, 'observation')} of "
        f"{response}, separately in each of {wording.counted(segments, 'segment')} by {by}, and also to all "
        "of them pooled."
    )
    said = [opening, *_models(candidates, findings, provenance), f"{_criterion(candidates)}."]
    return " ".join([*said, _software(provenance)])


def _software(provenance: Mapping[str, Any]) -> str:
    return f"The analysis used icselect {provenance['versions']['icselect']}."


def family_of(fit: Fit) -> str:
    """In prose, unless it is the user's own."""
    name = str(fit.family)
    return in_prose(name) if builtin.find(name.partition("(")[0], Setting()) is not None else name


def option_text(value: Any) -> str:
    """An option as it was recorded: a column, several, a number, or a note of an array."""
    if isinstance(value, Mapping):
        value = [
            f"{name} ({option_text(own)})" if isinstance(own, Mapping) else f"{name} = {own}"
            for name, own in value.items()
        ]
    if isinstance(value, list | tuple):
        return wording.listed(list(map(str, value)), _MOST_NAMED)
    return wording.threshold(value) if isinstance(value, int | float) else str(value).strip("<>")


def _listed(texts: Iterable[str]) -> str:
    return wording.listed(list(dict.fromkeys(texts)), _MOST_NAMED)


def _fitting(candidates: Candidates, findings: Findings, provenance: Mapping[str, Any]) -> Iterator[str]:
    data = provenance["data"]
    count, size = wording.counted(len(candidates), "model"), wording.counted(candidates.n, "observation")
    of = f" of {data['response']}" if data.get("response") else ""
    if provenance["call"]["function"] == "compare":
        yield f"We compared {count} that had been fitted to the same {size}{of}."
        return
    dropped = [f"{wording.counted(rows, 'row')} with {why}" for why, rows in data["dropped"].items()]
    after = f", after leaving out {_listed(dropped)}" if dropped else ""
    yield f"We fitted {count} to {size}{of} by maximum likelihood{after}."
    yield from _models(candidates, findings, provenance)


def _models(candidates: Candidates, findings: Findings, provenance: Mapping[str, Any]) -> Iterator[str]:
    data, arguments = provenance["data"], provenance["call"]["arguments"]
    if arguments.get("where"):
        yield f"The rows were those where {option_text(arguments['where'])}."
    if "success" in data:
        yield f"A success was {data['success']}."
    families = list(dict.fromkeys(map(family_of, _one_of_each_family(candidates))))
    yield f"The {'family was' if len(families) == 1 else 'families were'} the {_listed(families)}."
    allowed = [_allowance(name, arguments[name]) for name in _ALLOWED_FOR if name in arguments]
    if allowed := [*allowed, *_allowances_of_the_response(candidates, arguments)]:
        yield f"The likelihood allowed for {_listed(allowed)}."
    for option, part in (("zero", "Any zero part"), ("dispersion", "The log of the spread")):
        if option in arguments:
            terms = "the formula's terms" if arguments[option] == "same" else f"the terms {arguments[option]}"
            yield f"{part} took {terms}."
    if "fixed" in arguments:
        yield f"Some parameters were held fixed: {option_text(arguments['fixed'])}."
    if arguments.get("amounts") == "payments":
        yield "The amounts were payments, and the models describe the ground-up losses behind them."
    if "trend" in arguments:
        yield f"Amounts were brought to a common date by the factor {option_text(arguments['trend'])}."
    if (search := findings.details(SearchDetails)) is not None:
        yield f"The terms were chosen from {_listed(search.terms)} by {_SEARCHES[search.method]}."
    elif (formulas := len(data["formulas"])) > 1:
        yield f"There were {formulas:,} formulas."


def _allowances_of_the_response(candidates: Candidates, arguments: Mapping[str, Any]) -> Iterator[str]:
    """What `Surv()` or a cell such as `<0.8` states, and no option does."""
    if candidates.verdict.model is None or not candidates.best.has_rows:
        return
    rows = candidates.best.estimate.observations
    if rows.upper is not None and arguments.keys().isdisjoint(("limit", "censored", "event", "upper")):
        yield "censoring"
    if rows.lifetimes and rows.truncated_below is not None and "deductible" not in arguments:
        yield "left truncation"


def _allowance(option: str, value: Any) -> str:
    text = option_text(value)
    return _ALLOWED_FOR[option].format(text, named="" if text == option else f" ({text})")


def _one_of_each_family(candidates: Candidates) -> Iterable[Fit]:
    fits = candidates.fits
    return fits.exemplars if isinstance(fits, SearchedFits) else {fit.family: fit for fit in fits}.values()


def _criterion(candidates: Candidates) -> str:
    aim = candidates.aim
    return f"Models were ranked by {_CRITERIA[aim.plain.name]}, with {aim.objective} as the objective"


def _ranking(candidates: Candidates) -> Iterator[str]:
    aim, adjustment = candidates.aim, candidates.adjustment
    if len(candidates) == 1:
        if aim.plain.c_hat is not None:
            yield f"The overdispersion was ĉ = {aim.plain.c_hat:.3g}."
        return
    ranked = _criterion(candidates)
    yield f"{ranked}." if aim.plain.c_hat is None else f"{ranked} and ĉ = {aim.plain.c_hat:.3g}."
    if adjustment is not None:
        yield (
            f"Because {adjustment.cause}, differences in fit were divided by the design effect of the "
            f"terms at issue (Rao and Scott 1984), which was {adjustment.inflation:.3g} for the two "
            "leading models."
        )
    if failed := sum(status == "failed" for status in candidates.status):
        yield f"The fit of {wording.counted(failed, 'model')} failed, which left no rank."


def _choice(candidates: Candidates) -> Iterator[str]:
    best, verdict = candidates.best, candidates.verdict
    name = best.name if best.family is None else f"the {family_of(best)}"
    if best.family is not None and best.terms:
        name += f" with {_listed(best.terms)}"
    if best.has_rows and best.model.transform is not None:
        name += f", fitted to {best.model.transform.text}"
    lead = ""
    if verdict.margin is not None:
        lead = f", which led the next by {grades.amount(verdict.margin) or 0} in {candidates.aim.label}"
    yield f"The chosen model was {name} (k = {best.k}, log-likelihood {best.loglik:z,.2f}){lead}."
    if best.boundary:
        yield f"Its fit was at a boundary ({best.boundary})."
    if (random := best.random_part) is not None:
        groups = (f"{factor} ({own['groups']:,} groups)" for factor, own in random.by_factor().items())
        yield (
            f"It had normal random effects for {_listed(groups)}, which were integrated out "
            f"{_INTEGRALS[random.likelihood]}."
        )


def _errors(best: Fit, provenance: Mapping[str, Any]) -> Iterator[str]:
    if not best.estimates:
        return
    arguments, kind = provenance["call"]["arguments"], "model-based"
    if best.robust:
        design = [
            f"{noun} ({option_text(arguments[name])})"
            for name, noun in (("cluster", "clusters"), ("strata", "strata"))
            if name in arguments
        ]
        kind = "robust (sandwich) estimates" + (f" that allow for the {_listed(design)}" if design else "")
    elif best.has_rows and best.estimate.c_hat != 1:
        kind = "model-based, and multiplied by the square root of ĉ"
    reference = f"Student's t on {df}" if (df := degrees_of_freedom(best)) else "the normal distribution"
    yield f"Standard errors are {kind}, and 95% intervals and p-values are Wald's, from {reference}."


def _analyses(candidates: Candidates, findings: Findings) -> Iterator[str]:
    if findings.details(SearchDetails) is not None:
        yield "The chosen model's own intervals do not allow for the search."
    for key, text in _ANALYSES.items():
        if key in findings:
            repeat = findings[key].details.reproduction
            yield f"{text} ({repeat})." if repeat else f"{text}."
    if (effects := findings.details(EffectDetails)) is not None and effects.predictand != MEAN:
        yield f"Each row's prediction in them is its {effects.predictand.named('value')}."
    if effects is not None and effects.source is not None:
        yield f"The effects come from {effects.source}."
    if (averaged := findings.details(AverageDetails)) is not None and len(averaged.weights) > 1:
        yield (
            f"Averages are over the {len(averaged.weights):,} models within {WITHIN} of the best, by their "
            f"{candidates.aim.label} weights (Burnham and Anderson 2002)."
        )
