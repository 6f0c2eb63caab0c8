"""--pin: what it leaves to the strategy, and how its rows come back into the plan."""

from collections.abc import Collection, Iterable, Iterator
from copy import replace

import numpy as np

from dataset_split.model import FREE, TRAIN, VALID, Classes, Keys, Part, part_codes
from dataset_split.options.declarations import PlanOptions
from dataset_split.strategies.job import Job, Layer
from dataset_split.util import DataError, Notes, at_row, counted
from dataset_split.util.integers import Bools, Ints, code_type, components, first_rows, lookup


def used_rows(pinned: Classes) -> Ints | None:
    """The rows that are not pinned to unused; None if that is all. Raises DataError if it is fewer than two."""
    if "unused" not in pinned.names or (is_used := pinned.codes != pinned.names.index("unused")).all():
        return None
    if is_used.sum() < 2:
        raise DataError("--pin leaves out nearly every row, so there is nothing to split. Narrow it.")
    return np.flatnonzero(is_used)


def get_exact_parts(options: PlanOptions) -> dict[str, int]:
    """Return the code of each exact part: a held-out part that `options` pin without a size."""
    sizes = {"test": options.test, "valid": options.valid} | {part.name: part.size for part in options.part}
    codes = part_codes(options.part)
    return {name: codes[name] for name, size in sizes.items() if not size and name in options.pinned_parts}


def get_pinned_mask(keys: Keys, part_names: Collection[str]) -> Bools:
    """Return a mask of the rows that --pin sends to one of `part_names`. The name "" selects the unpinned rows."""
    assert keys.pinned
    return lookup(np.array([name in part_names for name in keys.pinned.names]), keys.pinned.codes)


def _compute_components(keys: Keys) -> Ints:
    """Return the connected component of each row, where groups and sets of duplicates are the edges."""
    duplicate_sets = keys.copies().codes(keys.count)
    if keys.groups is None:
        return duplicate_sets
    return components([keys.groups, duplicate_sets])


def find_related_rows(keys: Keys, source_mask: Bools) -> Bools:
    """Return a mask of the rows in a connected component with a row of `source_mask`, these rows included.

    Rows that are pinned to unused are removed first, as they are from a plan.
    """
    is_related = np.zeros(keys.count, bool)
    if not source_mask.any():
        return is_related
    is_retained = ~get_pinned_mask(keys, ["unused"])
    retained_keys = keys if is_retained.all() else keys.take(np.flatnonzero(is_retained))
    component_codes = _compute_components(retained_keys)
    has_source = np.zeros(keys.count, bool)
    has_source[component_codes[source_mask[is_retained]]] = True
    is_related[is_retained] = lookup(has_source, component_codes)
    return is_related


def _propagate_pins(keys: Keys) -> Ints:
    """Return the pin of each row's connected component, as an index into `keys.pinned.names`.

    Raises DataError if a component has rows that are pinned to different parts.
    """
    assert keys.pinned
    names = keys.pinned.names
    units = _compute_components(keys)
    rows = np.flatnonzero(keys.pinned.codes)
    own, firsts = keys.pinned.codes[rows], first_rows(units[rows], int(units.max()) + 1)
    followed = lookup(np.append(own, np.zeros(1, own.dtype))[firsts], units)
    if (clash := followed[rows] != own).any():
        row = int(rows[clash.argmax()])
        unit = int(units[row])
        other = rows[firsts[unit]]
        raise DataError(
            f"--pin sends {at_row(int(other))} to {names[followed[row]]} and {at_row(int(row))} to "
            f"{names[own[clash.argmax()]]}, but they are copies or of one group, and stay together. Narrow one pin."
        )
    return followed


def select_retained_rows(options: PlanOptions, keys: Keys) -> Ints | None:
    """Return the indices of all rows except the unpinned relatives of exact parts, or None if there are no relatives.

    Raises DataError if related rows are pinned to different parts, or if no row remains for train.
    """
    exact_parts = get_exact_parts(options)
    if not exact_parts or not keys.pinned or not keys.pinned.codes.any():
        return None
    component_pins = replace(keys.pinned, codes=_propagate_pins(keys))
    is_excluded = keys.excluded
    if keys.pins is None:
        is_excluded = get_pinned_mask(replace(keys, pinned=component_pins), exact_parts) & get_pinned_mask(keys, [""])
    if is_excluded is None or not is_excluded.any():
        return None
    is_pinned = get_pinned_mask(keys, exact_parts)
    if (is_pinned | is_excluded).all():
        raise DataError(
            f"No row remains for train: --pin holds out {counted(int(is_pinned.sum()), 'row')}, and all other rows "
            f"({int(is_excluded.sum()):,}) share a group with them or are their duplicates. Narrow the pin."
        )
    return np.flatnonzero(~is_excluded)


def pinned_job(options: PlanOptions, keys: Keys, notes: Notes, makes_folds: bool) -> Job:
    """The job, with the pins of an earlier split and of --pin. Groups and copies follow a row that is pinned."""
    earlier = None if keys.pins is None else keys.pins[0]
    if not keys.pinned or not keys.pinned.codes.any():
        return Job(options, keys, notes, pinned=earlier)
    copies, names = keys.copies(), keys.pinned.names
    followed = _propagate_pins(keys)
    codes = part_codes(options.part) | {"": FREE}
    pinned = lookup(np.array([codes.get(name, VALID) for name in names], np.int16), followed)  # a sample is held out
    if earlier is not None:
        if (clash := (earlier != FREE) & (pinned != FREE) & (earlier != pinned)).any():
            raise DataError(f"--pin would move {at_row(int(clash.argmax()))} out of its earlier part. Narrow the pin.")
        pinned = np.maximum(pinned, earlier)
    free = copies.among(pinned == FREE)
    keys = replace(keys, copies=lambda: free, pins=None if makes_folds else pinned[None])
    always_train = pinned == TRAIN if makes_folds and "train" in names else None
    if always_train is not None and (pinned != FREE).all():
        raise DataError("--pin leaves no row for a fold to hold out. Narrow it.")
    return Job(options, keys, notes, always_train=always_train, pinned=pinned)


def with_always_train(layers: Iterable[Layer], rows: Bools, locked: Ints | None) -> Iterator[Layer]:
    """The layers, with these rows once in the train part of every split, unless a buffer has dropped them."""
    rows = rows if locked is None else rows & (locked == TRAIN)
    for layer in layers:
        splits = list(layer.splits)
        top = max(high for split in splits for part in split.parts.values() for _, high in part.ranges)
        code = 2 if splits[0].train.drawn else top  # 2 means drawn once
        codes = np.where(rows, code, layer.codes.astype(code_type(top)))
        trains = (s.train if s.train.drawn else Part((*s.train.ranges, (code, code + 1))) for s in splits)
        yield Layer(
            codes,
            [
                split._replace(parts={**split.parts, "train": train}, scope=split.scope + int(rows.sum()), asked=None)
                for split, train in zip(splits, trains, strict=True)
            ],
        )
