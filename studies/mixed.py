"""Random mixed models, set against a slow integrator: `python -m studies.mixed [problems] [first seed]`.

A fit is off by the larger of two distances: from its log-likelihood to the slow one at its own estimates, and
to any higher maximum that the slow one reaches from there, or for every fifth problem from the truth.
"""

import sys
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

import icselect as ics
from studies.slow_mixed import LINKS, SlowModel

TOLERANCE = 0.01
ENTRY_POINTS = {
    **dict.fromkeys(("poisson", "negbin", "zero_inflated_poisson"), ics.counts),
    **dict.fromkeys(LINKS, ics.binary),
    **dict.fromkeys(("normal", "student_t"), ics.continuous),
    **dict.fromkeys(("lognormal", "gamma", "weibull"), ics.severity),
}
YEAR = 2015  # slopes are on raw years, which lie about this


@dataclass
class Problem:
    data: pd.DataFrame
    formula: str
    options: dict
    slow: SlowModel
    truth: np.ndarray
    origin: float  # of the slope's covariate

    def fit(self):
        family = self.slow.family
        return ENTRY_POINTS[family](self.formula, self.data, families=[family], **self.options)[family]

    @np.errstate(invalid="ignore")
    def point_of(self, fit):
        """A fit's estimates, as the slow model takes them."""
        coef, params = fit.coef, fit.params
        beta = [coef["Intercept"] + coef["t"] * self.origin, coef["x"], coef["t"]]
        shapes = {
            "negbin": lambda: [np.log(params.get("theta", 1e30))],
            "zero_inflated_poisson": lambda: [fit.zero_coef.get("Intercept", -40.0)],
            "student_t": lambda: [np.log(params["scale"]), np.log(params.get("df", _df_of(fit)) - 1 + 1e-30)],
        }.get(self.slow.family, lambda: np.log([*params.values()]))()
        cells = []
        for factor in fit.random.values():
            sd, correlation = list(factor["sd"].values()), np.nan_to_num(factor.get("correlation", 0.0))
            if len(sd) == 1 or not self.slow.correlated:
                cells += sd
                continue
            root = np.array([[sd[0], 0], [correlation * sd[1], np.sqrt(1 - correlation**2) * sd[1]]])
            centred = np.array([[1, self.origin], [0, 1]]) @ root
            cells += list(np.linalg.qr(centred.T)[1].T[np.tril_indices(2)])
        return np.array([*beta, *shapes, *cells])


def _df_of(fit):
    return 1.0 if fit.estimate.model.name == "cauchy" else 1e30


def problem(seed):
    rng = np.random.default_rng([18, seed])
    family = str(rng.choice(list(ENTRY_POINTS)))
    kinds = (
        ["intercept"] * 8 + ["correlated", "independent"] + ["crossed", "nested"] * 4 * (family == "normal")
    )
    kind = rng.choice(kinds)
    sloped, count = kind in ("correlated", "independent"), int(rng.choice([4, 8, 15, 30, 50]))
    count = min(count, 15) if sloped else count
    sizes = 1 + rng.poisson(rng.choice([0.7, 2, 5] if count > 15 else [3, 6, 10]) * rng.gamma(2, 0.5, count))
    sizes[:2] += 4
    g = np.repeat(np.arange(count), sizes)
    n, origin = len(g), YEAR * (kind != "independent") * rng.integers(2)
    x, t = rng.standard_normal(n), rng.integers(-3, 4, n) / 2
    huge = [8] if family in LINKS or family in ("normal", "student_t") else [2.5]
    sd = rng.choice([0, 0.1, 0.3, 0.6, 1, 1.5] + huge * (not sloped))
    effects, cells, term = [(g, np.ones((n, 1)))], [sd], "(1 | g)"
    h = rng.integers(6, size=n) + 6 * g * (kind == "nested")
    if sloped:
        effects, slope = [(g, np.column_stack([np.ones(n), t]))], rng.choice([0, 0.2, 0.6])
        angle = rng.uniform(0, np.pi)
        cells = [sd, slope] if kind == "independent" else [sd, slope * np.cos(angle), slope * np.sin(angle)]
        term = "(t || g)" if kind == "independent" else "(1 + t | g)"
    elif kind != "intercept":
        effects.append((h, np.ones((n, 1))))
        cells.append(rng.choice([0, 0.3, 2]))
        term = "(1 | g/h)" if kind == "nested" else "(1 | g) + (1 | h)"
    shapes = {
        "negbin": [rng.uniform(-0.5, 3)],
        "zero_inflated_poisson": [rng.uniform(-2.5, 0)],
        "student_t": [rng.uniform(-1, 0.5), rng.uniform(0, 2.5)],
    }.get(family, [] if family in (*LINKS, "poisson") else [rng.uniform(-0.7, 0.7)])
    level = 7.0 if ENTRY_POINTS[family] is ics.severity else rng.uniform(-1, 1) + 1.0 * (family not in LINKS)
    design = np.column_stack([np.ones(n), x, t])
    slow = SlowModel(family, np.zeros(n), design, effects, len(shapes), kind != "independent")
    truth = np.array([level, 0.4, rng.choice([0, 0.2]), *shapes, *cells])
    data = pd.DataFrame({"x": x, "t": t + origin, "g": g, "h": h})
    options = _respond(rng, slow, truth, data)
    return Problem(data, f"y ~ x + t + {term}", options, slow, truth, origin)


