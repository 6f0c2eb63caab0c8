"""Similar texts: candidate pairs from MinHash buckets or, where those are crowded, from prefix filtering.

Every candidate pair is verified exactly, or the search raises ComparisonLimitError.
"""

import numpy as np
import pyarrow as pa

from dataset_split.keys.similar.candidates import Candidates, TextGraph
from dataset_split.keys.similar.minhash import MinHashIndex
from dataset_split.keys.similar.prefix_filter import PrefixIndex
from dataset_split.util.integers import Bools, Ints, starts_of

# A text with more candidates than this, over all bands, is crowded. Filtering that many costs about as much as
# adding the text to a PrefixIndex.
MAX_BUCKET_CANDIDATES = 128


def join_texts(words: pa.Array, threshold: float, threads: int, comparison_limit: int) -> Ints:
    """For each of these distinct texts, given shortest first, the first text that a chain of similar pairs joins it to.

    Every pair in a chain has a similarity of at least `threshold`. Raises ComparisonLimitError if the crowded texts
    need more than `comparison_limit` comparisons. The other texts take linear time, and have no limit.
    """
    graph = TextGraph(words, threshold, threads)
    minhash = MinHashIndex(words, threshold, threads)
    bucket_candidates, is_crowded = _build_bucket_candidates(_collect_buckets(graph, minhash), len(words))
    has_crowded_probe = is_crowded[bucket_candidates.probes]
    graph.join_candidates(bucket_candidates.select(~has_crowded_probe), minhash.filter_pairs)
    if not has_crowded_probe.any():
        return graph.components

    prefix_index = PrefixIndex(words, np.flatnonzero(is_crowded), threshold, threads)
    graph.join_samples(prefix_index.candidates, prefix_index.filter_pairs)
    # Texts without rare grams, or a low threshold, can leave prefix filtering with more pairs than the buckets.
    candidates = min(
        prefix_index.candidates,
        bucket_candidates.select(has_crowded_probe),
        key=lambda candidates: int(candidates.count_pairs(graph.components).sum()),
    )
    graph.join_candidates(candidates, prefix_index.filter_pairs, comparison_limit)
    return graph.components


def _collect_buckets(graph: TextGraph, minhash: MinHashIndex) -> list[tuple[Ints, Ints]]:
    """Return for each band the concatenated members and the sizes of the buckets that span several components.

    Adjacent members are joined first, which resolves most buckets. That stops once the failed verifications have
    cost as much as one pass over the texts.
    """
    total_size = int(graph.text_sizes.sum())
    bands = []
    for band in range(minhash.bands):
        members, buckets = minhash.buckets(band)
        is_same_bucket = buckets[1:] == buckets[:-1]
        if graph.failed_gram_count <= total_size:
            graph.join_pairs(members[:-1][is_same_bucket], members[1:][is_same_bucket], minhash.filter_pairs)
        bucket_sizes = np.bincount(buckets)
        is_unresolved = np.zeros(len(bucket_sizes), bool)
        is_unresolved[buckets[1:][is_same_bucket & (np.diff(graph.components[members]) != 0)]] = True
        bands.append((members[is_unresolved[buckets]].astype(np.int32), bucket_sizes[is_unresolved]))
    return bands


def _build_bucket_candidates(bands: list[tuple[Ints, Ints]], text_count: int) -> tuple[Candidates, Bools]:
    """Return the pairs within each bucket of `bands`, and whether each of the `text_count` texts is crowded.

    A crowded probe is paired only with crowded texts.
    """
    candidate_counts = np.zeros(text_count, np.int64)
    for members, bucket_sizes in bands:
        candidate_counts[members] += np.repeat(bucket_sizes - 1, bucket_sizes)
    is_crowded = candidate_counts > MAX_BUCKET_CANDIDATES

    band_postings = []
    for members, bucket_sizes in bands:
        buckets = np.repeat(np.arange(len(bucket_sizes)), bucket_sizes)
        band_postings.append(members[np.argsort(2 * buckets + is_crowded[members], kind="stable")])
    postings = np.concatenate(band_postings)
    bucket_sizes = np.concatenate([sizes for _, sizes in bands])
    starts = np.arange(1, len(postings) + 1, dtype=np.int32)
    stops = np.repeat(starts_of(bucket_sizes, np.int32)[1:], bucket_sizes)
    return Candidates(postings, postings, starts, stops).select(starts < stops), is_crowded
