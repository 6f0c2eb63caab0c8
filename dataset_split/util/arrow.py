"""Between NumPy, Python and Arrow. pa.array, pa.scalar and to_numpy would import pandas; these do not."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dataset_split.util.arrow_casts import decode_array
from dataset_split.util.integers import Bools, Ints, starts_of

TEXT = pa.large_string()
BYTES = pa.large_binary()


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """An Arrow array of numbers or booleans. Numbers share their memory."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(data)])


def to_numpy(values: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """Numbers or booleans. A null reads as False, or as an arbitrary number."""
    values = whole(values)
    if pa.types.is_boolean(values.type):
        values = values.fill_null(scalar(False)) if values.null_count else values
        first, skipped = divmod(values.offset, 8)
        bits = np.frombuffer(values.buffers()[1] or b"", np.uint8)[first:]
        return np.unpackbits(bits, count=skipped + len(values), bitorder="little")[skipped:].view(bool)
    kind = "f" if pa.types.is_floating(values.type) else "u" if pa.types.is_unsigned_integer(values.type) else "i"
    dtype = np.dtype(f"{kind}{values.type.byte_width}")
    if not len(values):
        return np.empty(0, dtype)
    return np.frombuffer(values.buffers()[1], dtype, len(values), values.offset * dtype.itemsize)


def whole(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, from an array that may be in chunks."""
    if not isinstance(values, pa.ChunkedArray):
        return values
    if values.num_chunks == 1:
        return values.chunk(0)
    return pa.concat_arrays(values.chunks) if values.num_chunks else pa.nulls(0, values.type)


def sliced(data: Any, offsets: Ints) -> pa.Array:
    """The bytes between consecutive offsets, without a copy."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(offsets, np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(BYTES, len(offsets) - 1, buffers)


def gather(data: bytes | memoryview, starts: Ints, stops: Ints) -> pa.Array:
    """Ascending ranges, records by columns, as one array that runs column by column."""
    if not starts.size:
        return binaries([])
    offsets = np.stack([starts, stops], axis=-1).ravel()
    step = len(offsets) // len(starts)
    wanted = (np.arange(0, step, 2)[:, None] + np.arange(0, len(offsets), step)).ravel()
    return pc.take(sliced(data, offsets), from_numpy(wanted), boundscheck=False)


def view_ranges(data: memoryview, starts: Ints, stops: Ints) -> pa.Array:
    """Return the ascending ranges `data[starts:stops]` as text, without a copy, with a null after each range."""
    offsets = np.empty(2 * len(starts) + 1, np.int64)
    offsets[:-1:2] = starts
    offsets[1::2] = stops
    offsets[-1] = len(data)
    validity = b"\x55" * (len(starts) // 4 + 1)  # 0b01010101
    buffers = [pa.py_buffer(validity), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(TEXT, 2 * len(starts), buffers, null_count=len(starts))


def offsets_of(values: pa.Array) -> Ints:
    """Where each value of a BYTES or TEXT array starts in its buffer, and where the last ends."""
    return np.frombuffer(values.buffers()[1], np.int64, len(values) + 1, values.offset * 8)


def bytes_of(values: pa.Array) -> memoryview:
    """All the values of a BYTES or TEXT array, end to end."""
    if not len(values):
        return memoryview(b"")
    offsets = offsets_of(values)
    return memoryview(values.buffers()[2] or b"").cast("B")[offsets[0] : offsets[-1]]


def get_list_lengths(lists: pa.Array) -> Ints:
    """Return the number of items in each of `lists`, which is 0 for a null."""
    return to_numpy(pc.list_value_length(lists).cast(pa.int64()).fill_null(scalar(0)))


def first_bytes(values: pa.Array) -> Ints:
    """The first byte of each value of a BYTES or TEXT array; 0 for an empty one."""
    offsets = offsets_of(values) if len(values) else np.zeros(1, np.int64)
    starts = offsets[:-1]
    relative_starts = starts - offsets[0]
    firsts: Ints = np.frombuffer(bytes_of(values) or b"\0", np.uint8).take(relative_starts, mode="clip")
    firsts[offsets[1:] == offsets[:-1]] = 0
    return firsts


def binaries(values: Sequence[Any]) -> pa.Array:
    """A BYTES array, from bytes or other buffers."""
    return sliced(b"".join(values), starts_of(np.fromiter(map(len, values), np.int64, len(values))))


def texts(values: Iterable[str]) -> pa.Array:
    """A TEXT array. A lone surrogate is spelled as an escape."""
    return binaries([value.encode(errors="backslashreplace") for value in values]).view(TEXT)


def scalar(value: str | bytes | bool | int | float) -> pa.Scalar:
    """One value for a compute function."""
    if isinstance(value, str | bytes):
        return _make_string_scalar(value)
    return from_numpy(np.array([value]))[0]


@lru_cache(maxsize=256, typed=True)
def _make_string_scalar(value: str | bytes) -> pa.Scalar:
    """Return `value` as a TEXT or BYTES scalar. Scalars are immutable, and most callers pass a constant."""
    return (texts([value]) if isinstance(value, str) else binaries([value]))[0]


def null(kind: pa.DataType) -> pa.Scalar:
    """The null of a type."""
    return pa.nulls(1, kind)[0]


def is_ascii(values: pa.Array) -> bool:
    """Whether a BYTES or TEXT array holds only ASCII."""
    return bool(np.frombuffer(bytes_of(values), np.uint8).max(initial=0) < 128)


def holds(values: pa.Array, marks: bytes) -> bool:
    """Whether any of these bytes stands anywhere in a BYTES or TEXT array."""
    octets = np.frombuffer(bytes_of(values), np.uint8)
    return any(mark in octets for mark in marks)


def parsed(text: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> NDArray[Any]:
    """Text as numbers, or else ArrowInvalid. A few values go first, since Arrow words an error for each that fails."""
    text[:64].cast(kind)
    return to_numpy(text.cast(kind))


def matches(values: pa.Array | pa.ChunkedArray, pattern: str) -> Bools:
    """Whether the pattern (in RE2's syntax) is found in each value."""
    return to_numpy(pc.match_substring_regex(values, pattern))


def among(values: pa.Array | pa.ChunkedArray, words: Iterable[str]) -> Bools:
    """Whether each value is one of these words."""
    return to_numpy(pc.is_in(values, value_set=texts(words)))


def encoded(values: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """The distinct values in order of appearance, null among them, and each value's place."""
    coded = pc.dictionary_encode(values, null_encoding="encode")
    if not isinstance(coded, pa.ChunkedArray):
        return coded.dictionary, to_numpy(coded.indices)
    if not coded.num_chunks:
        return whole(values), np.empty(0, np.int32)
    return coded.chunks[-1].dictionary, np.concatenate([to_numpy(chunk.indices) for chunk in coded.chunks])


def is_list(kind: pa.DataType) -> bool:
    """Whether it is any of the list types."""
    checks = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(check(kind) for check in checks)


def is_text(kind: pa.DataType) -> bool:
    """Whether it is any of the string types."""
    return bool(kind in (pa.string(), TEXT, pa.string_view()))


def is_bytes(kind: pa.DataType) -> bool:
    """Whether it is any of the binary types."""
    return bool(kind in (pa.binary(), BYTES, pa.binary_view()) or pa.types.is_fixed_size_binary(kind))


def plain(values: pa.Array) -> pa.Array:
    """Return `values` of any type without a top-level dictionary or extension type, and without views or run ends.

    The result supports `take` and `filter`. Unless it is nested, it also supports hashing kernels such as `unique`.
    """
    if values.type in (TEXT, BYTES):
        return values
    if isinstance(values, pa.ExtensionArray):
        return plain(values.storage)
    if isinstance(values, pa.DictionaryArray):
        return plain(values.dictionary).take(values.indices)
    if pa.types.is_run_end_encoded(values.type):
        return plain(decode_array(values))
    if is_text(values.type) or pa.types.is_null(values.type):
        return values.cast(TEXT)
    if is_bytes(values.type):
        return values.cast(BYTES)
    if pa.types.is_float16(values.type):
        return values.cast(pa.float32())
    if pa.types.is_decimal32(values.type) or pa.types.is_decimal64(values.type):
        return values.cast(pa.decimal128(values.type.precision, values.type.scale))
    return decode_array(values)


def get_struct_field(values: pa.Array, name: str) -> pa.Array:
    """Return the field `name` of the struct array `values`, null where the struct is null."""
    field = values.field(name)
    if not pa.types.is_union(field.type):
        return pc.struct_field(values, [name])
    # pc.struct_field aborts the process on a union, which has no validity bitmap.
    return field.take(pc.if_else(values.is_valid(), from_numpy(np.arange(len(values))), null(pa.int64())))


def to_python(values: pa.Array) -> list[Any]:
    """Return `values.to_pylist()`, also where Python has no equivalent of a value.

    A temporal value out of Python's range becomes its stored integer, and a struct with duplicate field names a list.
    """
    try:
        return list(values.to_pylist())
    except ValueError, OverflowError, KeyError:
        return [_convert_scalar(value) for value in values]


def _convert_scalar(value: pa.Scalar) -> Any:
    try:
        return value.as_py()
    except ValueError, OverflowError, KeyError:
        if isinstance(value, pa.StructScalar):
            return [_convert_scalar(value[index]) for index in range(value.type.num_fields)]
        if isinstance(value, pa.ListScalar):
            return to_python(value.values)
        return _convert_scalar(value.value) if isinstance(value.value, pa.Scalar) else value.value
