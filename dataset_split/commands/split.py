"""The one flow: read key columns, plan, describe, write."""

from contextlib import ExitStack
from copy import replace
from functools import cache
from typing import Any

from dataset_split.commands.extend import earlier_id_index
from dataset_split.commands.session import session
from dataset_split.folders.folder import Folder
from dataset_split.formats.catalog import refuse_idle_options
from dataset_split.formats.names import FOLDER_FORMAT
from dataset_split.keys.facts import Facts
from dataset_split.keys.named import hints
from dataset_split.keys.reader import KeyReader
from dataset_split.leaks.glance import glance
from dataset_split.model import Plan
from dataset_split.model.manifest import IDS, INDICES, Manifest, Notice
from dataset_split.options.declarations import Request
from dataset_split.options.registry import STRATEGIES, Traits
from dataset_split.options.validation import check_output
from dataset_split.output import review
from dataset_split.output.delivery import write_folder
from dataset_split.output.describe import describe, save_array, store_indices
from dataset_split.output.id_index import IdIndex, Matched, make_id_index, pinned_keys
from dataset_split.output.placing import bytes_of_files, refuse_misfits, refuse_no_room
from dataset_split.output.stored import StoredSplit
from dataset_split.output.writer import SplitWriter, refuse_many_files
from dataset_split.results.outcome import Outcome
from dataset_split.runtime.parallel import Executor, Progress
from dataset_split.runtime.storage import is_url
from dataset_split.strategies.planner import make_plan
from dataset_split.tables.aligned import AlignedTables
from dataset_split.tables.finding import find_tables
from dataset_split.util import DataError, Notes, UsageError

_TINY_BYTES = 100_000
DIGEST_BYTES = 100_000_000  # of input, up to which the manifest ties each part to its rows


def run_split(data: Any, request: Request, progress: Progress | None = None) -> Outcome:
    """Split `data` as requested. Either the whole output is written, or nothing changes."""
    notes = Notes()
    with session(request, progress) as (executor, stack):
        return split_tables(open_tables(data, request, notes, stack, executor), request, notes, stack, executor)


def open_tables(data: Any, request: Request, notes: Notes, stack: ExitStack, executor: Executor) -> AlignedTables:
    """Find DATA and its companions, and read their tops."""
    tables = find_tables(data, request, notes, stack)
    refuse_idle_options(request, {table.format for table in tables})
    inputs = AlignedTables.of(tables, request, hints(request), executor)
    if request.threads is None and sum(table.size for table in inputs.tables) < _TINY_BYTES:
        executor.threads = 1  # more would only wait for each other
    return inputs


def split_tables(
    inputs: AlignedTables, request: Request, notes: Notes, stack: ExitStack, executor: Executor
) -> Outcome:
    """The rest of run_split, for tables that are open."""
    traits = STRATEGIES[request.strategy].traits_of(request)
    folder = claim(request := with_linked_shards(request, inputs, traits), inputs, traits, stack)
    facts = scan_keys(inputs, request, notes, executor)
    is_random = not (request.time or request.no_shuffle or request.by)
    likely_leaks = executor.meanwhile(lambda: glance(inputs, facts, request, executor) if is_random else [])
    executor.begin("Planning", 0)
    stored_ids = earlier_id_index(request, notes, executor)
    earlier = None if stored_ids is None else Matched.of(stored_ids, facts)
    keys = facts.keys if earlier is None else pinned_keys(earlier, facts, request, notes)
    files = len(inputs.tables) if request.emit == "files" and request.out is not None else 0
    plan = make_plan(request, keys, notes, lambda parts: refuse_many_files(parts * files, request), executor.threads)
    for code, message in likely_leaks():
        notes.warn(code, message)
    return deliver(request, inputs, facts, plan, make_id_index(facts, plan, earlier), folder, executor, notes)


def with_linked_shards(request: Request, inputs: AlignedTables, traits: Traits) -> Request:
    """The request, with the --shards that --link implies for a table. Raises UsageError where that cannot be."""
    if not request.link or any(table.format == FOLDER_FORMAT for table in inputs.tables):
        return request
    if not traits.each_row_once or traits.purged or request.inner or request.buffer:
        raise UsageError(
            "--link is for files, or for a k-fold of a table in which each train part is just the other folds, so "
            "without --inner, --time, --buffer or a --pin to train."
        )
    if request.shuffle_rows or request.stdout:
        raise UsageError(
            "--link writes shards that folds share, so it does not combine with --shuffle-rows or --stdout."
        )
    if is_url(request.out or ""):
        raise UsageError("--link needs an --out on a local disk, since a store has no links.")
    return check_output(replace(request, shards=True), traits)


