"""Maxima of marginal likelihoods, against reference cases and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import icselect as ics
from icselect.fitting.marginal import quadrature
from icselect.fitting.marginal.likelihood import MarginalLikelihood
from icselect.threads import on_one_core
from studies.mixed import problem
from studies.slow_mixed import SlowModel
from tests.references import each_case


@each_case("mixed")
def test_reference_fits(case):
    result = case.run(families=list(case["fits"]))
    for family, expected in case["fits"].items():
        fit = result[family]
        assert (fit.k, fit.n) == (expected["k"], case["n"])
        assert fit.status == {"interior": "ok"}.get(expected["status"], "boundary")
        assert fit.loglik == pytest.approx(expected["loglik"], abs=5e-4)
        assert fit.random_part.likelihood == expected["likelihood"]
        # The cases give the gamma's intercept on its scale, and `continuous` on its mean.
        skipped = {"Intercept"} if (family, case["function"]) == ("gamma", "continuous") else set()
        for name in expected["se"].keys() - skipped:
            assert fit.se[name] == pytest.approx(expected["se"][name], rel=1e-3)
            assert fit.coef[name] == pytest.approx(expected["coef"][name], abs=1e-3 * expected["se"][name])
        for name, factor in expected["random"].items():
            assert fit.random[name]["groups"] == factor["groups"]
            assert fit.random[name]["sd"] == pytest.approx(factor["sd"], rel=1e-3)
            assert fit.random[name].get("correlation") == pytest.approx(factor.get("correlation"), abs=1e-3)


@pytest.mark.parametrize("seed", [*range(11), 129])
def test_random_problems_have_the_slow_likelihood_and_beat_the_truth(seed):
    case = problem(seed)
    fit = case.fit()
    assert case.slow.loglik(case.point_of(fit)) == pytest.approx(fit.loglik, abs=3e-4)
    assert fit.loglik > case.slow.loglik(case.truth)


@pytest.mark.parametrize("seed", [11, 127])
def test_groups_that_fix_binary_responses_have_an_infinite_variance(seed):
    case = problem(seed)
    fit = case.fit()
    assert (fit.status, fit.limit) == ("boundary", "an infinite variance in g")
    assert fit.loglik == pytest.approx(case.slow.at_infinity(), abs=1e-3)
    assert fit.random["g"]["sd"]["Intercept"] == np.inf


def crossed(rows=150, seed=0):
    rng = np.random.default_rng(seed)
    a, b, x = rng.integers(12, size=rows), rng.integers(5, size=rows), rng.normal(size=rows)
    eta = 0.3 * x + rng.normal(0, 0.7, 12)[a] + rng.normal(0, 0.4, 12)[a] * x + rng.normal(0, 0.6, 5)[b]
    columns = {"count": rng.poisson(np.exp(eta + 1)), "y": eta + rng.normal(size=rows)}
    return pd.DataFrame({"a": a, "b": b, "x": x, "f": rng.choice(list("uvw"), rows), **columns})


DATA = crossed()


def test_the_balanced_one_way_layout_has_its_closed_form():
    """Searle, Casella and McCulloch (1992), section 3.7. Groups differ 10,000 times more than rows."""
    rng = np.random.default_rng(1)
    y = 1e6 + rng.normal(0, 1e4, (8, 1)) + rng.normal(size=(8, 5))
    within, between = y.var(axis=1, ddof=1).mean(), y.mean(axis=1).var()
    data = {"y": y.ravel(), "g": np.repeat(np.arange(8), 5)}
    fit = ics.continuous("y ~ (1 | g)", data, families=["normal"]).best
    assert fit.params["scale"] ** 2 == pytest.approx(within, rel=1e-5)
    assert fit.random["g"]["sd"]["Intercept"] ** 2 == pytest.approx(between - within / 5, rel=1e-5)
    (sd,) = fit.random_part.components
    ends = 8 * between / stats.chi2.isf([0.025, 0.975], 7) - within / 5
    assert [sd.low, sd.high] == pytest.approx(np.sqrt(ends), rel=1e-4)
    exact = stats.t.ppf(0.975, 7) * stats.sem(y.mean(axis=1))
    assert fit.coefficients.loc["Intercept", "high"] - y.mean() == pytest.approx(exact, rel=0.02)


def test_crossed_normal_effects_with_a_slope_reach_the_dense_maximum():
    fit = ics.continuous("y ~ x + (x | a) + (1 | b)", DATA, families=["normal"]).best
    x = np.column_stack([np.ones(len(DATA)), DATA["x"]])
    effects = [(DATA["a"].to_numpy(), x), (DATA["b"].to_numpy(), x[:, :1])]
    slow = SlowModel("normal", DATA["y"].to_numpy(), x, effects, shapes=1)
    assert fit.loglik == pytest.approx(slow.maximum([0, 0, 0, 0.5, 0, 0.5, 0.5])[0], abs=1e-5)


def joint_of_crossed_counts(fit):
    """The log density of DATA's counts and standard effects u, as (points, effects), and its curvature."""
    sd = [fit.random[name]["sd"]["Intercept"] for name in "ab"]
    loadings = np.hstack([np.eye(12)[DATA["a"]] * sd[0], np.eye(5)[DATA["b"]] * sd[1]])
    eta, y = fit.coef["Intercept"] + fit.coef["x"] * DATA["x"].to_numpy(), DATA["count"].to_numpy()

    def joint(u):
        return stats.poisson.logpmf(y, np.exp(eta + u @ loadings.T)).sum(axis=-1) - (u * u).sum(axis=-1) / 2

    mode = optimize.root(lambda u: (y - np.exp(eta + loadings @ u)) @ loadings - u, np.zeros(17), tol=1e-12).x
    return joint, mode, np.eye(17) + loadings.T * np.exp(eta + loadings @ mode) @ loadings


