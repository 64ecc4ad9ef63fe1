"""Sandwich errors, survey designs and small samples, against statsmodels, R's survey and plain NumPy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import icselect as ics
from icselect import InputError, NotComparable

NORMAL = {"families": ["normal"]}


def sample(groups=120, size=5, seed=0):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), size)
    x, z = rng.normal(size=len(g)), rng.normal(size=groups)[g]
    y = 0.5 * x + rng.normal(size=groups)[g] + rng.normal(size=len(g)) * (0.3 + np.abs(x))
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": g, "h": g % 6, "w": rng.lognormal(size=len(g))})


def errors(fit):
    return fit.coefficients["se"].to_numpy()


def test_a_normal_regression_has_the_errors_and_intervals_of_least_squares():
    data = sample(6, 4)
    fit, ols = ics.continuous("y ~ x + z", data, **NORMAL).best, smf.ols("y ~ x + z", data).fit()
    assert_allclose(fit.coefficients[["low", "high"]], ols.conf_int(), rtol=1e-5)
    assert (fit.error_df, fit.robust) == (21, False) and fit.loglik == pytest.approx(ols.llf)
    scale = next(row for row in fit.estimates if row.name == "scale")
    assert_allclose([scale.low, scale.high], np.sqrt(ols.ssr / stats.chi2.ppf([0.975, 0.025], 21)), rtol=1e-5)


def test_a_small_lognormal_regression_keeps_its_errors_and_has_nearly_the_exact_intervals():
    data = sample(5, 3).assign(loss=lambda own: np.exp(own.y))
    fit, ols = (
        ics.severity("loss ~ x + z", data, families=["lognormal"]).best,
        smf.ols("y ~ x + z", data).fit(),
    )
    table = fit.coefficients
    assert_allclose(table["se"], ols.bse * np.sqrt(12 / 15), rtol=1e-5)
    assert_allclose(table["high"] - table["estimate"], ols.conf_int()[1] - ols.params, rtol=0.01)


def test_robust_errors_by_row_are_hc3():
    data = sample()
    fit = ics.continuous("y ~ x + z", data, errors="robust", **NORMAL).best
    assert_allclose(errors(fit), smf.ols("y ~ x + z", data).fit(cov_type="HC3").bse, rtol=1e-5)


def test_model_errors_can_be_asked_for_under_a_design():
    data = sample()
    fit = ics.continuous("y ~ x + z", data, cluster="g", errors="model", **NORMAL).best
    assert_allclose(errors(fit), smf.ols("y ~ x + z", data).fit().bse, rtol=1e-5)


def test_few_clusters_get_the_jackknife():
    data = sample(9, 8)
    fit = ics.continuous("y ~ z", data, cluster="g", **NORMAL).best
    left_out = np.array([smf.ols("y ~ z", data[data.g != g]).fit().params for g in range(9)])
    assert_allclose(errors(fit), np.sqrt(8 * left_out.var(axis=0)), rtol=1e-5)


def test_a_coefficient_that_rests_on_few_clusters_has_few_degrees_of_freedom():
    data = sample(40).assign(treated=lambda own: 1.0 * (own.g < 4))
    table = ics.continuous("y ~ treated", data, cluster="g", **NORMAL).best.coefficients
    shares = np.repeat([1 / 4**2, 1 / 36**2], [4, 36])
    for name, df in (("Intercept", 35), ("treated", shares.sum() ** 2 / (shares @ shares) - 1)):
        row = table.loc[name]
        assert row["high"] - row["estimate"] == pytest.approx(stats.t.ppf(0.975, df) * row["se"], rel=1e-5)
        assert row["p_value"] == pytest.approx(2 * stats.t.sf(abs(row["estimate"]) / row["se"], df), rel=1e-4)


def linearised(data, units):
    """Binder's variance of weighted least squares. A stratum's only unit is centred on the overall mean."""
    x = np.column_stack([np.ones(len(data)), data.x])
    bread = np.linalg.inv(x.T @ (x * data.w.to_numpy()[:, None]))
    residuals = data.y - x @ bread @ x.T @ (data.w * data.y)
    totals = pd.DataFrame(x * (data.w * residuals).to_numpy()[:, None]).groupby([data.h, units]).sum()
    meat = 0
    for _, own in totals.groupby(level=0):
        centred = (own - (own.mean() if len(own) > 1 else totals.mean())).to_numpy()
        meat += centred.T @ centred * len(own) / max(len(own) - 1, 1)
    return np.sqrt(np.diag(bread @ meat @ bread))


@pytest.mark.parametrize("clustered", [True, False])
def test_strata_and_weights_give_the_linearised_errors(clustered):
    data = sample()
    data.loc[data.g == 7, "h"] = 99
    data["unit"] = data.g // 6  # numbered afresh in each stratum
    design = {"sampling_weights": "w", "strata": "h", "cluster": "unit" if clustered else None}
    result = ics.continuous("y ~ x", data, **design, **NORMAL)
    assert_allclose(errors(result.best), linearised(data, data.g if clustered else data.index), rtol=1e-5)
    assert result.best.error_df == (120 if clustered else 600) - 7
    assert ("only one sampling unit" in " ".join(str(result).split())) == clustered


def test_many_weighted_rows_give_the_linearised_errors():
    data = sample(500).assign(h=0)
    fit = ics.continuous("y ~ x", data, sampling_weights="w", **NORMAL).best
    assert_allclose(errors(fit), linearised(data, data.index), rtol=1e-5)


def test_the_scale_of_sampling_weights_changes_nothing():
    data, formulas = sample(), ["y ~ x", "y ~ x + z"]
    first, second = (ics.continuous(formulas, data, sampling_weights=data.w * c) for c in (1, 1e9))
    assert first.n == len(data) == len(first.best.simulate()) == len(first.best.residuals())
    assert_allclose(first.table.select_dtypes(float), second.table.select_dtypes(float), rtol=1e-7)


def test_a_level_with_one_cluster_does_not_get_an_error_of_zero():
    data = sample(30)
    model, robust = (
        ics.continuous("y ~ x + C(g)", data, cluster="g", errors=kind, **NORMAL).best.se["C(g)[T.5]"]
        for kind in ("model", "robust")
    )
    assert robust > model / 2


def test_fits_under_other_weights_are_not_comparable():
    data = sample()
    fits = [ics.continuous("y ~ x", data, sampling_weights=w, **NORMAL).best for w in (None, "w", data.w**2)]
    for pair in (fits[:2], fits[1:]):
        with pytest.raises(NotComparable, match="weight"):
            ics.compare(pair)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sampling_weights": "x"}, "is negative"),
        ({"weights": "w"}, "frequencies.*`sampling_weights`.*precision"),
        ({"weights": "g", "sampling_weights": "w"}, "`sampling_weights` alone"),
        ({"cluster": np.zeros(600)}, "one value only"),
        ({"cluster": "h", "strata": "g"}, "only one sampling unit in each"),
        ({"errors": "hc3"}, "robust"),
    ],
)
def test_a_design_that_makes_no_sense_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        ics.continuous("y ~ z", sample(), **options)


def test_nhanes_has_the_errors_of_the_survey_package(reference):
    design = {"sampling_weights": "WTMEC2YR", "strata": "SDMVSTRA", "cluster": "SDMVPSU"}
    smaller = "HI_CHOL ~ agecat + RIAGENDR"
    result = ics.binary([smaller, smaller + " + factor(race)"], reference / "data/nhanes.csv.gz", **design)
    assert result.best.name == smaller and result.table["aic"].idxmin() != smaller
    assert_allclose(
        [result.best.coef["RIAGENDR"], result.best.se["RIAGENDR"]], [0.205616, 0.086324], atol=1e-6
    )


def test_us_crime_is_a_normal_regression_with_t_and_f(reference):
    data = reference / "data/uscrime_logs.csv"
    fit = ics.continuous("y ~ .", data).best
    slopes = fit.coefficients.drop("Intercept")
    assert fit.family == "normal" and (slopes["low"] * slopes["high"] > 0).sum() == 5
    assert_allclose(slopes.loc["GDP", ["low", "high"]], [-0.1505, 1.4819], atol=5e-5)
    result = ics.continuous({"full": "y ~ .", "few": "y ~ M + Ed + Po1 + NW + U2 + Ineq + Prob"}, data)
    assert result.versus("full", "few").p_value == pytest.approx(0.2902, abs=5e-5)


@pytest.mark.parametrize("family", ["ordered_cloglog", "multinomial", "burr"])
def test_an_intercept_that_trades_off_against_other_parameters_gives_no_false_leverage(family):
    """The reference is the jackknife itself. The first category is rare, and the Burr's shapes are vague."""
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": rng.normal(size=320), "g": np.arange(320) % 40})
    latent = 0.5 * data.x + rng.logistic(size=320)
    if family == "burr":
        data["y"], entry, options = np.exp(latent), ics.severity, {}
    else:
        data["y"], entry, options = np.digitize(latent, [-3.3, 0, 1]), ics.categorical, {"order": range(4)}

    def fitted(rows, **more):
        return entry("y ~ x", rows, families=[family], **options, **more).best

    without = [fitted(data[data.g != g]).coefficients["estimate"] for g in range(40)]
    jackknife = np.sqrt(39 * np.var(without, axis=0))
    assert_allclose(errors(fitted(data, cluster="g")), jackknife, rtol=0.2)
    # Rows and clusters give two estimates of one variance, so they agree less closely.
    assert_allclose(errors(fitted(data, errors="robust")), jackknife, rtol=0.3)
