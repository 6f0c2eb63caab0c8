"""k-fold: plain, stratified, grouped, repeated, nested, hashed or purged."""

from collections.abc import Iterator
from itertools import count, pairwise

import numpy as np
from numpy.random import RandomState

from dataset_split.model import FREE, NAMED_PARTS, TRAIN, UNUSED, VALID, Part, Split, numbered
from dataset_split.options.sizes import Size
from dataset_split.strategies.balance.dealer import Dealer
from dataset_split.strategies.job import Design, Job, Layer, Rows
from dataset_split.strategies.methods import draws
from dataset_split.strategies.methods.copies import draw_with_copies
from dataset_split.strategies.methods.hold_out import hash_bins
from dataset_split.strategies.methods.ordering import Ordering, protect
from dataset_split.util import DataError, counted
from dataset_split.util.integers import Ints, code_type

TRAIN_AND_VALID = frozendict({name: NAMED_PARTS[name] for name in ("train", "valid")})


def kfold(job: Job) -> Design:
    """Within a repeat, each row is held out exactly once, and no part is empty."""
    options = job.options
    outer, inner = options.folds, options.inner or 0
    layers = outer * (1 + inner) if job.keys.times else 1 + (outer if inner else 0)
    _require_units(job.rows, outer, "-k")
    return Design(options.repeats * outer * (1 + inner), options.repeats * layers, _layers(job))


def around(code: int, top: int) -> dict[str, Part]:
    """The fold that holds out one of the codes 1..top and trains on the others."""
    return {"train": Part.of((1, code), (code + 1, top + 1)), "valid": Part.of((code, code + 1))}


def _require_units(rows: Rows, folds: int, flag: str) -> None:
    units = len(rows) if rows.keys.groups is None else rows.units[1]
    if units < folds:
        raise rows.too_few(f"{folds:,} folds", f"Lower {flag}.")


def _layers(job: Job) -> Iterator[Layer]:
    options = job.options
    rng = RandomState(options.seed)
    dealer = Dealer(job.notes, "seed" in options.given)
    pins = map(job.pins, count())
    for repeat in range(options.repeats):
        prefix = numbered("repeat", repeat, options.repeats) + "/" if options.repeats > 1 else ""
        for layer in _level(job, job.rows, f"{prefix}fold", options.folds, rng, dealer, next(pins)):
            yield layer
            for split in layer.splits if options.inner else ():
                train = job.rows.take(split.parts["train"].rows(job.rows.of(layer.codes)))
                assert options.inner
                if not len(train):
                    raise DataError(f"Purging leaves {split.name}/train no rows: check --time-end, or lower --embargo.")
                _require_units(train, options.inner, "--inner")
                fresh = RandomState(options.seed)
                name = f"{split.name}/inner"
                for inner in _level(job, train, name, options.inner, fresh, Dealer(job.notes), next(pins)):
                    yield Layer(inner.codes, [fold._replace(parent=split.name) for fold in inner.splits])


def _level(
    job: Job, rows: Rows, prefix: str, folds: int, rng: RandomState, dealer: Dealer, pins: Ints | None
) -> Iterator[Layer]:
    names = [numbered(prefix, fold, folds) for fold in range(folds)]
    if job.keys.times:
        for name, codes in zip(names, purged_blocks(rows, folds, job.options.embargo), strict=True):
            yield Layer(rows.spread(codes), [Split(name, TRAIN_AND_VALID, len(rows))])
        return
    dealt = _deal(rows, folds, None if job.options.no_shuffle else rng, dealer, pins)
    splits = [
        Split(name, around(fold + 1, folds), len(rows), asked(rows, len(rows) - size, size))
        for fold, (name, size) in enumerate(zip(names, draws.fold_sizes(len(rows), folds).tolist(), strict=True))
    ]
    yield Layer(rows.spread(dealt.astype(code_type(folds), copy=False) + 1), splits)


def asked(rows: Rows, train: int, valid: int) -> dict[str, int] | None:
    """The sizes to report beside those achieved, where groups may prevent them."""
    return None if rows.keys.groups is None else {"train": train, "valid": valid}


def _deal(rows: Rows, folds: int, rng: RandomState | None, dealer: Dealer, pins: Ints | None) -> Ints:
    keys = rows.keys
    if keys.hashes is not None:
        width = (1 - rows.hash_floor) / folds
        return hash_bins(rows.of(keys.hashes), [rows.hash_floor + width * fold for fold in range(1, folds)])
    if pins is not None:
        fold_indices = pins - 1
        pins = np.maximum(fold_indices, FREE)
    if rng:
        return draw_with_copies(lambda some, kept: _draw(some, folds, rng, dealer, kept), rows, keys.strata, pins, rng)
    return _draw(rows, folds, rng, dealer, pins)


def _draw(rows: Rows, folds: int, rng: RandomState | None, dealer: Dealer, pins: Ints | None) -> Ints:
    keys = rows.keys
    if rng and dealer.needed(keys):
        _require_units(rows, folds, "-k")
        sizes, shares = np.full(folds, len(rows) / folds), np.full(folds, 1 / folds)
        return dealer.deal(rows, keys.strata, sizes, shares, folds, rng, None if pins is None else rows.of(pins))
    if keys.strata and keys.groups is None:
        return draws.deal_stratified(rows.of(keys.strata.codes), folds, rng)
    if rng:
        return draws.deal(len(rows), folds, rng)
    ordering = Ordering(rows)
    return ordering.paint(ordering.blocks(folds), np.arange(folds, dtype=code_type(folds)))


def purged_blocks(rows: Rows, folds: int, embargo: Size | None) -> Iterator[Ints]:
    """Blocks of time, each with the train rows that neither overlap it nor follow within the embargo."""
    times, ordering = rows.keys.times, Ordering(rows)
    assert times
    if len(ordering) < folds:
        raise DataError(f"{counted(len(ordering), 'instant')} cannot fill {folds:,} folds. Lower -k.")
    ends = rows.of(times.start if times.end is None else times.end)
    edges = ordering.blocks(folds)
    for start, stop in pairwise(edges):
        known = ends[(ordering.instant >= start) & (ordering.instant < stop)].max(keepdims=True)
        if embargo and embargo.is_duration:
            known = ordering.shift(known, embargo, 1)
        resume = ordering.locate(known, "right")
        if embargo and not embargo.is_duration:
            resume = ordering.forward(resume, embargo)
        pattern = np.array([TRAIN, VALID, UNUSED, TRAIN], np.uint8)
        yield protect(rows, ordering.paint(np.array([0, start, stop, resume[0], len(ordering)]), pattern))
