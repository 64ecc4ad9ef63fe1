"""Fit every family to many subsets of terms: in batches where masks serve, and otherwise one by one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.observations import Observations
from icselect.data.subsets import Subset, Subsets
from icselect.families.family import Family
from icselect.fitting import (
    End,
    Estimate,
    Estimates,
    Graph,
    InMemoryLikelihood,
    Layout,
    Likelihood,
    MultistartResult,
    by_scale,
    fit,
    fit_batch,
    fit_likelihood,
    may_be_multimodal,
    setting_of,
    subsample_size,
)
from icselect.search.expansion import Expansion, coordinates
from icselect.search.scores import ExtraFigures, Scores, Solution
from icselect.simulation.batches import run_batches
from icselect.threads import in_parallel

_BATCH_CELLS = 1 << 22  # subsets × (rows + what the solver holds for each), in one batch
_LEAST_BATCH = 128  # enough to make the Hessians one matrix product, where their memory allows
_TERMS_PER_BLOCK = 6
_WIDE_TERM = 16
_WORTH_A_COPY = 2 / 3  # a larger share of the columns is masked in place, to spare the memory
_WORTH_NARROWING = 1e8  # subsets × rows × columns²

ModelKey = tuple[Family, bool]


@dataclass(frozen=True, eq=False)
class Anchor:
    """The quadratics around one subset's fits."""

    starts: Mapping[ModelKey, Expansion]  # for the models that have a regular maximum there
    attained: Mapping[Family, Expansion]  # for the model that attains each family's supremum


@dataclass(frozen=True, eq=False)
class _Peak:
    """Where the search of one model ended, under one subset."""

    point: Floats  # on the columns of every term
    end: int  # an `End`
    holder: ModelKey  # the model that attains its supremum: itself, or a limit


