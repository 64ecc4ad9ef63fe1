"""For the report's account of the data: the exposure, the weights and the sampling design."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.output import wording
from icselect.output.section import show
from icselect.results.methods import option_text
from icselect.results.report.record import span

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset

_NAMES = {
    "exposure": "Exposure",
    "trials": "Trials",
    "mean_of": "Size of each average",
    "weights": "Frequency weights",
    "sampling_weights": "Sampling weights",
    "strata": "Strata",
    "cluster": "Clusters",
}


def design(provenance: Mapping[str, Any], dataset: Dataset | None) -> Iterator[tuple[str, str]]:
    """Each option that was given. A result that has all its rows adds their figures."""
    options = provenance["call"]["arguments"] if dataset is None else dataset.options
    figures = {} if dataset is None else dict(_figures(dataset))
    for name, heading in _NAMES.items():
        if name in options:
            yield heading, "; ".join(filter(None, [option_text(options[name]), figures.get(name)]))
    if dataset is not None and dataset.observations.effects is not None:
        for grouping in dataset.observations.effects:
            yield "Random effects", f"{grouping.name}; {wording.counted(len(grouping.levels), 'group')}"


def _figures(dataset: Dataset) -> Iterator[tuple[str, str]]:
    rows = dataset.observations
    if rows.offset is not None and not any(side.offsets for side in dataset.request.sides):
        exposure = np.exp(rows.offset)
        total = float(exposure.sum() if rows.frequencies is None else exposure @ rows.frequencies)
        yield "exposure", f"{show(total)} in all, and {span(exposure)} in a row"
    if rows.size is not None:
        yield from dict.fromkeys(("trials", "mean_of"), f"{span(rows.size)} in a row").items()
    if rows.weighted_sample and (weights := rows.weights) is not None:
        effective = weights.sum() ** 2 / (weights @ weights)  # Kish (1965)
        yield (
            "sampling_weights",
            f"the largest is {weights.max() / weights.min():,.1f} times the smallest, and the effective "
            f"sample size is {effective:,.0f}",
        )
    if rows.strata is not None:
        yield "strata", f"{len(np.unique(rows.strata)):,} in all"
    if rows.cluster is not None:
        sizes = np.unique(rows.cluster, return_counts=True)[1]
        yield "cluster", f"{len(sizes):,} in all, of {span(sizes)} rows"
