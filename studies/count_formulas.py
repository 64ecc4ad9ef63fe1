"""Count likelihoods written plainly, by recursion over the counts, and sharing no code with icselect.

Each function gives the log probabilities of 0, 1, ..., `top` (across) for each row (down).
"""

import numpy as np
from scipy.special import expit, gammaln, log_expit, logsumexp


def _from_ratios(log_zero, ratios):
    log_zero = np.broadcast_to(log_zero, (len(ratios), 1))
    return np.cumsum(np.hstack([log_zero, np.log(ratios)]), axis=1)


def poisson(top, location):
    return _from_ratios(-np.exp(location), np.exp(location) / np.arange(1, top + 1))


def negbin(top, location, spread=0.0):
    theta, odds, k = np.exp(-spread), np.exp(location + spread), np.arange(top)
    return _from_ratios(-theta * np.log1p(odds), (k + theta) / (k + 1) * odds / (1 + odds))


def negbin1(top, location, spread):
    return negbin(top, location, spread - location)


def poisson_inverse_gaussian(top, location, spread):
    mean, beta = np.exp(location), np.exp(location + spread)
    ratios = [mean / np.sqrt(1 + 2 * beta)]
    for k in range(2, top + 1):
        ratios.append((beta * (2 * k - 3) + mean**2 / ((k - 1) * ratios[-1])) / (k * (1 + 2 * beta)))
    return _from_ratios(-2 * mean / (1 + np.sqrt(1 + 2 * beta)), np.hstack(ratios))


def generalized_poisson(top, location, spread):
    a, k = np.exp(location) * expit(-spread), np.arange(1, top + 1)
    m = a + expit(spread) * k
    return np.hstack([-a, np.log(a) + (k - 1) * np.log(m) - m - gammaln(k + 1)])


def delaporte(top, location, spread, share):
    steady, theta = np.exp(location) * expit(share), np.exp(-spread)
    odds = np.exp(location + spread) * expit(-share)
    ratios, earlier = [], 0.0
    for k in range(1, top + 1):  # Panjer's recursion, as a compound Poisson
        earlier = (earlier + 1) * odds / (1 + odds)
        ratios.append((steady + theta * earlier) / k)
        earlier = earlier / ratios[-1]
    return _from_ratios(-steady - theta * np.log1p(odds), np.hstack(ratios))


def com_poisson(top, location, spread):
    # At this ν only the counts beside the mean are left, and a larger one would leave no digits.
    mean, nu = np.exp(location), np.exp(-np.maximum(spread, -12))
    scale = np.minimum(1 / nu, 1 + mean)
    k = np.arange(int(np.fmin(np.max(mean + 7 * np.sqrt(mean * scale) + 24 * scale), 3000)) + top + 3)
    weights = -nu * gammaln(k + 1.0)
    log_rate = location - np.log1p(mean) + nu * np.log(np.floor(mean) + 1)
    low, high = np.full_like(log_rate, -np.inf), np.full_like(log_rate, np.inf)
    for _ in range(80):
        terms = weights + k * log_rate
        mass = np.exp(terms - terms.max(axis=1, keepdims=True))
        total, first, second = (mass @ np.vander(k, 3, increasing=True)).T[:, :, None]
        error = np.log(first / total / mean)
        if not np.any(np.abs(error) > 1e-12):
            break
        low, high = np.where(error < 0, log_rate, low), np.where(error < 0, high, log_rate)
        step = log_rate - np.clip(error / np.abs(second / first - first / total), -1 - nu, 1 + nu)
        log_rate = np.where((step >= low) & (step <= high), step, (low + high) / 2)
    log_mass = terms - logsumexp(terms, axis=1, keepdims=True)
    return np.where(log_mass[:, -1:] < -15, log_mass[:, : top + 1], np.nan)


def poisson_or_beyond(top, location, beyond):
    return poisson(top, location) + log_expit(-beyond)


def two_point(top, location):
    mean, k = np.exp(location), np.arange(1, top + 1)
    mass = np.maximum(np.minimum(mean - (k - 1), k + 1 - mean), 0)
    return np.hstack([np.log1p(-np.minimum(mean, 1)), np.log(mass)])


def binomial(top, location, trials=None, size=None):
    if size is None:
        size = np.round(np.exp(trials))
        log_p = np.minimum(location - np.log(size), 0)
        log_q = np.where(log_p < -1, np.log1p(-np.exp(log_p)), np.log(-np.expm1(log_p)))
    else:
        log_p, log_q = log_expit(location), log_expit(-location)
    k = np.arange(top + 1)
    ways = _from_ratios(0.0, np.maximum(size - k[:-1], 0) / k[1:] * np.ones_like(location))
    return ways + k * log_p + np.where(k < size, (size - k) * log_q, 0.0)


MASSES = {
    formula.__name__: formula
    for formula in (
        *(poisson, negbin, negbin1, poisson_inverse_gaussian, generalized_poisson),
        *(com_poisson, delaporte, binomial, two_point, poisson_or_beyond),
    )
} | {
    # Each of these is another with a predictor held still.
    "geometric": negbin,
    "logarithmic": negbin,
    "constant_logarithmic": negbin1,
    "extended_negbin": poisson_inverse_gaussian,
    "borel": generalized_poisson,
    "one_inflated_logarithmic": delaporte,
}


def base_name(family):
    return family.removeprefix("zero_inflated_").removeprefix("hurdle_")


def row_logliks(family, predictors, y, censored, zero_truncated):
    """Each row's log-likelihood, from its predictors by name."""
    columns = {name: np.broadcast_to(value, y.shape)[:, None] for name, value in predictors.items()}
    zero = columns.pop("zero", np.zeros((1, 1)))[:, 0]
    counts = y.astype(int)
    table = MASSES[base_name(family)](max(counts.max(), 1), **columns)
    log_zero, log_positive = table[:, 0], np.log(-np.expm1(table[:, 0]))
    value = table[np.arange(len(y)), counts]
    if censored.any():
        between = (np.arange(table.shape[1]) > 0) & (np.arange(table.shape[1]) < counts[:, None])
        share = np.where(between, np.exp(table - log_positive[:, None]), 0.0).sum(axis=1)
        # Where the subtraction leaves only rounding, the first term of the tail stands for it.
        value = np.where(censored, np.where(share < 1 - 1e-10, log_positive + np.log1p(-share), value), value)
    if family.startswith("zero_inflated_"):
        return np.where(y == 0, np.logaddexp(zero, log_zero), value) + log_expit(-zero)
    if family.startswith("hurdle_"):
        return np.where(y == 0, log_expit(-zero), log_expit(zero) + value - log_positive)
    return value - log_positive if zero_truncated else value