def _respond(rng, slow, truth, data):
    """Draw the responses, and return the options that describe how they were observed."""
    family, n, options = slow.family, len(data), {}
    if ENTRY_POINTS[family] is ics.counts and rng.random() < 0.5:
        data["years"], options["exposure"] = rng.uniform(0.1, 2, n), "years"
        slow.offset = np.log(data["years"].to_numpy())
    eta, shapes, factors = slow.split(truth)
    for (groups, z), factor in zip(slow.effects, factors, strict=True):
        eta = eta + (z @ factor * rng.standard_normal((groups.max() + 1, len(factor)))[groups]).sum(axis=1)
    first = np.exp(shapes[0]) if len(shapes) else None
    if family in LINKS:
        if rng.random() < 0.4:
            data["trials"], options["trials"] = rng.integers(1, 12, n), "trials"
            slow.trials = data["trials"].to_numpy()
        y = rng.binomial(np.asarray(slow.trials, int), np.exp(LINKS[family](eta)[0]))
    elif family in ("lognormal", "weibull"):
        y = _losses(rng, slow, eta, first, data, options)
    else:
        y = {
            "poisson": lambda: rng.poisson(np.exp(eta)),
            "negbin": lambda: rng.poisson(rng.gamma(first, np.exp(eta) / first)),
            "zero_inflated_poisson": lambda: rng.poisson(np.exp(eta)) * (rng.random(n) > first / (1 + first)),
            "normal": lambda: rng.normal(eta, first),
            "student_t": lambda: eta + first * rng.standard_t(1 + np.exp(shapes[1]), n),
            "gamma": lambda: rng.gamma(first, np.exp(eta)),
        }[family]()
    if rng.random() < 0.1 and len(slow.effects) == 1 and family != "student_t":
        data["w"], options["weights"] = rng.integers(1, 4, n), "w"
        slow.weights = data["w"].to_numpy()
    data["y"], slow.y = y, y.astype(float)
    return options


def _losses(rng, slow, eta, shape, data, options):
    """Half of the books have deductibles and a limit. A loss is truncated given its group's effect."""
    n, cut = len(eta), rng.random() < 0.5
    deductible = rng.choice([100.0, 250, 500], n) if cut else np.full(n, 1e-300)
    if slow.family == "weibull":
        y = np.exp(eta) * ((deductible / np.exp(eta)) ** shape + rng.standard_exponential(n)) ** (1 / shape)
    else:
        log_tail = special.log_ndtr((eta - np.log(deductible)) / shape) - rng.standard_exponential(n)
        y = np.exp(eta - shape * special.ndtri_exp(log_tail))
    if not cut:
        return y
    data["deductible"], slow.deductible, slow.limit = deductible, deductible, max(np.quantile(y, 0.9), 600.0)
    options |= {"deductible": "deductible", "limit": slow.limit}
    return np.minimum(y, slow.limit)


def distance(case, fit, from_truth):
    """How far the fit is off. Where a coefficient is infinite, only higher maxima can be sought."""
    point, gaps = case.point_of(fit), [0.0]
    if fit.random["g"]["sd"]["Intercept"] == np.inf:
        return max(
            abs(case.slow.at_infinity() - fit.loglik), case.slow.maximum(case.truth, 10)[0] - fit.loglik
        )
    finite = bool(np.isfinite(point).all()) and fit.estimate.model.ground_up
    if finite:
        gaps += [abs(case.slow.loglik(point) - fit.loglik), case.slow.maximum(point, 8)[0] - fit.loglik]
    if from_truth or not finite:
        start = case.truth + 0.05
        gaps.append(case.slow.maximum(start, 30)[0] - fit.loglik)
    return max(gaps)


def main(count=500, first=0):
    statuses, worst, off = Counter(), 0.0, 0
    for seed in range(first, first + count):
        case = problem(seed)
        fit = case.fit()
        statuses[fit.status] += 1
        gap = 0.0 if fit.status == "failed" else distance(case, fit, seed % 5 == 0)
        worst, off = max(worst, gap), off + (not gap <= TOLERANCE)
        if fit.status == "failed" or not gap <= TOLERANCE / 10:
            said = f"{fit.status}, off by {gap:.2g}. {fit.reason or ''}"
            print(f"Seed {seed}, {fit.family}, {case.formula}: {said}", flush=True)
    print(f"{count} problems: {dict(statuses)}. Off by more than {TOLERANCE}: {off}. The worst: {worst:.2g}.")
    return int(off > 0 or statuses["failed"] >= 0.01 * count)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
