"""What the insurer pays on a loss, under each row's own deductible, limit and coinsurance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from icselect.arrays import Floats, Ints
from icselect.data.rows.reading import read_option
from icselect.data.rows.responses import Amounts
from icselect.data.table import open_table
from icselect.errors import InputError
from icselect.families.distributions.measures import Measures
from icselect.families.numerics.jet import Value

if TYPE_CHECKING:
    from icselect.data.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Policies:
    """For each row, as ground-up losses in current money. It pays share × (min(X, limit) − deductible)."""

    deductible: Floats
    limit: Floats
    share: Floats
    recorded_above: Floats  # the row stands for a loss above this

    @classmethod
    def of(cls, dataset: Dataset) -> Policies:
        amounts, rows = dataset.amounts or Amounts(), dataset.observations
        limit = None if dataset.stated_limits is None else amounts.ground_up(dataset.stated_limits)
        parts = (
            (amounts.deductible, 0.0),
            (limit, np.inf),
            (amounts.coinsurance, 1.0),
            (rows.truncated_below, 0.0),
        )
        return cls(*(np.full(len(rows), absent) if own is None else own for own, absent in parts))

    @classmethod
    def of_new_rows(cls, dataset: Dataset, data: Any, count: int) -> Policies | None:
        """In the columns that the fitted rows had, and already in current money. None where one is absent."""
        request, terms = dataset.request, {"deductible": 0.0, "limit": np.inf, "coinsurance": 1.0}
        values = {name: np.full(count, absent) for name, absent in terms.items()}
        for name in terms.keys() & request.options.keys():
            given, column = request.options[name], request.columns.get(name)
            if column is None and (np.ndim(given) or name in request.computed):
                return None
            if column is None:
                values[name][:] = float(given)
            elif (table := open_table(_column_of(data, column, count))).has(column):
                values[name] = np.nan_to_num(
                    read_option(name, given, column, table), nan=terms[name], posinf=np.inf
                )
            else:
                return None
        deductible, limit, share = values.values()
        if request.options.get("amounts") == "payments":
            limit = deductible + limit / share
        lowest = float(cls.of(dataset).recorded_above.min())
        if lowest and (deductible < lowest * (1 - 1e-9)).any() and "threshold" not in request.options:
            return None  # such a policy pays on losses of a size that the fit never saw
        if ((limit <= deductible) | (deductible < 0) | (share <= 0) | (share > 1)).any():
            raise InputError(
                "In `data`, each limit must exceed its deductible, and coinsurance lie in (0, 1]."
            )
        return cls(deductible, limit, share, np.maximum(deductible, lowest) if lowest else 0 * deductible)

    @property
    def columns(self) -> tuple[Floats, ...]:
        return self.deductible, self.limit, self.share, self.recorded_above

    def take(self, places: Ints) -> Policies:
        return Policies(*(column[places] for column in self.columns))

    def above(self, point: float | None) -> Policies:
        return replace(self, recorded_above=np.maximum(self.recorded_above, point or 0.0))

    def change(self, top: float) -> bool:
        """Whether any row pays other than the loss itself, on a loss up to `top`."""
        return bool(self.deductible.any() or (self.share != 1).any() or (self.limit < top).any())

    def payment(self, loss: Floats) -> Floats:
        return self.share * np.maximum(np.minimum(loss, self.limit) - self.deductible, 0.0)

    def loss(self, payment: ArrayLike) -> Floats:
        """The ground-up loss at which each row has paid so much, or has reached its limit."""
        return np.minimum(self.deductible + np.divide(payment, self.share), self.limit)


def _column_of(data: Any, column: str, count: int) -> Any:
    """In a dict of new rows, one value may stand for every row."""
    if isinstance(data, dict):
        return {column: np.broadcast_to(data[column], count)} if column in data else {"": [0]}
    return data


@dataclass(frozen=True, eq=False)
class Payments(Measures):
    """Each row's payment, given that its loss is recorded."""

    policies: Policies
    losses: Measures

    @np.errstate(all="ignore")
    def layer(self, width: ArrayLike, attachment: ArrayLike) -> Value:
        policies = self.policies
        low, high = policies.loss(attachment), policies.loss(np.add(attachment, width))
        start = np.clip(policies.recorded_above, low, high)
        uncertain = self.losses.layer(high - start, start) / self.losses.sf(policies.recorded_above)
        return policies.share * (start - low + np.where(high > start, uncertain, 0.0))

    def mean(self) -> Value:
        return self.layer(np.inf, 0.0)

    def isf(self, q: ArrayLike) -> Value:
        return self.policies.payment(np.asarray(self.losses.isf(q * self._recorded)))

    def ppf(self, q: ArrayLike) -> Value:
        return self.isf(1 - np.asarray(q))

    def var(self) -> Value:
        raise NotImplementedError("no figure needs the variance of a payment")

    def logpdf(self, x: ArrayLike) -> Value:
        raise NotImplementedError("a payment has a mass at its limit")

    @property
    def _recorded(self) -> Value:
        return self.losses.sf(self.policies.recorded_above)

    @np.errstate(all="ignore")
    def _log_tail(self, x: ArrayLike, upper: bool) -> Value:
        loss = self.policies.loss(x)
        more = np.where(loss < self.policies.limit, np.minimum(self.losses.sf(loss) / self._recorded, 1), 0.0)
        return np.log(more if upper else 1 - more)
