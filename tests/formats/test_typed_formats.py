"""Parquet and Arrow, conversion, and the split column."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import SAMPLES, VISITS, parts, read_csv, refused, sizes, snapshot, table, write
from pyarrow import feather

import dataset_split as ds

MIXED = pa.table(
    {
        "view": pa.array(["a", None, "a long string, kept in a buffer", 'q"\n'], pa.string_view()),
        "views": pa.array([["a"], [], None, ["b", None]], pa.list_(pa.string_view())),
        "nested": [{"x": 1, "y": [1.5]}, None, {"x": None, "y": None}, {"x": 2, "y": []}],
        "map": pa.array([[("k", 1)], [], None, [("j", None)]], pa.map_(pa.string(), pa.int64())),
        "category": pa.array(["u", "v", None, "u"]).dictionary_encode(),
        "money": [Decimal("1.50"), None, Decimal("2.00"), Decimal("3.25")],
        "nothing": pa.nulls(4),
        "flag": [True, None, False, True],
    }
)


@pytest.mark.parametrize("options", [{}, {"shuffle_rows": True}, {"label": "category", "group_duplicates": True}])
@pytest.mark.parametrize(
    ("name", "save", "read"),
    [("data.parquet", pq.write_table, pq.read_table), ("data.feather", feather.write_feather, feather.read_table)],
)
def test_every_type_is_kept(name, save, read, options):
    save(MIXED, name)
    source = read(name)
    for part, rows in parts(ds.split(name, "bootstrap", out="out", **options)).items():
        found = read(Path("out", part + Path(name).suffix))
        assert found.schema.equals(source.schema, check_metadata=True)
        assert found.to_pylist() == [source.to_pylist()[n] for n in rows]
    assert "the input" in ds.verify("out", name)


def test_arrow_keeps_its_compression_and_its_stream_form():
    source = pa.table({"n": range(50_000), "same": ["text"] * 50_000})
    feather.write_feather(source, "data.arrow", compression="zstd", chunksize=7000)
    ds.split("data.arrow", out="out")
    assert len(snapshot()["train.arrow"]) < source.nbytes / 4
    with pa.ipc.new_stream("stream.arrow", source.schema) as writer:
        writer.write_table(source, 7000)
    rows = ds.split("stream.arrow", out="streamed").indices("test")
    assert pa.ipc.open_stream("streamed/test.arrow").read_all() == source.take(rows)


def test_a_named_range_index_becomes_a_column():
    frame = pd.DataFrame({"x": list("abcd")}, pd.RangeIndex(100, 104, name="id"))
    frame.to_parquet("data.parquet", row_group_size=3)
    for name, rows in parts(ds.split("data.parquet", test=2, group="id", out="out")).items():
        pd.testing.assert_frame_equal(pd.read_parquet(f"out/{name}.parquet"), frame.iloc[rows], check_index_type=False)


@pytest.mark.parametrize(
    "times", [pa.array([datetime.datetime(9999, 12, 31)] * 2), pa.array([1, 2], pa.timestamp("ns"))]
)
def test_int96_values_are_kept(times):
    pq.write_table(pa.table({"t": times}), "data.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    ds.split("data.parquet", no_shuffle=True, out="out")
    part = pq.ParquetFile("out/train.parquet", coerce_int96_timestamp_unit=times.type.unit)
    assert part.schema.column(0).physical_type == "INT96" and part.read()["t"][0] == times[0]


def test_geometry_keeps_its_type():
    duckdb.sql(
        "copy (select 'POINT(1 2)'::geometry g, range n from range(4)) to 'data.parquet' (geoparquet_version 'none')"
    )
    ds.split("data.parquet", out="out")
    assert "Geometry" in str(pq.ParquetFile("out/test.parquet").schema.column(0).logical_type)


def test_a_footer_that_says_no_rows():
    pq.write_table(pa.table({"n": range(6)}), "data.parquet")
    content = Path("data.parquet").read_bytes()
    write(content.replace(b"\x16\x0c\x19\x1c\x19\x1c", b"\x16\x00\x19\x1c\x19\x1c"), "data.parquet")
    assert pq.ParquetFile("data.parquet").metadata.num_rows == 0
    assert sizes(ds.split("data.parquet", out="out")) == [4, 2] and len(pq.read_table("out/train.parquet")) == 4


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (["", "7", "x"], "string", [None, "7", "x"]),
        (["1", "", "-3"], "int64", [1, None, -3]),
        (["1", ".25", "1.50"], "double", [1, 0.25, 1.5]),
        (["1.000000000000000056e-01", "0.10000000000000001", "2"], "double", [0.1, 0.1, 2]),
        (["1.1", "2", "1.10"], "string", None),
        (["1", "2", "00123"], "string", None),
        (["1", "2", "12345678901234567890"], "string", None),
        (["1", "2", "1234567890123456789"], "int64", [1, 2, 1234567890123456789]),
        (["1.5", "2", "1234567890123456789"], "string", None),
        (["1.5", "2", "0.12345678901234567891"], "string", None),
        (["1", "2", "+4930"], "string", None),
        (["1", "2", "NA"], "string", None),
        (["1", "2", "1e999"], "string", None),
        (["1", "2", "0x10"], "string", None),
    ],
)
@pytest.mark.parametrize("block", ["1", "4096"])
def test_one_schema_and_no_damaged_value(values, kind, expected, block, monkeypatch):
    monkeypatch.setenv("DSPLIT_BLOCK_BYTES", block)
    ds.split(table(v=values), "loo", to="parquet", group_duplicates=False, out="out")
    found = [pq.read_table(f"out/fold_{n}/valid.parquet")["v"] for n in range(3)]
    assert {str(column.type) for column in found} == {kind}
    assert [column[0].as_py() for column in found] == (expected or values)


@pytest.mark.parametrize("first", ["csv", "tsv", "jsonl", "parquet"])
@pytest.mark.parametrize("second", ["csv", "tsv", "jsonl", "parquet"])
def test_conversions_round_trip(first, second):
    texts = ["007", 'say "hi", \\ then\ttab', "two\r\nlines", "é\x01", "", "last", "last", "last"]
    table(text=texts, x=[0.25] * 8)
    source = "data.csv"
    for step, to in enumerate([first, second, "csv"]):
        ds.split(source, test=1, no_shuffle=True, label="x", to=to, out=f"step{step}")
        assert "the input" in ds.verify(f"step{step}", source)
        source = f"step{step}/train.{to}"
    assert read_csv(source) == read_csv("data.csv")[:6]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[
            ("-12", -12),
            ("-1.5", -1.5),
            (".5", 0.5),
            ("-.5", -0.5),
            ("1e3", 1000.0),
            ("0.1234567890123456", 0.1234567890123456),
        ],
        *(
            (text, text)
            for text in ("-", ".", "-.", "1-2", "1.2.3", "1/2", "1 2", "1+", "-07", "0.12345678901234567891")
        ),
    ],
)
def test_one_cell_far_down_decides_whether_a_column_holds_numbers(cell, value):
    data = table(id=range(101), x=[*range(100), cell])
    ds.split(data, to="parquet", no_shuffle=True, test=1, out="out")
    (found,) = pq.read_table("out/test.parquet")["x"].to_pylist()
    assert found == value and type(found) is type(value)


@pytest.mark.parametrize("text", ["plain", "é ü", 'a "b"', "a\\b", "a\tb", "", None])
def test_text_becomes_a_json_string(text):
    pq.write_table(pa.table({"text": ["first", text]}), "data.parquet")
    ds.split("data.parquet", to="jsonl", no_shuffle=True, test=1, out="out")
    assert json.loads(Path("out/test.jsonl").read_text()) == {"text": text}


def test_a_very_wide_table_keeps_nested_columns_and_repeated_names():
    rows = pa.concat_tables([MIXED] * 10)
    columns = [pa.array(range(40)), *(column for _ in range(80) for column in rows.columns)]
    names = ["id", *(f"c{number}" for number in range(len(columns) - 3)), "twice", "twice"]
    pq.write_table(pa.table(columns, names), "data.parquet", row_group_size=15)
    result, stored = ds.split("data.parquet", out="out"), pq.ParquetFile("data.parquet").read()
    for name, chosen in parts(result).items():
        part = pq.ParquetFile(f"out/{name}.parquet").read()
        assert part.schema == stored.schema
        for ours, whole in zip(part.columns, map(pa.ChunkedArray.to_pylist, stored.columns), strict=True):
            assert ours.to_pylist() == [whole[row] for row in chosen]


def test_nested_values_convert():
    pq.write_table(MIXED, "data.parquet")
    ds.split("data.parquet", test=1, no_shuffle=True, to="jsonl", out="out")
    row = json.loads(Path("out/train.jsonl").read_text().splitlines()[0])
    assert (row["nested"], row["money"], row["nothing"], row["flag"]) == ({"x": 1, "y": [1.5]}, 1.5, None, True)
    write('{"a": [1], "m": 1}\n{"a": [], "m": "x", "late": true}\n{"a": [2.5]}\n', "data.jsonl")
    ds.split("data.jsonl", test=1, no_shuffle=True, to="parquet", out="typed")
    assert pq.read_table("typed/train.parquet").to_pylist() == [
        {"a": [1.0], "m": "1", "late": None},
        {"a": [], "m": "x", "late": True},
    ]


@pytest.mark.parametrize("data", [VISITS, SAMPLES / "visits.parquet"])
@pytest.mark.parametrize("to", [None, "jsonl"])
def test_a_split_column(data, to):
    options = {"folds": 3, "repeats": 2, "test": 0.2, "group": "patient", "stratify": "outcome"}
    result = ds.split(data, "kfold", emit="column", to=to, out="out", **options)
    (path,) = Path("out").glob("data.*")
    read = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".jsonl": lambda path: pd.read_json(path, lines=True)}
    frame = read[path.suffix](path)
    assert list(frame)[-2:] == ["split_0", "split_1"]
    assert frame.index[frame.split_0 == "test"].tolist() == parts(result)["test"]
    assert frame.index[frame.split_1 == "2"].tolist() == parts(result)["repeat_1/fold_2/valid"]
    assert "groups" in ds.verify("out", data)


def test_a_split_column_leaves_records_as_they_are():
    ds.split(
        write('a;b\r\n"x\ny";1.50\r\n2\r\n3;\r\n4;4'),
        train=2,
        test=1,
        no_shuffle=True,
        emit="column",
        column="p;q",
        out="out",
    )
    assert snapshot()["data.csv"] == b'a;b;"p;q"\r\n"x\ny";1.50;train\r\n2;;train\r\n3;;unused\r\n4;4;test\r\n'
    ds.split(write('{"a": 1} \r\n{ }\n', "data.jsonl"), no_shuffle=True, emit="column", out="json")
    assert snapshot("json")["data.jsonl"] == b'{"a": 1,"split":"train"}\r\n{ "split":"test"}\n'
    refused("--column", table(split="abcd"), emit="column")


def test_a_split_column_after_trailing_separators():
    ds.split(write("a,b\n1,2,\n3,4,\n"), no_shuffle=True, emit="column", out="out")
    assert snapshot()["data.csv"] == b"a,b,split\n1,2,train\n3,4,test\n"


@pytest.mark.parametrize("keys", [{"group": "k"}, {"stratify": "k"}, {"hash": "k"}])
@pytest.mark.parametrize(
    "values", [["1.1", "1.10", "2.1", "2.10"], ["0.50", "1.50", "2.50", "3.50"], ["1", "1.0", "2", "3"]]
)
def test_converted_keys_still_verify(keys, values):
    ds.split(table(k=[*values, *range(10, 20)] * 6), test=0.5, to="parquet", out="out", **keys)
    assert "the input" in ds.verify("out", "data.csv")


def test_a_type_that_cannot_be_written_is_named():
    duckdb.sql("copy (select to_days(range::int) span from range(4)) to 'data.parquet'")
    assert "'span' has the type Interval" in dict(ds.split("data.parquet", out="out").warnings)["type-lost"]


def test_read_takes_views_booleans_and_long_floats():
    feather.write_feather(MIXED, "data.feather")
    assert ds.split("data.feather", no_shuffle=True).read("test").views[0][0] == "b"
    frame = ds.split(table(flag=[True, False] * 2, x=[f"{n / 7:.18e}" for n in range(4)], y=["1.1", "1.10"] * 2)).read(
        "train"
    )
    assert frame.dtypes.tolist()[1:] == [bool, float, float]


def test_packed_encodings_are_kept():
    rows = np.arange(200_000)
    encodings = {"n": "DELTA_BINARY_PACKED", "s": "DELTA_BYTE_ARRAY", "x": "BYTE_STREAM_SPLIT"}
    data = pa.table({"n": rows * 1000, "s": [f"a/long/shared/prefix/{n}" for n in rows], "x": rows / 8})
    pq.write_table(data, "data.parquet", use_dictionary=False, column_encoding=encodings)
    ds.split("data.parquet", no_shuffle=True, out="out")
    sizes = [Path(name).stat().st_size for name in ("data.parquet", "out/train.parquet", "out/test.parquet")]
    assert sum(sizes[1:]) < 1.1 * sizes[0] and pq.read_table("out/test.parquet").equals(data[150_000:])


@pytest.mark.parametrize(
    ("rows", "codec", "kept"),
    [(5000, "SNAPPY", "SNAPPY"), (17_000, "SNAPPY", "UNCOMPRESSED"), (17_000, "ZSTD", "ZSTD")],
)
def test_only_a_large_column_that_snappy_hardly_shrinks_is_written_plain(rows, codec, kept):
    rng = np.random.default_rng(0)
    data = pa.table({"noise": [rng.bytes(1000) for _ in range(rows)], "text": [f"{n:1000}" for n in range(rows)]})
    pq.write_table(data, "data.parquet", compression=codec)
    ds.split("data.parquet", no_shuffle=True, test=100, out="out", group_duplicates=False)
    group = pq.read_metadata("out/test.parquet").row_group(0)
    assert [group.column(n).compression for n in range(2)] == [kept, codec]
    assert pq.read_table("out/test.parquet").equals(data[-100:])
    ds.split("data.parquet", "kfold", folds=2, link="hard", out="linked", group_duplicates=False)
    assert pq.read_metadata("linked/fold_0/valid/part-00000.parquet").row_group(0).column(0).compression == codec


def test_wide_parts_are_about_as_small_as_one_row_group():
    data = pa.table(
        {f"c{n}": c for n, c in enumerate(np.random.default_rng(0).integers(0, 1000, (400, 9000), np.int16))}
    )
    pq.write_table(data, "data.parquet")
    ds.split("data.parquet", no_shuffle=True, out="out", group_duplicates=False)
    pq.write_table(data[:6750], "train.parquet")
    assert Path("out/train.parquet").stat().st_size < 1.1 * Path("train.parquet").stat().st_size


@pytest.mark.parametrize("files", [1, 2])
def test_snappy_stays_where_later_rows_shrink(files):
    noise = pa.table({"x": np.random.default_rng(0).random(2_100_000)})
    zeros = pa.table({"x": np.zeros(2_000_000)})
    Path("data").mkdir()
    for number, rows in enumerate([noise, zeros] if files == 2 else [pa.concat_tables([noise, zeros])]):
        pq.write_table(rows, f"data/{number}.parquet", use_dictionary=False)
    ds.split("data", no_shuffle=True, out="out", group_duplicates=False)
    assert pq.read_metadata("out/test.parquet").row_group(0).column(0).compression == "SNAPPY"


@pytest.mark.parametrize("with_categories", [False, True])
@pytest.mark.parametrize("options", [{}, {"shards": True}])
def test_many_small_row_groups(with_categories, options, monkeypatch):
    monkeypatch.setenv("DSPLIT_BLOCK_BYTES", "200")  # so that shards start in the middle of the file
    frame = pd.DataFrame({"word": [f"w{n // 7}" for n in range(900)], "y": ["a", "b", None] * 300})
    data = pa.Table.from_pandas(frame.set_axis(pd.RangeIndex(5, 1805, 2)))
    if with_categories:
        tags = pa.ListArray.from_arrays(range(901), data["word"].combine_chunks().dictionary_encode())
        data = data.append_column("tags", tags)
    with pq.ParquetWriter("data.parquet", data.schema) as writer:
        for start in range(0, 900, 9):
            writer.write_table(data[start : start + 9])
            writer.write_table(data[:0])
    result = ds.split("data.parquet", stratify="y", out="out", **options)
    for name, chosen in parts(result).items():
        files = sorted(Path("out", name).glob("*")) if options else [f"out/{name}.parquet"]
        rows = [row for file in files for batch in pq.ParquetFile(file).iter_batches(1) for row in batch.to_pylist()]
        assert [row.pop("__index_level_0__") for row in rows] == [5 + 2 * row for row in chosen]
        assert rows == data.take(chosen).to_pylist() and (len(files) > 1) == bool(options)
    assert "copies" in ds.verify("out", data="data.parquet")


def test_a_file_that_is_saved_again_is_read_anew():
    earlier = []
    for rows in (40, 80):
        pq.write_table(pa.table({"x": range(rows)}), "data.parquet")
        earlier.append(ds.split("data.parquet"))
    assert [result.manifest["rows"] for result in earlier] == [40, 80]


@pytest.mark.parametrize(("rows", "has_digests"), [(1000, True), (1_300_000, False)])
def test_parquet_gets_digests_by_the_size_of_its_values(rows, has_digests):
    pq.write_table(pa.table({f"c{n}": np.zeros(rows, np.int8) for n in range(10)}), "data.parquet")
    result = ds.split("data.parquet", out="out", no_shuffle=True, group_duplicates=False)
    assert Path("data.parquet").stat().st_size < 100_000
    assert ("digest" in result.manifest["splits"][0]["parts"]["test"]) == has_digests


def test_a_conversion_of_many_cells_reads_quotes_and_gaps_in_any_column():
    cells = [["1", "", "7"], ['a,"b"', "é", ""], ["x", "", "y"], [""] * 3]
    columns = {f"c{n}": [cells[n % 4][(row + n) % 3] for row in range(1500)] for n in range(70)}
    ds.split(table(**columns), no_shuffle=True, test=1, to="parquet", out="out", group_duplicates=False)
    expected = {
        name: [(int(cell) if n % 4 == 0 else cell) if cell else None for cell in values[:-1]]
        for n, (name, values) in enumerate(columns.items())
    }
    assert pq.read_table("out/train.parquet", columns=list(columns)).to_pydict() == expected
