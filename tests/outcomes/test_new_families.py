"""Totals, shares, categories, the beta-binomial, extremes and the Gompertz, against independent values."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.optimize import linprog, minimize
from scipy.special import expit, logsumexp

import icselect as ics
from icselect.families.distributions.distribution import Distribution
from icselect.families.semicontinuous.tweedie import POWER, power_level
from tests.references import each_case

X = np.random.default_rng(0).normal(size=300)


def flat(coefficients):
    """A multinomial's are nested by category."""
    if not isinstance(next(iter(coefficients.values())), dict):
        return coefficients
    return {f"{label}:{name}": value for label, own in coefficients.items() for name, value in own.items()}


@each_case("semicontinuous", "categorical", "proportions", "beta_binomial", "extremes")
def test_reference_fits(case):
    result = case.run(families=list(case["fits"]), errors="model")
    for name, expected in case["fits"].items():
        fit = result[name]
        assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-4)
        assert (fit.k, fit.n) == (expected["k"], case["n"])
        assert fit.status == {"interior": "ok", "boundary": "boundary"}[expected["status"]]
        if "coef" not in expected:
            continue
        assert fit.coef == pytest.approx(flat(expected["coef"]), rel=1e-4, abs=1e-5)
        assert {key: fit.params[key] for key in expected.get("params", {})} == pytest.approx(
            expected.get("params", {}), rel=1e-4
        )
        if "cuts" in expected:
            cuts = list(expected["cuts"].values())
            assert list(fit.params.values())[-len(cuts) :] == pytest.approx(cuts, abs=1e-4)
        if "se" in expected:
            assert {key: fit.se[key] for key in fit.coef} == pytest.approx(flat(expected["se"]), rel=2e-3)


def tweedie(mean, phi, power):
    eta = {"location": np.log(mean), "spread": np.log(phi), POWER: power_level(power)}
    return Distribution(ics.family("tweedie"), eta)


def compound(mean, phi, power):
    """The Poisson mean, and each claim's shape and scale."""
    rate, shape = mean ** (2 - power) / (phi * (2 - power)), (2 - power) / (power - 1)
    return rate, shape, mean / (rate * shape)


@pytest.mark.parametrize("power", [1.001, 1.05, 1.5, 1.99])
@pytest.mark.parametrize("phi", [0.002, 0.7, 300])
def test_the_tweedie_is_its_whole_series(power, phi):
    rate, shape, scale = compound(2.0, phi, power)
    j = np.arange(max(int(rate * 0.9) - 500, 1), rate * 1.6 + 2000)[:, None]
    chances, size = stats.poisson.logpmf(j, rate), stats.gamma(j * shape, scale=scale)
    y = (
        2.0 * (1 + np.array([-0.5, 0.1, 0.5]) * min(np.sqrt(phi), 1))
        if rate > 1
        else np.array([0.98, 2]) * shape * scale
    )
    ours = tweedie(2.0, phi, power)
    assert ours.logpdf(y) == pytest.approx(logsumexp(chances + size.logpdf(y), axis=0), abs=2e-8)
    assert ours.sf(y) == pytest.approx(np.exp(chances).T[0] @ size.sf(y), rel=1e-7)
    excess = j * shape * scale * stats.gamma.sf(y, j * shape + 1, scale=scale) - y * size.sf(y)
    assert ours.layer(np.inf, y) == pytest.approx(np.exp(chances).T[0] @ excess, rel=1e-5)


@pytest.mark.parametrize(("power", "phi"), [(1.005, 0.1), (1.01, 0.1), (1.02, 1.0), (1.98, 1.0), (1.5, 200)])
def test_a_tweedie_fit_beats_the_truth_at_any_power_and_share_of_zeros(power, phi):
    rng, x = np.random.default_rng(1), np.tile(X, 10 if phi > 100 else 1)
    rate, shape, scale = compound(np.exp(0.4 * x), phi, power)
    y = rng.gamma(rng.poisson(rate) * shape, scale)
    fit = ics.semicontinuous("y ~ x", {"x": x, "y": y}, families=["tweedie"]).best
    assert 0 < fit.loglik - tweedie(np.exp(0.4 * x), phi, power).logpdf(y).sum() < 10


