"""Further parts, pinned rows, samples, steps and combinatorial folds."""

import json
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import VISITS, held_out, imbalance, manifest, parts, refused, run_cli, sizes, table, write

import dataset_split as ds

FRAME = pd.read_csv(VISITS)


@pytest.mark.parametrize("strategy", ["holdout", "three-way"])
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"stratify": "outcome"},
        {"group": "patient"},
        {"time": "date", "gap": 3},
        {"hash": "id"},
        {"within": "clinic"},
    ],
)
@pytest.mark.parametrize("train", [{}, {"train": 0.3}])
def test_a_further_part_changes_no_other(strategy, keys, train):
    options = keys | train | {"test": 0.2} | ({"valid": 0.2} if strategy == "three-way" else {})
    plain, one, two = (
        parts(ds.split(VISITS, strategy, part=extra, **options)) for extra in ([], "a=0.1", ["a=0.1", "b=0.1"])
    )
    assert all(plain[name] == one[name] == two[name] for name in plain.keys() - {"train"})
    assert train or one["a"] == two["a"]
    assert all(20 < len(two[name]) < 45 for name in "ab") and not (train and not 80 < len(two["train"]) < 115)


def test_parts_stand_in_time_order_and_in_a_column():
    run_cli(f"three-way {VISITS} --time date --part calibration=30d --emit column -o out")
    spans = pd.read_csv("out/data.csv").groupby("split").date.agg(["min", "max"]).sort_values("min")
    assert list(spans.index) == ["train", "calibration", "valid", "test"] and spans.stack().is_monotonic_increasing
    again = ds.split("out/data.csv", "predefined", by="split", part="calibration", out="again")
    assert parts(again) == parts(ds.load("out")) and ds.verify("again")
    refused("--part", "out/data.csv", "predefined", by="split")
    assert "+ calibration" in run_cli("show out").stdout.decode()


def test_pins_place_a_column_of_codes():
    data = table(split=[0] * 7 + [1, 2, 2])
    assert parts(ds.split(data, "three-way", pin=["valid:split=1", "test:split=2.0"])) == {
        "train": list(range(7)),
        "valid": [7],
        "test": [8, 9],
    }


@pytest.mark.parametrize(
    ("pin", "rows"),
    [
        ("clinic=North,east", FRAME.clinic.isin(["north", "east"])),
        ("clinic!=north,east,west", FRAME.clinic == "south"),
        ("cost<30", FRAME.cost < 30),
        ("date>=2024-10-01", FRAME.date >= "2024-10-01"),
        ("date<2024 Q2", FRAME.date < "2024-04-01"),
    ],
)
def test_conditions(pin, rows):
    assert parts(ds.split(VISITS, pin=f"test:{pin}"))["test"] == np.flatnonzero(rows).tolist()
    test = parts(ds.split(VISITS, pin=f"test:{pin}", test=200))["test"]
    assert len(test) == 200 and set(test) > set(np.flatnonzero(rows))


def test_groups_and_copies_follow_but_not_to_unused():
    found = parts(ds.split(VISITS, group="patient", pin=["test:id=00000", "unused:id=00001"], test=1))
    assert set(FRAME.patient[found["test"]]) == {"p12"} and len(found["test"]) == (FRAME.patient == "p12").sum()
    assert sorted(found["train"] + found["test"]) == [0, *range(2, 323)]
    twice = pd.concat([FRAME, FRAME.head(40).assign(id=lambda f: f.id + 1000)])
    assert parts(ds.split(twice, pin="test:id=3", test=1))["test"] == [3, 326]


@pytest.mark.parametrize("strategy", ["kfold", "shuffle-split", "bootstrap", "loo"])
def test_train_means_never_held_out(strategy):
    synthetic = set(np.flatnonzero(FRAME.clinic == "west"))
    options = {"group": "clinic"} if strategy == "loo" else {"test": 0.2}
    for name, rows in parts(ds.split(VISITS, strategy, pin="train:clinic=west", out="out", **options)).items():
        assert synthetic <= set(rows) if name.endswith("train") else not synthetic & set(rows)
    assert "pins" in ds.verify("out")
    found = manifest() | {"parameters": manifest()["parameters"] | {"pin": ["train:clinic!=west"]}}
    write(json.dumps(found), "out/manifest.json")
    assert "that --pin sends to train" in run_cli("verify out", 1).stderr


