"""Small inputs with known right results: sizes, classes, groups and values."""

from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import IRIS, held_out, parts, refused, sizes, table, warned, write
from sklearn.model_selection import KFold, train_test_split

import dataset_split as ds


@pytest.mark.parametrize(
    ("rows", "strategy", "options", "expected"),
    [
        (442, "holdout", {"train": 0.7}, [309, 133]),
        (90, "holdout", {"train": 0.7, "test": 0.3}, [63, 27]),
        (100, "holdout", {"test": 0.07}, [93, 7]),
        (100, "holdout", {"test": "7%"}, [93, 7]),
        (100, "holdout", {"test": "1/3"}, [66, 34]),
        (100, "holdout", {"test": 1}, [99, 1]),
        (10, "holdout", {"train": 0.55, "test": 0.25}, [5, 3]),
        (10, "holdout", {"train": 0.74, "test": 0.21}, [7, 3]),
        (100, "three-way", {"train": 0.7}, [70, 15, 15]),
        (200, "three-way", {"train": 101}, [101, 49, 50]),
        (100, "three-way", {"train": 0.6, "test": 0.1, "refit": True}, [60, 30, 10, 90]),
        (100, "shuffle-split", {"test": 0.2, "valid": 0.25, "repeats": 1}, [80, 20, 60, 20]),
        (50, "bootstrap", {"train": 2000}, [2000, 0]),
    ],
)
def test_sizes(rows, strategy, options, expected):
    assert sizes(ds.split(table(rows=rows), strategy, **options)) == expected


def test_rows_left_out_are_counted():
    assert ds.split(table(rows=10), train=0.5, test=0.2).manifest["splits"][0]["unused"] == 3


def test_worked_examples():
    data = table(y=[1, 1, 0, 0, 1, 1, 0, 0])
    assert parts(ds.split(data, test=0.4, seed=0))["test"] == [1, 2, 6, 7]
    assert parts(ds.split(data, test=0.4, stratify="y"))["test"] == [1, 2, 3, 5]
    assert held_out(ds.split(table(rows=6), "kfold", folds=3, no_shuffle=True)) == [[0, 1], [2, 3], [4, 5]]
    assert held_out(ds.split(table(rows=4), "lpo", p=2)) == [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]]
    assert len(held_out(ds.split(table(rows=10), "lpo", p=3))) == 120
    folds = ds.split(table(g=[1, 1, 1, 1, 1, 2, 2]), "group-kfold", folds=2, group="g")
    assert sorted(held_out(folds)) == [[0, 1, 2, 3, 4], [5, 6]]


def test_iris():
    result = ds.split(IRIS, "three-way", stratify="species")
    assert sizes(result) == [74, 38, 38]
    for part in result.manifest["splits"][0]["parts"].values():
        assert all(abs(share["count"] - part["rows"] / 3) <= 1 for share in part["classes"].values())
    assert sizes(ds.split(IRIS, "kfold", test=0.3, stratify="species")) == [105, 45, *[84, 21] * 5]

    frame = pd.read_csv(IRIS)
    rest, test = train_test_split(frame.index, test_size=0.3, stratify=frame.species, random_state=0)
    result = ds.split(IRIS, "kfold", test=0.3, test_stratify="species")
    assert parts(result)["test"] == sorted(test)
    assert held_out(result) == [sorted(rest[valid]) for _, valid in KFold(5, shuffle=True, random_state=0).split(rest)]


def test_bootstrap():
    train, valid = parts(ds.split(table(rows=10_000), "bootstrap")).values()
    assert len(train) == 10_000 and abs(len(valid) / 10_000 - 0.368) < 0.015
    assert set(valid) == set(range(10_000)) - set(train)


def test_bootstrap_that_draws_every_group_is_kept():
    data = table(g=list("aabbccdd"))
    seed = next(seed for seed in range(200) if sizes(ds.split(data, "bootstrap", group="g", seed=seed))[1] == 0)
    assert "empty-valid" in warned(ds.split(data, "bootstrap", group="g", seed=seed, out="out"))
    assert Path("out/fold_0/valid.csv").read_text() == "n,g\n"


def test_one_row_class_trains():
    result = ds.split(table(y=["a"] * 10 + ["b"] * 9 + ["c"]), test=0.2, stratify="y")
    assert 19 in parts(result)["train"] and sizes(result) == [16, 4]
    assert "'c'" in warned(result)["rare-class"]


def test_absent_class_is_named():
    labels = ["a"] * 98 + ["b"] * 2
    result = ds.split(table(y=labels), test=0.2, stratify="y")
    assert parts(result)["test"] == sorted(
        train_test_split(range(100), test_size=20, stratify=labels, random_state=0)[1]
    )
    assert "'b' from test" in warned(result)["class-absent"]


def test_classes():
    def classes(**columns):
        return list(ds.split(table(**columns), stratify=list(columns)).manifest["classes"])

    assert classes(y=["a", "b", ""] * 4) == ["", "a", "b"]
    assert classes(y=["10", "9", "", "-1.5"] * 4) == ["", "-1.5", "9", "10"]
    assert classes(y=["10", "9", "x"] * 4) == ["10", "9", "x"]
    assert classes(y=["007", "7", " 7 ", "e\u0301", "\u00e9"] * 4) == ["007", "7", "\u00e9"]
    assert classes(a=["x y"] * 10 + ["x"] * 10, b=["z"] * 10 + ["y z"] * 10) == ['["x", "y z"]', '["x y", "z"]']
    refused("mostly unique", table(y=[f"u{n}" for n in range(30)]), stratify="y")


