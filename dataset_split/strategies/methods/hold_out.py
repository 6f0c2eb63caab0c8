"""The one way to hold rows out. Keys choose the method; every strategy that needs a cut calls this."""

import math
from fractions import Fraction

import numpy as np
from msgspec import Struct
from numpy.random import RandomState

from dataset_split.model import FREE, TRAIN, UNUSED, VALID, Classes
from dataset_split.options.sizes import Size, flag_of
from dataset_split.strategies.balance.dealer import Dealer, deal_by_quota
from dataset_split.strategies.job import Rows
from dataset_split.strategies.methods.copies import draw_with_copies
from dataset_split.strategies.methods.draws import Draw, draw, draw_stratified
from dataset_split.strategies.methods.ordering import Ordering, protect
from dataset_split.util import DataError, Notes, counted
from dataset_split.util.integers import Ints, lookup, tally
from dataset_split.util.sorting import ranked

_COPIES = "Copies stay together unless you pass --no-group-duplicates."


class Ask(Struct, frozen=True):
    """A cut to make. Its result has the codes TRAIN, VALID (held out, under any name) and UNUSED."""

    name: str
    held: Size | None  # None to hold nothing out, or with a cutoff
    train: Size | None = None  # None for all the rest
    strata: Classes | None = None
    cutoff: int | float | None = None
    gap: Size | None = None
    may_take_all: bool = False  # of a --within value, since nothing is to train

    @property
    def flag(self) -> str:
        """The option that sets the size."""
        return flag_of(self.name)

    def counts(self, rows: Rows) -> tuple[int, int]:
        """The rows for train and for the held-out part. Raises DataError if train would be empty."""
        total = len(rows.whole)
        held = self.held.up(total) if self.held else 0
        train = min(len(rows) - held, self.train.down(total) if self.train else total)
        if rows.parent is not None and rows.keys.groups is not None:
            train = max(train, 1)  # large groups may have made the test set bigger than asked
        if train < 1 <= len(rows) - held:
            raise DataError(f"--train {self.train} is less than one of {counted(total, 'row')}. Ask for more.")
        if train < 1:
            raise DataError(
                f"Holding out {held:,} of {counted(len(rows), 'row')} for {self.name} leaves train empty. "
                f"Lower {self.flag}."
            )
        return train, held


def cut(rows: Rows, ask: Ask, rng: RandomState | None, dealer: Dealer, pins: Ints | None = None) -> Draw:
    """Without `rng`, cut in order. `pins` holds the codes that rows must keep."""
    keys = rows.keys
    if pins is not None and ask.held and keys.pinned and keys.pinned.codes.any():
        _warn_of_many_pinned(int((rows.of(pins) == VALID).sum()), ask.held.up(len(rows.whole)), ask, dealer.notes)
    if pins is not None and ask.held is None and ask.cutoff is None and (held := rows.of(pins) == VALID).any():
        codes = np.where(held, VALID, TRAIN).astype(np.uint8)  # without a size, it holds just its pinned rows
        if ask.train:
            codes[~held] = cut(rows.part(np.flatnonzero(~held)), ask, rng, dealer, pins)[0]
    elif keys.hashes is not None:
        codes = _by_hash(rows, keys.hashes, ask)
    elif rng and not keys.times and keys.within is not None and _ties_values(rows):
        codes = _within_by_groups(rows.with_copies_as_groups, ask, rng, pins)
    elif keys.times or keys.within is not None or rng is None:
        codes = _in_order(rows, ask, rng, dealer.notes)
    else:
        draws: list[Draw] = []

        def plain(some: Rows, kept: Ints | None) -> Ints:
            draws.append(_draw(some, ask, rng, dealer, kept))
            return draws[-1][0]

        if (codes := draw_with_copies(plain, rows, ask.strata, pins, rng)) is draws[0][0]:
            return draws[0]
    return _in_given_order(codes)


def _warn_of_many_pinned(pinned: int, wanted: int, ask: Ask, notes: Notes) -> None:
    if pinned > wanted:
        message = (
            f"{ask.flag} asks for {counted(wanted, 'row')}, but {pinned:,} are pinned to it, and it gets them all."
        )
        notes.warn("many-pinned", message)


def _draw(rows: Rows, ask: Ask, rng: RandomState, dealer: Dealer, pins: Ints | None) -> Draw:
    if dealer.needed(rows.keys):
        return _in_given_order(_balanced(rows, ask, rng, dealer, pins))
    if ask.strata:
        return _stratified(rows, ask.strata, *ask.counts(rows), rng, dealer.notes)
    return draw(len(rows), *ask.counts(rows), rng)


