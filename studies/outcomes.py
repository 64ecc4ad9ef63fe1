"""Hard random problems for totals, shares and categories, against textbook formulas and a slow optimiser.

A fit is short if the optimiser, from the truth or from the fit, finds a log-likelihood more than 0.01 above
it. It is too high if the formula, at the fit's own estimates, gives more than 0.01 less.

    python -m studies.outcomes --problems 60
"""

import argparse
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.optimize import minimize
from scipy.special import betaln, expit, gammaln, log_softmax, logit, logsumexp

import icselect as ics

TOLERANCE = 0.01


@dataclass
class Problem:
    what: str
    fit: ics.Fit
    loglik: Callable
    truth: np.ndarray
    estimates: Callable  # the fit's, as `loglik` takes them


def tweedie_loglik(y, mean, phi, power):
    """Every term of the series, up to well past the largest."""
    shape, rate = (2 - power) / (power - 1), mean ** (2 - power) / (phi * (2 - power))
    scale, positive = (mean / (rate * shape))[y > 0], y[y > 0]
    most = positive.max() ** (2 - power) / (phi * (2 - power))
    if not most < 5000:
        return -np.inf
    j = np.arange(1, 30 + most + 10 * most**0.5)[:, None]
    terms = j * (np.log(rate[y > 0]) + shape * np.log(positive / scale)) - gammaln(j + 1) - gammaln(j * shape)
    return (logsumexp(terms, axis=0) - positive / scale - np.log(positive)).sum() - rate.sum()


def tweedie(rng):
    power, claims = rng.choice([1.01, 1.03, 1.1, 1.5, 1.9, 1.98]), rng.choice([0.01, 0.3, 2, 10])
    rows, unit = 3000 if claims < 0.1 else rng.choice([60, 300]), 10.0 ** rng.choice([-6, 0, 3, 9])
    x, claims = rng.normal(size=rows), claims * (20 if power > 1.95 else 1)
    mean, phi = unit * np.exp(0.4 * x), unit ** (2 - power) / (claims * (2 - power))
    shape, rate = (2 - power) / (power - 1), mean ** (2 - power) / (phi * (2 - power))
    y = rng.gamma(rng.poisson(rate) * shape, mean / (rate * shape))
    fit = ics.semicontinuous("y ~ x", {"x": x, "y": y}, families=["tweedie"])["tweedie"]

    def loglik(at):  # in the true unit, where the dispersion and the power are nearly unrelated
        found = tweedie_loglik(y / unit, np.exp(at[0] + at[1] * x), np.exp(at[2]), 1 + expit(at[3]))
        return found - np.count_nonzero(y) * np.log(unit)

    def standard(intercept, slope, phi, power):
        return np.array(
            [intercept - np.log(unit), slope, np.log(phi / unit ** (2 - power)), logit(power - 1)]
        )

    return Problem(
        f"tweedie, power {power}, {claims:g} claims, {rows} rows, unit {unit:g}",
        fit,
        loglik,
        standard(np.log(unit), 0.4, phi, power),
        lambda: standard(*fit.coef.values(), fit.params["phi"], fit.params["power"]),
    )


