"""Cutting a stream of text into blocks of whole records."""

from collections.abc import Iterator
from typing import NamedTuple

from dataset_split.formats.streams import Feed
from dataset_split.formats.text.records import Dialect, Layout
from dataset_split.util.integers import Ints

MAX_RECORD_BYTES = 256 << 20


def _last_line_end(data: bytes, dialect: Dialect, stop: int) -> int:
    end = data.rfind(b"\n", 0, stop) + 1
    # A CR at the very end may be half of a CRLF.
    return max(end, data.rfind(b"\r", end, max(stop - 1, 0)) + 1) if dialect.sep else end


def _last_record_end(data: bytes, stop: int, dialect: Dialect, open_at: int) -> int:
    """`open_at`, unless 0, is the start of a line that is known to lie inside the first record's quotes."""
    if dialect.escape:  # an open record may end in an escape as well as in a quote
        return int(Layout(data, dialect, stop=stop).offsets[-1])
    quote = data.rfind(b'"', open_at, stop) if dialect.quotes else -1
    if quote < 0:
        return 0 if open_at else stop
    # The lines around the last quote usually settle the state, whatever it was before them.
    if start := _last_line_end(data, dialect, max(quote - 4096, 0)):
        ends = {int(Layout(data[start:stop], dialect, state).offsets[-1]) for state in (False, True)}
        if len(ends) == 1 and (end := ends.pop()):
            return start + end
    end = int(Layout(data[open_at:], dialect, open_at > 0, stop - open_at).offsets[-1])
    return end and open_at + end


class Piece(NamedTuple):
    """Text that starts with a record. Slicing it would copy it while holding the GIL."""

    data: bytes
    stop: int  # where its whole records stop
    ends: Ints | None = None  # a bitmap of their last bytes, where a line end does not tell


class Cutter:
    """Cuts a stream into blocks of whole records. A last record without a line end gets `newline`.

    Where a line end does not end a record, a subclass replaces cut().
    """

    def __init__(self, feed: Feed, dialect: Dialect, newline: bytes) -> None:
        self._feed, self._dialect, self._newline = feed, dialect, newline
        self._open_at = 0  # in the text that the last cut left: the end of its whole lines
        self.completed = False  # whether the last line end had to be added
        self.unfinished: str | None = None  # why it stopped short: "quote" or "size"
        self.problem: str | None = None  # any other reason, as the end of a sentence
        self.has_backslash_quote = False  # in the record that it stopped in

    def cut(self, data: bytes, is_last: bool) -> Piece | None:
        """The whole records of text that starts with one. None if nothing more is to be cut."""
        dialect = self._dialect
        if is_last and data and not data.endswith((b"\n", b"\r") if dialect.sep else b"\n"):
            data, self.completed = data + self._newline, True
        stop = len(data) if is_last else _last_line_end(data, dialect, len(data))
        end = _last_record_end(data, stop, dialect, self._open_at) if stop > self._open_at else 0
        self._open_at = stop - end
        if is_last and end < stop:
            self.unfinished, self.has_backslash_quote = "quote", data.find(b'\\"', end) >= 0
        return Piece(data, end)

    def __iter__(self) -> Iterator[Piece]:
        left, is_last = 0, False
        while not is_last:
            # A long record gets ever larger reads, so that it is not searched again and again.
            data = self._feed.read(min(left // 2, MAX_RECORD_BYTES - left))
            is_last = len(data) <= left
            if (piece := self.cut(data, is_last)) is None:
                break
            if piece.stop:
                yield piece
            if (left := len(data) - piece.stop) > MAX_RECORD_BYTES:
                self.unfinished = "size"
                return
            self._feed.put_back(data, len(data) if is_last else piece.stop)
            del data, piece  # or a very long record would be in memory twice during the next read
        while not self.problem and self._feed.read():  # all of the file is hashed
            pass
