"""NumPy arrays, in .npy files and in memory. A row is an index of the first axis, and is carried as its bytes."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from dataset_split.formats.base import HEAD_ROWS, Block, MismatchError, Scan, Target, Wanted, Writer
from dataset_split.formats.names import FRAME_NAME
from dataset_split.formats.typed import columnar, npy_header
from dataset_split.formats.typed.held import HeldSource, PackedSource
from dataset_split.options.declarations import ReadOptions
from dataset_split.runtime.parallel import DEFAULT_THREAD_COUNT, Pace, block_bytes, in_threads
from dataset_split.runtime.storage import File
from dataset_split.util import DataError, arrow, digests
from dataset_split.util.integers import Ints

_MOST_COLUMNS = 256  # of a 2-D array that is taken for a table


class NpyTarget(columnar.TypedTarget, frozen=True, dict=True):
    """Rows of one type and shape: how they are carried, what their columns are, and how they are written."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # of one row

    @cached_property
    def row_bytes(self) -> int:
        """The size of a row."""
        return math.prod(self.shape) * self.dtype.itemsize

    @cached_property
    def columns(self) -> list[str]:
        """A narrow table has columns 1, 2, 3 or its fields. The rows of any other array are only compared whole."""
        if not self.shape:
            return list(self.dtype.names or ["value"])
        is_table = len(self.shape) == 1 and self.shape[0] <= _MOST_COLUMNS and not self.dtype.names
        return [str(number + 1) for number in range(self.shape[0])] if is_table else ["bytes"]

    @cached_property
    def schema(self) -> pa.Schema:
        """The types of the columns, for a conversion."""
        if self.shape and self.columns == ["bytes"]:
            raise DataError(f"An array whose rows have the shape {self.shape} is no table of columns. Drop --to.")
        cells = self.cells(self.carried(bytes(self.row_bytes)), None)
        return pa.schema([(name, values.type) for name, values in cells])

    def carried(self, data: Any) -> pa.RecordBatch:
        """The rows in these bytes, without a copy."""
        rows = pa.Array.from_buffers(pa.binary(self.row_bytes), len(data) // self.row_bytes, [None, pa.py_buffer(data)])
        return pa.RecordBatch.from_arrays([rows], ["row"])

    def array(self, rows: pa.RecordBatch) -> NDArray[Any]:
        """Carried rows as an array."""
        column = rows.column(0)
        return np.ndarray((len(rows), *self.shape), self.dtype, column.buffers()[1], column.offset * self.row_bytes)

    def cells(self, rows: pa.RecordBatch, columns: Sequence[str] | None) -> list[tuple[str, pa.Array]]:
        """These columns of carried rows, or all."""
        array = self.array(rows)

        def column(name: str) -> pa.Array:
            if name in (self.dtype.names or ()) and not self.shape:
                return values_of(array[name])
            return (
                rows.column(0) if name == "bytes" else values_of(array if name == "value" else array[:, int(name) - 1])
            )

        return [(name, column(name)) for name in dict.fromkeys(columns or self.columns)]

    def open(self, stream: IO[bytes], name: str, rows: int) -> Writer:
        npy_header.write_header(stream, self.dtype, (rows, *self.shape))
        return columnar.RowWriter(lambda batch: stream.write(_bytes_of(self.array(batch))), lambda: None)

    def joined(self, other: NpyTarget) -> Target:
        if (self.dtype, self.shape) != (other.dtype, other.shape):
            raise MismatchError("their type or shape (--format files takes each file as a row)")
        return self


def describe_npy_header(target: Target) -> str | None:
    """Return the dtype and row shape that `target` writes; None if it does not write .npy files."""
    if not isinstance(target, NpyTarget):
        return None
    return f"dtype {np.lib.format.dtype_to_descr(target.dtype)} and row shape {target.shape}"


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def rows_of(array: NDArray[Any], rows: Ints | None = None) -> NDArray[Any]:
    """A copy of these rows, or of all, in C order. Threads share the work, most of which is touching fresh memory."""
    copy = np.empty((len(array if rows is None else rows), *array.shape[1:]), array.dtype)
    step = 1 + (8 << 20) * len(copy) // max(copy.nbytes, 1)

    def fill(start: int) -> None:
        some = slice(start, start + step)
        destination = copy[some]
        if rows is None:
            np.copyto(destination, array[some])
        else:
            row_indices = rows[some]
            array.take(row_indices, 0, destination, "clip")

    in_threads(fill, range(0, len(copy), step), DEFAULT_THREAD_COUNT)
    return copy


def values_of(array: NDArray[Any]) -> pa.Array:
    """An Arrow value for each index of the first axis: a list, where there are more axes."""
    if array.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(values_of(array.reshape(-1)), math.prod(array.shape[1:]))
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.kind in "biuf" and array.dtype.itemsize <= 8:
        return arrow.from_numpy(array)
    try:
        return pa.array(array, from_pandas=True)
    except pa.ArrowException, OverflowError:  # such as complex numbers, or mixed objects
        return arrow.texts(map(str, array.tolist()))


class _ArrayColumns(PackedSource):
    format = "npy"

    def _describe(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
        if dtype.hasobject:
            raise DataError(f"{self.file.name} holds Python objects, which are never loaded. Save numbers or text.")
        self._target = NpyTarget(dtype, shape[1:])
        if not shape or not 0 < self._target.row_bytes <= 256 << 20:
            raise DataError(f"{self.file.name} has the shape {shape}: its rows are missing, empty or over 256 MB.")
        self.columns, self.extra_columns = self._target.columns, ["value"] * bool(shape[1:])

    def cells(self, rows: pa.RecordBatch, columns: Sequence[str] | None = None) -> list[tuple[str, pa.Array]]:
        return self._target.cells(rows, columns)


class NpySource(_ArrayColumns):
    """A .npy file. It is read in blocks, unless it is in Fortran order."""

    def __init__(self, file: File, compression: str | None, options: ReadOptions, hints: Sequence[str]) -> None:
        self.file = file
        with file.open() as stream:
            try:
                self._shape, self._is_fortran, dtype = npy_header.read_header(stream)
            except (ValueError, SyntaxError, TokenError) as error:
                raise DataError(f"{file.name} is damaged, or is not a .npy file ({error}).") from error
            self._start = stream.tell()
        self._describe(dtype, self._shape)
        if file.size != self._start + self._shape[0] * self._target.row_bytes:
            raise DataError(f"{file.name} is cut short, or holds more than one array. Save one array in it.")

    def _read(self, first: int, count: int) -> pa.RecordBatch:
        size = self._target.row_bytes
        if self._is_fortran:
            return self._target.carried(_bytes_of(self._whole[first : first + count]))
        with self.file.open() as stream:
            stream.seek(self._start + first * size)
            return self._target.carried(stream.read(count * size))

    @cached_property
    def _whole(self) -> NDArray[Any]:
        with self.file.open() as stream:
            return np.lib.format.read_array(stream, max_header_size=npy_header.MAX_HEADER_BYTES)

    def head(self, columns: Sequence[str]) -> dict[str, pa.Array]:
        count = min(self._shape[0], HEAD_ROWS, block_bytes() // self._target.row_bytes + 1)
        return dict(self.cells(self._read(0, count), columns)) if count and columns else {}

    def scan(self, wanted: Wanted, pace: Pace) -> Scan:
        rows, size = self._shape[0], self._target.row_bytes
        counts = np.diff([*range(0, rows, block_bytes() // size + 1), rows]).tolist()
        blocks = [Block(count, count * size, number * counts[0]) for number, count in enumerate(counts)]
        return self.scanned(blocks, self._target, wanted, pace)

    def load(self, blocks: Sequence[Block], target: Target) -> Iterator[pa.RecordBatch]:
        return (self._read(block.position, block.rows) for block in blocks)


class ArraySource(_ArrayColumns, HeldSource):
    """An array in memory, in C order."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array, self.file = array, File(FRAME_NAME, "", array.nbytes, None)
        self._describe(array.dtype, array.shape)

    def read_table(self) -> pa.Table:
        data, step = _bytes_of(self._array), self._target.row_bytes * (block_bytes() // self._target.row_bytes + 1)
        return pa.Table.from_batches(
            [self._target.carried(data[at : at + step]) for at in range(0, len(data) or 1, step)]
        )

    def target(self) -> Target:
        return self._target

    def hash(self) -> str:
        state = xxhash.xxh3_128(f"{self._array.dtype}{self._array.shape}".encode())
        state.update(_bytes_of(self._array))
        return digests.spelled(state)

    def pick(self, blocks: Sequence[Block], rows: Ints, columns: Sequence[str] | None) -> pa.RecordBatch | None:
        is_few = len(rows) * self._target.row_bytes < 8 * block_bytes()
        return self._target.carried(_bytes_of(self.take(rows))) if is_few else None

    def take(self, rows: Ints) -> Any:
        return rows_of(self._array, rows)
