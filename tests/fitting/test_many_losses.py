"""Short cuts that stand for many rows, against plain formulas."""

import numpy as np
import pytest
from scipy import special, stats

import icselect as ics
from icselect.families.severity.loss_models import LOGLOGISTIC, TRANSFORMED_BETA
from icselect.families.standard.base import LEFT, RIGHT, Z
from icselect.families.standard.beta import LogitBeta
from icselect.fitting.likelihood.contributions import Contribution
from icselect.fitting.likelihood.fine_rule import fine_rule
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.panel_rule import PanelRule
from icselect.fitting.likelihood.sums import SumsRequest


@pytest.mark.parametrize("sharpness", [1.5, 300.0])
def test_the_fine_rule_gives_the_sum_over_the_rows_or_declines(sharpness):
    """The density is one whose two power tails meet at a shoulder of this sharpness."""
    y = np.random.default_rng(8).laplace(size=60_000)
    rule = fine_rule([Contribution("density", y)], len(y))
    scale, shape = -np.log(sharpness), 1 / sharpness
    point = np.array([[0.1, scale, -scale, -scale]])
    sums = rule.total(
        SumsRequest(Layout(TRANSFORMED_BETA, {}), TRANSFORMED_BETA.free, point, np.zeros(1, int))
    )
    z = sharpness * (y - 0.1)
    plain = np.sum(shape * z - 2 * shape * np.logaddexp(0, z) - special.betaln(shape, shape) - scale)
    assert sums is None if sharpness > 10 else sums.value[0] == pytest.approx(plain, abs=2e-8)


@pytest.mark.parametrize("differing", ["weights", "values", "both"])
def test_the_panel_rule_gives_each_problems_sum_whether_it_is_smooth_or_not(differing):
    """Logistic densities above deductibles of their own. The last is far narrower than the nodes' gaps."""
    rng = np.random.default_rng(10)
    floors = rng.uniform(-3, -1, 900)
    y = np.round(floors + rng.gamma(2.0, size=900 if differing == "weights" else (3, 900)), 2)
    weights = None if differing == "values" else rng.poisson(1.0, (3, 900)).astype(float)
    parts = [
        Contribution("density", y, weights=weights),
        Contribution("above", floors, weights=weights, window=True),
    ]
    locations, scales, problems = np.array([0.1, -0.4, 0.3]), np.array([0.8, 1.5, 0.004]), np.array([2, 0, 1])
    points = np.column_stack([locations, np.log(scales), np.zeros((3, 2))])
    sums = PanelRule(parts).total(SumsRequest(Layout(LOGLOGISTIC, {}), LOGLOGISTIC.free, points, problems))

    law, own = stats.logistic(locations[:, None], scales[:, None]), np.broadcast_to(y, (3, 900))[problems]
    counts = 1.0 if weights is None else weights[problems]
    values = np.sum(counts * (law.logpdf(own) - law.logsf(floors)), axis=1)
    slopes = np.sum(counts * (2 * law.cdf(own) - 1 - law.cdf(floors)), axis=1) / scales
    assert sums.value == pytest.approx(values, abs=1e-9, rel=1e-14)
    assert sums.gradient[:, 0] == pytest.approx(slopes, abs=1e-8, rel=1e-14)


def test_a_fit_from_the_fine_rule_is_the_closed_form():
    losses = np.random.default_rng(9).lognormal(7, 2, 60_000)
    mu, sigma = np.log(losses).mean(), np.log(losses).std()
    fit = ics.severity(losses, families="lognormal").best
    assert list(fit.params.values()) == pytest.approx([mu, sigma], rel=1e-9)
    assert fit.loglik == pytest.approx(stats.lognorm.logpdf(losses, sigma, scale=np.exp(mu)).sum(), abs=1e-7)


def test_a_long_straight_tail_is_integrated_as_accurately_as_a_short_one():
    tau, alpha = 0.7, 0.004
    z = np.concatenate([np.linspace(-20, 20, 200), np.linspace(20, 650, 200)])

    def plain(right):
        below = special.betaincc(tau, np.exp(-right), special.expit(z))
        return np.log(np.where(z < 0, below, special.betainc(np.exp(-right), tau, special.expit(-z))))

    right = -np.log(alpha)
    eta = {LEFT: -np.log([[tau]]), RIGHT: np.array([[right]])}
    tail = LogitBeta().log_tail(z[None], eta, (Z, RIGHT), upper=True)
    assert tail.value[0] == pytest.approx(plain(right), abs=1e-10)
    assert tail.d[RIGHT][0] == pytest.approx((plain(right + 1e-4) - plain(right - 1e-4)) / 2e-4, abs=1e-7)