def beta(rng):
    centre, shape = rng.choice([-21.0, -7, 0, 7]), rng.choice([0.2, 2, 200])
    x, precision = rng.normal(size=rng.choice([20, 300])), shape / expit(-abs(centre))
    y = rng.beta(precision * expit(centre + 0.4 * x), precision * expit(-centre - 0.4 * x))
    x, y = x[(y > 0) & (y < 1 - 1e-13)], y[(y > 0) & (y < 1 - 1e-13)]
    fit = ics.proportions("y ~ x", {"x": x, "y": y}, families=["beta"])["beta"]

    def loglik(at):
        a, b = (np.exp(at[2]) * expit(sign * (at[0] + at[1] * x)) for sign in (1, -1))
        return np.sum((a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - betaln(a, b))

    return Problem(
        f"beta, logit {centre:g}, shape {shape:g}, {len(y)} rows",
        fit,
        loglik,
        np.array([centre, 0.4, np.log(precision)]),
        lambda: np.array([*fit.coef.values(), np.log(fit.params["precision"])]),
    )


def _graded(rng):
    """Up to seven categories, of which some have one row or two, and a slope that may separate them."""
    x, slope = rng.normal(size=rng.choice([15, 60, 500])), rng.choice([0.5, 3, 30])
    ranks = stats.rankdata(slope * x + rng.logistic(size=len(x))) - 1
    cuts = np.unique([1, len(x) // 2, len(x) // 2 + 1, *rng.integers(1, len(x), 3)])[rng.integers(2) :]
    return x, np.searchsorted(cuts, ranks, side="right"), f"slope {slope:g}, {len(x)} rows"


def ordered(rng):
    (x, y, what), link = _graded(rng), rng.choice(["logit", "probit", "cloglog"])
    law, name = (
        {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}[link],
        f"ordered_{link}",
    )
    fit = ics.categorical("y ~ x", {"x": x, "y": y}, order=range(y.max() + 1), families=[name])[name]

    def loglik(at):
        cuts = np.concatenate([[-np.inf], np.cumsum([at[1], *np.exp(at[2:])]), [np.inf]])
        low, high = cuts[y] - at[0] * x, cuts[y + 1] - at[0] * x
        return np.log(np.where(low > 0, law.sf(low) - law.sf(high), law.cdf(high) - law.cdf(low))).sum()

    def estimates():
        cuts = list(fit.params.values())
        return np.array([fit.coef["x"], cuts[0], *np.log(np.diff(cuts))])

    return Problem(f"{name}, {what}", fit, loglik, np.zeros(y.max() + 1), estimates)


def multinomial(rng):
    x, y, what = _graded(rng)
    fit = ics.categorical("y ~ x", {"x": x, "y": y})["multinomial"]

    def loglik(at):
        log_odds = np.column_stack([np.ones(len(x)), x]) @ np.append([0, 0], at).reshape(-1, 2).T
        return log_softmax(log_odds, axis=1)[np.arange(len(y)), y].sum()

    start = np.zeros(2 * y.max())
    return Problem(f"multinomial, {what}", fit, loglik, start, lambda: np.array(list(fit.coef.values())))


def judge(problem):
    fit = problem.fit
    if fit.status == "failed":
        return "failed", fit.reason
    starts = [problem.truth]
    if fit.status == "ok":
        starts.append(problem.estimates())
        if not (excess := fit.loglik - problem.loglik(starts[-1])) < TOLERANCE:
            return "too high", f"by {excess:.3f}"

    def cost(at):
        return -np.nan_to_num(problem.loglik(at), nan=-1e12, neginf=-1e12)

    shortfall = -min(minimize(cost, start).fun for start in starts) - fit.loglik
    return ("short", f"by {shortfall:.3f}, {fit.status}") if shortfall > TOLERANCE else (fit.status, "")


@np.errstate(all="ignore")
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=60, help="of each kind")
    kinds, tally, faults = (tweedie, beta, ordered, multinomial), Counter(), []
    for seed in range(parser.parse_args().problems):
        for kind in kinds:
            problem = kind(np.random.default_rng(seed))
            outcome, detail = judge(problem)
            tally[kind, outcome] += 1
            if detail:
                faults.append(f"- {seed} ({problem.what}): {outcome}, {detail}")
    outcomes = ("ok", "boundary", "failed", "short", "too high")
    print("| family | " + " | ".join(outcomes) + " |", "|---" * (len(outcomes) + 1) + "|", sep="\n")
    for kind in kinds:
        print(f"| {kind.__name__} | " + " | ".join(str(tally[kind, own]) for own in outcomes) + " |")
    print("", *faults, sep="\n")


if __name__ == "__main__":
    main()
