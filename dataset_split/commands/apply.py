"""apply: give other data a stored split, by position, by id, or through a related key."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import replace
from functools import cache
from typing import Any

from dataset_split.commands.checks import scope_of
from dataset_split.commands.follow import followed_layers
from dataset_split.commands.session import session
from dataset_split.commands.split import claim, deliver, scan_keys, with_linked_shards
from dataset_split.formats.catalog import refuse_idle_options
from dataset_split.formats.names import Name
from dataset_split.keys.facts import Facts
from dataset_split.keys.named import hints
from dataset_split.model import Plan, unpadded
from dataset_split.options.advice import format_extend_hint
from dataset_split.options.declarations import APPLY_OPTIONS, Request, section
from dataset_split.options.validation import check_output, parse_options
from dataset_split.output.id_index import Matched, check_unambiguous_ids, make_id_index
from dataset_split.output.stored import StoredSplit
from dataset_split.results.outcome import Outcome
from dataset_split.runtime.parallel import Progress
from dataset_split.runtime.storage import store_of
from dataset_split.tables.aligned import AlignedTables
from dataset_split.tables.finding import FoundTable, find_tables, in_stored_order, paths_of
from dataset_split.util import DataError, Notes, SplitError, UsageError, at_row, counted, listed, loose
from dataset_split.util.integers import Bools, Ints

# What describes the plan itself, and so holds for any table that is given it.
_SHAPE = (
    "test",
    "valid",
    "train",
    "part",
    "size",
    "refit",
    "folds",
    "repeats",
    "inner",
    "p",
    "seed",
    "test_seed",
    "shuffle_rows",
)
_NOT_INHERITED = ("emit", "column", "indices", "with_", "extend", "files", "files_root")


def apply_split(
    source: StoredSplit,
    data: Any,
    options: Mapping[str, Any],
    by_position: bool,
    only: Sequence[str],
    progress: Progress | None = None,
) -> Outcome:
    """Give `data` the stored split.

    Each row gets the part of the stored row that it matches; an unmatched row is an error.
    """
    asked, manifest, notes = parse_options(options, APPLY_OPTIONS, "apply"), source.manifest, Notes()
    by_id = bool(asked.id or asked.id_row or asked.on)
    if by_position and by_id:
        raise UsageError("--by-position does not combine with --id or --on: rows are matched one way or the other.")
    if asked.unknown and not by_id:
        raise UsageError("--unknown has no effect without --on or --id.")
    with session(asked, progress) as (executor, stack):
        tables, hashes = _find_input_tables(source, data, asked, by_position, notes, stack)
        same_rows = not asked.on and hashes[0] == _get_main_input_hashes(source)
        same_input = same_rows and [hash for table in hashes for hash in table] == [
            entry.hash for entry in manifest.inputs
        ]
        if not (same_rows or by_id or by_position):
            raise DataError(
                "The data is not the input that this split was made from. Match rows with --id or --on or, "
                "if they stand in the same order, with --by-position."
            )
        request = _request(source, asked, same_rows, same_input)
        if same_rows and source.request.files and not asked.files:
            notes.remark(f"Only the table is written. For its files too, pass --files {source.request.files}.")
        refuse_idle_options(asked, {table.format for table in tables})
        inputs = AlignedTables.of(tables, request, hints(request), executor)
        if (request := with_linked_shards(request, inputs, source.traits)).links_shards and only:
            raise UsageError("--link needs all the folds, so it does not combine with --only.")
        folder = claim(request, inputs, source.traits, stack)
        if folder and source.folder and folder.is_same(source.folder) and (only or not same_input):
            raise UsageError("--out is the stored split itself, which this would replace. Choose another folder.")
        facts = scan_keys(inputs, request, notes, executor, manifest if same_input else None)
        plan = source.plan
        if by_id and not same_rows:
            layers, unknown = (
                followed_layers(source, facts, asked.on, executor) if asked.on else _by_id(source, facts, asked, notes)
            )
            _settle_unknown(unknown, source, asked, notes)
            plan = replace(plan, layers=layers, splits=[split._replace(asked=None) for split in plan.splits])
        elif inputs.rows != manifest.rows:
            raise DataError(
                f"The data has {counted(inputs.rows, 'row')} and the split {manifest.rows:,}, so positions do "
                "not match. Use --id, without --by-position."
            )
        elif not by_id:
            _refuse_other_file_order(inputs.tables[0].counts, source)
        id_index = source.id_index if same_rows and manifest.ids_file and not by_id else None
        applied, plan = "id" if by_id and not same_rows else "position", _chosen(plan, only)
        id_index = make_id_index(facts, plan, None) if asked.on else id_index
        return deliver(request, inputs, facts, plan, id_index, folder, executor, notes, applied)


def _get_main_input_hashes(source: StoredSplit) -> list[str]:
    return [entry.hash for entry in source.manifest.inputs if not entry.companion]


def _find_input_tables(
    source: StoredSplit, data: Any, request: Request, by_position: bool, notes: Notes, stack: ExitStack
) -> tuple[list[FoundTable], list[list[str]]]:
    """Return the tables of `data` and the hashes of their files.

    The input of `source` itself is read in the stored --format, whatever its file extension implies.
    """
    stored_format = source.request.format
    request = replace(request, multilabel=source.request.multilabel)

    def find_with_format(format_name: str | None, diagnostics: Notes) -> tuple[list[FoundTable], list[list[str]]]:
        options = replace(request, format=format_name)
        tables = find_tables(data, options, diagnostics, stack, stored_format, in_order=by_position)
        if by_position:
            tables[0] = _paired_by_name(tables[0], source, diagnostics)
        return in_stored_order(tables, [entry.hash for entry in source.manifest.inputs])

    # A pipe can be read only once. It has no extension, so it gets the stored format in any case.
    paths = paths_of(data) or ["-"]
    if stored_format and not (request.format or request.on) and all(map(_can_read_twice, paths)):
        with suppress(SplitError):  # Other data need not be readable in the stored format.
            tables, hashes = find_with_format(stored_format, Notes())
            if hashes[0] == _get_main_input_hashes(source):
                return tables, hashes
    return find_with_format(request.format, notes)


def _can_read_twice(path: str) -> bool:
    return path != "-" and store_of(path).can_seek(path)


def _paired_by_name(table: FoundTable, source: StoredSplit, notes: Notes) -> FoundTable:
    """Positions count through the split's files in the order that it read them. Files of the same names follow it."""
    paths = [entry.path for entry in source.manifest.inputs if not entry.companion]
    stored, names = [Name.of(path).stem for path in paths], [Name.of(each.file.name).stem for each in table.files]
    if sorted(stored) == sorted(names) and len(set(names)) == len(names):
        by_name = dict(zip(names, table.files, strict=True))
        return table._replace(files=[by_name[name] for name in stored])
    if len(paths) > 1:
        notes.remark(f"Positions count through the split's files in this order: {listed(paths, 12)}.")
    return table


