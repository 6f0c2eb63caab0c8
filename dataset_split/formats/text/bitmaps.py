"""Bitmaps over text: one bit for each byte, in 64-bit words, the first byte in the lowest bit."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count

import numpy as np

from dataset_split.util.integers import Bools, Ints, starts_of

ONE = np.uint64(1)
_NO_BITS = np.zeros(1, np.uint64)
_EACH_BYTE = np.uint64(0x0101010101010101)
_HIGH_BITS = np.uint64(0x8080808080808080)
_NTH_BIT = np.argsort(
    1 - np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little"), kind="stable"
).ravel()
_SLICE = 1 << 21  # bytes compared at once


def bits_of(data: Ints, byte: int) -> Ints:
    """A bitmap of the places that hold this byte. It always has at least one spare bit at its end."""
    packed = np.zeros((len(data) // 64 + 1) * 8, np.uint8)
    equal = np.empty(min(len(data), _SLICE), bool)
    for start in range(0, len(data), _SLICE):
        piece = data[start : start + _SLICE]
        found = np.packbits(np.equal(piece, byte, out=equal[: len(piece)]), bitorder="little")
        packed[start // 8 : start // 8 + len(found)] = found
    return packed.view("<u8")


def after(bits: Ints, step: int = 1) -> Ints:
    """The bits moved `step` places on: 1 to 63, or whole words."""
    if step >= 64:
        return np.append(np.zeros(step // 64, bits.dtype), bits)[: len(bits)]
    moved = bits << np.uint64(step)
    moved[1:] |= bits[:-1] >> np.uint64(64 - step)
    return moved


def before(bits: Ints, step: int = 1) -> Ints:
    """The bits moved `step` places back: 1 to 63, or whole words."""
    if step >= 64:
        return np.append(bits, np.zeros(step // 64, bits.dtype))[-len(bits) :]
    moved = bits >> np.uint64(step)
    moved[:-1] |= bits[1:] << np.uint64(64 - step)
    return moved


def taken_by(openers: Ints) -> Ints:
    """The bytes that belong to the opener before them: an escape, or the first byte of a two-byte character.

    In a run of openers, the first takes the second, the third the fourth, and so on. Each round doubles
    the distance that this is known for.
    """
    active, run, step = openers & ~after(openers), openers & before(openers), 2
    while run.any():
        active |= after(active & run, step)
        run, step = run & before(run, step), 2 * step
    return after(active & openers)


def positions_of(bits: Ints) -> Ints:
    """The places of the set bits, in order.

    Where no word has two, subtracting 1 sets just the bits below a word's own, and their count is its place.
    Otherwise the bytes are unpacked: all, or only those that have any, if they are few.
    """
    if not (bits & (bits - ONE)).any():
        words = np.flatnonzero(bits != 0)
        places: Ints = (words << 6) + np.bitwise_count(bits.take(words) - ONE)
        return places
    octets = bits.view(np.uint8)
    if 4 * np.count_nonzero(octets) > len(octets):
        return np.flatnonzero(np.unpackbits(octets, bitorder="little").view(bool))
    busy = np.flatnonzero(octets != 0)
    within = np.flatnonzero(np.unpackbits(octets.take(busy), bitorder="little").view(bool))
    found: Ints = (busy.take(within >> 3) << 3) + (within & 7)
    return found


def bits_at(positions: Ints, size: int) -> Ints:
    """A bitmap of `size` places, in which these distinct ones are set."""
    bits = np.zeros(size // 64 + 1, np.uint64)
    np.add.at(bits, positions >> 6, ONE << (positions & 63).view(np.uint64))
    return bits


def is_set(bits: Ints, positions: Ints) -> Bools:
    """Whether the bit at each place is set."""
    found: Bools = (bits.view(np.uint8)[positions >> 3] >> (positions & 7)) & 1 == 1
    return found


def running_parity(toggles: Ints, inside: bool) -> Ints:
    """For each place, whether an odd number of toggles stands at or before it. With quotes, that is "inside".

    Six shifts, each twice as far, give the parity within a word. Its top bit is then the parity of the
    whole word, and negating the running parity of those gives all ones where later words must be flipped.
    """
    state = toggles.copy()
    for step in (1, 2, 4, 8, 16, 32):
        state ^= state << np.uint64(step)
    odd = state >> np.uint64(63)
    state ^= -(np.bitwise_xor.accumulate(odd) ^ odd ^ np.uint64(inside))
    return state


class Marks:
    """Set bits, with the means to count them and to find the n-th."""

    def __init__(self, bits: Ints) -> None:
        self.bits = bits
        self._ahead = starts_of(np.bitwise_count(bits))
        self.count = int(self._ahead[-1])

    def rank(self, positions: Ints) -> Ints:
        """How many marks stand before each position: those in earlier words, plus the lower bits of its own word."""
        words = positions >> 6
        lower = (ONE << (positions & 63).view(np.uint64)) - ONE
        ranks: Ints = self._ahead.take(words) + np.bitwise_count(self.bits.take(words) & lower)
        return ranks

    def select(self, numbers: Ints) -> Ints:
        """The position of each numbered mark.

        A search finds its word. Multiplying the counts of the word's eight bytes by 0x0101...01 gives their
        running sums, one in each byte. One subtraction compares all eight with the wanted number, and the
        count of high bits that survive is the byte that holds the mark. A table gives the bit in that byte.
        """
        if 4 * numbers.size > self.count:
            return self._all.take(numbers)
        words = np.searchsorted(self._ahead, numbers, "right") - 1
        wanted, bits = (numbers - self._ahead.take(words)).view(np.uint64), self.bits.take(words)
        running = np.bitwise_count(bits.view(np.uint8)).view("<u8") * _EACH_BYTE
        shift = np.bitwise_count(((wanted * _EACH_BYTE | _HIGH_BITS) - running) & _HIGH_BITS) << 3
        wanted -= (running << np.uint64(8)) >> shift & np.uint64(255)
        within = _NTH_BIT.take(((bits >> shift & np.uint64(255)) * np.uint64(8) + wanted).view(np.int64))
        found: Ints = (words << 6) + shift + within
        return found

    def walk_on(self, positions: Ints, numbers: Ints) -> Iterator[Ints]:
        """The first mark at or after each position, which has this number; then the one after that.

        One read fetches the next 56 bits. Subtracting 1 flips them up to the nearest mark, so the flips count the way.
        """
        window = self._windows[(positions >> 3) + 8] >> (positions & 7) & (1 << 56) - 1
        for step in count():
            lower = window - 1
            found = positions + np.bitwise_count(lower & ~window)
            if window.min() == 0:
                far = np.flatnonzero(window == 0)
                found[far] = self.select(numbers[far] + step)
            yield found
            window &= lower

    def walk_back(self, positions: Ints, numbers: Ints) -> Iterator[Ints]:
        """For marks at these positions and with these numbers: the mark before each, then the one before that.

        One read fetches the 48 bits before a mark. Read as a float, their exponent is the place of the
        highest bit, which is the nearest mark. Where the bits run out, select() finds it.
        """
        base = positions - 48
        window = (self._windows[(base >> 3) + 8] >> (base & 7) & (1 << 48) - 1).astype(np.float64)
        base -= 1023  # the bias of a float's exponent
        for step in count(1):
            highest = window.view(np.int64) & 0x7FF << 52  # without its fraction, a float is its highest bit
            found = highest >> 52
            found += base
            if highest.min() == 0:
                far = np.flatnonzero(highest == 0)
                found[far] = self.select((numbers[far] - step).clip(0))
            yield found
            window -= highest.view(np.float64)

    @cached_property
    def _windows(self) -> Ints:
        """The 64 bits from each byte of the bitmap on, after a word of padding."""
        padded = np.concatenate([_NO_BITS, self.bits, _NO_BITS])
        return np.ndarray(8 * len(padded) - 7, "<i8", padded, strides=(1,))

    @cached_property
    def _all(self) -> Ints:
        return positions_of(self.bits)
