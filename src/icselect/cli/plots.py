"""--plot, and the check that a saved report needs. Both follow the analyses, whose results they show."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from icselect import analyses
from icselect.cli.emit import each_segment
from icselect.errors import InputError, did_you_mean
from icselect.output.plots import FORMATS

if TYPE_CHECKING:
    from icselect.output.document import Document

KINDS = tuple(analyses.plot_kinds())
_SEGMENTS = "segments"
_LONGEST_NAME = 60
_MOST_FILES = 200  # of one kind, under --by


@dataclass(frozen=True)
class WantedPlot:
    kind: str
    name: str | None
    path: Path


def _wanted(context: click.Context, option: click.Parameter, value: tuple[str, ...]) -> list[WantedPlot]:
    from icselect.output.files import check_destination

    found = [wanted for text in value for wanted in _read(text)]
    for wanted in found:
        if wanted.kind not in (*KINDS, _SEGMENTS):
            hint = did_you_mean(wanted.kind, KINDS)
            raise click.BadParameter(
                f"there is no plot {wanted.kind!r}.{hint} Choose from {', '.join(KINDS)}."
            )
        check_destination(wanted.path, FORMATS)
    if len({wanted.path.resolve() for wanted in found}) < len(found):
        raise click.BadParameter("two plots would be written to one file.")
    return found


def _read(text: str) -> Iterator[WantedPlot]:
    """KIND[:NAME][=PATH], a list of kinds, or a path that is named after its kind."""
    # An equals sign inside brackets belongs to a name, as in bs(age, df=4)[1].
    what, *path = re.split(r"=(?![^()\[\]]*[)\]])", text, maxsplit=1)
    if not path and Path(what).suffix[1:].lower() in FORMATS:
        what, path = Path(what).stem, [what]
    kinds, _, name = what.partition(":")
    for kind in kinds.split(","):
        kind = kind.strip().lower().replace("-", "_")
        default = f"{kind}-{_in_file_name(name)}.png" if name else f"{kind}.png"
        yield WantedPlot(kind, name or None, Path(path[0] if path else default).expanduser())


def _in_file_name(text: str) -> str:
    return re.sub(r"\W+", "_", text)[:_LONGEST_NAME].strip("_") or "_"


OPTIONS = [
    click.Option(
        ["--plot"],
        metavar="KIND[:NAME][=PATH]",
        multiple=True,
        callback=_wanted,
        help=f"Draw KIND.png, or a .png, .svg or .pdf at PATH. May repeat. Kinds: {', '.join(KINDS)}.",
    )
]


def run(result: Any, options: Mapping[str, Any]) -> None:
    seed, segmented = options.get("seed", 0), isinstance(result, Mapping)
    if seed and any(path.lower().endswith(".html") for path in options["save"]):
        _check_for_report(result, seed)
    for wanted in options["plot"]:
        if not segmented:
            if wanted.kind == _SEGMENTS:
                raise InputError("The segments plot needs --by.")
            _write(result, result.plot(wanted.kind, wanted.name, seed=seed), wanted.path)
        elif wanted.kind == _SEGMENTS:
            _write(result, result.plot(), wanted.path)
        else:
            _write_each(result, wanted, seed)


def _check_for_report(result: Any, seed: int) -> None:
    """Left to itself, the report would run it with seed 0."""
    from icselect.results.report.comparison import run_check
    from icselect.results.report.segments import detailed

    segmented = isinstance(result, Mapping)
    for part in [result[label] for label in detailed(result)] if segmented else [result]:
        run_check(part.candidates, part.findings, seed)


def _write_each(segments: Any, wanted: WantedPlot, seed: int) -> None:
    """One file for each segment. Its number keeps apart the labels that would give the same name."""
    from icselect.results.segments.stacking import segment_name

    if len(segments) > _MOST_FILES:
        raise InputError(
            f"--plot {wanted.kind} would write {len(segments):,} files, and the limit is {_MOST_FILES}. "
            "Use --plot segments, or choose rows with --where."
        )

    def write(number: int, label: Any) -> None:
        path = wanted.path.with_stem(f"{wanted.path.stem}-{number}-{_in_file_name(segment_name(label))}")
        _write(segments, segments[label].plot(wanted.kind, wanted.name, seed=seed), path)

    each_segment({label: partial(write, number, label) for number, label in enumerate(segments, start=1)})


def _write(result: Document, figure: Any, path: Path) -> None:
    from icselect.output import files
    from icselect.output.plots.canvas import image

    target = files.check_destination(path, FORMATS, result.inputs)
    files.write_whole(target, image(figure, files.kind_of(target)))
    click.echo(f"Saved {path}", err=True)
