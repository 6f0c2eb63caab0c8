"""Deal units to parts so that each part's counts come as near their targets as they can.

The measure is the sum, over parts and columns, of |count - target| / target. A greedy start is
improved by tabu search over moves and swaps, a few hundred units at a time.

Work is bounded by steps, never by time. Each cell's cost is rounded to a whole number before any
sum, so sums are exact in any order and a seed gives the same deal on every machine.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.random import RandomState

from dataset_split.model import FREE
from dataset_split.strategies.balance.search import SCALE, Search
from dataset_split.strategies.balance.units import Units
from dataset_split.util.integers import (
    Bools,
    Floats,
    Ints,
    code_type,
    lookup,
    offset_type,
    permutation,
    starts_of,
    tally,
    where,
)
from dataset_split.util.sorting import by_code

_LOOSE = 0.6  # of the work
_GREEDY = 3000  # the largest units, placed one by one
_JITTER = 0.3
_ROOM = 4  # times over that a unit must fit, for chance to place it
_SIZE_WEIGHT = 0.5  # of part sizes, against all the classes together


def optimise(
    units: Units, targets: Floats, pinned: Ints, filled: int, rng: RandomState, placed: Floats | float = 0.0
) -> Ints:
    """Each unit's part. Pinned units stay, and the first `filled` parts get a unit each if any is free.

    `placed` is what the parts hold already, apart from these units.
    """
    parts, free = pinned.copy(), pinned == FREE
    if not free.any():
        return parts
    count = len(targets)
    errors = -np.rint((targets - placed) * 2**16) / 2**16  # so that adding and removing counts is exact
    if not free.all():
        errors += units.by_part(np.where(pinned == FREE, count, pinned), count + 1)[:count]
    weights = np.divide(SCALE, targets, out=np.full_like(targets, SCALE), where=targets > 0)
    firm = weights.copy()
    firm[:, 0] *= max(1.0, _SIZE_WEIGHT * (units.width - 1))
    if units.sizes.max() == 1:  # single rows can always meet the sizes, so no class may outbid them
        class_weights = np.minimum(weights[:, 1:], SCALE)
        min_size_weight = 2 * class_weights.sum(axis=1).max()
        size_weights = firm[:, 0]
        np.maximum(size_weights, min_size_weight, out=size_weights)
    least = (np.arange(count) < filled) & (np.bincount(pinned[pinned != FREE], minlength=count) == 0)
    movable = units if free.all() else units.take(where(free))
    dealt = _start(movable, errors.copy(), weights, least, rng)
    # Firm sizes leave few swaps open, so the classes are settled first, with size as just one more column.
    for stage, effort in ((weights, _LOOSE), (firm, 1 - _LOOSE)):
        dealt = Search(movable, dealt, errors, stage, least, rng).run(effort)
    parts[free] = dealt
    return parts


def _start(units: Units, errors: Floats, weights: Floats, least: Bools, rng: RandomState) -> Ints:
    """The heaviest units go one by one where they are needed most; the others fill what is left."""
    per_row = 1 / np.maximum(units.totals, 1)
    heft, rarest = np.empty(len(units), np.uint32), np.empty(len(units), code_type(units.width))
    for these, some in units.slices():
        # A unit's heft is the largest share that it holds of any column; that class is its rarest.
        shares = np.rint(some.counts * per_row[some.columns] * SCALE).astype(np.int64) * some.width + some.columns
        heft[these] = np.maximum.reduceat(shares, some.starts[:-1]) // some.width
        rarest[these] = np.maximum.reduceat(shares * (some.columns > 0), some.starts[:-1]) % some.width
    order = permutation(len(units), rng)
    heft = lookup(heft, order)
    wanted = min(max(_GREEDY, len(errors)), len(units))
    lightest = np.partition(heft, -wanted)[-wanted]
    head = np.concatenate([np.flatnonzero(heft > lightest), np.flatnonzero(heft == lightest)[:wanted]])
    head = head[np.argsort(-heft[head].astype(np.int64), kind="stable")[:wanted]]
    # Roughly by heft: an exact order would give every seed the same start.
    jitter = rng.uniform(1 - _JITTER, 1, wanted)
    sort_keys = -jitter * heft[head]
    head = head[np.argsort(sort_keys, kind="stable")]
    del heft
    parts = np.empty(len(units), np.int32)
    parts[order[head]] = list(_one_by_one(units.take(order[head]), per_row, errors, weights, least.copy(), rng))
    if wanted < len(units):
        order = np.delete(order, head)
        _fill(parts, units, order, rarest, errors, rng)
    return parts


def _one_by_one(
    units: Units, per_row: Floats, errors: Floats, weights: Floats, empty: Bools, rng: RandomState
) -> Iterator[int]:
    lots, luck = rng.permutation(len(errors)), rng.random_sample(len(units))
    for done, (start, stop) in enumerate(pairwise(units.starts.tolist())):
        columns, counts = units.columns[start:stop], units.counts[start:stop].astype(float)
        size_deficits = -errors[:, 0]
        odds = np.maximum(size_deficits, 1e-9).cumsum()
        part = min(np.searchsorted(odds, luck[done] * odds[-1], "right"), len(odds) - 1)
        needed = len(units) - done <= empty.sum()
        # Chance places a unit that fits with room to spare, so that seeds differ and size does not decide.
        if needed or (errors[part, columns] + _ROOM * counts > 0).any():
            mean_errors = errors.take(columns, axis=1) + counts / 2
            weighted_errors = mean_errors * weights.take(columns, axis=1)
            cell_costs = weighted_errors * (counts * per_row[columns])
            cost = np.rint(cell_costs).sum(1)
            if needed:
                cost[~empty] = np.inf
            part = lots[cost[lots].argmin()]
        errors[part, columns] += counts
        empty[part] = False
        yield int(part)


def _fill(parts: Ints, units: Units, rest: Ints, rarest: Ints, errors: Floats, rng: RandomState) -> None:
    """File each unit under its rarest class, and cut each file in proportion to the parts' need for that class."""
    files = lookup(rarest, rest)
    counts = tally(files, units.width)
    rest = lookup(rest, by_code(files, counts))
    edges = starts_of(lookup(units.sizes, rest), offset_type(units.totals[0]))
    firsts = starts_of(counts)
    need = np.cumsum(np.maximum(-errors, 0) + 1e-9, axis=0)
    rows = edges[firsts[:-1]] + np.floor(need / need[-1] * np.diff(edges[firsts]) + rng.uniform(0, 0.99, units.width))
    cuts = np.searchsorted(edges, rows.T.ravel().astype(edges.dtype))
    parts[rest] = np.repeat(np.tile(np.arange(len(errors), dtype=np.int32), units.width), np.diff(cuts, prepend=0))
