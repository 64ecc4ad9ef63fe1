"""The goodness-of-fit bootstrap beside SciPy's, and the simulation check beside bare NumPy draws."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import icselect as ics
from benchmarks.harness import Case

RESAMPLES = 999


def simulated_claims(n: int) -> pd.DataFrame:
    rng = np.random.default_rng(5)
    loss, deductible = rng.lognormal(7.5, 1.3, 2 * n), rng.choice([0.0, 250, 500, 1000], 2 * n)
    limit = rng.choice([25_000, 100_000, np.inf], 2 * n)
    claims = pd.DataFrame({"loss": np.minimum(loss, limit), "deductible": deductible, "limit": limit})
    return claims[loss > deductible].head(n)


def _bare_draws(models: int, nsim: int, n: int) -> None:
    """The least that a check could do, with no truncation, limit or quantile."""
    rng = np.random.default_rng(0)
    for _ in range(models * nsim):
        losses = rng.lognormal(7.5, 1.3, n)
        losses.mean(), losses.std(), losses.max()


def _beside_bare_draws(name: str, result: ics.Comparison, nsim: int | None, data_bytes: int) -> Case:
    nsim = nsim or result.check().nsim
    floor = partial(_bare_draws, len(result), nsim, result.n)
    return Case(name, partial(result.check, nsim), floor, "plain NumPy draws", data_bytes=data_bytes)


def cases() -> Iterator[Case]:
    claims = pd.DataFrame({"loss": 2000 * np.random.default_rng(1).weibull(0.8, 1000)})
    yield Case(
        f"goodness of fit: Weibull, 1,000 claims, {RESAMPLES} refits",
        lambda: ics.severity("loss", claims, families=["weibull"]).goodness_of_fit(RESAMPLES, seed=1),
        lambda: stats.goodness_of_fit(
            stats.weibull_min, claims["loss"], known_params={"loc": 0}, n_mc_samples=RESAMPLES
        ),
        "scipy.stats.goodness_of_fit",
        goal=20,
    )

    claims = simulated_claims(10_000)
    result = ics.severity("loss", claims, deductible="deductible", limit="limit")
    yield _beside_bare_draws("check: 12 families, 10,000 claims", result, None, claims.to_numpy().nbytes)

    claims = simulated_claims(1_000_000)
    options = {"limit": "limit", "families": ["lognormal"]}
    result = ics.severity("loss", claims, deductible="deductible", **options)
    name = "check: 300 simulations of 1M claims"
    yield _beside_bare_draws(f"{name}, 12 kinds of policy", result, 300, claims.to_numpy().nbytes)
    own = claims["deductible"] * np.random.default_rng(2).random(len(claims))
    result = ics.severity("loss", claims, deductible=own, **options)
    yield _beside_bare_draws(f"{name}, each its own deductible", result, 300, claims.to_numpy().nbytes)
