"""Text as 64-bit words, which NumPy and Arrow handle far more quickly than strings."""

import numpy as np
import pyarrow as pa

from dataset_split.util import arrow
from dataset_split.util.integers import Ints, starts_of

SHORT = 7  # bytes of a text that fits one word, with its length in the last byte
# For each length up to 8, a mask of that many bytes.
LOW_BYTES = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)


def words_at(data: memoryview, positions: Ints) -> Ints:
    """The 8 bytes from each of these ascending positions on, as numbers. Bytes past the end read as 0."""
    if len(data) < 8:
        data = memoryview(bytes(data).ljust(8, b"\0"))
    words = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))  # overlapping: one starts at every byte
    if not len(positions) or positions[-1] < len(words):
        whole: Ints = words[positions]
        return whole
    inside = np.minimum(positions, len(words) - 1)
    late = slice(int(np.searchsorted(positions, len(words))), None)
    found: Ints = words[inside]
    excess_bytes = positions[late] - (len(words) - 1)
    excess_bits = (8 * excess_bytes).astype(np.uint64)
    found[late] >>= excess_bits
    return found


def packed(data: memoryview, starts: Ints, lengths: Ints) -> pa.Array:
    """Ascending ranges of up to SHORT bytes as numbers, which are equal just where the texts are."""
    words = words_at(data, starts) & LOW_BYTES.take(lengths)
    words.view(np.uint8)[SHORT::8] = lengths
    return arrow.from_numpy(words)


def unpacked(words: pa.Array) -> pa.Array:
    """The bytes that packed() made these numbers of."""
    octets = arrow.to_numpy(words).view(np.uint8)
    lengths = octets[SHORT::8]
    is_text = (LOW_BYTES & np.uint64(0x0101010101010101)).take(lengths).view(bool)  # a True for each byte of text
    return arrow.sliced(octets[is_text], starts_of(lengths))
