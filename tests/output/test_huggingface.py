"""The real `datasets` library, offline, loads every kind of output with the parts as written."""

import json
import os
from pathlib import Path

import pytest
from helpers import parts, picture, table, write

import dataset_split as ds

pytestmark = pytest.mark.xdist_group("datasets")


@pytest.fixture(scope="module")
def datasets():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE"):
            patch.setenv(name, "1")
        import datasets

        yield datasets


def loaded(datasets, config=None, column="n"):
    found = datasets.load_dataset(os.path.abspath("out"), config, cache_dir="cache")
    return {name.replace("validation", "valid"): list(rows[column]) for name, rows in found.items()}


@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        ("holdout", {}),
        ("three-way", {"refit": True, "to": "jsonl"}),
        ("kfold", {"folds": 2, "to": "tsv"}),
        ("kfold", {"folds": 2, "test": 0.2, "inner": 2, "to": "parquet"}),
        ("kfold", {"folds": 2, "repeats": 2, "shards": True}),
        ("kfold", {"folds": 3, "link": "symbolic"}),
        ("bootstrap", {}),
    ],
)
def test_every_config_holds_its_parts(strategy, options, datasets):
    result = ds.split(table(y="ab" * 15), strategy, out="out", **options)
    for number, split in enumerate(result.manifest["splits"]):
        expected = {name: part["indices"] for name, part in split["parts"].items()}
        if split["name"] != "main":
            assert loaded(datasets, split["name"].replace("/", "_")) == expected
        if number == 0:
            assert loaded(datasets) == expected


@pytest.mark.parametrize(
    ("top", "line", "options", "column"),
    [
        ("n;y\n", "{};é\n", {"encoding": "cp1252"}, "n"),
        ("sep=|\nn|y\n", "{}|a\n", {}, "n"),
        ("n,y\n", "{},a,\n", {}, "n"),
        ("\ufeffn,y\n", "{},é\n", {}, "n"),
        ("", '{},"a\n', {"header": False, "quotes": False}, "1"),
    ],
)
def test_the_dialect_is_passed_on(top, line, options, column, datasets):
    encoding = "utf-16-le" if top.startswith("\ufeff") else "cp1252"
    result = ds.split(write((top + "".join(map(line.format, range(12)))).encode(encoding)), out="out", **options)
    assert loaded(datasets, column=column) == parts(result)


def test_a_companion_has_its_own_config(datasets):
    result = ds.split(table(rows=12), with_=table("y[1].csv", m=range(12)), out="out")
    assert loaded(datasets) == loaded(datasets, "default_with_1", "m") == parts(result)


def test_only_our_own_file_is_replaced_or_removed():
    card = Path("out/.huggingface.yaml")
    ds.split(table(rows=12), out="out")
    ds.split("data.csv", "kfold", out="out", force=True)
    assert "fold_4" in card.read_text()
    ds.split("data.csv", emit="indices", out="out", force=True)
    assert not card.exists()
    ds.split("data.csv", out="out", force=True)
    card.write_text(edited := card.read_text() + "license: mit\n")
    ds.split("data.csv", "kfold", out="out", force=True)
    assert card.read_text() == edited


def test_a_saved_dataset_is_read_without_its_caches(datasets):
    datasets.Dataset.from_dict({"n": range(20)}).save_to_disk("saved")
    datasets.load_from_disk("saved").map(lambda row: {"n": row["n"] + 100})
    assert list(Path("saved").glob("cache-*.arrow"))
    result = ds.split("saved", out="out")
    assert result.manifest["rows"] == 20 and loaded(datasets) == parts(result)


def test_shards_with_other_class_names_are_refused(datasets):
    for name, names in (("a", ["cat", "dog"]), ("b", ["dog", "cat"])):
        features = datasets.Features({"y": datasets.ClassLabel(names=names)})
        datasets.Dataset.from_dict({"y": [0, 1]}, features).to_parquet(f"data/{name}.parquet")
    with pytest.raises(ds.DataError, match="class names of column 'y'"):
        ds.split("data")


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_json_array(wrapped, datasets):
    rows = [{"n": n} for n in range(8)]
    result = ds.split(write(json.dumps({"v": 1, "data": rows} if wrapped else rows, indent=1), "d.json"), out="out")
    assert loaded(datasets) == parts(result)


def test_a_folder_of_images(datasets):
    for n in range(12):
        Path(f"images/{'ab'[n % 2]}").mkdir(parents=True, exist_ok=True)
        picture(n).save(f"images/{'ab'[n % 2]}/{n}.png")
    ds.split("images", "kfold", folds=2, test=4, stratify="folder", out="out")
    assert loaded(datasets, column="label") == {"train": [0] * 4 + [1] * 4, "test": [0, 0, 1, 1]}
    assert loaded(datasets, "fold_1", "label") == {"train": [0, 0, 1, 1], "valid": [0, 0, 1, 1]}


def test_a_dataset_comes_back_as_one(datasets):
    data = datasets.Dataset.from_dict({"n": range(12), "y": ["a", "b"] * 6}).class_encode_column("y").shuffle(seed=0)
    result = ds.split(data, stratify="y", test=4)
    test = result.read("test")
    assert parts(ds.split(data, stratify=data["y"], test=4)) == parts(result)
    assert test.features == data.features and test[:] == data[result.indices("test")] and sum(test["y"]) == 2
