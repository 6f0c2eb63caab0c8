"""One table, in one file or many."""

import re
from collections.abc import Sequence
from copy import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct, field

from dataset_split.formats.base import Chunk, MismatchError, Scan, Source, Target, Wanted
from dataset_split.formats.catalog import open_source
from dataset_split.formats.names import CATALOG, LIST_FORMAT, Name
from dataset_split.formats.nested import path_in
from dataset_split.formats.streams import inner_name
from dataset_split.options.declarations import ReadOptions
from dataset_split.runtime.parallel import Executor, Pace
from dataset_split.runtime.storage import File, get_common_directory, is_url
from dataset_split.tables.batches import Run, TableRows
from dataset_split.tables.discovery import Located
from dataset_split.util import DataError, Notes, arrow, digests, listed, resolve
from dataset_split.util.integers import Ints, narrow, starts_of
lazy from dataset_split.formats.convert import Conversion

ORIGIN = "_file"  # the key that says which file a row came from
_SMALL_FILE_BYTES = 1 << 20


def origins_of(paths: Sequence[str], counts: Sequence[int]) -> Chunk:
    """That key for files of so many rows: their paths from the folder that holds them all."""
    shared = len(get_common_directory(paths))
    return Chunk(arrow.texts(path[shared:] for path in paths), np.repeat(narrow(np.arange(len(paths))), counts))


def _open(
    format: str, options: ReadOptions, hints: Sequence[str], first: Source | None, located: Located, pace: Pace
) -> Source:
    return (first and first.sibling(located.file)) or open_source(located.file, format, options, hints)


def _reader_of(files: Sequence[File], format: str, executor: Executor) -> Executor:
    """Small CSV files on a disk are quickest on one thread, since each takes many short steps in Python."""
    is_plain = not any(is_url(file.path) or Name.of(file.name).compression for file in files)
    is_small = sum(file.size for file in files) < _SMALL_FILE_BYTES * len(files)
    return executor.unthreaded() if is_plain and is_small and CATALOG[format].separator else executor


def _scan(wanted: Wanted, source: Source, pace: Pace) -> Scan:
    return source.scan(wanted if source.columns or source.extra_columns else wanted._replace(columns=()), pace)