def test_crossed_counts_have_laplaces_value_and_an_estimate_of_its_error():
    fit = ics.counts("count ~ x + (1 | a) + (1 | b)", DATA, families=["poisson"]).best
    joint, mode, curvature = joint_of_crossed_counts(fit)
    assert fit.loglik == pytest.approx(joint(mode) - np.linalg.slogdet(curvature)[1] / 2, abs=1e-6)
    sd, effects = fit.random["b"]["sd"]["Intercept"], fit.group_effects("b")
    assert effects["Intercept"].to_numpy() == pytest.approx(sd * mode[12:], abs=1e-6)
    errors = sd * np.sqrt(np.linalg.inv(curvature).diagonal()[12:])
    assert effects["Intercept_se"].to_numpy() == pytest.approx(errors, rel=1e-5)
    proposal = stats.multivariate_t(mode, np.linalg.inv(curvature), df=50, seed=0)
    u = proposal.rvs(20_000)
    truth = special.logsumexp(joint(u) - proposal.logpdf(u)) - np.log(len(u)) - 8.5 * np.log(2 * np.pi)
    assert fit.approximation_error == pytest.approx(truth - fit.loglik, abs=0.015)


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("count ~ x + f + (x | a)", "zero_inflated_negbin", {"zero": "x", "dispersion": "x"}),
        ("count ~ x + (x | a) + (1 | b)", "negbin", {"dispersion": "x"}),
        ("y ~ x + f + (x | a)", "normal", {"weights": np.arange(len(DATA)) % 3 + 1}),
    ],
)
def test_derivatives_are_those_of_the_values(formula, family, options):
    entry_point = ics.continuous if family == "normal" else ics.counts
    estimate = entry_point(formula, DATA, families=[family], **options).best.estimate
    layout = estimate.multistart.graph.roots[0].layout
    likelihood, rng = MarginalLikelihood(estimate.observations), np.random.default_rng(0)
    point, direction = rng.uniform(0.2, 0.6, layout.size), 1e-3 * rng.normal(size=layout.size)
    with np.errstate(all="ignore"):
        here, up, down = (
            likelihood.at(layout, point + by * direction, 2, complete=True) for by in (0, 1, -1)
        )
    assert here.gradient[0] @ direction == pytest.approx((up.value - down.value)[0] / 2, rel=1e-3)
    change = (up.gradient - down.gradient)[0] / 2
    assert here.hessian[0] @ direction == pytest.approx(change, abs=1e-3 * np.abs(change).max())


def test_groups_that_are_halved_and_shared_between_threads_keep_their_integrals(monkeypatch):
    whole = ics.counts("count ~ x + (x | a)", DATA, families=["poisson"]).best
    monkeypatch.setattr(quadrature, "_WORTH_HALVING", 1)
    monkeypatch.setattr(quadrature, "_WORTH_THREADS", 1)
    fit = ics.counts("count ~ x + (x | a)", DATA, families=["poisson"]).best
    assert fit.loglik == pytest.approx(whole.loglik, abs=1e-4)
    assert fit.se["x"] == pytest.approx(whole.se["x"], rel=1e-3)

    # The trapezoid rule over two standard normal effects, at the fitted parameters.
    sd, rho = fit.random["a"]["sd"], fit.random["a"]["correlation"]
    nodes = np.linspace(-7, 7, 141)
    u, v = (own.reshape(-1, 1) for own in np.meshgrid(nodes, nodes))
    intercepts = fit.coef["Intercept"] + sd["Intercept"] * u
    slopes = fit.coef["x"] + sd["x"] * (rho * u + np.sqrt(1 - rho**2) * v)
    log_weights = (stats.norm.logpdf(u) + stats.norm.logpdf(v))[:, 0] + 2 * np.log(0.1)
    expected = 0.0
    for _, own in DATA.groupby("a"):
        rows = stats.poisson.logpmf(own["count"], np.exp(intercepts + slopes * own["x"].to_numpy()))
        expected += special.logsumexp(rows.sum(axis=1) + log_weights)
    assert fit.loglik == pytest.approx(expected, abs=1e-4)


