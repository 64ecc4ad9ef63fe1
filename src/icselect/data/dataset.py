"""Validated observations for each formula of a call, on the same rows, with an account of what was done."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from icselect import limits
from icselect.arrays import Floats, Ints
from icselect.data.designs.aliasing import spans
from icselect.data.fingerprint import Fingerprint, Kind, fingerprint, level_number
from icselect.data.formulas.encoding import learn_encoding
from icselect.data.formulas.syntax.tree import Variable
from icselect.data.model import Encoder, Model, with_log_exposure
from icselect.data.observations import Observations
from icselect.data.options import record_option
from icselect.data.outcome import Outcome, Truncation
from icselect.data.request import Request
from icselect.data.rows.losses import check_entries, money_notes
from icselect.data.rows.reading import complete_rows, is_list_of_columns, read_groups
from icselect.data.rows.responses import Amounts, Responses, require_variation, transformed
from icselect.data.rows.rows import RESPONSE, Rows, Tally
from icselect.data.rows.truncation import truncation_notes
from icselect.data.sampling import design_notes, require_several_units, with_design
from icselect.data.table import DataTable, Factor
from icselect.errors import InputError
from icselect.options import LABEL_LISTS
from icselect.threads import in_background

if TYPE_CHECKING:
    from icselect.data.partitions.rows import PartitionedRows
    from icselect.data.shared_encodings import SharedEncodings

Found = TypeVar("Found")

_WORTH_OVERLAP = 100_000  # rows
# Options that enter the model as covariates do, so that their columns are fingerprinted as covariates are.
_EXPLANATORY = ("exposure", "trend", "coinsurance", "mean_of")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Nothing that the fits use is shared with the user's table, so changing that later does no harm.

    `groups` and `covariate` do read the table when they are called, and refuse one that was overwritten.
    """

    request: Request
    models: Mapping[str, Model]
    tally: Tally
    table: DataTable
    kept: Ints | None  # places in the table; None for all of it
    given: Observations
    amounts: Amounts | None
    stated_limits: Floats | None  # `limit` before it is merged with the points of `censored` rows
    success: Any  # the label that counts as a success, where a binary response has labels
    _fingerprint: Fingerprint | Future[Fingerprint] | Responses | None  # or the rows to take it from
    _unchecked: Rows | None  # every row as it was read, kept for `by`
    checked: Responses | None  # kept for `search`

    sampled = False  # whether the arrays hold only a sample of a partitioned table

    @property
    def outcome(self) -> Outcome:
        return self.request.outcome

    @property
    def response(self) -> str:
        response = self.request.response
        if response is None:
            return RESPONSE
        return response.variables[0].name if response.is_column else response.text

    @property
    def observations(self) -> Observations:
        """Those of the first formula."""
        return next(iter(self.models.values())).observations

    @property
    def n(self) -> int:
        return self.observations.n

    @property
    def rows(self) -> int:
        return len(self.given)

    @property
    def rows_read(self) -> int:
        return self.tally.read

    @property
    def dropped(self) -> dict[str, int]:
        """The numbers of rows dropped, by what they had."""
        return dict(self.tally.dropped)

    @property
    def options(self) -> dict[str, Any]:
        """The options as given, as JSON can hold them."""
        return {
            name: list(map(record_option, value))
            if name in LABEL_LISTS or is_list_of_columns(value, self.table)
            else record_option(value)
            for name, value in self.request.given_options.items()
        }

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was done to the data, in plain sentences."""
        notes = [*self.table.notes, *self.tally.notes(), *money_notes(self.options)]
        notes += [*self.request.notes, *truncation_notes(self.request), *design_notes(self.observations)]
        notes += [
            f"Column {name!r} holds whole numbers stored as text, so it is a factor. For a slope, store them "
            "as numbers, or write I(...) around the name."
            for name in self.request.codes
        ]
        if self.success is not None:
            notes.append(f"In {self.response!r}, {self.success!r} counts as a success.")
        if self.request.zero_is_same and "exposure" in self.request.options:
            notes.append("Any zero part has the formula's terms, and log exposure as a covariate.")
        notes += [note for model in self.models.values() for note in model.notes(self.checked is not None)]
        return tuple(dict.fromkeys(notes))

    @cached_property
    def fingerprint(self) -> Fingerprint:
        self.let_go()
        if isinstance(own := self._fingerprint, Responses):
            return fingerprint_rows(own)
        return own if isinstance(own, Fingerprint) else _fingerprint(self.given, {})

    def let_go(self) -> None:
        """Wait until the user's arrays are no longer being read."""
        if isinstance(pending := self._fingerprint, Future):
            object.__setattr__(self, "_fingerprint", pending.result())

    @property
    def positions(self) -> Ints:
        """The places of the kept rows in the table, from 0."""
        return np.arange(self.rows) if self.kept is None else self.kept

    @property
    def labels(self) -> NDArray[Any]:
        """The kept rows as the user knows them: index labels, or a file's row numbers."""
        return self.table.labels()[self.positions]

    @property
    def covariates(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(variable.name for variable in self.request.formula_variables))

    @property
    def hurdle_needs_zero(self) -> bool:
        """Whether a hurdle would give rows with different means the same chance of a zero."""
        return "zero" not in self.request.options and any(
            "location" in rows.designs
            or rows.effects is not None
            or (rows.offset is not None and np.ptp(rows.offset) > 0)
            for rows in (model.observations for model in self.models.values())
        )

    def partitioned_rows(self, model: Model) -> PartitionedRows | None:
        """All the rows under a formula, where its observations are only a sample of them."""
        return None

    def outline(self, model: Model) -> Observations:
        """Rows that show which families apply: all of them, or else their extremes."""
        whole = self.partitioned_rows(model)
        return model.observations if whole is None else whole.outline

    def together(self, jobs: Sequence[Callable[[], Found]]) -> list[Found]:
        """Run jobs on these rows. On a partitioned table they share their passes."""
        return [job() for job in jobs]

    def covariate(self, name: str) -> Floats | NDArray[Any]:
        """A column on the kept rows: numbers, or the labels of a factor."""
        self.table.require_unchanged()
        as_factor = Variable(self.table.resolve(name), as_factor=True) in self.request.variables
        column = self.table.factor(name) if as_factor else self.table.column(name)
        if isinstance(column, Factor):
            return np.array([*column.levels, None], dtype=object)[column.codes[self.positions]]
        return column[self.positions]

    def groups(self, given: Any, name: str = "groups") -> tuple[Ints, tuple[Any, ...]]:
        """Codes for the kept rows, and their labels, from a column or an array over the rows read or kept."""
        table = self.table
        if isinstance(given, str) or is_list_of_columns(given, table):
            table.require_unchanged()
        if not isinstance(given, str) and hasattr(given, "__len__") and len(given) == self.rows:
            factor = read_groups(name, given, table.take(self.positions))
        else:
            factor = read_groups(name, given, table).take(self.positions)
        if (lacking := factor.codes < 0).any():
            raise InputError(f"`{name}` is missing in {table.describe_rows(self.positions[lacking])}.")
        return factor.codes, factor.levels

    def segments(self) -> dict[Hashable, Dataset | InputError]:
        """For each level of `by`, its rows prepared as if alone, or the reason why they cannot be."""
        from icselect.data.shared_encodings import SharedEncodings

        rows, by = self._segmented()
        limits.SEGMENTS.check(len(by.levels))
        order = np.argsort(by.codes, kind="stable")
        starts = np.searchsorted(by.codes[order], np.arange(len(by.levels) + 1))
        found: dict[Hashable, Dataset | InputError] = {}
        shared = SharedEncodings(self.models.values(), self.positions, len(self.table))
        for label, start, stop in zip(by.levels, starts[:-1], starts[1:], strict=True):
            try:
                found[label] = self._subset(rows, order[start:stop], shared)
            except InputError as error:
                found[label] = error
        return found

    def pooled(self, labels: Iterable[Hashable]) -> Dataset:
        """The rows of these segments together."""
        rows, by = self._segmented()
        wanted = set(labels)
        chosen = np.array([*(level in wanted for level in by.levels), False])
        return self._subset(rows, np.flatnonzero(chosen[by.codes]))

    def _segmented(self) -> tuple[Rows, Factor]:
        assert self._unchecked is not None, "segments need `by`"
        groups = dict(self._unchecked.groups)
        by = groups.pop("by")
        return replace(self._unchecked, groups=groups), by

    def _subset(self, rows: Rows, places: Ints, shared: SharedEncodings | None = None) -> Dataset:
        return build_dataset(
            self.request, replace(rows.take(places), tally=Tally(len(places))), shared=shared
        )


