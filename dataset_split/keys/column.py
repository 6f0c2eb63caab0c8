"""A key column. Work is done once for each distinct value of a block, then spread over its rows."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dataset_split.formats.base import Chunk
from dataset_split.formats.fingerprints import hash_text_ends
from dataset_split.keys.patterns import first_captures
from dataset_split.model.manifest import DecimalMark
from dataset_split.runtime.parallel import in_threads
from dataset_split.util import NA_WORDS, DataError, Notes, arrow, at_row, counted, digests, quoted, words
from dataset_split.util.integers import Bools, Ints, code_type, narrow, starts_of
from dataset_split.util.normalization import normalize_text
from dataset_split.util.sorting import repeated
from dataset_split.util.values import as_key

_SLICE = 1 << 16


class Column:
    """One column, kept as the distinct values of each block and each row's place among them."""

    def __init__(self, name: str, chunks: Sequence[Chunk], missing: tuple[str, ...], threads: int) -> None:
        self.name, self.missing, self.threads = name, missing, threads
        self.decimal_mark: DecimalMark | None = None  # inferred from the values, or stored in a manifest
        self.rejects_ambiguous_numbers = True
        self._chunks, self.rows = chunks, sum(len(chunk.places) for chunk in chunks)
        self._indexes = [chunk.places for chunk in chunks]
        self._starts = starts_of(np.array([len(chunk.values) for chunk in chunks], np.int64))
        kinds = {chunk.values.type for chunk in chunks}
        arrays = [chunk.values if len(kinds) == 1 else as_key(chunk.values) for chunk in chunks] or [arrow.texts([])]
        self.values = pa.chunked_array([pa.concat_arrays(arrays)] if self._starts[-1] < 4 * _SLICE else arrays)

    @classmethod
    def stacked(cls, columns: Sequence[Column]) -> Column:
        """Several tables' columns, end to end."""
        first = columns[0]
        return cls(first.name, [chunk for column in columns for chunk in column._chunks], first.missing, first.threads)

    def each(self, work: Callable[[pa.Array], Any], values: pa.ChunkedArray) -> list[Any]:
        """Work on the values a slice at a time, in threads."""
        slices = [chunk.slice(at, _SLICE) for chunk in values.chunks for at in range(0, len(chunk), _SLICE)]
        return in_threads(work, slices or [arrow.whole(values)], self.threads)

    @cached_property
    def text(self) -> pa.ChunkedArray:
        """The values as keys: trimmed, NFC-normalised, and empty where missing."""
        return pa.chunked_array(self.each(self._clean, self.values))

    def _clean(self, values: pa.Array) -> pa.Array:
        text = normalize_text(as_key(values))
        if self.missing:
            text = pc.if_else(pc.is_in(text, value_set=arrow.texts(self.missing)), arrow.scalar(""), text)
        return text

    @cached_property
    def is_missing(self) -> Bools:
        """Whether each stored value is missing."""
        if pa.types.is_integer(self.values.type) and not self.missing:
            return arrow.to_numpy(self.values.is_null())
        empty: Bools = arrow.to_numpy(pc.binary_length(self.text)) == 0
        return empty

    def spread(self, per_value: NDArray[Any]) -> NDArray[Any]:
        """Turn an array with an entry for each stored value into one with an entry for each row."""
        per_row = np.empty(self.rows, per_value.dtype)
        row = 0
        for index, start in zip(self._indexes, self._starts, strict=False):
            per_value[start:].take(index, out=per_row[row : row + len(index)], mode="clip")
            row += len(index)
        return per_row

    def distinct(self) -> tuple[pa.Array, Ints]:
        """The distinct keys, and each value's place among them."""
        return self._distinct

    @cached_property
    def _distinct(self) -> tuple[pa.Array, Ints]:
        # Ids would make a huge hash table for nothing. The first keys mostly show that a column holds none.
        if len(self.values) == self.rows > 4 * _SLICE and all(map(self._all_differ, (self.text[:_SLICE], self.text))):
            return arrow.whole(self.text), np.arange(self.rows, dtype=code_type(self.rows))
        if len(self.values) > _SLICE and pc.max(pc.binary_length(self.text)).as_py() <= words.SHORT:
            numbers, places = arrow.encoded(pa.chunked_array(self.each(_packed, self.text)))
            return words.unpacked(numbers).view(arrow.TEXT), narrow(places)
        keys, places = arrow.encoded(self.text)
        return keys, narrow(places)

    def _all_differ(self, text: pa.ChunkedArray) -> bool:
        return not len(repeated(np.concatenate(self.each(hash_text_ends, text))))

    def at(self, row: int) -> str:
        """One row's key, for a message. It is slow."""
        return self.keys_at(np.array([row]))[0]

    def keys_at(self, rows: Ints) -> list[str]:
        """The keys of these rows."""
        return list(
            self.text.take(arrow.from_numpy(self.spread(narrow(np.arange(len(self.values))))[rows])).to_pylist()
        )

    def digests(self, seed: int | None = None, respell: Callable[[pa.Array], pa.Array] | None = None) -> Ints:
        """A 64-bit digest of each row's key, the same in every run."""
        return self.spread(digests.of_bytes(self.respelled(respell) if respell else self.text, seed))

    def respelled(self, respell: Callable[[pa.Array], pa.Array]) -> pa.ChunkedArray:
        """The keys after `respell` has changed them, an entry for each stored value."""
        return pa.chunked_array(self.each(respell, self.text))

    def refuse(self, bad: Bools, what: str, advice: str) -> None:
        """Raise, naming the first row, if any value is bad."""
        if bad.any():
            rows = self.spread(bad)
            first = int(rows.argmax())
            value = f", which reads {quoted(text)}" if (text := self.at(first)) else ""
            raise DataError(
                f"Column {quoted(self.name)} {what} in {counted(int(rows.sum()), 'row')}, "
                f"first {at_row(first)}{value}. {advice}"
            )

    def warn_of_na_words(self, keys: pa.Array | pa.ChunkedArray, notes: Notes) -> None:
        """Warn if any key is a word such as NA, which is not treated as missing."""
        if found := pc.unique(keys.filter(pc.is_in(keys, value_set=arrow.texts(NA_WORDS)))).to_pylist():
            word = min(found)
            notes.warn(
                "na-text",
                f"Column {quoted(self.name)} has keys that read {word!r}. If they are missing, pass --na '{word}'.",
            )

    def derived(self, name: str, pattern: str) -> Column:
        """A new column of the pattern's first capture. Raises DataError for a row that does not match."""
        captures = pa.chunked_array(self.each(partial(first_captures, pattern=pattern), self.text))
        self.refuse(arrow.to_numpy(captures.is_null()), f"does not match {pattern!r}", "Correct the --key pattern.")
        values, places = arrow.encoded(captures)
        return Column(name, [Chunk(values, self.spread(narrow(places)))], self.missing, self.threads)


