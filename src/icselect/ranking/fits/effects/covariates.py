"""The covariates of the fitted rows, which a fit reads again from its table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from icselect.arrays import Floats, Ints
from icselect.data.formulas.frame import ModelFrame
from icselect.data.formulas.syntax.tree import Variable
from icselect.data.request import LOG_EXPOSURE
from icselect.data.table import DataTable, Factor

if TYPE_CHECKING:
    from icselect.data.model import Encoder
    from icselect.ranking.fits.fit import Fit


def variables_of(encoder: Encoder) -> list[Variable]:
    """The columns that any part of the model reads."""
    found = (variable for encoding in encoder.roles.values() for variable in encoding.side.variables)
    return [variable for variable in dict.fromkeys(found) if variable != LOG_EXPOSURE]


def fitted_frame(fit: Fit) -> ModelFrame:
    dataset = fit.dataset
    dataset.table.require_unchanged()
    return frame_of(fit.model.encoder, dataset.table, dataset.kept)


def frame_of(encoder: Encoder, table: DataTable, kept: Ints | None = None) -> ModelFrame:
    rows = table if kept is None else table.take(kept)
    return ModelFrame(table, len(rows), _LazyColumns(encoder, rows), kept)


class _LazyColumns(Mapping[Variable, Floats | Factor]):
    """Each is read on first use, since an effect needs few of them."""

    def __init__(self, encoder: Encoder, table: DataTable) -> None:
        self._encoder, self._table = encoder, table
        self._read: dict[Variable, Floats | Factor] = {}

    def __getitem__(self, variable: Variable) -> Floats | Factor:
        if variable not in self._read:
            self._read[variable] = self._encoder.read_covariate(variable, self._table)
        return self._read[variable]

    def __iter__(self) -> Iterator[Variable]:
        return iter(variables_of(self._encoder))

    def __len__(self) -> int:
        return len(variables_of(self._encoder))
