"""The whole report, with its check, beside the drawing of its charts alone."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import icselect as ics
from benchmarks.checks import simulated_claims
from benchmarks.harness import Case
from icselect.output.plots.canvas import svg
from icselect.results.report.comparison import report_of


def _case(name: str, result: ics.Comparison, data_bytes: int, goal: float | None = None) -> Case:
    panels = list(report_of(result).panels())  # their numbers are worked out, so only drawing is left

    def save() -> None:
        result.analyses.pop("check")
        result.plotted_coefficients.clear()
        with tempfile.TemporaryDirectory() as folder:
            result.save(Path(folder) / "report.html")

    def draw() -> list[str]:
        return [svg(panel, "panel") for panel in panels]

    return Case(name, save, draw, "drawing its charts", goal=goal, data_bytes=data_bytes)


def cases() -> Iterator[Case]:
    thresholds = {"deductible": "deductible", "limit": "limit"}
    claims = simulated_claims(10_000)
    result = ics.severity("loss", claims, **thresholds)
    yield _case("report: 12 families, 10,000 claims", result, claims.to_numpy().nbytes, goal=1 / 3)

    claims = simulated_claims(1_000_000)
    result = ics.severity("loss", claims, families=["lognormal", "weibull"], **thresholds)
    yield _case("report: 2 families, 1M claims", result, claims.to_numpy().nbytes)

    rng = np.random.default_rng(1)
    columns = {f"x{i}": rng.normal(size=2000) for i in range(10)}
    data = {**columns, "y": rng.poisson(np.exp(0.3 * columns["x1"]))}
    result = ics.counts(f"y ~ {' + '.join(columns)}", data, families=["poisson"], search="all")
    yield _case("report: a search of 1,024 models", result, 11 * 2000 * 8)
