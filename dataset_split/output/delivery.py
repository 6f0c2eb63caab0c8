"""A split into its folder: the earlier output, the files that go beside the parts, and the commit."""

import os
from contextlib import suppress
from typing import cast

from dataset_split.folders.commit import STAGING
from dataset_split.folders.folder import Folder
from dataset_split.formats.names import FOLDER_FORMAT
from dataset_split.model.manifest import MANIFEST, Manifest, Shard, encode
from dataset_split.options.advice import format_stability_hint
from dataset_split.output.describe import save_array
from dataset_split.output.huggingface import CARD, is_ours, reading_of, render_card
from dataset_split.output.items import links
from dataset_split.output.placing import carry_over, refuse_no_room, stage_link, staged_tree
from dataset_split.output.replacing import changed_files, is_same_run, refuse_loss
from dataset_split.output.writer import Routes, SplitWriter
from dataset_split.runtime.parallel import Pace
from dataset_split.util import DataError, digests, printable, quoted
lazy from dataset_split.formats.files.contents import place
lazy from dataset_split.formats.files.source import FilesSource, FolderSource
lazy from dataset_split.output.trees import litter_to_keep


def write_folder(writer: SplitWriter, folder: Folder) -> bool:
    """Write and commit all files. Returns False, and writes no part, if the folder holds this very split."""
    _enter_digests(writer)
    earlier, threads = folder.earlier(), writer.executor.threads
    same_data = earlier and [i.hash for i in earlier.inputs] == [i.hash for i in writer.manifest.inputs]
    if earlier and same_data and is_same_run(earlier, writer.manifest) and not changed_files(folder, earlier, threads):
        writer.manifest = earlier
        if not folder.store.exists(folder.join(CARD)) and _stage_card(writer, folder)[0]:
            folder.store.move(folder.join(f"{STAGING}/{CARD}"), folder.join(CARD))
        folder.store.touch(folder.join(MANIFEST))
        return False
    routes = _checked_routes(writer, folder, earlier, bool(same_data))
    old_trees, litter = earlier.trees() if earlier else [], []
    if old_trees or writer.trees:
        sources = [cast("FolderSource", t.sources[0]) for t in writer.inputs.tables if t.format == FOLDER_FORMAT]
        roots = [root for each in sources for root in (each.real_folders() if old_trees else [each.file.path])]
        litter = litter_to_keep(folder, earlier, writer.manifest.trees(), roots)
    staged = writer.run(routes)
    _fill_trees(writer, folder, staged)
    _link_shards(writer, folder, staged)
    carry_over(folder, litter, staged)
    for name, array in writer.sidecars.items():
        with folder.stage(name) as stream:
            save_array(array, stream)
    with folder.stage(MANIFEST) as stream:
        stream.writelines(encode(writer.manifest))
    new_card, old_card = _stage_card(writer, folder)
    staged |= {name: name for name in (*writer.sidecars, MANIFEST, *new_card)}
    # The parts can be made again from the input, but the stored ids cannot.
    durable = [*writer.sidecars, MANIFEST] if writer.manifest.ids_file else []
    folder.committer.commit(staged, [*(earlier.files() if earlier else ()), *old_card], durable, old_trees)
    writer.files += len(new_card)
    return True


def _enter_digests(writer: SplitWriter) -> None:
    """Tie each part to the input's rows, so that verify can tell when rows change places."""
    if writer.inputs.has_digests and not any(writer.to.values()):
        for item in writer.items:
            table = writer.inputs.tables[item.table]
            if item.split and item.part and not table.partitions[0] and table.scans[0].digests_as_written:
                rows = writer.inputs.digests[item.table][writer.plan.indices(item.split, item.part)]
                item.output.digest = digests.of_sequence(rows)


