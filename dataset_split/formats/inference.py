"""One type for each column of text, chosen from all of it. A column is a number only if no value suffers."""

import json
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.formats.text.jsonl import json_strings
from dataset_split.util import arrow
from dataset_split.util.integers import Ints

# Whole numbers that a float cannot hold stand in for as this type until the column is settled.
_LARGE = pa.uint64()
_SAFE_DIGITS = 15  # that a float always keeps
_BOOLEANS = ("True", "False", "true", "false", "TRUE", "FALSE")
_FAILURES = (pa.ArrowException, ValueError, OverflowError, RecursionError)


def blank_to_null(text: pa.Array, missing: tuple[str, ...]) -> pa.Array:
    """Make empty cells, and those that read as `missing`, null."""
    if not len(text):
        return text
    offsets = arrow.offsets_of(text)
    is_there = offsets[1:] > offsets[:-1]
    if missing or text.null_count:
        is_there &= ~arrow.among(text, missing) & arrow.to_numpy(text.is_valid())
    if is_there.all():
        return text
    buffers = [arrow.from_numpy(is_there).buffers()[1], pa.py_buffer(offsets), text.buffers()[2]]
    return pa.Array.from_buffers(arrow.TEXT, len(text), buffers)


class Kind(NamedTuple):
    """What some cells need. 1.10 beside 1.1 may be another version or month, so decimals are watched."""

    type: pa.DataType
    padded: bool = False  # some number ends in a zero that it does not need
    decimals: frozenset[int] = frozenset()
    nested: bool = False  # some value is a JSON list or object


def kind_of_text(text: pa.Array, for_reading: bool = False) -> Kind:
    """`for_reading` is for a DataFrame, where True is a boolean and 1.10 is a number as pandas has them."""
    text = text.drop_null()
    kind, decimals = _type_of_text(text)
    if for_reading:
        return Kind(pa.bool_() if kind == arrow.TEXT and arrow.among(text, _BOOLEANS).all() else kind)
    if kind != pa.float64() or decimals is None:
        return Kind(kind)
    lasts = np.frombuffer(text.buffers()[2], np.uint8).take(arrow.offsets_of(text)[1:] - 1)
    padded = ((lasts == ord("0")) & (decimals > 1)).any()
    return Kind(kind, bool(padded), frozenset(np.flatnonzero(np.bincount(decimals)).tolist()) - {0})


def _type_of_text(text: pa.Array) -> tuple[pa.DataType, Ints | None]:
    """The type of cells that are not null and, if they have points but no exponent, the decimals of each."""
    if not len(text):
        return pa.null(), None
    octets = np.frombuffer(arrow.bytes_of(text), np.uint8)
    offsets = arrow.offsets_of(text) - arrow.offsets_of(text)[0]
    starts, lengths = offsets[:-1], np.diff(offsets)
    signs = octets.take(starts) == ord("-")
    digits, is_longer = starts + signs, lengths > signs + np.uint8(1)
    first, second = octets.take(digits, mode="clip"), octets.take(digits + 1, mode="clip")
    leading_zero = (first == ord("0")) & is_longer & (second != ord("."))
    if leading_zero.any() or not ((first - ord("0") < 10) | (first == ord("."))).all():
        return arrow.TEXT, None
    if octets.max() > ord("9"):
        return _type_by_parsing(text, False), None
    points = arrow.to_numpy(pc.find_substring(text, ".")) if ord(".") in octets else None
    decimals = None if points is None else (lengths - points - 1) * (points >= 0)
    # Short cells of digits, with at most a sign in front and one point each, are numbers without being parsed.
    allowed = np.count_nonzero(signs) + (0 if points is None else np.count_nonzero(points >= 0))
    has_digits = is_longer | ((first != ord(".")) & ~signs)
    if lengths.max() <= _SAFE_DIGITS and has_digits.all() and np.count_nonzero(octets < ord("0")) == allowed:
        return pa.int64() if points is None else pa.float64(), decimals
    return _type_by_parsing(text, points is None), decimals


