"""apply --on: a related table follows a split through the ids or the groups that one of its columns holds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataset_split.commands.extend import keys_from_parts
from dataset_split.keys.column import folded, without_point_zero
from dataset_split.keys.facts import Facts
from dataset_split.options.declarations import KeyOptions
from dataset_split.options.spelling import typed
from dataset_split.output.stored import StoredSplit
from dataset_split.runtime.parallel import Executor
from dataset_split.util import DataError, arrow, digests, listed, loose
from dataset_split.util.integers import Bools, Ints, first_rows, lookup
from dataset_split.util.sorting import find, ranked


class _StoredKey(NamedTuple):
    """A key by which no two parts of a split share a value."""

    name: str
    digests: Ints
    rows: Ints  # whose they are
    respell: Callable[[pa.Array], pa.Array]  # what was done to a value before its digest was taken


def _stored_keys(split: StoredSplit, on: tuple[str, ...], executor: Executor) -> list[_StoredKey]:
    """A split without stored ids has its keys read from its files: its groups, or else the columns named `on`."""
    made, respell = split.request, folded if split.request.case != "keep" else lambda keys: keys
    ids: Ints | None
    if split.manifest.ids_file:
        index, rows = split.id_index[: split.manifest.rows], np.arange(split.manifest.rows)
        id_name, ids, groups = "+".join(made.id), index["id"], list(index["groups"].T)
    else:
        own = () if made.group else on
        options = KeyOptions(id=own, group=made.group, key=made.key, na=made.na, case=made.case, missing_group="own")
        facts, rows = keys_from_parts(split, options, executor)
        id_name, ids, groups = "+".join(own), facts.ids, [tie.digests() for tie in facts.ties]
    keys = [_StoredKey(name, values, rows, respell) for name, values in zip(made.group, groups, strict=False)]
    return [_StoredKey(id_name, ids, rows, without_point_zero), *keys] if id_name and ids is not None else keys


class _KeyMatch(NamedTuple):
    """A stored key that contains at least one value of the --on columns."""

    key: _StoredKey
    row_ranks: Ints  # For each stored row, the index of its value among the distinct values of `key`.
    value_ranks: Ints  # For each distinct --on value, its index among the same values, or -1 if it is absent.
    is_complete: bool  # Whether `key` contains every --on value that is not missing.


def _match_keys(keys: list[_StoredKey], facts: Facts, value_rows: Ints, column_count: int) -> list[_KeyMatch]:
    """Return a match for each of `keys` that contains an --on value. `value_rows` has one row per distinct value."""
    assert facts.links
    missing_digest = digests.combined([digests.of_bytes(arrow.texts([""]))] * column_count)[0]
    matches = []
    for key in keys:
        distinct_digests, row_ranks = ranked(key.digests)
        value_digests = facts.links(key.respell, value_rows)
        value_ranks = find(value_digests, distinct_digests)
        is_found = value_ranks >= 0
        if is_found.any():
            is_complete = bool((is_found | (value_digests == missing_digest)).all())
            matches.append(_KeyMatch(key, row_ranks, value_ranks, is_complete))
    return matches


def _select_candidates(matches: list[_KeyMatch]) -> list[_KeyMatch]:
    """Return the complete `matches`, or all if none is complete. A column that is both id and group counts once."""
    complete_matches = [match for match in matches if match.is_complete]
    matches_by_name: dict[str, _KeyMatch] = {}
    for match in complete_matches or matches:
        matches_by_name.setdefault(loose(match.key.name), match)
    return list(matches_by_name.values())


def _compute_value_codes(split: StoredSplit, match: _KeyMatch) -> list[Ints]:
    """Return, for each layer of `split`, the code of each distinct --on value under `match`.

    Raises DataError if rows that share a value of the key are in different parts.
    """
    key = match.key
    layers = []
    for codes in split.plan.layers:
        row_codes = codes[key.rows]
        # The extra last entry stays 0, and is the code of unknown values (rank -1).
        max_codes = np.zeros(int(match.row_ranks.max()) + 2, codes.dtype)
        np.maximum.at(max_codes, match.row_ranks, row_codes)
        if ((row_codes != max_codes[match.row_ranks]) & (row_codes > 0) & (key.digests != 0)).any():
            raise DataError(
                f"The split separates rows of one {key.name!r}, so nothing can follow it. "
                f"Create the split again with {typed(['--group', key.name])}."
            )
        layers.append(max_codes[match.value_ranks])
    return layers


def _assign_same_parts(split: StoredSplit, first: _KeyMatch, second: _KeyMatch) -> bool:
    """Return whether `first` and `second` contain the same --on values and assign each the same codes in `split`."""
    if not np.array_equal(first.value_ranks < 0, second.value_ranks < 0):
        return False
    return all(
        map(np.array_equal, _compute_value_codes(split, first), _compute_value_codes(split, second), strict=True)
    )


def followed_layers(
    split: StoredSplit, facts: Facts, on: tuple[str, ...], executor: Executor
) -> tuple[list[Ints], Bools]:
    """Return each layer's code for every row of the related table, and a mask of the rows that `split` does not know.

    The stored key is the one named `on`, or else the one that contains the values of `on`. Raises DataError if no
    key contains any, or if several keys qualify and assign different parts.
    """
    groups = facts.keys.groups
    assert groups is not None
    keys = _stored_keys(split, on, executor)
    same_name_keys = [key for key in keys if loose(key.name) == loose("+".join(on))]
    value_rows = first_rows(groups, int(groups.max()) + 1)
    candidates = _select_candidates(_match_keys(same_name_keys[:1] or keys, facts, value_rows, len(on)))
    key_names = list(dict.fromkeys(key.name for key in keys))
    if not candidates:
        raise DataError(f"--on {listed(on)} holds values of none of the split's keys, {listed(key_names)}. Check it.")
    match, *alternatives = candidates
    if not all(_assign_same_parts(split, match, alternative) for alternative in alternatives):
        raise DataError(
            f"--on {listed(on)} holds values of several of the split's keys, "
            f"{listed([candidate.key.name for candidate in candidates])}, which assign different parts. "
            f"Replace it with {typed(['--key', f'NAME={on[0]}:(.*)'])} --on NAME, where NAME is the key to follow."
        )
    layers = [lookup(value_codes, groups) for value_codes in _compute_value_codes(split, match)]
    return layers, lookup(match.value_ranks < 0, groups)
