"""Candidate pairs by prefix filtering, which omits no similar pair.

Order all grams from rare to frequent. Two texts that must share `overlap` grams have their first shared gram at least
`overlap` grams before the end of each. So only a prefix of each text is indexed, and the grams of a shared template,
which come last, produce candidates only where the template alone makes two texts similar.
"""

import numpy as np
import pyarrow as pa

from dataset_split.keys.similar import grams
from dataset_split.keys.similar.candidates import Candidates
from dataset_split.runtime.parallel import in_threads
from dataset_split.util import arrow
from dataset_split.util.integers import Bools, Ints, spans, starts_of

MAX_FREQUENCY_TABLE_BITS = 22
MIN_BITMAP_BITS = 10
MAX_BITMAP_BITS = 13


class PrefixIndex:
    """An inverted index of the rarest grams of the `texts` at `text_indices`, for the similarity `threshold`."""

    def __init__(self, texts: pa.Array, text_indices: Ints, threshold: float, threads: int) -> None:
        self._texts = texts
        self._text_indices = text_indices
        self._threshold = threshold - grams.SIMILARITY_TOLERANCE
        text_sizes = np.diff(arrow.offsets_of(texts))[text_indices]
        # The padding keeps the texts of a batch below the 2**16 that `_extract_prefixes` can number.
        batches = [text_indices[batch] for batch in grams.batches(text_sizes + 16, grams.GRAMS_PER_BATCH)]

        # Hash collisions in this table only perturb the order of grams, and any fixed order is correct.
        frequencies = np.zeros(1 << min(int(text_sizes.sum()).bit_length(), MAX_FREQUENCY_TABLE_BITS), np.int64)
        for batch in batches:
            np.add.at(frequencies, self._hash_grams(batch)[0] & np.uint32(len(frequencies) - 1), 1)
        self._log_frequencies = (1024 * np.log2(frequencies + 1)).astype(np.uint16)

        # Eight bits for each gram in which two similar texts can differ.
        max_difference = 2 * text_sizes.mean() * (1 - threshold) / (1 + threshold)
        self._bitmap_width = 1 << min(max(int(8 * max_difference).bit_length(), MIN_BITMAP_BITS), MAX_BITMAP_BITS)
        self._bitmaps = np.zeros((len(texts), self._bitmap_width // 64), np.uint64)
        self._gram_counts = np.zeros(len(texts), np.int64)
        prefixes = in_threads(self._extract_prefixes, batches, threads)
        self.candidates = self._build_candidates(prefixes)

    def filter_pairs(self, left: Ints, right: Ints) -> Bools:
        """Return False for the pairs of text indices that are certain to be below the threshold."""
        return grams.may_be_similar(self._bitmaps, self._gram_counts, left, right, self._threshold)

    def _hash_grams(self, batch: Ints) -> tuple[Ints, Ints]:
        return grams.grams_of(self._texts.take(arrow.from_numpy(batch)))

    def _count_prefix_grams(self, gram_counts: Ints) -> Ints:
        """Return the prefix length of texts with `gram_counts` distinct grams, for partners of any size."""
        prefix_lengths: Ints = gram_counts - np.ceil(self._threshold * gram_counts).astype(np.int64) + 1
        return prefix_lengths

    def _extract_prefixes(self, batch: Ints) -> Ints:
        """Store the gram counts and bitmaps of the texts `batch`. Return the hashes of their prefixes, concatenated."""
        hashes, counts = self._hash_grams(batch)
        log_frequencies = self._log_frequencies[hashes & np.uint32(len(self._log_frequencies) - 1)].astype(np.int64)
        keys = grams.sort_distinct(np.repeat(np.arange(len(batch)) << 48, counts) | log_frequencies << 32 | hashes)
        starts = np.searchsorted(keys, np.arange(len(batch) + 1) << 48)
        self._gram_counts[batch] = np.diff(starts)

        # Each gram toggles a bit. Shared grams then cancel, whereas they would saturate a bitmap of set bits.
        width = self._bitmap_width
        toggle_counts = np.bincount((keys >> 48) * width + (keys & width - 1), minlength=len(batch) * width)
        self._bitmaps[batch] = np.packbits(toggle_counts.astype(np.uint8) & 1).view(np.uint64).reshape(len(batch), -1)
        return keys[spans(starts[:-1], self._count_prefix_grams(np.diff(starts)))].astype(np.uint32)

    def _build_candidates(self, prefixes: list[Ints]) -> Candidates:
        """Pair each text with the texts of no more grams that could share their first gram with it."""
        hashes = np.concatenate(prefixes)
        prefixes.clear()
        gram_counts = self._gram_counts[self._text_indices]
        order = np.argsort(gram_counts, kind="stable")
        ranks = np.argsort(order)
        sorted_counts = gram_counts[order]
        sorted_texts = self._text_indices[order].astype(np.uint32)
        prefix_lengths = self._count_prefix_grams(gram_counts)
        prefix_starts = starts_of(prefix_lengths)
        # Texts of m and n grams are similar if they share overlap_ratio * (m + n) grams.
        overlap_ratio = self._threshold / (1 + self._threshold)

        # A text is only looked up by texts at least as large, so a shorter prefix is enough for the index.
        indexed_lengths = gram_counts - np.ceil(2 * overlap_ratio * gram_counts).astype(np.int64) + 1
        indexed_positions = spans(prefix_starts[:-1], indexed_lengths)
        posting_keys = hashes[indexed_positions].astype(np.int64) << 31
        posting_keys |= np.repeat(ranks, indexed_lengths)
        posting_keys.sort()

        ranges = []
        for batch in grams.batches(prefix_lengths, grams.GRAMS_PER_BATCH):
            lengths = prefix_lengths[batch]
            probe_ranks = np.repeat(ranks[batch], lengths)
            probe_counts = sorted_counts[probe_ranks]
            remaining_counts = probe_counts - spans(np.zeros_like(lengths), lengths)
            min_counts = self._threshold * gram_counts[batch]
            rounded_min_counts = np.ceil(min_counts).astype(np.int64)
            min_ranks = np.searchsorted(sorted_counts, rounded_min_counts).repeat(lengths)
            max_counts = (remaining_counts / overlap_ratio - probe_counts).astype(np.int64)
            stop_ranks = np.minimum(np.searchsorted(sorted_counts, max_counts, side="right"), probe_ranks)
            prefix_range = slice(int(prefix_starts[batch.start]), int(prefix_starts[batch.stop]))
            prefix_hashes = hashes[prefix_range]
            gram_keys = prefix_hashes.astype(np.int64) << 31
            key_order = np.argsort(gram_keys)  # Binary search is several times faster for sorted keys.
            starts = np.searchsorted(posting_keys, (gram_keys | min_ranks)[key_order])
            stops = np.searchsorted(posting_keys, (gram_keys | stop_ranks)[key_order])
            ranges.append(
                np.stack([sorted_texts[probe_ranks[key_order]], starts, stops])[:, starts < stops].astype(np.int32)
            )
        return Candidates(sorted_texts[posting_keys & 0x7FFFFFFF], *np.concatenate(ranges, axis=1))
