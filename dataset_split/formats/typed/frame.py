"""A frame in memory as input: of pandas, Polars, Arrow or Hugging Face.

Its parts are written as Parquet, or as Arrow if Parquet cannot store the type of a column.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
lazy import pandas as pd

from dataset_split.formats.base import Target
from dataset_split.formats.names import FRAME_NAME
from dataset_split.formats.typed import columnar
from dataset_split.formats.typed.arrays import ArraySource, rows_of
from dataset_split.formats.typed.dictionaries import normalize_dictionaries
from dataset_split.formats.typed.frame_dtypes import convert_pandas_dtypes, convert_polars_dtypes, take_pandas_rows
from dataset_split.formats.typed.held import HeldSource
from dataset_split.formats.typed.ipc import ArrowTarget
from dataset_split.formats.typed.parquet_target import ParquetTarget, is_parquet_type
from dataset_split.runtime.storage import File
from dataset_split.util import DataError, UsageError, arrow, digests
from dataset_split.util.integers import Ints


def _is(data: Any, module: str, *kinds: str) -> bool:
    """Whether it is of one of a library's classes, without importing the library."""
    return module in sys.modules and isinstance(data, tuple(getattr(sys.modules[module], kind) for kind in kinds))


def source_of(data: Any, is_written: bool) -> HeldSource:
    """The source for an object in memory. Later changes to the object do not reach it."""
    if _is(data, "numpy.ma", "MaskedArray"):
        raise UsageError("A masked array would lose its mask. Split np.arange(len(X)), and index X by the parts.")
    if isinstance(data, np.ndarray) and not data.dtype.hasobject:
        return ArraySource(rows_of(data) if data.ndim else data)
    if isinstance(data, np.ndarray) and data.ndim in (1, 2):
        names = ["value"] if data.ndim == 1 else [str(number + 1) for number in range(data.shape[1])]
        return PandasSource(pd.DataFrame(data, columns=names), is_written, data.copy().__getitem__)
    if _is(data, "pandas", "DataFrame"):
        return PandasSource(data, is_written)
    if _is(data, "pandas", "Series"):
        frame = data.to_frame(data.name or "value")
        series_name = data.name
        return PandasSource(
            frame, is_written, lambda rows: take_pandas_rows(frame, rows).iloc[:, 0].rename(series_name)
        )
    if _is(data, "datasets", "Dataset"):
        return FrameSource(data.with_format("arrow")[:], data.select)
    if _is(data, "polars", "DataFrame"):
        return FrameSource(_streamed(convert_polars_dtypes(data)), data.clone().__getitem__)
    if hasattr(data, "__arrow_c_stream__"):
        return FrameSource(_streamed(data))
    raise UsageError(f"The data is a path, a list of paths, a frame or a NumPy array, not {type(data).__name__}.")


def _streamed(data: Any) -> pa.Table:
    try:
        return pa.RecordBatchReader.from_stream(data).read_all()
    except pa.ArrowException as error:
        raise UsageError(f"This {type(data).__name__} is no table of columns ({error}).") from error


class FrameSource(HeldSource):
    """An Arrow table. `take` gives rows of the frame that it came from."""

    format = "parquet"

    def __init__(self, table: pa.Table, take: Callable[[Ints], Any] | None = None) -> None:
        self._table, self._take, self.columns = normalize_dictionaries(table), take, table.column_names
        self.file = File(FRAME_NAME, "", table.nbytes, None)
        self._select_format()

    def _select_format(self) -> None:
        if not all(map(is_parquet_type, self.table.schema.types)):
            self.format = "arrow"

    def read_table(self) -> pa.Table:
        return self._table

    def target(self) -> Target:
        if self.format == "parquet":
            return ParquetTarget.new(self.table.schema)
        target = ArrowTarget(self.table.schema, is_stream=False, codec=None, dictionaries={})
        for batch in self.table.to_batches():
            target.add_dictionaries(batch)
        return target

    def hash(self) -> str:
        """A hash of the column names and all values."""
        state = xxhash.xxh3_128("\0".join(self.columns).encode(errors="backslashreplace"))
        for batch in self.table.to_batches():
            for batch_slice in columnar.slices(batch):
                state.update(digests.of_rows(batch_slice.columns).data)
        return digests.spelled(state)

    def take(self, rows: Ints) -> Any:
        if self._take:
            return self._take(rows)
        schema = self.table.schema
        selection = pa.Table.from_batches(self.batches()).take(arrow.from_numpy(rows))
        batches = selection.to_batches(columnar.get_max_batch_rows(schema))
        return pa.Table.from_batches([columnar.as_schema(batch, schema) for batch in batches], schema)


class PandasSource(FrameSource):
    """A DataFrame with its index. Unless `is_written`, its columns may mix types."""

    def __init__(self, frame: Any, is_written: bool, take: Callable[[Ints], Any] | None = None) -> None:
        # With copy-on-write, a shallow copy is safe from the caller's later edits.
        self.frame = frame.copy(deep=False)
        self._written, self._take = is_written, take or partial(take_pandas_rows, self.frame)
        self.file = File(FRAME_NAME, "", int(frame.memory_usage(index=False).sum()), None)
        self._named = {str(name): name for name in frame.index.names if name is not None}
        self.columns = [*map(str, frame.columns), *(name for name in self._named if name not in frame.columns)]
        self.index_columns = self.columns[frame.shape[1] :]
        if is_written:
            self._select_format()

    def read_table(self) -> pa.Table:
        frame = convert_pandas_dtypes(self.frame)
        numbered = not self._named and frame.index.equals(sys.modules["pandas"].RangeIndex(len(frame)))
        try:
            return pa.Table.from_pandas(frame, preserve_index=not numbered)
        except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
            if self._written:
                raise DataError(f"The DataFrame cannot be stored as Parquet ({error}). Try emit='indices'.") from error
        # Nothing is written from these columns, so mixed values only need to be comparable.
        series = [frame.iloc[:, number] for number in range(frame.shape[1])]
        series += [frame.index.get_level_values(self._named[name]) for name in self.columns[len(series) :]]
        return pa.table([_convert_to_comparable(column) for column in series], self.columns)


def _convert_to_comparable(column: Any) -> pa.Array:
    """Convert a pandas Series or Index to Arrow, as text if it holds objects or Arrow has no type for it."""
    if column.dtype != object:
        with suppress(pa.ArrowException, ValueError, TypeError, OverflowError):
            return pa.array(column)
    return pa.array(column.astype("string"))
