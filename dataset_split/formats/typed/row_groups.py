"""Reading Parquet's row groups quickly and in bounded memory, whatever their shape."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from dataset_split.formats.typed import columnar
from dataset_split.runtime.storage import EXACT, NEARBY, Fetch

FIRST_ROWS = 1 << 15  # about those of a page
_BAND = 256  # columns
_SMALL_GROUP_BYTES, _LARGE_GROUP_BYTES = 16 << 20, 256 << 20


class Access(NamedTuple):
    """How a file's bytes are read. The defaults suit a disk, or a footer."""

    fetch: Fetch = EXACT
    whole_groups: bool = False  # whether the wanted columns of a row group are fetched whole
    buffer_bytes: int = 4 << 20  # for all the columns together

    @classmethod
    def in_store(cls, meta: pq.FileMetaData) -> Access:
        """Few requests, and each byte about once. A reader jumps from column to column, so reading ahead is in vain."""
        largest = max((meta.row_group(group).total_byte_size for group in range(meta.num_row_groups)), default=0)
        if largest > _LARGE_GROUP_BYTES:
            return cls(buffer_bytes=64 << 20)
        return cls(NEARBY) if largest <= _SMALL_GROUP_BYTES else cls(whole_groups=True)


def plain_size(meta: pq.FileMetaData) -> int:
    """The bytes without compression, and at least 8 for each value. The first row group shows how long lists are."""
    groups = [group for group in map(meta.row_group, range(meta.num_row_groups)) if group.num_rows]
    lists = [number for number, leaf in enumerate(meta.schema) if leaf.max_repetition_level] if groups else []
    values = meta.num_columns + sum(groups[0].column(n).num_values / groups[0].num_rows - 1 for n in lists)
    return int(sum(max(group.total_byte_size, 8 * values * group.num_rows) for group in groups))


def runs(parquet: pq.ParquetFile, groups: Sequence[int]) -> Iterator[tuple[list[int], int]]:
    """Row groups to read at once, and the rows for a batch of them. Each read has a fixed cost, so small ones join."""
    meta, types = parquet.metadata, parquet.schema_arrow.types
    # Lists take several times their own size on their way to a file.
    room = columnar.batch_bytes(meta.num_columns) * (1 if any(map(pa.types.is_nested, types)) else 2)
    # Each row group has its own dictionary, and Arrow cannot join those of a nested column.
    can_join = len(groups) > 1 and not any("dictionary<" in str(kind) for kind in types)
    run, rows, size = list[int](), 0, 0

    def batch_rows() -> int:
        return min(max(16, rows * room // size), 1 << 18)

    for number, group in zip(groups, map(meta.row_group, groups), strict=True):
        own = group.total_byte_size + 4 * meta.num_columns * group.num_rows
        if run and (not can_join or size + own > room // 4):
            yield run, batch_rows()
            run, rows, size = [], 0, 0
        run.append(number)
        rows, size = rows + group.num_rows, size + own
    if run:
        yield run, batch_rows()


def is_wide_and_short(group: Any) -> bool:
    """Whether it has many columns, of about one page each. Any reader then holds all of it."""
    is_short = group.num_rows <= FIRST_ROWS and group.total_byte_size <= 8 * FIRST_ROWS * group.num_columns
    return bool(is_short and group.num_columns > _BAND)


def in_bands(parquet: pq.ParquetFile, group: int, size: int) -> Iterator[pa.RecordBatch]:
    """A row group, read some columns at a time. A reader of all at once takes several times their size for buffers."""
    schema, roots = parquet.schema_arrow, [path[0] for path in parquet.reader.column_paths]
    cuts = [n for n in range(len(roots)) if not n or roots[n] != roots[n - 1]]  # a nested column stays whole
    bands = (list(range(*ends)) for ends in pairwise([*cuts[::_BAND], len(roots)]))
    tables = (pa.Table.from_batches(parquet.reader.iter_batches(size, [group], band, False)) for band in bands)
    waiting = pa.Table.from_arrays([c for each in tables for c in each.columns], schema=schema).to_batches()
    while waiting:  # so that each batch is freed after its use
        yield waiting.pop(0)
