"""Beta regression, whose `loglike` keeps every constant."""

from __future__ import annotations

from typing import Any

import numpy as np

from icselect.adapters.from_statsmodels.discrete import maximise
from icselect.adapters.from_statsmodels.model_data import ModelData, converged
from icselect.adapters.maximum import Regressors, designs, refit
from icselect.adapters.restatement import Restatement
from icselect.data.observations import Observations
from icselect.data.support import SHARES


def beta(restated: Restatement, result: Any, observed: ModelData) -> None:
    model = result.model
    y, mean = np.asarray(model.endog, dtype=float), observed.regressors(model)
    precision = Regressors(model.exog_precision, model.data.param_names[len(mean.names) :])
    restated.leave_out(precision.aliased)
    link, precision_link = (type(own).__name__.lower() for own in (model.link, model.link_precision))
    ours = link == "logit" and (precision_link == "log" or precision.design is None)
    restated.call("beta" if ours else None, f"beta with {link} link")
    if ours:
        maximum = refit("beta", Observations(SHARES, y, designs=designs(location=mean, dispersion=precision)))
    else:
        maximum = maximise(model, result.params, mean, precision, 0)
    restated.settle(model.loglike(result.params), maximum, converged(result))
    restated.k = mean.rank + precision.rank
    observed.observe(y, "density")
