"""Responses that are selected, censored or labelled mean on a partitioned table what they mean in memory."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import icselect as ics


def test_where_on_the_amount_is_truncation(losses, cut):
    table = cut(losses.sort_values("loss"), 1000, 4000)
    fit = ics.severity("loss", table, where="loss>900", families="exponential").best
    assert fit.params["theta"] == pytest.approx(losses.loss[losses.loss > 900].mean() - 900)


def test_where_on_a_count_is_zero_truncation(policies, cut, agree):
    ours = ics.counts("claims ~ age", cut(policies, 2000), where="claims>0", families="poisson")
    theirs = ics.counts(
        "claims ~ age", policies[policies.claims > 0], zero_truncated=True, families="poisson"
    )
    assert ours.best.loglik == pytest.approx(theirs.best.loglik)


def test_other_selections_are_refused_unless_they_remove_nothing(policies, cut):
    table = cut(policies, 2000)
    for fit, response, where in ((ics.continuous, "spend", "spend>1"), (ics.binary, "lapsed", "lapsed=yes")):
        with pytest.raises(ics.InputError, match="selects rows by the response"):
            fit(response, table, where=where)
    assert ics.continuous("spend", table, where="spend>0", families="normal").n == len(policies)


def test_bounds_in_some_partitions_only(losses, cut, agree):
    amounts = losses.loss.sort_values().round(2)
    cells = pd.DataFrame({"loss": np.where(amounts < 300, "<300", amounts.astype(str))})
    bands = pd.DataFrame({"low": amounts.where(amounts >= 300), "high": amounts.clip(lower=300)})
    zero_based = ics.severity("low", bands.fillna(0), upper="high", families="lognormal").best.loglik
    for frame, first, options in ((cells, "loss", {}), (bands, "low", {"upper": "high"})):
        ours = ics.severity(first, cut(frame, 2000, 5000), families="lognormal", **options)
        agree(ours, ics.severity(first, frame, families="lognormal", **options))
        assert ours.best.loglik == pytest.approx(zero_based)


def test_the_declared_success_survives_partitions_that_hold_one_level(cut):
    frame = pd.DataFrame({"y": pd.Categorical(["ill"] * 1000 + ["well"] * 3000, ["well", "ill"]), "k": 1})
    fit = ics.binary("y", cut(frame, 1000), where="k=1", families="logit").best
    assert fit.coef["Intercept"] == pytest.approx(np.log(1 / 3))


@pytest.mark.parametrize("labels", [lambda g: 10**14 + g, lambda g: g.map("site {}".format)])
def test_clusters_that_span_partitions_adjust_as_in_memory(policies, cut, labels):
    frame = policies.assign(site=labels(policies.index.to_series() % 70))
    formulas, options = (
        ["claims ~ 1", "claims ~ region"],
        {"cluster": "site", "families": ["poisson", "negbin"]},
    )
    ours, theirs = (ics.counts(formulas, data, **options) for data in (cut(frame, 1000, 2500), frame))
    assert_allclose(ours.table["adjusted"], theirs.table["adjusted"], rtol=1e-6)
    assert_allclose(ours.best.coefficients["se"], theirs.best.coefficients["se"], rtol=1e-3)
    assert ours.best.error_df == 69
    for pair in (list(theirs)[:2], list(theirs)[1:3]):
        assert ours.versus(*pair).p_value == pytest.approx(theirs.versus(*pair).p_value, rel=0.01)
