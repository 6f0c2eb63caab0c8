"""inspect, the look that every random split takes, and audit's notes."""

import json
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import IRIS, PUBLIC, VISITS, dsplit, file_names, needs_public_data, parts, refused, run_cli, table, warned

import dataset_split as ds
from dataset_split.leaks import sample

RNG = np.random.default_rng


def patients(count=80, visits=5, name="who", shuffled=True):
    """Patients who differ in a risk, beside an age that the label follows smoothly and a category."""
    rng = RNG(0)
    who = np.repeat(rng.permutation(count), rng.poisson(visits - 1, count) + 1)
    age, job = rng.integers(20, 70, len(who)), rng.integers(0, 7, len(who))
    y = rng.normal(size=count)[who] + age / 20 + job / 4 + rng.normal(size=len(who)) / 2
    frame = pd.DataFrame({"age": age, name: who, "job": np.array(list("abcdefg"))[job], "y": y.round(3)})
    return frame.sample(frac=1, random_state=0, ignore_index=True) if shuffled else frame


def series(rows=300, drift=1.0, format="%Y-%m-%d"):
    days = pd.date_range("2020-01-01", periods=rows).strftime(format)
    return table(day=days, y=(RNG(0).normal(size=rows) + drift * np.arange(rows) / rows * 3).round(3))


def kinds(found):
    return [(each["kind"], *each["columns"]) for each in found["findings"]]


def likely(result):
    return sorted(code for code in warned(result) if code.startswith("likely"))


def test_an_entity_is_told_from_a_smooth_feature_and_a_category():
    found = ds.inspect(patients(), label="y")
    assert kinds(found) == [("group", "who")] and 0.9 < found["findings"][0]["shared"] <= 1
    assert found["options"] == {"group": "who", "stratify": "y"} and found["sampled"] is None
    assert found["scores"]["random"] > found["scores"]["advised"] + 0.05
    assert kinds(ds.inspect(patients().drop(columns="who"), label="y")) == []


def test_a_name_alone_is_no_finding():
    frame = patients().assign(who=lambda f: RNG(1).permutation(f.who)).rename(columns={"who": "user_id"})
    assert kinds(ds.inspect(frame)) == []


def test_copies_do_not_make_an_entity():
    frame = pd.DataFrame({"a": RNG(0).normal(size=400), "b": RNG(1).integers(0, 10**5, 400), "c": RNG(2).random(400)})
    found = ds.inspect(pd.concat([frame, frame[:200]], ignore_index=True))
    assert kinds(found) == [("copies",)] and found["findings"][0]["shared"] == pytest.approx(0.5)


def test_the_plain_command_warns_and_changes_nothing():
    patients().to_csv("data.csv", index=False)
    message = run_cli("holdout data.csv -o out").stderr
    assert all(words in message for words in ("[likely-group]", "--group who", "dsplit inspect"))
    assert "likely" not in run_cli("holdout data.csv -o quiet --allow likely-group").stderr
    assert parts(ds.load("out")) == parts(ds.load("quiet"))
    refused("--allow likely-group", "data.csv", strict=True)
    assert (
        likely(ds.split("data.csv", "kfold", stratify="y"))
        == likely(ds.split("data.csv", hash="age"))
        == ["likely-group"]
    )
    assert not likely(ds.split("data.csv", group="who")) and not likely(ds.split("data.csv", no_shuffle=True))
    assert not likely(ds.split(IRIS))


def test_what_a_declared_group_keeps_together_is_not_reported():
    frame = patients().assign(record=lambda f: f.who * 7919 % 1009, visit=lambda f: np.arange(len(f)))
    assert not likely(ds.split(frame, group="who"))
    assert likely(ds.split(frame, group="visit")) == ["likely-group"]


