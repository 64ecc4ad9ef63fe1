"""Small inputs that established tools get wrong, each through our own fit and through theirs."""

import lifelines
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

import icselect as ics

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels", "ignore:::lifelines", "ignore:::scipy")

A = pd.DataFrame({"x": range(1, 9), "y": [2, 3, 7, 5, 12, 9, 25, 31]})
B = pd.DataFrame({"y": [0, 1, 2, 3], "w": [60, 25, 10, 5]})
C = pd.DataFrame({"y": [120, 340, 560, 910, 1500, 2800, 5200, 9800, 24000, 88000]})
D = pd.DataFrame({"x": np.arange(16) / 8, "y": [0, 0, 0, 1, 0, 2, 0, 5, 0, 1, 9, 0, 3, 0, 14, 4]})
EXPOSED = pd.DataFrame({"y": [1, 0, 1, 2, 1], "years": [0.5, 1, 0.25, 1, 0.75]})
BANDS = pd.DataFrame({"low": [0, 100, 500, 2000], "high": [100, 500, 2000, np.inf], "w": [30, 40, 20, 10]})
NARROW = pd.DataFrame({"y": [1, 2, 2, 3, 2, 1, 3, 2]})
SEPARATED = pd.DataFrame({"y": [0, 0, 0, 2, 3, 1], "g": [1, 1, 1, 0, 0, 0]})
LIGHT = [100, 200, 300, 400, 500]
RIDGE = [1050, 1100, 1200, 1300, 1500, 2000, 4000, 60000]
POISSON, GAMMA = sm.families.Poisson(), sm.families.Gamma(sm.families.links.Log())


def negbin_by_glm():
    alpha = smf.negativebinomial("y ~ x", D).fit(disp=0).params["alpha"]
    return smf.glm("y ~ x", D, family=sm.families.NegativeBinomial(alpha=alpha)).fit()


# The right figures, our fit, and other libraries' fits of the same model.
CASES = {
    "variance left out of k": (
        {"aic": 52.714},
        lambda: ics.continuous("y ~ x", A, families="normal"),
        lambda: [
            smf.ols("y ~ x", A).fit(),
            smf.glm("y ~ x", A).fit(),
            sm.OLS(A.y, sm.add_constant(A.x)).fit(),
        ],
    ),
    "dispersion left out of k": (
        {"aic": 62.269},
        lambda: ics.counts("y ~ x", D, families="negbin"),
        lambda: [smf.negativebinomial("y ~ x", D).fit(disp=0), negbin_by_glm()],
    ),
    "a plug-in dispersion": (
        {"loglik": -17.35807, "k": 3},
        lambda: ics.continuous("y ~ x", A, families="gamma"),
        lambda: [smf.glm("y ~ x", A, family=GAMMA).fit(scale=scale) for scale in (None, "dev")],
    ),
    "n is rows, not weights": (
        {"bic": 217.685, "n": 100},
        lambda: ics.counts("y", B, weights="w", families="poisson"),
        lambda: [smf.glm("y ~ 1", B, family=POISSON, freq_weights=B.w).fit()],
    ),
    "n is bands, not claims": (
        {"loglik": -128.2207, "bic": 265.652},
        lambda: ics.severity("low", BANDS, upper="high", weights="w", families="lognormal"),
        lambda: [lifelines.LogNormalFitter().fit_interval_censoring(BANDS.low, BANDS.high, weights=BANDS.w)],
    ),
    "a log response": (
        {"aic": 40.774},
        lambda: ics.continuous("log(y) ~ x", A, families="normal"),
        lambda: [smf.ols("np.log(y) ~ x", A).fit(), smf.glm("np.log(y) ~ x", A).fit()],
    ),
    "exposure": (
        {"aic": 14.554, "n": 5},
        lambda: ics.counts("y", EXPOSED, exposure="years", families="poisson"),
        lambda: [
            smf.poisson("y ~ 1", EXPOSED, exposure=EXPOSED.years).fit(disp=0),
            smf.glm("y ~ 1", EXPOSED, family=POISSON, offset=np.log(EXPOSED.years)).fit(),
            smf.glm("I(y / years) ~ 1", EXPOSED, family=POISSON, var_weights=EXPOSED.years).fit(),
            smf.glm("I(y / years) ~ 1", EXPOSED, family=POISSON, freq_weights=EXPOSED.years).fit(),
        ],
    ),
    "fails until rescaled": (
        {"loglik": -100.5555},
        lambda: ics.severity("y", C, families="gamma"),
        lambda: [
            smf.glm("y ~ 1", C, family=GAMMA).fit(),
            (stats.gamma(*stats.gamma.fit(C.y, floc=0)), C.y, 2),
        ],
    ),
    "stops near its start": (
        {"loglik": -99.1984},
        lambda: ics.severity("y", C, families="pareto"),
        lambda: [(stats.lomax(*stats.lomax.fit(C.y, floc=0)), C.y, 2)],
    ),
    "no free location": (
        {"loglik": -99.8086},
        lambda: ics.severity("y", C, families="weibull"),
        lambda: [lifelines.WeibullFitter().fit(C.y)],
    ),
    "theta without bound": (
        {"loglik": -11.2658, "status": "boundary", "limit": "poisson", "k": 2},
        lambda: ics.counts("y", NARROW, families="negbin"),
        lambda: [smf.negativebinomial("y ~ 1", NARROW).fit(disp=0)],
    ),
    "alpha without bound": (
        {"loglik": -33.5189, "status": "boundary", "limit": "exponential", "k": 2},
        lambda: ics.severity(LIGHT, families="pareto"),
        lambda: [(stats.lomax(*stats.lomax.fit(LIGHT, floc=0)), LIGHT, 2)],
    ),
    "a ridge under truncation": (
        {"loglik": -69.5516, "status": "boundary", "limit": "single_pareto"},
        lambda: ics.severity(RIDGE, deductible=1000, families="lognormal"),
        lambda: [lifelines.LogNormalFitter().fit(RIDGE, entry=[1000] * 8)],
    ),
    "a known deductible": (
        {"loglik": -3 * np.log(500) - 3},
        lambda: ics.severity([600, 900, 1500], deductible=500, families="exponential"),
        lambda: [lifelines.ExponentialFitter().fit([600, 900, 1500], entry=[500] * 3)],
    ),
}


