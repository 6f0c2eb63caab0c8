"""verify: hold a split's files to its manifest, and both to the promises of its strategy."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from copy import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from dataset_split.commands import checks
from dataset_split.commands.session import session
from dataset_split.formats.files.walking import shown
from dataset_split.formats.names import FRAME_NAME
from dataset_split.formats.text.target import TextTarget
from dataset_split.formats.typed.arrays import describe_npy_header
from dataset_split.formats.typed.columnar import digest_stored_rows
from dataset_split.keys.column import Column
from dataset_split.keys.facts import Facts
from dataset_split.keys.named import hints
from dataset_split.keys.reader import KeyReader
from dataset_split.model import Copies, Keys, Part, Plan, Split, manifest as stored, path_of
from dataset_split.options.declarations import KeyOptions
from dataset_split.options.validation import parse_options
from dataset_split.output.column import split_columns
from dataset_split.output.part_stats import describe_parts, shares
from dataset_split.output.placing import conversions
from dataset_split.output.replacing import changed_files
from dataset_split.output.review import separated_copies
from dataset_split.output.routing import Route
from dataset_split.output.stored import StoredSplit
from dataset_split.output.trees import trees_of
from dataset_split.results.parts import open_outputs
from dataset_split.runtime.parallel import Executor, Progress, in_threads
from dataset_split.tables.aligned import AlignedTables
from dataset_split.tables.finding import find_tables, in_stored_order
from dataset_split.util import BrokenSplitError, DataError, Notes, UsageError, __version__, counted, digests
from dataset_split.util.integers import Ints, narrow

_MOST_PROBLEMS = 20


def verify_split(
    saved: StoredSplit, data: Any, options: Mapping[str, Any], notes: Notes, progress: Progress | None = None
) -> list[str]:
    """Re-read a split's files and return the names of the checks made. Raises BrokenSplitError if any fails.

    Duplicates that the writing release could not recognize are a warning in `notes`, and do not count as checked.
    """
    companions = parse_options(options, ("with_",), "verify").with_
    if len(companions) != (len(saved.request.with_) if data is not None else 0):
        raise UsageError("--with goes beside --data, once for each companion that the split was made with.")
    with session(saved.request, progress) as (executor, stack):
        check = _Check(saved, executor, notes)
        _require(check.hashes())
        _require(check.indices())
        if data is not None:
            request = replace(saved.request, with_=companions, out=saved.folder.path if saved.folder else None)
            tables = find_tables(data, request, Notes(), stack)
            wanted = [entry.hash for entry in saved.manifest.inputs][: -check.has_key_arrays or None]
            tables, hashes = in_stored_order(tables, wanted)
            if [hash for table in hashes for hash in table] != wanted:
                _require([f"{tables[0].label} is not the input that this split was made from: its hash differs."])
            with _name_release_on_error(saved.manifest):
                _require(check.source(AlignedTables.of(tables, request, hints(request), executor)))
        with _name_release_on_error(saved.manifest):
            _require(check.contents())
    manifest, request = saved.manifest, saved.request
    has_rows = check.has_rows or (data is not None and not check.has_key_arrays)
    checked = {
        "hashes": bool(manifest.files()),
        "row counts": True,
        "disjoint rows": True,
        "class proportions": has_rows and bool(manifest.classes or manifest.labels or manifest.columns),
        "groups": has_rows
        and bool(request.group or request.group_duplicates or request.duplicates_by or request.block),
        "copies": check.saw_copies and not check.has_unrecorded_duplicates,
        "near-duplicates": has_rows and bool(request.near_duplicates) and not check.has_unrecorded_duplicates,
        "buffer": has_rows and bool(request.buffer),
        "time order": has_rows and bool(request.time),
        "hashed keys": has_rows and bool(request.hash),
        "pins": has_rows and bool(request.pin) and (data is not None or not request.to),
        "the input": data is not None,
    }
    return [name for name, done in checked.items() if done]


def _require(problems: Iterable[str]) -> None:
    if found := list(islice(problems, _MOST_PROBLEMS)):
        raise BrokenSplitError(found)


@contextmanager
def _name_release_on_error(manifest: stored.Manifest) -> Iterator[None]:
    """Add the release that wrote `manifest`, unless it is this one, to a DataError about the rows of intact files."""
    try:
        yield
    except DataError as error:
        release = manifest.read_as or manifest.dsplit_version
        if release == __version__:
            raise
        problems = error.problems if isinstance(error, BrokenSplitError) else [str(error)]
        hint = (
            f"dsplit {release} wrote this split, and its files are unchanged. If the changelog lists the input "
            "as one that it misread, run `dsplit apply` on it to write the same rows with corrected values."
        )
        raise BrokenSplitError([*problems, hint]) from error


def _counts(each: stored.Shares, by_name: bool) -> Sized:
    present = {name: (share.count, share.proportion) for name, share in each.items() if share.count}
    return present if by_name else sorted(present.values())


class _Check:
    def __init__(self, saved: StoredSplit, executor: Executor, notes: Notes) -> None:
        self.notes = notes
        self.has_unrecorded_duplicates = False
        self.saved, self.manifest, self.executor = saved, saved.manifest, executor
        self.files = {path_of(s.name, n): part.file or path_of(s.name, n) for s, n, part in self.manifest.parts()}
        # For each table, the digest of every input row, as the first file to hold it has it.
        self.seen: dict[int, Ints] = {}
        self.input_headers: dict[int, str | None] = {}  # By table index.
        self.origin = "another file has at the same index"
        self.saw_copies = False
        self.saw_keys = False  # in the input. Parts that hold its very rows have its keys, so theirs need no reading.
        # Keys that were given as arrays are not in the input, so only the parts can show them.
        self.has_key_arrays = any(entry.companion and entry.path == FRAME_NAME for entry in self.manifest.inputs)
        self.has_rows = bool(self.manifest.outputs()) and saved.request.emit != "lists"

    def hashes(self) -> Iterator[str]:
        folder = self.saved.folder
        assert folder

        for name in changed_files(folder, self.manifest, self.executor.threads):
            is_there = folder.store.exists(folder.join(name))
            yield f"{name} has changed: its hash is not the manifest's." if is_there else f"{name} is missing."
        sharded = [str(output.file) for output in self.manifest.outputs() if output.shards]
        for name in folder.strays(sharded, set(self.manifest.files())):
            yield f"{name} is not in the manifest, but would be read as a shard."
        for tree in trees_of(folder, self.manifest):
            for stray in tree.others()[0] if tree.listed is not None else ():
                yield f"{tree.name}/{shown(stray)} is not in the manifest, but would be read as data."

    def indices(self) -> Iterator[str]:
        plan, manifest = self.saved.plan, self.manifest
        yield from checks.disjoint_rows(plan, complete=not manifest.applied)
        described = list(describe_parts(plan, Facts(Keys(manifest.rows))))
        gap = None if manifest.applied or self.saved.request.within else self.saved.request.gap
        trains = {entry.name: entry.parts["train"].rows for entry in described if "train" in entry.parts}
        for entry, found, split in zip(manifest.splits, described, plan.splits, strict=True):
            for name, part in entry.parts.items():
                file, rows = self.files[path_of(entry.name, name)], found.parts[name].rows
                if part.rows != rows:
                    yield f"{file}: the manifest counts {part.rows:,} rows, but its indices are {rows:,} rows."
                elif part.indices is not None and not np.array_equal(
                    part.indices, plan.indices(split, split.parts[name])
                ):
                    yield f"{file}: its indices are repeated or out of order."
            yield from checks.row_gap(entry, manifest.rows, gap)
            # The loaded plan has no scope, so describe_parts gives the rows in use as a negative number.
            scope = trains.get(split.parent or "", None if manifest.applied else manifest.rows)
            if scope is not None and entry.unused != scope + found.unused:
                yield (
                    f"{entry.name}: {scope + found.unused:,} rows are in no part, but the manifest counts "
                    f"{entry.unused:,}."
                )

    @property
    def _wants_copies(self) -> bool:
        """Copies are sought once, in the first files that hold every row."""
        return self.manifest.copies is not None and not self.saw_copies

    def _copies(self, facts: Facts, positions: Ints | None = None) -> Iterator[str]:
        """`positions` are those in the input of the rows that `facts` describes, unless they are in order."""
        if facts.copies is None or (stated := self.manifest.copies) is None or self.saw_copies:
            return
        copies, self.saw_copies = facts.copies(), facts.keys.count == self.manifest.rows
        if positions is not None:
            order = np.argsort(positions[copies.rows])
            copies = Copies(positions[copies.rows][order], copies.sets[order])
        if (separated := separated_copies(self.saved.plan, copies)) > stated.separated:
            held = counted(separated, "held-out row")
            what = "a copy or a near-duplicate" if self.saved.request.near_duplicates else "a copy"
            message = f"Train has {what} of {held}, but the manifest counts {stated.separated:,}."
            if self.manifest.duplicate_definition >= stored.DUPLICATE_DEFINITION:
                yield message
                return
            self.has_unrecorded_duplicates = True
            self.notes.warn(
                "duplicates",
                f"{message} dsplit {self.manifest.dsplit_version} missed them; a new split keeps them together.",
            )

    def source(self, inputs: AlignedTables) -> Iterator[str]:
        """The input itself: its keys, and its rows as they would be written."""
        manifest, request = self.manifest, self.saved.request
        reader = KeyReader(inputs, KeyOptions() if self.has_key_arrays else request, Notes(), self.executor)
        reader.scan(digest=False, copies=self._wants_copies and not self.has_key_arrays)
        yield from () if self.has_key_arrays else self._whole(reader, exact=True)
        self.saw_keys = not (self.has_key_arrays or request.to)  # a conversion can make two keys one
        inputs.release_keys()
        del reader
        columns = split_columns(self.saved.plan, request)
        for number, (table, to) in enumerate(conversions(inputs, request).items() if manifest.outputs() else ()):
            task = Route(inputs.tables[table].read_rows(to, request.na, self.executor), [], None, columns)
            self.seen[number] = self._as_written(task)
            self.input_headers[number] = describe_npy_header(task.targets[-1])
        self.origin = "the input has at their indices"

    def _as_written(self, task: Route) -> Ints:
        target = task.targets[-1]

        def digest(batch: Any) -> Ints:
            rows = task.render(batch)
            return (
                digests.of_bytes(target.bodies(rows.column(0)))
                if isinstance(target, TextTarget)
                else digest_stored_rows(rows, target)
            )

        return np.concatenate(in_threads(digest, task.table_rows.batches(), self.executor.threads))

    def _whole(self, reader: KeyReader, exact: bool) -> Iterator[str]:
        """For rows that are the whole input, in order."""
        manifest = self.manifest
        if reader.inputs.rows != manifest.rows:
            yield f"{reader.inputs.tables[0].name} has {reader.inputs.rows:,} rows, not {manifest.rows:,}."
            return
        facts = reader.facts(manifest, checking=True)
        if exact and _counts(shares(facts.classes, rows=manifest.rows), exact) != _counts(manifest.classes, exact):
            yield f"{reader.inputs.tables[0].name}: its class proportions are not the manifest's."
        yield from self._against(self.saved.plan, facts, manifest.splits, exact)
        yield from self._copies(facts)
        if exact and self._other_ids(facts, slice(None), slice(manifest.rows)):
            yield f"{reader.inputs.tables[0].name} holds ids other than those that were stored."

    def _other_ids(self, facts: Facts, rows: slice, indices: Ints | slice) -> bool:
        """Whether the ids of these rows differ from those that are stored at these indices."""
        if not (self.saved.request.id and self.manifest.ids_file) or facts.ids is None:
            return False
        return bool((self.saved.id_index["id"][indices] != facts.ids[rows]).any())

    def _against(
        self, plan: Plan, facts: Facts, entries: Sequence[stored.Split], exact: bool, all_rows: bool = True
    ) -> Iterator[str]:
        """Unless `exact`, the rows were converted, which may respell keys."""
        keys = facts.keys if exact else replace(facts.keys, hashes=None)
        yield from checks.kept_promises(plan, keys, self.saved.request, self.files, all_rows)
        yield from checks.kept_pins(plan, facts.keys if exact else Keys(0), self.files)
        if exact:
            yield from checks.check_exact_parts(plan, keys, self.saved.request, self.manifest.pin_counts, self.files)
        yield from checks.kept_buffer(plan, keys, self.saved.request, self.files, self.executor.threads)
        for entry, found in zip(entries, describe_parts(plan, facts), strict=True):
            for name, actual in found.parts.items():
                part, file = entry.parts[name], self.files[path_of(entry.name, name)]
                tallies = ([p.classes, p.labels, *p.columns.values()] for p in (part, actual))
                stated, real = ([counts for each in tally if (counts := _counts(each, exact))] for tally in tallies)
                merged = not exact and sum(map(len, real)) < sum(map(len, stated))  # as 1 and 1.0 do
                if stated != real and not merged:
                    yield f"{file}: its class counts or proportions are not the manifest's."
                if exact and part.time != actual.time:
                    yield f"{file}: its first or last time is not the manifest's."

    @cached_property
    def _compares_rows(self) -> bool:
        """Whether a row's digest has anything to be held to: a stored one, the input's, or that of a second file."""
        split, *others = self.saved.plan.splits
        stands_twice = others or split.disjoint != split.parts or split.train.drawn
        is_stored = any(output.digest for output in self.manifest.outputs())
        return bool(stands_twice or is_stored or self.seen or self.saved.request.group_duplicates)

    def _read(
        self,
        outputs: Sequence[Sequence[stored.Output]],
        positions: Ints,
        extra: Sequence[str] = (),
        *,
        with_keys: bool = True,
        every_row: bool = True,
    ) -> KeyReader:
        inputs = open_outputs(self.saved, outputs, self.executor, positions=positions)
        request: KeyOptions = replace(self.saved.request, time_format=self.manifest.time_format)
        request = replace(request, near_duplicates=None) if self.saw_copies else request
        if not with_keys:
            request = KeyOptions(group_duplicates=False)
        reader = KeyReader(inputs, request, Notes(), self.executor)
        reader.scan(digest=self._compares_rows, whole=False, extra=extra, copies=every_row and self._wants_copies)
        return reader

    def contents(self) -> Iterator[str]:
        if self.manifest.data:
            yield from self._split_column()
        for entry, split in zip(self.manifest.splits, self.saved.plan.splits, strict=True):
            names = [name for name, part in entry.parts.items() if part.file]
            disjoint = [name for name in names if name in split.disjoint]
            for together in filter(None, (disjoint, *([name] for name in names if name not in disjoint))):
                yield from self._parts(entry, split, together)

    def _split_column(self) -> Iterator[str]:
        request, data = self.saved.request, self.manifest.data
        columns = split_columns(self.saved.plan, request)
        names = [column.name for column in columns]
        if width := self.manifest.tables[0].width:  # without a header, they are the last columns
            names = [str(number) for number in range(width - len(names) + 1, width + 1)]
        reader = self._read([data], np.arange(self.manifest.rows), names)
        _require(self._row_counts(reader.inputs, [data]))
        for name, column in zip(names, columns, strict=True):
            expected = Column(column.name, [column.chunk()], (), 1).digests()
            if (wrong := expected != reader.column(name).digests()).any():
                yield f"{data[0].file}: column {column.name!r} differs from the indices in {int(wrong.sum()):,} rows."
        yield from self._whole(reader, exact=not request.to)
        for number, output in enumerate(data if self._compares_rows else ()):
            yield from self._same_rows(number, output, reader.inputs.digests[number], np.arange(self.manifest.rows))

    def _row_counts(self, inputs: AlignedTables, outputs: Sequence[Sequence[stored.Output]]) -> Iterator[str]:
        for number, table in enumerate(inputs.tables):
            expected_header = self.input_headers.get(number)
            if expected_header and (header := describe_npy_header(table.carrier())) != expected_header:
                yield f"{outputs[0][number].file} has {header}, but the input has {expected_header}."
            counts = iter(table.counts)
            for output in (entry[number] for entry in outputs):
                if (rows := sum(islice(counts, len(output.pieces())))) != output.rows:
                    yield f"{output.file} has {rows:,} rows, but the manifest counts {output.rows:,}."

    def _parts(self, entry: stored.Split, split: Split, names: list[str]) -> Iterator[str]:
        parts, request = [entry.parts[name] for name in names], self.saved.request
        outputs = [part.outputs() for part in parts]
        every_row = sum(part.rows for part in parts) == self.manifest.rows and not split.parts[names[0]].drawn
        positions = [narrow(self.saved.plan.indices(split, split.parts[name])) for name in names]
        with_keys = self.has_rows and not self.saw_keys  # a list has only the path of a row
        reader = self._read(outputs, np.concatenate(positions), with_keys=with_keys, every_row=every_row)
        if problems := list(self._row_counts(reader.inputs, outputs)):
            yield from problems
            return
        facts = Facts(Keys(reader.inputs.rows))
        if with_keys:
            codes = np.repeat(np.arange(1, len(parts) + 1, dtype=np.uint8), [part.rows for part in parts])
            local = Split(entry.name, {name: Part.of((n, n + 1)) for n, name in enumerate(names, 1)}, len(codes))
            facts = reader.facts(self.manifest, checking=True)
            plan = Plan([codes], [local], traits=self.saved.traits)
            yield from self._against(plan, facts, [entry], not request.to, all_rows=False)
        if every_row or (request.near_duplicates and not split.parts[names[0]].drawn):
            yield from self._copies(facts, np.concatenate(positions))
        start = 0
        for part, indices in zip(parts, positions, strict=True):
            rows = slice(start, start + part.rows)
            start += part.rows
            for number, found in enumerate(reader.inputs.digests if self._compares_rows else ()):
                yield from self._same_rows(number, part.outputs()[number], found[rows], indices)
            if not request.to and self._other_ids(facts, rows, indices):
                yield f"{part.file} holds ids other than those that were put in it."

    def _same_rows(self, table: int, output: stored.Output, found: Ints, indices: Ints) -> Iterator[str]:
        if table not in self.seen:
            self.seen[table] = np.zeros(self.manifest.rows, np.uint64)
        known = self.seen[table][indices]
        if output.digest and output.digest != digests.of_sequence(found):
            yield f"{output.file} does not hold the input rows that its indices name: rows were moved or edited."
        elif (differ := (known != 0) & (known != found)).any():
            yield (
                f"{output.file}: {int(differ.sum()):,} rows differ from what {self.origin}, first its row "
                f"{differ.argmax() + 1:,}."
            )
        else:
            self.seen[table][indices] = found
