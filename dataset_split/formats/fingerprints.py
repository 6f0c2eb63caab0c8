"""Fingerprints: a cheap 64-bit number for each row, which selects the candidates of the duplicate search.

Values with equal value digests always have equal fingerprints, in any spelling. The converse does not hold, since
candidates are compared in full. A fingerprint covers a few columns, and only the ends of a long text. It is never
stored.
"""

import threading
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.formats.content import Extractor, extract_content
from dataset_split.util import NA_WORDS, arrow, digests, normalization
from dataset_split.util.integers import Bools, Ints, mixed, starts_of
from dataset_split.util.values import text_of
from dataset_split.util.words import LOW_BYTES, words_at

# Of a long cell, only _RAW_END_BYTES at each end are normalized. If _LONG_TEXT_BYTES remain, each end still has well
# over _HASHED_END_BYTES, which are then those of the whole normalized cell. Otherwise the whole cell is normalized.
_RAW_END_BYTES = 48
_LONG_TEXT_BYTES = 76
_HASHED_END_BYTES = 16

_MAX_DATE_BYTES = 40
# For the three 8-byte words of "2024-01-31T12:30:45", the low four bits of each digit.
_DATE_DIGIT_MASKS = np.frombuffer(bytes(15 * (character == "d") for character in "dddd-dd-ddTdd:dd:dd....."), "<u8")
_ASCII_LOWERCASE_BITS = np.uint64(0x2020202020202020)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# The JSON reader returns an infinity either as a number that overflows or as one of these words.
_NULL_FINGERPRINT_WORDS = ("", *NA_WORDS, "Infinity", "-Infinity")

# A weight for each letter that occurs in no JSON escape and no number, and 0 for any other byte.
_LETTER_WEIGHTS = np.zeros(256, np.uint32)
_LETTER_WEIGHTS[list(b"ghijklmopqsvwxyzGHIJKLMNOPQRSTUVWXYZ")] = mixed(
    np.arange(36, dtype=np.uint64), np.zeros(1, np.uint64)
)
_LETTER_SLICE_BYTES = 1 << 18
_SLAB_LENGTH = 5 << 20  # Only the pages that are written to take memory.


class FingerprintColumn(NamedTuple):
    """A column to fingerprint, and how its values are compared."""

    name: str
    missing_values: tuple[str, ...] = ()
    extractor: Extractor | None = None
    as_text: bool = False  # Set where the files differ in the column's type.


class FingerprintStore:
    """Storage for one file's fingerprints, in large slabs. Freed small arrays would not return to the system."""

    def __init__(self) -> None:
        self._free_slab = np.empty(0, np.uint64)
        self._stored_count = 0
        self._lock = threading.Lock()

    def store_array(self, fingerprints: Ints) -> Ints:
        """Return `fingerprints`, or a copy of them within a slab."""
        with self._lock:
            self._stored_count += len(fingerprints)
            if self._stored_count < _SLAB_LENGTH // 32:  # A slab for each of many small files would waste memory.
                return fingerprints
            if len(self._free_slab) < len(fingerprints):
                self._free_slab = np.empty(max(_SLAB_LENGTH, len(fingerprints)), np.uint64)
            stored = self._free_slab[: len(fingerprints)]
            self._free_slab = self._free_slab[len(fingerprints) :]
        stored[:] = fingerprints
        return stored


def combine_fingerprints(columns: Iterable[Ints]) -> Ints:
    """Return one fingerprint per row from those of one or more `columns`, the first of which is overwritten."""
    remaining_columns = iter(columns)
    combined = next(remaining_columns)
    for column in remaining_columns:
        _mix_in_place(combined, column)
    return combined


def _mix_in_place(state: Ints, values: Ints) -> None:
    state *= _MULTIPLIER
    state ^= state >> np.uint64(29)  # A product alone would never move high bits down.
    state += values


def fingerprint_values(values: pa.Array, column: FingerprintColumn) -> Ints:
    """Return the fingerprint of each of the `values` of `column`, which is 0 for a missing one."""
    if isinstance(values, pa.DictionaryArray) and 0 < len(values.dictionary) < len(values):
        fingerprints = fingerprint_values(values.dictionary, column).take(arrow.to_numpy(values.indices), mode="clip")
        return _clear_nulls(fingerprints, values.indices)

    values = extract_content(values, column.extractor)
    if values.type != arrow.TEXT and not column.as_text:
        typed_fingerprints = _fingerprint_typed_values(values, column.missing_values)
        if typed_fingerprints is not None:
            return _clear_nulls(typed_fingerprints, values)
    text = values if values.type == arrow.TEXT else text_of(values)
    if text is None or not len(text):
        return digests.of_rows([values])
    offsets = arrow.offsets_of(text) - arrow.offsets_of(text)[0]
    fingerprints = _fingerprint_text(text.view(arrow.BYTES), arrow.bytes_of(text), offsets[:-1], offsets[1:], column)
    return _clear_nulls(fingerprints, text)


