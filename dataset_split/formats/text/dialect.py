"""All the guessing about a delimited file: its separator, and which line is its header.

It reads a sample from the top. Where the sample does not settle a question, the answer is an error.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, pairwise
from operator import not_
from typing import NamedTuple

import numpy as np

from dataset_split.formats.text.fields import cells_of
from dataset_split.formats.text.records import Dialect, Layout
from dataset_split.options.declarations import ReadOptions
from dataset_split.options.parsers import WHITESPACE
from dataset_split.util import NO_NUMBER, DataError, loose, quoted

_SEPARATORS = ",;\t|"
_RECORDS, _CELLS = 200, 20_000  # looked at
# A number, a date or a time.
_VALUE = re.compile(r"[-+($<>]?\.?\d[\d.,:/ TZ+-]*(?:[eE][-+]?\d+)?[%)]?|[-+]?[iI]nf(?:inity)?")
_PLAIN_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|NA|\?")
_MISSING = {word.lower() for word in NO_NUMBER}


class Record(NamedTuple):
    """One record at the top of a file: its bytes' range, its line and its trimmed cells."""

    start: int
    stop: int
    line: int
    cells: list[str]
    set_off: bool  # by an empty line above it

    @property
    def filled(self) -> int:
        """How many cells are not empty."""
        return len(self.cells) - self.cells.count("")

    @property
    def is_comment(self) -> bool:
        """Whether it starts with #."""
        return self.cells[0].startswith("#")


class Head(NamedTuple):
    """The column names, and where the table starts."""

    columns: list[str]
    first: Record  # the header or, without one, the first row


def is_value(cell: str) -> bool:
    """Whether a cell holds a number, a date or a time."""
    return bool(_VALUE.fullmatch(cell))


def mostly_values(cells: list[str], share: float) -> bool:
    """Whether there are cells, and at least this share of them hold a number, a date or a time."""
    return bool(cells) and len(list(filter(_VALUE.fullmatch, cells))) >= share * len(cells)


def is_missing(cell: str) -> bool:
    """Whether a cell is empty or has a word for "no value"."""
    return cell.lower() in _MISSING


def present(cells: Sequence[str]) -> list[str]:
    """The cells that are not missing. It is much quicker than a call of is_missing() for each."""
    return list(compress(cells, map(not_, map(_MISSING.__contains__, map(str.lower, cells)))))


def detect_dialect(
    sample: bytes, default: str, options: ReadOptions, encoding: str | None, hints: Sequence[str] = ()
) -> Dialect:
    """The separator that gives the most records one and the same number of fields."""
    lines = re.sub(rb'"[^"]*"', b"x", sample[: 1 << 14]).splitlines()[:20]

    def dialect(sep: str) -> Dialect:
        mark = sep.encode()
        counts = [(line.count(mark), line.count(mark + b" ")) for line in lines if mark in line]
        spaced = sep == WHITESPACE or (sep != " " and 2 * sum(n == followed for n, followed in counts) > len(counts))
        return Dialect(sep, options.quotes is not False, spaced, options.escape, encoding)

    # Commas that all stand between digits are decimal marks, if another separator fits as well.
    decimal = not any(re.search(rb"(?<!\d),|,(?!\d)", line) for line in lines[1:-1] or lines[1:])

    def fit(candidate: Dialect) -> tuple[int, bool, bool, int]:
        layout = Layout(sample, candidate)
        widths = layout.widths[layout.stops > layout.offsets[:-1]][:_RECORDS].tolist()
        width, agreeing = next(iter(Counter(width for width in widths if width > 1).most_common(1)), (1, 0))
        # A few cells that happen to hold a separator do not make a table of a one-column file.
        agreeing *= widths[:1] == [width] or 2 * agreeing > len(widths)
        return agreeing, bool(agreeing and decimal and candidate.sep != ","), candidate.sep == default, width

    if options.sep:
        return dialect(options.sep)
    usual = [dialect(sep) for sep in _SEPARATORS if sep == default or sep.encode() in sample]
    fitting, best = max(((fit(each), each) for each in usual), key=lambda pair: pair[0])
    is_one_name = lines and loose(lines[0].decode(errors="replace")) in map(loose, hints)
    if fitting[0] < len(lines) - 1 + (len(lines) < 20) and not is_one_name:
        return next(map(dialect, _rare_separators(lines[: len(lines) - (len(sample) > 1 << 14)])), best)
    if best.sep == "|" and "::" in _rare_separators(lines[:-1]):  # 1::Heat::Action|Crime
        return dialect("::")
    is_aligned = best.sep == "\t" != default and all(re.search(rb"\d  +\S.*\t", line) for line in lines[1:-1])
    if is_aligned and WHITESPACE in _rare_separators(lines[:-1]):  # with one tab among them
        return dialect(WHITESPACE)
    return best


