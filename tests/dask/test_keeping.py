"""Encoded partitions that stay in memory between passes, and the start that some partitions give."""

import gc

import dask
import numpy as np
import pandas as pd
import pytest

import icselect as ics
from icselect.data.partitions import cluster, scans
from icselect.fitting import pilots

FORMULA, COUNTS = "claims ~ age + cover", {"families": ["poisson", "negbin"], "exposure": "exposure"}


@pytest.fixture
def reads(monkeypatch):
    """The number of each partition that is read, as often as it is."""
    numbers, read = [], scans.excerpt_of

    def counted(piece, number, *columns):
        numbers.append(number)
        return read(piece, number, *columns)

    monkeypatch.setattr(scans, "excerpt_of", counted)
    return numbers


def test_partitions_are_kept_as_far_as_there_is_room_and_that_changes_no_digit(policies, cut, reads):
    fits, twice = [], []
    for room in (0, "200 kB", "1 GB"):  # a partition's 1,500 rows of five numbers take 60 kB and more
        reads.clear()
        with dask.config.set({"icselect.keep": room}):
            result = ics.counts(FORMULA, cut(policies, 1500, 3000, 4500), **COUNTS)
        assert result.candidates.dataset.passes.count > 3
        twice.append(int(np.sum(np.bincount(reads) == 2)))
        fits.append([(fit.loglik, fit.coef, fit.se) for fit in map(result.__getitem__, result)])
    assert twice == [0, 2, 4]
    assert fits[0] == fits[1] == fits[2]


def test_nothing_outlasts_a_call_so_a_new_file_gives_a_new_answer(policies, tmp_path, agree):
    gc.collect()
    for frame in (policies, policies.assign(claims=policies.claims.to_numpy()[::-1])):
        for number, start in enumerate((0, 3000)):
            frame[start : start + 3000].to_parquet(tmp_path / f"{number}.parquet")
        result = ics.counts(FORMULA, tmp_path, **COUNTS)
        assert not any(type(own) is scans.KeptPartition for own in gc.get_objects())
        agree(result, ics.counts(FORMULA, frame, **COUNTS))


def test_a_pool_of_processes_keeps_nothing():
    with dask.config.set(scheduler="processes"):
        assert cluster.room_to_keep(1000) == 0


@pytest.mark.parametrize("order", [None, "y"])
def test_a_start_from_some_partitions_is_taken_only_where_they_are_typical(order, cut, agree, monkeypatch):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.standard_normal(40_000)})
    frame["y"] = rng.poisson(np.exp(frame.x**2 / 8 + frame.x / 2))
    frame = frame.sort_values(order) if order else frame
    taken, step = [], pilots._step_on_some_partitions
    monkeypatch.setattr(pilots, "_STAGE_ROWS", 2000)
    monkeypatch.setattr(
        pilots, "_step_on_some_partitions", lambda *given: taken.append(step(*given)) or taken[0]
    )
    ours = ics.counts("y ~ x", cut(frame, *range(5000, 40_000, 5000)), families=["poisson"])
    assert bool(taken[0]) == (order is None)
    agree(ours, ics.counts("y ~ x", frame, families=["poisson"]))
