"""What every entry of the registry promises, under every kind of key."""

import json
from copy import replace
from itertools import combinations
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, VISITS, manifest, parts, snapshot

import dataset_split as ds
from dataset_split.model import manifest as stored
from dataset_split.options.registry import STRATEGIES

SCHEMA = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/manifest.schema.json").read_text()))
REQUIRED = {"stratify": "outcome", "group": "patient", "time": "date", "by": "clinic", "size": 0.3}
KEYS = {
    "plain": {},
    "stratified": {"stratify": "outcome"},
    "binned": {"stratify": "cost", "bins": 3, "label": "clinic"},
    "grouped": {"group": "patient"},
    "all": {"group": "patient", "stratify": "outcome", "test": 0.2, "id": "id"},
    "locked": {"test": 0.2, "shuffle_rows": True},
    "in order": {"no_shuffle": True, "group": "patient"},
    "multilabel": {"multilabel": "tag_*", "balance": "clinic"},
    "duplicates": {"duplicates_by": "cost"},
    "derived": {"key": "who=scan:/(p\\d+)/", "group": "who"},
    "timed": {"time": "date", "gap": "3d", "test": "1mo"},
    "timed groups": {"time": "date", "group": "patient", "test": 5},
    "purged": {"time": "date", "embargo": "3d", "test": 0.2},
    "within": {"within": "clinic", "time": "date"},
    "hashed": {"hash": "id", "test": 0.2},
    "nested": {"inner": 2, "group": "patient", "test": 0.1},
    "repeated": {"repeats": 2, "train": 0.5},
}


def combinations_that_apply():
    from dataset_split.options.validation import make_request

    for entry in STRATEGIES.values():
        for name, keys in KEYS.items():
            options = {option: REQUIRED[option] for option in entry.required} | keys
            try:
                make_request(entry.name, options)
            except ds.UsageError:
                continue
            yield pytest.param(entry.name, options, id=f"{entry.name}-{name}")


def check_contract(folder, source, options):
    """Written against the files and the JSON alone, with none of dsplit's own checks."""
    header, *records = Path(source).read_bytes().splitlines(keepends=True)
    frame, found = pd.read_csv(source), manifest(folder)
    group = "patient" if "group" in options else options.get("duplicates_by")
    trains = {}
    for split in found["splits"]:
        rows = {name: part["indices"] for name, part in split["parts"].items()}
        for name, part in split["parts"].items():
            assert Path(folder, part["file"]).read_bytes() == header + b"".join(records[n] for n in rows[name]), "bytes"
            assert part["rows"] == len(rows[name]) and (
                rows[name] or STRATEGIES[found["strategy"]].function.endswith("bootstrap")
            )
            if options.get("stratify") == "outcome":
                counts = {label: share["count"] for label, share in part["classes"].items() if share["count"]}
                assert counts == frame.outcome[rows[name]].value_counts().to_dict()
        for earlier, later in combinations(rows.values(), 2):
            assert not set(earlier) & set(later), "disjoint"
            assert not group or not set(frame[group][earlier]) & set(frame[group][later]), "groups"
            if "time" in options and "within" not in options:
                assert not set(frame.date[earlier]) & set(frame.date[later]), "instants"
                blocks = ("embargo" in options or "p" in found["parameters"]) and split["name"] != "main"
                assert blocks or frame.date[earlier].max() < frame.date[later].min(), "future"
        parent = split["name"].rpartition("/inner")[0] or "main"
        scope, used = trains.get(parent, set(range(len(records)))), {n for part in rows.values() for n in part}
        assert used <= scope and len(used) + split["unused"] == len(scope), "accounted"
        assert not split["unused"] or options.keys() & {"time", "train", "size"}, "accounted"
        trains[split["name"]] = set(rows.get("train", ()))


