"""The ids sidecar: each id ever seen, with its groups and its codes. --extend and apply read it."""

from copy import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dataset_split.keys.facts import Facts
from dataset_split.model import FREE, TRAIN, UNUSED, Copies, Keys, Plan
from dataset_split.options.declarations import PlanOptions
from dataset_split.strategies.methods.pins import find_related_rows, get_exact_parts, get_pinned_mask
from dataset_split.util import DataError, Notes, at_row, counted
from dataset_split.util.integers import Bools, Ints, first_rows
from dataset_split.util.sorting import find, ranked, repeated

IdIndex = NDArray[Any]  # records of id, groups and codes: the input's rows, then those that have left it


class Matched(NamedTuple):
    """Stored ids, beside those of the data."""

    stored: IdIndex
    entries: Ints  # for each row, an entry with its id, or -1
    gone: Bools  # for each entry, whether no row has its id

    @classmethod
    def of(cls, stored: IdIndex, facts: Facts) -> Matched:
        """Look each up among the others."""
        assert facts.ids is not None
        entries, gone = find(facts.ids, stored["id"]), np.ones(len(stored), bool)
        gone[entries[entries >= 0]] = False
        gone[gone] = find(stored["id"][gone], facts.ids) < 0  # of entries that share an id, only one was found
        return cls(stored, entries, gone)


def make_id_index(facts: Facts, plan: Plan, earlier: Matched | None) -> IdIndex | None:
    """The ids to store, or None without any. Ids of the `earlier` index that have left the data are kept."""
    if facts.ids is None:
        return None
    code_type = np.result_type(*plan.layers, *([] if earlier is None else [earlier.stored["codes"]]))
    fields = [("id", "<u8"), ("groups", "<u8", (len(facts.ties),)), ("codes", code_type, (len(plan.layers),))]
    id_index = np.zeros(len(facts.ids), fields)
    id_index["id"] = facts.ids
    for number, tie in enumerate(facts.ties):
        id_index["groups"][:, number] = tie.digests()
    for number, codes in enumerate(plan.layers):
        id_index["codes"][:, number] = codes
    _refuse_separated_ids(id_index, facts.keys)
    if earlier is None:
        return id_index
    # A row or group that leaves and comes back must come back to its own part.
    gone = earlier.gone.copy()
    for old, new in zip(earlier.stored["groups"].T, id_index["groups"].T, strict=True):
        gone |= (old != 0) & (find(old, new) < 0)
    return np.concatenate([id_index, earlier.stored[gone].astype(id_index.dtype)])


def _refuse_separated_ids(id_index: IdIndex, keys: Keys) -> None:
    """Raise DataError if rows with one id have different codes, except for the unused relatives of a pinned row."""
    if not len(repeated(id_index["id"])):
        return
    is_checked = np.ones(len(id_index), bool)
    if keys.pinned:
        main_codes = id_index["codes"][:, 0]
        is_unpinned = get_pinned_mask(keys, [""])
        pinned_ids = id_index["id"][~is_unpinned & (main_codes > TRAIN)]
        has_pinned_id = np.isin(id_index["id"], pinned_ids)
        is_checked = ~(has_pinned_id & is_unpinned & (main_codes == UNUSED))
    separated = _find_separated_entries(id_index[is_checked])
    if separated.any():
        row = int(np.flatnonzero(is_checked)[separated.argmax()])
        raise DataError(
            f"The id of {at_row(row)} also stands in another part. "
            "Add another --id column (or replace --id-row with --id), so that ids tell rows apart."
        )


def _find_separated_entries(id_index: IdIndex) -> Bools:
    """Return a mask of the entries of `id_index` whose codes differ from those of the first entry with their id."""
    ids, id_ranks = ranked(id_index["id"])
    first_entries = first_rows(id_ranks, len(ids))[id_ranks]
    is_separated: Bools = (id_index["codes"] != id_index["codes"][first_entries]).any(axis=1)
    return is_separated


