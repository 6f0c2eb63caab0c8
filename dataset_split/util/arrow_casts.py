"""Casts between Arrow's view and run-end encoded layouts and the layouts that `take` and `filter` support."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def is_list_view(data_type: pa.DataType) -> bool:
    """Return whether `data_type` is a list view of either offset width."""
    return bool(pa.types.is_list_view(data_type) or pa.types.is_large_list_view(data_type))


def contains_type(data_type: pa.DataType, predicate: Callable[[pa.DataType], bool]) -> bool:
    """Return whether `predicate` is true of `data_type` or of any type nested in it."""
    if predicate(data_type):
        return True
    if isinstance(data_type, pa.BaseExtensionType):
        return contains_type(data_type.storage_type, predicate)
    if pa.types.is_dictionary(data_type):
        return contains_type(data_type.value_type, predicate)
    return any(contains_type(data_type.field(index).type, predicate) for index in range(data_type.num_fields))


def _is_view_or_run_end_encoded(data_type: pa.DataType) -> bool:
    is_binary_view = pa.types.is_string_view(data_type) or pa.types.is_binary_view(data_type)
    return bool(is_binary_view or is_list_view(data_type) or pa.types.is_run_end_encoded(data_type))


def replace_types(data_type: pa.DataType, replace: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Return `data_type` with `replace` applied at every depth. Only the enclosing types of a replaced one change.

    An enclosing list becomes a large list, and an enclosing extension type other than JSON its storage type.
    """
    if not contains_type(data_type, lambda nested_type: replace(nested_type) != nested_type):
        return data_type
    if (replacement := replace(data_type)) != data_type:
        return replace_types(replacement, replace)
    if isinstance(data_type, pa.JsonType):
        return pa.json_(replace_types(data_type.storage_type, replace))
    if isinstance(data_type, pa.BaseExtensionType):
        return replace_types(data_type.storage_type, replace)
    if pa.types.is_dictionary(data_type):
        return pa.dictionary(data_type.index_type, replace_types(data_type.value_type, replace), data_type.ordered)

    fields = [data_type.field(index) for index in range(data_type.num_fields)]
    fields = [field.with_type(replace_types(field.type, replace)) for field in fields]
    if pa.types.is_struct(data_type):
        return pa.struct(fields)
    if pa.types.is_union(data_type):
        return pa.union(fields, data_type.mode, data_type.type_codes)
    if pa.types.is_map(data_type):
        return pa.map_(*fields[0].type, data_type.keys_sorted)
    if pa.types.is_fixed_size_list(data_type):
        return pa.list_(fields[0], data_type.list_size)
    return pa.large_list(fields[0])


def _remove_outer_encoding(data_type: pa.DataType) -> pa.DataType:
    if pa.types.is_string_view(data_type):
        return pa.large_string()
    if pa.types.is_binary_view(data_type):
        return pa.large_binary()
    if is_list_view(data_type):
        return pa.large_list(data_type.value_field)
    return data_type.value_type if pa.types.is_run_end_encoded(data_type) else data_type


def get_decoded_type(data_type: pa.DataType) -> pa.DataType:
    """Return the type that holds the values of `data_type` with no view or run-end encoding at any depth."""
    if not contains_type(data_type, _is_view_or_run_end_encoded):
        return data_type
    return replace_types(data_type, _remove_outer_encoding)


def decode_array(values: pa.Array) -> pa.Array:
    """Return `values` with no view or run-end encoding at any depth."""
    return cast_array(values, get_decoded_type(values.type))


def cast_array(values: pa.Array, data_type: pa.DataType) -> pa.Array:
    """Cast `values` to `data_type`. Unlike `Array.cast`, it converts views and run-end encoding at any depth."""
    if values.type == data_type:
        return values
    if not any(contains_type(operand, _is_view_or_run_end_encoded) for operand in (values.type, data_type)):
        return values.cast(data_type)
    if pa.types.is_run_end_encoded(values.type):
        return cast_array(_decode_runs(values), data_type)
    if pa.types.is_run_end_encoded(data_type):
        return _encode_runs(values, data_type)
    if isinstance(values, pa.ExtensionArray):
        return cast_array(values.storage, data_type)
    if isinstance(data_type, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(data_type, cast_array(values, data_type.storage_type))
    if pa.types.is_null(values.type):
        return pa.nulls(len(values), data_type)
    if pa.types.is_dictionary(values.type):
        dictionary = cast_array(values.dictionary, data_type.value_type)
        indices = values.indices.cast(data_type.index_type)
        return pa.DictionaryArray.from_arrays(indices, dictionary, ordered=data_type.ordered)
    if not data_type.num_fields:
        return values.cast(data_type)
    return _cast_children(values, data_type)


def _wrap_integers(integers: NDArray[np.int64], data_type: pa.DataType) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(integers, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(integers), [None, buffer]).cast(data_type)


def _read_integers(values: pa.Array) -> NDArray[np.int64]:
    values = values.cast(pa.int64())
    return np.frombuffer(values.buffers()[1] or b"", np.int64, len(values), values.offset * 8)


def _decode_runs(values: pa.Array) -> pa.Array:
    row_indices = np.arange(values.offset, values.offset + len(values))
    run_indices = np.searchsorted(_read_integers(values.run_ends), row_indices, "right")
    return decode_array(values.values).take(_wrap_integers(run_indices, pa.int64()))


def _encode_runs(values: pa.Array, data_type: pa.DataType) -> pa.Array:
    if pa.types.is_primitive(values.type) or values.type in (pa.string(), pa.large_string()):
        encoded = pc.run_end_encode(values, run_end_type=data_type.run_end_type)
        run_ends = encoded.run_ends
        values = encoded.values
    else:  # Runs of length 1 are valid for every value type.
        run_ends = _wrap_integers(np.arange(1, len(values) + 1), data_type.run_end_type)
    return pa.RunEndEncodedArray.from_arrays(run_ends, cast_array(values, data_type.value_type), data_type)


def _cast_children(values: pa.Array, data_type: pa.DataType) -> pa.Array:
    """Cast a struct, union, map or list array by rebuilding it around its cast child arrays."""
    values = pa.concat_arrays([values])  # The copy has offset 0, so that its buffers can be reused.
    buffers = values.buffers()[: values.type.num_buffers]
    if pa.types.is_struct(data_type) or pa.types.is_union(data_type):
        children = [values.field(index) for index in range(data_type.num_fields)]
    elif pa.types.is_fixed_size_list(data_type):
        children = [values.values]
    else:
        if is_list_view(values.type):
            children = [values.flatten()]
            lengths = _read_integers(values.sizes) * _read_integers(values.is_valid())
            offsets = np.concatenate([[0], np.cumsum(lengths)])
        else:
            children = [values.values]
            offsets = _read_integers(values.offsets)
        is_large = pa.types.is_large_list(data_type) or pa.types.is_large_list_view(data_type)
        offset_type = pa.int64() if is_large else pa.int32()
        buffers = [buffers[0], _wrap_integers(offsets, offset_type).buffers()[1]]
        if is_list_view(data_type):
            buffers.append(_wrap_integers(np.diff(offsets), offset_type).buffers()[1])
    children = [cast_array(child, data_type.field(index).type) for index, child in enumerate(children)]
    return pa.Array.from_buffers(data_type, len(values), buffers, children=children)
