"""The optional Dask libraries, the connection to a scheduler, and the setting up of a worker."""

import importlib
import os
import platform
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from icselect.errors import InputError

_PATIENCE = 4  # seconds
_DASK_TRIM = "65536"  # its default
_MOST_KEPT = 1_250_000_000  # bytes of encoded partitions on one machine
_SHARE_KEPT = 0.125  # of its memory, if that is less
_ALWAYS_ROOM = 1 << 26  # not worth asking the system about
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            "A folder of files, a pattern or a scheduler needs an extra: pip install 'icselect[dask]'."
        ) from None


@cache
def reuse_freed_memory() -> None:
    """Dask's workers hand every freed array back to the system, and page faults then take most of a pass.

    Unless the user has chosen otherwise, this sets the limits that glibc would reach by itself (mallopt(3)).
    """
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") == _DASK_TRIM and platform.libc_ver()[0] == "glibc":
        import ctypes

        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def room_to_keep(wanted: int) -> float:
    """The bytes of encoded partitions that may stay in memory between passes, of the `wanted` ones."""
    dask = extra("dask")
    scheduler = dask.base.get_scheduler()
    client = getattr(scheduler, "__self__", None)
    if client is None and scheduler not in (None, dask.get, extra("dask.threaded").get):
        return 0  # a pool of processes holds nothing, so they would be sent out again at each pass
    if (chosen := dask.config.get("icselect.keep", None)) is not None:
        return dask.utils.parse_bytes(chosen)
    if wanted <= _ALWAYS_ROOM:
        return wanted
    if client is None:
        return min(_MOST_KEPT, _SHARE_KEPT * extra("distributed.system").MEMORY_LIMIT)
    machines = Counter[str]()
    for worker in client.scheduler_info(n_workers=-1)["workers"].values():
        machines[worker["host"]] += worker["memory_limit"] or _MOST_KEPT  # a worker may have no limit
    return sum(min(_MOST_KEPT, _SHARE_KEPT * memory) for memory in machines.values())


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Send every pass over a partitioned table to this scheduler's workers."""
    try:
        client = extra("distributed").Client(address, timeout=_PATIENCE)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r} ({str(error).rstrip('.')}). Check the address "
            "that `dask scheduler` printed, or leave out --scheduler to work on this machine."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler at {address!r} has no workers. Start one with `dask worker ADDRESS`."
            ) from None
        yield
