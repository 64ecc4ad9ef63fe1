"""Could the real data pass for a simulation from the fit?"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from icselect.analyses.check.statistics import Batch, Statistic
from icselect.analyses.diagnostics.expected import Expected
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.fitting import Estimate
from icselect.simulation.batches import simulate_batches
from icselect.simulation.samplers import TableSampler, choose_sampler
from icselect.simulation.scheme import ObservationScheme, Sample

LEVEL = 0.05  # the chance of failing a model that is right, over all its statistics
USUAL_SIMULATIONS = 999
_BUDGET = 4_000_000  # simulated values for each model, past which the default number falls
_BATCH_CELLS = 1 << 16
_ROUNDING = 1e-9  # a simulated statistic this near the observed one, relatively, ties with it


@dataclass(frozen=True, eq=False)
class Tested:
    """One statistic of the real data, against its simulated values."""

    words: str
    observed: float
    simulated: Floats
    low: float  # with `high`, the central 95% of the simulated values
    high: float
    p_value: float
    fails: bool  # after allowing for the number of statistics
    relative: bool = True  # whether a ratio to the simulated values means anything
    size: str = ""  # the misfit in words, where the statistic itself does not show how large it is

    def at_level(self, level: float) -> Tested:
        return replace(self, fails=self.p_value <= level * (1 + 1e-12))

    @property
    def typical(self) -> float:
        return float(np.quantile(self.simulated, 0.5, method="inverted_cdf"))

    @property
    def gap(self) -> float:
        """How far the real value lies from the simulations' median, as a share of that median."""
        typical = self.typical
        return self.observed / typical - 1 if self.relative and 0 < typical < math.inf else math.nan


@dataclass(frozen=True, eq=False)
class ModelCheck:
    statistics: Mapping[str, Tested] = field(default_factory=dict)
    unavailable: str | None = None  # why there is no answer
    count: int = 0  # the observations that were checked
    covariates: tuple[str, ...] = ()  # those that the residuals were set against

    @property
    def adequate(self) -> bool:
        return self.unavailable is None and not self.failures

    @property
    def failures(self) -> dict[str, Tested]:
        return {name: tested for name, tested in self.statistics.items() if tested.fails}


def fewest_simulations(statistics: int) -> int:
    """With fewer, not even the most extreme value has a two-sided p-value within LEVEL / statistics."""
    return round(2 * statistics / LEVEL) - 1


