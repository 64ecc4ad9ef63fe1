"""The severity families that are fitted on request, and averages of claims, against SciPy's optimisers."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import icselect as ics

ON_REQUEST = ["single_pareto", "gpd", "mixed_exponential_2", "mixed_lognormal_2", "lognormal_pareto"]


@np.errstate(all="ignore")
def highest(loglik, *starts, **options):
    runs = [optimize.minimize(lambda p: -loglik(*p), start, **options) for start in starts]
    best = min(runs, key=lambda run: np.nan_to_num(run.fun, nan=np.inf))
    return -best.fun, best.x


def test_single_pareto_starts_at_the_deductible():
    x, deductible = np.array([500, 900, 1500, 2600, 9000]), np.array([500, 500, 1000, 1000, 500])
    fit = ics.severity(x, deductible=deductible, families="single_pareto").best
    alpha = 5 / np.log(x / deductible).sum()
    assert (fit.status, fit.k, fit.params) == ("ok", 1, pytest.approx({"alpha": alpha, "theta": 500}))
    assert fit.loglik == pytest.approx(stats.pareto.logpdf(x, alpha, scale=deductible).sum())


def test_single_pareto_estimates_its_start_without_a_deductible():
    x = np.array([600, 900, 1500, 9000])
    fit = ics.severity(x, families="single_pareto").best
    assert (fit.status, fit.k) == ("boundary", 2)
    assert fit.params == pytest.approx({"alpha": 4 / np.log(x / 600).sum(), "theta": 600})


@pytest.mark.parametrize("xi", [-0.4, 0.0, 0.7])
@pytest.mark.parametrize("threshold", [0, 1000])
def test_gpd_with_limits_and_larger_deductibles(xi, threshold):
    x = threshold + stats.genpareto.rvs(xi, scale=300, size=300, random_state=1)
    x[0] = threshold or x[0]
    deductible, limit = np.where(np.arange(300) % 3 == 2, threshold + 100, threshold), threshold + 600
    x, deductible = x[x >= deductible], deductible[x >= deductible]

    def loglik(shape, log_sigma):
        law = stats.genpareto(shape, threshold, np.exp(log_sigma))
        return np.sum(np.where(x < limit, law.logpdf(x), law.logsf(limit)) - law.logsf(deductible))

    value, (shape, log_sigma) = highest(loglik, [0.1, 5.7])
    fit = ics.severity(x, deductible=deductible, limit=limit, families="gpd").best
    assert (fit.status, fit.k, fit.loglik) == ("ok", 2, pytest.approx(value, abs=1e-6))
    assert (fit.params["xi"], np.log(fit.params["sigma"])) == pytest.approx((shape, log_sigma), abs=1e-3)


def test_gpd_stops_at_the_uniform():
    fit = ics.severity([100, 200, 300, 400, 500], deductible=50, families="gpd").best
    assert (fit.status, fit.limit, fit.k) == ("boundary", "uniform", 2)
    assert fit.loglik == pytest.approx(-5 * np.log(450))


def test_gpd_stops_at_the_uniform_with_a_covariate():
    data = {"x": [150, 250, 350, 450, 550, 1050, 2050, 3050, 4050, 5050], "g": [0] * 5 + [1] * 5}
    fit = ics.severity("x ~ g", data, deductible=50, families="gpd").best
    assert (fit.limit, fit.loglik) == ("uniform", pytest.approx(-5 * np.log(500 * 5000), abs=1e-4))


def test_gpd_does_not_collapse_onto_its_threshold():
    fit = ics.severity([100] * 6 + [300, 400, 5000], deductible=100, families=["gpd", "exponential"])["gpd"]
    assert fit.status == "failed"
    assert "unbounded" in fit.reason


def test_mixed_exponential_is_sorted_and_has_standard_errors():
    rng = np.random.default_rng(2)
    x = rng.exponential(rng.choice([5000, 100, 80000], 900, p=[0.3, 0.6, 0.1]))
    x = x[x > 20]

    def loglik(theta_1, weight_1, theta_2, weight_2, theta_3):
        theta, weight = (
            np.exp([theta_1, theta_2, theta_3]),
            np.array([weight_1, weight_2, 1 - weight_1 - weight_2]),
        )
        return np.log(np.exp(-x[:, None] / theta) @ (weight / theta) / (weight @ np.exp(-20 / theta))).sum()

    value, best = highest(loglik, [4.6, 0.6, 8.5, 0.3, 11.3], method="Nelder-Mead", tol=1e-9)
    fit = ics.severity(x, deductible=20, families="mixed_exponential_3").best
    assert (fit.status, fit.k, fit.loglik) == ("ok", 5, pytest.approx(value, abs=1e-6))
    thetas, weights = np.exp(best[::2]), [best[1], best[3], 1 - best[1] - best[3]]
    assert list(fit.params.values()) == pytest.approx(np.c_[thetas, weights].ravel(), rel=1e-3)
    steps = 1e-4 * np.eye(5)
    hessian = [
        [sum(s * t * loglik(*(best + s * a + t * b)) for s in (1, -1) for t in (1, -1)) for a in steps]
        for b in steps
    ]
    se = np.sqrt(np.diag(np.linalg.inv(-np.array(hessian) / 4e-8)))
    assert (fit.se["weight_2"], fit.se["theta_3"]) == pytest.approx((se[3], se[4] * thetas[2]), rel=1e-2)


def test_a_mixture_ends_at_the_smaller_one():
    fit = ics.severity([100, 200, 300, 400, 500], families="mixed_exponential_3").best
    assert (fit.status, fit.limit, fit.k) == ("boundary", "exponential", 5)
    assert fit.loglik == pytest.approx(-5 * np.log(300) - 5)


def mixed_lognormal_loglik(y, floor):
    def loglik(mu_1, mu_2, log_sigma, angle, log_odds):
        mu, weight = np.array([mu_1, mu_2]), special.expit([log_odds, -log_odds])
        sigma = np.exp(log_sigma) * np.array([1, 20 ** np.sin(angle)])
        density = np.exp(-0.5 * ((y[:, None] - mu) / sigma) ** 2) @ (weight / sigma) / np.sqrt(2 * np.pi)
        return np.sum(np.log(density / (weight @ special.ndtr((mu - floor) / sigma))) - y)

    return loglik


@pytest.mark.parametrize("seed", range(3))
def test_mixed_lognormal_finds_the_highest_of_many_maxima(seed):
    rng = np.random.default_rng(seed)
    x = np.round(rng.lognormal(7, 1, 60), -2)
    y = np.log(x[x > 250])
    starts = [[y.mean(), centre, np.log(y.std()), -1.0, 2.0] for centre in np.unique(y)[::2]]
    fit = ics.severity(x[x > 250], deductible=250, families="mixed_lognormal_2").best
    assert fit.loglik >= highest(mixed_lognormal_loglik(y, np.log(250)), *starts)[0] - 1e-4
    p = fit.params
    angle = np.arcsin(np.clip(np.log(p["sigma_2"] / p["sigma_1"]) / np.log(20), -1, 1))
    at_ours = p["mu_1"], p["mu_2"], np.log(p["sigma_1"]), angle, special.logit(p["weight_1"])
    assert fit.loglik == pytest.approx(mixed_lognormal_loglik(y, np.log(250))(*at_ours), abs=1e-5)
    assert p["mu_1"] <= p["mu_2"]


def test_mixed_lognormal_cannot_collapse_onto_ties():
    x = np.append(np.random.default_rng(3).lognormal(7, 1, 80), [1000] * 20)
    fit = ics.severity(x, families="mixed_lognormal_2").best
    sigmas = sorted([fit.params["sigma_1"], fit.params["sigma_2"]])
    assert (fit.status, fit.k, sigmas[1] / sigmas[0]) == ("boundary", 5, pytest.approx(20))


@pytest.mark.parametrize("name", ["mixed_exponential_1", "mixed_exponential_9", "mixed_lognormal_5"])
def test_the_number_of_components_is_limited(name):
    with pytest.raises(ics.InputError, match="takes from 2 to"):
        ics.severity([1, 2, 3], families=name)


def test_lognormal_pareto():
    rng = np.random.default_rng(4)
    x = rng.lognormal(6, 0.5, 400) * (1 + rng.pareto(1.5, 400))

    def loglik(*logs):
        alpha, sigma, theta = np.exp(logs)
        body = stats.lognorm(sigma, scale=theta * np.exp(-alpha * sigma**2))
        odds = alpha / theta * body.cdf(theta) / body.pdf(theta)  # of the body, for a continuous density
        below = np.log(odds) + body.logpdf(x) - body.logcdf(theta)
        return np.sum(
            np.where(x <= theta, below, stats.pareto.logpdf(x, alpha, scale=theta)) - np.log1p(odds)
        )

    value, logs = highest(loglik, [0, 0, 6], [0.5, -0.5, 7.5])
    fit = ics.severity(x, families="lognormal_pareto").best
    assert (fit.status, fit.k, fit.loglik) == ("ok", 3, pytest.approx(value, abs=1e-6))
    assert list(fit.params.values()) == pytest.approx(np.exp(logs), rel=1e-3)


def test_lognormal_pareto_approaches_the_lognormal_under_dispersion():
    rng = np.random.default_rng(7)
    data = {"x": rng.gamma(3, 500, 200), "z": rng.normal(size=200)}
    far = ics.family("lognormal_pareto").fix(alpha=30)
    result = ics.severity("x", data, dispersion="z", families=["lognormal", "lognormal_pareto", far])
    assert result["lognormal_pareto"].limit == "lognormal"
    assert result["lognormal_pareto"].loglik == pytest.approx(result["lognormal"].loglik)
    assert result[far.name].loglik == pytest.approx(result["lognormal"].loglik, abs=1e-3)


def test_every_option_and_any_currency():
    rng = np.random.default_rng(5)
    z = rng.normal(size=150)
    x = 100 + np.exp(0.3 * z + np.where(rng.random(150) < 0.6, 5, 8) + 0.6 * rng.normal(size=150))
    banded = np.arange(150) % 5 == 0

    def logliks(unit):
        data = {
            "x": x * unit,
            "z": z,
            "upper": np.where(banded, 1.5, 1) * x * unit,
            "w": 1 + np.arange(150) % 2,
        }
        options = {"deductible": 100 * unit, "truncated_above": 1e6 * unit, "upper": "upper", "weights": "w"}
        result = ics.severity("x ~ z", data, families=ON_REQUEST, **options)
        return [result[name].loglik + data["w"][~banded].sum() * np.log(unit) for name in ON_REQUEST]

    assert logliks(1e-6) == pytest.approx(logliks(1e9), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "law"),
    [
        ("exponential", lambda m, theta, _: stats.gamma(m, scale=theta / m)),
        ("gamma", lambda m, theta, alpha: stats.gamma(m * alpha, scale=theta / m)),
        ("inverse_gaussian", lambda m, mu, ratio: stats.invgauss(ratio / m, scale=m * mu / ratio)),
    ],
)
def test_averages_of_claims(name, law):
    rng = np.random.default_rng(6)
    m = rng.integers(1, 40, 120)
    x = rng.gamma(2 * m, 500 / m)
    m, x = m[x > 700], x[x > 700]

    def loglik(*logs):
        average = law(m, *np.exp(logs))
        return np.sum(average.logpdf(x) - average.logsf(700))

    result = ics.severity(x, mean_of=m, deductible=700)
    assert sorted(result) == ["exponential", "gamma", "inverse_gaussian"]
    assert (result[name].n, result[name].loglik) == (
        len(x),
        pytest.approx(highest(loglik, [6.8, 0])[0], abs=1e-6),
    )


def test_averages_are_refused_for_other_families():
    with pytest.raises(
        ics.InputError, match="`mean_of` works with exponential, gamma, inverse_gaussian only"
    ):
        ics.severity([1, 2, 3], mean_of=[2, 3, 4], families=["gamma", "lognormal"])
