"""Units and their count vectors, as a sparse matrix."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from msgspec import Struct

from dataset_split.util.integers import SLICE, Floats, Ints, code_type, narrow, offset_type, spans, starts_of, tally
from dataset_split.util.sorting import by_code


class Units(Struct, frozen=True, dict=True):
    """Unit u has counts[i] in columns[i], for i from starts[u] to starts[u + 1]. Column 0 is its size."""

    starts: Ints
    columns: Ints
    counts: Ints
    width: int

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> Ints:
        """The rows of each unit."""
        sizes: Ints = self.counts[self.starts[:-1]]
        return sizes

    @cached_property
    def lengths(self) -> Ints:
        """The number of entries of each unit."""
        return narrow(np.diff(self.starts))

    @cached_property
    def owners(self) -> Ints:
        """The unit of each entry."""
        return np.repeat(np.arange(len(self), dtype=code_type(len(self))), self.lengths)

    @cached_property
    def holders(self) -> tuple[Ints, Ints]:
        """The transpose: where each column's units start, and the units."""
        columns = narrow(self.columns)
        counts = tally(columns, self.width)
        return starts_of(counts), self.owners[by_code(columns, counts)]

    def take(self, chosen: Ints) -> Units:
        """Only these units, in this order."""
        starts = starts_of(self.lengths[chosen], offset_type(len(self.counts)))
        columns, counts = (np.empty(starts[-1], each.dtype) for each in (self.columns, self.counts))
        for first in range(0, len(chosen), SLICE):
            some = chosen[first : first + SLICE]
            entries, into = spans(self.starts[some], self.lengths[some]), slice(*starts[[first, first + len(some)]])
            columns[into], counts[into] = self.columns[entries], self.counts[entries]
        return Units(starts, columns, counts, self.width)

    def slices(self) -> Iterator[tuple[slice, Units]]:
        """The units a few at a time, so that temporaries stay small."""
        for first in range(0, len(self), SLICE):
            starts = self.starts[first : first + SLICE + 1]
            entries = slice(starts[0], starts[-1])
            yield (
                slice(first, first + SLICE),
                Units(starts - starts[0], self.columns[entries], self.counts[entries], self.width),
            )

    @cached_property
    def totals(self) -> Floats:
        """The sum of each column over all units."""
        totals: Floats = self.by_part(np.zeros(len(self), np.uint8), 1)[0]
        return totals

    def by_part(self, parts: Ints, count: int) -> Floats:
        """The sum of each column in each of `count` parts, given each unit's part."""
        sums = np.zeros(count * self.width)
        for these, units in self.slices():
            cells = np.repeat(parts[these].astype(np.int64) * self.width, units.lengths) + units.columns
            sums += np.bincount(cells, units.counts, len(sums))
        return sums.reshape(count, self.width)
