"""Requests that once gave a wrong split, a crash or a hang."""

import http.server
import json
import os
import pickle
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from helpers import SALES, SAMPLES, VISITS, dsplit, manifest, parts, refused, run_cli, sizes, snapshot, table, warned
from hypothesis import given, strategies as st
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV

import dataset_split as ds
from dataset_split.keys.patterns import first_captures
from dataset_split.util import arrow


def edit_manifest(change):
    found = manifest()
    change(found)
    Path("out/manifest.json").write_text(json.dumps(found))


def test_apply_refuses_a_column_for_purged_folds():
    ds.split(SALES, "kfold", time="date", time_end="paid", out="stored")
    other = table(rows=manifest("stored")["rows"])
    with pytest.raises(ds.UsageError, match="One column cannot"):
        ds.apply("stored", other, by_position=True, emit="column", out="out")


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_a_frame_that_changes_after_the_split():
    frame = pd.read_csv(VISITS)
    result, before = ds.split(frame, group="patient"), frame.copy()
    frame.sort_values("cost", inplace=True)
    frame.loc[:, "patient"] = "same"
    pd.testing.assert_frame_equal(result.read("test"), before.iloc[result.indices("test")])


def test_a_pickled_search_holds_positions_only():
    frame = pd.read_csv(VISITS).assign(note=lambda rows: "private " + rows.scan)
    result = ds.split(frame, "kfold", test=0.2)
    stored = pickle.dumps(GridSearchCV(DummyClassifier(), {}, cv=result))
    assert b"private" not in stored and parts(pickle.loads(stored).cv) == parts(result)


@pytest.mark.parametrize("source", ["frame", "file", "folder"])
def test_a_frame_that_was_sorted_and_renumbered(source):
    frame = pd.read_csv(VISITS)
    result = ds.split(frame if source == "frame" else VISITS, "kfold", group="patient", out="out")
    result = ds.load("out") if source == "folder" else result
    with pytest.raises(ds.DataError, match="'patient' has the split's values in another order"):
        result.split(frame.sort_values("cost").reset_index(drop=True))
    for same_order in (frame, frame.assign(patient=frame.patient.factorize()[0])):
        assert len(list(result.split(same_order))) == 5


def test_min_train_counts_what_purging_leaves():
    data = table(t=range(1, 13), te=range(3, 15))
    result = ds.split(data, "time-series", time="t", time_end="te", min_train=4, valid=4)
    assert sizes(result) == [6, 4]


def test_groups_over_time_that_leave_most_rows_unused():
    data = table(g=["old"] * 5 + list("abcde") * 19)
    assert "70 rows" in warned(ds.split(data, time="n", group="g"))["many-unused"]
    refused("--allow many-unused", data, time="n", group="g", strict=True)


def test_inner_folds_of_a_train_that_purging_emptied():
    data = table(g="abcd", t=[1, 2, 3, 4], e=[9] * 4)
    refused("no rows", data, "kfold", folds=2, inner=2, group="g", time="t", time_end="e")


def test_a_pattern_that_looks_like_a_url():
    data = table(url=[f"https://y.com/watch?v=v{n // 2}" for n in range(20)])
    ds.split(data, key=r"v=url:https://y.com/watch\?v=(\w+)", group="v", out="out")
    assert "groups" in ds.verify("out", data)


def test_a_pattern_cannot_hang():
    assert "does not match" in dsplit(f"holdout {table(p=['a' * 60 + '!'] * 4)} --key 'k=p:(a+)+$' --group k", 1).stderr


@given(
    st.sampled_from([r"(\w+)", r"\W(\d{,2})\s", r"(?i)(?P<x>[\w-]+)(_)", r"(?<=_)(\S+)", r"\b([^\W\d]+)\Z", r"[(](.)"]),
    st.lists(st.text("aÉ٣7 _-(\u00a0", max_size=8), min_size=1, max_size=5),
)
def test_patterns_mean_what_they_do_in_python(pattern, texts):
    expected = [match and match[1] for match in map(re.compile(pattern).search, texts)]
    assert first_captures(arrow.texts(texts), pattern).to_pylist() == expected


@pytest.mark.parametrize("strategy", ["holdout", "time-series"])
def test_an_edited_gap_fails_verify(strategy):
    ds.split(table(rows=60), strategy, time="n", gap=2, out="out")
    assert ds.verify("out", "data.csv")
    edit_manifest(lambda found: found["parameters"].update(gap=5))
    with pytest.raises(ds.DataError, match="gap of 5"):
        ds.verify("out")


