"""What rests on sorting large arrays: ranking values, looking them up, and finding those that repeat."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dataset_split.util.integers import (
    FEW_CODES,
    SLICE,
    Ints,
    code_type,
    lookup,
    narrow,
    offset_type,
    spans,
    starts_of,
    tally,
)


def in_order(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The values sorted, and the position that each had. Equal integers keep their order.

    Sorting numbers is several times as fast as argsort, so each integer gets its position as its low bits.
    Where that pushes out bits of its own, the few that then tie are sorted again.
    """
    if values.dtype.kind not in "iu" or len(values) < SLICE:
        order = np.argsort(values, kind="stable" if values.dtype.kind in "iu" else None)
        return values[order], order
    least, room = values.min(), (len(values) - 1).bit_length()
    lost = max(0, (int(values.max()) - int(least)).bit_length() + room - 64)

    def high_bits(some: Ints) -> Ints:
        bits: Ints = np.subtract(some, least, dtype=np.uint64, casting="unsafe") >> lost << room
        return bits

    packed = np.empty(len(values), np.uint64)
    for at in range(0, len(values), SLICE):
        piece = high_bits(values[at : at + SLICE])
        positions = np.arange(at, at + len(piece), dtype=np.uint64)
        destination = packed[at : at + SLICE]
        np.bitwise_or(piece, positions, out=destination)
    packed.sort()
    order = packed.astype(code_type(len(values)))
    order &= (1 << room) - 1
    if not lost:  # the high bits are the values, and reading them in order is quicker than looking them up
        packed >>= room
        np.add(packed, least, out=packed, dtype=np.uint64, casting="unsafe")
        return packed.view(values.dtype) if values.itemsize == 8 else packed.astype(values.dtype), order
    del packed
    ordered = lookup(values, order)
    if len(falls := np.flatnonzero(ordered[1:] < ordered[:-1])):
        # The search works on values that are sorted only by their high bits, since it asks about nothing else.
        ties = unique(high_bits(ordered[falls])) >> room << lost
        lows = np.add(ties, least, dtype=np.uint64, casting="unsafe").astype(values.dtype)
        highs = np.minimum(lows, values.max() - ((1 << lost) - 1)) + ((1 << lost) - 1)
        firsts = np.searchsorted(ordered, lows)
        tied = spans(firsts, np.searchsorted(ordered, highs, "right") - firsts)
        tie_order = np.argsort(ordered[tied], kind="stable")
        again = tied[tie_order]
        ordered[tied], order[tied] = ordered[again], order[again]
    return ordered, order


