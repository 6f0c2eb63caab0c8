"""Translation of scikit-learn's `split(X, y, groups)` arguments into the data and options of a split."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dataset_split.commands.key_arrays import convert_value_lists, fill_masked_values, with_key_arrays
from dataset_split.commands.session import session
from dataset_split.keys.named import COLUMN_OPTIONS, hints
from dataset_split.keys.reader import KeyReader
from dataset_split.options.declarations import OPTIONS
from dataset_split.options.validation import parse_options
from dataset_split.tables.aligned import AlignedTables
from dataset_split.tables.finding import find_tables
from dataset_split.util import DataError, Notes, UsageError, arrow, digests
from dataset_split.util.integers import Ints, mixed, spans

# Options that determine which rows stay together, and options that replace the random draw.
GROUPING_OPTIONS = ("group", "hash")
ORDERING_OPTIONS = ("time", "within", "by")
# Options for which only the equality of values matters.
NOMINAL_OPTIONS = (*GROUPING_OPTIONS, "within", "duplicates_by")
# Up to this many distinct values, two label columns that correspond one to one are encodings of the same classes.
MAX_ENCODED_CLASS_COUNT = 20
MAX_SPARSE_DIGEST_COLUMNS = 16


def convert_to_table(X: Any) -> Any:
    """Convert anything that scikit-learn accepts as `X` to data for `split`."""
    if hasattr(X, "toarray"):
        return _digest_sparse_matrix(X)
    if isinstance(X, np.ma.MaskedArray):
        return fill_masked_values(X.reshape(len(X), -1) if X.ndim > 2 else X)
    if isinstance(X, pa.Array | pa.ChunkedArray):
        return pa.chunked_array(X) if pa.types.is_struct(X.type) else pa.table([X], ["value"])
    if hasattr(X, "to_frame") and not hasattr(X, "iloc") and not hasattr(X, "columns"):
        if hasattr(X, "nlevels"):  # A pandas Index.
            return X.to_frame(index=False)
        return X.struct.unnest() if hasattr(X.dtype, "fields") else X.to_frame(X.name or "value")
    if hasattr(X, "__array__") and not any(hasattr(X, name) for name in ("iloc", "columns", "__arrow_c_stream__")):
        return np.asarray(X)
    return _convert_sequence(X)


def _digest_sparse_matrix(matrix: Any) -> pa.Table:
    """Return a narrow table whose rows are equal where those of the SciPy sparse `matrix` are.

    Column `k` holds a hash of each row's k-th nonzero entry, so one-hot features become their categories again, and the
    duplicate search can recognize coincidences among them. Further entries wrap around to the first column.
    """
    row_count = matrix.shape[0]
    rows = (matrix if matrix.ndim == 2 else matrix.reshape((row_count, -1))).tocsr(copy=True)
    rows.sum_duplicates()  # This also sorts the entries of each row.
    rows.eliminate_zeros()
    entry_counts = np.diff(rows.indptr)
    column_count = min(int(entry_counts.max(initial=1)), MAX_SPARSE_DIGEST_COLUMNS)

    entry_hashes = mixed(rows.data.astype(np.float64).view(np.uint64), rows.indices.astype(np.uint64))
    column_indices = spans(np.zeros(row_count, np.int64), entry_counts) % column_count
    cell_indices = column_indices * row_count + np.arange(row_count).repeat(entry_counts)
    cells = np.bincount(cell_indices, entry_hashes / 2.0**64, column_count * row_count)
    columns = cells.reshape(column_count, row_count)
    return pa.table({f"sparse_digest_{index}": arrow.from_numpy(column) for index, column in enumerate(columns)})


def _convert_to_key(values: Any) -> Any:
    return values.toarray() if hasattr(values, "toarray") else _convert_sequence(values)


def _convert_sequence(values: Any) -> Any:
    if isinstance(values, range):
        return np.array(values)
    if not isinstance(values, Sequence) or isinstance(values, str | bytes):
        return values
    is_flat = not len(values) or not isinstance(values[0], list | tuple | np.ndarray)
    if is_flat or len(set(map(len, values))) > 1:
        return np.fromiter(values, object, len(values))
    return np.array(values)


def _get_keys(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_name(key: Any, name: str) -> bool:
    return isinstance(key, str) and key == name


def find_options_naming(name: str, options: Mapping[str, Any]) -> list[str]:
    """Return the column options in `options` that have `name` among their keys."""
    return [option for option in COLUMN_OPTIONS if any(_is_name(key, name) for key in _get_keys(options.get(option)))]


def uses_groups_by_default(options: Mapping[str, Any]) -> bool:
    """Return whether the `groups` argument becomes the `group` option although `options` do not name it."""
    if any(options.get(option) is not None for option in (*GROUPING_OPTIONS, *ORDERING_OPTIONS)):
        return False
    return not find_options_naming("groups", options)


def bind_arguments(data: Any, y: Any, groups: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `options` with the names "y" and "groups" replaced by those arguments, unless `data` has such a column.

    Raises UsageError if a named argument is None, and DataError if an argument conflicts with a column of `data`.
    """
    arguments = {"y": _convert_to_key(y), "groups": _convert_to_key(groups)}
    options = convert_value_lists(data, options, extra_names=arguments)
    bound_options = dict(options)
    column_names = set(map(str, getattr(data, "column_names", getattr(data, "columns", ()))))
    for name, values in arguments.items():
        for option in find_options_naming(name, options):
            if name in column_names:
                if values is not None:
                    _validate_column_matches_argument(data, option, name, values)
            elif values is None:
                raise UsageError(f"{option}={name!r} needs split(X, {name}=...), or a column of that name in X.")
            else:
                keys = _get_keys(bound_options[option])
                bound_options[option] = [values if _is_name(key, name) else key for key in keys]
    if groups is not None and uses_groups_by_default(options):
        bound_options["group"] = arguments["groups"]
    elif groups is not None and not find_options_naming("groups", options):
        _validate_groups_match_options(data, arguments["groups"], bound_options)
    return bound_options


