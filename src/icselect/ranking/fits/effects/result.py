"""An effect under one model, with standard errors by the delta method (Graubard and Korn 1999)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.families.categorical.base import Categories
from icselect.families.distributions.mixed import MixedDistribution
from icselect.fitting import MixedEstimate
from icselect.output import wording
from icselect.output.section import show
from icselect.pieces import spread_sample
from icselect.ranking.fits.bounded_predictions import has_infinite_mean, is_followed_up, largest_recorded
from icselect.ranking.fits.categories import categories_of
from icselect.ranking.fits.delta_method import standard_errors, steps_of
from icselect.ranking.fits.effects.grid import Grid
from icselect.ranking.fits.effects.mixed import mixed_sums
from icselect.ranking.fits.effects.sums import Counterfactual, GridSums
from icselect.ranking.fits.predictands import MEAN, Predictand
from icselect.ranking.fits.predictions import interval, mean_under

if TYPE_CHECKING:
    import pandas as pd

    from icselect.data.partitions.partition import Partition
    from icselect.data.partitions.rows import ObservationEncoder
    from icselect.data.support import Support
    from icselect.families.distributions.distribution import Distribution
    from icselect.ranking.fits.fit import Fit

_MEANING = (
    "An estimate is the {} over the fitted rows, once every row is set to that value. Low and "
    "high bound a 95% interval."
)
_PROBED_ROWS = 16
REMEDY = "Ask for effects with `median` or `cap`."


@dataclass(frozen=True)
class Effect:
    grid: Grid
    categories: Sequence[Any]  # of a categorical response, which has a row for each at every point
    estimate: Floats
    se: Floats
    support: Support
    error_df: float
    per: Floats | None  # the rows' mean exposure or trials, where they have any
    separated: bool
    notes: Sequence[str]
    takes_in: Effect | None = None  # another, whose intervals these are widened to hold
    source: str | None = None  # what gave it, in words, where that is not one's own or the chosen model
    predictand: Predictand = MEAN

    @cached_property
    def columns(self) -> dict[str, Floats]:
        separated = np.full(len(self.se), self.separated)
        low, high = interval(self.support, self.estimate, self.se, self.error_df, self.per, separated)
        if (other := self.takes_in) is not None:
            low, high = np.fmin(low, other.columns["low"]), np.fmax(high, other.columns["high"])
        columns = {"estimate": self.estimate, "se": self.se, "low": low, "high": high}
        if self.per is not None:
            columns["rate"] = self.estimate / self.per
        if self.predictand.cap is not None:  # it may not have been asked for, so the table itself shows it
            columns["cap"] = np.full(len(self.se), self.predictand.cap)
        return columns

    @property
    def sentences(self) -> list[str]:
        unit = "trial" if self.support.of_trials else "unit of exposure"
        rate = [] if self.per is None else [f"The rate is the estimate for each {unit}."]
        what = "mean chance of its category" if self.categories else "mean prediction"
        if self.predictand != MEAN:
            what = f"predicted {self.predictand.named('value')}, averaged"
        return [_MEANING.format(what), *rate, *self.notes]

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        levels = [*self.grid.values.values(), *filter(None, [self.categories])]
        points, names = list(product(*levels)), [*self.grid.values, "category"][: len(levels)]
        index = pd.MultiIndex.from_tuples(points, names=names)
        frame = pd.DataFrame(self.columns, index=index if index.nlevels > 1 else index.get_level_values(0))
        if bands := self.grid.bands.get(str(index.names[0])):
            frame["band"] = [bands[point[0]] for point in points]
        frame.attrs["notes"] = self.sentences
        return frame


def stacked(effects: Sequence[Effect]) -> pd.DataFrame:
    """Effects of one covariate each, by term and value."""
    import pandas as pd

    names = ["term", "value", *(["category"] if effects[0].categories else [])]
    tables = []
    for effect in effects:
        table = effect.frame().rename_axis(names[1:]).reset_index().astype({"value": object})
        tables.append(table.assign(term=next(iter(effect.grid.values))))
    frame = pd.concat(tables).set_index(names)
    frame.attrs["notes"] = list(dict.fromkeys(said for effect in effects for said in effect.sentences))
    return frame


def predictand_for(weights: Mapping[Fit, float], asked: Predictand | None) -> tuple[Predictand, list[str]]:
    """What was asked for. A plot or a report may ask for nothing, and gets the mean. But where censoring
    leaves the mean of these weighted fits infinite or unknown, that is restricted to the data's range."""
    first = next(iter(weights))
    if asked is not None:
        support = first.estimate.observations.support
        if support.of_categories and asked != MEAN:
            raise InputError("Categories have no median or capped mean. Their effects are on their chances.")
        if asked.median and (support.discrete or support.of_trials):
            raise InputError("The median of a count moves in steps, so it has no effect with an interval.")
        return asked, []
    if not is_followed_up(first):
        return MEAN, []
    if endless := [fit.name for fit in weights if has_infinite_mean(fit)]:
        reason = f"The mean is infinite under {wording.listed(endless)}"
    elif _is_unknown(weights):
        reason = "The mean rests on a tail that was not seen, and its standard error exceeds it"
    else:
        return MEAN, []
    said = (
        f"{reason}, so this is the restricted mean, up to the largest value recorded. Give `cap` for another "
        "horizon, or `median`."
    )
    return Predictand(cap=largest_recorded(first)), [said]


