"""What an output folder already holds, and whether a run may replace it."""

from collections.abc import Sequence

import msgspec

from dataset_split.folders.folder import Folder
from dataset_split.formats.streams import hash_of
from dataset_split.model.manifest import MANIFEST, Manifest
from dataset_split.runtime.parallel import in_threads
from dataset_split.runtime.storage import File, store_of
from dataset_split.util import DataError, printable
lazy from dataset_split.output.trees import trees_of


def changed_files(folder: Folder, manifest: Manifest, threads: int) -> list[str]:
    """The files of a split that are missing, or are not as they were written."""

    def intact(name: str) -> bool:
        try:
            return hash_of(File.at(folder.inside(name))) == hashes[name]
        except DataError:
            return False

    hashes = manifest.files()
    changed = [
        name for name, passed in zip(hashes, in_threads(intact, list(hashes), threads), strict=True) if not passed
    ]
    if manifest.trees():
        may_link = manifest.parameters.get("link") == "symbolic"
        changed += [name for tree in trees_of(folder, manifest) for name in tree.changed(may_link, threads)]
    return changed


def is_same_run(earlier: Manifest, ours: Manifest) -> bool:
    """Whether an earlier manifest of the same data differs only in what writing adds."""
    bare = msgspec.json.decode(msgspec.json.encode(earlier), type=Manifest)
    for output in bare.outputs():
        output.hash, output.shards = None, []
    bare.dsplit_version, bare.warnings, bare.remarks = ours.dsplit_version, ours.warnings, ours.remarks
    bare.inputs = ours.inputs  # the same bytes, however their paths were spelled
    if bare.parameters == ours.parameters:  # in any order
        bare.parameters = ours.parameters
    # These statistics follow from the data and the parameters, and not every release stores them.
    bare.copies = ours.copies
    bare.decimal_marks = ours.decimal_marks
    bare.duplicate_definition = ours.duplicate_definition
    bare.group_classes = ours.group_classes
    bare.pin_counts = ours.pin_counts
    bare.timeline = ours.timeline
    for stored_split, new_split in zip(bare.splits, ours.splits, strict=False):
        stored_split.value = new_split.value
    for (*_, stored_part), (*_, new_part) in zip(bare.parts(), ours.parts(), strict=False):
        stored_part.group_classes = new_part.group_classes
    return msgspec.json.encode(bare) == msgspec.json.encode(ours, enc_hook=list)


def refuse_loss(
    folder: Folder,
    earlier: Manifest | None,
    names: Sequence[str],
    inputs: dict[File, str],
    force: bool,
    extends: bool,
    thread_count: int,
) -> None:
    """Raise DataError if writing these names would destroy an input, or without `force` any file.

    `inputs` has each input file's hash. A run that `extends` this folder may replace its unedited files.
    """
    hashes = earlier.files() if earlier else {}
    sources = {store_of(file.path).identity(file.path) for file in inputs if file.path}
    if earlier and extends and not force:
        for name in sorted(changed_files(folder, earlier, thread_count)):
            if folder.store.exists(folder.join(name)):
                raise DataError(f"{folder.name}/{name} has changed since it was written. Pass --force to replace it.")
    ours = {MANIFEST, *hashes} if earlier and extends else set()
    trees = tuple(f"{name}/" for name in (earlier.trees() if earlier else ()))
    folder.check([name for name in names if not name.startswith(trees)], sources, lambda name: force or name in ours)
    for path in (file.path for file in inputs if file.path and trees):
        if folder.store.real(path).startswith(tuple(f"{folder.store.real(folder.join(name))}/" for name in trees)):
            raise DataError(
                f"{printable(path)} is an input, in a part that this run would replace. Choose another --out."
            )
    piped = {hash for file, hash in inputs.items() if file.stamp is None}  # it has no name to compare
    for name in (
        name for name in hashes if hashes[name] in piped or folder.store.identity(folder.join(name)) in sources
    ):
        raise DataError(
            f"{folder.name}/{name} is an input, and a part of the split that this run would replace, with its "
            "test set. Choose another --out."
        )
