import lifelines
import lifelines.datasets
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import icselect as ics
from icselect.adapters import from_lifelines
from icselect.adapters.maximum import Maximum


@pytest.fixture
def spells():
    rng, n = np.random.default_rng(4), 150
    x, entry = rng.normal(size=n), rng.choice([0, 0.5, 1.0], n)
    time = entry + 4 * np.exp(0.4 * x) * rng.weibull(1.4, n)
    columns = {"time": np.minimum(time, 8), "event": time < 8, "entry": entry, "w": rng.integers(1, 4, n)}
    return pd.DataFrame({**columns, "x": x, "g": rng.choice(["a", "b"], n)})


def ours(spells, formula, family, **options):
    options = {"censored": ~spells.event, "deductible": "entry", "weights": "w", **options}
    return ics.severity(formula, spells, families=family, **options)


def regression(spells, fitter=lifelines.WeibullAFTFitter, **options):
    return fitter().fit(spells, "time", "event", entry_col="entry", weights_col="w", **options)


@pytest.mark.parametrize(
    ("fitter", "family"),
    [
        (lifelines.ExponentialFitter, "exponential"),
        (lifelines.WeibullFitter, "weibull"),
        (lifelines.LogNormalFitter, "lognormal"),
        (lifelines.LogLogisticFitter, "loglogistic"),
        (lifelines.GeneralizedGammaFitter, "generalized_gamma"),
    ],
)
def test_entry_censoring_and_weights(spells, beside, fitter, family):
    theirs = fitter().fit(spells.time, spells.event, entry=spells.entry, weights=spells.w)
    fit = beside(theirs, ours(spells, "time", family))
    assert (fit.aic, fit.n) == (pytest.approx(theirs.AIC_, abs=1e-3), spells.w.sum())


def test_left_and_interval_censoring(spells, beside):
    small = spells.time < 2
    theirs = lifelines.WeibullFitter().fit_left_censoring(np.maximum(spells.time, 2), ~small)
    beside(theirs, ics.severity(spells.time * ~small, upper=np.maximum(spells.time, 2), families="weibull"))
    spells["low"], spells["high"] = (
        np.floor(spells.time),
        np.where(spells.event, np.ceil(spells.time), np.inf),
    )
    theirs = lifelines.LogNormalFitter().fit_interval_censoring(spells.low, spells.high)
    beside(theirs, ics.severity("low", spells, upper="high", families="lognormal"))
    theirs = lifelines.WeibullAFTFitter().fit_interval_censoring(spells, "low", "high", formula="x")
    beside((theirs, spells), ics.severity("low ~ x", spells, upper="high", families="weibull"))


def test_a_family_that_is_not_ours(spells, adapted):
    fit = adapted(lifelines.PiecewiseExponentialFitter([3]).fit(spells.time, spells.event))
    deaths = np.array([(spells.event & (spells.time <= 3)).sum(), (spells.event & (spells.time > 3)).sum()])
    exposure = np.array([np.minimum(spells.time, 3).sum(), np.maximum(spells.time - 3, 0).sum()])
    assert (fit.k, fit.loglik) == (2, pytest.approx(deaths @ (np.log(deaths / exposure) - 1), abs=1e-5))


@pytest.mark.parametrize(
    ("fitter", "family"),
    [
        (lifelines.WeibullAFTFitter, "weibull"),
        (lifelines.LogNormalAFTFitter, "lognormal"),
        (lifelines.LogLogisticAFTFitter, "loglogistic"),
    ],
)
def test_a_regression_is_checked_with_its_table_and_trusted_without(spells, beside, fitter, family):
    theirs = regression(spells, fitter, formula="x + g", ancillary="g")
    own = ours(spells, "time ~ x + g", family, dispersion="g")
    fit = beside((theirs, spells), own)
    assert (fit.fingerprint, fit.cautions) == (own.best.fingerprint, ())
    result = ics.compare({"theirs": theirs, "ours": own})
    assert result["theirs"].aic == pytest.approx(own.best.aic, abs=1e-3)
    assert "taken on trust" in str(result.verdict)


def test_a_regression_without_covariates_needs_no_table(spells, beside):
    assert not beside(regression(spells, formula="1"), ours(spells, "time", "weibull")).cautions


def test_a_cox_model_with_a_parametric_baseline_has_a_full_likelihood(spells, adapted):
    table = spells[["time", "event", "x"]]
    theirs = lifelines.CoxPHFitter(baseline_estimation_method="piecewise", breakpoints=[3]).fit(
        table, "time", "event"
    )
    fit = adapted((theirs, table))
    assert (fit.k, fit.loglik) == (3, pytest.approx(theirs.log_likelihood_, abs=1e-3))


def test_aliased_columns_leave_k(spells, adapted):
    spells["twice"] = 2 * spells.x
    theirs = regression(spells, formula="x + twice")
    assert adapted(theirs).k == adapted((theirs, spells)).k == 3


def test_separation_is_seen_with_or_without_the_table(spells):
    spells["spared"] = 1.0 * (~spells.event & (spells.x > 0))
    theirs = regression(spells, formula="x + spared")
    for entry in (theirs, (theirs, spells)):
        with pytest.raises(ics.NotComparable, match="spared separates"):
            ics.compare([entry])


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda d: lifelines.CoxPHFitter().fit(d, "time", "event", formula="x"), "partial"),
        (lambda d: lifelines.KaplanMeierFitter().fit(d.time), "nonparametric"),
        (lambda d: lifelines.WeibullAFTFitter(penalizer=0.1).fit(d, "time", formula="x"), "penalised"),
        (lambda d: lifelines.WeibullFitter().fit(d.time, weights=d.w / 2), "pseudo-likelihood"),
        (lambda d: lifelines.WeibullFitter().fit_left_censoring(d.time, d.event, entry=d.entry), "entry"),
        (lambda d: (regression(d, formula="x"), d[::-1]), "not the one"),
        (lambda d: (regression(d, formula="x", fit_options={"ftol": 0.5}), d), "same model reaches"),
    ],
)
def test_refusals_give_the_reason(spells, make, reason):
    with pytest.raises(ics.NotComparable, match=reason):
        ics.compare([make(spells)])