@pytest.mark.parametrize(("right", "ours", "theirs"), CASES.values(), ids=CASES)
def test_every_route_gives_the_right_figures(right, ours, theirs):
    entries = [ours(), *theirs()]
    result = ics.compare(entries)
    assert len(result) == len(entries)
    for name in result:
        assert {figure: getattr(result[name], figure) for figure in right} == pytest.approx(right, abs=5e-4)


@pytest.mark.parametrize(
    "fit",
    [lambda formula, data: ics.continuous(formula, data, families="normal"), lambda *a: smf.ols(*a).fit()],
)
def test_a_log_response_beats_the_raw_one_by_the_right_margin_and_other_rows_are_refused(fit):
    verdict = ics.compare({"raw": fit("y ~ x", A), "log": fit("np.log(y) ~ x", A)}).verdict
    assert (verdict.model, verdict.margin) == ("log", pytest.approx(52.714 - 40.774, abs=1e-3))
    with pytest.raises(ics.NotComparable, match="although n is 7 for both"):
        ics.compare([fit("y ~ x", A[1:]), fit("y ~ x", A[:-1])])


def test_a_response_logged_beforehand_is_refused_beside_the_raw_one():
    x = sm.add_constant(A.x)
    with pytest.raises(ics.NotComparable, match="response values"):
        ics.compare([sm.OLS(np.log(A.y), x).fit(), sm.OLS(A.y, x).fit()])


def test_a_free_location_is_no_winner():
    with pytest.raises(ics.NotComparable, match="unbounded"):
        ics.compare([(stats.weibull_min(*stats.weibull_min.fit(C.y)), C.y, 3)])


def test_separation_is_named():
    fit = ics.counts("y ~ g", SEPARATED, families="poisson").best
    assert (fit.status, fit.limit, fit.loglik) == ("boundary", "g", pytest.approx(-4.3260, abs=1e-4))
    theirs = smf.glm("y ~ g", SEPARATED, family=POISSON).fit()
    assert theirs.converged
    with pytest.raises(ics.NotComparable, match="g separates"):
        ics.compare([theirs])
