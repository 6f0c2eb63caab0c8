"""audit, apply and the Python API."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
import pytest
from helpers import IRIS, ROOT, SALES, SAMPLES, VISITS, dsplit, file_names, parts, run_cli, snapshot, table, write
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score, train_test_split
from sklearn.svm import SVC

import dataset_split as ds
from dataset_split.options.declarations import OPTIONS, Request


def found(*files, **options):
    return {finding.kind: finding.count for finding in ds.audit(*files, **options).findings}


@pytest.mark.parametrize("other", ["test.parquet", "test.jsonl", "test.tsv"])
def test_audit_across_formats(other):
    def save(frame):
        frame = frame[frame.columns[::-1]]
        frame.to_parquet("test.parquet")
        frame.to_json("test.jsonl", orient="records", lines=True, date_format="iso")
        frame.to_csv("test.tsv", sep="\t", index=False, float_format="%.4f")

    frame = pd.read_parquet(SAMPLES / "visits.parquet").assign(flag=True, gap=np.nan)
    train = frame[frame.date < "2024-07-01"].query("patient < 'p30'")
    clean = frame[frame.date >= "2024-07-01"].query("patient >= 'p30'")
    train.to_csv("train.csv", index=False)
    keys = {"group": "patient", "time": "date"}
    save(clean)
    assert found("train.csv", other, **keys) == {}
    save(pd.concat([clean, train.drop_duplicates("patient").head(3)]))
    assert found("train.csv", other, **keys) == {"rows": 3, "groups": 3, "time": 3}


def test_audit_compares_whole_rows_exactly():
    write("id,a,b\n12345678901234567890,1,x\n7,2,x\n8,3,x\n", "train.csv")
    write("id,a,b\n12345678901234567891,1,x\n007,2,x\n8,3,y\n", "test.csv")
    assert found("train.csv", "test.csv") == {}
    assert found("train.csv", "test.csv", duplicates_by="a") == {"rows": 3}


def test_audit_on_the_command_line():
    table("train.csv", y="a" * 90 + "b" * 10)
    write("n,y\n" + "".join(f"{n},{'abc'[n % 3]}\n" for n in range(100, 160)), "test.csv")
    report = json.loads(run_cli("audit train.csv test.csv --label y --json").stdout)
    assert not report["leak"] and [(f["kind"], f["count"]) for f in report["findings"]] == [
        ("unseen-classes", 1),
        ("shift", 3),
    ]
    assert b"train.csv shares 100 rows with train.csv" in run_cli("audit train.csv train.csv", 1).stdout


@pytest.mark.parametrize("inline", [0, 10**6])
@pytest.mark.parametrize(
    ("data", "strategy", "options"),
    [
        (VISITS, "three-way", {"refit": True, "stratify": "cost", "shuffle_rows": True}),
        (SAMPLES / "visits.parquet", "kfold", {"test": 0.2, "inner": 2, "group": "patient", "id": "id"}),
        (VISITS, "bootstrap", {"repeats": 2, "skip_footer": 3}),
        (SALES, "time-series", {"time": "date", "gap": "2d", "test": "1w"}),
    ],
)
def test_apply_reproduces_the_files(data, strategy, options, inline, monkeypatch):
    monkeypatch.setattr("dataset_split.model.manifest.MAX_INLINE", inline)
    direct = ds.split(data, strategy, out="direct", **options)
    ds.split(data, strategy, emit="indices", out="stored", **options)
    applied = ds.apply("stored", data, out="out")
    assert all(
        snapshot()[name] == content
        for name, content in snapshot("direct").items()
        if "manifest" not in name and "npy" not in name
    )
    assert [split["unused"] for split in applied.manifest["splits"]] == [
        split["unused"] for split in direct.manifest["splits"]
    ]
    assert "the input" in ds.verify("out", data)


def test_apply_follows_ids():
    split = ds.split(VISITS, "kfold", group="patient", test=0.2, id="id", out="stored")
    frame = pd.read_csv(VISITS, dtype=str)
    frame[["id", "cost"]].rename(columns={"id": "key"}).sample(frac=1, random_state=0).to_parquet("features.parquet")
    dsplit("apply stored features.parquet --on key -o out")
    for name, rows in parts(split).items():
        assert set(pd.read_parquet(f"out/{name}.parquet").key) == set(frame.id[rows])
    assert "hashes" in ds.verify("out", "features.parquet")
    with pytest.raises(ds.DataError, match="2 of 4 rows have ids that the split does not know"):
        ds.apply("stored", table(id=["00001", "1", "00002", "x"]), id="id", out="refused")
    assert not Path("refused").exists()


def test_apply_by_position_and_fold_by_fold():
    ds.split(table(rows=12), "loo", emit="indices", out="stored")
    other = table("other.csv", x="abcdefghijkl")
    for options, message in (({}, "--by-position"), ({"id": "n"}, "no stored ids")):
        with pytest.raises(ds.DataError, match=message):
            ds.apply("stored", other, **options)
    with pytest.raises(ds.DataError, match="positions do not match"):
        ds.apply("stored", table("short.csv", rows=11), by_position=True)
    ds.apply("stored", other, by_position=True, only="fold_3", out="out")
    assert file_names() == ["fold_03/train.csv", "fold_03/valid.csv", "manifest.json"]
    assert snapshot()["fold_03/valid.csv"] == b"n,x\n3,d\n" and ds.verify("out")


def test_the_api_takes_every_option():
    assert ds.Options.__annotations__.keys() == OPTIONS.keys()
    stored = get_type_hints(Request)
    for name, taken in ds.Options.__annotations__.items():
        kinds = get_args(getattr(taken, "__value__", taken)) or (taken,)
        assert any(get_origin(kind) is Sequence for kind in kinds) == OPTIONS[name].repeatable, name
        assert (taken is bool) == (OPTIONS[name].takes is None), name
        assert (taken is int) == (stored[name] in (int, int | None)), name
        assert f"- {name}: " in ds.split.__doc__


def test_a_result_shows_only_its_documented_members():
    members = {name for name in dir(ds.split(IRIS)) if not name.startswith("_")}
    table = (ROOT / "docs/python.md").read_text().split("| of a `Result` |")[1].split("\n\n")[0]
    assert members == set(re.findall(r"`(\w+)", " ".join(row.split("|")[1] for row in table.splitlines()[2:])))


def test_warnings_reach_python():
    with pytest.warns(ds.SplitWarning, match="class-absent"):
        ds.split(IRIS, label="species", no_shuffle=True)


@pytest.mark.parametrize("out", [None, "out"])
def test_a_dataframe(out):
    frame = pd.read_csv(VISITS).rename(index=lambda n: f"r{n}")
    result = ds.split(frame, "kfold", group="patient", stratify="outcome", out=out)
    assert parts(result) == parts(ds.split(VISITS, "kfold", group="patient", stratify="outcome"))
    for source in (result, *([ds.load(out)] if out else [])):
        pd.testing.assert_frame_equal(source.read("fold_00/valid"), frame.iloc[result.indices("fold_0/valid")])
    assert Path("out").exists() == bool(out)


def test_a_dataframe_of_mixed_objects():
    frame = pd.DataFrame({0: [1, "a", None, 2.5] * 2, "y": [0, 1] * 4})
    assert len(ds.split(frame, stratify="y", label=0).read("test")) == 2
    with pytest.raises(ds.DataError, match="emit='indices'"):
        ds.split(frame, out="out")


@pytest.mark.parametrize(
    "options", [{}, {"out": "out"}, {"out": "out", "emit": "column"}, {"out": "out", "shards": True}]
)
def test_read_gives_each_part_the_same_undamaged_types(options):
    data = write("code,big,x,word\n7,1234567890123456789,1.5,None\n8,,NA,NA\n007,3,2,a\n")
    result = ds.split(data, no_shuffle=True, test=1, **options)
    train, test = result.read("train"), result.read("test")
    assert (train.code.tolist(), test.code.tolist(), train.word.tolist()) == (["7", "8"], ["007"], ["None", "NA"])
    assert train.big[0] == 1234567890123456789 and train.x.isna().tolist() == [False, True] and test.x.dtype == float


@pytest.mark.parametrize("shuffle_rows", [False, True])
def test_the_classic_workflow_scores_as_scikit_learn_alone(shuffle_rows):
    def search(train, test, cv):
        tuned = GridSearchCV(SVC(), {"C": [0.1, 1, 10]}, cv=cv).fit(train.iloc[:, :4], train.species)
        return tuned.cv_results_["mean_test_score"].tolist(), tuned.score(test.iloc[:, :4], test.species)

    frame = pd.read_csv(IRIS)
    expected = search(
        *train_test_split(frame, test_size=0.3, stratify=frame.species, random_state=0),
        StratifiedKFold(5, shuffle=True, random_state=0),
    )
    ds.split(IRIS, "kfold", test=0.3, stratify="species", shuffle_rows=shuffle_rows, out="out")
    result = ds.load("out")
    assert search(result.read("train"), result.read("test"), result) == expected
    with pytest.raises(ds.DataError, match="X has 150 rows"):
        cross_val_score(SVC(), frame.iloc[:, :4], frame.species, cv=result)


def test_audit_sees_through_row_numbers_spacing_and_zones():
    frame = pd.DataFrame(
        {"x": range(6), "tokens": [["a", "b"]] * 6, "t": pd.date_range("2024-01-01", periods=6, tz="Europe/Berlin")}
    )
    frame.to_parquet("all.parquet")
    frame.to_csv("all.csv")
    frame[4:].reset_index(drop=True).to_csv("tail.csv")
    assert found("all.parquet", "tail.csv") == found("all.csv", "tail.csv") == {"rows": 2}
    write('{"x": 1, "tokens": ["a", "b"]}\n', "spaced.jsonl")
    assert found(write('{"x":1,"tokens":["a","b"]}\n', "tight.jsonl"), "spaced.jsonl") == {"rows": 1}


def test_audit_compares_keys_as_text():
    assert found(table("a.csv", id=["1.1", ""]), table("b.csv", id=["1.10", ""]), duplicates_by="id") == {}


def test_apply_refuses_another_id_column():
    ds.split(table(other=range(7, -1, -1)), id="n", out="stored")
    with pytest.raises(ds.DataError, match="--on"):
        ds.apply("stored", table(other=range(8)), id="other")


@pytest.mark.parametrize("data", [VISITS, pd.read_csv(VISITS)], ids=["file", "frame"])
def test_the_splitter_refuses_rows_in_another_order(data):
    result = ds.split(data, "three-way", group="patient", refit=True)
    rows = result.read("train_valid")
    train, valid = next(result.split(rows))
    assert set(rows.patient.iloc[train]).isdisjoint(rows.patient.iloc[valid])
    for moved in (pd.concat([result.read("train"), result.read("valid")]), rows.sort_values("cost")):
        with pytest.raises(ds.DataError, match="not in the order"):
            result.split(moved)


def test_a_default_index_survives_a_reload():
    result = ds.split(pd.read_csv(VISITS), out="out")
    assert ds.load("out").read("test").index.tolist() == result.read("test").index.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_size": 0.2}, "here is test"),
        ({"sheet": pd.Series([1, 2])}, "one name"),
        ({"allow": "x"}, "choose from"),
    ],
)
def test_habits_from_scikit_learn_get_a_hint(options, message):
    with pytest.raises(ds.UsageError, match=message):
        ds.split(VISITS, **options)
