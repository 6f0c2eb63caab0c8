"""CSV and TSV."""

import re
from collections.abc import Sequence
from copy import copy, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.formats.base import Chunk, MismatchError, Scan, Source, Target, Wanted
from dataset_split.formats.fingerprints import combine_fingerprints
from dataset_split.formats.names import Name
from dataset_split.formats.text import fields
from dataset_split.formats.text.cutter import MAX_RECORD_BYTES
from dataset_split.formats.text.dialect import detect_dialect, find_head, records_of
from dataset_split.formats.text.findings import Found
from dataset_split.formats.text.lines import SAMPLE_BYTES, TextSource
from dataset_split.formats.text.odd_rows import RowShape
from dataset_split.formats.text.records import QUOTE, Dialect, Layout
from dataset_split.formats.text.row_checks import RowChecker
from dataset_split.formats.text.target import TextTarget, carried, line_ends, with_suffix
from dataset_split.runtime.storage import File, is_url
from dataset_split.util import DataError, arrow
from dataset_split.util.integers import Bools
from dataset_split.util.values import as_text, in_quotes

_SIBLING_BYTES = 1 << 15
_MOST_BANDS, _BAND_CELLS = 32, 1 << 13


class DelimitedTarget(TextTarget, frozen=True):
    """Writes CSV or TSV records under their header. An added column is spelled in the file's own dialect."""

    dialect: Dialect = Dialect(",", True)
    width: int = 0
    has_header: bool = True
    ragged: bool = False

    def _suffixes(self, values: pa.Array) -> pa.Array:
        chunk = Chunk.of(values)
        text = as_text(chunk.values)
        cells = (fields.quote(text, self.dialect.written) if self.dialect.quotes else text).to_pylist()
        if escape := self.dialect.escape:
            cells = [cell.replace(escape, 2 * escape) for cell in cells]
        suffixes = arrow.texts(self.dialect.written + cell for cell in cells).view(arrow.BYTES)
        return fields.recode(suffixes, None, self.encoding).take(arrow.from_numpy(chunk.places))

    def extended(self, name: str, kind: pa.DataType) -> Target:
        head = self.head
        if self.has_header:
            head = with_suffix(arrow.binaries([head]), self._suffixes(arrow.texts([name]))).column(0)[0].as_py()
        return replace(self, head=head, width=self.width + 1)

    def append(self, rows: pa.RecordBatch, name: str, values: pa.Array) -> pa.RecordBatch:
        records, suffixes = rows.column(0), self._suffixes(values)
        if self.ragged and (sep := self.dialect.written):
            lacking = self.width - Layout(bytes(arrow.bytes_of(records)), self.dialect).widths
            data, _, stops = line_ends(records)
            trailing = (lacking == -1) & (np.frombuffer(data, np.uint8)[stops - 1] == ord(sep[-1]))
            if (lacking + trailing).min() < 0:
                raise DataError(f"Some rows have more fields than the header, so {name!r} cannot be added after them.")
            # A trailing separator serves as the one before the new cell.
            suffixes = pc.if_else(
                arrow.from_numpy(trailing), pc.binary_replace_slice(suffixes, 0, len(sep), b""), suffixes
            )
            padding = pc.binary_repeat(arrow.scalar(sep.encode()), arrow.from_numpy(lacking + trailing))
            suffixes = pc.binary_join_element_wise(padding, suffixes, arrow.scalar(b""))
        return with_suffix(records, suffixes)

    def joined(self, other: DelimitedTarget) -> Target:
        if self.dialect.sep != other.dialect.sep and self.width > 1:
            raise MismatchError("their separator")
        return replace(self, ragged=self.ragged or other.ragged)