def _type_by_parsing(text: pa.Array, is_whole: bool) -> pa.DataType:
    try:
        if is_whole:
            whole = arrow.parsed(text, pa.int64())
            return _LARGE if whole.max() > 2**53 or whole.min() < -(2**53) else pa.int64()
        floats = arrow.parsed(text, pa.float64())
    except pa.ArrowInvalid:
        return arrow.TEXT
    numbers, lengths = np.abs(floats), np.diff(arrow.offsets_of(text))
    doubtful = arrow.from_numpy((lengths > _SAFE_DIGITS) | ~(numbers < 1e300) | ((numbers < 1e-300) & (lengths > 4)))
    text, again = text.filter(doubtful), arrow.from_numpy(floats).filter(doubtful).cast(arrow.TEXT)
    respelled = pc.not_equal(text, again)
    return pa.float64() if all(map(_is_a_float, text.filter(respelled).to_pylist())) else arrow.TEXT


def _is_a_float(text: str) -> bool:
    """Whether a float, printed to as many digits, gives this very number."""
    number = Decimal(text)
    return not text.lstrip("-").isdigit() and Decimal(f"{float(text):.{len(number.as_tuple().digits) - 1}e}") == number


def kind_of_json(raw: pa.Array) -> Kind:
    """The narrowest type that holds all these JSON values unchanged."""
    firsts = arrow.first_bytes(raw)
    is_there = (firsts != 0) & (firsts != ord("n"))
    raw = raw if is_there.all() else raw.filter(arrow.from_numpy(is_there))
    openers = {bytes([byte]) for byte in np.flatnonzero(np.bincount(firsts[is_there]))}
    if openers and openers <= {b"t", b"f"}:
        return Kind(pa.bool_())
    if openers and openers <= {b"[", b"{"}:
        try:
            return Kind(pa.array(_parsed(raw)).type, nested=True)
        except _FAILURES:
            return Kind(arrow.TEXT, nested=True)
    finite = pc.replace_substring(raw, "Infinity", "0.5") if arrow.holds(raw, b"I") else raw
    return Kind(_type_of_text(finite)[0], nested=bool(openers & {b"[", b"{"}))


def _parsed(raw: pa.Array) -> list[object]:
    return list(json.loads(f"[{','.join(raw.fill_null(arrow.scalar('null')).to_pylist())}]"))


def widest(one: Kind, other: Kind) -> Kind:
    """The narrowest type that holds the values of both."""
    kind, decimals = _widest(one.type, other.type), one.decimals | other.decimals
    return Kind(kind, one.padded or other.padded, decimals, one.nested or other.nested)


def _widest(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if one == other or pa.types.is_null(one) or pa.types.is_null(other):
        return other if pa.types.is_null(one) else one
    if pa.int64() in (one, other) and (wider := other if one == pa.int64() else one) in (_LARGE, pa.float64()):
        return wider
    if pa.types.is_nested(one) and pa.types.is_nested(other):
        try:
            return pa.unify_schemas([pa.schema({"": one}), pa.schema({"": other})], promote_options="permissive")[
                0
            ].type
        except pa.ArrowException:
            pass
    return arrow.TEXT


def settled(found: Kind) -> pa.DataType:
    """The type to write, once all of a column has been seen."""
    kind = arrow.TEXT if found.padded and len(found.decimals) > 1 else found.type
    if kind in (pa.null(), arrow.TEXT) or "struct<>" in str(kind):  # Parquet has no empty struct
        return pa.string()
    return pa.int64() if kind == _LARGE else kind


def from_json(raw: pa.Array, kind: pa.DataType) -> pa.Array:
    """JSON text as values of this type."""
    if pa.types.is_nested(kind):
        return pa.array(_parsed(blank_to_null(raw, ())), kind)
    return json_strings(raw).cast(kind)
