"""Outputs of release 0.2.0. Never regenerate these fixtures: they represent the splits that users have stored."""

import shutil
from pathlib import Path

import pytest
from helpers import ROOT, dsplit, manifest, parts

import dataset_split as ds

FIXTURE_DIRECTORY = ROOT / "tests/stored/release-0.2.0"

# The input of each fixture, followed by its --with inputs.
INPUTS_BY_FIXTURE = {
    "column": ["visits.csv"],
    "directories": ["images", "labels"],
    "extended": ["grown.csv"],
    "folds": ["visits.parquet"],
    "followed": ["orders.csv"],
    "hard-links": ["images"],
    "holdout": ["visits.csv", "weights.csv"],
    "ids": ["visits.csv"],
    "json": ["records.json"],
    "lines": ["lines.csv"],
    "merged-bins": ["causes.csv"],
    "missing-duplicates-by": ["notes.csv"],
    "named-files": ["scans.csv"],
    "pinned": ["visits.csv"],
    "pinned-relatives": ["sites.csv"],
    "separated-duplicates": ["reviews.csv"],
    "sidecar": ["visits.csv"],
    "symbolic-links": ["visits.csv"],
    "thousands": ["prices.csv"],
    "walk-forward": ["visits.csv"],
}
parametrize_fixtures = pytest.mark.parametrize("name", INPUTS_BY_FIXTURE)


def get_input_paths(name):
    return [FIXTURE_DIRECTORY / "inputs" / file_name for file_name in INPUTS_BY_FIXTURE[name]]


def test_every_fixture_is_listed():
    assert {path.parent.name for path in FIXTURE_DIRECTORY.glob("*/manifest.json")} == INPUTS_BY_FIXTURE.keys()


@parametrize_fixtures
def test_load_returns_the_whole_manifest(name):
    assert ds.load(FIXTURE_DIRECTORY / name).manifest == manifest(FIXTURE_DIRECTORY / name)


@parametrize_fixtures
def test_read_returns_every_row_of_each_part(name):
    result = ds.load(FIXTURE_DIRECTORY / name)
    for part_name, indices in parts(result).items():
        assert len(result.read(part_name)) == len(indices)


@parametrize_fixtures
def test_verify_passes_with_and_without_the_input(name):
    data_path, *aligned_paths = get_input_paths(name)
    assert "hashes" in ds.verify(FIXTURE_DIRECTORY / name)
    assert "the input" in ds.verify(FIXTURE_DIRECTORY / name, data_path, aligned_paths)


@parametrize_fixtures
def test_apply_reproduces_the_parts(name):
    data_path, *aligned_paths = get_input_paths(name)
    applied = ds.apply(FIXTURE_DIRECTORY / name, data_path, with_=aligned_paths, out="out")
    assert parts(applied) == parts(ds.load(FIXTURE_DIRECTORY / name))
    assert "the input" in ds.verify("out", data_path, aligned_paths)


def test_verify_warns_of_duplicates_that_the_release_missed_and_does_not_certify_them():
    with pytest.warns(ds.SplitWarning, match=r"\[duplicates\] Train has a copy of \d+ held-out rows.*dsplit 0\.2\.0"):
        checks = ds.verify(FIXTURE_DIRECTORY / "separated-duplicates")
    assert "copies" not in checks


def test_extend_reproduces_the_stored_extension():
    shutil.copytree(FIXTURE_DIRECTORY / "ids", "out")
    dsplit(f"three-way {FIXTURE_DIRECTORY}/inputs/grown.csv --group patient --id id --extend out -o out")
    for file_name in ("train.csv", "valid.csv", "test.csv", "ids.npy"):
        assert Path("out", file_name).read_bytes() == (FIXTURE_DIRECTORY / "extended" / file_name).read_bytes()


def test_extend_keeps_stored_relatives_in_test_and_leaves_new_ones_unused():
    stored_directory = FIXTURE_DIRECTORY / "pinned-relatives"
    stored_parts = parts(ds.load(stored_directory))
    new_rows = "v8,B,p2,18\nv9,A,p2,19\nv10,C,p4,20\n"
    Path("grown.csv").write_text((FIXTURE_DIRECTORY / "inputs/sites.csv").read_text() + new_rows)

    extended = ds.split("grown.csv", pin="test:site=A", group="patient", id="id", extend=stored_directory, out="out")

    assert stored_parts["test"] == [0, 1, 2, 7]
    assert parts(extended) == {"train": [*stored_parts["train"], 10], "test": [*stored_parts["test"], 9]}
    assert manifest()["pin_counts"] == {"unused_relatives": 1, "separated_relatives": 0, "unpinned_rows": 2}
    assert "pins" in ds.verify("out", "grown.csv")


def test_extend_keeps_the_parts_of_a_duplicates_by_split():
    stored_directory = FIXTURE_DIRECTORY / "missing-duplicates-by"
    extended = ds.split(FIXTURE_DIRECTORY / "inputs/notes.csv", duplicates_by="note", id="id", extend=stored_directory)
    assert parts(extended) == parts(ds.load(stored_directory))