def _packed(keys: pa.Array) -> pa.Array:
    offsets = arrow.offsets_of(keys)
    return words.packed(arrow.bytes_of(keys), offsets[:-1] - offsets[0], np.diff(offsets))


def folded(keys: pa.Array) -> pa.Array:
    """Keys without what tools change in passing: letter case, and the .0 of a whole number."""
    keys = pc.ascii_lower(keys) if arrow.is_ascii(keys) else pc.utf8_lower(keys)
    return without_point_zero(keys)


def without_point_zero(keys: pa.Array) -> pa.Array:
    """Keys with 7.0 written as 7."""
    if pc.any(pc.and_(pc.ends_with(keys, "0"), pc.match_substring(keys, ".0"))).as_py():
        keys = pc.replace_substring_regex(keys, r"^(-?\d+)\.0+$", r"\1")
    return keys


def variants(keys: pa.Array) -> tuple[pa.Array, Ints, str | None]:
    """The distinct folded keys, each key's place among them, and an example of two that fold as one."""
    plain = folded(keys)
    if plain.equals(keys):
        return keys, np.arange(len(keys)), None
    merged, places = arrow.encoded(plain)
    if len(merged) == len(keys):
        return merged, places, None
    twins = np.flatnonzero(places == (np.bincount(places) > 1).argmax())[:2]
    return merged, places, " and ".join(quoted(keys[int(twin)].as_py()) for twin in twins)
