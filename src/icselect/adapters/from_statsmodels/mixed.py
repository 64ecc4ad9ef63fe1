"""Linear mixed models, by their marginal likelihood (ML) or that of their residuals (REML)."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from icselect.adapters.from_statsmodels.model_data import ModelData
from icselect.adapters.maximum import Maximum, local_maximum
from icselect.adapters.refusals import PENALISED, VISIBLE, Unrankable
from icselect.adapters.restatement import Restatement
from icselect.arrays import Floats
from icselect.data.fingerprint import fingerprint

_NO_LOSS = 1e-5  # a variance that can be set to zero for less than this has its maximum there


def mixed(restated: Restatement, result: Any, observed: ModelData) -> None:
    model = result.model
    if not hasattr(result, "reml") or result.cov_pen is not None:  # `fit_regularized` records no method
        raise Unrankable(PENALISED)
    restated.call(None, "mixed by REML" if result.reml else "mixed")
    regressors = observed.regressors(model)
    y, q = np.asarray(model.endog, dtype=float), model.k_re
    lower = np.tril_indices(q)
    values, vectors = np.linalg.eigh(np.asarray(result.cov_re_unscaled).reshape(q, q))
    root = np.linalg.qr((vectors * np.sqrt(np.maximum(values, 0))).T).R.T  # Cholesky's, even if singular
    start = np.append(root[lower], np.sqrt(np.maximum(result.vcomp, 0) / result.scale))
    free = np.ones(len(start), dtype=bool)
    if result.freepat is not None:
        if not np.all(result.freepat.fe_params):
            raise Unrankable("statsmodels does not hold a fixed effect at the value that `free` asks for.")
        free = np.append(result.freepat.cov_re[lower], result.freepat.vcomp) != 0
    likelihood = _ProfiledLikelihood(model, y, regressors.matrix @ regressors.directions(), result.reml)
    if result.reml:
        if regressors.aliased:
            raise Unrankable(
                "its restricted likelihood is not defined, because its fixed effects are aliased."
            )
        likelihood.constant = float(np.linalg.slogdet(regressors.directions())[1])
    maximum, place = local_maximum(likelihood, start, np.eye(len(start))[:, free])
    variances = np.append(lower[0] == lower[1], np.ones(model.k_vc, dtype=bool)) & free
    for j in np.flatnonzero(variances):
        if (there := likelihood(np.where(np.arange(len(place)) == j, 0, place))) > maximum.loglik - _NO_LOSS:
            reason = "a random effect has no variance of its own"
            maximum = Maximum(max(there, maximum.loglik), "a variance of zero", reason)
    # The model remembers the penalty of its latest fit only, which may be another than this one.
    if model.fe_pen is not None and maximum.loglik - likelihood(start) > VISIBLE:
        raise Unrankable(PENALISED)
    restated.settle(likelihood(start), maximum, result.converged)
    restated.k = regressors.rank + int(free.sum()) + 1
    observed.observe(y, "density")
    restated.cautions.append(
        "A mixed model is scored by its marginal likelihood, which suits predictions for new groups, and n "
        "counts its rows, not its groups."
    )
    if result.reml:
        assert restated.fingerprint is not None
        # The restricted likelihood changes with the coding of the columns, but not with their order.
        columns = fingerprint(y, covariates={str(j): column for j, column in enumerate(regressors.matrix.T)})
        digest = f"{sum(columns.covariates.values()) % 2**64:016x}"
        restated.fingerprint = replace(
            restated.fingerprint, variant="restricted (REML)", fixed_effects=digest
        )
        restated.notes.append("its likelihood is the restricted one, which ranks random effects only")


class _ProfiledLikelihood:
    """Profiled over the fixed effects and the residual variance (Bates et al. 2015, section 3.4).

    It takes a square root of the random effects' relative covariance, so it holds at a variance of zero,
    where that of statsmodels is infinite or undefined.
    """

    def __init__(self, model: Any, y: Floats, basis: Floats, restricted: bool) -> None:
        self.q, self.restricted, self.constant = model.k_re, restricted, 0.0
        self.degrees = len(y) - restricted * basis.shape[1]
        joint = np.column_stack([basis, y - basis @ (basis.T @ y)])
        self.gram = joint.T @ joint
        alike = defaultdict(list)  # groups with the same numbers of random effects are solved together
        for place, label in enumerate(model.group_labels):
            parts = [_dense(matrices[place]) for matrices in model.exog_vc.mats]
            z = np.hstack([model.exog_re_li[place], *parts] if self.q else parts)
            sizes = tuple(part.shape[1] for part in parts)
            alike[sizes].append((z.T @ z, z.T @ joint[model.row_indices[label]]))
        self.groups = {
            sizes: tuple(map(np.array, zip(*pairs, strict=True))) for sizes, pairs in alike.items()
        }

    def __call__(self, theta: Floats) -> float:
        lower = np.tril_indices(self.q)
        gram, log_determinant = self.gram.copy(), 0.0
        for sizes, (zz, zx) in self.groups.items():
            root = np.diag(
                np.append(np.zeros(self.q), np.repeat(theta[len(lower[0]) :], np.array(sizes, int)))
            )
            root[lower] = theta[: len(lower[0])]
            inner, cross = root.T @ zz @ root + np.eye(len(root)), root.T @ zx
            log_determinant += np.linalg.slogdet(inner)[1].sum()
            gram -= np.einsum("gij,gik->jk", cross, np.linalg.solve(inner, cross))
        fixed = np.linalg.slogdet(gram[:-1, :-1])[1]
        log_variance = np.linalg.slogdet(gram)[1] - fixed - np.log(self.degrees)
        deviance = (
            log_determinant + self.restricted * fixed + self.degrees * (np.log(2 * np.pi) + 1 + log_variance)
        )
        return float(self.constant - deviance / 2)


def _dense(matrix: Any) -> Floats:
    return matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)
