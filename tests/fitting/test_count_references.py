"""Count fits against maxima that were found in R and evaluated again in SciPy."""

import json

import pandas as pd
import pytest

import icselect as ics

CASES = [
    "ausprivauto0405_regression",
    "beMTPL97_regression",
    "biochemists_zero",
    "california_votes_large",
    "holland_bogota",
    "holland_lima",
    "holland_santiago",
    "london_bombs_table",
    "machinists_table",
    "medpar_zero_truncated",
    "nmes1988_visits",
    "sgautonb_plain",
    "sgautonb_regression",
    "takeover_bids_underdispersed",
]


def load(reference, name):
    case = json.loads((reference / "counts" / f"{name}.json").read_text())
    return case, pd.read_csv(reference / case["data"])


@pytest.mark.parametrize("name", CASES)
def test_reference_case(reference, name):
    case, data = load(reference, name)
    result = ics.counts(case["formula"], data, families=list(case["fits"]), **case["options"])
    for family, expected in case["fits"].items():
        fit = result[family]
        assert fit.status == {"interior": "ok", "boundary": "boundary"}[expected["status"]], family
        assert (fit.k, fit.n) == (expected["k"], case["n"]), family
        assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-4), family
        if expected.get("limit"):
            assert fit.limit == expected["limit"], family
        for parameter, value in expected.get("params", {}).items():
            assert fit.params[parameter] == pytest.approx(value, rel=1e-3), (family, parameter)
        for term, value in expected.get("coef", {}).items():
            se = expected["se"][term]
            assert fit.coef[term] == pytest.approx(value, abs=2e-3 * se), (family, term)
            assert fit.se[term] == pytest.approx(se, rel=2e-3), (family, term)
        if "zero_coef" in expected:
            found = [row.value for row in fit.estimate.coefficient_rows() if row.role == "zero"]
            assert sorted(found) == pytest.approx(sorted(expected["zero_coef"].values()), abs=1e-3), family


def test_every_family_fits_counts_in_the_millions(reference):
    case, data = load(reference, "california_votes_large")
    data["Bush2004"] *= 20
    result = ics.counts(case["formula"], data, families="all")
    assert "failed" not in set(result.table["status"])
    assert result["delaporte"].loglik >= result["negbin"].loglik
    # This far from zero, both are a gamma whose variance is in proportion to its mean.
    assert result["com_poisson"].loglik == pytest.approx(result["negbin1"].loglik, abs=1)
