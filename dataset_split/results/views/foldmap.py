"""Which rows each split puts where, reduced to a fixed number of cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dataset_split.model import MAIN, TEST, TRAIN, VALID, Plan, Split, outer_fold
from dataset_split.util.integers import Ints, narrow, tally

ROLES = ("unused", "train", "valid", "test", "other")
_OTHER = 4  # any further part, or a sample
_SORTED_BY = 24  # splits; their roles fit one 64-bit key


class FoldMap(NamedTuple):
    """A row of cells for each split that is shown."""

    names: list[str]
    cells: list[Ints]  # places in ROLES
    caption: str


def evenly(count: int, most: int) -> list[int]:
    """Up to `most` positions, the first and last among them."""
    return sorted(set(np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()))


def chosen_splits(names: Sequence[str], most: int) -> list[int]:
    """Up to `most` of these splits, evenly spread. Inner folds get only the room that the others leave."""
    outer, inner = ([n for n, name in enumerate(names) if bool(outer_fold(name)) == wanted] for wanted in (False, True))
    outer = [outer[n] for n in evenly(len(outer), most)]
    return sorted([*outer, *inner[: most - len(outer)]])


def role_of(part: str) -> int:
    """A part's place in ROLES."""
    return ROLES.index(part) if part in ROLES else _OTHER


def role_names(plan: Plan) -> list[str]:
    """What a legend calls each role in this plan."""
    return [*ROLES[:_OTHER], ", ".join(name for name in plan.splits[0].disjoint if role_of(name) == _OTHER)]


def roles_in(plan: Plan, split: Split) -> Ints:
    """For each row, its place in ROLES in this split. The locked test set shows in every fold."""
    roles = np.zeros(len(plan.layers[0]), np.uint8)
    for owner in (plan.splits[0], split):
        for name, part in owner.disjoint.items():
            if owner is split or (owner.name == MAIN and name == "test"):
                roles[part.mask(plan.layers[owner.layer])] = role_of(name)
    return roles


def fold_map(plan: Plan, timeline: Sequence[int], width: int, most: int) -> FoldMap:
    """Reduce up to `most` splits to `width` cells each. No part that has rows disappears."""
    shown = [plan.splits[number] for number in chosen_splits([split.name for split in plan.splits], most)]
    roles = [roles_in(plan, split) for split in shown]
    count = len(roles[0])
    order: Ints | slice = slice(None)
    caption = "Rows run left to right, in input order."
    if timeline and max(timeline) < count:
        order, count, caption = np.array(timeline), len(timeline), "Rows run left to right, in time order."
    elif count > width and max(np.count_nonzero(each[1:] != each[:-1]) for each in roles) > width // 4:
        # Shuffled rows would blur into one grey; gathering them by part shows sizes and overlaps.
        key = np.zeros(count, np.int64)
        timed = any(((each == 0) & (roles[-1] == TRAIN)).any() for each in roles)
        rank = np.array([3, 0, 2, 4, 1] if timed or len(roles) == 1 else [3, 2, 0, 4, 1])
        for each in roles[:_SORTED_BY]:
            key = key * len(ROLES) + rank[each]
        order, caption = np.argsort(key, kind="stable"), "Rows are gathered by part, not in input order."
    width = min(width, count)
    cell = narrow(np.arange(count) * width // count)
    if len(shown) < len(plan.splits):
        caption += f" {len(shown)} of {len(plan.splits):,} splits are shown."
    cells = [_reduced(each[order], cell, width, tally(each, len(ROLES)) > 0) for each in roles]
    return FoldMap([split.name for split in shown], cells, caption)


def _reduced(roles: Ints, cell: Ints, width: int, present: Ints) -> Ints:
    """Each cell's commonest role. A part too small for a cell of its own is given one."""
    counts = tally(roles, len(ROLES), cell, width).reshape(width, -1)
    cells: Ints = counts.argmax(axis=1)
    for role in (TRAIN, TEST, _OTHER, VALID):
        if present[role] and role not in cells:
            # A part may fall between the rows of a timeline. It then follows train, or ends the line.
            after = min(int(np.flatnonzero(cells == TRAIN).max(initial=-1)) + 1, width - 1) if role != TEST else -1
            cells[counts[:, role].argmax() if counts[:, role].any() else after] = role
    return cells
