"""Reading any text format: records are found once, then carried as bytes."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from dataset_split.formats import streams
from dataset_split.formats.base import HEAD_ROWS, Block, Chunk, Scan, Source, Target, Wanted
from dataset_split.formats.fingerprints import (
    FingerprintColumn,
    FingerprintStore,
    combine_fingerprints,
    fingerprint_ranges,
    fingerprint_values,
)
from dataset_split.formats.text import fields
from dataset_split.formats.text.cutter import MAX_RECORD_BYTES, Cutter, Piece
from dataset_split.formats.text.findings import Found
from dataset_split.formats.text.records import Dialect, Layout
from dataset_split.formats.text.target import TextTarget, bodies, carried
from dataset_split.formats.text.telling import refuse_unfinished, tell_flaws, tell_left_out
from dataset_split.formats.text.trimming import settle_odd_rows, skipped_lines, trim
from dataset_split.options.declarations import ReadOptions
from dataset_split.runtime.parallel import Pace, block_bytes, in_threads
from dataset_split.runtime.storage import File, is_url
from dataset_split.util import DataError, arrow, digests
from dataset_split.util.integers import Bools, Ints, narrow, starts_of
from dataset_split.util.sorting import unique

SAMPLE_BYTES = 1 << 17
_LINES_A_BLOCK = 1 << 18
_SEEK_BYTES = 1 << 14  # take about as long to read as one seek
_MAGIC = (b"PAR1", b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\x89PNG")


def _is_binary(start: bytes) -> bool:
    """A stray NUL in a cell is text. Many control bytes are not."""
    controls = len(start) - len(start.translate(None, bytes([*range(9), *range(14, 27)])))
    return start.startswith(_MAGIC) or (b"\0" in start and controls > max(3, len(start) // 50))


class TextSource(Source):
    """A file of lines. Subclasses say what else a record holds."""

    format = "lines"
    blank_is_row = True

    def __init__(self, file: File, compression: str | None, options: ReadOptions, hints: Sequence[str]) -> None:
        self.file, self.compression, self.options = file, compression, options
        self.columns, self.dialect = ["text"], Dialect()
        self.wide, self.encoding = streams.encodings(file, options.encoding)
        self.seekable = not (compression or self.wide)
        self.picks_rows = self.seekable and not is_url(file.path)
        sample = self.sample(SAMPLE_BYTES)
        if not options.ours and _is_binary(sample[:4096]):
            raise DataError(
                f"{file.name} is binary, not {self.format} text. Decompress it or give it the right extension (.gz), "
                "or name its --format or --encoding."
            )
        self.bom = codecs.BOM_UTF8 if sample.startswith(codecs.BOM_UTF8) else b""
        self.newline = b"\r\n" if re.match(rb"[^\n]*\r\n", sample) else b"\n"
        self.start, self.above = len(self.bom), list[str]()  # where the rows start; the lines left out above
        self.first_line, self._line_bytes = 1, (len(sample) + 1) // (sample.count(b"\n") + 1)
        self.read_head(sample, hints)

    def sample(self, size: int) -> bytes:
        """The first `size` bytes of the text, decompressed."""
        return streams.first_bytes(self.file, size, self.wide)

    def read_head(self, sample: bytes, hints: Sequence[str]) -> None:
        """Set the columns, the dialect and where the rows start, from the top of the file."""
        self.dialect = Dialect(encoding=self.encoding)
        self.skip_lines(self.options.skip_rows or 0, rb"\n")

    def skip_lines(self, count: int, line_end: bytes) -> None:
        """Move the start of the rows past this many lines, and remember them for the manifest."""
        size = SAMPLE_BYTES
        while count:
            sample = self.sample(size)[self.start :]
            *lines, rest = re.split(line_end, sample, maxsplit=count)
            whole = len(sample) + self.start < size
            if whole or (len(lines) == count and rest) or size > MAX_RECORD_BYTES:
                self.above += [self.text(line).rstrip("\r") for line in lines if line.strip()]
                self.start += len(sample) - (len(rest) if len(lines) == count else 0)
                self.first_line += count
                return
            size *= 8

    def text(self, data: bytes) -> str:
        """Bytes of this file as text. Bytes that are not valid are spelled as escapes."""
        return data.decode(self.encoding or "utf-8", "backslashreplace")

    def target(self, found: list[Found]) -> TextTarget:
        """How to write this file's records unchanged."""
        return TextTarget(self.bom, self.compression, self.wide, self.encoding)

    def cutter(self, feed: streams.Feed) -> Cutter:
        """What cuts this file's text into blocks of whole records."""
        return Cutter(feed, self.dialect, self.newline)

    def layout(self, piece: Piece) -> Layout:
        """The records of one such block."""
        return Layout(piece.data, self.dialect, stop=piece.stop, ends=piece.ends)

    def records(self, data: bytes, lengths: Ints) -> pa.Array:
        """Records of these lengths, as the scan saw them, from the bytes that the file has there."""
        if lacking := int(lengths.sum()) - len(data):  # the last line ends may be ours
            if lacking > 2 * len(self.newline):
                raise self.file.changed()
            data += (2 * self.newline)[-lacking:]
        return arrow.sliced(data, starts_of(lengths))

    def empties(self, layout: Layout) -> tuple[Bools, Bools]:
        """Which records hold nothing, and which are blank lines."""
        blank = self.matching(layout, layout.first_bytes <= ord(" "), r"^[ \t\r\n]*$")
        return blank, blank

    @staticmethod
    def matching(layout: Layout, suspect: Bools, pattern: str) -> Bools:
        """Which of the suspect records match a pattern that every record without text matches."""
        matched = suspect.copy()
        if suspect.any() and len(records := np.flatnonzero(suspect & (layout.stops > layout.offsets[:-1]))):
            matched[records] = arrow.matches(layout_records(layout, records), pattern)
        return matched

    def read(self, layout: Layout, found: Found, wanted: Wanted) -> None:
        """Fill in a block's cells and fingerprints, and what is wrong with its records."""
        rows = slice(None) if found.rows is None else found.rows
        starts, stops = layout.offsets[:-1][rows], layout.stops[rows]
        if wanted.columns:
            found.cells = [self.decoded(Chunk.of(arrow.gather(layout.data, starts, stops)), found)]
        for column in wanted.fingerprint_columns:
            found.fingerprints = self.fingerprint_cells(layout.data, starts, stops, column)

    def fingerprint_cells(self, data: memoryview, starts: Ints, stops: Ints, column: FingerprintColumn) -> Ints:
        """Return the fingerprints of the raw cells `data[starts:stops]` of `column`."""
        if not (column.extractor or self.dialect.encoding or self.dialect.escape):
            return fingerprint_ranges(data, starts, stops, column)
        text = fields.decode(arrow.gather(data, starts, stops), self.dialect.encoding)[0]
        return fingerprint_values(fields.unquote(text, self.dialect), column)

    def head(self, columns: Sequence[str]) -> dict[str, pa.Array]:
        try:
            return dict(self.cells(carried(records), columns)) if len(records := self.first_records()) else {}
        except DataError:  # the scan says what is wrong, and where
            return {}

    def first_records(self, size: int = 2 * SAMPLE_BYTES) -> pa.Array:
        """Up to HEAD_ROWS whole records from the top. The scan says what is wrong with them, and where."""
        top = self.sample(self.start + size)[self.start :]
        layouts = map(self.layout, islice(self.cutter(streams.Feed(io.BytesIO(top), size)), 1 + (len(top) < size)))
        filled = (layout_records(layout, np.flatnonzero(~self.empties(layout)[0])) for layout in layouts)
        return pa.concat_arrays([arrow.binaries([]), *filled])[:HEAD_ROWS]

    def decoded(self, chunk: Chunk, found: Found) -> Chunk:
        """Key cells as text. `found` is told if any were not valid."""
        values, escaped = fields.decode(chunk.values, self.dialect.encoding)
        found.escaped_keys |= escaped
        return Chunk(values, chunk.places)

    def understood(self, raw: pa.Array) -> pa.Array:
        """Cells as text. For a conversion, raises DataError if any is not valid, since it would be altered."""
        values, escaped = fields.decode(raw, self.dialect.encoding)
        if escaped and self.options.to:
            advice = "Split the data again, and name its" if self.options.ours else "Name its"
            raise DataError(f"{self.file.name} is not {self.encoding or 'UTF-8'} text. {advice} --encoding.")
        return values

    def cells(self, rows: pa.RecordBatch, columns: Sequence[str] | None = None) -> list[tuple[str, pa.Array]]:
        return [("text", self.understood(bodies(rows.column(0))))]

    def odd_rows(self, found: list[Found], unended: bool) -> None:
        """Settle which records are no rows, now that the whole file is known. `unended`: it lacks a last line end."""

    def review(self, scan: Scan, found: list[Found], columns: Sequence[str]) -> None:
        """Add what only the whole file shows."""

    def finish(self, scan: Scan, cutter: Cutter) -> None:
        """Take what the cutter found below the last record."""

    def _examine(self, layout: Layout, wanted: Wanted) -> Found:
        empty, blank = self.empties(layout)
        found, mode = Found(narrow(np.diff(layout.offsets)), layout.line_count, empty), self.options.empty_rows
        if empty.any():
            skipped = empty if mode == "skip" else blank & (mode is None and not self.blank_is_row)
            found.rows = np.flatnonzero(~skipped) if skipped.any() else None
            if mode is None and (bare := empty & ~blank).any():
                message = "Line {} holds only separators; it is kept as a row of missing cells."
                found.flag(layout, int(bare.argmax()), f"{message} --empty-rows skip drops it.", "empty-rows")
        self.read(layout, found, wanted)
        if wanted.digests:
            found.digests = digests.of_bytes(self.target([]).bodies(layout_records(layout, found.rows)))
        return found

    def scan(self, wanted: Wanted, pace: Pace) -> Scan:
        # Each block has a fixed cost, which long lines and many key columns would pay for few rows.
        size = block_bytes() * min(8, 1 + (self._line_bytes > 256) + len(self.columns) * len(wanted.columns) // 100_000)
        size = min(size, max(self._line_bytes * _LINES_A_BLOCK, 1))  # memory follows a block's lines, too
        store = FingerprintStore()

        def examine(piece: Piece) -> Found:
            pace.advance(0 if self.compression else piece.stop)
            found = self._examine(self.layout(piece), wanted)
            if found.fingerprints is not None:
                found.fingerprints = store.store_array(found.fingerprints)
            return found

        with self.file.open() as raw:
            hashed = streams.Hashed(raw)
            with streams.reading(self.file, self.wide, hashed) as stream:
                streams.skip(stream, self.start, seekable=False)
                cutter = self.cutter(streams.Feed(stream, size, rereads=self.picks_rows and stream is hashed))
                found = in_threads(examine, cutter, pace.threads)
        footer = odd = 0
        if not cutter.unfinished:
            footer = trim(found, self.options)
            self.odd_rows(found, cutter.completed)
            odd = settle_odd_rows(found, self.options)
        positions = self.start + starts_of(np.array([block.lengths.sum() for block in found], np.int64))
        filled = [block for block in found if block.count]
        scan = Scan(
            [block.block(*positions[n : n + 2].tolist()) for n, block in enumerate(found) if block.count],
            {name: [block.cells[n] for block in filled] for n, name in enumerate(wanted.columns)},
            [block.digests for block in found if block.digests is not None],
            hashed.hash,
            self.target(found),
            fingerprints=[block.fingerprints for block in found if block.fingerprints is not None],
            skipped=skipped_lines(found) if self.options.with_ else np.zeros(0, np.int64),
        )
        name, empty = self.file.name, sum(len(block.lengths) - block.count for block in found) - footer - odd
        tell_flaws(name, self.first_line, found, scan.notes)
        refuse_unfinished(name, self.first_line + sum(block.lines for block in found), cutter, self.dialect)
        tell_left_out(name, scan, self.above, empty, odd)
        if any(block.escaped_keys for block in found):
            message = f"Keys in {self.file.name} are not {self.encoding or 'UTF-8'} and are shown escaped."
            scan.notes.warn("not-utf8", f"{message} Name the file's --encoding.")
        self.review(scan, found, wanted.columns)
        self.finish(scan, cutter)
        return scan

    def load(self, blocks: Sequence[Block], target: Target) -> Iterator[pa.RecordBatch]:
        seekable, position = self.seekable, 0
        with streams.reading(self.file, self.wide) as stream:
            for block in chain.from_iterable(block.pieces(block_bytes() // 2) for block in blocks):
                assert block.lengths is not None
                streams.skip(stream, block.position - (0 if seekable else position), seekable)
                records, position = self.records(stream.read(block.size), block.lengths), block.position + block.size
                if block.kept is not None:
                    records = records.take(arrow.from_numpy(block.kept))
                yield carried(records)

    def pick(self, blocks: Sequence[Block], rows: Ints, columns: Sequence[str] | None) -> pa.RecordBatch | None:
        if not self.picks_rows or len(rows) * _SEEK_BYTES > sum(block.size for block in blocks):
            return None
        records, sizes, firsts = [], [], starts_of(np.array([block.rows for block in blocks]))
        with self.file.open() as stream:
            for number in unique(owners := np.searchsorted(firsts, rows, "right") - 1).tolist():
                block, own = blocks[number], rows[owners == number] - firsts[number]
                assert block.lengths is not None
                own = own if block.kept is None else block.kept[own]
                lengths = block.lengths
                starts = starts_of(lengths)[own].tolist() if len(own) > 8 else [int(lengths[:n].sum()) for n in own]
                for start, length in zip(starts, lengths[own].tolist(), strict=True):
                    stream.seek(block.position + start)
                    records.append(stream.read(length))
                    sizes.append(length)
        return carried(self.records(b"".join(records), np.array(sizes, np.int64)))


def layout_records(layout: Layout, records: Ints | None) -> pa.Array:
    """These records, or all, each with its line end."""
    every = arrow.sliced(layout.data, layout.offsets)
    return every if records is None else every.take(arrow.from_numpy(records))


class ParsedSource(TextSource):
    """A text format whose keys are simply some of its cells()."""

    blank_is_row = False

    def checked_cells(self, layout: Layout, found: Found, wanted: Wanted) -> dict[str, pa.Array]:
        """The cells of the wanted and fingerprint columns. `found` is told of what is wrong with the records."""
        return dict(self.cells(carried(layout_records(layout, found.rows)), wanted.names)) if wanted.names else {}

    def read(self, layout: Layout, found: Found, wanted: Wanted) -> None:
        cells = self.checked_cells(layout, found, wanted)
        found.cells = [Chunk.of(cells[name]) for name in wanted.columns]
        if wanted.fingerprint_columns:
            found.fingerprints = combine_fingerprints(
                fingerprint_values(cells[column.name], column) for column in wanted.fingerprint_columns
            )
