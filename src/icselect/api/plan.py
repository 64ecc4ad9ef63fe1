"""What a call asks for beyond its rows: the candidates, the aim, and any search or segments."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast, get_args

from icselect.analyses.averaging.weights import weights_of
from icselect.api.search_options import SEARCH_OPTIONS, SearchOptions
from icselect.api.signature import SharedOptions
from icselect.arguments import one_of
from icselect.data.dataset import Dataset
from icselect.data.files.read_options import READ_OPTIONS, ReadOptions
from icselect.data.observations import Observations
from icselect.data.outcome import Outcome
from icselect.data.table import Where, files_behind
from icselect.errors import InputError
from icselect.families import builtin
from icselect.families.catalogue import Catalogue, Requested
from icselect.families.family import Family, Setting
from icselect.fitting import Errors, setting_of
from icselect.output import wording
from icselect.ranking.candidates import Candidates
from icselect.ranking.criteria import Aim
from icselect.ranking.fits.bounded_predictions import endless_mean
from icselect.ranking.fits.fit import Fit
from icselect.results.comparison import Comparison
from icselect.results.provenance import Call

# The keywords that the plan takes for itself, in the order in which the record gives them.
OWN_KEYWORDS = (
    "families",
    "fixed",
    "objective",
    "criterion",
    "c_hat",
    "errors",
    *SEARCH_OPTIONS,
    "where",
    *READ_OPTIONS,
)
_MOST_PROBED = 20
_ROWS_PER_COEFFICIENT = 10
_FEW_ROWS = (
    "With under {} observations for each coefficient, the default leaves out {}, which can win by threading "
    "a few of them. Name `families` to fit those too."
)


@dataclass(frozen=True, eq=False)
class Plan:
    outcome: Outcome
    aim: Aim
    errors: Errors | None
    families: Requested
    fixed: Mapping[str, Mapping[str, float]]
    search: SearchOptions | None
    by: Any
    read: ReadOptions
    where: Where | None
    inputs: tuple[Path, ...]  # the file that was read, if one was
    arguments: Mapping[str, Any]  # for the record; the options that describe rows are the dataset's
    notes: tuple[str, ...] = ()  # on the choice of candidates
    _resolved: dict[Setting, list[Family]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, outcome: Outcome, data: Any, shared: SharedOptions) -> Plan:
        given = {
            name: _settled(value)
            for name, value in shared.items()
            if name in OWN_KEYWORDS and value is not None
        }
        if data is None and (reading := [name for name in ("where", *READ_OPTIONS) if name in given]):
            raise InputError(f"`{reading[0]}` needs the data, as the second argument.")
        return cls(
            outcome,
            Aim.of(shared.get("objective"), shared.get("criterion"), shared.get("c_hat")),
            checked_errors(shared.get("errors")),
            given.get("families"),
            _checked_fixed(given.get("fixed", {})),
            SearchOptions.of(shared.get("search"), given),
            shared.get("by"),
            ReadOptions.of(**{name: given[name] for name in READ_OPTIONS if name in given}),
            given.get("where"),
            files_behind(data),
            {name: _for_the_record(given[name]) for name in OWN_KEYWORDS if name in given},
        )

    @property
    def catalogue(self) -> Catalogue:
        return builtin.catalogue(self.outcome.name)

    def families_for(self, observations: Observations) -> list[Family]:
        """The candidate families in catalogue order, with the `fixed` parameters held."""
        if (setting := setting_of(observations)) not in self._resolved:  # segments mostly share one
            self._resolved[setting] = self.catalogue.resolve(self.families, setting, self.fixed)
        return list(self._resolved[setting])

    def for_rows(self, dataset: Dataset) -> Plan:
        """With the default families narrowed to those that suit the question and the number of rows."""
        if self.families is not None:
            return self
        catalogue, models = self.catalogue, list(dataset.models.values())
        usual = catalogue.defaults(setting_of(dataset.outline(models[0])))
        kept, notes = set(usual), list(self.notes)
        if catalogue.for_terms is not None and (self.search is not None or len(models) > 1):
            kept &= set(catalogue.for_terms)
        if dataset.request.has_effects and kept & set(catalogue.for_effects or ()):
            kept &= set(catalogue.for_effects or ())
        designs = [own.observations.designs.get("location") for own in models]
        widest = max((design.width for design in designs if design is not None), default=1)
        if catalogue.for_few_rows is not None and widest > 1 and dataset.n < _ROWS_PER_COEFFICIENT * widest:
            if flexible := [name for name in usual if name in kept and name not in catalogue.for_few_rows]:
                notes.append(_FEW_ROWS.format(_ROWS_PER_COEFFICIENT, wording.listed(flexible)))
            kept -= set(flexible)
        families = [name for name in usual if name in kept or name in self.fixed]
        return self if len(families) == len(usual) else replace(self, families=families, notes=tuple(notes))

    def fits_positive_values(self) -> bool:
        """Whether every candidate family is of positive values only."""
        families = self.catalogue.resolve(self.families, Setting(), self.fixed)
        return all(family.kernel.logarithmic for family in families)

    def call(self, dataset: Dataset) -> Call:
        return Call(self.outcome.name, self.arguments, dataset, [*self.notes, *self._unused(dataset)])

    def comparison(self, dataset: Dataset, candidates: Candidates) -> Comparison:
        candidates.default_families = "families" not in self.arguments
        if dataset.observations.support.of_amounts and candidates.status[candidates.order[0]] != "failed":
            candidates.remarks += tuple(endless_mean(_averaged(candidates)))
        result = Comparison(candidates, self.call(dataset))
        result.inputs = self.inputs
        return result

    def _unused(self, dataset: Dataset) -> Iterator[str]:
        """A note on each option that none of the candidates can use."""
        given = dataset.request.given_options
        if not given.keys() & {"zero", "trials"}:
            return
        families = self.families_for(dataset.outline(next(iter(dataset.models.values()))))
        if "zero" in given and not any(family.zero_part for family in families):
            yield "`zero` has no effect: only the zero_inflated_ and hurdle_ families have a zero part."
        if "trials" in given and not any(family.link != "log" for family in families):
            yield "`trials` has no effect: only the binomial uses it. To multiply the mean, give `exposure`."


def _averaged(candidates: Candidates) -> Iterator[Fit]:
    """The leader, and only on demand the next few models of the average."""
    yield candidates.best
    for name in list(weights_of(candidates))[1:_MOST_PROBED]:
        yield candidates[name]


def checked_errors(errors: Any) -> Errors | None:
    return None if errors is None else cast(Errors, one_of("errors", errors, get_args(Errors)))


def _settled(value: Any) -> Any:
    """Any collection as a list, which can be read once for each formula, and again for the record."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else value


def _checked_fixed(fixed: Any) -> Mapping[str, Mapping[str, float]]:
    if not (isinstance(fixed, Mapping) and all(isinstance(values, Mapping) for values in fixed.values())):
        raise InputError('`fixed` maps each family to its parameters, as in {"gamma": {"alpha": 2}}.')
    return fixed


def _for_the_record(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_for_the_record(item) for item in value]
    return value.name if isinstance(value, Family) else str(value) if isinstance(value, str) else value
