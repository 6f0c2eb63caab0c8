"""Awkward shapes, and ten times the size."""

import shlex
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import DATA, FEW_RUNS, OUT, dsplit, heading, in_turn, row
from benchmarks.speed import PEERS
from benchmarks.workloads import made, table, workload, write_parquet

STRATIFIED = "holdout --stratify label"


def _wide(rows: int, columns: int) -> pl.DataFrame:
    rng = np.random.default_rng(3)
    return pl.DataFrame(rng.integers(0, 1000, (rows, columns - 1), np.int16)).with_columns(
        label=rng.integers(0, 5, rows)
    )


def _many(label: int, groups: int) -> pl.DataFrame:
    rng, rows = np.random.default_rng(4), 3_000_000
    ids = "customer-3f2a9c1e-7b4d-4e8a-9c3b-" + pl.Series(rng.integers(0, groups, rows) + 10**11).cast(str)
    return pl.DataFrame({"user": ids, "x": rng.random(rows).round(5), "label": rng.integers(0, label, rows)})


def _pixels() -> pl.DataFrame:
    rng, shape = np.random.default_rng(11), (200_000, 784)
    pixels = rng.integers(0, 256, shape, np.uint8) * (rng.integers(0, 5, shape, np.uint8) == 0)
    return pl.DataFrame(pixels).with_columns(label=rng.integers(0, 10, len(pixels)))


def _vectors() -> pl.DataFrame:
    rng = np.random.default_rng(12)
    return pl.DataFrame(
        {"vector": rng.standard_normal((200_000, 384), np.float32), "label": rng.integers(0, 9, 200_000)}
    )


def _small_shards(folder: Path) -> None:
    folder.mkdir()
    for number, rows in enumerate(table(2_000_000, 13).iter_slices(2000)):
        rows.write_csv(folder / f"{number:04}.csv")


def shapes() -> None:
    million = made("million.csv", lambda path: table(1_000_000, seed=2).write_csv(path))
    cases = [
        ("2 columns, 20M rows", made("narrow.csv", lambda p: _wide(20_000_000, 2).write_csv(p)), STRATIFIED),
        ("5,000 columns, 20,000 rows", made("wide.csv", lambda p: _wide(20_000, 5000).write_csv(p)), STRATIFIED),
        ("the same, as Parquet", made("wide.parquet", lambda p: write_parquet(_wide(20_000, 5000), p)), STRATIFIED),
        (
            "every field quoted, 3M rows",
            made("quoted.csv", lambda p: table(3_000_000, 5).write_csv(p, quote_style="always")),
            STRATIFIED,
        ),
        (
            "100,000 classes, 3M rows",
            made("classes.csv", lambda p: _many(100_000, 10).write_csv(p)),
            f"{STRATIFIED} --bins 0",
        ),
        (
            "1,000,000 long group ids, 3M rows",
            made("groups.csv", lambda p: _many(5, 1_060_000).write_csv(p)),
            f"{STRATIFIED} --group user",
        ),
        (
            "one row group, 5M rows",
            made("one-group.parquet", lambda p: write_parquet(table(seed=6), p, row_group_size=10**7)),
            STRATIFIED,
        ),
        (
            "2,000 row groups, 2M rows",
            made("small-groups.parquet", lambda p: write_parquet(table(2_000_000, 10), p, row_group_size=1000)),
            STRATIFIED,
        ),
        ("200,000 images of 784 pixels", made("pixels.parquet", lambda p: _pixels().write_parquet(p)), STRATIFIED),
        ("200,000 vectors of 384", made("embeddings.parquet", lambda p: _vectors().write_parquet(p)), STRATIFIED),
        ("1,000 CSV shards, 2M rows", made("small-shards", _small_shards), STRATIFIED),
        (
            "100 folds, 200,000 rows",
            made("folds.csv", lambda p: table(200_000, 7).write_csv(p)),
            "kfold -k 100 --stratify label",
        ),
        ("100 folds, 1M rows", million, "kfold -k 100 --stratify label --emit indices"),
        ("loo, 5,000 rows", made("loo.csv", lambda p: table(5000, 8).write_csv(p)), "loo"),
        ("loo, 200,000 rows", DATA / "folds.csv", "loo --emit indices"),
        ("998,991 splits", made("lpo.csv", lambda p: table(1414, 9).write_csv(p)), "lpo -p 2 --emit indices"),
    ]
    heading("shape", "job", "dsplit", "MB written", "Polars", "its MB written")
    for name, data, job in cases:
        strategy, *words = shlex.split(job)
        commands = {"dsplit": dsplit(strategy, data, *words)}
        if job.removesuffix(" --bins 0") == STRATIFIED and data.is_file():
            commands["polars"] = [sys.executable, PEERS, "polars", "holdout", data, OUT]
        costs = in_turn(commands, FEW_RUNS)
        row(name, f"`{job}`", *(cell for cost in costs.values() for cell in (cost, f"{cost.written / 1e6:,.0f}")))


def _longer(path: Path) -> None:
    with open(path, "wb") as stream:
        for seed in range(10):
            table(seed=seed).write_csv(stream, include_header=not seed)


def _wider(path: Path) -> None:
    with open(workload("table.csv"), "rb") as source, open(path, "wb") as stream:
        stream.write(b"".join(b"c%d," % n for n in range(117)) + source.readline())
        while lines := source.readlines(1 << 24):
            stream.writelines((line[:-1] + b",") * 9 + line for line in lines)


def scale() -> None:
    heading("stratified holdout", "GB", "cost", "times table.csv")
    for name, write in (("ten times the rows", _longer), ("ten times the columns", _wider)):
        files = {"table.csv": workload("table.csv"), name: made("tenfold.csv", write)}
        costs = in_turn({key: dsplit("holdout", path, "--stratify", "label") for key, path in files.items()}, FEW_RUNS)
        for key, cost in costs.items():
            row(key, f"{files[key].stat().st_size / 1e9:.2f}", cost, f"{cost.seconds / costs['table.csv'].seconds:.1f}")
        files[name].unlink()
