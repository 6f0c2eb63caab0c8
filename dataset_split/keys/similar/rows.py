"""--near-duplicates: the sets of rows whose values are similar, directly or through others."""

import numpy as np
import pyarrow as pa

from dataset_split.keys.column import Column
from dataset_split.keys.similar.candidates import ComparisonLimitError
from dataset_split.keys.similar.grams import plain_words
from dataset_split.keys.similar.texts import join_texts
from dataset_split.keys.similar.vectors import join_vectors, vectors_of
from dataset_split.model import Copies
from dataset_split.util import DataError, arrow, at_row, digests, quoted
from dataset_split.util.integers import Ints, first_rows, narrow
from dataset_split.util.sorting import ranked

TEXT_SIMILARITY, VECTOR_SIMILARITY = 0.8, 0.95
MAX_COMPARISONS = 2_000_000_000
_FEW_ROWS = 20


def similar_rows(column: Column, similarity: float | None, comparison_limit: int = MAX_COMPARISONS) -> Copies:
    """The sets of similar rows, whatever their order. A row without a value is similar to none.

    Raises DataError if a search among texts needs more than `comparison_limit` comparisons.
    """
    if not column.rows:
        return Copies.none()
    if (vectors := vectors_of(column)) is not None:
        sets, present = (
            join_vectors(vectors, similarity or VECTOR_SIMILARITY, column.threads),
            np.count_nonzero(vectors, axis=1) > 0,
        )
    else:
        if "binary" in str(column.values.type):
            raise DataError(
                f"Column {quoted(column.name)} holds bytes inside nested values. --near-duplicates compares texts, "
                "vectors, or one image per row."
            )
        words, places = _distinct_words(column)
        threshold = similarity or TEXT_SIMILARITY
        try:
            sets = join_texts(words, threshold, column.threads, comparison_limit)[places]
        except ComparisonLimitError:
            raise DataError(
                f"--near-duplicates needs more than {comparison_limit:,} comparisons for column {quoted(column.name)}: "
                f"too many of its {len(words):,} distinct texts share a template or a small vocabulary. "
                f"Raise --similarity above {threshold:g}, or compare a column without the shared text."
            ) from None
        present = ~column.is_missing
    rows = np.flatnonzero(column.spread(present))
    return Copies.of(rows, column.spread(sets)[rows])


def _distinct_words(column: Column) -> tuple[pa.Array, Ints]:
    """The distinct texts, by length and then by digest, and each stored value's place among them."""
    words = arrow.whole(column.respelled(plain_words))
    distinct, places = ranked(digests.of_bytes(words))
    firsts = first_rows(places, len(distinct))
    order = np.argsort(narrow(np.diff(arrow.offsets_of(words))[firsts]), kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return words.take(arrow.from_numpy(firsts[order])), ranks[places]


def refuse_one_chain(similar: Copies, column: Column) -> None:
    """Raise DataError if one set has most of the rows."""
    sizes = np.bincount(similar.sets, minlength=1)
    if 2 * sizes.max() > column.rows >= _FEW_ROWS:
        raise DataError(
            f"Chains of near-duplicates in {quoted(column.name)} join {sizes.max():,} of the {column.rows:,} rows, "
            f"first {at_row(int(similar.rows[(similar.sets == sizes.argmax()).argmax()]))}, so they cannot be split "
            "evenly. Raise --similarity, or compare a column without the text that they all share."
        )
