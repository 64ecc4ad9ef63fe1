"""Rows that are selected by their response, and responses that are known only by a bound.

The exponential has closed forms under truncation. Other values are maxima of SciPy's densities.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import icselect as ics

rng = np.random.default_rng(4)
DATA = pd.DataFrame(
    {
        "loss": rng.exponential(1000, 400).round(2),
        "claims": rng.poisson(1.2, 400),
        "score": rng.normal(1, 1, 400),
        "hit": rng.integers(0, 2, 400),
        "open": rng.random(400) < 0.2,
        "excess": rng.choice([0.0, 800.0], 400),
    }
)


def mean_loss(data=DATA, first="loss", **options):
    return ics.severity(first, data, families="exponential", **options).best.params["theta"]


def best_of(loglik, low, high):
    found = optimize.minimize_scalar(lambda at: -loglik(at), bounds=(low, high), options={"xatol": 1e-9})
    return pytest.approx(found.x, rel=1e-5)


@pytest.mark.parametrize(
    "where", ["loss>500", "LOSS >= 500", ["loss>100", "loss>500"], ["loss>500", "loss!=0"]]
)
def test_losses_above_a_point_are_truncated_there(where):
    assert mean_loss(where=where) == pytest.approx(DATA.loss[DATA.loss > 500].mean() - 500)


def test_the_truncation_is_that_of_a_deductible_and_is_stated():
    selected = ics.severity("loss", DATA, where="loss>500", families="gamma")
    stated = ics.severity("loss", DATA[DATA.loss > 500], deductible=500, families="gamma")
    assert selected.best.fingerprint == stated.best.fingerprint
    assert "truncated below 500" in " ".join(selected.best.dataset.notes)


def test_amounts_given_as_an_array_are_recognised():
    assert mean_loss(first=DATA.loss, where="loss>500") == pytest.approx(
        DATA.loss[DATA.loss > 500].mean() - 500
    )


def test_losses_between_two_points():
    kept = DATA.loss[DATA.loss.between(200, 2500)]

    def loglik(theta):
        window = np.diff(stats.expon.cdf([200, 2500], scale=theta))[0]
        return np.sum(stats.expon.logpdf(kept, scale=theta) - np.log(window))

    assert mean_loss(where=["loss>200", "loss<=2500"]) == best_of(loglik, 100, 1e4)


def test_the_point_combines_with_deductibles_limits_payments_and_trend():
    listed = DATA[DATA.loss > DATA.excess].assign(paid=lambda d: 0.5 * (d.loss - d.excess))
    kept = listed[listed.loss > 500]
    excess = np.minimum(kept.loss, 3000) - np.maximum(kept.excess, 500)
    found = mean_loss(listed, where="loss>500", deductible="excess", limit=3000, trend=2)
    assert found == pytest.approx(2 * excess.sum() / (kept.loss < 3000).sum())
    payments = {"amounts": "payments", "deductible": "excess", "coinsurance": 0.5}
    found = mean_loss(listed, "paid", where="paid>100", **payments)
    assert found == pytest.approx(2 * (listed.paid[listed.paid > 100].mean() - 100))


@pytest.mark.parametrize("where", ["loss>0", "loss!=0"])
def test_leaving_out_zero_losses_is_harmless(where):
    data = DATA.assign(loss=DATA.loss.where(DATA.hit == 1, 0))
    positive = data.loss[data.loss > 0]
    assert mean_loss(data, where=where) == pytest.approx(positive.mean())
    expected = stats.lognorm.logpdf(positive, *stats.lognorm.fit(positive, floc=0)).sum()
    for formula, family in (("log(loss) ~ 1", "normal"), ("loss ~ 1", "lognormal")):
        assert ics.continuous(formula, data, where=where, families=family).best.loglik == pytest.approx(
            expected
        )


@pytest.mark.parametrize("where", ["claims>0", "claims>=1", "claims!=0"])
def test_positive_counts_are_zero_truncated(where):
    kept = DATA.claims[DATA.claims > 0]
    fit = ics.counts("claims", DATA, where=where, families="poisson").best
    rate = optimize.brentq(lambda rate: rate / -np.expm1(-rate) - kept.mean(), 0.1, 5)
    assert fit.loglik == pytest.approx(
        np.sum(stats.poisson.logpmf(kept, rate) - stats.poisson.logsf(0, rate))
    )


@pytest.mark.parametrize(
    ("outcome", "formula", "options"),
    [
        ("continuous", "score", {"where": "score>0"}),
        ("continuous", "log(loss) ~ 1", {"where": "loss<2000"}),
        ("counts", "claims", {"where": "claims>1"}),
        ("counts", "claims", {"where": "claims<4"}),
        ("counts", "claims", {"where": {"claims": [0, 1]}}),
        ("counts", "I(claims + hit) ~ 1", {"where": "claims>0"}),
        ("binary", "hit", {"where": "hit=1"}),
        ("binary", "claims", {"where": "claims>0", "trials": 9}),
        ("binary", "I(loss > 900) ~ 1", {"where": "loss>500"}),
        ("severity", "loss", {"where": f"loss!={DATA.loss[0]}"}),
        ("severity", "log(loss) ~ 1", {"where": "loss>500"}),
        ("severity", "loss", {"where": "open=false", "censored": "open"}),
        ("severity", "loss", {"where": "loss<2000", "censored": "open"}),
        ("severity", "excess", {"where": "excess>0", "upper": 1e4}),
        ("severity", "excess", {"where": "excess>0", "zeros": "below_deductible", "deductible": 100}),
        ("severity", "excess", {"where": "loss>1000", "upper": "loss"}),
    ],
)
def test_any_other_selection_by_the_response_is_refused(outcome, formula, options):
    with pytest.raises(ics.InputError, match=r"`where` .* selects rows by the response"):
        getattr(ics, outcome)(formula, DATA, **options)


@pytest.mark.parametrize("where", ["loss<5000", "loss<=3000", "loss>=3000"])
def test_a_limit_may_not_hide_which_side_of_the_point_a_loss_was(where):
    with pytest.raises(ics.InputError, match="`limit` is not above where `where`"):
        mean_loss(DATA.assign(loss=DATA.loss.clip(upper=3000)), where=where, limit=3000)


def test_what_removes_no_possible_response_is_allowed():
    assert ics.continuous("score", DATA, where="score>-99", families="normal").n == 400
    assert ics.counts(
        "n", {"n": [0, 2, -9, 1]}, where="n>=0", families="poisson"
    ).best.loglik == pytest.approx(stats.poisson.logpmf([0, 2, 1], 1).sum())
    assert mean_loss({"loss": ["10", "pending", "30"]}, where="loss!=pending") == pytest.approx(20)
    answers = {"y": ["yes", "no", "unsure", "yes"]}
    assert ics.binary("y", answers, where="y!=unsure", families="logit").best.coef == pytest.approx(
        {"Intercept": np.log(2)}
    )


@pytest.mark.parametrize("options", [{"by": "claims"}, {"by": ["hit", "open"], "censored": "open"}])
def test_segments_cannot_be_made_from_the_response(options):
    with pytest.raises(ics.InputError, match=r"`by` splits the rows by .* part of the response"):
        ics.counts("claims", DATA, **options)


def censored_mean(exact, below, above=()):
    def loglik(theta):
        law = stats.expon(scale=theta)
        return law.logpdf(exact).sum() + law.logcdf(below).sum() + law.logsf(above).sum()

    return best_of(loglik, 0.01, 100)


def test_an_empty_lower_bound_is_left_censoring():
    bands = {"low": [None, None, 1.5, 4, None, 2], "high": [0.8, 1, 1.5, 4, None, None]}
    assert mean_loss(bands, "low", upper="high") == censored_mean([1.5, 4], [0.8, 1], [2])
    assert ics.severity("low", bands, upper="high", families="exponential").n == 5


@pytest.mark.parametrize(
    "cells",
    [
        ("<0.8", "<= 1", "1.5", "4", ">2"),
        ("< 0,8", "≤1", "1,5", "4", "≥2"),
        ("<$0.80", "<$1", "$1.50", "$4", ">$2"),
    ],
)
def test_a_cell_may_state_its_bound(cells, tmp_path):
    (path := tmp_path / "levels.csv").write_text("loss;site\n" + "".join(f"{c};a\n" for c in cells), "utf-8")
    for data in (path, {"loss": list(cells)}):
        assert mean_loss(data) == censored_mean([1.5, 4], [0.8, 1], [2])


@pytest.mark.parametrize(
    ("outcome", "cells", "message"),
    [
        ("severity", ["1.5", "n.d.", "4"], "not detected"),
        ("severity", ["1.5", "BDL", "4"], "limit of detection"),
        ("counts", ["1", "-", "4"], "may mean zero"),
        ("counts", [1, "None", 4], "may mean zero"),
    ],
)
def test_a_sign_for_a_small_response_is_never_dropped_as_missing(outcome, cells, message):
    with pytest.raises(ics.InputError, match=message):
        getattr(ics, outcome)("y", {"y": cells})


def test_in_a_covariate_such_a_sign_is_a_missing_value():
    fit = ics.continuous("y ~ x", {"y": [0, 2, 9, 4, 6], "x": [1, 1, "-", 3, 3]}, families="normal").best
    assert fit.coef == pytest.approx({"Intercept": -1, "x": 2})
