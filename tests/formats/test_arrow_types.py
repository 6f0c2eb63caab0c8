"""Columns of every Arrow type, in Arrow files, in Parquet files and in memory."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from arrow_samples import CONTAINERS, create_flat_arrays, nest_array

import dataset_split as ds
from dataset_split.formats.nested import follow
from dataset_split.formats.typed.parquet_target import is_parquet_type
from dataset_split.util import arrow, digests
from dataset_split.util.values import as_key

ROW_COUNT = 24
FLAT_ARRAYS = create_flat_arrays(ROW_COUNT)
# The split and its checks are slow on a wide table, so they get the types that Arrow's kernels support least.
SPLIT_TYPES = ("decimal32", "string_view", "timestamp[s]", "interval", "run_end_view", "sparse_union")


def write_arrow(table, path="data.arrow"):
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)
    return path


def read_table(path):
    return pq.read_table(path) if path.suffix == ".parquet" else pa.ipc.open_file(path).read_all()


def get_values(column):
    return [value for chunk in column.chunks for value in arrow.to_python(chunk)]


@pytest.mark.parametrize("container", CONTAINERS)
def test_keys_and_digests_of_slice_match_those_of_array(container):
    for name, flat_values in FLAT_ARRAYS.items():
        values = nest_array(flat_values, container)
        assert as_key(values[3:]).equals(as_key(values)[3:]), name
        assert np.array_equal(digests.of_rows([values[3:]]), digests.of_rows([values])[3:]), name
        assert len(arrow.plain(values).take([2, 0])) == 2, name


@pytest.mark.parametrize("storage", ["arrow", "parquet", "memory"])
@pytest.mark.parametrize("padding_bytes", [0, 12_000], ids=["small", "over_256_kB"])
def test_split_preserves_values_of_every_type(storage, padding_bytes):
    containers = ("top_level", "struct", "map") if padding_bytes else ("top_level", "list_view", "dictionary")
    columns = {f"{name} in {each}": nest_array(FLAT_ARRAYS[name], each) for each in containers for name in SPLIT_TYPES}
    columns["padding"] = pa.array([np.random.default_rng(row).bytes(padding_bytes + 8) for row in range(ROW_COUNT)])
    data = table = pa.table(columns)
    if storage == "arrow":
        data = write_arrow(table)
    elif storage == "parquet":
        data = "data.parquet"
        names = [
            name for name in columns if is_parquet_type(columns[name].type) and name != "string_view in dictionary"
        ]
        pq.write_table(table.select(names), data)
        table = pq.read_table(data)

    result = ds.split(data, out="out")
    (train_path,) = Path("out").glob("train.*")
    (test_path,) = Path("out").glob("test.*")
    part = read_table(test_path)
    assert part.schema == table.schema
    for name in table.column_names:
        values = get_values(table[name])
        assert get_values(part[name]) == [values[index] for index in result.indices("test")], name
    assert "copies" in ds.verify("out")
    assert "the input" in ds.verify("out", data)
    assert not ds.audit(train_path, test_path).leak
    assert ds.inspect(data)["rows"] == ROW_COUNT
    assert result.read("test").shape == part.shape
    assert ds.load("out").read("test").shape == part.shape


@pytest.mark.parametrize("name", ["timestamp[s]", "time32", "date64"])
def test_verify_accepts_temporal_type_that_parquet_converts(name):
    table = pa.table(
        {"row": range(ROW_COUNT), "flat": FLAT_ARRAYS[name], "list": nest_array(FLAT_ARRAYS[name], "list")}
    )
    ds.split(table, id_row=True, out="out")
    assert "the input" in ds.verify("out", table)


@pytest.mark.parametrize("name", ["string_view", "decimal32", "sparse_union"])
def test_split_merges_dictionaries_of_several_files(name):
    tables = [pa.table({"value": nest_array(FLAT_ARRAYS[name][start:], "dictionary")}) for start in (1, 8)]
    paths = [write_arrow(table, f"{index}.arrow") for index, table in enumerate(tables)]
    values = get_values(pa.concat_tables(tables)["value"])
    row_indices = ds.split(paths, group_duplicates=False, out="out").indices("test")
    assert get_values(read_table(Path("out/test.arrow"))["value"]) == [values[index] for index in row_indices]


def test_split_merges_dictionaries_that_contain_null():
    chunks = [pa.array(values * 4).dictionary_encode("encode") for values in (["a", None], [None, "b"])]
    table = pa.table({"row": range(16), "value": pa.chunked_array(chunks)})
    row_indices = ds.split(table, out="out").indices("train")
    values = get_values(table["value"])
    assert get_values(pq.read_table("out/train.parquet")["value"]) == [values[index] for index in row_indices]


def test_split_writes_more_rows_than_int16_run_ends_can_index():
    run = pa.RunEndEncodedArray.from_arrays(pa.array([25_000], pa.int16()), pa.array([7]))
    table = pa.table({"row": np.arange(50_000), "value": pa.chunked_array([run, run])})
    ds.split(table, no_shuffle=True, out="out")
    assert get_values(read_table(Path("out/train.arrow"))["value"]) == [7] * 37_500


def test_nested_key_reads_union_field():
    meta = nest_array(FLAT_ARRAYS["dense_union"], "struct")
    expected = [None if row is None else row["field"] for row in meta.to_pylist()]
    assert follow(pa.record_batch({"meta": meta}), "meta.field").to_pylist() == expected


def test_conversion_to_parquet_rejects_union_column():
    path = write_arrow(pa.table({"value": FLAT_ARRAYS["dense_union"]}))
    with pytest.raises(ds.DataError, match=r"'value' has the type dense_union.* which Parquet cannot store"):
        ds.split(path, to="parquet", out="out")
