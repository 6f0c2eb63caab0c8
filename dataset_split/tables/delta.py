"""Delta tables: their directories keep the files of earlier versions, so only the log says which files are live."""

import glob
import posixpath
import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

import pyarrow as pa

from dataset_split.runtime.storage import Disk, is_url, store_of
from dataset_split.util import DataError, counted, optional, printable, without_secrets

_LOG_DIRECTORY = "_delta_log"
_DATA_SUFFIX = ".parquet"
_EXPORT_HINT = "Export the table to Parquet, and split that."


def select_live_files(files: list[str], base_directory: str, pattern: str, store: Disk) -> list[str]:
    """Return `files` without the Parquet files that are in a Delta table but not in its latest version.

    `files` are all the files that the glob `pattern` selects in `base_directory`, which is a prefix of each of them.
    An empty `pattern` selects the whole directory. Raises DataError if a live file that it selects is missing.
    """
    real_base = store.real(base_directory or ".").rstrip("/")
    absolute_paths = {file: f"{real_base}/{file[len(base_directory) :].lstrip('/')}" for file in files}
    existing_paths = set(absolute_paths.values())
    selection = re.compile(
        glob.translate(f"{glob.escape(real_base)}/{pattern}".rstrip("/"), recursive=True, include_hidden=True, seps="/")
    )
    stale_paths = set()
    for table_directory in _find_table_directories(existing_paths, real_base, store):
        live_paths = _read_live_paths(table_directory)
        missing_paths = sorted(path for path in live_paths - existing_paths if _is_selected(path, selection))
        if missing_paths:
            raise DataError(
                f"The Delta table {printable(table_directory)} is missing {counted(len(missing_paths), 'data file')} "
                f"that its log lists, such as {printable(missing_paths[0])}. Restore or copy the table again."
            )
        stale_paths |= _get_data_paths(existing_paths, table_directory) - live_paths
    return [file for file in files if absolute_paths[file] not in stale_paths]


def validate_listed_files(files: Sequence[str]) -> None:
    """Raise DataError if one of `files`, as a shell expands a glob to, is in a Delta table but is not live."""
    files_by_directory: dict[str, list[str]] = {}
    for file in files:
        if file.endswith(_DATA_SUFFIX):
            files_by_directory.setdefault(posixpath.dirname(file), []).append(posixpath.basename(file))
    live_paths_by_table: dict[str, set[str]] = {}
    for directory, names in files_by_directory.items():
        store = store_of(directory)
        real_directory = store.real(directory or ".").rstrip("/")
        paths = {f"{real_directory}/{name}" for name in names}
        for table_directory in _find_table_directories(paths, real_directory, store):
            if table_directory not in live_paths_by_table:
                live_paths_by_table[table_directory] = _read_live_paths(table_directory)
            if stale_paths := paths - live_paths_by_table[table_directory]:
                raise DataError(
                    f"{printable(min(stale_paths))} is not in the latest version of the Delta table "
                    f"{printable(table_directory)}. Pass the table's directory, or quote the glob."
                )


def _is_selected(path: str, selection: re.Pattern[str]) -> bool:
    """Return whether `selection` matches `path` or one of its parent directories."""
    components = path.split("/")
    return any(selection.match("/".join(components[:count])) for count in range(len(components), 0, -1))


def _get_data_paths(paths: Iterable[str], directory: str) -> set[str]:
    """Return the Parquet files among `paths` that are below `directory`."""
    return {path for path in paths if path.startswith(f"{directory}/") and path.endswith(_DATA_SUFFIX)}


def _find_table_directories(paths: set[str], base_directory: str, store: Disk) -> list[str]:
    """Return the root directories of the Delta tables that contain any of the absolute `paths`.

    The search continues above `base_directory` only through partition directories (`name=value`).
    """
    table_directories = {path.partition(f"/{_LOG_DIRECTORY}/")[0] for path in paths if f"/{_LOG_DIRECTORY}/" in path}
    candidates = set()
    if not base_directory.startswith(("http://", "https://")):  # A web server may answer for any path.
        for directory in {posixpath.dirname(path) for path in _get_data_paths(paths, base_directory)}:
            candidates.add(directory)
            while len(directory) > len(base_directory) + 1 or "=" in posixpath.basename(directory):
                directory = posixpath.dirname(directory)
                candidates.add(directory)
    table_directories.update(directory for directory in candidates if _has_log(directory, store))
    return sorted(table_directories)


def _has_log(directory: str, store: Disk) -> bool:
    """Return whether `directory` contains a Delta log that the credentials can access."""
    try:
        return store.is_folder(f"{directory}/{_LOG_DIRECTORY}")
    except DataError as error:
        # Credentials that are limited to the requested objects are denied for any other key, even a nonexistent one.
        if isinstance(error.__cause__, PermissionError):
            return False
        raise


def _read_live_paths(table_directory: str) -> set[str]:
    """Return the paths of the data files in the latest version of the table at `table_directory`.

    Raises DataError if the log is unreadable, or if the files alone do not give the table's rows and columns.
    """
    description = f"The Delta table {printable(table_directory)}"
    deltalake = optional("deltalake", "delta", description)
    try:
        # Like fsspec, accept an http:// endpoint that the environment configures.
        table = deltalake.DeltaTable(table_directory, storage_options={"allow_http": "true"})
        metadata = table.metadata()
        add_actions = pa.table(table.get_add_actions())
    except Exception as error:  # Each storage backend has its own exception types.
        cause = without_secrets(" ".join(str(error).split()))
        raise DataError(f"{description} has a log that cannot be read ({cause}). {_EXPORT_HINT}") from error

    if metadata.configuration.get("delta.columnMapping.mode", "none") != "none":
        raise DataError(f"{description} uses column mapping, so its files have other column names. {_EXPORT_HINT}")
    if "deletion_vector" in add_actions.column_names and add_actions["deletion_vector"].null_count < len(add_actions):
        raise DataError(f"{description} has deletion vectors, so its files contain deleted rows. {_EXPORT_HINT}")
    relative_paths = [unquote(path) for path in add_actions["path"].to_pylist()]
    for path in relative_paths:
        if is_url(path) or path.startswith(("/", "file:")):
            raise DataError(f"{description} references the external file {printable(path)}. {_EXPORT_HINT}")
        for column in metadata.partition_columns:
            if f"/{column}=" not in unquote(f"/{path}"):
                raise DataError(f"{description} stores the partition column {column!r} only in its log. {_EXPORT_HINT}")
    return {f"{table_directory}/{path}" for path in relative_paths}
