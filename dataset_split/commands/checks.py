"""The promises of a split, each as a check that yields what breaks it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from dataset_split.model import MAIN, Keys, Plan, Split, Times, manifest as stored, path_of
from dataset_split.options.declarations import PlanOptions
from dataset_split.options.registry import STRATEGIES
from dataset_split.options.sizes import Size
from dataset_split.output.part_stats import compute_pin_counts
from dataset_split.strategies.methods.buffer import Buffer
from dataset_split.strategies.methods.pins import get_exact_parts
from dataset_split.strategies.planner import make_plan
from dataset_split.util import Notes, counted, quoted
from dataset_split.util.integers import Bools, Ints
from dataset_split.util.sorting import ranked


def scope_of(plan: Plan, parent: Split | None) -> Bools:
    """Which rows a fold may use: its parent's train rows, or all rows if it has no parent."""
    return (
        np.ones(len(plan.layers[0]), bool) if parent is None else parent.parts["train"].mask(plan.layers[parent.layer])
    )


def _covered(plan: Plan, splits: list[Split], names: tuple[str, ...]) -> Ints:
    """For each row, how many of these splits hold it in a part of one of these names."""
    steps: dict[int, Ints] = {}
    for split in splits:
        if split.layer not in steps:
            steps[split.layer] = np.zeros(int(plan.layers[split.layer].max()) + 2, np.int32)
        step = steps[split.layer]
        for low, high in (bounds for name in names if name in split.parts for bounds in split.parts[name].ranges):
            step[min(low, len(step) - 1)] += 1
            step[min(high, len(step) - 1)] -= 1
    covered = np.zeros(len(plan.layers[0]), np.int32)
    for layer, step in steps.items():
        covered += np.cumsum(step, dtype=np.int32)[plan.layers[layer]]
    return covered


def disjoint_rows(plan: Plan, complete: bool) -> Iterator[str]:
    """Parts do not overlap, folds stay out of the test set, and a k-fold holds each row out once."""
    families: dict[tuple[str | None, str], list[Split]] = defaultdict(list)
    for split in plan.splits:
        ranges = sorted(bounds for part in split.disjoint.values() for bounds in part.ranges)
        if any(high > low for (_, high), (low, _) in pairwise(ranges)):
            yield f"The parts of {split.name} share rows, so they are not disjoint."
        families[split.parent, split.family].append(split)
    by_name = {split.name: split for split in plan.splits}
    for (parent, _), folds in families.items():
        if parent is None:
            continue
        scope = scope_of(plan, by_name.get(parent))
        if _covered(plan, folds, ("train", "valid"))[~scope].any():
            yield f"{folds[0].name} or a fold beside it holds rows from outside {path_of(parent, 'train')}."
        if complete and plan.traits.each_row_once and (_covered(plan, folds, ("valid",))[scope] != 1).any():
            yield f"{folds[0].name} and the folds beside it do not hold each row out exactly once."


def row_gap(split: stored.Split, rows: int, gap: Size | None) -> Iterator[str]:
    """A gap in rows leaves at least that many in no part. Where they stand, only the input can show."""
    if gap and not gap.is_timed:
        gaps = len(split.parts.keys() - {"train", "train_valid"})
        if split.unused < gaps * gap.up(rows) and (gap.unit == "rows" or split.name == MAIN):
            yield f"{split.name} leaves {split.unused:,} rows out, too few for its gap of {gap}."


def kept_promises(plan: Plan, keys: Keys, options: PlanOptions, files: dict[str, str], all_rows: bool) -> Iterator[str]:
    """Groups, time order and hashed keys, for the rows that `keys` describes. `files` names the parts.

    `all_rows` says that `keys` also describes the rows that are in no part.
    """
    torn = _torn_layers(plan, keys.groups) if keys.groups is not None else set()
    for split in plan.splits:
        if split.layer not in torn and not keys.times and keys.hashes is None:
            continue
        masks = {name: part.mask(plan.layers[split.layer]) for name, part in split.disjoint.items()}
        for (one, earlier), (other, later) in combinations(masks.items(), 2):
            first, second = (files[path_of(split.name, name)] for name in (one, other))
            if keys.groups is not None and (shared := later & np.isin(keys.groups, keys.groups[earlier])).any():
                yield f"{first} and {second} share the group {quoted(keys.group_name(int(shared.argmax())))}."
            if keys.times and earlier.any() and later.any():
                purged = plan.traits.purged and split.name != MAIN
                broken = (_overlaps if purged else _out_of_order)(keys.times, keys.within, earlier, later, options)
                if all_rows and not purged and not broken and _gap_too_small(keys, earlier, later, options):
                    yield f"{first} and {second} have fewer rows between them than the gap of {options.gap}."
                if broken:
                    yield f"{first} and {second} break the time order: {broken:,} rows of the first are too late."
        if keys.hashes is not None:
            yield from _misplaced(split, masks, keys, options, files)


