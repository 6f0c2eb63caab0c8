"""Checking the records of a delimited file: their quotes, their widths, and whether they are rows at all."""

import re

import numpy as np
import pyarrow.compute as pc
from msgspec import Struct

from dataset_split.formats.text import fields
from dataset_split.formats.text.dialect import is_value
from dataset_split.formats.text.findings import Flaw, Found
from dataset_split.formats.text.lines import layout_records
from dataset_split.formats.text.odd_rows import RowShape, Verdict
from dataset_split.formats.text.records import CR, LF, Dialect, Layout
from dataset_split.formats.text.telling import ESCAPE_ADVICE
from dataset_split.options.declarations import ReadOptions
from dataset_split.util import DataError, arrow, quoted
from dataset_split.util.integers import Ints
from dataset_split.util.sorting import find

_ODD_ADVICE = "Pass --odd-rows skip to leave such lines out, or --odd-rows keep to take them as rows."
_TAIL, _LONGEST_FOOTER = 4, 1 << 16  # the last records of a file that may be totals and footers, and their bytes
_QUOTE_ADVICE = "Pass --no-quotes if quotes are plain characters here, or --quotes if this is one record."


class RowChecker(Struct):
    """Checks one file's blocks, in any order and from any thread, and then the file as a whole."""

    name: str
    options: ReadOptions
    dialect: Dialect
    usual_sep: str  # of the file's format
    header: bytes
    shape: RowShape
    units: tuple[int, list[str]] | None  # a first row of units: its line, counted from below the header, and its cells
    _has_prose: bool = False  # whether some quoted line break plainly stands in a text

    def _text(self, data: bytes) -> str:
        return data.decode(self.dialect.encoding or "utf-8", "backslashreplace")

    @property
    def _marks(self) -> str:
        """The separator's characters, for a class in a regular expression."""
        return self.dialect._replace(sep=self.dialect.written).pattern

    def check(self, layout: Layout, found: Found, needs_columns: bool) -> None:
        """Note what is wrong or odd in one block. `needs_columns`: cells will be read, so they must line up."""
        rows = slice(None) if found.rows is None else found.rows
        found.has_blank_row = bool(found.is_empty.any()) and LF in layout.first_bytes[rows]
        keeps_blanks = self.shape.width == 1 or self.options.empty_rows == "keep"
        found.has_lone_cr = keeps_blanks and bool((layout.bytes[layout.offsets[1:] - 1] == CR).any())
        if self.options.quotes is None:
            self._check_quotes(layout, found)
        if self.options.odd_rows != "keep":
            self._find_odd_rows(layout, found)
        filled = np.flatnonzero(~found.is_empty) if found.is_empty.any() else range(len(layout))
        for tail_index in map(int, filled[-_TAIL:]):
            start, stop = layout.offsets[tail_index : tail_index + 2]
            text = bytes(layout.data[start:stop]) if stop - start < _LONGEST_FOOTER else b""
            found.tail.append((tail_index, layout.line_of(tail_index), text))
        if (layout.widths[rows] != self.shape.width).any():
            found.ragged = True
            found.short = found.records[layout.widths[rows] < self.shape.width]
            self._check_glued_header(layout, found)
            if needs_columns and (record := self._first_overlong(layout, found)) is not None:
                found.flag(layout, record, self._overlong(int(layout.widths[record])))

    def _check_glued_header(self, layout: Layout, found: Found) -> None:
        """`cat` of a file without a last line end puts the next file's header at the end of a row."""
        long = np.flatnonzero(layout.widths == 2 * self.shape.width - 1)
        if self.shape.width > 1 and self.header and len(long) and self.options.odd_rows != "keep":
            glued = pc.match_substring(layout_records(layout, long), self.header.rstrip(b"\r\n"))
            for record in long[arrow.to_numpy(glued)][:1].tolist():
                message = "line {} has the header again at its end. Put a line end before it, or pass --odd-rows keep."
                found.flag(layout, record, message)

    def _find_odd_rows(self, layout: Layout, found: Found) -> None:
        suspects = self.shape.suspects(layout, self.header)
        if not len(suspects):
            return
        texts = layout_records(layout, suspects).to_pylist()
        lines = layout.lines.rank(layout.offsets[suspects]).tolist()
        for record, line, cells in zip(suspects.tolist(), lines, fields.cells_of(texts, self.dialect), strict=True):
            if kind := self.shape.why_odd(cells):
                found.odd.append(self._odd(record, line, kind, cells))

    def _odd(self, record: int, line: int, kind: str, cells: list[str]) -> Flaw:
        advice = _ODD_ADVICE + (" If the file has no header, pass --no-header." if cells == self.shape.header else "")
        return Flaw(record, line, f"line {{}} looks like {kind}: {quoted(self.dialect.written.join(cells))}. {advice}")

    def _first_overlong(self, layout: Layout, found: Found) -> int | None:
        """The first record with more than empty fields past the header's."""
        long = np.setdiff1d(np.flatnonzero(layout.widths > self.shape.width), [flaw.record for flaw in found.odd])
        long = long.astype(np.int64)
        extra = layout.fields(np.array([self.shape.width]))[0][long, 0]
        filled = arrow.matches(arrow.gather(layout.data, extra, layout.stops[long]), f'[^ "{self._marks}]')
        return int(long[filled][0]) if filled.any() else None

    def _overlong(self, width: int) -> str:
        return (
            f"line {{}} has {width} fields, but the header has {self.shape.width}, so its columns cannot be told "
            "apart. Quote the cell that holds a separator, or check --sep, --skip-rows and --skip-footer."
        )

    def _check_quotes(self, layout: Layout, found: Found) -> None:
        escaped = np.zeros(0, np.int64) if self.dialect.escape else layout.after_backslash()
        self._check_backslashes(layout, found, escaped)
        message = f"a quote on line {{}} joins lines that look like separate rows. {_QUOTE_ADVICE}"
        for record in layout.misquoted()[:1].tolist():
            found.flag(layout, record, message)
        if self.options.odd_rows == "keep" or (self._has_prose and not self.shape.numeric):
            return
        several, records = layout.joined_lines(self.shape.width)
        for record in records[find(records, escaped) >= 0][:1].tolist():
            found.flag(layout, record, f"{message} {ESCAPE_ADVICE}")
        # Tabs do not turn up in free text by chance, and commas do. So one field of plain prose clears a
        # CSV, apart from lines that also have numbers wherever the rows have.
        tabbed = "\t" in (self.dialect.sep, self.usual_sep)
        if len(records) and not tabbed:
            records = records[~self.shape.is_plain_prose(layout_records(layout, records), self.dialect)]
        texts = layout_records(layout, records).to_pylist() if len(records) else []
        verdicts = [Verdict.ROWS if tabbed else self.shape.judge_lines(self._lines(text)) for text in texts]
        if not tabbed and (several > len(records) or Verdict.PROSE in verdicts):
            self._has_prose = True
        message += " --odd-rows skip leaves it out, and --odd-rows keep also takes it as one row."
        for record, verdict in zip(records.tolist(), verdicts, strict=True):
            if verdict is not Verdict.PROSE and record not in escaped:
                flaws = found.odd if verdict is Verdict.ROWS else found.joined
                flaws.append(Flaw(record, layout.line_of(record), message))

    def _lines(self, record: bytes) -> list[list[str]]:
        """A record's lines, each cut at every separator."""
        lines = (re.split(self.dialect.pattern, self._text(line)) for line in record.splitlines())
        return [[cell.strip('" ' if self.dialect.spaced else '"') for cell in cells] for cells in lines]

    def _check_backslashes(self, layout: Layout, found: Found, records: Ints) -> None:
        """Of these records with a backslash before a quote, flag one that the standard rule cannot read."""
        if not len(records):
            return
        sep, cell = self.dialect.pattern, f'(?: *"(?:[^"]|"")*" *|[^"{self._marks[:4]}]*)'
        sound = arrow.matches(layout_records(layout, records), f"^{cell}(?:{sep}{cell})*[\\r\\n]+$")
        for record in records[~sound][:1].tolist():
            message = f"line {{}} has a backslash before a quote, and is not valid as standard CSV. {ESCAPE_ADVICE}"
            found.flag(layout, record, f"{message} --quotes reads it by the standard rule all the same.")

    def finish(self, found: list[Found], unended: bool) -> None:
        """Add the odd rows that only the whole file shows. `unended`: its last line has no line end."""
        filled = [block for block in found if block.count]
        for block in () if self._has_prose else filled:
            block.odd += block.joined
        if self.units and filled and self.options.odd_rows != "keep":
            self._add_units(found, *self.units)
        if self.shape.width > 1:
            self._add_footers(filled, unended)

    def _add_units(self, found: list[Found], line: int, cells: list[str]) -> None:
        for block in found:
            if len(records := block.records[~block.is_empty[block.records]]):
                block.odd.append(self._odd(int(records[0]), line, "units", cells))
                return
            line -= block.lines

    def _add_footers(self, blocks: list[Found], unended: bool) -> None:
        """Walk up from the last row for as long as the rows are totals or footers."""
        odd = {block: [flaw.record for flaw in block.odd] for block in blocks}
        short_rows = sum(int((find(block.short, np.array(odd[block])) < 0).sum()) for block in blocks)
        tail = [(block, *end) for block in blocks[-_TAIL:] for end in block.tail if block.is_row(end[0])]
        for number, (block, record, line, text) in enumerate(reversed(tail)):
            if record in odd[block]:
                continue
            (cells,) = fields.cells_of([text], self.dialect)
            kind, only_short = self.shape.why_odd(cells, is_last=True), short_rows == 1 and record in block.short
            if only_short and not kind and unended and not number and not self.options.skip_footer:
                raise DataError(
                    f"{self.name} looks cut short: its last line ({quoted(self._text(text).strip())}) lacks fields "
                    "and a line end. Fetch it again, drop that line with --skip-footer 1, or end it to keep it."
                )
            if only_short and not kind and text and len(cells) == 1 and not is_value(cells[0]):
                kind = "a footer"
            if not kind or self.options.odd_rows == "keep":
                return
            block.odd.append(self._odd(record, line, kind, cells))
