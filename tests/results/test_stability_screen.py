import numpy as np
import pandas as pd
import pytest
from scipy import stats

import icselect as ics
from icselect.analyses.stability.screen import Screen
from icselect.resampling.bootstrap import resample_weights
from icselect.resampling.candidate_set import CandidateSet

OF_LOGS = {"lognormal": stats.norm, "loglogistic": stats.logistic, "weibull": stats.gumbel_l}


@pytest.mark.parametrize("design", [{}, {"cluster": "group"}])
@pytest.mark.parametrize(("df", "close"), [(12, True), (6, False)])
def test_the_shares_are_those_of_fresh_fits_though_few_are_made(design, df, close):
    logs = np.random.default_rng(11).standard_t(df, 4000) / 2
    data = pd.DataFrame({"y": np.exp(logs), "group": np.arange(4000) // 5})
    result = ics.severity("y", data, families=list(OF_LOGS), criterion="aic", **design)
    candidate_set = CandidateSet.of([result[name] for name in OF_LOGS])
    screen, weights = Screen.of(candidate_set), resample_weights(candidate_set, 4, range(40))
    samples = [logs.repeat(own.astype(int)) for own in weights]
    maxima = np.array(
        [[law.logpdf(own, *law.fit(own)).sum() - own.sum() for own in samples] for law in OF_LOGS.values()]
    )
    gains = maxima - screen.floors(weights)
    assert (gains > -1e-5).all()
    assert (gains < screen.gains[:, None] / 2).all()
    assert np.isfinite(screen.gains[:2]).all()
    shares = np.bincount(maxima.argmax(axis=0), minlength=3) / 40
    assert (0 < shares[0] < 1) == close
    table = result.stability(nboot=40, seed=4).loc[list(OF_LOGS)]
    assert (table["aic"].tolist(), table["failed"].sum()) == (pytest.approx(shares), 0)
