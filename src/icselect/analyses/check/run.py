"""Run the simulation check on the candidates."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from icselect.analyses.check.compute import (
    LEVEL,
    CheckedModel,
    ModelCheck,
    check_models,
    default_simulations,
    fewest_simulations,
)
from icselect.analyses.check.covariates import PREFIX, covariate_classes, covariate_tests
from icselect.analyses.check.result import Check
from icselect.analyses.check.scope import chosen_models, excuse, schemes_of, scope_of
from icselect.analyses.check.statistics import UserStatistic, statistics_for
from icselect.analyses.findings import Findings
from icselect.arguments import repetitions, whole_seed
from icselect.errors import InputError
from icselect.progress import track
from icselect.ranking.candidates import Candidates
from icselect.ranking.tables import SHOWN_LEADERS
from icselect.simulation.samplers import sample_width

_DISPLAY_BUDGET = 500_000  # values in one simulated data set, over all the models


def check(
    candidates: Candidates,
    findings: Findings,
    nsim: int | None = None,
    seed: Any = 0,
    statistics: Mapping[str, UserStatistic] | Sequence[UserStatistic] | UserStatistic | None = None,
    models: str | Iterable[str] | None = None,
) -> Check:
    fits, own, seed = chosen_models(candidates, models, "a check"), _named(statistics), whole_seed(seed)
    schemes = schemes_of(fits)
    first = next(iter(schemes.values()))
    asked = None if nsim is None else repetitions("nsim", nsim)
    chosen = {
        name: statistics_for(candidates[name].dataset.outcome, each, own) for name, each in schemes.items()
    }
    covariates = {own: covariate_classes(own) for own in {candidates[name].dataset for name in schemes}}
    # The covariates together count as one statistic in Bonferroni's division.
    shares = {name: len(own) + bool(covariates[candidates[name].dataset]) for name, own in chosen.items()}
    fewest = fewest_simulations(max(shares.values()))
    nsim = max(fewest, asked or default_simulations(first))
    cases = {
        name: CheckedModel(candidates[name].estimate, scheme, chosen[name], LEVEL / shares[name])
        for name, scheme in schemes.items()
    }
    with track("Simulating", total=nsim * len(schemes)) as advance:
        checks = check_models(cases, nsim, seed, advance)
    found = {}
    for fit in fits:
        checked = checks.get(fit.name) or ModelCheck(unavailable=excuse(fit))
        if checked.statistics and covariates[fit.dataset]:
            estimate, scheme, _, level = cases[fit.name]
            more = covariate_tests(estimate, scheme, covariates[fit.dataset], level, seed)
            names = tuple(name.removeprefix(PREFIX) for name in more)
            checked = replace(checked, statistics={**checked.statistics, **more}, covariates=names)
        found[fit.name] = checked
    result = findings.keep(Check(found, nsim, seed, asked, scope_of(candidates, first, fits)))
    findings.add(result.summary())
    return result


def check_for_display(
    candidates: Candidates, findings: Findings, seed: int, drawn: Sequence[str] | None = None
) -> Check:
    """Check the usual models, unless some have no rows, or simulating them all would keep a page waiting.

    The ones to be `drawn` may lie beyond them.
    """
    if not candidates.has_rows:
        drawn = [fit.name for fit in candidates.leaders() if fit.has_rows] or None
    elif (affordable := _affordable(candidates, seed)) is not None:
        drawn = drawn or affordable
    elif len(candidates) <= SHOWN_LEADERS:
        drawn = None
    return check(candidates, findings, seed=seed, models=drawn)


def _affordable(candidates: Candidates, seed: int) -> list[str] | None:
    """The leading models that the budget pays for, where that is not all of the usual ones."""
    fits, best = chosen_models(candidates, None, "a check"), candidates.best
    if best.scheme.unavailable or best.scheme.cost * len(fits) <= _DISPLAY_BUDGET:
        return None
    count = max(_DISPLAY_BUDGET // sample_width(best.estimate, best.scheme, seed), 1)
    return [fit.name for fit in fits[:count]] if count < len(fits) else None


def _named(statistics: object) -> dict[str, UserStatistic]:
    if statistics is None:
        return {}
    if isinstance(statistics, Mapping):
        named = dict(statistics)
    else:
        functions = list(statistics) if isinstance(statistics, list | tuple) else [statistics]
        names = [getattr(function, "__name__", "<") for function in functions]
        named = {
            f"statistic_{place + 1}" if name.startswith("<") or names.count(name) > 1 else name: function
            for place, (name, function) in enumerate(zip(names, functions, strict=True))
        }
    if not all(isinstance(name, str) and callable(function) for name, function in named.items()):
        raise InputError(
            '`statistics` takes functions by name, as in {"range": lambda y: y.max() - y.min()}.'
        )
    return named