def _validate_column_matches_argument(data: Any, option: str, name: str, values: Any) -> None:
    column_digests, argument_digests = _read_key_digests(data, [name], values, {})
    if len(argument_digests) == 1:
        if np.array_equal(column_digests[0], argument_digests[0]):
            return
        is_class_label = option not in ("time", "time_end", "by", "hash") and (
            len(np.unique(column_digests[0])) <= MAX_ENCODED_CLASS_COUNT
        )
        if (is_class_label or option in NOMINAL_OPTIONS) and _is_same_partition(column_digests[0], argument_digests[0]):
            return
    raise DataError(
        f"{option}={name!r} is ambiguous: X has a column {name!r}, and the argument {name} has different values. "
        f"Rename the column in X, or pass the intended values as {option}=."
    )


def _validate_groups_match_options(data: Any, groups: Any, options: Mapping[str, Any]) -> None:
    """Raise DataError if a grouping option is set and none of its keys keeps each value of `groups` together."""
    for option in GROUPING_OPTIONS:
        if options.get(option) is None:
            continue
        key_options = {name: options[name] for name in ("key", "na") if name in options}
        option_digests, argument_digests = _read_key_digests(data, _get_keys(options[option]), groups, key_options)
        group_digests = digests.combined(argument_digests)
        if not any(_is_same_partition(key_digests, group_digests) for key_digests in option_digests):
            raise DataError(
                f"The argument groups and the option {option}= group the rows differently, so groups could be split "
                f"across parts. Omit the argument, or add 'groups' to {option}= to use it."
            )


def _is_same_partition(left: Ints, right: Ints) -> bool:
    return len(np.unique(left)) == len(np.unique(right)) == len(np.unique(mixed(left, right)))


def _read_key_digests(
    data: Any, keys: list[Any], argument: Any, key_options: Mapping[str, Any]
) -> tuple[list[Ints], list[Ints]]:
    """Return the row digests of each of `keys`, read as group keys of `data`, and of each column of `argument`."""
    data, options = with_key_arrays(data, {**key_options, "group": keys, "duplicates_by": argument})
    request = parse_options(options, OPTIONS, "Splitter")
    with session(request, None) as (executor, stack):
        inputs = AlignedTables.of(find_tables(data, request, Notes(), stack), request, hints(request), executor)
        reader = KeyReader(inputs, request, Notes(), executor)
        reader.scan(digest=False)
        key_digests = [digests.combined([column.digests() for column in key]) for key in reader.group_columns()]
        return key_digests, [column.digests() for column in reader.columns("duplicates_by")]