def test_a_lattice_never_wins_by_its_unbounded_likelihood():
    rng = np.random.default_rng(0)
    result = ics.semicontinuous(100.0 * rng.poisson(1.5, 300))
    assert result["tweedie"].status == "failed"
    assert "unbounded" in result["tweedie"].reason
    assert result.best.family.startswith("hurdle")
    regular = ics.semicontinuous(rng.negative_binomial(2, 0.4, 300), families=["tweedie"]).best
    assert regular.status == "ok"
    assert 1.1 < regular.params["power"] < 1.5


def test_without_zeros_each_family_ends_as_that_of_its_amounts():
    y = np.random.default_rng(0).gamma(3, 2, 200)
    result, losses = ics.semicontinuous(y), ics.severity(y, families=["gamma", "lognormal"])
    for name in ("gamma", "lognormal"):
        fit = result[f"hurdle_{name}"]
        assert (fit.status, fit.limit, fit.k) == ("boundary", name, 3)
        assert fit.loglik == pytest.approx(losses[name].loglik)


@pytest.mark.parametrize("search", [None, "all"])
def test_log_exposure_among_the_terms_is_not_counted_twice(search):
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"x": X, "years": rng.uniform(0.2, 3, len(X))})
    data["y"] = rng.gamma(rng.poisson(data["years"]) * 2.0)
    options = {"exposure": "years", "families": ["hurdle_lognormal"]}
    plain = ics.semicontinuous("y ~ x", data, **options).best
    table = ics.semicontinuous("y ~ x + log(years)", data, search=search, **options).table
    alike = table[np.isclose(table["loglik"], plain.loglik)]
    assert alike["k"].tolist() == [plain.k] * (2 if search else 1) == [7] * len(alike)


def test_shares_near_1e_9_keep_their_digits():
    y = np.random.default_rng(0).beta(5 * np.exp(0.3 * X[:40]), 5e9)
    fit = ics.proportions("y ~ x", {"x": X[:40], "y": y}, families=["beta"]).best
    with mpmath.workdps(40):
        means = [1 / (1 + mpmath.exp(-fit.coef["Intercept"] - mpmath.mpf(fit.coef["x"]) * x)) for x in X[:40]]
        shapes = [(fit.params["precision"] * mean, fit.params["precision"] * (1 - mean)) for mean in means]
        exact = sum(
            (a - 1) * mpmath.log(own) + (b - 1) * mpmath.log1p(-own) - mpmath.log(mpmath.beta(a, b))
            for own, (a, b) in zip(y, shapes, strict=True)
        )
    assert (fit.status, fit.loglik) == ("ok", pytest.approx(float(exact), abs=1e-8))


@pytest.mark.parametrize(("location", "sigma"), [(0.3, 0.5), (-20, 3), (2, 12)])
def test_the_logit_normal_mean(location, sigma):
    eta = {"location": location, "scale": np.log(sigma)}
    exact = integrate.quad(
        lambda z: expit(location + sigma * z) * stats.norm.pdf(z), -12, 15, epsabs=0, points=[0, 3]
    )
    assert Distribution(ics.family("logit_normal"), eta).mean() == pytest.approx(exact[0], rel=1e-7)


def test_exact_ends_rule_out_the_plain_densities():
    result = ics.proportions([0, 0, 0.2, 0.3, 0.5, 0.9, 1, 0.6], families=["beta", "inflated_beta"])
    assert "exact 0 or 1" in result["beta"].reason
    assert (result.best.params["mass_zero"], result.best.params["mass_one"]) == pytest.approx((2 / 8, 1 / 8))
    assert result.best.se["mass_one"] == pytest.approx(np.sqrt(1 / 8 * 7 / 8 / 8), rel=1e-4)


