"""The report: what it says, that it stays small and self-contained, and how a browser shows it."""

import html
import os
import re
import shutil

import docx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import icselect as ics
from icselect.analyses.check.result import Check
from icselect.cli import app

FORMULA = "operations ~ lower + vendors + budget + population"
AWKWARD = "<b>$a_$</b> & 损失 <script>"


def report(result, folder):
    result.save(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def words(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


def figures(page):
    return re.findall(r"Figure \d+\. (.*?)\.</strong>", page)


@pytest.fixture(scope="module")
def santiago(tmp_path_factory):
    result = ics.counts(FORMULA, ics.example("santiago"), families=["poisson", "negbin"])
    result.stability(20, seed=7)
    folder = tmp_path_factory.mktemp("santiago")
    return result, report(result, folder), folder / "report.html"


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Censored losses under awkward names, with a row dropped and a fit at a boundary."""
    losses = [*np.random.default_rng(1).uniform(100, 1100, 40), np.nan]
    fits = ics.severity(AWKWARD, {AWKWARD: losses}, deductible=100, limit=1000, families=["gamma", "pareto"])
    result = ics.compare({"\\alpha <i>": fits["gamma"], "_pareto": fits["pareto"]})
    folder = tmp_path_factory.mktemp("awkward")
    return result, report(result, folder), folder / "report.html"


def test_the_parts_come_in_a_reviewer_s_order(santiago):
    _, page, _ = santiago
    assert re.findall(r"<h2>(?:<span>\d+</span> )?(.*?)</h2>", page) == [
        "Verdict",
        "The data",
        "Ranking",
        "Checks and plots",
        "How sure the choice is",
        "What the choice changes",
        "Parameters",
        "Failed and boundary candidates",
        "What this does not establish",
        "Methods",
        "Reproducing this",
    ]
    assert {"Ranking", "Real and simulated data", "Hanging rootogram", "Stability"} <= set(figures(page))


def test_saving_runs_the_check_and_records_how_to_repeat_it(santiago):
    result, page, _ = santiago
    text = words(page)
    assert result.findings.latest(Check).adequate == {"negbin": True, "poisson": False}
    assert " ".join(str(result.verdict).split()) in text
    assert "negbin 6 -60.84 133.68 142.84" in text
    assert f"ics.counts('{FORMULA}'" in text
    assert "20 resamples, seed 7" in text
    assert result.record()["fingerprint"]["rows"] in text
    assert f"icselect {ics.__version__}" in text


def test_it_is_one_small_file_that_refers_to_nothing_else(santiago):
    _, page, path = santiago
    assert path.stat().st_size < 400_000
    assert not re.search(r"https?:|<script|<img|src=|@import|url\((?!#)", page)
    ids = re.findall(r' id="(.*?)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([\w-]+)', page)) <= set(ids)


def test_dropped_rows_censoring_and_boundaries_are_told(awkward):
    text = words(awkward[1])
    assert "Dropped 1 of 41 rows" in text
    assert re.search(r"Right-censored \d+ observations \([\d.]+%\), at 1,000", text)
    assert re.search(r"_pareto boundary .*exponential", text)
    assert {"Survival", "Mean excess", "Fitted density"} <= set(figures(awkward[1]))


def test_users_text_stays_text(awkward):
    page = awkward[1]
    assert not re.search("<b>|<i>|<script>", page)
    labels = [html.unescape(text) for text in re.findall(r"<text[^>]*>(.*?)</text>", page)]
    assert {AWKWARD, "\\alpha <i>", "_pareto"} <= set(labels)


def test_a_check_that_was_run_is_kept_and_the_page_repeats_exactly(tmp_path):
    rng = np.random.default_rng(2)
    result = ics.binary("y ~ x", {"x": rng.normal(size=60), "y": rng.random(60) < 0.4}, families=["logit"])
    check = result.check(199, seed=5)
    page = report(result, tmp_path)
    assert result.findings.latest(Check) is check
    assert "199 simulations, seed 5" in page
    assert "Calibration" in figures(page)
    assert report(result, tmp_path) == page


def test_a_loaded_result_reports_what_it_kept(santiago, tmp_path):
    santiago[0].save(tmp_path / "result.json")
    page = report(ics.load(tmp_path / "result.json"), tmp_path)
    assert figures(page) == ["Ranking", "Stability", "Coefficients"]
    assert "Failing: poisson" in page
    assert "need the rows" in page


def test_reported_numbers_claim_no_check(tmp_path):
    text = words(report(ics.compare([ics.Reported("a", loglik=-60, k=1, n=100)]), tmp_path))
    assert "Whether it fits Not checked" in text
    assert "The rows are needed" in text
    assert "verified" not in text


def test_reported_numbers_beside_a_fit_leave_the_plots_to_the_fit(tmp_path):
    ours = ics.counts([0, 1, 1, 2, 4], families=["poisson"]).best
    text = words(report(ics.compare([ours, ics.Reported("theirs", loglik=-3, k=2, n=5)]), tmp_path))
    assert "they leave out theirs" in text
    assert "Passing: poisson" in text
    assert "That theirs fits. It has not passed" in text
    assert "verified" not in text


def test_a_result_in_which_every_fit_failed(tmp_path):
    result = ics.severity([5.0] * 9, families=["gamma", "lognormal"])
    text = words(report(result, tmp_path))
    assert "No candidate could be fitted" in text
    assert f"gamma failed {result['gamma'].reason}" in text


def test_a_search_of_1024_models_stays_small(tmp_path):
    rng = np.random.default_rng(3)
    columns = {f"x{i}": rng.normal(size=80) for i in range(10)}
    data = {**columns, "y": columns["x3"] + rng.normal(size=80)}
    result = ics.continuous(f"y ~ {' + '.join(columns)}", data, families=["normal"], search="all")
    page = report(result, tmp_path)
    assert len(page.encode()) < 600_000
    assert "Importance" in figures(page)
    assert "the 512 models with x3" in page


def test_many_segments_stay_small_and_say_what_was_left_unchecked(tmp_path):
    rng = np.random.default_rng(4)
    data = {"claims": rng.poisson(2, 3000), "branch": np.arange(3000) % 150}
    result = ics.counts("claims", data, families=["poisson", "geometric"], by="branch")
    page = report(result, tmp_path)
    assert len(page.encode()) < 800_000
    assert sum("check" in part.findings for part in result.values()) == 12
    assert "138 segments that were not checked" in page
    assert "3,000 observations of claims, separately in each of 150 segments by branch" in page


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on the PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


# The labels that a drawing cuts off, allowing two pixels for the browser's own font.
CUT_OFF = """() => [...document.querySelectorAll("svg text")].filter(text => {
    const own = text.getBoundingClientRect(), frame = text.closest("svg").getBoundingClientRect();
    return own.left < frame.left - 2 || own.right > frame.right + 2;
}).map(text => text.textContent)"""


@pytest.mark.parametrize("name", ["santiago", "awkward"])
def test_a_browser_shows_it_with_no_error_and_no_request(browser, name, request):
    path = request.getfixturevalue(name)[2]
    page, messages, requests = browser.new_page(), [], []
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(str(error)))
    page.on("request", lambda sent: requests.append(sent.url))
    page.goto(path.as_uri())
    for width, media in ((1280, "screen"), (360, "screen"), (680, "print")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert min(drawing.bounding_box()["width"] for drawing in page.locator("svg").all()) > 300
    assert page.evaluate(CUT_OFF) == []
    assert page.locator("b, i, script").count() == 0
    assert messages == []
    assert requests == [path.as_uri()]


def first_page(page):
    return words(page.partition("<nav")[0])


def test_the_first_page_stands_alone(santiago):
    result, page, _ = santiago
    text = first_page(page)
    topics = ["The question", "The choice", "How sure", "Whether it fits", "What it changes"]
    assert sorted(topics, key=text.index) == topics
    assert "negative binomial model with lower, vendors, budget and population" in text
    assert "Very strong evidence It leads the runner-up, poisson, by 93.1 in AIC." in text
    assert "It passes the check" in text and "In 20 resamples" in text
    rows = pd.read_csv(ics.example("santiago"))
    assert f"{result.best.predict(rows.assign(lower=70)).mean():#.4g} (at 70)" in text
    assert "effects" not in result.findings


def test_the_analyst_s_words_are_text_in_every_format_and_are_kept(tmp_path):
    result = ics.severity([600, 900, 1500], deductible=500, families=["exponential", "gamma"])
    cover = {
        "title": AWKWARD,
        "author": "<i>A & B</i>",
        "rationale": "One `x`.\n\n{{ 2 }} %",
        "currency": "€",
    }
    result.save(tmp_path / "result.json", **cover)
    result.save(tmp_path / "report.html", **cover)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"{AWKWARD} <i>A & B</i>" in first_page(page) and not re.search("<b>|<i>|<script>", page)
    assert "<p>One `x`.</p><p>{{ 2 }} %</p>" in page
    assert "One value in 100 above €500 exceeds" in first_page(page)
    assert AWKWARD not in words(report(result, tmp_path))
    ics.load(tmp_path / "result.json").save(tmp_path / "result.docx", author="C")
    said = [own.text for own in docx.Document(tmp_path / "result.docx").paragraphs]
    assert said[:6] == [AWKWARD, "C", "Amounts are in €.", "Rationale", "One `x`.", "{{ 2 }} %"]
    with pytest.raises(ics.InputError, match="`title` takes text"):
        result.save(tmp_path / "report.html", title=3)


def test_the_command_line_takes_the_same_words(tmp_path):
    arguments = ["counts", "example:santiago", "operations", "--families", "poisson", "--title", "Raids"]
    assert "--save" in CliRunner().invoke(app, arguments).output
    done = CliRunner().invoke(app, [*arguments, "--unit", "raids", "--save", str(tmp_path / "result.md")])
    assert done.exit_code == 0, done.output
    assert (tmp_path / "result.md").read_text().startswith("## Raids\n\nAmounts are in raids.")


def test_what_reviewers_skip_is_cut(santiago, tmp_path):
    result, page, _ = santiago
    assert not {"Gain and charge", "Distribution function"} & set(figures(page))
    assert len(re.findall('aria-label="Q–Q', page)) == 1
    assert f"{result['poisson'].coef['budget']:#.4g}" not in words(page)
    fits = [ics.Reported("a", neg2loglik=200, k=1, n=40), ics.Reported("b", neg2loglik=196.4, k=2, n=40)]
    assert "Gain and charge" in figures(report(ics.compare(fits), tmp_path))


def test_the_design_stands_under_the_data_and_in_the_methods(tmp_path):
    rng = np.random.default_rng(5)
    rows = {"y": rng.poisson(2, 120), "x": rng.normal(size=120), "years": 0.5, "w": np.tile([1, 3], 60)}
    rows = pd.DataFrame(rows).assign(school=np.arange(120) // 6, area=np.arange(120) // 60)
    design = {"sampling_weights": "w", "cluster": "school", "strata": "area"}
    result = ics.counts(["y ~ x", "y ~ 1"], rows, exposure="years", families=["poisson"], **design)
    text = words(report(result, tmp_path))
    assert "Exposure years; 60.00 in all" in text
    assert (
        "Sampling weights w; the largest is 3.0 times the smallest, and the effective sample size is 96"
        in text
    )
    assert "Strata area; 2 in all Clusters school; 20 in all, of 6 rows" in text
    assert result.methods in text
    for said in (
        "2 models to 120 observations of y",
        "exposure (years)",
        "design effect",
        "clusters (school)",
    ):
        assert said in result.methods
    result.save(tmp_path / "result.json")
    assert ics.load(tmp_path / "result.json").methods == result.methods


def test_a_long_table_folds_away(browser, tmp_path):
    report(ics.compare([ics.Reported(f"m{k}", loglik=-60, k=k, n=99) for k in range(1, 31)]), tmp_path)
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("tbody tr:visible").count() == 12
    page.get_by_text("18 more rows").click()
    assert page.locator("tbody tr:visible").count() == 30


def test_the_price_stands_on_the_first_page(tmp_path):
    result = ics.severity([600, 900, 1500], deductible=500, families=["exponential"])
    result.quantities(layers=[(500, 1000)])
    price = 500 * (np.exp(-1) - np.exp(-2))
    headline = first_page(report(result, tmp_path))
    assert f"layer 500 xs 1,000 {price:.1f} per loss above 500" in headline