def ranked(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct values in order, and each value's place among them."""
    if values.dtype.kind in "iu" and len(values) and values.min() >= 0 and (maximum := values.max()) < 2 * len(values):
        present = np.zeros(int(maximum) + 1, bool)
        present[values] = True
        distinct = present.nonzero()[0]
        rank_by_value = np.empty(len(present), code_type(len(distinct)))
        rank_by_value[distinct] = np.arange(len(distinct), dtype=rank_by_value.dtype)
        return distinct, lookup(rank_by_value, values)
    ordered, order = in_order(values) if (values[1:] < values[:-1]).any() else (values, slice(None))
    fresh = np.ones(len(values), bool)
    fresh[1:] = ordered[1:] != ordered[:-1]
    ranks = np.empty(len(values), code_type(len(values)))
    distinct = ordered[fresh]
    del ordered
    fresh[:1] = False
    ranks[order] = np.cumsum(fresh, dtype=ranks.dtype)
    return distinct, ranks


def by_code(codes: Ints, counts: Ints) -> Ints:
    """Positions sorted by code, in order within each: a stable argsort in narrow integers."""
    if codes.itemsize > 2 and len(counts) > FEW_CODES:  # NumPy's stable sort is quick only up to 16 bits
        return narrow(in_order(codes)[1])
    order = np.empty(len(codes), code_type(len(codes)))
    free = starts_of(counts)[:-1]
    step = max(SLICE, 4 * len(counts))
    for start in range(0, len(codes), step):
        piece = codes[start : start + step]
        if len(counts) <= FEW_CODES // 2:  # a pass that lists positions costs twice one that counts
            for code, at in enumerate(free.tolist()):
                rows = np.flatnonzero(piece == code)
                destination = order[at : at + len(rows)]
                np.add(rows, start, out=destination, casting="unsafe")
                free[code] += len(rows)
        else:
            here = np.bincount(piece, minlength=len(counts))
            order[spans(free, here)] = np.argsort(piece, kind="stable") + start
            free += here
    return order


def crossed(columns: list[Ints]) -> Ints:
    """One code per combination of codes, ordered column by column."""
    codes = columns[0]
    for column in columns[1:]:
        codes = narrow(ranked(codes.astype(np.int64) * (int(column.max(initial=0)) + 1) + column)[1])
    return codes


def find(wanted: Ints, known: Ints) -> Ints:
    """For each wanted value, a position in known that holds it, or -1."""
    found = np.full(len(wanted), -1, offset_type(len(known)))
    # Ids mostly stand where they stood, with any new ones behind them.
    shared = min(len(wanted), len(known))
    same = shared if (is_same := wanted[:shared] == known[:shared]).all() else int(is_same.argmin())
    found[:same] = np.arange(same, dtype=found.dtype)
    if len(known) and same < len(wanted):
        # Sorted queries walk the table once instead of missing the cache at every step.
        (table, order), (queries, asked), rest = in_order(known), in_order(wanted[same:]), found[same:]
        for at in range(0, len(queries), SLICE):
            places = np.searchsorted(table, queries[at : at + SLICE]).clip(max=len(known) - 1)
            hits = table[places] == queries[at : at + SLICE]
            found_indices = asked[at : at + SLICE][hits]
            sorted_indices = places[hits]
            rest[found_indices] = order[sorted_indices]
    return found


def unique(*arrays: NDArray[Any]) -> NDArray[Any]:
    """The distinct values of these arrays, in order. np.unique would import numpy.ma, which slows every start."""
    ordered = np.sort(np.concatenate(arrays, axis=None))
    found: NDArray[Any] = ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]
    return found


def repeated(values: Ints) -> Ints:
    """The distinct values that stand more than once."""
    ordered = np.sort(values)
    return ranked(ordered[1:][ordered[1:] == ordered[:-1]])[0]


def _slices(pieces: list[Ints]) -> tuple[list[Ints], list[int]]:
    slices = [each[at : at + SLICE] for each in pieces for at in range(0, len(each), SLICE)]
    return slices, starts_of(np.array(list(map(len, slices)), np.int64)).tolist()


def _shortened(digests: Ints, bits: int) -> Ints:
    return (digests * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - bits)).view(np.int64)


def short_repeats(pieces: list[Ints]) -> Ints:
    """32 bits of each digest that may repeat an earlier one. They sort in half the time and memory of 64."""
    slices, starts = _slices(pieces)
    short = np.empty(starts[-1], np.uint32)
    for start, piece in zip(starts, slices, strict=False):
        short[start : start + len(piece)] = _shortened(piece, 32)
    short.sort()
    twice: Ints = short[1:][short[1:] == short[:-1]]
    return twice


def twins(pieces: list[Ints], twice: Ints | None = None) -> tuple[Ints, Ints]:
    """Of 64-bit digests in pieces, end to end: the positions of those that recur, and a number for each value.

    `twice` is their `short_repeats`, if the caller has them already.
    """
    slices, starts = _slices(pieces)
    twice = short_repeats(pieces) if twice is None else twice
    bits = min(max(16, (128 * len(twice)).bit_length()), 26)
    maybe = np.zeros(1 << bits, bool)
    maybe[twice >> 32 - bits] = True
    near, values = np.zeros(starts[-1], bool), [np.zeros(0, np.uint64)]
    for start, piece in zip(starts, slices if len(twice) else (), strict=False):
        values.append(piece[maybe.take(_shortened(piece, bits), out=near[start : start + len(piece)], mode="clip")])
    del maybe
    suspects = np.concatenate(values)
    del values
    distinct, places = ranked(suspects)
    del suspects
    recurs = tally(places, len(distinct)) > 1
    near[near] = kept = lookup(recurs, places)
    return np.flatnonzero(near), lookup(starts_of(recurs), places[kept])
