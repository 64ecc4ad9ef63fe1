"""Each severity family is the SciPy distribution that the documentation says it is."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import icselect as ics
from icselect.families.builtin import catalogue

PAGE = Path(__file__).resolve().parents[2] / "docs" / "severity-families.md"
VALUES = {
    "alpha": 2.3,
    "gamma": 1.7,
    "tau": 0.8,
    "theta": 900.0,
    "mu": 6.5,
    "sigma": 1.2,
    "q": -0.6,
    "xi": 0.4,
}
# Rows of the table whose last cell is code.
ROWS = dict(
    re.findall(r"^\| `(\w+)` \|.*\| `([^`]+)`[^|`]*\|$", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
)


@pytest.mark.parametrize("name", [*catalogue("severity").names, "gpd", "single_pareto"])
def test_documented_equivalent(name):
    family = ics.family(name)
    values = {parameter.name: VALUES[parameter.name] for parameter in family.parameters}
    ours = ics.severity([1000, 2000], families=[family.fix(**values)]).best.distribution()
    x = np.array([950.0, 3000.0, 20000.0])
    peer = eval(ROWS[name], {**vars(stats), "exp": np.exp, "threshold": 0, **values})
    if name == "transformed_beta":  # SciPy has no such family, so the table gives that of (X/θ)^γ
        np.testing.assert_allclose(
            ours.cdf(x), peer.cdf((x / values["theta"]) ** values["gamma"]), rtol=1e-10
        )
    else:
        np.testing.assert_allclose([ours.logpdf(x), ours.cdf(x)], [peer.logpdf(x), peer.cdf(x)], rtol=1e-10)
