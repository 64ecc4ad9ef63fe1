"""The colours, labels and axes that the plots share."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import ticker

from icselect.arrays import Floats, Ints
from icselect.output.section import Table, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import FigureBase

INK, MUTED, GREY, PALE, FAINT = "#1f2933", "#5f6b76", "#9aa5af", "#d3d9de", "#eceff2"
# Okabe and Ito's colours, which colour-blind readers tell apart. Dashes and shapes do the same in grey print.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
BLUE, RED = COLOURS[:2]
SHAPES = ("o", "D", "s", "^", "v", "P")
_DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1, 1.2)), (0, (8, 2)))
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
_NAME_BESIDE = 24  # characters; longer names go above their rows
MOST_ROWS = 18  # models in a plot with a row for each
_FEWEST_ROWS = 3  # that a plot has room for
_LINE = 68  # characters across a panel
_SHORTEN: ContextVar[Callable[[str], str]] = ContextVar("shorten", default=str)


@contextmanager
def shortening(shorten: Callable[[str], str]) -> Iterator[None]:
    """Plots that are made and drawn inside it show short labels, as a page that has their key can."""
    token = _SHORTEN.set(shorten)
    try:
        yield
    finally:
        _SHORTEN.reset(token)


def _lengths(names: Sequence[str]) -> list[int]:
    return [len(_SHORTEN.get()(name)) for name in names]


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def line(place: int, **changes: Any) -> dict[str, Any]:
    """The look of a model's curve. The leader's lies on top."""
    dashes = _DASHES[place % len(_DASHES)]
    return {"color": colour(place), "linestyle": dashes, "zorder": 4 - place / 100, **changes}


def numbers(table: Table, column: str) -> Floats:
    return np.array(table.columns[column], dtype=float)


def label(text: object, width: int = 48, lines: int = 2) -> str:
    """A user's text, wrapped. One that is too long loses its middle, since names often differ at the end."""
    text = printable(_SHORTEN.get()(str(text)))
    if len(text) <= width:
        return text
    most = width * lines - 12 * (lines - 1)
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return "\n".join(textwrap.wrap(text, width))


class Numbers(ticker.Formatter):
    """Ticks as plain text: 2,500, or 10k and 1M where they are that round."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        short = max(map(abs, values), default=0) >= 1e4 and all(v == float(f"{v:.3g}") for v in values)
        noise = 1e-9 * (max(values) - min(values)) if len(values) and min(values) < 0 else 0
        return [_tick(0 if abs(value) < noise else value, short).replace("-", "−") for value in values]


def _tick(value: float, short: bool) -> str:
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-4:
        return f"{value:.6g}".replace("e-0", "e-").replace("e+", "e")
    for size, suffix in _SUFFIXES:
        if short and abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:z,.12g}" if abs(value) >= 1e4 else f"{value:z.12g}"


def plain_ticks(axis: Axis, most: int = 6, whole: bool = False) -> None:
    """Call it once the data are in, since the ticks of a log axis depend on its range."""
    locator = _round_ticks(axis, most, whole)
    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        decades = math.log10(high) - math.log10(low)
        if decades > 0.8:
            subs = (1, 2, 5) if decades < most / 2.7 else (1, 3) if decades < most / 1.8 else (1,)
            stride = math.ceil(decades / (most + 1))
            powers = range(stride * math.floor(math.log10(low) / stride), math.ceil(math.log10(high)), stride)
            locator = ticker.FixedLocator([float(f"{sub}e{power}") for power in powers for sub in subs])
        axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_locator(locator)
    axis.set_major_formatter(Numbers())


def _round_ticks(axis: Axis, most: int, whole: bool) -> ticker.Locator:
    """Fewer along the bottom, where long numbers would run into each other."""
    low, high = axis.get_view_interval()
    for count in range(most, 1, -1):
        locator = ticker.MaxNLocator(count, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2 - whole)
        ticks = [float(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]
        width = sum(len(text) + 1 for text in Numbers().format_ticks(ticks))
        if axis is axis.axes.yaxis or width <= 12 * most - 22:
            return locator
    return ticker.FixedLocator(ticks[len(ticks) // 2 :][:1])


def percent_ticks(axis: Axis) -> None:
    axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(_percent)


def _percent(share: float, place: float) -> str:
    return f"{100 * share:z.6g}%"


def finish(axes: Axes, x: str, y: str) -> None:
    """Name the two axes, and give them plain ticks and a faint grid."""
    axes.set(xlabel=label(x, 60), ylabel=label(y, 36))
    plain_ticks(axes.xaxis)
    plain_ticks(axes.yaxis)
    axes.grid(axis="y")


def legend(part: FigureBase, axes: Axes) -> None:
    """Below the plot, where it hides nothing. Users' labels go through `named`."""
    handles, names = axes.get_legend_handles_labels()
    names = [label(name.removeprefix(" "), _LINE - 8) for name in names]
    fitting = (_LINE + 2) // (max(map(len, names), default=0) + 7)
    rows = math.ceil(len(names) / max(fitting, 1))
    spacing = {"columnspacing": 1.2, "handletextpad": 0.5, "labelspacing": 0.3, "borderaxespad": 0.2}
    if names:
        key = part.legend(
            handles,
            [""] * len(names),
            loc="outside lower left",
            ncols=math.ceil(len(names) / rows),
            **spacing,
        )
        for text, name in zip(key.get_texts(), names, strict=True):
            text.set_text(name)


