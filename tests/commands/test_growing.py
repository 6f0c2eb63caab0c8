"""Splits that hold as data grows: --hash and --extend."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import held_out, parts, refused, table, warned
from xxhash import xxh64_intdigest

import dataset_split as ds

IN_PLACE = {"extend": "out", "start": True}


def test_hash_follows_its_formula():
    ids = [f"é{n}" for n in range(500)]
    u = np.array([xxh64_intdigest(key.encode(), 7) / 2**64 for key in ids])
    found = parts(ds.split(table(id=ids), "three-way", hash="id", seed=7, test=0.2, valid=0.1))
    assert found["test"] == np.flatnonzero(u < 0.2).tolist()
    assert found["valid"] == np.flatnonzero((u >= 0.2) & (u < 0.3)).tolist()
    folds = held_out(ds.split("data.csv", "kfold", folds=4, hash="id", seed=7, test=0.2))
    assert folds == [np.flatnonzero(u // 0.2 == n).tolist() for n in range(1, 5)]


@pytest.mark.parametrize("options", [{"hash": "n"}, {"id": "n", **IN_PLACE}, {"id_row": True, **IN_PLACE}])
def test_one_more_row_moves_none(options):
    before = parts(ds.split(table(rows=1000), test=0.2, out="out", **options))
    result = ds.split(table(rows=1001), test=0.2, out="out", force="hash" in options, **options)
    assert {name: [n for n in rows if n < 1000] for name, rows in parts(result).items()} == before
    assert not result.warnings


@pytest.mark.parametrize("group", [None, "user"])
@pytest.mark.parametrize(
    ("strategy", "options", "shares"),
    [
        ("three-way", {"valid": 0.15, "test": 0.15}, [0.7, 0.15, 0.15]),
        ("kfold", {"test": 0.2, "folds": 4}, [0.8, 0.2, *[0.6, 0.2] * 4]),
    ],
)
def test_ten_days_of_a_daily_job(strategy, options, shares, group):
    rng, placed = np.random.default_rng(0), {}
    frame = pd.DataFrame({"id": range(3000), "y": rng.choice(list("abc"), 3000, p=[0.7, 0.2, 0.1])})
    frame["user"] = frame.id // 4 - rng.integers(0, 9, 3000)
    for day in range(1, 11):
        # Reordered, and on some days with rows missing that come back later.
        today = frame.head(300 * day).sample(frac=0.9 if day in (3, 4) else 1, random_state=day)
        today.to_csv("data.csv", index=False)
        result = ds.split("data.csv", strategy, stratify="y", group=group, id="id", out="out", **IN_PLACE, **options)
        member = np.array([np.isin(range(len(today)), rows) for rows in parts(result).values()]).T
        for column in filter(None, ("id", group)):
            for key, where in zip(today[column], map(bytes, member), strict=True):
                assert placed.setdefault((column, key), where) == where
    counts = member.T @ pd.get_dummies(today.y).to_numpy(int)
    assert np.abs(counts - np.outer(shares, today.y.value_counts().sort_index())).max() < (4 if group else 1.5)
    assert "hashes" in ds.verify("out", "data.csv")
    assert (
        ds.split("data.csv", strategy, stratify="y", group=group, id="id", extend="out", out="out", **options).status
        == "up to date"
    )


def test_a_new_row_that_links_two_parts():
    options = {"group": ["a", "b"], "id": "n", "extend": "first", "start": True, "test": 0.5}
    ds.split(table(a="12", b="xy"), out="first", **options)
    refused("Data row 3 .* links", table(a="121", b="xyy"), **options)


@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        ("kfold", {"id": "y"}),
        ("kfold", {"id": "n", "folds": 3}),
        ("holdout", {"id": "n"}),
        ("kfold", {"id": "n", "test": 2}),
    ],
)
def test_extending_with_other_options(strategy, options):
    ds.split(table(y=range(20)), "kfold", id="n", out="first")
    refused("Extend it with", "data.csv", strategy, extend="first", **options)


def test_rows_that_share_an_id_stay_together():
    result = ds.split(table(id=list(range(10)) * 2), id="id", test=0.5)
    assert {n % 10 for n in parts(result)["train"]}.isdisjoint(n % 10 for n in parts(result)["test"])
    assert "repeated-ids" in warned(result)
    refused("another part", "data.csv", id="id", time="n")
    refused("is missing", table(id=["a", "", "b"]), id="id")


def test_ids_that_were_respelled():
    options = {"id": "id", "extend": "first", "start": True}
    before = parts(ds.split(table(id=range(20)), out="first", **options))
    assert parts(ds.split(table(id=[f"{n}.0" for n in range(20)]), **options)) == before
    refused("knows none of these ids", table(id=[f"x{n}" for n in range(20)]), **options)


def test_extending_spares_other_files_and_a_mistyped_folder_is_refused():
    ds.split(table(rows=20), "three-way", id="n", out="out")
    Path("out/train_valid.csv").write_text("mine")
    with pytest.raises(ds.DataError, match="--force"):
        ds.split(table(rows=21), "three-way", id="n", refit=True, extend="out", out="out")
    refused("is a file", "data.csv", id="n", extend="out/manifest.json")
    with pytest.raises(ds.DataError, match="typo holds no split"):
        ds.split("data.csv", id="n", extend="typo", start=True, out="out", force=True)


def test_hashed_keys_that_differ_only_in_case():
    data = table(k=[f"{word}{n}" for word in ("al", "AL") for n in range(20)])
    refused("'al0' and 'AL0'.*--case fold", data, hash="k")
    test = parts(ds.split(data, hash="k", case="fold"))["test"]
    assert test[len(test) // 2 :] == [n + 20 for n in test[: len(test) // 2]]