@dataclass(frozen=True, eq=False)
class Scorer:
    subsets: Subsets
    families: Sequence[Family]
    families_for: Callable[[Observations], list[Family]]
    measure: ExtraFigures | None = None
    # What has been found so far. The scorers that `only` makes share these, since families share submodels.
    _full: dict[Family, Estimate] = field(default_factory=dict)
    _peaks: dict[tuple[Subset, ModelKey], _Peak] = field(default_factory=dict)
    _full_expansions: dict[ModelKey, Expansion] = field(default_factory=dict)
    _pilot_ceilings: dict[ModelKey, float] = field(default_factory=dict)  # the full model's maxima

    def fit_full_model(self, likelihood: Likelihood) -> list[Estimate]:
        """Each family with every term, which the search need not then fit again."""
        estimates, rows = fit_likelihood(likelihood, self.families), self.subsets.observations
        if likelihood.partitioned_rows is None and self.subsets.maskable([self._everything])[0]:
            self._full.update(zip(self.families, estimates, strict=True))
            if all(rows.designs[role] is design for role, design in likelihood.designs.items()):
                for result in dict.fromkeys(own.multistart for own in estimates if own.multistart):
                    self._note(self._everything, result, {})
                    if subsample_size(self._width) == subsample_size(0):  # every subset has the same pilot
                        for node, optimum in result.pilot_optima.items():
                            self._pilot_ceilings[model_key(node.layout)] = optimum.value[0]
        return estimates

    @property
    def _everything(self) -> Subset:
        return tuple(range(len(self.subsets.terms)))

    def only(self, families: Sequence[Family]) -> Scorer:
        return replace(self, families=families)

    @property
    def is_plain_regression(self) -> bool:
        """Whether every subset is a mask over one design, on rows that are all exact and all at hand."""
        rows = self.subsets.observations
        plain = all(
            part is None for part in (rows.upper, rows.truncated_below, rows.truncated_above, rows.effects)
        )
        return plain and list(rows.designs) == ["location"] and self.subsets.always_maskable

    def score(self, chosen: Sequence[Subset], anchor: Anchor | None = None) -> Scores:
        """The exact fits of these subsets. An `anchor` only makes them cheaper."""
        batches = list(self._batches(chosen))
        work = partial(self._score_some, [[chosen[row] for row in batch] for batch in batches], anchor)
        scores = Scores.joined(run_batches("Searching", work, len(batches), 1))
        return scores.take(np.argsort(np.concatenate(batches)))

    def _score_some(self, batches: Sequence[list[Subset]], anchor: Anchor | None, places: range) -> Scores:
        return self.score_batch([subset for place in places for subset in batches[place]], anchor)

    def score_batch(self, chosen: Sequence[Subset], anchor: Anchor | None) -> Scores:
        """One batch, which depends on no other."""
        scores = Scores.blank(len(chosen), len(self.families), self.measure)
        # Without covariates a family has other limits, so the intercept alone is fitted for itself.
        shared = self.subsets.maskable(chosen) & np.array(list(map(bool, chosen)))
        alone = {row: list(self.families) for row in np.flatnonzero(~shared).tolist()}
        rows = np.flatnonzero(shared)
        if len(rows):
            for graph in self._graphs:
                for row in self._fit_masked(scores, chosen, rows, graph, anchor):
                    alone.setdefault(row, []).extend(root.family for root in graph.roots)
        for family in self.families:
            if family.unavailable:
                for row in rows.tolist():
                    alone.setdefault(row, []).append(family)
        for row, families in alone.items():
            self._fit_alone(scores, row, chosen[row], families)
        return scores

    def _fit_masked(
        self, scores: Scores, chosen: Sequence[Subset], rows: Ints, graph: Graph, anchor: Anchor | None
    ) -> list[int]:
        """Enter these rows' fits under one graph's families, and give the rows that need their own design."""
        families, simple = [root.family for root in graph.roots], self._has_one_maximum(graph)
        if (self._has_pilot or not simple) and self._full.keys() >= set(families):
            is_full = np.array([chosen[row] == self._everything for row in rows.tolist()])
            for row in rows[is_full].tolist():
                self._enter_row(scores, row, families, [self._full[family] for family in families])
            rows = rows[~is_full]
        if anchor is not None and simple and len(rows):
            rows = rows[~self._fit_together(scores, chosen, rows, families, anchor)]
        if not self._has_pilot:
            if len(rows):
                self._fit_together(scores, chosen, rows, families, None)
            return []
        whole = [row for row in rows.tolist() if self._has_every_column(chosen[row])]

        def enter(row: int) -> None:
            self._enter_row(scores, row, families, self._fit_afresh(chosen[row], families, anchor))

        # A lone fit leaves the cores to the solver, which can share out its rows.
        list((in_parallel if len(whole) > 1 else map)(enter, whole))
        return [row for row in rows.tolist() if row not in whole]

    def _fit_alone(self, scores: Scores, row: int, subset: Subset, families: list[Family]) -> None:
        own = self.subsets.model(subset).observations
        self._enter_row(scores, row, families, fit(own, self.suited(families, own)))

    def _enter_row(self, scores: Scores, row: int, families: list[Family], estimates: list[Estimate]) -> None:
        for family, estimate in zip(families, estimates, strict=True):
            scores.enter(row, self.families.index(family), estimate, self.measure)

    def _has_every_column(self, subset: Subset) -> bool:
        """Whether none of the columns of its terms is empty or aliased."""
        masks, held = self.subsets.masks([subset]), [*subset, len(self.subsets.terms)]
        return all(masks[role][0, np.isin(own, held)].all() for role, own in self.subsets.owners.items())

    def _fit_afresh(self, subset: Subset, families: list[Family], anchor: Anchor | None) -> list[Estimate]:
        """With every start, for one graph's families, on all the columns of a subset's terms."""
        masks = self.subsets.masks([subset])
        rows, places = self.subsets.narrowed(masks)

        def forecast(layout: Layout) -> Floats | None:
            key = model_key(layout)
            if (peak := self._peaks.get((subset, key))) is not None and peak.end == End.MAXIMUM:
                return peak.point[None, coordinates(self._wide_layouts[key], places)]
            expansion = None if anchor is None else anchor.starts.get(key)
            return None if expansion is None else expansion.maxima(places, masks)[0]

        estimates = fit_likelihood(
            InMemoryLikelihood(rows), families, forecast, lambda own: self._pilot_ceilings.get(model_key(own))
        )
        assert estimates[0].multistart is not None  # the families are available
        self._note(subset, estimates[0].multistart, places)
        return estimates

    def _note(self, subset: Subset, result: MultistartResult, places: Mapping[str, Ints]) -> None:
        """Keep the ends of a search of one problem, which was made on the columns at `places`."""
        for node, optimum in result.optima.items():
            key, holder = model_key(node.layout), model_key(result.attaining(node).layout)
            if (wide := self._wide_layouts.get(key)) is not None:
                point = wide.blank.copy()
                point[coordinates(wide, places)] = optimum.own.points[0]
                self._peaks.setdefault((subset, key), _Peak(point, optimum.own.ends[0], holder))

    def suited(self, families: Sequence[Family], rows: Observations) -> list[Family]:
        """The families as a subset's own formula has them: without terms, some hold their threshold fixed."""
        if setting_of(rows) == self._wide.setting:
            return list(families)
        remade = {family.name: family for family in self.families_for(rows)}
        return [remade.get(family.name, family) for family in families]

    def _fit_together(
        self,
        scores: Scores,
        chosen: Sequence[Subset],
        rows: Ints,
        families: list[Family],
        anchor: Anchor | None,
    ) -> Flags:
        """Enter these rows' fits, and say which were regular enough to trust a warm start."""
        fits, places = self._solve([chosen[row] for row in rows], families, anchor)
        for estimates in fits:
            column = self.families.index(estimates.family)
            scores.enter_batch(rows, column, estimates, self.measure)
            for problems, layout, vectors in estimates.models():
                wide = self._wide_layouts[model_key(layout)]
                solution = Solution(model_key(layout), np.tile(wide.blank, (len(problems), 1)))
                solution.vectors[:, coordinates(wide, places)] = vectors
                scores.solution[rows[problems], column] = solution
                scores.place[rows[problems], column] = np.arange(len(problems))
        return fits[0].multistart.is_regular

    def _solve(
        self, chosen: Sequence[Subset], families: list[Family], anchor: Anchor | None
    ) -> tuple[list[Estimates], dict[str, Ints]]:
        """Each family's fits to these subsets, and the places of the columns that they were made on."""
        masks = self.subsets.masks(chosen)
        used = {role: np.atleast_2d(mask.any(axis=0)) for role, mask in masks.items()}
        used = {role: mask | (mask.mean() > _WORTH_A_COPY) for role, mask in used.items()}
        rows, places = self.subsets.narrowed(used)
        starts = {} if anchor is None else anchor.starts

        def start_of(layout: Layout) -> Floats | None:
            expansion = starts.get(model_key(layout))
            return None if expansion is None else expansion.maxima(places, masks)[0]

        likelihood = InMemoryLikelihood(rows, problems=len(chosen))
        columns = {role: masks[role][:, places[role]] for role in masks}
        return fit_batch(likelihood, families, columns, start_of, thorough=not starts), places

    def anchor(self, subset: Subset, near: Anchor | None = None, screening: bool = False) -> Anchor | None:
        """Expand the likelihood around a subset's fits, for warm starts and, if asked, for `screening`."""
        if not self.subsets.maskable([subset])[0]:
            return None
        starts: dict[ModelKey, Expansion] = {}
        attained: dict[Family, Expansion] = {}
        expansions = self._full_expansions if subset == self._everything else {}
        for graph in self._graphs:
            simple = self._has_one_maximum(graph)
            if not (simple or screening):
                continue
            roots = {root.family: (subset, model_key(root.layout)) for root in graph.roots}
            if not self._peaks.keys() >= set(roots.values()):
                self._locate(subset, graph, near or Anchor(self._full_expansions, {}))
            holders = {family: self._peaks[root].holder for family, root in roots.items()}
            for node in graph.nodes:
                key = model_key(node.layout)
                peak = self._peaks.get((subset, key))
                if peak is None or peak.holder != key or peak.end > End.EDGE or node.layout.kernel.kink:
                    continue
                gives_starts = peak.end == End.MAXIMUM and (simple or self._has_pilot)
                if key not in expansions and (gives_starts or key in holders.values()):
                    expansions[key] = Expansion.at(self._wide, self._wide_layouts[key], peak.point)
                if gives_starts:
                    starts[key] = expansions[key]
                attained |= {own: expansions[key] for own, holder in holders.items() if holder == key}
        return Anchor(starts, attained)

    def _locate(self, subset: Subset, graph: Graph, near: Anchor) -> None:
        families = [root.family for root in graph.roots]
        if near.starts and self._has_one_maximum(graph):
            fits, places = self._solve([subset], families, near)
            if fits[0].multistart.is_regular[0]:
                return self._note(subset, fits[0].multistart, places)
        self._fit_afresh(subset, families, near)

    def forecast(
        self, chosen: Sequence[Subset], family: Family, anchor: Anchor | None
    ) -> tuple[Floats, Ints]:
        """Each subset's rough gain in log-likelihood over the anchor (NaN if unknown), and its k."""
        masks, gains = self.subsets.masks(chosen), np.full(len(chosen), np.nan)
        if anchor is None or family not in anchor.attained:
            return gains, masks["location"].sum(axis=1)
        expansion = anchor.attained[family]
        for row in np.flatnonzero(self.subsets.maskable(chosen)).tolist():
            own = {role: mask[row, None] for role, mask in masks.items()}
            places = {role: np.flatnonzero(mask) for role, mask in own.items()}
            gains[row] = expansion.maxima(places, own)[1][0]
        layout = Layout(family, self.subsets.observations.designs)
        return gains, np.broadcast_to(layout.free_under(masks).sum(axis=-1), len(chosen))

    @cached_property
    def _wide(self) -> Likelihood:
        return InMemoryLikelihood(self.subsets.observations)

    @cached_property
    def _graphs(self) -> list[Graph]:
        """One for each scale, since the two share no model."""
        return [Graph(own, self._wide.setting, self._wide.designs) for own in by_scale(self.families)]

    @cached_property
    def _wide_layouts(self) -> dict[ModelKey, Layout]:
        return {model_key(node.layout): node.layout for graph in self._graphs for node in graph.nodes}

    @cached_property
    def _width(self) -> int:
        return sum(design.width for design in self.subsets.observations.designs.values())

    @property
    def _has_pilot(self) -> bool:
        """Whether a fit from scratch would search on a subsample, which costs less than a cold batch."""
        return len(self.subsets.observations) >= 3 * subsample_size(self._width)

    @property
    def starts_matter(self) -> bool:
        return not all(map(self._has_one_maximum, self._graphs))

    def _has_one_maximum(self, graph: Graph) -> bool:
        """Whether the start cannot matter. Other families get every start that a fresh fit would try."""
        rows = len(self.subsets.observations)
        return not any(
            may_be_multimodal(*model_key(node.layout), rows, int(node.layout.free.sum()))
            for node in graph.nodes
        )

    def _batches(self, chosen: Sequence[Subset]) -> Iterator[Ints]:
        """Subsets that use much the same terms go together, so that none pays for every column."""
        rows = len(self.subsets.observations)
        least = _WORTH_NARROWING / (rows * self._width**2)  # subsets, to repay a batch of their own
        groups = self._alike(chosen) if len(chosen) > least else [np.arange(len(chosen))]
        if small := [group for group in groups if len(group) < least]:
            groups = [*(group for group in groups if len(group) >= least), np.concatenate(small)]
        for group in groups:
            used = {term for row in group.tolist() for term in chosen[row]}
            width = self._width - sum(w for term, w in enumerate(self.subsets.widths) if term not in used)
            held = 10 * width**2
            size = max(_BATCH_CELLS // (rows + held), min(_LEAST_BATCH, _BATCH_CELLS // held), 1)
            yield from np.array_split(group, -(-len(group) // size))

    def _alike(self, chosen: Sequence[Subset]) -> list[Ints]:
        """Terms are cut into blocks, and subsets grouped by the blocks in which they hold a rare term."""
        shares = np.bincount([t for subset in chosen for t in subset], minlength=len(self.subsets.terms))
        blocks = {
            term: -term - 1 if width > _WIDE_TERM else term // _TERMS_PER_BLOCK
            for term, width in enumerate(self.subsets.widths)
            if width > _WIDE_TERM or shares[term] < len(chosen) / 4
        }
        groups: dict[frozenset[int], list[int]] = {}
        for row, subset in enumerate(chosen if blocks else ()):
            groups.setdefault(frozenset(blocks[t] for t in subset if t in blocks), []).append(row)
        return [np.array(group) for group in groups.values()] or [np.arange(len(chosen))]


def model_key(layout: Layout) -> ModelKey:
    """What tells the models of a graph apart, whichever terms it has."""
    return layout.family, "dispersion" in layout.roles.values()
