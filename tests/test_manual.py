"""The manual's examples run, its links lead somewhere, and its reference is up to date."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ranvier as rv
from docs import build_reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    name for _, name, _ in pkgutil.walk_packages(rv.__path__, "ranvier.") if not re.search("_builds|pytorch", name)
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def installed(code):
    return all(importlib.util.find_spec(name) for name in re.findall("import (torch|onnxruntime)", code))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_a_pages_examples_run(page):
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        if not installed(block):
            pytest.skip("needs a package that is not installed")
        exec(compile(block, page.name, "exec"), names)


def test_the_docstrings_examples_give_what_they_show():
    runner = doctest.DocTestRunner(verbose=False)
    for name in MODULES:
        for example in doctest.DocTestFinder().find(importlib.import_module(name), name):
            if installed(example.docstring):
                example.globs |= {"rv": rv, "np": np, "pd": pd}
                runner.run(example)
    assert runner.tries > 50
    assert runner.failures == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_reference_is_built_from_todays_docstrings():
    assert build_reference.PAGE.read_text(encoding="utf-8") == build_reference.page(), "run docs/build_reference.py"
