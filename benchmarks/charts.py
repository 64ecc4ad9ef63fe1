"""Each plot beside plain matplotlib with as many axes, and the report beside the drawing of its charts."""

import copy
import io
import math
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import icselect as ics
from benchmarks import books as b
from benchmarks.harness import Case
from icselect.output.cover import Cover
from icselect.output.plots.canvas import svg
from icselect.results.report.comparison import report_of

# Plots of the rows. The first book is drawn at every size, and the others at the largest.
OF_ROWS = {
    "histograms": (b.CLAIMS, b.COUNTS),
    "rootogram": (b.COUNTS, b.TIED),
    "density": (b.SEVERITY, b.NARROW, b.CONTINUOUS),
    "cdf": (b.CLAIMS, b.COUNTS),
    "survival": (b.SEVERITY, b.TIED),
    "mean_excess": (b.SEVERITY, b.CLAIMS),
    "calibration": (b.BINARY,),
    "qq": (b.CLAIMS, b.COUNTS),
    "residuals": (b.COUNTS, b.SEVERITY, b.CONTINUOUS, b.BINARY),
}
# Plots of a table, each with the analysis that makes it. Other areas time those.
OF_TABLES = {
    "ranking": (b.CLAIMS, len),
    "penalty": (b.COUNTS, len),
    "statistics": (b.CLAIMS, lambda result: result.check()),
    "stability": (b.CLAIMS, lambda result: result.stability(20)),
    "cross_validation": (b.CLAIMS, lambda result: result.cross_validate()),
    "quantities": (b.CLAIMS, lambda result: result.quantities(interval=True, nboot=0)),
    "recovery": (b.COUNTS, partial(ics.recovery, nsim=20)),
    "importance": (b.SEARCH, len),
    "coefficient": (b.SEARCH, len),
}


def _png(figure: Figure) -> None:
    figure.savefig(io.BytesIO(), format="png")


def _histograms(y: np.ndarray, like: Figure) -> None:
    figure = Figure(like.get_size_inches(), like.dpi, layout="constrained")
    for place in range(count := len(like.axes)):
        figure.add_subplot(math.ceil(count / 3), min(count, 3), place + 1).stairs(*np.histogram(y, 30))
    _png(figure)


def _plot(book: b.Book, kind: str, *arguments: str) -> Case:
    like = copy.deepcopy(book.fitted).plot(*arguments)
    floor = partial(_histograms, book.y, like), "as many matplotlib histograms"
    return book.case(f"plot {kind}", lambda result: _png(result.plot(*arguments)), floor)


def _report(book: b.Book, path: Path, **more: object) -> Case:
    # The panels' numbers are worked out, so only drawing is left.
    result = copy.deepcopy(book.fitted)
    panels = list(report_of(result.candidates, result.findings, result.provenance, Cover()).panels())
    floor = lambda: [svg(panel, "panel") for panel in panels], "drawing its charts"
    return book.case("report", lambda result: result.save(path), floor, **more)


def cases() -> Iterator[Case]:
    for kind, (first, *others) in OF_ROWS.items():
        for book in (*b.books(first), *(b.Book(name, b.LARGE) for name in others)):
            yield _plot(book, kind, kind)
    for kind, (name, analyse) in OF_TABLES.items():
        analyse((book := b.Book(name, b.SMALL)).fitted)
        yield _plot(book, kind, kind)
    yield _plot(b.Book(b.COUNTS, b.LARGE), "residuals by a factor", "residuals", "region")
    yield _plot(b.Book(b.BINARY, b.USUAL, {"formula": "lapsed ~ value", "by": "region"}), "segments")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        for book in b.books(b.CLAIMS, sizes=(b.SMALL, b.USUAL)):
            yield _report(book, path, goal=1 / 3)
        for name in (b.COUNTS, b.BINARY, b.CONTINUOUS, b.SEARCH):
            yield _report(b.Book(name, b.USUAL), path)
        yield _report(b.Book(b.CLAIMS, b.LARGE), path, memory=False)  # tracing slows matplotlib fivefold
        yield _report(b.Book(b.CLAIMS, b.HUGE, {"families": ["lognormal", "weibull"]}), path)
