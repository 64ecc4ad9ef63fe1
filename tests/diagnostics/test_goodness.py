import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

import icselect as ics
from icselect.simulation import samplers


def of(result, nboot=19, seed=0):
    return result.goodness_of_fit(nboot, seed).table.loc[result.best.name]


def test_residuals_of_exact_losses_allow_for_the_deductible():
    fit = ics.severity([600, 900, 1500], deductible=500, weights=[1, 2, 1], families=["exponential"]).best
    assert fit.residuals() == pytest.approx(stats.norm.ppf(stats.expon(500, 475).cdf([600, 900, 900, 1500])))


def test_residuals_keep_their_digits_far_in_both_tails():
    y = np.array([1e-30, *[1.0] * 2000, 1e6])
    residuals, theta = ics.severity(y, families=["exponential"]).best.residuals(), y.mean()
    assert float(mpmath.log(mpmath.ncdf(-residuals[-1]))) == pytest.approx(-1e6 / theta, rel=1e-7)
    assert float(mpmath.log(mpmath.ncdf(residuals[0]))) == pytest.approx(np.log(1e-30 / theta), rel=1e-7)


def test_a_loss_at_its_deductible_has_a_finite_residual_and_distance():
    result = ics.severity([500, 600, 900, 1500], deductible=500, families=["exponential"])
    assert -6 < result.best.residuals()[0] < stats.norm.ppf(1 / 5)
    assert np.isfinite(of(result)["statistic"]).all()


def test_residuals_are_normal_under_censoring_bands_and_counts():
    rng = np.random.default_rng(0)
    y, edges = rng.lognormal(7, 1, 6000), np.array([0, 500, 2000, 5000, np.inf])
    band, counts = np.searchsorted(edges, y), rng.poisson(2, 6000)
    above, positive = y[y > 700], counts[counts > 0]
    for result in (
        ics.severity(np.minimum(above, 1500), deductible=700, limit=1500, families=["lognormal"]),
        ics.severity(edges[:-1], upper=edges[1:], weights=np.bincount(band)[1:], families=["lognormal"]),
        ics.counts(
            np.minimum(positive, 3), censored=positive >= 3, zero_truncated=True, families=["poisson"]
        ),
        ics.binary(counts > 0, families=["probit"]),
    ):
        residuals = result.best.residuals(seed=1)
        assert len(residuals) == result.n
        assert stats.kstest(residuals, "norm").pvalue > 0.01


def test_a_falling_transformation_keeps_the_sign_of_a_residual():
    y = np.array([0.9, 1.0, 1.05, 1.1, 1.3])
    fit = ics.continuous("I(1 / y) ~ 1", {"y": y}, families=["normal"]).best
    assert fit.residuals() == pytest.approx(-stats.zscore(1 / y), abs=1e-5)


@pytest.mark.parametrize("weights", [None, np.arange(60) % 3 + 1])
def test_the_statistics_of_exact_values_are_the_classical_ones(weights):
    y = np.random.default_rng(0).gamma(1.5, 100, 60)
    each = y if weights is None else np.repeat(y, weights)
    u, n = np.sort(stats.expon(scale=each.mean()).cdf(each)), len(each)
    classes = int(min(2 * n**0.4, n / 5))
    expected = [
        stats.kstest(u, "uniform").statistic,
        -n - np.mean((2 * np.arange(n) + 1) * np.log(u * (1 - u[::-1]))),
        stats.cramervonmises(u, "uniform").statistic,
        stats.chisquare(np.histogram(u, classes, (0, 1))[0]).statistic,
    ]
    ours = of(ics.severity(y, weights=weights, families=["exponential"]))["statistic"]
    assert ours.tolist() == pytest.approx(expected, rel=1e-5)