def kept_buffer(
    plan: Plan, keys: Keys, options: PlanOptions, files: dict[str, str], thread_count: int
) -> Iterator[str]:
    """No train row lies within --buffer of a held-out row."""
    if keys.places and options.buffer:
        buffer = Buffer(keys.places, options.buffer.length, thread_count)
        for split in (split for split in plan.splits if "train" in split.parts):
            codes = plan.layers[split.layer]
            if count := int(buffer.near(split.held_out(codes), split.parts["train"].mask(codes)).sum()):
                train = files[path_of(split.name, "train")]
                yield f"{train} breaks the buffer: {counted(count, 'row')} within {options.buffer} of a held-out row."


def _torn_layers(plan: Plan, groups: Ints) -> set[int]:
    torn = set()
    for number, codes in enumerate(plan.layers):
        highest = np.zeros(int(groups.max(initial=0)) + 1, codes.dtype)
        np.maximum.at(highest, groups, codes)
        torn |= {number} if ((codes != highest[groups]) & (codes > 0)).any() else set()
    return torn


def _out_of_order(times: Times, within: Ints | None, earlier: Bools, later: Bools, options: PlanOptions) -> int:
    values = np.zeros(len(earlier), np.uint8) if within is None else within
    opens = np.full(int(values.max()) + 1, times.start.max())
    np.minimum.at(opens, values[later], times.start[later])
    held = np.bincount(values[later], minlength=len(opens)).astype(bool)[values]
    late = (times.start if times.end is None else times.end) >= opens[values]
    if options.gap and options.gap.is_duration:
        gap_starts = times.clock.shift(opens, options.gap, -1)
        late |= times.start >= gap_starts[values]
    return int((earlier & held & late).sum())


def _gap_too_small(keys: Keys, earlier: Bools, later: Bools, options: PlanOptions) -> bool:
    if not options.gap or options.gap.unit not in ("rows", "steps") or keys.within is not None or not keys.times:
        return False
    times = keys.times.start
    between = times[(times > times[earlier].max()) & (times < times[later].min())]
    return len(ranked(between)[0] if options.gap.is_timed else between) < options.gap.amount


def _overlaps(times: Times, within: Ints | None, train: Bools, valid: Bools, options: PlanOptions) -> int:
    ends = times.start if times.end is None else times.end
    time_order = np.argsort(times.start[valid], kind="stable")
    order = np.flatnonzero(valid)[time_order]
    opens, closes = times.start[order], np.maximum.accumulate(ends[order])
    if "p" not in STRATEGIES[options.strategy].options:  # one block, with no room for train inside it
        opens, closes = opens[:1], closes[-1:]
    if options.embargo and options.embargo.is_duration:
        distinct, places = ranked(closes)
        closes = times.clock.shift(distinct, options.embargo, 1)[places]
    begun = np.searchsorted(opens, ends[train], "right")  # the held-out rows that start before each train row ends
    return int(((begun > 0) & (times.start[train] <= closes[begun - 1])).sum())


def kept_pins(plan: Plan, keys: Keys, files: dict[str, str]) -> Iterator[str]:
    """No part holds a row that is pinned to another. In a sample, only those pinned to unused are astray."""
    for split in plan.splits if keys.pinned and keys.pinned.codes.any() else ():
        assert keys.pinned
        for name, part in split.disjoint.items():
            found = np.flatnonzero(np.bincount(keys.pinned.codes[part.mask(plan.layers[split.layer])]))
            for other in {keys.pinned.names[code] for code in found} - {"", name}:
                if other == "unused" or not plan.traits.nested:
                    yield f"{files[path_of(split.name, name)]} has rows that --pin sends to {other}."


def check_exact_parts(
    plan: Plan, keys: Keys, options: PlanOptions, expected: stored.PinCounts | None, files: dict[str, str]
) -> Iterator[str]:
    """Yield a problem if the parts pinned without a size have more unpinned rows or used relatives than `expected`.

    A manifest without these counts makes no such promise.
    """
    if expected is None:
        return
    actual = compute_pin_counts(plan, keys, options)
    if actual is None:
        return
    file_names = " or ".join(files.get(name, name) for name in get_exact_parts(options))
    if actual.unpinned_rows > expected.unpinned_rows:
        yield (
            f"{file_names} is pinned without a size and has {counted(actual.unpinned_rows, 'row')} that --pin does "
            f"not send to it, but the manifest counts {expected.unpinned_rows:,}."
        )
    if actual.separated_relatives > expected.separated_relatives:
        yield (
            f"{file_names} is pinned without a size and has {counted(actual.separated_relatives, 'relative')} in "
            f"train or another part, but the manifest counts {expected.separated_relatives:,}."
        )


def _misplaced(
    split: Split, masks: dict[str, Bools], keys: Keys, options: PlanOptions, files: dict[str, str]
) -> Iterator[str]:
    again = make_plan(options, keys, Notes(), lambda parts: None)
    for twin in (twin for twin in again.splits if twin.name == split.name):
        for name, mask in masks.items():
            if name in twin.parts and (wrong := mask & ~twin.parts[name].mask(again.layers[twin.layer])).any():
                yield (
                    f"{files[path_of(split.name, name)]} has {int(wrong.sum()):,} rows whose --hash key belongs "
                    "elsewhere."
                )
