"""Each coefficient across the models, averaged where it means the same thing in all of them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from icselect.analyses.averaging import AverageDetails
from icselect.analyses.averaging.weights import AVERAGED, average, describe, leading, weights_of
from icselect.fitting import Z_95
from icselect.output.section import Section, Table
from icselect.output.wording import listed
from icselect.progress import track
from icselect.ranking.fits.fit import needs_rows

if TYPE_CHECKING:
    from icselect.fitting import Coefficient
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

_COLUMNS_AFTER_SEARCH = 10
_COLUMNS_SHOWN = 4
_SUMMARY = (AVERAGED, "se", "low", "high", "weight")


def coefficients_section(candidates: Candidates) -> Section:
    weights = weights_of(candidates)
    shown = [
        name for name in leading(candidates, _COLUMNS_AFTER_SEARCH) if candidates[name].status != "failed"
    ]
    names = list(dict.fromkeys([*shown, *weights]))
    held = {}
    with track("Collecting coefficients", total=len(names)) as advance:
        for name in names:
            held[name] = _coefficients(candidates[name])
            advance(1)
    labels = sorted(dict.fromkeys(label for name in names for label in held[name]), key=_part)
    columns: dict[str, Any] = {"coefficient": labels}
    for name in shown:
        heading = f"{name} (model)" if name in (*_SUMMARY, "coefficient") else name
        columns[heading] = [held[name][label].value if label in held[name] else math.nan for label in labels]
    models = list(columns)[1:]

    members = [(candidates[name], weight, held[name]) for name, weight in weights.items()]
    averages = [_average(label, members) for label in labels]
    columns[AVERAGED] = [math.nan if found is None else found[0] for found in averages]
    columns["se"] = [math.nan if found is None else found[1] for found in averages]
    for end, z in (("low", -Z_95), ("high", Z_95)):
        columns[end] = [value + z * se for value, se in zip(columns[AVERAGED], columns["se"], strict=True)]
    columns["weight"] = [
        math.fsum(weight for _, weight, rows in members if label in rows) for label in labels
    ]

    sentences = [
        describe(weights, candidates.aim.label),
        "A coefficient counts as 0 in a model without its term, and `weight` is that of the models that hold "
        "it. Standard errors and 95% intervals allow for the choice among the models.",
    ]
    if apart := [label for label, found in zip(labels, averages, strict=True) if found is None]:
        sentences.append(
            f"Not averaged, for want of one meaning in all those models: {listed(apart, most=8)}."
        )
    hidden, optional = tuple(models[_COLUMNS_SHOWN:]), (*models[:0:-1], "low", "high")
    table = Table(columns, formats={"weight": ".3f"}, hidden=hidden, optional=optional, shown=50)
    return Section(
        "coefficients", "Coefficients across models", sentences, table, details=AverageDetails(weights)
    )


def _coefficients(fit: Fit) -> dict[str, Coefficient]:
    if not (fit.estimates or fit.has_rows):
        raise needs_rows("coefficients", fit.name)
    return {
        row.name if row.role == "location" else f"{row.role}:{row.name}": row
        for row in fit.estimates
        if row.role != "parameter"
    }


def _part(label: str) -> int:
    return label.startswith("dispersion:") + 2 * label.startswith("zero:")


def _average(
    label: str, members: Sequence[tuple[Fit, float, Mapping[str, Coefficient]]]
) -> tuple[float, float] | None:
    """The average and its standard error, or None where the models do not estimate one and the same thing."""
    holders = [(fit, rows[label]) for fit, _, rows in members if label in rows]
    if not holders:
        return None if _part(label) or any(_related(fit, label) for fit, *_ in members) else (0.0, math.nan)
    if len({(row.meaning, _related(fit, label)) for fit, row in holders}) > 1:
        return None
    if len(members) > 1 and any(row.meaning is None for _, _, rows in members for row in rows.values()):
        return None  # another library's fit, or one saved without it
    context = _related(holders[0][0], label)
    estimates = []
    for fit, weight, rows in members:
        if label in rows:
            estimates.append((weight, rows[label].value, 0.0 if rows[label].fixed else rows[label].se))
        elif not _part(label) and _related(fit, label) < context:  # the same model, less this term
            estimates.append((weight, 0.0, 0.0))
        else:
            return None
    value, se = average(estimates)
    return float(value), float(se)


def _related(fit: Fit, label: str) -> frozenset[str]:
    """The terms that share a variable with a coefficient. Beside x:z or x**2, that of x changes meaning."""
    covariates = () if fit.fingerprint is None else tuple(fit.fingerprint.covariates)
    own = frozenset() if _part(label) else _variables(label, covariates)
    return frozenset(term for term in fit.terms if own & _variables(term, covariates))


@lru_cache(maxsize=4096)
def _variables(text: str, covariates: tuple[str, ...]) -> frozenset[str]:
    """The covariates that a term's text mentions. The longest goes first, so M.F is no mention of M."""
    if not covariates:
        return frozenset()
    names = "|".join(map(re.escape, sorted(covariates, key=len, reverse=True)))
    return frozenset(re.findall(rf"(?<!\w)({names})(?!\w)|\[[^\]]*\]", text)) - {""}  # less a factor's level
