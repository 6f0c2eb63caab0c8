"""Candidate pairs of texts, stored as ranges of an inverted index, and their exact verification."""

from collections.abc import Callable, Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataset_split.keys.similar import grams
from dataset_split.runtime.parallel import in_threads
from dataset_split.util import arrow
from dataset_split.util.integers import Bools, Ints, linked, mixed, spans

# A filter takes two arrays of text indices, and returns False for pairs that are too dissimilar to verify.
PairFilter = Callable[[Ints, Ints], Bools]

LONG_RANGE_LENGTH = 64
CANDIDATES_PER_BATCH = 1 << 17
BATCHES_PER_ROUND = 16  # Independent of the thread count, so that `failed_gram_count` is too.
PAIRS_PER_FILTER_CALL = 1 << 11
MAX_SAMPLING_ROUNDS = 16


class ComparisonLimitError(Exception):
    """A search needs more comparisons than its limit allows."""


class Candidates(NamedTuple):
    """The pairs of text `probes[i]` with each text in `postings[starts[i]:stops[i]]`. No range is empty."""

    postings: Ints
    probes: Ints
    starts: Ints
    stops: Ints

    def select(self, selection: Bools | Ints | slice) -> Candidates:
        """Return only the ranges that `selection` indexes."""
        return Candidates(self.postings, self.probes[selection], self.starts[selection], self.stops[selection])

    def count_pairs(self, components: Ints) -> Ints:
        """Return for each range an upper bound on its pairs that are in different `components`.

        The bound is exact for ranges of at least LONG_RANGE_LENGTH postings.
        """
        pair_counts: Ints = (self.stops - self.starts).astype(np.int64)
        is_long = pair_counts >= LONG_RANGE_LENGTH
        if is_long.any():
            keys = np.sort(components[self.postings] << 32 | np.arange(len(self.postings)))
            probe_keys = components[self.probes[is_long]] << 32
            pair_counts[is_long] -= np.searchsorted(keys, probe_keys | self.stops[is_long])
            pair_counts[is_long] += np.searchsorted(keys, probe_keys | self.starts[is_long])
        return pair_counts


