"""Reference cases: maxima that were found without icselect. tests/reference/README.md describes them.

A test takes a folder's cases with `@each_case("counts")`, and is run once for each as `case`.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
import pytest

import icselect as ics

COMMITTED = Path(__file__).resolve().parent / "reference"
# Cases whose data we may not publish lie beside the checkout, in the same layout.
OUTSIDE = Path(__file__).resolve().parents[2] / "shared" / "reference"


@dataclass(frozen=True)
class Case:
    """One JSON file of a call and its expected fits. `case[key]` reads the file."""

    path: Path

    @cached_property
    def record(self):
        return json.loads(self.path.read_text(encoding="utf-8"))

    def __getitem__(self, key):
        return self.record[key]

    @property
    def name(self):
        return f"{self.path.parent.name}/{self.path.stem}"

    @property
    def data_path(self):
        return self.path.parents[1] / self["data"]

    def data(self):
        return pd.read_csv(self.data_path)

    def run(self, **options):
        """The result of the case's call, with these further options."""
        entry_point = getattr(ics, self["function"])
        return entry_point(self["formula"], self.data(), **self["options"], **options)


def cases(*folders):
    """The committed and outside cases of these folders. One that is in both places is the committed one."""
    found = []
    for folder in folders:
        paths = {path.name: path for root in (OUTSIDE, COMMITTED) for path in (root / folder).glob("*.json")}
        # pytest skips a test that has no cases, which would hide a misspelt folder.
        assert paths or not OUTSIDE.is_dir(), f"there are no reference cases in {folder!r}"
        found += [Case(paths[name]) for name in sorted(paths)]
    return found


def each_case(*folders):
    """A decorator that runs a test on every case of these folders."""
    return pytest.mark.parametrize("case", cases(*folders), ids=lambda case: case.name)
