"""A JSON array, at the top of a file or in its top object.

An element is carried with the space around it, and with a line end in place of its comma. So it reads as a record of
JSON Lines does, and the commas come back as it is written.
"""

from collections.abc import Sequence
from contextlib import suppress
from copy import replace
from typing import IO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.formats import streams
from dataset_split.formats.base import MismatchError, Scan, Target, Writer, no_place_for
from dataset_split.formats.text.bitmaps import bits_at
from dataset_split.formats.text.cutter import MAX_RECORD_BYTES, Cutter, Piece
from dataset_split.formats.text.findings import Found
from dataset_split.formats.text.json_structure import Structure, arrays_in, escape_lone_surrogates
from dataset_split.formats.text.jsonl import JsonSource, JsonTarget, as_standard
from dataset_split.formats.text.records import LF, Dialect, Layout
from dataset_split.formats.text.target import TextTarget
from dataset_split.util import DataError, arrow, listed
from dataset_split.util.integers import Bools, Ints

_SPACE = b" \t\r\n"
_NO_OBJECT = r"^\s*([^\s{]|$)"


def _with_ends(data: bytes | memoryview, ends: Ints, byte: int) -> bytearray:
    changed = bytearray(data)
    np.frombuffer(changed, np.uint8)[ends] = byte
    return changed


class _ElementCutter(Cutter):
    foot: bytes | None = None  # all that follows the last element
    _has_elements = False

    def cut(self, data: bytes, is_last: bool) -> Piece | None:
        if self.foot is not None:
            return None
        found = Structure.of(data)
        count = int((found.depths < 0).argmax()) if found.depths.min(initial=0) < 0 else len(found.depths)
        ends = found.positions[:count][(found.depths[:count] == 0) & (found.marks[:count] == ord(","))]
        self._has_elements |= bool(len(ends))
        if count < len(found.depths):
            stop = len(data[: found.positions[count]].rstrip(_SPACE))
            ends = np.append(ends, [stop]) if stop or self._has_elements else ends
            self.foot = data[stop:]
            while len(self.foot) <= MAX_RECORD_BYTES and (more := self._feed.read()):
                self.foot += more
        elif is_last:
            self.problem = "the array is cut short, or a quote or a bracket is never closed. Fetch or mend the file."
        stop = int(ends[-1]) + 1 if len(ends) else 0
        return Piece(bytes(_with_ends(memoryview(data)[:stop], ends, LF)), stop, bits_at(ends, stop))


class _ElementLayout(Layout):
    def __init__(self, piece: Piece) -> None:
        super().__init__(piece.data, Dialect(), ends=piece.ends)
        assert piece.ends is not None
        self._line_ends = self._line_ends & ~piece.ends  # those were commas

    def line_of(self, record: int) -> int:
        text = bytes(self.data[self.offsets[record] : self.offsets[record + 1] - 1])
        return super().line_of(record) + text[: len(text) - len(text.lstrip(_SPACE))].count(b"\n")


class ArrayTarget(JsonTarget, frozen=True):
    """Writes elements between all that the input has before and after its own."""

    foot: bytes = b"]"
    key: str | None = None  # of the array in the top object

    def open(self, stream: IO[bytes], name: str, rows: int) -> Writer:
        return _ArrayWriter(streams.Packer(stream, name, self.compression, self.wide), self.head, self.foot)

    def append(self, rows: pa.RecordBatch, name: str, values: pa.Array) -> pa.RecordBatch:
        if arrow.matches(rows.column(0), _NO_OBJECT).any():
            raise no_place_for(name)
        return super().append(rows, name, values)

    def joined(self, other: ArrayTarget) -> Target:
        ours, theirs = (b"".join((each.head + each.foot).split()).lstrip(b"\xef\xbb\xbf") for each in (self, other))
        if ours != theirs:
            raise MismatchError("what stands around their arrays (--format files takes each file as a row)")
        return self

    def bodies(self, records: pa.Array) -> pa.Array:
        return pc.ascii_trim_whitespace(records.view(arrow.TEXT)).view(arrow.BYTES)

    def plain(self) -> Target:
        return JsonTarget()

    def in_utf8(self, records: pa.Array) -> pa.Array:
        # No JSON string holds a line end, so the space around one is only layout.
        lines = pc.replace_substring_regex(self.bodies(super().in_utf8(records)), r"[ \t]*[\r\n]\s*", "")
        return pc.binary_join_element_wise(_as_objects(lines, b"}"), arrow.scalar(b"\n"), arrow.scalar(b""))


