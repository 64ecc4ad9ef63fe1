import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import icselect as ics

SAMPLE = Path(__file__).with_name("format_1.json")
FORMULA = "operations ~ lower + vendors + budget + population"


@pytest.fixture(scope="module")
def fresh():
    return ics.counts(
        FORMULA, ics.example("santiago"), families=["poisson", "negbin", "zero_inflated_negbin"]
    )


@pytest.fixture
def damaged(tmp_path):
    def write(change):
        record = json.loads(SAMPLE.read_text())
        change(record)
        (tmp_path / "changed.json").write_text(json.dumps(record))
        return tmp_path / "changed.json"

    return write


def test_the_sample_of_format_1_opens_and_matches_todays_fingerprint(fresh):
    loaded = ics.load(SAMPLE)
    assert loaded.table.loc[["negbin", "poisson"], "aic"].tolist() == pytest.approx(
        [133.6848, 226.7905], abs=1e-4
    )
    assert loaded["negbin"].params["theta"] == pytest.approx(0.36752, abs=1e-5)
    assert (loaded.verdict.model, loaded.verdict.runner_up) == ("negbin", "poisson")
    assert ics.compare([loaded["poisson"], fresh["negbin"]]).best.name == "negbin"


def test_format_1_grows_by_new_keys_only(fresh):
    def paths(value, prefix=""):
        if isinstance(value, list):
            return {path for item in value for path in paths(item, prefix)}
        items = value.items() if isinstance(value, dict) else ()
        return {prefix} | {path for key, item in items for path in paths(item, f"{prefix}/{key}")}

    sample = json.loads(SAMPLE.read_text()) | {"sections": {}}
    assert paths(sample) <= paths(fresh.record())


def test_a_loaded_result_is_the_same_but_for_its_rows(fresh, tmp_path):
    fresh.save(tmp_path / "result.json")
    loaded = ics.load(tmp_path / "result.json")
    pd.testing.assert_frame_equal(loaded.table, fresh.table)
    assert (str(loaded), loaded.record()) == (str(fresh), fresh.record())
    assert (loaded.best.coef, loaded.best.se) == (fresh.best.coef, fresh.best.se)
    assert "rate ratio" in loaded.best.summary()
    for call in (loaded.best.predict, loaded.best.simulate, loaded.best.distribution):
        with pytest.raises(ics.InputError, match="rows are needed"):
            call()
    with pytest.raises(ics.InputError, match="input was read from that file"):
        loaded.save(tmp_path / "result.json")


def test_a_record_holds_no_rows():
    record = ics.severity(
        [123456.75, 200, 5000, 90], deductible=[77.125, 0, 0, 0], families=["gamma"]
    ).record()
    assert "123456.75" not in json.dumps(record)
    assert "77.125" not in json.dumps(record)


def test_a_saved_formula_is_never_evaluated(damaged, tmp_path):
    formula = f"y ~ {{open({str(tmp_path / 'ran')!r}, 'w')}}"
    loaded = ics.load(damaged(lambda record: record["data"].update(formulas={"a": formula})))
    loaded.save(tmp_path / "again.md")
    assert "open(" in str(loaded)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda record: record.update(format=2), "format 2"),
        (lambda record: record.update(n=35), "fingerprint is of 34"),
        (lambda record: record.pop("models"), "no 'models'"),
        (lambda record: record.update(models=[]), "not a comparison"),
        (lambda record: record["models"][0].update(loglik="high"), "finite number"),
        (lambda record: record["fingerprint"].update(rows="xyz"), "damaged"),
    ],
)
def test_a_damaged_record_is_refused(damaged, change, cause):
    with pytest.raises(ics.InputError, match=cause):
        ics.load(damaged(change))


def test_keys_from_a_later_version_are_ignored(damaged):
    assert ics.load(damaged(lambda record: record["models"][0].update(later=1))).n == 34


def _reopened(result, tmp_path):
    result.save(tmp_path / "saved.json")
    return ics.load(tmp_path / "saved.json")


@pytest.mark.parametrize("asked_first", [False, True])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("operations ~ lower * vendors", {"families": "negbin", "search": "all"}),
        ("operations ~ lower", {"families": ["negbin", "hurdle_negbin", "zero_inflated_negbin"]}),
    ],
)
def test_a_loaded_result_has_the_same_coefficients(tmp_path, formula, options, asked_first):
    result = ics.counts(formula, ics.example("santiago"), **options)
    if asked_first:
        _ = result.coefficients
    loaded = _reopened(result, tmp_path).coefficients
    assert (loaded["share"] < 0.999).any()  # some differ in meaning between the models
    assert loaded.equals(result.coefficients)


def test_loaded_slopes_are_averaged_only_where_their_meaning_was_saved(tmp_path):
    result = ics.counts("operations ~ lower", ics.example("santiago"), families=["negbin", "geometric"])
    average = sum(result[name].coef["lower"] * weight for name, weight in result.table["weight_aic"].items())
    assert _reopened(result, tmp_path).coefficients.loc["lower", "averaged"] == pytest.approx(average)
    older = tmp_path / "older.json"
    older.write_text((tmp_path / "saved.json").read_text().replace('"meaning"', '"unknown"'))
    table = ics.load(older).coefficients
    assert table["averaged"].to_dict() == pytest.approx(result.best.coef)
    assert table["negbin"].to_dict() == result["negbin"].coef


def test_reported_numbers_have_no_coefficients():
    with pytest.raises(ics.InputError, match="rows are needed"):
        _ = ics.compare([ics.Reported("a", loglik=-60, k=1, n=100)]).coefficients


def _holds(ours, saved):
    """Whether everything that was saved is there, to rounding. A record may have gained keys."""
    if isinstance(saved, dict):
        return all(key in ours and _holds(ours[key], value) for key, value in saved.items())
    if isinstance(saved, list):
        return len(ours) == len(saved) and all(map(_holds, ours, saved))
    return ours == (pytest.approx(saved, rel=1e-12) if isinstance(saved, float) else saved)


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("saved_by_0.2.0").glob("*.json")), ids=lambda path: path.stem
)
def test_every_analysis_saved_by_the_first_release_opens_whole(path):
    saved, loaded = json.loads(path.read_text()), ics.load(path)
    again = loaded.record()
    assert [key for key in saved if not _holds(again[key], saved[key])] == []


@pytest.mark.parametrize("as_0_2_0", [False, True])
def test_a_users_own_family_is_not_reopened_as_ours_of_that_name(tmp_path, as_0_2_0):
    from scipy import stats

    rng, path = np.random.default_rng(0), tmp_path / "own.json"
    rows = {"t": stats.gompertz(0.5).rvs(200, random_state=rng), "x": rng.normal(size=200)}
    record = ics.severity("t ~ x", rows, families=[ics.Family.from_scipy(stats.gompertz)]).record()
    if as_0_2_0:
        del record["models"][0]["built_in"]
    path.write_text(json.dumps(record))
    assert "hazard" not in ics.load(path)["gompertz"].summary()
    ics.severity("t ~ x", rows, families="gompertz").save(path)
    assert "inverse hazard ratio" in ics.load(path)["gompertz"].summary()
