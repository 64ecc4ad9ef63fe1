"""Hessians that hold a wide factor as a diagonal, against full ones and against closed forms."""

import numpy as np
import pandas as pd
import pytest

import icselect as ics
from icselect.arrowhead import Arrowhead
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood
from icselect.fitting.likelihood.sums import SumsRequest


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(4), 3000
    frame = pd.DataFrame({"g": np.arange(n) % 150, "h": rng.integers(40, size=n), "x": rng.normal(size=n)})
    mean = np.exp(1 + 0.3 * frame.x + rng.normal(0, 0.2, 150)[frame.g])
    return frame.assign(
        y=rng.negative_binomial(3, 3 / (3 + mean)) * (rng.random(n) > 0.2), loss=1 + rng.gamma(2, mean)
    )


def test_an_arrowhead_does_what_its_full_matrix_does():
    rng, axes = np.random.default_rng(0), np.array([1, 2, 5])
    full = rng.normal(size=(2, 7, 7))
    full += full.swapaxes(1, 2)
    full[:, axes[:, None], axes] *= np.eye(3)
    storage, v = Arrowhead(axes), rng.normal(size=(2, 7))
    packed = storage.packed(full)
    assert packed.shape[1:] == storage.shape(7) == (5, 7)
    assert storage.quadratic_form(packed, v) == pytest.approx(np.einsum("ri,rij,rj->r", v, full, v))
    assert storage.full(packed * storage.outer(v)) == pytest.approx(np.einsum("ri,rij,rj->rij", v, full, v))
    storage.add_to_diagonal(packed, v)
    assert storage.full(packed) == pytest.approx(full + v[:, None] * np.eye(7))
    assert storage.diagonal(packed) == pytest.approx(np.einsum("rii->ri", full) + v)


@pytest.mark.parametrize(
    ("outcome", "formula", "options"),
    [
        (ics.counts, "y ~ C(h) + C(g) + x", {"families": ["zinb"], "zero": "x"}),
        (ics.counts, "y ~ x + C(g):x", {"families": ["negbin"], "dispersion": "C(h)"}),
        (ics.severity, "loss ~ C(g) + x", {"families": ["weibull"], "deductible": 1.0, "limit": 60.0}),
    ],
)
def test_the_compact_hessian_is_the_full_one(frame, outcome, formula, options):
    estimate = outcome(formula, frame.assign(loss=frame.loss.clip(upper=60)), **options).best.estimate
    likelihood, layout = InMemoryLikelihood(estimate.observations), estimate.point.layout
    storage, vectors = likelihood.storage(layout), estimate.vector + np.array([[0.0], [0.01]])
    assert isinstance(storage, Arrowhead)
    request = layout, layout.family.free, vectors, np.zeros(2, dtype=np.intp)
    full, compact = likelihood.totals([SumsRequest(*request), SumsRequest(*request, storage=storage)])
    np.testing.assert_allclose(storage.full(compact.hessian), full.hessian, atol=1e-8)
    np.testing.assert_allclose(compact.gradient, full.gradient, atol=1e-8)


def test_an_interaction_with_empty_cells_loses_the_columns_that_earlier_ones_span():
    rng = np.random.default_rng(1)
    a, b = (16 * rng.random((2, 1200)) ** 1.5).astype(int)
    kept = ~((a == 0) & np.isin(b, (3, 9)) | (b == 0) & (a == 5))
    frame = pd.DataFrame({"a": a, "b": b, "y": rng.normal(size=1200)})[kept]
    frame["x"], frame["z"] = rng.normal(size=len(frame)), (frame.a * frame.b % 7) / 3  # z is a cell's own
    frame["one"] = 1.0
    fit = ics.continuous("y ~ C(a) * C(b) + x:C(a) + z:one", frame, families=["normal"]).best
    columns = {"Intercept": frame.a >= 0}
    columns |= {f"C({name})[T.{at}]": frame[name] == at for name in "ab" for at in range(1, 16)}
    for j, i in np.ndindex(15, 15):
        columns[f"C(a)[T.{i + 1}]:C(b)[T.{j + 1}]"] = (frame.a == i + 1) & (frame.b == j + 1)
    matrix, expected = np.empty((len(frame), 0)), set()
    for name, column in columns.items():
        wider = np.column_stack([matrix, column])
        if np.linalg.eigvalsh(wider.T @ wider)[0] > 1e-8:
            matrix, expected = wider, expected | {name}
    assert set(fit.coef) & set(columns) == expected and fit.k == len(expected) + 16 + 1


def test_cell_means_and_their_errors_with_claim_free_levels(frame):
    frame = frame.assign(y=frame.y * (frame.g % 10 != 3))
    fit = ics.counts("y ~ C(g)", frame, families=["poisson"]).best
    totals = frame.groupby("g").y.sum().to_numpy()  # every level has as many rows
    names = [f"C(g)[T.{level}]" for level in range(1, 150)]
    with np.errstate(divide="ignore"):
        values, errors = np.log(totals[1:] / totals[0]), np.sqrt(1 / totals[1:] + 1 / totals[0])
    assert fit.status == "boundary"
    assert [fit.coef[name] for name in names] == pytest.approx(values, abs=1e-6)
    finite = np.where(totals[1:] > 0, errors, np.nan)
    assert [fit.se[name] for name in names] == pytest.approx(finite, rel=1e-5, nan_ok=True)
