"""Folders of files, JSON arrays, nested keys and arrays in memory."""

import statistics
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.model_selection import train_test_split

import dataset_split as ds
from benchmarks.measure import FEW_RUNS, OUT, RUNS, dsplit, heading, in_turn, row
from benchmarks.workloads import made, table


def _files(count: int, least: int, most: int, folder: Path) -> None:
    rng = np.random.default_rng(0)
    for number in range(count):
        (own := folder / f"class_{number % 10}").mkdir(parents=True, exist_ok=True)
        (own / f"{number}.jpg").write_bytes(rng.bytes(rng.integers(least, most)))


def folders() -> None:
    images = made("images", lambda path: _files(20_000, 8000, 17_000, path))
    peer = [Path(sys.executable).with_name("splitfolders"), "--output", OUT, "--ratio", ".75", ".25", "--", images]
    jobs = {"split-folders": peer, "dsplit": dsplit("holdout", images, "--stratify", "folder")}
    costs = in_turn(jobs | {"dsplit --link hard": [*jobs["dsplit"], "--link", "hard"]})
    heading("20,000 images, 250 MB", "cost", "times split-folders")
    for name, cost in costs.items():
        row(name, cost, f"{costs['split-folders'].seconds / cost.seconds:.1f}")


def many_files() -> None:
    files = made("million-files", lambda path: _files(1_000_000, 20, 60, path))
    heading("input", "holdout")
    row("1,000,000 files", in_turn({"": dsplit("holdout", files, "--stratify", "folder")}, 1)[""])


def _array(lines: Path, indented: bool, path: Path) -> None:
    text = lines.read_bytes().rstrip().replace(b"\n", b",\n  " if indented else b",")
    text = text.replace(b',"', b',\n    "').replace(b'{"', b'{\n    "') if indented else text
    path.write_bytes(b"[" + text + b"]")


def json_arrays() -> None:
    frame = table().with_columns(meta=pl.struct("label"))
    lines = made("table.jsonl", frame.write_ndjson)
    arrays = [made(name, lambda p, n=name: _array(lines, "ind" in n, p)) for name in ("table.json", "indented.json")]
    jobs = [(path, "label") for path in (lines, *arrays)] + [(lines, "meta.label")]
    jobs += [(made("nested.parquet", frame.write_parquet), key) for key in ("label", "meta.label")]
    heading("input", "MB", "`--stratify`", "holdout")
    for (path, key), cost in in_turn(
        {job: dsplit("holdout", job[0], "--stratify", job[1]) for job in jobs}, FEW_RUNS
    ).items():
        row(path.name, f"{path.stat().st_size / 1e6:,.0f}", key, cost)


def in_memory() -> None:
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1_000_000, 20)), rng.integers(0, 5, 1_000_000)
    heading("1M rows of 20 numbers", "`ds.split` and `read`", "`train_test_split`", "times as fast")
    for name, data in (("NumPy", X), ("pandas", pl.from_numpy(X).to_pandas()), ("Polars", pl.from_numpy(X))):
        jobs = (
            lambda data=data: list(map(ds.split(data, stratify=y).read, ("train", "test"))),
            lambda data=data: train_test_split(data, stratify=y, random_state=0),
        )
        ours, theirs = map(
            statistics.median, zip(*([_seconds(job) for job in jobs] for _ in range(2 * RUNS + 1)), strict=True)
        )
        row(name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}")


def _seconds(job) -> float:
    with warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        job()
        return time.perf_counter() - start
