"""--buffer: leaving out the train rows that lie near a held-out row."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from dataset_split.model import UNUSED, Part, Places
from dataset_split.runtime.parallel import in_threads
from dataset_split.strategies.job import Layer
from dataset_split.util import DataError, optional
from dataset_split.util.integers import SLICE, Bools, Ints, narrow


class Buffer:
    """Finds the rows that lie within a distance of others."""

    def __init__(self, places: Places, distance: float, thread_count: int) -> None:
        self._thread_count = thread_count
        self._places, self._reach = places, places.straight(distance) * (1 + 1e-12)

    @cached_property
    def _order(self) -> Ints:
        """The rows in strips across the map. Searches of nearby places reuse what is in the cache."""
        first = self._places.first
        return narrow(
            np.argsort(((first - first.min()) / (np.ptp(first) or 1) * 1023).astype(np.uint16), kind="stable")
        )

    def near(self, held: Bools, rows: Bools) -> Bools:
        """Which of `rows` lie within the distance of some held row."""
        found, places = np.zeros(len(rows), bool), self._places
        if held.any():
            centres, asked = (self._order[chosen[self._order]] for chosen in (held, rows))
            # Many rows at one place would make one huge leaf of the tree.
            centres = centres[np.sort(np.unique(places.first[centres] + 1j * places.second[centres], True)[1])]
            tree = optional("scipy.spatial", "geo", "--buffer").KDTree(places.points(centres), balanced_tree=False)

            def search(some: Ints) -> None:
                found[some] = np.isfinite(tree.query(places.points(some), distance_upper_bound=self._reach)[0])

            in_threads(search, np.array_split(asked, len(asked) // SLICE + 1), self._thread_count)
        return found

    def applied(self, layers: Iterable[Layer]) -> Iterator[Layer]:
        """A layer for each split, without the train rows near its held-out rows. Inner folds lose those rows too."""
        trains: dict[str | None, tuple[Part, Ints]] = {}
        for layer in layers:
            for split in layer.splits:
                codes = layer.codes.copy()
                if split.parent in trains:
                    part, outer = trains[split.parent]
                    codes[~part.mask(outer)] = UNUSED
                    split = split._replace(scope=len(part.rows(outer)))
                if "train_valid" in split.parts:  # a refit trains on valid too
                    valid = split.parts["valid"].mask(codes)
                    codes[self.near(split.held_out(codes) & ~valid, valid)] = UNUSED
                train = split.parts["train"].mask(codes)
                dropped = self.near(split.held_out(codes), train)
                if train.any() and dropped[train].all():
                    raise DataError(
                        f"Every train row of {split.name} lies within --buffer of a held-out row. Lower --buffer, or "
                        "hold out whole areas with a larger --block. For degrees, a distance needs its unit: 500m."
                    )
                codes[dropped] = UNUSED
                trains[split.name] = split.parts["train"], codes
                yield Layer(codes, [split])
