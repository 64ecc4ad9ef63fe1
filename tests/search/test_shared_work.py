"""A search shares work between families and subsets, and still gives each formula's own maximum."""

import pickle

import numpy as np
import pytest
from scipy import optimize, special, stats

import icselect as ics
from icselect.fitting import InMemoryLikelihood
from icselect.search.scoring import Scorer


def book(rows):
    rng = np.random.default_rng(3)
    a, b = rng.normal(size=(2, rows))
    return {"a": a, "b": b, "y": rng.poisson(np.exp(0.3 * a) * (rng.random(rows) > 0.2))}


def zero_inflated_maximum(y, x):
    def loss(theta):
        extra = special.expit(theta[0])
        mass = (1 - extra) * stats.poisson.pmf(y, np.exp(x @ theta[1:])) + extra * (y == 0)
        return -np.log(mass).mean()

    return -len(y) * optimize.minimize(loss, np.zeros(1 + x.shape[1]), tol=1e-8).fun


@pytest.mark.parametrize("method", ["best", "stepwise"])
def test_forecast_starts_reach_each_subsets_maximum(method):
    data = book(25_000)
    result = ics.counts("y ~ a + b", data, families=["poisson", "zero_inflated_poisson"], search=method)
    fits = [result[name] for name in result if result[name].family == "zero_inflated_poisson"]
    assert len(fits) >= 2
    for fit in fits:
        x = np.column_stack([np.ones(25_000), *(data[term] for term in fit.terms)])
        assert fit.loglik == pytest.approx(zero_inflated_maximum(data["y"], x), abs=1e-4)
    assert pickle.loads(pickle.dumps(result)).best.aic == result.best.aic


def test_neither_the_full_model_nor_one_with_an_impossible_limit_is_fitted_twice(monkeypatch):
    """Counts above 1 rule out com_poisson's two-point limit, which is no reason to distrust a warm start."""
    monkeypatch.setattr(Scorer, "_fit_afresh", lambda *_: pytest.fail("A subset was fitted from scratch."))
    assert ics.counts("y ~ a + b", book(25_000), families="com_poisson", search="best").best.status == "ok"


def test_runs_that_share_a_ridge_do_not_each_follow_it_to_the_limit(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    data = {"x": x, "y": rng.poisson(np.exp(1 + 0.3 * x) * rng.beta(0.7, 1, 2000) * 2)}
    totals, shares = InMemoryLikelihood.totals, []

    def counted(likelihood, requests):
        shares.extend(v[-1] for own in requests if own.layout.family.name == "delaporte" for v in own.vectors)
        return totals(likelihood, requests)

    monkeypatch.setattr(InMemoryLikelihood, "totals", counted)
    fit = ics.counts("y ~ x", data, families="delaporte").best
    assert (fit.status, fit.limit) == ("boundary", "negbin")
    assert 0 < sum(share < -6 for share in shares) <= 8  # each of five runs would take about four steps there


def test_a_forecast_that_no_start_could_overrule_is_the_pilots_only_start(monkeypatch):
    """Dropping the idle term loses too little for another maximum to hide in, unlike dropping the other."""
    data = book(25_000)
    totals, starts = InMemoryLikelihood.totals, {}

    def counted(likelihood, requests):
        if likelihood.ridge and likelihood.designs["location"].width == 2:
            column = likelihood.designs["location"].times(np.array([[0.0, 1.0]]))[0]
            term = "a" if np.corrcoef(column, likelihood.observations.y)[0, 1] > 0.1 else "b"
            runs = [len(own.vectors) for own in requests if own.layout.family.name != "poisson"]
            starts[term] = max([starts.get(term, 0), *runs])
        return totals(likelihood, requests)

    monkeypatch.setattr(InMemoryLikelihood, "totals", counted)
    ics.counts("y ~ a + b", data, families="zero_inflated_poisson", search="best")
    assert starts["a"] == 1 < starts["b"]
