import warnings

import numpy as np
import pandas as pd
import pytest

import icselect as ics


@pytest.fixture(autouse=True)
def _quiet_libraries():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="statsmodels|lifelines|autograd|scipy|tests")
        yield


@pytest.fixture
def data():
    rng, n = np.random.default_rng(3), 240
    x, z, g = rng.normal(size=n), rng.normal(size=n), rng.choice(["a", "b", "c"], n)
    mean, years, trials = (
        np.exp(0.8 + 0.4 * x + 0.3 * (g == "b")),
        rng.uniform(0.3, 2, n),
        rng.integers(1, 9, n),
    )
    counts = rng.negative_binomial(2, 2 / (2 + mean * years))
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": g,
            "years": years,
            "w": rng.integers(1, 4, n),
            "y": rng.gamma(3, mean / 3),
            "claims": counts,
            "inflated": counts * (rng.random(n) > 1 / (1 + np.exp(0.5 - z))),
            "hit": (rng.random(n) < mean / (2 + mean)).astype(int),
            "trials": trials,
            "hits": rng.binomial(trials, mean / (2 + mean)),
        }
    )


@pytest.fixture
def adapted():
    return lambda theirs: ics.compare([theirs]).best


@pytest.fixture
def beside():
    """Rank another library's fit beside ours of the same model, and require that they agree."""

    def check(theirs, ours):
        result = ics.compare({"theirs": theirs, "ours": ours})
        fit, own = result["theirs"], result["ours"]
        assert (fit.k, fit.n, fit.status) == (own.k, own.n, own.status)
        assert fit.loglik == pytest.approx(own.loglik, abs=1e-6)
        assert fit.fingerprint.rows == own.fingerprint.rows
        return fit

    return check