def _rare_separators(lines: list[bytes]) -> Iterator[str]:
    """Those of :: and whitespace that cut every line into the same columns, some of which hold numbers."""
    lines = [line.strip() for line in lines if line.strip() and not line.startswith(b"#")]
    for sep, mark in (("::", b"::"), (WHITESPACE, None)):
        rows = [line.split(mark) for line in lines]
        if len(rows) > 1 and len(set(map(len, rows))) == 1 and len(rows[0]) > 1:
            numeric = [all(map(_PLAIN_NUMBER.fullmatch, column)) for column in zip(*rows[1:], strict=True)]
            # One column of dates or addresses also has words and numbers, with one space between them.
            has_header = not any(map(_PLAIN_NUMBER.fullmatch, rows[0]))
            is_aligned = any(b"  " in line for line in lines)
            if any(numeric) and (mark or has_header or is_aligned or all(numeric) or sum(numeric) > 2):
                yield sep


def is_evidently_table(top: bytes, whole: bool, options: ReadOptions) -> bool:
    """Whether every record at the top of a file has the same two or more fields, and they are not bits of sentences."""
    top += b"\n" * whole
    dialect = detect_dialect(top, ",", options, None)
    rows = [record.cells for record in records_of(Layout(top, dialect)) if not record.is_comment]
    is_prose = dialect.spaced and dialect.sep != WHITESPACE and not any(map(is_value, rows[-1] if rows else ()))
    return len(rows) > 2 and len(set(map(len, rows))) == 1 and len(rows[0]) > 1 and not is_prose


def records_of(layout: Layout) -> list[Record]:
    """The first records that are not blank, as trimmed cells."""
    numbers = np.flatnonzero(layout.stops > layout.offsets[:-1])[: 2 * _RECORDS]
    numbers = numbers[: max(np.searchsorted(np.cumsum(layout.widths[numbers]), _CELLS) + 1, 9)]
    starts, stops = layout.offsets[numbers].tolist(), layout.offsets[numbers + 1].tolist()
    texts = [bytes(layout.data[start:stop]) for start, stop in zip(starts, stops, strict=True)]
    lines, records, filled_until = layout.lines.rank(layout.offsets[numbers]).tolist(), [], 0
    for text, start, line, cells in zip(texts, starts, lines, cells_of(texts, layout.dialect), strict=True):
        if text.strip(b" \r\n" if layout.dialect.sep == "\t" else b" \t\r\n"):
            records.append(Record(start, start + len(text), line, cells, set_off=start > filled_until))
        if any(cells):
            filled_until = start + len(text)
    return records[:_RECORDS]


