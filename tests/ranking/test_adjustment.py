"""Adjusted criteria, QAIC, and the default families. studies/evidence.py measures the error rates."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats

import icselect as ics
from icselect import InputError
from icselect.cli import app
from studies.evidence import SCENARIOS, idle

POISSON, PAIR = {"families": ["poisson"]}, {"small": "y ~ x", "large": "y ~ x + z"}


def clustered(groups=200, size=10, seed=1):
    """x varies within the clusters, and z and v between them."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), size)
    x, (z, v, u) = rng.normal(size=len(g)), rng.normal(size=(3, groups))[:, g]
    return pd.DataFrame({"y": 0.09 * x + u + rng.normal(size=len(g)), "x": x, "z": z, "v": v, "g": g})


def counts(n=400, shape=1.0, seed=2):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    frailty = 1 if shape is None else rng.gamma(shape, 1 / shape, n)
    return pd.DataFrame(
        {"y": rng.poisson(np.exp(1.5 + 0.4 * x) * frailty), "x": x, "z": z, "s": np.arange(n) % 2}
    )


def degrees_of_freedom(formula, data):
    """Satterthwaite's, from each cluster's share in each coefficient's variance."""
    x = pd.DataFrame(smf.ols(formula, data).exog)
    bread = np.linalg.inv(x.T @ x)
    shares = (x.groupby(data.g).sum() @ bread).to_numpy() ** 2 / 10 / np.diag(bread)
    shares += (1 - shares.sum(axis=0)) / len(shares)
    return np.minimum(1 / np.sum(shares**2, axis=0), len(shares)) - 1


def design_effects(formula, data):
    """Each coefficient's cluster-robust variance over its maximum-likelihood one, widened as t is."""
    ols, groups = smf.ols(formula, data).fit(), data.g.nunique()
    scores = pd.DataFrame(ols.model.exog * ols.resid.to_numpy()[:, None]).groupby(data.g).sum().to_numpy()
    bread = ols.normalized_cov_params.to_numpy()
    robust = np.diag(bread @ scores.T @ scores @ bread) * groups / (groups - 1)
    widened = robust * (1 + 2 / degrees_of_freedom(formula, data))
    return pd.Series(widened / np.diag(bread) / (ols.ssr / len(data)), ols.params.index)


@pytest.mark.parametrize(("objective", "charge"), [("prediction", 2), ("parsimony", np.log(2000))])
def test_the_gain_is_divided_by_the_terms_design_effect(objective, charge):
    data = clustered()
    result = ics.continuous(PAIR, data, cluster="g", objective=objective)
    effect = design_effects(PAIR["large"], data)["z"]
    gain = 2 * (smf.ols(PAIR["large"], data).fit().llf - smf.ols(PAIR["small"], data).fit().llf)
    table, df = result.table, degrees_of_freedom(PAIR["large"], data)[-1]
    assert result.verdict.inflation == pytest.approx(effect, rel=1e-4) and effect > 4
    assert table.loc["large", "adjusted"] - table.loc["small", "adjusted"] == pytest.approx(
        charge - gain / effect, rel=1e-4
    )
    assert_allclose(
        table["weight_adjusted"],
        np.exp(-table["adjusted"] / 2 + table["adjusted"].min() / 2) * table["weight_adjusted"].iloc[0],
    )
    assert_allclose(table["aic"], 2 * table["k"] - 2 * table["loglik"])
    assert "200 clusters" in str(result.verdict) and "plain" in str(result.verdict)
    assert result.versus("large", "small").p_value == pytest.approx(
        stats.f.sf(gain / effect * (1 + 2 / df), 1, df), rel=1e-4
    )


def test_a_term_within_clusters_is_not_diluted_by_one_between_them():
    data = clustered()
    result = ics.continuous(["y ~ 1", "y ~ x", "y ~ z", "y ~ x + z"], data, cluster="g")
    effects, table = design_effects("y ~ x + z", data), result.table
    gains = {term: 2 * (result["y ~ " + term].loglik - result["y ~ 1"].loglik) for term in "xz"}
    scaled = {term: gains[term] / effects[term] - 2 for term in "xz"}
    assert result.best.name == "y ~ x"
    assert table.loc["y ~ z", "delta_adjusted"] == pytest.approx(scaled["x"] - scaled["z"], rel=0.03)
    assert list(result.importance.columns) == ["aic", "bic", "adjusted"]