@pytest.mark.parametrize("format", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y%m%d", "%Y-%m-%dT%H:%M:%SZ"])
def test_a_series_that_drifts(format):
    data = series(format=format)
    assert likely(ds.split(data)) == ["likely-time"] and not likely(ds.split(data, time="n"))
    found = ds.inspect(data, label="y")
    assert kinds(found) == [("time", "day")] and found["scores"]["random"] > found["scores"]["advised"]
    assert ds.split(data, **found["options"]).indices("test").tolist() == list(range(225, 300))
    assert not likely(ds.split(series(drift=0, format=format)))


def test_durations_and_birth_dates_are_no_times():
    days = RNG(0).integers(1, 400, 300)
    assert (
        kinds(
            ds.inspect(
                table(
                    time=days,
                    birth_date=np.datetime64("1950-01-01") + days.astype("m8[D]"),
                    y=days / 7 + RNG(1).random(300),
                ),
                label="y",
            )
        )
        == []
    )


def test_places():
    lat, lon = RNG(0).uniform(40, 42, (2, 800))
    data = table(Latitude=lat, Longitude=lon, y=np.sin(lat * 20) + np.cos(lon * 20) > 0, noise=RNG(1).random(800))
    found = ds.inspect(data, label="y")
    assert kinds(found) == [("place", "Latitude", "Longitude")] and found["options"]["block"] in ("10km", "20km")
    assert found["scores"]["random"] > found["scores"]["advised"]
    assert kinds(ds.inspect(data, label="noise")) == []


def test_texts():
    words = ["".join(RNG(n).choice(list("abcdefgh"), 6)) for n in range(500)]
    texts = [" ".join(RNG(n).choice(words, 20)) for n in range(200)]
    labels = RNG(0).integers(0, 2, 200).tolist()
    near = ds.inspect(table(text=texts + [f"{text} ok" for text in texts], y=2 * labels), label="y")
    assert kinds(near) == [("near-duplicates", "text")] and near["findings"][0]["shared"] == 0.75
    assert near["scores"]["random"] > 0.8 > 0.6 > near["scores"]["advised"]
    equal = ds.inspect(table(text=2 * texts, y=[0] * 200 + [1] * 200))
    assert equal["options"] == {"duplicates_by": "text"} and equal["scores"] == {"random": None, "advised": None}


@pytest.mark.parametrize("name", ["data.csv", "data.csv.gz", "data.parquet", "data.jsonl"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_large_table_is_sampled(name, shuffled, monkeypatch):
    monkeypatch.setattr("dataset_split.commands.inspect.STUDY", sample.GLANCE)
    monkeypatch.setattr(sample, "_READ_WHOLE", 0)
    frame = patients(3000, 8, shuffled=shuffled).astype({"who": "Int64"})
    frame.loc[5000, "who"] = None
    writers = {"parquet": lambda: frame.to_parquet(name, row_group_size=4000)}
    writers["jsonl"] = lambda: frame.to_json(name, orient="records", lines=True)
    writers.get(name.partition(".")[2], lambda: frame.to_csv(name, index=False))()
    assert likely(ds.split(name)) == ["likely-group"]
    found = ds.inspect(name, label="y")
    assert found["sampled"] == 4096 and found["findings"][0]["shared"] > 0.99
    assert found["options"] == {"group": "who", "missing_group": "own", "stratify": "y"}


def test_the_printed_command_runs_as_printed():
    patients(name="who's\x1b there?").to_csv("my data.txt", index=False, sep="\t")
    dsplit("holdout 'my data.txt' --format csv")
    before = file_names(".")
    said = dsplit("inspect 'my data.txt' --format csv --sep tab --label y").stdout.decode()
    found = json.loads(dsplit("inspect 'my data.txt' --format csv --sep tab --label y --json").stdout)
    assert found == ds.inspect("my data.txt", format="csv", sep="tab", label="y")
    assert file_names(".") == before and "\x1b" not in said and "Will the model meet" in said
    done = subprocess.run(["bash", "-c", said.splitlines()[-1]], capture_output=True, text=True)
    assert done.returncode == 0 and "groups" in done.stderr and Path(found["command"][-1], "test.txt").exists()


def test_inspect_reads_a_pipe_and_refuses_what_it_cannot_use():
    assert "--group patient" in dsplit("inspect -", input=VISITS.read_bytes()).stdout.decode()
    assert "nearest" in run_cli(f"inspect {VISITS} --label result", 1).stderr
    assert "takes --label" in run_cli(f"inspect {VISITS} --group patient", 2).stderr


def test_audit_notes_what_it_cannot_prove():
    patients().to_csv("data.csv", index=False)
    ds.split("data.csv", out="random")
    ds.split("data.csv", out="grouped", group="who")
    audit = ds.audit("random/train.csv", "random/test.csv")
    assert not audit.leak and [(each.kind, each.leak) for each in audit.findings] == [("likely-group", False)]
    assert [each.kind for each in ds.audit("random/train.csv", "random/test.csv", group="who").findings] == ["groups"]
    assert not ds.audit("grouped/train.csv", "grouped/test.csv").findings
    for options, notes in (({}, ["likely-time"]), ({"time": "day"}, [])):
        ds.split(series(), out="out", force=True, **options)
        assert [each.kind for each in ds.audit("out/train.csv", "out/test.csv").findings] == notes


def test_audit_lists_near_duplicates():
    one = table("a.csv", text=["Call now to claim your free prize today", "See you at eight"])
    other = table("b.csv", text=["Where are the keys?", "CALL NOW, to claim your free prize today!!"])
    assert not ds.audit(one, other).leak
    said = run_cli(f"audit {one} {other} --near-duplicates text", 1).stdout.decode()
    assert "1 row with a near-duplicate" in said and "data row 2, 'CALL NOW" in said and "data row 1 of a.csv" in said


@needs_public_data
def test_public_tables():
    for entry in pd.read_csv(PUBLIC / "leaks/entities.tsv", sep="\t").itertuples():
        found = ds.inspect(PUBLIC / "leaks" / entry.file, label=entry.label if entry.Index % 4 == 0 else None)
        groups = [each["columns"][0] for each in found["findings"] if each["kind"] == "group"]
        assert set(groups[:2]) & set(entry.entity.split("|")) if entry.entity != "-" else not groups, entry.file
    path = shlex.quote(str(PUBLIC / "leaks/pbcseq.csv"))
    assert "--group id" in run_cli(f"holdout {path} --strict", 1).stderr


def test_audit_takes_no_spelling_of_a_format_for_a_drift():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, 4000), "D")
    frame = pd.DataFrame({"date": days, "smoker": rng.random(4000) < 0.3, "x": rng.random(4000)})
    frame[:3000].to_csv("train.csv", index=False)
    frame[3000:].to_parquet("test.parquet", index=False)
    assert ds.audit("train.csv", "test.parquet").findings == []
