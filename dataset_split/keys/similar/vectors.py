"""Similar vectors, by the cosine of every pair."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dataset_split.keys.column import Column
from dataset_split.runtime.parallel import in_threads
from dataset_split.util import DataError, arrow, quoted
from dataset_split.util.integers import Ints, linked

MAX_VECTORS = 200_000  # the time grows with the square
_TILE = 1024
_ROUNDING = 1e-5  # the error of a float32 dot product of thousands of terms
_NUMBER_LIST = r"^\[[-+\d.eE,\s]*\d[-+\d.eE,\s]*\]$|^$"


def vectors_of(column: Column) -> NDArray[Any] | None:
    """Each stored value as a vector of length 1, or of zeros if it is missing. None unless they are lists of numbers.

    Lists of whole numbers that differ in length, as token ids do, are no vectors.
    """
    if (lists := _number_lists(column)) is None:
        return None
    lengths = arrow.get_list_lengths(lists)
    flat = pc.list_flatten(lists).cast(pa.float32(), safe=False).fill_null(arrow.scalar(np.nan).cast(pa.float32()))
    numbers, width = arrow.to_numpy(flat), int(lengths[(lengths > 0).argmax()])
    odd = (lengths != width) & (lengths > 0)
    if not width or (odd.any() and (numbers == np.floor(numbers)).all()):
        return None
    column.refuse(odd, f"has a list of other than {width:,} numbers", "Vectors must all have one length.")
    if len(lengths) > MAX_VECTORS:
        raise DataError(
            f"Column {quoted(column.name)} has {len(lengths):,} vectors; the limit is {MAX_VECTORS:,}. Cluster them "
            "with another tool, add the clusters as a column, and pass that to --group."
        )
    vectors = np.zeros((len(lengths), width), np.float32)
    vectors[lengths > 0] = numbers.reshape(-1, width)
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    column.refuse(~np.isfinite(norms), "has a missing or infinite number in its list", "Correct the list.")
    vectors /= np.where(norms > 0, norms, 1)[:, None]
    return vectors


def _number_lists(column: Column) -> pa.ChunkedArray | None:
    kind = column.values.type
    if arrow.is_list(kind):
        return column.values if pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type) else None
    if not arrow.matches(column.text[:100], _NUMBER_LIST).all() or not pc.any(pc.starts_with(column.text, "[")).as_py():
        return None
    with suppress(pa.ArrowInvalid):
        return pa.chunked_array(column.each(_parse, column.text))
    return None


def _parse(text: pa.Array) -> pa.Array:
    """Lists as JSON or NumPy prints them."""
    inner = pc.ascii_trim_whitespace(pc.replace_substring(pc.ascii_trim(text, "[]"), ",", " "))
    inner = pc.if_else(pc.equal(inner, arrow.scalar("")), arrow.null(arrow.TEXT), inner)
    return pc.ascii_split_whitespace(inner).cast(pa.list_(pa.float32()))


def join_vectors(vectors: NDArray[Any], threshold: float, threads: int) -> Ints:
    """For each vector of length 1, the first that a chain of pairs with at least this cosine joins it to."""
    sets = np.arange(len(vectors))

    def links(top: int, left: int) -> Ints:
        """Pairs that join all that is similar in one tile. They are few, however many of its pairs are similar."""
        rows, columns = slice(top, top + _TILE), slice(left, left + _TILE)
        similar = vectors[rows] @ vectors[columns].T >= threshold - _ROUNDING
        if not similar.any():
            return np.zeros((2, 0), np.int64)
        one, other = np.nonzero(similar & (sets[rows, None] != sets[columns]))
        firsts = linked(np.arange(2 * _TILE), one, other + _TILE)
        moved = np.flatnonzero(firsts != np.arange(2 * _TILE))
        pairs: Ints = np.append(top + np.arange(_TILE), left + np.arange(_TILE))[[moved, firsts[moved]],]
        return pairs

    for top in range(0, len(vectors), _TILE):
        found = in_threads(partial(links, top), range(top, len(vectors), _TILE), threads)
        sets = linked(sets, *np.concatenate(found, axis=1))
    return sets
