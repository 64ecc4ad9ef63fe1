"""From a path to a source of columns. A file is known by its first bytes where it has a signature."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from icselect import limits
from icselect.data.files.cells import Source
from icselect.data.files.names import quoted
from icselect.data.files.read_options import LAYOUT_OPTIONS, ReadOptions
from icselect.errors import InputError, did_you_mean
from icselect.threads import require_polars_threads

_PACKED: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1"
_R_FILES = (".rds", ".rda", ".rdata")
_STATISTICAL = (".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt")
_BLOCK = 1 << 20
_HELD_ON_TRUST = 1 << 27


def open_file(path: Path | None, name: str, options: ReadOptions, place: str = "") -> Source:
    """Open a file, or standard input where there is no path. Each reader is imported only if needed."""
    require_polars_threads()
    label = quoted(name) if path else name
    data = _unpacked(_bytes_of(path), label)
    suffix = Path(re.sub(r"\.(gz|bz2|xz)$", "", name.lower())).suffix
    parquet = suffix == ".parquet" or (data.startswith(_PARQUET) and data.endswith(_PARQUET))
    if data.startswith(_WORKBOOKS):
        from icselect.data.files.workbook import open_workbook

        return open_workbook(data, label, options)
    if suffix not in _R_FILES:
        options.refuse(["sheet"], f"a workbook or an R data file, and {label} is neither")
    if not (parquet or suffix in (*_R_FILES, *_STATISTICAL)):
        from icselect.data.files.delimited import Delimited

        return Delimited(data, label, options, place)
    refused = [name for name in LAYOUT_OPTIONS if parquet or name != "missing"]
    options.refuse(refused, f"a CSV file or a workbook, and {label} is neither")
    if suffix in _R_FILES:
        from icselect.data.files.r_data import open_r

        return open_r(data, label, options)
    if parquet:
        from icselect.data.files.parquet import Parquet

        return Parquet(data, label)
    from icselect.data.files.typed import Statistical

    return Statistical(data, label, suffix, options)


def _bytes_of(path: Path | None) -> bytes:
    if path is None:
        if sys.stdin.isatty():
            raise InputError('"-" reads standard input, but nothing is piped to it.')
        return sys.stdin.buffer.read()
    try:
        if path.is_char_device():
            raise InputError(f"{str(path)!r} is a device, not a file.")
        return path.read_bytes()
    except FileNotFoundError:
        beside = [other.name for other in path.parent.glob("*")]
        raise InputError(f"There is no file {str(path)!r}.{did_you_mean(path.name, beside)}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {quoted(path)}: {getattr(error, 'strerror', error)}.") from None


def _unpacked(data: bytes, label: str) -> bytes:
    opener = next((opener for magic, opener in _PACKED.items() if data.startswith(magic)), None)
    if opener is None:
        return data
    try:
        # The size that a file declares need not be true, so a large one is measured before it is held.
        with opener(io.BytesIO(data)) as stream:
            blocks, size = [], 0
            while block := stream.read(_BLOCK):
                size += len(block)
                limits.UNPACKED_BYTES.check(size, f"Unpack {label} first.")
                if size <= _HELD_ON_TRUST:
                    blocks.append(block)
            if size <= _HELD_ON_TRUST:
                return b"".join(blocks)
            del blocks
            stream.seek(0)
            return stream.read()
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"Cannot unpack {label}, which is damaged or cut short: {error}.") from None
