"""Poisson and negative binomial regression on more Parquet than memory is allowed to hold.

python -m benchmarks.out_of_core                   50,000,000 rows of 20 columns: 8 GB in a temporary folder
python -m benchmarks.out_of_core --rows 2000000    a trial
python -m benchmarks.out_of_core --brief           only the fits that time per row and memory are judged by

Each fit runs in a process of its own, whose memory is measured together with that of its workers.
"""

import argparse
import importlib.util
import multiprocessing
import tempfile
import time
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import icselect as ics

COVARIATES = [f"x{column}" for column in range(19)]
FORMULA = "y ~ " + " + ".join(COVARIATES)
BOTH = ("poisson", "negbin")
FILE_ROWS = 500_000
MEMORY_FILES = 4  # the fit in memory takes this many of the files


def write(folder: Path, rows: int) -> None:
    slopes = np.linspace(-0.2, 0.2, len(COVARIATES))
    for number, start in enumerate(range(0, rows, FILE_ROWS)):
        rng, size = np.random.default_rng(number), min(FILE_ROWS, rows - start)
        x = rng.standard_normal((len(COVARIATES), size))
        y = rng.poisson(np.exp(0.3 + slopes @ x) * rng.gamma(2, 0.5, size))
        frame = pl.DataFrame({"y": y, **dict(zip(COVARIATES, x, strict=True))})
        frame.write_parquet(folder / f"part-{number:05}.parquet", compression="uncompressed")


@contextmanager
def cluster(workers: int):
    from distributed import Client, LocalCluster

    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(n_workers=workers, threads_per_worker=1, silence_logs=50, **local) as own, Client(own):
        yield


def processor_seconds() -> float:
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in (own, *own.children(recursive=True)))


def timed(data, families) -> dict:
    used, started = processor_seconds(), time.perf_counter()
    result = ics.counts(FORMULA, data, families=list(families))
    passes = result.candidates.dataset.passes.count if result.candidates.dataset.sampled else None
    return {
        "seconds": time.perf_counter() - started,
        "processor": processor_seconds() - used,
        "rows": result.n,
        "passes": passes,
        "fit": result["poisson"].coef,
    }


def in_memory(folder: Path) -> dict:
    frame = pl.read_parquet(sorted(folder.iterdir())[:MEMORY_FILES])
    return min((timed(frame, BOTH) for _ in range(3)), key=lambda found: found["seconds"])


def in_partitions(folder: Path, workers: int, families: tuple[str, ...]) -> dict:
    with cluster(workers) if workers else nullcontext():
        timed(folder / "part-0000[01].parquet", families)  # every process does its imports
        return timed(folder, families)


def with_dask_glm(folder: Path, files: int | None = None) -> dict:
    import dask
    import dask.array as da
    from dask_glm.estimators import PoissonRegression

    with cluster(2):
        paths = sorted(folder.iterdir())[:files]
        sizes = {path: pl.scan_parquet(path).select(pl.len()).collect().item() for path in paths}

        def stacked(columns: list[str]):
            read = dask.delayed(lambda path: pl.read_parquet(path, columns=columns).to_numpy().astype(float))
            return da.concatenate(
                [da.from_delayed(read(path), (size, len(columns)), float) for path, size in sizes.items()]
            )

        x, y = stacked(COVARIATES), stacked(["y"])[:, 0]
        started = time.perf_counter()
        model = PoissonRegression(solver="newton").fit(x, y)  # the one solver that applies no penalty
        seconds = time.perf_counter() - started
    fit = {"Intercept": model.intercept_, **dict(zip(COVARIATES, model.coef_, strict=True))}
    return {"seconds": seconds, "rows": len(y), "passes": None, "fit": fit}


def _report(pipe, function, arguments) -> None:
    try:
        pipe.send(function(*arguments))
    except Exception as error:  # a peer may not run at all
        pipe.send({"failure": f"failed: {type(error).__name__}: {str(error).splitlines()[0][:80]}"})


def measure(function, *arguments, patience: float = np.inf) -> dict:
    """What the function returns, and the peak of the resident memory of all its processes."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_report, args=(theirs, function, arguments))
    child.start()
    root, peak, started = psutil.Process(child.pid), 0, time.perf_counter()
    family = [root]
    while not ours.poll(0.1) and child.is_alive() and time.perf_counter() - started < patience:
        with suppress(psutil.NoSuchProcess):
            family = [root, *root.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in family))
    if ours.poll():
        found = ours.recv()
    else:
        found = {"failure": f"stopped after {patience:.0f} s" if child.is_alive() else "its process died"}
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    child.join()
    return found | {"peak": peak}


def line(name: str, found: dict) -> str:
    memory = f"{found['peak'] / 1e9:.2f} GB"
    if "failure" in found:
        return f"| {name} | | {found['failure']} | | | | {memory} |"
    per_row = f"{1e9 * found['seconds'] / found['rows']:,.0f} ns"
    busy = f"{found['processor'] / found['seconds']:.2f}" if "processor" in found else ""
    cells = (
        name,
        f"{found['rows']:,}",
        f"{found['seconds']:.1f} s",
        per_row,
        busy,
        found["passes"] or "",
        memory,
    )
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--patience", type=float, default=60, help="seconds allowed to dask-glm")
    parser.add_argument(
        "--brief", action="store_true", help="leave out one worker, Poisson alone and dask-glm"
    )
    options = parser.parse_args()
    found = {}
    print("| Fit | Rows | Time | Per row | Cores busy | Passes | Peak memory, all processes |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory(prefix="icselect-") as name:
        folder = Path(name)
        write(folder, options.rows)
        runs = {
            "in memory": (in_memory, folder),
            "no cluster": (in_partitions, folder, 0, BOTH),
            "one worker": (in_partitions, folder, 1, BOTH),
            "two workers": (in_partitions, folder, 2, BOTH),
            "Poisson alone, two workers": (in_partitions, folder, 2, BOTH[:1]),
        }
        if options.brief:
            runs = {title: runs[title] for title in ("in memory", "no cluster", "two workers")}
        for title, run in runs.items():
            found[title] = measure(*run)
            print(line(title, found[title]), flush=True)
            if "failure" in found[title]:
                raise SystemExit(1)
        peer = {"failure": "left out" if options.brief else "not installed", "peak": 0}
        if not options.brief and importlib.util.find_spec("dask_glm"):
            peer = measure(with_dask_glm, folder, patience=options.patience)
        print(line("dask-glm's Poisson, two workers", peer))
        if peer.get("failure", "").startswith("stopped"):
            fewer = measure(with_dask_glm, folder, MEMORY_FILES, patience=options.patience)
            print(line("the same, on fewer rows", fewer))

    pace = {title: own["seconds"] / own["rows"] for title, own in found.items()}
    print(f"\nPasses: {found['two workers']['passes']} (goal: at most 6).")
    print(f"Peak memory with two workers: {found['two workers']['peak'] / 1e9:.2f} GB (goal: under 3).")
    for title in ("no cluster", "two workers"):
        print(f"Time per row, {title}: {pace[title] / pace['in memory']:.2f}× in memory (goal: within 1.5×).")
    if not options.brief:
        print(f"Gain from a second worker: {pace['one worker'] / pace['two workers']:.2f}× (goal: 1.7×).")
    if "failure" not in peer:
        ours = found["Poisson alone, two workers"]
        gap = max(abs(peer["fit"][name] - value) for name, value in ours["fit"].items())
        ratio = peer["seconds"] / ours["seconds"]
        print(f"dask-glm takes {ratio:.1f}× as long, and its coefficients differ by {gap:.1g}.")


if __name__ == "__main__":
    main()
