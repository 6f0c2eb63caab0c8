"""Text records as they are carried, extended and written."""

from copy import replace
from typing import IO, Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from dataset_split.formats import streams
from dataset_split.formats.base import Target, Writer, no_place_for
from dataset_split.formats.text import fields
from dataset_split.formats.text.records import CR, LF
from dataset_split.util import arrow
from dataset_split.util.integers import Ints


def carried(records: pa.Array) -> pa.RecordBatch:
    """Records as the one-column batch in which text rows travel."""
    return pa.RecordBatch.from_arrays([records.view(arrow.BYTES)], ["record"])


def line_ends(records: pa.Array) -> tuple[memoryview, Ints, Ints]:
    """Records as their bytes, their offsets, and where each one's line end starts."""
    data, offsets = arrow.bytes_of(records), arrow.offsets_of(records)
    offsets = offsets - offsets[0]
    octets, stops = np.frombuffer(data, np.uint8), offsets[1:] - 1
    return data, offsets, stops - ((octets[stops] == LF) & (octets[stops - 1] == CR) & (stops > offsets[:-1]))


def bodies(records: pa.Array) -> pa.Array:
    """Records without their line ends."""
    data, offsets, stops = line_ends(records)
    return arrow.gather(data, offsets[:-1], stops)


def with_suffix(records: pa.Array, suffixes: pa.Array, body: pa.Array | None = None) -> pa.RecordBatch:
    """Put text between each record, or the body that replaces it, and its line end."""
    data, offsets, stops = line_ends(records)
    ends = arrow.gather(data, stops, offsets[1:])
    pieces = bodies(records) if body is None else body, suffixes.view(arrow.BYTES), ends
    return carried(pc.binary_join_element_wise(*pieces, arrow.scalar(b"")))


class TextTarget(Struct, frozen=True):
    """Writes records as they are, after a head."""

    head: bytes = b""  # a byte order mark and a header, where the input has them
    compression: str | None = None
    wide: str | None = None  # the encoding to write, for records that are carried as UTF-8
    encoding: str | None = None  # of the records, if not UTF-8

    waiting_bytes: ClassVar[int] = 0

    def open(self, stream: IO[bytes], name: str, rows: int) -> Writer:
        return _TextWriter(streams.Packer(stream, name, self.compression, self.wide), self.head)

    def extended(self, name: str, kind: pa.DataType) -> Target:
        raise no_place_for(name)

    def append(self, rows: pa.RecordBatch, name: str, values: pa.Array) -> pa.RecordBatch:
        raise NotImplementedError("extended() refuses first")

    def joined(self, other: Any) -> Target:
        return self

    def bodies(self, records: pa.Array) -> pa.Array:
        """Records without what only separates them. A row's digest is taken of this."""
        return bodies(records)

    def plain(self) -> Target:
        """How to write what in_utf8() returns."""
        return replace(self, head=b"", compression=None, wide=None, encoding=None)

    def in_utf8(self, records: pa.Array) -> pa.Array:
        """Records as lines of UTF-8."""
        return fields.recode(records, self.encoding)


class _TextWriter:
    def __init__(self, packer: streams.Packer, head: bytes) -> None:
        self._packer = packer
        packer.write(head)

    def write(self, rows: pa.RecordBatch) -> None:
        self._packer.write(arrow.bytes_of(rows.column(0)))

    def close(self) -> None:
        self._packer.close()
