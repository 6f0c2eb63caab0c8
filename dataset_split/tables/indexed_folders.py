"""Folders in which not every file holds rows, because an index says which do."""

import posixpath
import re
from contextlib import suppress

import msgspec

from dataset_split.runtime.storage import Disk
from dataset_split.util import DataError, printable

_DATASETS_FILES = ("dataset_info.json", "dataset_dict.json")


def current_files(files: list[str], store: Disk) -> list[str]:
    """Of all the files in a folder, those that an index there does not rule out.

    Raises DataError for an Iceberg or Hudi table.
    """
    _refuse_logged_tables(files)
    saved = {posixpath.dirname(path): _saved_files(path, store) for path in files if path.endswith("/state.json")}
    saved = {folder: names for folder, names in saved.items() if names is not None}

    def is_current(path: str) -> bool:
        folder, name = posixpath.split(path)
        return name in (saved[folder] or ()) if folder in saved else not (saved and name in _DATASETS_FILES)

    return list(filter(is_current, files))


def _saved_files(state: str, store: Disk) -> list[str] | None:
    """The files of a Hugging Face `save_to_disk` folder. The others are caches of `map`."""
    with store.open(state) as stream, suppress(msgspec.MsgspecError, LookupError, TypeError):
        return [entry["filename"] for entry in msgspec.json.decode(stream.read())["_data_files"]]
    return None


def _refuse_logged_tables(files: list[str]) -> None:
    marks = {"Iceberg": r"/metadata/[^/]*\.metadata\.json(\.gz)?$", "Hudi": r"/\.hoodie/"}
    for kind, mark in marks.items():
        if table_directories := [path[: match.start()] for path in files if (match := re.search(mark, path))]:
            raise DataError(
                f"{printable(table_directories[0])} is in the {kind} table format, so it may hold files of rows "
                "that were removed. Export the table to Parquet, or name its current files one by one."
            )
