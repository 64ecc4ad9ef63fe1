"""Every example that a user is shown runs: in the README, the docs and the docstrings."""

import doctest
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import icselect

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GROUPS = ["Start", "Guides", "Reference", "Internals"]
PACKAGE = Path(icselect.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def blocks(page, language):
    """Each fenced block, padded so that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in found]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), namespace)


def test_the_command_line_page_runs(tmp_path):
    script = "".join(blocks(ROOT / "docs" / "command-line.md", "sh"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Objective:") == script.count("icselect ")


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples_give_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(importlib.import_module(module), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert results.attempted
    assert not results.failed


def test_every_page_is_in_one_group_of_the_site_and_of_the_contents():
    navigation = (ROOT / "mkdocs.yml").read_text(encoding="utf-8")
    groups = {
        group: re.findall(r"\S+\.md", entries)
        for group, entries in re.findall(r"^  - (\w+):\n((?: +- \S+\.md\n)+)", navigation, re.MULTILINE)
    }
    assert list(groups) == GROUPS
    assert sorted(page for pages in groups.values() for page in pages) == sorted(p.name for p in PAGES[1:])
    index = (ROOT / "docs" / "index.md").read_text(encoding="utf-8")
    for group, pages in groups.items():
        contents = index.partition(f"\n## {group}\n")[2].partition("\n## ")[0]
        assert set(re.findall(r"\]\((\S+\.md)\)", contents)) == set(pages) - {"index.md"}, group


def test_the_readme_links_to_each_group():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [group for group in GROUPS if f"(docs/index.md#{group.lower()})" not in readme] == []


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in icselect.__all__ if f"::: icselect.{name}\n" not in reference] == []
    assert all(getattr(icselect, name).__doc__ for name in icselect.__all__)
