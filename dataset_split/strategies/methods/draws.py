"""Random draws that pick the rows scikit-learn picks.

Each function consumes the RandomState stream call for call as its counterpart does, floating-point
rounding included. Reordering anything here changes which rows a seed gives.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.random import RandomState

from dataset_split.model import TRAIN, UNUSED, VALID
from dataset_split.util import integers
from dataset_split.util.integers import SLICE, Ints, code_type, permutation, spans, starts_of, tally
from dataset_split.util.sorting import by_code

Draw = tuple[Ints, Callable[[], Ints]]  # codes, and a way to get train in the order returned


def _shuffle_runs(values: Ints, counts: Ints, rng: RandomState) -> None:
    for start, stop in pairwise(starts_of(counts).tolist()):
        if stop - start > 1:
            rng.shuffle(values[start:stop])


def apportion(counts: Ints, total: int, rng: RandomState) -> Ints:
    """Share `total` among classes by largest remainder, drawing lots among equal remainders."""
    exact = counts / counts.sum() * total
    shares: Ints = np.floor(exact).astype(np.int64)
    owed = total - int(shares.sum())
    if owed > 0:
        remainders = exact - shares
        queue = np.argsort(-remainders, kind="stable")
        _, ties = np.unique(-remainders, return_counts=True)
        _shuffle_runs(queue, ties[starts_of(ties)[:-1] < owed], rng)
        rounded_up: Ints = queue[:owed]
        shares[rounded_up] += 1
    return shares


def draw(count: int, train: int, held: int, rng: RandomState) -> Draw:
    """Draw `train` and `held` of `count` rows, as ShuffleSplit does."""
    order = permutation(count, rng)
    codes = np.full(count, TRAIN, np.uint8)
    codes[order[:held]] = VALID
    codes[order[held + train :]] = UNUSED
    return codes, lambda: order[held : held + train]


def draw_stratified(classes: Ints, counts: Ints, train: int, held: int, rng: RandomState) -> Draw:
    """As StratifiedShuffleSplit. `counts` may hold zeros, for classes that these rows lack."""
    order = by_code(classes, counts)
    counts = counts[counts > 0]
    to_train = apportion(counts, train, rng)
    to_hold = apportion(counts - to_train, held, rng)
    _shuffle_runs(order, counts, rng)
    lengths = np.column_stack([to_train, to_hold, counts - to_train - to_hold]).ravel()
    in_order = np.repeat(np.tile(np.array([TRAIN, VALID, UNUSED], np.uint8), len(counts)), lengths)
    codes = np.full(len(classes), TRAIN, np.uint8)
    for start in range(0, len(order), SLICE):
        others = start + np.flatnonzero(in_order[start : start + SLICE] != TRAIN)
        codes[order[others]] = in_order[others]

    def returned() -> Ints:
        rows: Ints = order[in_order == TRAIN]
        rng.shuffle(rows)
        permutation(held, rng)  # the held-out rows are shuffled too, which moves the stream on
        return rows

    return codes, returned


def fold_sizes(count: int, folds: int) -> Ints:
    """The sizes of folds that differ by at most one row, the larger first."""
    sizes: Ints = count // folds + (np.arange(folds) < count % folds)
    return sizes


def deal(count: int, folds: int, rng: RandomState) -> Ints:
    """A fold for each row, as KFold(shuffle=True) gives."""
    dealt = np.empty(count, code_type(folds))
    dealt[permutation(count, rng)] = np.repeat(np.arange(folds, dtype=dealt.dtype), fold_sizes(count, folds))
    return dealt


def deal_stratified(classes: Ints, folds: int, rng: RandomState | None) -> Ints:
    """As StratifiedKFold: rows sorted by class go round the folds, then are shuffled within their class."""
    classes, width = integers.by_appearance(classes)
    counts = tally(classes, width)
    # A class of n rows that starts at fold f reaches min(n, folds) folds, the first n % folds once more.
    reach = np.minimum(counts, folds)
    owner = np.repeat(np.arange(width), reach)
    turn = spans(np.zeros(width, np.int64), reach)
    fold = (starts_of(counts)[owner] + turn) % folds
    owner_counts = counts[owner]
    has_extra_row = turn < owner_counts % folds
    times = owner_counts // folds + has_extra_row
    ascending = np.lexsort((fold, owner))
    slots = np.repeat(fold[ascending].astype(code_type(folds)), times[ascending])
    if rng:
        _shuffle_runs(slots, counts, rng)
    dealt = np.empty_like(slots)
    dealt[by_code(classes, counts)] = slots
    return dealt
