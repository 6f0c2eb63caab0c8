"""Labels, and combinations of them, as class codes in scikit-learn's order."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field

from dataset_split.keys.bins import bin_edges, binned
from dataset_split.keys.column import Column, variants
from dataset_split.keys.numbers import numbers_of, read_numbers, refuse_ambiguous
from dataset_split.model import Classes
from dataset_split.options.declarations import KeyOptions
from dataset_split.util import DataError, Notes, arrow, listed, quoted
from dataset_split.util.integers import Bools, Floats, Ints, first_rows, lookup, narrow, tally
from dataset_split.util.sorting import crossed, ranked, unique

_FEW = 20  # distinct numbers that are classes in their own right
_DEFAULT_BINS = 10
_MAX_RARE_VALUE_ROWS = 4  # fewer than the default number of folds


def class_order(keys: pa.Array, decimal: str | None = None) -> Ints:
    """Missing first, then as numbers where all are numbers, else as text."""
    order = arrow.to_numpy(pc.sort_indices(keys)).astype(np.int64)
    present = arrow.to_numpy(pc.binary_length(keys))[order] > 0
    named = keys.take(arrow.from_numpy(order[present]))
    try:
        numbers = arrow.parsed(named, pa.int64())
    except pa.ArrowInvalid:
        if np.isnan(read_numbers(named[-1:], decimal).values).any():
            return order
        numbers = read_numbers(named, decimal).values
    if not np.isnan(numbers).any():
        order[present] = order[present][np.argsort(numbers, kind="stable")]
    return order


def in_class_order(keys: pa.Array, places: Ints, decimal: str | None = None) -> tuple[Ints, list[str]]:
    """Renumber `places` so that they follow the order of the classes, and give the names in that order."""
    order = class_order(keys, decimal)
    return lookup(narrow(np.argsort(order)), places), keys.take(arrow.from_numpy(order)).to_pylist()


def _is_mostly_numeric(column: Column, numbers: Floats, is_invalid: Bools) -> bool:
    """Return whether `column` has any of `numbers`, and at most half of its rows are marked by `is_invalid`."""
    return bool(2 * np.count_nonzero(column.spread(is_invalid)) <= column.rows and not np.isnan(numbers).all())


def _has_mostly_rare_values(column: Column, numbers: Floats) -> bool:
    """Return whether the integers `numbers` of `column` are distributed as a quantity is, such as a price.

    Most distinct values must be rare, and some must occur only once, which scikit-learn rejects as classes.
    Values that are all distinct are more likely ids.
    """
    is_present = ~np.isnan(numbers)
    distinct_values, value_indices = ranked(np.where(is_present, numbers, np.inf))
    row_counts = tally(column.spread(value_indices), len(distinct_values))[np.isfinite(distinct_values)]
    rare_count = np.count_nonzero(row_counts <= _MAX_RARE_VALUE_ROWS)
    return bool(2 * rare_count > len(row_counts) and row_counts.min() == 1 < row_counts.max())


class Classifier(Struct):
    """Turns columns into classes. Given the edges of an earlier split, it bins by those."""

    options: KeyOptions
    notes: Notes
    stored_edges: dict[str, list[float]] | None = None
    edges: dict[str, list[float]] = field(default_factory=dict)
    _done: dict[Column, Classes] = field(default_factory=dict)
    _unbinned_columns: set[Column] = field(default_factory=set)

    def select_binned_columns(self, columns: Sequence[Column]) -> None:
        """Restrict --bins to the `columns` with over _FEW distinct numbers, if several of `columns` are numeric.

        The others hold class numbers, which bins would merge. Raises DataError if that leaves no column to bin.
        """
        columns = list(dict.fromkeys(columns))
        if not self.options.bins or self.stored_edges is not None or len(columns) < 2:
            return
        distinct_counts = {}
        for column in columns:
            numbers, is_invalid, _ = numbers_of(column, self.options.decimal)
            if _is_mostly_numeric(column, numbers, is_invalid):
                distinct_counts[column] = len(unique(numbers[~np.isnan(numbers)]))
        if len(distinct_counts) < 2:
            return
        self._unbinned_columns = {column for column, count in distinct_counts.items() if count <= _FEW}
        if len(self._unbinned_columns) == len(distinct_counts):
            raise DataError(
                f"--bins has no effect: among several numeric columns, only those with over {_FEW} distinct values are "
                f"binned, and {listed([column.name for column in distinct_counts])} have fewer. Remove --bins."
            )

    def combination(self, columns: Sequence[Column], decisive: bool = True) -> Classes:
        """`decisive` classes shape the split; the others are only reported."""
        singles = [self._single(column) for column in columns]
        classes = singles[0]
        if len(singles) > 1:
            codes = crossed([single.codes for single in singles])
            rows = first_rows(codes, int(codes.max(initial=0)) + 1)[: len(codes)]
            values = zip(
                *([single.names[code] for code in single.codes[rows].tolist()] for single in singles), strict=True
            )
            classes = Classes(codes, list(map(json.JSONEncoder(ensure_ascii=False).encode, values)))
        if self.stored_edges is None and 2 * len(classes.names) > len(classes.codes) > (0 if decisive else 200):
            self._refuse_unique(columns, int((tally(classes.codes, len(classes.names)) == 1).sum()), len(classes.codes))
        return classes

    @staticmethod
    def _refuse_unique(columns: Sequence[Column], alone: int, rows: int) -> None:
        if 2 * alone > rows:
            raise DataError(
                f"{listed([column.name for column in columns])} is mostly unique: {alone:,} of {rows:,} rows are "
                "alone in their class. For a quantity pass --bins, well below the row count; for an id use --group."
            )

    def _single(self, column: Column) -> Classes:
        if column not in self._done:
            self._done[column] = self._bins(column) or self.labels(column)
        return self._done[column]

    def labels(self, column: Column) -> Classes:
        """A class for each distinct value of the column, never bins."""
        keys, places = column.distinct()
        column.warn_of_na_words(keys, self.notes)
        keys, places = self.cased(column.name, keys, places)
        codes, names = in_class_order(keys, places, self.options.decimal)
        return Classes(column.spread(codes), names)

    def cased(self, name: str, keys: pa.Array, places: Ints) -> tuple[pa.Array, Ints]:
        """Apply --case to distinct keys. Without it, keys that differ only in case stay distinct, with a warning."""
        if self.options.case == "keep":
            return keys, places
        merged, folds, example = variants(keys)
        if self.options.case == "fold":
            return merged, folds[places]
        if example:
            message = f"Column {quoted(name)} has values such as {example}, which stay distinct."
            self.notes.warn("label-variants", f"{message} --case fold joins them; --case keep confirms it.")
        return keys, places

    def _bins(self, column: Column) -> Classes | None:
        bins, name = self.options.bins, quoted(column.name)
        stored = self.stored_edges
        if bins == 0 or column in self._unbinned_columns:
            return None
        if column.name not in stored if stored is not None else not self._may_be_numbers(column):
            return None
        numbers, dirty, unsure = numbers_of(column, self.options.decimal)
        if stored is not None:
            edges = stored[column.name]
        else:
            if not (bins or self._wants_bins(column, numbers, dirty)):
                return None
            if not _is_mostly_numeric(column, numbers, dirty):
                return None
            column.refuse(dirty, "is not a number", "Correct the cell, or pass --na with its text.")
            refuse_ambiguous(column, unsure)
            edges = bin_edges(column.spread(numbers), bins or _DEFAULT_BINS)
            if not bins:
                self.notes.remark(
                    f"Column {name} is continuous, so it has {len(edges) - 1} quantile bins. --bins changes that."
                )
        self.edges[column.name] = edges
        codes, names = binned(numbers, edges)
        used, codes = ranked(codes)
        return Classes(column.spread(narrow(codes)), [names[code] for code in used])

    def _may_be_numbers(self, column: Column) -> bool:
        """A look at the first values, to spare a column of words a full parse."""
        if self.options.bins:
            return True
        if len(column.values) <= _FEW:
            return False
        return not arrow.is_text(column.values.type) or bool(arrow.matches(column.text[:1000], r"^\W*\d|^$|^N").any())

    def _wants_bins(self, column: Column, numbers: Floats, dirty: Bools) -> bool:
        present = numbers[~np.isnan(numbers)]
        if len(unique(present[:5000])) <= _FEW and len(unique(present)) <= _FEW:
            return False
        if dirty.any():
            rows = column.spread(dirty)
            if 10 * rows.sum() > len(rows):
                return False
        if (present != np.floor(present)).any() or _has_mostly_rare_values(column, numbers):
            return True
        self.notes.warn(
            "many-classes",
            f"Column {quoted(column.name)} has over {_FEW} whole numbers, each taken as a class. "
            "If it is a quantity, pass --bins 10; --bins 0 confirms the classes.",
        )
        return False
