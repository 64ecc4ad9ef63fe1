"""The same ranking from each kind of table and file, and each way of saving it."""

import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl

import icselect as ics
from benchmarks.harness import Case
from benchmarks.severity import listing
from benchmarks.startup import python

ROWS = 100_000
# How each kind of file is written, and the quickest library that reads it.
FILES = {
    "csv": (lambda table, path: table.to_csv(path, index=False), pl.read_csv),
    "csv.gz": (lambda table, path: table.to_csv(path, index=False), pl.read_csv),
    "parquet": (pd.DataFrame.to_parquet, pl.read_parquet),
    "xlsx": (
        lambda table, path: pl.from_pandas(table).write_excel(path),
        partial(pd.read_excel, engine="calamine"),
    ),
    "dta": (pd.DataFrame.to_stata, pd.read_stata),
}


def rank(data):
    return ics.severity("loss", data, deductible="deductible", limit="limit")


def cases():
    table = listing(ROWS, distinct_deductibles=False)
    from_pandas = partial(rank, table)
    yield Case(
        f"rank {ROWS:,} claims from polars", partial(rank, pl.from_pandas(table)), from_pandas, "from pandas"
    )
    with tempfile.TemporaryDirectory() as folder:
        for suffix, (write, read) in FILES.items():
            path = Path(folder, f"claims.{suffix}")
            write(table, path)
            floor = partial(lambda read, path: rank(read(path)), read, path)
            yield Case(
                f"rank {ROWS:,} claims from {suffix}", partial(rank, path), floor, "a plain reader, then us"
            )

        path, options = Path(folder, "claims.csv"), ("--deductible", "deductible", "--limit", "limit")
        command = python("-m", "icselect", "severity", path, "loss", *options)
        floor = python("-c", f"import pandas, scipy.stats; pandas.read_csv({str(path)!r})")
        yield Case(
            f"rank {ROWS:,} claims, whole command", command, floor, "only reading it in pandas", memory=False
        )

        result = rank(table)
        floor = partial(result.table.to_csv, Path(folder, "floor.csv"))
        for suffix in ("json", "csv", "md", "tex", "xlsx"):
            yield Case(
                f"save as {suffix}", partial(result.save, Path(folder, f"a.{suffix}")), floor, "pandas to_csv"
            )
