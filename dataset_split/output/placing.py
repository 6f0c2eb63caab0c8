"""Which output options fit which input, and putting the files of a dataset into its parts."""

import os
import shutil
from collections.abc import Sequence

from dataset_split.folders.commit import STAGED_TREE, STAGING
from dataset_split.folders.folder import Folder
from dataset_split.formats.names import CATALOG, FOLDER_FORMAT, LIST_FORMAT, Name
from dataset_split.model.manifest import LISTING
from dataset_split.options.declarations import WriteOptions
from dataset_split.runtime.storage import store_of
from dataset_split.tables.aligned import AlignedTables
from dataset_split.util import DataError, UsageError, printable

_BLOCK = 4096  # that even the smallest file takes


def conversions(inputs: AlignedTables, options: WriteOptions) -> dict[int, str | None]:
    """The tables that are written, each with the format that it is converted to. Named files stay files."""
    kinds = [table.format == FOLDER_FORMAT for table in inputs.tables]
    if options.emit == "lists":
        return {kinds.index(True): LIST_FORMAT}
    return {number: None if number and is_files else options.to for number, is_files in enumerate(kinds)}


def tree_tables(inputs: AlignedTables, options: WriteOptions) -> list[int]:
    """The tables whose parts are trees of files."""
    written = conversions(inputs, options) if options.emit == "files" else {}
    return [number for number, to in written.items() if inputs.tables[number].format == FOLDER_FORMAT and not to]


def refuse_misfits(inputs: AlignedTables, options: WriteOptions, has_repeats: bool) -> None:
    """Raise UsageError for output options that these inputs cannot follow. `has_repeats` is for a bootstrap."""
    formats, out = [table.format for table in inputs.tables], options.out or ""
    if options.emit == "column" and Name.of(out).format and not store_of(out).is_folder(out):
        raise UsageError(
            f"--out names a folder, which gets the data and its manifest. For the one file {printable(out)}, pass "
            f"--stdout data > {printable(out)} in its place."
        )
    if FOLDER_FORMAT not in formats and options.emit == "lists":
        raise UsageError("--emit lists is for a folder of files, or a table with --files.")
    if options.emit == "lists" and options.to:
        raise UsageError("--to has no effect with --emit lists.")
    if options.emit == "column" and formats[0] == FOLDER_FORMAT and not options.to:
        raise UsageError("A folder has no place for a column. Add --to csv, for a table of its files.")
    is_table = options.emit == "column" or (options.to and formats[0] == FOLDER_FORMAT)
    if FOLDER_FORMAT in formats[1:] and is_table:
        raise UsageError(
            "A table of the split has no place for the files of --files or --with. Drop them, or --to and --emit."
        )
    trees = tree_tables(inputs, options)
    if options.link and not trees and FOLDER_FORMAT in formats:
        raise UsageError("--link has no effect with --to, which writes a table of the files.")
    for name in options.given & {"stdout", "shards", "shuffle_rows"} if trees and formats[0] == FOLDER_FORMAT else ():
        raise UsageError(f"--{name.replace('_', '-')} has no meaning for folders of files. It works with --emit lists.")
    if trees and options.given & {"stdout", "shards"}:
        raise UsageError("--files writes folders of files, which can be neither streamed nor sharded.")
    keeps_format = options.emit == "files" and not options.to
    if has_repeats and keeps_format and not CATALOG[formats[0]].takes_repeats:
        raise UsageError(f"A part in the format {formats[0]} cannot hold a row twice. Pass --emit indices or --to csv.")


def bytes_of_files(inputs: AlignedTables, options: WriteOptions) -> dict[int, int]:
    """For each table of files that is copied, the disk space of one copy."""
    numbers = [] if options.link else tree_tables(inputs, options)
    return {n: int((-(-inputs.tables[n].sources[0].sizes // _BLOCK)).sum()) * _BLOCK for n in numbers}  # type: ignore[attr-defined]


def refuse_no_room(folder: Folder, size: int, has_files: bool) -> None:
    """Raise DataError if the folder's disk cannot take so many more bytes."""
    if (free := folder.store.free_bytes(folder.path)) is not None and size > free:
        advice = "--link hard or --link symbolic" if has_files else "--emit indices"
        raise DataError(
            f"This plan needs about {size / 1e6:,.0f} MB, and {folder.name} has {free / 1e6:,.0f} MB free. "
            f"Pass {advice}, or choose another --out. (--max-files limits only the number of parts.)"
        )


def stage_link(folder: Folder, kind: str, staged: str, target: str, name: str) -> str:
    """Stage a link, to be called `name`, to a staged file that is to be called `target`. Returns its staged name."""
    link = f"link-{os.urandom(8).hex()}"
    try:
        if kind == "hard":
            os.link(folder.join(f"{STAGING}/{staged}"), folder.join(f"{STAGING}/{link}"))
        else:
            os.symlink(os.path.relpath(target, os.path.dirname(name)), folder.join(f"{STAGING}/{link}"))
    except OSError as error:
        raise DataError(f"{folder.name} cannot hold {kind} links ({error.strerror}). Change or drop --link.") from error
    return link


def staged_tree(folder: Folder, listing: str) -> str:
    """Start a tree in the staging folder around a listing that is staged there. Returns its staged name."""
    folder.store.move(folder.join(f"{STAGING}/{listing}"), folder.join(f"{STAGING}/{STAGED_TREE}{listing}/{LISTING}"))
    return STAGED_TREE + listing


def carry_over(folder: Folder, names: Sequence[str], staged: dict[str, str]) -> None:
    """Stage copies of these files of the user's, so that they are still there once their trees are replaced."""
    for number, name in enumerate(names):
        tree = next((tree for tree in staged if name.startswith(f"{tree}/")), None)
        inner = staged[tree] + name[len(tree) :] if tree else staged.setdefault(name, f"kept-{number}")
        os.makedirs(os.path.dirname(target := folder.join(f"{STAGING}/{inner}")), exist_ok=True)
        shutil.copy2(folder.join(name), target, follow_symlinks=False)
