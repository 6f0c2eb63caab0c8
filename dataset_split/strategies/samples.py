"""sample: one part of a given size, or several, each inside the next."""

from copy import replace

import numpy as np
from numpy.random import RandomState

from dataset_split.model import FREE, MAIN, VALID, Part, Split, numbered
from dataset_split.options.registry import SAMPLE
from dataset_split.strategies.balance.dealer import Dealer
from dataset_split.strategies.job import Design, Job, Layer, Rows
from dataset_split.strategies.methods.hold_out import Ask, cut
from dataset_split.util import DataError, UsageError
from dataset_split.util.integers import Bools, code_type


def samples(job: Job) -> Design:
    """The smallest is the test set of a holdout of its size. Each larger one is drawn with that one's rows pinned."""
    keys = job.keys
    sizes = sorted(job.options.size, key=lambda size: size.amount if size.is_timed else size.share(keys.count))
    if len({size.unit for size in sizes}) > 1 and (keys.within is not None or any(size.is_timed for size in sizes)):
        raise UsageError("With --within or a duration, give every --size in the same unit.")
    codes = np.zeros(keys.count, code_type(len(sizes)))
    taken = np.zeros(keys.count, bool) if job.pinned is None else job.pinned == VALID
    for code, size in enumerate(sizes, 1):
        taken = taken | _draw(job, Ask("size", size, None, keys.strata, may_take_all=True), taken)
        codes[taken & (codes == 0)] = code
    names = [numbered(SAMPLE, number, len(sizes)) for number in range(len(sizes))] if sizes[1:] else [SAMPLE]
    parts = {each: Part.of((1, code + 1)) for code, each in enumerate(names, 1)}
    is_counted = keys.groups is not None and keys.within is None
    asked = {each: size.up(keys.count) for each, size in zip(names, sizes, strict=True)} if is_counted else None
    return Design(1, 1, [Layer(codes, [Split(MAIN, parts, keys.count, asked, is_nested=True)])])


def _draw(job: Job, ask: Ask, taken: Bools) -> Bools:
    keys, rows = job.keys, Rows(job.keys)
    assert ask.held
    if keys.within is None and not ask.held.is_timed and (wanted := ask.held.up(keys.count)) >= keys.count:
        if wanted > keys.count:
            raise DataError(f"--size {ask.held} is more than the {keys.count:,} rows that there are. Ask for less.")
        return np.ones(keys.count, bool)
    pins = np.where(taken, VALID, FREE).astype(np.int8) if taken.any() else None
    if pins is not None:
        free = keys.copies().among(~taken)
        rows = (rows if keys.within is not None else Rows(replace(keys, copies=lambda: free))).with_pins(pins)
    held: Bools = cut(rows, ask, RandomState(job.options.seed), Dealer(job.notes), pins)[0] == VALID
    return held