def named(name: str) -> str:
    """A user's text as a label for `legend`: matplotlib would leave out one that starts with _."""
    return f" {name}"


def legend_height(names: Sequence[str]) -> float:
    """The inches that long names add to a panel, at one to a line."""
    lengths = _lengths(names)
    return 0.14 * sum(1 + (length > _LINE - 8) for length in lengths) * (max(lengths) > 28)


def rows_height(names: Sequence[str], extra: float = 1.15) -> float:
    longest = max(_lengths(names))
    each = 0.24 if longest <= _NAME_BESIDE else 0.36 if longest <= _LINE else 0.5
    return extra + each * max(len(names), _FEWEST_ROWS)


def row_axes(part: FigureBase, names: Sequence[str]) -> tuple[Axes, Floats]:
    """Axes with a row for each name, from the top down, and the rows' heights on them."""
    axes, rows = part.subplots(), np.arange(len(names), dtype=float)
    spare = max(_FEWEST_ROWS - len(names), 0) / 2
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0, labelcolor=INK)
    if max(_lengths(names)) <= _NAME_BESIDE:
        axes.set_yticks(rows, [label(name) for name in names])
        axes.set_ylim(len(names) - 0.4 + spare, -0.6 - spare)
    else:
        axes.set_yticks([])
        axes.set_ylim(len(names) - 0.6 + spare, -0.85 - spare)
        for row, name in zip(rows, names, strict=True):
            place: dict[str, Any] = {
                "transform": axes.get_yaxis_transform(),
                "va": "bottom",
                "in_layout": False,
            }
            axes.text(0.005, row - 0.2, label(name, _LINE), fontsize=7.5, **place)
    axes.hlines(rows, 0, 1, transform=axes.get_yaxis_transform(), color=PALE, linewidth=0.5, zorder=1)
    return axes, rows


def top_note(axes: Axes, x: float, text: str) -> None:
    above = axes.get_xaxis_transform()
    axes.text(x, 1.005, text, transform=above, ha="center", va="bottom", fontsize=7.5, color=MUTED)


def row_note(axes: Axes, row: float, text: str) -> None:
    """Words in place of a mark that cannot be drawn."""
    box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    place: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "ha": "right", "va": "center"}
    axes.text(0.995, row, text, fontsize=7.5, color=MUTED, style="italic", bbox=box, **place)


def dodged(rows: Floats, place: int, count: int) -> Floats:
    """Several marks on one row, moved apart so that equal values do not hide each other."""
    return rows + 0.17 * (place - (count - 1) / 2)


def thinned(count: int, most: int = 400) -> Ints:
    """Places among sorted values: every one near the two ends, and evenly spread in between."""
    if count <= most:
        return np.arange(count)
    ends = np.geomspace(1, count / 2, most // 3).astype(np.intp) - 1
    return np.unique(
        np.concatenate([ends, np.linspace(0, count - 1, most // 3).astype(np.intp), count - 1 - ends])
    )


def leading(shown: int, count: int, what: str = "models") -> str:
    """For a caption, where rows are left out."""
    return f" It shows {shown:,} of the {count:,} {what}." if shown < count else ""


def names(table: Table, column: str, places: Ints) -> list[str]:
    return [str(table.columns[column][place]) for place in places]


def compress(axes: Axes) -> None:
    """So that one far value does not crowd the others against zero."""
    axes.set_xscale("symlog", linthresh=10)
    axes.autoscale(axis="x")
    low, high = axes.get_xlim()
    powers = 10.0 ** np.arange(1, 300, 1 + int(np.log10(high)) // 4)
    ticks = [float(tick) for tick in (*-powers[::-1], 0, *powers) if low <= tick <= high]
    axes.set_xticks(ticks, Numbers().format_ticks(ticks))
    axes.set_xticks([], minor=True)
    axes.set_xlabel(f"{axes.get_xlabel()} (log scale past 10)")
