"""Writing a described plan: its file names, their limit, and the tasks that carry rows to them."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from numpy.typing import NDArray

from dataset_split.formats.names import FOLDER_FORMAT, Name
from dataset_split.model import Plan, path_of, unpadded
from dataset_split.model.manifest import Manifest, Notice, Output, Shard
from dataset_split.options.declarations import Request
from dataset_split.output.column import split_columns
from dataset_split.output.items import Item
from dataset_split.output.placing import bytes_of_files, conversions, tree_tables
from dataset_split.output.routing import Outlet, Route, route
from dataset_split.runtime.parallel import Executor
from dataset_split.tables.aligned import AlignedTables
from dataset_split.tables.batches import TableRows
from dataset_split.util import DataError, Notes, UsageError, candidates, listed, printable, quoted


def refuse_many_files(count: int, request: Request) -> None:
    """Raise DataError if the plan would write more than --max-files."""
    if count > request.max_files and request.emit != "indices" and not request.stdout:
        raise DataError(
            f"This plan writes {count:,} files; the limit is {request.max_files:,}. "
            "Pass --emit indices for the manifest alone, or raise --max-files."
        )


_LISTED = 100  # bytes of a file's entry in a listing
Routes = list[tuple[Route, list[Item]]]


class SplitWriter(Struct, dict=True):
    """Names the files of a plan when it is made, and then writes them for a folder or one to standard output."""

    request: Request
    inputs: AlignedTables
    plan: Plan
    manifest: Manifest
    sidecars: dict[str, NDArray[Any]]
    executor: Executor
    notes: Notes

    def __post_init__(self) -> None:
        request, tables = self.request, self.inputs.tables
        self.to, self.trees = conversions(self.inputs, request), tree_tables(self.inputs, request)
        self.items = list(self._name_files())
        if len({item.output.file for item in self.items}) < len(self.items):
            raise UsageError("Two --with files would be written under one name. Rename one.")
        self._columns = split_columns(self.plan, request)
        for column in self._columns:
            if candidates(column.name, self.inputs.columns):
                raise DataError(
                    f"The data already has a column {quoted(column.name)}. Choose another name with --column."
                )
        shards = [len(table.read_rows(None, (), self.executor).shards()) if request.shards else 1 for table in tables]
        folds = [len(item.linked_folds(self.plan)) for item in self.items]
        self.written = [item for item, count in zip(self.items, folds, strict=True) if not count]
        self.files = sum(shards[item.table] * (count or 1) for item, count in zip(self.items, folds, strict=True))
        refuse_many_files(self.files, request)
        copied = bytes_of_files(self.inputs, request)
        sizes = [
            copied.get(n, 0) / t.rows + _LISTED if t.format == FOLDER_FORMAT else t.size / t.rows
            for n, t in enumerate(tables)
        ]
        self.bytes = int(sum(item.output.rows * sizes[item.table] for item in self.written))
        self.bytes += sum(array.nbytes for array in self.sidecars.values())

    def _name_files(self) -> Iterator[Item]:
        request, manifest = self.request, self.manifest
        tags = ["", *(f".{printable(Name.of(label).stem)}" for label in self.inputs.labels[1:])]

        def named(number: int, path: str, output: Output, *chosen: Any) -> Item:
            output.shards = []  # its own, to add to
            if number in self.trees:
                path += f"/{self.inputs.labels[number]}" if len(self.trees) > 1 else ""
                output.file, output.tree = path, True
            else:
                path += tags[number] if len(self.to) > 1 else ""
                output.file = path + ("" if request.shards else self._suffix(number))
            return Item(number, path, output, *chosen)

        if request.emit == "column":
            manifest.data = [Output(file=None, rows=manifest.rows, hash=None) for _ in self.to]
            yield from (named(number, "data", output) for number, output in enumerate(manifest.data))
        if request.emit in ("files", "lists"):
            manifest.splits = list(manifest.splits)  # so that they can be changed
            for (_, _, entry), (split, name, part) in zip(manifest.parts(), self.plan.parts(), strict=True):
                entry.companions = [Output(file=None, rows=entry.rows, hash=None) for _ in list(self.to)[1:]]
                for number, output in zip(self.to, entry.outputs(), strict=True):
                    yield named(number, path_of(split.name, name), output, split, part)

    def _suffix(self, table: int) -> str:
        return self.inputs.tables[table].suffix(self.to[table])

    def routes(self, items: list[Item], staging: str | None) -> Routes:
        """The tasks that write these items into a staging folder or, without one, to standard output."""
        routes = []
        for number, table in enumerate(self.inputs.tables):
            if own := [item for item in items if item.table == number]:
                table_rows, start = table.read_rows(self.to[number], self.request.na, self.executor), 0
                self._warn_of_lost_types(table_rows)
                for shard, piece in enumerate(table_rows.shards() if self.request.shards else [table_rows]):
                    routes.append(self._route(piece, own, slice(start, start + piece.rows), shard, staging))
                    start += piece.rows
        return routes

    def _warn_of_lost_types(self, table_rows: TableRows) -> None:
        if table_rows.conversion and table_rows.conversion.flattened:
            names = listed(table_rows.conversion.flattened)
            self.warn(
                "type-lost", f"No one type fits the lists or objects in {names}, so they are written as JSON text."
            )
            self.manifest.warnings.append(Notice(*self.notes.warnings[-1]))

    def warn(self, code: str, message: str) -> None:
        """Add a warning. Under --strict, that raises DataError."""
        self.notes.warn(code, message)
        if self.request.strict:
            self.notes.refuse_warnings(self.request.allow)

    def _route(
        self, table_rows: TableRows, items: list[Item], rows: slice, shard: int, staging: str | None
    ) -> tuple[Route, list[Item]]:
        layers = [codes[rows] for codes in self.plan.layers]
        outlets, kept = [], []
        for item in items:
            outlet = Outlet(
                item.output.pieces()[0].file, None if item.split is None else layers[item.split.layer], item.part
            )
            if self.request.shards:
                if not outlet.count(table_rows.rows) and (item.output.rows or shard):
                    continue
                outlet = outlet._replace(name=f"{outlet.name}/part-{shard:05}{self._suffix(item.table)}")
            outlets.append(outlet)
            kept.append(item)
        columns = [column._replace(codes=column.codes[rows]) for column in self._columns]
        return Route(table_rows, outlets, staging, columns, self.plan.shuffle_seed), kept

    def run(self, routes: Routes) -> dict[str, str]:
        """Write, and enter the hashes in the manifest. Returns each file's staged name."""
        self.executor.begin("Writing", sum({id(i): i.output.rows for _, items in routes for i in items}.values()))
        staged = {}
        for (task, items), results in zip(routes, self.executor.map(route, [task for task, _ in routes]), strict=True):
            for outlet, item, written in zip(task.outlets, items, results, strict=True):
                staged[outlet.name] = written.staged
                if self.request.shards:
                    item.output.shards.append(Shard(outlet.name, written.rows, written.hash))
                else:
                    item.output.hash = written.hash
                if written.rows != (outlet.count(task.table_rows.rows) if self.request.shards else item.output.rows):
                    raise task.table_rows.runs[0].source.file.changed()
        for table in self.inputs.tables:
            for source in table.sources:
                source.file.check_unchanged()
        return staged

    def to_stdout(self, name: str) -> None:
        """Stream the output of this name."""
        wanted = unpadded(name)
        chosen = [item for item in self.items if wanted in (unpadded(item.name), unpadded(str(item.output.file)))]
        if not chosen:
            raise UsageError(
                f"--stdout {name!r} is not an output of this plan. Choose from "
                f"{listed([item.name for item in self.items], 8)}."
            )
        self.run(self.routes(chosen[:1], None))
