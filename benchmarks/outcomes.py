"""The Tweedie, ordered, multinomial and beta regressions, beside glum and statsmodels."""

import numpy as np
from glum import GeneralizedLinearRegressor, TweedieDistribution
from scipy.optimize import minimize_scalar
from scipy.special import expit
from statsmodels.discrete.discrete_model import MNLogit
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel
from statsmodels.tools import add_constant

import icselect as ics
from benchmarks.counts import quietly, regression
from benchmarks.harness import Case

ROWS, COLUMNS, CLASSES = 100_000, 10, 5


def profiled_by_glum(x, y):
    """glum fits one power at a time, with Pearson's dispersion. Its log-likelihood at the best power."""

    def cost(power):
        family = TweedieDistribution(power)
        mean = GeneralizedLinearRegressor(family=family, link="log", alpha=0).fit(x, y).predict(x)
        return -family.log_likelihood(y, mean)

    return -minimize_scalar(cost, bounds=(1.1, 1.9), method="bounded", options={"xatol": 1e-3}).fun


def tweedie(rng, x, mean):
    """A power of 1.5, with nine rows in ten at zero."""
    rate = 0.08 * np.sqrt(mean)
    y = rng.gamma(rng.poisson(rate), 100 * mean / rate)
    return ics.semicontinuous, {"families": ["tweedie"]}, y, lambda: profiled_by_glum(x, y)


def ordered(rng, x, mean):
    y = np.digitize(2 * np.log(mean) + rng.logistic(size=len(x)), [-1, 0.3, 1.5, 3])
    options = {"families": ["ordered_logit"], "order": range(CLASSES)}
    return ics.categorical, options, y, lambda: quietly(OrderedModel(y, x, distr="logit"), method="bfgs").llf


def multinomial(rng, x, mean):
    utilities = x.to_numpy() @ rng.normal(0, 0.2, (COLUMNS, CLASSES)) + rng.gumbel(size=(len(x), CLASSES))
    y = utilities.argmax(axis=1)
    return ics.categorical, {}, y, lambda: quietly(MNLogit(y, add_constant(x))).llf


def beta(rng, x, mean):
    share = expit(np.log(mean) - 1)
    y = rng.beta(10 * share, 10 * (1 - share))
    return ics.proportions, {"families": ["beta"]}, y, lambda: quietly(BetaModel(y, add_constant(x))).llf


WORKLOADS = (
    ("W1 Tweedie with its power, 90% zeros", tweedie, "glum, profiled over the power", 8),
    ("O1 ordered logit, 5 classes", ordered, "statsmodels with BFGS", 30),
    ("O2 multinomial, 5 classes", multinomial, "statsmodels", 5),
    ("B1 beta regression", beta, "statsmodels", 5),
)


def beside_peer(name, make, peer_name, goal, rows=ROWS, tenth=None):
    rng, x, mean = regression(rows, COLUMNS)
    entry_point, options, y, peer = make(rng, x, mean)
    data, formula, matrix = x.assign(y=y), "y ~ " + " + ".join(x), x.to_numpy()
    return Case(
        name,
        lambda: entry_point(formula, data, **options),
        peer if tenth is None else lambda: matrix.T @ matrix,
        peer_name,
        goal,
        (lambda ours, theirs: (ours.best.loglik, theirs)) if tenth is None else None,
        data_bytes=8 * data.size,
        tenth=tenth,
    )


def cases():
    for name, make, peer_name, goal in WORKLOADS:
        yield beside_peer(small := f"{name}, 100k × 10", make, peer_name, goal)
        yield beside_peer(f"{name}, 1M × 10", make, "one X′X", None, 10 * ROWS, small)