def test_a_frequency_table_gets_pearsons_chi_square_and_its_tabulated_p_value():
    observed = np.array([5480, 3270, 1010, 200, 40])
    result = ics.counts(np.arange(5), weights=observed, censored=[0, 0, 0, 0, 1], families=["poisson"])
    cdf = stats.poisson(result.best.predict()[0]).cdf([-1, 0, 1, 2, 3, np.inf])
    pearson, ours = stats.chisquare(observed, 10_000 * np.diff(cdf), ddof=1), of(result, 4999)
    assert ours.loc["chi_square"].tolist() == pytest.approx(list(pearson), abs=0.02)
    empirical = np.append(0, np.cumsum(observed)) / 10_000
    assert ours.loc["ks", "statistic"] == pytest.approx(np.abs(empirical - cdf).max())

    def square(u):
        return 10_000 * (np.interp(u, cdf, empirical) - u) ** 2

    cvm = integrate.quad(square, 0, 1, points=cdf)[0]
    ad = integrate.quad(lambda u: square(u) / (u * (1 - u)), 0, 1, points=cdf)[0]
    assert ours.loc[["cvm", "ad"], "statistic"].tolist() == pytest.approx([cvm, ad], rel=1e-4)


def test_p_values_allow_for_estimated_parameters():
    y = np.random.default_rng(3).gamma(1.2, 100, 80)
    ours = of(ics.severity(y, families=["exponential"]), 4999)["p_value"]
    draws = np.random.default_rng(0).exponential(1, (5000, 80))
    distances = stats.kstest(
        draws / draws.mean(axis=1, keepdims=True), "expon", axis=1, method="asymp"
    ).statistic
    tabulated = stats.kstest(y / y.mean(), "expon")
    assert ours["ks"] == pytest.approx(np.mean(distances >= tabulated.statistic), abs=0.03)
    assert ours["ks"] < tabulated.pvalue - 0.1


def test_p_values_are_uniform_under_deductibles_and_limits():
    rng, found = np.random.default_rng(0), []
    for seed in range(80):
        deductible, limit = rng.choice([0, 500], 40), rng.choice([2000, np.inf], 40)
        y = np.minimum(deductible + rng.exponential(1000, 40), limit)
        result = ics.severity(y, deductible=deductible, limit=limit, families=["exponential"])
        found.append(result.goodness_of_fit(49, seed).models["exponential"].p_values)
    for test in ("ks", "ad", "cvm", "chi_square"):
        assert stats.kstest([each[test] for each in found], "uniform").pvalue > 0.005


def test_a_searched_model_is_fitted_again_with_its_own_terms():
    rng = np.random.default_rng(0)
    rows = dict(zip("yxz", rng.normal(size=(3, 25)), strict=True))
    searched = ics.continuous("y ~ x + z", rows, search="all", families=["normal"])
    name = next(name for name in searched if searched[name].terms == ("x",))
    direct = of(ics.continuous("y ~ x", rows, families=["normal"]), 199)
    assert searched.goodness_of_fit(199, models=name).table.to_numpy() == pytest.approx(
        direct.to_numpy(), rel=1e-4
    )


def test_a_sample_that_stands_for_the_data_gets_a_fit_of_its_own(monkeypatch):
    monkeypatch.setattr(samplers, "MOST_EXPANDED", 500)
    y = np.random.default_rng(0).exponential(100, 400)
    result = ics.severity(y, weights=1000, families=["exponential"])
    tests = result.goodness_of_fit(19, seed=2)
    sample = np.repeat(y, np.random.default_rng(2).binomial(np.full(400, 1000), 500 / 400_000))
    expected = stats.kstest(sample / sample.mean(), "expon").statistic
    assert tests.table.loc["exponential", "ks"]["statistic"] == pytest.approx(expected, rel=1e-5)
    assert f"sample of {len(sample)} of the 400,000" in " ".join(repr(tests).split())


def test_the_verdict_speaks_only_of_a_rejection():
    y = np.random.default_rng(0).lognormal(7, 1.5, 200)
    for family, rejected in (("exponential", True), ("lognormal", False)):
        result = ics.severity(y, families=[family])
        result.goodness_of_fit(199)
        assert (f"rejects {family}" in str(result.verdict)) == rejected
    with pytest.raises(ics.InputError, match="at least 19"):
        result.goodness_of_fit(5)
