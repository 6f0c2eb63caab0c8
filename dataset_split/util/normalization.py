"""Normalization of cell text, shared by keys, value digests and fingerprints."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.util import arrow
from dataset_split.util.integers import Bools, Floats, Ints

DATE_PATTERN = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?$"
_UTC_OFFSET_PATTERN = r"^[\d-]{10}[T ][\d:.]+[-+][\d:]+$"
_NUMBER_PATTERN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# NFC changes no code point below U+0300, whose first UTF-8 byte is this one.
_FIRST_COMBINING_BYTE = 0xCC


def decode_utf8(raw: pa.Array) -> tuple[pa.Array, bool]:
    """Return the binary array `raw` as text, and whether any invalid byte had to be written as an escape."""
    if raw.type == arrow.BYTES and arrow.is_ascii(raw):
        return raw.view(arrow.TEXT), False
    try:
        return raw.cast(arrow.TEXT), False
    except pa.ArrowInvalid:
        return arrow.texts((cell or b"").decode(errors="backslashreplace") for cell in raw.to_pylist()), True


def normalize_text(text: pa.Array) -> pa.Array:
    """Return `text`, which has no nulls, in Unicode NFC and without surrounding whitespace."""
    data = arrow.bytes_of(text)
    if not data:
        return text
    octets = np.frombuffer(data, np.uint8)
    max_byte = octets.max()
    if max_byte < 128:
        offsets = arrow.offsets_of(text) - arrow.offsets_of(text)[0]
        edge_bytes = octets.take(np.append(offsets[:-1], offsets[1:] - 1), mode="clip")
        return pc.utf8_trim_whitespace(text) if edge_bytes.min() <= ord(" ") else text
    # Python's normalization has a quick check, which makes it many times as fast as Arrow's.
    if max_byte >= _FIRST_COMBINING_BYTE and not unicodedata.is_normalized("NFC", str(data, "utf-8")):
        text = arrow.texts(unicodedata.normalize("NFC", cell) for cell in text.to_pylist())
    return pc.utf8_trim_whitespace(text)


def get_byte_at(text: pa.Array, position: int) -> Ints:
    """Return the byte at `position` of each value, counted from its end if negative; 0 where the value is too short."""
    offsets = arrow.offsets_of(text) - arrow.offsets_of(text)[0] if len(text) else np.zeros(1, np.int64)
    octets = np.frombuffer(arrow.bytes_of(text) or b"\0", np.uint8)
    lengths = np.diff(offsets)
    if position < 0:
        values: Ints = octets.take(offsets[1:] + position, mode="clip") * (lengths >= -position)
    else:
        values = octets.take(offsets[:-1] + position, mode="clip") * (lengths > position)
    return values


def is_nested_text(text: pa.Array) -> Bools:
    """Return whether each value starts as a JSON array or object does."""
    first_bytes = arrow.first_bytes(text)
    is_nested: Bools = (first_bytes == ord("[")) | (first_bytes == ord("{"))
    return is_nested


def has_date_separators(text: pa.Array) -> Bools:
    """Return whether each value has the two hyphens of an ISO 8601 date. It is a quick test, and no proof."""
    has_separators: Bools = get_byte_at(text, 4) == ord("-")
    if has_separators.any():
        has_separators &= get_byte_at(text, 7) == ord("-")
    return has_separators


def parse_numbers(text: pa.Array, candidate_mask: Bools) -> tuple[Bools, Floats]:
    """Return which values of `text` are decimal numbers, and those numbers. Only `candidate_mask` is considered."""
    first_bytes = arrow.first_bytes(text)
    is_number = candidate_mask & ((first_bytes - ord("0") < 10) | np.isin(first_bytes, list(b"+-.")))
    candidates = text if is_number.all() else text.filter(arrow.from_numpy(is_number))
    numbers = try_parse_finite_numbers(candidates)
    if numbers is None:
        matches = arrow.matches(candidates, _NUMBER_PATTERN)
        is_number[is_number] = matches
        numbers = arrow.to_numpy(candidates.filter(arrow.from_numpy(matches)).cast(pa.float64())) + 0.0
    return is_number, numbers


def try_parse_finite_numbers(text: pa.Array, step: int = 1) -> Floats | None:
    """Return `text[::step]` as floats, with -0.0 as 0.0, or None unless every value is a finite decimal number."""
    try:
        numbers: Floats = arrow.parsed(text, pa.float64())[::step] + 0.0
    except pa.ArrowInvalid:
        return None
    return numbers if np.isfinite(numbers).all() else None


def convert_to_utc(text: pa.Array) -> pa.Array:
    """Return `text` with each ISO 8601 time that has a UTC offset rewritten in UTC."""
    has_offset = arrow.matches(text, _UTC_OFFSET_PATTERN)
    if not has_offset.any():
        return text
    mask = arrow.from_numpy(has_offset)
    return pc.replace_with_mask(text, mask, _cast_to_utc(text.filter(mask)))


def _cast_to_utc(times: pa.Array) -> pa.Array:
    """Rewrite `times` in UTC. An invalid time is left unchanged, and bisection keeps it from affecting the others."""
    try:
        return times.cast(pa.timestamp("ns", "UTC")).cast(arrow.TEXT)
    except pa.ArrowInvalid:
        if len(times) == 1:
            return times
        middle = len(times) // 2
        return pa.concat_arrays([_cast_to_utc(times[:middle]), _cast_to_utc(times[middle:])])