def test_a_slopes_origin_and_unit_change_nothing():
    near = ics.counts("count ~ x + (x | a)", DATA, families=["poisson"]).best
    far = ics.counts("count ~ x + (x | a)", DATA.assign(x=2015 + 10 * DATA["x"]), families=["poisson"]).best
    assert (far.status, far.loglik) == ("ok", pytest.approx(near.loglik, abs=1e-5))
    assert 10 * far.random["a"]["sd"]["x"] == pytest.approx(near.random["a"]["sd"]["x"], rel=1e-4)


def test_a_weight_is_so_many_rows_of_its_group():
    weights = np.arange(len(DATA)) % 3 + 1
    weighted = ics.counts("count ~ x + (1 | a/b)", DATA, weights=weights, families=["negbin"]).best
    repeated = ics.counts(
        "count ~ x + (1 | a/b)", DATA.loc[DATA.index.repeat(weights)], families=["negbin"]
    ).best
    assert (weighted.n, weighted.loglik) == (repeated.n, pytest.approx(repeated.loglik, abs=1e-5))


def test_a_variance_of_zero_is_the_model_without_it():
    """Every group holds the same counts, so they vary less than chance would make them."""
    data = {"y": np.tile([0, 1, 2, 5], 6), "g": np.repeat(np.arange(6), 4)}
    result = ics.counts({"plain": "y ~ 1", "mixed": "y ~ (1 | g)"}, data, families=["poisson"])
    fit = result["mixed"]
    assert (fit.status, fit.limit, fit.k) == ("boundary", "a variance of 0 in g", 2)
    assert fit.loglik == pytest.approx(stats.poisson.logpmf(data["y"], 2).sum(), abs=1e-7)
    assert fit.random == {"g": {"groups": 6, "sd": {"Intercept": 0.0}}}
    assert result.table.loc["mixed", "weight_aic"] == 0


@pytest.mark.parametrize("terms", ["(1 | a)", "(1 | a) + (1 | b)"])
def test_effects_that_fit_every_row_exactly_leave_no_maximum(terms):
    exact = DATA.assign(y=1 + 1.5 * DATA["a"])
    result = ics.continuous(f"y ~ {terms}", exact, families=["normal", "logistic", "gamma"])
    assert set(result.table["status"]) == {"failed"}


def test_many_groups_take_a_pilot_and_give_one_answer_on_any_threads():
    rng = np.random.default_rng(2)
    g, x = rng.integers(3000, size=30_000), rng.normal(size=30_000)
    data = {"g": g, "x": x, "y": rng.poisson(np.exp(0.3 * x + rng.normal(0, 0.5, 3000)[g]))}
    fit = ics.counts("y ~ x + (1 | g)", data, families=["poisson"]).best
    with on_one_core():
        assert ics.counts("y ~ x + (1 | g)", data, families=["poisson"]).best.loglik == fit.loglik
    # A Poisson group's likelihood depends on its totals alone, which makes a plain grid cheap.
    eta, u = fit.coef["Intercept"] + fit.coef["x"] * x, np.linspace(-8, 8, 161)[:, None]
    b = fit.random["g"]["sd"]["Intercept"] * u
    joint = b * np.bincount(g, data["y"]) - np.exp(b) * np.bincount(g, np.exp(eta)) + stats.norm.logpdf(u)
    rest = np.sum(data["y"] * eta - special.gammaln(data["y"] + 1))
    assert fit.loglik == pytest.approx(special.logsumexp(joint, axis=0, b=0.1).sum() + rest, abs=1e-3)


