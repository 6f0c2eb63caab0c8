"""Finding records and fields in delimited text, as Python's csv module would, but on bitmaps.

Each kind of byte that matters becomes one bit per byte, in 64-bit words. Counting the separators
in a record is then two look-ups, and only the fields that are wanted are ever located.
"""

import codecs
import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from dataset_split.formats.text import bitmaps
from dataset_split.formats.text.bitmaps import ONE, Marks, after, before, bits_of, positions_of, running_parity
from dataset_split.options.parsers import WHITESPACE
from dataset_split.util.integers import Bools, Ints, spans, starts_of
from dataset_split.util.sorting import unique

LF, CR, QUOTE, SPACE = b'\n\r" '
_NEAR_END = 8  # fields this near either end of a record are found by stepping from there


class Dialect(NamedTuple):
    """How records and fields are marked in some text."""

    sep: str | None = None  # None where a record is a line, which only LF ends
    quotes: bool = False
    spaced: bool = False  # spaces may stand between a separator and an opening quote
    escape: str | None = None  # makes the next character plain text
    encoding: str | None = None  # of the bytes, if not UTF-8

    @property
    def written(self) -> str:
        """The separator as it is written."""
        return " " if self.sep == WHITESPACE else self.sep or ""

    @property
    def pattern(self) -> str:
        """A regular expression for the separator."""
        return r"[ \t]+" if self.sep == WHITESPACE else "".join(f"\\x{ord(mark):02x}" for mark in self.written)


@cache
def _first_bytes(encoding: str, marks: str) -> Bools | None:
    """Which bytes start a two-byte character, in an encoding where one may end in any of these marks."""
    pairs = (bytes([byte]) + mark.encode() for byte in range(128, 256) for mark in marks)
    if not any(len(text := pair.decode(encoding, "replace")) == 1 and text != "\ufffd" for pair in pairs):
        return None
    decoder = codecs.getincrementaldecoder(encoding)
    return np.array([not decoder("replace").decode(bytes([byte])) for byte in range(256)])