def test_overdispersion_is_found_and_makes_the_errors_robust():
    data = counts()
    result = ics.counts(PAIR, data, **POISSON)
    glm = smf.glm(PAIR["large"], data, family=sm.families.Poisson()).fit()
    leverage = glm.get_influence().hat_matrix_diag
    scores = glm.model.exog * (glm.resid_response / (1 - leverage)).to_numpy()[:, None]
    bread = glm.cov_params().to_numpy()
    assert_allclose(
        result["large"].coefficients["se"], np.sqrt(np.diag(bread @ scores.T @ scores @ bread)), rtol=1e-4
    )
    assert result.verdict.inflation > 3 and result.verdict.criterion == "aic"


def test_nothing_changes_where_the_assumptions_hold_or_one_formula_is_ranked():
    santiago = "operations ~ lower + vendors + budget + population", ics.example("santiago")
    for result in (
        ics.counts(PAIR, counts(shape=None), **POISSON),
        ics.counts(PAIR, counts(), families=["poisson", "negbin"]),
        ics.counts("y ~ x", counts(), **POISSON),
        ics.counts(*santiago, families=["poisson", "negbin"], search="all"),
    ):
        assert "adjusted" not in result.table and result.verdict.inflation == 1 and not result.best.robust


def test_a_rare_level_in_a_large_table_is_no_sign_of_trouble():
    found = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        data = {"y": rng.normal(size=20_000), "x": rng.normal(size=20_000), "z": np.arange(20_000) < 4}
        found += "adjusted" in ics.continuous(PAIR, data).table
    assert found <= 1


def test_a_named_criterion_is_plain_and_says_so():
    result = ics.continuous(PAIR, clustered(), cluster="g", criterion="aic")
    assert "adjusted" not in result.table and result.best.robust
    assert result.best.name == result.table["aic"].idxmin() and "may overstate" in str(result.verdict)


@pytest.mark.parametrize("data", [clustered(4, 50), clustered(30).assign(z=lambda own: own.g == 0)])
def test_too_few_clusters_are_not_graded(data):
    result = ics.continuous(PAIR, data, cluster="g")
    assert result.verdict.grade is None and result.table["evidence"].tolist() == ["best", ""]
    assert "not graded" in str(result.verdict) and "evidence)" not in str(result.verdict)


def test_clusters_of_copies_give_the_evidence_of_one_copy_between_families():
    data = counts(shape=4)
    copies = data.assign(g=data.index).loc[data.index.repeat(5)]
    families = {"families": ["negbin", "poisson", "geometric"]}
    once, often = ics.counts("y ~ x", data, **families), ics.counts("y ~ x", copies, cluster="g", **families)
    assert_allclose(often.table["delta_adjusted"], once.table["delta_aic"], rtol=0.02)


def test_an_adjusted_result_reopens_as_it_was_and_cannot_be_ranked_plainly_in_silence(tmp_path):
    result = ics.continuous(PAIR, clustered(), cluster="g")
    result.save(tmp_path / "result.json")
    reopened = ics.load(tmp_path / "result.json")
    assert str(reopened) == str(result) and reopened.best.coefficients.equals(result.best.coefficients)
    assert "not adjusted" in str(ics.compare(reopened).verdict)
    assert ics.compare([result["small"], result["large"]]).table.equals(result.table)


def test_segments_and_their_pooling_are_adjusted():
    data = clustered().assign(s=lambda own: own.g % 2)
    result = ics.continuous(PAIR, data, cluster="g", by="s")
    alone = ics.continuous(PAIR, data[data.s == 0], cluster="g")
    assert_allclose(result[0].table["adjusted"], alone.table["adjusted"], rtol=1e-6)
    pooled = result.pooled.loc["large"]
    gain, extra = 2 * (pooled["loglik_separate"] - pooled["loglik_pooled"]), 4
    assert 2 < gain / (2 * extra - pooled["delta_adjusted"]) < design_effects(PAIR["large"], data).max()


def test_a_repeated_distribution_has_no_weight():
    table = ics.counts([1, 2, 2, 3, 2, 1, 2, 3], families=["poisson", "negbin", "geometric"]).table
    odds = np.exp((table.loc["poisson", "aic"] - table.loc["geometric", "aic"]) / 2)
    assert_allclose(
        table.loc[["poisson", "negbin", "geometric"], "weight_aic"], np.array([1, 0, odds]) / (1 + odds)
    )
    assert "same distribution as poisson" in table.loc["negbin", "note"]


