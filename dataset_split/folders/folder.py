"""The output folder: what it holds, who may write to it, and what may be replaced."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from dataset_split.folders.commit import JOURNAL, STAGING, Committer, uninterrupted
from dataset_split.model.manifest import IDS, MANIFEST, Manifest, decode
from dataset_split.runtime.storage import is_url, plain_path, store_of
from dataset_split.util import DataError, add_filename_to_errors, printable, quoted

_DEPTH = 4  # of the deepest file of a split: repeat, fold, inner fold, and a part's folder of shards


class Folder:
    """An output folder, local or in a store. No method follows a name out of it."""

    def __init__(self, path: str) -> None:
        self.path, self.name = plain_path(path), printable(path)
        self.store = store_of(self.path)
        self.committer = Committer(self.store, self.path, self._holds)  # to use within claimed()

    def is_same(self, other: Folder) -> bool:
        """Whether both name one folder, however their paths are spelled."""
        return self.store.identity(self.path) == other.store.identity(other.path)

    def join(self, name: str) -> str:
        """The path of a name in this folder. Use inside() for a name that comes from a manifest."""
        return posixpath.join(self.path, name)

    def _holds(self, name: str) -> bool:
        """Whether the name itself, link or not, stands inside this folder."""
        pieces = name.split("/")
        odd = any(mark in name for mark in ("\0", "\\", "::")) or os.path.splitdrive(name)[0]
        if odd or {"", ".", ".."}.intersection(pieces):
            return False
        return self._contains(self.join("/".join(pieces[:-1])))

    def _contains(self, path: str) -> bool:
        return f"{self.store.real(path)}/".startswith(self.store.real(self.path).rstrip("/") + "/")

    def inside(self, name: str) -> str:
        """The path of a file that a manifest lists. A manifest is input, so it may not lead elsewhere."""
        if not self._holds(name) or not self._contains(self.join(name)):
            raise DataError(
                f"{self.name}/{MANIFEST} lists {quoted(name)}, a path that leaves the folder. It was not followed."
            )
        return self.join(name)

    def read(self, name: str) -> bytes:
        """The bytes of a file in this folder."""
        with self.store.open(self.inside(name)) as stream:
            return stream.read()

    def manifest(self) -> Manifest:
        """The folder's manifest. Raises DataError if it is missing or damaged."""
        if not self.store.status(self.join(MANIFEST)):
            raise DataError(f"{self.name} holds no {MANIFEST}, so it is not a finished dsplit output.")
        return decode(self.read(MANIFEST), f"{self.name}/{MANIFEST}")

    def earlier(self) -> Manifest | None:
        """The manifest here, if there is one of ours."""
        if self.store.status(self.join(MANIFEST)):
            with suppress(DataError):
                return self.manifest()
        return None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder against other runs, with whatever a dead one left undone and cleared."""
        if self.store.status(self.path):
            raise DataError(f"{self.name} is a file, not a folder. Choose another --out.")
        with self.store.locked(self.path):
            self.committer.settle()
            try:
                yield
            finally:
                with uninterrupted():
                    self.committer.settle()

    def settle(self) -> None:
        """Before reading: wait for a commit that is under way, and undo one whose run has died."""
        if not self.store.status(self.join(JOURNAL)):
            return
        if not is_url(self.path):  # a store has no locks, so there the run may still be alive
            with suppress(OSError), self.claimed():
                return
        raise DataError(
            f"A run is replacing the files in {self.name}, or was stopped while it did. Once it has ended, run that "
            "command again, with the right to write there: it first brings the earlier files back."
        )

    @contextmanager
    def stage(self, name: str) -> Iterator[IO[bytes]]:
        """Open a new file that waits for the commit under this name."""
        with add_filename_to_errors(self.join(name)), self.store.create(self.join(f"{STAGING}/{name}")) as stream:
            yield stream

    def check(self, names: Iterable[str], inputs: set[object], replaceable: Callable[[str], bool]) -> None:
        """Refuse to write these names if that would destroy anything that it should not."""
        for name in names if self.store.exists(self.path) else ():
            path = self.join(name)
            if self.store.identity(path) in inputs:
                raise DataError(f"{printable(path)} is an input, and is never overwritten. Choose another --out.")
            parents = [self.join(name[:end]) for end, character in enumerate(name) if character == "/"]
            if self.store.is_folder(path) or any(map(self.store.status, parents)) or not self._holds(name):
                raise DataError(
                    f"{printable(path)} cannot be written: a folder, file or link is in its way. Choose another --out."
                )
            if not replaceable(name) and self.store.exists(path):
                raise DataError(
                    f"{self.name} already holds {name}. Pass --force to replace it, or choose another --out."
                )

    def strays(self, folders: Iterable[str], known: set[str]) -> Iterator[str]:
        """Files of someone else's in folders of shards, where a reader would take them for rows."""
        for name in folders:
            top = self.store.real(self.join(name))
            for path in self.store.files_in(top) if self._holds(f"{name}/_") and self.store.is_folder(top) else ():
                inner = name + path[len(top) :]
                if inner not in known and not posixpath.basename(inner).startswith((".", "_")):
                    yield inner

    def holds_parts(self) -> bool:
        """Whether a split stood here, whatever has become of its manifest."""
        return any(self.store.exists(self.join(name)) for name in (MANIFEST, IDS))


def settle_around(paths: Iterable[str]) -> None:
    """Settle any output folder that these local inputs lie in, so that none is read half replaced."""
    starts = {os.path.abspath(path) for path in paths if not is_url(path)}
    for _ in range(_DEPTH + 2):
        for path in starts:
            Folder(path).settle()
        starts = set(map(os.path.dirname, starts))
