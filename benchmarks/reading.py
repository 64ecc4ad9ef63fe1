"""Loading a million-row CSV, beside polars reading the same file with no checks."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Case
from icselect.data.table import open_table

ROWS = 1_000_000
USED = ("loss", "deductible", "limit")


def load(path):
    table = open_table(path)
    table.load(USED)
    return [table.numbers(name) for name in USED]


def cases():
    rng = np.random.default_rng(1)
    clean = pl.DataFrame(
        {
            "claim": np.arange(ROWS),
            "region": rng.choice(["north", "south", "east", "west"], ROWS),
            "loss": np.round(500 + rng.lognormal(8, 1.5, ROWS), 2),
            "deductible": rng.choice([0, 250, 500], ROWS),
            "limit": rng.choice([100_000, 500_000], ROWS),
        }
    )
    swap = str.maketrans(",.", ".,")
    euros = clean.with_columns(loss=pl.Series([f"{loss:,.2f} €".translate(swap) for loss in clean["loss"]]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "claims.csv"
        for name, frame, separator, within in (
            ("a clean CSV", clean, ",", 1.5),
            ("a CSV with losses as 1.234,56 €", euros, ";", 3),
        ):
            frame.write_csv(path, separator=separator)
            np.testing.assert_array_equal(load(path)[0], clean["loss"])
            yield Case(
                f"Read {name}, 1M rows",
                partial(load, path),
                partial(pl.read_csv, path, separator=separator),
                "polars.read_csv",
                goal=1 / within,
            )
