"""A progress bar on standard error, shown only on a terminal and only once work has taken a while."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

PATIENCE = 1.0  # seconds of work before a bar appears
# Only the outermost task gets a bar: work inside it is already counted there.
_terminal = threading.Lock()


@contextmanager
def track(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Report on work of `total` steps. Yields a function to call with the steps just done.

    >>> with track("Simulating", total=1000) as advance:
    ...     advance(250)
    """
    if not (sys.stderr and sys.stderr.isatty() and _terminal.acquire(blocking=False)):
        yield lambda steps: None
        return
    started = time.monotonic()
    done = 0.0
    bar: Progress | None = None

    def advance(steps: float) -> None:
        nonlocal done, bar
        done += steps
        if bar is None and time.monotonic() - started > PATIENCE:
            bar = stack.enter_context(_bar())
            bar.add_task(description, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        stack.callback(_terminal.release)
        yield advance


def _bar() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