def test_ignoring_the_entry_makes_other_observations(spells):
    theirs = lifelines.WeibullFitter().fit(spells.time, spells.event, weights=spells.w)
    with pytest.raises(ics.NotComparable, match="truncation differs"):
        ics.compare([theirs, ours(spells, "time", "weibull")])


def test_an_unfitted_model_is_bad_input():
    with pytest.raises(ics.InputError, match="not fitted"):
        ics.compare([lifelines.WeibullFitter()])


def test_a_left_censored_regression(spells, beside):
    spells["seen"], spells["upper"] = spells.time > 2, np.maximum(spells.time, 2)
    spells["low"] = spells.time * spells.seen
    theirs = lifelines.LogNormalAFTFitter().fit_left_censoring(spells, "upper", "seen", formula="x + g")
    fit = beside((theirs, spells), ics.severity("low ~ x + g", spells, upper="upper", families="lognormal"))
    assert set(fit.terms) == {"x", "g"}


@pytest.fixture
def outlying(spells):
    """Unit intervals, of which one lies so far out that lifelines floors its probability."""
    bands = pd.DataFrame({"low": np.floor(spells.time) + 0.5, "x": spells.x})
    bands.loc[0, "low"] = 3000
    return bands.assign(high=bands.low + 1)


def test_a_floored_likelihood_is_never_ranked(outlying):
    for fitter in (lifelines.WeibullFitter(), lifelines.PiecewiseExponentialFitter([3])):
        with pytest.raises(ics.NotComparable, match="floors small probabilities"):
            ics.compare([fitter.fit_interval_censoring(outlying.low, outlying.high)])
    theirs = lifelines.WeibullAFTFitter().fit_interval_censoring(outlying, "low", "high")
    shape = np.exp(theirs.params_["rho_", "Intercept"])
    law = stats.weibull_min(
        shape, scale=np.exp(np.polyval(theirs.params_["lambda_"][["x", "Intercept"]], outlying.x))
    )
    low, high = law.logsf(outlying.low), law.logsf(outlying.high)
    true = np.sum(low + np.log(-np.expm1(high - low)))
    for entry in (theirs, (theirs, outlying)):
        with pytest.raises(ics.NotComparable, match=f"its estimates give {true:.3f}"):
            ics.compare([entry])


def test_a_regression_on_intervals_is_ranked_alone_where_no_floor_can_hide(outlying, adapted):
    bands = outlying[1:]
    theirs = lifelines.LogNormalAFTFitter().fit_interval_censoring(bands, "low", "high")
    assert adapted(theirs).loglik == pytest.approx(theirs.log_likelihood_)
    with pytest.raises(ics.NotComparable, match=r"Pass it as \(fitter, data\)"):
        ics.compare([theirs.fit_interval_censoring(bands, "low", "high", ancillary=True)])


def test_a_fit_that_beats_our_own_is_not_lowered_to_it(spells, adapted, monkeypatch):
    monkeypatch.setattr(from_lifelines, "refit", lambda family, rows: Maximum(-1e4))
    fit = adapted(lifelines.WeibullFitter().fit(spells.time))
    best = stats.weibull_min.logpdf(spells.time, *stats.weibull_min.fit(spells.time, floc=0)).sum()
    assert fit.loglik == pytest.approx(best, abs=1e-5)


def test_a_spline_of_two_knots_is_a_weibull(spells, adapted):
    data, terms = spells[["time", "event", "x"]], {"beta_": "x", "gamma0_": "1", "gamma1_": "1"}
    theirs = lifelines.CRCSplineFitter(2).fit(data, "time", "event", regressors=terms)
    weibull = lifelines.WeibullAFTFitter().fit(data, "time", "event")
    for entry in (theirs, (theirs, data)):
        assert (adapted(entry).k, adapted(entry).aic) == (3, pytest.approx(weibull.AIC_, abs=0.01))


def test_a_stratified_fit_is_ranked_only_alone(spells, adapted):
    data = spells[["time", "event", "x", "g"]]
    theirs = lifelines.CoxPHFitter(baseline_estimation_method="spline", n_baseline_knots=2)
    assert adapted(theirs.fit(data, "time", "event", strata="g")).aic == pytest.approx(theirs.AIC_)
    with pytest.raises(ics.NotComparable, match="stratified"):
        ics.compare([(theirs, data)])


@pytest.mark.filterwarnings("ignore")
def test_a_spline_whose_inner_knot_no_row_reaches_is_a_weibull():
    rossi = lifelines.datasets.load_rossi()[["week", "arrest", "age", "fin", "wexp"]]
    regressors = {"beta_": "age + fin", "gamma0_": "1", "gamma1_": "1", "gamma2_": "1"}
    spline = lifelines.CRCSplineFitter(3).fit(rossi, "week", "arrest", regressors=regressors)
    weibull = lifelines.WeibullAFTFitter().fit(rossi, "week", "arrest", formula="age + fin")
    fit = ics.compare([(spline, rossi)]).best
    assert (fit.k, fit.loglik) == (len(weibull.params_), pytest.approx(weibull.log_likelihood_, abs=0.01))