def check_unambiguous_ids(id_index: IdIndex, entries: Ints) -> None:
    """Raise DataError if a row's id has entries with different codes. `entries` has one for each row, or -1."""
    if not len(repeated(id_index["id"])):
        return
    ambiguous_ids = id_index["id"][_find_separated_entries(id_index)]
    matched_ids: Ints = id_index["id"][entries]
    is_ambiguous = (entries >= 0) & np.isin(matched_ids, ambiguous_ids)
    if is_ambiguous.any():
        raise DataError(
            f"The id of {at_row(int(is_ambiguous.argmax()))} matches both a pinned row and an unused row of the "
            "split. Replace --id with --on to assign all rows with that id to the part of the pinned row."
        )


def _count_occurrences(values: Ints, population: Ints) -> Ints:
    """Return how often each of `values` occurs in `population`."""
    population = np.sort(population)
    return np.searchsorted(population, values, "right") - np.searchsorted(population, values, "left")


class _ExactPartRows(NamedTuple):
    """Row masks for the extension of a split whose held-out parts are pinned without a size."""

    is_related: Bools  # The row is in such a part, now or in the earlier split, or is a relative of such a row.
    is_unused: Bools  # The row is related, and is either unused in the earlier split or new and unpinned.


def _find_relatives_of_part(earlier: Matched, facts: Facts, part_name: str, part_code: int) -> Bools:
    """Return a mask of the rows that are pinned to `part_name`, were in it earlier, or are relatives of such rows.

    Raises DataError if new rows relate them to a row of another part.
    """
    assert facts.ids is not None
    keys = facts.keys
    main_codes = earlier.stored["codes"][:, 0]
    part_entries = earlier.stored[main_codes == part_code]
    is_source = get_pinned_mask(keys, [part_name]) | np.isin(facts.ids, part_entries["id"])
    for tie, stored_groups in zip(facts.ties, part_entries["groups"].T, strict=True):
        is_source |= np.isin(tie.digests(), stored_groups[stored_groups != 0])
    is_related = find_related_rows(keys, is_source)

    other_ids = earlier.stored["id"][(main_codes != part_code) & (main_codes != UNUSED)]
    is_in_other_part = np.isin(facts.ids, other_ids) | ~get_pinned_mask(keys, ["", part_name])
    is_conflict = is_related & is_in_other_part
    if is_conflict.any():
        # Duplicates that the earlier split already separated are no conflict, because known rows never move.
        known_rows = np.flatnonzero(earlier.entries >= 0)
        is_conflict[known_rows] &= ~find_related_rows(keys.take(known_rows), is_source[known_rows])
    if is_conflict.any():
        raise DataError(
            f"New rows make {at_row(int(is_conflict.argmax()))}, which belongs to another part, a relative (same "
            f"group, or duplicate) of {part_name} rows. Narrow the pin, or make a new split without --extend."
        )
    return is_related


def _classify_exact_part_rows(earlier: Matched, facts: Facts, exact_parts: dict[str, int]) -> _ExactPartRows:
    """Return which rows of `facts` are related to `exact_parts`, and which of them are unused after extending."""
    keys = facts.keys
    is_related = np.zeros(keys.count, bool)
    if not exact_parts:
        return _ExactPartRows(is_related, np.zeros(keys.count, bool))
    for part_name, part_code in exact_parts.items():
        is_related |= _find_relatives_of_part(earlier, facts, part_name, part_code)

    assert facts.ids is not None
    main_codes = earlier.stored["codes"][:, 0]
    exact_part_ids = earlier.stored["id"][np.isin(main_codes, list(exact_parts.values()))]
    stored_counts = _count_occurrences(facts.ids, exact_part_ids)
    is_pinned = get_pinned_mask(keys, exact_parts)
    # Rows that share an id are distinguished by the pin: its rows account for the id's entries in the part first.
    unused_ids = earlier.stored["id"][main_codes == UNUSED]
    has_unused_entry = np.isin(facts.ids, unused_ids)
    is_surplus = (stored_counts > 0) & (stored_counts <= _count_occurrences(facts.ids, facts.ids[is_pinned]))
    is_unused = np.where(
        get_pinned_mask(keys, [""]),
        (earlier.entries < 0) | has_unused_entry | is_surplus,
        has_unused_entry & (stored_counts == 0),
    )
    return _ExactPartRows(is_related, is_related & is_unused)


