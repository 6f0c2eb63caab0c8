"""Sources whose rows are not cut out of a file as they are needed, but held in memory."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from dataset_split.formats.base import HEAD_ROWS, Block, Scan, Source, Target, Wanted
from dataset_split.formats.nested import path_in
from dataset_split.formats.typed import columnar
from dataset_split.runtime.parallel import Pace
from dataset_split.util.integers import Ints


class PackedSource(Source):
    """Rows are carried as their target takes them, and cells() unpacks their columns."""

    def view(self, rows: pa.RecordBatch, columns: Sequence[str]) -> pa.RecordBatch:
        """At least these columns of carried rows."""
        cells = self.cells(rows, columns) if columns else []
        return pa.RecordBatch.from_arrays([values for _, values in cells], [name for name, _ in cells])

    def scanned(self, blocks: list[Block], target: Target, wanted: Wanted, pace: Pace, hashed: bool = True) -> Scan:
        """The scan of these blocks. Unless `hashed`, its hash is left empty, for hash() to give when it is needed."""
        known = [*self.columns, *self.extra_columns]
        names = [
            *(path_in(name, known)[0] for name in wanted.columns),
            *(column.name for column in wanted.fingerprint_columns),
        ]
        batches, hash = self.load(blocks, target) if blocks else (), self.hash if hashed else str
        return columnar.scan_batches(batches, wanted, pace, blocks, hash, target, keys_of=lambda b: self.view(b, names))


class HeldSource(PackedSource):
    """All the rows are one Arrow table."""

    picks_rows = is_lasting = True

    @abstractmethod
    def read_table(self) -> pa.Table:
        """The rows as they are carried. It is called once."""

    @abstractmethod
    def target(self) -> Target:
        """How to write the rows unchanged."""

    @cached_property
    def table(self) -> pa.Table:
        """The rows as they are carried."""
        return self.read_table()

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The table in pieces of a bounded size."""
        schema = columnar.carried_schema(self.table.schema)
        pieces = (piece for batch in self.table.to_batches() for piece in columnar.slices(batch))
        return (columnar.as_schema(piece, schema) for piece in pieces)

    def head(self, columns: Sequence[str]) -> dict[str, pa.Array]:
        return columnar.head_of((self.view(batch[:HEAD_ROWS], columns) for batch in self.batches()), columns)

    def scan(self, wanted: Wanted, pace: Pace) -> Scan:
        blocks = [Block(len(self.table), self.file.size, 0)] if len(self.table) else []
        return self.scanned(blocks, self.target(), wanted, pace, hashed=False)

    def load(self, blocks: Sequence[Block], target: Target) -> Iterator[pa.RecordBatch]:
        return self.batches()

    def take(self, rows: Ints) -> Any:
        """These rows, as the kind of object that the caller gave; None if the caller gave a path."""
        return None
