"""One model against another: the trade-off of fit against parameters, and the test that is valid."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from icselect.analyses.versus import VersusDetails, compute
from icselect.analyses.versus.bootstrap import Bootstrap, bootstrap
from icselect.analyses.versus.compute import Test, TestResult
from icselect.arguments import one_of, repetitions, whole_seed
from icselect.errors import InputError
from icselect.output.section import Section, Table
from icselect.ranking import grades
from icselect.ranking.fits.fit import Fit, needs_rows
from icselect.ranking.tradeoff import Tradeoff
from icselect.resampling.candidate_set import CandidateSet

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates

NESTINGS = ("regular", "boundary", "irregular", "no")
_UNSTATED = (
    "There is no test, since numbers alone do not show how two models are nested. State it: "
    'nested="regular", or "boundary" where one parameter lies on its edge.'
)


@dataclass(frozen=True, repr=False)
class Versus(Tradeoff):
    """A `Tradeoff` between two models of a comparison, with their test.

    Attributes
    ----------
    test
        Which test applies and why, in a sentence. None where the nesting is neither known nor stated.
    method
        `"chi-square"`, `"f"`, `"boundary"`, `"bootstrap"`, `"vuong"` or `"none"`.
    p_value
        None where there is no test. A bootstrap runs when this is first read.
    figures
        What lies behind the p-value: `f` and its residual `df`, Vuong's `z` and `variance_p_value`, or a
        bootstrap's counts.
    """

    _test: Test | None = field(default=None, compare=False)
    _on_run: Callable[[], None] = field(default=lambda: None, compare=False)
    _adjusted: str = field(default="", compare=False)  # the choice by an adjusted criterion

    @property
    def test(self) -> str | None:
        return None if self._test is None else self._test.text

    @property
    def method(self) -> str:
        return "none" if self._test is None else self._test.method

    @property
    def p_value(self) -> float | None:
        waiting, finding = self._waiting, self._finding
        if waiting:
            self._on_run()
        return None if finding is None else finding.p_value

    @property
    def figures(self) -> dict[str, float]:
        return {} if self.p_value is None or self._finding is None else dict(self._finding.figures)

    @cached_property
    def _finding(self) -> TestResult | None:
        return None if self._test is None or self._test.run is None else self._test.run()

    @property
    def _waiting(self) -> bool:
        return self.method == "bootstrap" and "_finding" not in vars(self)

    def test_sentences(self) -> list[str]:
        if self._test is None:
            return [_UNSTATED]
        if self._waiting:
            return [self._test.text, "It runs when .p_value is asked for."]
        if self._finding is None:
            return [f"There is no test{self._test.text.removeprefix('None')}"]
        p_value = self._finding.p_value
        figure = f"p = {p_value:.3g}." if p_value > 1e-300 else "p < 1e-300."
        return [self._test.text, *self._finding.remarks, figure]

    def sentences(self) -> list[str]:
        if not self._adjusted:
            return [*super().sentences(), *self.test_sentences()]
        return [super().sentences()[0], self._adjusted, *self.test_sentences()]


class _Tests:
    """The pairs that have been tested. Their section is written again whenever one gains its p-value."""

    def __init__(self, findings: Findings) -> None:
        self.pairs: dict[tuple[str, str], Versus] = {}
        self._findings = findings

    def record(self) -> None:
        self._findings.add(_section(self.pairs.values()))


def versus(
    candidates: Candidates,
    findings: Findings,
    complex: str | Fit,
    simple: str | Fit,
    nested: bool | str | None = None,
    nsim: int = 999,
    seed: Any = 0,
) -> Versus:
    fits = [candidates.one(complex), candidates.one(simple)]
    trade = candidates.tradeoff(*fits)
    test = _choose_test(trade, fits, nested, repetitions("nsim", nsim), whole_seed(seed))
    tests = findings.latest(_Tests) or findings.keep(_Tests(findings))
    found = Versus(
        trade.gain,
        trade.extra,
        trade.n,
        trade.complex,
        trade.simple,
        test,
        tests.record,
        _adjusted_choice(candidates, fits),
    )
    tests.pairs[trade.complex, trade.simple] = found
    tests.record()
    return found


def _adjusted_choice(candidates: Candidates, fits: list[Fit]) -> str:
    """In an adjusted ranking the plain criteria's grades would mislead, so this takes their place."""
    adjustment, criterion = candidates.adjustment, candidates.aim.criterion
    if adjustment is None:
        return ""
    ahead, behind = sorted((candidates.names.index(fit.name) for fit in fits), key=candidates.order.index)
    margin = candidates.ranking.margin(criterion, ahead, behind)
    by = grades.margin(margin) if adjustment.graded else grades.amount(margin)
    return (
        f"But those charges do not hold, because {adjustment.cause}: {criterion.label} favours "
        f"{candidates.names[ahead]} by {by}."
    )


def _choose_test(trade: Tradeoff, fits: list[Fit], nested: Any, nsim: int, seed: int) -> Test | None:
    """`fits` are the complex model and the simple one, as the user named them."""
    if nested is not None:
        nested = (
            ("regular" if nested else "no")
            if isinstance(nested, bool)
            else one_of("nested", nested, NESTINGS)
        )
    if trade.extra < 0:
        trade, fits = compute.reversed_trade(trade), fits[::-1]
    simulate = partial(_simulate, fits, nsim, seed)
    bare = [fit.name for fit in fits if not fit.has_rows]
    if bare and nested in ("irregular", "no"):
        raise needs_rows("a bootstrap" if nested == "irregular" else "Vuong's test", bare[0])
    if bare:
        return None if nested is None else compute.stated(trade, nested, None, simulate)
    try:
        pair = CandidateSet.of(fits, sampled=True)
    except InputError as error:  # the gain and the penalties still stand
        if nested in ("regular", "boundary"):
            return compute.stated(trade, nested, None, simulate)
        return compute.Test("none", f"None: t{str(error)[1:]}")
    if nested == "no":
        return compute.non_nested(trade, pair, "neither model contains the other, as stated")
    return (
        compute.choose(trade, pair, simulate)
        if nested is None
        else compute.stated(trade, nested, pair, simulate)
    )


def _simulate(fits: list[Fit], nsim: int, seed: int, pair: CandidateSet, gain: float) -> Bootstrap:
    smaller = next(fit for fit in fits if fit.name == pair.names[1])
    return bootstrap(pair, gain, nsim, seed, smaller.scheme)


def _section(pairs: Collection[Versus]) -> Section:
    fields = ("complex", "simple", "gain", "extra", "delta_aic", "delta_bic", "breakeven_n", "method", "test")
    columns: dict[str, list[Any]] = {name: [getattr(pair, name) for pair in pairs] for name in fields}
    findings = [None if pair._waiting else pair._finding for pair in pairs]
    columns["p_value"] = [math.nan if finding is None else finding.p_value for finding in findings]
    table = Table(
        columns,
        labels=2,
        formats={**dict.fromkeys(("gain", "delta_aic", "delta_bic"), "z.2f"), "p_value": ".3g"},
        headings={"delta_aic": "dAIC", "delta_bic": "dBIC", "method": "test", "p_value": "p"},
        hidden=("breakeven_n", "test"),
        optional=("delta_bic", "delta_aic"),
    )
    said = [f"{pair.complex} against {pair.simple}. {' '.join(pair.test_sentences())}" for pair in pairs]
    figures = [{} if finding is None else dict(finding.figures) for finding in findings]
    return Section("versus", "Tests", said, table, details=VersusDetails(figures))
