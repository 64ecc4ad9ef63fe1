"""A fit from any other program, described with the data that it was fitted to."""

from __future__ import annotations

from typing import Any

import numpy as np

from icselect import outcomes
from icselect.adapters.restatement import jacobian_note
from icselect.arguments import finite, require_integer
from icselect.data.prepare import prepare
from icselect.errors import InputError
from icselect.ranking.fits.fit import Fit

_NOT_ROWS = ("by", "search")


class Fitted(Fit):
    """A model that another program fitted, with its observations, for `compare`.

    Unlike `Reported` numbers it is fingerprinted, so it is refused beside a fit to other observations.
    `compare` also accepts any object whose method `__icselect__()` returns one.

    Parameters
    ----------
    name
        Its name in the ranking.
    first, data
        As for `severity` and the others: a column's name, a formula or the values, and the table. A formula
        names the covariates to fingerprint. Its response may be transformed, as in `"log(y) ~ x"`.
    outcome
        The name of an entry point, such as `"severity"` or `"counts"`.
    loglik
        The maximised log-likelihood, with every constant, of the response as `first` states it. The
        Jacobian of a transformation is added.
    k
        The estimated parameters, dispersion included.
    **options
        That outcome's options that describe the rows, such as `weights`, `deductible`, `limit` and `trials`.

    Examples
    --------
    >>> import icselect as ics
    >>> losses = [600, 900, 1500]
    >>> theirs = ics.Fitted("theirs", losses, outcome="severity", deductible=500, loglik=-21.644, k=1)
    >>> len(ics.compare([theirs, ics.severity(losses, deductible=500, families=["exponential"])]))
    2
    """

    def __init__(
        self, name: str, first: Any, data: Any = None, *, outcome: str, loglik: float, k: int, **options: Any
    ) -> None:
        kind = outcomes.outcome(outcome)
        loglik, k = finite(f"loglik of {name}", loglik), require_integer(f"k of {name}", k, least=0)
        dataset = prepare(kind, first, data, **options)
        if len(dataset.models) > 1 or any(options.get(option) for option in _NOT_ROWS):
            raise InputError(f"{name} is one model, so it takes one formula, and neither `by` nor `search`.")
        (model,) = dataset.models.values()
        rows, notes = model.observations, []
        if rows.boxcox:
            raise InputError(f"{name} needs the power that was used, as in boxcox(y, 0.4). Count it in k.")
        if model.transform is not None and rows.log_jacobian is not None:
            jacobian = float(np.sum(rows.log_jacobian * (1 if rows.weights is None else rows.weights)))
            loglik += jacobian
            notes.append(jacobian_note(model.transform.text, jacobian))
        super().__init__(
            str(name),
            loglik=loglik,
            k=k,
            n=dataset.n,
            terms=model.terms,
            fingerprint=dataset.fingerprint,
            notes=notes,
            cautions=["Where a fit was described by Fitted, its log-likelihood and k are taken on trust."],
            data_notes=dataset.notes,
            tally=dataset.tally,
        )
