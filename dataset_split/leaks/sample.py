"""A bounded sample of a table, with each column read as categories and, where it can be, as numbers."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from numpy.typing import NDArray

from dataset_split.formats.base import Chunk
from dataset_split.formats.names import FOLDER_FORMAT
from dataset_split.keys.column import Column
from dataset_split.keys.numbers import numbers_of
from dataset_split.runtime.parallel import Executor
from dataset_split.tables.picking import map_rows
from dataset_split.tables.table import Table
from dataset_split.util import NA_WORDS, arrow, digests, name_words
from dataset_split.util.integers import Floats, Ints, first_rows, spans, starts_of
from dataset_split.util.sorting import ranked, unique
from dataset_split.util.values import text_of

_LEAST_ROWS = 200
_READ_WHOLE = 8 << 20  # bytes; a smaller file is quickly read to its end, in any format


class Budget(NamedTuple):
    """The most that a sample takes."""

    rows: int
    columns: int
    cells: int
    bytes: int
    stretches: int


GLANCE = Budget(4096, 64, 100_000, 1 << 20, 8)  # what every random split can afford
STUDY = Budget(50_000, 400, 800_000, 16 << 20, 32)


class Feature:
    """One column of a sample. `codes` number its values in their order, and are -1 where one is missing."""

    def __init__(self, column: Column, decimal: str | None = None) -> None:
        self.column, self.name, self.words = column, column.name, name_words(column.name)
        keys, places = column.distinct()
        absent = arrow.among(keys, ("", *NA_WORDS))
        self.numbers: Floats | None = None  # of each value, if all are numbers
        first = str(keys[int(absent.argmin())]) if len(keys) else ""
        if first.lstrip("-+.$€£\u2212")[:1].isdigit() and first[1:].count("-") < 2:
            numbers, dirty, _ = numbers_of(column, decimal)
            if dirty.mean() < 0.02 and np.nanmax(np.abs(numbers)) < 2**53:  # a float cannot tell longer ids apart
                absent = np.isnan(numbers := numbers[first_rows(places, len(keys))])
                self.numbers, order = ranked(numbers[~absent])
        if self.numbers is None:
            order = np.argsort(arrow.to_numpy(pc.sort_indices(keys.filter(arrow.from_numpy(~absent)))))
        ranks = np.full(len(keys), -1)
        ranks[~absent] = order
        self.codes: Ints = column.spread(ranks[places])
        self.sizes = np.bincount(self.codes + 1)[1:]  # the rows of each value
        self.examples = keys.filter(arrow.from_numpy(~absent))[:200]

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers."""
        return self.numbers is not None and bool((self.numbers == np.floor(self.numbers)).all())

    @cached_property
    def is_text(self) -> bool:
        """Whether it holds phrases or lists, and not names or codes."""
        lengths = np.diff(arrow.offsets_of(self.examples)) if len(self.examples) else np.zeros(1)
        return bool(lengths.mean() >= 24 and arrow.matches(self.examples, r"(\s.*){3}|,.*,|[^ -~]{8}").mean() >= 0.5)

    @cached_property
    def counts_rows(self) -> bool:
        """Whether it only numbers the rows: its values are whole, distinct and mostly in order."""
        is_distinct = self.is_whole and len(self.sizes) >= 0.98 * len(self.codes)
        return is_distinct and bool((np.diff(self.codes) > 0).mean() >= 0.9)

    @cached_property
    def scale(self) -> NDArray[np.float32]:
        """A number for each row: its rank from 0 to 1 among numbers, or else its code, which is 1 from any other."""
        if self.numbers is None:
            return self.codes.astype(np.float32)
        ranks = (np.cumsum(self.sizes) - self.sizes / 2) / self.sizes.sum()
        return np.append(ranks, [0.5]).astype(np.float32)[self.codes]

    @property
    def amounts(self) -> Floats:
        """Each row's number, or NaN."""
        assert self.numbers is not None
        amounts: Floats = np.append(self.numbers, [np.nan])[self.codes]
        return amounts


