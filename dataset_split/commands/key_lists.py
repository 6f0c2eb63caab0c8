"""Disambiguation of a Python list in a column option: it holds either column names or one value for each row."""

import os
import re
from collections.abc import Collection, Mapping, Sequence, Sized
from fnmatch import fnmatchcase
from glob import has_magic
from typing import Any

import numpy as np

from dataset_split.commands.session import session
from dataset_split.formats.base import Wanted
from dataset_split.options.declarations import OPTIONS, section
from dataset_split.options.validation import parse_options
from dataset_split.runtime.storage import is_url
from dataset_split.tables.aligned import AlignedTables
from dataset_split.tables.finding import find_tables, paths_of
from dataset_split.util import Notes, UsageError, loose

# A longer list in which no item names a column is reported as key values of the wrong length, not as unknown names.
MAX_UNKNOWN_NAME_COUNT = 20
# The limit for a list of strings if the input cannot be opened twice.
MAX_UNCHECKED_NAME_COUNT = 1000
READ_OPTION_NAMES = frozenset([*section("Input"), "key", "out"])


def is_array(value: Any) -> bool:
    """Return whether `value` is an array, a Series or a frame."""
    return hasattr(value, "__array__") and hasattr(value, "__len__") and not isinstance(value, str | np.generic)


def is_value_list(
    items: Sequence[Any], option: str, data: Any, options: Mapping[str, Any], extra_names: Collection[str] = ()
) -> bool:
    """Return whether `items`, given for `option`, are key values for the rows of `data` rather than a list of keys.

    `extra_names` count as column names. Raises UsageError if numbers are valid as both.
    """
    paths = paths_of(data)
    if len(items) < (2 if paths is None else 3):
        return any(isinstance(item, list) for item in items)
    row_count = len(data) if paths is None and isinstance(data, Sized) else None
    if any(is_array(item) for item in items):
        if not all(is_array(item) for item in items) or len(items) == len(items[0]):
            return False
        return len(items) > MAX_UNKNOWN_NAME_COUNT or len(items[0]) != row_count == len(items)

    names = [str(item) for item in items]
    if any(isinstance(item, list) for item in items) or len(set(names)) < len(names) > 2:
        return True
    if option != "coords" and not OPTIONS[option].repeatable:
        return True
    is_short = len(items) <= MAX_UNKNOWN_NAME_COUNT
    if row_count is not None and row_count != len(items) and is_short:
        return False
    has_only_strings = all(isinstance(item, str) for item in items)
    if paths is None:
        can_open_twice = row_count is not None
    else:  # For a URL, a short list of strings is not worth a second download.
        is_likely_names = is_short and has_only_strings
        can_open_twice = all(
            not is_likely_names if is_url(path) else os.path.isfile(path) or os.path.isdir(path) or has_magic(path)
            for path in paths
        )
    if not can_open_twice:
        return len(items) > MAX_UNCHECKED_NAME_COUNT or not (has_only_strings or is_short)
    return _compare_with_input(names, has_only_strings, option, data, options, extra_names)


def _compare_with_input(
    names: list[str],
    has_only_strings: bool,
    option: str,
    data: Any,
    options: Mapping[str, Any],
    extra_names: Collection[str],
) -> bool:
    """Open `data`, and return whether its columns and row count show `names` to be key values."""
    read_options = {name: value for name, value in options.items() if name in READ_OPTION_NAMES}
    request = parse_options(read_options, READ_OPTION_NAMES, "split")
    with session(request, None) as (executor, stack):
        hints = names if len(names) <= MAX_UNKNOWN_NAME_COUNT else []
        inputs = AlignedTables.of(find_tables(data, request, Notes(), stack), request, hints, executor)
        defined_names = {*extra_names, *(key.name for key in request.key)}
        are_columns = all(_is_column_expression(name, inputs, defined_names) for name in names)
        if are_columns and has_only_strings:
            return False
        if paths_of(data) is None:
            row_count = len(data)
        else:
            inputs.tables[0].scan(Wanted(), executor, Notes())
            row_count = inputs.rows
    if row_count != len(names):
        is_long = len(names) > MAX_UNKNOWN_NAME_COUNT
        return is_long and not are_columns and not (has_only_strings and inputs.find(names[0]))
    if are_columns:
        raise UsageError(
            f"{option}= is ambiguous: its {len(names):,} numbers all name columns, and the data has {row_count:,} "
            "rows. Pass a NumPy array for key values, or strings for column names."
        )
    return True


def _is_column_expression(expression: str, inputs: AlignedTables, defined_names: Collection[str]) -> bool:
    """Return whether `expression` is a column name, a glob of names, or several of those joined by + or a comma."""

    def is_column(name: str) -> bool:
        if name in defined_names or inputs.find(name):
            return True
        return has_magic(name) and any(fnmatchcase(loose(column), loose(name)) for column in inputs.columns)

    return is_column(expression) or all(map(is_column, re.split("[+,]", expression)))
