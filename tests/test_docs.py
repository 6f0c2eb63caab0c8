"""The docs are run, and held to the code."""

import re
import runpy
import shutil
import subprocess
import warnings
from pathlib import Path

import pytest
from helpers import ROOT, SAMPLES

from dataset_split import SplitWarning

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|make|python)\n(.*?)^```", page.read_text(), re.M | re.S)


def run_python_example(path):
    """Run the script at `path`, and return its SplitWarnings as the CLI prints them. Other warnings are errors."""
    with warnings.catch_warnings(record=True, action="error") as recorded:
        warnings.simplefilter("always", SplitWarning)
        runpy.run_path(path)
    return "".join(f"Warning {warning.message}\n" for warning in recorded)


def run_shell_example(path, language):
    """Run the shell script or makefile at `path`, and return its stderr. conftest.py sets PYTHONWARNINGS=error."""
    command = ["make", "-f", path] if language == "make" else ["bash", "-eo", "pipefail", path]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stderr


def get_warning_codes(stderr):
    """Return the code of each warning in `stderr`, or the whole line for a warning that is not dsplit's."""
    codes = []
    for line in stderr.splitlines():
        if match := re.match(r"Warning \[([\w-]+)\]", line):
            codes.append(match[1])
        elif "warning" in line.lower():
            codes.append(line)
    return codes


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run_with_only_declared_warnings(page):
    shutil.copytree(SAMPLES, "sample_data")
    for language, code in examples(page):
        Path("example").write_text(code)
        stderr = run_python_example("example") if language == "python" else run_shell_example("example", language)
        expected_codes = re.findall(r"# warns: ([\w-]+)", code)
        assert get_warning_codes(stderr) == expected_codes, f"{code}\n{stderr}"


def test_generated_pages_are_current():
    for name, page in runpy.run_path(ROOT / "docs/generate.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == page(), "run: make docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
