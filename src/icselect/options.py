"""The outcomes, and each option that describes their rows, declared once. It loads nothing heavy."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Option:
    """A number or a flag for each row is given as a column's name, one value, or an array."""

    name: str
    kind: Literal["number", "bound", "flag", "groups", "terms", "choice", "switch", "label", "labels"]
    help: str
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class OutcomeListing:
    """What the command line says of an outcome. The rest of it is in `outcomes/`, in the file of its name."""

    summary: str
    example: str
    options: tuple[Option, ...]


SHARED = (
    Option("weights", "number", "Frequency weights: a row of weight 3 is three rows."),
    Option("sampling_weights", "number", "A survey's weights. Their scale changes nothing."),
    Option("strata", "groups", "A survey's strata."),
    Option("cluster", "groups", "Groups of dependent rows, such as a survey's primary sampling units."),
    Option("by", "groups", "One comparison for each value, or each combination of values."),
)
_DISPERSION = Option("dispersion", "terms", "Terms for the log of the family's spread.")
_CENSORED = Option("censored", "flag", "True where the loss is at least the amount.")
_EVENT = Option("event", "flag", "True where the value is exact: the opposite of censored.")
_TRIALS = Option("trials", "number", "The binomial's number of trials.")

OUTCOMES = {
    "severity": OutcomeListing(
        "Rank loss distributions for claim amounts.",
        "example:claims loss --deductible deductible --limit limit",
        (
            Option("deductible", "number", "Smaller losses were never recorded."),
            Option("limit", "bound", "An amount at or above it is censored there."),
            _CENSORED,
            _EVENT,
            Option("upper", "bound", "The loss lies above the amount and at most here."),
            Option("threshold", "number", "Keep the losses above it, and truncate there."),
            Option("truncated_above", "bound", "Larger losses were never recorded."),
            Option(
                "amounts",
                "choice",
                "Payments are net of deductible and coinsurance; the limit is then the largest payment.",
                ("ground_up", "payments"),
            ),
            Option("coinsurance", "number", "The insurer's share, for payments."),
            Option(
                "trend", "number", 'The factor to current money, or its formula: "1.05 ** (2025 - year)".'
            ),
            Option(
                "zeros",
                "choice",
                "What a zero amount means. By default it is an error.",
                ("drop", "below_deductible"),
            ),
            Option("mean_of", "number", "The amount is the average of this many claims."),
            _DISPERSION,
        ),
    ),
    "counts": OutcomeListing(
        "Rank count distributions and count regressions.",
        'example:santiago "operations ~ lower + vendors"',
        (
            Option("exposure", "number", "Multiplies the mean of the count part."),
            Option("zero", "terms", 'Terms for the zero part of inflated and hurdle families, or "same".'),
            Option("zero_truncated", "switch", "Zeros cannot be observed."),
            replace(_CENSORED, help='True where the count is "this many or more".'),
            _TRIALS,
            _DISPERSION,
        ),
    ),
    "binary": OutcomeListing(
        "Rank regressions for a yes-or-no outcome.",
        'policies.csv "lapsed ~ age + C(channel)"',
        (
            replace(_TRIALS, help="The response counts successes out of this many."),
            Option("success", "label", "The label that counts as a success."),
        ),
    ),
    "continuous": OutcomeListing(
        "Rank regressions for a continuous outcome.",
        'example:santiago "budget ~ lower" "log(budget) ~ lower"',
        (
            replace(_CENSORED, help="True where the value is at least the one given."),
            _EVENT,
            Option("upper", "bound", "The value lies above the one given, if any, and at most here."),
            Option("mean_of", "number", "The value is the average of this many."),
            _DISPERSION,
        ),
    ),
    "semicontinuous": OutcomeListing(
        "Rank the Tweedie and two-part models for totals with zeros.",
        'policies.csv "cost ~ age + C(region)" --exposure years',
        (
            Option("exposure", "number", "The time or volume over which the total arose."),
            Option("zero", "terms", "Terms for the chance of a positive amount. By default, the formula's."),
            _DISPERSION,
        ),
    ),
    "categorical": OutcomeListing(
        "Rank ordered and multinomial regressions for labels.",
        'survey.csv "view ~ age + C(region)" --order against,neutral,for',
        (Option("order", "labels", "The categories from lowest to highest. May repeat."),),
    ),
    "proportions": OutcomeListing(
        "Rank regressions for a share between 0 and 1.",
        'loans.csv "recovered ~ age + C(collateral)"',
        (_DISPERSION,),
    ),
}

OPTIONS = {option.name: option for listing in OUTCOMES.values() for option in (*SHARED, *listing.options)}


def names_of(*kinds: str) -> tuple[str, ...]:
    return tuple(name for name, option in OPTIONS.items() if option.kind in kinds)


BOUNDS = names_of("bound")  # where one is missing, there is none
PER_ROW = names_of("number", "flag", "bound")
LABEL_LISTS = names_of("labels")
GROUPINGS = names_of("groups")
