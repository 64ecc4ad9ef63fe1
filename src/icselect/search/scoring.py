"""Fit every family to many subsets of terms: in batches where masks serve, and otherwise one by one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.observations import Observations
from icselect.data.subsets import Subset, Subsets
from icselect.families.family import Family
from icselect.fitting import (
    End,
    Estimates,
    Graph,
    InMemoryLikelihood,
    Layout,
    Likelihood,
    MultistartResult,
    by_scale,
    fit,
    fit_batch,
    may_be_multimodal,
    setting_of,
    subsample_size,
)
from icselect.search.expansion import Expansion, coordinates
from icselect.search.scores import ExtraFigures, Scores, Solution
from icselect.simulation.batches import run_batches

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
class Scorer:
    subsets: Subsets
    families: Sequence[Family]
    families_for: Callable[[Observations], list[Family]]
    measure: ExtraFigures | None = None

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
                families = [root.family for root in graph.roots]
                cold = rows
                if anchor is not None and self._has_one_maximum(graph):
                    cold = rows[~self._fit_together(scores, chosen, rows, families, anchor)]
                if self._has_pilot:
                    for row in cold.tolist():
                        alone.setdefault(row, []).extend(families)
                elif len(cold):
                    self._fit_together(scores, chosen, cold, families, None)
        for family in self.families:
            if family.unavailable:
                for row in rows.tolist():
                    alone.setdefault(row, []).append(family)
        for row, families in alone.items():
            self._fit_alone(scores, row, chosen[row], families)
        return scores

    def _fit_alone(self, scores: Scores, row: int, subset: Subset, families: list[Family]) -> None:
        own = self.subsets.model(subset).observations
        for family, estimate in zip(families, fit(own, self.suited(families, own)), strict=True):
            scores.enter(row, self.families.index(family), estimate, self.measure)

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
        for wide in self._graphs:
            simple = self._has_one_maximum(wide)
            if not (simple or screening):
                continue
            result, places = self._locate(subset, wide, near if simple else None)
            holders = {root.family: result.attaining(root) for root in result.graph.roots}
            for node, optimum in result.optima.items():
                own, inside = optimum.own, result.attaining(node) is node
                wanted = simple or node in holders.values()
                if wanted and inside and own.ends[0] <= End.EDGE and not node.layout.kernel.kink:
                    expansion = Expansion.at(
                        self._wide, self._wide_layouts[model_key(node.layout)], own.points[0], places
                    )
                    attained |= {family: expansion for family, holder in holders.items() if holder is node}
                    if simple and own.ends[0] == End.MAXIMUM:
                        starts[model_key(node.layout)] = expansion
        return Anchor(starts, attained)

    def _locate(
        self, subset: Subset, wide: Graph, near: Anchor | None
    ) -> tuple[MultistartResult, dict[str, Ints]]:
        families = [root.family for root in wide.roots]
        if near is not None and near.starts:
            fits, places = self._solve([subset], families, near)
            if fits[0].multistart.is_regular[0]:
                return fits[0].multistart, places
        rows, places = self.subsets.narrowed(self.subsets.masks([subset]))
        result = fit(rows, families)[0].multistart
        assert result is not None  # the families are available
        return result, places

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
