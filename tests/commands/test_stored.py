"""Outputs of each released manifest format. Never write these again: they stand for what users hold."""

import shutil
from pathlib import Path

import pytest
from helpers import ROOT, manifest, parts

import dataset_split as ds

FORMAT_1 = ROOT / "tests/stored/format-1"


@pytest.mark.parametrize(
    ("name", "data"), [("inline", "data.csv"), ("column", "data.csv"), ("sidecar", "data.parquet")]
)
def test_format_1_opens_whole(name, data):
    result = ds.load(FORMAT_1 / name)
    assert result.manifest == manifest(FORMAT_1 / name)
    assert "the input" in ds.verify(FORMAT_1 / name, FORMAT_1 / data)
    assert parts(ds.apply(FORMAT_1 / name, FORMAT_1 / data, out="out")) == parts(result)


def test_format_1_extends():
    shutil.copytree(FORMAT_1 / "inline", "out")
    options = {"group": "patient", "stratify": "outcome", "id": "id", "seed": 9}
    extended = ds.split(FORMAT_1 / "data.parquet", extend="out", out="out", **options)
    assert parts(extended) == parts(ds.load(FORMAT_1 / "inline"))


@pytest.mark.parametrize(
    ("name", "files"), [("hashed", ["odd.csv"]), ("copies", ["odd.csv"]), ("sorted", ["jan.csv", "feb.csv"])]
)
def test_input_that_is_read_differently_today(name, files):
    folder, data = FORMAT_1 / "misread" / name, [FORMAT_1 / "misread" / file for file in files]
    assert "the input" in ds.verify(folder, data)
    ds.apply(folder, data, out="out")
    assert all(Path("out", part).read_bytes() == (folder / part).read_bytes() for part in ("train.csv", "test.csv"))
    assert "the input" in ds.verify("out", data)


def test_copies_that_an_earlier_split_separated_stay_where_they_are():
    folder, options = FORMAT_1 / "misread/copies", {"id": "id", "odd_rows": "keep", "quotes": True}
    assert parts(ds.split(folder.with_name("odd.csv"), extend=folder, **options)) == parts(ds.load(folder))


def test_a_grouped_holdout_without_ids_is_adopted():
    options = {"group": "patient", "stratify": "outcome"}
    old = parts(ds.load(FORMAT_1 / "grouped"))
    assert parts(ds.split(FORMAT_1 / "data.csv", "three-way", **options)) != old
    assert parts(ds.split(FORMAT_1 / "data.csv", "three-way", extend=FORMAT_1 / "grouped", id="id", **options)) == old
