"""Rows laid out in order, and cut only between instants.

An instant is whatever the rows are ordered by: a time, a position, a group or a random rank.
Positions in an Ordering count instants. With --within there is one segment per value, and each method
works on all segments at once.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dataset_split.model import TRAIN, UNUSED, VALID
from dataset_split.options.sizes import Size
from dataset_split.strategies.job import Rows
from dataset_split.strategies.methods.draws import fold_sizes
from dataset_split.util import DataError
from dataset_split.util.integers import Ints, lookup, starts_of, tally
from dataset_split.util.sorting import ranked


class Ordering:
    """Rows sorted into instants. `instant` has each row's, and `before` the number of rows before each position."""

    def __init__(self, rows: Rows, order: NDArray[Any] | None = None) -> None:
        keys = rows.keys
        self._times = keys.times
        if order is None:
            order = rows.of(keys.times.start) if keys.times else rows.units[0]
        self._values, self.instant = ranked(order)
        self._slots: Ints | None = None
        self.when = self._values
        self.totals = np.array([len(rows.whole)])
        bounds = np.array([0, len(self._values)])
        if keys.within is not None:
            width = len(self._values)
            self.totals = np.bincount(keys.within)
            self._slots, self.instant = ranked(rows.of(keys.within).astype(np.int64) * width + self.instant)
            self.when = self._values[self._slots % width]
            bounds = np.searchsorted(self._slots, np.arange(len(self.totals) + 1) * width)
        self.first, self.last = bounds[:-1], bounds[1:]
        self.before = starts_of(tally(self.instant, len(self.when)))  # rows ahead of each position

    def __len__(self) -> int:
        return len(self.when)

    def locate(self, times: NDArray[Any], side: Literal["left", "right"] = "left") -> Ints:
        """The first position at (or, from the right, after) each of these times."""
        places = np.searchsorted(self._values, times, side)
        if self._slots is None:
            return places
        return np.searchsorted(self._slots, np.arange(len(self.totals)) * len(self._values) + places)

    def shift(self, times: NDArray[Any], by: Size, steps: int, gap: bool = False) -> NDArray[Any]:
        """Counting back from a month's last day reaches another's, so that a span is whole months. A gap does not."""
        assert self._times
        return self._times.clock.shift(times, by, steps, keep_month_ends=steps < 0 and not gap)

    def _rows(self, size: Size, up: bool) -> Ints:
        totals, places = ranked(self.totals)
        return np.array([size.up(n) if up else size.down(n) for n in totals.tolist()])[places]

    def back(self, end: Ints, size: Size, up: bool = True) -> Ints:
        """Where the span of this size that ends at `end` starts."""
        if size.is_duration:
            start = self.locate(self.shift(self.when[end - 1], size, -1), "right")
        elif size.is_timed:
            start = end - int(size.amount)
        else:
            goal = self.before[end] - self._rows(size, up)
            start = np.searchsorted(self.before, goal, "right") - 1 if up else np.searchsorted(self.before, goal)
        clipped: Ints = np.clip(start, self.first, end)
        return clipped

    def forward(self, start: Ints, size: Size) -> Ints:
        """Where the span of this size that starts at `start` ends."""
        if size.is_duration:
            return self.locate(self.shift(self.when[start], size, 1))
        end: Ints = (
            start + int(size.amount)
            if size.is_timed
            else np.searchsorted(self.before, self.before[start] + self._rows(size, True))
        )
        return end.clip(max=self.last)

    def gap_before(self, start: Ints, gap: Size | None) -> Ints:
        """Where train must end, given where the held-out rows start."""
        if gap and gap.is_duration:
            edge = self.shift(self.when[start.clip(max=len(self) - 1)], gap, -1, gap=True)
            end: Ints = np.clip(self.locate(edge), self.first, start)
            return end
        return self.back(start, gap) if gap else start

    def window(self, end: Ints, size: Size | None) -> Ints:
        """Where a train part of at most this size starts. It keeps one instant, however large."""
        if size is None:
            return np.broadcast_to(self.first, end.shape)
        nonempty_start = np.minimum(self.back(end, size, up=False), end - 1)
        start: Ints = np.maximum(nonempty_start, self.first)
        return start

    def first_rows(self, size: Size) -> Ints:
        """Where the first rows of this size end. The size rounds down, and then the end up to a whole instant."""
        end: Ints = np.searchsorted(self.before, self.before[self.first] + self._rows(size, False))
        return end

    def surplus(self, start: Ints, end: Ints, size: Size) -> Ints:
        """The rows by which each span passes this count. They are the first of those that tie at its start."""
        extra = np.zeros(len(self) + 1, np.int64)
        np.maximum.at(extra, start, self.before[end] - self.before[start] - self._rows(size, True))
        rows = np.flatnonzero(lookup(extra > 0, self.instant))
        rows = rows[np.argsort(self.instant[rows], kind="stable")]
        instants = self.instant[rows]
        found: Ints = rows[np.arange(len(rows)) - np.searchsorted(instants, instants) < extra[instants]]
        return found

    def blocks(self, count: int) -> Ints:
        """Edges of `count` consecutive blocks, none empty, as equal in rows as instants allow."""
        goals = starts_of(fold_sizes(int(self.before[-1]), count))
        above = np.searchsorted(self.before, goals)
        edges = above - (self.before[above] - goals > np.abs(goals - self.before[above - 1]))
        steps = np.arange(count + 1)
        spread: Ints = np.maximum.accumulate((edges - steps).clip(0, len(self) - count)) + steps
        return spread

    def paint(self, edges: Ints, codes: Ints) -> Ints:
        """Each row's code, where codes[i] runs from edges[i] to edges[i + 1]."""
        return lookup(np.repeat(codes, np.diff(edges)), self.instant)


def protect(rows: Rows, codes: Ints) -> Ints:
    """Leave out train rows that would leak into the held-out rows, by their group or their interval."""
    keys, held, train = rows.keys, codes == VALID, codes == TRAIN
    leaks = np.zeros(len(codes), bool)
    if keys.times and keys.times.end is not None and held.any():
        start, end = rows.of(keys.times.start), rows.of(keys.times.end)
        leaks |= (end >= start[held].min()) & (start <= end[held].max())
    if keys.groups is not None:
        groups, count = rows.units
        in_held = np.bincount(groups[held], minlength=count).astype(bool)[groups]
        if train.any() and in_held[train].all():
            raise DataError(
                "Every group in train also has held-out rows, so keeping groups apart leaves train empty. "
                "To backtest the groups together, drop --group. To hold out each one's latest rows, run: "
                "dsplit holdout DATA --time COL --within COL"
            )
        leaks |= in_held
    codes[train & leaks] = UNUSED
    return codes
