"""Files as the rows of a table. A row is carried as the path, size and hash of each of its files.

A part is a folder of those files. It also holds its own rows, in a hidden listing.
"""

import json
import os
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from dataset_split.formats.base import Scan, Target, Wanted, Writer
from dataset_split.formats.files import contents
from dataset_split.formats.files.walking import LABEL_FILES, shown, stems_of
from dataset_split.formats.names import BOXES, CONTENT, MEDIA_NAME
from dataset_split.formats.text.fields import decode
from dataset_split.formats.text.target import carried
from dataset_split.formats.typed import columnar
from dataset_split.formats.typed.held import HeldSource
from dataset_split.options.declarations import ReadOptions
from dataset_split.runtime.parallel import Pace
from dataset_split.runtime.storage import File
from dataset_split.util import DataError, arrow, digests
from dataset_split.util.integers import Bools, Ints, first_rows, starts_of
lazy from dataset_split.formats.files.boxes import classes_in

OWN_COLUMNS = ("path", "name", "stem", "folder", CONTENT)
_FILES = pa.large_list(pa.struct([("path", arrow.BYTES), ("size", pa.int64()), ("hash", contents.HASH)]))


class ListingTarget(columnar.TypedTarget, frozen=True):
    """Writes the rows themselves, as an Arrow stream."""

    carried: pa.Schema
    schema: pa.Schema  # of the columns

    def open(self, stream: IO[bytes], name: str, rows: int) -> Writer:
        writer = pa.ipc.new_stream(stream, self.carried)
        return columnar.RowWriter(writer.write_batch, writer.close)

    def joined(self, other: Any) -> Target:
        return self


