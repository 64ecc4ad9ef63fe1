import math

import pytest

import icselect as ics
from icselect.analyses.check import CheckDetails
from icselect.output.section import Section


def pair(n, gain, extra, **aim):
    simple = ics.Reported("simple", neg2loglik=200, k=1, n=n)
    larger = ics.Reported("larger", neg2loglik=200 - gain, k=1 + extra, n=n)
    return ics.compare([larger, simple], **aim)


@pytest.mark.parametrize(
    ("n", "gain", "extra", "delta_aic", "delta_bic", "by_aic", "by_bic"),
    [
        (40, 3.6, 1, -1.6, 0.089, "larger", "simple"),
        (100, 4, 1, -2, 0.605, "larger", "simple"),
        (80, 6, 1, -4, -1.618, "larger", "larger"),
        (50, 2.5, 1, -0.5, 1.412, "larger", "simple"),
        (20, 4, 2, 0, 1.991, "simple", "simple"),
        (120, 5, 1, -3, -0.213, "larger", "larger"),
        (30, 3.2, 1, -1.2, 0.201, "larger", "simple"),
    ],
)
def test_worked_comparisons(n, gain, extra, delta_aic, delta_bic, by_aic, by_bic):
    for objective, choice, delta in (("prediction", by_aic, delta_aic), ("parsimony", by_bic, delta_bic)):
        result = pair(n, gain, extra, objective=objective)
        verdict, trade = result.verdict, result.versus("larger", "simple")
        assert (trade.delta_aic, trade.delta_bic) == pytest.approx((delta_aic, delta_bic), abs=5e-4)
        assert verdict.model == result.best.name == result.table.index[0] == choice
        assert verdict.margin == pytest.approx(abs(delta), abs=5e-4)
        assert (verdict.close, verdict.tie, verdict.conflict) == (
            abs(delta) < 2,
            delta == 0,
            by_aic != by_bic,
        )
        assert ("disagrees" in str(verdict)) == verdict.conflict


def test_a_conflict_gives_the_gain_and_both_charges():
    text = str(pair(40, 3.6, 1).verdict)
    assert text.startswith("Objective: prediction (the default), for which AIC favours larger over")
    assert "AIC favours larger over simple by 1.6, which is close (weak evidence)." in text
    assert "BIC disagrees, favouring simple over larger by 0.089" in text
    assert "by 3.6, more than AIC charges (2) but less than BIC charges at n = 40 (3.69)." in text
    assert "taken on trust" in text
    assert text.endswith("it does not show that either fits.")


def test_a_stated_objective_is_not_called_the_default():
    assert "default" not in str(pair(40, 3.6, 1, objective="prediction").verdict)


def test_a_tie_goes_to_fewer_parameters_even_from_just_behind():
    verdict = pair(20, 4 + 5e-7, 2).verdict
    assert (verdict.model, verdict.margin, verdict.tie) == ("simple", 0, True)
    assert "goes to simple, which has fewer parameters" in str(verdict)


def test_a_tie_between_equals_goes_to_the_first_listed():
    verdict = ics.compare([ics.Reported(name, loglik=-9, k=2, n=30) for name in "ba"]).verdict
    assert (verdict.model, verdict.runner_up, verdict.tie) == ("b", "a", True)


def test_a_lone_candidate_has_no_margin():
    verdict = ics.compare([ics.Reported("only", loglik=-9, k=2, n=30)]).verdict
    assert (verdict.model, verdict.runner_up, verdict.margin, verdict.close) == ("only", None, None, False)
    assert "nothing to rank it against" in str(verdict)


def test_under_eight_observations_bic_is_the_laxer():
    verdict = pair(6, 1.9, 1).verdict
    assert (verdict.model, verdict.conflict) == ("simple", True)
    assert "more than BIC charges at n = 6 (1.79) but less than AIC charges (2)" in str(verdict)
    assert "BIC charges less for a parameter" in str(verdict)
    assert "charges less for a parameter" not in str(pair(8, 1.9, 1).verdict)


def test_parsimony_is_told_what_the_simpler_model_would_give_up():
    text = str(pair(80, 6, 1, objective="parsimony").verdict)
    assert (
        "BIC still favours a larger model: the best simpler one, simple, would give up 6 in -2 log L" in text
    )
    assert "charges only 4.38" in text
    assert "still favours" not in str(pair(80, 3, 1, objective="parsimony").verdict)


def test_aicc_is_mentioned_only_where_it_differs():
    # At n = 12 AICc charges 2 + 12/9 − 4/10 = 2.93 for the second parameter.
    assert "would choose simple instead" in str(pair(12, 2.8, 1).verdict)
    assert "AICc" not in str(pair(12, 3.0, 1).verdict)


def test_another_criterion_ranks_and_adds_its_columns():
    result = pair(100, 2.5, 1, criterion="hqic")
    assert result.best.name == "simple"
    assert result.table.loc["larger", "delta_hqic"] == pytest.approx(2 * math.log(math.log(100)) - 2.5)
    assert result.table["weight_hqic"].sum() == pytest.approx(1)
    assert "HQIC, asked for in place of AIC, favours simple" in str(result.verdict)
    assert "AIC and BIC disagree" in str(result.verdict)


def test_a_model_without_an_aicc_is_not_ranked_by_it():
    result = pair(5, 50, 3, criterion="aicc")
    assert (result.best.name, result.table.loc["larger", "weight_aicc"]) == ("simple", 0)
    assert "Not ranked, as AICc is undefined: larger." in str(result.verdict)
    with pytest.raises(ics.InputError, match="undefined for every candidate"):
        pair(2, 1, 1, criterion="aicc")


def test_an_analysis_joins_the_verdict_and_a_check_ends_the_caveat():
    result = pair(80, 6, 1)
    assert "does not show" in str(result.verdict)
    result.findings.add(Section("check", "Check", verdict="It passes.", details=CheckDetails(99, 0, {}, {})))
    assert str(result.verdict).endswith("It passes.")
    assert "does not show" not in str(result.verdict)