def test_a_category_that_no_row_has_is_left_out():
    labels = np.array(["never", "often", "always"])[np.digitize(X + np.sin(np.arange(300)), [-0.5, 0.6])]
    order = ["never", "seldom", "often", "always"]
    data = pd.DataFrame({"x": X, "y": pd.Categorical(labels, order, ordered=True)})
    result, fewer = (
        ics.categorical("y ~ x", data),
        ics.categorical("y ~ x", data, order=order[:1] + order[2:]),
    )
    assert result.table["k"].to_dict() == fewer.table["k"].to_dict()
    assert result.table["loglik"].to_dict() == pytest.approx(fewer.table["loglik"].to_dict())
    assert list(result["ordered_logit"].params) == ["never|often", "often|always"]
    chances = result.predict(data.head(2))
    assert list(chances) == ["never", "often", "always"]
    assert chances.sum(axis=1).tolist() == pytest.approx([1, 1])


def test_labels_are_never_ordered_by_their_spelling_or_their_codes():
    data = {"x": X, "code": np.arange(300) % 3, "label": np.array(["b", "a", "c"])[np.arange(300) % 3]}
    for column in ("code", "label"):
        assert list(ics.categorical(f"{column} ~ x", data)) == ["multinomial"]
        with pytest.raises(ics.InputError, match="`order`"):
            ics.categorical(f"{column} ~ x", data, families=["ordered_logit"])


def test_fits_in_different_orders_are_ranked_and_averaged_by_label():
    data = {
        "x": X,
        "y": np.array(["low", "mid", "high"])[np.digitize(X + np.sin(np.arange(300)), [-0.5, 0.6])],
    }
    ordered = ics.categorical("y ~ x", data, order=["low", "mid", "high"], families=["ordered_probit"])
    both = ics.compare([ordered, ics.categorical("y ~ x", data)])
    expected = sum(both.table["weight_aic"][name] * both[name].predict({"x": [1.0]}) for name in both)
    assert both.predict({"x": [1.0]}).iloc[0].to_dict() == pytest.approx(expected.iloc[0].to_dict())


def test_cuts_have_the_errors_of_cumulative_logits_and_need_no_intercept():
    fit = ics.categorical([0, 1, 2], weights=[20, 50, 30], order=[0, 1, 2], families=["ordered_logit"]).best
    assert list(fit.se.values()) == pytest.approx([(100 * p * (1 - p)) ** -0.5 for p in (0.2, 0.7)], rel=1e-5)
    data = {"x": X, "y": np.digitize(X + np.sin(np.arange(300)), [-0.5, 0.6])}
    fits = [
        ics.categorical(own, data, order=[0, 1, 2], families=["ordered_logit"]).best
        for own in ("y ~ x", "y ~ 0 + x")
    ]
    assert (fits[0].k, fits[0].params) == (fits[1].k, pytest.approx(fits[1].params, abs=1e-5))


def test_the_beta_binomial_ends_as_the_logit_and_needs_trials():
    doses = {"dose": [1, 2, 3, 4], "cured": [2, 7, 13, 18]}
    result = ics.binary("cured ~ dose", doses, trials=20)
    fit = result["beta_binomial"]
    assert (fit.limit, fit.k, fit.loglik) == ("logit", 3, pytest.approx(result["logit"].loglik))
    assert "beta_binomial" not in result.stability(nboot=5).index
    assert "trials" in ics.binary([0, 1, 1], families=["logit", "beta_binomial"])["beta_binomial"].reason


def test_a_gev_that_wants_a_shape_below_minus_one_ends_at_the_linear_programme():
    x = X[:60]
    y = 100 + x + stats.genextreme.rvs(1.4, size=60, random_state=3)
    fit = ics.continuous("y ~ x", {"x": x, "y": y}, families=["gev"]).best
    design = np.column_stack([np.ones(60), x])
    mean_gap = linprog(design.mean(axis=0), -design, -y, bounds=(None, None)).fun - y.mean()
    assert (fit.limit, fit.k) == ("reversed_exponential", 4)
    assert fit.loglik == pytest.approx(-60 * (np.log(mean_gap) + 1), abs=1e-3)


