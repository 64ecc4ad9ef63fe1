"""Count regressions, from a DataFrame to the fit, beside glum and statsmodels."""

import warnings

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor
from scipy.special import expit
from scipy.stats import poisson
from statsmodels.discrete.count_model import ZeroInflatedNegativeBinomialP, ZeroInflatedPoisson
from statsmodels.discrete.discrete_model import GeneralizedPoisson, NegativeBinomial, Poisson
from statsmodels.tools import add_constant

import icselect as ics
from benchmarks.harness import Case


def regression(rows, columns):
    """A generator, standard normal covariates, and a mean that depends on them all."""
    rng = np.random.default_rng(1)
    x = rng.standard_normal((rows, columns))
    mean = np.exp(0.5 + x @ rng.normal(0, 0.5 / np.sqrt(columns), columns))
    return rng, pd.DataFrame(x, columns=[f"x{i}" for i in range(columns)]), mean


def quietly(model, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(disp=0, **options)


def beside_glum(name, x, y, goal=None):
    data, formula = x.assign(y=y), "y ~ " + " + ".join(x)
    return Case(
        name,
        lambda: ics.counts(formula, data, families=["poisson"]),
        lambda: GeneralizedLinearRegressor(family="poisson", alpha=0, drop_first=True).fit(x, y),
        "glum",
        goal,
        lambda ours, peer: (ours.best.loglik, poisson.logpmf(y, peer.predict(x)).sum()),
        data_bytes=8 * data.size,
    )


def poisson_regression():
    rng, x, mean = regression(1_000_000, 20)
    return beside_glum("C1 Poisson regression, 1M × 20", x, rng.poisson(mean), goal=5)


def negbin_regression(name="C2 negative binomial regression, 1M × 20", rows=1_000_000, **more):
    rng, x, mean = regression(rows, 20)
    data = x.assign(y=rng.poisson(rng.gamma(2, mean / 2)))
    return Case(
        name,
        lambda: ics.counts("y ~ " + " + ".join(x), data, families=["negbin"]),
        lambda: quietly(NegativeBinomial(data["y"], add_constant(x))),
        "statsmodels",
        logliks=lambda ours, peer: (ours.best.loglik, peer.llf),
        data_bytes=8 * data.size,
        **more,
    )


def zero_inflated_regression():
    rng, x, mean = regression(100_000, 10)
    extra = rng.random(len(x)) < expit(-1 + 0.5 * x["x0"] - 0.3 * x["x1"])
    data, terms = x.assign(y=np.where(extra, 0, rng.poisson(rng.gamma(2, mean / 2)))), " + ".join(x)
    return Case(
        "C3 zero-inflated negative binomial, 100k × 10 in both parts",
        lambda: ics.counts(f"y ~ {terms}", data, zero=terms, families=["zero_inflated_negbin"]),
        lambda: quietly(ZeroInflatedNegativeBinomialP(data["y"], add_constant(x), add_constant(x))),
        "statsmodels",
        45,
        lambda ours, peer: (ours.best.loglik, peer.llf),
        data_bytes=8 * data.size,
    )


def motor_book():
    """The default families on a simulated book with the size, terms and claim rate of a Belgian motor one."""
    rng, rows = np.random.default_rng(2), 163_212
    x = pd.DataFrame(
        {
            "coverage": rng.choice(["TPL", "TPL+", "TPL++"], rows, p=[0.58, 0.28, 0.14]),
            "age": rng.integers(18, 86, rows),
            "sex": rng.choice(["female", "male"], rows, p=[0.26, 0.74]),
            "bonus_malus": np.minimum(rng.geometric(0.23, rows) - 1, 22),
            "power": np.round(rng.gamma(9, 6.2, rows)),
            "car_age": rng.poisson(7.4, rows),
            "fuel": rng.choice(["diesel", "petrol"], rows, p=[0.31, 0.69]),
            "use": rng.choice(["private", "work"], rows, p=[0.95, 0.05]),
            "fleet": (rng.random(rows) < 0.03).astype(int),
        }
    )
    exposure = np.where(rng.random(rows) < 0.77, 1.0, rng.integers(1, 365, rows) / 365)
    rate = np.exp(-1.95 - 0.007 * x["age"] + 0.063 * x["bonus_malus"] + 0.004 * x["power"])
    mean = exposure * rate * np.where(x["fuel"] == "petrol", 0.85, 1.0)
    data = x.assign(claims=rng.poisson(rng.gamma(2, mean / 2)), exposure=exposure)

    def peer():
        given = data["claims"], add_constant(pd.get_dummies(x, drop_first=True, dtype=float))
        models = {
            "poisson": Poisson(*given, exposure=exposure),
            "negbin": NegativeBinomial(*given, "nb2", exposure=exposure),
            "negbin1": NegativeBinomial(*given, "nb1", exposure=exposure),
            "geometric": NegativeBinomial(*given, "geometric", exposure=exposure),
            "generalized_poisson": GeneralizedPoisson(*given, exposure=exposure),
            "zero_inflated_poisson": ZeroInflatedPoisson(*given, exposure=exposure),
            "zero_inflated_negbin": ZeroInflatedNegativeBinomialP(*given, exposure=exposure),
        }
        return {name: quietly(model).llf for name, model in models.items()}

    return Case(
        "The 10 default families, 163,212 policies",
        lambda: ics.counts("claims ~ " + " + ".join(x), data, exposure="exposure"),
        peer,
        "statsmodels (its 7 of them)",
        logliks=lambda ours, peer: ([ours[name].loglik for name in peer], list(peer.values())),
        data_bytes=8 * data.size,
    )


def weak_terms(name, rows, formula, **options):
    """Terms in `dispersion` or `zero` that explain nothing, so that further starts are tried."""
    rng = np.random.default_rng(7)
    data = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["x", "z"])
    data["y"] = rng.poisson(np.exp(0.3 * data["x"]) * rng.gamma(2, 0.5, rows))
    return Case(
        name,
        lambda: ics.counts(formula, data, **options),
        lambda: ics.counts(formula, data, families=options.get("families")),
        "the same without those terms",
    )


