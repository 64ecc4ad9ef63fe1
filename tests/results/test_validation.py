"""The errors of a validation follow the design of the new rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import icselect as ics


def pupils(seed):
    rng = np.random.default_rng(seed)
    school = np.repeat(np.arange(30), 10)
    rows = pd.DataFrame({"x": rng.normal(size=300), "school": school, "w": rng.lognormal(size=300)})
    return rows.assign(y=rng.poisson(np.exp(1 + 0.2 * rows.x + rng.normal(0, 0.5, 30)[school])))


@pytest.mark.parametrize(
    "design",
    [{"cluster": "school"}, {"sampling_weights": "w"}, {"cluster": "school", "sampling_weights": "w"}],
)
def test_the_error_of_the_ratio_is_the_designs(design):
    result, later = ics.counts("y ~ x", pupils(1), families=["poisson"], **design), pupils(2)
    weights = later.w if "sampling_weights" in design else np.ones(300)
    units = later.school if "cluster" in design else np.arange(300)
    expected = np.asarray(result.best.predict(later))
    mean = sm.OLS(weights * (later.y - expected), np.ones(300)).fit(
        cov_type="cluster", cov_kwds={"groups": units}
    )
    assert result.validate(later)["se"].item() == pytest.approx(300 * mean.bse.item() / (weights @ expected))


def test_new_rows_need_no_clusters_and_one_cluster_gives_no_error():
    result, later = ics.counts("y ~ x", pupils(1), families=["poisson"], cluster="school"), pupils(2)
    expected = np.asarray(result.best.predict(later))
    alone = result.validate(later.drop(columns="school"))["se"].item()
    assert alone == pytest.approx(np.linalg.norm(later.y - expected) / expected.sum())
    assert result.validate(later, by="school")["se"].isna().all()


def test_values_of_both_signs_have_no_ratio():
    rows = pupils(1)
    result = ics.continuous("x ~ y", rows, families=["normal"])
    assert np.isnan(result.validate(rows)["ratio"].item()) and "A/E" not in str(result)


def policies(seed):
    """A claim is about as likely in a week as in a year, so exposure alone would sort the rates."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"x": rng.normal(size=1500), "years": rng.uniform(0.02, 1, 1500)})
    claims = (rng.random(1500) < 1 / (1 + np.exp(-0.5 * rows.x))) * (1 + rng.poisson(rows.years))
    return rows.assign(claims=claims, cost=claims * rng.gamma(2, np.exp(0.2 * rows.x)))


@pytest.mark.parametrize(
    ("entry", "formula", "options"),
    [
        (ics.semicontinuous, "cost ~ x", {"exposure": "years", "families": "hurdle_gamma"}),
        (
            ics.semicontinuous,
            "cost ~ x",
            {"exposure": "years", "families": "hurdle_gamma", "zero": "x + years"},
        ),
        (ics.counts, "claims ~ x", {"exposure": "years", "families": "hurdle_poisson", "zero": "same"}),
        (ics.counts, "claims ~ x + offset(log(years))", {"families": "hurdle_poisson", "zero": "same"}),
    ],
)
def test_exposure_earns_no_gini_and_no_lift(entry, formula, options):
    result, later = entry(formula, policies(1), **options), policies(2).sort_values("x")
    actual = later[formula.split()[0]]
    lorenz = [np.r_[0, np.cumsum(own) / own.sum()] for own in (actual, later.years)]
    assert result.validate(later)["gini"].item() == pytest.approx(1 - 2 * np.trapezoid(*lorenz))
    lowest = (later.years.cumsum() - later.years / 2) < later.years.sum() / 10
    lift = result.findings["lift"].frame()
    assert lift["actual"].iloc[0] == pytest.approx(actual[lowest].sum() / later.years[lowest].sum())


def test_a_model_does_not_vouch_for_its_own_order_through_censored_rows():
    rows = policies(1).assign(time=lambda own: own.years.clip(upper=0.3), ended=lambda own: own.years < 0.3)
    result = ics.severity("time ~ x", rows, event="ended", families="weibull")
    assert np.isnan(result.validate(rows)["gini"].item()) and "lift" not in result.findings
