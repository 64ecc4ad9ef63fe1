"""A model known only by the numbers that someone reported for it."""

from icselect.arguments import finite, require_integer
from icselect.errors import InputError
from icselect.ranking.criteria import CRITERIA
from icselect.ranking.fits.fit import Fit


class Reported(Fit):
    """A model from a paper, an exam question or another program, for `compare`.

    Parameters
    ----------
    name
        Its name in the ranking.
    loglik, neg2loglik, aic, bic
        Exactly one of them. BIC is −2ℓ + k ln n; for Loss Models' SBC, pass `bic=-2 * sbc`.
    k
        The estimated parameters, dispersion included.
    n
        The observations. It must be the same for every model that is compared.

    Examples
    --------
    >>> import icselect as ics
    >>> ics.Reported("gamma", aic=120, k=2, n=100).loglik
    -58.0
    """

    def __init__(
        self,
        name: str,
        *,
        loglik: float | None = None,
        neg2loglik: float | None = None,
        aic: float | None = None,
        bic: float | None = None,
        k: int,
        n: int,
    ) -> None:
        figures = {"loglik": loglik, "neg2loglik": neg2loglik, "aic": aic, "bic": bic}
        given = [figure for figure, value in figures.items() if value is not None]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise InputError(f"{name} needs exactly one of loglik, neg2loglik, aic and bic, and has {found}.")
        figure = given[0]
        value = finite(f"{figure} of {name}", figures[figure])
        k, n = require_integer(f"k of {name}", k, least=0), require_integer(f"n of {name}", n, least=1)
        if figure in CRITERIA:
            value -= float(CRITERIA[figure].penalty(k, n))
        super().__init__(str(name), loglik=value if figure == "loglik" else -value / 2, k=k, n=n)
