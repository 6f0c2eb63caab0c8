"""Groups, multilabel, --balance and --extend as one problem: units with count vectors, dealt to parts."""

import numpy as np
from msgspec import Struct, field
from numpy.random import RandomState

from dataset_split.model import FREE, Classes, Keys
from dataset_split.strategies.balance.fair import draw_fairly
from dataset_split.strategies.balance.optimiser import optimise
from dataset_split.strategies.balance.units import Units
from dataset_split.strategies.job import Rows
from dataset_split.util import Notes, quoted
from dataset_split.util.integers import (
    SLICE,
    Floats,
    Ints,
    by_appearance,
    code_type,
    lookup,
    narrow,
    offset_type,
    starts_of,
    tally,
    where,
)

_FEW_UNITS = 40  # with more, different seeds find different splits
_TRIES = 4


class Dealer(Struct):
    """Deals units to parts, and remembers its deals so that repeats differ."""

    notes: Notes
    check_seed: bool = False
    _dealt: set[bytes] = field(default_factory=set)

    @staticmethod
    def needed(keys: Keys) -> bool:
        """Whether these keys call for the optimiser, and not for a plain draw."""
        return keys.groups is not None or bool(keys.balanced) or keys.pins is not None

    def deal(
        self,
        rows: Rows,
        strata: Classes | None,
        sizes: Floats,
        shares: Floats,
        filled: int,
        rng: RandomState,
        pins: Ints | None,
        holds_out: bool = False,
    ) -> Ints:
        """A part for each row. The first `filled` parts are never empty; `pins` holds parts to keep.

        With `holds_out`, the first part is train, and every group has the same chance of each other part.
        """
        marks = [*filter(None, [strata]), *rows.keys.balanced]
        members, count = rows.units
        units = _count_vectors(rows, marks)
        totals = units.totals if rows.parent is None else _count_vectors(rows.whole, marks).totals
        targets = np.outer(shares, totals)
        if rows.keys.groups is None:  # single rows can meet the rounded sizes
            targets[:, 0] = sizes
        pinned = _unit_pins(rows, pins)
        self._warn_of_large_group(rows, units, float(sizes[:filled].min()))
        repeat = bool(self._dealt) and pins is None
        fair = holds_out and rows.keys.groups is not None
        for _ in range(_TRIES if repeat else 1):
            if fair:
                parts = _drawn_fairly(units, targets, pinned, filled, rng)
            else:
                start = _scattered(units, sizes, filled, rng) if repeat else pinned
                parts = optimise(units, targets, start, filled, rng)
            if (signature := _signature(parts, sizes)) not in self._dealt:
                break
        else:
            if repeat:
                self.notes.warn("same-split", "There are too few groups for every repeat to differ.")
        self._dealt.add(signature)
        if self.check_seed and not (repeat or fair) and pins is None and count <= _FEW_UNITS:
            others = (optimise(units, targets, pinned, filled, RandomState([n, 2])) for n in range(_TRIES))
            if all(_signature(other, sizes) in self._dealt for other in others):
                self.notes.warn(
                    "same-split",
                    f"These {count} {rows.unit_name}s have one best split, so another --seed cannot change it. "
                    "kfold or shuffle-split with --repeats gives different, less even splits.",
                )
        return lookup(narrow(parts), members)

    def _warn_of_large_group(self, rows: Rows, units: Units, smallest: float) -> None:
        largest = int(units.sizes.argmax())
        if units.sizes[largest] > np.ceil(smallest):
            row = int(rows.of(np.arange(rows.keys.count))[(rows.units[0] == largest).argmax()])
            self.notes.warn(
                "large-group",
                f"The group {quoted(rows.keys.group_name(row))} has {int(units.sizes[largest]):,} rows, more than "
                f"a whole part of {smallest:,.0f}, so sizes and proportions may miss what was asked.",
            )


def deal_by_quota(rows: Rows, classes: Classes, quotas: Ints, filled: int, rng: RandomState, pins: Ints | None) -> Ints:
    """A part for each row, such that each part has about these rows of each class. Groups stay whole."""
    targets = np.column_stack([quotas.sum(axis=1), quotas]).astype(float)
    parts = optimise(_count_vectors(rows, [classes]), targets, _unit_pins(rows, pins), filled, rng)
    return lookup(narrow(parts), rows.units[0])


