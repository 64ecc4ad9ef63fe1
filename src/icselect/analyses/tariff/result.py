"""A tariff's tables: its relativities, those of its two parts, and its record on other rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icselect.analyses.classes import Classes
from icselect.analyses.relativities.balance import LARGE, Rating
from icselect.analyses.relativities.credibility import reading_groups
from icselect.analyses.relativities.factors import PER_UNIT, rating_factors
from icselect.analyses.relativities.result import BASE, SHOWN, base_levels, contrasts, rating_section, reading
from icselect.analyses.tariff.compute import Rates
from icselect.analyses.validation.lift import gini, lift_section
from icselect.analyses.validation.recorded import exposure_of
from icselect.analyses.validation.result import classes_by
from icselect.arrays import Floats
from icselect.data.rows.reading import read_option
from icselect.data.table import open_table
from icselect.errors import InputError
from icselect.output.details import Details
from icselect.output.section import Section, Table, show
from icselect.output.wording import counted, listed, threshold

ALL = "(all)"
_SAME_CLAIMS = 0.01


@dataclass(frozen=True)
class TariffDetails(Details):
    base: float
    average: float  # the cost of a unit of exposure, over the fitted policies
    loading: float
    cap: float | None


@dataclass(frozen=True)
class RecordDetails(Details):
    ratio: float
    se: float
    gini: float | None


@np.errstate(all="ignore")
def tariff_sections(rates: Rates, base: Any) -> list[Section]:
    factors, policies = rates.factors, rates.frequency.model.book
    hosted = [len(own.classes.codes) == len(policies.rows) and policies.in_memory for own in factors]
    exposures = [
        own.classes.sums(exposure_of(policies.rows)) if known else np.full(len(own), np.nan)
        for own, known in zip(factors, hosted, strict=True)
    ]
    bases = base_levels(factors, exposures, base)
    first = {name: values[:1] for own in factors for name, values in own.columns.items()}
    origin, lines = rates.log_rates(first)[:, 0], []
    for factor, exposure, level in zip(factors, exposures, bases, strict=True):
        columns = {name: list(values) * len(factor) for name, values in first.items()} | dict(factor.columns)
        differences, to_base = contrasts(factor, rates.log_rates(columns).T, level)
        origin = origin + to_base
        for at in [1] if factor.linear else range(len(factor)):
            volume = exposure[at] if not factor.linear or exposure[at] > 0 else np.nan
            lines.append((factor.name, factor.label(at, level), volume, *np.exp(differences[at])))
    lines += _group_lines(rates)
    whole = rates.frequency.volumes[0]
    lines.insert(0, (BASE, "", whole.exposure[0], *np.exp(origin) * [1, rates.loading]))
    names = "term", "level", "exposure", "frequency", "severity"
    table = dict(zip(names, map(np.array, zip(*lines, strict=True)), strict=True))
    table["relativity"] = table["frequency"] * table["severity"]
    losses = rates.severity.volumes[0]
    average = whole.expected[0] / whole.exposure[0] * rates.loading * losses.expected[0] / losses.claims[0]
    details = TariffDetails(
        float(table["relativity"][0]),
        float(average),
        rates.loading,
        None if rates.capping is None else rates.capping.cap,
    )
    sentences = [reading("cost of a unit of exposure", factors, bases), *_basis(rates)]
    grid = Table(table, 2, {"exposure": ",.0f"}, shown=SHOWN, rules=(1,))
    main = Section("relativities", "The tariff", sentences, grid, _verdict(rates, details), details)
    chosen = {
        own.name: at if own.linear else own.classes.labels[int(at)]
        for own, at in zip(factors, bases, strict=True)
    }
    capped = "payment" if rates.of_payments else "loss"
    capped += "" if rates.capping is None else f", capped at {threshold(rates.capping.cap)},"
    return [
        main,
        *_part("frequency", rates.frequency, chosen, None),
        *_part("severity", rates.severity, chosen, capped),
    ]


def _group_lines(rates: Rates) -> Iterator[tuple[str, str, float, float, float]]:
    """The levels of any random effects. One that a part lacks has the factor 1 there."""
    parts = [{own.name: own for own in rating.groups} for rating in (rates.frequency, rates.severity)]
    for name in {**parts[0], **parts[1]}:
        frequency, severity = (own[name].by_label if name in own else {} for own in parts)
        volumes = rates.frequency.volumes_of(parts[0][name].classes).exposure if frequency else ()
        exposure = dict(zip(frequency, volumes, strict=True))
        for label in {**frequency, **severity}:
            yield (
                name,
                label,
                exposure.get(label, np.nan),
                frequency.get(label, 1.0),
                severity.get(label, 1.0),
            )


def _part(
    role: str, rating: Rating, chosen: Mapping[str, str | float], unit: str | None
) -> Iterator[Section]:
    if rating.factors or rating.groups:
        named = {
            own.name: chosen[own.name]
            for own in rating.factors
            if (
                isinstance(chosen.get(own.name), float)
                if own.linear
                else chosen.get(own.name) in own.classes.labels
            )
        }
        bases = base_levels(rating.factors, [own.exposure for own in rating.volumes[1:]], named)
        section = rating_section(rating, bases, f"{role}_relativities", unit)
        yield replace(section, title=f"The {role}, under {rating.model.name}")


def _basis(rates: Rates) -> Iterator[str]:
    yield (
        f"The frequency is that of {rates.frequency.model.name}, and the severity that of "
        f"{rates.severity.model.name}."
    )
    if names := dict.fromkeys(own.name for part in (rates.frequency, rates.severity) for own in part.groups):
        yield reading_groups(names)
    if rates.of_payments:
        yield (
            "The cost is what the insurer pays under the fitted claims' deductibles and limits. To rate by "
            "either, make it a term of both formulas."
        )
    if (capping := rates.capping) is not None:
        averages = (
            " A row that averages several claims is capped as a whole."
            if rates.severity.model.book.rows.size is not None
            else ""
        )
        yield (
            f"Claims are capped at {threshold(capping.cap)} for the relativities. The excess of the "
            f"{capping.claims:,.0f} above it is spread back over every risk, as a loading of "
            f"{capping.loading - 1:.1%} in the base.{averages}"
        )
    else:
        rows = rates.severity.model.book.rows
        share = float(rows.y.max() / rates.severity.volumes[0].actual[0])
        if share > 0.02 and rows.n > 500:
            yield (
                f"The largest claim is {share:.1%} of the total, and moves the relativities. Consider a "
                "`cap`."
            )
    for name, (absent, usual) in rates.unclaimed.items():
        yield (
            f"No loss has {name} {listed(list(map(str, absent)), most=10)}, which takes the severity of "
            f"{usual}."
        )


def _verdict(rates: Rates, details: TariffDetails) -> str:
    said = (
        f"The tariff asks {show(details.average)} for a unit of exposure on average, and "
        f"{show(details.base)} at the base levels."
    )
    unbalanced = [
        role for role, own in (("frequency", rates.frequency), ("severity", rates.severity)) if own.imbalance
    ]
    said += (
        f" The {listed(unbalanced)} does not balance to the experience."
        if unbalanced
        else " Both parts balance to the experience."
    )
    counted_claims, measured = rates.claims
    if abs(counted_claims / measured - 1) > _SAME_CLAIMS:
        said += (
            f" The frequency counts {counted_claims:,.0f} claims, but the severity was fitted to "
            f"{measured:,.0f}. "
            "If those are of the same policies, the cost is out by that ratio: check for claims of nil, "
            "and for totals that need dividing, with `mean_of`."
        )
    return said


@np.errstate(all="ignore")
def record_sections(rates: Rates, data: Any, actual: Any, by: Any) -> list[Section]:
    """Actual against expected cost: overall, and by `by` or else by each rating factor."""
    table = open_table(data)
    cost = read_option("exposure", actual, table.resolve(actual) if isinstance(actual, str) else None, table)
    if (lacking := ~(cost >= 0) | np.isinf(cost)).any():
        raise InputError(
            f"`actual` is missing or negative in {table.describe_rows(lacking)}. Write 0 for no claim."
        )
    exposure, claims, each = rates.predict(table)
    expected, weights = claims * each, np.ones(len(table))
    if (column := rates.fits[0].dataset.request.columns.get("weights")) and table.has(column):
        weights = table.numbers(column)
    groups = [(ALL, Classes(np.zeros(len(table), dtype=np.intp), ("",)))]
    if by is None:
        groups += _rating_classes(rates, table, exposure)
    else:
        several = isinstance(by, list | tuple) and isinstance(by[0], str) and table.has(by[0])
        columns = by if several else [by]
        groups += [classes_by(own, table, np.arange(len(table))) for own in columns]
    # A level's own few large losses would misjudge its variance, so all share one coefficient of variation.
    variances = expected * each * (weights @ (cost - expected) ** 2) / (weights @ (expected * each))
    fitted = float(rates.frequency.volumes[0].exposure[0])
    if not np.isclose(weights @ exposure, fitted, rtol=1e-9):  # on other rows the tariff's own error adds
        variances *= 1 + weights @ exposure / fitted
    terms = {"exposure": exposure, "actual": cost, "expected": expected, "se": variances}
    if rates.capping is not None:
        terms["capped_ratio"] = rates.loading * np.minimum(cost, rates.capping.cap)
    sums = {
        name: np.concatenate([own.sums(weights * term) for _, own in groups]) for name, term in terms.items()
    }
    columns = {
        "term": np.array([name for name, own in groups for _ in own.labels]),
        "level": np.array([str(label) for _, own in groups for label in own.labels]),
        **{name: sums[name] for name in ("exposure", "actual", "expected")},
        "ratio": sums["actual"] / sums["expected"],
        "se": np.sqrt(sums["se"]) / sums["expected"],
    }
    if rates.capping is not None:
        columns["capped_ratio"] = sums["capped_ratio"] / sums["expected"]
    columns = {name: values[sums["exposure"] > 0] for name, values in columns.items()}
    totals = weights * cost, np.where(exposure > 0, expected / exposure, 0.0), weights * exposure
    index = gini(*totals)
    details = RecordDetails(
        float(columns["ratio"][0]), float(columns["se"][0]), None if np.isnan(index) else index
    )
    sentences = ["A/E is the actual cost over the tariff's, and se is the chance error of both."]
    if rates.capping is not None:
        sentences.append(
            "The capped A/E caps each row's cost and adds the loading, so that one large loss does not "
            "decide a level."
        )
    formats = dict.fromkeys(("exposure", "actual", "expected"), ",.0f") | dict.fromkeys(
        ("ratio", "se", "capped_ratio"), ".3f"
    )
    grid = Table(
        columns,
        2,
        formats,
        {"ratio": "A/E", "capped_ratio": "capped A/E"},
        optional=("expected", "exposure"),
        shown=SHOWN,
    )
    title, verdict = (
        f"Validation on {counted(len(table), 'row')}",
        _record_verdict(columns, details, len(table)),
    )
    return list(
        filter(
            None,
            [
                Section("validation", title, sentences, grid, verdict, details),
                lift_section("the tariff", *totals, weights * expected),
            ],
        )
    )


def _rating_classes(rates: Rates, table: Any, exposure: Floats) -> Sequence[tuple[str, Classes]]:
    """Each factor's levels, and bands of a number."""
    found = []
    for factor in rating_factors(rates.fits, [(table, None)]):
        if (factor.linear or factor.curved) and len(factor.columns) == 1:
            found.append(
                (factor.name, Classes.of(table.column(next(iter(factor.columns))), weights=exposure))
            )
        elif PER_UNIT not in factor.classes.labels:
            found.append((factor.name, factor.classes))
    return found


def _record_verdict(columns: dict[str, Any], details: RecordDetails, rows: int) -> str:
    said = (
        f"On {counted(rows, 'row')}, the actual cost is {details.ratio:.1%} of the tariff's (se "
        f"{details.se:.1%})"
    )
    said += "." if details.gini is None else f", and its Gini index is {details.gini:.3f}."
    large = np.flatnonzero(columns["exposure"][1:] >= LARGE * columns["exposure"][0]) + 1
    if len(large):
        far = np.count_nonzero(np.abs(columns["ratio"][large] - 1) > 2 * columns["se"][large])
        said += (
            f" Of the {len(large):,} levels with {LARGE:.0%} of the exposure, {far:,} "
            f"{'is' if far == 1 else 'are'} more than two standard errors off."
        )
    return said