def _in_given_order(codes: Ints) -> Draw:
    return codes, lambda: np.flatnonzero(codes == TRAIN)


def hash_bins(hashes: Ints, edges: list[Fraction]) -> Ints:
    """How many edges, as shares of the hash range, each hash has reached."""
    limits = np.array([math.ceil(edge * 2**64) for edge in edges if edge < 1], np.uint64)
    return np.searchsorted(limits, hashes, "right")


def _by_hash(rows: Rows, hashes: Ints, ask: Ask) -> Ints:
    held = rows.hash_floor + (ask.held.amount if ask.held else 0)
    edges = [held, held + ask.train.amount] if ask.train else [held]
    return lookup(np.array([VALID, TRAIN, UNUSED], np.uint8), hash_bins(rows.of(hashes), edges))


def _in_order(rows: Rows, ask: Ask, rng: RandomState | None, notes: Notes) -> Ints:
    keys = rows.keys
    order = None
    if rng and not keys.times:
        order = rng.permutation(len(rows))
        order[rows.copies.rows] = order[rows.copies.first_of_set]  # a cut never falls inside one rank
    ordering = Ordering(rows, order)
    if ask.cutoff is not None:
        start = ordering.locate(np.array([ask.cutoff]))
    else:
        start = ordering.back(ordering.last, ask.held) if ask.held else ordering.last
    if ask.held and not ask.held.is_timed and not ask.may_take_all:
        # Where rounding up to a whole instant would empty train, round down.
        rounded_down = ordering.back(ordering.last, ask.held, up=False)
        start = np.where(start == ordering.first, rounded_down, start)
    end = ordering.gap_before(start, ask.gap)
    short = (end == ordering.first) | ((start == ordering.last) & bool(ask.held or ask.cutoff is not None))
    short &= not ask.may_take_all
    if short.all():
        raise DataError(_nothing_to_cut(rows, ask, ordering))
    if short.any():
        kept = int((ordering.before[ordering.last] - ordering.before[ordering.first])[short].sum())
        notes.warn(
            "too-few-rows",
            f"{int(short.sum()):,} of {len(short):,} --within values have too few rows to give any to "
            f"{ask.name}; train keeps their {counted(kept, 'row')}.",
        )
        start, end = np.where(short, ordering.last, start), np.where(short, ordering.last, end)
    if ask.held and not ask.held.is_timed and keys.within is None:
        start_index = int(start[0])
        asked = ask.held.up(len(rows.whole))
        held = len(rows) - int(ordering.before[start_index])
        if held > 2 * asked and 10 * (held - asked) > len(rows):
            whole = "instants" if keys.times else "groups"
            separator = "=" if ask.flag.startswith("--part ") else " "
            raise DataError(
                f"Keeping {whole} whole would put {held:,} rows in {ask.name}, where {asked:,} were asked. "
                f"Check the column, or accept that size with {ask.flag}{separator}{held}."
            )
    # Within each value, a count of rows is exact, even where rows tie in time.
    is_exact = {
        size
        for size in (ask.held, ask.train)
        if size and size.unit == "rows" and keys.times and keys.within is not None
    }
    begin = ordering.back(end, ask.train) if ask.train in is_exact else ordering.window(end, ask.train)
    if ask.train and not keys.times:  # without time, the first rows train
        if keys.within is None:
            ask.counts(rows)  # raises if train would be empty
        begin = ordering.first
        train_end = np.maximum(ordering.first_rows(ask.train), begin + 1)
        end = np.minimum(end, train_end)
    edges = np.append(np.column_stack([ordering.first, begin, end, start]), [len(ordering)])
    codes = ordering.paint(edges, np.tile(np.array([UNUSED, TRAIN, UNUSED, VALID], np.uint8), len(start)))
    for size, span_start, span_end in ((ask.held, start, ordering.last), (ask.train, begin, end)):
        if size in is_exact:
            codes[ordering.surplus(span_start, span_end, size)] = UNUSED
    return protect(rows, codes)


def _ties_values(rows: Rows) -> bool:
    """Whether groups, or copies under different --within values, keep the values from being cut one by one."""
    within, copies = rows.keys.within, rows.copies
    assert within is not None
    return rows.keys.groups is not None or (rows.of(within)[copies.rows] != rows.of(within)[copies.first_of_set]).any()