def test_the_default_families_follow_the_question_and_the_rows():
    data = clustered(30).assign(yes=lambda own: own.y > 0, loss=lambda own: np.exp(own.y))

    def families(entry, formula, rows=300, **options):
        result = entry(formula, data[:rows], **options)
        return {result[name].family for name in result}

    assert families(ics.continuous, "y ~ x") == {"normal", "student_t", "logistic"}
    assert families(ics.continuous, PAIR) == families(ics.continuous, "y ~ x", 19) == {"normal"}
    assert families(ics.binary, "yes ~ x + z", search="all") == {"logit"}
    assert families(ics.severity, "loss ~ x") - families(ics.severity, "loss ~ x", 19) == {
        "burr",
        "inverse_burr",
        "generalized_gamma",
    }
    assert "student_t(df=4)" in families(ics.continuous, PAIR, fixed={"student_t": {"df": 4}})


def test_qaic_divides_by_pearsons_c_hat(tmp_path):
    data = counts()
    glms = [smf.glm(formula, data, family=sm.families.Poisson()).fit() for formula in PAIR.values()]
    c_hat = glms[1].pearson_chi2 / glms[1].df_resid
    result = ics.counts(PAIR, data, criterion="qaic", **POISSON)
    assert_allclose(
        result.table.loc[list(PAIR), "qaic"],
        [-2 * own.llf / c_hat + 2 * (len(own.params) + 1) for own in glms],
    )
    assert_allclose(result["large"].coefficients["se"], glms[1].bse * c_hat**0.5, rtol=1e-4)
    result.save(tmp_path / "result.json")
    assert str(ics.load(tmp_path / "result.json")) == str(result)
    reported = [ics.Reported("a", loglik=-50, k=2, n=30), ics.Reported("b", loglik=-47, k=3, n=30)]
    assert ics.compare(reported, criterion="qaic", c_hat=4).table["qaic"].tolist() == [31, 31.5]
    with pytest.raises(InputError, match="needs `c_hat`"):
        ics.compare(reported, criterion="qaic")
    with pytest.raises(InputError, match="applies to"):
        ics.counts(PAIR, data, c_hat=2)


def test_the_command_line_takes_a_design(tmp_path):
    data = clustered().assign(w=lambda own: 1 + own.g % 3, h=lambda own: own.g % 4)
    data.to_csv(tmp_path / "survey.csv", index=False)
    design = ["--cluster", "g", "--strata", "h", "--sampling-weights", "w", "--errors", "robust", "--json"]
    done = CliRunner().invoke(app, ["continuous", str(tmp_path / "survey.csv"), *PAIR.values(), *design])
    expected = ics.continuous(PAIR, data, cluster="g", strata="h", sampling_weights="w").verdict.inflation
    assert json.loads(done.stdout)["verdict"]["inflation"] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["50 clusters", "unequal variances", "those, logit alone"])
def test_an_idle_term_is_seldom_kept(name):
    rng = np.random.default_rng(3)
    kept, _, strong, *_ = np.mean([idle(SCENARIOS[name], rng)[0] for _ in range(50)], axis=0)
    assert kept <= 0.32 and strong <= 0.08  # three standard errors above 16% and 1.5%


def test_quine_has_the_qaicc_of_mumin(reference):
    formulas = ["Days ~ Eth + Sex + Age + Lrn", "Days ~ Eth"]
    result = ics.counts(formulas, reference / "data/quine.csv", criterion="qaicc", **POISSON)
    assert result.verdict.inflation == pytest.approx(13.16684, abs=2e-4)
    assert_allclose(result.table["qaicc"], [190.6070, 194.5553], atol=2e-3)


def test_a_random_factor_is_seldom_kept_in_belgian_average_claims(reference):
    parts = [pd.read_csv(reference / f"data/beMTPL97_{part}.csv.gz") for part in ("counts", "amounts")]
    data = parts[0].assign(average=parts[1]["amount"] / parts[0]["nclaims"]).query("nclaims > 0")
    formulas, kept = ["average ~ coverage", "average ~ coverage + C(noise)"], 0
    for seed in range(12):
        noisy = data.assign(noise=np.random.default_rng(seed).integers(10, size=len(data)))
        kept += "C(noise)" in ics.severity(formulas, noisy, mean_of="nclaims", families=["gamma"]).best.terms
    assert kept <= 2
