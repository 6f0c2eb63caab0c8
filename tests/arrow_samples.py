"""Arrays of every Arrow type, at the top level and nested."""

import decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def create_flat_arrays(row_count):
    """Return an array of each type by name. Every seventh value is null."""
    numbers = np.arange(row_count) // 2 % 100
    null_mask = np.arange(row_count) % 7 == 3
    integers = pa.array(numbers, mask=null_mask)
    strings = pa.array([f"a value of more than 12 bytes: {number}" for number in numbers], mask=null_mask)
    views = strings.cast(pa.string_view())
    uuids = pa.array([bytes([200 + number % 50]) * 16 for number in numbers], pa.binary(16), mask=null_mask)
    decimals = [None if number is None else decimal.Decimal(number) / 10 for number in integers.to_pylist()]
    type_codes = pa.array(np.arange(row_count) % 2, pa.int8())
    row_indices = pa.array(np.arange(row_count), pa.int32())
    run_ends = pa.array(np.arange(1, row_count + 1), pa.int32())

    arrays = {name: integers.cast(name) for name in ("bool", "int8", "uint64", "float16", "float64")}
    arrays |= {name: integers.cast(name) for name in ("timestamp[s]", "timestamp[ns]", "duration[ns]", "time64[ns]")}
    arrays |= {name: strings.cast(name) for name in ("string", "large_string", "string_view", "binary_view")}
    for create_type in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256):
        arrays[create_type.__name__] = pa.array(decimals, create_type(5, 1))
    return arrays | {
        "time32": integers.cast("int32").cast(pa.time32("s")),
        "date64": pa.array(numbers * 86_400_000, pa.date64(), mask=null_mask),
        "null": pa.nulls(row_count),
        "binary": uuids.cast(pa.binary()),
        "fixed_size_binary": uuids,
        "date_after_year_9999": pa.array(numbers + 4_000_000, pa.int32(), mask=null_mask).cast(pa.date32()),
        "interval": pa.array([(number, 2, 3) for number in numbers], pa.month_day_nano_interval(), mask=null_mask),
        "uuid": pa.ExtensionArray.from_storage(pa.uuid(), uuids),
        "json_view": pa.ExtensionArray.from_storage(
            pa.json_(pa.string_view()), integers.cast("string").cast(views.type)
        ),
        "run_end": pc.run_end_encode(integers),
        "run_end_view": pa.RunEndEncodedArray.from_arrays(run_ends, views),
        "sparse_union": pa.UnionArray.from_sparse(type_codes, [integers, views]),
        "dense_union": pa.UnionArray.from_dense(type_codes, row_indices, [integers, strings]),
        "empty_struct": pa.array([{}] * row_count, pa.struct([]), mask=null_mask),
    }


def nest_array(values, container):
    """Return an array of the type `container` in which row i holds `values[i]`. Every fifth row is null."""
    row_count = len(values)
    null_mask = pa.array(np.arange(row_count) % 5 == 1)
    is_valid = ~null_mask.to_numpy(zero_copy_only=False)
    offsets = pa.array(np.arange(row_count + 1), pa.int32())
    match container:
        case "top_level":
            return values
        case "list":
            return pa.ListArray.from_arrays(offsets, values, mask=null_mask)
        case "list_view":
            return pa.ListViewArray.from_arrays(
                offsets[:-1], pa.array(is_valid, pa.bool_()).cast("int32"), values, mask=null_mask
            )
        case "fixed_size_list":
            return pa.FixedSizeListArray.from_arrays(values, 1)
        case "struct":
            return pa.StructArray.from_arrays([values], ["field"], mask=null_mask)
        case "map":
            return pa.MapArray.from_arrays(offsets, pa.array(["key"] * row_count), values, mask=null_mask)
        case "dictionary":
            return pa.DictionaryArray.from_arrays(pa.array(np.arange(row_count) % 2 * 2, mask=~is_valid), values[:3])


CONTAINERS = ("top_level", "list", "list_view", "fixed_size_list", "struct", "map", "dictionary")
