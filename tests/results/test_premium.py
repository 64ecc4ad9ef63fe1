"""What a comparison recommends where its leading models' own means will not do."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special, stats

import icselect as ics

FAMILIES = ["hurdle_lognormal", "hurdle_gamma"]


@pytest.fixture(scope="module")
def book():
    """The young have claims of the same median as the rest, and a far higher mean."""
    rng, n = np.random.default_rng(0), 12_000
    rows = pd.DataFrame({"age": rng.choice(["old", "young"], n), "years": rng.uniform(0.1, 1, n)})
    rows["z"] = rng.normal(size=n)
    sizes = rng.lognormal(6, np.where(rows.age == "young", 1.5, 0.6))
    return rows.assign(cost=sizes * (rng.random(n) < 0.5 * rows.years))


@pytest.fixture(scope="module")
def result(book):
    return ics.semicontinuous("cost ~ age", book, exposure="years", families=FAMILIES)


def test_a_premium_is_the_poisson_scores_mean_with_its_sandwich(book, result):
    glm = smf.glm("cost ~ age", book, exposure=book.years, family=sm.families.Poisson()).fit(cov_type="HC0")
    new = pd.DataFrame({"age": ["old", "young"], "years": [1.0, 0.25]})
    expected = glm.get_prediction(new, exposure=new.years)
    assert result.best.family == "hurdle_lognormal"
    assert result.best.predict(new)[1] < 0.8 * expected.predicted_mean[1]
    assert result.predict(new) == pytest.approx(expected.predicted_mean)
    assert result.predict(new, se=True)["se"].to_numpy() == pytest.approx(expected.se_mean, rel=1e-4)
    price = result.quantities(data=new[1:], interval=True, nboot=0).loc["recommended"]
    assert price["mean"] == pytest.approx(expected.predicted_mean[1])
    reach = 1.959964 * expected.se_mean[1] / price["mean"]
    assert price["mean_high"] == pytest.approx(price["mean"] * np.exp(reach), rel=1e-4)


def test_effects_and_validation_follow_the_premium(book, result):
    totals = book.groupby("age")[["cost", "years"]].sum()
    assert result.effects("age")["rate"].to_numpy() == pytest.approx(totals.cost / totals.years)
    assert list(result.validate(book, by="age").index.unique("model")) == FAMILIES
    balanced = result.record()["sections"]["validation_premium"]
    assert "100.0% of the balanced predictions" in balanced["verdict"]


def test_without_exposure_two_parts_give_way_only_to_a_gap_beyond_chance(book):
    result = ics.semicontinuous("cost ~ age", book, families=FAMILIES)
    assert result.predict() == pytest.approx(book.groupby("age").cost.transform("mean"))
    rng = np.random.default_rng(1)
    sound = book.assign(
        cost=rng.lognormal(6 + book.z / 2, 1) * (rng.random(len(book)) < stats.norm.cdf(book.z))
    )
    result = ics.semicontinuous("cost ~ z + age", sound[:2000], families=FAMILIES)
    assert result.predict() == pytest.approx(result["hurdle_lognormal"].predict())


def test_a_model_named_alone_stands(book):
    alone = ics.semicontinuous("cost ~ age", book, exposure="years", families="hurdle_lognormal")
    assert alone.predict() == pytest.approx(alone.best.predict())


@pytest.mark.parametrize("part", [{"zero": "z + log(years)"}, {"dispersion": "z"}])
def test_a_premium_takes_in_the_covariates_of_the_other_parts(book, part):
    result = ics.semicontinuous("cost ~ age", book, exposure="years", families=FAMILIES, **part)
    glm = smf.glm("cost ~ age + z", book, exposure=book.years, family=sm.families.Poisson()).fit()
    assert result.predict() == pytest.approx(glm.fittedvalues.to_numpy())
    assert result.predict(book[:5]) == pytest.approx(glm.fittedvalues[:5].to_numpy())
    assert result.relativities().loc["z", "relativity"].item() == pytest.approx(np.exp(glm.params["z"]))
    at_one = glm.predict(book.assign(z=1), exposure=book.years).mean()
    assert result.effects("z", at=[1])["estimate"].item() == pytest.approx(at_one)
    result.validate(book)
    assert (
        "100.0% of the balanced predictions" in result.record()["sections"]["validation_premium"]["verdict"]
    )


@pytest.mark.parametrize("more", [[], ["tweedie"]])
def test_under_random_effects_a_premium_balances_and_is_proportional_to_exposure(book, more):
    rng, rows = np.random.default_rng(5), book[:3000].assign(g=np.arange(3000) % 10)
    rows = rows.assign(cost=rows.cost * rng.lognormal(0, 0.7, 10)[rows.g])
    result = ics.semicontinuous("cost ~ age + (1 | g)", rows, exposure="years", families=FAMILIES + more)
    assert result.best.family == "hurdle_lognormal"
    assert result.best.predict()[rows.age == "young"].sum() < 0.85 * rows.cost[rows.age == "young"].sum()
    totals = rows.assign(premium=result.predict()).groupby("age")[["cost", "premium"]].sum()
    assert totals.premium.to_numpy() == pytest.approx(totals.cost, rel=0.06)
    assert result.predict(rows.assign(years=1.0)) * rows.years.to_numpy() == pytest.approx(result.predict())
    assert len(result.relativities().loc["g"]) == 10


@pytest.mark.parametrize(
    ("formula", "search"), [("cost", None), ("cost ~ 0 + age", None), ("cost ~ age + z", "all")]
)
def test_a_premium_balances_under_any_design(book, formula, search):
    result = ics.semicontinuous(formula, book, exposure="years", families=FAMILIES, search=search)
    assert result.predict(se=True)["mean"].sum() == pytest.approx(book.cost.sum())


def test_a_gammas_relativities_take_the_sandwich_where_claims_vary_more():
    rng = np.random.default_rng(2)
    claims = pd.DataFrame({"area": rng.choice(["a", "b"], 3000), "loss": rng.lognormal(6, 1.3, 3000)})
    logs = claims.groupby("area").loss.agg(lambda own: own.var(ddof=0) / own.mean() ** 2 / len(own))
    result = ics.severity("loss ~ area", claims, families="gamma")
    line = result.relativities(base={"area": "a"}).loc["area", "b"]
    assert np.log(line.high / line.low) / 3.92 == pytest.approx(np.sqrt(logs.sum()), rel=0.02)  # ours has t
    line = result.relativities("gamma", base={"area": "a"}).loc["area", "b"]
    assert np.log(line.high / line.low) / 3.92 < 0.7 * np.sqrt(logs.sum())


def test_an_infinite_mean_that_the_experience_allows_stays_infinite():
    losses = stats.lognorm(1.5, scale=1000).ppf((np.arange(20) + 0.5) / 20)
    result = ics.severity(losses, families=["lognormal", "inverse_weibull"])
    assert result.quantities().loc[["averaged", "recommended"], "mean"].tolist() == [np.inf] * 2
    assert ics.aggregate(3, result).quantities().loc["recommended", "mean"] == np.inf


def test_new_rows_have_a_recommended_mean_under_students_t_of_a_logarithm():
    rng = np.random.default_rng(3)
    x = rng.normal(size=300)
    logs = x + 0.3 * rng.standard_t(6, 300)
    result = ics.continuous("log(y) ~ x", {"x": x, "y": np.exp(logs)}, families=["normal", "student_t"])
    line = sm.OLS(logs, sm.add_constant(x)).fit()
    prices = result.quantities(data={"x": [1.0]})
    assert prices.loc["averaged", "mean"] == np.inf
    assert prices.loc["recommended", "mean"] == pytest.approx(np.exp(line.params.sum() + line.ssr / 600))


def test_a_named_two_part_model_has_the_relativities_of_its_own_means(book):
    result = ics.semicontinuous("cost ~ age", book, families=FAMILIES)
    line = result.relativities("hurdle_lognormal", base={"age": "old"}).loc["age", "young"]
    positive = book[book.cost > 0]
    logs, chance = np.log(positive.cost).groupby(positive.age), (book.cost > 0).groupby(book.age).mean()
    means, variance = chance * np.exp(logs.mean()), logs.var(ddof=0) @ logs.size() / len(positive)
    assert line.relativity == pytest.approx(means["young"] / means["old"])
    error = np.sqrt(((1 - chance + variance) / logs.size()).sum())
    assert np.log(line.high / line.relativity) == pytest.approx(1.959964 * error, rel=1e-4)


def test_predicted_losses_say_when_they_miss_the_total():
    rng = np.random.default_rng(4)
    losses = rng.gamma(20, 50, 2000) * np.where(rng.random(2000) < 0.05, 30, 1)
    share = losses.mean() / np.exp(np.log(losses).mean() + np.log(losses).var(ddof=0) / 2)
    for family, said in (("lognormal", True), ("gamma", False)):
        result = ics.severity(losses, families=family)
        result.predict({"x": [0]}, se=True)
        text = " ".join(str(result).split())
        assert ("no price" in text, f"come to {share:.1%}" in text) == (said, said)


def test_a_class_coded_0_and_1_must_balance_though_the_whole_book_does():
    normal = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    costs = np.exp(np.r_[6 + 0.3 * normal, 6 + 0.9 * normal])
    rows = pd.DataFrame(
        {"cost": np.r_[costs, np.zeros(2000)], "young": np.repeat([0, 1, 0, 1], [2000, 2000, 1000, 1000])}
    )
    result = ics.semicontinuous("cost ~ young", rows, families=FAMILIES)
    assert abs(result.best.predict().sum() - rows.cost.sum()) < 2 * rows.cost.std() * len(rows) ** 0.5
    assert result.predict() == pytest.approx(rows.groupby("young").cost.transform("mean"))


def test_counts_whose_leader_misses_the_total_take_the_poisson_scores_mean():
    rng = np.random.default_rng(6)
    rows = pd.DataFrame({"x": rng.normal(size=1500), "z": rng.normal(size=1500)})
    rows["y"] = rng.poisson(4 * rng.gamma(2, 0.5, 1500) / (1 + np.exp(-3 * rows.x)))  # it levels off
    result = ics.counts("y ~ x", rows, families=["poisson", "negbin", "geometric"])
    glm = smf.glm("y ~ x", rows, family=sm.families.Poisson()).fit(cov_type="HC0")
    assert result.best.predict().sum() > 1.1 * rows.y.sum()
    expected, found = glm.get_prediction(rows[:3]), result.predict(rows[:3], se=True)
    assert found["mean"].to_numpy() == pytest.approx(expected.predicted_mean)
    assert found["se"].to_numpy() == pytest.approx(expected.se_mean, rel=1e-4)
    assert result.effects("x", at=[0])["estimate"].item() == pytest.approx(np.exp(glm.params["Intercept"]))
    assert "effects come from a fit of the same terms by the Poisson score" in result.methods
    year = ics.aggregate(result, ics.severity([1.0, 3.0], families="exponential"), data=rows)
    assert year.quantities().loc["recommended", "mean"] == pytest.approx(2 * rows.y.sum())
    sound = ics.counts("y ~ z", rows, families=["poisson", "negbin"])
    assert sound.predict() == pytest.approx(sound["negbin"].predict(), rel=1e-9)


def test_under_skewed_errors_the_mean_is_that_of_least_squares():
    rng = np.random.default_rng(7)
    rows = pd.DataFrame({"g": rng.choice(["a", "b"], 600)})
    rows["y"] = (rows.g == "b") + rng.lognormal(0, 1, 600)
    result = ics.continuous("y ~ g", rows)
    assert result.best.family == "student_t"
    assert result.effects("g")["estimate"].to_numpy() == pytest.approx(rows.groupby("g").y.mean())
    assert result.predict() == pytest.approx(rows.groupby("g").y.transform("mean"))
    line = smf.ols("y ~ g", rows).fit().get_prediction(pd.DataFrame({"g": ["a"]}))
    price = result.quantities(data={"g": ["a"]}, interval=True, nboot=0).loc["recommended"]
    assert price.tolist() == pytest.approx([*line.predicted_mean, *line.conf_int()[0]], rel=2e-3)
    rows["y"] = rng.standard_t(4, 600) + np.r_[[1000] * 3, [0] * 597]  # slips of the pen are no skewness
    result = ics.continuous("y ~ g", rows)
    assert result.predict() == pytest.approx(result["student_t"].predict())


def test_the_experience_of_clustered_losses_counts_for_their_clusters():
    rng, storm = np.random.default_rng(3), np.repeat(np.arange(60), 40)
    rows = pd.DataFrame(
        {"loss": np.exp(rng.normal(0, 0.8, 60)[storm] + rng.normal(0, 0.6, 2400)), "storm": storm}
    )
    result = ics.severity("loss", rows, families="lognormal", cluster="storm")
    seen = result.quantities(limited=2, var=0.5, interval=True, nboot=0).loc["observed"]
    error = rows.loss.clip(upper=2).groupby(storm).mean().sem()
    assert seen["limited_2_high"] - seen["limited_2_low"] == pytest.approx(3.92 * error, rel=0.03)
    error = (rows.loss > rows.loss.median()).groupby(storm).mean().sem()
    ends = rows.loss.quantile([0.5 + 1.96 * error, 0.5 - 1.96 * error])  # Woodruff's interval
    assert seen[["var_0.5_high", "var_0.5_low"]].to_numpy() == pytest.approx(ends, rel=0.05)
    # The lognormal is the truth. Taken as independent, such losses contradict it.
    asked = {"var": 0.99, "layers": [(2, 3)]}
    assert not result.quantities(**asked).attrs["contradicted"]
    assert ics.severity("loss", rows, families="lognormal").quantities(**asked).attrs["contradicted"]


def test_dry_days_lie_under_a_threshold_like_any_others():
    fit = ics.severity([0, 0, 3, 12, 16, 0, 26], threshold=10, families="exponential").best
    assert (fit.n, fit.predict()[0]) == (3, pytest.approx(8))


def test_a_relativity_that_rests_on_an_endpoint_has_no_interval():
    rng = np.random.default_rng(9)
    rows = pd.DataFrame(
        {"g": np.repeat(["a", "b"], 40), "y": (1 + rng.pareto(3, 80)) * np.repeat([1, 2], 40)}
    )
    table = ics.severity("y ~ g", rows, families="single_pareto").relativities(
        "single_pareto", base={"g": "a"}
    )
    assert table.loc[("g", "b"), "relativity"] == pytest.approx(rows.y[40:].min() / rows.y[:40].min())
    assert table.loc[("g", "b"), ["low", "high"]].isna().all()


def test_losses_whose_leader_misses_the_total_take_the_gamma_scores_mean():
    rng = np.random.default_rng(4)
    rows = pd.DataFrame({"g": rng.choice(["a", "b"], 3000)})
    rows["loss"] = rng.gamma(20, 50, 3000) * np.where(rng.random(3000) < 0.05, 30, 1)
    result = ics.severity("loss ~ g", rows, families=["lognormal", "gamma"])
    assert result.best.predict().sum() < 0.8 * rows.loss.sum()
    by_group = rows.groupby("g").loss
    assert result.predict() == pytest.approx(by_group.transform("mean"))
    effects = result.effects("g")
    assert effects["estimate"].to_numpy() == pytest.approx(by_group.mean())
    assert effects["se"].to_numpy() == pytest.approx(by_group.sem(ddof=0), rel=1e-4)
    alone = ics.severity("loss", rows, families=["lognormal", "gamma"]).predict({"x": [0]}, se=True)
    assert alone[["mean", "se"]].iloc[0].tolist() == pytest.approx([rows.loss.mean(), rows.loss.sem(ddof=0)])


def test_a_prices_interval_allows_for_c_hat_and_a_reopened_result_says_so(tmp_path):
    counts = np.random.default_rng(10).negative_binomial(2, 0.2, 400)
    result = ics.counts(counts, families="poisson", criterion="qaic")
    price = result.quantities(interval=True).loc["poisson"]
    assert price["mean_high"] - price["mean_low"] == pytest.approx(3.92 * stats.sem(counts), rel=0.1)
    result.save(tmp_path / "result.json")
    assert "square root of ĉ" in ics.load(tmp_path / "result.json").methods


def test_a_mean_that_undoing_a_logarithm_spoils_is_fitted_on_the_responses_own_scale():
    rng = np.random.default_rng(11)
    rows = pd.DataFrame({"x": rng.normal(size=2000)})
    rows["y"] = rng.gamma(0.7, np.exp(0.5 * rows.x))  # whose logs are skewed
    result = ics.continuous("log(y) ~ x", rows)
    assert result["normal"].predict().mean() > 1.5 * rows.y.mean()
    glm = smf.glm("y ~ x", rows, family=sm.families.Gamma(sm.families.links.Log())).fit()
    scale = rows.y.sum() / glm.fittedvalues.sum()
    assert result.predict(rows[:5]) == pytest.approx(scale * glm.fittedvalues[:5].to_numpy(), rel=1e-4)
    at_zero = scale * np.exp(glm.params["Intercept"])
    assert result.effects("x", at=[0])["estimate"].item() == pytest.approx(at_zero, rel=1e-4)
    result.validate(rows)
    assert "100.0% of the balanced" in result.record()["sections"]["validation_premium"]["verdict"]
    for response in ("I(y ^ 0.1)", "log10(y)"):
        other = ics.continuous(f"{response} ~ x", rows, families=["normal", "logistic"])
        assert other.best.predict().mean() > 1.1 * rows.y.mean()
        assert other.predict() == pytest.approx(scale * glm.fittedvalues.to_numpy(), rel=1e-4)


@pytest.mark.parametrize("response", ["log1p(y)", "log(y + 0.1)"])
def test_a_logarithm_of_amounts_with_zeros_gives_way_to_the_poisson_score(response):
    rng = np.random.default_rng(14)
    rows = pd.DataFrame({"x": rng.normal(size=1000)})
    rows["y"] = rng.gamma(2, 50 * np.exp(0.3 * rows.x)) * (rng.random(1000) < 0.7)
    result = ics.continuous(f"{response} ~ x", rows, families=["normal", "logistic"])
    glm = smf.glm("y ~ x", rows, family=sm.families.Poisson()).fit()
    assert result.predict() == pytest.approx(glm.fittedvalues.to_numpy())


def test_a_mean_that_a_negative_power_makes_infinite_gives_way():
    rng = np.random.default_rng(15)
    rows = pd.DataFrame({"g": rng.choice(["a", "b"], 400)})
    rows["y"] = (1 + rng.lognormal(0, 1.5, 400)) * np.where(rows.g == "a", 1, 2)
    result = ics.continuous("boxcox(y) ~ g", rows, families=["normal", "logistic"])
    assert np.isinf(result.best.predict()).all()
    assert result.effects("g")["estimate"].tolist() == pytest.approx(rows.groupby("g").y.mean().tolist())


def test_a_product_that_is_further_from_the_rows_does_not_replace_a_root():
    rng = np.random.default_rng(16)
    rows = pd.DataFrame({"x": rng.lognormal(0, 1, 3000)})
    rows["y"] = (1 + 3 * rows.x + rng.lognormal(0, 1, 3000)) ** 2
    result = ics.continuous("sqrt(y) ~ x", rows, families=["logistic", "gumbel"])
    assert "It stands" in " ".join(result.effects("x", at=[1]).attrs["notes"])
    assert result.predict() == pytest.approx(result.best.predict())


def test_a_change_of_unit_does_not_turn_a_centre_into_a_mean():
    rng = np.random.default_rng(17)
    rows = pd.DataFrame({"x": rng.normal(size=1000)})
    rows["y"] = 100 * (rows.x + rng.lognormal(0, 1, 1000))
    result = ics.continuous("I(y / 1000) ~ x", rows)
    assert result.best.family == "student_t"
    assert result.predict() == pytest.approx(smf.ols("y ~ x", rows).fit().fittedvalues.to_numpy())


@pytest.mark.parametrize("terms", ["x", "1"])
def test_a_share_that_misses_its_total_is_the_fractional_logits(terms):
    rng = np.random.default_rng(18)
    rows = pd.DataFrame({"x": rng.normal(size=3000)})
    rows["y"] = special.expit(-6.5 + 0.3 * rows.x + rng.gamma(1.5, 0.9, 3000))  # skewed log odds
    result = ics.proportions(f"y ~ {terms}", rows)
    assert result.best.predict().mean() < 0.93 * rows.y.mean()
    glm = smf.glm(f"y ~ {terms}", rows, family=sm.families.Binomial()).fit(cov_type="HC0")
    expected, found = glm.get_prediction(rows[:3]), result.predict(rows[:3], se=True)
    assert found["mean"].to_numpy() == pytest.approx(expected.predicted_mean)
    assert found["se"].to_numpy() == pytest.approx(expected.se_mean, rel=1e-3)
    assert result.quantities(data=rows).loc["recommended", "mean"] == pytest.approx(rows.y.mean())
    result.validate(rows)
    assert "100.0% of the balanced" in result.record()["sections"]["validation_premium"]["verdict"]


@pytest.fixture(scope="module")
def grouped():
    rng, n = np.random.default_rng(19), 3000
    rows = pd.DataFrame({"x": rng.lognormal(0, 0.6, n), "g": rng.integers(0, 12, n).astype(str)})
    level = rng.lognormal(0, 0.4, 12)[rows.g.astype(int)]
    rows["loss"] = rng.gamma(0.7, 100 * level)
    rows["claims"] = rng.poisson(5 * level * rows.x * rng.gamma(5, 0.2, n))  # no exponential of x
    return rows


@pytest.mark.parametrize(
    ("call", "formula", "families", "response"),
    [
        (ics.severity, "loss ~ x + (1 | g)", ["lognormal", "inverse_gaussian"], "loss"),
        (ics.continuous, "log(loss) ~ x + (1 | g)", ["normal", "logistic"], "loss"),
        (ics.counts, "claims ~ x + (1 | g)", ["poisson", "negbin"], "claims"),
    ],
)
def test_means_under_random_effects_add_up_in_every_group(grouped, call, formula, families, response):
    result, actual = call(formula, grouped, families=families), grouped[response]
    assert abs(result.best.predict().sum() / actual.sum() - 1) > 0.05
    means = result.predict(grouped, se=True)["mean"]
    assert means.sum() == pytest.approx(actual.sum(), rel=0.01)
    by_group = pd.DataFrame({"actual": actual, "expected": means.to_numpy()}).groupby(grouped.g).sum()
    assert by_group.expected.to_numpy() == pytest.approx(by_group.actual.to_numpy(), rel=0.06)
    result.validate(grouped)
    assert "same terms and random effects" in " ".join(result.effects("x", at=[1]).attrs["notes"])


def test_a_share_under_random_effects_stays_below_one():
    rng = np.random.default_rng(20)
    rows = pd.DataFrame({"x": rng.normal(size=3000), "g": rng.integers(0, 10, 3000)})
    rows["y"] = special.expit(-6.5 + 0.3 * rows.x + 0.1 * rows.g + rng.gamma(1.5, 0.9, 3000))
    result = ics.proportions("y ~ x + (1 | g)", rows)
    assert result.best.predict().mean() < 0.9 * rows.y.mean()
    assert result.predict({"x": [40], "g": 0}).item() < 1
    said = " ".join(result.effects("x", at=[0]).attrs["notes"])
    assert "its means average" in said and "beta" in said


def test_tables_and_tariffs_under_random_effects_balance(grouped):
    severity = ics.severity("loss ~ (1 | g)", grouped, families="lognormal")
    assert severity.relativities("lognormal")["ratio"].iloc[0] < 0.8
    assert severity.relativities()["ratio"].iloc[0] == pytest.approx(1, abs=0.01)
    frequency = ics.counts("claims", grouped, families="poisson")
    cost = ics.tariff(frequency, severity).predict(grouped).mean()
    assert cost == pytest.approx(grouped.claims.mean() * grouped.loss.mean(), rel=0.01)


def test_a_gamma_score_that_is_far_off_the_total_is_not_merely_scaled_to_it():
    rng = np.random.default_rng(12)
    rows = pd.DataFrame({"x": rng.lognormal(0, 0.5, 2000)})
    rows["y"] = rows.x**2 * rng.lognormal(0, 0.2, 2000)  # a power of x, where the formula has an exponential
    gamma = smf.glm("y ~ x", rows, family=sm.families.Gamma(sm.families.links.Log())).fit()
    assert gamma.fittedvalues.sum() > 1.2 * rows.y.sum()
    poisson = smf.glm("y ~ x", rows, family=sm.families.Poisson()).fit()
    result = ics.severity("y ~ x", rows, families=["lognormal", "gamma"])
    assert result.predict() == pytest.approx(poisson.fittedvalues.to_numpy())


def test_sums_of_trials_can_contradict_a_mean():
    rng, trials = np.random.default_rng(13), np.repeat([5, 200], 150)
    rows = pd.DataFrame({"n": trials, "y": rng.binomial(trials, np.where(trials == 5, 0.8, 0.2))})
    prices = ics.binary("y", rows, trials="n").quantities(interval=True, nboot=0)
    share = rows.y.sum() / trials.sum()
    assert prices.loc["averaged", "mean"] > 1.5 * share
    error = np.linalg.norm(rows.y - share * trials) / trials.sum()
    ends = share + np.array([0, -1.96, 1.96]) * error
    assert prices.loc[["observed", "recommended"]].to_numpy() == pytest.approx(
        np.array([ends, ends]), rel=3e-3
    )


def test_a_separated_and_clustered_leader_has_a_premium_too(book):
    rows = book[:4000].assign(unit=np.arange(4000) % 40, sure=lambda own: (own.cost > 0) & (own.z > 1))
    options = {"exposure": "years", "zero": "z + sure", "cluster": "unit", "families": FAMILIES}
    result = ics.semicontinuous("cost ~ age", rows, **options)
    assert result.best.status == "boundary"
    glm = smf.glm("cost ~ age + z + sure", rows, exposure=rows.years, family=sm.families.Poisson())
    fitted = glm.fit(cov_type="cluster", cov_kwds={"groups": rows.unit})
    expected, found = (
        fitted.get_prediction(rows[:3], exposure=rows.years[:3]),
        result.predict(rows[:3], se=True),
    )
    assert found["mean"].to_numpy() == pytest.approx(expected.predicted_mean)
    assert found["se"].to_numpy() == pytest.approx(expected.se_mean, rel=1e-3)
    assert result.relativities()["low"].notna().any()
