"""Reading the cells of chosen rows, without the blocks that hold none of them."""

import sys
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import accumulate, groupby, starmap

import numpy as np
import pyarrow as pa

from dataset_split.formats.names import CATALOG
from dataset_split.formats.text.jsonl import json_strings
from dataset_split.runtime.parallel import Executor, Pace, in_threads
from dataset_split.tables.batches import Batch, TableRows
from dataset_split.tables.table import Table
from dataset_split.util.integers import Ints, narrow

Cells = list[tuple[str, pa.Array]]
type Work[Out] = Callable[[Cells, int], Out]  # takes the named columns of some rows, and their number
_Piece = tuple[TableRows, Ints]
_PIECE_BLOCKS = 16
_FEW_ROWS = 4096
_SMALL_BYTES = 1 << 20


def map_rows[Out](
    tables: Sequence[Table], rows: Ints, work: Work[Out], executor: Executor, columns: Collection[str] | None = None
) -> list[Out]:
    """Call `work` on these ascending rows of scanned tables, taken end to end, a batch at a time.

    It gets all the columns, or at least those named.
    """
    tasks: list[list[_Piece]] = []
    is_few = len(rows) <= _FEW_ROWS
    for table, first in zip(tables, accumulate((table.rows for table in tables), initial=0), strict=False):
        room, start = 0, first
        # Every piece has a fixed cost. But a file that cannot pick rows reads a piece from its top.
        for_few, for_many = (sys.maxsize, _PIECE_BLOCKS) if table.sources[0].picks_rows else (0, 1)
        for table_rows in table.read_rows(None, (), executor).shards(for_few if is_few else for_many):
            low, high = np.searchsorted(rows, [start, start + table_rows.rows])
            if high > low:
                if (room := room - sum(block.size for block in table_rows.runs[0].blocks)) < 0:
                    tasks.append([])
                    room = _SMALL_BYTES if -room < _SMALL_BYTES else 0
                tasks[-1].append((table_rows, narrow(rows[low:high] - start)))
            start += table_rows.rows
    return [result for results in executor.map(partial(_read, work, columns), tasks) for result in results]


def _read[Out](work: Work[Out], columns: Collection[str] | None, pieces: list[_Piece], pace: Pace) -> list[Out]:
    def parse(table_rows: TableRows, batch: Batch) -> tuple[Cells, int]:
        cells = table_rows.cells(batch, columns)
        if CATALOG[batch.run.source.format].any_keys:
            cells = [(name, json_strings(values)) for name, values in cells]
        pace.advance(len(batch.rows))
        return cells, len(batch.rows)

    batches = ((each, batch) for each, rows in pieces for batch in each.batches_of(rows.astype(np.int64), columns))
    if len(pieces) == 1:
        return in_threads(lambda pair: work(*parse(*pair)), batches, pace.threads)
    # The rows of small files are worked on together, since every call has a fixed cost.
    alike = groupby(starmap(parse, batches), lambda parsed: [(name, values.type) for name, values in parsed[0]])
    return [work(*_stacked(list(parsed))) for _, parsed in alike]


def _stacked(parsed: list[tuple[Cells, int]]) -> tuple[Cells, int]:
    columns = zip(*(cells for cells, _ in parsed), strict=True)
    cells = [(same[0][0], pa.concat_arrays([values for _, values in same])) for same in columns]
    return cells, sum(count for _, count in parsed)
