"""Where files live: the local disk, or any fsspec URL."""

import glob
import io
import os
import posixpath
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import IO, Any

import pyarrow as pa
from msgspec import Struct
lazy from filelock import FileLock

from dataset_split.util import DataError, add_filename_to_errors, optional, printable, without_secrets

_LOCK = ".dsplit-lock"
Status = tuple[int, object]  # a file's size, and something that changes when the file does

# What a store fetches beyond the bytes that are asked for, as options of fsspec. Each request takes a long time.
# None has cache_options: some stores, such as FTP, ignore the type and would then refuse them.
Fetch = Mapping[str, Any]
IN_ORDER: Fetch = frozendict({"cache_type": "readahead", "block_size": 8 << 20})
TOP: Fetch = frozendict({"cache_type": "readahead", "block_size": 1 << 18})  # for a look at the first bytes
NEARBY: Fetch = frozendict({"cache_type": "blockcache", "block_size": 2 << 20})  # it keeps the last 32 blocks
EXACT: Fetch = frozendict({"cache_type": "none"})
ONCE: Fetch = frozendict({"block_size": 0})  # from start to end, which a web server can give without ranges


def is_url(path: str) -> bool:
    """Whether a path starts with a scheme such as s3://."""
    return bool(re.match(r"[a-z][a-z0-9+]+://", path))


def plain_path(path: str) -> str:
    """A URL as it is, but a file:// URL or a local path as a path spelled with /, which every system accepts."""
    path = re.sub(r"^(file|local)://(localhost(?=/))?(/(?=[A-Za-z]:/))?", "", path)
    return path if is_url(path) else path.replace(os.sep, "/")


def get_common_directory(paths: Sequence[str]) -> str:
    """Return the longest prefix of all `paths` that ends with "/", or "" if there is none.

    Unlike `os.path.commonpath`, this accepts URLs and a mix of absolute and relative paths, and does not normalize.
    """
    prefix = ""
    for components in zip(*(path.split("/")[:-1] for path in paths), strict=False):
        if len(set(components)) > 1:
            break
        prefix += f"{components[0]}/"
    return prefix


