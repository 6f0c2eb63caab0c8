"""Groups: rows tied by any of several keys, directly or through one another."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataset_split.keys.column import Column, variants
from dataset_split.model import Copies
from dataset_split.options.declarations import KeyOptions
from dataset_split.util import DataError, Notes, digests, listed, quoted
from dataset_split.util.integers import Bools, Ints, lookup, narrow
from dataset_split.util.sorting import crossed


class Tie(NamedTuple):
    """One reason for rows to stay together."""

    codes: Callable[[], Ints | None]  # None where no two rows are tied
    digests: Callable[[], Ints]  # the same in every run; 0 for a row that is tied to no other

    @classmethod
    def by_digest(cls, values: Ints) -> Tie:
        """Tie the rows whose digests are equal, and not 0."""
        return cls(lambda: _twins(values), lambda: values)


def _twins(digests: Ints) -> Ints | None:
    copies = Copies.of_digests(digests)
    return copies.codes(len(digests)) if len(copies) else None


def group_codes(columns: Sequence[Column], options: KeyOptions, notes: Notes) -> Ints:
    """A code for each row, equal for rows that are equal in all these columns."""
    codes = group_tie(columns, options, notes).codes()
    assert codes is not None
    return codes


def group_tie(columns: Sequence[Column], options: KeyOptions, notes: Notes) -> Tie:
    """Rows that are equal in all these columns."""
    read = [_keys(column, options, notes) for column in columns]
    codes = crossed([column.spread(places) for column, (_, places) in zip(columns, read, strict=True)])
    alone: Bools | None = None
    if options.missing_group == "own":
        alone = np.logical_or.reduce([column.spread(column.is_missing) for column in columns])
        codes = narrow(np.where(alone, int(codes.max(initial=0)) + np.cumsum(alone), codes))

    def lasting() -> Ints:
        pairs = zip(columns, read, strict=True)
        found = digests.combined([column.spread(digests.of_bytes(keys)[places]) for column, (keys, places) in pairs])
        return found if alone is None else found * ~alone

    return Tie(lambda: codes, lasting)


def review_chain(ties: Sequence[Tie], groups: Ints, names: Sequence[str], notes: Notes) -> None:
    """Say so where several --group columns join most rows, though none does alone. If they join all, raise."""
    largest = int(np.bincount(groups).max())
    if 2 * largest > len(groups) and all(
        2 * np.bincount(codes).max() <= largest for tie in ties if (codes := tie.codes()) is not None
    ):
        message = (
            f"Through one another, the groups of {listed(names)} join {largest:,} of the {len(groups):,} rows "
            f"into one. Group by one column, or by pairs with --group {'+'.join(names[:2])}."
        )
        if largest == len(groups):
            raise DataError(message)
        notes.warn("large-group", message)


def _keys(column: Column, options: KeyOptions, notes: Notes) -> tuple[pa.Array, Ints]:
    if options.missing_group is None:
        column.refuse(column.is_missing, "has no group", "Pass --missing-group own or --missing-group together.")
    keys, places = column.distinct()
    column.warn_of_na_words(keys, notes)
    if options.case == "keep":
        return keys, places
    keys, folds, example = variants(keys)
    if example and options.case is None:
        message = f"Column {quoted(column.name)} has groups such as {example}, which stay together."
        notes.warn("group-variants", f"{message} --case keep tells them apart; --case fold confirms it.")
    return keys, lookup(narrow(folds), places)
