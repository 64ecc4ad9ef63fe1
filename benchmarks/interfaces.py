"""A ranking from each interface, and each way of saving a result beside a plain writer of its tables."""

import csv
import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import xlsxwriter

import icselect as ics
from benchmarks.harness import Case
from benchmarks.severity import listing
from benchmarks.startup import python

ROWS = 100_000
BUDGET = 0.5


def rank(data):
    return ics.severity("loss", data, deductible="deductible", limit="limit")


def searched(terms):
    rng = np.random.default_rng(1)
    table = {f"x{j}": rng.normal(size=500) for j in range(terms)}
    counts = rng.poisson(np.exp(0.3 * table["x0"]))
    return ics.counts(f"y ~ {' + '.join(table)}", {**table, "y": counts}, families=["poisson"], search="all")


def plain_workbook(tables, path):
    with xlsxwriter.Workbook(path, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        for rows in tables:
            sheet = book.add_worksheet()
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)


def plain_csv(tables, path):
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(row for rows in tables for row in rows)


def plain_json(record, path):
    path.write_text(json.dumps(record, indent=1), encoding="utf-8")


def saving(result, folder):
    path, models = Path(folder, "floor"), f"{len(result):,} models"
    tables = [section.table for section in result.sections(full=True) if section.table is not None]
    whole = [[list(table.columns), *table.rows()] for table in tables]
    shown = [
        rows[: None if table.shown is None else table.shown + 1]
        for rows, table in zip(whole, tables, strict=True)
    ]
    floors = {
        "json": (partial(plain_json, result.record(), path), "json.dumps"),
        "xlsx": (partial(plain_workbook, whole, path), "XlsxWriter"),
        "csv": (partial(plain_csv, whole[:1], path), "csv.writer"),
        "md": (partial(plain_csv, shown, path), "csv.writer, on the rows shown"),
        "tex": (partial(plain_csv, shown, path), "csv.writer, on the rows shown"),
    }
    for suffix, (floor, name) in floors.items():
        save = partial(result.save, Path(folder, f"result.{suffix}"))
        yield Case(f"save {models} as {suffix}", save, floor, name, budget=BUDGET)
    result.save(saved := Path(folder, "result.json"))
    floor = partial(json.loads, saved.read_bytes())
    yield Case(f"load {models} from json", partial(ics.load, saved), floor, "json.loads", budget=BUDGET)


def cases():
    table = listing(ROWS, distinct_deductibles=False)
    from_pandas = partial(rank, table)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "claims.csv"), index=False)
        for name, data in (("polars", pl.from_pandas(table)), ("a CSV file", path)):
            yield Case(f"rank {ROWS:,} claims from {name}", partial(rank, data), from_pandas, "from pandas")

        options = ("--deductible", "deductible", "--limit", "limit")
        command = python("-m", "icselect", "severity", path, "loss", *options)
        floor = python("-c", f"import pandas, scipy.stats; pandas.read_csv({str(path)!r})")
        yield Case(
            f"rank {ROWS:,} claims, whole command", command, floor, "only reading it in pandas", memory=False
        )

        for result in (rank(table), searched(10), searched(13)):
            yield from saving(result, folder)
