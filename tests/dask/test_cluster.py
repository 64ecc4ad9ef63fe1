"""On worker processes that these tests start for themselves, on the loopback interface."""

import json
import os
import signal
import socket
import time

import dask
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

import icselect as ics
from icselect.cli import app
from icselect.data.partitions import cluster as connection

COUNTS = {"families": ["poisson", "negbin"], "exposure": "exposure"}


@pytest.fixture(scope="module")
def cluster():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as own:
        yield own


def test_worker_processes_give_the_answer_in_memory(cluster, losses, policies, cut, agree):
    thresholds = {"deductible": "deductible", "limit": "limit", "families": ["gamma", "lognormal", "pareto"]}
    formula = "claims ~ age + region"
    with Client(cluster):
        severity = ics.severity("loss", cut(losses, 0, 700, 5000), **thresholds)
        counts = ics.counts([formula, "claims ~ age"], cut(policies.sort_values("region"), 1, 3000), **COUNTS)
        assert cluster.scheduler.n_tasks > 20
    agree(severity, ics.severity("loss", losses, **thresholds))
    agree(counts, ics.counts([formula, "claims ~ age"], policies, **COUNTS))


def test_workers_keep_partitions_within_their_limits_and_then_free_them(cluster, policies, cut):
    with Client(cluster) as client:
        limits = sum(worker["memory_limit"] for worker in client.scheduler_info()["workers"].values())
        assert 0 < connection.room_to_keep(10**12) <= min(limits / 8, 1.25e9)
        result = ics.counts("claims ~ age", cut(policies, 1500, 3000), **COUNTS)
        deadline = time.monotonic() + 10
        while any(client.has_what().values()) and time.monotonic() < deadline:
            time.sleep(0.02)
        assert result.n == len(policies) and not any(client.has_what().values())


def test_command_line_with_a_scheduler(cluster, policies, tmp_path):
    policies.to_parquet(tmp_path / "book.parquet")
    before = cluster.scheduler.n_tasks
    arguments = [str(tmp_path / "book.parquet"), "claims ~ age", "--families", "poisson", "--json"]
    run = CliRunner().invoke(app, ["counts", *arguments, "--scheduler", cluster.scheduler_address])
    expected = ics.counts("claims ~ age", policies, families=["poisson"]).best.loglik
    assert json.loads(run.stdout)["models"][0]["loglik"] == pytest.approx(expected, rel=1e-9)
    assert cluster.scheduler.n_tasks > before


@pytest.mark.parametrize(("keep", "fatal"), [(0, 2), ("1 GB", 1)])
def test_a_worker_that_dies_in_mid_fit_changes_nothing(cluster, policies, cut, agree, tmp_path, keep, fatal):
    own_workers = {nanny.pid for nanny in cluster.workers.values()}

    def die_in_one_pass(part):
        if len(part) and part.index[0] == 0:
            reads = len(list(tmp_path.iterdir()))
            (tmp_path / str(reads)).write_text(str(os.getpid()))
            if reads == fatal and os.getpid() in own_workers:
                os.kill(os.getpid(), signal.SIGKILL)
        return part

    table = cut(policies, 1500, 3000, 4500).map_partitions(die_in_one_pass, meta=policies[:0])
    with Client(cluster), dask.config.set({"icselect.keep": keep}):
        ours = ics.counts("claims ~ age + cover", table, **COUNTS)
    assert int((tmp_path / str(fatal)).read_text()) in own_workers
    assert (tmp_path / str(fatal + 1)).exists()
    agree(ours, ics.counts("claims ~ age + cover", policies, **COUNTS))


def test_an_unreachable_scheduler_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_PATIENCE", 0.3)
    with socket.socket() as closed:  # bound, so that nothing else has the port, but not listening
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        run = CliRunner().invoke(app, ["counts", str(tmp_path), "claims", "--scheduler", address])
    assert run.exit_code == 2
    assert f"Cannot reach a Dask scheduler at '{address}'" in run.stderr