def default_simulations(scheme: ObservationScheme) -> int:
    return min(USUAL_SIMULATIONS, _BUDGET // scheme.cost - 1)


class CheckedModel(NamedTuple):
    """A model to check. Each of its statistics is tested at `level`."""

    estimate: Estimate
    scheme: ObservationScheme
    statistics: Mapping[str, Statistic]
    level: float


def check_models(
    cases: Mapping[str, CheckedModel], nsim: int, seed: int, advance: Callable[[float], None]
) -> dict[str, ModelCheck]:
    """Simulate at each model's fitted parameters. Models whose tables are alike share the draws."""
    found: dict[str, ModelCheck] = {}
    alike: dict[ObservationScheme, dict[str, _Simulation]] = {}
    for name, case in cases.items():
        if case.scheme.unavailable:
            found[name] = ModelCheck(unavailable=case.scheme.unavailable)
        elif case.scheme.count < 2:
            found[name] = ModelCheck(unavailable="one observation has no spread to compare")
        else:
            own = _Simulation(case, seed)
            if isinstance(own.sampler, TableSampler) and own.sampler.of_quantiles:
                alike.setdefault(own.real, {})[name] = own
            else:
                found |= _simulate({name: own}, nsim, seed, advance)
    for simulations in alike.values():
        found |= _simulate(simulations, nsim, seed, advance)
    return found


class _Simulation:
    """One model's sampler, and its statistics on the real data."""

    def __init__(self, case: CheckedModel, seed: int) -> None:
        estimate, scheme, self.statistics, self.level = case
        self.of_user = [name for name, statistic in self.statistics.items() if statistic.of_user]
        # A user's function sees the rows in their order.
        self.sampler, self.real = choose_sampler(estimate, scheme, seed, tables=not self.of_user)
        self.data = Batch(self.real.observed(), Expected(estimate, self.real, self.real))
        self.observed = _measure(self.statistics, self.data, 1)[:, 0]
        for name, value in zip(self.statistics, self.observed, strict=True):
            if name in self.of_user and not np.isfinite(value):
                raise InputError(
                    f"The statistic {name!r} is {value} on the real data, so it cannot be checked."
                )
        self.expected = Expected(estimate, self.sampler.scheme, self.real)

    def measure(self, sample: Sample, count: int) -> Floats:
        return _measure(self.statistics, Batch(sample, self.expected), count)

    def judge(self, simulated: Floats) -> ModelCheck:
        tested, unavailable, statistics = {}, None, self.statistics
        for (name, statistic), value, values in zip(
            statistics.items(), self.observed, simulated, strict=True
        ):
            values = values[~np.isnan(values)]
            if np.isnan(value) or len(values) < fewest_simulations(len(statistics)):
                unavailable = f"the {statistic.words} is undefined on the data or in too many simulations"
            else:
                tested[name] = _test(statistic, float(value), values, self.level)
                if tested[name].fails and statistic.size is not None:
                    tested[name] = replace(tested[name], size=statistic.size(self.data))
        return ModelCheck(tested, unavailable, self.real.count)


def _simulate(
    simulations: Mapping[str, _Simulation], nsim: int, seed: int, advance: Callable[[float], None]
) -> dict[str, ModelCheck]:
    """One model, or several that have tables of the same probabilities."""
    each = list(simulations.values())
    tables = [own.sampler for own in each if isinstance(own.sampler, TableSampler)]

    def work(rng: np.random.Generator, count: int) -> Floats:
        if not tables:
            return each[0].measure(each[0].sampler.sample(rng, count), count)
        frequencies = tables[0].frequencies(rng, count)
        samples = (table.with_frequencies(frequencies) for table in tables)
        return np.vstack([own.measure(sample, count) for own, sample in zip(each, samples, strict=True)])

    size = max(each[0].sampler.least_batch, _BATCH_CELLS // len(each[0].sampler.scheme.rows))
    threaded = not each[0].of_user  # whose function may not be safe in threads
    simulated = simulate_batches(work, nsim, size, seed, lambda done: advance(done * len(each)), threaded)
    parts = np.split(simulated, np.cumsum([len(own.statistics) for own in each])[:-1])
    return {name: own.judge(part) for (name, own), part in zip(simulations.items(), parts, strict=True)}


def p_value(observed: float, simulated: Floats, tolerance: float) -> float:
    """The share of data sets, the real one included, that reach `observed` (Davison and Hinkley 1997)."""
    return (1 + int(np.count_nonzero(simulated >= observed - tolerance))) / (1 + len(simulated))


@np.errstate(all="ignore")
def _measure(statistics: Mapping[str, Statistic], batch: Batch, count: int) -> Floats:
    """(statistics, samples)."""
    return np.array([np.broadcast_to(statistic.measure(batch), count) for statistic in statistics.values()])


def _test(statistic: Statistic, observed: float, simulated: Floats, level: float) -> Tested:
    low, high = np.quantile(simulated, [0.025, 0.975], method="inverted_cdf").tolist()
    tolerance = _ROUNDING * abs(observed) if math.isfinite(observed) else 0.0
    if high - low > 1e-3 * tolerance:  # a real spread, which far from zero can be less than the tolerance
        tolerance = min(tolerance, 1e-3 * (high - low))
    p = p_value(observed, simulated, tolerance)
    if not statistic.one_sided:
        p = min(1.0, 2 * p, 2 * p_value(-observed, -simulated, tolerance))
    return Tested(statistic.words, observed, simulated, low, high, p, False, statistic.relative).at_level(
        level
    )
