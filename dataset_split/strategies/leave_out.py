"""loo and lpo: every row or group, or every combination of them, is held out in turn."""

import json
import math
from collections.abc import Iterator
from itertools import chain, combinations, pairwise

import numpy as np

from dataset_split.model import VALID, Part, Split, numbered
from dataset_split.strategies.job import Design, Job, Layer
from dataset_split.strategies.kfold import TRAIN_AND_VALID, purged_blocks
from dataset_split.util import DataError, counted
from dataset_split.util.integers import code_type, first_rows
from dataset_split.util.sequences import on_demand

_COUNTED_UP_TO = 1000  # choosing more than this many is far past any limit, and slow to count


def leave_one_out(job: Job) -> Design:
    """Fold i holds out row i, or the i-th group or set of copies to appear."""
    return _leave_out(job, 1)


def leave_p_out(job: Job) -> Design:
    """The folds hold out each combination of p rows, groups or blocks of time, in lexicographic order."""
    return _combinatorial(job) if job.keys.times else _leave_out(job, job.options.p)


def _combinatorial(job: Job) -> Design:
    """A row trains only if it would in the purged fold of each block that is held out."""
    options, rows = job.options, job.rows
    folds = math.comb(options.folds, min(options.p, options.folds - options.p, _COUNTED_UP_TO))

    def layers() -> Iterator[Layer]:
        for number, held in enumerate(combinations(purged_blocks(rows, options.folds, options.embargo), options.p)):
            codes = np.where(np.max(held, axis=0) == VALID, np.uint8(VALID), np.min(held, axis=0))
            yield Layer(rows.spread(codes), [Split(numbered("fold", number, folds), TRAIN_AND_VALID, len(rows))])

    return Design(folds, folds, layers())


def _leave_out(job: Job, p: int) -> Design:
    rows = job.rows.with_copies_as_groups
    units, count = rows.units
    if count <= p:
        raise DataError(
            f"Leaving {p:,} out of {counted(count, rows.unit_name)} leaves train empty. "
            + ("Lower -p." if p > 1 else "It takes at least two.")
        )
    folds = math.comb(count, min(p, count - p, _COUNTED_UP_TO))

    def layers() -> Iterator[Layer]:
        is_named, scope = "group" in job.options.given, len(rows)
        names = rows.keys.group_names(rows.of(np.arange(rows.keys.count))[first_rows(units, count)]) if is_named else []
        codes = chain.from_iterable(combinations(range(1, count + 1), p))
        every = np.fromiter(codes, code_type(count), folds * p).reshape(folds, p)

        def split(number: int, held: list[int]) -> Split:
            train = Part(tuple([(low + 1, high) for low, high in pairwise((0, *held, count + 1)) if low + 1 < high]))
            valid = Part(tuple([(code, code + 1) for code in held]))
            own = [names[code - 1] for code in held] if names else [None]
            value = json.dumps(own, ensure_ascii=False) if own[1:] else own[0]
            return Split(numbered("fold", number, folds), {"train": train, "valid": valid}, scope, None, value)

        splits = on_demand(
            folds, lambda some: list(map(split, some, every[some.start : some.stop].tolist(), strict=True))
        )
        yield Layer(rows.spread(units.astype(np.int64) + 1), splits)

    return Design(folds, 1, layers())