def _unit_pins(rows: Rows, pins: Ints | None) -> Ints:
    pinned = np.full(rows.units[1], FREE, np.int32)
    if pins is not None:
        np.maximum.at(pinned, rows.units[0], pins.astype(np.int32))
    return pinned


def _count_vectors(rows: Rows, marks: list[Classes]) -> Units:
    """Column 0 counts a unit's rows; the other columns count its rows of each class."""
    members, count = rows.units
    offsets = starts_of(np.array([1, *(len(mark.names) for mark in marks)])).tolist()
    width = offsets[-1]
    kind = np.result_type(np.uint32, code_type((count + 1) * width))
    # A cell is unit x width + column. Rows outside the deal belong to one unit past the last.
    owner = np.full(rows.keys.count, count * width, kind)
    owner[slice(None) if rows.index is None else rows.index] = members * kind.type(width)
    entries = (
        mark.per_entry(owner) + mark.codes.astype(kind) + at for mark, at in zip(marks, offsets[1:], strict=False)
    )
    cells = np.concatenate([np.arange(count, dtype=kind) * width, *entries])
    del owner
    # With a unit for each row of the input, every piece is in order already, and the stable sort only merges them.
    cells.sort(kind="stable" if rows.index is None and count == len(members) else None)
    cells = cells[: np.searchsorted(cells, kind.type(count * width))]
    is_boundary = np.ones(len(cells) + 1, bool)
    is_boundary[1:-1] = cells[1:] != cells[:-1]
    firsts = where(is_boundary)
    del is_boundary
    counts = np.diff(firsts).astype(code_type(max(len(rows), len(cells))), copy=False)
    cells = cells if len(firsts) > len(cells) else lookup(cells, firsts[:-1])
    del firsts
    for some in np.split(cells, range(SLICE, len(cells), SLICE)):
        some -= some // width * width  # quicker than %
    columns = narrow(cells)
    del cells, some
    starts = where(np.append(columns == 0, True)).astype(offset_type(len(columns)))
    counts[starts[:-1]] = 1 if count == len(members) else tally(members, count)
    return Units(starts, columns, narrow(counts), width)


def _drawn_fairly(units: Units, targets: Floats, pinned: Ints, filled: int, rng: RandomState) -> Ints:
    """Draw each part after the first from the free units, in turn. The first part takes the rest."""
    parts = pinned.copy()
    for part in range(1, len(targets)):
        free, known = np.flatnonzero(parts == FREE), np.flatnonzero(parts == part)
        left = units if len(free) == len(units) else units.take(free)
        need = np.maximum(targets[part] - units.take(known).totals, 0)
        # Only a part that would stay empty must get a unit that it does not need.
        smallest = left.sizes.min() if len(free) else np.inf
        wanted = need[0] > smallest / 2 or (part < filled and not len(known))
        spares_train = (parts == 0).any()
        if wanted and spares_train and (len(free) == 1 or need[0] > left.totals[0] - smallest / 2):
            parts[free] = part
        elif wanted and len(free) > 1:
            parts[free[draw_fairly(left, need, targets[part], rng)]] = part
    parts[parts == FREE] = 0
    return parts


def _scattered(units: Units, sizes: Floats, filled: int, rng: RandomState) -> Ints:
    """Pin a random third of the units, or 30, so that a repeat cannot settle on the same best split."""
    pinned = np.full(len(units), FREE)
    room = sizes.astype(float)
    spare = max(0, len(units) - filled)
    for unit in rng.permutation(len(units))[: min(-(-len(units) // 3), 30, spare + 1)]:
        part = rng.choice(len(sizes), p=sizes / sizes.sum())
        if units.sizes[unit] <= 1.25 * room[part]:
            pinned[unit] = part
            room[part] -= units.sizes[unit]
    return pinned


def _signature(parts: Ints, sizes: Floats) -> bytes:
    """Equal for deals that differ only in the numbering of equal parts."""
    interchangeable = bool((sizes == sizes[0]).all())
    return narrow(by_appearance(parts)[0] if interchangeable else parts).tobytes()
