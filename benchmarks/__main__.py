"""Run the benchmarks and print a Markdown table, the widest gap first.

python -m benchmarks              every area
python -m benchmarks startup      one area
python -m benchmarks severity:S1  the cases of one area whose name contains S1
"""

import multiprocessing
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.harness import MOST_GROWTH, Measurement, measure_area

HEADINGS = ("Workload", "icselect", "Peer or floor", "Its time", "Ratio", "Goal", "Peak memory", "Fit")


def areas() -> list[str]:
    modules = sorted(Path(__file__).parent.glob("*.py"))
    return [path.stem for path in modules if "\ndef cases(" in path.read_text(encoding="utf-8")]


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def row(measured: Measurement) -> str:
    goal = memory = fit = ""
    if measured.goal:
        goal = f"{measured.goal:.3g}× " + ("met" if measured.standing >= 1 else "**missed**")
    if measured.growth:
        met = "met" if measured.growth <= MOST_GROWTH else "**missed**"
        goal += f"{'; ' * bool(goal)}{measured.growth:.1f}× the time of a tenth, {met}"
    if measured.peak_bytes is not None:
        memory = f"{measured.peak_bytes / 1e6:,.1f} MB"
        if measured.data_bytes:
            memory += f" ({measured.peak_bytes / measured.data_bytes:.1f}× data)"
    if measured.shortfall is not None:
        fit = "at least the peer's" if measured.fits_as_well else f"**short by {measured.shortfall:.3g}**"
    ratio = f"{measured.ratio:,.0f}×" if measured.ratio >= 100 else f"{measured.ratio:.3g}×"
    times = (duration(measured.ours), measured.peer_name, duration(measured.peer))
    return "| " + " | ".join((measured.name, *times, ratio, goal, memory, fit)) + " |"


def hardware() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "polars"))
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{psutil.cpu_count()} cores ({platform.machine()}), {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}, {libraries}."
    )


def main(filters: list[str]) -> int:
    measurements, broken = [], []
    for chosen in filters or areas():
        area, _, part_of_name = chosen.partition(":")
        if area not in areas():
            sys.exit(f"There is no area {area!r}. The areas are {', '.join(areas())}.")
        # A fresh process, so that one area's imports, threads and memory do not touch the next.
        with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as process:
            work = process.submit(measure_area, area, part_of_name)
            if work.exception():
                broken.append(f"The area {area} broke: {work.exception()!r}")
            else:
                measurements += work.result()
    print("| " + " | ".join(HEADINGS) + " |", "|---" * len(HEADINGS) + "|", sep="\n")
    for measured in sorted(measurements, key=lambda measured: measured.standing):
        print(row(measured))
    print(f"\nThe ratio is the peer's best time over ours. {hardware()}", *broken, sep="\n")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