def _within_by_groups(rows: Rows, ask: Ask, rng: RandomState, pins: Ints | None) -> Ints:
    """Deal whole groups so that each part has about its size of every --within value."""
    within = rows.keys.within
    assert within is not None
    totals, places = ranked(np.bincount(within))
    here = tally(rows.of(within), len(places))
    held = np.array([ask.held.up(total) if ask.held else 0 for total in totals.tolist()])[places].clip(max=here)
    held = held if ask.may_take_all else np.where(held < here, held, 0)
    train = np.array([ask.train.down(total) if ask.train else total for total in totals.tolist()])[places]
    train = train.clip(max=here - held)
    quotas = {TRAIN: train, VALID: held, UNUSED: here - held - train}
    quotas = {code: quota for code, quota in quotas.items() if quota.any()}
    filled = len(quotas.keys() - {UNUSED})
    if rows.units[1] < filled or (ask.held and VALID not in quotas):
        raise DataError(f"No --within value has enough groups for both train and {ask.name}. Lower {ask.flag}.")
    pins = None if pins is None else np.where(rows.of(pins) == VALID, list(quotas).index(VALID), FREE)
    dealt = deal_by_quota(rows, Classes(within, [""] * len(places)), np.array(list(quotas.values())), filled, rng, pins)
    return lookup(np.array(list(quotas), np.uint8), dealt)


def _nothing_to_cut(rows: Rows, ask: Ask, ordering: Ordering) -> str:
    times = rows.keys.times
    advice = "Move --cutoff" if ask.cutoff is not None else f"Lower {ask.flag}"
    advice += " or lower --gap." if ask.gap else "."
    if rows.keys.within is not None:
        advice += " Sizes, --train too, are for each value."
        return f"No --within value has enough rows for both train and {ask.name}. {advice}"
    if times:
        first, last = times.clock.show(ordering.when[0]), times.clock.show(ordering.when[-1])
        return f"The rows run from {first} to {last}, which leaves train or {ask.name} empty. {advice}"
    return f"{counted(len(ordering), rows.unit_name)} cannot fill both train and {ask.name}. {advice}"


def _balanced(rows: Rows, ask: Ask, rng: RandomState, dealer: Dealer, pins: Ints | None) -> Ints:
    train, held = ask.counts(rows)
    total = len(rows.whole)
    held_share = ask.held.share(total) if ask.held else Fraction(0)
    spare = len(rows) - train - held if ask.train else 0
    parts = {
        TRAIN: (train, ask.train.share(total) if ask.train else Fraction(train + held, total) - held_share),
        VALID: (held, held_share),
        UNUSED: (spare, Fraction(spare, total)),
    }
    parts = {code: part for code, part in parts.items() if part[0] > 0 or (pins is not None and code in pins)}
    needed = 1 + (held > 0)
    if rows.units[1] < needed:
        advice = {"group": "Check --group.", "block": "Lower --block. For degrees, it needs a unit: 2km."}
        raise rows.too_few(f"both train and {ask.name}", advice.get(rows.unit_name, _COPIES))
    codes = np.array(list(parts), np.uint8)
    if pins is not None:
        places = np.full(VALID + 2, FREE, np.int8)
        places[codes] = np.arange(len(codes))
        pins = places[rows.of(pins)]
    sizes, shares = zip(*parts.values(), strict=True)
    dealt = dealer.deal(rows, ask.strata, np.array(sizes), np.array(shares, float), needed, rng, pins, holds_out=True)
    return lookup(codes, dealt)


def _stratified(rows: Rows, strata: Classes, train: int, held: int, rng: RandomState, notes: Notes) -> Draw:
    classes = rows.of(strata.codes)
    counts = tally(classes, len(strata.names))
    rare = counts == 1
    if not rare.any():
        return draw_stratified(classes, counts, train, held, rng)
    alone, others = np.flatnonzero(rare[classes]), np.flatnonzero(~rare[classes])
    if len(alone) > train:
        raise DataError(
            f"{len(alone):,} classes have one row each and belong in train, which has room for {train:,}. "
            "Hold out less, or stratify on a coarser column."
        )
    names = [strata.names[code] for code in np.flatnonzero(rare)]
    notes.warn_of_rare_classes(strata.names, names)
    drawn, order = draw_stratified(classes[others], counts * ~rare, train - len(alone), held, rng)
    codes = np.full(len(rows), TRAIN, np.uint8)
    codes[others] = drawn
    return codes, lambda: np.concatenate([others[order()], alone])
