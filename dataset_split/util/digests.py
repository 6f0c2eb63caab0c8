"""A 64-bit digest for each value or row. Manifests store these, so they must never change."""

from collections.abc import Sequence
from functools import reduce
from itertools import repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from dataset_split.util import arrow
from dataset_split.util.arrow_casts import cast_array, contains_type, decode_array
from dataset_split.util.integers import Ints, mixed, spans, starts_of

_SLICE = 1 << 11  # values; Python would ask the system for new memory for each larger slice


def of_bytes(values: pa.Array | pa.ChunkedArray, seed: int | None = None) -> Ints:
    """XXH3 of text or bytes without nulls, or with a seed XXH64. Arrow has no kernel for either."""
    found = np.empty(len(values), np.uint64)
    for start in range(0, len(values), _SLICE):
        piece = values.slice(start, _SLICE).cast(arrow.BYTES).to_pylist()
        hashes = (
            map(xxhash.xxh3_64_intdigest, piece) if seed is None else map(xxhash.xxh64_intdigest, piece, repeat(seed))
        )
        found[start : start + _SLICE] = np.fromiter(hashes, np.uint64, len(piece))
    return found


def of_rows(columns: Sequence[pa.Array]) -> Ints:
    """A digest of each row of these columns, of any type."""
    return combined([_of_values(column) for column in columns])


def combined(columns: Sequence[Ints]) -> Ints:
    """One digest for each row from several. Their order matters."""
    return reduce(mixed, columns)


def of_sequence(digests: Ints) -> str:
    """One hash of many digests, in their order."""
    return f"xxh3_64:{xxhash.xxh3_64_hexdigest(np.ascontiguousarray(digests, '<u8').data)}"


def spelled(state: xxhash.xxh3_128) -> str:
    """The hash of an input or an output, as a manifest spells it."""
    return f"xxh3_128:{state.hexdigest()}"


def _of_values(values: pa.Array) -> Ints:
    if isinstance(values, pa.DictionaryArray) and len(values.dictionary):
        # The index under a null may be any number.
        spread: Ints = _of_values(values.dictionary).take(arrow.to_numpy(values.indices), mode="clip")
        return spread * arrow.to_numpy(values.indices.is_valid()) if values.indices.null_count else spread
    if isinstance(values, pa.ExtensionArray):
        return _of_values(values.storage)
    if pa.types.is_union(values.type) or pa.types.is_run_end_encoded(values.type) or pa.types.is_interval(values.type):
        return _hash_python_values(values)
    if not values.type.num_fields:  # Child arrays keep their encoding, since a run-end encoded one hashes differently.
        values = arrow.plain(values)
    if len(values) and not values.null_count and pa.types.is_primitive(values.type):
        return _of_present(values)
    valid = arrow.to_numpy(values.is_valid())
    found = np.zeros(len(values), np.uint64)
    if valid.any():
        found[valid] = _of_present(_drop_nulls(values))
    return found


def _hash_python_values(values: pa.Array) -> Ints:
    python_values = arrow.to_python(decode_array(values))
    is_valid = np.array([value is not None for value in python_values], bool)
    value_digests: Ints = of_bytes(arrow.texts(map(repr, python_values))) * is_valid
    return value_digests


def _drop_nulls(values: pa.Array) -> pa.Array:
    if not values.null_count:
        return values
    decoded = decode_array(values).drop_null()
    if contains_type(values.type, pa.types.is_run_end_encoded):
        return cast_array(decoded, values.type)
    return decoded


def _of_present(values: pa.Array) -> Ints:
    kind = values.type
    if pa.types.is_struct(kind):
        # StructArray.flatten() aborts the process on a union field.
        fields = [values.field(index) for index in range(kind.num_fields)]
        found = of_rows(fields) if fields else np.ones(len(values), np.uint64)
    elif pa.types.is_map(kind):
        found = _of_lists(cast_array(values, pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    elif pa.types.is_nested(kind):
        found = _of_lists(values)
    elif kind in (arrow.TEXT, arrow.BYTES) or pa.types.is_decimal(kind):
        found = of_bytes(values if kind == arrow.BYTES else values.cast(arrow.TEXT))
    else:
        numbers = arrow.to_numpy(values)
        found = mixed(numbers.view(f"u{numbers.itemsize}").astype(np.uint64), np.zeros(1, np.uint64))
    return found


def _of_lists(values: pa.Array) -> Ints:
    lengths = arrow.to_numpy(pc.list_value_length(values)).astype(np.int64)
    places = spans(np.zeros(len(lengths), np.int64), lengths).view(np.uint64)
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(mixed(_of_values(values.flatten()), places))])
    return mixed(np.diff(running[starts_of(lengths)]), lengths.view(np.uint64))