def test_spellings_of_missing():
    data = table(y=["a", "NA", ""] * 4)
    assert "--na 'NA'" in warned(ds.split(data, stratify="y"))["na-text"]
    assert ds.split(data, stratify="y", na="NA").manifest["classes"][""]["count"] == 8
    pq.write_table(pa.table({"y": [7.0, float("nan"), None, 1e21] * 4}), "data.parquet")
    assert list(ds.split("data.parquet", stratify="y").manifest["classes"]) == ["", "7", str(10**21)]


def test_large_group():
    result = ds.split(table(g=["big"] * 91 + list("abcdefghi")), test=0.2, group="g")
    assert sizes(result) == [91, 9] and "'big'" in warned(result)["large-group"]
    assert result.manifest["splits"][0]["parts"]["test"]["asked"] == 20


def test_as_many_groups_as_folds():
    counts = [(2, 0, 1, 0), (5, 1, 1, 0), (1, 0, 5, 0), (0, 2, 0, 1), (0, 1, 0, 1)]
    groups, labels = zip(
        *[(g, y) for g, row in enumerate(counts) for y, n in enumerate(row) for _ in range(n)], strict=True
    )
    folds = held_out(ds.split(table(g=groups, y=labels), "kfold", group="g", stratify="y"))
    assert sorted(sorted({groups[row] for row in fold}) for fold in folds) == [[0], [1], [2], [3], [4]]


def test_several_group_columns():
    data = table(user=["u1", "u1", "u2", "u3"], item=["i1", "i2", "i2", "i3"])
    assert held_out(ds.split(data, "loo", group=["user", "item"])) == [[0, 1, 2], [3]]
    assert held_out(ds.split(data, "loo", group="user+item")) == [[0], [1], [2], [3]]
    named = table(**{"a": "1234", "b": "1234", "a+b": "1122"})
    assert held_out(ds.split(named, "loo", group="a+b")) == [[0, 1], [2, 3]]


def test_a_long_chain_is_one_group():
    data = table(a=[n // 2 for n in range(2000)] + [-1], b=[(n + 1) // 2 for n in range(2000)] + [-1])
    assert sizes(ds.split(data, "loo", group=["a", "b"])) == [1, 2000, 2000, 1]


def test_missing_groups():
    data = table(g=["a", "", "a", "", "b"])
    refused(r"'g' has no group in 2 rows, first data row 2 .*--missing-group", data, "loo", group="g")
    assert held_out(ds.split(data, "loo", group="g", missing_group="own")) == [[0, 2], [1], [3], [4]]
    assert held_out(ds.split(data, "loo", group="g", missing_group="together")) == [[0, 2], [1, 3], [4]]


def test_keys_that_differ_only_in_case_or_a_trailing_zero():
    data = table(g=["Ann", "ann", "7", "7.0", "007"] * 2)
    result = ds.split(data, "loo", group="g")
    assert len(held_out(result)) == 3 and "group-variants" in warned(result)
    assert len(held_out(ds.split(data, "loo", group="g", case="keep"))) == 5
    result = ds.split(data, stratify="g")
    assert len(result.manifest["classes"]) == 5 and "label-variants" in warned(result)
    assert len(ds.split(data, stratify="g", case="fold").manifest["classes"]) == 3


def test_plans_past_the_limits_are_refused():
    data = table(rows=1000)
    refused("166,167,000 splits", data, "lpo", p=3)
    refused("--emit indices.*--max-files", data, "lpo", p=2)
    refused("limit", data, "bootstrap", repeats=2_000_000)


def test_values_are_never_rewritten():
    rows = ["00123,1.50,1e5\n", "NA,None,\n", "1234567890123456789,, x \n", '"q",",",5" nail\r\n']
    result = ds.split(write(",a,a\n" + "".join(rows)), test=2, out="out")
    for name, chosen in parts(result).items():
        assert Path(f"out/{name}.csv").read_bytes().decode() == ",a,a\n" + "".join(rows[n] for n in chosen)


@pytest.mark.parametrize("block", [64, 1 << 21])
def test_long_quoted_fields(block, monkeypatch):
    monkeypatch.setenv("DSPLIT_BLOCK_BYTES", str(block * 16 if block < 100 else block))
    rows = ['1,"a\nb",x\n', f'2,"{"long " * 1_000_000}\n""",x\n', "3,c,y\n", '4,"\r\n",y\n']
    ds.split(write("n,text,y\n" + "".join(rows)), "loo", label="y", out="out")
    assert [Path(f"out/fold_{n}/valid.csv").read_bytes().decode() for n in range(4)] == ["n,text,y\n" + r for r in rows]


def test_parquet_keeps_schema_metadata_and_codec():
    columns = {
        "size": pa.DictionaryArray.from_arrays(pa.array([2, 0] * 4, pa.int8()), ["s", "m", "l"], ordered=True),
        "price": pa.array([Decimal("1.50")] * 8, pa.decimal128(6, 2)),
        "at": pa.array(range(8), pa.timestamp("ns", "Europe/Paris")),
        "word": pa.array(["x", None] * 4, pa.large_string()),
    }
    schema = pa.schema([pa.field(n, c.type, metadata={"unit": n}) for n, c in columns.items()], {"owner": "lab"})
    source = pa.table(columns, schema)
    pq.write_table(source, "data.parquet", compression="zstd", row_group_size=3)
    for name, rows in parts(ds.split("data.parquet", stratify="size", out="out")).items():
        part = pq.ParquetFile(f"out/{name}.parquet")
        assert part.schema_arrow.equals(schema, check_metadata=True)
        assert part.read().to_pandas().equals(source.take(rows).to_pandas())
        assert part.metadata.row_group(0).column(1).compression == "ZSTD"


def test_a_test_set_that_leaves_one_large_group():
    refused("the largest is 'big'.*Lower --test", table(g=["big"] * 91 + list("abcdefghi")), "three-way", group="g")
