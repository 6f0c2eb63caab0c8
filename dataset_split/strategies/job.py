"""What a strategy is given, and what it returns."""

from collections.abc import Callable, Iterable
from copy import replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from dataset_split.model import FREE, TRAIN, UNUSED, VALID, Copies, Keys, Split
from dataset_split.options.declarations import PlanOptions
from dataset_split.options.sizes import Size, settle, settle_each
from dataset_split.options.validation import held_sizes
from dataset_split.util import DataError, Notes, at_row, counted, quoted
from dataset_split.util.integers import Bools, Ints, by_appearance, code_type, components, lookup, narrow

MAX_SPLITS = 1_000_000


class Rows(Struct, frozen=True, dict=True):
    """Some of the input's rows, in the order in which a splitter is to see them."""

    keys: Keys
    index: Ints | None = None  # None for all, in input order
    parent: Rows | None = None  # what shares refer to, if not these rows
    hash_floor: Fraction = Fraction(0)  # hashes below this share of the range are already placed

    def __len__(self) -> int:
        return self.keys.count if self.index is None else len(self.index)

    @property
    def whole(self) -> Rows:
        """The rows that a share such as 20% refers to."""
        return self if self.parent is None else self.parent

    def of(self, per_row: NDArray[Any]) -> NDArray[Any]:
        """Pick these rows' entries from an array over all input rows."""
        return per_row if self.index is None else per_row[self.index]

    def take(self, positions: Ints, hash_floor: Fraction = Fraction(0)) -> Rows:
        """Some of these rows, in this order. Shares then refer to them."""
        return Rows(self.keys, positions if self.index is None else self.index[positions], None, hash_floor)

    def part(self, positions: Ints, hash_floor: Fraction = Fraction(0)) -> Rows:
        """As take(), but shares still refer to what they did."""
        return replace(self.take(positions, hash_floor), parent=self.whole)

    def with_pins(self, pins: Ints) -> Rows:
        """These rows, marked as having pins, which only the optimiser can follow. Their copies are pinned too."""
        return replace(self, keys=replace(self.keys, pins=pins[None]))

    def spread(self, codes: Ints) -> Ints:
        """A layer over all input rows, from codes for these."""
        if self.index is None:
            return narrow(codes)
        layer = np.zeros(self.keys.count, narrow(codes).dtype)
        layer[self.index] = codes
        return layer

    @cached_property
    def units(self) -> tuple[Ints, int]:
        """What moves as one, numbered from 0: each row's group, or else the row. Also their count."""
        if self.keys.groups is None:
            return np.arange(len(self), dtype=code_type(len(self))), len(self)
        if self.index is None:
            return self.keys.groups, int(self.keys.groups.max()) + 1
        return by_appearance(self.of(self.keys.groups))

    @cached_property
    def copies(self) -> Copies:
        """The copies among these rows, as positions in them."""
        copies = self.keys.copies()
        if self.index is None or not len(copies):
            return copies
        is_copy = np.zeros(self.keys.count, bool)
        is_copy[copies.rows] = True
        positions = np.flatnonzero(lookup(is_copy, self.index))
        return Copies.of(positions, copies.sets[np.searchsorted(copies.rows, self.index[positions])])

    @cached_property
    def with_copies_as_groups(self) -> Rows:
        """These rows, with each set of copies made a group, or joined to the groups that it touches."""
        keys = self.keys
        if not len(self.copies):
            return self
        groups = components([*([] if keys.groups is None else [keys.groups]), keys.copies().codes(keys.count)])
        if keys.groups is None:
            keys = replace(
                keys, group_names=lambda rows: [f"copies of {at_row(row)}" for row in rows], group_noun="distinct row"
            )
        keys = replace(keys, groups=groups, copies=Copies.none)
        return replace(self, keys=keys, parent=self.parent and replace(self.parent, keys=keys))

    @property
    def unit_name(self) -> str:
        """What a message calls the things that are dealt."""
        return "row" if self.keys.groups is None else self.keys.group_noun

    def too_few(self, parts: str, advice: str) -> DataError:
        """The error for units that cannot fill `parts`."""
        units = counted(self.units[1], self.unit_name)
        if self.index is None or self.keys.groups is None:
            return DataError(f"{units} cannot fill {parts}. {advice}")
        largest = quoted(
            self.keys.group_name(int(self.index[(self.units[0] == np.bincount(self.units[0]).argmax()).argmax()]))
        )
        return DataError(
            f"Holding out whole groups leaves {units} (the largest is {largest}), too few for {parts}. "
            f"Lower --test. {advice}"
        )


class Layer(NamedTuple):
    """A code for every input row, and the splits whose parts are ranges of those codes. Code 0 is in no part."""

    codes: Ints
    splits: Iterable[Split]


class Design(NamedTuple):
    """What a strategy returns: how many splits and layers it has, and the layers, which may be made lazily."""

    splits: int
    layers: int
    make: Iterable[Layer]


class Job(Struct, dict=True):
    """One run's options and keys, after any test set has been locked away."""

    options: PlanOptions
    keys: Keys
    notes: Notes
    locked: Ints | None = None  # the main layer so far
    remainder: Callable[[], Rows] | None = None
    always_train: Bools | None = None  # rows that the planner adds to every fold's train
    pinned: Ints | None = None  # the code that each row must have in the main layer, or FREE

    @cached_property
    def rows(self) -> Rows:
        """The rows outside the test set, without those that always train."""
        rows = self.remainder() if self.remainder else Rows(self.keys)
        return rows if self.always_train is None else rows.take(np.flatnonzero(~rows.of(self.always_train)))

    def pins(self, layer: int) -> Ints | None:
        """Codes that the strategy's own layer must keep."""
        return None if self.keys.pins is None else self.keys.pins[layer + (self.locked is not None)]

    def pins_for(self, code: int | None, keeps_unused: bool = False) -> Ints | None:
        """The pins of a cut that holds out the rows of this code of the main layer. Other pinned rows stay behind."""
        if self.pinned is None:
            return None
        kept = (self.pinned == FREE) | ((self.pinned == UNUSED) & keeps_unused)
        valid_or_train = np.where(self.pinned == code, VALID, TRAIN)
        return np.where(kept, self.pinned, valid_or_train)

    def sizes(self, total: int) -> tuple[dict[str, Size], Size | None]:
        """The size of each held-out part, and of train unless it takes the rest.

        Raises DataError if they do not fit.
        """
        if self.keys.within is not None:
            return settle_each(held_sizes(self.options), self.options.train)
        try:
            return settle(held_sizes(self.options), self.options.train, total)
        except ValueError as error:
            raise DataError(f"Of {total:,} rows, {error}. Ask for less.") from None