@pytest.mark.parametrize(("strategy", "options"), list(combinations_that_apply()))
def test_contract(strategy, options, monkeypatch):
    frame = pd.read_csv(VISITS, dtype=str).head(
        {"leave_p_out": 8, "leave_one_out": 20}.get(
            "time" not in options and STRATEGIES[strategy].function.partition(":")[2], 1000
        )
    )
    frame["cost"] = frame.cost.str.split(".").str[0] + frame.clinic.factorize()[0].astype(str)  # with some repeats
    frame.to_csv("data.csv", index=False)
    result = ds.split("data.csv", strategy, out="out", threads=1, **options)
    check_contract("out", "data.csv", options)
    SCHEMA.validate(manifest())
    assert "the input" in ds.verify("out", "data.csv")

    monkeypatch.setenv("DSPLIT_BLOCK_BYTES", "1999" if len(frame) > 99 else "333")
    ds.split("data.csv", strategy, out="again", threads=3, **options)
    assert snapshot("again") == snapshot("out")

    monkeypatch.delenv("DSPLIT_BLOCK_BYTES")
    monkeypatch.setattr(stored, "MAX_INLINE", 0)
    frame.to_parquet("data.parquet")
    ds.split("data.parquet", strategy, out="sidecar", emit="indices", **options)
    SCHEMA.validate(manifest("sidecar"))
    assert parts(ds.load("sidecar")) == parts(ds.load("out")) == parts(result)
    assert "disjoint rows" in ds.verify("sidecar")


@pytest.mark.parametrize(
    ("strategy", "options"), [case for case in combinations_that_apply() if case.id.endswith(("plain", "purged"))]
)
def test_no_behaviour_hangs_on_a_strategys_name(strategy, options, monkeypatch):
    monkeypatch.setitem(STRATEGIES, "other", replace(STRATEGIES[strategy], name="other"))
    test_contract("other", options, monkeypatch)
    for emit in ("files", "column"):
        outputs = []
        for name in (strategy, "other"):
            try:
                ds.split("data.csv", name, emit=emit, out=f"{name}-{emit}", **options)
                outputs.append(snapshot(f"{name}-{emit}") | {"manifest.json": ds.verify(f"{name}-{emit}")})
            except ds.UsageError as error:
                outputs.append(str(error))
        assert outputs[0] == outputs[1]


def test_the_contract_covers_the_registry():
    assert {case.values[0] for case in combinations_that_apply()} == set(STRATEGIES)


@pytest.mark.parametrize(
    ("options", "damage", "caught"),
    [
        ({}, lambda train, test: test.append(train[0]), "disjoint"),
        ({}, lambda train, test: train.pop(), "accounted"),
        ({"group": "patient"}, lambda train, test: test.extend(train.pop() for _ in range(9)), "groups"),
        ({"time": "date"}, lambda train, test: train.extend(test.pop() for _ in range(9)), "future|instants"),
    ],
)
def test_the_contract_can_fail(options, damage, caught):
    ds.split(VISITS, out="out", **options)
    found, lines = manifest(), VISITS.read_bytes().splitlines(keepends=True)
    top = found["splits"][0]["parts"]
    damage(top["train"]["indices"], top["test"]["indices"])
    for part in top.values():
        part["rows"] = len(part["indices"])
        Path("out", part["file"]).write_bytes(lines[0] + b"".join(lines[n + 1] for n in part["indices"]))
    Path("out/manifest.json").write_text(json.dumps(found))
    with pytest.raises(AssertionError, match=caught):
        check_contract("out", VISITS, options)


@pytest.mark.parametrize(
    "keys", [{}, {"stratify": "outcome"}, {"group": "patient", "stratify": "outcome"}, {"hash": "id"}]
)
def test_the_test_set_is_the_same_under_every_command(keys):
    expected = ds.split(VISITS, test=0.2, **keys).indices("test")
    others = [("holdout", {"train": 0.3}), ("three-way", {"valid": 0.1}), ("kfold", {"folds": 3})]
    if "hash" not in keys:
        others += [("bootstrap", {}), ("loo", {}), ("kfold", {"seed": 5, "test_seed": 0})]
    for strategy, options in others:
        assert np.array_equal(ds.split(VISITS, strategy, test=0.2, **keys, **options).indices("test"), expected)
