"""What every format provides.

Rows travel as Arrow record batches. A text format carries each record unparsed, in one binary column.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from msgspec import Struct, field

from dataset_split.formats.chats import detect_chat_content
from dataset_split.formats.content import RecordContent
from dataset_split.formats.fingerprints import FingerprintColumn
from dataset_split.formats.streams import hash_of
from dataset_split.runtime.parallel import Pace
from dataset_split.runtime.storage import File
from dataset_split.util import DataError, Notes, arrow
from dataset_split.util.integers import Ints, narrow

HEAD_ROWS = 1000
_PROBE = 1000  # cells that show whether a column repeats enough to be worth a dictionary


class Chunk(NamedTuple):
    """One block's cells of one column: its values, seldom repeated, and each row's place among them."""

    values: pa.Array
    places: Ints

    @classmethod
    def of(cls, cells: pa.Array) -> Chunk:
        """Store cells so that a value which repeats is kept once."""
        if isinstance(cells, pa.DictionaryArray):
            used, index = arrow.encoded(cells.indices)
            return cls(arrow.plain(cells.dictionary).take(used), narrow(index))
        cells = arrow.plain(cells)
        if pa.types.is_nested(cells.type) or (len(cells) > 4 * _PROBE and len(cells[:_PROBE].unique()) > 0.99 * _PROBE):
            return cls(cells, narrow(np.arange(len(cells))))
        values, index = arrow.encoded(cells)
        return cls(values, narrow(index))

    def take(self, rows: Ints) -> Chunk:
        """Only these rows, and only the values that they use."""
        return Chunk.of(self.values.take(arrow.from_numpy(self.places[rows])))


class Wanted(NamedTuple):
    """What a scan is to read of each row."""

    columns: Sequence[str] = ()
    digests: bool = False
    fingerprint_columns: Sequence[FingerprintColumn] = ()

    @property
    def names(self) -> list[str]:
        """The columns to parse: the wanted ones and the fingerprint columns."""
        return [*self.columns, *(column.name for column in self.fingerprint_columns)]


class Block(NamedTuple):
    """The unit of work: a byte range of whole records, or a row group."""

    rows: int
    size: int  # in bytes, near enough for a row group
    position: int  # a byte offset, or a row group's number
    lengths: Ints | None = None  # of each record
    kept: Ints | None = None  # the records that are rows, if not all

    @property
    def records(self) -> Ints:
        """The records that are rows."""
        return np.arange(self.rows) if self.kept is None else self.kept

    def pieces(self, size: int) -> Iterator[Block]:
        """A block of text as blocks of about `size` bytes, which stay in cache. One that skips records stays whole."""
        if self.lengths is None or self.kept is not None or (count := round(self.size / max(size, 1))) < 2:
            yield self
            return
        position = self.position
        for lengths in np.array_split(self.lengths, min(count, self.rows)):
            yield (piece := Block(len(lengths), int(lengths.sum()), position, lengths))
            position += piece.size


class Scan(Struct):
    """What one pass over a file's key columns finds."""

    blocks: list[Block]
    cells: dict[str, list[Chunk]]
    digests: list[Ints]  # of whole rows, if asked for
    hash: str
    target: Target  # how to write these rows unchanged
    size: int | None = None  # of the file that was hashed, where the rows came from a copy
    fingerprints: list[Ints] = field(default_factory=list)  # if there were fingerprint columns
    skipped: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # for each line left out, the rows above it
    digests_as_written: bool = True  # False where the parts get a column that the digests leave out
    absent: set[str] = field(default_factory=set)  # keys that no JSON object has
    notes: Notes = field(default_factory=Notes)
    details: dict[str, Any] = field(default_factory=dict)  # for the manifest


class MismatchError(Exception):
    """Two files cannot be one table. Its text says what they differ in."""


def no_place_for(name: str) -> DataError:
    """The error of a target that cannot take one more column."""
    return DataError(f"This format has no place for a column {name!r}. Convert with --to csv.")


class Writer(Protocol):
    """An open output file."""

    def write(self, rows: pa.RecordBatch, /) -> None:
        """Add rows, in order."""

    def close(self) -> None:
        """Finish the file's content. The stream under it stays open."""


class Target(Protocol):
    """How rows are written in one format: its header or schema, and its settings."""

    @property
    def waiting_bytes(self) -> int:
        """About how many bytes of rows an open file keeps in memory."""

    def open(self, stream: IO[bytes], name: str, rows: int) -> Writer:
        """Start a file of this name, which is to hold so many rows, on this stream."""

    def extended(self, name: str, kind: pa.DataType) -> Target:
        """This target with one more column."""

    def append(self, rows: pa.RecordBatch, name: str, values: pa.Array) -> pa.RecordBatch:
        """These rows with one more column."""

    def joined(self, other: Any) -> Target:
        """A target for the rows of this and another of its kind. Raises MismatchError if they cannot share a file."""


class Source(ABC):
    """One input file. Opening it reads only enough to know its columns."""

    file: File
    format: str
    columns: list[str]
    index_columns: Sequence[str] = ()  # those of the columns that hold a pandas index
    extra_columns: Sequence[str] = ()  # keys that only restate the other columns
    seekable = True  # whether a block can be read without those before it
    picks_rows = False  # whether a row can be read without the rest of its block

    @property
    def is_lasting(self) -> bool:
        """Whether its rows can still be read once the run has ended. A copy of standard input is gone by then."""
        return self.file.stamp is not None or bool(self.file.content)

    @property
    def plain_size(self) -> int:
        """About how many bytes its values take. That is more than the file's size where its format packs them."""
        return self.file.size

    def sibling(self, file: File) -> Source | None:
        """A source for a later file of the table, if what this one has learned of its top holds for that too."""
        return None

    def agree_with(self, others: Sequence[Any]) -> None:  # noqa: B027
        """Settle what all the files of a table must read alike."""

    @abstractmethod
    def head(self, columns: Sequence[str]) -> dict[str, pa.Array]:
        """These columns of about the first HEAD_ROWS rows. It may leave out what it cannot read."""

    @abstractmethod
    def scan(self, wanted: Wanted, pace: Pace) -> Scan:
        """Read the whole file once: hash it, check it, cut it into blocks, and collect what is wanted."""

    @abstractmethod
    def load(self, blocks: Sequence[Block], target: Target) -> Iterator[pa.RecordBatch]:
        """The rows of consecutive blocks, as the target carries them."""

    def get_record_content(self) -> RecordContent:
        """Return what the duplicate search compares. By default that is every column, or the prompts of chats."""
        return detect_chat_content(self.columns, self.head) or RecordContent()

    def hash(self) -> str:
        """The input's hash, as a manifest spells it."""
        return hash_of(self.file)

    def pick(self, blocks: Sequence[Block], rows: Ints, columns: Sequence[str] | None) -> pa.RecordBatch | None:
        """These ascending rows of consecutive blocks, where that is quicker than loading the blocks.

        The rows may lack columns other than those named.
        """
        return None

    def cells(self, rows: pa.RecordBatch, columns: Sequence[str] | None = None) -> list[tuple[str, pa.Array]]:
        """Every column of carried rows, parsed, or at least those named."""
        return list(zip(rows.schema.names, rows.columns, strict=True))
