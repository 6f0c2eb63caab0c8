"""Lists too long to hold as Python objects, such as the million folds of a leave-out plan."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain
from typing import Any, NamedTuple, overload

BATCH_SIZE = 512  # items that are made at once


class Batch[Item](NamedTuple):
    """So many items, and how to make them."""

    size: int
    make: Callable[[], Sequence[Item]]


class Batched[Item](Sequence[Item]):
    """A list whose items are made a batch at a time, whenever they are asked for. So a change to an item is lost."""

    def __init__(self, batches: Iterable[Batch[Item]]) -> None:
        self.batches = list(batches)
        self._starts = [0, *accumulate(batch.size for batch in self.batches)]
        self._latest: tuple[int, Sequence[Item]] = -1, ()

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Item]:
        return chain.from_iterable(batch.make() for batch in self.batches)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        number, latest = bisect_right(self._starts, chosen) - 1, self._latest
        if latest[0] != number:
            self._latest = latest = number, self.batches[number].make()
        return latest[1][chosen - self._starts[number]]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def on_demand[Item](count: int, make: Callable[[range], list[Item]]) -> Sequence[Item]:
    """`count` items, where `make` gives those of some positions. Few are made at once, and many when asked for."""
    if count <= BATCH_SIZE:
        return make(range(count))
    spans = (range(count)[start : start + BATCH_SIZE] for start in range(0, count, BATCH_SIZE))
    return Batched(Batch(len(span), partial(make, span)) for span in spans)


def mapped[Item, Out](change: Callable[[Item], Out], items: Iterable[Item]) -> Sequence[Out]:
    """Each item changed: at once, or when asked for if the items are made so."""

    def each(make: Callable[[], Iterable[Item]]) -> list[Out]:
        return list(map(change, make()))

    if isinstance(items, Batched):
        return Batched(Batch(size, partial(each, make)) for size, make in items.batches)
    return each(lambda: items)


def joined[Item](pieces: Sequence[Sequence[Item]]) -> Sequence[Item]:
    """The pieces end to end, without making any item that was to wait."""
    if not any(isinstance(piece, Batched) for piece in pieces):
        return list(chain.from_iterable(pieces))
    batches = (p.batches if isinstance(p, Batched) else [Batch(len(p), partial(list, p))] for p in pieces)
    return Batched(chain.from_iterable(batches))