class Disk:
    """The local file system. The paths that it returns are spelled with /, on any system."""

    def open(self, path: str, fetch: Fetch = IN_ORDER) -> IO[bytes]:
        """Open a file to read. `fetch` matters only in a store."""
        return open(path, "rb")

    def create(self, path: str) -> IO[bytes]:
        """Open a new or emptied file to write, making its folders."""
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return open(path, "wb")

    def status(self, path: str) -> Status | None:
        """A regular file's size and stamp; None for anything else."""
        with suppress(FileNotFoundError, NotADirectoryError):
            found = os.stat(path)
            return (found.st_size, (found.st_mtime_ns, found.st_ino)) if stat.S_ISREG(found.st_mode) else None
        return None

    def exists(self, path: str) -> bool:
        """Whether anything has this name, even a broken link."""
        return os.path.lexists(path)

    def is_folder(self, path: str) -> bool:
        """Whether the path is a folder, or a link to one."""
        return os.path.isdir(path)

    def real(self, path: str) -> str:
        """The absolute path, with links resolved."""
        return plain_path(os.path.realpath(path))

    def identity(self, path: str) -> object:
        """Equal for all the ways to name one file or folder: through links, mounts or another letter case."""
        with suppress(OSError):
            found = os.stat(path)
            return (found.st_dev, found.st_ino) if found.st_ino else self.real(path)
        return self.real(path)

    def can_seek(self, path: str) -> bool:
        """Whether the file can be read twice, and from its middle."""
        return not os.path.exists(path) or os.path.isfile(path) or os.path.isdir(path)

    def sync(self, paths: Iterable[str]) -> None:
        """Wait until these files, or the names in these folders, would survive a power cut."""
        for path in paths:
            is_folder = os.path.isdir(path)
            with suppress(OSError) if is_folder else nullcontext(), ExitStack() as stack:  # Windows cannot for a folder
                handle = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
                stack.callback(os.close, handle)
                os.fsync(handle)

    def files_in(self, folder: str) -> list[str]:
        """Every file below a folder, through links too."""
        walk = os.walk(folder, onerror=_raise, followlinks=True)
        return [plain_path(os.path.join(root, name)) for root, _, names in walk for name in names]

    def glob(self, pattern: str) -> list[str]:
        """The paths that match a pattern, in which ** crosses folders."""
        return list(map(plain_path, glob.glob(pattern, recursive=True)))

    def move(self, source: str, target: str) -> None:
        """Move a file, replacing any at the target and making its folders."""
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(source, target)

    def remove(self, path: str) -> None:
        """Remove a file, if it is there."""
        with suppress(FileNotFoundError):
            os.unlink(path)

    def remove_tree(self, path: str) -> None:
        """Remove a folder and all in it. A link is removed, not followed."""
        if os.path.islink(path):
            os.unlink(path)
        shutil.rmtree(path, ignore_errors=True)

    def prune(self, folder: str) -> None:
        """Remove a folder if it is empty."""
        with suppress(OSError):
            os.rmdir(folder)

    def touch(self, path: str) -> None:
        """Set a file's time to now."""
        os.utime(path)

    def free_bytes(self, path: str) -> int | None:
        """The free space where this path is or would be; None if that is not known."""
        path = os.path.abspath(path)
        while not os.path.exists(path):
            path = os.path.dirname(path)
        return shutil.disk_usage(path).free

    @contextmanager
    def locked(self, folder: str) -> Iterator[None]:
        """Make the folder, and wait until no other run holds it. The lock dies with its process."""
        made, parent = [], os.path.abspath(folder)
        while not os.path.lexists(parent):
            made.append(parent)
            parent = os.path.dirname(parent)
        path = os.path.join(folder, _LOCK)
        with ExitStack() as stack:
            for each in reversed(made):
                stack.callback(self.prune, each)
            while True:
                with suppress(FileNotFoundError):  # the run that held it failed, and took the empty folder away
                    os.makedirs(folder, exist_ok=True)
                    stack.enter_context(FileLock(path))
                    break
            try:
                yield
            finally:
                with suppress(OSError):  # a run that waits on the removed file notices, and makes a new one
                    os.unlink(path)


def _raise(error: OSError) -> None:
    raise error


