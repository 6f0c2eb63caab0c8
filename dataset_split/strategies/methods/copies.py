"""Keeping copies together in a random draw, without giving up its sizes or class counts."""

from collections.abc import Callable

import numpy as np
from numpy.random import RandomState

from dataset_split.model import FREE, Classes
from dataset_split.strategies.balance.dealer import Dealer
from dataset_split.strategies.job import Rows
from dataset_split.util.integers import SLICE, Bools, Ints, lookup, spans, starts_of, tally

_ROWS_FOR_ONE_MISS = 100_000


def draw_with_copies(
    draw: Callable[[Rows, Ints | None], Ints], rows: Rows, strata: Classes | None, pins: Ints | None, rng: RandomState
) -> Ints:
    """A part for each row, the same for all the rows of a set of copies.

    `draw(rows, pins)` is the draw for data without copies, and its result stands if there are none.
    Each set goes where that puts its first row, so it has the same chance of a part as any row. Single
    rows then restore the counts. Where they cannot, the sets are dealt as groups.
    """
    if rows.keys.groups is not None:
        return draw(rows.with_copies_as_groups, pins)
    drawn = draw(rows, pins)
    if not len(copies := rows.copies):
        return drawn
    single = np.ones(len(rows), bool) if pins is None else rows.of(pins) == FREE
    single[copies.rows] = False
    codes = drawn.copy()
    codes[copies.rows] = drawn[copies.first_of_set]
    if not Dealer.needed(rows.keys):
        if _restore(codes, drawn, single, rows.of(strata.codes) if strata else None, rng):
            return codes
    elif 2 * len(copies) < len(rows):
        kept = np.full(rows.keys.count, FREE, np.int32)
        kept[slice(None) if rows.index is None else rows.index] = np.where(single, FREE, codes.astype(np.int32))
        if _restore(codes := draw(rows, kept), drawn, single, None, rng):
            return codes
    codes = draw(rows.with_copies_as_groups, pins)
    _restore(codes, drawn, single, rows.of(strata.codes) if strata else None, rng)
    return codes


def _restore(codes: Ints, wanted: Ints, single: Bools, classes: Ints | None, rng: RandomState) -> bool:
    """Move single rows until `codes` has the class counts, then the sizes, of `wanted`. Says if it came near."""
    width = int(max(codes.max(), wanted.max())) + 1
    misses = [_move_singles(codes, wanted, single, each, width, rng) for each in (classes, None)[classes is None :]]
    emptied = (
        (tally(codes, width) == 0) & (tally(wanted, width) > 0) if len(codes) < _ROWS_FOR_ONE_MISS else np.zeros(0)
    )
    return max(misses) <= 1 + len(codes) // _ROWS_FOR_ONE_MISS and not emptied.any()


def _move_singles(codes: Ints, wanted: Ints, single: Bools, classes: Ints | None, width: int, rng: RandomState) -> int:
    """Within each class, move random single rows from parts with too many to parts with too few.

    Returns the largest count that is still wrong. A cell is a class and a part.
    """
    moved = np.flatnonzero(codes != wanted)
    height = 1 if classes is None else int(classes.max()) + 1

    def cells_of(parts: Ints, rows: Ints | slice) -> Ints:
        part_indices = parts[rows].astype(np.int64)
        if classes is None:
            return part_indices
        class_offsets = classes[rows].astype(np.int64) * width
        return part_indices + class_offsets

    surplus = tally(cells_of(codes, moved), height * width) - tally(cells_of(wanted, moved), height * width)
    if not surplus.any():
        return 0
    # Each row of a cell is offered with a chance that all but surely gives enough of them.
    singles = tally(codes[single], width, None if classes is None else classes[single], height)
    sample_sizes = 2 * surplus + 30
    pool_sizes = np.maximum(singles, 1)
    sampling_rates = sample_sizes / pool_sizes
    odds = np.where(surplus > 0, sampling_rates, 0)
    offered = []
    for start in range(0, len(codes), SLICE):
        piece = slice(start, start + SLICE)
        chances = lookup(odds, cells_of(codes, piece))
        offered.append(start + np.flatnonzero((rng.random_sample(len(chances)) < chances) & single[piece]))
    rows = rng.permutation(np.concatenate(offered))
    rows = rows[np.argsort(cells_of(codes, rows), kind="stable")]
    available = tally(cells_of(codes, rows), len(surplus))
    given = np.minimum(available, surplus.clip(0))
    leaving = rows[spans(starts_of(available)[:-1], given)]
    # Each class hands its leaving rows to its own short cells, in turn.
    lacking = (-surplus).clip(0).reshape(height, width)
    places = spans(starts_of(lacking.sum(axis=1))[:-1], given.reshape(height, width).sum(axis=1))
    arriving = np.repeat(np.arange(lacking.size), lacking.ravel())[places]
    codes[leaving] = arriving % width
    return int(np.abs(surplus - given + tally(arriving, len(surplus))).max())
