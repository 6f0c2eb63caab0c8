"""Outputs of release 0.1.0 whose inputs later releases detect or read differently. Never regenerate the fixtures."""

import shutil
from pathlib import Path

import pytest
from helpers import ROOT, manifest, parts

import dataset_split as ds

FIXTURE_DIRECTORY = ROOT / "tests/stored/format-1/migrated"
INPUT_DIRECTORY = FIXTURE_DIRECTORY / "inputs"

# The input of each fixture, followed by its --with inputs.
CORRECTLY_READ_INPUTS = {
    "json-lines": ["lines.json"],
    "colons": ["colons.csv"],
    "spaces": ["spaces.csv"],
    "empty-lines": ["X.csv", "y.csv"],
    "tables-among-images": ["mixed"],
}
MISREAD_INPUTS = {"infinity": "infinite.jsonl", "offset-index": "offset.parquet", "escaped-character": "escape.xlsx"}


@pytest.mark.parametrize("name", [*CORRECTLY_READ_INPUTS, *MISREAD_INPUTS])
def test_stored_split_loads_reads_and_verifies(name):
    result = ds.load(FIXTURE_DIRECTORY / name)
    assert result.manifest == manifest(FIXTURE_DIRECTORY / name)
    assert len(result.read("test")) == len(result.indices("test"))
    assert "hashes" in ds.verify(FIXTURE_DIRECTORY / name)


@pytest.mark.parametrize("name", CORRECTLY_READ_INPUTS)
def test_apply_reproduces_the_files(name):
    data_path, *aligned_paths = (INPUT_DIRECTORY / file_name for file_name in CORRECTLY_READ_INPUTS[name])
    assert "the input" in ds.verify(FIXTURE_DIRECTORY / name, data_path, aligned_paths)
    ds.apply(FIXTURE_DIRECTORY / name, data_path, with_=aligned_paths, out="out")
    for part in manifest(FIXTURE_DIRECTORY / name)["splits"][0]["parts"].values():
        assert Path("out", part["file"]).read_bytes() == (FIXTURE_DIRECTORY / name / part["file"]).read_bytes()
    assert "the input" in ds.verify("out", data_path, aligned_paths)


@pytest.mark.parametrize("name", MISREAD_INPUTS)
def test_verify_with_misread_input_names_the_release_and_apply_corrects_it(name):
    data_path = INPUT_DIRECTORY / MISREAD_INPUTS[name]
    with pytest.raises(ds.DataError, match=r"dsplit 0\.1\.0 wrote this split.*dsplit apply"):
        ds.verify(FIXTURE_DIRECTORY / name, data_path)
    assert parts(ds.apply(FIXTURE_DIRECTORY / name, data_path, out="out")) == parts(ds.load(FIXTURE_DIRECTORY / name))
    assert "the input" in ds.verify("out", data_path)


def test_rerun_finds_an_output_of_the_first_release_up_to_date():
    shutil.copytree(FIXTURE_DIRECTORY / "json-lines", "out")
    assert ds.split(INPUT_DIRECTORY / "lines.json", stratify="y", out="out").status == "up to date"
