"""k-folds whose train parts link to the shards of the others."""

import os
import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow.dataset
import pytest
from helpers import VISITS, dsplit, parts, refused, snapshot

import dataset_split as ds
from dataset_split.model import manifest

FRAME = pd.read_csv(VISITS)


@pytest.mark.parametrize("link", ["hard", "symbolic"])
@pytest.mark.parametrize("options", [{}, {"test": 0.2, "repeats": 2, "folds": 2, "id": "id"}])
def test_each_row_is_written_once(link, options, monkeypatch):
    monkeypatch.setattr(manifest, "MAX_INLINE", 0 if link == "hard" else 10**6)
    os.mkdir("data")
    FRAME[:150].to_parquet("data/0.parquet", index=False), FRAME[150:].to_parquet("data/1.parquet", index=False)
    for seed in (1, 0):
        result = ds.split("data", "kfold", group="patient", link=link, out="first", seed=seed, force=True, **options)
    assert ds.split("data", "kfold", group="patient", link=link, out="first", **options).status == "up to date"
    shutil.move("first", "out")
    plain = parts(ds.split(FRAME, "kfold", group="patient", **options))
    assert (
        parts(ds.load("out")) == parts(result) != plain == {name: sorted(rows) for name, rows in parts(result).items()}
    )
    for name, rows in parts(result).items():
        assert pd.read_parquet(f"out/{name}").id.tolist() == rows == ds.load("out").read(name).id.tolist()
    assert pyarrow.dataset.dataset("out/fold_0/train" if not options else "out/train").count_rows() == len(
        plain[result.parts[0]]
    )
    assert (
        duckdb.sql(f"select id from 'out/{result.parts[0]}/*.parquet'").df().id.tolist()
        == parts(result)[result.parts[0]]
    )
    files = {path.stat().st_ino: path for path in Path("out").rglob("*.parquet")}
    assert sum(len(pd.read_parquet(path)) for path in files.values()) == 323 + 258 * bool(options)
    assert "the input" in ds.verify("out", "data")
    ds.apply("out", "data", out="again")
    assert {n: data for n, data in snapshot("again").items() if "part-" in n}.items() <= snapshot().items()


def test_csv_and_what_cannot_be_linked():
    dsplit(f"kfold {VISITS} --link symbolic -o out")
    assert os.readlink("out/fold_0/train/part-3-00000.csv") == "../../fold_3/valid/part-00000.csv" and ds.verify("out")
    for strategy, options in (
        ("holdout", {}),
        ("kfold", {"inner": 2}),
        ("kfold", {"time": "date", "embargo": 1}),
        ("kfold", {"shuffle_rows": True}),
    ):
        refused("--link|--shards", VISITS, strategy, ds.UsageError, link="hard", **options)
    with pytest.raises(ds.UsageError, match="no links"):
        ds.split(VISITS, "kfold", link="hard", out="memory://out")