@pytest.mark.parametrize("change", [{"strategy": "lottery"}, {"rows": 2**62}])
@pytest.mark.parametrize("command", ["verify out", "show out", "apply out data.csv -o again"])
def test_a_manifest_that_makes_no_sense(change, command):
    ds.split(table(rows=20), out="out")
    edit_manifest(lambda found: found.update(change))
    assert "damaged" in run_cli(command, 1).stderr


def test_python_arguments():
    data = table(rows=10)
    assert sizes(ds.split(data, test=1 - 0.7)) == [7, 3]
    assert "rare-class" in warned(ds.split(table(y="aaaaabbbbc"), stratify="y", allow=None))
    assert ds.split(table(rows=150), "lpo").get_n_splits() == 11_175


def test_bad_options_and_a_full_standard_output():
    table(y="abab")
    assert "not valid" in run_cli("holdout data.csv --key 'k=y:(a{99999999999})' --group k", 2).stderr
    assert "no such text encoding" in run_cli("holdout data.csv --encoding idna", 2).stderr
    with open("/dev/full", "w") as full:
        done = subprocess.run(["dsplit", "holdout", "data.csv", "--json", "-q"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and done.stderr == b"Error: No space left on device.\n"


def test_the_callers_process_is_left_as_it_was():
    script = f"""
import os, pyarrow as pa
before = dict(os.environ)
import dataset_split as ds
if __name__ == "__main__":
    ds.split("{SAMPLES}/visits.parquet", out="out", group="patient", scheduler="local", threads=1)
    ds.split("{SAMPLES}/visits.parquet", group="patient").read("test")
    assert dict(os.environ) == before
    try:
        pa.unregister_extension_type("geoarrow.wkb")
    except pa.ArrowKeyError:
        print("clean")
"""
    Path("script.py").write_text(script)
    assert subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stdout == "clean\n"


@contextmanager
def server(answer):
    """`answer(handler)` gives a status, headers and a body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def ranged(handler, content):
    first, last = (handler.headers["Range"] or f"bytes=0-{len(content)}").removeprefix("bytes=").split("-")
    body = content[int(first) : int(last) + 1]
    headers = {"Content-Length": len(body), "ETag": '"1"', "Content-Range": f"bytes {first}-{last}/{len(content)}"}
    return 206 if handler.headers["Range"] else 200, headers, body


@pytest.mark.parametrize("kind", ["ranges", "no ranges", "no length"])
@pytest.mark.parametrize("name", ["visits.csv", "visits.parquet"])
def test_any_web_server_and_no_token_in_any_output(kind, name):
    content = (SAMPLES / name).read_bytes()
    plain = (200, {"Content-Length": len(content)} if kind == "no ranges" else {}, content)
    with server(lambda handler: ranged(handler, content) if kind == "ranges" else plain) as address:
        done = dsplit(f"holdout {address}/{name}?token=SECRET --stratify outcome --json")
    assert parts(ds.load("visits_split")) == parts(ds.split(VISITS, stratify="outcome"))
    assert not any(
        b"SECRET" in each for each in (done.stdout, done.stderr.encode(), *snapshot("visits_split").values())
    )


@pytest.mark.parametrize(("kind", "requests"), [("small groups", 64), ("one group", 40), ("a giant group", 80)])
def test_remote_parquet_is_fetched_only_a_few_times(kind, requests, monkeypatch):
    monkeypatch.setattr("dataset_split.formats.typed.row_groups._LARGE_GROUP_BYTES", 1 if "giant" in kind else 1 << 28)
    frame = pl.DataFrame(np.random.default_rng(0).random((300_000, 16)))
    pq.write_table(frame.to_arrow(), "data.parquet", row_group_size=4000 if "small" in kind else None)
    content, fetched = Path("data.parquet").read_bytes(), []

    def answer(handler):
        status, headers, body = ranged(handler, content)
        fetched.extend([len(body)] if handler.headers["Range"] else [])
        return status, headers, body

    with server(answer) as address:
        result = ds.split(f"{address}/data.parquet", out="out")
    assert pl.read_parquet("out/test.parquet").equals(frame[result.indices("test")])
    assert sum(fetched) < 5.1 * len(content) and len(fetched) < requests


def test_a_busy_store_is_asked_again():
    content, refusals = VISITS.read_bytes(), [503, 503]

    def answer(handler):
        return (refusals.pop(), {"Content-Length": 0}, b"") if refusals else ranged(handler, content)

    with server(answer) as address:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        environment |= {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_ENDPOINT_URL": address}
        dsplit("holdout s3://bucket/visits.csv -o out", env=environment | {"AWS_EC2_METADATA_DISABLED": "true"})
    assert not refusals and parts(ds.load("out")) == parts(ds.split(VISITS))
