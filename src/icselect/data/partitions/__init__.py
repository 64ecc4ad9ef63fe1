"""Tables that come in partitions: Dask DataFrames, and folders of files. Dask is imported only for those."""

import os
import re
import sys
from typing import Any


class Remote(str):
    """A path whose rows the workers read, even if it names one file."""


def is_dask(data: Any, kind: str) -> bool:
    return isinstance(data, getattr(sys.modules.get("dask.dataframe"), kind, ()))


def is_partitioned(data: Any) -> bool:
    """Whether this is a Dask DataFrame, a folder, or a pattern such as claims/*.csv."""
    if not isinstance(data, str | os.PathLike):
        return is_dask(data, "DataFrame")
    path = os.path.expanduser(data)
    pattern = bool(re.search(r"[*?]|\[.+\]", path)) and not os.path.exists(path)
    return isinstance(data, Remote) or pattern or os.path.isdir(path)