class TextGraph:
    """The connected components of `texts`, where an edge is a Jaccard similarity of at least `threshold`."""

    def __init__(self, texts: pa.Array, threshold: float, threads: int) -> None:
        self.texts = texts
        self.threshold = threshold
        self.threads = threads
        self.text_sizes = np.diff(arrow.offsets_of(texts))
        self.components = np.arange(len(texts), dtype=np.int64)  # for each text, the least index in its component
        self.failed_gram_count = 0  # the size of all verified pairs that were below `threshold`

    def join_pairs(self, left: Ints, right: Ints, pair_filter: PairFilter) -> None:
        """Join the components of texts `left[i]` and `right[i]` wherever they are similar."""
        self._verify_pairs(*self._filter_pairs(left, right, pair_filter))

    def join_samples(self, candidates: Candidates, pair_filter: PairFilter) -> None:
        """Try one pseudorandom pair of each long range of `candidates`, and repeat while that joins many components.

        This joins a large cluster in linear time, so that its internal pairs need not be enumerated.
        """
        candidates = candidates.select(candidates.stops - candidates.starts >= LONG_RANGE_LENGTH)
        range_indices = np.arange(len(candidates.probes), dtype=np.uint64)
        lengths = (candidates.stops - candidates.starts).astype(np.uint64)
        for round_index in range(MAX_SAMPLING_ROUNDS):
            offsets = (mixed(range_indices, np.array([round_index], np.uint64)) % lengths).astype(np.int64)
            # One range for each text, since a text may have hundreds.
            chosen_ranges = np.full(len(self.texts), -1)
            np.maximum.at(chosen_ranges, candidates.probes, (offsets % 251) << 32 | range_indices.astype(np.int64))
            chosen_ranges = chosen_ranges[chosen_ranges >= 0] & 0xFFFFFFFF
            partners = candidates.postings[candidates.starts[chosen_ranges] + offsets[chosen_ranges]]
            component_count = self._count_components()
            self.join_pairs(candidates.probes[chosen_ranges], partners, pair_filter)
            if 100 * (component_count - self._count_components()) <= len(chosen_ranges):
                return

    def join_candidates(self, candidates: Candidates, pair_filter: PairFilter, limit: float = np.inf) -> None:
        """Join every similar pair of `candidates`.

        Each candidate pair, and each gram of a pair that fails verification, is one comparison. Raises
        ComparisonLimitError if they exceed `limit`: at once if the candidate pairs alone do.
        """
        pair_counts = candidates.count_pairs(self.components)
        max_failed_gram_count = self.failed_gram_count + limit - int(pair_counts.sum())
        if self.failed_gram_count > max_failed_gram_count:
            raise ComparisonLimitError
        for left, right in self._generate_pairs(candidates, pair_counts, pair_filter):
            # A text often matches many texts of one component. Once a sparse sample has joined it, the rest is skipped.
            for stride in (256, 16, 1):
                self._verify_pairs(left[::stride], right[::stride], max_failed_gram_count)
                is_pending = np.arange(len(left)) % stride > 0
                left, right = left[is_pending], right[is_pending]

    def _count_components(self) -> int:
        return int(np.count_nonzero(self.components == np.arange(len(self.components))))

    def _generate_pairs(self, candidates: Candidates, pair_counts: Ints, pair_filter: PairFilter) -> Iterator[Ints]:
        """Yield the pairs of `candidates` that pass `pair_filter`, in arrays of shape (2, pair count)."""
        # With the ranges of a probe in one batch, a pair that several of them contain is verified once.
        order = np.flatnonzero(pair_counts)
        order = order[np.argsort(candidates.probes[order], kind="stable")]
        candidates = candidates.select(order)
        # Consecutive postings of one component form a run, which a probe of that component skips in one step.
        components = self.components
        posting_components = components[candidates.postings]
        is_run_start = np.diff(posting_components, prepend=-1) != 0
        run_indices = np.cumsum(is_run_start) - 1
        run_starts = np.flatnonzero(np.concatenate([is_run_start, [True]]))
        run_components = posting_components[is_run_start]

        def expand_ranges(batch: slice) -> Ints:
            postings, probes, starts, stops = candidates.select(batch)
            run_counts = run_indices[stops - 1] - run_indices[starts] + 1
            runs = spans(run_indices[starts], run_counts)
            min_starts = starts.repeat(run_counts)
            max_stops = stops.repeat(run_counts)
            run_stops = run_starts[runs + 1]
            starts = np.maximum(run_starts[runs], min_starts)
            lengths = np.minimum(run_stops, max_stops) - starts
            lengths[run_components[runs] == np.repeat(components[probes], run_counts)] = 0
            probe_keys = np.repeat(probes.astype(np.int64) << 32, run_counts)
            pair_keys = grams.sort_distinct(np.repeat(probe_keys, lengths) | postings[spans(starts, lengths)])
            return np.stack(self._filter_pairs(pair_keys >> 32, pair_keys & 0xFFFFFFFF, pair_filter))

        for batches in batched(
            grams.batches(pair_counts[order], CANDIDATES_PER_BATCH), BATCHES_PER_ROUND, strict=False
        ):
            yield np.concatenate(in_threads(expand_ranges, batches, self.threads), axis=1)

    def _filter_pairs(self, left: Ints, right: Ints, pair_filter: PairFilter) -> tuple[Ints, Ints]:
        """Return the pairs that are in different components and pass `pair_filter`."""
        is_separate = self.components[left] != self.components[right]
        left, right = left[is_separate], right[is_separate]
        passes = np.empty(len(left), bool)
        for start in range(0, len(left), PAIRS_PER_FILTER_CALL):
            batch = slice(start, start + PAIRS_PER_FILTER_CALL)
            passes[batch] = pair_filter(left[batch], right[batch])
        return left[passes], right[passes]

    def _verify_pairs(self, left: Ints, right: Ints, max_failed_gram_count: float = np.inf) -> None:
        """Join the pairs whose exact similarity reaches the threshold.

        Raises ComparisonLimitError once `failed_gram_count` exceeds `max_failed_gram_count`.
        """

        def verify_batch(pairs: Ints) -> Bools:
            left_texts, right_texts = (self.texts.take(arrow.from_numpy(side[pairs])) for side in (left, right))
            return grams.jaccard(left_texts, right_texts) >= self.threshold - grams.SIMILARITY_TOLERANCE

        pair_sizes = self.text_sizes[left] + self.text_sizes[right]
        # Each round updates all components, so its size is proportional to their number.
        for round_slice in grams.batches(
            pair_sizes, max(BATCHES_PER_ROUND * grams.GRAMS_PER_BATCH, 16 * len(self.texts))
        ):
            is_separate = self.components[left[round_slice]] != self.components[right[round_slice]]
            pairs = round_slice.start + np.flatnonzero(is_separate)
            if not len(pairs):
                continue
            batches = [pairs[batch] for batch in grams.batches(pair_sizes[pairs], grams.GRAMS_PER_BATCH)]
            is_similar = np.concatenate(in_threads(verify_batch, batches, self.threads))
            self.components = linked(self.components, left[pairs[is_similar]], right[pairs[is_similar]])
            self.failed_gram_count += int(pair_sizes[pairs[~is_similar]].sum())
            if self.failed_gram_count > max_failed_gram_count:
                raise ComparisonLimitError
