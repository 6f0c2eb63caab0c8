"""From what the user typed as DATA to files: one, several, a folder, a glob or standard input."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from dataset_split.folders.folder import Folder, settle_around
from dataset_split.formats.names import CATALOG, MEDIA_NAME, Name
from dataset_split.model.manifest import MANIFEST
from dataset_split.runtime.storage import Disk, File, get_common_directory, is_url, plain_path, spooled, store_of
from dataset_split.tables.delta import select_live_files, validate_listed_files
from dataset_split.tables.indexed_folders import current_files
from dataset_split.util import DataError, Notes, UsageError, counted, listed, printable, without_secrets
lazy from dataset_split.formats.files.walking import walk

_GLOB = re.compile(r"[*?\[]")
_ENOUGH_NAMES = 2000  # to tell what a folder holds
_NOT_DATA = re.compile(r"(readme|licen[cs]e)(\.txt|\.rst)?|.*\.(md|crc|dvc)|.*_\$folder\$", re.I)


class Located(NamedTuple):
    """An input file, and the values that its folders give it."""

    file: File
    partition: dict[str, str | None]  # Hive's name=value folders above it


def stem_of(paths: Sequence[str]) -> str:
    """The name that an output folder is named after."""
    paths = [without_secrets(path) if is_url(path) else path for path in map(plain_path, paths)]
    if list(paths) == ["-"]:
        return "stdin"
    if len(paths) == 1 and (os.path.isfile(paths[0]) or not (_GLOB.search(paths[0]) or os.path.isdir(paths[0]))):
        return Name.of(paths[0]).stem
    root = root_of(paths)
    return os.path.basename(root.rstrip("/") if is_url(root) else os.path.abspath(root)) or "data"


def root_of(paths: Sequence[str]) -> str:
    """The deepest folder that holds them all."""
    if len(paths) == 1 and store_of(paths[0]).is_folder(paths[0]):
        return paths[0].rstrip("/") + "/"
    return get_common_directory([_GLOB.split(path)[0] for path in paths])


def matches_of(path: str) -> list[str]:
    """What a glob matches, or else the path itself."""
    store = store_of(path)
    return store.glob(path) if _GLOB.search(path) and not store.exists(path) else [path]


def holds_files(paths: Sequence[str]) -> bool:
    """Whether each file at these paths is a row, as an image is, and not a table. The first names tell."""
    if not paths or "-" in paths or any(map(is_url, paths)):
        return False
    matches = [match for path in paths for match in matches_of(path)]
    if matches == list(paths) and len(paths) == 1 and not os.path.isdir(paths[0]):
        return False

    def is_output(path: bytes) -> bool:
        return Folder(os.fsdecode(path).rstrip("/")).earlier() is not None

    found = (os.fsdecode(file) for match in matches for file in walk(b"", os.fsencode(match), is_output))
    names = [name for name in map(os.path.basename, islice(found, _ENOUGH_NAMES)) if name[0] != "_"]
    tables = sum(bool(Name.of(name).format) for name in names)
    if (media := sum(bool(re.search(MEDIA_NAME, name)) for name in names)) >= max(tables, 2):
        return True
    # Texts that are named one by one are shards. A folder of them holds documents.
    is_folder = matches != list(paths) or any(map(os.path.isdir, paths))
    return is_folder and not tables and media + sum(bool(Name.of(name).suffix) for name in names) > 1


def locate(
    paths: Sequence[str], format: str | None, out: str | None, in_order: bool, notes: Notes, stack: ExitStack
) -> list[Located]:
    """The files, each once. With `in_order` they stand as typed, and a folder's by number; else sorted by name."""
    paths = list(paths)
    if paths == ["-"]:
        return [Located(spooled("-", stack), {})]
    if "-" in paths or not paths:
        raise UsageError("DATA is a file, several files, a folder, a glob, or - alone for standard input.")
    settle_around(paths)
    found = [file for path in paths for file in sorted(_expand(path, format, out, notes), key=_by_number)]
    if len(paths) > 1:
        validate_listed_files(sorted(set(paths).intersection(found)))
    distinct: dict[str, str] = {}
    for path in found if in_order else sorted(found):
        distinct.setdefault(store_of(path).real(path), path)
    root = "" if found == paths and len(found) == 1 else root_of(paths)
    files = {p: File.at(p) if store_of(p).can_seek(p) else spooled(p, stack) for p in distinct.values()}
    return [Located(file, _partition(path[len(root) :]) if [path] != paths else {}) for path, file in files.items()]


