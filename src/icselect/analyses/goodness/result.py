"""The result of the goodness-of-fit tests."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from icselect.analyses.check.compute import LEVEL
from icselect.analyses.check.scope import Scope, chosen_models, excuse, schemes_of, scope_of
from icselect.analyses.findings import Findings
from icselect.analyses.goodness import GoodnessDetails
from icselect.analyses.goodness.compute import FEWEST, ModelGoodness, default_resamples, goodness_of_fit
from icselect.arguments import repetitions, whole_seed
from icselect.data.effects import no_effects_for
from icselect.errors import InputError
from icselect.output.document import Document
from icselect.output.section import Section, Table
from icselect.progress import track
from icselect.ranking.candidates import Candidates

if TYPE_CHECKING:
    import pandas as pd

_MODELS_SHOWN = 4
_FEW_EXPECTED = 5
_TESTS = {
    "ks": "Kolmogorov-Smirnov",
    "ad": "Anderson-Darling",
    "cvm": "Cramer-von Mises",
    "chi_square": "grouped chi-square",
}


class Goodness(Document):
    """What `Comparison.goodness_of_fit` found.

    Attributes
    ----------
    nboot, seed
        The simulations that each model was fitted to again, and their seed.
    """

    def __init__(self, models: Mapping[str, ModelGoodness], nboot: int, seed: int, scope: Scope) -> None:
        self.models, self.nboot, self.seed, self._scope = models, nboot, seed, scope

    @cached_property
    def table(self) -> pd.DataFrame:
        """`statistic` and `p_value`, indexed by (model, test). The tests are `ks ad cvm chi_square`."""
        rows = [(name, test, model) for name, model in self.models.items() for test in model.observed]
        columns = {
            "model": [name for name, _, _ in rows],
            "test": [test for _, test, _ in rows],
            "statistic": [model.observed[test] for _, test, model in rows],
            "p_value": [model.p_values[test] for _, test, model in rows],
        }
        return Table(columns, labels=2).frame().astype(float)  # type: ignore[arg-type]

    @cached_property
    def cells(self) -> pd.DataFrame:
        """For banded rows or named `cells`: the `observed` number in each cell, and each model's expected."""
        if (section := self._cells_section()) is None:
            raise InputError("The chi-square has no fixed cells here. Name their edges as `cells`.")
        return section.frame()

    @property
    def df(self) -> dict[str, int]:
        """Each chi-square's degrees of freedom: its cells, less one and the estimated parameters."""
        return {name: model.df for name, model in self.models.items() if not model.unavailable}

    @property
    def unavailable(self) -> dict[str, str]:
        """The models that could not be tested, with the reasons."""
        return {name: model.unavailable for name, model in self.models.items() if model.unavailable}

    def sections(self, full: bool = False) -> list[Section]:
        tested = {name: model for name, model in self.models.items() if not model.unavailable}
        columns: dict[str, list[str] | list[float] | list[int]] = {"model": list(tested)}
        for test in _TESTS:
            columns[test] = [model.observed[test] for model in tested.values()]
            columns[f"p_{test}"] = [model.p_values[test] for model in tested.values()]
        if (cells := self._cells_section()) is not None:
            columns["df"] = [max(model.df, 0) for model in tested.values()]
        table = Table(
            columns,
            formats={f"p_{test}": ".4f" if self.nboot > 1999 else ".3f" for test in _TESTS},
            headings={"chi_square": "chi2"} | {f"p_{test}": "p" for test in _TESTS},
        )
        classes = {name: model.classes for name, model in tested.items()}
        details = GoodnessDetails(self.nboot, self.seed, classes, self.unavailable)
        sentences, shown = list(self._sentences()), table if tested else None
        tests = Section("goodness_of_fit", "Goodness of fit", sentences, shown, self._verdict(), details)
        return [tests] if cells is None else [tests, cells]

    def _cells_section(self) -> Section | None:
        tables = {name: model.table for name, model in self.models.items() if model.table is not None}
        if not tables:
            return None
        first = next(iter(tables.values()))
        expected = {
            name: table.expected for name, table in tables.items() if name not in ("cell", "observed")
        }
        formats = {"observed": ",.0f"} | dict.fromkeys(expected, ",.2f")
        hidden = tuple(expected)[_MODELS_SHOWN:]
        table = Table(
            {"cell": first.labels, "observed": first.observed, **expected}, formats=formats, hidden=hidden
        )
        sentences = [
            "The observed number in each cell, and the number that each model expects. A cell holds its "
            "upper edge. The degrees of freedom are the cells, less one and the estimated parameters."
        ]
        if any(own.min() < _FEW_EXPECTED for own in expected.values()):
            sentences.append(
                f"Cells that expect fewer than {_FEW_EXPECTED} are not pooled. That would spoil a tabulated "
                "p-value, but not a simulated one."
            )
        return Section("cells", "The cells of the chi-square", sentences, table)

    def _sentences(self) -> Iterator[str]:
        if len(self.unavailable) < len(self.models):
            names = ", ".join(f"{words} ({test})" for test, words in list(_TESTS.items())[:3])
            yield (
                f"{names} and a grouped chi-square. The p-values come from fitting each model again to "
                f"{self.nboot:,} of its own simulations (seed {self.seed}); a small one counts against it."
            )
        for name, model in self.models.items():
            if model.failed:
                yield f"For {name}, {model.failed:,} of those fits failed and are left out."
        yield from self._scope.sentences(self.models)

    def _verdict(self) -> str:
        """Speaks only against the leader, and only after allowing for the four tests."""
        leader = self._scope.leader
        p_values = self.models[leader].p_values if leader in self.models else {}
        test = min(p_values, key=p_values.__getitem__, default=None)
        if test is None or p_values[test] > LEVEL / len(p_values):
            return ""
        return f"The {_TESTS[test]} test rejects {leader} (p = {p_values[test]:.2g})."


def goodness_tests(
    candidates: Candidates,
    findings: Findings,
    nboot: int | None = None,
    seed: Any = 0,
    models: str | Iterable[str] | None = None,
    cells: Any = None,
) -> Goodness:
    fits, seed = chosen_models(candidates, models, "goodness of fit"), whole_seed(seed)
    if any(fit.has_effects for fit in fits):
        raise no_effects_for("A goodness-of-fit test", "Use check(), which draws new effects.")
    schemes = schemes_of(fits)
    first = next(iter(schemes.values()))
    nboot = default_resamples(first) if nboot is None else repetitions("nboot", nboot, least=FEWEST)
    found = {}
    with track("Fitting simulations", total=nboot * len(schemes)) as advance:
        for fit in fits:
            if fit.name in schemes:
                found[fit.name] = goodness_of_fit(
                    fit.estimate, schemes[fit.name], nboot, seed, advance, cells
                )
            else:
                found[fit.name] = ModelGoodness(unavailable=excuse(fit))
    goodness = Goodness(found, nboot, seed, scope_of(candidates, first, fits))
    findings.discard("cells")
    for section in goodness.sections():
        findings.add(section)
    return goodness
