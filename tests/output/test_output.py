"""All or nothing, through the real executable."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import filelock
import numpy as np
import pytest
from helpers import dsplit, file_names, manifest, refused, snapshot, table, warned, write

import dataset_split as ds
from dataset_split.commands import split as flow
from dataset_split.runtime import storage

# The command line, which stops after it has staged its parts, says so, and goes on when its input closes.
PAUSING = """
import sys
from dataset_split.cli import main
from dataset_split.folders.commit import Committer

commit = Committer.commit
Committer.commit = lambda *arguments: (print(flush=True), sys.stdin.read(), commit(*arguments))
main()
"""


def start_paused_write(*arguments):
    command = [sys.executable, "-c", PAUSING, "kfold", table("big.csv", rows=400), "-o", "out", "--force", *arguments]
    process = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell job ignores SIGINT
    )
    assert process.stdout.readline(), process.stderr.read()
    return process


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGHUP, 130)]
)
def test_a_run_that_dies_leaves_the_earlier_output_whole(number, status):
    dsplit(f"holdout {table(rows=20)} -o out")
    before = snapshot()
    with start_paused_write() as process:
        process.send_signal(number)
        assert process.wait() == status and b"Traceback" not in process.stderr.read()
    assert {name: data for name, data in snapshot().items() if not name.startswith(".dsplit")} == before
    assert Path("out/.dsplit-staging").exists() == (number == signal.SIGKILL)
    assert "up to date" in dsplit("holdout data.csv -o out").stderr
    assert snapshot() == before and not Path("out/.dsplit-staging").exists()


@pytest.mark.parametrize("to", ["", "--to parquet", "--shuffle-rows"])
def test_a_failed_write_leaves_the_earlier_output_whole(to):
    ds.split(table(rows=20), out="out")
    before = snapshot()
    table("big.csv", rows=20_000)
    done = dsplit(
        f"kfold big.csv -o out --force {to}",
        1,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},  # or the limit would cut Python's own caches short
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert "File too large" in done.stderr and len(done.stderr.splitlines()) == 1
    assert snapshot() == before


def test_two_runs_at_once_never_mix():
    with start_paused_write() as first:
        with pytest.raises(filelock.Timeout):
            filelock.FileLock("out/.dsplit-lock").acquire(blocking=False)
        with subprocess.Popen(["dsplit", "holdout", "big.csv", "-o", "out", "--force", "-q"]) as second:
            first.stdin.close()
        assert first.wait() == second.returncode == 0
    assert file_names() == ["manifest.json", "test.csv", "train.csv"]
    assert "the input" in ds.verify("out", "big.csv")


def test_overwriting_needs_force_and_spares_other_files():
    data = table("out/data.csv", rows=20)
    write("mine", "out/fold_0/notes.txt")
    ds.split(data, "kfold", out="out")
    with pytest.raises(ds.DataError, match="--force"):
        ds.split(data, out="out")
    ds.split(data, out="out", force=True)
    assert file_names() == ["data.csv", "fold_0/notes.txt", "manifest.json", "test.csv", "train.csv"]
    assert not Path("out/fold_1").exists()


def test_an_input_is_never_overwritten_or_removed():
    ds.split(table(rows=40), out="out")
    before = snapshot()
    os.symlink("out/train.csv", "link.csv")
    for name in ("out/train.csv", "link.csv"):
        with pytest.raises(ds.DataError, match="never overwritten"):
            ds.split(name, out="out", force=True)
    with pytest.raises(ds.DataError, match="with its test set"):
        ds.split("out/train.csv", "kfold", out="out", force=True)
    assert snapshot() == before


def test_force_never_follows_a_manifest_out_of_its_folder():
    ds.split(table(rows=20), out="out")
    victims = [write("x", "victim.csv"), write("x", "elsewhere/victim.csv")]
    os.symlink("../elsewhere", "out/link")
    text = Path("out/manifest.json").read_text()
    write(
        text.replace('"train.csv"', '"../victim.csv"').replace('"test.csv"', '"link/victim.csv"'), "out/manifest.json"
    )
    ds.split("data.csv", "kfold", out="out", force=True)
    assert all(map(os.path.exists, victims))


def test_up_to_date_touches_only_the_manifest():
    ds.split(table(rows=20), out="out")
    for path in Path("out").iterdir():
        os.utime(path, (1, 1))
    assert ds.split("data.csv", out="out").status == "up to date"
    assert os.stat("out/manifest.json").st_mtime > 1 == os.stat("out/train.csv").st_mtime
    write("n\n1\n", "out/train.csv")
    with pytest.raises(ds.DataError, match="--force"):
        ds.split("data.csv", out="out")


def test_replacing_the_split_of_changed_data_warns():
    ds.split(table(rows=20), out="out")
    with pytest.raises(ds.DataError, match="--allow data-changed"):
        ds.split(table(rows=21), out="out", force=True, strict=True)
    assert "data-changed" in warned(ds.split("data.csv", out="out", force=True))


def test_an_input_that_changes_during_the_run(monkeypatch):
    real = flow.make_plan
    monkeypatch.setattr(flow, "make_plan", lambda *arguments: table(rows=21) and real(*arguments))
    refused("changed while", table(rows=20))


def test_a_full_disk_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(storage.Disk, "free_bytes", lambda self, path: 10)
    refused("free.*--emit indices", table(rows=20))


def test_thousands_of_files_under_a_low_limit():
    table(rows=600)
    dsplit("loo data.csv -o out -q", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    assert len(file_names()) == 1201 and Path("out/fold_007/valid.csv").read_text() == "n\n7\n"


def test_the_sidecar_grows_with_rows_plus_splits():
    result = ds.split(table(rows=1001), "loo", emit="indices", out="out")
    assert file_names() == ["indices.npy", "manifest.json"] and os.path.getsize("out/indices.npy") < 2200
    split, layers = manifest()["splits"][5], np.load("out/indices.npy")
    codes = layers[split["layer"]]
    train = np.flatnonzero(sum((low <= codes) & (codes < high) for low, high in split["parts"]["train"]["codes"]))
    assert train.tolist() == result.indices("fold_5/train").tolist() == [n for n in range(1001) if n != 5]
    ds.split("data.csv", "loo", emit="indices", indices="inline", out="out", force=True)
    assert file_names() == ["manifest.json"] and manifest()["splits"][5]["parts"]["valid"]["indices"] == [5]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "data.csv", "empty"),
        (b"\n\n", "data.csv", "empty"),
        (b"a,b\n", "data.csv", "no data rows"),
        (b'a,b\n1,2\n3,"cut', "data.csv", "line 3 has a quote that is never closed"),
        (b"a,b,c\n1,2,3\n4,5,6\n7,8", "data.csv", "looks cut short"),
        (b'"a,b\n1,2\n', "data.csv", "line 1 has a quote"),
        (bytes(range(256)), "data.csv", "binary"),
        (b"a,b\n1,2\n", "data.csv", "single data row"),
        (b"", "data.parquet", "not Parquet"),
        (b"PAR1\0\0\0", "data.parquet", "not Parquet"),
        (b"junk", "data.arrow", "not Arrow"),
        (b"junk", "data.xlsx", "not an xlsx"),
        (b"a,b\n1,2\n", "data.csv.gz", "not a gzip"),
        (b'{"a": 1}\n{"a": ', "data.jsonl", "line 2 is not one JSON object"),
        (b"a\nb\n", "data.txt", "--format"),
    ],
)
def test_bad_input_writes_nothing(content, name, message):
    refused(message, write(content, name))


@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        ("holdout", {"test": 10}),
        ("holdout", {"test": 0.95}),
        ("holdout", {"train": 8, "test": 3}),
        ("holdout", {"train": 0.01, "test": 0.5}),
        ("three-way", {"test": 0.45, "valid": 0.45}),
        ("kfold", {"folds": 11}),
        ("kfold", {"test": 11}),
        ("kfold", {"test": 11, "no_shuffle": True}),
        ("kfold", {"inner": 9}),
        ("lpo", {"p": 10}),
        ("shuffle-split", {"valid": 10}),
        ("time-series", {"time": "n", "folds": 10}),
    ],
)
def test_impossible_sizes_write_nothing(strategy, options):
    refused("Lower|Ask for", table(rows=10), strategy, **options)