class Sample(Struct, frozen=True, dict=True):
    """Some rows of a table, in stretches of consecutive rows."""

    features: list[Feature]
    rows: Ints  # their positions in the table
    total: int  # the table's rows
    label: Feature | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def telling(self) -> list[Feature]:
        """The columns in which rows can resemble each other. The label is first."""
        varied = [f for f in self.features if len(f.sizes) > 1 and not f.counts_rows and f is not self.label]
        return [*filter(None, [self.label]), *(f for f in varied if f.numbers is not None or f.sizes.max() > 1)]

    @cached_property
    def _scales(self) -> NDArray[np.float32]:
        return np.column_stack([np.zeros((len(self), 0), np.float32), *(feature.scale for feature in self.telling)])

    @cached_property
    def row_digests(self) -> Ints:
        """Equal for rows that are equal in all telling columns."""
        return digests.combined([np.zeros(len(self), np.uint64), *(f.codes.view(np.uint64) for f in self.telling)])

    def distances(self, left: Ints, right: Ints) -> NDArray[np.float32]:
        """Pairs of rows by telling columns: how far apart they are, from 0 to 1."""
        apart: NDArray[np.float32] = self._scales.take(left, axis=0) - self._scales.take(right, axis=0)
        apart *= apart
        return apart.clip(max=1, out=apart)


def take_sample(
    tables: Sequence[Sequence[Table]], budget: Budget, label: str | None, missing: tuple[str, ...], executor: Executor
) -> Sample:
    """Sample scanned tables. Those of an inner sequence stand side by side, and those sequences one under the other.

    The rows depend on the files alone. Of a very wide table, the first and last columns are taken.
    """
    counts = Counter(name for table in tables[0] if table.format != FOLDER_FORMAT for name in table.columns)
    names = [name for name in counts if all(any(name in t.columns for t in side) for side in tables[1:])]
    last = budget.columns // 4
    names = list(dict.fromkeys([*names[: budget.columns - last], *names[-last:], *filter(None, [label])]))
    chunks: dict[str, list[Chunk]] = {name: [] for name in names}
    positions, start = [], 0
    for side in tables:
        rows = _stretches(side, budget, len(names), len(tables))
        for number, table in enumerate(side):
            own = [n for n in names if n in table.columns and not any(n in t.columns for t in side[:number])]
            own += [label] if label and not number and not any(label in t.columns for t in side) else []  # a rare key
            for batch in map_rows([table], rows, partial(_by_name, own), executor, own) if own else ():
                for name in own:
                    chunks[name].append(batch[name])
        positions.append(start + rows)
        start += side[0].rows
    if len({side[0].format for side in tables}) > 1:
        chunks = {
            name: [Chunk(_in_any_format(values), places) for values, places in own] for name, own in chunks.items()
        }
    features = [Feature(Column(name, chunks[name], missing, 1)) for name in names]
    return Sample(features, np.concatenate(positions), start, next((f for f in features if f.name == label), None))


def _by_name(names: list[str], cells: list[tuple[str, pa.Array]], count: int) -> dict[str, Chunk]:
    """These columns as text. Binary ones, such as images, read as missing."""
    found = dict(reversed(cells))
    texts = ((name, text_of(found[name]) if name in found else None) for name in names)
    return {name: Chunk.of(pa.nulls(count, arrow.TEXT) if text is None else text) for name, text in texts}


def _in_any_format(text: pa.Array) -> pa.Array:
    """One spelling for times and booleans. Otherwise they would show which file a row is from, and so seem related."""
    text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d)(?:[ T]00:00:00|[ T](\d\d:.*))$", r"\1 \2")
    is_boolean = pc.match_substring_regex(text, "(?i)^(true|false)$")
    return pc.if_else(is_boolean, pc.ascii_lower(text), text)


def _stretches(side: Sequence[Table], budget: Budget, columns: int, shared_by: int) -> Ints:
    """Stretches of rows, spread evenly. Neighbours show what a sorted file keeps together, and the spread its drift."""
    table, size = side[0], max(sum(table.plain_size for table in side), 1)
    wanted = min(budget.rows, budget.cells // max(columns, 1), budget.bytes * table.rows // size)
    wanted = max(wanted // shared_by, _LEAST_ROWS)
    if table.rows <= wanted:
        return np.arange(table.rows)
    starts = np.linspace(0, table.rows - wanted // budget.stretches, budget.stretches).astype(np.int64)
    if not table.sources[0].picks_rows and table.size > _READ_WHOLE * budget.stretches // GLANCE.stretches:
        # Only the top of a file or of a row group is quickly read.
        blocks = ([b.rows for b in scan.blocks] for scan in table.scans)
        tops = starts_of(np.array([*chain(*blocks)] if table.sources[0].seekable else table.counts))
        starts = unique(tops[np.searchsorted(tops, starts[:: 1 + (budget == GLANCE)], "right") - 1])
    rows: Ints = unique(spans(starts, np.full(len(starts), wanted // len(starts))))
    return rows[rows < table.rows]
