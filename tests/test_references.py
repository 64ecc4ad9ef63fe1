"""The reference cases that a plain clone holds, and their agreement with those outside it."""

from tests import references
from tests.references import COMMITTED, Case, cases

COMMITTED_CASES = [Case(path) for path in sorted(COMMITTED.glob("*/*.json"))]


def test_a_plain_clone_finds_the_committed_cases(tmp_path, monkeypatch):
    monkeypatch.setattr(references, "OUTSIDE", tmp_path / "absent")
    folders = sorted({case.path.parent.name for case in COMMITTED_CASES})
    assert {"counts", "search", "severity"} <= set(folders)
    assert cases(*folders) == COMMITTED_CASES


def test_outside_cases_join_them_and_none_comes_twice(tmp_path, monkeypatch):
    (tmp_path / "search").mkdir()
    for name in ("holland_santiago_subsets.json", "other.json"):
        (tmp_path / "search" / name).touch()
    monkeypatch.setattr(references, "OUTSIDE", tmp_path)
    assert [case.path for case in cases("search")] == [
        COMMITTED / "search" / "holland_santiago_subsets.json",
        tmp_path / "search" / "other.json",
    ]


def test_only_data_that_may_be_published_are_committed():
    real = {case["data"] for case in COMMITTED_CASES if not case["credit"].lower().startswith("simulated")}
    assert real == {"data/holland_santiago.csv"}
    assert set((COMMITTED / "data").iterdir()) == {case.data_path for case in COMMITTED_CASES}


def test_committed_cases_equal_their_outside_copies(reference):
    """Without the outside folder this is the test that says so, since `each_case` just finds fewer cases."""
    for case in COMMITTED_CASES:
        outside = Case(reference / case.path.relative_to(COMMITTED))
        assert case.record == outside.record, case.name
        assert case.data().equals(outside.data()), case.name