def test_return_levels_are_the_quantiles():
    result = ics.continuous(stats.genextreme.rvs(-0.1, 4, 0.3, size=80, random_state=0), families=["gev"])
    fitted = result.best.params
    levels = stats.genextreme.isf([0.1, 0.01], -fitted["shape"], fitted["location"], fitted["scale"])
    table = result.quantities(return_periods=[10, 100])
    assert table.loc["gev", ["return_level_10", "return_level_100"]].tolist() == pytest.approx(levels)
    assert len(result.plot("return_levels").axes) == 1


@pytest.mark.parametrize(("shape", "unit"), [(0.8, 1e-4), (0.8, 1e8), (-0.7, 365.0)])
def test_the_gompertz_has_proportional_hazards_and_a_shape_of_either_sign(shape, unit):
    rng = np.random.default_rng(1)
    grown = 1 + shape * rng.exponential(size=300) * np.exp(0.5 * X)
    life = np.minimum(np.where(grown > 0, np.log(np.abs(grown)) / shape, np.inf), 3)
    data = {"x": X, "t": unit * life, "died": life < 3, "group": X > 0}

    def cost(at):
        log_rate = at[1] + at[2] * X
        return np.sum(
            np.exp(log_rate) * np.expm1(at[0] * life) / at[0] - (life < 3) * (log_rate + at[0] * life)
        )

    best = minimize(cost, [shape, 0, 0])
    result = ics.severity("t ~ x", data, event="died", families=["gompertz"])
    fit = result.best
    assert fit.loglik == pytest.approx(-best.fun - np.sum(life < 3) * np.log(unit), abs=1e-6)
    assert [fit.params["shape"] * unit, -fit.coef["x"]] == pytest.approx(best.x[[0, 2]], abs=1e-4)
    assert np.isinf(fit.predict()).all() == (shape < 0)


def test_survival_curves_by_group_start_from_kaplan_meier():
    data = {"t": [1, 2, 3, 4, 2, 4, 6, 8], "died": [1, 0, 1, 1, 1, 1, 0, 1], "arm": list("aaaabbbb")}
    result = ics.severity("Surv(t, died) ~ arm", data, families=["exponential"])
    steps, curve = result.plot("survival", "arm").axes[0].lines[:2]
    assert steps.get_ydata()[:4] == pytest.approx([1, 3 / 4, 3 / 8, 0])
    assert curve.get_ydata() == pytest.approx(np.exp(-curve.get_xdata() * 3 / 10))


def test_censoring_on_either_side_and_bands_on_the_whole_line():
    level = X + np.random.default_rng(1).normal(size=300)
    banded = np.arange(300) % 3 == 0
    low, high = np.where(banded, np.floor(level), level), np.where(banded, np.floor(level) + 1, level)
    low, high = (
        np.where(level < -1, -np.inf, np.minimum(low, 2)),
        np.where(level > 2, np.inf, np.maximum(high, -1)),
    )

    def cost(at):
        normal = stats.norm(at[0] + at[1] * X, np.exp(at[2]))
        return -np.log(np.where(low == high, normal.pdf(low), normal.cdf(high) - normal.cdf(low))).sum()

    data = {"x": X, "low": np.where(level < -1, np.nan, low), "high": high}
    fit = ics.continuous("low ~ x", data, upper="high", families=["normal"]).best
    assert fit.loglik == pytest.approx(-minimize(cost, [0, 1, 0]).fun, abs=1e-6)


def test_every_spelling_of_censoring_gives_one_fit():
    data = {"y": [-1.5, 0.2, 2, 2, 1.1], "seen": [1, 1, 0, 0, 1], "typed": ["-1.5", "0.2", ">2", ">2", "1.1"]}
    fits = [
        ics.continuous("y", data, event="seen", families=["normal"]),
        ics.continuous("y", data, censored=[0, 0, 1, 1, 0], families=["normal"]),
        ics.continuous("Surv(y, seen) ~ 1", data, families=["normal"]),
        ics.continuous("typed", data, families=["normal"]),
    ]
    expected = stats.norm.fit(stats.CensoredData([-1.5, 0.2, 1.1], right=[2, 2]))
    assert len(ics.compare(fits)) == 4
    for result in fits:
        assert list(result.best.params.values()) == pytest.approx(expected, abs=1e-3)


