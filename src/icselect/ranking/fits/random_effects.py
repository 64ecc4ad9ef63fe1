"""What a fit reports of its random effects: their variances, and each group's own effect."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arguments import one_of
from icselect.errors import InputError, did_you_mean
from icselect.fitting import VarianceComponent
from icselect.output import wording
from icselect.output.record import number
from icselect.output.section import Section, Table

if TYPE_CHECKING:
    from icselect.fitting import MixedEstimate

_METHODS = {
    "exact": "The log-likelihood is exact.",
    "quadrature": "The effects are integrated out by adaptive quadrature, until the log-likelihood settles.",
    "laplace": "The log-likelihood is Laplace's approximation.",
}
_SHOWN = 20


@dataclass(frozen=True)
class RandomPart:
    """It outlives the rows, in a saved result."""

    likelihood: str  # "exact", "quadrature" or "laplace"
    components: Sequence[VarianceComponent]

    def record(self) -> dict[str, Any]:
        return {"likelihood": self.likelihood, "components": list(map(vars, self.components))}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> RandomPart:
        components = [
            VarianceComponent(
                str(own["factor"]),
                int(own["groups"]),
                tuple(map(str, own["effects"])),
                *(number(own[name]) for name in ("value", "se", "low", "high")),
            )
            for own in record["components"]
        ]
        return cls(one_of("likelihood", record["likelihood"], _METHODS), components)

    def by_factor(self) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        for own in self.components:
            factor = found.setdefault(own.factor, {"groups": own.groups, "sd": {}})
            if len(own.effects) == 1:
                factor["sd"][own.effects[0]] = own.value
            else:
                factor.setdefault("correlation", {})[own.effects] = own.value
        for factor in found.values():
            if len(factor["sd"]) == 2 and "correlation" in factor:
                (factor["correlation"],) = factor["correlation"].values()
        return found

    def table(self) -> Table:
        rows = self.components
        figures = {"estimate": "value", "se": "se", "low": "low", "high": "high"}
        columns: dict[str, Any] = {
            "factor": [own.factor for own in rows],
            "name": [own.label for own in rows],
            "groups": [own.groups for own in rows],
            **{name: np.array([getattr(own, field) for own in rows]) for name, field in figures.items()},
        }
        return Table(columns, labels=2, headings={"name": "", "low": "2.5%", "high": "97.5%"})

    def section(self, error: float) -> Section:
        """`error` is the estimated distance from the log-likelihood to the true one."""
        return Section("random", "Random effects", list(self._sentences(error)), self.table())

    def _sentences(self, error: float) -> Iterator[str]:
        yield f"These are on the scale of the coefficients. {_METHODS[self.likelihood]}"
        if abs(error) >= 0.005:
            yield f"The true one is roughly {abs(error):.2g} {'higher' if error > 0 else 'lower'}."


def group_effects(estimate: MixedEstimate, factor: str | None) -> Section:
    """One column of estimates and one of standard errors for each effect, with a row for each group."""
    place = grouping_place(estimate, factor)
    grouping = estimate.effects.groupings[place]
    modes, errors = estimate.posterior.modes(place)
    columns: dict[str, Any] = {"group": list(grouping.levels)}
    for name, mode, error in zip(grouping.effects, modes, errors, strict=True):
        columns |= {f"{name}_effect" if name == "group" else name: mode, f"{name}_se": error}
    said = "Each group's most likely effect, given its own rows. Standard errors take the fit as given."
    return Section("group_effects", f"Effects of {grouping.name}", [said], Table(columns, shown=_SHOWN))


def grouping_place(estimate: MixedEstimate, factor: str | None) -> int:
    """The place of the grouping that `factor` names. None will do where there is only one."""
    names = [grouping.name for grouping in estimate.effects]
    if factor is None and len(names) == 1:
        return 0
    if factor not in names:
        cause = "Name a grouping factor." if factor is None else f"There is no grouping factor {factor!r}."
        hint = "" if factor is None else did_you_mean(str(factor), names)
        raise InputError(f"{cause}{hint} The model has {wording.listed(names)}.")
    return names.index(factor)
