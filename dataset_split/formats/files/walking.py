"""Which files a folder holds, and which of them make one row. Paths are bytes, so that any name can be kept."""

import os
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.formats.names import MEDIA
from dataset_split.util import DataError, arrow, printable
from dataset_split.util.integers import Ints, starts_of

MAX_FILES = 20_000_000
_LITTER = re.compile(rb"\..*|thumbs\.db|desktop\.ini|__macosx|.*\.cache", re.I | re.S)
# An extension has a letter, so that scan.001 keeps its number. 1.jpg.json and 1.nii.gz lose both of theirs.
_EXTENSION = rf"(?is)([^/])(\.({MEDIA}|tar))?\.\d*[a-z]\w{{0,7}}(\.(gz|bz2|xz|zst))?$"
LABEL_FILES = r"(?i)\.(txt|xml)$"
DESCRIPTION = r"(?i)\.(txt|xml|jsonl?|[ct]sv|ya?ml|lab|textgrid|caption)$"


def is_litter(name: bytes) -> bool:
    """Whether a file or folder is hidden, or only something that a program left behind."""
    return bool(_LITTER.fullmatch(name))


def shown(*path: bytes) -> str:
    """A path for a message."""
    return printable(os.fsdecode(os.path.join(*path)))


def walk(root: bytes, top: bytes, is_output: Callable[[bytes], bool]) -> Iterator[bytes]:
    """The files at or below `top`, as paths from `root`. Links are followed; litter and outputs are passed over."""

    def below(folder: bytes, above: tuple[tuple[int, int], ...]) -> Iterator[bytes]:
        status = os.stat(path := os.path.join(root, folder))
        if (identity := (status.st_dev, status.st_ino)) in above:
            raise DataError(f"The link {shown(path)} leads to a folder above it, so it never ends. Remove it.")
        with os.scandir(path) as found:
            entries = [(folder + entry.name, entry.is_dir()) for entry in found if not _LITTER.fullmatch(entry.name)]
        if above and is_output(path):  # asked second, so that a folder that cannot be read is named itself
            return
        for name, is_folder in entries:
            yield from below(name + b"/", (*above, identity)) if is_folder else [name]

    return below(top.rstrip(b"/") + b"/" * bool(top), ()) if os.path.isdir(os.path.join(root, top)) else iter([top])


def stems_of(paths: pa.Array) -> pa.Array:
    """Paths without their extensions."""
    return pc.replace_substring_regex(paths, _EXTENSION, r"\1")


def as_rows(paths: Sequence[bytes]) -> tuple[pa.Array, Ints]:
    """The paths in the order of their rows, p9 before p10, and where each row starts.

    Files of one stem are one row, and one that only describes another, such as 1.xml, comes after it.
    """
    array = arrow.binaries(paths)
    stems = stems_of(array)
    padded = pc.replace_substring_regex(
        pc.replace_substring_regex(stems, r"\d+", "0" * 12 + r"\0"), r"0*(\d{12,})", r"\1"
    )
    keys = pa.Table.from_arrays([padded, stems, pc.match_substring_regex(array, DESCRIPTION), array], list("abcd"))
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
    return array.take(order), starts_of(np.bincount(arrow.encoded(stems.take(order))[1]))