def test_averages_under_the_normal_are_weighted_least_squares():
    smf = pytest.importorskip("statsmodels.formula.api")
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": X, "m": rng.integers(1, 30, 300)})
    data["y"] = X + rng.normal(size=300) / np.sqrt(data["m"])
    theirs, result = (
        smf.wls("y ~ x", data, weights=data["m"]).fit(),
        ics.continuous("y ~ x", data, mean_of="m"),
    )
    assert (list(result), result.n, result.best.loglik) == (["normal"], 300, pytest.approx(theirs.llf))
    assert result.best.coefficients[["low", "high"]].to_numpy() == pytest.approx(theirs.conf_int().to_numpy())


@pytest.mark.parametrize(
    ("entry_point", "values", "options", "said"),
    [
        ("proportions", [10, 55, 0.5], {}, r"above 1 in rows 0, 1.*I\(percent / 100\)"),
        ("proportions", [-0.1, 0.5], {}, "negative in row 0.*`continuous`"),
        ("proportions", [0, 1, 1], {}, "`binary`"),
        ("semicontinuous", [0, -4, 2], {}, "negative in row 1.*`continuous`"),
        ("semicontinuous", [0, 0], {}, "0 in every row"),
        ("semicontinuous", [0, 4, 2], {"exposure": [1, 0, 1]}, "zero although the amount is positive"),
        ("severity", [0, 4, 2], {}, "`semicontinuous`"),
        ("severity", [1, 4], {"event": [1, 0], "censored": [0, 1]}, "not both"),
        ("binary", ["a", "b", "c"], {}, "`categorical`"),
        ("counts", ["a", "b", "c"], {}, "rows 0, 1, 2.*`categorical`"),
        ("continuous", ["a", "b", "a"], {}, "`binary`"),
        ("severity", [1, 4, 2], {"families": ["tweedie"]}, "`semicontinuous`"),
        ("categorical", ["a", "a"], {}, "'a' in every row"),
        ("categorical", ["a", "b", "c"], {"order": ["a", "b"]}, "lacks 'c'.*row 2"),
        ("categorical", ["a", "b"], {"order": ["a", "b", "a"]}, "twice"),
        ("categorical", ["a", "b"], {"order": "ab"}, "lists the categories"),
        ("categorical", np.arange(60), {}, "Too many categories"),
        ("continuous", [1, 2, 4], {"mean_of": 2, "families": ["student_t"]}, "no such form"),
    ],
)
def test_a_response_outside_the_support_names_its_rows_and_the_remedy(entry_point, values, options, said):
    with pytest.raises(ics.InputError, match=said):
        getattr(ics, entry_point)(values, **options)


def test_point_masses_are_never_ranked_against_a_density_and_never_selected_away():
    data = {"y": [0, 0, 0.2, 0.5, 0.7, 0.4]}
    for entry_point in (ics.semicontinuous, ics.proportions):
        with pytest.raises(ics.NotComparable, match="point masses"):
            ics.compare([entry_point("y", data), ics.continuous("y", data)])
        with pytest.raises(ics.InputError, match="bias"):
            entry_point("y", data, where="y>0")


@pytest.mark.parametrize("years", [1, 2])
def test_one_exposure_teaches_a_two_part_model_nothing_of_another(years):
    data = {"cost": [0, 0, 0, 120, 340, 560, 980], "years": [years] * 7}
    result = ics.semicontinuous("cost", data, exposure="years", families=["tweedie", "hurdle_gamma"])
    assert result.predict({"years": [years]}) == pytest.approx([2000 / 7])
    assert result["tweedie"].predict({"years": [years / 2]}) == pytest.approx([1000 / 7])
    for analysis in (result.predict, result.quantities, result.validate):
        with pytest.raises(ics.InputError, match="hurdle_gamma cannot say"):
            analysis(data={"years": [years / 2], "cost": [0]})


