"""--emit column: a plan as one value for each row."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataset_split.formats.base import Chunk
from dataset_split.model import MAIN, Plan, Split
from dataset_split.options.declarations import WriteOptions
from dataset_split.util import arrow
from dataset_split.util.integers import Ints, code_type, lookup


class SplitColumn(NamedTuple):
    """A column to add: for each row, a code that picks one of `values`."""

    name: str
    codes: Ints
    values: list[str]

    def chunk(self) -> Chunk:
        """The whole column."""
        return Chunk(arrow.texts(self.values), self.codes)

    def cells(self, start: int, count: int) -> pa.Array:
        """The cells of `count` rows from `start` on."""
        codes = arrow.from_numpy(self.codes[start : start + count].astype(np.int32))
        return pa.DictionaryArray.from_arrays(codes, arrow.texts(self.values).cast(pa.string()))


def split_columns(plan: Plan, options: WriteOptions) -> list[SplitColumn]:
    """A column for each repeat: the part's name, or the number of the fold that holds the row out."""
    if options.emit != "column":
        return []
    name = options.column or "split"
    repeats: dict[str, list[Split]] = defaultdict(list)
    by_name = plan.traits.column == "part"
    for split in plan.splits:
        if split.name != MAIN:
            repeats[split.name if by_name else split.family].append(split)
    main = [split for split in plan.splits if split.name == MAIN]
    columns, names = [], list(dict.fromkeys(["unused", "train", "valid", "test", *(main[0].parts if main else ())]))
    for number, folds in enumerate(repeats.values() or [[]]):
        marks = [(split, "test", 3) for split in main if "test" in split.parts]
        if by_name or not folds:  # of samples, the smallest comes last, and so names its rows
            marks += [
                (split, part, names.index(part)) for split in folds or main for part in reversed(list(split.parts))
            ]
        else:
            marks += [(folds[0], "train", 1), *((fold, "valid", len(names) + n) for n, fold in enumerate(folds))]
        values = names + ([] if by_name else [str(fold.number) for fold in folds])
        columns.append(
            SplitColumn(f"{name}_{number}" if len(repeats) > 1 else name, _painted(plan, marks, len(values)), values)
        )
    return columns


def _painted(plan: Plan, marks: list[tuple[Split, str, int]], count: int) -> Ints:
    """Each row's value; a later mark overrides an earlier one."""
    tables: dict[int, Ints] = {}
    for split, part, value in marks:
        if split.layer not in tables:
            tables[split.layer] = np.zeros(int(plan.layers[split.layer].max()) + 1, code_type(count))
        for low, high in split.parts[part].ranges:
            tables[split.layer][low:high] = value
    painted: Ints = np.maximum.reduce([lookup(table, plan.layers[layer]) for layer, table in tables.items()])
    return painted
