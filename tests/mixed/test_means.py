import numpy as np
import pytest
from scipy import integrate, stats

import icselect as ics
from icselect.families.distributions.mixed import MixedDistribution


@pytest.mark.parametrize("family", ["poisson", "zero_inflated_poisson", "hurdle_poisson"])
def test_the_mean_over_a_normal_shift_is_its_integral_whether_or_not_it_is_proportional(family):
    rng = np.random.default_rng(0)
    y = rng.poisson(1.5, 300) * (rng.random(300) > 0.3)
    given = ics.counts(y, families=family).best.estimate.distribution()
    expected, _ = integrate.quad(lambda z: given.shifted(0.7 * z).mean().item() * stats.norm.pdf(z), -10, 10)
    assert MixedDistribution(given, 0.7).mean() == pytest.approx(expected, rel=1e-7)
