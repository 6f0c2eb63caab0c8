"""From DATA and its options to a run's tables, found but not yet read."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import pyarrow as pa

from dataset_split.formats.base import Source, Wanted
from dataset_split.formats.detection import format_of
from dataset_split.formats.names import BOXES, FOLDER_FORMAT, FRAME_NAME, PIPE_FORMAT, Name, check_names
from dataset_split.formats.nested import path_in
from dataset_split.formats.streams import hash_of
from dataset_split.options.declarations import ReadOptions, Request
from dataset_split.runtime.parallel import Executor
from dataset_split.runtime.storage import plain_path
from dataset_split.tables.discovery import Located, holds_files, locate, root_of
from dataset_split.tables.table import Table
from dataset_split.util import Notes, UsageError, arrow, loose, printable, resolve
from dataset_split.util.values import as_key
lazy from dataset_split.formats.files.source import FolderSource
lazy from dataset_split.formats.typed.frame import source_of
lazy from dataset_split.tables.file_tables import folder_of_files, named_files, partners

KEYS = "keys"  # the label of the table of keys that were given as arrays


class WithKeys(NamedTuple):
    """Data, and columns of keys that are aligned with it."""

    data: Any
    keys: pa.Table


class FoundTable(NamedTuple):
    """Files that were found but not yet opened, or a source that holds its rows."""

    label: str
    files: list[Located]
    format: str
    source: Source | None = None

    @classmethod
    def held(cls, label: str, source: Source) -> FoundTable:
        """The table of one such source."""
        return cls(label, [], source.format, source)

    def open(self, options: ReadOptions, hints: Sequence[str], executor: Executor) -> Table:
        """The table, ready to be scanned."""
        if self.source:
            return Table([self.source], [{}])
        return Table.open(self.files, self.format, options, hints, executor)


def paths_of(data: Any) -> list[str] | None:
    """The paths that `data` names; None if it is an object in memory."""
    paths = list(data) if isinstance(data, list | tuple) else [data]
    return [plain_path(os.fsdecode(p)) for p in paths] if all(isinstance(p, str | os.PathLike) for p in paths) else None


def find_tables(
    data: Any, request: Request, notes: Notes, stack: ExitStack, usual: str | None = None, in_order: bool = False
) -> list[FoundTable]:
    """DATA, then each companion. `usual` is the format of a file whose name does not tell.

    Files keep the order in which they were given if `in_order`, or if the request makes it matter.
    """
    check_names(request)
    data, keys = data if isinstance(data, WithKeys) else (data, None)
    in_order = in_order or bool(request.with_) or request.no_shuffle or keys is not None
    paths = paths_of(data)
    if paths is None:
        tables = [_in_memory(FRAME_NAME, data, request)]
    elif request.format == FOLDER_FORMAT or (not request.format and holds_files(paths)):
        tables = _folders(paths, request, notes)
    else:
        tables = [_on_disk(paths, request.format, usual, in_order, request, notes, stack)]
    for path in request.with_ if tables[0].format != FOLDER_FORMAT else ():
        if not request.format and holds_files([path]):
            raise UsageError(f"--with {printable(path)} holds files, which pair only with a folder. See --files.")
        name = Name.of(printable(path))  # a companion's own extension wins
        is_other = name.format and name.suffix != Name.of(tables[0].label).suffix
        tables.append(_on_disk([path], None if is_other else request.format, usual, True, request, notes, stack))
    tables += [_named_files(tables[0], paths, request)] if request.files else []
    tables += [] if keys is None else [_in_memory(KEYS, keys, request)]
    for table in tables:
        if request.threads and table.format == FOLDER_FORMAT and isinstance(table.source, FolderSource):
            table.source.limit_threads(request.threads)
    if request.scheduler and any(table.source or table.files[0].file.stamp is None for table in tables):
        raise UsageError(
            "Workers cannot read a frame, standard input, a download or a folder of files. Pass a table's path or URL."
        )
    return tables


def _label(path: str) -> str:
    return os.path.basename(printable(path).rstrip("/"))


def _on_disk(
    paths: list[str],
    stated: str | None,
    usual: str | None,
    in_order: bool,
    request: Request,
    notes: Notes,
    stack: ExitStack,
) -> FoundTable:
    files = locate(paths, stated, request.out, in_order, notes, stack)
    usual = usual or (PIPE_FORMAT if files[0].file.stamp is None else None)
    return FoundTable(_label(paths[0]), files, stated or format_of(files[0].file, usual, request, len(files) > 1))


def _in_memory(label: str, data: Any, request: Request) -> FoundTable:
    source = source_of(data, bool(request.out or request.stdout) and request.emit != "indices")
    return FoundTable.held(label, source)


def _folders(paths: list[str], request: Request, notes: Notes) -> list[FoundTable]:
    if request.files or not all(map(os.path.isdir, request.with_)):
        raise UsageError("A folder of files pairs only with other folders. For a table of them, split it with --files.")
    # Label files are opened only if an option names their column.
    boxes = any(loose(name).rpartition(":")[2] == BOXES for name in (*request.multilabel, *request.stratify))
    others = [plain_path(path) for path in request.with_]
    main = folder_of_files(paths, request.out, bool(request.format), boxes and not others, notes)
    sources = [main, *(partners(path, main, request.out, boxes, notes) for path in others)]
    return [FoundTable.held(_label(os.path.abspath(source.file.path)), source) for source in sources]


def _named_files(found: FoundTable, paths: list[str] | None, request: Request) -> FoundTable:
    """It takes a pass of its own over the table, which is little beside reading the files."""
    name, executor = str(request.files), Executor(request.threads)
    table = found.open(request, [name], executor)
    name = name if path_in(name, table.columns)[1] else resolve(name, table.columns, table.name)
    table.scan(Wanted([name]), executor, Notes())
    cells = [as_key(chunk.values).take(arrow.from_numpy(chunk.places)) for chunk in table.chunks(name)]
    root = request.files_root or (root_of(paths).rstrip("/") if paths and paths != ["-"] else "") or "."
    return FoundTable.held(
        FOLDER_FORMAT, named_files(pa.concat_arrays([arrow.texts([]), *cells]), name, plain_path(root))
    )


def hashes_of(table: FoundTable) -> list[str]:
    """The hash of each of a table's files, or of what it holds."""
    return [table.source.hash()] if table.source else [hash_of(located.file) for located in table.files]


def in_stored_order(tables: list[FoundTable], stored: Sequence[str]) -> tuple[list[FoundTable], list[list[str]]]:
    """The tables and their files' hashes. Files that a split was made from are put in the order that it had."""
    ordered, hashes, start = [], [], 0
    for table in tables:
        own = hashes_of(table)
        wanted, start = list(stored[start : start + len(own)]), start + len(own)
        if own != wanted and sorted(own) == sorted(wanted):
            by_hash = sorted(range(len(own)), key=own.__getitem__)
            places = dict(zip(sorted(range(len(own)), key=wanted.__getitem__), by_hash, strict=True))
            table, own = table._replace(files=[table.files[places[n]] for n in range(len(own))]), wanted
        ordered.append(table)
        hashes.append(own)
    return ordered, hashes