@pytest.mark.parametrize(
    ("options", "message", "kind"),
    [
        ({"pin": "test:clinic=north,nowhere"}, "no row with 'nowhere'", ds.DataError),
        ({"pin": "test:cost<0"}, "matches no row", ds.DataError),
        ({"pin": ["test:clinic=north", "train:cost<50"]}, "to both test and train", ds.DataError),
        ({"pin": ["test:cost>99", "train:cost<50"], "group": "patient"}, "stay together", ds.DataError),
        ({"pin": "test:clinic<5"}, "numbers or dates", ds.DataError),
        ({"pin": "valid:clinic=north"}, "cannot pin rows to valid", ds.UsageError),
        ({"pin": "test:clinic=north", "time": "date"}, "only unused", ds.UsageError),
        ({"part": "../x=0.1"}, "small letters", ds.UsageError),
        ({"part": "valid=0.1"}, "has a meaning", ds.UsageError),
        ({"part": "a=0.8"}, "leaves no rows", ds.UsageError),
    ],
)
def test_what_cannot_be(options, message, kind):
    refused(message, VISITS, kind=kind, **options)


@pytest.mark.parametrize("keys", [{"stratify": "clinic"}, {"stratify": "outcome", "group": "patient"}])
def test_samples_nest_and_are_as_balanced_as_holdouts(keys):
    result = ds.split(VISITS, "sample", size=[0.6, 40, 0.3, 323], out="out", **keys)
    assert result.parts == [f"sample_{n}" for n in range(4)] and sizes(result) == [40, 97, 194, 323]
    assert all(set(one) < set(other) for one, other in pairwise(parts(result).values()))
    assert parts(ds.load("out")) == parts(result) and "the input" in ds.verify("out", VISITS)
    marks = pd.get_dummies(FRAME[keys["stratify"]]).to_numpy(int)
    for rows in list(parts(result).values())[:3]:
        ours, theirs = (
            marks[some].sum(axis=0) for some in (rows, ds.split(VISITS, test=len(rows), **keys).indices("test"))
        )
        errors = [
            imbalance(np.array([each, marks.sum(axis=0) - each]), [len(rows) / 323, 1 - len(rows) / 323])
            for each in (ours, theirs)
        ]
        assert errors[0] <= errors[1] + 0.5
        assert "group" not in keys or FRAME.patient.isin(FRAME.patient[rows]).sum() == len(rows)


