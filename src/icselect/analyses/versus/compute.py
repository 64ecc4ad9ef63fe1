"""The test that is valid for a pair of models, with the reason in words."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from icselect.analyses.versus import tails
from icselect.analyses.versus.bootstrap import Bootstrap
from icselect.analyses.versus.nesting import NestedModel, Nesting, NestingKind, nesting
from icselect.analyses.versus.pair_sums import PairSums
from icselect.analyses.versus.vuong import ROUNDING, vuong
from icselect.errors import InputError
from icselect.fitting import Estimate, invert
from icselect.output import wording
from icselect.ranking import grades
from icselect.ranking.grades import TOLERANCE
from icselect.ranking.tradeoff import Tradeoff
from icselect.resampling.candidate_set import CandidateSet

# Reported figures are rounded, so a nested pair can seem to lose a little.
_ROUNDED_GAIN = 0.1


@dataclass(frozen=True)
class TestResult:
    p_value: float
    remarks: tuple[str, ...] = ()
    figures: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Test:
    """`run` does the work, and is None where no test is valid."""

    method: str
    text: str
    run: Callable[[], TestResult] | None = None


Simulate = Callable[[CandidateSet, float], Bootstrap]


def choose(trade: Tradeoff, pair: CandidateSet, simulate: Simulate) -> Test:
    """`trade` and `pair` both lead with the model that has no fewer parameters."""
    larger, smaller = (NestedModel(estimate, group.rows) for estimate, group in pair)
    found, reverse = nesting(larger, smaller), None if trade.extra else nesting(smaller, larger)
    if found and reverse:
        return Test("none", f"None: {trade.complex} and {trade.simple} are one model, written in two ways.")
    if found:
        return _nested(trade, found, pair, simulate)
    if reverse:
        return _nested(reversed_trade(trade), reverse, pair.reversed(), simulate)
    first, second = sorted((model.estimate.family.name for model in (larger, smaller)), key=len)
    if second == f"zero_inflated_{first}":
        return Test(
            "none",
            "None: the two differ in zero inflation, which needs a nested test, but their terms do not nest. "
            "Give the inflated model every term of the other.",
        )
    return non_nested(trade, pair, "neither model is known to contain the other")


def stated(trade: Tradeoff, kind: NestingKind, pair: CandidateSet | None, simulate: Simulate) -> Test:
    """The test for a nesting that the user vouches for. Without the rows there is no `pair`."""
    if trade.extra < 1:
        raise InputError(
            f"{trade.simple} cannot be nested in {trade.complex}: they have equally many parameters."
        )
    if trade.gain < -_ROUNDED_GAIN:
        raise InputError(
            f"{trade.simple} cannot be nested in {trade.complex}, which fits worse by "
            f"{grades.amount(-trade.gain)} in {grades.FIT}. One of the two is not at its maximum, or they "
            "keep different constants."
        )
    where = ", with one parameter on its boundary" if kind == "boundary" else ""
    return _nested(trade, Nesting(kind, f"{where}, as stated"), pair, simulate)


def non_nested(trade: Tradeoff, pair: CandidateSet, why: str) -> Test:
    if pair.has_effects:
        return Test("none", f"None: {why}, and Vuong's test needs independent rows. Try cross_validate().")
    by_cluster = "" if pair.cluster is None else " and under the design"
    text = f"Vuong's test, after its variance pre-test{by_cluster}: {why}."
    return Test("vuong", text, partial(_run_vuong, trade, pair))


def reversed_trade(trade: Tradeoff) -> Tradeoff:
    return Tradeoff(-trade.gain, -trade.extra, trade.n, trade.simple, trade.complex)


def _nested(trade: Tradeoff, found: Nesting, pair: CandidateSet | None, simulate: Simulate) -> Test:
    gain, df = trade.gain, trade.extra
    why = f"{trade.simple} is nested in {trade.complex}{found.why}."
    if pair is not None and pair.has_effects and any(estimate.robust for estimate, _ in pair):
        (larger, _), (smaller, _) = pair
        if found.kind != "regular" or len(_dropped_columns(larger, smaller)) != df:
            return Test(
                "none", f"None: {why} With random effects and robust errors, only terms can be tested."
            )
    if found.kind == "regular":
        return _regular(gain, df, pair, why)
    remarks: tuple[str, ...] = ()
    if pair is not None and pair.cluster is not None:
        sums = PairSums.of(pair)
        effect = sums.variance / sums.independent_variance if sums.independent_variance > ROUNDING else 1.0
        gain, remarks = gain / effect, (f"The gain is first divided by its design effect, {effect:.3g}.",)
    if found.kind == "boundary":
        text = (
            f"Likelihood ratio against an equal mixture of chi-square({df - 1}) and chi-square({df}): {why}"
        )
        return Test("boundary", text, partial(TestResult, tails.boundary_mixture(gain, df), remarks))
    assert pair is not None, "a bootstrap needs the rows"
    larger = pair.groups[0].estimates[0]
    if larger.partitioned_rows is not None or larger.observations.weighted_sample:
        barrier = "sampling weights do" if larger.observations.weighted_sample else "a partitioned table does"
        return Test("none", f"None: {why} That takes a bootstrap, which {barrier} not allow.")
    run = partial(_run_bootstrap, simulate, pair, gain, remarks)
    return Test("bootstrap", f"Parametric bootstrap of the likelihood ratio: {why}", run)


def _regular(gain: float, df: int, pair: CandidateSet | None, why: str) -> Test:
    """The likelihood ratio test, in the form that goes with the larger model's standard errors."""
    text = f"Likelihood ratio against chi-square({df}): {why}"
    plain = Test("chi-square", text, partial(TestResult, tails.chi_square(gain, df)))
    if pair is None:
        return plain
    (larger, _), (smaller, _) = pair
    dropped = _dropped_columns(larger, smaller)
    if pair.cluster is not None or larger.robust:
        if len(dropped) == df:
            block, residual_df = np.ix_(dropped, dropped), larger.sandwich_df(np.array(dropped))
            effects = np.linalg.eigvals(
                invert(larger.inverse_information[block]) @ larger.sandwich.covariance[block]
            ).real
        else:
            sums = PairSums.of(pair)
            effects, residual_df = sums.eigenvalues[-df:], min(sums.df, larger.n)
        statistic, p_value = tails.rao_scott(gain, effects.astype(float), residual_df)
        text = f"Likelihood ratio over a design effect of {effects.mean():.3g}, as Rao and Scott's F: {why}"
        return Test("chi-square", text, partial(TestResult, p_value, (), {"f": statistic, "df": residual_df}))
    if larger.c_hat > 1:
        text = f"Likelihood ratio, divided by c-hat, against chi-square({df}): {why}"
        return Test("chi-square", text, partial(TestResult, tails.chi_square(gain / larger.c_hat, df)))
    assert larger.point is not None and smaller.point is not None
    p = larger.point.location_coefficients
    by_terms = larger.family.name == smaller.family.name and p - smaller.point.location_coefficients == df
    if not by_terms or not (larger.residual_df < math.inf or (larger.least_squares and larger.n > p)):
        return plain
    statistic, p_value = tails.f_test(gain, df, larger.n, larger.n - p)
    run = partial(TestResult, p_value, (), {"f": statistic, "df": larger.n - p})
    return Test("f", f"F({df}, {larger.n - p:,}) = {statistic:.4g}: {why}", run)


