"""pandas and Polars dtypes that Arrow cannot import."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dataset_split as ds

ROWS = np.arange(24)
PANDAS_COLUMNS = {
    "sparse": pd.arrays.SparseArray(ROWS % 3),
    "sparse_text": pd.arrays.SparseArray(["a", None] * 12),
    "complex": ROWS + 0.5j,
    "big_endian": ROWS.astype(">i4"),
    "big_endian_float": ROWS.astype(">f8"),
    "long_double": ROWS.astype(np.longdouble) / 3,
    "string_view": pd.arrays.ArrowExtensionArray(pa.array(list("abc") * 8, pa.string_view())),
    "interval": pd.arrays.ArrowExtensionArray(pa.array([(1, 2, 3)] * 24, pa.month_day_nano_interval())),
}


@pytest.mark.parametrize("name", PANDAS_COLUMNS)
@pytest.mark.parametrize("out", [None, "out"])
def test_pandas_split_preserves_dtype_and_values(name, out):
    frame = pd.DataFrame({"row": ROWS, name: PANDAS_COLUMNS[name]})
    result = ds.split(frame, out=out)
    part = result.read("test")
    values = frame[name].tolist()
    assert part.dtypes.equals(frame.dtypes)
    assert repr(part[name].tolist()) == repr([values[index] for index in result.indices("test")])


def test_pandas_split_writes_converted_values():
    frame = pd.DataFrame(PANDAS_COLUMNS).drop(columns="interval")
    row_indices = ds.split(frame, stratify="sparse", out="out").indices("test")
    part = ds.load("out").read("test")
    assert part["complex"].tolist() == [{"real": row, "imag": 0.5} for row in row_indices]
    assert part["big_endian"].tolist() == row_indices.tolist()
    assert part["sparse"].tolist() == (row_indices % 3).tolist()
    assert np.array_equal(
        part["long_double"].to_numpy(str).astype(np.longdouble), row_indices.astype(np.longdouble) / 3
    )
    assert "the input" in ds.verify("out", frame)


@pytest.mark.parametrize("first_value", [2**70, 2**127 - 100])
def test_polars_split_preserves_int128_values(first_value):
    frame = pl.DataFrame({"value": pl.Series([first_value + row for row in range(24)], dtype=pl.Int128)})
    frame = frame.with_columns(nested=pl.struct(pl.concat_list("value")))
    result = ds.split(frame, out="out")
    assert result.read("test").equals(frame[result.indices("test")])
    assert pl.read_parquet("out/test.parquet").cast(frame.schema).equals(result.read("test"))
    assert "the input" in ds.verify("out", frame)


def test_int128_file_is_rejected_with_cause():
    pl.DataFrame({"value": pl.Series(ROWS, dtype=pl.Int128)}).write_parquet("data.parquet")
    with pytest.raises(ds.DataError, match="128-bit integer column"):
        ds.split("data.parquet")


def test_polars_enum_in_arrow_file_is_verified():
    frame = pl.DataFrame({"row": ROWS, "size": pl.Series(["large", "small"] * 12, dtype=pl.Enum(["small", "large"]))})
    frame.write_ipc("data.arrow")
    result = ds.split("data.arrow", stratify="size", out="out")
    assert pl.read_ipc("out/test.arrow").equals(frame[result.indices("test")])
    assert "class proportions" in ds.verify("out")
