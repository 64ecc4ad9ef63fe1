"""Lifetimes with late entry: R's risk sets, a fair start for the curves, and a lifetime's words."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import icselect as ics


def residents():
    """Whole ages, so that entries tie with deaths. The first two men die before any other enters."""
    rng = np.random.default_rng(5)
    entry, life = rng.integers(66, 85, 500), np.ceil(86 * rng.weibull(9, 500))
    rows = pd.DataFrame({"entry": entry, "age": np.minimum(life, entry + 10), "died": life <= entry + 10})
    rows = rows.assign(sex=rng.choice(["m", "w"], 500)).query("age > entry")
    first = pd.DataFrame({"entry": [60, 61], "age": [63, 64], "died": True, "sex": "m"})
    return pd.concat([first, rows], ignore_index=True)


ROWS = residents()
FORMULA = "Surv(entry, age, died) ~ sex"


def product_limit(rows, start=0, ties_at_risk=False):
    deaths = rows.age[rows.died & (rows.age > start)].value_counts().sort_index()
    entered = rows.entry.le if ties_at_risk else rows.entry.lt
    return (1 - deaths / [(entered(age) & (rows.age >= age)).sum() for age in deaths.index]).cumprod()


def test_three_arguments_of_surv_are_a_late_entry():
    fit = ics.severity("Surv(entry / 10, age / 10, died) ~ 1", ROWS, families="exponential").best
    deaths, exposure = ROWS.died.sum(), (ROWS.age - ROWS.entry).sum() / 10
    assert fit.loglik == pytest.approx(deaths * np.log(deaths / exposure) - deaths)
    assert ics.severity(FORMULA, ROWS, families="weibull", where="entry>65").n == len(ROWS) - 2
    with pytest.raises(ics.InputError, match="before its entry"):
        ics.severity("Surv(age, entry, died) ~ 1", ROWS)


@pytest.mark.parametrize(
    ("formula", "options", "ties_at_risk"),
    [
        ("Surv(entry, age, died)", {}, False),
        ("Surv(age, died)", {"deductible": "entry"}, False),
        ("age", {"deductible": "entry", "event": "died"}, False),
        ("age", {"deductible": "entry", "censored": "open"}, True),
    ],
)
def test_a_life_is_at_risk_after_its_entry_and_a_loss_at_its_deductible(formula, options, ties_at_risk):
    rows = ROWS[2:].assign(open=~ROWS.died)
    curve = product_limit(rows, ties_at_risk=ties_at_risk).loc[:84]
    area = np.diff([0, *curve.index, 85]) @ [1, *curve]
    table = ics.severity(formula, rows, families="weibull", **options).quantities(limited=85)
    assert table.loc["observed", "limited_85"] == pytest.approx(area)


def test_curves_start_where_enough_are_at_risk():
    men = ROWS[ROWS.sex == "m"]
    assert product_limit(men).loc[64] == 0
    start = next(age for age in range(66, 85) if ((men.entry <= age) & (men.age > age)).sum() >= 10)
    result = ics.severity(FORMULA, ROWS, families="weibull")
    figure = result.plot("survival", "sex")
    assert f"conditional on lasting beyond {start}," in figure.caption
    lines = figure.axes[0].lines
    for sex, steps, model in zip("mw", lines[::2], lines[1::2], strict=True):
        assert_allclose(steps.get_ydata()[1:-1], product_limit(ROWS[ROWS.sex == sex], start))
        scale = np.exp(result.best.coef["Intercept"] + (sex == "w") * result.best.coef["sex[T.w]"])
        fitted = stats.weibull_min(*list(result.best.params.values())[:1], scale=scale)
        assert_allclose(model.get_ydata(), fitted.sf(model.get_xdata()) / fitted.sf(start), rtol=1e-6)
    alone = ics.severity("Surv(entry, age, died)", men, families="weibull")
    assert f"values above {start}. Below that, too few" in alone.plot("survival").caption
    assert alone.plot("mean_excess").axes[0].lines[0].get_xdata().min() > start


def test_curves_are_whole_where_enough_enter_at_once():
    result = ics.severity(
        FORMULA, ROWS.assign(entry=np.where(ROWS.index % 2, ROWS.entry, 0)), families="weibull"
    )
    assert "conditional" not in result.plot("survival", "sex").caption


def test_lifetimes_are_not_called_losses():
    result = ics.severity(FORMULA, ROWS, families=["weibull", "lognormal"])
    result.quantities(var=0.5, limited=90, interval=0.95)
    text = str(result)
    assert "Quantities per lifetime above 60" in text
    assert not [word for word in ("loss", "ground-up", "cost", "deductible", "claim") if word in text]


def test_the_methods_state_what_surv_allows_for():
    lives = {"entry": [0, 1, 1, 2, 0, 3], "exit": [4, 3, 7, 9, 2, 5], "died": [1, 0, 1, 1, 0, 1]}
    result = ics.severity("Surv(entry, exit, died) ~ 1", lives, families="exponential")
    assert "The likelihood allowed for censoring and left truncation." in result.methods