class Table(Struct):
    """Files with the same columns, read end to end as one table."""

    sources: list[Source]
    partitions: list[dict[str, str | None]]
    scans: list[Scan] = field(default_factory=list)

    @classmethod
    def open(
        cls, files: list[Located], format: str, options: ReadOptions, hints: Sequence[str], executor: Executor
    ) -> Table:
        """Read the top of each file. Raises DataError if their columns differ."""
        executor = _reader_of([located.file for located in files], format, executor)
        (first,) = executor.map(partial(_open, format, options, hints, None), files[:1])
        # A small shard says little about its own header; the first file's names vouch for it.
        others = executor.map(partial(_open, format, options, [*hints, *first.columns[:20]], first), files[1:])
        sources = [first, *others]
        first.agree_with(others)
        any_keys = CATALOG[format].any_keys
        model = next((source for source in sources if source.columns), first)
        for source, located in zip(sources, files, strict=True):
            ours, theirs = [*model.columns, *files[0].partition], [*source.columns, *located.partition]
            differ = list(located.partition) != list(files[0].partition) if any_keys else ours != theirs
            if source.columns and differ:
                odd = [name for name in (*theirs, *ours) if (name in ours) != (name in theirs)]
                how = f"only one has {listed(odd)}" if odd else "they stand in another order"
                raise DataError(f"{source.file.name} and {model.file.name} have different columns: {how}.")
        partitions = [{k: v for k, v in located.partition.items() if k not in model.columns} for located in files]
        return cls(sources, partitions)

    @property
    def name(self) -> str:
        """The first file's name, for messages."""
        return self.sources[0].file.name

    @property
    def format(self) -> str:
        """The format of all its files."""
        return self.sources[0].format

    @property
    def columns(self) -> list[str]:
        """The files' columns, then those of the Hive folders."""
        own = [source.columns for source in self.sources if source.columns] or [[]]
        stored = dict.fromkeys(chain(*own)) if CATALOG[self.format].any_keys else own[0]
        return [*stored, *self.partitions[0]]

    @property
    def size(self) -> int:
        """The bytes of all its files."""
        return sum(source.file.size for source in self.sources)

    @property
    def plain_size(self) -> int:
        """About the bytes of its values, where its format packs them."""
        return sum(source.plain_size for source in self.sources)

    @property
    def counts(self) -> list[int]:
        """The rows of each file, once scanned."""
        return [sum(block.rows for block in scan.blocks) for scan in self.scans]

    @property
    def rows(self) -> int:
        """The rows of all files, once scanned."""
        return sum(self.counts)

    def has_key(self, name: str) -> bool:
        """Whether this is exactly the name of a column, of a key nested in one, or of a key that every table has."""
        known = [*self.columns, *self.sources[0].extra_columns]
        is_nested = CATALOG[self.format].any_keys or CATALOG[self.format].typed
        return name in known or name == ORIGIN or (is_nested and bool(path_in(name, known)[1]))

    def suffix(self, to: str | None) -> str:
        """The extension of this table's parts."""
        name = Name.of(self.name)
        if other := to or CATALOG[self.format].written_as:
            return CATALOG[other].suffixes[0]
        # The last dot of a name such as v1.2.gz or export.final.zip does not start an extension.
        is_extension = name.suffix[1:2].isalpha() and name.suffix == Name.of(inner_name(self.sources[0].file)).suffix
        return (name.suffix if is_extension else CATALOG[self.format].suffixes[0]) + name.packing

    def scan(self, wanted: Wanted, executor: Executor, notes: Notes, whole: bool = True) -> None:
        """Read the key columns. Unless `whole`, the files are parts of a table, and may lack a JSON key."""
        stored = [name for name in wanted.columns if name not in self.partitions[0] and not self._is_origin(name)]
        executor = _reader_of([source.file for source in self.sources], self.format, executor)
        self.scans = executor.map(partial(_scan, wanted._replace(columns=stored)), self.sources)
        for source, scan in zip(self.sources, self.scans, strict=True):
            for name in sorted(scan.absent) if whole and scan.blocks else ():
                resolve(name, [column for column in source.columns if column != name], source.file.name)
        warned = {code: message for scan in reversed(self.scans) for code, message in scan.notes.warnings}
        for code, message in warned.items():
            notes.warn(code, message)
        for remark in [remark for scan in self.scans for remark in scan.notes.remarks][:6]:
            notes.remark(remark)

    def chunks(self, name: str) -> list[Chunk]:
        """The cells of a column that was scanned, block by block."""
        if self._is_origin(name):
            return [origins_of([source.file.name for source in self.sources], self.counts)]
        if name not in self.partitions[0]:
            return [chunk for scan in self.scans for chunk in scan.cells.get(name, [])]
        pairs = zip(self.partitions, self.counts, strict=True)
        return [Chunk(arrow.texts([values[name] or ""]), np.zeros(rows, np.uint8)) for values, rows in pairs if rows]

    def _is_origin(self, name: str) -> bool:
        return name == ORIGIN and name not in self.columns

    def digests(self) -> Ints:
        """A digest of each row as it is stored, with its partition values."""
        pieces = [np.zeros(0, np.uint64)]
        for scan, values in zip(self.scans, self.partitions, strict=True):
            place = [digests.of_bytes(arrow.texts([value or ""])) for value in values.values()]
            pieces += [digests.combined([rows, *place]) for rows in scan.digests]
        return np.concatenate(pieces)

    def skipped_lines(self) -> Ints:
        """For each line that was left out between or below the rows, the number of rows above it."""
        starts = starts_of(np.array(self.counts))
        return np.concatenate([scan.skipped + start for scan, start in zip(self.scans, starts, strict=False)])

    def take_fingerprints(self) -> list[Ints]:
        """The fingerprints of all rows, in pieces. The table lets go of them."""
        pieces = [piece for scan in self.scans for piece in scan.fingerprints]
        for scan in self.scans:
            scan.fingerprints = []
        return pieces

    def carrier(self) -> Target:
        """A target that takes the rows of all the files."""
        filled = [(source, scan) for source, scan in zip(self.sources, self.scans, strict=True) if source.columns]
        (first, scan), *others = filled or [(self.sources[0], self.scans[0])]
        target = scan.target
        for source, other in others:
            try:
                target = target.joined(other.target)
            except MismatchError as error:
                raise DataError(
                    f"{source.file.name} and {first.file.name} differ in {error}. Make them agree."
                ) from None
        return target

    def read_rows(
        self, to: str | None, missing: tuple[str, ...], executor: Executor, for_reading: bool = False
    ) -> TableRows:
        """The table's rows, to be written as they are or in the format `to`."""
        kinds = {name: self._partition_type(name) for name in self.partitions[0]}
        runs = map(Run, self.sources, (scan.blocks for scan in self.scans), self.partitions, strict=True)
        table_rows = TableRows([run for run in runs if run.blocks], self.carrier(), kinds)
        if to in (None, LIST_FORMAT):
            return replace(table_rows, as_paths=bool(to))
        assert to
        return table_rows.converted(Conversion(self.format, to, missing, for_reading), self.columns, executor)

    def _partition_type(self, name: str) -> Any:
        spellings = {values[name] for values in self.partitions} - {None}
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", str(spelling)) for spelling in spellings)
        return pa.int64() if whole else pa.string()
