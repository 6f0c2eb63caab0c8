"""A real Dask scheduler, two workers and an S3 server, all on 127.0.0.1."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import s3fs
from helpers import VISITS, dsplit, manifest, parts, snapshot, write

import dataset_split as ds

pytestmark = pytest.mark.xdist_group("cluster")
SECRET = "dummy-secret-key"
BIN = Path(sys.executable).parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(command, environment, port=None):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([BIN / command[0], *command[1:]], env=environment, **quiet) as process:
        try:
            if port:
                wait_until(lambda: listening(port))
            yield process
        finally:
            process.kill()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def s3_server(**settings):
    port = free_port()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
        "AWS_ACCESS_KEY_ID": "dummy-id",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with running(["moto_server", "-H", "127.0.0.1", "-p", str(port)], environment | settings, port):
        yield environment


@contextmanager
def cluster(environment, *worker_options):
    from distributed import Client

    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        scheduler = stack.enter_context(running(["dask", "scheduler", "--port", str(port), *local], environment, port))
        worker = ["dask", "worker", address, "--nthreads", "1", "--no-nanny", *local, *worker_options]
        workers = [stack.enter_context(running(worker, environment)) for _ in range(2)]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, scheduler, workers


@pytest.fixture(scope="module")
def s3():
    with s3_server() as environment:
        store = s3fs.S3FileSystem(
            key="dummy-id", secret=SECRET, endpoint_url=environment["AWS_ENDPOINT_URL"], use_listings_cache=False
        )
        store.mkdir("bucket")
        frame = pd.read_csv(VISITS, dtype=str)
        for number in range(6):
            store.pipe(
                f"bucket/data/part-{number}.parquet", frame[number * 60 : number * 60 + 60].to_parquet(index=False)
            )
        store.pipe("bucket/data/_SUCCESS", b"")
        yield environment, store


def test_s3_to_s3_on_the_cluster(s3):
    environment, store = s3
    keys = "--stratify outcome --group patient --test 0.2 -k 3"
    with cluster(environment) as (address, _, _):
        done = dsplit(f"kfold s3://bucket/data {keys} -o s3://bucket/out --scheduler {address}", env=environment)
        assert "nearest" in dsplit(f"kfold s3://bucket/data --label x --scheduler {address}", 1, env=environment).stderr
    dsplit("verify s3://bucket/out --data s3://bucket/data", env=environment)
    store.get("bucket/out", "out", recursive=True)
    assert parts(ds.load("out")) == parts(
        ds.split(VISITS, "kfold", stratify="outcome", group="patient", test=0.2, folds=3)
    )
    assert SECRET not in done.stderr + json.dumps(manifest())

    dsplit("holdout 's3://bucket/data/*.parquet' -o s3://bucket/out --force", env=environment)
    assert store.find("bucket/out") == [
        f"bucket/out/{name}" for name in (".huggingface.yaml", "manifest.json", "test.parquet", "train.parquet")
    ]
    assert "up to date" in dsplit("holdout 's3://bucket/data/*.parquet' -o s3://bucket/out", env=environment).stderr


# While the file "hold" exists, a worker that has written a task's files waits before it reports them.
HOLDING_WORKER = """
import os, time
from dataset_split.output import routing

def held(*arguments, write=routing._write):
    written = write(*arguments)
    while os.path.exists("hold"):
        open(f"held-{os.getpid()}", "w").close()
        time.sleep(0.01)
    return written

routing._write = held
"""


def killed_mid_write(victim, waiting_worker, address, out):
    """Run a split, and kill a process while this worker holds written files. Returns the exit status and message."""
    command = ["dsplit", "kfold", "data", "--stratify", "y", "-o", out, "--scheduler", address, "-q"]
    write("", "hold")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        held = Path(f"held-{waiting_worker.pid}")
        wait_until(lambda: (held.exists() and any(Path(out).glob(".dsplit-staging/*"))) or process.poll() is not None)
        victim.kill()
        victim.wait()
        os.unlink("hold")
        return process.wait(90), process.stderr.read()


def test_losing_a_worker_and_then_the_scheduler(s3):
    for shard in range(20):
        write("n,y\n" + "".join(f"{shard}-{n},{n % 3}\n" for n in range(2000)), f"data/{shard:02}.csv")
    ds.split("data", "kfold", stratify="y", shards=True, out="local")
    with cluster(s3[0], "--preload", write(HOLDING_WORKER, "holding.py")) as (address, scheduler, workers):
        status, message = killed_mid_write(workers[0], workers[0], address, "out")
        assert status == 0 and snapshot() == snapshot("local"), message
        status, message = killed_mid_write(scheduler, workers[1], address, "lost")
    assert status == 1 and message.startswith("Error: The cluster at") and message.count("\n") == 1, message
    assert not Path("lost/manifest.json").exists()


def test_a_local_cluster():
    dsplit(f"holdout {VISITS} --to parquet --scheduler local --threads 1 -o out")
    ds.split(VISITS, to="parquet", shards=True, out="threads")
    assert snapshot() == snapshot("threads")


def test_a_wrong_address(monkeypatch):
    monkeypatch.setattr("dataset_split.runtime.cluster.CONNECT_SECONDS", 1)
    with pytest.raises(ds.DataError, match="No Dask scheduler answers"):
        ds.split(VISITS, scheduler=f"tcp://127.0.0.1:{free_port()}", out="out")
    assert not os.listdir()


def test_a_refused_credential():
    with s3_server(INITIAL_NO_AUTH_ACTION_COUNT="0") as environment:
        message = dsplit("holdout s3://bucket/data.csv -o out", 1, env=environment).stderr
    assert "credentials" in message and SECRET not in message and not os.listdir()


def test_credentials_in_a_url_stay_out_of_messages():
    message = dsplit(f"holdout ftp://user:{SECRET}@127.0.0.1:{free_port()}/data.csv?token={SECRET}", 1).stderr
    assert "127.0.0.1" in message and SECRET not in message


@pytest.mark.parametrize(
    ("module", "data", "options", "extra"),
    [
        ("distributed", VISITS, {"scheduler": "local"}, "cluster"),
        ("s3fs", "s3://bucket/x.csv", {}, "remote"),
        ("openpyxl", VISITS, {"format": "xlsx"}, "xlsx"),
    ],
)
def test_a_missing_extra_gives_the_install_command(module, data, options, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ds.SplitError, match=rf"pip install '.\[{extra}\]'"):
        ds.split(data, **options)


def test_names_in_a_store_are_compared_as_files_and_are_no_globs(s3):
    environment, store = s3
    store.pipe({"bucket/d/train.csv": VISITS.read_bytes(), "bucket/run1/.dsplit-staging/other": b"x"})
    done = dsplit("holdout s3a://bucket/d/train.csv -o s3://bucket/d --force", 1, env=environment)
    assert "never overwritten" in done.stderr and store.cat_file("bucket/d/train.csv") == VISITS.read_bytes()
    dsplit("holdout s3://bucket/d/train.csv -o 's3://bucket/run[1]'", env=environment)
    assert store.exists("bucket/run1/.dsplit-staging/other") and len(store.find("bucket/run[1]")) == 4


def test_copies_across_shards_on_a_cluster():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(8000, 4)), columns=list("abcd"))
    write(frame.to_csv(index=False), "data/a.csv")
    write(frame.head(50).to_csv(index=False), "data/b.csv")
    dsplit("holdout data -o out --scheduler local --threads 1")
    assert manifest()["copies"] == {"rows": 100, "sets": 50, "separated": 0}
    assert parts(ds.load("out")) == parts(ds.split("data"))
