"""The stratified jobs, beside the peers and a plain copy."""

import os
import sys
from pathlib import Path

from benchmarks.measure import OUT, RUNS, Cost, dsplit, heading, in_turn, once, row
from benchmarks.workloads import workload

PEERS = os.environ.get("BENCH_PEERS", Path(__file__).with_name("peers.py"))
JOBS = [(name, job) for name in ("table.csv", "text.csv", "table.parquet") for job in ("holdout", "kfold")]


def _attempt(command: list) -> Cost | str:
    try:
        return once(command)
    except RuntimeError as error:  # DuckDB's parallel reader gives up on some quoted line breaks
        print(error, file=sys.stderr)
        return "fails"


def against_peers() -> None:
    heading(
        "input, job",
        "dsplit",
        "Polars",
        "times Polars",
        "output size / Polars",
        "DuckDB",
        "pandas + scikit-learn",
        "copy",
    )
    for name, job in [*JOBS, ("small.csv", "holdout")]:
        data = workload(name)
        peers = {peer: [sys.executable, PEERS, peer, job, data, OUT] for peer in ("polars", "duckdb", "sklearn")}
        copy = ["sh", "-c", 'mkdir "$1" && cat "$0" > "$1/copy"', data, OUT]
        quick = {"dsplit": dsplit(job, data, "--stratify", "label"), "polars": peers.pop("polars"), "copy": copy}
        if name == "small.csv":
            costs = in_turn(quick | peers, 2 * RUNS + 1)
        else:
            # The slow peers run once, and pandas skips the folds, which take it minutes.
            costs = in_turn(quick) | {k: _attempt(v) for k, v in peers.items() if k == "duckdb" or job == "holdout"}
        ours, polars = costs["dsplit"], costs["polars"]
        ratios = f"**{polars.seconds / ours.seconds:.1f}x**", f"{ours.written / polars.written:.2f}"
        row(
            f"{name} {job}",
            ours,
            polars,
            *ratios,
            costs["duckdb"],
            costs.get("sklearn", ""),
            f"{costs['copy'].seconds:.2f} s",
        )


def links() -> None:
    heading("5 folds of", "`--link hard`", "Polars", "times Polars", "disk space / input")
    for name in ("table.csv", "table.parquet"):
        data = workload(name)
        jobs = (
            [sys.executable, PEERS, "polars", "kfold", data, OUT],
            dsplit("kfold", data, "--stratify", "label", "--link", "hard"),
        )
        polars, ours = in_turn(dict(enumerate(jobs))).values()
        space = sum({path.stat().st_ino: path.stat().st_size for path in OUT.rglob("*") if path.is_file()}.values())
        row(name, ours, polars, f"**{polars.seconds / ours.seconds:.1f}x**", f"{space / data.stat().st_size:.2f}")


def copies() -> None:
    """What the search for copies adds to a stratified holdout, where there are none and where there are a few."""
    heading("holdout of", "`--no-group-duplicates`", "looking", "adds", "finding a few", "adds")
    for name in ("table.csv", "text.csv", "table.parquet", "small.csv"):
        jobs = {
            "off": dsplit("holdout", workload(name), "--stratify", "label", "--no-group-duplicates"),
            "looking": dsplit("holdout", workload(name), "--stratify", "label"),
            "finding": dsplit("holdout", workload(f"copies-{name}"), "--stratify", "label"),
        }
        off, *others = in_turn(jobs, 2 * RUNS + 1).values()
        row(name, off, *(cell for cost in others for cell in (cost, f"{cost.seconds / off.seconds - 1:.0%}")))
