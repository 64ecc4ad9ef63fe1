"""The four entry points that fit candidates and rank them, one for each kind of outcome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from icselect.api.run import run

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from icselect.data.files.read_options import MissingCells, RowNumbers, Sheets
    from icselect.families.family import Family
    from icselect.results.comparison import Comparison

    PerRow = ArrayLike | None  # a column's name, one number, or a value for each row
    Families = str | Family | Sequence[str | Family] | None
    Fixed = Mapping[str, Mapping[str, float]] | None
    Where = str | Sequence[str] | Mapping[str, Any] | None
    Result = Comparison | Any  # with `by`, a mapping from segment to Comparison


def severity(
    formula: Any,
    data: Any = None,
    *,
    families: Families = None,
    objective: str | None = None,
    criterion: str | None = None,
    deductible: PerRow = None,
    limit: PerRow = None,
    censored: PerRow = None,
    upper: PerRow = None,
    truncated_above: PerRow = None,
    amounts: str | None = None,
    coinsurance: PerRow = None,
    trend: PerRow = None,
    zeros: str | None = None,
    mean_of: PerRow = None,
    weights: PerRow = None,
    dispersion: str | None = None,
    cluster: PerRow = None,
    fixed: Fixed = None,
    search: str | None = None,
    keep: str | Sequence[str] | None = None,
    max_terms: int | None = None,
    by: PerRow = None,
    where: Where = None,
    sheet: Sheets = None,
    header: int | str | None = None,
    skip: RowNumbers = None,
    as_data: RowNumbers = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing: MissingCells = None,
) -> Result:
    """Fit loss distributions to claim amounts, and rank them.

    An option that describes rows takes a column's name, one number, or an array.

    Parameters
    ----------
    formula
        A column's name, a formula such as `"loss ~ region"`, a list or dict of formulas, or the amounts
        themselves. Covariates multiply the scale. A formula runs as Python, so use only your own.
    data
        A pandas, polars, pyarrow or Dask table, a dict of columns, or a file's path.
    deductible
        Left truncation: smaller losses were never recorded.
    limit
        An amount at or above it is right-censored there. A missing limit is no limit.
    censored
        True where the loss is at least the amount.
    upper
        The loss lies above the amount and at most here. Equal to the amount, it is exact.
    truncated_above
        Right truncation: larger losses were never recorded.
    amounts
        `"ground_up"` (the default), or `"payments"`: net of the deductible and `coinsurance`, with `limit`
        the largest payment.
    coinsurance
        The insurer's share of each loss above the deductible, for payments.
    trend
        The factor to current money, applied to the amount and its thresholds alike. It may be computed
        from columns, as in `"1.05 ** (2025 - year)"`.
    zeros
        A zero amount is an error, unless `"drop"`, or `"below_deductible"`: every loss was recorded, and a
        zero is one at or below its deductible.
    mean_of
        The amount is the average of this many claims. For gamma, exponential and inverse_gaussian only.
    dispersion
        A formula's right-hand side for the log of the family's spread.

    Other Parameters
    ----------------
    families
        Names, `Family` objects, or `"all"`. By default, a set that suits the outcome.
    objective
        `"prediction"` (the default) ranks by AIC, and `"parsimony"` by BIC.
    criterion
        Ranks by `"aic"`, `"aicc"`, `"bic"`, `"hqic"` or `"tic"` instead.
    weights
        Frequency weights: a row of weight 3 is three rows.
    cluster
        Groups of dependent rows, for sandwich standard errors and for resampling.
    fixed
        Parameters to hold at a value, by family, as in `{"gamma": {"alpha": 2}}`. They leave k.
    search
        `"all"` or `"stepwise"`: choose among the formula's terms as well.
    keep
        Terms that every searched model holds.
    max_terms
        The most terms that a searched model may hold.
    by
        One comparison for each value of this column. The result maps segment to `Comparison`.
    where
        The rows to use, such as `"year>=2020"`, or a list of such conditions.
    sheet
        A workbook's sheet, by name or by number from 1. A list, or `"all"`, joins a table on several sheets.
    header
        The row that names the columns, counting from 1, or `"none"`.
    skip
        Rows of the file to leave out, such as `14`, `"3,7-9"` or `-1` for the last.
    as_data
        Rows that are data although they look like totals or headers, or `"all"`.
    encoding
        That of the file's text, such as `"cp1251"`.
    decimal
        `"."` or `","`, where the file's numbers could be read either way.
    missing
        The cells that mean a missing value, such as `["-999", "unknown"]`.

    Examples
    --------
    >>> import icselect as ics
    >>> result = ics.severity("loss", ics.example("claims"), deductible="deductible", limit="limit",
    ...                       families=["gamma", "lognormal", "burr"])
    >>> result.verdict.model
    'burr'
    """
    return run("severity", **locals())


def counts(
    formula: Any,
    data: Any = None,
    *,
    families: Families = None,
    objective: str | None = None,
    criterion: str | None = None,
    exposure: PerRow = None,
    zero: str | None = None,
    zero_truncated: bool = False,
    censored: PerRow = None,
    trials: PerRow = None,
    weights: PerRow = None,
    dispersion: str | None = None,
    cluster: PerRow = None,
    fixed: Fixed = None,
    search: str | None = None,
    keep: str | Sequence[str] | None = None,
    max_terms: int | None = None,
    by: PerRow = None,
    where: Where = None,
    sheet: Sheets = None,
    header: int | str | None = None,
    skip: RowNumbers = None,
    as_data: RowNumbers = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing: MissingCells = None,
) -> Result:
    """Fit count distributions or count regressions, and rank them.

    Parameters
    ----------
    formula
        A column's name, a formula such as `"claims ~ age + C(region)"`, a list or dict of formulas, or the
        counts themselves. Covariates act on the log of the mean.
    data
        A pandas, polars, pyarrow or Dask table, a dict of columns, or a file's path.
    exposure
        Multiplies the mean of the count part.
    zero
        A right-hand side for the zero part's logit: of an extra zero under inflation, of a positive count
        under a hurdle. `"same"` takes the formula's terms and log exposure.
    zero_truncated
        Zeros cannot be observed.
    censored
        True where the count is "this many or more".
    trials
        The binomial's number of trials. Without it, the number is estimated.
    dispersion
        A formula's right-hand side for the log of the family's spread.

    Other Parameters
    ----------------
    families, objective, criterion, weights, cluster, fixed
        The candidates and how they are ranked, as for `severity`.
    search, keep, max_terms, by, where
        The choice of terms, segments and rows, as for `severity`.
    sheet, header, skip, as_data, encoding, decimal, missing
        How to read a file, as for `severity`.

    Examples
    --------
    >>> import icselect as ics
    >>> result = ics.counts([0, 1, 2, 3], weights=[60, 25, 10, 5], families=["poisson"])
    >>> result.n, round(result.best.bic, 3)
    (100, 217.685)
    """
    return run("counts", **locals())


def binary(
    formula: Any,
    data: Any = None,
    *,
    families: Families = None,
    objective: str | None = None,
    criterion: str | None = None,
    trials: PerRow = None,
    success: Any = None,
    weights: PerRow = None,
    cluster: PerRow = None,
    fixed: Fixed = None,
    search: str | None = None,
    keep: str | Sequence[str] | None = None,
    max_terms: int | None = None,
    by: PerRow = None,
    where: Where = None,
    sheet: Sheets = None,
    header: int | str | None = None,
    skip: RowNumbers = None,
    as_data: RowNumbers = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing: MissingCells = None,
) -> Result:
    """Fit logit, probit and complementary log-log regressions, and rank them.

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

    Other Parameters
    ----------------
    families, objective, criterion, weights, cluster, fixed
        The candidates and how they are ranked, as for `severity`.
    search, keep, max_terms, by, where
        The choice of terms, segments and rows, as for `severity`.
    sheet, header, skip, as_data, encoding, decimal, missing
        How to read a file, as for `severity`.

    Examples
    --------
    >>> import icselect as ics
    >>> doses = {"dose": [1, 2, 3, 4], "cured": [2, 7, 13, 19], "treated": [20, 20, 20, 20]}
    >>> ics.binary("cured ~ dose", doses, trials="treated").n
    80
    """
    return run("binary", **locals())


def continuous(
    formula: Any,
    data: Any = None,
    *,
    families: Families = None,
    objective: str | None = None,
    criterion: str | None = None,
    weights: PerRow = None,
    dispersion: str | None = None,
    cluster: PerRow = None,
    fixed: Fixed = None,
    search: str | None = None,
    keep: str | Sequence[str] | None = None,
    max_terms: int | None = None,
    by: PerRow = None,
    where: Where = None,
    sheet: Sheets = None,
    header: int | str | None = None,
    skip: RowNumbers = None,
    as_data: RowNumbers = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing: MissingCells = None,
) -> Result:
    """Fit regressions for a continuous response, and rank them.

    Parameters
    ----------
    formula
        A formula, a list or dict of formulas, a column's name, or the values themselves. A transformed
        response, as in `"log(y) ~ x"`, is brought back to the scale of y by its Jacobian.
    data
        A pandas, polars, pyarrow or Dask table, a dict of columns, or a file's path.
    dispersion
        A formula's right-hand side for the log of the family's spread.

    Other Parameters
    ----------------
    families, objective, criterion, weights, cluster, fixed
        The candidates and how they are ranked, as for `severity`.
    search, keep, max_terms, by, where
        The choice of terms, segments and rows, as for `severity`.
    sheet, header, skip, as_data, encoding, decimal, missing
        How to read a file, as for `severity`.

    Examples
    --------
    >>> import icselect as ics
    >>> data = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [2, 3, 7, 5, 12, 9, 25, 31]}
    >>> ics.continuous(["y ~ x", "log(y) ~ x"], data, families=["normal"]).table["aic"].round(3).to_dict()
    {'log(y) ~ x': 40.774, 'y ~ x': 52.714}
    """
    return run("continuous", **locals())
