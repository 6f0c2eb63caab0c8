"""Every command, option and format, on large and small inputs, through the CLI and the API."""

import shlex
import shutil
import subprocess
import sys
from functools import partial

import pyarrow as pa

from benchmarks.measure import DATA, DSPLIT, FEW_RUNS, OUT, dsplit, heading, in_turn, row
from benchmarks.workloads import made, table, workload, write_parquet

BASE = "holdout --stratify label"
OPTIONS = [
    "holdout",
    f"{BASE} --group user",
    "holdout --stratify x0 --bins 10",
    "holdout --time ts",
    "holdout --hash id",
    f"{BASE} --stratify city",
    f"{BASE} --shuffle-rows",
    f"{BASE} --group-duplicates",
    f"{BASE} --id id",
    "bootstrap",
    f"{BASE} --emit column",
    f"{BASE} --balance city",
    "holdout --duplicates-by x0",
    "holdout --key 'day=ts:(.{10})' --group day",
    "holdout --within user --time ts --test 1",
    "three-way --stratify label --part calibration=0.1",
    f"{BASE} --pin test:city=city_1 --test 0.2",
    "sample --size 1% --size 10% --stratify label",
    "kfold --group id --emit column",
    "holdout --coords x0,x1 --block 0.1",
    "holdout --coords x0,x1 --block 0.1 --buffer 0.01",
    *(
        f"{job} --emit indices"
        for job in (
            "kfold --stratify label --test 0.2 --inner 3",
            "group-kfold --group user+city",
            "shuffle-split --stratify label",
            "time-series --time ts --valid 1mo",
            "kfold --time ts --embargo 2d",
            "lpo --time ts -k 6 -p 2 --embargo 2d",
            "loo --group city",
            "lpo --group label",
            "predefined --by label",
        )
    ),
]

# The CLI's own parser turns the words into keywords, so that both run the same job.
_API = """
import sys, warnings, dataset_split as ds
from dataset_split.cli.program import dsplit
options = dsplit.get_command(None, sys.argv[1]).make_context(None, sys.argv[2:]).params
del options["as_json"], options["quiet"]
warnings.simplefilter("ignore")
ds.split(options.pop("data"), sys.argv[1], **options)
"""
_CONVERT = (
    "import os, sys, polars; os.mkdir(sys.argv[2]); polars.read_ndjson(sys.argv[1]).write_parquet(sys.argv[2] + '/all')"
)


def _command(job: str, data: object) -> list:
    strategy, *words = shlex.split(job)
    return dsplit(strategy, data, *words)


def options() -> None:
    large, small = workload("table.csv"), made("other.csv", lambda path: table(20_000, seed=1).write_csv(path))
    heading("job", "table.csv", "times the stratified holdout", "through the API", "20,000 rows")
    for job in OPTIONS:
        costs = in_turn({"base": _command(BASE, large), "cli": _command(job, large)}, FEW_RUNS)
        costs |= in_turn(
            {"api": [sys.executable, "-c", _API, *_command(job, large)[1:]], "small": _command(job, small)}, 1
        )
        ratio = costs["cli"].seconds / costs["base"].seconds
        row(
            f"`{job}`", costs["cli"], f"{ratio:.1f}", f"{costs['api'].seconds:.2f} s", f"{costs['small'].seconds:.2f} s"
        )


def _pack(codec: str, plain: object, path: object) -> None:
    with open(plain, "rb") as source, pa.CompressedOutputStream(str(path), codec) as packed:
        shutil.copyfileobj(source, packed)


def formats() -> None:
    frame = table(1_000_000, seed=2)
    plain = made("million.csv", frame.write_csv)
    writers = {
        "million.tsv": partial(frame.write_csv, separator="\t"),
        "million-crlf.csv": partial(frame.write_csv, line_terminator="\r\n"),
        "million-utf16.csv": lambda path: path.write_text(plain.read_text(), "utf-16"),
        "million.jsonl": frame.write_ndjson,
        "million.parquet": partial(write_parquet, frame),
        "million.arrow": frame.write_ipc,
        **{
            f"million.csv.{end}": partial(_pack, codec, plain)
            for end, codec in (("gz", "gzip"), ("zst", "zstd"), ("bz2", "bz2"))
        },
        "20000.xlsx": lambda path: frame.head(20_000).to_pandas().to_excel(path, index=False),
    }
    jobs = [(BASE, path) for path in (plain, *(made(name, write) for name, write in writers.items()))]
    jobs += [("holdout --format lines", plain), *((f"{BASE} --to {to}", plain) for to in ("tsv", "jsonl", "parquet"))]
    jobs += [(f"{BASE} --to csv", DATA / "million.parquet"), (f"{BASE} --to parquet", DATA / "million.jsonl")]
    heading("input", "MB", "job", "cost")
    for job, path in jobs:
        cost = in_turn({job: _command(job, path)}, 1 if path.suffix in (".bz2", ".xlsx") else FEW_RUNS)[job]
        row(path.name, f"{path.stat().st_size / 1e6:.0f}", f"`{job}`", cost)
    bare = [sys.executable, "-c", _CONVERT, DATA / "million.jsonl", OUT]
    ours, polars = in_turn({"dsplit": _command(*jobs[-1]), "polars": bare}, FEW_RUNS).values()
    row("million.jsonl", "", "a bare Polars conversion", f"{polars}; dsplit takes {ours.seconds / polars.seconds:.1f}x")


def reuse() -> None:
    data, split = workload("table.csv"), DATA / "table_split"
    subprocess.run(
        [DSPLIT, "holdout", data, "--stratify", "label", "--id", "id", "-o", split, "--force", "-q"], check=True
    )
    jobs = {
        "holdout": ["holdout", data, "--stratify", "label", "-o", OUT],
        "verify": ["verify", split],
        "verify --data": ["verify", split, "--data", data],
        "audit": ["audit", split / "train.csv", split / "test.csv"],
        "audit --label": ["audit", split / "train.csv", split / "test.csv", "--label", "label"],
        "apply": ["apply", split, data, "-o", OUT],
        "apply --id, to table.parquet": ["apply", split, workload("table.parquet"), "--id", "id", "-o", OUT],
        "holdout --extend": ["holdout", data, "--stratify", "label", "--id", "id", "--extend", split, "-o", OUT],
        "show": ["show", split],
        "report": ["report", split, "-o", "-"],
    }
    heading("on table.csv's holdout", "cost")
    for name, cost in in_turn({name: [DSPLIT, *words] for name, words in jobs.items()}, FEW_RUNS).items():
        row(f"`{name}`", cost)
    shutil.rmtree(split)
