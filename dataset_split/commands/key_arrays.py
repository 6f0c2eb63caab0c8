"""Keys that are given as arrays of values, such as stratify=y. They become the columns of a companion table."""

from collections.abc import Collection, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dataset_split.commands.key_lists import is_array, is_value_list
from dataset_split.formats.typed.arrays import values_of
from dataset_split.formats.typed.frame_dtypes import convert_polars_dtypes
from dataset_split.keys.named import COLUMN_OPTIONS
from dataset_split.tables.finding import KEYS, WithKeys
from dataset_split.util import DataError, UsageError, arrow


@dataclass(frozen=True)
class _KeyValues:
    """A Python list that is known to hold one value for each row."""

    items: Sequence[Any]


def convert_value_lists(data: Any, options: Mapping[str, Any], extra_names: Collection[str] = ()) -> dict[str, Any]:
    """Return `options` with each list of key values wrapped, so that the remaining lists are lists of keys."""
    converted_options = dict(options)
    for option in COLUMN_OPTIONS:
        items = options.get(option)
        if isinstance(items, list | tuple) and is_value_list(items, option, data, options, extra_names):
            converted_options[option] = _KeyValues(items)
    return converted_options


def replace_key_values(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `options` with placeholder column names instead of key values, for validation without data."""
    named_options = dict(options)
    for option in COLUMN_OPTIONS:
        value = options.get(option)
        if isinstance(value, Sized) and not isinstance(value, str) and len(value):
            named_options[option] = "latitude,longitude" if option == "coords" else option
    return named_options


def with_key_arrays(data: Any, options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The data with its companion, and the options with the names of its columns in place of the arrays."""
    columns: dict[str, pa.Array] = {}

    def names(option: str, value: Any) -> list[Any]:
        if isinstance(value, Sequence) and not isinstance(value, list | tuple | str | bytes):
            value = np.array(list(value))  # a range, or a column of Hugging Face's
        if isinstance(value, list | tuple):
            return [name for item in value for name in names(option, item)]
        if isinstance(value, _KeyValues):
            value = value.items
        elif not is_array(value):
            return [value]
        found = _columns(value, as_one=option == "near_duplicates")
        own = [name or option for name in found]
        own = [name + "_" * (name in columns) * len(columns) for name in own]
        columns.update(zip(own, found.values(), strict=True))
        return [f"{KEYS}:{name}" for name in own]

    options = convert_value_lists(data, options)
    named = {option: names(option, value) for option, value in options.items() if option in COLUMN_OPTIONS}
    if not columns:
        return data, dict(options)
    if len(lengths := {len(values) for values in columns.values()}) > 1:
        raise DataError(f"The arrays of keys have different lengths: {min(lengths):,} and {max(lengths):,}.")
    named |= {option: found[0] for option, found in named.items() if len(found) == 1}
    return WithKeys(data, pa.Table.from_arrays(list(columns.values()), list(columns))), {**options, **named}


def _columns(value: Any, as_one: bool) -> dict[str, pa.Array]:
    """Each column of an array or a frame, by its name. One that has none is named ""."""
    try:
        if hasattr(value, "columns") and not as_one:
            return {
                str(name): _columns(value[name], False)[""] for name in getattr(value, "column_names", value.columns)
            }
        if isinstance(value, list | tuple) and any(isinstance(item, list) for item in value):
            return {"": pa.array(value)}
        if hasattr(value, "__arrow_c_stream__") and not hasattr(value, "iloc"):
            if hasattr(value, "to_frame"):  # A Polars Series.
                value = convert_polars_dtypes(value.to_frame()).to_series()
            return {"": arrow.whole(pa.chunked_array(value))}
        if isinstance(value, np.ma.MaskedArray):
            value = fill_masked_values(value)
        array = np.array(value, object if isinstance(value, list | tuple) and not np.ndim(value[0]) else None)
    except (pa.ArrowException, ValueError) as error:
        raise UsageError(f"An array of keys cannot be read ({error}).") from error
    if array.ndim == 2 and array.shape[1] > 1 and not as_one:
        return {str(number): values_of(column) for number, column in enumerate(array.T)}
    return {"": values_of(array if as_one else array.reshape(len(array), -1)[:, 0])}


def fill_masked_values(array: np.ma.MaskedArray[Any, Any]) -> NDArray[Any]:
    """Return `array` without its mask, with NaN or None for each masked value. Structured values get the fill value."""
    if array.dtype.names or not np.ma.is_masked(array):
        return np.asarray(array.filled())
    if array.dtype.kind == "f":
        return np.asarray(array.filled(np.nan))
    values = np.asarray(array).astype(object)
    values[np.ma.getmaskarray(array)] = None
    return values