def test_clusters_of_groups_give_the_sandwich_of_their_scores():
    data = DATA.assign(site=DATA["a"] // 2)
    fit = ics.counts("count ~ (1 | a)", data, cluster="site", families=["poisson"]).best
    ones = np.ones((len(data), 1))
    slow = SlowModel("poisson", data["count"].to_numpy(), ones, [(data["a"].to_numpy(), ones)])
    point, steps = np.array([fit.coef["Intercept"], fit.random["a"]["sd"]["Intercept"]]), 1e-3 * np.eye(2)

    def scores(at):
        return (
            np.array([slow.posterior(at + step)[0] - slow.posterior(at - step)[0] for step in steps]) / 2e-3
        )

    bread = np.linalg.inv(
        [(scores(point + step) - scores(point - step)).sum(axis=1) / 2e-3 for step in steps]
    )
    by_site = scores(point).reshape(2, 6, 2).sum(axis=2)
    # So few sites get the jackknife, in which a site's leverage is its share of the intercept's information.
    information = (scores(point - steps[0]) - scores(point + steps[0]))[0].reshape(6, 2).sum(axis=1)
    factors = 5 / 6 / (1 - information / information.sum())
    moves = (bread @ by_site)[0] - by_site[0] * (factors - 1) / (information.sum() / 2e-3)
    assert fit.se["Intercept"] == pytest.approx(np.sqrt(6 * moves.var(ddof=1)), rel=1e-3)


def schools(seed):
    """Five classes of four in each of 40 schools. `size` is a school's, and does nothing."""
    rng, classes = np.random.default_rng(seed), np.repeat(np.arange(200), 4)
    size, quality = rng.normal(size=(2, 40))[:, classes // 5]
    y = 8 + quality + 0.4 * rng.normal(size=200)[classes] + rng.normal(size=800)
    return pd.DataFrame({"y": y, "size": size, "class": classes, "school": classes // 5})


def test_clusters_of_groups_adjust_the_ranking_by_the_design_effect_of_the_term():
    data = schools(4)
    formulas = ["y ~ (1 | `class`)", "y ~ size + (1 | `class`)"]
    result = ics.continuous(formulas, data, cluster="school")
    # The design is balanced, so the slope is that of the schools' means, or of the classes'.
    variances = []
    for unit in ("school", "class"):
        means = data.groupby(unit).mean()
        x = means["size"] - means["size"].mean()
        residuals = means["y"] - means["y"].mean() - x * (x @ means["y"]) / (x @ x)
        spread = np.sum((x * residuals) ** 2) if unit == "school" else np.mean(residuals**2) * (x @ x)
        variances.append(spread / (x @ x) ** 2)
    # Corrections for 40 clusters add up to a third.
    assert 1 < result.verdict.inflation / (variances[0] / variances[1]) < 1.35
    assert result.best.terms == () and result.table["aic"].idxmin() == formulas[1]
    assert "adjusted" not in ics.continuous(formulas, data).table
    # Rao and Scott's test of the term all but equals that of a regression on the schools' means.
    means = data.groupby("school").mean()
    expected = stats.linregress(means["size"], means["y"]).pvalue
    assert result.versus(*formulas).p_value == pytest.approx(expected, abs=0.06)
    assert ics.continuous(formulas, data).versus(*formulas).p_value < expected / 10


def test_the_groups_log_likelihoods_add_up_to_the_fit_on_the_scale_of_the_response():
    data = schools(1).assign(w=np.arange(800) % 3 + 1)
    result = ics.severity(
        ["y ~ 1", "y ~ (1 | `class`)"], data, weights="w", cluster="school", families="lognormal"
    )
    assert result.best.estimate.group_logliks().sum() == pytest.approx(result.best.loglik, abs=1e-4)
    assert result.verdict.inflation > 1


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("(1 | one)", {}, "one group only"),
        ("(1 | row)", {}, "a group for every row"),
        ("C(a) + (1 | a)", {}, "already give each group of a its own intercept"),
        ("x:C(a) + (x | a)", {}, "its own slope of x"),
        ("(1 | a) + (x | a)", {}, "Intercept twice"),
        ("(1 | a) + (1 | twin)", {}, "into the same groups"),
        ("(odd | a)", {}, "constant within the groups"),
        ("(one | a)", {}, "one is constant"),
        ("(0 | a)", {}, "needs an intercept or terms"),
        ("(poly(x, 20) | a)", {}, "Too many random effects"),
        ("x", {"dispersion": "(1 | a)"}, "act on the location"),
        ("(1 | a)", {"sampling_weights": "one"}, "sampling_weights"),
        ("(1 | a)", {"cluster": "b"}, "lies within one cluster"),
        ("(1 | a) + (1 | b)", {"errors": "robust"}, "one grouping factor"),
        ("(1 | a)", {"criterion": "tic"}, "TIC is not available"),
    ],
)
def test_what_cannot_be_fitted_is_refused(terms, options, message):
    data = DATA.assign(one=1, row=DATA.index, twin=DATA["a"] + 1, odd=DATA["a"] % 2)
    with pytest.raises(ics.InputError, match=message):
        ics.continuous(f"y ~ {terms}", data, families=["normal"], **options)


def test_a_partitioned_table_is_refused():
    import dask.dataframe as dd

    with pytest.raises(ics.InputError, match="random effects is not available on a partitioned table"):
        ics.counts("count ~ (1 | a)", dd.from_pandas(DATA, npartitions=2))


def test_a_family_without_one_smooth_location_fails_with_its_reason():
    result = ics.categorical(
        "f ~ x + (1 | a)", DATA, order=list("uvw"), families=["multinomial", "ordered_logit"]
    )
    assert result.best.name == "ordered_logit"
    assert "no single location" in result["multinomial"].reason
