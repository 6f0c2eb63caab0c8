"""Records of several lines: blocks that blank lines separate, as in CoNLL, and the sequences of FASTA."""

import re
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.formats.content import ContentType, RecordContent
from dataset_split.formats.streams import Feed
from dataset_split.formats.text.bitmaps import bits_at
from dataset_split.formats.text.cutter import Cutter, Piece
from dataset_split.formats.text.lines import ParsedSource
from dataset_split.formats.text.records import Dialect, Layout
from dataset_split.util import DataError, arrow
from dataset_split.util.integers import Bools

# "# text", "#sent_id=1" or "#newpar", but not a hashtag that is followed by its tags.
_COMMENT_LINE_PATTERN = r"(?m)^#( .*|\S*|[^\t\n]*=[^\t\n]*)(\n|\z)"


class _PassageCutter(Cutter):
    def __init__(self, feed: Feed, source: _PassageSource) -> None:
        super().__init__(feed, source.dialect, source.newline)
        self._source = source

    def cut(self, data: bytes, is_last: bool) -> Piece:
        data += self._source.ending(data) if is_last and data else b""
        lines = Layout(data, Dialect())
        ends = lines.offsets[1:-1][self._source.opens_record(lines)] - 1
        ends = np.append(ends, [len(data) - 1]) if is_last and data else ends
        stop = int(ends[-1]) + 1 if len(ends) else 0
        return Piece(data, stop, bits_at(ends, stop))


class _PassageSource(ParsedSource):
    def read_head(self, sample: bytes, hints: Sequence[str]) -> None:
        super().read_head(sample, hints)
        if blank := re.match(rb"\s*\n", sample[self.start :]):
            self.start, self.first_line = self.start + blank.end(), self.first_line + blank[0].count(b"\n")
        if b"\r" in sample and b"\n" not in sample:
            raise DataError(f"{self.file.name} ends its lines with CR alone. Save it with LF or CRLF.")

    def cutter(self, feed: Feed) -> Cutter:
        return _PassageCutter(feed, self)

    def ending(self, data: bytes) -> bytes:
        """What the file's last record lacks, so that another could follow it."""
        return b"" if data.endswith(b"\n") else self.newline

    @abstractmethod
    def opens_record(self, lines: Layout) -> Bools:
        """For each line after the first, whether a record starts with it."""


class BlockSource(_PassageSource):
    """A row is the lines up to a blank one. It carries the blank lines that follow it."""

    format = "blocks"

    def ending(self, data: bytes) -> bytes:
        tail = data[len(data.rstrip(b" \t\r\n")) :]
        return self.newline * max(2 - tail.count(b"\n"), not data.endswith(b"\n"))

    def opens_record(self, lines: Layout) -> Bools:
        blank = self.empties(lines)[0]
        return blank[:-1] & ~blank[1:]

    def cells(self, rows: pa.RecordBatch, columns: Sequence[str] | None = None) -> list[tuple[str, pa.Array]]:
        text = pc.ascii_rtrim(self.understood(rows.column(0)), " \t\r\n")
        return [("text", pc.replace_substring(text, "\r\n", "\n"))]

    def get_record_content(self) -> RecordContent:
        return RecordContent({"text": _extract_token_lines})


def _extract_token_lines(blocks: pa.Array) -> pa.Array:
    """Return `blocks` without their comment lines. A block of nothing but comments is returned whole."""
    if not arrow.holds(blocks, b"#"):
        return blocks
    token_lines = pc.replace_substring_regex(blocks, _COMMENT_LINE_PATTERN, "")
    return pc.if_else(pc.equal(token_lines, arrow.scalar("")), blocks, token_lines)


class FastaSource(_PassageSource):
    """A row is a line that starts with >, and the sequence below it."""

    format = "fasta"

    def read_head(self, sample: bytes, hints: Sequence[str]) -> None:
        super().read_head(sample, hints)
        self.columns = ["id", "description", "text"]
        if sample[self.start : self.start + 1] not in b">":
            raise DataError(f"{self.file.name}: line {self.first_line} does not start with >, as FASTA does. Check it.")

    def opens_record(self, lines: Layout) -> Bools:
        opens: Bools = lines.first_bytes[1:] == ord(">")
        return opens

    def get_record_content(self) -> RecordContent:
        return RecordContent({"text": _extract_residues}, ContentType.SAMPLE)

    def cells(self, rows: pa.RecordBatch, columns: Sequence[str] | None = None) -> list[tuple[str, pa.Array]]:
        halves = pc.split_pattern(self.understood(rows.column(0)), "\n", max_splits=1)
        title = pc.extract_regex(pc.list_element(halves, arrow.scalar(0)), r"^>\s*(?P<id>\S*)\s*(?P<rest>.*?)\s*$")
        cells = [("id", title.field("id")), ("description", title.field("rest"))]
        if columns is None or "text" in columns:
            text = pc.list_element(halves, arrow.scalar(1))
            cells.append(("text", pc.replace_substring(pc.replace_substring(text, "\n", ""), "\r", "")))
        return cells


def _extract_residues(sequences: pa.Array) -> pa.Array:
    """Return `sequences` in upper case and without spaces, as bytes, so that a peptide such as NA is not missing."""
    if arrow.holds(sequences, b" \t"):
        sequences = pc.replace_substring_regex(sequences, r"[ \t]+", "")
    residues = pc.ascii_upper(sequences).cast(arrow.BYTES)
    return pc.if_else(pc.equal(residues, arrow.scalar(b"")), arrow.null(arrow.BYTES), residues)