def fingerprint_ranges(data: memoryview, starts: Ints, stops: Ints, column: FingerprintColumn) -> Ints:
    """Return the fingerprints of the UTF-8 cells `data[starts:stops]`, which may be quoted as in CSV.

    `column` must have no extractor. The result equals that of `fingerprint_values` on the parsed cells.
    """
    return _fingerprint_text(None, data, starts, stops, column)


def _clear_nulls(fingerprints: Ints, values: pa.Array) -> Ints:
    if values.null_count:
        fingerprints *= arrow.to_numpy(values.is_valid())
    return fingerprints


def _fingerprint_typed_values(values: pa.Array, missing_values: tuple[str, ...]) -> Ints | None:
    """Return the fingerprints of `values` without converting them to text, or None if their type does not allow it."""
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        numbers = arrow.to_numpy(values)
        with np.errstate(invalid="ignore", over="ignore"):  # The slot of a null may hold any bits.
            floats = np.add(numbers, 0.0, dtype=np.float64)
            is_missing = np.isnan(floats)
            if missing_values:
                words = arrow.texts(missing_values)
                sentinels = normalization.parse_numbers(words, np.ones(len(words), bool))[1]
                is_missing |= np.isin(numbers, sentinels.astype(numbers.dtype))
        floats[is_missing] = 0
        return floats.view(np.uint64)
    if missing_values:
        return None
    if _is_vector_type(values.type):
        return _fingerprint_vectors(values)
    return None if pa.types.is_nested(values.type) else digests.of_rows([values])


def _is_vector_type(data_type: pa.DataType) -> bool:
    if not arrow.is_list(data_type):
        return False
    return bool(pa.types.is_integer(data_type.value_type) or pa.types.is_floating(data_type.value_type))


def _fingerprint_vectors(values: pa.Array) -> Ints:
    """Hash each list of numbers as one run of bytes, which is much faster than a digest for each number."""
    items = values.flatten()
    numbers = arrow.to_numpy(items)
    if items.null_count or not np.isfinite([numbers.min(initial=0), numbers.max(initial=0)]).all():
        numbers = np.where(arrow.to_numpy(items.is_valid()) & np.isfinite(numbers), numbers, 0)  # All are JSON null.
    lengths = arrow.get_list_lengths(values)
    return digests.of_bytes(arrow.sliced(numbers, starts_of(lengths) * numbers.itemsize))


def _fingerprint_text(
    cells: pa.Array | None, data: memoryview, starts: Ints, stops: Ints, column: FingerprintColumn
) -> Ints:
    """Return the fingerprints of `data[starts:stops]`. `cells` is the same as a binary array, if one exists."""
    if not column.missing_values:
        text, step = (arrow.view_ranges(data, starts, stops), 2) if cells is None else (cells.view(arrow.TEXT), 1)
        numbers = normalization.try_parse_finite_numbers(text, step)
        if numbers is not None:
            return numbers.view(np.uint64)

    is_long = stops - starts > 2 * _RAW_END_BYTES
    if not is_long.any():
        cells = arrow.gather(data, starts, stops) if cells is None else cells
        return _fingerprint_normalized_text(_normalize_cells(cells), column)

    text = _normalize_cells(_gather_cell_ends(data, starts, stops, is_long))
    needs_full_cell = (np.diff(arrow.offsets_of(text)) < _LONG_TEXT_BYTES) | normalization.is_nested_text(text)
    needs_full_cell |= any(len(word.encode()) >= _LONG_TEXT_BYTES for word in column.missing_values)
    may_be_number = arrow.first_bytes(text) <= ord("9")
    needs_full_cell[may_be_number] |= arrow.matches(text.filter(arrow.from_numpy(may_be_number)), r"^[-+\d.eE]+$")
    needs_full_cell &= is_long
    if needs_full_cell.any():
        full_cells = _normalize_cells(arrow.gather(data, starts[needs_full_cell], stops[needs_full_cell]))
        text = pc.replace_with_mask(text, arrow.from_numpy(needs_full_cell), full_cells)
    return _fingerprint_normalized_text(text, column)


def _gather_cell_ends(data: memoryview, starts: Ints, stops: Ints, is_long: Bools) -> pa.Array:
    """Return the cells `data[starts:stops]`, without the middle of those marked by `is_long`."""
    octets = np.frombuffer(data, np.uint8)
    prefix_stops = np.where(is_long, starts + _RAW_END_BYTES, stops)
    suffix_starts = np.where(is_long, stops - _RAW_END_BYTES, stops)
    for _ in range(3):  # A UTF-8 character has up to three continuation bytes.
        prefix_stops -= is_long & (octets.take(prefix_stops, mode="clip") >> 6 == 0b10)
        suffix_starts += is_long & (octets.take(suffix_starts, mode="clip") >> 6 == 0b10)
    end_starts = np.column_stack([starts, suffix_starts]).ravel()
    end_stops = np.column_stack([prefix_stops, stops]).ravel()
    ends = arrow.gather(data, end_starts, end_stops)
    return arrow.sliced(arrow.bytes_of(ends), arrow.offsets_of(ends)[::2])


