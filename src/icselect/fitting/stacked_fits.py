"""Fit many small, unrelated sets of observations, such as segments, as one batch.

On a few hundred rows a fit's time goes on calls, not on arithmetic. So the solver advances like problems in
step, each from the starts that it would have alone.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from icselect.data.observations import Observations
from icselect.families.family import Family
from icselect.fitting.estimates.estimate import Estimate
from icselect.fitting.fits import by_scale, fit_batch, fit_likelihood
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood
from icselect.fitting.likelihood.stacked import StackedLikelihood

MOST_STACKED_ROWS = 1024  # a longer problem gains little from a batch
_MOST_COLUMNS = 32
_LEAST_BATCH = 3


def fit_each(problems: Sequence[tuple[Observations, Sequence[Family]]]) -> list[list[Estimate]]:
    """What `fit` gives for each problem."""
    parts = [InMemoryLikelihood(rows) for rows, _ in problems]
    groups: dict[Hashable, list[int]] = {}
    for place, (part, (_, families)) in enumerate(zip(parts, problems, strict=True)):
        groups.setdefault(_batch_key(part, families) or place, []).append(place)
    found: list[dict[str, Estimate]] = [{} for _ in problems]
    for places in groups.values():
        if len(places) < _LEAST_BATCH:
            continue
        for alike in by_scale(problems[places[0]][1]):
            fitted = _fit_stacked([parts[place] for place in places], alike)
            for place, estimates in zip(places, fitted, strict=True):
                found[place] |= {estimate.family.name: estimate for estimate in estimates}
    for part, (_, families), own in zip(parts, problems, found, strict=True):
        if left := [family for family in families if family.name not in own]:
            own |= {estimate.family.name: estimate for estimate in fit_likelihood(part, left)}
    return [
        [own[family.name] for family in families] for own, (_, families) in zip(found, problems, strict=True)
    ]


def _batch_key(part: InMemoryLikelihood, families: Sequence[Family]) -> Hashable | None:
    """Problems with one key share their models, and the sizes that set the solver's steps and tolerances."""
    rows = part.observations
    shapes = tuple((role, design.width, design.has_intercept) for role, design in rows.designs.items())
    small = len(rows) <= MOST_STACKED_ROWS and all(0 < width <= _MOST_COLUMNS for _, width, _ in shapes)
    if not small or rows.effects is not None:
        return None
    in_units = next((f.kernel for f in families if f.kernel.has_unit), None)
    spread = 1.0 if in_units is None else part.unit(in_units)
    # The threshold and the magnitude matter only to the families built on them, and show in those.
    models = tuple((f.name, id(f.kernel), *f.fixed.items(), f.unavailable) for f in families)
    return (
        replace(part.setting, threshold=0.0, magnitude=1.0),
        shapes,
        models,
        rows.n.bit_length(),
        math.frexp(spread)[1],
    )


def _fit_stacked(parts: list[InMemoryLikelihood], families: list[Family]) -> Iterator[list[Estimate]]:
    batches = fit_batch(StackedLikelihood(parts), families)
    for place in range(len(parts)):
        own = batches[0].multistart.of_problem(place)
        yield [batch.estimate(place, own) for batch in batches]
