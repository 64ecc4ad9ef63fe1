"""From a path to a source of columns."""

from pathlib import Path

import polars as pl

from icselect.data.files.cells import Source
from icselect.data.files.frames import open_frame


def open_file(path: Path | None, name: str, sheet: str | int | None, decimal: str | None) -> Source:
    assert path is not None
    return open_frame(pl.read_csv(path, infer_schema_length=None))
