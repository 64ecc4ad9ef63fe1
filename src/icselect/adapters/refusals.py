"""When another library's fit is corrected, and why it may be refused."""

VISIBLE = 5e-4  # a smaller correction would not show in three decimals

PENALISED = (
    "it is penalised, so its estimates do not maximise the likelihood and k does not measure its "
    "flexibility. Fit the terms that it kept again, without the penalty."
)
PARTIAL = (
    "it maximises a partial or conditional likelihood, which is not the likelihood of the observations. "
    "Fit a parametric model."
)


class Unrankable(Exception):
    """Why a fit cannot be ranked, worded to follow "Cannot rank it: "."""
