"""Unification of the dictionaries of a column across batches, also for the value types that Arrow cannot hash."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.util import arrow
from dataset_split.util.arrow_casts import decode_array
from dataset_split.util.integers import first_rows


def _is_hashable(dictionary: pa.Array) -> bool:
    try:
        dictionary[:0].unique()
    except pa.ArrowNotImplementedError:
        return False
    return not isinstance(dictionary, pa.ExtensionArray)


def _get_comparison_keys(dictionary: pa.Array) -> pa.Array:
    return dictionary if _is_hashable(dictionary) else arrow.texts(map(repr, arrow.to_python(dictionary)))


def can_unify_natively(dictionary: pa.Array) -> bool:
    """Return whether Arrow can unify `dictionary` with a different one when it concatenates arrays."""
    return not dictionary.null_count and _is_hashable(dictionary)


def merge_dictionaries(dictionaries: Sequence[pa.Array]) -> pa.Array:
    """Return the distinct values of `dictionaries` in order of appearance; the first itself if all are equal."""
    if all(dictionary.equals(dictionaries[0]) for dictionary in dictionaries[1:]):
        return dictionaries[0]
    values = pa.concat_arrays(dictionaries)
    distinct_keys, inverse_indices = arrow.encoded(_get_comparison_keys(values))
    return values.take(arrow.from_numpy(first_rows(inverse_indices, len(distinct_keys))))


def has_same_order(merged: pa.Array, dictionary: pa.Array) -> bool:
    """Return whether the values of `dictionary` have the same relative order in `merged`."""
    indices = pc.index_in(_get_comparison_keys(dictionary), _get_comparison_keys(merged))
    return bool((np.diff(arrow.to_numpy(indices)) > 0).all())


def replace_dictionary(column: pa.Array, merged: pa.Array) -> pa.Array:
    """Return the values of the dictionary array `column`, encoded with the dictionary `merged`."""
    if column.dictionary.equals(merged):
        return column
    index_mapping = pc.index_in(_get_comparison_keys(column.dictionary), _get_comparison_keys(merged))
    indices = index_mapping.take(column.indices).cast(column.type.index_type)
    return pa.DictionaryArray.from_arrays(indices, merged, ordered=column.type.ordered)


def normalize_dictionaries(table: pa.Table) -> pa.Table:
    """Return `table` with dictionary columns that Arrow can concatenate and write.

    A dictionary of an extension type is decoded, since neither Parquet nor Arrow files can store it.
    """
    for index, field in enumerate(table.schema):
        if not pa.types.is_dictionary(field.type) or not (chunks := table.column(index).chunks):
            continue
        if isinstance(field.type.value_type, pa.BaseExtensionType):
            chunks = [decode_array(chunk.dictionary).take(chunk.indices) for chunk in chunks]
        elif len(chunks) > 1 and not all(can_unify_natively(chunk.dictionary) for chunk in chunks):
            chunks = [decode_array(chunk) for chunk in chunks]
            merged = merge_dictionaries([chunk.dictionary for chunk in chunks])
            if 0 < merged.null_count < len(merged):  # The Parquet writer needs nulls in the indices.
                merged = merged.drop_null()
            chunks = [replace_dictionary(chunk, merged) for chunk in chunks]
        else:
            continue
        table = table.set_column(index, field.with_type(chunks[0].type), pa.chunked_array(chunks))
    return table