def test_n_rows_of_each_class():
    y = np.repeat(list("abc"), [30, 12, 6])
    data = table(y=y, g=np.arange(48) // 2)
    result = ds.split(data, within="y", train=5)
    assert sorted(y[result.indices("train")]) == sorted("abc" * 5) and sizes(result) == [15, 33]
    assert parts(result) != parts(ds.split(data, within="y", train=5, seed=1))
    assert sizes(ds.split(data, "three-way", within="y", train=2)) == [6, 21, 21]
    assert sizes(ds.split(data, "sample", within="y", size=[4, 8])) == [12, 22]
    train = ds.split(data, within="y", train=4, test=2, group="g").indices("train")
    assert sorted(y[train]) == sorted("abc" * 4) and len(set(train // 2)) == 6
    run_cli("sample data.csv --size 2 --within y -o out")
    assert len(Path("out/sample.csv").read_text().splitlines()) == 7


def test_a_count_within_is_exact_at_a_tie():
    result = ds.split(table(u=[1] * 5, t=[3, 2, 3, 3, 1]), within="u", time="t", test=1, out="out")
    assert parts(result) == {"train": [1, 4], "test": [3]} and ds.verify("out", "data.csv")


def test_steps():
    eras = np.repeat(range(1, 9), range(1, 9))
    data = table(era=eras)
    folds = held_out(ds.split(data, "time-series", time="era", folds=2, valid="2steps"))
    assert [sorted(set(eras[rows])) for rows in folds] == [[5, 6], [7, 8]]
    found = parts(ds.split(data, time="era", test="1step", gap="2steps", train="3steps", out="out"))
    assert {name: set(eras[rows]) for name, rows in found.items()} == {"train": {3, 4, 5}, "test": {8}}
    assert ds.verify("out", data)
    refused("needs --time", data, kind=ds.UsageError, test="2steps")


@pytest.mark.parametrize("longest", [1, 9])
def test_combinatorial_folds_against_brute_force(longest):
    rng = np.random.default_rng(0)
    start = rng.permutation(120)
    end, day = start + rng.integers(0, longest, 120), np.datetime64("2024-01-01")
    options = {"time": "d", "time_end": "e", "folds": 6, "p": 2, "embargo": "2d"}
    result = ds.split(table(d=day + start.astype("m8[D]"), e=day + end.astype("m8[D]")), "lpo", out="out", **options)
    assert len(result.parts) == 30 and ds.verify("out", "data.csv")
    for blocks, (train, valid) in zip(combinations(range(6), 2), result.split(), strict=True):
        assert set(valid) == set(np.flatnonzero(np.isin(start // 20, blocks)))
        overlaps = (start[:, None] <= end[valid] + 2) & (end[:, None] >= start[valid])
        assert set(train) == set(np.flatnonzero(~overlaps.any(axis=1)))
    write(json.dumps(manifest() | {"parameters": options | {"embargo": "3d"}}), "out/manifest.json")
    assert "time order" in run_cli("verify out", 1).stderr


@pytest.mark.parametrize(
    ("spelled", "first"),
    [
        (["1998 Q4", "1999 Q1", "1998 Q1", "1998 Q2"], "1999-01-01"),
        (["1989-W28", "1990-W01", "1989-W9", "1989-W52"], "1990-01-01"),
        (
            ["Monday, 1 January 2024", "Friday, 2 February 2024", "Tuesday, 2 January 2024", "Friday, 5 January 2024"],
            "2024-02-02",
        ),
    ],
)
def test_more_dates(spelled, first):
    result = ds.split(table(t=spelled), time="t", cutoff=spelled[1], out="out")
    assert parts(result)["test"] == [1] and manifest()["splits"][0]["parts"]["test"]["time"]["first"] == first
    assert ds.verify("out")


def test_a_fold_records_its_groups():
    assert [s["value"] for s in ds.split(VISITS, "loo", group="clinic").manifest["splits"]] == list(
        FRAME.clinic.unique()
    )
    assert ds.split(VISITS, "lpo", group="clinic").manifest["splits"][0]["value"] == '["north", "east"]'


@pytest.mark.parametrize("how", ["--pin 'test:ns>=1700000000000000600'", "--time ns --cutoff 1700000000000000600"])
def test_large_whole_numbers_are_compared_exactly(how):
    data = table(ns=[1700000000000000000 + 100 * n for n in range(8)], x=range(8))
    run_cli(f"holdout {data} {how} -o out")
    assert list(pd.read_csv("out/test.csv").x) == [6, 7]


def test_extend_keeps_the_earlier_pins():
    data = table(id=range(20), site=["a"] * 8 + ["b"] * 12)
    ds.split(data, id="id", pin="test:site=a", out="held")
    refused("made with --pin 'test:site=a'", data, id="id", extend="held")
    assert sizes(ds.split(data, id="id", pin="test:site=a", extend="held", out="next")) == [12, 8]
    ds.split(data, id="id", pin="unused:site=a", out="left")
    refused("leaves rows out by --pin", data, id="id", extend="left")


@pytest.mark.parametrize(("strategy", "part", "size"), [("holdout", "test", "test"), ("sample", "sample", "size")])
def test_pins_that_pass_the_size_are_warned_of(strategy, part, size):
    data = table(id=range(20), site=["a"] * 8 + ["b"] * 12)
    command = f"{strategy} {data} --pin {part}:site=a --force --{size}"
    assert f"--{size} asks for 2 rows, but 8 are pinned" in run_cli(f"{command} 2").stderr
    assert "are pinned" not in run_cli(f"{command} 8").stderr


def test_a_splitter_refuses_a_sample():
    with pytest.raises(ds.UsageError, match="no train part"):
        ds.Splitter("sample", size=5)
