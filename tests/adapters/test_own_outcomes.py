"""Our binary and continuous fits, and clustered standard errors, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, special

import icselect as ics


@pytest.mark.parametrize(
    ("outcome", "formula", "family", "model"),
    [
        (ics.continuous, "y ~ x + g", "normal", smf.ols),
        (ics.continuous, "np.log(y) ~ x + g", "normal", smf.ols),
        (ics.counts, "claims ~ x + g", "poisson", smf.poisson),
        (ics.counts, "claims ~ x + g", "negbin", smf.negativebinomial),
        (ics.binary, "hit ~ x + g", "logit", smf.logit),
        (ics.binary, "hit ~ x + g", "probit", smf.probit),
    ],
)
def test_clustered_errors_on_weighted_rows(data, outcome, formula, family, model):
    data["district"] = data.index % 17
    repeated = data.loc[data.index.repeat(data.w)]
    sandwich = {"groups": repeated.district.to_numpy(), "use_correction": False}
    theirs = model(formula, repeated).fit(cov_type="cluster", cov_kwds=sandwich, disp=0)
    result = outcome(formula, data, families=family, weights="w", cluster="district")
    names = list(result.best.coef)
    expected = theirs.bse[names].to_numpy() * np.sqrt(17 / 16)
    assert [result.best.se[name] for name in names] == pytest.approx(expected, rel=1e-4)
    assert result.best.loglik == pytest.approx(outcome(formula, repeated, families=family).best.loglik)
    assert result.best.robust


def test_clustered_errors_with_trials(data):
    data["district"] = data.index % 17
    sandwich = {"groups": data.district, "use_correction": False}
    model = smf.glm("hits + I(trials - hits) ~ x", data, family=sm.families.Binomial())
    theirs = model.fit(cov_type="cluster", cov_kwds=sandwich)
    fit = ics.binary("hits ~ x", data, trials="trials", cluster="district", families="logit").best
    assert fit.se["x"] == pytest.approx(theirs.bse["x"] * np.sqrt(17 / 16), rel=1e-5)


def test_transformations_are_ranked_on_one_scale(data):
    def at_power(power):
        fit = sm.OLS(special.boxcox(data.y, power), sm.add_constant(data.x)).fit()
        return fit.llf + (power - 1) * np.log(data.y).sum()

    best = -optimize.minimize_scalar(lambda power: -at_power(power), (0, 1)).fun
    expected = {"y": at_power(1), "I(y / 100)": at_power(1), "log(y)": at_power(0), "sqrt(y)": at_power(0.5)}
    result = ics.continuous(
        {side: f"{side} ~ x" for side in [*expected, "boxcox(y)"]}, data, families="normal"
    )
    assert dict(result.table.loglik) == pytest.approx({**expected, "boxcox(y)": best}, abs=1e-6)
    assert dict(result.table.k) == {**dict.fromkeys(expected, 3), "boxcox(y)": 4}
    assert "Jacobian" in str(result)


def test_the_order_of_the_rows_does_not_decide_which_label_is_the_success(data):
    data["fate"] = np.where(data.hit, "case", "control")
    theirs = smf.logit("hit ~ x", data).fit(disp=0)
    for ascending in (True, False):
        result = ics.binary("fate ~ x", data.sort_values("fate", ascending=ascending), families="logit")
        assert result.best.coef == pytest.approx(dict(theirs.params))
        assert "'case' counts as a success" in str(result)
    reverse = ics.binary("fate ~ x", data, families="logit", success="control").best
    assert reverse.coef == pytest.approx(dict(-theirs.params))


def test_formulas_crossed_with_links_share_their_rows(data):
    data.loc[:9, "z"] = np.nan
    formulas, models = (
        {"small": "hit ~ x", "large": "hit ~ x * z + g"},
        {"logit": smf.logit, "probit": smf.probit},
    )
    result = ics.binary(formulas, data, families=list(models))
    expected = {
        f"{link} ({name})": model(formula, data.dropna()).fit(disp=0).bic
        for link, model in models.items()
        for name, formula in formulas.items()
    }
    assert dict(result.table.bic) == pytest.approx(expected, abs=1e-6)
    assert "Dropped 10 of 240 rows" in str(result)
