"""Files as they were published. DSPLIT_PUBLIC_DATA names their folder; the project holds no copy."""

import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import PUBLIC, imbalance, needs_public_data, parts, read_csv, refused, warned

import dataset_split as ds

pytestmark = needs_public_data
REAL = PUBLIC / "real"


@pytest.mark.parametrize(
    ("name", "keys", "rows"),
    [
        ("penguins.csv", {"stratify": ["species", "island"]}, 344),
        ("penguins.csv", {"stratify": "body_mass_g", "bins": 4}, 344),
        ("birdstrikes.csv", {"stratify": "Effect Amount of damage"}, 10_000),
        ("weather.csv", {"stratify": "weather"}, 2922),
        ("unemployment.tsv", {"stratify": "rate"}, 3218),
        ("polls_2024.csv", {"stratify": "partisanship"}, 1700),
        ("bob_ross.csv", {"multilabel": "TREE*,*_FRAME"}, 403),
        ("biopics.csv", {"stratify": "subject_sex", "group": "director"}, 761),
        ("nfl_google_trends.csv", {"stratify": "Trump 2016 Vote%"}, 207),
        ("xcopa_tr.jsonl", {"stratify": "label"}, 500),
    ],
)
def test_real_files(name, keys, rows):
    suffix = Path(name).suffix

    def records(path):
        return (
            Path(path).read_bytes().splitlines()
            if suffix == ".jsonl"
            else read_csv(path, delimiter=",\t"[suffix == ".tsv"])
        )

    source, result = records(REAL / name), ds.split(REAL / name, out="out", **keys)
    header = [] if suffix == ".jsonl" else [source[-rows - 1]]
    assert sorted(n for indices in parts(result).values() for n in indices) == list(range(rows))
    for part, indices in parts(result).items():
        assert records(f"out/{part}{suffix}") == header + [source[-rows:][n] for n in indices]
    assert "the input" in ds.verify("out", REAL / name)
    assert ds.split(REAL / name).manifest["rows"] == rows


def test_the_word_none_is_a_class():
    result = ds.split(REAL / "birdstrikes.csv", stratify="Effect Amount of damage")
    assert result.manifest["classes"]["None"]["count"] > 8000 and "rare-class" in warned(result)


@pytest.mark.parametrize("path", sorted((PUBLIC / "csv-spectrum").glob("*.csv")), ids=lambda path: path.name)
def test_csv_spectrum(path):
    expected = json.loads(path.with_suffix(".json").read_bytes())
    if len(expected) == 1:
        return refused("single data row", path)
    for part, indices in parts(ds.split(path, out="out")).items():
        header, *rows = read_csv(f"out/{part}.csv")
        found = [dict(zip(header, row, strict=True)) for row in rows]
        # A checkout may have changed the line ends of the CSV, but not those inside its JSON.
        assert json.dumps(found).replace("\\r", "") == json.dumps([expected[n] for n in indices]).replace("\\r", "")


@pytest.mark.parametrize("path", sorted((PUBLIC / "parquet").glob("*.parquet")), ids=lambda path: path.name)
def test_parquet_testing(path):
    if path.name == "int96_from_spark.parquet":
        return refused("cannot be kept", path)
    source = pq.ParquetFile(path)
    if source.metadata.num_rows == 1:
        return refused("single data row", path)
    result = ds.split(path, out="out")

    def by_duckdb(file):
        relation = duckdb.sql("select columns(*)::varchar from read_parquet(?)", params=[str(file)])
        return duckdb.sql("describe from read_parquet(?)", params=[str(file)]).fetchall(), relation.fetchall()

    try:
        original = by_duckdb(path)
    except duckdb.Error:  # it cannot read two of these inputs themselves
        original = None
    for name, indices in parts(result).items():
        part = pq.ParquetFile(f"out/{name}.parquet")
        assert part.schema_arrow.equals(source.schema_arrow) and (part.metadata.metadata or {}) == (
            source.metadata.metadata or {}
        )
        assert repr(part.read().to_pylist()) == repr(
            source.read_row_groups(range(source.num_row_groups)).take(indices).to_pylist()
        )
        if original:
            assert by_duckdb(f"out/{name}.parquet") == (original[0], [original[1][n] for n in indices])
        else:
            assert len(by_duckdb(f"out/{name}.parquet")[1]) == len(indices)
    assert "the input" in ds.verify("out", path)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "keys", "limit"),
    [
        ("birdstrikes.csv", {"group": "Airport Name", "stratify": "Time of day"}, 1.2),
        ("polls_2024.csv", {"group": "pollster_name", "stratify": "partisanship"}, 9.535),
        ("bob_ross.csv", {}, 6.8),
    ],
)
def test_balance(name, keys, limit, seed):
    if not keys:
        positives = pd.read_csv(REAL / name).iloc[:, 2:].sum()
        keys = {"multilabel": list(positives.index[positives >= 5])}
    held = [split["parts"]["valid"] for split in ds.split(REAL / name, "kfold", seed=seed, **keys).manifest["splits"]]
    counts = np.array([[share["count"] for share in (part["classes"] or part["labels"]).values()] for part in held])
    assert imbalance(counts, [0.2] * 5) <= limit


@pytest.mark.parametrize(
    ("name", "column", "format"), [("weather.csv", "date", "%Y-%m-%d"), ("polls_2024.csv", "end_date", "%m/%d/%y")]
)
def test_backtests(name, column, format):
    times = pd.to_datetime(pd.read_csv(REAL / name)[column], format=format)
    found = list(parts(ds.split(REAL / name, "time-series", time=column)).values())
    for train, valid in zip(found[::2], found[1::2], strict=True):
        assert train == times.index[times < times[valid].min()].tolist()
    assert times[found[-1]].max() == times.max()
