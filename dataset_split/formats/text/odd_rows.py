"""Lines of a delimited file that are no rows: the header again, comments, units, totals and footers.

The top of the file shows what a row looks like. A line that could well be such a row is never odd.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum

import numpy as np
import pyarrow as pa
from msgspec import Struct

from dataset_split.formats.text.dialect import is_missing, is_value, mostly_values, present
from dataset_split.formats.text.records import QUOTE, Dialect, Layout
from dataset_split.util import arrow
from dataset_split.util.integers import Bools, Ints

_TOTALS = re.compile(r"\W*(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal|合計|合计|总计|итого)\W*", re.I)
_SHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_UNIT = re.compile(
    r"[\[(].*[\])]|\w+/\w+|[%$€£]|°\w?|[kcmµn]?[gmsl][23]?|kw?h|h|min|lbs?|ft|usd|eur|(second|minute|hour|day|year)s",
    re.I,
)
_NO_VALUE = re.compile(r"\\N|\W|n\.?[adr]\.?|nil|unk(nown)?|missing|tbd|.*\d\d.*|\W\d", re.I)  # or an odd one, as €5
_BOM = "\ufeff"
_LONGEST_WORD = 24


class Verdict(Enum):
    """What the lines of a record with quoted line breaks look like."""

    PROSE = "prose"
    MAYBE_ROWS = "as wide as rows"
    ROWS = "as wide as rows, with numbers where rows have them"


class RowShape(Struct, frozen=True):
    """What the rows at the top of a file have in common."""

    width: int
    header: list[str] | None
    numeric: list[int]  # the columns of numbers
    classes: dict[int, set[str]]  # the columns of few values, and those values
    has_totals: bool  # whether "total" is an ordinary value
    has_hashes: bool  # whether rows start with #
    sums: dict[int, float] | None  # of the columns of numbers, where the top is the whole file

    @classmethod
    def of(cls, width: int, header: list[str] | None, top: Sequence[list[str]], whole: bool) -> RowShape:
        """Learn from the cells of the first rows, some of which may be odd."""
        full = [cells for cells in top if len(cells) >= width and cells != header]
        totals, hashes = sum(map(_is_totals, full)), sum(cells[0].startswith("#") for cells in full)
        plain = [cells for cells in full[len(full) > 3 :] if not _starts_totals(cells)]  # the first may hold units
        plain = [cells for cells in plain if not cells[0].startswith("#")] or plain
        numeric, classes = [], {}
        for number, column in enumerate(zip(*plain, strict=False)):
            if mostly_values(present(column), 0.95):
                numeric.append(number)
            elif 10 * len(set(column)) <= len(column):
                classes[number] = set(column)
        if width == 1 and 2 * len({cells[0] for cells in full}) <= len(full):
            classes[0] = {cells[0] for cells in full}
        named = [number for number in numeric if number < width]  # not every row has the columns past the header's
        sums = _sums([cells for cells in full if not _is_totals(cells)], named) if whole else None
        return cls(width, header, numeric, classes, totals > 2 and 0 not in numeric, 4 * hashes > len(full) + 4, sums)

    def _words_for_numbers(self, cells: list[str]) -> list[bool]:
        """For each filled cell in a column of numbers, whether it is a word."""
        filled = [cells[n] for n in self.numeric if n < len(cells) and not is_missing(cells[n])]
        return [not is_value(cell) and not _SHEET_ERROR.fullmatch(cell) for cell in filled]

    def is_usual(self, cells: list[str]) -> bool:
        """Whether a line is as wide as a row, is not empty, and has no word where rows have numbers."""
        return len(cells) == self.width and any(cells) and not any(self._words_for_numbers(cells))

    def suspects(self, layout: Layout, header: bytes) -> Ints:
        """The few records that why_odd() must look at. `header` is the header's own text."""
        starts, first = layout.offsets[:-1], layout.first_bytes
        if layout.has_quotes:
            first = np.where(first == QUOTE, layout.bytes.take(starts + 1, mode="clip"), first)
        bare = header.translate(None, b'" \r\n')
        rows = np.flatnonzero((first > ord("9")) | (first == ord("#")) | (first == bare[:1].ljust(1)[0]))
        first, widths, lengths = first[rows], layout.widths[rows], layout.stops[rows] - starts[rows]
        found = (first == ord("#")) & ((widths != self.width) | (not self.has_hashes and bool(self.numeric)))
        records = arrow.sliced(layout.data, layout.offsets)
        if 0 in self.numeric and len(words := np.flatnonzero(first > ord("9"))):
            totals = records.take(arrow.from_numpy(rows[words]))
            found[words] = (widths[words] == 1) | arrow.matches(totals, r'(?i)^"?(grand|sub|tot|sum|ges|[^ -~])')
        # The header may come again with other quotes, or after a byte order mark.
        near = np.flatnonzero((lengths >= len(bare)) & (lengths <= len(header) + 3 * self.width + 3))
        if bare and len(near := near[(first[near] == bare[0]) | (first[near] == 0xEF)]):
            pattern = r"^(?:\xef\xbb\xbf)?" + "".join(f'[" ]*\\x{byte:02x}' for byte in bare[:200])
            found[near] |= arrow.matches(records.take(arrow.from_numpy(rows[near])), pattern)
        suspects: Ints = rows[found]
        return suspects

    def why_odd(self, cells: list[str], is_last: bool = False) -> str | None:
        """What a line looks like, if not like a row. `is_last`: only odd lines stand below it."""
        words = self._words_for_numbers(cells)
        is_header = [cells[0].removeprefix(_BOM).strip('" '), *cells[1:]] == self.header
        if is_header and (self.width > 1 or any(words) or self.classes):
            return "the header again"
        if cells[0].startswith("#") and not _SHEET_ERROR.fullmatch(cells[0]):
            misfit = len(cells) != self.width and (self.width > 1 or bool(self.numeric))
            spaced = cells[0].startswith("# ")
            worded = bool(words) and all(words)
            if misfit or worded + spaced + (0 in self.numeric) >= 2:  # any two of these signs
                return "a comment"
        if self.width > 1 and 0 in self.numeric and _starts_totals(cells):
            return "totals"
        if self.width > 1 and is_last and _is_totals(cells) and not self.has_totals:
            word, *others = filter(None, cells)
            # In small letters it may as well be an entry in a list of words.
            if all(is_missing(cell) or re.search(r"\d", cell) for cell in others) and (
                not word.islower() or self._adds_up(cells)
            ):
                return "totals"
        if len(cells) == 1 < self.width and 0 in self.numeric and any(words):
            return "a note"
        return None

    def is_units(self, cells: list[str], below: Sequence[list[str]]) -> bool:
        """Whether the first row has words in all the columns of numbers, and nothing that later rows have."""
        words = self._words_for_numbers(cells)
        recurs = any(cell and cell in row[n : n + 1] for row in below for n, cell in enumerate(cells))
        short = all(len(cell) <= _LONGEST_WORD for cell in cells)
        # One odd word, such as "unsure" for a label, is as likely a value.
        own = [cells[n] for n in self.numeric if n < len(cells) and not is_missing(cells[n])]
        evident = (len(own) > 1 or sum(map(bool, cells)) == 1 < len(cells)) and not any(map(_NO_VALUE.fullmatch, own))
        evident = evident or any(map(_UNIT.fullmatch, own))
        return len(below) > 2 and bool(words) and all(words) and short and evident and not recurs

    def is_plain_prose(self, records: pa.Array, dialect: Dialect) -> Bools:
        """Whether a line of each record has two words in the first column of numbers: a quick judge_lines()."""
        if not self.numeric or len(dialect.written) != 1 or not dialect.written.strip() or self.numeric[0] > 100:
            return np.zeros(len(records), bool)
        sep = dialect.pattern
        cell = f"[^{sep}\\r\\n]*"
        return arrow.matches(records, f"\\n(?:{cell}{sep}){{{self.numeric[0]}}}{cell}[a-z] [a-z]")

    def judge_lines(self, lines: list[list[str]]) -> Verdict:
        """Whether the lines of one record, each cut at every separator, would fit as rows of their own."""
        words = list(map(self._words_for_numbers, lines))
        unknown = sum(
            any(cells[n] not in known for n, known in self.classes.items() if n < len(cells)) for cells in lines
        )
        is_sentence = any(cell.startswith(" ") for cells in lines for cell in cells[1:])  # as in "London, UK"
        if self.width == 1 or is_sentence or any(map(any, words)) or unknown >= len(lines) - 1:
            return Verdict.PROSE
        return Verdict.ROWS if all(words) else Verdict.MAYBE_ROWS

    def _adds_up(self, cells: list[str]) -> bool:
        """Whether a row holds the sum of some column, or the file is too long to tell."""
        with suppress(ValueError, IndexError):
            return self.sums is None or any(math.isclose(float(cells[n]), total) for n, total in self.sums.items())
        return True


def _sums(rows: list[list[str]], columns: list[int]) -> dict[int, float] | None:
    with suppress(ValueError):
        return {n: sum(float(cells[n]) for cells in rows if not is_missing(cells[n])) for n in columns}
    return None


def _starts_totals(cells: list[str]) -> bool:
    """Also for "Total sales", which only in a column of numbers cannot be a name."""
    return _is_totals(cells) or _is_totals(cells[0].split())


def _is_totals(cells: list[str]) -> bool:
    return bool(_TOTALS.fullmatch(next(filter(None, cells), "")))