def wide_factor():
    rng, x, mean = regression(1_000_000, 5)
    codes = rng.integers(1000, size=len(x))
    x["area"] = pd.Categorical.from_codes(codes, [f"area {i}" for i in range(1000)])
    y = rng.poisson(mean * rng.lognormal(0, 0.3, 1000)[codes])
    return beside_glum("Poisson regression, 1M rows, a factor of 1,000 levels", x, y)


def summarised(name, formula, data, cells):
    """The call with its printed standard errors, beside the least that it could cost."""
    return Case(
        name,
        lambda: str(ics.counts(formula, data, families=["poisson"]).best.summary()),
        lambda: data.groupby(cells, observed=True).y.describe(),
        "pandas: describe each cell",
        data_bytes=8 * data.size,
    )


def many_levels(rows=50_000):
    rng = np.random.default_rng(5)
    for spread, power in (("even", 1), ("uneven, with empty cells", 2)):
        a, b = (63 * rng.random((2, rows)) ** power).astype(int)
        y = rng.poisson(rng.lognormal(0.5, 0.3, (63, 63))[a, b])
        data = pd.DataFrame({"a": pd.Categorical(a), "b": pd.Categorical(b), "y": y})
        yield summarised(f"levels: 63 × 63, {spread}, 50k rows", "y ~ a * b", data, ["a", "b"])
    for levels in (200, 2000):
        g, x = rng.integers(levels, size=rows), rng.standard_normal(rows)
        y = rng.poisson(rng.lognormal(0.5, 0.2, levels)[g] * np.exp(0.2 * x))
        for free in (0, 10):
            data = pd.DataFrame({"g": pd.Categorical(g), "x": x, "y": y * (g >= levels * free / 100)})
            yield summarised(f"levels: {levels:,}, {free}% claim-free, 50k rows", "y ~ g + x", data, ["g"])


def rating_cells():
    rng, rows = np.random.default_rng(3), 1_000_000
    codes = {f"f{levels}": (levels * rng.random(rows) ** 2).astype(int) for levels in (3, 4, 6, 8, 12)}
    x = pd.DataFrame({name: pd.Categorical(own) for name, own in codes.items()})
    y = rng.poisson(np.exp(-2 + 0.2 * sum(np.sin(own) for own in codes.values())))
    return beside_glum("Poisson regression, 1M rows, five rating factors (heavy ties)", x, y)


def cases():
    yield poisson_regression()
    tenth = "negative binomial regression, 100k × 20"
    yield negbin_regression(tenth, 100_000)
    yield negbin_regression(goal=45, tenth=tenth)
    for make in (zero_inflated_regression, motor_book, wide_factor, rating_cells):
        yield make()
    yield weak_terms(
        "The default families with a weak dispersion term, 200 rows", 200, "y ~ x", dispersion="z"
    )
    yield weak_terms(
        'All 27 families with zero="same", 50k rows', 50_000, "y ~ x + z", families="all", zero="same"
    )
    yield from many_levels()
