"""From byte ranges to cell text."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.formats.base import Chunk
from dataset_split.formats.text.records import LF, Dialect, Layout
from dataset_split.options.parsers import WHITESPACE
from dataset_split.util import arrow, words
from dataset_split.util.integers import Ints, starts_of
from dataset_split.util.normalization import decode_utf8
from dataset_split.util.values import in_quotes

_FEW_COLUMNS = 4  # that are quicker to find one by one than all at once


def columns_of(layout: Layout, columns: Ints, rows: Ints | slice = slice(None)) -> list[Chunk]:
    """The raw fields of these ascending columns."""
    if 1 < len(columns) <= _FEW_COLUMNS:
        return [chunk for column in columns[:, None] for chunk in columns_of(layout, column, rows)]
    starts, stops = (edges[rows] for edges in layout.fields(columns))
    if len(columns) == 1 and len(starts) and (lengths := (stops - starts)[:, 0]).max() <= words.SHORT:
        distinct, places = Chunk.of(words.packed(layout.data, starts[:, 0], lengths))
        return [Chunk(words.unpacked(distinct), places)]
    cells = arrow.gather(layout.data, starts, stops)
    return [Chunk.of(cells.slice(number * len(starts), len(starts))) for number in range(len(columns))]


def cells_of(records: list[bytes], dialect: Dialect) -> list[list[str]]:
    """The trimmed cells of a few whole records, each of which may have its own number of fields."""
    # A lone CR and the LF of the next record must not read as one line end.
    layout = Layout(b"".join(record + b"\n" * (not record.endswith(b"\n")) for record in records), dialect)
    cells = unquote(decode(arrow.gather(layout.data, *layout.every_field()), dialect.encoding)[0], dialect).to_pylist()
    return [list(map(str.strip, cells[first:stop])) for first, stop in pairwise(starts_of(layout.widths).tolist())]


def unquote(text: pa.Array, dialect: Dialect) -> pa.Array:
    """Decoded fields as the values that they spell."""
    if dialect.sep == WHITESPACE:
        text = pc.ascii_trim(text.view(arrow.TEXT), " \t").view(text.type)
    elif dialect.spaced:
        text = pc.ascii_ltrim(text.view(arrow.TEXT), " ").view(text.type)
    raw, escape = text.view(arrow.BYTES), dialect.escape and f"\\x{ord(dialect.escape):02x}"
    # An escape before any other character is kept, as in C:\data or \N.
    escaped = f'{escape}([{escape}"\\r\\n\\x{ord((dialect.written or ",")[0]):02x}])'
    values = pc.replace_substring_regex(raw, escaped, r"\1") if escape else raw
    if not (dialect.quotes and arrow.holds(raw, b'"') and pc.any(is_quoted := pc.starts_with(raw, '"')).as_py()):
        return values.view(text.type)
    quoted = raw.filter(is_quoted)
    inner = pc.binary_slice(quoted, 1, -1)
    if escape or arrow.holds(inner, b'"'):
        character = f'{escape}.|[^"]' if escape else '[^"]'
        found = pc.extract_regex(quoted, f'(?s)^"(?P<inner>(?:{character}|"")*)"?(?P<rest>.*)$')
        inner, rest = found.field("inner"), found.field("rest")
        spelled, meant = (escaped + '|"(")', r"\1\2") if escape else ('""', '"')
        inner = (pc.replace_substring_regex if escape else pc.replace_substring)(inner, spelled, meant)
        # Whatever follows the closing quote is kept as it stands.
        inner = pc.binary_join_element_wise(inner, rest, arrow.scalar(b""))
    return pc.replace_with_mask(values, is_quoted, inner).view(text.type)


def recode(raw: pa.Array, source: str | None, target: str | None = None) -> pa.Array:
    """Bytes in another encoding; None is UTF-8. A byte that the source encoding lacks passes unchanged."""
    if source == target or arrow.is_ascii(raw):
        return raw
    # All the cells are recoded at once, with a line feed after each. The n-th one stays the n-th in any such encoding.
    nothing = arrow.scalar(b"")
    marked = pc.binary_join_element_wise(raw.view(arrow.BYTES).fill_null(nothing), nothing, arrow.scalar(b"\n"))
    text = str(arrow.bytes_of(marked), source or "utf-8", "surrogateescape")
    data = text.encode(target or "utf-8", "backslashreplace" if target else "surrogateescape")
    before, after = (np.flatnonzero(np.frombuffer(each, np.uint8) == LF) for each in (arrow.bytes_of(marked), data))
    stops = after[np.searchsorted(before, arrow.offsets_of(marked)[1:] - 1)]
    return arrow.gather(data, np.append([0], stops[:-1] + 1), stops)


def decode(raw: pa.Array, encoding: str | None) -> tuple[pa.Array, bool]:
    """Text, and whether any bytes had to be escaped to make it so."""
    return decode_utf8(recode(raw, encoding))


def quote(text: pa.Array, sep: str) -> pa.Array:
    """Cells as fields, quoted where they need it."""
    text = text.fill_null(arrow.scalar(""))
    if not arrow.holds(text, f'"\r\n{sep}'.encode()):
        return text
    quoted = in_quotes(pc.replace_substring(text, '"', '""'))
    return pc.if_else(pc.match_substring_regex(text, f'["\\r\\n\\x{ord(sep[0]):02x}]'), quoted, text)
