"""What a call asks for beyond its rows: the candidates, the aim, and any search or segments."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from icselect.arguments import one_of, whole
from icselect.data.dataset import Dataset
from icselect.data.files.read_options import READ_OPTIONS, ReadOptions
from icselect.data.observations import Observations, Outcome
from icselect.data.table import files_behind
from icselect.errors import InputError
from icselect.families import builtin, catalogue
from icselect.families.family import Family, Setting
from icselect.fitting.likelihood import setting_of
from icselect.ranking.candidates import Candidates
from icselect.ranking.criteria import Aim
from icselect.results.comparison import Comparison
from icselect.results.provenance import Call

SEARCHES = ("all", "stepwise")
_CHOOSING = ("families", "fixed", "objective", "criterion", "keep", "max_terms")


@dataclass(frozen=True, eq=False)
class Plan:
    outcome: Outcome
    aim: Aim
    families: catalogue.Requested
    fixed: Mapping[str, Mapping[str, float]]
    search: str | None
    keep: tuple[str, ...]
    max_terms: int | None
    by: Any
    inputs: tuple[Path, ...]  # the file that was read, if one was
    arguments: Mapping[str, Any]  # for the record; the options that describe rows are the dataset's

    @classmethod
    def of(cls, outcome: Outcome, data: Any, options: Mapping[str, Any]) -> tuple[Plan, dict[str, Any]]:
        """The plan, and the options that are left for `prepare`."""
        given = {
            name: value
            for name, value in options.items()
            if value is not None and (value is not False or name in ("success", "header"))  # False is a value
        }
        own = {name: given.pop(name) for name in _CHOOSING if name in given}
        reading = {name: _settled(given.pop(name)) for name in READ_OPTIONS if name in given}
        selecting = {"where": given["where"]} if "where" in given else {}
        if (selecting or reading) and data is None:
            raise InputError(f"`{next(iter(selecting | reading))}` needs the data, as the second argument.")
        search = one_of("search", given["search"], SEARCHES) if "search" in given else None
        for name in ("keep", "max_terms"):
            if name in own and search is None:
                raise InputError(f'`{name}` applies to a search. Add search="all" or search="stepwise".')
        own |= {name: _settled(own[name]) for name in ("families", "keep") if name in own}
        keep = own.get("keep", [])
        plan = cls(
            outcome,
            Aim.of(own.get("objective"), own.get("criterion")),
            own.get("families"),
            _checked_fixed(own.get("fixed", {})),
            search,
            tuple(map(str, keep if isinstance(keep, list) else [keep])),
            whole("max_terms", own["max_terms"], least=0) if "max_terms" in own else None,
            given.get("by"),
            files_behind(data),
            {name: _for_the_record(value) for name, value in (own | selecting | reading).items()},
        )
        return plan, {**given, "read": ReadOptions.of(**reading)}

    def families_for(self, observations: Observations) -> list[Family]:
        """The candidate families in catalogue order, with the `fixed` parameters held."""
        return builtin.catalogue(self.outcome).resolve(self.families, setting_of(observations), self.fixed)

    def fits_positive_values(self) -> bool:
        """Whether every candidate family is of positive values only."""
        families = builtin.catalogue(self.outcome).resolve(self.families, Setting(), self.fixed)
        return all(family.kernel.logarithmic for family in families)

    def call(self, dataset: Dataset) -> Call:
        return Call(self.outcome, self.arguments, dataset, list(self._unused(dataset)))

    def comparison(self, dataset: Dataset, candidates: Candidates) -> Comparison:
        result = Comparison(candidates, self.call(dataset))
        result.inputs = self.inputs
        return result

    def _unused(self, dataset: Dataset) -> Iterator[str]:
        """A note on each option that none of the candidates can use."""
        given = dataset.request.options
        if self.outcome != "counts" or not given.keys() & {"zero", "trials"}:
            return
        families = self.families_for(dataset.outline(next(iter(dataset.models.values()))))
        if "zero" in given and not any(family.zero_part for family in families):
            yield "`zero` has no effect: only the zero_inflated_ and hurdle_ families have a zero part."
        if "trials" in given and not any(family.link == "logit" for family in families):
            yield "`trials` has no effect: only the binomial uses it. To multiply the mean, give `exposure`."


def _settled(value: Any) -> Any:
    """Any collection as a list, which can be read once for each formula, and again for the record."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else value


def _checked_fixed(fixed: Any) -> Mapping[str, Mapping[str, float]]:
    if not (isinstance(fixed, Mapping) and all(isinstance(values, Mapping) for values in fixed.values())):
        raise InputError('`fixed` maps each family to its parameters, as in {"gamma": {"alpha": 2}}.')
    return fixed


def _for_the_record(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_for_the_record(item) for item in value]
    return value.name if isinstance(value, Family) else str(value) if isinstance(value, str) else value
