"""Drawing one part so that every group has about the same chance of being in it, whatever its size.

Asked for one small part, the optimiser would fill it with small groups, since they fit best. So it is
asked for as many equal parts as the groups can fill, and chance picks one of them. Every group is in
one of those parts, so all have the same chance.
"""

import numpy as np
from numpy.random import RandomState

from dataset_split.model import FREE
from dataset_split.strategies.balance.optimiser import optimise
from dataset_split.strategies.balance.units import Units
from dataset_split.util.integers import Bools, Floats, Ints, code_type

_TOO_LARGE = 1.25  # times the size of the part
_MOST_PARTS = 20  # to deal at once; a smaller share is drawn in steps
_STEP = 8  # how many times the part an earlier step draws
_SIZE_SLACK = 0.25  # of the part's size: how much further from it than the best part a part may be
_VERY_FEW_UNITS, _FEW_UNITS, _MANY_UNITS = 40, 100, 1000
_BANDS = 5
_BAND_WEIGHT = 0.05  # of a class's
_MOST_SCATTERED = 8


def draw_fairly(units: Units, need: Floats, target: Floats, rng: RandomState) -> Bools:
    """Choose units whose counts add up to about `need`. Of two or more units, some but never all are chosen.

    `target` is what the part is to hold in the end, with the rows that it has already. Errors are
    measured against it.
    """
    if need[0] > units.totals[0] / 2:  # draw the smaller side
        rest = np.maximum(units.totals - need, 0)
        return ~draw_fairly(units, rest, np.maximum(rest, target - need), rng)
    pool = np.flatnonzero(_fitting(units.sizes, need[0]))
    if len(pool) == len(units) and units.totals[0] > _MOST_PARTS * need[0] and len(units) > _MOST_PARTS * _STEP:
        pool = np.flatnonzero(draw_fairly(units, _STEP * need, _STEP * target, rng))
    if len(pool) == len(units):
        return _one_of_equal_parts(units, need, target, rng)
    chosen, smaller = np.zeros(len(units), bool), units.take(pool)
    chosen[pool] = len(pool) == 1 or smaller.totals[0] <= need[0] or draw_fairly(smaller, need, target, rng)
    return chosen


def _fitting(sizes: Ints, wanted: float) -> Bools:
    """The units that fit in the part. Where they cannot fill it, the next larger ones too, if those come nearer."""
    fits: Bools = sizes <= _TOO_LARGE * wanted
    if fits.all():
        return fits
    next_size = float(sizes[~fits].min())
    if not fits.any() or next_size - wanted < wanted - sizes[fits].sum():
        return sizes <= _TOO_LARGE * next_size
    return fits


def _one_of_equal_parts(units: Units, need: Floats, target: Floats, rng: RandomState) -> Bools:
    """Deal the units to parts of this need and to one part for what is left over, and pick one of the former."""
    count = int(min(units.totals[0] / max(need[0], 1) + 0.01, len(units)))
    has_left_over = units.totals[0] - count * need[0] >= count / 2
    # Many units spread evenly over equal parts by themselves, but the part for the left-over would attract small ones.
    banded = _with_size_bands(units) if len(units) <= (_MANY_UNITS if has_left_over else _FEW_UNITS) else units
    per_band = banded.totals[units.width :] * need[0] / units.totals[0]
    need, target = np.append(need, per_band), np.append(target, per_band / _BAND_WEIGHT)
    remainder = banded.totals - count * need
    left_over = np.maximum(remainder, 0)
    needs = np.array([need] * count + ([left_over] if has_left_over else []))
    targets = np.tile(target, (len(needs), 1))
    parts = optimise(banded, targets, _head_start(units, needs[:, 0], rng), count, rng, targets - needs)
    misses = np.abs(np.bincount(parts, units.sizes, count)[:count] - need[0])
    chosen: Bools = parts == rng.choice(np.flatnonzero(misses <= misses.min() + _SIZE_SLACK * need[0]))
    return chosen


def _with_size_bands(units: Units) -> Units:
    """Add a column for each fifth of the units by size, so that every part takes small and large ones alike."""
    edges = np.sort(units.sizes)[(np.arange(1, _BANDS) / _BANDS * (len(units) - 1)).astype(int)]
    bands = units.width + np.searchsorted(edges, units.sizes)
    ends = units.starts[1:]
    columns = np.insert(units.columns.astype(code_type(units.width + _BANDS)), ends, bands)
    starts = units.starts + np.arange(len(units) + 1)
    return Units(starts, columns, np.insert(units.counts, ends, 1), units.width + _BANDS)


def _head_start(units: Units, sizes: Floats, rng: RandomState) -> Ints:
    """Of very few units, pin some at random where they leave room. Or every seed could end at the same best deal."""
    pinned, room = np.full(len(units), FREE, np.int32), 0.6 * sizes
    for unit in rng.randint(
        len(units), size=(min(len(units) // 3, _MOST_SCATTERED) if len(units) <= _VERY_FEW_UNITS else 0)
    ):
        part = rng.choice(len(sizes), p=sizes / sizes.sum())
        if pinned[unit] == FREE and units.sizes[unit] <= room[part]:
            pinned[unit] = part
            room[part] -= units.sizes[unit]
    return pinned