def _refuse_other_file_order(counts: list[int], source: StoredSplit) -> None:
    stored = [entry for entry in source.manifest.inputs if not entry.companion]
    wanted = [entry.rows for entry in stored]
    if counts != wanted and sorted(counts) == sorted(wanted):
        raise DataError(
            "The files' row counts show that they are in another order than the split's. "
            f"Name them in the order of {listed([entry.path for entry in stored], 12)}."
        )


def _request(source: StoredSplit, asked: Request, same_rows: bool, same_input: bool) -> Request:
    """The same input is read, reported and written as it was; other data takes only the plan's shape."""
    stored = source.request
    kept = (*_SHAPE, *section("Input")) if same_rows else _SHAPE
    inherited = stored.given if same_input else stored.given.intersection(kept)
    values = {name: getattr(stored, name) for name in inherited.difference(_NOT_INHERITED)}
    if not stored.links_shards:  # the files that were linked may not be at hand
        values.pop("link", None)
    values |= {name: getattr(asked, name) for name in asked.given}
    if asked.on:  # its values are groups, which `verify` holds apart and the next table can follow
        values |= {"group": ("+".join(asked.on),), "missing_group": "own", "case": "keep"}
    values["given"] = frozenset(values)
    return check_output(Request(strategy=stored.strategy, extra=stored.extra, **values), source.traits)


def _by_id(source: StoredSplit, facts: Facts, asked: Request, notes: Notes) -> tuple[list[Ints], Bools]:
    """Each layer's code for every row, and which rows the split does not know."""
    known, made_with = source.id_index[: source.manifest.rows], source.request.id
    if made_with and list(map(loose, made_with)) != list(map(loose, asked.id)):
        raise DataError(
            f"The split was made with --id {listed(made_with)}, and other ids may equal those by chance. "
            "If a column holds the split's ids under another name, pass it as --on."
        )
    _, rows, gone = Matched.of(known, facts)
    check_unambiguous_ids(known, rows)
    if lacking := int(gone.sum()):
        notes.remark(f"The data lacks {lacking:,} of the split's {counted(len(known), 'row')}.")
    return [codes[rows] * (rows >= 0) for codes in source.plan.layers], rows < 0


def _settle_unknown(unknown: Bools, source: StoredSplit, asked: Request, notes: Notes) -> None:
    if not unknown.any():
        return
    count = f"{int(unknown.sum()):,} of {counted(len(unknown), 'row')} have {'keys' if asked.on else 'ids'}"
    if not asked.unknown:
        raise DataError(
            f"{count} that the split does not know, first {at_row(int(unknown.argmax()))}. Check "
            f"{'--on' if asked.on else '--id'}, or leave them out with --unknown unused. "
            f"{format_extend_hint(source.request)}".rstrip()
        )
    notes.remark(f"{count} that the split does not know, and are unused.")


def _chosen(plan: Plan, only: Sequence[str]) -> Plan:
    """The splits that were asked for, each knowing how many rows it was made from."""
    by_name = {unpadded(split.name): split for split in plan.splits}
    wanted = {unpadded(name) for name in only}
    if unknown := sorted(wanted - by_name.keys()):
        raise DataError(
            f"--only {unknown[0]!r} is not a split here. Choose from {listed([s.name for s in plan.splits])}."
        )

    @cache
    def scope(parent: str | None) -> int:
        return int(scope_of(plan, by_name.get(unpadded(parent or ""))).sum())

    splits = [
        split._replace(scope=scope(split.parent)) for name, split in by_name.items() if name in wanted or not only
    ]
    layers = {layer: number for number, layer in enumerate(dict.fromkeys(split.layer for split in splits))}
    return replace(
        plan, layers=[plan.layers[n] for n in layers], splits=[s._replace(layer=layers[s.layer]) for s in splits]
    )
