"""Texts as sets of character 5-grams."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.keys.value_digests import same_json
from dataset_split.util import arrow
from dataset_split.util.integers import Bools, Floats, Ints, starts_of

WIDTH = 5
GRAMS_PER_BATCH = 1 << 17  # fits the CPU cache
SIMILARITY_TOLERANCE = 1e-9  # for rounding errors
_FACTORS = np.array([0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F, 0x165667B1], np.uint32)
# A run of punctuation and space. One plain space is left unmatched, which spares the engine most of its work.
_GAP = r"[^\pL\pN\pM]{2,}|[^\pL\pN\pM ]"
_ASCII_GAP = r"[^a-z0-9]{2,}|[^a-z0-9 ]"


def plain_words(text: pa.Array) -> pa.Array:
    """Text with its case folded, and each run of punctuation and space made one space.

    A text without any letter or digit stays as it is, so that ":)" and "???" are not taken for one text.
    """
    text = same_json(text)
    if pc.any(nested := pc.or_(pc.starts_with(text, "["), pc.starts_with(text, "{"))).as_py():
        text = pc.if_else(nested, pc.replace_substring_regex(text, r"\\[nrt\\]", " "), text)
    if arrow.is_ascii(text):
        words = pc.replace_substring_regex(pc.ascii_lower(text), _ASCII_GAP, " ")
    else:  # Arrow has no case folding, and lower case alone leaves ß and ς
        words = pc.replace_substring_regex(arrow.texts(map(str.casefold, text.to_pylist())), _GAP, " ")
    words = pc.ascii_trim(words, " ")
    return pc.if_else(pc.equal(words, arrow.scalar("")), text, words)


def grams_of(words: pa.Array) -> tuple[Ints, Ints]:
    """A 32-bit hash of every 5-gram, text after text, and how many each text has. A shorter text is one gram."""
    words = pc.utf8_rpad(words, WIDTH, " ")
    data = arrow.bytes_of(words)
    if arrow.is_ascii(words):
        letters, lengths = np.frombuffer(data, np.uint8).astype(np.uint32), np.diff(arrow.offsets_of(words))
    else:
        letters = np.frombuffer(str(data, "utf-8").encode("utf-32-le"), "<u4")
        lengths = arrow.to_numpy(pc.utf8_length(words))
    count = len(letters) - WIDTH + 1
    hashes = letters[:count] * _FACTORS[0]
    for place in range(1, WIDTH):
        hashes += letters[place : place + count] * _FACTORS[place]
    within = np.ones(count, bool)
    within[np.cumsum(lengths)[:-1, None] - np.arange(1, WIDTH)] = False  # these run into the next text
    hashes = hashes[within]
    for factor in _FACTORS[:2]:  # a sum alone would give related grams related hashes
        hashes ^= hashes >> np.uint32(15)
        hashes *= factor
    return hashes ^ hashes >> np.uint32(16), lengths - (WIDTH - 1)


def bitmaps_of(hashes: Ints, counts: Ints, bits: int) -> Ints:
    """For each text, `bits` bits in 64-bit words, of which each gram sets one. `bits` is a power of two."""
    marked = np.zeros(len(counts) * bits, bool)
    marked[np.repeat(np.arange(len(counts)) * bits, counts) + (hashes & np.uint32(bits - 1))] = True
    return np.packbits(marked).view(np.uint64).reshape(len(counts), -1)


def may_be_similar(bitmaps: Ints, gram_counts: Ints, left: Ints, right: Ints, threshold: float) -> Bools:
    """Return False for each pair of text indices `left` and `right` whose `bitmaps` prove it to be below `threshold`.

    Each differing bit implies a gram that only one text has. `gram_counts` may overestimate the distinct grams.
    """
    differing_bits = bitmaps.take(left, axis=0)
    differing_bits ^= bitmaps.take(right, axis=0)
    difference = np.einsum("ij->i", np.bitwise_count(differing_bits), dtype=np.uint16)
    total = gram_counts[left] + gram_counts[right]
    passes: Bools = total - difference >= (threshold - SIMILARITY_TOLERANCE) * (total + difference)
    return passes


def sort_distinct(keys: Ints) -> Ints:
    """Return the distinct values of the non-negative `keys` in ascending order. Sorts `keys` in place."""
    keys.sort()
    distinct_keys: Ints = keys[np.diff(keys, prepend=-1) != 0]
    return distinct_keys


def jaccard(left: pa.Array, right: pa.Array) -> Floats:
    """The similarity of each pair of texts: the grams that both have, as a share of those that either has."""
    hashes, counts = grams_of(pa.concat_arrays([left, right]))
    # One number holds the pair, the gram and the side. Once sorted, a shared gram is two numbers that differ by side.
    pair = np.arange(len(left), dtype=np.int64) << 33
    entries = np.repeat(np.append(pair, pair + 1), counts) + (hashes.astype(np.int64) << 1)
    entries.sort()
    steps = np.append([2], entries[1:] ^ entries[:-1])
    starts = starts_of(counts[: len(left)] + counts[len(left) :])[:-1]
    both, either = (np.add.reduceat(found, starts, dtype=np.int32) for found in (steps == 1, steps > 1))
    similarity: Floats = both / either
    return similarity


def batches(sizes: Ints, most: int, cuts: Sequence[int] = ()) -> list[slice]:
    """Consecutive stretches whose sizes add up to about `most`. None reaches across one of `cuts`."""
    totals = np.cumsum(sizes)
    edges = np.unique([0, *cuts, *np.searchsorted(totals, np.arange(most, sizes.sum(), most)), len(sizes)])
    return [slice(start, stop) for start, stop in pairwise(edges.tolist())]
