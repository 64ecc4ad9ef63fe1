"""The optional Dask libraries, and the connection to a scheduler."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from icselect.errors import InputError

_PATIENCE = 4  # seconds


def extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            "A folder of files, a pattern or a scheduler needs an extra: pip install 'icselect[dask]'."
        ) from None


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
