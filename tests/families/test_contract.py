"""What every family promises, whatever its outcome: those in the catalogue, their limits, and users' own."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import icselect as ics
from icselect import outcomes
from icselect.data.observations import Observations
from icselect.families.builtin import catalogue
from icselect.families.distributions.distribution import Distribution
from icselect.families.family import Setting
from icselect.families.kernels.kernel import LOCATION, SIZE, Sketch
from icselect.families.kernels.restricted import Restricted
from icselect.families.numerics.jet import pair
from icselect.fitting.fits import fit
from icselect.fitting.likelihood.contributions import Contribution
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.pointwise import pointwise

FLOOR, CEILING = 0.4, 30.0  # the window of a limit that has no ground-up distribution
TRUNCATED = Setting(truncated_below=True, truncated_above=True, threshold=FLOOR)
ON_REQUEST = [*catalogue("severity").listed, "mixed_exponential_3", "mixed_lognormal_3"]
CATEGORIES = ((0, "a"), (1, "b"), (3, "d"), (4, "e"))  # no row has the third
ROOTS = [
    ("severity", ON_REQUEST, Setting()),
    ("severity", ON_REQUEST, TRUNCATED),
    ("severity", "lognormal_pareto", Setting(dispersion_terms=True)),
    ("severity", "all", replace(TRUNCATED, varying_location=True)),
    ("severity", "all", replace(TRUNCATED, sized=True)),
    (
        "severity",
        [ics.Family.from_scipy(stats.fatiguelife), ics.family("inverse_gaussian").fix(theta=2)],
        Setting(),
    ),
    ("counts", "all", Setting()),
    ("counts", catalogue("counts").names[:9], Setting(truncated_below=True)),
    ("counts", catalogue("counts").names[:9], Setting(truncated_below=True, varying_location=True)),
    ("counts", ["binomial", "zero_inflated_binomial", "hurdle_binomial"], Setting(sized=True)),
    ("counts", [ics.Family.from_scipy(stats.nbinom)], Setting()),
    ("binary", "all", Setting()),
    ("binary", "all", Setting(sized=True)),
    ("continuous", ["all", "gamma", "gumbel", "gev", ics.Family.from_scipy(stats.gumbel_r)], Setting()),
    ("continuous", "all", Setting(boxcox=(0.5, 1.0))),
    ("continuous", ["normal", "gamma"], Setting(sized=True)),
    ("semicontinuous", "all", Setting(atoms=(0.0,))),
    ("semicontinuous", "all", Setting(sized=True)),
    *(("proportions", "all", Setting(atoms=ends)) for ends in ((), (0.0,), (1.0,), (0.0, 1.0))),
    ("categorical", "all", Setting(categories=CATEGORIES, ordered=True)),
]


class Case:
    """A family at ordinary values of its parameters."""

    def __init__(self, outcome, family, setting):
        self.outcome, self.family, self.kernel = outcome, family, family.kernel
        self.size = {SIZE: 7.0} if setting.sized else {}
        self.name = "-".join([outcome, family.name, *self.size, *["boxcox"] * (setting.boxcox is not None)])
        with np.errstate(all="ignore"):
            self.own = self._ordinary()
        self.eta = {name: np.array([value]) for name, value in (self.own | self.size).items()}
        self.floor = self.ceiling = None
        if not family.ground_up:
            self.floor, self.ceiling = (0.0, None) if self.kernel.discrete else (FLOOR, CEILING)
        self.distribution = Distribution(family, self.own | self.size).window(self.floor, self.ceiling)

    def _ordinary(self):
        levels = (np.arange(40) + 0.5) / 40
        y = stats.nbinom.ppf(levels, 4, 0.6) if self.kernel.discrete else stats.norm.ppf(levels, 0.8, 0.7)
        y = np.minimum(y, 7) if self.size else np.minimum(y // 3, 1) if self.outcome == "binary" else y
        if (top := self.kernel.bounds[1]) == 1 or self.outcome == "semicontinuous":
            y = stats.beta.ppf(levels, 4, 5) if top == 1 else np.exp(y)
            for end in self.kernel.atoms:
                y[np.abs(levels - (end > 0)) < 0.15] = end
        sketch = Sketch(y, np.full(40, 1 / 40), y.mean(), y.std(), mean_size=self.size.get(SIZE, 1))
        usual = self.family.restarts[0] if self.family.name == "tweedie" else {}  # not a power near 1
        start = self.kernel.start(sketch, {**usual, **self.family.fixed}) | usual
        eta = {name: start[name] - 0.07 * (1 + place) for place, name in enumerate(self.family.free)}
        for parameter in self.family.parameters:
            if parameter.integer:
                eta[parameter.predictor] = parameter.link.to_predictor(9.0)
        if self.kernel.kink == "anywhere":  # the solver places a kink itself, so its start means nothing
            eta[LOCATION] = 0.9
        if "power" in eta:  # small, so that the mass beyond the range of a Box–Cox transformation is too
            eta["power"] = 0.05
        return eta | dict(self.family.fixed)

    def inner_points(self):
        """On the kernel's scale, and away from any kink."""
        x = np.unique(self.distribution.ppf([0.03, 0.31, 0.68, 0.97]))
        if self.outcome == "categorical":
            return x[x < x.max()] + (x[x < x.max()] == 0)  # where neither tail is empty
        return np.log(x) if self.kernel.logarithmic else x

    def quadrature(self, depth=1e-13):
        """Values, and their probabilities by the density alone."""
        if self.kernel.discrete:
            x = np.arange(self.distribution.isf(depth) + 1)
            return x, self.distribution.pmf(x)
        far = np.concatenate([np.geomspace(depth, 1e-4, 25), np.geomspace(2e-4, 0.3, 15), [0.4, 0.5]])
        ends = np.concatenate([self.distribution.ppf(far), self.distribution.isf(far)])
        if self.kernel.bounds[0] == 0:  # the masses at the ends hide the quantiles beside them
            near, top = np.geomspace(1e-14, 0.1, 30), self.kernel.bounds[1]
            ends = np.concatenate([ends, near, 1 - near if top == 1 else near * 10])
        ends = np.log(ends[ends > 0]) if self.kernel.logarithmic else ends
        inner = self.kernel.inner(self.eta) if isinstance(self.kernel, Restricted) else self.eta
        kink = np.clip(inner.get(LOCATION, 0), ends.min(), ends.max())
        ends = np.unique(np.append(ends, kink))
        nodes, weights = np.polynomial.legendre.leggauss(12)
        half = np.diff(ends)[:, None] / 2
        y, weights = (ends[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()
        x = np.exp(y) if self.kernel.logarithmic else y
        weights = weights * (x if self.kernel.logarithmic else 1)
        x, weights = np.append(x, self.kernel.atoms), np.append(weights, np.ones(len(self.kernel.atoms)))
        return x, weights * self.distribution.pdf(x)


def every_case():
    found = {}

    def visit(outcome, family, setting):
        sized = setting.sized and (outcome != "counts" or "binomial" in family.name.split("_"))
        key = id(family.kernel), frozenset(family.fixed.items()), sized
        if key not in found:
            found[key] = Case(outcome, family, replace(setting, sized=sized))
        if (family, setting) not in visited:
            visited.add((family, setting))
            for inner in family.inside(setting):
                visit(outcome, inner.family, setting)

    visited = set()
    for outcome, requested, setting in ROOTS:
        for family in catalogue(outcome).resolve(requested, setting):
            visit(outcome, family, setting)
    return list(found.values())


CASES = every_case()
each_family = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def lost_to_box_cox(case):
    """Box and Cox's density leaves out what lies below −1/λ, which only a power tail notices."""
    if "power" not in case.own:
        return 0.0
    return np.exp(case.kernel.kernel.log_cdf(np.array([-1 / case.own["power"]]), case.eta).value[0])


@each_family
def test_density_adds_up_to_one_and_to_both_tails(case):
    x, mass = case.quadrature()
    assert mass.sum() == pytest.approx(1 - lost_to_box_cox(case), abs=1e-8)
    # Quadrature panels end at these quantiles.
    for cut in (case.distribution.ppf(0.3), case.distribution.isf(0.3)):
        assert mass[x <= cut].sum() / mass.sum() == pytest.approx(case.distribution.cdf(cut), abs=1e-8)
        assert mass[x > cut].sum() / mass.sum() == pytest.approx(case.distribution.sf(cut), abs=1e-8)


@each_family
def test_derivatives_match_numerical_ones(case):
    kernel, y = case.kernel, case.inner_points()
    whole = [parameter.predictor for parameter in case.family.parameters if parameter.integer]
    functions = {"density": lambda eta, free: kernel.log_density(y, eta, free)}
    if case.family.ground_up or kernel.discrete:
        inside = np.where(y == kernel.bounds[1], 0.9, y)
        functions["sf"] = lambda eta, free: kernel.log_sf(inside - kernel.discrete, eta, free)
        functions["cdf"] = lambda eta, free: kernel.log_cdf(inside, eta, free)
    else:
        functions["band"] = lambda eta, free: Contribution("between", y, y + 0.05).evaluate(kernel, eta, free)
    step = 1e-4
    for label, function in functions.items():
        free = [name for name in case.family.free if label == "density" or name not in whole]
        jet = function(case.eta, free)
        for a in free:
            up, down = (function({**case.eta, a: case.eta[a] + by}, free) for by in (step, -step))
            slope = (up.value - down.value) / (2 * step)
            np.testing.assert_allclose(jet.d.get(a, 0.0) + 0 * y, slope, 1e-5, 1e-6, err_msg=f"{label} {a}")
            for b in free:
                bend = (up.d.get(b, 0.0) - down.d.get(b, 0.0)) / (2 * step) + 0 * y
                found = jet.dd.get(pair(a, b), 0.0) + 0 * y
                np.testing.assert_allclose(found, bend, 1e-4, 1e-5, err_msg=f"{label} {a} {b}")


@each_family
def test_quantiles_invert_the_tails(case):
    distribution, p = case.distribution, np.array([1e-6, 0.01, 0.37, 0.5, 0.93])
    low, high = distribution.ppf(p), distribution.isf(p)
    if case.kernel.discrete:
        assert np.all((distribution.cdf(low - 1) < p) & (p <= distribution.cdf(low) * (1 + 1e-10)))
        assert np.all((distribution.sf(high) <= p * (1 + 1e-10)) & (p < distribution.sf(high - 1)))
    elif case.kernel.atoms:  # each level lies within the step at its quantile, if there is one
        for x, level in ((low, p), (high, 1 - p)):
            after, step = distribution.cdf(x), distribution.pdf(x) * np.isin(x, case.kernel.atoms)
            assert np.all((after - step - 1e-9 <= level) & (level <= after + 1e-9))
    else:
        np.testing.assert_allclose(distribution.cdf(low), p, rtol=1e-7)
        np.testing.assert_allclose(distribution.sf(high), p, rtol=1e-7)


@each_family
def test_moments_match_quadrature_or_are_infinite(case):
    distribution = case.distribution
    x, mass = case.quadrature(1e-13 if case.kernel.discrete or {"power", "df"} <= set(case.own) else 1e-100)
    exponent = np.inf
    if not case.kernel.discrete and case.ceiling is None and case.kernel.bounds[1] > 1:
        near, far = distribution.isf([1e-11, 1e-12] if "power" in case.own else [1e-90, 1e-100])
        exponent = np.log(10 if "power" in case.own else 1e10) / np.log(far / near)
    mean = mass @ x / mass.sum()
    for order, found, expected in (
        (1, distribution.mean(), mean),
        (2, distribution.var(), mass @ (x - mean) ** 2),
    ):
        if (case.name, order) == ("continuous-cauchy", 1):
            assert found == case.own[LOCATION]  # it predicts by its centre
        elif exponent < order * (1 + 1e-6):
            assert found == np.inf
        else:
            assert found == pytest.approx(expected, rel=1e-6 + 10 ** (-90 * (1 - order / exponent)) * 10)


@each_family
def test_draws_recover_the_parameters(case):
    n = 400
    x = case.distribution.rvs(size=n, random_state=np.random.default_rng(5))
    massed = case.kernel.discrete | np.isin(x, case.kernel.atoms)
    spread = np.where(massed, case.distribution.pmf(x), 0) * np.random.default_rng(6).random(n)
    assert stats.kstest(case.distribution.cdf(x) - spread, "uniform").pvalue > 1e-4

    if case.size and case.outcome == "semicontinuous":
        return  # one exposure for all cannot show its slope

    def rows(value):
        return None if value is None else np.full(n, value)

    data = Observations(
        replace(outcomes.outcome(case.outcome).support, categories=tuple("abcde")),
        x,
        None,
        rows(case.floor),
        rows(case.ceiling),
        size=rows(case.size.get(SIZE)),
    )
    (estimate,) = fit(data, [case.family])
    truth = np.array([case.own[name] for name in case.kernel.predictors])
    at_truth = pointwise(Layout(case.family, {}), truth[None], data).sum()
    assert estimate.status != "failed", estimate.reason
    assert -1e-6 < 2 * (estimate.loglik - at_truth) < stats.chi2.isf(1e-4, estimate.k + 1)
    if estimate.status == "ok" and estimate.k <= 2 and "mixed" not in case.name:
        assert np.all(np.abs(estimate.vector - truth) <= 5 * np.sqrt(estimate.covariance.diagonal()) + 0.3)


@each_family
def test_pickles(case):
    family, kernel = pickle.loads(pickle.dumps((case.family, case.kernel)))
    y = case.inner_points()
    assert (family.name, family.fixed) == (case.family.name, case.family.fixed)
    for copy in (kernel, family.kernel):
        assert np.array_equal(copy.log_density(y, case.eta).value, case.kernel.log_density(y, case.eta).value)
