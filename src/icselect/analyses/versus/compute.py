"""The test that is valid for a pair of models, with the reason in words."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from icselect.analyses.versus import tails
from icselect.analyses.versus.bootstrap import Bootstrap
from icselect.analyses.versus.nesting import NestedModel, Nesting, NestingKind, nesting
from icselect.analyses.versus.vuong import clustered_chi_square, vuong
from icselect.errors import InputError
from icselect.output import wording
from icselect.ranking import grades
from icselect.ranking.grades import TOLERANCE
from icselect.ranking.tradeoff import Tradeoff
from icselect.resampling.candidate_set import CandidateSet

_INDEPENDENT = "This test assumes independent rows, so with clusters its p-value may be too small."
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
    by_cluster = "" if pair.cluster is None else " and by cluster"
    text = f"Vuong's test, after its variance pre-test{by_cluster}: {why}."
    return Test("vuong", text, partial(_run_vuong, trade, pair))


def reversed_trade(trade: Tradeoff) -> Tradeoff:
    return Tradeoff(-trade.gain, -trade.extra, trade.n, trade.simple, trade.complex)


def _nested(trade: Tradeoff, found: Nesting, pair: CandidateSet | None, simulate: Simulate) -> Test:
    gain, df = trade.gain, trade.extra
    why = f"{trade.simple} is nested in {trade.complex}{found.why}."
    clustered = pair is not None and pair.cluster is not None
    remarks = (_INDEPENDENT,) if clustered else ()
    if found.kind == "irregular":
        assert pair is not None, "a bootstrap needs the rows"
        if pair.groups[0].estimates[0].partitioned_rows is not None:
            return Test(
                "none", f"None: {why} That takes a bootstrap, which a partitioned table does not allow."
            )
        run = partial(_run_bootstrap, simulate, pair, gain, remarks)
        return Test("bootstrap", f"Parametric bootstrap of the likelihood ratio: {why}", run)
    if found.kind == "boundary":
        text = (
            f"Likelihood ratio against an equal mixture of chi-square({df - 1}) and chi-square({df}): {why}"
        )
        return Test("boundary", text, partial(TestResult, tails.boundary_mixture(gain, df), remarks))
    weighted = ", weighted for the clusters" if clustered else ""
    text = f"Likelihood ratio against chi-square({df}){weighted}: {why}"
    p_value = clustered_chi_square(pair, gain, df) if pair and clustered else tails.chi_square(gain, df)
    return Test("chi-square", text, partial(TestResult, p_value))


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
    return TestResult(found.p_value, (said,), vars(found))