class DelimitedSource(TextSource):
    """A CSV file. Its separator and header are detected from its first records, unless options state them."""

    format = "csv"
    default_sep = ","

    def read_head(self, sample: bytes, hints: Sequence[str]) -> None:
        self.sep_line, self.header, self._top = b"", b"", b""
        options = self.options
        if match := re.match(rb'"?sep=([^\r\n"\x80-\xff])"?[,;]*(\r\n?|\n)', sample[self.start :], re.I):
            self.sep_line, self.start, self.first_line = match[0], self.start + match.end(), 2
            options = replace(options, sep=options.sep or match[1].decode())
        self.skip_lines(max(0, (options.skip_rows or 0) - bool(self.sep_line)), rb"\r\n|\r|\n")
        size = SAMPLE_BYTES
        while True:
            whole = len(sample) < size
            top = sample[self.start :] + (self.newline if whole and not sample.endswith((b"\n", b"\r")) else b"")
            self.dialect = detect_dialect(top, self.default_sep, options, self.encoding, hints)
            layout = Layout(top, self.dialect)
            filled = np.count_nonzero(layout.stops > layout.offsets[:-1])
            limit = 1 << 20 if len(layout) > 8 else 8 << 20 if filled else MAX_RECORD_BYTES // 8
            if whole or filled > 8 or size > limit:
                break
            sample = self.sample(size := size * 4)
        if options.header is None and re.match(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', top):
            raise DataError(f"{self.file.name} looks like JSON. If it has one object a line, pass --format jsonl.")
        records = records_of(layout)
        if not records and layout.unfinished:
            what = "has a quote that is never closed" if whole else "is too long for a header"
            raise DataError(
                f"{self.file.name}: line {self.first_line + len(layout)} {what}. Try --no-quotes or --format."
            )
        self.columns = [str(number + 1) for number in range(options.width or 0)]
        shape = RowShape.of(len(self.columns), None, [], whole)  # as long as no row is known
        self._checker = RowChecker(self.file.name, options, self.dialect, self.default_sep, b"", shape, None)
        if not records and not whole:
            raise DataError(f"{self.file.name} starts with over a million empty lines. Check it, or pass --skip-rows.")
        if not records:
            return
        try:
            head = find_head(records, options, hints, self.first_line)
        except DataError as error:
            raise DataError(f"{self.file.name}: {error}") from None
        if len(head.columns) == 1 and options.sep is None and self.default_sep not in head.columns[0]:
            # What looked like a separator is part of the one column's cells.
            self.dialect = self.dialect._replace(sep=self.default_sep, spaced=False)
        self.columns, first = head
        below = [record for record in records[records.index(first) + (options.header is not False) :] if record.filled]
        rows = [record.cells for record in below]
        whole = whole and len(records) == np.count_nonzero(layout.stops > layout.offsets[:-1])
        names = None if options.header is False else first.cells
        shape, units = RowShape.of(len(self.columns), names, rows, whole), None
        if options.header is not False and rows and shape.is_units(rows[0], rows[1:]):
            units = len(top[first.stop : below[0].start].splitlines()), rows[0]
        self.blank_is_row = len(self.columns) == 1
        padding = f" \t{self.dialect.written}"
        self.above += filter(None, (self.text(line).rstrip(padding) for line in top[: first.start].splitlines()))
        taken = first.start if options.header is False else first.stop
        if options.header is False and options.empty_rows == "keep" and not top[:taken].strip():
            taken = 0
        self.header = top[first.start : taken]
        self.newline = b"\r\n" if top.endswith(b"\r\n", 0, first.stop) else top[first.stop - 1 : first.stop]
        self.first_line += len(top[:taken].splitlines())
        self.start += taken
        self._checker = RowChecker(self.file.name, options, self.dialect, self.default_sep, self.header, shape, units)
        if self.header and not (whole or units or self.file.content):
            self._top = sample[: self.start]

    def sibling(self, file: File) -> Source | None:
        """A file with the very same header is read as if it went on from this one. That is several times as quick."""
        if not self._top or self.wide or Name.of(file.name).compression != self.compression:
            return None
        other = copy(self)
        other.file, other._checker = file, replace(self._checker, name=file.name)
        other.picks_rows = self.seekable and not is_url(file.path)
        sample = other.sample(self.start + _SIBLING_BYTES)
        if not sample.startswith(self._top) or sample.startswith(b"\n", self.start):  # which may end a CRLF
            return None
        top = sample[self.start - len(self.header) :]
        layout = Layout(top, self.dialect)
        if len(layout) < 2 or detect_dialect(top, self.default_sep, self.options, self.encoding) != self.dialect:
            return None
        (first_row,) = fields.cells_of([top[layout.offsets[1] : layout.offsets[2]]], self.dialect)
        return other if self._checker.shape.is_usual(first_row) else None

    def target(self, found: list[Found]) -> TextTarget:
        head = self.bom + self.sep_line + self.header
        width, ragged = len(self.columns), any(block.ragged for block in found)
        return DelimitedTarget(
            head, self.compression, self.wide, self.encoding, self.dialect, width, bool(self.header), ragged
        )

    def empties(self, layout: Layout) -> tuple[Bools, Bools]:
        sep, first = ord(self.dialect.written[0]), layout.first_bytes
        suspect = (first <= ord(" ")) | (first == sep)
        if len(self.columns) > 1 and layout.has_quotes:
            suspect |= (first == QUOTE) & (layout.bytes.take(layout.offsets[:-1] + 1, mode="clip") == QUOTE)
        space = " " if sep == ord("\t") else " \\t"
        cell = f'[{space}]*(?:"")?[{space}]*' if self.dialect.quotes else f"[{space}]*"
        empty = self.matching(layout, suspect, f"^{cell}(?:{self.dialect.pattern}{cell})*[\\r\\n]+$")
        return empty, self.matching(layout, empty, f"^[{space}\\r\\n]*$")

    def read(self, layout: Layout, found: Found, wanted: Wanted) -> None:
        rows = slice(None) if found.rows is None else found.rows
        if not self.columns or not found.count:
            found.cells = [Chunk.of(arrow.texts([])) for _ in wanted.columns]
            return
        self._checker.check(layout, found, bool(wanted.columns or self.options.to))
        if wanted.fingerprint_columns:
            fingerprints = (
                self.fingerprint_cells(layout.data, *layout.field(self.columns.index(column.name)), column)
                for column in wanted.fingerprint_columns
            )
            found.fingerprints = combine_fingerprints(fingerprints)[rows]
        if wanted.columns:
            numbers, places = np.unique([self.columns.index(name) for name in wanted.columns], return_inverse=True)
            raw = (self.decoded(chunk, found) for chunk in fields.columns_of(layout, numbers, rows))
            chunks = [Chunk(fields.unquote(values, self.dialect), index) for values, index in raw]
            found.cells = [chunks[place] for place in places]

    def odd_rows(self, found: list[Found], unended: bool) -> None:
        self._checker.finish(found, unended)

    def review(self, scan: Scan, found: list[Found], columns: Sequence[str]) -> None:
        scan.details["separator"] = self.dialect.sep
        unread = any(block.escaped_keys for block in found) and not self.options.encoding
        if unread and self.dialect.sep == "|" and any(block.ragged for block in found) and not self.options.ours:
            raise DataError(
                f"{self.file.name} is not UTF-8, and some rows are not as wide as the header. In Shift JIS, GBK and "
                "Big5, a | may be half of a character. Name the file's --encoding."
            )
        lone_cr = self.header.endswith(b"\r") or any(block.has_lone_cr for block in found)
        if lone_cr and any(block.has_blank_row and block.is_empty[block.records].any() for block in found):
            raise DataError(
                f"{self.file.name} mixes CR and LF line ends and has blank rows, which would vanish where the two meet "
                "in a part. Give it one kind of line end, or pass --empty-rows skip."
            )

    def cells(self, rows: pa.RecordBatch, columns: Sequence[str] | None = None) -> list[tuple[str, pa.Array]]:
        layout, chosen = Layout(bytes(arrow.bytes_of(rows.column(0))), self.dialect), set(columns or self.columns)
        numbers = [number for number, name in enumerate(self.columns) if name in chosen]
        raw, count = arrow.gather(layout.data, *layout.fields(np.array(numbers, np.int64))), len(layout)
        # Columns are decoded in bands. Every call has a fixed cost, but one quote slows its whole band.
        width, found = -(-len(numbers) // min(_MOST_BANDS, 1 + len(raw) // _BAND_CELLS)) or 1, []
        for first in range(0, len(numbers), width):
            band = fields.unquote(self.understood(raw.slice(first * count, width * count)), self.dialect)
            names = (self.columns[number] for number in numbers[first : first + width])
            found += [(name, band.slice(n * count, count)) for n, name in enumerate(names)]
        return found


class TabbedSource(DelimitedSource):
    """A TSV file: as CSV, but a tab is the expected separator."""

    format = "tsv"
    default_sep = "\t"


def delimited_rows(columns: Sequence[pa.Array], sep: str) -> pa.RecordBatch:
    """Columns of text as records."""
    lines = pc.binary_join_element_wise(*(fields.quote(column, sep) for column in columns), arrow.scalar(sep))
    if len(columns) == 1:  # a blank line would be skipped
        lines = pc.if_else(pc.equal(pc.ascii_trim_whitespace(lines), arrow.scalar("")), in_quotes(lines), lines)
    return carried(pc.binary_join_element_wise(lines, arrow.scalar("\n"), arrow.scalar("")))