@np.errstate(all="ignore")
def _is_unknown(weights: Mapping[Fit, float]) -> bool:
    """Whether a typical row's positive mean is less than its standard error, as where a model all but has
    no mean. It is asked of the fitted rows, so that every covariate gets the same answer."""
    means = variances = np.zeros(())
    shares = np.array(list(weights.values())) / sum(weights.values())
    for fit, share in zip(weights, shares, strict=True):
        rows, mean = fit.estimate.observations, mean_under(fit)
        if rows.support.signed and not (fit.model.transform is not None and fit.model.transform.bends):
            return False
        rows = rows.take(spread_sample(len(rows), min(len(rows), _PROBED_ROWS)))
        means = means + share * mean(fit.estimate.distribution(rows))
        variances = variances + share * standard_errors(fit.estimate, rows, mean) ** 2
    return bool(np.median(variances / means**2) > 1)


def own_effect(fit: Fit, grid: Grid, asked: Predictand | None) -> Effect:
    predictand, said = predictand_for({fit: 1.0}, asked)
    effect = effect_of(fit.predicting(predictand), grid)
    return replace(effect, notes=[*said, *effect.notes])


@np.errstate(all="ignore")
def effect_of(fit: Fit, grid: Grid, like: Fit | None = None) -> Effect:
    """Any categories are in the order that `like` has them."""
    categories = list(categories_of(like or fit))
    sums, estimate = _sums(fit, grid, categories), fit.estimate
    mean = sums.mean.ravel() / sums.weight
    gradient = sums.gradient.reshape(len(mean), -1) / sums.weight
    if np.isnan(mean).all():
        raise InputError(
            f"{fit.name} has no effect over {wording.listed(list(grid.values))}: every value would give some "
            "rows a combination of levels that the fitted rows never had. Take it over both factors."
        )
    se = np.sqrt(np.maximum(np.sum(gradient @ estimate.covariance * gradient, axis=1), 0.0))
    se[~np.isfinite(mean)] = np.nan
    rows, per = estimate.observations, None
    if rows.support.of_trials:
        per = None if rows.size is None else sums.trials / sums.weight
    elif has_exposure(fit):
        per = sums.exposure / sums.weight
    notes = list(_notes(fit, grid, mean))
    separated = bool(estimate.separated_terms)
    return Effect(
        grid,
        categories,
        mean,
        se,
        rows.support,
        fit.error_df,
        per,
        separated,
        notes,
        predictand=fit.predictand,
    )


