"""Parts that are trees of files: making one, and comparing one with its listing."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.folders.folder import Folder
from dataset_split.formats.files import contents
from dataset_split.formats.files.source import ListingSource
from dataset_split.formats.files.walking import is_litter, shown
from dataset_split.formats.streams import hash_of
from dataset_split.model.manifest import LISTING, Manifest
from dataset_split.options.declarations import ReadOptions
from dataset_split.runtime.parallel import Pace
from dataset_split.runtime.storage import File
from dataset_split.util import DataError, arrow, quoted


def _present(root: bytes, folder: bytes = b"") -> Iterator[tuple[bytes, bool]]:
    """All but the folders below a folder, each with whether it is a link. No link is followed."""
    with os.scandir(root + folder) as found:
        entries = [(folder + each.name, each.is_dir(follow_symlinks=False), each.is_symlink()) for each in found]
    for path, is_folder, is_link in entries:
        yield from _present(root, path + b"/") if is_folder else [(path, is_link)]


class Tree(NamedTuple):
    """A tree as it is on disk, beside its listing. Only paths that are on disk are ever opened."""

    name: str
    root: bytes
    listed: pa.StructArray | None  # None if the listing is lost or has changed
    present: pa.Array  # without the listing
    links: pa.Array

    @classmethod
    def at(cls, folder: Folder, name: str, hash: str | None) -> Tree:
        """The tree of this name, whose listing should have this hash."""
        path, listed = folder.inside(f"{name}/{LISTING}"), None
        if os.path.isfile(path) and hash_of(file := File.at(path)) == hash:
            listed = ListingSource(file, None, ReadOptions(), ()).files_of()
        root = os.fsencode(folder.join(name)) + b"/"
        found = [each for each in (_present(root) if os.path.isdir(root) else ()) if each[0] != LISTING.encode()]
        links = [path for path, is_link in found if is_link]
        return cls(name, root, listed, arrow.binaries([path for path, _ in found]), arrow.binaries(links))

    def changed(self, may_link: bool, threads: int) -> list[str]:
        """The listed files that are missing, or are not as they were written."""
        if self.listed is None:
            return []
        paths, sizes, hashes = self.listed.flatten()
        is_there = arrow.to_numpy(pc.is_in(paths, value_set=self.present)).copy()
        is_there &= may_link | ~arrow.to_numpy(pc.is_in(paths, value_set=self.links))
        is_there[is_there] = [
            os.path.isfile(self.root + path) for path in paths.filter(arrow.from_numpy(is_there)).to_pylist()
        ]
        there = arrow.from_numpy(is_there)
        found = contents.hashes_of(self.root, paths.filter(there), arrow.to_numpy(sizes)[is_there], Pace(threads))
        is_there[is_there] = arrow.to_numpy(pc.equal(found, hashes.filter(there)))
        return [f"{self.name}/{shown(path)}" for path in paths.filter(arrow.from_numpy(~is_there)).to_pylist()]

    def others(self) -> tuple[list[bytes], list[bytes]]:
        """The files that dsplit did not put here: those that a loader would take for rows, and the litter."""
        ours = arrow.binaries([]) if self.listed is None else self.listed.field("path")
        others = self.present.filter(pc.invert(pc.is_in(self.present, value_set=ours))).to_pylist()
        litter = {path for path in others if any(map(is_litter, path.split(b"/")))}
        return [path for path in others if path not in litter], sorted(litter)


def trees_of(folder: Folder, manifest: Manifest) -> Iterator[Tree]:
    """The trees of a split, one at a time."""
    return (Tree.at(folder, str(output.file), output.hash) for output in manifest.outputs() if output.tree)


def litter_to_keep(folder: Folder, earlier: Manifest | None, new: Iterable[str], roots: Sequence[str]) -> list[str]:
    """The hidden files in the trees that a run replaces. Raises DataError if it would remove any others.

    `new` are the trees that it writes, and `roots` the folders that it reads.
    """
    kept, old = [], tuple(f"{name}/" for name in (earlier.trees() if earlier else ()))
    roots = [f"{folder.store.real(root)}/" for root in roots]
    for name in {*old, *(f"{name}/" for name in new)}:
        tree_path = folder.store.real(folder.join(name)) + "/"
        if any(root.startswith(tree_path) for root in roots):
            raise DataError(f"{folder.name}/{name} holds the input, and is never replaced. Choose another --out.")
    for tree in trees_of(folder, earlier) if earlier else ():
        strays, litter = tree.others()
        kept += [f"{tree.name}/{os.fsdecode(path)}" for path in litter]
        for stray in strays:
            raise _in_the_way(folder, f"{tree.name}/{shown(stray)}")
    ours = earlier.files() if earlier else {}
    for name in (name for name in new if folder.store.is_folder(folder.join(name)) and f"{name}/" not in old):
        for path, _ in _present(os.fsencode(folder.join(name)) + b"/"):
            if not (inner := f"{name}/{shown(path)}").startswith(old) and inner not in ours:
                raise _in_the_way(folder, inner)
    return kept


def _in_the_way(folder: Folder, name: str) -> DataError:
    return DataError(
        f"{folder.name} holds {quoted(name, 200)}, which dsplit did not write and never deletes, and which would be "
        "taken for data. Move it away, or choose another --out."
    )
