"""What each part of a plan holds: rows, classes, groups and times."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched, chain, groupby
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from dataset_split.keys.facts import Facts
from dataset_split.model import MAIN, Classes, Keys, Part, Places, Plan, Split, Times, manifest as stored
from dataset_split.options.declarations import PlanOptions
from dataset_split.strategies.methods.pins import find_related_rows, get_exact_parts, get_pinned_mask
from dataset_split.util import DataError
from dataset_split.util.integers import Ints, starts_of, tally
from dataset_split.util.sequences import BATCH_SIZE

MAX_CLASS_ENTRIES = 20_000_000
_MAP_ROWS, _TIMELINE_ROWS = 1500, 240


def shares(classes: Classes | None, counts: list[int] | None = None, rows: int = 0) -> stored.Shares:
    """Without `counts`, the shares in the whole input of `rows` rows."""
    if classes is None:
        return {}
    if counts is None:
        counts = tally(classes.codes, len(classes.names)).tolist()
    rows = sum(counts) if classes.of_boxes else rows
    proportions = (np.array(counts) / max(rows, 1)).tolist() if len(counts) > 50 else [n / max(rows, 1) for n in counts]
    return dict(zip(classes.names, map(stored.Share, counts, proportions, strict=True), strict=True))


def group_sizes(groups: Ints | None) -> list[stored.GroupSizes]:
    """Groups by size, in buckets that double."""
    if groups is None:
        return []
    sizes = tally(groups, int(groups.max()) + 1)
    buckets = np.frexp(sizes)[1]
    members = [sizes[buckets == bucket] for bucket in np.flatnonzero(np.bincount(buckets))]
    return [stored.GroupSizes(int(each.min()), int(each.max()), len(each)) for each in members]


def map_of(places: Places | None) -> stored.Map | None:
    """A sample of the places for the report to draw, in their true proportions."""
    if places is None:
        return None
    count = len(places.first)
    rows = (
        np.arange(count) if count <= _MAP_ROWS else np.unique(np.random.RandomState(0).randint(count, size=_MAP_ROWS))
    )
    x, y = places.first[rows], -places.second[rows]
    if places.on_globe:  # the map is cut where that makes it narrower: at the date line, or opposite it
        x, y = min(((places.second[rows] + cut) % 360 for cut in (180, 0)), key=np.ptp), -places.first[rows]
        x *= np.cos(np.radians(y.mean()))
    scale = stored.MAP_SIDE / (max(np.ptp(x), np.ptp(y)) or 1)
    return stored.Map(rows.tolist(), *(np.rint((each - each.min()) * scale).astype(int).tolist() for each in (x, y)))


def timeline_of(times: Times | None) -> list[int]:
    """Some rows at even steps through time, by which to draw a split in the order of time."""
    if times is None:
        return []
    count = len(times.start)
    rows = (
        np.arange(count)
        if count <= 100 * _TIMELINE_ROWS
        else np.random.RandomState(0).randint(count, size=100 * _TIMELINE_ROWS)
    )
    time_order = np.argsort(times.start[rows], kind="stable")
    rows = rows[time_order]
    return list(rows[np.linspace(0, len(rows) - 1, min(len(rows), _TIMELINE_ROWS)).round().astype(int)].tolist())


def compute_pin_counts(plan: Plan, keys: Keys, options: PlanOptions) -> stored.PinCounts | None:
    """Return the counts for the parts of `plan` that `options` pin without a size, or None if there is no such part.

    Only the main split is read, because every fold is a subset of its train part.
    """
    exact_parts = get_exact_parts(options)
    split = plan.splits[0]
    if not exact_parts or not keys.pinned or split.name != MAIN:
        return None
    codes = plan.layers[split.layer]
    is_used = split.train.mask(codes) | split.held_out(codes)
    is_unpinned = get_pinned_mask(keys, [""])
    is_unused_relative = np.zeros(keys.count, bool)
    is_separated_relative = np.zeros(keys.count, bool)
    unpinned_row_count = 0
    for name in exact_parts.keys() & split.parts.keys():
        is_in_part = split.parts[name].mask(codes)
        is_pinned = get_pinned_mask(keys, [name])
        is_related = find_related_rows(keys, is_pinned | is_in_part)
        is_unused_relative |= is_related & is_unpinned & ~is_used
        is_separated_relative |= is_related & is_used & ~is_in_part
        unpinned_row_count += int((is_in_part & ~is_pinned).sum())
    return stored.PinCounts(int(is_unused_relative.sum()), int(is_separated_relative.sum()), unpinned_row_count)


class _Layer:
    """One layer's counts, as running sums over its codes. A part's count is then a subtraction for each range."""

    def __init__(self, codes: Ints, facts: Facts) -> None:
        self.codes, self.facts, self.height = codes, facts, int(codes.max(initial=0)) + 1
        self._running: dict[tuple[int, bool], Ints] = {}

    def running(self, classes: Classes | None, per_draw: bool) -> Ints:
        """The rows of each class below each code; without classes, all rows. `per_draw` counts a bootstrap's draws."""
        if (key := (id(classes), per_draw)) not in self._running:
            if per_draw:  # a row stands (its code - 1) times
                table = np.diff(self.running(classes, False), axis=0) * (np.arange(self.height) - 1)[:, None]
            elif classes is None:
                table = tally(self.codes, self.height)
            else:
                table = tally(classes.codes, len(classes.names), classes.per_entry(self.codes), self.height)
            self._running[key] = self._summed(table)
        return self._running[key]

    def _summed(self, table: Ints) -> Ints:
        table = table.reshape(self.height, -1)
        return np.vstack([np.zeros_like(table[:1]), np.cumsum(table, axis=0)])

    @cached_property
    def running_groups(self) -> Ints:
        """The same for groups, each counted once, for its commonest class."""
        groups, classes = self.facts.keys.groups, self.facts.group_classes
        assert groups is not None
        # A group has one code, apart from the 0 of any rows that are left out.
        codes = np.zeros(int(groups.max(initial=0)) + 1, self.codes.dtype)
        np.maximum.at(codes, groups, self.codes)
        return self._summed(
            tally(classes.codes, len(classes.names), codes, self.height) if classes else tally(codes, self.height)
        )

    @cached_property
    def _extremes(self) -> tuple[Ints, Ints]:
        assert self.facts.keys.times
        starts = self.facts.keys.times.start
        first, last = np.full(self.height, starts.max()), np.full(self.height, starts.min())
        np.minimum.at(first, self.codes, starts)
        np.maximum.at(last, self.codes, starts)
        return first, last

    def span(self, part: Part, times: Times) -> stored.Span | None:
        """A part's first and last time."""
        first, last = self._extremes
        if not (ranges := [slice(low, high) for low, high in part.ranges if low < self.height]):
            return None
        ends = min(first[codes].min() for codes in ranges), max(last[codes].max() for codes in ranges)
        return stored.Span(*map(times.clock.show, ends))


