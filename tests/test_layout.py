"""The rules of the layout that import-linter cannot see."""

import ast
import re

import pytest
from helpers import ROOT

from dataset_split.formats.names import CATALOG
from dataset_split.options.registry import STRATEGIES

PACKAGE = ROOT / "dataset_split"
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in PACKAGE.rglob("*.py")}


# "files" is also an option, and a value of --emit.
@pytest.mark.parametrize(
    ("names", "owners"),
    [(STRATEGIES, ("strategies/", "options/registry.py")), (CATALOG.keys() - {"files"}, ("formats/",))],
)
def test_only_their_owners_know_these_names(names, owners):
    knowing = {
        path
        for path, source in SOURCES.items()
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Constant) and node.value in names
    }
    assert knowing and all(path.startswith(owners) for path in knowing), knowing


def test_the_whole_request_reaches_few_modules():
    assert 0 < sum(bool(re.search(r"\bRequest\b", source)) for source in SOURCES.values()) <= 15


def test_the_architecture_page_lists_every_folder():
    listed = re.findall(
        r"`(\w+)/`", " ".join(re.findall(r"^\| ([^|]*)", (ROOT / "docs/architecture.md").read_text(), re.M))
    )
    assert set(listed) == {path.partition("/")[0] for path in SOURCES if "/" in path}