@np.errstate(all="ignore")
def check_rows(request: Request, rows: Rows) -> Responses:
    """Drop incomplete rows and validate the rest. Nothing is learnt, so partitions can do this apart."""
    rows = complete_rows(request, rows)
    if request.of_lifetimes:
        check_entries(rows)
    found = request.outcome.check(rows, request.options, request.truncation or Truncation())
    if request.of_lifetimes:
        found = replace(found, observations=replace(found.observations, lifetimes=True))
    return with_design(found)


@np.errstate(all="ignore")
def fingerprint_rows(responses: Responses) -> Fingerprint:
    """The fingerprint of checked rows, with each column that explains them."""
    given, columns = responses.given, _explanatory_columns(responses.rows)
    variant = ""
    if responses.observations.weighted_sample:
        columns["sampling_weights"], variant = responses.observations.row_weights, "weighted for a survey"
    mirror = None
    if responses.rows.success is not None:
        mirror = replace(_fingerprint(replace(given, y=1 - given.y), columns), variant=variant)
    return replace(_fingerprint(given, columns), variant=variant, mirror=mirror)


@np.errstate(all="ignore")
def build_dataset(
    request: Request, unchecked: Rows, overlap: bool = False, shared: SharedEncodings | None = None
) -> Dataset:
    """With `overlap` many rows are fingerprinted while the caller goes on, who must then `let_go`.

    `shared` is for a segment, whose rows are our own copy.
    """
    responses = check_rows(request, unchecked)
    rows, plain = responses.rows, responses.observations
    if not rows.size:
        raise rows.tally.none_left()
    if plain.upper is not None and np.isinf(plain.upper).all():
        raise InputError(
            "Every row is censored, with no upper bound, so the likelihood has no maximum. "
            "Check `censored`, `limit` and `upper`."
        )
    require_variation(responses)
    require_several_units(responses)
    models = learn_models(request, responses, shared)
    digest: Fingerprint | Future[Fingerprint] | Responses | None = None
    if shared is not None:
        digest = responses
    # Covariates are the user's own arrays, which may change. The responses are ours, and can wait.
    elif _explanatory_columns(rows) or rows.success is not None or plain.weighted_sample:
        job = partial(fingerprint_rows, responses)
        digest = in_background(job) if overlap and rows.size > _WORTH_OVERLAP else job()
    return Dataset(
        request,
        models,
        rows.tally,
        rows.table,
        rows.kept,
        responses.given,
        responses.amounts,
        rows.values.get("limit") if "censored" in rows.values else responses.given.limit,
        rows.success,
        digest,
        unchecked if "by" in unchecked.groups else None,
        responses if request.options.get("search") else None,
    )


