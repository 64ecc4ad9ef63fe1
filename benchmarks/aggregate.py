"""One aggregate distribution and its 99.5% point, beside gemact and aggregate.

The peers are handed a grid, where ours finds and checks its own. Each gets the fewest points that put the
quantile within 0.1% of the true one, on a span of three times that quantile.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from scipy import stats

import icselect as ics
from benchmarks.harness import Case, best_time

LEVEL, ACCURACY = 0.995, 1e-3


def _gemact(mean: float, mu: float, sigma: float, points: int, step: float) -> float:
    from gemact import Frequency, LossModel, Severity

    model = LossModel(
        frequency=Frequency(dist="poisson", par={"mu": mean}),
        severity=Severity(dist="lognormal", par={"shape": sigma, "scale": np.exp(mu)}),
        aggr_loss_dist_method="fft",
        n_sev_discr_nodes=points,
        n_aggr_dist_nodes=points,
        sev_discr_step=step,
        sev_discr_method="localmoments",
        tilt=True,
    )
    return float(model.ppf(LEVEL))


def _aggregate(mean: float, mu: float, sigma: float, points: int, step: float) -> float:
    from aggregate import build

    program = f"agg A {mean} claims sev {np.exp(mu)} * lognorm {sigma} poisson"
    return float(build(program, log2=points.bit_length() - 1, bs=step, normalize=False).q(LEVEL))


def _coarsest(peer: Callable[[int, float], float], true: float) -> Callable[[], float] | None:
    """None for a peer that is not so accurate on any grid."""
    for power in range(11, 19):
        call = partial(peer, 1 << power, 3 * true / (1 << power))
        with suppress(ValueError):  # gemact refuses a grid on which its probabilities go negative
            if abs(call() / true - 1) <= ACCURACY:
                return call
    return None


def cases() -> Iterator[Case]:
    import gemact  # noqa: F401  (its import starts its log)
    import twiggy

    twiggy.emitters.clear()
    logging.getLogger("aggregate").setLevel(logging.ERROR)
    losses = stats.lognorm(1.5, scale=1000).ppf((np.arange(400) + 0.5) / 400)
    fit = ics.severity(losses, families="lognormal").best
    for mean in (100, 1000):

        def ours(mean: float = mean) -> float:
            return float(ics.aggregate(mean, fit).distribution("averaged").ppf(LEVEL))

        peers = {
            name: _coarsest(partial(peer, mean, fit.params["mu"], fit.params["sigma"]), ours())
            for name, peer in (("gemact", _gemact), ("aggregate", _aggregate))
        }
        able = {name: call for name, call in peers.items() if call is not None}
        faster = min(able, key=lambda name: best_time(able[name], 0.3)[0])
        yield Case(f"A1: {mean:,} lognormal losses a year", ours, able[faster], faster, goal=2)