def _by_number(path: str) -> list[object]:
    """A sort key that puts p9 before p10."""
    return [(int(piece), piece) if odd % 2 else piece for odd, piece in enumerate(re.split(r"([0-9]+)", path))]


def _partition(relative: str) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in printable(relative).split("/")[:-1] if "=" in folder[1:])
    decoded = ([unquote(piece, errors="backslashreplace") for piece in pair] for pair in pairs)
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in decoded}


def _expand(path: str, format: str | None, out: str | None, notes: Notes) -> list[str]:
    store = store_of(path)
    if (matches := matches_of(path)) == [path] and not store.is_folder(path):
        return [path]
    files = []
    for match in matches:
        files += current_files(store.files_in(match), store) if store.is_folder(match) else [match]
    root = root_of([path])
    files = select_live_files(files, root, path[len(root) :], store)
    files = _without_outputs([f for f in files if not _is_marker(f[len(root) :])], root, store)
    files, in_out = _without_folder(files, root, out and plain_path(out), store)
    names = {file: Name.of(file) for file in files}
    usual = [file for file, name in names.items() if name.format and not name.is_rare]
    known = {names[file].format for file in usual or files} - {None}
    if format is None and len(known) > 1:
        examples = [
            next(file for file in sorted(files) if Name.of(file).format == kind) for kind in sorted(map(str, known))
        ]
        raise DataError(f"{printable(path)} holds several formats: {listed(examples)}. Choose one with --format.")
    wanted = format or next(iter(known), None)
    wanted = wanted and (Name("", next(iter(CATALOG[wanted].suffixes)), "").format or wanted)
    data = [file for file in usual if names[file].format == wanted]
    data = data or [file for file in files if names[file].format == wanted] or files
    if format:
        data += [file for file in files if not Name.of(file).suffix and file not in data]
    if shards := [file for file in in_out if Name.of(file).format == wanted and (wanted or not data)]:
        raise DataError(
            f"{printable(shards[0])} is part of the data, and lies in the output folder. Choose an --out outside it."
        )
    if not data:
        raise DataError(f"{printable(path)} holds no data files.")
    if others := sorted(set(files) - set(data)):
        notes.remark(f"Passed over {counted(len(others), 'file')} in other formats: {listed(others, 3)}.")
    return data


def _is_marker(relative: str) -> bool:
    *folders, name = relative.lstrip("/").split("/")
    hidden = any(folder.startswith((".", "_")) and "=" not in folder for folder in folders)
    return hidden or name.startswith((".", "_")) or bool(_NOT_DATA.fullmatch(name))


def _without_outputs(files: list[str], root: str, store: Disk) -> list[str]:
    """Leave out whatever an earlier run wrote among the inputs."""
    folders = {os.path.dirname(file) for file in files}
    folders |= {parent for folder in folders for parent in _parents(folder) if len(parent) >= len(root) - 1}
    written = set()
    for folder in (Folder(path or ".") for path in folders):
        if earlier := folder.earlier():
            written |= {store.real(folder.join(name)) for name in (MANIFEST, *earlier.files())}
    return [file for file in files if store.real(file) not in written]


def _without_folder(files: list[str], root: str, out: str | None, store: Disk) -> tuple[list[str], list[str]]:
    """The files outside an output folder that lies below the data's own, and those inside it."""
    if out is None or (identity := store_of(out).identity(out)) == store.identity(root or "."):
        return files, []
    parents = {parent for file in files for parent in _parents(file) if len(parent) >= len(root)}
    inner = tuple(f"{parent}/" for parent in parents if store.identity(parent) == identity)
    return [file for file in files if not file.startswith(inner)], [file for file in files if file.startswith(inner)]


def _parents(folder: str) -> list[str]:
    return [folder[: match.start()] for match in re.finditer("/", folder)]
