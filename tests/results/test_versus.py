"""Which test `versus` chooses, and its p-value against plain calculations."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import icselect as ics
from icselect.analyses.versus.tails import weighted_chi_square
from studies.significance import SCENARIOS, rejection_rate


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(
        {"x": rng.normal(size=240), "z": rng.normal(size=240), "g": rng.integers(4, size=240)}
    )
    frame["e"] = rng.uniform(0.5, 2, 240)
    frame["y"] = rng.poisson(np.exp(0.7 + 0.3 * frame.x) * rng.gamma(3, 1 / 3, 240)) * (
        rng.random(240) > 0.15
    )
    frame["loss"] = 100 * np.exp(0.3 * frame.x) * rng.gamma(2, size=240) / rng.gamma(4, size=240)
    frame["flag"] = (rng.logistic(size=240) < frame.x).astype(int)
    return frame


def joined(function, data, *models):
    """Each model is (formula, family) or (formula, family, options), fitted by a call of its own."""
    fits = [
        function(formula, data, families=[family], **dict(*options)).best
        for formula, family, *options in models
    ]
    return ics.compare(dict(zip("ab", fits, strict=True)))


ZIP, ZINB = "zero_inflated_poisson", "zero_inflated_negbin"
ABOVE = {"deductible": 0.1}
PAIRS = [
    (ics.counts, ("y ~ x + z", "poisson"), ("y ~ x", "poisson"), "chi-square"),
    (ics.counts, ("y ~ bs(x, df=4)", "negbin"), ("y ~ x", "negbin"), "chi-square"),
    (ics.counts, ("y ~ C(g)", "poisson"), ("y ~ g", "poisson"), "chi-square"),
    (ics.counts, ("y ~ log(e)", "poisson"), ("y ~ 1", "poisson", {"exposure": "e"}), "chi-square"),
    (ics.counts, ("y ~ x", "poisson"), ("y ~ 1", "poisson", {"exposure": "e"}), "vuong"),
    (ics.counts, ("y ~ x + z", "poisson"), ("y ~ g", "poisson"), "vuong"),
    (ics.counts, ("y ~ x", "negbin"), ("y ~ x", "geometric"), "chi-square"),
    (ics.counts, ("y ~ x", "com_poisson"), ("y ~ x", "poisson"), "chi-square"),
    (ics.counts, ("y ~ x", "negbin"), ("y ~ x", "poisson"), "boundary"),
    (ics.counts, ("y ~ x + z", "negbin"), ("y ~ x", "poisson"), "boundary"),
    (ics.counts, ("y ~ x", "negbin", {"dispersion": "z"}), ("y ~ x", "poisson"), "bootstrap"),
    (ics.counts, ("y ~ x", "negbin", {"dispersion": "z"}), ("y ~ x", "negbin"), "chi-square"),
    (ics.counts, ("y ~ x", ZIP), ("y ~ x", "poisson"), "boundary"),
    (ics.counts, ("y ~ x", ZINB), ("y ~ x", "negbin"), "boundary"),
    (ics.counts, ("y ~ x", ZIP, {"zero": "z"}), ("y ~ x", "poisson"), "bootstrap"),
    (ics.counts, ("y ~ x", ZIP, {"zero": "z"}), ("y ~ x", ZIP), "chi-square"),
    (ics.counts, ("y ~ z", ZIP), ("y ~ x", "poisson"), "none"),
    (ics.counts, ("y ~ x", ZINB), ("y ~ x", "poisson"), "bootstrap"),
    (ics.counts, ("y ~ x", "delaporte"), ("y ~ x", "poisson"), "bootstrap"),
    (ics.counts, ("y ~ x", "negbin1"), ("y ~ x", "negbin"), "vuong"),
    (ics.counts, ("y ~ x", "negbin1"), ("y ~ 1", "negbin"), "chi-square"),
    (ics.counts, ("y ~ 1", "hurdle_poisson"), ("y ~ 1", "poisson"), "chi-square"),
    (ics.counts, ("y ~ x", "hurdle_poisson"), ("y ~ x", "poisson"), "vuong"),
    (ics.counts, ("y ~ x", "poisson"), ("y ~ I(2 * x)", "poisson"), "none"),
    (ics.severity, ("loss", "gamma"), ("loss", "exponential"), "chi-square"),
    (ics.severity, ("loss", "generalized_gamma"), ("loss", "lognormal"), "chi-square"),
    (ics.severity, ("loss ~ x", "burr"), ("loss", "loglogistic"), "chi-square"),
    (ics.severity, ("loss", "pareto"), ("loss", "exponential"), "boundary"),
    (ics.severity, ("loss", "burr"), ("loss", "exponential"), "boundary"),
    (ics.severity, ("loss", "burr"), ("loss", "lognormal"), "vuong"),
    (ics.severity, ("loss", "mixed_exponential_2"), ("loss", "exponential"), "bootstrap"),
    (ics.severity, ("loss", "mixed_lognormal_2"), ("loss", "lognormal"), "bootstrap"),
    (ics.severity, ("loss", "gamma"), ("loss", "gamma", {"fixed": {"gamma": {"alpha": 2}}}), "chi-square"),
    (ics.severity, ("loss", "weibull"), ("loss", "gamma", {"fixed": {"gamma": {"alpha": 2}}}), "vuong"),
    (
        ics.severity,
        ("loss", "inverse_gaussian"),
        ("loss", "inverse_gaussian", {"fixed": {"inverse_gaussian": {"theta": 50}}}),
        "chi-square",
    ),
    (ics.severity, ("loss", "gpd", ABOVE), ("loss", "exponential", ABOVE), "chi-square"),
    (ics.severity, ("loss", "gpd", ABOVE), ("loss", "single_pareto", ABOVE), "chi-square"),
    (ics.severity, ("loss ~ x", "gpd", ABOVE), ("loss", "single_pareto", ABOVE), "chi-square"),
    (ics.severity, ("loss", "gpd", ABOVE), ("loss", "pareto", ABOVE), "bootstrap"),
    (ics.severity, ("loss ~ x", "gpd"), ("loss ~ x", "pareto"), "bootstrap"),
    (ics.severity, ("loss ~ x", "gpd", ABOVE), ("loss ~ x", "pareto", ABOVE), "vuong"),
    (ics.severity, ("loss", "gpd"), ("loss", "single_pareto"), "vuong"),
    (ics.severity, ("loss", "pareto", ABOVE), ("loss", "single_pareto", ABOVE), "bootstrap"),
    (ics.continuous, ("x", "student_t"), ("x", "student_t", {"fixed": {"student_t": {"df": 1}}}), "boundary"),
    (ics.counts, ("g", "binomial"), ("g", "binomial", {"fixed": {"binomial": {"trials": 9}}}), "bootstrap"),
    (ics.binary, ("flag ~ x", "probit"), ("flag ~ 1", "logit"), "chi-square"),
    (ics.binary, ("flag ~ x + z", "probit"), ("flag ~ x", "logit"), "vuong"),
    (ics.continuous, ("loss ~ x", "student_t"), ("loss ~ x", "normal"), "boundary"),
    (ics.continuous, ("log(loss) ~ x + z", "normal"), ("loss ~ x", "normal"), "vuong"),
    (ics.continuous, ("boxcox(loss) ~ x", "normal"), ("log(loss) ~ x", "normal"), "chi-square"),
    (ics.continuous, ("boxcox(loss) ~ x", "normal"), ("loss ~ x", "normal"), "chi-square"),
    (ics.continuous, ("boxcox(loss) ~ x", "normal"), ("log1p(loss) ~ x", "normal"), "vuong"),
    (ics.continuous, ("loss ~ x + z", "lognormal"), ("log(loss) ~ x", "normal"), "chi-square"),
]


@pytest.mark.parametrize(("function", "larger", "smaller", "method"), PAIRS)
def test_the_test_follows_from_the_families_and_the_terms(data, function, larger, smaller, method):
    result = joined(function, data, larger, smaller)
    assert result.versus("a", "b").method == method
    assert result.versus("b", "a").method == method


def test_p_values_of_nested_pairs(data):
    versus = joined(ics.counts, data, ("y ~ x + z + g", "negbin"), ("y ~ x", "negbin")).versus("a", "b")
    assert versus.p_value == pytest.approx(stats.chi2.sf(versus.gain, 2))
    versus = joined(ics.counts, data, ("y ~ x", "negbin"), ("y ~ x", "poisson")).versus("b", "a")
    assert versus.p_value == pytest.approx(stats.chi2.sf(-versus.gain, 1) / 2, rel=1e-9, abs=0)
    versus = joined(ics.counts, data, ("y ~ x + z", ZINB), ("y ~ x", "negbin")).versus("a", "b")
    assert versus.p_value == pytest.approx(stats.chi2.sf(versus.gain, [1, 2]).mean())


def test_a_fit_on_its_boundary_gains_nothing():
    result = ics.counts([1, 2, 2, 3, 2, 1, 3, 2], families=["poisson", "negbin"])
    assert result.versus("negbin", "poisson").p_value == 1


def test_subsets_of_a_search(data):
    result = ics.counts("y ~ x + z", data, families=["poisson"], search="all")
    name = {frozenset(result[name].terms): name for name in result}
    assert result.versus(name[frozenset("xz")], name[frozenset()]).method == "chi-square"
    assert result.versus(name[frozenset("x")], name[frozenset("z")]).method == "vuong"


def test_vuong_against_the_plain_statistic(data):
    x = data.loss.to_numpy()
    result = ics.severity(x, families=["lognormal", "weibull"])
    weibull = result["weibull"].params
    ratios = stats.lognorm.logpdf(x, *stats.lognorm.fit(x, floc=0)) - stats.weibull_min.logpdf(
        x, weibull["tau"], scale=weibull["theta"]
    )
    z = ratios.mean() / stats.sem(ratios)
    versus = result.versus("lognormal", "weibull")
    assert versus.figures["z"] == pytest.approx(z, rel=1e-5)
    assert versus.p_value == pytest.approx(2 * stats.norm.sf(abs(z)), rel=1e-4)


def test_vuong_cannot_tell_one_distribution_from_itself(data):
    assert ics.counts("y", data, families=["negbin", "negbin1"]).versus("negbin", "negbin1").p_value == 1


@pytest.mark.parametrize("value", [0.3, 2.0, 3.5, 9.0, 40.0])
def test_weighted_chi_square_against_a_convolution(value):
    def tail(u):  # of 3 A + ½ B, given that B = u²
        return 2 * stats.norm.pdf(u) * stats.chi2.sf((value - u * u / 2) / 3, 1)

    exact = integrate.quad(tail, 0, 12, points=[(2 * value) ** 0.5])[0]
    assert weighted_chi_square(value, np.array([3.0, 0.5])) == pytest.approx(exact, rel=1e-6)


@pytest.mark.parametrize("df", [1, 2, 7, 400])
@pytest.mark.parametrize("p", [0.99, 0.6, 0.4, 0.05, 1e-8, 1e-200])
def test_equal_weights_give_a_chi_square(df, p):
    assert weighted_chi_square(7 * stats.chi2.isf(p, df), np.full(df, 7.0)) == pytest.approx(
        p, rel=1e-6, abs=0
    )


def test_weights_and_row_order_change_no_test(data):
    table = data.assign(w=np.arange(240) % 3 + 1)
    repeated = table.loc[table.index.repeat(table.w)]
    plain = joined(ics.counts, repeated, ("y ~ x", "negbin"), ("y ~ x", "negbin1")).versus("a", "b")
    fits = {
        "a": ics.counts("y ~ x", table, families=["negbin"], weights="w").best,
        "b": ics.counts("y ~ x", repeated.sample(frac=1, random_state=1), families=["negbin1"]).best,
    }
    weighted = ics.counts("y ~ x", table, families=["negbin", "negbin1"], weights="w")
    assert ics.compare(fits).versus("a", "b").figures == pytest.approx(plain.figures, rel=1e-4)
    assert weighted.versus("negbin", "negbin1").figures == pytest.approx(plain.figures, rel=1e-4)


def test_rows_that_cannot_be_paired_get_no_test(data):
    fits = {
        "a": ics.counts("y ~ x", data, families=["poisson"]),
        "b": ics.counts("y ~ z", data[::-1], families=["poisson"]),
    }
    versus = ics.compare(fits).versus("a", "b")
    assert versus.p_value is None
    assert "which row is which" in versus.test


def test_clusters_of_copies_give_the_test_of_one_copy():
    rng = np.random.default_rng(2)
    once = pd.DataFrame({"x": rng.normal(size=2000), "id": np.arange(2000)})
    once["y"] = rng.poisson(np.exp(1 + 0.015 * once.x))
    formulas = {"a": "y ~ x", "b": "y ~ 1"}
    single = ics.counts(formulas, once, families=["poisson"]).versus("a", "b")
    copies = ics.counts(formulas, pd.concat([once] * 5), families=["poisson"], cluster="id").versus("a", "b")
    assert copies.gain == pytest.approx(5 * single.gain)
    assert stats.chi2.isf(copies.p_value, 1) == pytest.approx(single.gain, rel=0.15)


def test_a_bootstrap_waits_until_it_is_asked_for(data, tmp_path):
    result = ics.counts("y ~ x", data, families=["poisson", ZINB])
    versus = result.versus(ZINB, "poisson", nsim=39, seed=3)

    def recorded():
        result.save(tmp_path / "result.json")
        return json.dumps(json.loads((tmp_path / "result.json").read_text())["sections"]["versus"])

    assert "asked for" in repr(versus)
    assert '"p_value": null' in recorded()
    assert versus.p_value == 1 / 40
    assert '"p_value": 0.025' in recorded()
    assert "0.025" in str(ics.load(tmp_path / "result.json"))
    assert pickle.loads(pickle.dumps(result)).versus(ZINB, "poisson").method == "bootstrap"


@pytest.mark.parametrize("options", [{}, {"deductible": 0.2, "limit": 2.0}])
def test_a_bootstrap_of_a_regular_nesting_agrees_with_chi_square(options):
    x = np.random.default_rng(4).gamma(1.12, size=400)
    x = np.minimum(x[x > options.get("deductible", 0)], options.get("limit", np.inf))
    result = ics.severity(x, families=["exponential", "weibull"], **options)
    simulated = result.versus("weibull", "exponential", nested="irregular").p_value
    assert simulated == pytest.approx(result.versus("weibull", "exponential").p_value, abs=0.05)


@pytest.mark.parametrize("cap", [None, 4])
def test_a_bootstrap_of_a_frequency_table_agrees_with_the_mixture(cap):
    table = {"y": [0, 1, 2, 3, 4], "w": [195, 172, 88, 33, 12], "open": [0, 0, 0, 0, bool(cap)]}
    result = ics.counts("y", table, weights="w", censored="open", families=["poisson", "negbin"])
    simulated = result.versus("negbin", "poisson", nested="irregular").p_value
    assert 0.03 < simulated < 0.5
    assert simulated == pytest.approx(result.versus("negbin", "poisson").p_value, abs=0.05)


def test_reported_numbers_have_no_test_until_the_nesting_is_stated():
    figures = {"a": (-58, 2), "b": (-60, 1), "c": (-61, 2)}
    result = ics.compare([ics.Reported(name, loglik=ll, k=k, n=100) for name, (ll, k) in figures.items()])
    assert (result.versus("a", "b").test, result.versus("a", "b").p_value) == (None, None)
    assert result.versus("a", "b", nested=True).p_value == pytest.approx(0.0455003, rel=1e-5)
    assert result.versus("a", "b", nested="boundary").p_value == pytest.approx(0.0227501, rel=1e-5)
    for pair, nested, message in [
        ("cb", True, "fits worse"),
        ("ac", True, "equally many"),
        ("ab", "irregular", "rows are needed"),
        ("ab", "boundry", "boundary"),
    ]:
        with pytest.raises(ics.InputError, match=message):
            result.versus(*pair, nested=nested)


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_true_nulls_are_seldom_rejected(scenario):
    problems = 8 if scenario.method == "bootstrap" else 50
    rate, failed = rejection_rate(scenario, problems)
    assert rate * (problems - failed) <= stats.binom.isf(0.001, problems, 0.05)
    assert failed <= 1


def test_a_bootstrap_of_billions_of_banded_losses_agrees_with_chi_square():
    edges = np.array([0, 100, 500, 1000, 2000, np.inf])
    claims = np.random.default_rng(3).multinomial(2 * 10**9, np.diff(stats.expon.cdf(edges, scale=800)))
    result = ics.severity(edges[:-1], upper=edges[1:], weights=claims, families=["exponential", "weibull"])
    simulated = result.versus("weibull", "exponential", nested="irregular").p_value
    assert simulated == pytest.approx(result.versus("weibull", "exponential").p_value, abs=0.05)


def test_rows_are_paired_across_calls_that_differ_in_order_and_in_the_last_digit(data):
    loss = data["loss"].to_numpy()
    together = ics.severity(loss, families=["gamma", "lognormal", "exponential"])
    others = ics.severity(loss[::-1] * (1 + 1e-15), families=["lognormal", "exponential"])
    apart = ics.compare([together["gamma"], others])
    for rival in others:
        ours, theirs = apart.versus("gamma", rival), together.versus("gamma", rival)
        assert (ours.method, ours.p_value) == (theirs.method, pytest.approx(theirs.p_value, rel=1e-5, abs=0))
