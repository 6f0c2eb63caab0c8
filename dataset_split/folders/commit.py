"""Replacing a folder's files all at once, or not at all.

New files wait in a staging folder. A commit writes a journal there, moves every old file aside (the
manifest first), marks that it has done so, and moves every new file in (the manifest last). So old and
new files never stand side by side. A commit that fails, or whose process dies, is undone from the
journal: at once, or by the next command that uses the folder.
"""

import posixpath
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import msgspec
from msgspec import Struct

from dataset_split.model.manifest import LISTING, MANIFEST
from dataset_split.runtime.storage import Disk

STAGING = ".dsplit-staging"
JOURNAL = f"{STAGING}/journal.json"
STAGED_TREE = "tree-"  # how the staged name of a folder starts
_OLD_ARE_ASIDE = f"{STAGING}/old-are-aside"
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Journal(msgspec.Struct):
    old: list[str]
    new: list[str]
    trees: list[str] = []  # those of the new that are folders


class Committer(Struct, frozen=True):
    """Commits to one folder. `holds` says whether a name stays inside it, for a journal is input too."""

    store: Disk
    folder: str
    holds: Callable[[str], bool]

    def _path(self, name: str) -> str:
        return posixpath.join(self.folder, name)

    def _aside(self, number: int) -> str:
        return self._path(f"{STAGING}/old-{number}")

    def commit(
        self, staged: dict[str, str], obsolete: list[str], durable: list[str], trees: Sequence[str] = ()
    ) -> None:
        """Give the files in `staged` (final name: staged name) their places, and remove the obsolete.

        `trees` are whole folders that are obsolete too. A staged folder is moved as a whole.
        The `durable` ones among them reach the disk before any old file is given up. If this raises,
        settle() brings the earlier files back.
        """
        store, new = self.store, sorted(staged, key=lambda name: name == MANIFEST)
        old = [name for name in dict.fromkeys([MANIFEST, *obsolete, *new]) if self._is_file(name)]
        old = [name for name in old if not name.startswith(tuple(f"{tree}/" for tree in trees))]
        old += [name for name in trees if self.holds(name) and store.is_folder(self._path(name))]
        folders = [name for name in new if staged[name].startswith(STAGED_TREE)]
        with store.create(draft := self._path(f"{JOURNAL}.tmp")) as stream:
            stream.write(msgspec.json.encode(_Journal(old, new, folders)))
        store.sync([*(self._path(f"{STAGING}/{staged[name]}") for name in durable), draft] if durable else [])
        with uninterrupted():
            store.move(draft, self._path(JOURNAL))
            store.sync([self._path(STAGING)] if durable else [])
            for number, name in enumerate(old):
                store.move(self._path(name), self._aside(number))
            store.create(self._path(_OLD_ARE_ASIDE)).close()
            for name in new:
                store.move(self._path(f"{STAGING}/{staged[name]}"), self._path(name))
            store.sync([self.folder] if durable else [])

    def _is_file(self, name: str) -> bool:
        path = self._path(name)
        return self.holds(name) and self.store.exists(path) and not self.store.is_folder(path)

    def settle(self) -> None:
        """Undo a commit that did not finish, and clear the staging folder. It is safe to stop and repeat this."""
        store = self.store
        if self._is_file(JOURNAL):
            with store.open(self._path(JOURNAL)) as stream, suppress(msgspec.MsgspecError):
                journal = msgspec.json.decode(stream.read(), type=_Journal)
                if not (self._is_file(_OLD_ARE_ASIDE) and self._is_file(MANIFEST)):
                    self._undo(journal)
                self._prune([*journal.old, *journal.new])
            store.remove(self._path(JOURNAL))
        store.remove_tree(self._path(STAGING))

    def _undo(self, journal: _Journal) -> None:
        store = self.store
        if self._is_file(_OLD_ARE_ASIDE):
            for name in filter(self._is_file, journal.new):
                store.remove(self._path(name))
            for name in filter(self.holds, journal.trees):
                if store.exists(self._path(f"{name}/{LISTING}")):
                    store.move(self._path(name), self._path(f"{STAGING}/undone/{journal.trees.index(name)}"))
            store.remove(self._path(_OLD_ARE_ASIDE))
        for number, name in reversed(list(enumerate(journal.old))):
            if self.holds(name) and store.exists(self._aside(number)):
                store.move(self._aside(number), self._path(name))

    def _prune(self, names: list[str]) -> None:
        """Remove the folders of these files, where they are empty."""
        folders = {name[:end] for name in filter(self.holds, names) for end, mark in enumerate(name) if mark == "/"}
        for folder in sorted(folders, reverse=True):
            self.store.prune(self._path(folder))


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C, a polite kill and a closed terminal back until the block is done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handlers = {number: signal.signal(number, lambda n, _: caught.append(n)) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for pending in caught[:1]:
            signal.raise_signal(pending)