def learn_models(
    request: Request, responses: Responses, shared: SharedEncodings | None = None
) -> dict[str, Model]:
    rows = with_log_exposure(responses.rows) if request.zero_is_same else responses.rows
    factors = {
        variable: replace(column, codes=np.empty(0, dtype=np.intp))
        for variable, column in rows.covariates.items()
        if isinstance(column, Factor)
    }
    learnt = {} if shared is None else shared.on_rows(rows.positions)
    models = {}
    for name, model in request.models.items():
        plain, transform = responses.observations, model.transform
        if transform is not None:
            transform = transform.learn(plain.y, plain.frequencies)
            plain = transformed(responses, transform)
        roles, designs = {}, {}
        for role, side in model.sides.items():
            if side not in learnt:
                learnt[side] = learn_encoding(side, rows.frame)
            roles[role], designs[role] = learnt[side]
        exposure = plain.size if plain.support.of_totals else None
        aliased = exposure is not None and spans(designs["location"], np.log(exposure))
        encoder = Encoder(request, roles, factors, aliased)
        observations, effects = encoder.attach(plain, rows, designs), None
        if random := model.sides["location"].random:
            from icselect.data.formulas.random_terms import learn_effects

            effects, encoded = learn_effects(random, rows.frame, designs["location"])
            observations = replace(observations, effects=encoded)
        models[name] = Model(name, model.formula, observations, transform, replace(encoder, effects=effects))
    return models


def _explanatory_columns(rows: Rows) -> dict[str, Floats | Factor]:
    columns = {variable.name: column for variable, column in rows.covariates.items()}
    return columns | {rows.sources[name]: rows.values[name] for name in _EXPLANATORY if name in rows.sources}


def _fingerprint(given: Observations, covariates: Mapping[str, Floats | Factor]) -> Fingerprint:
    support, y = given.support, given.y
    kind: Kind = "mass" if support.discrete else "mixed" if np.isin(y, support.atoms).any() else "density"
    if support.of_categories:  # by label, so that their order changes nothing
        y = np.array(list(map(level_number, support.categories)))[y.astype(np.intp)]
    return fingerprint(
        y,
        kind,
        weights=given.weights,
        upper=given.upper,
        floor=given.truncated_below,
        ceiling=given.truncated_above,
        trials=given.size,
        covariates=covariates,
    )
