"""Candidate pairs by MinHash.

Under a random order of all grams, two texts have the same first gram as often as their Jaccard similarity says. A
signature is that first gram for many orders. Texts whose signatures agree in a whole band of it share a bucket, and
only texts in one bucket are compared. The orders are fixed, so no seed, row order or thread count changes the result.
"""

import math

import numpy as np
import pyarrow as pa

from dataset_split.keys.similar import grams
from dataset_split.runtime.parallel import in_threads
from dataset_split.util import arrow
from dataset_split.util.integers import Bools, Ints, mixed, starts_of
from dataset_split.util.sorting import twins

_MISS = 0.001  # the chance that a pair just at the threshold shares no bucket
_MOST_ORDERS, _WIDEST_BAND = 110, 8
FILTER_MISS_RATE = 1e-6  # the probability that `filter_pairs` rejects a pair at the threshold


def _bands(threshold: float) -> tuple[int, int]:
    """How many bands a signature has, and how many orders each. Wider bands make smaller buckets."""
    for width in range(_WIDEST_BAND, 1, -1):
        bands = math.ceil(math.log(_MISS) / math.log(max(1 - threshold**width, _MISS)))
        if bands * width <= _MOST_ORDERS or (width == 3 and threshold >= 0.5):
            break
    return bands, width


def _compute_max_mismatches(signature_length: int, threshold: float) -> int:
    """Return the number of signature bytes in which a pair at `threshold` differs at most, but for FILTER_MISS_RATE.

    This is a quantile of the binomial distribution. A normal approximation is too low for a `threshold` near 1.
    """
    tail_probability = 0.0
    for mismatches in range(signature_length, 0, -1):
        matches = signature_length - mismatches
        tail_probability += math.comb(signature_length, matches) * threshold**matches * (1 - threshold) ** mismatches
        if tail_probability > FILTER_MISS_RATE:
            return mismatches
    return 0


class MinHashIndex:
    """The MinHash signatures of the texts `words`, in bands that suit the similarity `threshold`."""

    def __init__(self, words: pa.Array, threshold: float, threads: int) -> None:
        self.threshold = threshold
        self.bands, self.width = _bands(threshold)
        sizes, orders = np.diff(arrow.offsets_of(words)), self.bands * self.width
        self._max_mismatches = _compute_max_mismatches(orders, threshold)
        factors = mixed(np.arange(orders, dtype=np.uint64), np.zeros(1, np.uint64)).astype(np.uint32) | np.uint32(1)
        bits = 1 << min(max(int(5 * sizes.mean()).bit_length(), 6), 11)
        self.signatures = np.empty((len(words), orders), np.uint8)
        self.bitmaps, self.counts = np.empty((len(words), bits // 64), np.uint64), np.empty(len(words), np.int64)

        def sign(some: slice) -> None:
            hashes, counts = grams.grams_of(words[some])
            self.counts[some], self.bitmaps[some] = counts, grams.bitmaps_of(hashes, counts, bits)
            # A table with a column for each text, in which shorter ones repeat their last gram. NumPy is quickest
            # where the longer side of a table lies in one piece.
            text_starts = starts_of(counts)[:-1]
            gram_offsets = np.arange(counts.max())[:, None]
            clipped_offsets = np.minimum(gram_offsets, counts - 1)
            table = hashes.take(text_starts + clipped_offsets)
            table = np.asarray(table, order="F" if len(table) > len(counts) else "C")
            ranks, firsts = np.empty_like(table), np.empty((orders, len(counts)), np.uint32)
            for factor, first in zip(factors, firsts, strict=True):  # each odd factor puts the hashes in a new order
                np.minimum.reduce(np.multiply(table, factor, out=ranks), out=first)
            self.signatures[some] = (firsts * factors[0] >> np.uint32(24)).T  # one byte of a gram tells it well enough

        # No batch mixes short texts with long ones, since its table is as high as its longest.
        edges = np.flatnonzero(np.diff(np.frexp(sizes + 16)[1])) + 1
        in_threads(sign, grams.batches(sizes + 16, grams.GRAMS_PER_BATCH, edges.tolist()), threads)

    def _bytes(self, texts: Ints | slice, start: int, count: int) -> Ints:
        """Up to eight bytes of these texts' signatures as one number, which sorts as they do."""
        found = np.zeros(len(self.counts[texts]), np.uint64)
        columns = np.arange(start, start + count) % self.signatures.shape[1]
        found.view(np.uint8).reshape(-1, 8)[:, :count] = self.signatures[texts].take(columns[::-1], axis=1)
        return found

    def buckets(self, band: int) -> tuple[Ints, Ints]:
        """The texts that share a bucket, and their buckets. Within one, texts whose signatures go on alike are near."""
        texts, buckets = twins([self._bytes(slice(None), band * self.width, self.width)])
        order = np.lexsort((self._bytes(texts, (band + 1) * self.width, 8), buckets))
        return texts[order], buckets[order]

    def filter_pairs(self, left: Ints, right: Ints) -> Bools:
        """Return False for the pairs of text indices whose bitmaps or signatures differ too much to be similar."""
        passes = grams.may_be_similar(self.bitmaps, self.counts, left, right, self.threshold)
        # Long texts saturate their bitmaps, so the signatures are compared too.
        mismatches = np.count_nonzero(self.signatures[left[passes]] != self.signatures[right[passes]], axis=1)
        passes[passes] = mismatches <= self._max_mismatches
        return passes
