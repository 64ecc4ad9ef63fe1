"""The example data that ships with icselect."""

from pathlib import Path

from icselect.errors import InputError, did_you_mean

NAMES = ("claims", "santiago", "visits", "survey", "motor_policies", "motor_claims")


def example(name: str) -> Path:
    """The path of an example CSV file, to pass as `data` or to read with pandas.

    Parameters
    ----------
    name
        `"claims"`: 2,000 simulated losses (`loss`), each with its `deductible`, `limit`, `year` and `region`.
        They are ground-up amounts from a Burr distribution (α = 1.4, γ = 1.5, θ = 3,000), recorded above the
        deductible and capped at the limit. An empty limit is no limit. Year and region have no effect.

        `"santiago"`: police `operations` against street vendors in 34 districts of Santiago, with each
        district's share of lower-class residents (`lower`), `vendors`, `budget` and `population`. From
        Holland (2015), American Journal of Political Science 59(2), through the R package crdata (MIT).

        The worked studies use four simulated tables. `"visits"` has 600 patients in 30 clinics, `"survey"`
        900 weighted views from 60 districts, and `"motor_policies"` 6,000 policies, whose claims are in
        `"motor_claims"`.

    Examples
    --------
    >>> import icselect as ics
    >>> ics.example("santiago").name
    'santiago.csv'
    """
    if name not in NAMES:
        hint = did_you_mean(str(name), NAMES)
        raise InputError(f"There is no example {name!r}.{hint} The examples are {', '.join(NAMES)}.")
    return Path(__file__).with_name(f"{name}.csv")