def describe_parts(plan: Plan, facts: Facts) -> Iterator[stored.Split]:
    """The manifest's splits, with the codes of each part, and as yet without files."""
    every = list(filter(None, [facts.classes, facts.labels, *facts.columns.values()]))
    parts = len(plan.splits[0].parts) + (len(plan.splits) - 1) * len(plan.splits[-1].parts)  # folds are alike
    if (entries := sum(len(classes.names) for classes in every) * parts) > MAX_CLASS_ENTRIES:
        raise DataError(
            f"The manifest would hold {entries:,} class counts; the limit is {MAX_CLASS_ENTRIES:,}. "
            "Use fewer folds, or fewer classes (--bins)."
        )
    for number, splits in groupby(plan.splits, attrgetter("layer")):
        layer = _Layer(plan.layers[number], facts)
        for some in batched(splits, BATCH_SIZE, strict=False):
            yield from _describe_splits(layer, some)


def _describe_splits(layer: _Layer, splits: Sequence[Split]) -> list[stored.Split]:
    described, entries = _describe(layer, [part for split in splits for part in split.parts.values()]), []
    for split in splits:
        parts, used, disjoint = {}, 0, split.disjoint
        for name in split.parts:
            parts[name], distinct = next(described)
            used += distinct if name in disjoint else 0
        for name, rows in split.asked.items() if split.asked else ():
            if name in parts:
                parts[name].asked = rows
        entries.append(stored.Split(split.name, split.scope - used, parts, split.layer, split.value))
    return entries


def _describe(layer: _Layer, parts: list[Part]) -> Iterator[tuple[stored.Part, int]]:
    """Each of these parts of a layer, with its number of distinct rows."""
    facts, ranges = layer.facts, [part.ranges for part in parts]
    low, high = np.fromiter(chain.from_iterable(chain(*ranges)), np.int64).clip(max=layer.height).reshape(-1, 2).T
    firsts, drawn = starts_of(np.fromiter(map(len, ranges), np.int64)), np.array([part.drawn for part in parts])

    def sums(running: Ints) -> Ints:
        range_sums = running[high] - running[low]
        padded_sums = np.vstack([running[:1], range_sums])
        in_ranges = np.cumsum(padded_sums, axis=0)
        return np.diff(in_ranges[firsts], axis=0)

    def counts(classes: Classes | None) -> Ints:
        once = sums(layer.running(classes, False))
        return np.where(drawn[:, None], sums(layer.running(classes, True)), once) if drawn.any() else once

    def per_part(classes: Classes | None) -> list[stored.Shares]:
        if classes is None or not classes.names:
            return [{}] * len(parts)  # it is never changed
        return [shares(classes, each, total) for each, total in zip(counts(classes).tolist(), rows, strict=True)]

    rows = counts(facts.classes).sum(axis=1).tolist()
    blank = stored.Part(file=None, rows=0, hash=None, classes={})  # parts share its empty lists and dicts
    entries = [
        replace(blank, rows=count, classes=classes, labels=labels, codes=part.ranges, drawn=part.drawn)
        for part, count, classes, labels in zip(
            parts, rows, per_part(facts.classes), per_part(facts.labels), strict=True
        )
    ]
    for name, classes in facts.columns.items():
        for entry, each in zip(entries, per_part(classes), strict=True):
            entry.columns = entry.columns | {name: each}
    if facts.keys.groups is not None:
        for entry, groups in zip(entries, sums(layer.running_groups).tolist(), strict=True):
            entry.groups, entry.group_classes = sum(groups), shares(facts.group_classes, groups, sum(groups))
    if facts.keys.times:
        for entry, part in zip(entries, parts, strict=True):
            entry.time = layer.span(part, facts.keys.times)
    return zip(entries, sums(layer.running(facts.classes, False)).sum(axis=1).tolist(), strict=True)