def test_a_quantile_deep_inside_a_point_mass_has_no_doubt():
    """Three tenths of the shares are 0 and as many are 1. Near the edge of a mass, the interval leaves it."""
    shares = np.r_[np.zeros(150), np.linspace(0.02, 0.98, 200), np.ones(150)]
    result = ics.proportions(shares, families=["inflated_beta"])
    row = result.quantities(var=[0.1, 0.29, 0.71, 0.9], interval=True, nboot=0).loc["inflated_beta"]
    ends = {level: (row[f"var_{level}_low"], row[f"var_{level}_high"]) for level in (0.1, 0.29, 0.71, 0.9)}
    assert (ends[0.1], ends[0.9]) == ((0, 0), (1, 1))
    assert 0 == ends[0.29][0] < ends[0.29][1] < 0.2
    assert 0.8 < ends[0.71][0] < ends[0.71][1] == 1


def _ordered_chances(fit, y, eta):
    cuts = np.r_[-np.inf, list(fit.params.values())[:2], np.inf]
    return expit(cuts[y + 1] - eta) - expit(cuts[y] - eta)


def _beta_densities(fit, y, eta):
    mean, precision = expit(fit.coef["Intercept"] + eta), fit.params["precision"]
    return stats.beta.pdf(y, mean * precision, (1 - mean) * precision)


@pytest.mark.parametrize("family", ["ordered_logit", "beta"])
def test_random_intercepts_are_integrated_out(family):
    rng, group = np.random.default_rng(2), np.arange(300) % 30
    eta = 0.7 * X + rng.normal(size=30)[group]
    data = {"x": X, "group": group}
    if family == "beta":
        y, density = rng.beta(8 * expit(eta), 8 * expit(-eta)), _beta_densities
        fit = ics.proportions("y ~ x + (1 | group)", {**data, "y": y}, families=family).best
    else:
        y, density = np.digitize(eta + rng.logistic(size=300), [-1, 1]), _ordered_chances
        fit = ics.categorical("y ~ x + (1 | group)", {**data, "y": y}, order=[0, 1, 2], families=family).best
    shifts = np.linspace(-7, 7, 701)
    rows = np.log(density(fit, y, fit.coef["x"] * X + shifts[:, None]))
    groups = rows.reshape(701, 10, 30).sum(axis=1)

    def cost(sd):
        return -logsumexp(groups + stats.norm.logpdf(shifts, 0, sd)[:, None], axis=0, b=0.02).sum()

    assert fit.loglik == pytest.approx(-minimize(cost, [1.0], bounds=[(0.1, 3)]).fun, abs=5e-3)


def test_the_band_of_return_levels_is_the_delta_methods():
    peaks = np.random.default_rng(2).gumbel(4, 0.2, 400)
    result = ics.continuous(peaks, families="gumbel")
    periods, levels = result.plot("return_levels").axes[0].collections[0].get_paths()[0].vertices.T
    y, ends = -np.log(-np.log(1 - 1 / periods.max())), levels[periods == periods.max()]
    # The variance of a Gumbel quantile, from the expected information.
    error = result.best.params["scale"] * np.sqrt((1 + 6 * (1 - np.euler_gamma + y) ** 2 / np.pi**2) / 400)
    assert np.ptp(ends) == pytest.approx(3.92 * error, rel=0.05)


def test_the_band_of_a_short_record_reaches_further_up_than_down():
    peaks = stats.genextreme(-0.3, 100, 35).rvs(35, random_state=3)
    result = ics.continuous(peaks, families="gev")
    periods, levels = result.plot("return_levels").axes[0].collections[0].get_paths()[0].vertices.T
    ends = levels[periods == periods.max()]
    level = stats.genextreme(*stats.genextreme.fit(peaks, -0.3, loc=100, scale=35)).isf(1 / periods.max())
    assert ends.max() - level > 2 * (level - ends.min()) > 0
