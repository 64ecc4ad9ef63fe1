"""Yes or no, or the successes in a known number of trials."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from icselect.api.run import run
from icselect.api.signature import PerRow, Ranked, SharedOptions, with_shared_options
from icselect.data.observations import Observations
from icselect.data.outcome import Outcome, PlotsOfFit, ReadResponse, Truncation
from icselect.data.rows.responses import Responses, check_trials, unless_all
from icselect.data.rows.rows import RESPONSE, Rows
from icselect.data.rows.successes import read_successes
from icselect.data.support import SUCCESSES
from icselect.data.table import DataTable


@with_shared_options
def binary(
    formula: Any,
    data: Any = None,
    *,
    trials: PerRow = None,
    success: Any = None,
    **shared: Unpack[SharedOptions],
) -> Ranked:
    """Fit logit, probit and complementary log-log regressions, and with `trials` the beta-binomial.

    Parameters
    ----------
    formula
        A formula, a list or dict of formulas, a column's name, or the outcomes themselves. The response is
        0 and 1, booleans, two labels, or successes out of `trials`.
    data
        A pandas, polars, pyarrow or Dask table, a dict of columns, or a file's path.
    trials
        The number of trials in each row. Their sum is n.
    success
        The label that counts as a success. The output names the one that was used.
    **shared
        The options of every outcome, such as `families`, `objective`, `weights` and `where`.

    Examples
    --------
    >>> import icselect as ics
    >>> doses = {"dose": [1, 2, 3, 4], "cured": [2, 7, 13, 19], "treated": [20, 20, 20, 20]}
    >>> ics.binary("cured ~ dose", doses, trials="treated").n
    80
    """
    own = {"trials": trials, "success": success}
    return run(OUTCOME, formula, data, own, shared)


def _read(table: DataTable, name: str, options: Mapping[str, Any]) -> ReadResponse:
    successes, success = read_successes(table, name, options)
    return ReadResponse({RESPONSE: successes}, success)


def _check(rows: Rows, options: Mapping[str, Any], selected: Truncation) -> Responses:
    rows = rows.with_values(
        response=rows.integers(
            RESPONSE,
            "Give the number of successes, not their share. For a measured share, use `proportions`.",
        )
    )
    if "trials" not in rows.values:
        rows.forbid(
            rows.values[RESPONSE] > 1, RESPONSE, "is above 1", "For numbers of successes, give `trials`."
        )
    rows = check_trials(rows)
    weights, size = (unless_all(rows.values.get(name), 1) for name in ("weights", "trials"))
    observations = Observations(SUCCESSES, rows.values[RESPONSE], weights=weights, size=size)
    return Responses(rows, observations, observations)


def _statistics(rows: Observations) -> Sequence[str]:
    names = ("mean", "sd", "max", "calibration")
    return names if rows.size is None else (*names, "dispersion")


OUTCOME = Outcome(
    name="binary",
    support=SUCCESSES,
    read=_read,
    check=_check,
    defaults={},
    prediction_options={"trials": False},
    selection_remedy="Select the rows by a covariate instead.",
    unit="trial",
    statistics=_statistics,
    plots=PlotsOfFit((), ("calibration", "qq", "residuals"), "calibration"),
)
