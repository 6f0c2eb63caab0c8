"""A test for duplicates among coarse columns, by comparing equal rows with neighbors.

Neighbors are distinct rows that differ in one column. If two rows that agree everywhere else agree in that column
with probability c, then each pair of neighbors implies c / (1 - c) pairs of equal rows by coincidence. Unlike a
product of frequencies, this prediction allows for dependence among the other columns.

The thresholds were tuned on public tables. tests/keys/test_duplicate_statistics.py holds tables on both sides.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dataset_split.keys.duplicates.cells import ColumnDigests, digest_rows, salt_digests
from dataset_split.util.integers import Ints
from dataset_split.util.sorting import unique

MIN_EXCESS_RATIO = 5.0  # of observed to predicted sets of equal rows, above which the sets are duplicates

_MAX_COLLISION_PROBABILITY = 0.6  # A nearly constant column would amplify noise.
_MAX_TESTED_COLUMNS = 24
_MIN_ROWS_PER_COARSE_VALUE = 4
_MAX_REPEATS_OF_A_KEY = 3.0
_MAX_DERIVED_CANDIDATES = 3
_MIN_EXPECTED_NEIGHBORS = 10
_MAX_COLLECTED_KEYS = 1 << 21
# A sample that predicts this many sets, at no more than this ratio, shows that the table has only coincidences.
_CONCLUSIVE_SAMPLE_PREDICTION = 30
_CONCLUSIVE_SAMPLE_RATIO = 2.5

type NeighborKeys = list[Ints]  # for each tested column: the digests of rows without it, above those with it


class NeighborModel(NamedTuple):
    """Predicts how many sets of equal rows coincidence produces in a table."""

    content_columns: frozenset[str]
    collision_odds: dict[str, float]  # c / (1 - c) for each tested column

    def collect_keys(self, columns: ColumnDigests, row_count: int, sampling_rate: float = 1) -> NeighborKeys:
        """Return the keys of `row_count` rows. Neighbors are sampled together, by their hash, at `sampling_rate`."""
        row_digests = digest_rows(columns, row_count, self.content_columns)
        max_key = np.uint64(min(int(sampling_rate * 2**64), 2**64 - 1))
        keys = []
        for name in self.collision_odds:
            remainders = row_digests - salt_digests(name, columns[name]) if name in columns else row_digests
            is_sampled = remainders <= max_key
            keys.append(np.stack([remainders, row_digests]).compress(is_sampled, axis=1))
        return keys

    def get_sampling_rate(self, row_count: int) -> float:
        """Return the rate at which the keys of `row_count` rows fit in bounded memory."""
        return min(1.0, _MAX_COLLECTED_KEYS / (row_count * len(self.collision_odds)))

    def predict_set_count(self, batches: Sequence[NeighborKeys], sampling_rate: float = 1) -> float:
        """Return the largest prediction of any tested column, from the keys of all `batches`."""
        predictions = []
        for index, odds in enumerate(self.collision_odds.values()):
            remainders, row_digests = np.concatenate([keys[index] for keys in batches], axis=1)
            first_indices = np.unique(row_digests, return_index=True)[1]
            predictions.append(_count_equal_pairs(remainders[first_indices]) * odds / sampling_rate)
        return max(predictions)


def fit_neighbor_model(distinct_rows: ColumnDigests, set_count: int, mean_repeats: float) -> NeighborModel | None:
    """Return the model of a table, or None if it does not apply or a sample shows that it would find nothing.

    `distinct_rows` are those of the sample, which has `set_count` sets of equal rows and `mean_repeats` rows per
    distinct row.
    """
    distinct_row_count = len(next(iter(distinct_rows.values()), ()))
    value_counts = _count_values(distinct_rows)
    coarse_columns = _select_coarse_columns(value_counts, distinct_row_count)
    if len(coarse_columns) < 2:
        return None
    # A column that determines rows which repeat often is a category, and the other columns are its attributes.
    has_key_column = any(2 * len(counts) > distinct_row_count for counts in value_counts.values())
    if has_key_column and mean_repeats > _MAX_REPEATS_OF_A_KEY:
        return None

    probabilities = {name: _compute_collision_probability(counts) for name, counts in value_counts.items()}
    names = sorted((name for name in probabilities if probabilities[name] < 1), key=lambda n: (-probabilities[n], n))
    tested_columns = [name for name in names if probabilities[name] < _MAX_COLLISION_PROBABILITY][:_MAX_TESTED_COLUMNS]
    if not tested_columns:
        return None
    odds = {name: _compute_odds(probabilities[name]) for name in names}
    model = NeighborModel(frozenset(distinct_rows), {name: odds[name] for name in tested_columns})

    prediction = model.predict_set_count([model.collect_keys(distinct_rows, distinct_row_count)])
    if prediction >= _CONCLUSIVE_SAMPLE_PREDICTION and set_count <= _CONCLUSIVE_SAMPLE_RATIO * prediction:
        return None
    if set_count > MIN_EXCESS_RATIO:
        linked_prediction = _predict_from_linked_columns(distinct_rows, odds, distinct_row_count)
        if linked_prediction and set_count <= MIN_EXCESS_RATIO * (linked_prediction + 1):
            return None
    return model


def find_derived_column(distinct_rows: ColumnDigests, row_count: int) -> str | None:
    """Return a coarse column that the others determine, such as the total of a survey, or None if there is none.

    Such a column changes with every other, so it hides all neighbors. `distinct_rows` has `row_count` rows.
    """
    value_counts = _count_values(distinct_rows)
    names = _select_coarse_columns(value_counts, row_count)[:_MAX_TESTED_COLUMNS]
    row_digests = digest_rows(distinct_rows, row_count)
    for name in names[:_MAX_DERIVED_CANDIDATES]:
        remainders = row_digests - salt_digests(name, distinct_rows[name])
        if _count_equal_pairs(remainders):
            continue
        # Rows that differ only in this column and one other predict rows that differ in this column alone.
        expected_pair_count = sum(
            _count_equal_pairs(remainders - salt_digests(other, distinct_rows[other]))
            * _compute_odds(_compute_collision_probability(value_counts[other]))
            for other in names
            if other != name
        )
        if expected_pair_count >= _MIN_EXPECTED_NEIGHBORS:
            return name
    return None


def _count_values(columns: ColumnDigests) -> dict[str, Ints]:
    return {name: np.unique(digests, return_counts=True)[1] for name, digests in columns.items()}


def _select_coarse_columns(value_counts: dict[str, Ints], row_count: int) -> list[str]:
    """Return the columns whose values recur in `row_count` distinct rows, starting with the one that has the most."""
    names = [name for name, counts in value_counts.items() if 1 < len(counts) <= row_count / _MIN_ROWS_PER_COARSE_VALUE]
    return sorted(names, key=lambda name: (-len(value_counts[name]), name))


def _compute_collision_probability(value_counts: Ints) -> float:
    return float(np.square(value_counts / value_counts.sum()).sum())


def _compute_odds(probability: float) -> float:
    probability = min(probability, _MAX_COLLISION_PROBABILITY)
    return probability / (1 - probability)


def _predict_from_linked_columns(distinct_rows: ColumnDigests, odds: dict[str, float], row_count: int) -> float:
    """Return the number of sets that pairs of linked columns predict.

    One-hot columns, or an item and a total, can only change together. They have no neighbors in either column alone.
    """
    row_digests = digest_rows(distinct_rows, row_count)
    linked_terms: dict[str, Ints] = {}
    for name in odds:
        terms = salt_digests(name, distinct_rows[name])
        if len(linked_terms) < 2 * _MAX_TESTED_COLUMNS and len(unique(row_digests - terms)) == row_count:
            linked_terms[name] = terms
    predictions: Iterable[float] = (
        _count_equal_pairs(row_digests - linked_terms[left] - linked_terms[right]) * max(odds[left], odds[right])
        for left, right in combinations(linked_terms, 2)
    )
    return max(predictions, default=0.0)


def _count_equal_pairs(values: Ints) -> int:
    counts = np.unique(values, return_counts=True)[1]
    return int((counts * (counts - 1) // 2).sum())
