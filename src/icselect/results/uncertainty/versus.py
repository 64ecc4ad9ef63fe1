"""One model against another: the trade-off of fit against parameters, and the test that is valid."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from icselect.arguments import one_of
from icselect.errors import InputError
from icselect.output.section import Section, Table
from icselect.results.fit import Fit, needs_rows
from icselect.results.sampling import sampler_of
from icselect.selection.tradeoff import Tradeoff

if TYPE_CHECKING:
    from icselect.selection.resampling.panel import Panel
    from icselect.selection.significance.bootstrap import Bootstrap
    from icselect.selection.significance.choice import Finding, Test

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
        `"chi-square"`, `"boundary"`, `"bootstrap"`, `"vuong"` or `"none"`.
    p_value
        None where there is no test. A bootstrap runs when this is first read.
    figures
        What lies behind the p-value: Vuong's `z` and `variance_p_value`, or a bootstrap's counts.
    """

    _test: Test | None = field(default=None, compare=False)
    _on_run: Callable[[], None] = field(default=lambda: None, compare=False)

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
    def _finding(self) -> Finding | None:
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
        return [*super().sentences(), *self.test_sentences()]


def choose_test(trade: Tradeoff, fits: list[Fit], nested: Any, nsim: int, seed: int) -> Test | None:
    """`fits` are the complex model and the simple one, as the user named them."""
    from icselect.selection.resampling.panel import Panel
    from icselect.selection.significance import choice

    if nested is not None:
        nested = (
            ("regular" if nested else "no")
            if isinstance(nested, bool)
            else one_of("nested", nested, NESTINGS)
        )
    if trade.extra < 0:
        trade, fits = choice.reversed_trade(trade), fits[::-1]
    simulate = partial(_simulate, fits, nsim, seed)
    bare = [fit.name for fit in fits if not fit.has_rows]
    if bare and nested in ("irregular", "no"):
        raise needs_rows("a bootstrap" if nested == "irregular" else "Vuong's test", bare[0])
    if bare:
        return None if nested is None else choice.stated(trade, nested, None, simulate)
    try:
        pair = Panel.of(fits, sampled=True)
    except InputError as error:  # the gain and the penalties still stand
        if nested in ("regular", "boundary"):
            return choice.stated(trade, nested, None, simulate)
        return choice.Test("none", f"None: t{str(error)[1:]}")
    if nested == "no":
        return choice.non_nested(trade, pair, "neither model contains the other, as stated")
    return (
        choice.choose(trade, pair, simulate)
        if nested is None
        else choice.stated(trade, nested, pair, simulate)
    )


def _simulate(fits: list[Fit], nsim: int, seed: int, pair: Panel, gain: float) -> Bootstrap:
    from icselect.selection.significance.bootstrap import bootstrap

    smaller = next(fit for fit in fits if fit.name == pair.names[1])
    return bootstrap(pair, gain, nsim, seed, sampler_of(smaller))


def versus_section(pairs: Collection[Versus]) -> Section:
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
    return Section("versus", "Tests", said, table, details={"figures": figures})
