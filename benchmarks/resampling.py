"""Stability, cross-validation, recovery and tests, beside loops over as many resamples or a stated floor."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats

import icselect as ics
from benchmarks import books as b
from benchmarks.harness import Case
from benchmarks.severity import draw_losses
from benchmarks.startup import SHARED_FAMILIES

TERMS = ["lower", "vendors", "budget", "population"]
COUNT_RESAMPLES = 1000
LOSS_RESAMPLES = 100
RESAMPLES, FOLDS, SAMPLE = 10, 5, 500
# Our default set has the generalized gamma where the other benchmarks have the beta prime.
DEFAULT_SEVERITY = [
    getattr(stats, name.replace("betaprime", "gengamma")) for name in SHARED_FAMILIES.values()
]


def compare_counts(table):
    return ics.counts(f"operations ~ {' + '.join(TERMS)}", table, families=["poisson", "negbin"])


def statsmodels_fits(y, x):
    """Poisson and negative binomial. A fit that raises an error is left out."""
    for model in (sm.Poisson, sm.NegativeBinomial):
        try:
            with warnings.catch_warnings(action="ignore"):
                yield model(y, x).fit(disp=0)
        except np.linalg.LinAlgError:
            continue


def statsmodels_resamples(y, x):
    draws = np.random.default_rng(1).integers(len(y), size=(COUNT_RESAMPLES, len(y)))
    return [[(fit.aic, fit.bic) for fit in statsmodels_fits(y[rows], x[rows])] for rows in draws]


def statsmodels_leave_one_out(y, x):
    return [
        [type(fit.model)(y, x).loglikeobs(fit.params)[row] for fit in statsmodels_fits(y[rest], x[rest])]
        for row, rest in enumerate(~np.eye(len(y), dtype=bool))
    ]


def scipy_resamples(losses):
    rng = np.random.default_rng(1)
    resamples = (rng.choice(losses, len(losses)) for _ in range(LOSS_RESAMPLES))
    with warnings.catch_warnings(action="ignore"):
        return [[family.nnlf(family.fit(x, floc=0), x) for family in DEFAULT_SEVERITY] for x in resamples]


# Each kind of test: the book, its changes, the two models, and the passes over the rows that it needs.
TESTS = {
    "chi-square": (b.CLAIMS, {}, ("gamma", "exponential"), 1),
    "boundary": (b.COUNTS, {}, ("negbin", "poisson"), 1),
    "vuong": (b.SEVERITY, {}, ("lognormal", "loglogistic"), 2),
    "bootstrap": (
        b.COUNTS,
        {"families": ["zero_inflated_negbin", "poisson"]},
        ("zero_inflated_negbin", "poisson"),
        2 * RESAMPLES,
    ),
}


def of_book(book):
    models = len(book.fitted)
    yield book.case(
        f"stability, {RESAMPLES} resamples",
        lambda result: result.stability(RESAMPLES),
        book.log_densities(RESAMPLES * models),
    )
    yield book.case(
        f"cross-validation, {FOLDS} folds",
        lambda result: result.cross_validate(FOLDS),
        book.log_densities(FOLDS * models),
    )
    if book.n != b.LARGE:  # the samples have a size of their own
        yield book.case(
            f"recovery, {RESAMPLES} samples of {SAMPLE}",
            lambda result: ics.recovery(result, sizes=SAMPLE, nsim=RESAMPLES),
            book.log_densities(RESAMPLES * models, SAMPLE),
        )


def p_value(method, pair, result):
    versus = result.versus(*pair, nsim=RESAMPLES)
    assert versus.method == method, versus.test
    return versus.p_value


def cases():
    for book in (*b.every_book(), b.Book(b.SEARCH, b.SMALL)):
        yield from of_book(book)
    for method, (name, changes, pair, passes) in TESTS.items():
        for book in (b.Book(name, n, changes) for n in b.SIZES):
            yield book.case(f"versus, {method}", partial(p_value, method, pair), book.log_densities(passes))

    santiago = pd.read_csv(ics.example("santiago"))
    y, x = santiago["operations"].to_numpy(float), sm.add_constant(santiago[TERMS].to_numpy(float))
    yield Case(
        "R1: 1,000 resamples of Poisson against negative binomial, n = 34",
        lambda: compare_counts(santiago).stability(COUNT_RESAMPLES, seed=1),
        lambda: statsmodels_resamples(y, x),
        "statsmodels loop",
        goal=80,
    )
    yield Case(
        "leave-one-out of Poisson against negative binomial, n = 34",
        lambda: compare_counts(santiago).cross_validate("loo"),
        lambda: statsmodels_leave_one_out(y, x),
        "statsmodels loop",
    )
    claims = pd.DataFrame({"loss": draw_losses(np.random.default_rng(2), 2000)})
    yield Case(
        f"{LOSS_RESAMPLES} resamples of the default severity families, 2,000 claims",
        lambda: ics.severity("loss", claims).stability(LOSS_RESAMPLES, seed=1),
        lambda: scipy_resamples(claims["loss"].to_numpy()),
        "SciPy loop",
        goal=30,
    )
