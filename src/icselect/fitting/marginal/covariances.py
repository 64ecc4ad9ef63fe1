"""The effects' standard deviations and correlations as users know them, and the boundaries among them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import chdtri

from icselect.arrays import Floats
from icselect.data.designs.columns import INTERCEPT
from icselect.data.effects import Grouping, RandomEffects
from icselect.fitting.estimates.inference import critical_value
from icselect.fitting.marginal.layout import MixedLayout

_SINGULAR = 1e-12  # the least singular value of a block of L that counts, over its largest


@dataclass(frozen=True)
class VarianceComponent:
    """A standard deviation, or with two `effects` their correlation, and its 95% interval."""

    factor: str
    groups: int
    effects: tuple[str, ...]
    value: float
    se: float  # NaN at a boundary, as is the interval
    low: float
    high: float

    @property
    def label(self) -> str:
        return f"{'sd' if len(self.effects) == 1 else 'correlation'}({', '.join(self.effects)})"


def factors(effects: RandomEffects, layout: MixedLayout, vector: Floats) -> Iterator[tuple[Grouping, Floats]]:
    """Each grouping, with its own block of L."""
    factor, start = layout.cholesky(vector), 0
    for grouping in effects:
        own = slice(start, start := start + grouping.dimension)
        yield grouping, factor[own, own]


def _rank(factor: Floats, block: range) -> int:
    sizes = np.linalg.svd(factor[np.ix_(block, block)], compute_uv=False)
    return int(np.count_nonzero(sizes > _SINGULAR * sizes.max()))


@np.errstate(all="ignore")
def components(
    effects: RandomEffects, layout: MixedLayout, vector: Floats, covariance: Floats
) -> list[VarianceComponent]:
    """`covariance` is that of `vector`, and is carried over by the delta method."""
    found, among_cells = [], covariance[layout.effects, layout.effects]
    units = [list(factors(effects, layout, one)) for one in np.eye(layout.size)[layout.effects]]
    for place, (grouping, factor) in enumerate(factors(effects, layout, vector)):
        loadings, groups = grouping.to_user @ factor, len(grouping.levels)
        sigma = loadings @ loadings.T
        halves = np.array([grouping.to_user @ unit[place][1] @ loadings.T for unit in units])
        slopes = halves + halves.swapaxes(1, 2)  # of Σ, in each cell
        for effect, name in enumerate(grouping.effects):
            slope = slopes[:, effect, effect]
            figures = _deviation(
                float(sigma[effect, effect]), float(np.sqrt(slope @ among_cells @ slope)), groups
            )
            found.append(VarianceComponent(grouping.name, groups, (name,), *figures))
        for block in grouping.blocks:
            for a, b in combinations(block, 2):
                scale = np.sqrt(sigma[a, a] * sigma[b, b])
                value = sigma[a, b] / scale
                relative = slopes[:, a, a] / sigma[a, a] + slopes[:, b, b] / sigma[b, b]
                slope = slopes[:, a, b] / scale - value * relative / 2
                figures = _correlation(value, np.sqrt(slope @ among_cells @ slope), groups)
                if _rank(factor, block) < 2:
                    figures = float(np.sign(value)), np.nan, np.nan, np.nan
                names = grouping.effects[a], grouping.effects[b]
                found.append(VarianceComponent(grouping.name, groups, names, *figures))
    return found


def _deviation(variance: float, se: float, groups: int) -> tuple[float, float, float, float]:
    """In a balanced normal design, groups × (σ̂² + c)/(σ² + c) is χ² on groups − 1, where c is the variance
    of the error of a group's effect. Other designs take the c that gives their standard error."""
    if not variance > 0:
        return 0.0, np.nan, np.nan, np.nan
    total = se * np.sqrt(groups / 2)
    if not total > 0:
        return float(np.sqrt(variance)), np.nan, np.nan, np.nan
    if total < variance:  # as a sandwich may have it
        groups, total = 2 * (variance / se) ** 2, variance  # type: ignore[assignment]
    ends = variance + total * (groups / chdtri(groups - 1, np.array([0.025, 0.975])) - 1)
    low, high = np.sqrt(np.maximum(ends, 0.0)).tolist()
    return float(np.sqrt(variance)), float(se / np.sqrt(4 * variance)), low, high


def _correlation(value: float, se: float, groups: int) -> tuple[float, float, float, float]:
    """The interval is symmetric in Fisher's z."""
    reach = critical_value(max(groups - 2, 1)) * se / (1 - value**2)
    low, high = np.tanh(np.arctanh(value) + np.array([-reach, reach])).tolist()
    return float(value), float(se), low, high


@dataclass(frozen=True)
class Singularity:
    """A covariance on the edge of those that are possible."""

    limit: str
    simpler: str  # the model that it amounts to


def singularities(effects: RandomEffects, layout: MixedLayout, vector: Floats) -> list[Singularity]:
    found = []
    for grouping, factor in factors(effects, layout, vector):
        name = grouping.name
        if not factor.any():
            found.append(Singularity(f"a variance of 0 in {name}", f"the model without effects of {name}"))
            continue
        for block in grouping.blocks:
            rank, names = _rank(factor, block), grouping.effects[block.start : block.stop]
            loadings = (grouping.to_user @ factor)[block]
            absent = [own for own, row in zip(names, loadings, strict=True) if not row.any()]
            if absent:
                words = " and ".join("the intercept" if own == INTERCEPT else own for own in absent)
                limit = f"a variance of 0 for {words} in {name}"
                found.append(Singularity(limit, f"the model without that effect of {name}"))
            elif (rank, len(block)) == (1, 2):
                limit = f"a correlation of {'+' if loadings[0] @ loadings[1] > 0 else '-'}1 in {name}"
                found.append(Singularity(limit, f"one effect of {name} that moves both together"))
            elif rank < len(block):
                limit = f"a singular covariance in {name}"
                found.append(Singularity(limit, f"{rank} of its {len(block)} effects, which fix the others"))
    return found
