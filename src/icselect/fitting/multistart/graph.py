"""The families asked for, with every model that they contain or approach, smallest first."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from icselect.data.designs.design import Design
from icselect.families.family import Family, Setting, Submodel
from icselect.fitting.likelihood.layout import Layout


@dataclass(eq=False)
class Node:
    """One model: a family with the designs that its predictors take."""

    layout: Layout
    inner: tuple[tuple[Node, Submodel], ...]  # the models directly inside, and how each is reached
    level: int  # above that of every model inside, and the same for models of about the same size
    candidate: bool = False  # asked for, and not only met inside another

    @property
    def family(self) -> Family:
        return self.layout.family


def graph_of(families: Iterable[Family], setting: Setting, designs: Mapping[str, Design]) -> Graph:
    return Graph(families, setting, designs) if designs else _without_covariates(tuple(families), setting)


@lru_cache(maxsize=32)
def _without_covariates(families: tuple[Family, ...], setting: Setting) -> Graph:
    return Graph(families, setting, {})


class Graph:
    """The candidates are its `roots`. A model that several of them contain is one node, fitted once."""

    def __init__(self, families: Iterable[Family], setting: Setting, designs: Mapping[str, Design]) -> None:
        self._setting, self._designs = setting, designs
        self._candidates = list(families)
        self._nodes: dict[tuple[Family, bool], Node] = {}
        self.roots = [self._node(family, setting.dispersion_terms) for family in self._candidates]
        self.nodes = list(self._nodes.values())  # each after those inside it
        del self._designs  # a graph outlives its fit, and must not keep the rows alive

    def within(self, roots: Iterable[Node]) -> list[Node]:
        """The roots and every model inside them."""
        found = set(roots)
        for node in reversed(self.nodes):
            if node in found:
                found.update(inner for inner, _ in node.inner)
        return [node for node in self.nodes if node in found]

    def _node(self, family: Family, dispersed: bool) -> Node:
        """The node of a family, which is `dispersed` if its spread takes the `dispersion` terms."""
        dispersed = dispersed and family.spread is not None
        if (family, dispersed) not in self._nodes:
            layout = Layout(family, self._designs, dispersed)
            submodels = family.inside(self._setting) if self._can_shift(layout) else ()
            inner = tuple(
                (
                    self._node(
                        sub.family, dispersed and sub.dispersed and sub.family.spread == family.spread
                    ),
                    sub,
                )
                for sub in submodels
                if not sub.incidental or sub.family in self._candidates
            )
            level = max([len(family.free), *(node.level + 1 for node, _ in inner)])
            self._nodes[family, dispersed] = Node(layout, inner, level, family in self._candidates)
        return self._nodes[family, dispersed]

    def _can_shift(self, layout: Layout) -> bool:
        """Reaching a submodel shifts predictors, which takes an intercept. A count's mean stays put."""
        return all(
            self._designs[role].has_intercept or (role == "location" and layout.kernel.discrete)
            for role in layout.roles.values()
        )