def _stage_card(writer: SplitWriter, folder: Folder) -> tuple[list[str], list[str]]:
    """Stage the Hugging Face file, unless someone else's is there. Returns the new names and the obsolete ones."""
    there = folder.store.exists(folder.join(CARD))
    ours = not there
    with suppress(DataError, OSError):  # a folder, or a link that leads elsewhere
        ours = ours or is_ours(folder.read(CARD))
    readings = [{} if writer.request.to else reading_of(table.carrier()) for table in writer.inputs.tables]
    if card := ours and writer.request.emit == "files" and render_card(writer.manifest, readings):
        with folder.stage(CARD) as stream:
            stream.write(card)
    return [CARD] if card else [], [CARD] if there and ours else []


def _link_shards(writer: SplitWriter, folder: Folder, staged: dict[str, str]) -> None:
    shards = {shard.file: (item, shard) for item in writer.written for shard in item.output.shards}
    for item, target, name in links(writer.plan, writer.items, [(item, name) for name, (item, _) in shards.items()]):
        staged[name] = stage_link(folder, str(writer.request.link), staged[target], target, name)
        item.output.shards.append(Shard(name, shards[target][1].rows, shards[target][1].hash))


def _fill_trees(writer: SplitWriter, folder: Folder, staged: dict[str, str]) -> None:
    """Put the files of each tree around its listing, which is all that was written of it so far."""
    items = [item for item in writer.items if item.output.tree]
    writer.executor.begin("Placing files", sum(item.output.rows for item in items))
    pace = Pace(writer.executor.threads, writer.executor.advance)
    for item in items:
        assert item.split and item.part
        source = cast("FilesSource", writer.inputs.tables[item.table].sources[0])
        files = source.files_of(writer.plan.indices(item.split, item.part))
        tree = staged[item.name] = staged_tree(folder, staged.pop(item.output.pieces()[0].file))
        target = os.fsencode(folder.join(f"{STAGING}/{tree}/"))
        place(source.root, files, target, writer.request.link, pace)
        writer.files += len(files) - 1


def _checked_routes(writer: SplitWriter, folder: Folder, earlier: Manifest | None, same_data: bool) -> Routes:
    """The tasks of writing. Raises DataError if the folder lacks room, or holds something that they would harm."""
    request, extend = writer.request, writer.request.extend
    refuse_no_room(folder, writer.bytes, bool(writer.trees))
    if earlier and extend and not Folder(extend).holds_parts():
        raise DataError(
            f"--extend {printable(extend)} holds no split, so the one in {folder.name} would be "
            "replaced by a fresh one. Check the name."
        )
    routes = writer.routes(writer.written, folder.store.real(folder.path) + f"/{STAGING}")
    pairs = [pair for task, items in routes for pair in zip(items, task.outlets, strict=True)]
    linked = [name for *_, name in links(writer.plan, writer.items, [(item, outlet.name) for item, outlet in pairs])]
    names = [*(outlet.name for _, outlet in pairs), *linked, *writer.sidecars, MANIFEST]
    files = (source.file for table in writer.inputs.tables for source in table.sources)
    inputs = {file: entry.hash for file, entry in zip(files, writer.manifest.inputs, strict=True)}
    extends_in_place = bool(extend and folder.is_same(Folder(extend)))
    refuse_loss(folder, earlier, names, inputs, request.force, extends_in_place, writer.executor.threads)
    sharded = [str(item.output.file) for item in writer.items if request.shards]
    for stray in folder.strays(sharded, {*names, *(earlier.files() if earlier else ())}):
        raise DataError(f"{folder.name} holds {quoted(stray)}, which would be read as a shard. Move it away.")
    hashed_alike = earlier and request.hash and earlier.parameters == writer.manifest.parameters
    if earlier and not same_data and not (extend or writer.manifest.applied or hashed_alike):
        # It concerns the folder's past, not this split, so the manifest does not keep it.
        message = f"The data has changed since {folder.name} was made, so test rows may move to train."
        writer.warn("data-changed", f"{message} {format_stability_hint(request)}".rstrip())
    return routes