def _normalize_cells(cells: pa.Array) -> pa.Array:
    """Decode and normalize binary `cells`. All double quotes are removed, so that CSV quoting needs no parsing."""
    if cells.null_count:
        cells = cells.fill_null(arrow.scalar(b""))
    if arrow.holds(cells, b'"'):
        cells = pc.replace_substring(cells, '"', "")
    return normalization.normalize_text(normalization.decode_utf8(cells)[0])


def _fingerprint_normalized_text(text: pa.Array, column: FingerprintColumn) -> Ints:
    """Fingerprint each value of `text` as a missing value, a date, a number, nested JSON or plain text."""
    fingerprints = np.zeros(len(text), np.uint64)
    lengths = np.diff(arrow.offsets_of(text))
    null_words = [*_NULL_FINGERPRINT_WORDS, *(word.replace('"', "").strip() for word in column.missing_values)]
    is_pending = np.ones(len(text), bool)
    if lengths.min(initial=0) <= max(len(word.encode()) for word in null_words):
        is_pending = ~arrow.among(text, null_words)

    is_date = is_pending & normalization.has_date_separators(text) & (lengths <= _MAX_DATE_BYTES)
    is_number, numbers = normalization.parse_numbers(text, is_pending & ~is_date)
    fingerprints[is_number] = np.where(np.isfinite(numbers), numbers, 0).view(np.uint64)
    is_date[is_date] = arrow.first_bytes(text)[is_date] - ord("0") < 10
    is_nested = is_pending & normalization.is_nested_text(text)
    is_plain = is_pending & ~(is_date | is_number | is_nested)
    for mask, fingerprint in ((is_date, _fingerprint_dates), (is_nested, _sum_letters), (is_plain, hash_text_ends)):
        if mask.any():
            fingerprints[mask] = fingerprint(text if mask.all() else text.filter(arrow.from_numpy(mask)))
    return fingerprints


def hash_text_ends(text: pa.Array) -> Ints:
    """Hash each value of `text`, ignoring ASCII case. Of a value of _LONG_TEXT_BYTES or more, only its ends count."""
    hashes = np.zeros(len(text), np.uint64)
    if not len(text):
        return hashes
    data = arrow.bytes_of(text)
    offsets = arrow.offsets_of(text) - arrow.offsets_of(text)[0]
    lengths = np.diff(offsets)
    hashed_lengths = np.where(lengths >= _LONG_TEXT_BYTES, 2 * _HASHED_END_BYTES, lengths)
    for position in range(0, hashed_lengths.max(), 8):
        rows = np.flatnonzero(hashed_lengths > position) if hashed_lengths.min() <= position else slice(None)
        word_starts = offsets[:-1][rows] + position
        if position >= _HASHED_END_BYTES:
            word_starts += (lengths - hashed_lengths)[rows]
        words = words_at(data, word_starts) | _ASCII_LOWERCASE_BITS
        state = hashes[rows]
        _mix_in_place(state, words & LOW_BYTES.take(hashed_lengths[rows] - position, mode="clip"))
        hashes[rows] = state
    return hashes


def _fingerprint_dates(text: pa.Array) -> Ints:
    """Hash the digits of ISO 8601 times in UTC, down to seconds. An omitted field counts as zero."""
    if any(np.isin(normalization.get_byte_at(text, position), list(b"+-")).any() for position in (-6, -5, -3)):
        text = normalization.convert_to_utc(text)
    data = arrow.bytes_of(text)
    offsets = arrow.offsets_of(text) - arrow.offsets_of(text)[0]
    lengths = np.diff(offsets)
    words = (
        words_at(data, offsets[:-1] + np.minimum(8 * index, lengths))
        & LOW_BYTES.take(lengths - 8 * index, mode="clip")
        & digit_mask
        for index, digit_mask in enumerate(_DATE_DIGIT_MASKS)
    )
    return combine_fingerprints(words)


def _sum_letters(text: pa.Array) -> Ints:
    """Fingerprint JSON arrays and objects by the sum of their letters, which the order of keys does not change."""
    data = arrow.bytes_of(text)
    offsets = arrow.offsets_of(text) - arrow.offsets_of(text)[0]
    octets = np.frombuffer(data, np.uint8)
    sums = np.zeros(len(text), np.uint32)
    for start in range(0, len(octets), _LETTER_SLICE_BYTES):
        chunk = octets[start : start + _LETTER_SLICE_BYTES]
        weights = _LETTER_WEIGHTS.take(chunk)
        # An escape such as \u0067 counts as the letter that it encodes.
        backslash_indices = np.flatnonzero(chunk == ord("\\"))
        words = words_at(data, start + backslash_indices).view(np.uint8).reshape(-1, 8)
        is_escape = words.view("<u4")[:, 0] == int.from_bytes(rb"\u00", "little")
        high_digits, low_digits = ((words[is_escape, 4:6] & 15) + 9 * (words[is_escape, 4:6] >> 6)).T
        weights[backslash_indices[is_escape]] = _LETTER_WEIGHTS.take(16 * high_digits + low_digits)
        rows = slice(np.searchsorted(offsets, start, "right") - 1, np.searchsorted(offsets, start + len(weights)))
        sums[rows] += np.add.reduceat(weights, (offsets[rows] - start).clip(0), dtype=np.uint32)
    return sums
