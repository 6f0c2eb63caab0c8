"""Reading, hashing, copying and linking many files."""

import errno
import os
import stat
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from dataset_split.formats.files.walking import shown
from dataset_split.runtime.parallel import Pace, in_threads
from dataset_split.util import DataError, arrow
from dataset_split.util.integers import Ints

HASH = pa.binary(16)
_PIECE, _FILES_A_TASK = 1 << 20, 256
_BINARY = getattr(os, "O_BINARY", 0)


def each_file[Out](work: Callable[..., Out], columns: list[pa.Array], threads: int) -> Iterator[list[Out]]:
    """Call `work` on the entries of these arrays, one file at a time. The results come in order, in pieces."""
    step = max(1, min(_FILES_A_TASK, len(columns[0]) // (4 * threads)))

    def some(start: int) -> list[Out]:
        return list(map(work, *(column.slice(start, step).to_pylist() for column in columns), strict=True))

    for first in range(0, len(columns[0]), 256 * step):
        yield from in_threads(some, range(first, min(first + 256 * step, len(columns[0])), step), threads)


def sizes_of(root: bytes, paths: pa.Array) -> Ints:
    """The size of each file. Raises DataError for anything that is not a plain file, or a link to one."""

    def size(path: bytes) -> int:
        try:
            if stat.S_ISREG((status := os.stat(root + path)).st_mode):
                return status.st_size
            problem = "is not a plain file"
        except FileNotFoundError, NotADirectoryError, ValueError:
            problem = (
                "is a link that leads nowhere" if b"\0" not in path and os.path.islink(root + path) else "is missing"
            )
        raise DataError(f"{shown(root, path)} {problem}. Restore it, or take it out of the data.")

    return np.concatenate([np.zeros(0, np.int64), *each_file(size, [paths], 1)])


def _read(path: bytes, size: int, sink: int | None = None) -> bytes:
    """A file's hash, while its bytes go to `sink`. A file that is not of this size gives another hash."""
    source = os.open(path, os.O_RDONLY | _BINARY)
    try:
        state, left = xxhash.xxh3_128(), size
        while data := os.read(source, min(left + 1, _PIECE)):
            state.update(data)
            left -= len(data)
            while sink is not None and data:
                data = data[os.write(sink, data) :]
            if left <= 0:
                break
        return state.digest()
    finally:
        os.close(source)


def hashes_of(root: bytes, paths: pa.Array, sizes: Ints, pace: Pace) -> pa.Array:
    """The hash of each file."""
    found = each_file(lambda path, size: _read(root + path, size), [paths, arrow.from_numpy(sizes)], pace.threads)
    return pa.Array.from_buffers(HASH, len(paths), [None, pa.py_buffer(b"".join(map(b"".join, found)))])


def place(root: bytes, files: pa.StructArray, folder: bytes, link: str | None, pace: Pace) -> None:
    """Copy or link files, each with its path, size and hash, from one folder to the same paths in a new one."""
    paths = files.field("path")
    for parent in pc.replace_substring_regex(paths, "[^/]*$", "").unique().to_pylist():
        os.makedirs(folder + parent, exist_ok=True)
    real_root = os.path.join(os.path.realpath(root), b"")

    def copy(path: bytes, size: int, hash: bytes) -> None:
        sink = os.open(folder + path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o666)
        try:
            if _read(root + path, size, sink) != hash:
                raise DataError(f"{shown(root, path)} changed while it was being split. Run again once it is complete.")
        finally:
            os.close(sink)

    def hard(path: bytes, size: int, hash: bytes) -> None:
        try:
            os.link(os.path.realpath(root + path) if os.path.islink(root + path) else root + path, folder + path)
        except OSError as error:
            if error.errno not in (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.ENOTSUP):
                raise
            raise DataError(
                f"{shown(root, path)} cannot be linked there ({error.strerror}). Try --link symbolic."
            ) from error

    def symbolic(path: bytes, size: int, hash: bytes) -> None:
        os.symlink(real_root + path, folder + path)

    for done in each_file({None: copy, "hard": hard, "symbolic": symbolic}[link], files.flatten(), pace.threads):
        pace.advance(len(done))
