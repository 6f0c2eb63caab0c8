"""The array operations that take another route on long arrays, held against plain NumPy."""

import numpy as np
import pytest

from dataset_split.util.integers import SLICE, tally, where
from dataset_split.util.sorting import by_code, find, in_order, ranked, twins

ROWS = SLICE + 1000
RNG = np.random.default_rng(0)
VALUES = {
    "digests": RNG.integers(0, 2**64, ROWS, np.uint64),
    "signed": RNG.integers(-(2**63), 2**63, ROWS),
    "small and signed": RNG.integers(-(2**30), 2**30, ROWS),
    "few, at the top": 2**64 - 1 - RNG.integers(0, 2**21, ROWS, np.uint64),
    "bytes": RNG.integers(-100, 100, ROWS, np.int8),
    "close, with far ends": np.append(RNG.integers(0, 2**21, ROWS), [-(2**63), 2**63 - 1]),
    "close to the top": np.append(2**64 - 1 - RNG.integers(0, 2**21, ROWS, np.uint64), np.zeros(1, np.uint64)),
    "equal in their high bits": RNG.integers(0, 2**12, ROWS, np.uint64) << 52 | RNG.integers(0, 99, ROWS, np.uint64),
}


@pytest.mark.parametrize("values", VALUES.values(), ids=VALUES)
def test_sorting_and_ranking(values):
    ordered, order = in_order(values)
    assert np.array_equal(order, np.argsort(values, kind="stable")) and np.array_equal(ordered, values[order])
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    assert all(map(np.array_equal, ranked(values), (distinct, places), strict=True))
    assert np.array_equal(twins([values.astype(np.uint64)])[0], np.flatnonzero(counts[places] > 1))


@pytest.mark.parametrize("in_place", [0, 1000, ROWS - 5])
def test_finding_values_that_stayed_moved_or_are_new(in_place):
    known = VALUES["digests"]
    places = np.concatenate([np.arange(in_place), RNG.integers(-1, ROWS, SLICE + 9), [-1]])
    assert np.array_equal(find(np.where(places < 0, np.uint64(7), known[places]), known), places)


@pytest.mark.parametrize(("width", "kind"), [(5, np.uint8), (12, np.uint8), (300, np.uint16), (70_000, np.uint32)])
def test_counting_and_filing_codes(width, kind):
    codes, outer = RNG.integers(0, width, ROWS, kind), RNG.integers(0, 2, ROWS, np.uint8)
    counts = tally(codes, width)
    assert np.array_equal(counts, np.bincount(codes, minlength=width))
    assert np.array_equal(tally(codes, width, outer, 2), np.bincount(outer * np.int64(width) + codes, None, 2 * width))
    assert np.array_equal(by_code(codes, counts), np.argsort(codes, kind="stable"))
    assert np.array_equal(where(codes == 3), np.flatnonzero(codes == 3))
