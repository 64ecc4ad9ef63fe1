"""The benchmarks and studies are too slow to run here, but must not lose the names that they import."""

import ast
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[1]


def lost_names(source):
    lost = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "icselect":
            for alias in node.names:
                try:
                    resolve_name(f"{node.module}.{alias.name}")
                except AttributeError:
                    lost.append(alias.name)
    return lost


@pytest.mark.parametrize("folder", ["benchmarks", "studies"])
def test_what_they_import_from_the_library_exists(folder):
    assert lost_names("from icselect.errors import InputError, gone") == ["gone"]
    lost = {path.name: lost_names(path.read_text("utf-8")) for path in (ROOT / folder).glob("*.py")}
    assert lost
    assert {name: own for name, own in lost.items() if own} == {}
