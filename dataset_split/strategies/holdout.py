"""holdout and three-way: the locked test set, then valid and any further parts from the rest, in turn."""

from collections.abc import Sequence

import numpy as np
from numpy.random import RandomState

from dataset_split.model import MAIN, TRAIN, UNUSED, Split, named_parts, part_codes
from dataset_split.options.registry import STRATEGIES
from dataset_split.options.sizes import Size
from dataset_split.strategies.balance.dealer import Dealer
from dataset_split.strategies.job import Design, Job, Layer, Rows
from dataset_split.strategies.methods.hold_out import Ask, cut
from dataset_split.util import DataError
from dataset_split.util.integers import Ints, lookup


def holdout(job: Job) -> Design:
    """The parts are disjoint, and only sizes that add up to less than the whole leave rows out."""
    options, keys = job.options, job.keys
    assert job.locked is not None
    sizes, train = job.sizes(keys.count)
    three_way = "valid" in STRATEGIES[options.strategy].options
    names, code_of = ["valid"] * three_way + [part.name for part in options.part], part_codes(options.part)
    codes, rows = job.locked, job.rows if names or train else Rows(keys)
    is_drawn = not (keys.times or options.no_shuffle or keys.within is not None or keys.hashes is not None)
    for number, name in enumerate(names or ["test"] * bool(train)):
        is_last, dealer = number >= len(names) - 1, Dealer(job.notes)
        cutoff = cutoffs(job)[0] if len(options.cutoff) > 1 and name == "valid" else None
        # A draw depends on the size of train, which a later part must not change.
        own_train = train if is_last or (is_drawn and name == "valid") else None
        ask = Ask(
            name, sizes.get(name) if names else None, own_train, keys.strata, cutoff, options.gap if names else None
        )
        # A plain draw has already shuffled the rest, and scikit-learn trains on the first of them.
        is_plain = not (names or keys.strata or keys.within is not None or dealer.needed(keys) or len(keys.copies()))
        rng = RandomState(options.seed if name in ("valid", "test") else [options.seed, code_of[name]])
        pins = job.pins_for(code_of[name] if names else None, keeps_unused=is_last)
        own, _ = cut(rows, ask, None if options.no_shuffle or is_plain else rng, dealer, pins)
        own = np.where(own == UNUSED, TRAIN, own) if is_drawn and not is_last else own
        codes = codes.copy()
        codes[rows.index] = lookup(np.array([UNUSED, TRAIN, code_of[name]], np.uint8), own)
        floor = rows.hash_floor + (ask.held.amount if ask.held and keys.hashes is not None else 0)
        if not is_last and not len(rows := rows.part(np.flatnonzero(own == TRAIN), floor)):
            raise DataError(f"{name} leaves no rows for train. Lower {ask.flag}.")
    names += ["train", "test", *["train_valid"] * options.refit]
    return Design(1, 1, [main_layer(job, codes, names, {**sizes, "train": train})])


def main_layer(
    job: Job, codes: Ints, names: Sequence[str] = ("train", "test"), sizes: dict[str, Size | None] | None = None
) -> Layer:
    """The layer at the top of the output: train and test, or the parts named."""
    parts = {name: part for name, part in named_parts(job.options.part).items() if name in names}
    total, asked = job.keys.count, None
    stated = {name: size for name, size in (sizes or {"test": job.options.test}).items() if size}
    is_counted = not (job.options.cutoff or job.options.pin or any(size.is_timed for size in stated.values()))
    if job.keys.groups is not None and job.keys.within is None and is_counted:
        asked = {name: size.down(total) if name == "train" else size.up(total) for name, size in stated.items()}
        asked.setdefault("train", total - sum(asked.values()))
    return Layer(codes, [Split(MAIN, parts, total, asked)])


def cutoffs(job: Job) -> list[int | float]:
    """The --cutoff instants, oldest first."""
    assert job.keys.times
    return sorted(map(job.keys.times.clock.instant, job.options.cutoff))