class FilesSource(HeldSource):
    """Rows of files below `root`. A row's first file is the one that its columns describe."""

    format = "files"
    root: bytes  # ends with a separator

    def target(self) -> Target:
        types = [(name, pa.large_list(arrow.TEXT) if name == BOXES else arrow.TEXT) for name in self.columns]
        return ListingTarget(self.table.schema, pa.schema(types))

    def cells(self, rows: pa.RecordBatch, columns: Sequence[str] | None = None) -> list[tuple[str, pa.Array]]:
        def column(name: str) -> pa.Array:
            if name == BOXES:
                return rows.column(BOXES)
            if name == CONTENT:
                digits = _hashes(_firsts(rows)).tobytes().hex().encode()
                return arrow.sliced(digits, np.arange(len(rows) + 1) * 32).view(arrow.TEXT)
            paths = _firsts(rows).field("path")
            dropped = {"path": "^$", "folder": "(?s)/.*|^[^/]*$"}.get(name, "(?s)^.*/")
            return decode(pc.replace_substring_regex(stems_of(paths) if name == "stem" else paths, dropped, ""), None)[
                0
            ]

        return [(name, column(name)) for name in dict.fromkeys(columns or self.columns)]

    @property
    def first_files(self) -> pa.StructArray:
        """The first file of each row. Every row must have one."""
        return _firsts(self.table)

    def get_content_digests(self) -> tuple[Ints, Ints, Bools]:
        """Return the row, the digest, and whether it is the row's primary file, of each file that is compared.

        The primary file is a row's first media file or, without any, its first file. Other media files are compared
        too, and empty files are not.
        """
        lists = arrow.whole(self.table.column("files"))
        files = lists.flatten()
        row_indices = arrow.to_numpy(pc.list_parent_indices(lists))
        is_compared = np.ones(len(files), bool)
        is_primary = np.ones(len(files), bool)
        if len(files) > len(lists):
            is_media = arrow.matches(files.field("path"), MEDIA_NAME)
            file_order = np.lexsort((~is_media, row_indices))
            is_primary[file_order] = np.diff(row_indices, prepend=-1) > 0
            is_compared = is_primary | is_media
        is_compared &= arrow.to_numpy(files.field("size")) > 0
        return row_indices[is_compared], _hashes(files)[::2][is_compared], is_primary[is_compared]

    def files_of(self, rows: Ints | None = None) -> pa.StructArray:
        """The path, size and hash of the files of these rows, or all, each once."""
        lists = arrow.whole(self.table.column("files"))
        files = (lists if rows is None else lists.take(arrow.from_numpy(rows))).flatten()
        paths, places = arrow.encoded(files.field("path"))
        return files if len(paths) == len(files) else files.take(arrow.from_numpy(first_rows(places, len(paths))))

    def lines(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """Each row's path from the current folder, as a line of text."""
        paths = _firsts(rows).field("path")
        if (broken := arrow.matches(paths, r"[\r\n]")).any():
            name = shown(self.root, paths[int(broken.argmax())].as_py())
            raise DataError(f"{name!r} has a line break in its name, which a list cannot hold. Rename it.")
        root = arrow.scalar(self.root.removeprefix(b"./"))
        return carried(pc.binary_join_element_wise(root, paths, arrow.scalar(b"\n"), arrow.scalar(b"")))


def _firsts(rows: pa.RecordBatch | pa.Table) -> pa.StructArray:
    return pc.list_element(arrow.whole(rows.column("files")), arrow.scalar(0))


def _hashes(files: pa.StructArray) -> Ints:
    hashes = files.field("hash")
    return np.frombuffer(hashes.buffers()[1] or b"", np.uint64, 2 * len(hashes), 16 * hashes.offset)


class FolderSource(FilesSource):
    """Files that were found. Opening it looks at their sizes, and the scan reads them."""

    def __init__(self, name: str, root: bytes, paths: pa.Array, starts: Ints, columns: Sequence[str]) -> None:
        """`starts` says where each row's files start among `paths`."""
        self.root, self.paths, self._starts, self.columns = root, paths, starts, list(columns)
        self._distinct, self._places = arrow.encoded(paths)
        self.sizes = contents.sizes_of(root, self._distinct)
        self.file, self._pace = File(name, os.fsdecode(root), int(self.sizes.sum()), None), Pace()

    @property
    def stems(self) -> pa.Array:
        """Each row's path without its extension."""
        return stems_of(self.paths.take(arrow.from_numpy(self._starts[:-1])))

    def real_folders(self) -> set[str]:
        """The folders in which the files really lie, whatever links lead there."""
        paths = (self.root + path for path in self._distinct.to_pylist())
        folders = {os.path.dirname(os.path.realpath(path) if os.path.islink(path) else path) for path in paths}
        return {os.fsdecode(folder) for folder in (*folders, self.root)}

    def limit_threads(self, thread_count: int) -> None:
        """Use at most `thread_count` threads to hash the files before scan() is called."""
        self._pace = Pace(thread_count)

    def scan(self, wanted: Wanted, pace: Pace) -> Scan:
        self._pace = pace
        return super().scan(wanted, pace)

    @cached_property
    def _hashes(self) -> pa.Array:
        return contents.hashes_of(self.root, self._distinct, self.sizes, self._pace).take(
            arrow.from_numpy(self._places)
        )

    def read_table(self) -> pa.Table:
        files = [self.paths, arrow.from_numpy(self.sizes[self._places]), self._hashes]
        lists = pa.StructArray.from_arrays(files, fields=list(_FILES.value_type))
        columns = {"files": pa.LargeListArray.from_arrays(arrow.from_numpy(self._starts), lists)}
        columns |= {BOXES: self._boxes()} if BOXES in self.columns else {}
        described = {"columns": json.dumps([self.columns, self.extra_columns])}
        return pa.Table.from_arrays(list(columns.values()), list(columns), metadata=described)

    def _boxes(self) -> pa.Array:
        """Each row's classes, from the first of its label files."""
        labels = np.flatnonzero(arrow.matches(self.paths, LABEL_FILES))
        rows, firsts = np.unique(np.searchsorted(self._starts, labels, "right") - 1, return_index=True)
        paths = self.paths.take(arrow.from_numpy(labels[firsts]))
        found = list(chain(*contents.each_file(lambda path: classes_in(self.root, path), [paths], 1)))
        counts = np.zeros(len(self._starts) - 1, np.int64)
        counts[rows] = list(map(len, found))
        return pa.LargeListArray.from_arrays(arrow.from_numpy(starts_of(counts)), arrow.texts(chain(*found)))

    def hash(self) -> str:
        """A hash of every path and every file's hash."""
        state = xxhash.xxh3_128(self._starts.astype("<i8").data)
        state.update(arrow.bytes_of(self.paths))
        state.update(arrow.bytes_of(self._hashes.cast(arrow.BYTES)))
        return digests.spelled(state)


class ListingSource(FilesSource):
    """The rows of a part, from its listing."""

    def __init__(self, file: File, compression: str | None, options: ReadOptions, hints: Sequence[str]) -> None:
        self.file, self.root = file, os.fsencode(os.path.join(os.path.dirname(file.path), ""))
        try:
            self.table.validate(full=True)
            self.columns, self.extra_columns = json.loads(self.table.schema.metadata[b"columns"])
            if self.table.schema.field("files").type != _FILES:
                raise ValueError("it lists no files")
        except (ValueError, LookupError, TypeError, OSError) as error:
            raise DataError(f"{file.name} is damaged ({error}).") from error

    def read_table(self) -> pa.Table:
        with self.file.open_arrow() as stream:
            return pa.ipc.open_stream(stream).read_all()