class Layout:
    """The records of some text that starts at the start of a line.

    Record i is data[offsets[i]:offsets[i + 1]], line end included. Text after the last offset is an
    unfinished record.
    """

    def __init__(
        self, text: bytes, dialect: Dialect, inside: bool = False, stop: int | None = None, ends: Ints | None = None
    ) -> None:
        self.data, self.dialect = memoryview(text)[:stop], dialect
        self.bytes = np.frombuffer(self.data, np.uint8)
        self._has_cr = text.find(b"\r", 0, stop) >= 0
        breaks = line_ends = bits_of(self.bytes, LF)
        if dialect.sep and self._has_cr:
            returns = bits_of(self.bytes, CR)
            breaks, line_ends = breaks | returns, breaks | (returns & ~before(breaks))
        self._seps = _separators(self.bytes, dialect.sep, breaks) if dialect.sep else np.zeros_like(breaks)
        self._line_ends, self._ends = line_ends, line_ends if ends is None else ends
        self._all_seps = self._seps  # quoted ones too
        self._quotes: tuple[Ints, Ints] | None = None
        self._text = text
        if (plain := self._plain_bytes()) is not None:
            self._ends, self._seps, breaks = line_ends & ~plain, self._seps & ~plain, breaks & ~plain
        self.has_quotes = self.contains(b'"')
        if dialect.quotes and (inside or self.has_quotes):
            quotes = bits_of(self.bytes, QUOTE)
            outside = ~self._quoted(quotes if plain is None else quotes & ~plain, self._seps | breaks, inside)
            self._ends, self._seps = self._ends & outside, self._seps & outside
        self.offsets = np.concatenate([[0], positions_of(self._ends) + 1])

    def contains(self, byte: bytes) -> bool:
        """Whether this byte stands anywhere in the text."""
        return self._text.find(byte, 0, len(self.data)) >= 0

    def _plain_bytes(self) -> Ints | None:
        """Bytes that mark nothing, whatever they are: escaped ones, and second halves of characters."""
        dialect, halves = self.dialect, None
        marks = dialect.written + (dialect.escape or "")
        openers = _first_bytes(dialect.encoding, marks) if dialect.encoding else None
        if openers is not None:
            halves = bitmaps.taken_by(bits_of(openers.take(self.bytes).view(np.uint8), 1))
            halves &= ~(self._line_ends | bits_of(self.bytes, QUOTE))  # no character ends in these
        if not dialect.escape:
            return halves
        escapes = bits_of(self.bytes, ord(dialect.escape))
        return bitmaps.taken_by(escapes) if halves is None else bitmaps.taken_by(escapes & ~halves) | halves

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def _quoted(self, quotes: Ints, delimiters: Ints, inside: bool) -> Ints:
        """The bytes inside quoted fields."""
        starts = after(delimiters)
        starts[0] |= ONE
        if self.dialect.spaced:
            # A field also starts after its leading spaces. Each round carries the starts twice as far.
            run = bits_of(self.bytes, SPACE)
            for step in (1, 2, 4, 8, 16, 32):
                starts |= after(starts & run, step)
                run &= before(run, step)
        toggles, state = quotes, running_parity(quotes, inside)
        # An opening quote must start a field, or be the second of a doubled pair. Any other is plain text.
        if (quotes & state & ~(starts | after(quotes))).any():
            toggles = _without_strays(quotes, starts, inside)
            state = running_parity(toggles, inside)
        # The quotes that open or close a field, and the closing ones that stand in the middle of a field.
        self._quotes = toggles, toggles & ~state & ~before(delimiters | quotes)
        return state

    @cached_property
    def marks(self) -> Marks:
        """The separators and record ends."""
        return Marks(self._seps | self._ends)

    @cached_property
    def _first_marks(self) -> Ints:
        return self.marks.rank(self.offsets)

    @cached_property
    def widths(self) -> Ints:
        """The number of fields in each record."""
        return np.diff(self._first_marks)

    @cached_property
    def first_bytes(self) -> Ints:
        """The first byte of each record."""
        return self.bytes.take(self.offsets[:-1])

    @cached_property
    def stops(self) -> Ints:
        """Where each record ends, short of its line end."""
        stops: Ints = self.offsets[1:] - 1
        if self._has_cr:
            pair = (self.bytes[stops] == LF) & (self.bytes[stops - 1] == CR)
            stops -= pair & (stops > self.offsets[:-1])
        return stops

    @cached_property
    def lines(self) -> Marks:
        """The line ends, quoted ones too."""
        return Marks(self._line_ends)

    @cached_property
    def line_count(self) -> int:
        """The number of lines, which quoted line breaks make larger than that of records."""
        return len(self) if self._ends is self._line_ends else int(np.bitwise_count(self._line_ends).sum())

    @property
    def unfinished(self) -> bool:
        """Whether text is left after the last whole record."""
        return int(self.offsets[-1]) < len(self.data)

    def line_of(self, record: int) -> int:
        """The line on which a record starts, counted from 0."""
        if self._ends is self._line_ends:
            return int(record)
        return int(self.lines.rank(self.offsets[record : record + 1])[0])

    @cached_property
    def _width(self) -> int:
        """The number of fields, where all records have the same; else 0."""
        return int(self.widths[0]) if len(self) and self.widths.min() == self.widths.max() else 0

    @cached_property
    def _walks(self) -> list[tuple[Iterator[Ints], list[Ints]]]:
        """From the start of the records and from their end: a walk over the separators, and its steps so far."""
        on = self.marks.walk_on(self.offsets[:-1], self._first_marks[:-1])
        return [(on, []), (self.marks.walk_back(self.offsets[1:] - 1, self._first_marks[1:] - 1), [])]

    def _separator(self, column: int) -> Ints:
        """Where the separator after this column stands, in records of one width."""
        back = self._width - 2 - column
        if (distance := min(column, back)) >= _NEAR_END:
            return self.marks.select(self._first_marks[:-1] + column)
        walk, steps = self._walks[back <= column]
        steps += islice(walk, max(0, distance + 1 - len(steps)))
        return steps[distance]

    def field(self, column: int) -> tuple[Ints, Ints]:
        """The starts and stops of one column. A field that a record lacks is empty."""
        if column >= self._width:
            starts, stops = self._fields(np.array([column]))
            return starts[:, 0], stops[:, 0]
        starts = self._separator(column - 1) + 1 if column else self.offsets[:-1]
        return starts, self.before_separators(self._separator(column)) if column < self._width - 1 else self.stops

    def fields(self, columns: Ints) -> tuple[Ints, Ints]:
        """Starts and stops, records by columns. A field that a record lacks is empty."""
        if len(columns) > max(1, self._width // 4) and columns.max() < self._width:
            starts, stops = (edges.reshape(len(self), -1) for edges in self.every_field())
            is_all = np.array_equal(columns, np.arange(self._width))
            return (starts, stops) if is_all else (starts[:, columns], stops[:, columns])
        if len(columns) != 1:
            return self._fields(columns)
        starts, stops = self.field(int(columns[0]))
        return starts[:, None], stops[:, None]

    def every_field(self) -> tuple[Ints, Ints]:
        """The starts and stops of all the fields, record after record."""
        marks = positions_of(self.marks.bits)[: self._first_marks[-1]]
        starts, stops = np.zeros_like(marks), self.before_separators(marks)
        previous_marks = marks[:-1]
        later_starts = starts[1:]
        np.add(previous_marks, 1, out=later_starts)
        stops[self._first_marks[1:] - 1] = self.stops
        return starts, stops

    def _fields(self, columns: Ints) -> tuple[Ints, Ints]:
        first, last, stops = self._first_marks[:-1, None], self.widths[:, None] - 1, self.stops[:, None]
        begin, end = np.empty((2, len(self), len(columns)), np.int64)
        begin[:], end[:] = self.offsets[:-1, None], stops
        if len(self) and columns.max(initial=0) > 0:
            begin = np.where(columns > 0, self.marks.select(first + np.minimum(columns - 1, last).clip(0)) + 1, begin)
        if len(self) and columns.size and columns.min() < last.max():
            end = self.marks.select(first + np.minimum(columns, last))
            end = end if len(self.dialect.written) == 1 else np.where(columns < last, self.before_separators(end), end)
        return np.minimum(begin, stops), np.minimum(end, stops)

    def before_separators(self, marks: Ints) -> Ints:
        """Where fields stop, given the last byte of the separator after each."""
        return marks - lead if (lead := len(self.dialect.written) - 1) else marks

    def misquoted(self) -> Ints:
        """Records with a quoted line break whose closing quote stands in the middle of a field."""
        if self._quotes is None or not self._quotes[1].any():
            return np.zeros(0, np.int64)
        toggles, early = Marks(self._quotes[0]), positions_of(self._quotes[1])
        early = early[self.bytes.take(early + 1, mode="clip") != SPACE] if self.dialect.spaced else early
        opened = toggles.select((toggles.rank(early) - 1).clip(0))
        return np.searchsorted(self.offsets, early[self.lines.rank(early) > self.lines.rank(opened)], "right") - 1

    def after_backslash(self) -> Ints:
        """Records in which a quote that follows a backslash closes a quoted field, or is half of a doubled one."""
        if self._quotes is None or not self.contains(b"\\"):
            return np.zeros(0, np.int64)
        inside = running_parity(self._quotes[0], False)
        quotes = bits_of(self.bytes, QUOTE) & after(bits_of(self.bytes, ord("\\")) & inside)
        records = unique(np.searchsorted(self.offsets, positions_of(quotes), "right") - 1)
        return records[records < len(self)]

    def joined_lines(self, width: int) -> tuple[int, Ints]:
        """How many records have several lines, and those among them in which every line has `width` fields."""
        if self.line_count == len(self) or not self.dialect.sep:
            return 0, np.zeros(0, np.int64)
        first_lines, seps = self.lines.rank(self.offsets), Marks(self._all_seps)
        counts = np.diff(first_lines)
        records = np.flatnonzero((counts > 1) & (np.diff(seps.rank(self.offsets)) == counts * (width - 1)))
        ends = self.lines.select(spans(first_lines[records], counts[records]))
        # The n-th line of such a record ends after n times a row's separators.
        preceding_counts = seps.rank(self.offsets[records]).repeat(counts[records])
        seen = seps.rank(ends) - preceding_counts
        wrong = starts_of(seen != spans(np.ones(len(records), np.int64), counts[records]) * (width - 1))
        return int((counts > 1).sum()), records[np.diff(wrong[starts_of(counts[records])]) == 0]


def _without_strays(quotes: Ints, starts: Ints, inside: bool) -> Ints:
    """The quotes that open and close fields, where some stand in unquoted fields (5" nail).

    A run of quotes of even length changes nothing. One of odd length flips the state at the start of
    a field; anywhere else it leaves the state outside, whether as a closing quote or as a character.
    """
    first, last = positions_of(quotes & ~after(quotes)), positions_of(quotes & ~before(quotes))
    odd = (last - first) & 1 == 0
    last, flips = last[odd], bitmaps.is_set(starts, first[odd])
    flipped = np.cumsum(flips) + inside
    state = (flipped - np.maximum.accumulate(np.where(flips, 0, flipped))) & 1
    return bitmaps.bits_at(last[np.diff(state, prepend=int(inside)) != 0], 64 * len(quotes) - 1)


def _separators(octets: Ints, sep: str, breaks: Ints) -> Ints:
    """The last byte of each separator."""
    if sep == WHITESPACE:  # only a run of blanks between two fields
        blanks = bits_of(octets, SPACE) | bits_of(octets, ord("\t"))
        filled = ~(blanks | breaks)
        firsts, lasts = positions_of(blanks & ~after(blanks)), positions_of(blanks & ~before(blanks))
        between = bitmaps.is_set(after(filled), firsts) & bitmaps.is_set(filled, lasts + 1)
        return bitmaps.bits_at(lasts[between], len(octets))
    bits = {mark: bits_of(octets, ord(mark)) for mark in set(sep)}
    found = bits[sep[0]]
    for mark in sep[1:]:
        found = after(found) & bits[mark]
    if any((found & after(found, step)).any() for step in range(1, len(sep))):  # ::: holds one, not two
        matches = re.finditer(re.escape(sep.encode()), octets.data)
        return bitmaps.bits_at(np.fromiter(map(re.Match.end, matches), np.int64) - 1, len(octets))
    return found
