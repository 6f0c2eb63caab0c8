"""Bins, labels, duplicates, derived keys and the optimiser."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import VISITS, held_out, imbalance, parts, refused, sizes, table, warned
from hypothesis import given, strategies as st

import dataset_split as ds


def counts_of(result):
    return [share["count"] for share in result.manifest["classes"].values()]


def valid_counts(result, pick=lambda part: part["classes"]):
    return np.array(
        [[s["count"] for s in pick(split["parts"]["valid"]).values()] for split in result.manifest["splits"]]
    )


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0] * 80 + list(range(1, 21)), [80, 5, 5, 5, 5]),
        (list(range(1, 21)) + [99] * 80, [5, 5, 5, 5, 80]),
        (list(range(100)), [20] * 5),
        ([1, 2] * 10, [10, 10]),
        ([*range(20), "NA", ""], [2, 4, 4, 4, 4, 4]),
    ],
)
def test_bins_survive_ties(values, expected):
    assert counts_of(ds.split(table(y=values), stratify="y", bins=5)) == expected


def test_bins_unasked():
    fractions = [n / 4 for n in range(30)] * 3
    result = ds.split(table(y=fractions), stratify="y")
    assert counts_of(result) == [9] * 10 and "10 quantile bins" in result.manifest["remarks"][0]
    assert result.manifest["bins"]["y"]["edges"][:2] == [0, 0.5]
    assert len(counts_of(ds.split("data.csv", stratify="y", bins=0))) == 30
    assert "--bins" in warned(ds.split(table(y=list(range(30)) * 3), stratify="y"))["many-classes"]
    refused("data row 91 .*'oops'", table(y=[*fractions, "oops"]), stratify="y")
    refused("holds text", table(y="abab"), stratify="y", bins=2)


@pytest.mark.parametrize(
    "spell",
    [
        lambda x: f"{x}".replace(".", ","),
        lambda x: f"{x}%",
        lambda x: f"{x:,}",
        lambda x: f"{x:,}".replace(",", "\u00a0").replace(".", ","),
        lambda x: f"{x:e}",
    ],
)
def test_numbers_as_people_write_them(spell):
    values = [n * 77.25 - 500 for n in range(40)]
    expected = parts(ds.split(table(y=values), stratify="y"))
    assert parts(ds.split(table(y=list(map(spell, values))), stratify="y")) == expected


def test_a_comma_that_could_be_either():
    data = table(y=[f"{n * 100:,}" for n in range(40)])
    refused("--decimal", data, stratify="y", bins=4)
    assert ds.split(data, stratify="y", bins=4, decimal="point").manifest["bins"]["y"]["edges"][-1] == 3900


def test_every_spelling_of_several_labels_gives_one_split():
    frame = pd.read_csv(VISITS)
    expected = ds.split(VISITS, "kfold", multilabel="tag_a,tag_b,tag_c")
    assert np.ptp(valid_counts(expected, lambda part: part["labels"]), axis=0).max() <= 1
    assert np.ptp(list(map(len, held_out(expected)))) <= 1
    lists = pd.DataFrame(
        {"tags": [[tag for tag in "abc" if row[f"tag_{tag}"]] for _, row in frame.iterrows()]}
    ).reset_index()
    lists.to_parquet("lists.parquet")
    lists.to_json("lists.jsonl", orient="records", lines=True)
    lists.to_csv("lists.csv", index=False)
    others = [ds.split(f"lists.{kind}", "kfold", multilabel="tags") for kind in ("parquet", "jsonl", "csv")]
    others += [ds.split(table(tags=lists.tags.map(" | ".join)), "kfold", multilabel="tags", label_sep="|")]
    others += [ds.split(VISITS, "kfold", multilabel="tag_*")]
    assert all(parts(other) == parts(expected) for other in others)
    refused("not 0 or 1.*--label-sep", "data.csv", multilabel="tags")


def test_balance_keeps_each_column_without_crossing():
    result = ds.split(VISITS, "kfold", stratify="outcome", balance=["clinic", "tag_b"])
    assert len(result.manifest["classes"]) == 2
    for pick in (
        lambda part: part["classes"],
        lambda part: part["columns"]["clinic"],
        lambda part: part["columns"]["tag_b"],
    ):
        assert np.ptp(valid_counts(result, pick), axis=0).max() <= 1


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30)), min_size=3, max_size=7), st.integers(0, 99))
def test_the_optimiser_finds_the_best_deal_of_a_few_groups(counts, seed):
    rows = [(group, label) for group, pair in enumerate(counts) for label in (0, 1) for _ in range(pair[label])]
    groups, labels = zip(*rows, strict=True)
    result = ds.split(table(g=groups, y=labels), "kfold", folds=3, group="g", stratify="y", seed=seed)
    found, vectors = valid_counts(result), np.array(counts)
    assignments = [deal for deal in product(range(3), repeat=len(counts)) if len(set(deal)) == 3]
    deals = np.eye(3, dtype=int)[assignments].transpose(0, 2, 1) @ vectors  # assignments by folds by classes

    def compute_imbalances(fold_counts):
        """Return `imbalance` with three equal shares, for each assignment along the first axis of `fold_counts`."""
        targets = fold_counts.sum(axis=1, keepdims=True) / 3
        return 100 * np.mean(np.abs(fold_counts - targets) / targets, axis=(1, 2))

    has_better_classes = compute_imbalances(deals) < imbalance(found, [1 / 3] * 3) - 0.01
    size_imbalance = imbalance(found.sum(axis=1, keepdims=True), [1 / 3] * 3)
    has_no_worse_sizes = compute_imbalances(deals.sum(axis=2, keepdims=True)) < size_imbalance + 1e-9
    assert not (has_better_classes & has_no_worse_sizes).any()


def test_seeds_give_different_splits_or_say_that_they_cannot():
    def partitions(groups):
        results = [ds.split(table(g=groups), "kfold", group="g", seed=seed) for seed in range(20)]
        return {str(sorted(held_out(result))) for result in results}, ["same-split" in warned(r) for r in results]

    found, warnings = partitions(np.repeat(range(10), range(10, 0, -1)))
    assert len(found) == 1 and all(warnings)
    found, warnings = partitions(np.repeat(range(30), range(30, 0, -1)))
    assert len(found) == 20 and not any(warnings)


@pytest.mark.parametrize("strategy", ["kfold", "shuffle-split"])
def test_repeats_of_few_groups_differ(strategy):
    folds = held_out(ds.split(table(g=np.repeat(range(10), range(10, 0, -1))), strategy, group="g", repeats=3))
    per_repeat = len(folds) // 3
    assert len({str(sorted(folds[n : n + per_repeat])) for n in range(0, len(folds), per_repeat)}) == 3
    assert "same-split" in warned(ds.split(table(g="aabb"), "kfold", folds=2, group="g", repeats=2))


def test_duplicates():
    texts = [f"text {n}" for n in range(50)] * 2
    train, test = parts(ds.split(table(text=texts), test=0.2, duplicates_by="text")).values()
    assert len(test) == 20 and not {texts[n] for n in train} & {texts[n] for n in test}

    frame = pd.DataFrame({"text": texts, "n": 1})
    frame.to_csv("twice.csv", index=False)
    frame.to_parquet("twice.parquet")
    for data in ("twice.csv", "twice.parquet"):
        for options in ({}, {"group_duplicates": True}):
            result = ds.split(data, test=0.2, **options)
            train, test = parts(result).values()
            assert len(test) == 20 and not {texts[n] for n in train} & {texts[n] for n in test} and not result.warnings


def test_derived_keys():
    derived = ds.split(VISITS, "kfold", key=r"who=scan:/(p\d+)/", group="who")
    assert parts(derived) == parts(ds.split(VISITS, "kfold", group="patient"))
    refused("does not match.*data row 2", table(path=["p1/a", "b"]), key=r"who=path:(p\d)", group="who")


def test_within():
    data = table(user="aaaabbc", ts=[4, 1, 3, 2, 1, 2, 9])
    result = ds.split(data, within="user", time="ts", test=1)
    assert parts(result)["test"] == [0, 5] and warned(result)["too-few-rows"].startswith("1 of 3")
    assert list(parts(ds.split(data, "three-way", within="user", time="ts", test=1, valid=1)).values()) == [
        [1, 3, 4, 6],
        [2],
        [0, 5],
    ]
    assert parts(ds.split(data, within="user", test=0.5, no_shuffle=True))["test"] == [2, 3, 5]
    assert sorted("aaaabbc"[n] for n in ds.split(data, within="user", test=0.5).indices("test")) == ["a", "a", "b"]


def test_predefined():
    named = ds.split(table(s=["train", "Val", "test", "train", "unused"]), "predefined", by="s")
    assert parts(named) == {"train": [0, 3], "valid": [1], "test": [2]}
    folds = ds.split(table(s=[10, 9, -1, "test", 9]), "predefined", by="s")
    assert list(parts(folds).values()) == [[0, 1, 2, 4], [3], [0, 2], [1, 4], [1, 2, 4], [0]]
    assert held_out(ds.split(table(s=[-1.0, 10.0, 2.0, "2"]), "predefined", by="s")) == [[2, 3], [1]]
    refused("'tset'", table(s=["train", "test", "tset"]), "predefined", by="s")
    refused("separates the group 'a'", table(s=[0, 1, 1], g="aab"), "predefined", by="s", group="g")
    refused("is missing", table(s=[0, 1, ""]), "predefined", by="s")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_shuffled_rows_spill_to_disk(suffix, monkeypatch):
    monkeypatch.setenv("DSPLIT_BLOCK_BYTES", "200")
    frame = pd.DataFrame({"n": range(3000), "y": pd.Categorical(np.repeat(list("abc"), 1000))})
    frame.to_csv("data.csv", index=False)
    frame.to_parquet("data.parquet", row_group_size=100)
    result = ds.split(f"data.{suffix}", stratify="y", shuffle_rows=True, out="out")
    rows = getattr(pd, f"read_{suffix}")(f"out/train.{suffix}").n.tolist()
    assert rows == parts(result)["train"] != sorted(rows) == parts(ds.split("data.csv", stratify="y"))["train"]
    assert not result.warnings and sizes(result) == [2250, 750]


def test_large_groups_are_held_out_about_as_often_as_small_ones():
    data = table(g=np.repeat(range(60), [15] * 10 + [2] * 50))
    shares = [np.mean(ds.split(data, test=0.2, group="g", seed=seed).indices("test") < 150) for seed in range(10)]
    assert abs(np.mean(shares) - 150 / 250) < 0.15