def _as_objects(records: pa.Array, end: bytes) -> pa.Array:
    """Each element that is no object becomes the one value of one."""
    if not (is_bare := arrow.matches(records, _NO_OBJECT)).any():
        return records
    wrapped = pc.binary_join_element_wise(arrow.scalar(b'{"value":'), records, arrow.scalar(end), arrow.scalar(b""))
    return pc.if_else(arrow.from_numpy(is_bare), wrapped, records)


class _ArrayWriter:
    def __init__(self, packer: streams.Packer, head: bytes, foot: bytes) -> None:
        self._packer, self._foot, self._comma = packer, foot, b""
        packer.write(head)

    def write(self, rows: pa.RecordBatch) -> None:
        offsets = arrow.offsets_of(rows.column(0))
        self._packer.write(self._comma)
        text = _with_ends(arrow.bytes_of(rows.column(0)), offsets[1:] - offsets[0] - 1, ord(","))
        self._packer.write(memoryview(text)[:-1])
        self._comma = b","

    def close(self) -> None:
        self._packer.write(self._foot)
        self._packer.close()


class JsonArraySource(JsonSource):
    """A row is an element. The file is read in blocks, whatever its size."""

    format = "json"
    flaw = "the element at line {} is not valid JSON"

    def read_head(self, sample: bytes, hints: Sequence[str]) -> None:
        self._key, top = None, sample[self.start :].lstrip(_SPACE)
        if top.startswith(b"["):
            self.start = len(sample) - len(top) + 1
        else:
            arrays = arrays_in(self.file, self.options.encoding) if top.startswith(b"{") else None
            self._key = self._only_array(arrays)
            self.start = (arrays or {})[self._key][0]
        if self.start > MAX_RECORD_BYTES:
            raise DataError(
                f"{self.file.name} has over {MAX_RECORD_BYTES >> 20} MB before its array, which is the limit."
            )
        self._head = self.sample(self.start)
        self.first_line += self._head.count(b"\n")
        self._line_bytes = max(self._line_bytes, 16)
        self.find_columns()

    def _only_array(self, arrays: dict[str, tuple[int, int]] | None) -> str:
        if arrays is None:
            raise DataError(
                f"{self.file.name} is not one JSON array or object. For an object a line, pass --format jsonl."
            )
        if len(arrays) != 1:
            found = f"several arrays, {listed(list(arrays))}" if arrays else "no array"
            raise DataError(
                f"The top object of {self.file.name} has {found}, so its rows cannot be told. Save the rows as one "
                "array; from pandas, with orient='records'. For a file a row, pass --format files."
            )
        return next(iter(arrays))

    def cutter(self, feed: streams.Feed) -> Cutter:
        return _ElementCutter(feed, self.dialect, b"")

    def layout(self, piece: Piece) -> Layout:
        return _ElementLayout(piece)

    def records(self, data: bytes, lengths: Ints) -> pa.Array:
        if len(data) != lengths.sum():
            raise self.file.changed()
        return super().records(_with_ends(data, np.cumsum(lengths, dtype=np.int64) - 1, LF), lengths)  # type: ignore[arg-type]

    def empties(self, layout: Layout) -> tuple[Bools, Bools]:
        none = np.zeros(len(layout), bool)
        return none, none

    def objects(self, records: pa.Array) -> pa.Array:
        return _as_objects(super().objects(records), b"}\n")

    def advice(self) -> str:
        return "Correct it; a comma after the last element is not JSON either."

    def target(self, found: list[Found]) -> TextTarget:
        return ArrayTarget(self._head, self.compression, self.wide, self.encoding, b"]", self._key)

    def finish(self, scan: Scan, cutter: Cutter) -> None:
        assert isinstance(cutter, _ElementCutter) and isinstance(scan.target, ArrayTarget) and cutter.foot
        scan.target = replace(scan.target, foot=cutter.foot)
        with suppress(msgspec.DecodeError, RecursionError):
            enclosing_json = self.text(self._head[len(self.bom) :] + cutter.foot).encode()
            msgspec.json.decode(escape_lone_surrogates(as_standard(enclosing_json)), type=msgspec.Raw)
            return
        raise DataError(
            f"{self.file.name} is not valid JSON around its array, or holds more than one value. Correct it."
        )
