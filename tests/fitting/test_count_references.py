"""Count fits against maxima that were found in R and evaluated again in SciPy."""

import pytest

import icselect as ics
from tests.references import Case, each_case


@each_case("counts")
def test_reference_case(case):
    result = case.run(families=list(case["fits"]))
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
            found = [row.value for row in fit.estimate.coefficients() if row.role == "zero"]
            assert sorted(found) == pytest.approx(sorted(expected["zero_coef"].values()), abs=1e-3), family


def test_every_family_fits_counts_in_the_millions(reference):
    case = Case(reference / "counts" / "california_votes_large.json")
    data = case.data()
    data["Bush2004"] *= 20
    result = ics.counts(case["formula"], data, families="all")
    assert "failed" not in set(result.table["status"])
    assert result["delaporte"].loglik >= result["negbin"].loglik
    # This far from zero, both are a gamma whose variance is in proportion to its mean.
    assert result["com_poisson"].loglik == pytest.approx(result["negbin1"].loglik, abs=1)
