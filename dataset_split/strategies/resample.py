"""shuffle-split and bootstrap: a fresh draw for each repeat."""

from collections.abc import Iterator

import numpy as np
from numpy.random import RandomState

from dataset_split.model import Part, Split, numbered
from dataset_split.strategies.balance.dealer import Dealer
from dataset_split.strategies.job import Design, Job, Layer, Rows
from dataset_split.strategies.kfold import TRAIN_AND_VALID, asked
from dataset_split.strategies.methods.draws import apportion
from dataset_split.strategies.methods.hold_out import Ask, cut
from dataset_split.util import DataError
from dataset_split.util.integers import Ints, lookup, narrow, starts_of
from dataset_split.util.sorting import by_code

MAX_DRAWS_PER_ROW = 1000


def shuffle_split(job: Job) -> Design:
    """Each repeat is an independent holdout, so a row may be held out many times or never."""
    options, rows = job.options, job.rows
    sizes, train = job.sizes(len(rows))
    ask = Ask("valid", sizes["valid"], train, job.keys.strata)

    def layers() -> Iterator[Layer]:
        rng, dealer = RandomState(options.seed), Dealer(job.notes, "seed" in options.given)
        for repeat in range(options.repeats):
            codes, returned = cut(rows, ask, rng, dealer, job.pins(repeat))
            returned()  # scikit-learn orders each result before it draws the next
            name = numbered("fold", repeat, options.repeats)
            yield Layer(rows.spread(codes), [Split(name, TRAIN_AND_VALID, len(rows), asked(rows, *ask.counts(rows)))])

    return Design(options.repeats, options.repeats, layers())


def bootstrap(job: Job) -> Design:
    """Rows, or whole groups, are drawn with replacement; valid holds exactly those never drawn."""
    options, rows = job.options, job.rows.with_copies_as_groups
    wanted = options.train.down(len(rows)) if options.train else len(rows)
    if not 0 < wanted <= MAX_DRAWS_PER_ROW * len(rows):
        raise DataError(
            f"--train asks for {wanted:,} draws from {len(rows):,} rows. "
            f"Ask for at least one, and at most {MAX_DRAWS_PER_ROW:,} a row."
        )
    units, count = rows.units
    draws = max(1, (2 * wanted * count + len(rows)) // (2 * len(rows)))
    strata = _unit_strata(rows)
    sizes = np.bincount(strata)
    sizes, members = sizes[sizes > 0], by_code(strata, sizes)

    def layers() -> Iterator[Layer]:
        rng = RandomState(options.seed)
        for repeat in range(options.repeats):
            quotas = sizes if draws == count else apportion(sizes, draws, rng)
            times = np.empty(count, np.int64)
            for start, size, quota in zip(starts_of(sizes).tolist(), sizes.tolist(), quotas.tolist(), strict=False):
                times[members[start : start + size]] = np.bincount(rng.randint(size, size=quota), minlength=size)
            codes = lookup(narrow(times + 1), units)
            parts = {"train": Part(((2, int(codes.max()) + 1),), drawn=True), "valid": Part.of((1, 2))}
            yield Layer(rows.spread(codes), [Split(numbered("fold", repeat, options.repeats), parts, len(rows))])

    return Design(options.repeats, options.repeats, layers())


def _unit_strata(rows: Rows) -> Ints:
    """The stratum in which each unit is drawn: a row's class, or a group's commonest."""
    units, count = rows.units
    strata = rows.keys.strata
    return np.zeros(count, np.uint8) if strata is None else strata.commonest(units, count, rows.index)
