"""Expected values are statsmodels' own where it is right, and otherwise SciPy's densities."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from scipy import optimize, special, stats
from statsmodels.base import _penalties as penalties
from statsmodels.discrete.truncated_model import (
    HurdleCountModel,
    TruncatedLFNegativeBinomialP,
    TruncatedLFPoisson,
)
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.regression.mixed_linear_model import MixedLMParams

import icselect as ics

families, links = sm.families, sm.families.links
LONG = {"disp": 0, "maxiter": 500}


def near(value, tolerance=1e-5):
    return pytest.approx(value, abs=tolerance)


def best_over_dispersion(loglik):
    return -optimize.minimize_scalar(lambda log: -loglik(np.exp(log)), (-2, 0), tol=1e-10).fun


def test_least_squares_counts_the_variance(data, beside):
    theirs = smf.ols("y ~ x + g", data).fit()
    ours = ics.continuous("y ~ x + g", data, families="normal")
    fit = beside(theirs, ours)
    assert fit.aic == near(theirs.aic + 2)
    assert fit.fingerprint == ours.best.fingerprint
    assert fit.coef == pytest.approx(dict(theirs.params))
    assert "k counts the variance" in fit.summary()
    assert "same distribution" in str(ics.compare([theirs, ours]))


@pytest.mark.parametrize("named", [True, False])
def test_arrays_vouch_for_their_covariates_only_by_name(data, beside, named):
    x = sm.add_constant(data[["x", "z"]])
    fit = beside(
        sm.OLS(data.y, x if named else x.to_numpy()).fit(),
        ics.continuous("y ~ x + z", data, families="normal"),
    )
    assert set(fit.fingerprint.covariates) == ({"x", "z"} if named else set())
    assert any("on trust" in caution for caution in fit.cautions) != named


@pytest.mark.parametrize(
    ("response", "slope"),
    [
        ("np.log(y)", lambda y: 1 / y),
        ("np.log(data.y)", lambda y: 1 / y),
        ("np.log(data['y'] + 0.5)", lambda y: 1 / (y + 0.5)),
        ("np.log10(y + 2)", lambda y: 1 / ((y + 2) * np.log(10))),
        ("np.sqrt(Q('y'))", lambda y: 0.5 / np.sqrt(y)),
        ("I(y / 1000)", lambda y: 0 * y + 1e-3),
        ("standardize(y)", lambda y: 0 * y + 1 / y.std(ddof=0)),
        ("special.boxcox(y, 0.3)", lambda y: y**-0.7),
    ],
)
def test_a_transformed_response_is_brought_back(data, response, slope):
    data.loc[[3, 50], "x"] = np.nan
    data.index = np.arange(len(data))[::-1] // 2  # labels that repeat
    theirs = smf.ols(f"{response} ~ x", data).fit()
    result = ics.compare({"theirs": theirs, "ours": ics.continuous("y ~ x", data, families="normal")})
    assert result["theirs"].loglik == near(theirs.llf + np.log(slope(data.y)[data.x.notna()]).sum())
    assert "Jacobian" in str(result)


def test_formulas_read_by_formulaic(data, beside, monkeypatch):
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", "formulaic")
    data.loc[4, "x"] = np.nan
    ours = ics.continuous("log(y) ~ x + g", data, families="normal")
    fit = beside(smf.ols("log(y) ~ x + g", data, eval_env=-1).fit(), ours)
    assert (set(fit.terms), fit.fingerprint) == ({"x", "g"}, ours.best.fingerprint)


def test_aliased_columns_leave_k(data, beside):
    data["twice"] = 2 * data.x
    fit = beside(smf.ols("y ~ x + twice", data).fit(), ics.continuous("y ~ x", data, families="normal"))
    assert (fit.k, fit.notes[0]) == (3, "k leaves out twice, aliased with other columns")
    theirs = smf.glm("claims ~ x + twice", data, family=families.Poisson()).fit()
    assert beside(theirs, ics.counts("claims ~ x", data, families="poisson")).k == 2


def test_weighted_least_squares_has_precisions(data, adapted):
    weights = np.where(data.index < 5, 0, data.w)
    theirs, kept = smf.wls("y ~ x", data, weights=weights).fit(), weights > 0
    sd = np.sqrt(theirs.ssr / kept.sum() / weights[kept])
    fit = adapted(theirs)
    assert (fit.loglik, fit.k, fit.n) == (near(stats.norm.logpdf(theirs.resid[kept], 0, sd).sum()), 3, 235)


def test_generalised_least_squares(data, adapted):
    sigma = 0.3 ** np.abs(np.subtract.outer(data.index.to_numpy(), data.index.to_numpy()))
    theirs = sm.GLS(data.y, sm.add_constant(data.x), sigma=sigma).fit()
    expected = stats.multivariate_normal.logpdf(theirs.resid, cov=sigma * theirs.ssr / len(data))
    assert adapted(theirs).loglik == near(expected)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("family", "name"), [(families.Gaussian(), "normal"), (families.Gamma(links.Log()), "gamma")]
)
def test_a_dispersed_glm_is_our_own_fit(data, beside, family, name, weights):
    theirs = smf.glm("y ~ x + g", data, family=family, freq_weights=data.get(weights)).fit()
    beside(theirs, ics.continuous("y ~ x + g", data, families=name, weights=weights))


def test_var_weights_are_averages(data, beside):
    theirs = smf.glm("y ~ x", data, family=families.Gamma(links.Log()), var_weights=data.w).fit()
    assert beside(theirs, ics.severity("y ~ x", data, families="gamma", mean_of="w")).n == len(data)


@pytest.mark.parametrize(
    ("family", "density"),
    [
        (
            families.Gamma(links.Power(0.5), check_link=False),
            lambda y, mu, phi: stats.gamma.logpdf(y, 1 / phi, scale=mu * phi),
        ),
        (families.Gaussian(links.Log()), lambda y, mu, phi: stats.norm.logpdf(y, mu, phi)),
        (
            families.InverseGaussian(links.Log()),
            lambda y, mu, phi: stats.invgauss.logpdf(y, mu * phi, scale=1 / phi),
        ),
    ],
)
def test_a_plug_in_dispersion_gives_way_to_the_maximum(data, adapted, family, density):
    theirs = smf.glm("y ~ x", data, family=family).fit()
    fit = adapted(theirs)
    assert fit.k == 3
    assert fit.loglik == near(best_over_dispersion(lambda phi: density(data.y, theirs.mu, phi).sum()))


def test_a_fixed_scale_is_not_counted(data, beside):
    theirs = smf.glm("y ~ x", data, family=families.Gamma(links.Log())).fit(scale=1.0)
    beside(theirs, ics.severity("y ~ x", data, families="exponential"))


def test_a_tweedie_with_zeros_is_ranked_among_its_like_only(data):
    data["cost"] = data.y * data.claims
    theirs = smf.glm("cost ~ x", data, family=families.Tweedie(var_power=1.5)).fit()
    y, mu, counts = data.cost.to_numpy(), np.asarray(theirs.mu), np.arange(1, 80)[:, None]

    def compound(phi):  # at a power of 1.5, a Poisson number of exponential amounts
        rate, scale = 2 * np.sqrt(mu) / phi, phi * np.sqrt(mu) / 2
        terms = stats.poisson.logpmf(counts, rate) + stats.gamma.logpdf(y, counts, scale=scale)
        return np.where(y == 0, -rate, special.logsumexp(terms, axis=0)).sum()

    other = smf.glm("cost ~ 1", data, family=families.Tweedie(var_power=1.5)).fit()
    assert ics.compare([theirs, other]).best.loglik == near(best_over_dispersion(compound))
    with pytest.raises(ics.NotComparable, match="point masses"):
        ics.compare([theirs, smf.ols("cost ~ x", data).fit()])


def test_poisson_with_exposure_offset_and_weights(data, beside):
    options = {"exposure": data.years, "offset": 0.1 * data.z, "freq_weights": data.w}
    theirs = smf.glm("claims ~ x", data, family=families.Poisson(), **options).fit()
    ours = ics.counts("claims ~ x + offset(0.1 * z)", data, families="poisson", exposure="years", weights="w")
    fit = beside(theirs, ours)
    assert (fit.loglik, fit.n) == (near(theirs.llf), data.w.sum())


@pytest.mark.parametrize("kind", ["var_weights", "freq_weights"])
def test_weighted_rates_and_shares_are_totals(data, beside, kind):
    rates = smf.glm("I(claims / years) ~ x", data, family=families.Poisson(), **{kind: data.years}).fit()
    fit = beside(rates, ics.counts("claims ~ x", data, families="poisson", exposure="years"))
    assert fit.loglik == near(stats.poisson.logpmf(data.claims, rates.mu * data.years).sum())
    shares = smf.glm("I(hits / trials) ~ x", data, family=families.Binomial(), **{kind: data.trials}).fit()
    fit = beside(shares, ics.binary("hits ~ x", data, families="logit", trials="trials"))
    assert fit.loglik == near(stats.binom.logpmf(data.hits, data.trials, shares.mu).sum())


@pytest.mark.parametrize("link", ["Logit", "Probit", "CLogLog"])
def test_successes_and_failures(data, beside, link):
    family = families.Binomial(getattr(links, link)())
    theirs = smf.glm("hits + I(trials - hits) ~ x", data, family=family).fit()
    fit = beside(theirs, ics.binary("hits ~ x", data, families=link.lower(), trials="trials"))
    assert (fit.loglik, fit.n) == (near(theirs.llf), data.trials.sum())


@pytest.mark.parametrize("labels", [(False, True), ("no", "yes"), ("stayed", "left")])
def test_either_label_may_be_our_success(data, beside, labels):
    data["label"] = np.array(labels)[data.hit]
    theirs = smf.glm("label ~ x", data, family=families.Binomial()).fit()
    fit = beside(theirs, ics.binary("label ~ x", data, families="logit", success=min(labels)))
    reverse = ics.compare([theirs, ics.binary("hit ~ x", data, families="logit")])
    assert reverse.table.loglik.tolist() == [near(theirs.llf)] * 2
    assert f"statsmodels took {str(min(labels))!r} as the success" in fit.notes


def test_a_glm_alpha_is_counted_where_it_is_an_estimate(data, beside, adapted):
    def fitted(alpha):
        return smf.glm("claims ~ x", data, family=families.NegativeBinomial(alpha=alpha)).fit()

    beside(fitted(1.0), ics.counts("claims ~ x", data, families="geometric"))
    beside(fitted(0.61234), ics.counts("claims ~ x", data, families="negbin"))
    fixed = adapted(fitted(1 / 3))
    assert (fixed.k, fixed.loglik) == (2, near(fitted(1 / 3).llf))


@pytest.mark.parametrize(
    ("model", "options", "family"),
    [
        (sm.Poisson, {}, "poisson"),
        (sm.NegativeBinomial, {}, "negbin"),
        (sm.NegativeBinomial, {"loglike_method": "nb1"}, "negbin1"),
        (sm.NegativeBinomial, {"loglike_method": "geometric"}, "geometric"),
        (sm.NegativeBinomialP, {"p": 1}, "negbin1"),
        (sm.GeneralizedPoisson, {}, "generalized_poisson"),
    ],
)
def test_count_models(data, beside, model, options, family):
    theirs = model.from_formula("claims ~ x + g", data, exposure=data.years, **options).fit(**LONG)
    fit = beside(theirs, ics.counts("claims ~ x + g", data, families=family, exposure="years"))
    assert (fit.family, fit.loglik) == (family, near(theirs.llf))


@pytest.mark.parametrize(
    ("model", "family"), [(sm.ZeroInflatedPoisson, "poisson"), (sm.ZeroInflatedNegativeBinomialP, "negbin")]
)
def test_zero_inflation(data, beside, model, family):
    x, z = sm.add_constant(data[["x"]]), sm.add_constant(data[["z"]])
    theirs = model(data.inflated, x, exog_infl=z, exposure=data.years).fit(**LONG)
    ours = ics.counts("inflated ~ x", data, families=f"zero_inflated_{family}", zero="z", exposure="years")
    fit = beside(theirs, ours)
    assert fit.loglik == near(theirs.llf)
    assert (set(fit.fingerprint.covariates), list(fit.coef)) == ({"x", "z"}, ["Intercept", "x"])


@pytest.mark.parametrize(
    ("model", "family"), [(TruncatedLFPoisson, "poisson"), (TruncatedLFNegativeBinomialP, "negbin")]
)
def test_truncation_drops_the_zeros(data, beside, model, family):
    theirs, positive = model.from_formula("claims ~ x + g", data).fit(**LONG), data[data.claims > 0]
    fit = beside(theirs, ics.counts("claims ~ x + g", positive, families=family, zero_truncated=True))
    assert fit.loglik == near(theirs.llf)
    with pytest.raises(ics.NotComparable, match="truncation differs"):
        ics.compare([theirs, smf.poisson("claims ~ x", positive).fit(disp=0)])


def test_a_hurdle_without_covariates_is_ours(data, beside):
    theirs = HurdleCountModel.from_formula("inflated ~ 1", data, dist="negbin").fit(**LONG)
    beside(theirs, ics.counts("inflated", data, families="hurdle_negbin"))


@pytest.mark.parametrize(
    ("make", "k"),
    [
        (lambda d: smf.logit("hit ~ x", d, offset=d.z), 2),
        (lambda d: smf.probit("hit ~ x + g", d), 4),
        (lambda d: smf.glm("hit ~ x", d, family=families.Binomial(links.Cauchy())), 2),
        (lambda d: smf.glm("claims ~ g", d, family=families.Poisson(links.Sqrt())), 3),
        (lambda d: sm.GeneralizedPoisson.from_formula("claims ~ x", d, p=2), 3),
        (lambda d: sm.ZeroInflatedPoisson.from_formula("inflated ~ x", d, inflation="probit"), 3),
        (lambda d: TruncatedLFPoisson.from_formula("claims ~ x", d, truncation=1), 2),
        (lambda d: HurdleCountModel.from_formula("inflated ~ x", d), 4),
        (lambda d: HurdleCountModel.from_formula("inflated ~ x", d, dist="negbin"), 5),
        (lambda d: smf.mnlogit("w ~ x + z", d), 6),
        (lambda d: OrderedModel(d.w, d[["x", "z"]], distr="logit"), 4),
    ],
)
def test_other_likelihoods_keep_their_value(data, adapted, make, k):
    model = make(data)
    theirs = model.fit(**LONG, **({"method": "bfgs"} if isinstance(model, OrderedModel) else {}))
    fit = adapted(theirs)
    assert (fit.loglik, fit.k, fit.n) == (near(theirs.llf), k, len(model.endog))


def test_constraints_leave_k(data, beside):
    ours = ics.counts("claims ~ x + offset(0.1 * z)", data, families="poisson", exposure="years")
    glm = smf.glm("claims ~ x + z", data, family=families.Poisson(), exposure=data.years)
    beside(glm.fit_constrained("z = 0.1"), ours)
    poisson = smf.poisson("claims ~ x + z", data, exposure=data.years)
    beside(poisson.fit_constrained("z = 0.1", disp=0), ours)


def test_rows_lost_to_missing_values_are_caught(data):
    data.loc[0, "x"], data.loc[1, "z"] = np.nan, np.nan
    with pytest.raises(ics.NotComparable, match=r"n is 239 for both.*Dropped 1 of 240 rows with a missing"):
        ics.compare([smf.ols("y ~ x", data).fit(), smf.ols("y ~ z", data).fit()])


def test_other_rows_with_the_same_response_are_caught_by_a_covariate(data):
    first, second = data.index[data.hit == 1][:2]
    fits = [smf.logit("hit ~ np.exp(x)", data.drop(row)).fit(disp=0) for row in (first, second)]
    with pytest.raises(ics.NotComparable, match="shared column 'x'"):
        ics.compare(fits)


def test_a_table_that_changed_after_the_fit(data, beside):
    ours = ics.continuous("y ~ x + g", data, families="normal")
    plain, logged = smf.ols("y ~ x + g", data).fit(), smf.ols("np.log(y) ~ x", data).fit()
    data["x"], data["y"] = data.x + 1, 2 * data.y
    beside(plain, ours)
    with pytest.raises(ics.NotComparable, match="no longer give"):
        ics.compare([logged])
    data.sort_values("z", inplace=True)
    assert "on trust" in beside(plain, ours).cautions[0]


def log(values):
    return np.log(values + 1)


def erased(fit):
    fit.remove_data()
    return fit


def poisson(data, formula="claims ~ x", **options):
    return smf.glm(formula, data, family=families.Poisson(), **options)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda d: poisson(d).fit(scale="X2"), "quasi"),
        (lambda d: poisson(d, "y ~ x").fit(), "quasi"),
        (lambda d: smf.poisson("y ~ x", d).fit(disp=0), "quasi"),
        (lambda d: smf.glm("I(hits / trials) ~ x", d, family=families.Binomial()).fit(), "quasi"),
        (lambda d: smf.glm("y ~ x", d, family=families.Tweedie(var_power=1.5, eql=True)).fit(), "quasi"),
        (lambda d: poisson(d, freq_weights=d.years).fit(), "pseudo-likelihood"),
        (lambda d: smf.gee("claims ~ x", "g", d, family=families.Poisson()).fit(), "GEE"),
        (lambda d: smf.ols("y ~ x", d).fit_regularized(alpha=0.1), "penalised"),
        (lambda d: smf.ols("y ~ x + z", d).fit_regularized(alpha=0.3, refit=True), "penalised"),
        (lambda d: poisson(d).fit_regularized(alpha=0.1, L1_wt=0), "penalised"),
        (lambda d: smf.logit("hit ~ x", d).fit_regularized(alpha=1, disp=0), "penalised"),
        (lambda d: smf.phreg("y ~ x", d).fit(), "partial"),
        (lambda d: smf.rlm("y ~ x", d).fit(), "no likelihood"),
        (lambda d: smf.quantreg("y ~ x", d).fit(), "no likelihood"),
        (lambda d: sm.tsa.AutoReg(d.y, 1).fit(), "AutoReg covers is not known"),
        (lambda d: smf.negativebinomial("claims ~ x", d).fit(maxiter=1, disp=0), "did not converge"),
        (lambda d: smf.poisson("claims ~ x", d).fit(method="bfgs", gtol=1, disp=0), "same model reaches"),
        (
            lambda d: smf.glm("y ~ x", d, family=families.Gaussian(links.Log())).fit(tol=1e9),
            "same model reaches",
        ),
        (lambda d: smf.glm("hit ~ I(hit * (z > 1))", d, family=families.Binomial()).fit(), "separates"),
        (lambda d: smf.glm("y ~ x", d, family=families.Gamma()).fit(), "means are negative"),
        (lambda d: smf.glm("claims ~ x", d, family=families.Gamma(links.Log())).fit(), "no density"),
        (lambda d: smf.ols("I(2 * x) ~ x", d).fit(), "unbounded"),
        (lambda d: smf.ols("np.tanh(y) ~ x", d).fit(), "not a known monotone"),
        (lambda d: smf.ols("I(y / years) ~ x", d).fit(), "not a known monotone"),
        (lambda d: smf.ols("log(y) ~ x", d).fit(), "function of your own"),
        (lambda d: smf.ols("np.sqrt(claims) ~ x", d).fit(), "Jacobian"),
        (lambda d: erased(smf.ols("y ~ x", d).fit()), "remove_data"),
    ],
)
def test_refusals_give_the_reason(data, make, reason):
    with pytest.raises(ics.NotComparable, match=reason):
        ics.compare([make(data)])


def test_a_density_is_not_ranked_against_a_mass(data):
    with pytest.raises(ics.NotComparable, match="probability mass"):
        ics.compare([smf.ols("claims ~ x", data).fit(), poisson(data).fit()])


def test_an_unfitted_model_is_bad_input(data):
    with pytest.raises(ics.InputError, match="not fitted"):
        ics.compare([smf.ols("y ~ x", data)])


@pytest.fixture
def panel():
    rng, group = np.random.default_rng(8), np.repeat(np.arange(20), 6)
    x, z = rng.normal(size=(2, 120))
    y = x + rng.normal(size=20)[group] + 0.7 * x * rng.normal(size=20)[group] + rng.normal(size=120)
    half = np.tile([0, 1], 60)
    return pd.DataFrame(
        {"y": y + rng.normal(size=40)[2 * group + half], "x": x, "z": z, "group": group, "half": half}
    )


def mixed(panel, formula="y ~ x", reml=False, **options):
    return smf.mixedlm(formula, panel, groups="group", **options).fit(reml=reml)


def test_a_mixed_model_is_its_marginal_likelihood(panel):
    theirs = mixed(panel)
    same = np.equal.outer(panel.group.to_numpy(), panel.group.to_numpy())
    covariance = theirs.cov_re.iloc[0, 0] * same + theirs.scale * np.eye(120)
    expected = stats.multivariate_normal.logpdf(panel.y, theirs.model.exog @ theirs.fe_params, covariance)
    fit = ics.compare([theirs, ics.continuous("y ~ x", panel, families="normal")])["statsmodels mixed"]
    assert (fit.loglik, fit.k, fit.n, fit.status) == (near(expected), 4, 120, "ok")


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize(
    ("options", "k"),
    [
        ({"re_formula": "~x"}, 6),
        ({"re_formula": "1", "vc_formula": {"half": "0 + C(half)"}}, 5),
        ({"vc_formula": {"half": "0 + C(half)"}}, 4),
    ],
)
def test_slopes_and_variance_components(panel, adapted, options, k, reml):
    theirs = mixed(panel, reml=reml, **options)
    fit = adapted(theirs)
    assert (fit.loglik, fit.k) == (near(theirs.llf, 1e-4), k)


def test_a_variance_of_zero_is_a_boundary(panel, adapted):
    panel["y"] -= panel.groupby("group").y.transform("mean")
    fit = adapted(smf.mixedlm("y ~ 1", panel, groups="group").fit(reml=False, method="powell"))
    assert (fit.status, fit.k, fit.loglik) == ("boundary", 3, near(smf.ols("y ~ 1", panel).fit().llf))


def test_reml_ranks_random_effects_only(panel, tmp_path):
    first, slopes = mixed(panel, "y ~ x + z", True), mixed(panel, "y ~ z + x", True, re_formula="~x")
    ics.compare([first, slopes]).save(tmp_path / "reml.json")
    assert ics.compare([tmp_path / "reml.json", first]).best.k == 7
    for other in (mixed(panel, "y ~ x + z"), ics.continuous("y ~ x + z", panel)):
        with pytest.raises(ics.NotComparable, match="REML"):
            ics.compare([tmp_path / "reml.json", other])
    for formula in ("y ~ x", "y ~ x + I(2 * z)", "I(2 * y) ~ x + z"):
        with pytest.raises(ics.NotComparable, match="same fixed effects"):
            ics.compare([first, mixed(panel, formula, True)])


def test_fitting_a_mixed_model_again_does_not_change_the_earlier_result(panel, adapted):
    model = smf.mixedlm("y ~ x", panel, groups="group")
    by_ml = model.fit(reml=False)
    model.fit(reml=True)
    assert adapted(by_ml).loglik == near(mixed(panel).llf)


def test_covariances_held_at_zero_leave_k(panel, adapted):
    model = smf.mixedlm("y ~ x", panel, groups="group", re_formula="~x")
    theirs = model.fit(reml=False, free=MixedLMParams.from_components(np.ones(2), np.eye(2)))
    fit = adapted(theirs)
    assert (fit.k, fit.aic) == (5, near(theirs.aic, 1e-3))


def test_a_mixed_model_short_of_its_maximum_or_penalised_is_refused(panel):
    model = smf.mixedlm("y ~ x", panel, groups="group", re_formula="~x")
    with pytest.raises(ics.NotComparable, match="same model reaches"):
        ics.compare([model.fit(reml=False, gtol=10)])
    with pytest.raises(ics.NotComparable, match="penalised"):
        ics.compare([model.fit(reml=False, cov_pen=penalties.PSD(0.1))])


def test_a_level_in_the_top_category_alone_separates_an_ordered_model(data):
    data["top"] = 1.0 * ((data.w == 3) & (data.z > 1))
    theirs = OrderedModel(data.w, data[["x", "top"]], distr="logit").fit(method="bfgs", **LONG)
    with pytest.raises(ics.NotComparable, match="top separates"):
        ics.compare([theirs])


def test_a_lasso_mixed_model_is_refused(data):
    with pytest.raises(ics.NotComparable, match="penalised"):
        ics.compare([smf.mixedlm("y ~ x", data, groups="trials").fit_regularized(alpha=1, maxit=2)])


@pytest.mark.parametrize("scales", [(1.0, None), (None, 1.0)])
def test_fits_of_one_model_each_keep_their_own_scale(data, adapted, scales):
    model = smf.glm("y ~ x", data)
    fits = {scale: model.fit(scale=scale) for scale in scales}
    residuals = smf.ols("y ~ x", data).fit().resid
    for scale, k, spread in ((1.0, 2, 1), (None, 3, residuals.std(ddof=0))):
        fit = adapted(fits[scale])
        assert (fit.k, fit.loglik) == (k, near(stats.norm.logpdf(residuals, scale=spread).sum()))