class _Evidence:
    """What the lower part of the sample says that a row looks like."""

    def __init__(self, records: list[Record], hints: Sequence[str]) -> None:
        self.records = records
        self.hints = {loose(hint) for hint in hints if not is_value(hint)}
        body = [record for record in records[len(records) // 2 :] if record.filled] or records
        self.width = Counter(len(record.cells) for record in body).most_common(1)[0][0]
        rows = [record.cells for record in body if len(record.cells) == self.width]
        columns = list(map(present, zip(*rows, strict=True)))
        self.used = sum(map(bool, columns))
        self.numeric = [n for n, cells in enumerate(columns) if mostly_values(cells, 0.8)]

    def over_numbers(self, record: Record) -> list[bool]:
        cells = [record.cells[number] for number in self.numeric if number < len(record.cells)]
        return [is_value(cell) for cell in cells if not is_missing(cell)]

    def is_named(self, record: Record) -> bool:
        return bool(self.hints & set(map(loose, _names(record))))

    def is_words(self, record: Record) -> bool:
        """Whether it has words where the rows have numbers."""
        return not all(self.over_numbers(record))

    def is_all_words(self, record: Record) -> bool:
        return self.is_words(record) and not any(self.over_numbers(record))

    def is_data(self, record: Record) -> bool:
        cells = record.cells[record.cells[0] == "" :]
        counts_up = cells == [str(number) for number in range(len(cells))]  # as pandas names columns
        if self.is_named(record) or (counts_up and len(cells) > 2):
            return False
        if self._is_row(record) or self.is_words(record):
            return self._is_row(record)
        below = [other.cells for other in self.records if other.start > record.start and other.cells != record.cells]
        recurs = (cell and cell in row[n : n + 1] for row in below for n, cell in enumerate(record.cells))
        again = sum(other.cells == record.cells for other in self.records)  # a header comes once for each file
        return bool(self.over_numbers(record)) or any(recurs) or 2 * again > len(self.records) + 1

    def _is_row(self, record: Record) -> bool:
        """Whether, in a file that has no known separator, it has numbers just where the other lines have."""
        if self.width > 1:
            return False
        pieces = [other._replace(cells=re.split(r"\s+|::|[;|~^]", other.cells[0])) for other in self.records]
        inner, own = _Evidence(pieces, ()), pieces[self.records.index(record)]
        numbers = inner.over_numbers(own)
        return len(own.cells) == inner.width > 1 and inner.width + len(numbers) > 3 and bool(numbers) and all(numbers)

    def is_full(self, record: Record) -> bool:
        """Whether it is as wide as the table. A trailing separator, or a nameless index, may be missing."""
        wide = len(record.cells) >= min(self.width, max(self.used, 2))
        return wide and (2 * record.filled > self.used or (len(record.cells) > 1 and all(record.cells[1:])))


def _names(record: Record) -> list[str]:
    first, *others = record.cells
    return [first[1:].strip() if first.startswith("# ") else first, *others]


def find_head(records: list[Record], options: ReadOptions, hints: Sequence[str], first_line: int) -> Head:
    """Find the header or, without one, the first row. Raises DataError where the top of the file is ambiguous."""
    evidence, stated = _Evidence(records, hints), options.skip_rows is not None
    if options.header is False:
        first = records[0] if stated else _first_row(evidence)
        width = options.width or max(len(first.cells), evidence.width)
        return Head([str(number + 1) for number in range(width)], first)
    first = records[0] if stated else _header(evidence, first_line)
    if options.header is None and len(records) > 1 and evidence.is_data(first):
        raise DataError(
            f"line {first_line + first.line} looks like data, not a header: {quoted(','.join(first.cells))}. "
            "It would be copied into every part. Pass --no-header, --header if it does name the columns, "
            "or --skip-rows if it is a title."
        )
    return Head(_names(first), first)


def _first_row(evidence: _Evidence) -> Record:
    """Without a header to mark where the rows start, only what is plainly no row is left out."""
    records = evidence.records
    for record, following in pairwise(records):
        narrow = len(record.cells) != evidence.width
        comment = record.is_comment and (narrow or (record.cells[0].startswith("# ") and evidence.is_words(record)))
        title = narrow and following.set_off and not evidence.over_numbers(record)
        if not (comment or title):
            return record
    return records[-1]


def _header(evidence: _Evidence, first_line: int) -> Record:
    """The first record that is no title, export detail or comment."""
    records = [record for record in evidence.records if record.filled] or evidence.records
    number = next((n for n, record in enumerate(records) if evidence.is_full(record) and not record.is_comment), None)
    if number is None:
        return next((record for record in records if not record.is_comment), records[0])
    above, candidate = records[:number], records[number]
    if evidence.is_named(candidate):
        return candidate
    if named := [record for record in above if evidence.is_named(record) and len(record.cells) >= evidence.width - 1]:
        return named[-1]
    if lower := _below_wide_titles(evidence, records[number : number + 24], first_line):
        return lower
    if not above or evidence.is_words(candidate):
        return candidate
    comments = [record for record in above if record.is_comment and len(record.cells) == evidence.width]
    headers, is_data = [record for record in comments if not evidence.is_data(record)], evidence.is_data(candidate)
    if headers and (headers[-1] is above[-1] or evidence.is_data(above[-1])) and (headers[-1].filled > 1 or is_data):
        return headers[-1]
    if is_data:
        worded = [record for record in above if not evidence.is_data(record) and not record.is_comment]
        if worded and len(worded[-1].cells) >= evidence.width - 1 and (evidence.width > 2 or len(above) == 1):
            return worded[-1]
        return candidate
    if all(record.is_comment for record in above) or candidate.set_off:
        return candidate
    raise _title_or_header(above[0], candidate, first_line)


def _below_wide_titles(evidence: _Evidence, records: list[Record], first_line: int) -> Record | None:
    """The header, where export details (Source,ERP) are about as wide as the table under them."""
    for record in records[1:12]:
        if evidence.is_named(record) and (evidence.is_all_words(record) or not evidence.numeric):
            return record
    set_off = [number for number, record in enumerate(records) if number and record.set_off]
    if len(set_off) != 1 or not evidence.is_all_words(lower := records[set_off[0]]):
        return None
    upper = records[: set_off[0]]
    if not evidence.is_full(lower) or lower.cells == upper[0].cells:  # a footer, or the header again
        return None
    if max(record.filled for record in upper) < lower.filled or (upper[1:] and all(map(evidence.is_words, upper))):
        return lower
    raise _title_or_header(upper[0], lower, first_line)


def _title_or_header(upper: Record, lower: Record, first_line: int) -> DataError:
    skip = first_line + lower.line - 1
    return DataError(
        f"line {first_line + upper.line} ({quoted(','.join(upper.cells))}) may be a title or the header. "
        f"Pass --skip-rows {skip} if the header is line {skip + 1}, or --skip-rows 0 (and --sep, for one column)."
    )
