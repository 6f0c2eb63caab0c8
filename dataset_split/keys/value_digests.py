"""Digests that are equal for one value however a tool has respelled it: 1.50 and 1.5, True and true."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.formats.base import Chunk
from dataset_split.keys.column import Column, folded
from dataset_split.util import NA_WORDS, arrow, digests, normalization
from dataset_split.util.integers import Bools, Ints, mixed
from dataset_split.util.values import text_of

_MIN_INEXACT_INTEGER = 2**53
_BOOLEANS = ("True", "TRUE", "False", "FALSE")


def value_digests(column: Column) -> Ints:
    """A digest of each row's value, equal for the usual spellings of one value, and 0 for a missing one."""
    return column.spread(np.concatenate(column.each(_digest_text, column.text)))


def column_digests(columns: Sequence[pa.Array], missing: tuple[str, ...]) -> list[Ints]:
    """The value_digests() of each of these arrays. They are read as one, since every call has a fixed cost."""
    chunks = [Chunk.of(column) for column in columns]
    texts = [text_of(chunk.values) for chunk in chunks]
    spelled = [Chunk(text, chunk.places) for text, chunk in zip(texts, chunks, strict=True) if text is not None]
    found = iter(value_digests(Column("", spelled, missing, 1)).reshape(len(spelled), -1) if spelled else ())
    return [
        digests.of_rows([column]) if text is None else next(found) for column, text in zip(columns, texts, strict=True)
    ]


def digest_duplicate_keys(columns: Sequence[Column], digest_column: Callable[[Column], Ints]) -> Ints:
    """Return each row's digest of the --duplicates-by `columns`. It is 0, which matches no row, if all are missing."""
    has_value = [column.spread(~arrow.among(column.text, ("", *NA_WORDS))) for column in columns]
    row_digests: Ints = digests.combined(list(map(digest_column, columns))) * np.logical_or.reduce(has_value)
    return row_digests


def same_json(text: pa.Array) -> pa.Array:
    """Text in which each JSON list or object has one spelling: sorted keys, no escapes and no spaces."""
    nested = pc.or_(pc.starts_with(text, "["), pc.starts_with(text, "{"))
    if not pc.any(nested).as_py():
        return text
    return pc.replace_with_mask(text, nested, arrow.texts(map(_same_json, text.filter(nested).to_pylist())))


def one_spelling(text: pa.Array, case: str | None) -> pa.Array:
    """Keys as --duplicates-by compares them."""
    return folded(same_json(text)) if case == "fold" else same_json(text)


def _same_json(text: str) -> str:
    try:
        return msgspec.json.encode(msgspec.json.decode(text), order="sorted").decode()
    except msgspec.MsgspecError, RecursionError:
        return text


def _digest_text(text: pa.Array) -> Ints:
    """Return the value digest of each of the normalized cells `text`. formats/fingerprints.py must agree with it."""
    value_digests = np.zeros(len(text), np.uint64)

    def select(mask: Bools) -> pa.Array:
        return text.filter(arrow.from_numpy(mask))

    is_date = normalization.has_date_separators(text)
    is_date[is_date] = arrow.matches(select(is_date), normalization.DATE_PATTERN)
    # A date has fixed widths, so removing its trailing zeros cannot make two dates equal.
    dates = pc.replace_substring(pc.replace_substring(normalization.convert_to_utc(select(is_date)), "T", " "), ":", "")
    value_digests[is_date] = digests.of_bytes(pc.ascii_rtrim(dates, "0. Z"))

    second_bytes = normalization.get_byte_at(text, 1)
    is_code = (arrow.first_bytes(text) == ord("0")) & (second_bytes - ord("0") < 10)  # 007 is not 7
    is_number, numbers = normalization.parse_numbers(text, ~is_date & ~is_code)
    is_exact = np.isfinite(numbers)
    if (is_large := np.abs(numbers) >= _MIN_INEXACT_INTEGER).any():  # A float cannot tell long ids apart.
        is_exact[is_large] &= arrow.matches(select(is_number).filter(arrow.from_numpy(is_large)), r"[.eE]")
    is_number[is_number] = is_exact
    value_digests[is_number] = mixed(numbers[is_exact].view(np.uint64), np.zeros(1, np.uint64))

    is_word = ~(is_date | is_number)
    words = select(is_word)
    words = pc.if_else(pc.is_in(words, value_set=arrow.texts(_BOOLEANS)), pc.ascii_lower(words), words)
    is_nested = arrow.from_numpy(normalization.is_nested_text(words))
    # Without quotes and spaces, a list that Python printed equals the JSON one.
    bare_values = pc.replace_substring_regex(same_json(words.filter(is_nested)), r"""["']|([,:\[{])\s+""", r"\1")
    words = pc.replace_with_mask(words, is_nested, bare_values)
    value_digests[is_word] = digests.of_bytes(words) * ~arrow.among(words, ("", *NA_WORDS))
    return value_digests