def pinned_keys(earlier: Matched, facts: Facts, options: PlanOptions, notes: Notes) -> Keys:
    """The keys, with the codes that rows must keep because their id, a group or a copy of theirs is known."""
    codes, groups, entries = earlier.stored["codes"], facts.keys.groups, earlier.entries.copy()
    is_new = entries < 0
    exact_parts = get_exact_parts(options)
    is_related, is_unused = _classify_exact_part_rows(earlier, facts, exact_parts)

    def skip_unused_entries(found: Ints, digests: Ints, stored_digests: Ints) -> None:
        """Search again for the related rows, among used entries only: an unused relative determines no part."""
        if is_related.any():
            used_entries = np.flatnonzero(codes[:, 0] != UNUSED)
            rows = np.flatnonzero(is_related & (found >= 0))
            found[rows] = np.append(used_entries, -1)[find(digests[rows], stored_digests[used_entries])]

    assert facts.ids is not None
    skip_unused_entries(entries, facts.ids, earlier.stored["id"])

    def refuse_links(found: Ints, rows: Ints) -> None:
        linked_codes = codes[found[rows]]
        own_codes = codes[entries[rows]]
        clash = (linked_codes != own_codes).any(axis=1)
        if clash.any():
            row = rows[clash][is_new[rows[clash]].argmax()]
            raise DataError(
                f"{at_row(int(row)).capitalize()} links groups that the earlier split put in different parts, so one "
                "would have to move. Remove the row, or make a new split without --extend."
            )

    for tie, known in zip(facts.ties, earlier.stored["groups"].T, strict=True):
        digests = tie.digests()
        found = np.where(digests == 0, -1, find(digests, known))
        skip_unused_entries(found, digests, known)
        refuse_links(found, np.flatnonzero((found >= 0) & (entries >= 0)))
        entries = np.where(entries >= 0, entries, found)
    if is_new.all() and (entries < 0).all():
        raise DataError(
            "The earlier split knows none of these ids, so every row could change parts. Check that --id is spelled "
            "as it was, or make a new split without --extend."
        )
    notes.remark(
        f"Extended: {counted(int((~is_new).sum()), 'known row')} kept in place, and {int(is_new.sum()):,} new."
    )

    def shared_by(sets: Ints, own: Ints) -> Ints:
        """For each row, an entry that some row of its set has."""
        shared = np.full(int(sets.max(initial=0)) + 1, -1)
        np.maximum.at(shared, sets, own)
        found: Ints = shared[sets]
        return found

    if groups is not None:
        refuse_links(of_group := shared_by(groups, entries), np.flatnonzero(entries >= 0))
        entries = of_group
    # Known copies stay where they are, even apart. A new one joins one of them.
    copies = facts.keys.copies()
    of_copy = shared_by(copies.sets, entries[copies.rows])
    duplicate_entries = entries[copies.rows]
    entries[copies.rows] = np.where(duplicate_entries >= 0, duplicate_entries, of_copy)
    signed = codes.astype(np.result_type(codes, np.int8))
    entry_codes = signed[entries].T
    pins = np.where(entries >= 0, entry_codes, FREE)
    unknown = Copies.of(copies.rows[of_copy < 0], copies.sets[of_copy < 0])
    pins[:, is_unused] = UNUSED
    # An unused row that is now pinned is not excluded, so that the planner reports the conflict.
    excluded = is_unused & get_pinned_mask(facts.keys, [""]) if exact_parts else None
    return replace(facts.keys, pins=pins, excluded=excluded, copies=lambda: unknown)
