"""The keys of a table: integer arrays that say each row's class, group, time and copies. Strategies see only these."""

from collections.abc import Callable
from copy import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from dataset_split.model.clock import Clock
from dataset_split.model.places import Places
from dataset_split.util.integers import Bools, Ints, by_appearance, code_type, components, first_rows, narrow, tally
from dataset_split.util.sorting import ranked, twins, unique

FREE = -1  # a row that neither an earlier split nor --pin has placed


def _places(rows: Ints, count: int) -> Ints:
    """For each of `count` rows, its place among these, or -1."""
    places = np.full(count, -1)
    places[rows] = np.arange(len(rows))
    return places


class Classes(Struct, frozen=True):
    """A class for each row or, where `rows` says whose each entry is, any number of them."""

    codes: Ints
    names: list[str]
    rows: Ints | None = None
    of_boxes: bool = False  # a row may have a class several times, and shares are of all the entries

    def per_entry(self, per_row: NDArray[Any]) -> NDArray[Any]:
        """Turn an array with an entry for each row into one with an entry for each of `codes`."""
        return per_row if self.rows is None else per_row[self.rows]

    def take(self, rows: Ints, count: int) -> Classes:
        """The classes of these ascending rows, out of `count`."""
        if self.rows is None:
            return replace(self, codes=self.codes[rows])
        places = _places(rows, count)[self.rows]
        return replace(self, codes=self.codes[places >= 0], rows=narrow(places[places >= 0]))

    def commonest(self, groups: Ints, count: int, rows: Ints | None = None) -> Ints:
        """The commonest class of each of `count` groups, the first where several tie. `groups` are those of `rows`."""
        codes, width = self.codes if rows is None else self.codes[rows], len(self.names)
        if count * width <= 2 * len(codes):
            return narrow(tally(codes, width, groups, count).reshape(count, width).argmax(axis=1))
        if count == len(codes):  # each row is a group, and groups are numbered in order of appearance
            return codes
        pairs, places = ranked(groups.astype(np.int64) * width + codes)
        pairs = pairs[np.argsort(-tally(places, len(pairs)), kind="stable")]
        return narrow(pairs[first_rows(pairs // width, count)] % width)


class Times(Struct, frozen=True):
    """When each row starts and, with --time-end, when it ends."""

    start: NDArray[Any]
    end: NDArray[Any] | None
    clock: Clock


class Copies(Struct, frozen=True, dict=True):
    """Sets of two or more rows that are to stay together."""

    rows: Ints  # ascending
    sets: Ints  # of each of those rows, numbered from 0

    @classmethod
    def none(cls) -> Copies:
        """No copies at all."""
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64))

    @classmethod
    def of(cls, rows: Ints, keys: Ints) -> Copies:
        """Those of these ascending rows that share their key with another."""
        places, sets = twins([keys.astype(np.uint64, copy=False)])
        return cls(rows[places], sets)

    @classmethod
    def of_digests(cls, digests: Ints) -> Copies:
        """Return the rows that share their entry of `digests` with another. A digest of 0 matches no other."""
        if digests.all():
            return cls(*twins([digests]))
        return cls.of(np.flatnonzero(digests), digests[digests != 0])

    def among(self, rows: Bools) -> Copies:
        """The sets that are left among the marked rows of the table."""
        kept = rows[self.rows]
        return Copies.of(self.rows[kept], self.sets[kept])

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def count(self) -> int:
        """The number of sets."""
        return int(self.sets.max(initial=-1)) + 1

    @cached_property
    def first_of_set(self) -> Ints:
        """For each of the rows, the first row of its set."""
        first: Ints = self.rows[first_rows(self.sets, self.count)][self.sets]
        return first

    def codes(self, rows: int) -> Ints:
        """A code for each of all `rows` rows, equal only within a set."""
        codes = np.arange(rows, dtype=code_type(rows))
        codes[self.rows] = self.first_of_set
        return codes

    def joined(self, other: Copies, rows: int) -> Copies:
        """The sets of both, merged where they share a row."""
        if not len(self) or not len(other):
            return self if len(self) else other
        members = unique(self.rows, other.rows)
        return Copies.of(members, components([self.codes(rows), other.codes(rows)])[members])


class Keys(Struct, frozen=True):
    """Everything that decides a split, for every input row."""

    count: int
    strata: Classes | None = None
    test_strata: Classes | None = None
    balanced: tuple[Classes, ...] = ()
    groups: Ints | None = None  # numbered in order of appearance
    group_names: Callable[[Ints], list[str]] = field(default=lambda rows: list(map(str, rows)))  # of these rows' groups
    group_noun: str = "group"
    # Only random draws keep copies together. The search may still be running, so ask as late as possible.
    copies: Callable[[], Copies] = field(default=Copies.none)
    times: Times | None = None
    places: Places | None = None
    within: Ints | None = None
    hashes: Ints | None = None
    by: Classes | None = None
    pins: Ints | None = None  # layers x rows: the code that an earlier split gave, or FREE
    pinned: Classes | None = None  # the part that --pin names for each row; the first class is "", for none
    excluded: Bools | None = None  # with `pins`: the relatives of parts pinned without a size, which must be unused

    def group_name(self, row: int) -> str:
        """The name of the group that holds this row."""
        return self.group_names(np.array([row]))[0]

    def take(self, rows: Ints) -> Keys:
        """The keys of a table that has only these ascending rows."""

        def copies() -> Copies:
            every = self.copies()
            places = _places(rows, self.count)[every.rows]
            return Copies.of(places[places >= 0], every.sets[places >= 0])

        times, places = self.times, self.places
        changes: dict[str, Any] = {
            name: classes.take(rows, self.count)
            for name in ("strata", "test_strata", "by", "pinned")
            if (classes := getattr(self, name))
        }
        for name in ("groups", "within"):
            changes[name] = None if (codes := getattr(self, name)) is None else by_appearance(codes[rows])[0]
        return replace(
            self,
            count=len(rows),
            balanced=tuple(classes.take(rows, self.count) for classes in self.balanced),
            group_names=lambda some: self.group_names(rows[some]),
            copies=cache(copies),
            times=times and Times(times.start[rows], None if times.end is None else times.end[rows], times.clock),
            places=places and Places(places.first[rows], places.second[rows], places.on_globe),
            hashes=None if self.hashes is None else self.hashes[rows],
            pins=None if self.pins is None else self.pins[:, rows],
            excluded=None if self.excluded is None else self.excluded[rows],
            **changes,
        )