class Bucket(Disk):
    """An fsspec file system. It has no locks, so the manifest, written last, marks completion."""

    def __init__(self, url: str) -> None:
        fsspec = optional("fsspec", "remote", "A URL")
        protocol, options = url.split("://")[0], dict[str, Any]()
        if protocol in ("s3", "s3a"):
            optional("s3fs", "remote", "An s3:// URL")
            options = {"config_kwargs": {"connect_timeout": 5, "retries": {"total_max_attempts": 4}}}
        with self._errors(url):
            self._fs, path = fsspec.core.url_to_fs(url, use_listings_cache=False, **options)
        self._prefix = url[: url.rfind(path)] if path and path in url else f"{protocol}://"

    @contextmanager
    def _errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each backend has errors of its own
            raise DataError(
                without_secrets(f"{path} could not be reached ({type(error).__name__}: {error}).")
                + " Check the address and the credentials in the environment."
            ) from error

    def _call(self, method: str, path: str, *args: Any, missing: Any = ..., **options: Any) -> Any:
        with self._errors(path):
            try:
                return getattr(self._fs, method)(path, *args, **options)
            except FileNotFoundError:
                if missing is ...:
                    raise
                return missing

    def open(self, path: str, fetch: Fetch = IN_ORDER) -> IO[bytes]:
        stream: IO[bytes] = self._call("open", path, "rb", **fetch)
        return stream

    def create(self, path: str) -> IO[bytes]:
        if not path.startswith("s3"):
            self._call("makedirs", path.rsplit("/", 1)[0], exist_ok=True)
        stream: IO[bytes] = self._call("open", path, "wb", block_size=8 << 20)
        return stream

    def status(self, path: str) -> Status | None:
        info = self._call("info", path, missing=None)
        if not info or info["type"] != "file":
            return None
        return info["size"], str(info.get("ETag") or info.get("etag") or info.get("mtime"))

    def exists(self, path: str) -> bool:
        return self._call("info", path, missing=None) is not None

    def is_folder(self, path: str) -> bool:
        return bool(self._call("info", path, missing={}).get("type") == "directory")

    def real(self, path: str) -> str:
        return path.rstrip("/")

    def identity(self, path: str) -> object:
        return type(self._fs), posixpath.normpath(self._fs._strip_protocol(path))

    def can_seek(self, path: str) -> bool:
        if not path.startswith("http") or not (status := self.status(path)):
            return True
        with suppress(ValueError, TypeError), self.open(path) as stream:  # as the server lacks ranges or a length
            stream.seek(status[0] - 1)
            return bool(stream.read(1))
        return False

    def sync(self, paths: Iterable[str]) -> None:
        pass

    def files_in(self, folder: str) -> list[str]:
        return [self._prefix + path for path in self._call("find", folder) if not path.endswith("/")]

    def glob(self, pattern: str) -> list[str]:
        return [self._prefix + path for path in self._call("glob", pattern)]

    def move(self, source: str, target: str) -> None:
        if not target.startswith("s3"):
            self._call("makedirs", target.rsplit("/", 1)[0], exist_ok=True)
        self._call("cp_file", source, target)
        self.remove(source)

    def remove(self, path: str) -> None:
        self._call("rm_file", path, missing=None)

    def remove_tree(self, path: str) -> None:
        # One by one, since fsspec's `rm` would take brackets in the name as a glob.
        for file in self._call("find", path, missing=[]):
            self.remove(self._prefix + file)
        with suppress(Exception):  # only some stores have folders
            self._fs.rmdir(path) if "s3" not in self._fs.protocol else None

    def prune(self, folder: str) -> None:
        pass

    def touch(self, path: str) -> None:
        pass

    def free_bytes(self, path: str) -> int | None:
        return None

    def locked(self, folder: str) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()


def store_of(path: str) -> Disk:
    """The disk or the store that holds a path."""
    return Bucket(path) if is_url(path) else Disk()


class File(Struct, frozen=True):
    """An input file, with its size and stamp as they were when it was found."""

    name: str  # as typed, for messages and the manifest
    path: str
    size: int
    stamp: object | None  # None where it cannot change
    content: bytes | None = None

    @classmethod
    def at(cls, path: str) -> File:
        """The file at this path. Raises DataError if there is none."""
        status = store_of(path).status(path)
        if status is None:
            raise DataError(f"There is no file {printable(path)}.")
        return cls(printable(path), path if is_url(path) else os.path.abspath(path), *status)

    def open(self, fetch: Fetch = IN_ORDER) -> IO[bytes]:
        """Open it to read."""
        return store_of(self.path).open(self.path, fetch) if self.content is None else io.BytesIO(self.content)

    def open_arrow(self, fetch: Fetch = IN_ORDER) -> Any:
        """Open it for Arrow, which reads a local file of its own without Python's lock."""
        return self.open(fetch) if is_url(self.path) else pa.OSFile(os.fsencode(self.path))

    def changed(self) -> DataError:
        """The error for a file that changed during the run."""
        return DataError(f"{self.name} changed while it was being split. Run again once it is complete.")

    def check_unchanged(self) -> None:
        """Raise that error if the file's size or stamp has changed."""
        if self.stamp is not None and store_of(self.path).status(self.path) != (self.size, self.stamp):
            raise self.changed()


def spooled(path: str, stack: ExitStack) -> File:
    """A copy of standard input, a pipe or a download, which must be read twice."""
    copy = os.path.join(stack.enter_context(tempfile.TemporaryDirectory(prefix="dsplit-")), "input")
    with (
        nullcontext(sys.stdin.buffer) if path == "-" else store_of(path).open(path, ONCE) as stream,
        add_filename_to_errors(copy),
        open(copy, "wb") as out,
    ):
        shutil.copyfileobj(stream, out, 1 << 20)
    return File(printable(path), copy, os.path.getsize(copy), None)
