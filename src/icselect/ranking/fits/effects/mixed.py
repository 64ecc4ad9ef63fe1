"""Effects under a model with random effects.

The estimate is the mean of the fitted rows' predictions, each in its own group. Its error is that of the
mean over the population of groups, of which these are a sample: with the groups taken as fixed, an
interval would say nothing of the population.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.data.table import open_table
from icselect.families.distributions.mixed import MixedDistribution
from icselect.families.numerics.jet import Value
from icselect.ranking.fits.effects.covariates import frame_of, variables_of
from icselect.ranking.fits.effects.moving import repeat
from icselect.ranking.fits.effects.sums import Counterfactual, GridSums

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset
    from icselect.data.formulas.frame import ModelFrame
    from icselect.data.formulas.syntax.tree import Variable
    from icselect.data.observations import Observations
    from icselect.families.distributions.distribution import Distribution
    from icselect.fitting import MixedEstimate

_DEVIATION = "deviation of the random effects"  # it travels among the predictors
_STEP = 1e-4  # in a cell of the effects' Cholesky factor
_PROBED_ROWS, _PROBED_SHIFTS = 64, (-20.0, 1.0)


def mixed_sums(model: Counterfactual, estimate: MixedEstimate, dataset: Dataset) -> GridSums:
    parts = [
        _sums(replace(model, settings=settings), estimate, rows, dataset)
        for settings, rows in _with_slopes_set(model, dataset)
    ]
    arrays = ("mean", "gradient", "exposure", "trials")
    return GridSums(
        parts[0].weight, *(np.concatenate([getattr(part, own) for part in parts]) for own in arrays)
    )


def _with_slopes_set(
    model: Counterfactual, dataset: Dataset
) -> Iterator[tuple[Mapping[str, Sequence[Any]], Observations]]:
    """Where a set covariate has a random slope, each point of the grid has its own rows."""
    encoder, rows = model.encoder, model.estimate.observations
    assert encoder.effects is not None and rows.effects is not None
    read = [variable for encoding in encoder.effects.encodings for variable in encoding.side.variables]
    if not any(variable.name in model.settings for variable in read):
        yield model.settings, rows
        return
    for point, frame in enumerate(_frames(model, dataset, read)):
        encoded = encoder.effects.encode(frame, population=True)
        groupings = (replace(new, codes=old.codes) for new, old in zip(encoded, rows.effects, strict=True))
        one = {name: values[point : point + 1] for name, values in model.settings.items()}
        yield one, replace(rows, effects=replace(rows.effects, groupings=tuple(groupings)))


def _frames(model: Counterfactual, dataset: Dataset, variables: Sequence[Variable]) -> Iterator[ModelFrame]:
    """These columns of the fitted rows, as they are at each point of the grid."""
    frame, grid = frame_of(model.encoder, dataset.table, dataset.kept), open_table(dict(model.settings))
    columns = {own: frame.columns[own] for own in variables}
    settings = {
        own: model.encoder.read_covariate(own, grid) for own in variables if own.name in model.settings
    }
    for point in range(len(grid)):
        moved = {own: repeat(column, point, frame.size) for own, column in settings.items()}
        yield replace(frame, columns=columns | moved)


def _encoded_afresh(
    model: Counterfactual, estimate: MixedEstimate, rows: Observations, dataset: Dataset, known: Flags
) -> Floats:
    """The sums of the predictions themselves, at the points whose levels are `known` to the model.

    Under a link such as the logit, what a group's posterior does to a row depends on the row's predictor.
    """
    roles, sums = model.encoder.roles, np.full((len(known), model.categories), np.nan)
    fitted = roles["location"].offset(frame_of(model.encoder, dataset.table, dataset.kept))
    for point, frame in enumerate(_frames(model, dataset, variables_of(model.encoder))):
        if known[point]:
            designs = {role: own for role in roles if (own := roles[role].design(frame)) is not None}
            offset = roles["location"].offset(frame)
            if offset is not None and fitted is not None and rows.offset is not None:
                rows, fitted = replace(rows, offset=rows.offset - fitted + offset), offset
            means = model.mean(estimate.distribution(replace(rows, designs=designs)))
            sums[point] = np.reshape(means, (model.categories, -1)) @ rows.row_weights
    return sums


def _sums(model: Counterfactual, estimate: MixedEstimate, rows: Observations, dataset: Dataset) -> GridSums:
    probed = estimate.without_effects(rows.take(slice(_PROBED_ROWS)))
    growth = _growth(model.mean, probed) if model.of_mean else None

    def summed(own: MixedEstimate, groups: Observations, steps: Mapping[str, float]) -> GridSums:
        mixture = own.distribution(groups)
        if growth is None:
            given = replace(mixture.given, eta={**mixture.given.eta, _DEVIATION: mixture.deviations})
            mean: Callable[[Distribution], Value] = partial(_over_effects, model.mean)
        else:  # the mean of exp(effect) is exp(variance / 2)
            given, mean = mixture.given.shifted(growth * mixture.deviations**2 / 2), model.mean
        return replace(model, mean=mean, steps=steps).sums(rows, dataset.table, dataset.kept, given)

    population = rows.in_new_groups()
    everyone = summed(estimate, population, model.steps)
    gradient, cells = everyone.gradient, estimate.layout.effects
    # Effects that only add to the mean leave it as it is, whatever their variance.
    for place in range(cells.stop if growth == 0 else cells.start, cells.stop):
        step = _STEP * (np.arange(estimate.layout.size) == place)
        up, down = (summed(estimate.at(estimate.vector + own), population, {}).mean for own in (step, -step))
        gradient[..., place] = (up - down) / (2 * _STEP)
    if estimate.model.link in ("log", "identity") or "exposure" in model.encoder.request.options:
        return replace(everyone, mean=summed(estimate, rows, {}).mean)
    known = ~np.isnan(everyone.mean[:, 0])
    return replace(everyone, mean=_encoded_afresh(model, estimate, rows, dataset, known))


def _over_effects(mean: Callable[[Any], Value], distribution: Distribution) -> Value:
    eta = dict(distribution.eta)
    deviations = eta.pop(_DEVIATION)
    return mean(MixedDistribution(replace(distribution, eta=eta), deviations))


@np.errstate(all="ignore")
def _growth(mean: Callable[[Any], Value], given: Distribution) -> int | None:
    """0 where an effect adds to the mean, and 1 where its exponential multiplies it. Neither needs an
    integral."""
    here = mean(given)
    moved = [(shift, mean(given.shifted(np.float64(shift)))) for shift in _PROBED_SHIFTS]
    if all(np.allclose(own, here * np.exp(shift), rtol=1e-10, atol=0) for shift, own in moved):
        return 1
    return 0 if all(np.allclose(own - here, shift, rtol=1e-7, atol=0) for shift, own in moved) else None
