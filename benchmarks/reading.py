"""Loading three columns from each kind of file and frame, beside the quickest reader with no checks."""

import bz2
import gzip
import io
import lzma
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import rdata
import xlwt
from python_calamine import CalamineWorkbook

from benchmarks.harness import Case
from icselect.data.table import open_table

USED = ["loss", "deduct", "limit"]  # eight letters at most, for SPSS portable files
LONG = (200, 100_000, 1_000_000)  # small, usual and ten times usual
SHORT = (200, 5_000, 50_000)  # for formats that seldom hold more
BUDGET = 0.3


def claims(rows):
    rng = np.random.default_rng(1)
    return pl.DataFrame(
        {
            "claim": np.arange(rows),
            "region": rng.choice(["north", "south", "east", "west"], rows),
            "loss": np.round(500 + rng.lognormal(8, 1.5, rows), 2),
            "deduct": rng.choice([0, 250, 500], rows),
            "limit": rng.choice([100_000, 500_000], rows),
        }
    )


def load(data, levels=()):
    table = open_table(data)
    table.load([*USED, *levels])
    return [*map(table.numbers, USED), *map(table.column, levels)]


def write_euros(frame, path):
    swap = str.maketrans(",.", ".,")
    losses = pl.Series([f"{loss:,.2f} €".translate(swap) for loss in frame["loss"]])
    frame.with_columns(loss=losses).write_csv(path, separator=";")


def write_with_total(frame, path):
    path.write_text(f"{frame.write_csv()},Total,{frame['loss'].sum():.2f},,\n")


def write_packed(compress, frame, path):
    path.write_bytes(compress(frame.write_csv().encode()))


def write_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("claims")
    for at, row in enumerate([frame.columns, *frame.rows()]):
        for column, cell in enumerate(row):
            sheet.write(at, column, cell)
    book.save(path)


def write_ods(frame, path):
    """The least that a reader needs. odfpy would take minutes."""

    def cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        return f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"

    rows = (
        f"<table:table-row>{''.join(map(cell, row))}</table:table-row>"
        for row in (frame.columns, *frame.rows())
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="claims">{"".join(rows)}</table:table>')


def through_pandas(write):
    return lambda frame, path: write(frame.to_pandas().astype({"region": object}), str(path))


def write_rds(frame, path):
    rdata.write_rds(path, frame.astype({"region": "category", "claim": "int32"}))


def calamine(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()


def readstat(read, path):
    names = [name.upper() for name in USED] if path.suffix == ".por" else USED
    return read(io.BytesIO(path.read_bytes()), usecols=names, output_format="dict")


class Format(NamedTuple):
    name: str
    suffix: str
    sizes: tuple[int, ...]
    write: Callable
    peer: Callable
    peer_name: str
    within: float | None = None  # the goal at the largest size


def delimited(name, write, within=None, **dialect):
    return Format(name, "csv", LONG, write, partial(pl.read_csv, **dialect), "polars.read_csv", within)


def packed(suffix, sizes, compress, decompress):
    def peer(path):
        return pl.read_csv(decompress(path.read_bytes()))

    write = partial(write_packed, compress)
    return Format(f"csv.{suffix}", f"csv.{suffix}", sizes, write, peer, "unpacking, then polars")


def statistical(suffix, write, read):
    return Format(suffix, suffix, SHORT, through_pandas(write), partial(readstat, read), "pyreadstat")


FORMATS = (
    delimited("a clean CSV", pl.DataFrame.write_csv, within=1.5),
    delimited("a CSV with losses as 1.234,56 €", write_euros, within=3, separator=";"),
    delimited("a CSV with a total row", write_with_total),
    delimited("a CSV with every cell quoted", partial(pl.DataFrame.write_csv, quote_style="always")),
    delimited("a TSV", partial(pl.DataFrame.write_csv, separator="\t"), separator="\t"),
    delimited(
        "a CSV in UTF-16",
        partial(write_packed, lambda data: data.decode().encode("utf-16")),
        encoding="utf-16",
    ),
    Format(
        "csv.gz",
        "csv.gz",
        LONG,
        partial(write_packed, partial(gzip.compress, compresslevel=1)),
        pl.read_csv,
        "polars.read_csv",
    ),
    packed("bz2", SHORT, bz2.compress, bz2.decompress),
    packed("xz", SHORT, lzma.compress, lzma.decompress),
    Format(
        "Parquet",
        "parquet",
        LONG,
        pl.DataFrame.write_parquet,
        partial(pl.read_parquet, columns=USED),
        "polars.read_parquet",
    ),
    Format("xlsx", "xlsx", SHORT, pl.DataFrame.write_excel, calamine, "calamine, to lists"),
    Format("xls", "xls", SHORT, write_xls, calamine, "calamine, to lists"),
    Format("ods", "ods", SHORT, write_ods, calamine, "calamine, to lists"),
    Format(
        "dta",
        "dta",
        SHORT,
        through_pandas(pyreadstat.write_dta),
        partial(pd.read_stata, columns=USED),
        "pandas.read_stata",
    ),
    statistical("sav", pyreadstat.write_sav, pyreadstat.read_sav),
    statistical("zsav", partial(pyreadstat.write_sav, compress=True), pyreadstat.read_sav),
    statistical("por", pyreadstat.write_por, pyreadstat.read_por),
    statistical("xpt", pyreadstat.write_xport, pyreadstat.read_xport),
    Format("rds", "rds", SHORT, through_pandas(write_rds), rdata.read_rds, "rdata"),
)
FRAMES = {
    "a pandas frame": pl.DataFrame.to_pandas,
    "a polars frame": pl.DataFrame.clone,
    "a pyarrow table": pl.DataFrame.to_arrow,
    "a dict of arrays": lambda frame: {column.name: np.array(column.to_list()) for column in frame},
    "a dict of lists": partial(pl.DataFrame.to_dict, as_series=False),
}


def copy_and_code(frame):
    return [frame[name].to_numpy(float, copy=True) for name in USED], pd.factorize(frame["region"])


def case(name, sizes, rows, ours, peer, peer_name, within=None):
    np.testing.assert_allclose(ours()[0], claims(rows)["loss"], rtol=1e-14)
    largest = rows == sizes[-1]
    goal = 1 / within if within and largest else None
    return Case(
        f"Read {name}, {rows:,} rows",
        ours,
        peer,
        peer_name,
        goal=goal,
        budget=2 if goal else BUDGET,
        tenth=f"Read {name}, {rows // 10:,} rows" if largest else None,
    )


def cases():
    with tempfile.TemporaryDirectory() as folder:
        for kind in FORMATS:
            path = Path(folder, f"claims.{kind.suffix}")
            for rows in kind.sizes:
                kind.write(claims(rows), path)
                ours, peer = partial(load, path), partial(kind.peer, path)
                yield case(kind.name, kind.sizes, rows, ours, peer, kind.peer_name, kind.within)
    for name, convert in FRAMES.items():
        for rows in LONG:
            frame = claims(rows)
            ours, peer = partial(load, convert(frame), ["region"]), partial(copy_and_code, frame.to_pandas())
            yield case(f"{name} with levels", LONG, rows, ours, peer, "pandas: a copy and factorize")
