"""A scanned table's rows, block by block, in the form in which they are to be written."""

from collections.abc import Collection, Iterator
from copy import replace
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa
from msgspec import Struct

from dataset_split.formats.base import Block, Source, Target
from dataset_split.formats.names import CATALOG
from dataset_split.formats.text.target import TextTarget, carried
from dataset_split.runtime.parallel import Executor, Pace, block_bytes, in_threads
from dataset_split.util import arrow
from dataset_split.util.integers import Ints
from dataset_split.util.values import as_json, as_text
lazy from dataset_split.formats.convert import Cells, Conversion, Survey
lazy from dataset_split.formats.files.source import FilesSource

# Struct evaluates its annotations, which would resolve the lazy import. A type alias is evaluated only on access.
type _OptionalConversion = Conversion | None

_BLOCKS_A_SHARD = 32
_PICKED_BATCH_BYTES = 1 << 21


class Run(NamedTuple):
    """Consecutive blocks of one file."""

    source: Source
    blocks: list[Block]
    partition: dict[str, str | None]


class Batch(NamedTuple):
    """Some consecutive rows of one file."""

    number: int
    start: int  # its first row, counted within the stretch of rows
    run: Run
    rows: pa.RecordBatch


class TableRows(Struct, frozen=True, dict=True):
    """The rows of a scanned table, or of a stretch of it. It can be sent to a worker, and read many times."""

    runs: list[Run]
    carrier: Target
    partition_types: dict[str, pa.DataType]
    conversion: _OptionalConversion = None
    recoded: bool = False  # whether text records are to be written as plain UTF-8
    as_paths: bool = False  # whether rows of files are to be written as a list of their paths

    @property
    def rows(self) -> int:
        """The number of rows."""
        return sum(block.rows for run in self.runs for block in run.blocks)

    @cached_property
    def _stages(self) -> list[Target]:
        """The carrier, then the carrier with each partition column in turn."""
        stages = [self.carrier]
        for name, kind in self.partition_types.items():
            stages.append(stages[-1].extended(name, kind))
        return stages

    @property
    def target(self) -> Target:
        """How the rendered rows are written."""
        if self.as_paths:
            return TextTarget()
        if self.conversion is None:
            target = self._stages[-1]
            return target.plain() if self.recoded and isinstance(target, TextTarget) else target
        schema = getattr(self.carrier, "schema", None)
        return self.conversion.target(None if schema is None else schema.metadata)

    def batches(self) -> Iterator[Batch]:
        """The rows as they are stored, in order. Raises DataError if a file has changed since its scan."""
        number = start = 0
        for run in self.runs:
            for rows in run.source.load(run.blocks, self.carrier):
                yield Batch(number, start, run, rows)
                number, start = number + 1, start + len(rows)
            run.source.file.check_unchanged()

    def batches_of(self, rows: Ints, columns: Collection[str] | None) -> Iterator[Batch]:
        """Only these ascending rows of a stretch of rows of one run, gathered into batches of a useful size.

        They have all the columns, or at least those named.
        """
        (run,), waiting = self.runs, list[pa.RecordBatch]()
        if (picked := run.source.pick(run.blocks, rows, self._stored(columns))) is not None:
            yield Batch(0, 0, run, picked)
            return
        for batch in self.batches():
            low, high = np.searchsorted(rows, [batch.start, batch.start + len(batch.rows)])
            if low < high:
                waiting.append(batch.rows.take(arrow.from_numpy(rows[low:high] - batch.start)))
            if waiting and (high == len(rows) or sum(piece.nbytes for piece in waiting) > _PICKED_BATCH_BYTES):
                yield Batch(0, 0, run, pa.concat_batches(waiting))
                waiting = []
            if high == len(rows):
                return

    def _partition_cells(self, batch: Batch) -> Cells:
        return [
            (name, pa.repeat(arrow.null(kind) if value is None else arrow.scalar(value).cast(kind), len(batch.rows)))
            for (name, kind), value in zip(self.partition_types.items(), batch.run.partition.values(), strict=True)
        ]

    def cells(self, batch: Batch, columns: Collection[str] | None = None) -> Cells:
        """Every column or at least those named, parsed, with partition values spelled as the format spells its own."""
        source, added = batch.run.source, self._partition_cells(batch)
        if CATALOG[source.format].any_keys:
            added = [(name, as_json(values)) for name, values in added]
        elif isinstance(self.carrier, TextTarget):
            added = [(name, as_text(values).fill_null(arrow.scalar(""))) for name, values in added]
        return source.cells(batch.rows, self._stored(columns)) + added

    def _stored(self, columns: Collection[str] | None) -> list[str] | None:
        return [name for name in columns or () if name not in self.partition_types] or None

    def render(self, batch: Batch) -> pa.RecordBatch:
        """A batch as the target takes it: converted, or with its partition columns added."""
        if self.conversion:
            return self.conversion.apply(self.cells(batch))
        rows = batch.rows
        if self.as_paths:
            return cast("FilesSource", batch.run.source).lines(rows)
        for stage, (name, values) in zip(self._stages, self._partition_cells(batch), strict=False):
            rows = stage.append(rows, name, values)
        if self.recoded and isinstance(self.carrier, TextTarget):
            return carried(self.carrier.in_utf8(rows.column(0)))
        return rows

    def shards(self, blocks: int = _BLOCKS_A_SHARD) -> list[TableRows]:
        """A stretch of rows for each file, or for each large stretch of one that can be read from the middle."""
        shards = []
        for run in self.runs:
            limit = blocks * block_bytes() if run.source.seekable else float("inf")
            first = size = 0
            for stop, block in enumerate(run.blocks, 1):
                size += block.size
                if size >= limit or stop == len(run.blocks):
                    shards.append(replace(self, runs=[run._replace(blocks=run.blocks[first:stop])]))
                    first, size = stop, 0
        return shards

    def converted(self, conversion: Conversion, columns: list[str], executor: Executor) -> TableRows:
        """These rows in another format. Choosing the types may take a pass over them."""
        if conversion.keeps_rows:
            return replace(self, recoded=isinstance(self.carrier, TextTarget))

        def surveys() -> list[Survey]:
            executor.begin("Choosing types", self.rows)
            return [survey for found in executor.map(partial(_survey, conversion), self.shards()) for survey in found]

        return replace(self, conversion=conversion.settled(columns, getattr(self._stages[-1], "schema", None), surveys))


def _survey(conversion: Conversion, table_rows: TableRows, pace: Pace) -> list[Survey]:
    def survey(batch: Batch) -> Survey:
        pace.advance(len(batch.rows))
        return conversion.survey(table_rows.cells(batch))

    return in_threads(survey, table_rows.batches(), pace.threads)
