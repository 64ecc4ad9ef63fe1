"""The ranking and the verdict: the part of a Comparison that every analysis builds on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.errors import InputError, UnknownName, did_you_mean
from icselect.output.document import Document
from icselect.output.section import Section, Table
from icselect.results import tables
from icselect.results.candidates import Candidates
from icselect.results.fit import Fit, needs_rows
from icselect.results.provenance import Call, data_section, headline, provenance_of
from icselect.selection import wording
from icselect.selection.criteria import LABELS, Aim
from icselect.selection.ranking import Ranking
from icselect.selection.tradeoff import Tradeoff
from icselect.selection.verdict import Verdict, judge

if TYPE_CHECKING:
    import pandas as pd

    from icselect.data.dataset import Dataset

_MANY_TERMS = 5


class ComparisonCore(Document):
    def __init__(
        self, candidates: Candidates, aim: Aim, origin: Call | Mapping[str, Any], remarks: Sequence[str] = ()
    ) -> None:
        """`origin` is the call that made it, or the provenance that was saved. `remarks` join the verdict."""
        self.candidates, self.aim, self.n = candidates, aim, candidates.n
        self.remarks = tuple(remarks)
        self.analyses: dict[str, Section] = {}
        self._origin = origin
        tic = np.array([fit.tic for fit in candidates.fits]) if aim.criterion == "tic" else None
        self.ranking = Ranking(
            candidates.names, candidates.loglik, candidates.k, self.n, candidates.alike, tic
        )
        if (
            aim.criterion != "aic"
            and self.ranking.leader(aim.criterion) is None
            and self.ranking.ranked("aic")
        ):
            raise InputError(
                f"{aim.label} is undefined for every candidate (n = {self.n:,}). Choose another criterion."
            )

    @cached_property
    def table(self) -> pd.DataFrame:
        """The ranking as a DataFrame indexed by model name, best first."""
        return tables.ranking_table(self).frame().rename_axis("model")

    @cached_property
    def verdict(self) -> Verdict:
        """The choice, its margin and its grade. `str()` gives it in plain words."""
        leaders = self.leaders()
        cautions = dict.fromkeys(caution for fit in leaders for caution in fit.cautions)
        found = [section.verdict for section in self.analyses.values() if section.verdict]
        boundary = tables.boundary(leaders[0]) if leaders[0].status == "boundary" else None
        remarks = [*self._differences(leaders[0]), *cautions, *self.remarks, *found]
        return judge(self.ranking, self.aim, boundary, remarks, checked="check" in self.analyses)

    def _differences(self, leader: Fit) -> Iterator[str]:
        """How the rivals that the verdict names differ from the leader, where the names are long."""
        if len(leader.terms) < _MANY_TERMS or self.ranking.leader(self.aim.criterion) is None:
            return
        rivals = {self.ranking.runner_up(self.aim.criterion): "the runner-up"}
        for criterion in ("aic", "bic"):
            rivals.setdefault(self.ranking.leader(criterion), f"{LABELS[criterion]}'s choice")
        for position, called in rivals.items():
            rival = leader if position is None else self.candidates.fits[position]
            changes = {
                "drops": [term for term in leader.terms if term not in rival.terms],
                "adds": [term for term in rival.terms if term not in leader.terms],
            }
            said = [f"{verb} {wording.listed(terms, most=8)}" for verb, terms in changes.items() if terms]
            if said and rival.terms:
                yield f"Beside the leader, {called} {', and '.join(said)}."

    @property
    def best(self) -> Fit:
        """The fit that the verdict chooses."""
        fit = self.candidates.fits[self._order[0]]
        if fit.status == "failed":
            raise InputError(
                f"No candidate could be fitted. {fit.name}: {wording.sentence(fit.reason or '')}"
            )
        return fit

    def versus(self, complex: str | Fit, simple: str | Fit) -> Tradeoff:
        """One model's gain in fit over another, against what AIC and BIC charge for its extra parameters."""
        complex, simple = self._name_of(complex), self._name_of(simple)
        larger, smaller = self[complex], self[simple]
        for fit in (larger, smaller):
            if fit.status == "failed":
                raise InputError(f"The fit of {fit.name} failed, so it cannot be set against another.")
        return Tradeoff(2 * (larger.loglik - smaller.loglik), larger.k - smaller.k, self.n, complex, simple)

    def _name_of(self, model: str | Fit) -> str:
        """A model's name, from itself or from one of this result's own fits."""
        if not isinstance(model, Fit):
            return model
        if self[model.name] is not model:
            raise InputError(f"That fit of {model.name} belongs to another result. Give a model's name.")
        return model.name

    def __getitem__(self, name: str) -> Fit:
        if name not in self._positions:
            hint = did_you_mean(str(name), self.candidates.names[:1000])
            raise UnknownName(
                f"There is no model {name!r}.{hint} The models are {wording.listed(list(self), 20)}."
            )
        return self.candidates.fits[self._positions[name]]

    def __iter__(self) -> Iterator[str]:
        return (self.candidates.names[position] for position in self._order)

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def __len__(self) -> int:
        return len(self.candidates.names)

    @cached_property
    def _positions(self) -> dict[object, int]:
        return {name: position for position, name in enumerate(self.candidates.names)}

    @cached_property
    def _order(self) -> list[int]:
        return self.ranking.order(self.aim.criterion).tolist()

    def leaders(self) -> list[Fit]:
        """The fits that are described in full, best first: all of them, except after a large search."""
        return [self.candidates.fits[position] for position in self._order[: tables.DETAILED]]

    @property
    def has_rows(self) -> bool:
        return all(fit.has_rows for fit in self.leaders())

    @property
    def dataset(self) -> Dataset:
        return self.candidates.fits[self._order[0]].dataset

    def fitted(self, use: str) -> list[Fit]:
        """The fits that did not fail, best first, for an analysis (`use`) that needs their rows."""
        fits = [self.candidates.fits[at] for at in self._order if self.candidates.status[at] != "failed"]
        for fit in fits or [self.best]:
            if not fit.has_rows:
                raise needs_rows(use, fit.name)
        return fits

    def add(self, section: Section) -> None:
        """Keep what an analysis found. It appears in every output, and in the verdict if it says so."""
        self.analyses[section.key] = section
        vars(self).pop("verdict", None)

    @cached_property
    def provenance(self) -> Mapping[str, Any]:
        """The call, the versions and an account of the rows."""
        return provenance_of(self._origin) if isinstance(self._origin, Call) else self._origin

    def sections(self, full: bool = False) -> list[Section]:
        verdict = Section("verdict", "Verdict", [self.verdict.text])
        table = tables.ranking_table(self)
        title, notes = headline(self.provenance, self.n), tables.model_notes(table)
        if not full:
            ranking = Section("ranking", title, [*self.provenance["data"]["notes"], *notes], table)
            return [ranking, *self.analyses.values(), verdict]
        described = (data_section(self.provenance, self.n), tables.parameters_section(self.leaders()))
        ranking = Section("ranking", title, notes, table)
        return [ranking, verdict, *self.analyses.values(), *filter(None, described)]

    def record(self) -> dict[str, Any]:
        """The JSON record, as a dict."""
        from icselect.results.saved import record_of

        return record_of(self)

    def _main_table(self) -> Table:
        # With n, the file is one that `icselect compare` reads.
        return Table({**tables.ranking_table(self).columns, "n": [self.n] * len(self)})
