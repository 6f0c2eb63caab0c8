"""Datasets of files as tables: a folder of them, the labels that pair with them, and those that a table names."""

import os
import posixpath
import re
from collections.abc import Sequence
from functools import cache
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.folders.folder import Folder
from dataset_split.formats.files.source import OWN_COLUMNS, FolderSource
from dataset_split.formats.files.walking import LABEL_FILES, MAX_FILES, as_rows, shown, stems_of, walk
from dataset_split.formats.names import BOXES, CONTENT, MEDIA_NAME, Name
from dataset_split.runtime.storage import Disk, is_url
from dataset_split.tables.discovery import matches_of, root_of
from dataset_split.util import DataError, Notes, UsageError, arrow, at_row, counted, listed, printable, quoted
from dataset_split.util.integers import spans, starts_of

_ABOUT_THE_DATA = re.compile(rb"(readme|licen[cs]e)(\.\w+)?", re.I)


def _listed(paths: Sequence[str], out: str | None) -> tuple[bytes, list[bytes]]:
    """The folder that holds them all, and the files at or below these paths, outside any output."""
    if any(map(is_url, paths)) or (out and is_url(out)):
        raise UsageError("A folder of files is split from a local disk to a local disk. Fetch it first.")
    root, disk = os.fsencode(root_of(paths) or "./"), Disk()

    def is_output(path: bytes) -> bool:
        folder = Folder(os.fsdecode(path).rstrip("/"))
        if folder.earlier():
            return True
        if out and disk.identity(folder.path) == disk.identity(out) and any(walk(path, b"", lambda path: False)):
            raise DataError(f"The output folder {printable(out)} holds a part of the data. Choose an --out outside it.")
        return False

    if out and disk.identity(os.fsdecode(root)) == disk.identity(out):
        raise DataError(
            f"The output folder {printable(out)} is the data's own, which is never changed. Choose another."
        )
    tops = (os.path.relpath(os.fsencode(match), root) for path in paths for match in matches_of(path))
    found = (
        file
        for top in tops
        for file in walk(root, b"" if top == b"." else top.replace(os.sep.encode(), b"/"), is_output)
    )
    files = [file for file in dict.fromkeys(islice(found, MAX_FILES + 1)) if not _ABOUT_THE_DATA.fullmatch(file)]
    if len(files) > MAX_FILES:
        raise DataError(f"{printable(paths[0])} holds over {MAX_FILES:,} files, which is the limit.")
    if any(file.startswith(b"../") for file in files):
        raise UsageError("Name the folders of a dataset of files from one common folder, or name that folder.")
    if not files:
        raise DataError(f"{printable(paths[0])} holds no data files.")
    return root, files


def _columns(paths: pa.Array, own: Sequence[str], wants_boxes: bool) -> list[str]:
    return [*own, *[BOXES] * bool(wants_boxes and arrow.matches(paths, LABEL_FILES).any())]


def folder_of_files(
    paths: Sequence[str], out: str | None, is_stated: bool, wants_boxes: bool, notes: Notes
) -> FolderSource:
    """A row for each stem. Unless the format `is_stated`, a few tables and notes among media files are not rows."""
    root, files = _listed(paths, out)
    array, starts = as_rows(files)
    firsts = array.take(arrow.from_numpy(starts[:-1]))
    if not is_stated and 2 * arrow.matches(firsts, MEDIA_NAME).sum() > len(firsts):
        lone = np.flatnonzero(~arrow.matches(firsts, MEDIA_NAME))
        names = list(map(shown, firsts.take(arrow.from_numpy(lone)).to_pylist()))
        is_other = np.array(
            [bool(Name.of(name).format) or name.endswith((".txt", ".xml", ".yaml")) for name in names], bool
        )
        if is_other.any():
            others = [name for name, other in zip(names, is_other, strict=True) if other]
            notes.remark(
                f"Passed over {counted(len(others), 'file')} beside the media: {listed(others, 3)}. To split a table "
                "with the files that it names, pass the table and --files."
            )
            kept = np.delete(np.arange(len(firsts)), lone[is_other])
            counts = np.diff(starts)[kept]
            array, starts = array.take(arrow.from_numpy(spans(starts[kept], counts))), starts_of(counts)
    name = printable(paths[0] if len(paths) == 1 else os.fsdecode(root))
    return FolderSource(name, root, array, starts, _columns(array, OWN_COLUMNS, wants_boxes))


def partners(path: str, main: FolderSource, out: str | None, wants_boxes: bool, notes: Notes) -> FolderSource:
    """For each row of `main`, the files in another folder that have its path, apart from the extension."""
    root, files = _listed([path], out)
    array, starts = as_rows(files)
    found = pc.index_in(main.stems, value_set=stems_of(array.take(arrow.from_numpy(starts[:-1]))))
    rows = arrow.to_numpy(found.cast(pa.int64()).fill_null(arrow.scalar(-1)))
    counts, name = np.diff(starts)[rows] * (rows >= 0), printable(path)
    if not counts.any():
        raise DataError(
            f"No file in {name} has the path of one in {main.file.name}, apart from its extension. For example, "
            f"{quoted(shown(array[0].as_py()))} and {quoted(shown(main.paths[0].as_py()))}. Check --with."
        )
    if lacking := int((rows < 0).sum()):
        notes.remark(f"{name} has no partner for {counted(lacking, 'row')} of {main.file.name}.")
    if spare := len(array) - int(counts.sum()):
        notes.remark(f"Passed over {counted(spare, 'file')} in {name} with no partner in {main.file.name}.")
    array = array.take(arrow.from_numpy(spans(starts[rows], counts)))
    return FolderSource(name, root, array, starts_of(counts), _columns(array, (), wants_boxes))


def named_files(names: pa.Array, column: str, root: str) -> FolderSource:
    """The file that each cell names. Raises DataError for one that is missing, or lies outside the root."""
    if is_url(root) or not os.path.isdir(root):
        raise DataError(f"The files are sought in {printable(root)}, which is no local folder. Pass --files-root.")
    distinct, places = arrow.encoded(names)
    real, start = os.path.join(os.path.realpath(root), ""), os.path.join(os.path.abspath(root), "")
    is_inside = cache(lambda path: os.path.join(os.path.realpath(start + path), "").startswith(real))
    paths = []
    for number, name in enumerate(distinct.to_pylist()):
        path = posixpath.normpath(
            name.replace("\\", "/") if "\\" in name and not os.path.lexists(start + name) else name
        )
        path = path.removeprefix(start).removeprefix(real)
        leaves = os.path.isabs(path) or path.split("/")[0] == ".."
        if "\0" in path or not (leaves or os.path.isfile(start + path)):
            problem = f"is not a file in {printable(root)}"
        elif leaves or not is_inside(path if os.path.islink(start + path) else posixpath.dirname(path)):
            problem = f"leads out of {printable(root)}"
        else:
            paths.append(os.fsencode(path))
            continue
        raise DataError(
            f"Column {quoted(column)} names {quoted(name, 200)} in {at_row(int((places == number).argmax()))}, which "
            f"{problem}. Correct the cell, or pass --files-root."
        )
    array = arrow.binaries(paths).take(arrow.from_numpy(places))
    source = FolderSource(printable(root), os.fsencode(os.path.join(root, "")), array, np.arange(len(array) + 1), ())
    source.extra_columns = [CONTENT]
    return source
