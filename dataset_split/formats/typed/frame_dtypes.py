"""Conversions for the pandas and Polars dtypes that Arrow cannot import."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pandas as pd
lazy import polars as pl

from dataset_split.util import arrow
from dataset_split.util.arrow_casts import cast_array, decode_array, get_decoded_type
from dataset_split.util.integers import Ints

MAX_DECIMAL128_DIGITS = 38


def _is_byte_swapped(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and not dtype.isnative


def _needs_conversion(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return not dtype.isnative or dtype.kind == "c" or (dtype.kind == "f" and dtype.itemsize > 8)
    return isinstance(dtype, pd.SparseDtype)


def _convert_values(column: Any) -> Any:
    """Return the values of a pandas Series or Index as a dense NumPy array in native byte order.

    A complex number becomes a dict of `real` and `imag`, and an extended-precision number its exact text.
    """
    values = np.asarray(column)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if values.dtype.kind in "fc" and values.real.itemsize > 8:
        return values.astype(str)
    if values.dtype.kind == "c":
        return np.array([{"real": value.real, "imag": value.imag} for value in values.tolist()], object)
    return values


def convert_pandas_dtypes(frame: Any) -> Any:
    """Return a shallow copy of `frame` with its sparse, complex, big-endian and long double values converted."""
    frame = frame.copy(deep=False)
    for column_index, dtype in enumerate(frame.dtypes):
        if _needs_conversion(dtype):
            frame.isetitem(column_index, _convert_values(frame.iloc[:, column_index]))
    if _needs_conversion(frame.index.dtype):
        frame.index = pd.Index(_convert_values(frame.index), name=frame.index.name)
    return frame


def _supports_take(dtype: Any) -> bool:
    if isinstance(dtype, pd.ArrowDtype):
        return bool(get_decoded_type(dtype.pyarrow_dtype) == dtype.pyarrow_dtype)
    return not _is_byte_swapped(dtype)


def take_pandas_rows(frame: Any, row_indices: Ints) -> Any:
    """Return `frame.take(row_indices)`, also for the big-endian and Arrow view columns that pandas cannot take."""
    columns = {index: frame.iloc[:, index] for index, dtype in enumerate(frame.dtypes) if not _supports_take(dtype)}
    frame = frame.copy(deep=False)
    for column_index in columns:
        frame.isetitem(column_index, np.zeros(len(frame), bool))
    selection = frame.take(row_indices)
    for column_index, column in columns.items():
        if _is_byte_swapped(column.dtype):
            selection.isetitem(column_index, column.to_numpy()[row_indices])
        else:
            values = decode_array(arrow.whole(pa.array(column))).take(arrow.from_numpy(row_indices))
            values = cast_array(values, column.dtype.pyarrow_dtype)
            selection.isetitem(column_index, pd.arrays.ArrowExtensionArray(values))
    return selection


def _replace_int128(dtype: Any, replacement: Any) -> Any:
    if dtype in (pl.Int128, pl.UInt128):
        return replacement
    if isinstance(dtype, pl.List):
        return pl.List(_replace_int128(dtype.inner, replacement))
    if isinstance(dtype, pl.Array):
        return pl.Array(_replace_int128(dtype.inner, replacement), dtype.size)
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _replace_int128(field.dtype, replacement) for field in dtype.fields})
    return dtype


def convert_polars_dtypes(frame: Any) -> Any:
    """Return `frame` with its 128-bit integers as decimals, or as text in a column that has a value of 39 digits."""
    for name, dtype in frame.schema.items():
        text_dtype = _replace_int128(dtype, pl.String)
        if text_dtype == dtype:
            continue
        column = frame[name].cast(text_dtype)
        with suppress(pl.exceptions.InvalidOperationError):
            column = column.cast(_replace_int128(dtype, pl.Decimal(MAX_DECIMAL128_DIGITS, 0)))
        frame = frame.with_columns(column)
    return frame