def claim(request: Request, inputs: AlignedTables, traits: Traits, stack: ExitStack) -> Folder | None:
    """Lock the output folder until `stack` closes. None if nothing is to be written.

    It refuses what cannot be written, as far as that shows before any row is read.
    """
    refuse_misfits(inputs, request, traits.with_replacement and bool(request.out or request.stdout))
    if request.out is None or request.dry_run:
        return None
    folder = Folder(request.out)
    stack.enter_context(folder.claimed())
    if not request.train and not folder.holds_parts() and (sizes := bytes_of_files(inputs, request)):
        is_whole = traits.each_row_once and not (request.test or request.time or request.buffer)
        refuse_no_room(folder, sum(sizes.values()) * (min(request.folds, 2) if is_whole else 1), True)
    return folder


def scan_tables(inputs: AlignedTables, request: Request, notes: Notes, executor: Executor) -> KeyReader:
    """Scan `inputs` for the key columns and fingerprints. Raises DataError if their rows cannot be split."""
    reader = KeyReader(inputs, request, notes, executor)
    size = sum(table.plain_size for table in inputs.tables)
    reader.scan(digest=request.out is not None and size <= DIGEST_BYTES, copies=True)
    if request.empty_rows is None:
        inputs.refuse_misaligned()
    if inputs.rows == 1:
        raise DataError(f"{inputs.tables[0].name} has a single data row, which cannot be split.")
    return reader


def scan_keys(
    inputs: AlignedTables, request: Request, notes: Notes, executor: Executor, stored_manifest: Manifest | None = None
) -> Facts:
    """Read the key columns, and find the copies. With `stored_manifest`, use its bins and decimal marks."""
    reader = scan_tables(inputs, request, notes, executor)
    with notes.as_likely_causes():
        facts = reader.facts(stored_manifest)
    reader.release()
    return facts


def deliver(
    request: Request,
    inputs: AlignedTables,
    facts: Facts,
    plan: Plan,
    id_index: IdIndex | None,
    folder: Folder | None,
    executor: Executor,
    notes: Notes,
    applied: str | None = None,
) -> Outcome:
    """Describe and review a plan, then write it. Anything wrong with the plan is raised before a file is written."""
    plan = replace(plan, is_linked=request.links_shards)
    manifest = describe(request, inputs, facts, plan)
    manifest.applied = applied
    review.review_parts(manifest, plan, facts, notes)
    if not applied:  # apply does not accept --shuffle-rows.
        review.review_order(request, inputs, plan, facts.classes, notes)
    review.review_counts(manifest, notes)
    review.review_unused(manifest, notes)
    review.review_pins(manifest, request, notes)
    if facts.copies is not None:
        manifest.copies = review.review_copies(plan, facts.copies(), bool(request.near_duplicates), notes)
    if applied:
        review.redirect_hints(request, notes)
    if request.strict:
        notes.refuse_warnings(request.allow)
    manifest.warnings = [Notice(*warning) for warning in notes.warnings]
    manifest.remarks = list(notes.remarks)

    sidecars = {}

    def complete() -> None:
        if (layers := store_indices(manifest, plan, request.indices == "inline")) is not None:
            sidecars[INDICES] = layers
        if id_index is not None:
            sidecars[IDS], manifest.ids_file, manifest.ids_hash = id_index, IDS, save_array(id_index, None)
        sources = (source for table in inputs.tables for source in table.sources)
        for entry, source in zip(manifest.inputs, sources, strict=True):
            entry.hash = entry.hash or source.hash()

    if not (folder or request.stdout or request.dry_run):
        stored = StoredSplit(manifest, None, plan)
        return Outcome(stored, "planned", notes.warnings, inputs, allowed=request.allow, complete=cache(complete))
    complete()
    writer = SplitWriter(request, inputs, plan, manifest, sidecars, executor, notes)
    status = "planned"
    if request.stdout:
        writer.to_stdout(request.stdout)
        status = "streamed"
    elif folder:
        status = "written" if write_folder(writer, folder) else "up to date"
    files = writer.files + len(sidecars) + 1
    written = StoredSplit(writer.manifest, folder, plan)
    return Outcome(written, status, notes.warnings, inputs, files, writer.bytes, request.allow)
