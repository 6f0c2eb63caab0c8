"""The example strategy of the docs, built and installed as another package would be."""

import os
import subprocess
import sys

import pytest
from helpers import ROOT, VISITS, dsplit, manifest, snapshot, table, write

pytestmark = pytest.mark.xdist_group("plugin")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    install_command = [sys.executable, "-m", "uv", "pip", "install", "-q", "--python", sys.executable, "--target", site]
    offline_options = ["--offline", "--no-cache", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install_command, *offline_options, ROOT / "docs/example_strategy"], check=True)
    return {**os.environ, "PYTHONPATH": str(site)}


def test_it_has_a_command_an_option_and_help(installed):
    assert b"Hold out every n-th" in dsplit("--help", env=installed).stdout
    assert b"--nth N" in dsplit("every --help", env=installed).stdout
    assert "needs --nth N" in dsplit(f"every {VISITS}", 2, env=installed).stderr
    assert "from 2 to" in dsplit(f"every {VISITS} --nth 1", 2, env=installed).stderr
    dsplit(f"every {table(rows=7)} --nth 3 -o out", env=installed)
    assert snapshot()["fold_0/valid.csv"] == b"n\n0\n3\n6\n" and manifest()["parameters"]["nth"] == 3


def test_it_works_with_the_other_commands_and_the_api(installed):
    dsplit(f"every {VISITS} --nth 5 --group patient --test 0.2 -o out", env=installed)
    assert "groups" in dsplit(f"verify out --data {VISITS}", env=installed).stderr
    dsplit(f"apply out {VISITS} --emit column -o column", env=installed)
    dsplit("verify column", env=installed)
    script = f"import dataset_split as ds; print(ds.split('{table(rows=7)}', 'every', nth=3).indices('fold_0/valid'))"
    assert subprocess.check_output([sys.executable, "-c", script], env=installed) == b"[0 3 6]\n"
    assert "knows no strategy 'every'" in dsplit("verify out", 1).stderr


def test_built_in_commands_do_not_load_other_packages():
    write("Name: broken\nVersion: 1\n", "site/broken-1.dist-info/METADATA")
    write("[dsplit.strategies]\nbroken = absent:ENTRY\n", "site/broken-1.dist-info/entry_points.txt")
    environment = {**os.environ, "PYTHONPATH": "site"}
    dsplit(f"holdout {VISITS} -o out", env=environment)
    dsplit("verify out", env=environment)
    assert "absent:ENTRY cannot be loaded" in dsplit(f"broken {VISITS}", 1, env=environment).stderr
