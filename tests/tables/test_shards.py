"""Many files as one table, and parts as many files."""

import os
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import VISITS, dsplit, file_names, parts, refused, snapshot, table, write

import dataset_split as ds
from dataset_split.formats.text.lines import TextSource
from dataset_split.options.registry import STRATEGIES

FRAME = pd.read_csv(VISITS, dtype=str).sort_values("clinic", kind="stable", ignore_index=True)
OPTIONS = {
    "sample": {"size": 50, "group": "patient"},
    "stratified-kfold": {"stratify": "clinic"},
    "time-series": {"time": "date"},
    "predefined": {"by": "clinic"},
}


def write_shards(directory, row_indices_by_shard):
    """Write those rows of FRAME as CSV shards in `directory`, with an empty last shard and files to be ignored."""
    for number, rows in enumerate([*row_indices_by_shard, []]):
        write(FRAME.loc[rows].to_csv(index=False), directory / f"part-{number:03}.csv")
    for name in ("_SUCCESS", ".part-000.csv.crc", "part-000.csv.crc", "README.md", "_temporary/0/part-9.csv"):
        write("junk", directory / name)


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    top = tmp_path_factory.mktemp("layouts")
    FRAME.to_csv(top / "whole.csv", index=False)
    write_shards(top / "shards", np.array_split(FRAME.index, 200))
    write_shards(top / "few_shards", np.split(FRAME.index, [1, 2, 4, 6, *range(25, len(FRAME), 25)]))
    FRAME.to_parquet(top / "hive", partition_cols=["clinic"])
    return top


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_many_files_split_as_one(strategy, layouts):
    options = OPTIONS.get(strategy, {"group": "clinic" if strategy in ("loo", "lpo") else "patient", "label": "clinic"})
    expected = parts(ds.split(layouts / "whole.csv", strategy, **options))
    # Shards are concatenated before a strategy runs, so one strategy covers a large shard count.
    shard_directory = layouts / ("shards" if strategy == "holdout" else "few_shards")
    for data in (shard_directory, f"{shard_directory}/part-*.csv", layouts / "hive"):
        assert parts(ds.split(data, strategy, **options)) == expected


def test_the_files_equal_those_of_the_whole(layouts):
    ds.split(layouts / "whole.csv", stratify="outcome", out="whole")
    dsplit(f"holdout {' '.join(map(str, sorted(layouts.glob('shards/part-*.csv'), reverse=True)))} --stratify outcome")
    assert snapshot("shards_split")["train.csv"] == snapshot("whole")["train.csv"]
    assert "the input" in ds.verify("shards_split", layouts / "shards")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("to", [None, "parquet"])
def test_partition_values_are_kept(suffix, to):
    for folder, n in (("year=2023/town=a%2Cb", 1), ("year=2024/town=__HIVE_DEFAULT_PARTITION__", 2)):
        frame = pd.DataFrame({"n": [n, n + 10]})
        content = {
            "csv": frame.to_csv(index=False),
            "jsonl": frame.to_json(orient="records", lines=True),
            "parquet": frame.to_parquet(),
        }
        write(content[suffix], f"data/{folder}/x.{suffix}")
    ds.split("data", time="year", test=2, to=to, out="out")
    assert ds.load("out").read("train").to_dict("list") == {"n": [1, 11], "year": [2023] * 2, "town": ["a,b"] * 2}
    assert ds.load("out").read("test").town.isna().all() and "time order" in ds.verify("out", "data")


@pytest.mark.parametrize("out", ["data/out", "data"])
def test_output_inside_the_input_is_never_read(out):
    table("data/a.csv", rows=10), table("data/b.csv", rows=10)
    ds.split("data", "kfold", out="data/older")
    assert ds.split("data", out=out).manifest["rows"] == 20
    assert ds.split("data", out=out).status == "up to date"


def test_files_that_differ_are_named():
    table("data/a.csv", x="ab"), table("data/b.csv", y="ab")
    refused("b.csv and .*a.csv have different columns", "data")
    pd.DataFrame({"x": [1, 2]}).to_parquet("data/c.parquet")
    refused("several formats", "data")
    pd.DataFrame({"x": ["a", "b"]}).to_parquet("data/d.parquet")
    refused("d.parquet and .*c.parquet differ", "data", format="parquet")


def test_shards_open_as_one_table_and_leave_nothing_stale(layouts):
    result = ds.split(layouts / "hive", shards=True, out="out")
    expected = FRAME.id[result.indices("train")].tolist()
    assert len(os.listdir("out/train")) == 4
    assert pd.read_parquet("out/train").id.tolist() == pq.read_table("out/train")["id"].to_pylist() == expected
    assert duckdb.sql("select id from 'out/train/*.parquet'").df().id.tolist() == expected
    assert "the input" in ds.verify("out", layouts / "hive")

    ds.split(VISITS, shards=True, out="out", force=True)
    assert file_names() == ["manifest.json", "test/part-00000.csv", "train/part-00000.csv"]
    write("n\n1\n", "out/train/extra.csv")
    with pytest.raises(ds.DataError, match=r"extra\.csv"):
        ds.verify("out")
    with pytest.raises(ds.DataError, match="read as a shard"):
        ds.split(VISITS, seed=1, shards=True, out="out", force=True)
    assert Path("out/train/extra.csv").exists()


def test_a_data_file_is_never_passed_over_for_its_name():
    table("data/licenses.csv", rows=5), table("data/readme_views.csv", rows=5), write("text", "data/LICENSE")
    assert ds.split("data").manifest["rows"] == 10


def _shards_after_a_long_one(*others):
    Path("data").mkdir()
    write("Export\n\nx,kg,y\n" + "".join(f"{n},{n % 89}.5,{'ab'[n % 2]}\n" for n in range(500)), "data/0.csv")
    for number, text in enumerate(others, 1):
        write(f"Export\n\nx,kg,y\n{text}", f"data/{number}.csv")
    return "data"


def test_shards_with_one_header_keep_their_own_spacing_and_ends():
    spaced = "".join(f'{n}, 1.5, "a"\n' for n in range(600, 620))
    result = ds.split(_shards_after_a_long_one(spaced, '700,1,"b"\r\n701,2,a', ""), stratify="y", out="out")
    assert {name: share["count"] for name, share in result.manifest["classes"].items()} == {"a": 271, "b": 251}
    assert [entry["rows"] for entry in result.manifest["inputs"]] == [500, 20, 2, 0]
    assert "copies" in ds.verify("out", data="data")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("(count),(kg),\n" + "".join(f"{n},1,a\n" for n in range(9)), "1.csv: line 4 looks like units"),
        ("1,1,a\n2,1,b\nTotal,2,\n", "1.csv: line 6 looks like totals"),
        ("1,1,a\n2,1,b\n3,1", "1.csv looks cut short"),
    ],
)
def test_a_later_shard_is_checked_under_its_own_name(text, problem):
    refused(problem, _shards_after_a_long_one(text))


@pytest.mark.parametrize(("suffix", "threads"), [("csv", 1), ("csv.gz", 2)])
def test_small_plain_shards_are_scanned_on_one_thread(monkeypatch, suffix, threads):
    Path("data").mkdir()
    for number in range(3):
        pd.DataFrame({"x": range(number * 50, number * 50 + 50)}).to_csv(f"data/{number}.{suffix}", index=False)
    scan, given = TextSource.scan, set()
    monkeypatch.setattr(TextSource, "scan", lambda *a: given.add(a[2].threads) or scan(*a))
    assert ds.split("data", threads=2).manifest["rows"] == 150
    assert given == {threads}
