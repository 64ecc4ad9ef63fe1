"""statsmodels' ordered, multinomial, beta and Tweedie fits rank beside ours."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from statsmodels.discrete.discrete_model import MNLogit
from statsmodels.genmod.families import Tweedie
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

import icselect as ics

GRADES = ["low", "mid", "high"]


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x, years = rng.normal(size=300), rng.uniform(0.2, 2, 300)
    codes = np.digitize(x + rng.logistic(size=300), [-1, 1])
    columns = {
        "grade": pd.Categorical.from_codes(codes, GRADES, ordered=True),
        "score": 2 * codes + 1,
        "share": rng.beta(5 * expit(x), 5 * expit(-x)),
        "cost": rng.gamma(rng.poisson(years * np.exp(0.3 * x)), 100),
    }
    return pd.DataFrame({"x": x, "years": years, **columns})


def assert_one_fit(theirs, ours):
    table = ics.compare({"theirs": theirs, "ours": ours}).table
    assert table.loc["theirs", "k"] == table.loc["ours", "k"]
    assert table.loc["theirs", "loglik"] == pytest.approx(table.loc["ours", "loglik"], abs=1e-3)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_ordered_models(rows, link):
    ours = ics.categorical("grade ~ x", rows)[f"ordered_{link}"]
    for model in (
        OrderedModel(rows["grade"], rows[["x"]], distr=link),
        OrderedModel.from_formula("grade ~ x", rows, distr=link),
    ):
        assert_one_fit(model.fit(method="bfgs", disp=0), ours)


def test_multinomials_on_labels_and_on_numbers(rows):
    by_label = MNLogit(rows["grade"].astype(str), rows[["x"]].assign(const=1.0)).fit(disp=0)
    assert_one_fit(by_label, ics.categorical("grade ~ x", rows)["multinomial"])
    assert_one_fit(smf.mnlogit("score ~ x", rows).fit(disp=0), ics.categorical("score ~ x", rows).best)


@pytest.mark.parametrize("terms", [None, "years"])
def test_beta_regression(rows, terms):
    theirs = BetaModel.from_formula("share ~ x", rows, exog_precision_formula=terms).fit(disp=0)
    assert_one_fit(theirs, ics.proportions("share ~ x", rows, dispersion=terms)["beta"])


def test_a_tweedie_of_totals_or_of_weighted_rates(rows):
    options, family = {"families": ["tweedie"], "fixed": {"tweedie": {"power": 1.4}}}, Tweedie(var_power=1.4)
    assert_one_fit(
        smf.glm("cost ~ x", rows, family=family).fit(), ics.semicontinuous("cost ~ x", rows, **options).best
    )
    rates = smf.glm("I(cost / years) ~ x", rows, family=family, var_weights=rows["years"]).fit()
    assert_one_fit(rates, ics.semicontinuous("cost ~ x", rows, exposure="years", **options).best)
