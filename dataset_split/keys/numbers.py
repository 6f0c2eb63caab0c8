"""Numbers as people write them: 1.5, 1,5, 79.13%, 1 234,5."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.keys.column import Column
from dataset_split.model.manifest import DecimalMark
from dataset_split.util import NO_NUMBER, arrow
from dataset_split.util.integers import Bools, Floats

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+(\{1}\d*)?$"
_COMMA_THOUSANDS, _POINT_THOUSANDS = _GROUPED.format(",", "."), _GROUPED.format(".", ",")


class ParsedNumbers(NamedTuple):
    """The result of parsing text as numbers."""

    values: Floats  # NaN where the text is not a finite number
    is_ambiguous: Bools  # whether the other decimal mark would give another number
    inferred_mark: DecimalMark | None = None  # None if it was given, or if no value has a comma


def read_numbers(text: pa.Array | pa.ChunkedArray, decimal: str | None) -> ParsedNumbers:
    """Parse `text` with the decimal mark `decimal` ("point" or "comma"), which is inferred if it is None."""
    is_ambiguous = np.zeros(len(text), bool)
    inferred_mark = None
    try:
        if decimal == "comma":
            raise pa.ArrowInvalid
        numbers = arrow.parsed(text, pa.float64())
    except pa.ArrowInvalid:
        text = pc.replace_substring_regex(text, r"[ \x{a0}\x{202f}](\d{3})|\s*%$|^[$€£]", r"\1")
        text = pc.replace_substring(text, "\u2212", "-")
        has_comma = arrow.to_numpy(pc.match_substring(text, ","))
        if decimal is None and has_comma.any():
            inferred_mark = _infer_decimal_mark(text, has_comma)
            if inferred_mark is None:
                is_ambiguous = has_comma
                inferred_mark = "comma"
            decimal = inferred_mark
        if decimal == "comma":
            text = pc.replace_substring(_without(text, ".", _POINT_THOUSANDS), ",", ".")
        elif has_comma.any():
            text = _without(text, ",", _COMMA_THOUSANDS)
        plain = pc.if_else(pc.match_substring_regex(text, _PLAIN), text, arrow.scalar("nan"))
        numbers = arrow.to_numpy(plain.cast(pa.float64()))
    return ParsedNumbers(np.where(np.isfinite(numbers), numbers + 0.0, np.nan), is_ambiguous, inferred_mark)


def _without(text: pa.Array, mark: str, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(text, pattern), pc.replace_substring(text, mark, ""), text)


def _infer_decimal_mark(text: pa.Array, has_comma: Bools) -> DecimalMark | None:
    """Return the decimal mark that some value of `text` proves, or None if every value is valid with either mark."""
    if not arrow.matches(text, _COMMA_THOUSANDS)[has_comma].all():
        return "comma"  # 1,5 or 1.234,5
    if arrow.matches(text, ",.*[,.]").any():
        return "point"  # 1,000,000 or 1,234.5
    has_point = arrow.to_numpy(pc.match_substring(text, "."))
    if not arrow.matches(text, _POINT_THOUSANDS)[has_point].all():
        return "point"  # 2.5
    if arrow.matches(text, r"\..*\.").any():
        return "comma"  # 1.000.000
    return None


def numbers_of(column: Column, decimal: str | None) -> tuple[Floats, Bools, Bools]:
    """For each value: its number or NaN, whether it is neither a number nor missing, and whether it is ambiguous.

    A decimal mark that is inferred from the values is recorded in `column.decimal_mark`.
    """
    kind = column.values.type
    nowhere = np.zeros(len(column.values), bool)
    if (pa.types.is_integer(kind) or kind == pa.float64()) and not column.missing:
        numbers = np.where(arrow.to_numpy(column.values.is_valid()), arrow.to_numpy(column.values), np.nan) + 0.0
        return np.where(np.isinf(numbers), np.nan, numbers), np.isinf(numbers), nowhere
    text = column.text
    absent = arrow.among(text, NO_NUMBER)
    if absent.any():
        text = pc.if_else(arrow.from_numpy(absent), arrow.scalar("nan"), text)
    parsed = read_numbers(text, decimal or column.decimal_mark)
    is_ambiguous = parsed.is_ambiguous & column.rejects_ambiguous_numbers
    if parsed.inferred_mark and not is_ambiguous.any():
        column.decimal_mark = parsed.inferred_mark
    return parsed.values, np.isnan(parsed.values) & ~absent, is_ambiguous


def refuse_ambiguous(column: Column, unsure: Bools) -> None:
    """Raise DataError if any number could be read with either decimal mark."""
    column.refuse(
        unsure,
        "has a comma that may mark decimals or thousands",
        "Pass --decimal point if 1,234 is over a thousand, or --decimal comma if it is under two.",
    )
