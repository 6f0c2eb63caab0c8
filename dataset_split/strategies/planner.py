"""From keys to a plan: lock the test set away, run the strategy on the rest, and bound the result."""

import math
from collections.abc import Callable
from copy import replace
from fractions import Fraction
from functools import partial
from importlib import import_module

import numpy as np
from numpy.random import RandomState

from dataset_split.model import MAIN, TEST, TRAIN, UNUSED, VALID, Keys, Plan, Split
from dataset_split.options.declarations import OPTIONS, PlanOptions
from dataset_split.options.registry import STRATEGIES
from dataset_split.strategies.balance.dealer import Dealer
from dataset_split.strategies.holdout import cutoffs, main_layer
from dataset_split.strategies.job import MAX_SPLITS, Design, Job, Rows
from dataset_split.strategies.methods.buffer import Buffer
from dataset_split.strategies.methods.hold_out import Ask, cut
from dataset_split.strategies.methods.pins import pinned_job, select_retained_rows, used_rows, with_always_train
from dataset_split.util import DataError, Notes
from dataset_split.util.sequences import joined, mapped

MAX_CODES = 10**10  # rows x layers; a layer is a repeat, or a fold that needs one of its own


def make_plan(
    options: PlanOptions, keys: Keys, notes: Notes, check: Callable[[int], None], thread_count: int = 1
) -> Plan:
    """Return the plan that `options` describe for `keys`, using at most `thread_count` threads.

    `check` is called with the number of parts before they are created.
    """
    used = used_rows(keys.pinned) if keys.pinned else None
    if used is None:
        used = select_retained_rows(options, keys)
    if used is not None:
        return _with_unused(make_plan(options, keys.take(used), notes, check, thread_count), Rows(keys, used))
    entry = STRATEGIES[options.strategy]
    job = pinned_job(options, keys, notes, entry.makes_folds)
    buffer = Buffer(keys.places, options.buffer.length, thread_count) if keys.places and options.buffer else None
    if options.locks_test or not entry.makes_folds:
        _lock_test(job, entry.makes_folds, buffer)
    module, function = entry.function.split(":")
    design: Design = getattr(import_module(module), function)(job)
    if job.always_train is not None:
        design = design._replace(make=with_always_train(design.make, job.always_train, job.locked))
    if buffer:
        design = Design(design.splits, design.splits, buffer.applied(design.make))
    _refuse_excess(design, keys.count, entry.options)
    layers = [main_layer(job, job.locked)] if entry.makes_folds and job.locked is not None else []
    check(2 * (design.splits + len(layers)))
    layers.extend(design.make)
    splits = joined([mapped(partial(_in_layer, number), layer.splits) for number, layer in enumerate(layers)])
    shuffle_seed = options.seed if options.shuffle_rows else None
    return Plan([layer.codes for layer in layers], splits, shuffle_seed, entry.traits_of(options))


def _in_layer(layer: int, split: Split) -> Split:
    if split.name == MAIN:
        return split._replace(layer=layer, parent=None)
    return split._replace(layer=layer) if layer else split  # a million folds of layer 0 need no copies


def _with_unused(plan: Plan, used: Rows) -> Plan:
    """A plan of the used rows as one of all rows. The outermost splits count the others as unused."""
    outermost = (None,) if plan.splits[0].name == MAIN else (None, MAIN)
    left_out = used.keys.count - len(used)
    splits = mapped(lambda s: s._replace(scope=s.scope + left_out) if s.parent in outermost else s, plan.splits)
    return replace(plan, layers=list(map(used.spread, plan.layers)), splits=splits)


def _refuse_excess(design: Design, rows: int, accepted_options: frozenset[str]) -> None:
    if design.splits > MAX_SPLITS:
        digits = int(math.log10(design.splits))
        count = f"{design.splits:,}" if digits < 20 else f"over 10^{digits}"
        raise DataError(
            f"This plan has {count} splits; the limit is {MAX_SPLITS:,}. Use kfold or shuffle-split, or fewer repeats."
        )
    if design.layers * rows > MAX_CODES:
        flags = [OPTIONS[name].flag for name in ("repeats", "folds") if name in accepted_options]
        hint = f"Lower {' or '.join(flags)}." if flags else "Use kfold."
        raise DataError(
            f"{design.layers:,} separate draws of {rows:,} rows pass the limit of {MAX_CODES:,} in all. {hint}"
        )


def _lock_test(job: Job, makes_folds: bool, buffer: Buffer | None) -> None:
    options, keys, rows = job.options, job.keys, Rows(job.keys)
    size = options.test if makes_folds else job.sizes(keys.count)[0].get("test")
    cutoff = cutoffs(job)[-1] if options.cutoff and not size else None
    ask = Ask("test", size, None, keys.test_strata or keys.strata, cutoff, options.gap)
    seed = options.seed if options.test_seed is None else options.test_seed
    rng = None if options.no_shuffle and not makes_folds else RandomState(seed)
    pins = job.pins_for(TEST)
    rows = rows if pins is None else rows.with_pins(pins)
    codes, order = cut(rows, ask, rng, Dealer(job.notes, not makes_folds and "seed" in options.given), pins)
    job.locked = codes + (codes == VALID).view(np.uint8) * np.uint8(TEST - VALID)
    if buffer and makes_folds:  # the folds come from what is left
        job.locked[buffer.near(codes == VALID, codes == TRAIN)] = UNUSED
    locked = job.locked

    def remainder() -> Rows:
        kept = order()
        kept = kept[locked[kept] == TRAIN] if buffer else kept
        rest = rows.take(kept, size.amount if size and keys.hashes is not None else Fraction(0))
        if not len(rest):
            raise DataError(
                "The test set leaves no rows for train. Lower --test" + (" or --buffer." if buffer else ".")
            )
        return replace(rest, keys=keys) if makes_folds else replace(rest, parent=rows)

    job.remainder = remainder
