"""ARFF, the format of Weka and OpenML: a header of attributes, then a row a line, dense or sparse."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.formats.base import MismatchError, Target, Wanted
from dataset_split.formats.text.findings import Found
from dataset_split.formats.text.lines import ParsedSource, layout_records
from dataset_split.formats.text.records import Layout
from dataset_split.formats.text.target import TextTarget
from dataset_split.util import DataError, arrow
from dataset_split.util.integers import Bools, Ints, spans, starts_of

_LONGEST_HEADER = 32 << 20

# The token grammar of Weka's ARFF reader, in syntax that `re` and RE2 share. Any run of commas, spaces and control
# characters separates tokens, and an unquoted % starts a comment. Unlike in Weka, a word may contain a quote (it's).
_SEPARATOR = r"[\x00-\x20,]"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_WORD = r"""[^\x00-\x20,%{}'"][^\x00-\x20,%{}]*"""
_PUNCTUATION = "{}'\""  # A quote is a token of its own only if it is never closed.
_TOKEN = rf"{_SEPARATOR}*(?:({_QUOTED}|{_WORD}|[{_PUNCTUATION}])|%.*|$)"
# The fast path: rows whose tokens are found by splitting at every comma.
_COMMA_FREE_VALUE = rf"""[ \t]*(?:{_WORD}|'[^',\\]*'|"[^",\\]*")[ \t]*"""
_COMMA_SEPARATED_ROW = rf"^{_COMMA_FREE_VALUE}(?:,{_COMMA_FREE_VALUE})*$"
_DELIMITER = "\n"  # Marks boundaries within a line, which cannot contain it.
_ESCAPE = r"\\(?:u001E|[0-3][0-7]{2}|[0-7]{1,2}|.)"
_ESCAPED_CHARACTERS = frozendict(a="\a", b="\b", f="\f", n="\n", r="\r", t="\t", v="\v", u001E="\x1e")
_WEIGHT_TOKEN_COUNT = 3  # "{", the instance weight, "}"


class _ParsedRows(NamedTuple):
    """The values of a batch of rows. The first three fields have one entry per value, the others one per row."""

    tokens: pa.Array
    row_indices: Ints
    attribute_indices: Ints
    value_counts: Ints
    is_sparse: Bools
    is_malformed: Bools  # The row has an unbalanced quote or brace, or an invalid sparse index.


class _ArffTarget(TextTarget, frozen=True):
    attributes: tuple[str, ...] = ()

    def joined(self, other: _ArffTarget) -> Target:
        if self.attributes != other.attributes:
            raise MismatchError("the types or the values of their attributes")
        return self


class ArffSource(ParsedSource):
    """Every part gets the whole header. Comment lines between the rows are skipped, as empty ones are."""

    format = "arff"

    def read_head(self, sample: bytes, hints: Sequence[str]) -> None:
        super().read_head(sample, hints)
        data = re.compile(rb"^[ \t]*@data\b(.*)(\n|\Z)", re.I | re.M)
        if not (match := data.search(sample) or data.search(self.sample(_LONGEST_HEADER))):
            raise DataError(f"{self.file.name} has no line @data, as ARFF does. Check it, or its --format.")
        if _tokenize_line(self.text(match[1])):
            raise DataError(f"{self.file.name} has values on the @data line. Move them to the next line.")
        self._head = match.string[: match.end()]
        self.start, self.first_line = len(self._head), 1 + self._head.count(b"\n")
        self._parse_attributes(self.text(self._head[len(self.bom) :]))

    def _parse_attributes(self, header: str) -> None:
        """Set the columns from the top-level attributes of `header`. A relational attribute is one column."""
        names, sparse_defaults, declarations = [], [], []
        nesting_depth = 0
        for line in header.split("\n"):
            match _tokenize_line(line):
                case [keyword, *_] if keyword.lower() == "@end":
                    nesting_depth = max(nesting_depth - 1, 0)
                case [keyword, name, *type_tokens] if keyword.lower() == "@attribute":
                    declarations.append(" ".join([name, *type_tokens]).lower())
                    if nesting_depth == 0:
                        names.append(name)
                        # A value that a sparse row omits is 0, which for a nominal attribute means its first label.
                        is_nominal = len(type_tokens) > 2 and type_tokens[0] == "{"
                        sparse_defaults.append(type_tokens[1] if is_nominal else "0")
                    if type_tokens and type_tokens[0].lower() == "relational":
                        nesting_depth += 1
        if nesting_depth:
            raise DataError(f"{self.file.name} has no @end line for the relational attribute {names[-1]}. Add it.")
        self._attributes = tuple(declarations)
        self.columns = _decode_tokens(arrow.texts(names)).to_pylist()
        self._zeros = _decode_tokens(arrow.texts(sparse_defaults))

    def target(self, found: list[Found]) -> TextTarget:
        return _ArffTarget(self._head, self.compression, self.wide, self.encoding, self._attributes)

    def empties(self, layout: Layout) -> tuple[Bools, Bools]:
        suspect = (layout.first_bytes <= ord(" ")) | (layout.first_bytes == ord("%")) | (layout.first_bytes == ord(","))
        blank = self.matching(layout, suspect, rf"^{_SEPARATOR}*(%|$)")
        return blank, blank

    def checked_cells(self, layout: Layout, found: Found, wanted: Wanted) -> dict[str, pa.Array]:
        parsed_rows = self._parse_records(layout_records(layout, found.rows))
        if invalid_row := self._find_invalid_row(parsed_rows):
            row_index, problem = invalid_row
            found.flag(layout, int(found.records[row_index]), f"line {{}} {problem}")
        return dict(self._by_column(parsed_rows, wanted.names)) if wanted.names else {}

    def cells(self, rows: pa.RecordBatch, columns: Sequence[str] | None = None) -> list[tuple[str, pa.Array]]:
        return self._by_column(self._parse_records(rows.column(0)), columns)

    def _parse_records(self, records: pa.Array) -> _ParsedRows:
        """Tokenize `records`, and assign each value to its attribute."""
        tokens, token_counts = _tokenize_rows(self.understood(records))
        return _parse_tokens(tokens, token_counts, len(self.columns))

    def _find_invalid_row(self, parsed_rows: _ParsedRows) -> tuple[int, str] | None:
        """Return the index of the first row that does not match the header, and a description of the problem."""
        attribute_count = len(self.columns)
        has_wrong_count = ~parsed_rows.is_sparse & (parsed_rows.value_counts != attribute_count)
        invalid_indices = np.flatnonzero(parsed_rows.is_malformed | has_wrong_count)
        if not len(invalid_indices):
            return None
        row_index = int(invalid_indices[0])
        if not parsed_rows.is_malformed[row_index]:
            problem = (
                f"has {parsed_rows.value_counts[row_index]} values, but the header has {attribute_count} attributes."
            )
        elif parsed_rows.is_sparse[row_index]:
            problem = f"is not a sparse row: expected pairs of an index below {attribute_count} and a value, in braces."
        else:
            problem = "has an unclosed quote or a misplaced brace."
        return row_index, f"{problem} Quote values that contain a space, comma, brace or %, and write ? if missing."

    def _by_column(self, parsed_rows: _ParsedRows, columns: Sequence[str] | None) -> list[tuple[str, pa.Array]]:
        order = np.argsort(parsed_rows.attribute_indices, kind="stable")
        offsets = np.searchsorted(parsed_rows.attribute_indices[order], np.arange(len(self.columns) + 1))
        cells = []
        for column_index, name in enumerate(self.columns):
            if columns is not None and name not in columns:
                continue
            token_indices = order[offsets[column_index] : offsets[column_index + 1]]
            values = _decode_tokens(parsed_rows.tokens.take(arrow.from_numpy(token_indices)))
            values = pa.concat_arrays([values, self._zeros[column_index : column_index + 1]])
            value_indices = np.full(len(parsed_rows.value_counts), len(token_indices))
            value_indices[parsed_rows.row_indices[token_indices]] = np.arange(len(token_indices))
            cells.append((name, values.take(arrow.from_numpy(value_indices))))
        return cells


def _tokenize_line(line: str) -> list[str]:
    """Return the tokens of a header `line`, with their quotes."""
    return [token for token in re.findall(_TOKEN, line) if token]


def _tokenize_rows(lines: pa.Array) -> tuple[pa.Array, Ints]:
    """Return the tokens of all `lines`, with their quotes and possibly with spaces, and each line's token count."""
    lines = pc.ascii_trim_whitespace(lines)
    needs_tokenizer = ~arrow.matches(lines, _COMMA_SEPARATED_ROW)
    if needs_tokenizer.any():
        mask = arrow.from_numpy(needs_tokenizer)
        delimited_lines = pc.replace_substring_regex(lines.filter(mask), _TOKEN, rf"\1{_DELIMITER}")
        delimited_lines = pc.ascii_rtrim(delimited_lines, _DELIMITER)
        lines = pc.replace_with_mask(pc.replace_substring(lines, ",", _DELIMITER), mask, delimited_lines)
        token_lists = pc.split_pattern(lines, _DELIMITER)
    else:
        token_lists = pc.split_pattern(lines, ",")
    return token_lists.flatten(), arrow.to_numpy(pc.list_value_length(token_lists))


def _parse_tokens(tokens: pa.Array, token_counts: Ints, attribute_count: int) -> _ParsedRows:
    """Parse dense rows (`value ...`) and sparse rows (`{index value ...}`), each with an optional `{weight}`."""
    row_count = len(token_counts)
    offsets = starts_of(token_counts)
    starts, stops = offsets[:-1].copy(), offsets[1:].copy()  # Narrowed below to exclude the braces and the weight.
    symbols = arrow.first_bytes(tokens) * (np.diff(arrow.offsets_of(tokens)) == 1)  # 0 for a longer token

    has_weight = (token_counts > _WEIGHT_TOKEN_COUNT) & (symbols[stops - 1] == ord("}"))
    has_weight &= symbols.take(stops - _WEIGHT_TOKEN_COUNT, mode="clip") == ord("{")
    stops -= _WEIGHT_TOKEN_COUNT * has_weight
    is_sparse = symbols[starts] == ord("{")
    is_closed = is_sparse & (symbols[stops - 1] == ord("}"))
    starts += is_sparse
    stops -= is_closed
    is_malformed = is_sparse & (~is_closed | ((stops - starts) % 2 == 1))

    punctuation_indices = np.flatnonzero(np.isin(symbols, list(_PUNCTUATION.encode()), kind="sort"))
    punctuation_rows = np.searchsorted(offsets, punctuation_indices, "right") - 1
    is_misplaced = (starts[punctuation_rows] <= punctuation_indices) & (punctuation_indices < stops[punctuation_rows])
    is_malformed[punctuation_rows[is_misplaced]] = True

    value_counts = (stops - starts) // (1 + is_sparse)
    row_indices = np.repeat(np.arange(row_count), value_counts)
    attribute_indices = spans(np.zeros(row_count, np.int64), value_counts)
    if len(row_indices) < len(tokens):
        is_sparse_value = is_sparse[row_indices]
        token_indices = starts[row_indices] + np.where(is_sparse_value, 2 * attribute_indices + 1, attribute_indices)
        sparse_indices = _parse_sparse_indices(tokens.take(arrow.from_numpy(token_indices[is_sparse_value] - 1)))
        attribute_indices[is_sparse_value] = sparse_indices
        is_out_of_range = (sparse_indices < 0) | (sparse_indices >= attribute_count)
        is_malformed[row_indices[is_sparse_value][is_out_of_range]] = True
        tokens = tokens.take(arrow.from_numpy(token_indices))
    return _ParsedRows(tokens, row_indices, attribute_indices, value_counts, is_sparse, is_malformed)


def _parse_sparse_indices(tokens: pa.Array) -> Ints:
    """Return `tokens` as integers, with -1 for each token that is not an attribute index."""
    is_index = pc.match_substring_regex(tokens, r"^\d{1,9}$")
    return arrow.to_numpy(pc.if_else(is_index, tokens, arrow.scalar("-1")).cast(pa.int64()))


def _decode_tokens(tokens: pa.Array) -> pa.Array:
    """Return `tokens` without their quotes and escapes. An unquoted ? is missing, and becomes an empty string."""
    tokens = pc.ascii_trim_whitespace(tokens)
    tokens = pc.if_else(pc.equal(tokens, arrow.scalar("?")), arrow.scalar(""), tokens)
    is_quoted = pc.or_(pc.starts_with(tokens, "'"), pc.starts_with(tokens, '"'))
    if not pc.any(is_quoted).as_py():
        return tokens
    contents = pc.utf8_slice_codeunits(tokens.filter(is_quoted), 1, -1)
    return pc.replace_with_mask(tokens, is_quoted, _decode_escapes(contents))


def _decode_escapes(contents: pa.Array) -> pa.Array:
    """Replace each backslash escape in the `contents` of quoted tokens with its character."""
    if not arrow.holds(contents, b"\\"):
        return contents
    # Split each value so that every escape is a segment of its own, and is the only kind to start with a backslash.
    delimited_contents = pc.replace_substring_regex(contents, _ESCAPE, rf"{_DELIMITER}\0{_DELIMITER}")
    segment_lists = pc.split_pattern(delimited_contents, _DELIMITER)
    segments = segment_lists.flatten()
    is_escape = pc.starts_with(segments, "\\")
    escapes, inverse_indices = arrow.encoded(segments.filter(is_escape))
    characters = arrow.texts(map(_decode_escape, escapes.to_pylist()))
    segments = pc.replace_with_mask(segments, is_escape, characters.take(arrow.from_numpy(inverse_indices)))
    return pc.binary_join(pa.ListArray.from_arrays(segment_lists.offsets, segments), arrow.scalar(""))


def _decode_escape(escape: str) -> str:
    """Return the character of one `escape`: a named or octal character, or else the one after the backslash."""
    code = escape[1:]
    if re.fullmatch("[0-7]+", code):
        return chr(int(code, 8))
    return _ESCAPED_CHARACTERS.get(code, code)
