"""What a scan finds in one block of text, kept until the whole file has been seen."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from dataset_split.formats.base import Block, Chunk
from dataset_split.formats.text.records import Layout
from dataset_split.util.integers import Bools, Ints, narrow


def _no_rows() -> Ints:
    return np.zeros(0, np.int64)


class Flaw(NamedTuple):
    """Something wrong with a record. The record and the line are counted within the block."""

    record: int
    line: int
    message: str  # {} stands for the line's number in the file
    warning: str | None = None  # its code; without one, the flaw stops the run


class Found(Struct, eq=False):
    """One block's findings. Cells, digests and fingerprints have an entry for each row, the others count records."""

    lengths: Ints  # of each record
    lines: int
    is_empty: Bools
    rows: Ints | None = None  # the records that are rows, if not all
    cells: list[Chunk] = field(default_factory=list)
    digests: Ints | None = None
    fingerprints: Ints | None = None
    flaws: list[Flaw] = field(default_factory=list)
    short: Ints = field(default_factory=_no_rows)  # records that lack fields
    odd: list[Flaw] = field(default_factory=list)  # records that are no rows
    joined: list[Flaw] = field(default_factory=list)  # records whose lines look like rows of their own
    tail: list[tuple[int, int, bytes]] = field(default_factory=list)  # the last filled records, with their lines
    ragged: bool = False  # some row is not as wide as the header
    escaped_keys: bool = False  # some key is not valid text
    has_blank_row: bool = False  # that is a lone LF
    has_lone_cr: bool = False  # as a line end
    keys_seen: set[str] = field(default_factory=set)  # in JSON objects

    @property
    def count(self) -> int:
        """The number of rows."""
        return len(self.lengths if self.rows is None else self.rows)

    @property
    def records(self) -> Ints:
        """The records that are rows."""
        return np.arange(len(self.lengths)) if self.rows is None else self.rows

    def flag(self, layout: Layout, record: int, message: str, warning: str | None = None) -> None:
        """Note a flaw in a record. Without a warning code, it stops the run."""
        self.flaws.append(Flaw(record, layout.line_of(record), message, warning))

    def is_row(self, record: int) -> bool:
        """Whether a record is kept as a row."""
        if self.rows is None:
            return True
        return bool(len(self.rows)) and self.rows.take(np.searchsorted(self.rows, record), mode="clip") == record

    def keep(self, rows: Ints) -> None:
        """Leave out all but these ascending rows, and what was found in the others."""
        self.rows = self.records[rows]
        self.cells = [chunk.take(rows) for chunk in self.cells]
        self.digests = None if self.digests is None else self.digests[rows]
        self.fingerprints = None if self.fingerprints is None else self.fingerprints[rows]
        self.short = self.short[np.isin(self.short, self.rows)]
        self.flaws, self.odd, self.joined = (
            [flaw for flaw in flaws if self.is_row(flaw.record)] for flaws in (self.flaws, self.odd, self.joined)
        )

    def block(self, start: int, stop: int) -> Block:
        """The block, given its place in the file."""
        return Block(self.count, stop - start, start, self.lengths, None if self.rows is None else narrow(self.rows))
