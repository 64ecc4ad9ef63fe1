"""Starting points: a kernel's own guess, or the fit of a model inside."""

from collections.abc import Mapping

import numpy as np

from icselect.arrays import Floats
from icselect.families.family import Submodel
from icselect.fitting.graph import Node
from icselect.fitting.likelihood import Likelihood


@np.errstate(all="ignore")
def guesses(likelihood: Likelihood, node: Node) -> list[Floats]:
    """The kernel's guess with no covariates, and one for each of the family's restarts. Each is (1, size)."""
    family, sketch = node.family, likelihood.sketch(node.layout.kernel)
    return [
        _constant(likelihood, node, {**family.kernel.start(sketch, {**restart, **family.fixed}), **restart})
        for restart in ({}, *family.restarts)
    ]


def _constant(likelihood: Likelihood, node: Node, values: Mapping[str, float]) -> Floats:
    layout = node.layout
    vector = layout.blank[None].copy()
    for name in node.family.free:
        slot = layout.slots[name]
        design = likelihood.observations.designs[layout.roles[name]] if name in layout.roles else None
        if design is None or design.has_intercept:
            vector[0, slot.start] = values[name]
        elif design.width:  # as near to constant as the columns allow
            ones = np.ones((1, len(design)))
            vector[0, slot] = (
                values[name] * np.linalg.lstsq(design.gram(ones)[0], design.transposed_times(ones)[0])[0]
            )
    return vector


@np.errstate(all="ignore")
def embed(node: Node, inner: Node, submodel: Submodel, points: Floats) -> Floats:
    """The points of `node` that stand for `points` of a model inside it."""
    layout, source = node.layout, inner.layout
    start = submodel.start
    intercepts = start(source.intercepts(points)) if callable(start) else start or {}
    vectors = layout.blank[None].repeat(len(points), axis=0)
    for name in node.family.free:
        first = layout.slots[name].start
        if name in source.slots:
            shared = points[:, source.slots[name]]
            if source.roles.get(name) != layout.roles.get(name):
                shared = shared[:, :1]
            vectors[:, first : first + shared.shape[1]] = shared
        if name in intercepts:
            vectors[:, first] = intercepts[name]
    return vectors
