"""A run's tables: DATA, and the companions that are aligned with it row by row."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from msgspec import Struct

from dataset_split.formats.base import Chunk, Wanted
from dataset_split.formats.fingerprints import FingerprintColumn
from dataset_split.formats.names import BOXES, CATALOG, CONTENT, FOLDER_FORMAT, FRAME_NAME
from dataset_split.options.declarations import ReadOptions
from dataset_split.runtime.parallel import Executor
from dataset_split.tables.finding import KEYS, FoundTable
from dataset_split.tables.table import ORIGIN, Table
from dataset_split.util import DataError, Notes, at_row, candidates, counted, digests, resolve
from dataset_split.util.integers import Ints
lazy from dataset_split.formats.files.source import FilesSource

Place = tuple[int, str]  # a table's number, and its own name for a column


def _format_alignment_hint(format_options: set[str]) -> str:
    """Return the hint for tables with different row counts, whose formats accept `format_options`."""
    if "header" in format_options:
        return "Check --header, and --empty-rows keep if blank lines are rows."
    if "empty_rows" in format_options:
        return "Pass --empty-rows keep if blank lines are rows."
    return "Each file must have one row per row of the other."


class AlignedTables(Struct, dict=True):
    """The main table and its companions. After scan(), all are known to have the same number of rows."""

    tables: list[Table]
    labels: list[str]  # file names, to tell columns of one name apart
    has_digests: bool = False
    origins: Chunk | None = None  # each row's input file, where the tables are parts
    has_boxes: bool = False  # where the tables are parts that were converted from such a format

    @classmethod
    def of(
        cls, tables: list[FoundTable], options: ReadOptions, hints: Sequence[str], executor: Executor
    ) -> AlignedTables:
        """Open the tables that were found."""

        return cls([table.open(options, hints, executor) for table in tables], [table.label for table in tables])

    @property
    def rows(self) -> int:
        """The number of rows, once scanned."""
        return self.tables[0].rows

    @property
    def columns(self) -> list[str]:
        """The column names of all the tables."""
        return [name for table in self.tables for name in table.columns]

    @property
    def frame(self) -> Any:
        """The DataFrame that is the main table; None for files."""
        return getattr(self.tables[0].sources[0], "frame", None)

    @property
    def named_files(self) -> list[FilesSource]:
        """The sources of the table whose rows are files, or of the files that a table's rows name."""
        tables = (table for table in self.tables if table.format == FOLDER_FORMAT)
        return cast("list[FilesSource]", next((table.sources for table in tables if table.has_key(CONTENT)), []))

    def counts_boxes(self, column: str) -> bool:
        """Whether this column lists a class for each box."""
        return column == BOXES and (self.has_boxes or any(CATALOG[table.format].has_boxes for table in self.tables))

    def chunks(self, place: Place) -> list[Chunk]:
        """The cells of a column that was scanned, block by block."""
        is_origin = self.origins and place[1] == ORIGIN and ORIGIN not in self.tables[place[0]].columns
        return [self.origins] if self.origins and is_origin else self.tables[place[0]].chunks(place[1])

    def find(self, name: str) -> list[Place]:
        """Where a column stands. `y.csv:label` names the one in that file."""
        found = [(n, table) for n, table in enumerate(self.tables) if candidates(name, table.columns)]
        if found:
            return [(n, resolve(name, table.columns, table.name)) for n, table in found]
        label, _, column = name.partition(":")
        if column and label in self.labels:
            number = self.labels.index(label)
            return [(number, resolve(column, self.tables[number].columns, label))]
        return [(number, name) for number, table in enumerate(self.tables) if table.has_key(name)][:1]

    def require(self, name: str) -> list[Place]:
        """As find(), but raises DataError, with the nearest names, if no table has the column."""
        if places := self.find(name):
            return places
        if CATALOG[self.tables[0].format].any_keys or not self.tables[0].columns:
            return [(0, name)]  # the top of the file cannot show every key; the scan will tell
        return [(0, resolve(name, self.columns, " with ".join(table.name for table in self.tables)))]

    def scan(
        self,
        places: Sequence[Place],
        digest: bool,
        fingerprint_columns: Mapping[int, Sequence[FingerprintColumn]],
        executor: Executor,
        notes: Notes,
        whole: bool,
    ) -> None:
        """Read these columns, compute fingerprints by table index and, if asked, digest each row.

        `whole` tables must have rows.
        """
        executor.begin("Reading keys", sum(table.size for table in self.tables))
        self.has_digests, first = digest, self.tables[0]
        for number, table in enumerate(self.tables):
            own = dict.fromkeys(name for owner, name in places if owner == number)
            table.scan(Wanted(list(own), digest, fingerprint_columns.get(number, ())), executor, notes, whole)
            if whole and not table.rows:
                raise DataError(
                    f"{table.name} has a header and no data rows. If its one line is a row, there is nothing to split."
                    if table.columns and "header" in CATALOG[table.format].options
                    else f"{table.name} is empty: it has no data rows."
                )
            if table.rows != first.rows and self.labels[number] == KEYS and table.name == FRAME_NAME:
                raise DataError(f"The data has {counted(first.rows, 'row')}, but an array of keys has {table.rows:,}.")
            if table.rows != first.rows:
                hint = _format_alignment_hint({*CATALOG[first.format].options, *CATALOG[table.format].options})
                raise DataError(
                    f"{first.name} has {counted(first.rows, 'row')} but {table.name} has {table.rows:,}, so they are "
                    f"not aligned. {hint}"
                )
            table.carrier()

    def refuse_misaligned(self) -> None:
        """Refuse tables that have as many rows only because each lost lines of its own, in different places."""
        first, *others = ((table, table.skipped_lines()) for table in self.tables)
        for table, theirs in others:
            ours = first[1]
            if len(ours) != len(theirs):  # lines below the last row shift nothing
                ours, theirs = ours[ours < self.rows], theirs[theirs < self.rows]
            if len(ours) and len(theirs) and len(apart := np.setxor1d(ours, theirs)):
                raise DataError(
                    f"{first[0].name} and {table.name} have blank or skipped lines in different places, first above "
                    f"{at_row(int(apart[0]))}, so their rows may not be aligned. Pass --empty-rows keep if blank "
                    "lines are rows, or --empty-rows skip if they are not."
                )

    def release_keys(self) -> None:
        """Free the key cells of the scan."""
        for scan in (scan for table in self.tables for scan in table.scans):
            scan.cells = {}

    @cached_property
    def digests(self) -> list[Ints]:
        """For each table, a digest of each row as it is stored."""
        return [table.digests() for table in self.tables]

    @property
    def row_digests(self) -> Ints:
        """A digest of each row across all the tables."""
        return digests.combined(self.digests)