def has_exposure(fit: Fit) -> bool:
    """The offset of a count or a total is the log of its exposure, however it was given."""
    rows = fit.estimate.observations
    return rows.offset is not None and (rows.support.of_counts or rows.support.of_totals)


def _sums(fit: Fit, grid: Grid, categories: Sequence[Any]) -> GridSums:
    estimate, encoder, dataset = fit.estimate, fit.model.encoder, fit.dataset
    encoder.require_independent_rows()
    own = list(map(str, categories_of(fit)))
    mean = partial(_chances, [own.index(str(label)) for label in categories]) if own else mean_under(fit)
    model = Counterfactual(
        estimate, encoder, mean, len(own) or 1, steps_of(estimate), grid.columns(), fit.predictand == MEAN
    )
    if (everywhere := estimate.partitioned_rows) is None:
        dataset.table.require_unchanged()
        if isinstance(estimate, MixedEstimate):
            return mixed_sums(model, estimate, dataset)
        return model.sums(estimate.observations, dataset.table, dataset.kept)
    task = partial(_of_partition, replace(model, estimate=estimate.without_rows()), everywhere.encoder)
    return everywhere.passes.scan(everywhere.view, task)


def _chances(ranks: Sequence[int], distribution: Distribution | MixedDistribution) -> Floats:
    kernel = distribution.family.kernel
    assert isinstance(kernel, Categories)
    if isinstance(distribution, MixedDistribution):
        return np.array([np.atleast_2d(distribution.pmf(kernel.codes[rank])) for rank in ranks])
    return kernel.chances({name: np.atleast_2d(own) for name, own in distribution.eta.items()})[list(ranks)]


def _of_partition(model: Counterfactual, encoder: ObservationEncoder, part: Partition) -> GridSums | None:
    responses = part.checked(encoder.request)[1] if len(part.excerpt) else None
    if responses is None or not responses.rows.size:
        return None
    return model.sums(encoder.observations(responses), responses.rows.table, responses.rows.kept)


def _notes(fit: Fit, grid: Grid, mean: Floats) -> Iterator[str]:
    over, figures = wording.listed(list(grid.values)), "medians" if fit.predictand.median else "means"
    if grid.held:
        held = [f"{name} is held at {show(own, '.10g')}" for name, own in grid.held.items()]
        yield f"For {over}, {wording.listed(held, 20)}."
    if np.isnan(mean).any():
        yield f"A value of {over} has no estimate where it makes a combination of levels that never occurred."
    if fit.has_effects:
        yield "Each row keeps its group's effects. The interval is for the whole population of groups."
    if np.isinf(mean).any():
        yield f"The effect of {over} is infinite where {_lack(fit)}."
        yield "Ask for effects with `cap`." if fit.predictand.median else REMEDY
    if separated := fit.estimate.separated_terms:
        yield f"A coefficient of {wording.listed(separated)} is infinite, so an interval may say nothing."
    elif fit.status == "boundary" and fit.coef and not any(np.isfinite(fit.se[name]) for name in fit.coef):
        yield f"The coefficients of {fit.name} rest on extreme rows, so its intervals are too narrow."
    if any(design.aliased for design in fit.estimate.observations.designs.values()):
        yield "Some columns are aliased, so the effect of one that repeats others depends on their order."
    if fit.estimate.observations.upper is not None:
        yield f"These are the {figures} of the value itself, before any censoring or banding."
    if not fit.estimate.model.ground_up:
        yield f"These are the {figures} of the values inside the truncation window."


def _lack(fit: Fit) -> str:
    if fit.predictand.median:
        return f"most values never end under {fit.name}"
    if fit.model.transform is not None and fit.model.transform.bends:
        return f"undoing the transformation leaves {fit.name} with no mean"
    return f"{fit.name} has no mean"
