"""`cbind` and `Surv` as responses, and R's names for families."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import icselect as ics

DOSES = pd.DataFrame(
    {"dead": [1, 4, 9, 13, 18, 0], "alive": [19, 16, 11, 7, 2, 0], "dose": [0, 1, 2, 3, 4, 5]}
)
TIMES = pd.DataFrame({"t": [5.0, 8, 12, 3, 20, 7, 9], "d": [1, 0, 1, 1, 0, 1, np.nan], "g": list("aaabbbb")})


@pytest.mark.parametrize(
    "formula",
    ["cbind(dead, alive) ~ dose", "cbind(dead, alive) ~ . - n", "cbind(n - alive, n - dead) ~ dose"],
)
def test_cbind_gives_successes_and_failures(formula):
    data, used = DOSES.assign(n=DOSES.dead + DOSES.alive), DOSES[:5]
    expected = sm.GLM(used[["dead", "alive"]], sm.add_constant(used.dose), sm.families.Binomial()).fit()
    result = ics.binary(formula, data, families="binomial")
    assert (result.best.name, result.n, result.best.loglik) == ("logit", 100, pytest.approx(expected.llf))
    assert result.best.predict({"dose": [1, 3]}) == pytest.approx(expected.fittedvalues[[1, 3]].tolist())
    assert "trials" not in result.provenance["call"]["text"]
    assert (
        len(ics.compare([result.best, ics.binary("dead ~ 1", data, trials="n", families="probit").best])) == 2
    )


@pytest.mark.parametrize(
    ("left", "unit"),
    [
        ("Surv(t, d)", 1),
        ("Surv(t, d + 1 == 2)", 1),
        ("survival::Surv(event=d, time=t, type='right')", 1),
        ("Surv(t / 10, d)", 10),
    ],
)
def test_surv_censors_the_rows_without_an_event(left, unit):
    fit = ics.severity(f"{left} ~ g", TIMES, families="exponential").best
    means = np.array([25, 30]) / 2 / unit  # the time at risk for each event
    assert (fit.n, fit.loglik) == (6, pytest.approx(-2 * (np.log(means) + 1).sum()))
    assert fit.predict({"g": ["a", "b"]}) == pytest.approx(means)


def test_a_dot_leaves_out_the_event():
    assert list(ics.severity("Surv(t, d) ~ .", TIMES, families="exponential").best.coef) == [
        "Intercept",
        "g[T.b]",
    ]


@pytest.mark.parametrize(
    ("outcome", "formula", "options", "message"),
    [
        (ics.severity, "Surv(t, d + 1) ~ g", {}, "status == 2"),
        (ics.severity, "Surv(t, g) ~ 1", {}, "status == 'b'"),
        (ics.continuous, "Surv(dose, t, d) ~ 1", {}, "takes late entry"),
        (ics.severity, "Surv(t, d, type='left') ~ 1", {}, "`upper`"),
        (ics.severity, "Surv(t, d) ~ 1", {"censored": "d"}, "gives `censored` already"),
        (ics.severity, "Surv(t, d) ~ 1", {"where": "d=1"}, "selects rows by the response"),
        (ics.counts, "Surv(t, d) ~ 1", {}, "`severity`"),
        (ics.counts, "cbind(dead, alive) ~ 1", {}, "`trials`"),
        (ics.binary, "cbind(dead, alive) ~ 1", {"trials": 20}, "gives `trials` already"),
        (ics.binary, "cbind(dead, alive) ~ 1", {"where": "alive>5"}, "selects rows by the response"),
        (ics.binary, "cbind(dead, alive - 3) ~ 1", {}, "negative|exceeds"),
        (ics.binary, "dead + alive ~ 1", {}, r"cbind\(dead, alive\)"),
        (ics.counts, "dead", {"families": "quasipoisson"}, "negbin1"),
        (ics.binary, "d", {"families": "binomial(link='probit')"}, "logit, probit or cloglog"),
        (ics.severity, "t", {"families": "gaussian"}, "'normal', which belongs to another outcome"),
    ],
)
def test_other_forms_get_our_spelling(outcome, formula, options, message):
    with pytest.raises(ics.InputError, match=message):
        outcome(formula, TIMES.join(DOSES), **options)


def test_responses_with_different_events_are_not_comparable():
    with pytest.raises(ics.NotComparable, match="different responses"):
        ics.severity(["Surv(t, d) ~ 1", "t ~ g"], TIMES)


@pytest.mark.parametrize(
    ("outcome", "theirs", "ours"),
    [
        (ics.continuous, "gaussian", "normal"),
        (ics.continuous, "inverse.gaussian", "inverse_gaussian"),
        (ics.counts, "nbinom2", "negbin"),
        (ics.counts, "nbinom1", "negbin1"),
        (ics.counts, "Negative Binomial", "negbin"),
        (ics.counts, "binomial", "binomial"),
        (ics.severity, "lnorm", "lognormal"),
    ],
)
def test_families_go_by_their_names_in_r_too(outcome, theirs, ours):
    assert list(outcome("t", TIMES, families=theirs)) == [ours]
    assert ics.family(theirs).name == ours


def test_parameters_are_fixed_under_either_name():
    fit = ics.severity("t", TIMES, families="lnorm", fixed={"lnorm": {"sigma": 1}}).best
    assert (fit.k, fit.params["mu"]) == (1, pytest.approx(np.log(TIMES.t).mean()))
