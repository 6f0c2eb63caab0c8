"""Detection of a frame that has the rows of a split in a different order."""

from typing import Any

import numpy as np
import pandas as pd

from dataset_split.formats.typed.frame import FrameSource, source_of
from dataset_split.formats.typed.frame_dtypes import take_pandas_rows
from dataset_split.keys.named import hints
from dataset_split.model import path_of
from dataset_split.output.stored import StoredSplit
from dataset_split.results.frames import convert_to_pandas, read_part
from dataset_split.tables.aligned import AlignedTables
from dataset_split.util import DataError, UsageError, digests, loose
from dataset_split.util.integers import Ints, mixed
from dataset_split.util.sorting import find

# Bounds the cost of the check on a wide frame. Key columns do not count.
MAX_COMPARED_COLUMN_COUNT = 16


def find_reordered_column(
    stored: StoredSplit, inputs: AlignedTables | None, X: Any, row_indices: Ints | None
) -> str | None:
    """Return a column that shows the frame `X` to be a permutation of the input rows `row_indices` (None: all).

    Each key column is compared separately. A frame without a pandas index is also compared on its other columns,
    jointly, so that one permuted feature is accepted. A column with different values, as after scaling, is ignored.
    """
    key_names = set(map(loose, hints(stored.request)))
    if hasattr(X, "iloc"):
        names = [name for name in X.columns if loose(str(name)) in key_names and X[name].ndim == 1]
    else:
        try:
            source = source_of(X, is_written=False)
        except UsageError:  # X does not export Arrow data.
            return None
        unique_names = [name for name in source.columns if source.columns.count(name) == 1]
        names = [name for name in unique_names if loose(name) in key_names]
        names += [name for name in unique_names if loose(name) not in key_names][:MAX_COMPARED_COLUMN_COUNT]
        X = convert_to_pandas(source.table.select(names).replace_schema_metadata())
    input_frame = _read_input_rows(stored, inputs, names, row_indices) if names else None
    if input_frame is None:
        return None

    expected_digests = []
    actual_digests = []
    reordered_names = []
    for name in names:
        if name not in input_frame or input_frame[name].ndim != 1:
            continue
        expected = _hash_values(input_frame[name])
        actual = _hash_values(X[name])
        if _is_reordered(expected, actual):
            if loose(str(name)) in key_names:
                return str(name)
            reordered_names.append(str(name))
        if _has_same_values(expected, actual):
            expected_digests.append(expected)
            actual_digests.append(actual)
    if reordered_names and _is_reordered(digests.combined(expected_digests), digests.combined(actual_digests)):
        return reordered_names[0]
    return None


def _has_same_values(expected: Ints, actual: Ints) -> bool:
    return np.array_equal(np.sort(expected), np.sort(actual))


def _is_reordered(expected: Ints, actual: Ints) -> bool:
    if np.array_equal(expected, actual) or not _has_same_values(expected, actual):
        return False
    # Swapping the labels of two classes of equal size also keeps the values, but gives only two distinct pairs.
    return len(np.unique(mixed(expected, actual))) > 2


def _hash_values(column: Any) -> Ints:
    value_digests: Ints = pd.util.hash_array(column.astype(str).to_numpy(object, na_value=""))
    return value_digests


def _read_input_rows(
    stored: StoredSplit, inputs: AlignedTables | None, names: list[Any], row_indices: Ints | None
) -> Any:
    """Return the input rows `row_indices` as a DataFrame with those of `names` that exist; None if unavailable."""
    if row_indices is None:
        row_indices = np.arange(stored.manifest.rows)
    if inputs and inputs.frame is not None:
        return take_pandas_rows(inputs.frame, row_indices)
    if inputs and isinstance(source := inputs.tables[0].sources[0], FrameSource):
        column_indices = [index for index, name in enumerate(source.columns) if name in names]
        if not column_indices:
            return None
        return convert_to_pandas(source.table.select(column_indices).replace_schema_metadata()).iloc[row_indices]

    first_split = stored.manifest.splits[0]
    part_names = [path_of(first_split.name, name) for name in ("train", "valid") if name in first_split.parts]
    try:
        parts = [read_part(stored, inputs, name) for name in part_names]
    except DataError:
        return None
    if any(part.ndim > 2 for part in parts):
        return None
    frame_indices = find(row_indices, np.concatenate([stored.indices(name) for name in part_names]))
    if (frame_indices < 0).any():
        return None
    return pd.concat(map(pd.DataFrame, parts)).iloc[frame_indices]
