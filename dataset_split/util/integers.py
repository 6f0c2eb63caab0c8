"""Small operations on arrays of integer codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[Any]  # of the narrowest type that fits, so widen before doing arithmetic
Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]

SLICE = 1 << 18  # rows whose 64-bit temporaries stay in cache
FEW_CODES = 24  # up to which a pass for each is quicker than one pass for all


def code_type(most: int) -> np.dtype[Any]:
    """The narrowest integer type that holds 0 to `most`."""
    return np.min_scalar_type(most) if most < 2**32 else np.dtype(np.int64)


def offset_type(most: float) -> type[np.signedinteger[Any]]:
    """32 bits, where that holds `most` with room for arithmetic; else 64."""
    return np.int32 if most < 2**30 else np.int64


def narrow(values: Ints) -> Ints:
    """Values that are not negative, in the narrowest type that holds them."""
    return values.astype(code_type(int(values.max(initial=0))), copy=False)


def permutation(count: int, rng: np.random.RandomState) -> Ints:
    """As rng.permutation(count), with the same result, in narrow integers."""
    order = np.arange(count, dtype=code_type(count))
    rng.shuffle(order)
    return order


def starts_of(counts: Ints, kind: type[np.signedinteger[Any]] = np.int64) -> Ints:
    """Offsets of consecutive runs, with the total last."""
    starts = np.empty(len(counts) + 1, kind)
    starts[0], starts[1:] = 0, counts
    return np.add.accumulate(starts, dtype=kind, out=starts)  # in place: a sum into another type copies twice


def spans(starts: Ints, counts: Ints) -> Ints:
    """The ranges start..start+count, end to end."""
    offsets = starts_of(counts)
    output_starts = offsets[:-1]
    shifts = starts - output_starts
    output_positions = np.arange(offsets[-1])
    positions: Ints = shifts.repeat(counts) + output_positions
    return positions


def tally(codes: Ints, width: int, outer: Ints | None = None, height: int = 1) -> Ints:
    """Count codes, or (outer, code) pairs into a flat table, without widening the whole array."""
    counts = np.zeros(width * height, np.int64)
    step, is_few = max(SLICE, len(counts)), len(counts) <= FEW_CODES and codes.itemsize == 1 and len(codes) > SLICE
    for start in range(0, len(codes), step):
        cells = codes[start : start + step]
        if outer is not None:
            cells = outer[start : start + step].astype(codes.dtype if is_few else np.int64) * width + cells
        if is_few:
            counts += [np.count_nonzero(cells == code) for code in range(len(counts))]
        else:
            counts += np.bincount(cells, minlength=len(counts))
    return counts


def lookup(table: NDArray[Any], codes: Ints) -> NDArray[Any]:
    """table[codes], without widening the whole array."""
    found = np.empty(len(codes), table.dtype)
    for start in range(0, len(codes), SLICE):
        batch_codes = codes[start : start + SLICE]
        found[start : start + SLICE] = table.take(batch_codes)
    return found


def where(mask: Bools) -> Ints:
    """As np.flatnonzero, in narrow integers."""
    kind = code_type(len(mask))
    pieces = ((np.flatnonzero(mask[at : at + SLICE]) + at).astype(kind) for at in range(0, len(mask), SLICE))
    return np.concatenate([np.zeros(0, kind), *pieces])


def first_rows(codes: Ints, width: int) -> Ints:
    """Where each code first stands; len(codes) for one that never does."""
    first = np.full(width, len(codes), np.int64)
    for start in range(0, len(codes), SLICE):
        piece = codes[start : start + SLICE]
        np.minimum.at(first, piece, np.arange(start, start + len(piece)))
        if width < SLICE and first.max() < len(codes):
            break
    return first


def by_appearance(codes: Ints) -> tuple[Ints, int]:
    """Renumber codes in order of first appearance. Also gives how many there are."""
    first = first_rows(codes, int(codes.max(initial=0)) + 1)
    present = int((first < len(codes)).sum())
    if len(first) < SLICE:
        return lookup(narrow(np.argsort(np.argsort(first))), codes), present
    opens = np.zeros(len(codes) + 1, bool)
    opens[first] = True
    return lookup(lookup(np.cumsum(opens, dtype=code_type(len(codes) + 1)), first) - 1, codes), present


def mixed(left: Ints, right: Ints) -> Ints:
    """Fold one array of 64-bit digests into another. Stored digests depend on these constants."""
    digests: Ints = left * np.uint64(0x9E3779B97F4A7C15) + right + np.uint64(1)
    for start in range(0, len(digests), SLICE):
        state = digests[start : start + SLICE]
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            state ^= state >> np.uint64(shift)
            state *= np.uint64(factor)
        state ^= state >> np.uint64(31)
    return digests


def components(ties: list[Ints]) -> Ints:
    """A group for each row, numbered in order of appearance."""
    groups = ties[0]
    for codes in ties[1:]:
        # Each row joins its group to that of one row with the same code.
        anchors = np.zeros(int(codes.max(initial=0)) + 1, groups.dtype)
        anchors[codes] = groups
        groups = lookup(_roots(groups, lookup(anchors, codes), int(groups.max(initial=0)) + 1), groups)
    return by_appearance(groups)[0]


def linked(sets: Ints, left: Ints, right: Ints) -> Ints:
    """Each item's set, named by its least item, once the sets of these pairs of items are joined."""
    return _roots(sets[left], sets[right], len(sets))[sets].astype(sets.dtype) if len(left) else sets


def _roots(left: Ints, right: Ints, count: int) -> Ints:
    """Union-find on whole arrays: hook each larger root under a smaller one, then flatten the trees."""
    parent = np.arange(count, dtype=code_type(count))
    while (apart := left != right).any():
        left, right = left[apart], right[apart]
        np.minimum.at(parent, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(flatter := parent[parent], parent):
            parent = flatter
        left, right = parent[left], parent[right]
    return parent
