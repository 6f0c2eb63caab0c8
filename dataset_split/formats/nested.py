"""Nested keys, such as meta.source and messages[0].content."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.util import DataError, arrow, quoted, resolve

Path = tuple[str, list[str | int]]  # a column, and the keys and list positions to follow within it
_STEP = re.compile(r"\.([^.\[]+)|\[(-?\d{1,9})\]")


def path_in(name: str, columns: Sequence[str]) -> Path:
    """Take a key apart. A column that is really so named wins, and else the longest that it starts with."""
    if name not in columns:
        for root in sorted(filter(name.startswith, columns), key=len, reverse=True):
            if root and re.fullmatch(f"(?:{_STEP.pattern})+", name[len(root) :]):
                return root, [key or int(position) for key, position in _STEP.findall(name[len(root) :])]
    return name, []


def follow(batch: pa.RecordBatch, name: str) -> pa.Array:
    """The values of a key in typed rows; null where a row lacks it. Raises DataError if no row could have it."""
    root, steps = path_in(name, batch.schema.names)
    values = batch.column(root)
    for step in steps:
        kind = (values := arrow.plain(values)).type
        if isinstance(step, str) and pa.types.is_struct(kind):
            values = arrow.get_struct_field(
                values, resolve(step, [field.name for field in kind], quoted(root), "field")
            )
        elif isinstance(step, str) and pa.types.is_map(kind) and arrow.is_text(kind.key_type):
            values = pc.map_lookup(values, arrow.scalar(step).cast(kind.key_type), "last")
        elif isinstance(step, int) and arrow.is_list(kind):
            lengths = arrow.get_list_lengths(values)
            places = np.cumsum(lengths) + step - (lengths if step >= 0 else 0)
            has_it = arrow.from_numpy((-lengths <= step) & (step < lengths))
            values = values.flatten().take(pc.if_else(has_it, arrow.from_numpy(places), arrow.null(pa.int64())))
        else:
            raise DataError(f"The key {quoted(name)} leads nowhere: values of type {kind} have no {step!r}.")
    return values
