from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from icselect.data.partitions import dataset

SAMPLE = 1500


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """So that a few thousand rows are more than the client may hold."""
    monkeypatch.setattr(dataset, "SAMPLE_ROWS", SAMPLE)


@pytest.fixture(autouse=True)
def in_this_thread(request):
    if "cluster" in request.fixturenames:
        yield
        return
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="session")
def cut():
    """A frame as a Dask table with partitions that end at these rows."""

    def cut(frame, *ends):
        edges = [0, *ends, len(frame)]
        parts = [frame.iloc[start:stop] for start, stop in pairwise(edges)]
        return dd.from_delayed([dask.delayed(part) for part in parts], meta=frame.iloc[:0])

    return cut


@pytest.fixture(scope="session")
def policies():
    rng, n = np.random.default_rng(1), 6000
    frame = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, n),
            "power": rng.lognormal(4, 0.4, n),
            "region": rng.choice(["north", "south", "east", "west"], n, p=[0.4, 0.3, 0.2, 0.1]),
            "cover": rng.integers(1, 4, n),
            "exposure": rng.uniform(0.1, 1, n),
            "w": rng.integers(1, 4, n),
        }
    )
    eta = 0.8 - 0.01 * frame.age + 0.4 * (frame.region == "south") + 0.1 * frame.cover
    frame["claims"] = rng.poisson(frame.exposure * np.exp(eta) * rng.gamma(2, 0.5, n))
    frame["lapsed"] = np.where(rng.random(n) < 1 / (1 + np.exp(eta)), "yes", "no")
    frame["spend"] = np.exp(eta + 0.3 * rng.standard_normal(n))
    return frame


@pytest.fixture(scope="session")
def losses():
    rng, n = np.random.default_rng(2), 9000
    frame = pd.DataFrame(
        {
            "loss": rng.lognormal(7, 1.2, n),
            "deductible": rng.choice([100.0, 250.0, 500.0], n),
            "limit": rng.choice([5000.0, 20000.0, np.nan], n),
            "x": rng.standard_normal(n),
        }
    )
    frame = frame[frame.loss > frame.deductible].reset_index(drop=True)
    return frame.assign(loss=np.fmin(frame.loss, frame.limit))


@pytest.fixture(scope="session")
def agree():
    """Assert that a partitioned result is the in-memory one, which never touches the code under test."""

    def agree(ours, theirs, coefficients=True):
        assert ours.candidates.dataset.sampled and not theirs.candidates.dataset.sampled
        assert ours.n == theirs.n and set(ours) == set(theirs)
        assert ours.candidates.dataset.fingerprint == theirs.candidates.dataset.fingerprint
        assert ours.candidates.dataset.notes[:-1] == theirs.candidates.dataset.notes
        for key in ("rows", "rows_read", "dropped"):
            assert ours.provenance["data"][key] == theirs.provenance["data"][key]
        for name in theirs:
            mine, other = ours[name], theirs[name]
            assert (name, mine.k, mine.status, mine.limit) == (name, other.k, other.status, other.limit)
            assert mine.loglik == pytest.approx(other.loglik, rel=1e-9, nan_ok=True), name
            if coefficients and other.status == "ok":
                assert list(mine.coef) == list(other.coef)
                assert mine.coef | mine.params == pytest.approx(other.coef | other.params, rel=1e-5, abs=1e-6)
                assert mine.se == pytest.approx(other.se, rel=1e-3, nan_ok=True)

    return agree