def _dropped_columns(larger: Estimate, smaller: Estimate) -> list[int]:
    """The places of the larger fit's coefficients for the terms that the smaller lacks."""
    assert larger.point is not None
    layout, theirs = larger.point.layout, smaller.observations.designs
    return [
        layout.slots[name].start + column
        for name, role in layout.roles.items()
        for term, columns in larger.observations.designs[role].terms.items()
        if role not in theirs or term not in theirs[role].terms
        for column in columns
    ]


def _run_bootstrap(
    simulate: Simulate, pair: CandidateSet, gain: float, remarks: tuple[str, ...]
) -> TestResult:
    if gain <= TOLERANCE:  # every sample would reach it
        return TestResult(1.0, remarks)
    found = simulate(pair, gain)
    said = f"Of {wording.counted(found.nsim, 'simulated sample')}, {found.reached:,} gained as much"
    if found.failed:
        said += f"; in {found.failed:,} a fit failed, and those are not counted"
    if not found.reached:
        said += ", so the p-value is the smallest that so many can give"
    return TestResult(found.p_value, (f"{said}.", *remarks), vars(found))


def _run_vuong(trade: Tradeoff, pair: CandidateSet) -> TestResult:
    found = vuong(pair)
    if found.distinguishable:
        closer = trade.complex if found.z > 0 else trade.simple
        said = f"The two differ on these rows, and z = {abs(found.z):.2f} leans to {closer}."
    else:
        said = (
            f"The pre-test cannot tell the two apart on these rows (p = {found.variance_p_value:.2g}), so "
            "neither is shown to be closer to the truth."
        )
    return TestResult(found.p_value, (said,), {"z": found.z, "variance_p_value": found.variance_p_value})
