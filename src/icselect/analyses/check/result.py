"""The result of a simulation check: its table, and what it means in words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from icselect.analyses.check import CheckDetails
from icselect.analyses.check.compute import LEVEL, ModelCheck, Tested
from icselect.analyses.check.scope import Scope
from icselect.output import wording
from icselect.output.document import Document
from icselect.output.section import Section, Table

if TYPE_CHECKING:
    import pandas as pd

_NUMBERS = ("observed", "low", "high", "p_value")
_MODELS_SHOWN, _ROWS_SHOWN = 4, 40
_SLIGHT = 0.05  # a relative gap
_FEW, _MUCH_DATA = 30, 10_000  # observations


class Check(Document):
    """What `Comparison.check` found. Print it for every model's statistics.

    Attributes
    ----------
    nsim, seed
        The simulations of each model, and their seed.
    models
        By name, each model's `statistics` with their `simulated` values, or why it is `unavailable`.
    """

    def __init__(
        self, models: Mapping[str, ModelCheck], nsim: int, seed: int, asked: int | None, scope: Scope
    ) -> None:
        self.models, self.nsim, self.seed = models, nsim, seed
        self._asked, self._scope = asked, scope

    @cached_property
    def table(self) -> pd.DataFrame:
        """A DataFrame indexed by (model, statistic).

        `low` and `high` hold the central 95% of the simulated values. `p_value` is for that statistic alone.
        """
        return self._table(failing_first=False).frame()[list(_NUMBERS)].astype(float)

    @property
    def adequate(self) -> dict[str, bool]:
        """Whether each model passes, allowing for the number of statistics. False where `unavailable`."""
        return {name: model.adequate for name, model in self.models.items()}

    @property
    def unavailable(self) -> dict[str, str]:
        """The models that could not be checked, with the reasons."""
        return {name: model.unavailable for name, model in self.models.items() if model.unavailable}

    def sections(self, full: bool = False) -> list[Section]:
        return [self._section(self._table())]

    def summary(self) -> Section:
        """For the comparison's own output, which shows every failing row, and then the leaders' others."""
        leaders = list(self.models.values())[:_MODELS_SHOWN]
        failing = sum(len(model.failures) for model in self.models.values())
        passing = sum(len(model.statistics) - len(model.failures) for model in leaders)
        return self._section(self._table(failing + min(passing, max(_ROWS_SHOWN - failing, 0))))

    def _section(self, table: Table) -> Section:
        details = CheckDetails(self.nsim, self.seed, self.adequate, self.unavailable)
        sentences = list(self._sentences())
        shown = table if len(table) else None
        return Section("check", "Check", sentences, shown, self._verdict(), details, self._brief())

    def _table(self, shown: int | None = None, failing_first: bool = True) -> Table:
        rows = [(name, *pair) for name, model in self.models.items() for pair in model.statistics.items()]
        if failing_first:
            rows.sort(key=lambda row: not row[2].fails)
        columns = {
            "model": [name for name, _, _ in rows],
            "statistic": [statistic for _, statistic, _ in rows],
            **{column: [getattr(tested, column) for *_, tested in rows] for column in _NUMBERS},
            "result": ["fails" if tested.fails else "" for *_, tested in rows],
        }
        return Table(
            columns, labels=2, formats={"p_value": ".4f" if self.nsim > 1999 else ".3f"}, shown=shown
        )

    @property
    def _passing(self) -> list[str]:
        return [name for name, model in self.models.items() if model.adequate]

    @property
    def _failing(self) -> list[str]:
        return [name for name, model in self.models.items() if model.failures]

    def _sentences(self) -> Iterator[str]:
        if self._passing:
            yield f"Passing: {', '.join(self._passing)}."
        if self._failing:
            each = (f"{name} ({', '.join(self.models[name].failures)})" for name in self._failing)
            yield f"Failing: {'; '.join(each)}."
        fullest = max(self.models.values(), key=lambda model: len(model.statistics))
        if tests := _tests(fullest):
            yield (
                f"Low and high hold 95% of {self.nsim:,} simulations of each model (seed {self.seed}). "
                f"With {wording.counted(tests, 'statistic')}, a model fails where a p-value is at most "
                f"{LEVEL:g}/{tests}."
            )
            if fullest.covariates:
                yield (
                    "The residuals are summed over the levels or bands of each covariate, and set against a "
                    "chi-square distribution. The covariates count as one statistic, and share its level."
                )
            if self._asked is not None and self._asked < self.nsim:
                yield f"With the {self._asked:,} asked for, no model could have failed."
        yield from self._scope.sentences(self.models)

    def _brief(self) -> str | None:
        leader, passing = self._scope.leader, self._passing
        own = self.models.get(leader)
        if own is None or own.unavailable:
            return None
        if not own.failures:
            return (
                f"The leader, {leader}, passes the simulation check, which does not cover {_uncovered(own)}."
            )
        others = f"the best that passes is {passing[0]}" if passing else "no model that was checked passes"
        return f"The leader, {leader}, fails the simulation check ({', '.join(own.failures)}); {others}."

    def _verdict(self) -> str:
        leader, passing, failing = self._scope.leader, self._passing, self._failing
        sample = self._scope.sample(self.models)
        check = f"the simulation check{f' (on {sample})' if sample else ''}"
        own = self.models.get(leader)
        if own is None:
            said = [f"The leader, {leader}, was left out of {check}, so nothing shows that it fits."]
        elif own.failures:
            said = [f"The leader, {leader}, fails {check}: {_misfit(own)}"]
        elif own.unavailable:
            return f"Nothing shows that {leader} fits, since {check} is unavailable: {own.unavailable}."
        else:
            count = wording.counted(_tests(own), "statistic")
            said = [
                f"The leader, {leader}, passes {check}: on {count}, the data could pass for one of its "
                "simulations."
            ]
            said.append(f"That does not cover {_uncovered(own)}.")
            if own.count < _FEW:
                said.append(f"With only {own.count} observations, a poor model could pass too.")
        others = [name for name in failing if name != leader]
        if others and len(failing) == self._scope.fitted:
            said.append("Every candidate fails it, so the ranking only orders models that do not fit.")
        elif others and not passing:
            said.append(f"All {len(failing):,} of the models checked fail it.")
        elif passing and leader not in passing:
            said.append(f"The best-ranked model that passes is {passing[0]}.")
        elif others:
            said.append(f"Of the others, {wording.listed(others)} {'fails' if len(others) == 1 else 'fail'}.")
        return " ".join(said)


def _tests(model: ModelCheck) -> int:
    """The covariates count as one statistic."""
    return len(model.statistics) - max(len(model.covariates) - 1, 0)


def _uncovered(model: ModelCheck) -> str:
    columns = "interactions, columns outside the call" if model.covariates else "any covariate"
    return f"{columns}, or values beyond those seen"


def _misfit(model: ModelCheck) -> str:
    """The largest of a model's misfits, with its size."""
    worst = max(model.failures.values(), key=_severity)
    observed, low, high = _numbers(worst)
    size = f" ({worst.size})" if worst.size else _size(worst.gap)
    simulated = f"{low} to {high} in 95% of" if low != high else f"{low} in at least 95% of"
    text = f"the data's {worst.words} is {observed}, against {simulated} its simulations{size}."
    if abs(worst.gap) < _SLIGHT and model.count >= _MUCH_DATA:
        text += " That is its largest misfit: with this much data, even one too small to matter can show."
    return text


def _severity(tested: Tested) -> tuple[float, float]:
    """The relative gap. Misfits that have none come first, in order of their distance in simulated ranges."""
    spread, distance = tested.high - tested.low, abs(tested.observed - tested.typical)
    return math.inf if math.isnan(tested.gap) else abs(tested.gap), distance / spread if spread else math.inf


def _size(gap: float) -> str:
    if math.isnan(gap) or gap == -1:
        return ""
    if gap >= 1:
        return f" ({gap + 1:,.{int(gap < 9)}f} times their median)"
    return (
        f" ({100 * abs(gap):.2g}% {'above' if gap > 0 else 'below'} their median)" if abs(gap) < 0.99 else ""
    )


def _numbers(tested: Tested) -> list[str]:
    """The observed value and the simulated range, with as many digits as tell them apart."""
    values = tested.observed, tested.low, tested.high
    for digits in range(3, 16):
        texts = [f"{v:,.0f}" if 10 ** (digits - 1) <= abs(v) < 1e15 else f"{v:,.{digits}g}" for v in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts
