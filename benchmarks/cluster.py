"""One and two Dask workers against local threads, and what passes through the driver."""

import pickle
import shutil
import warnings

import dask
from distributed import LocalCluster

import dataset_split as ds
from benchmarks.measure import FEW_RUNS, OUT, dsplit, heading, in_turn, row
from benchmarks.workloads import TABLE_ROWS, made, table
from dataset_split.runtime.cluster import WORKER_MEMORY, ClusterExecutor

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


def _write_shards(folder) -> None:
    folder.mkdir()
    for number, shard in enumerate(table().iter_slices(TABLE_ROWS // 40)):
        shard.write_csv(folder / f"part-{number:03}.csv")


def _traffic(data, address: str, **keys: str) -> float:
    """Bytes a row, as the pickled size of every task and result."""
    sizes, real = [], ClusterExecutor.map

    def counting(self, task, items):
        results = real(self, task, items)
        sizes.extend(len(pickle.dumps(value, 5)) for value in (*items, *results))
        return results

    shutil.rmtree(OUT, ignore_errors=True)
    ClusterExecutor.map = counting
    try:
        with warnings.catch_warnings(action="ignore"):
            ds.split(data, scheduler=address, out=OUT, **keys)
    finally:
        ClusterExecutor.map = real
    return sum(sizes) / TABLE_ROWS


def workers() -> None:
    dask.config.set(WORKER_MEMORY)
    data = made("shards", _write_shards)
    heading("table.csv in 40 shards", "job", "driver", "bytes a row through the driver")
    for keys in ({"stratify": "label"}, {"stratify": "label", "group": "user"}):
        words = [word for name, value in keys.items() for word in (f"--{name}", value)]
        job = f"`holdout {' '.join(words)}`"
        row("local threads", job, in_turn({"": dsplit("holdout", data, *words, "--shards")}, FEW_RUNS)[""], "")
        for count in (1, 2):
            with LocalCluster(n_workers=count, threads_per_worker=1, silence_logs=50, **LOOPBACK) as cluster:
                address = cluster.scheduler_address
                cost = in_turn({"": dsplit("holdout", data, *words, "--scheduler", address)}, FEW_RUNS)[""]
                row(f"{count} worker{'s' * (count > 1)}", job, cost, f"{_traffic(data, address, **keys):.1f}")
