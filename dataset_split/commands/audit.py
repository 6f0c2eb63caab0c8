"""audit: leaks between files that anything made."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import replace
from functools import cached_property, partial
from itertools import combinations, pairwise, product
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct

from dataset_split.commands.session import session
from dataset_split.formats.catalog import refuse_idle_options
from dataset_split.formats.names import FOLDER_FORMAT, FRAME_NAME
from dataset_split.keys.classes import Classifier
from dataset_split.keys.column import Column
from dataset_split.keys.duplicates.classifier import DuplicateSearchResult
from dataset_split.keys.duplicates.files import find_duplicate_files
from dataset_split.keys.duplicates.search import DuplicateSearch
from dataset_split.keys.groups import group_codes
from dataset_split.keys.named import hints
from dataset_split.keys.reader import KeyReader
from dataset_split.keys.similar.rows import similar_rows
from dataset_split.keys.times import read_times
from dataset_split.keys.value_digests import digest_duplicate_keys, one_spelling, value_digests
from dataset_split.leaks.entities import find_entities
from dataset_split.leaks.periods import find_periods
from dataset_split.leaks.places import find_places
from dataset_split.leaks.sample import STUDY, take_sample
from dataset_split.leaks.texts import find_texts
from dataset_split.model import Copies
from dataset_split.options.declarations import AUDIT_OPTIONS
from dataset_split.options.spelling import arguments, typed
from dataset_split.options.validation import check_combinations, parse_options
from dataset_split.runtime.parallel import Executor, Progress
from dataset_split.tables.aligned import AlignedTables
from dataset_split.tables.finding import find_tables
from dataset_split.util import DataError, Notes, UsageError, counted, listed, loose, quoted
from dataset_split.util.integers import Ints, components, starts_of, tally
from dataset_split.util.sorting import find, ranked

_EXAMPLES = 3
_SHIFT = 0.05  # in a class's proportion, and three standard errors too


class Finding(Struct):
    """One thing that two files share or differ in, and whether it is a leak."""

    kind: str  # a leak is of "rows", "near-duplicates", "groups" or "time"
    leak: bool
    files: tuple[str, str]
    count: int
    message: str
    examples: list[str]


class Audit(Struct):
    """All that an audit found, and what it checked."""

    leak: bool
    files: list[dict[str, Any]]
    checked: list[str]
    findings: list[Finding]
    remarks: list[str]


def audit_files(files: Sequence[Any], options: Mapping[str, Any], progress: Progress | None = None) -> Audit:
    """Compare each pair of files, given oldest first. Leaks are returned, not raised, and nothing is written."""
    request = check_combinations(parse_options(options, AUDIT_OPTIONS, "audit"), AUDIT_OPTIONS)
    if len(files) < 2:
        raise UsageError("audit compares two or more files, such as: dsplit audit train.csv test.csv")
    with session(request, progress) as (executor, stack):
        notes = Notes()
        tables = [find_tables(file, request, notes, stack) for file in files]
        refuse_idle_options(request, {found[0].format for found in tables})
        opened = [AlignedTables.of(found, request, hints(request), executor) for found in tables]
        readers = [KeyReader(inputs, request, notes, executor) for inputs in opened]
        auditor = _Auditor(readers, executor, notes)
        asked = {"rows": True, "groups": request.group, "time": request.time, "classes": request.label}
        asked["near-duplicates"] = request.near_duplicates
        checks = {name: getattr(auditor, name.replace("-", "_")) for name in asked if asked[name]}
        findings = [finding for check in checks.values() for finding in check()] + list(auditor.undeclared())
    sizes = [{"path": name, "rows": inputs.rows} for name, inputs in zip(auditor.names, opened, strict=True)]
    return Audit(any(finding.leak for finding in findings), sizes, list(checks), findings, notes.remarks)


class _Auditor:
    """Works on all the files' rows, end to end."""

    def __init__(self, readers: list[KeyReader], executor: Executor, notes: Notes) -> None:
        self.readers, self.executor, self.notes, self.request = readers, executor, notes, readers[0].options
        self.names = [reader.inputs.tables[0].name for reader in readers]
        self.names = [f"{name} {n}" if name == FRAME_NAME else name for n, name in enumerate(self.names, 1)]
        self.only_files = all(reader.inputs.tables[0].format == FOLDER_FORMAT for reader in readers)
        tables = [reader.inputs.tables[0] for reader in readers]
        self._search = None
        if not self.request.duplicates_by:
            ignored_columns = self._ignored_columns()
            if not self.only_files:
                label_columns = readers[0].get_label_columns()
                self._search = DuplicateSearch(tables, ignored_columns, label_columns, self.request.na, executor)
        for reader, table in zip(readers, tables, strict=True):
            fingerprint_columns = self._search.get_fingerprint_columns(table) if self._search else ()
            reader.scan(
                digest=False, extra=["path"] if self.only_files else (), fingerprint_columns=fingerprint_columns
            )
        self.starts = starts_of(np.array([reader.inputs.rows for reader in readers]))

    def _ignored_columns(self) -> set[str]:
        """The --id columns, and those that some file lacks."""
        names = [set(map(loose, reader.inputs.columns)) for reader in self.readers]
        for name, columns in zip(self.names, names, strict=True):
            if not columns:
                raise DataError(f"{name} is empty: it has no data rows.")
        ignored = set.union(*names) - set.intersection(*names)
        if ignored == set.union(*names):
            raise DataError("The files have no column in common, so their rows cannot be compared. Check --header.")
        if ignored:
            self.notes.remark(f"Rows are compared without the columns that some files lack: {listed(sorted(ignored))}.")
        return ignored | self.readers[0].id_columns()

    def _stacked(self, columns: Callable[[KeyReader], Sequence[Column]]) -> list[Column]:
        return [Column.stacked(same) for same in zip(*map(columns, self.readers), strict=True)]

    def _spans(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.starts)]

    def _pairs(self) -> Iterator[tuple[tuple[str, str], slice, slice]]:
        spans = self._spans()
        for one, other in combinations(range(len(spans)), 2):
            yield (self.names[one], self.names[other]), spans[one], spans[other]

    def _digest_duplicate_keys(self) -> Ints:
        """Return each row's digest of --duplicates-by. A column is compared by value if its type differs by file."""
        columns_by_file = [reader.columns("duplicates_by") for reader in self.readers]
        has_mixed_types = {
            Column.stacked(same_columns): len({column.values.type for column in same_columns}) > 1
            for same_columns in zip(*columns_by_file, strict=True)
        }
        respell = partial(one_spelling, case=self.request.case)

        def digest_column(column: Column) -> Ints:
            return value_digests(column) if has_mixed_types[column] else column.digests(respell=respell)

        return digest_duplicate_keys(list(has_mixed_types), digest_column)

    @cached_property
    def _repeats(self) -> DuplicateSearchResult:
        has_files = all(reader.inputs.named_files for reader in self.readers)
        sources = [source for reader in self.readers if has_files for source in reader.inputs.named_files]
        duplicate_files = find_duplicate_files(sources)
        if self._search is None:
            return DuplicateSearchResult(duplicate_files, duplicate_files)
        result = self._search.find_duplicates(is_check=True, needs_all_equal_rows=True)
        if result.id_columns and len(result.equal_rows):
            self.notes.remark(f"Rows are compared without their ids: {listed(result.id_columns)}.")
        row_count = int(self.starts[-1])
        return result._replace(
            duplicates=result.duplicates.joined(duplicate_files, row_count),
            equal_rows=result.equal_rows.joined(duplicate_files, row_count),
        )

    def rows(self) -> Iterator[Finding]:
        if by := self.request.duplicates_by:
            yield from self._shared(Copies.of_digests(self._digest_duplicate_keys()), f", by {listed(by)}")
            return
        found = self._repeats
        leaks = list(self._shared(found.equal_rows if found.has_too_few_rows else found.duplicates))
        yield from leaks
        copied = {finding.files: finding.count for finding in leaks}
        for finding in self._shared(found.equal_rows):
            if count := finding.count - copied.get(finding.files, 0):
                first, second = finding.files
                message = f"{second} has {counted(count, 'row')} that equal rows of {first}, as chance explains"
                yield Finding("repeats", False, finding.files, count, message, [] if copied else finding.examples)

    def _pairs_of(self, copies: Copies) -> Iterator[tuple[tuple[str, str], Ints, Ints, tuple[int, int]]]:
        """For two files that share a set: their names, its rows in the later, a twin of each, and the files' starts."""
        for names, *spans in self._pairs():
            one, other = (slice(*np.searchsorted(copies.rows, [span.start, span.stop])) for span in spans)
            places = find(copies.sets[other], copies.sets[one])
            if (hits := places >= 0).any():
                yield names, copies.rows[other][hits], copies.rows[one][places[hits]], (spans[0].start, spans[1].start)

    def _shared(self, copies: Copies, how: str = "") -> Iterator[Finding]:
        """For each pair of files, the rows of the later one that have a copy in the earlier."""
        for names, later, earlier, starts in self._pairs_of(copies):
            pairs = zip(later[:_EXAMPLES] - starts[1] + 1, earlier - starts[0] + 1, strict=False)
            examples = [f"data row {row:,} is data row {twin:,} of {names[0]}" for row, twin in pairs]
            message = f"{names[1]} shares {counted(len(later), 'row')} with {names[0]}{how}"
            yield Finding("rows", True, names, len(later), message, examples)

    def near_duplicates(self) -> Iterator[Finding]:
        own, similarities = zip(*(reader.compared_column() for reader in self.readers), strict=True)
        compared = Column.stacked(own)
        column = None  # the values to quote in examples; embedded images have none
        if self.only_files:
            (column,) = self._stacked(lambda reader: [reader.column("path")])
        elif not any(reader.embedded_images for reader in self.readers):
            (column,) = self._stacked(lambda reader: reader.columns("near_duplicates"))
        for names, later, earlier, starts in self._pairs_of(similar_rows(compared, similarities[0])):
            pairs = list(zip(later[: 5 * _EXAMPLES].tolist(), earlier.tolist(), strict=False))
            if column is not None:  # Pairs that differ say more than equal ones.
                pairs = [pair for _, pair in sorted((column.at(p[0]) == column.at(p[1]), p) for p in pairs)]
            examples = []
            for row, twin in pairs[:_EXAMPLES]:
                subject = f"data row {row - starts[1] + 1:,}"
                match = f"data row {twin - starts[0] + 1:,} of {names[0]}"
                if column is not None:
                    subject += f", {quoted(column.at(row))},"
                    match += f", {quoted(column.at(twin))}"
                examples.append(f"{subject} is like {match}")
            message = f"{names[1]} has {counted(len(later), 'row')} with a near-duplicate in {names[0]}"
            yield Finding(
                "near-duplicates", True, names, len(later), f"{message}, by {quoted(compared.name)}", examples
            )

    def undeclared(self) -> Iterator[Finding]:
        """What `inspect` would find, where it reaches from one file into a later one. It is no proof of a leak."""
        request, first = self.request, self.readers[0]
        label = next((column.name for column in first.columns("label") if column.name in first.inputs.columns), None)
        sample = take_sample([each.inputs.tables for each in self.readers], STUDY, label, request.na, self.executor)
        named, groups = first.named_columns, None
        if request.group:
            groups = components([codes[sample.rows] for _, codes in self._groups])
        found = [*find_entities(sample, named, groups)[:2], *([] if request.time else find_periods(sample, named))]
        equal = (
            sample.row_digests if request.duplicates_by else self._repeats.equal_rows.codes(sample.total)[sample.rows]
        )
        found += [*find_places(sample), *find_texts(sample, ranked(equal)[1].astype(np.int64), named)]
        for each, (names, *spans) in product(found, list(self._pairs())):
            earlier, later = ((sample.rows >= span.start) & (sample.rows < span.stop) for span in spans)
            one, other = each.codes[earlier], each.codes[later]
            reached = other < one.max() if each.kind == "time" else (other >= 0) & np.isin(other, one)
            reached &= ~np.isin(equal[later], equal[earlier])  # equal rows are a finding already
            if count := int(reached.sum()):
                rows = counted(count, "row" if len(sample) == sample.total else "sampled row")
                message = (
                    f"{each.evidence}: in {names[1]}, {rows} ({reached.mean():.0%}) have {each.relative} in {names[0]}"
                )
                advice = f"A split with {typed(arguments(each.options))} prevents that."
                yield Finding(f"likely-{each.kind}", False, names, count, message, [advice])

    @cached_property
    def _groups(self) -> list[tuple[list[Column], Ints]]:
        """For each --group, its columns and each row's code."""
        request = replace(self.request, missing_group=self.request.missing_group or "own")
        keys = zip(*(reader.group_columns() for reader in self.readers), strict=True)
        stacked = ([Column.stacked(same) for same in zip(*key, strict=True)] for key in keys)
        return [(columns, group_codes(columns, request, Notes())) for columns in stacked]

    def groups(self) -> Iterator[Finding]:
        for name, (columns, codes) in zip(self.request.group, self._groups, strict=True):
            for names, one, other in self._pairs():
                rows = np.flatnonzero(np.isin(codes[other], codes[one]))
                if len(rows):
                    firsts = rows[np.sort(np.unique(codes[other][rows], return_index=True)[1])] + other.start
                    examples = ["+".join(column.at(row) for column in columns) for row in firsts[:_EXAMPLES]]
                    message = f"{names[1]} shares {counted(len(firsts), 'value')} of {name!r} with {names[0]}"
                    yield Finding("groups", True, names, len(firsts), message, examples)

    def time(self) -> Iterator[Finding]:
        own = [reader.columns("time")[0] for reader in self.readers]
        # Text is read as one column, which settles day and month for all; typed times need no format.
        textual = [column for column in own if not pa.types.is_temporal(column.values.type)]
        stacked = [Column.stacked(textual)] if textual else []
        read = [read_times([column], self.request.time_format, self.request.decimal) for column in stacked]
        read += [read_times([column], None, None) for column in own if column not in textual]
        if len({times.clock.unit is None for times in read}) > 1:
            raise DataError("The time column holds dates in one file and plain numbers in another. Pass --time-format.")
        coarse = next((times.clock for times in read if times.clock.unit != "ns"), read[0].clock)
        flat = np.concatenate([t.start if t.clock.unit == coarse.unit else t.start // 1000 for t in read])
        order = [*textual, *(column for column in own if column not in textual)]
        pieces = dict(zip(order, np.split(flat, np.cumsum([column.rows for column in order])[:-1]), strict=True))
        instants = np.concatenate([pieces[column] for column in own])
        for names, one, other in self._pairs():
            last = instants[one].max()
            if early := int((instants[other] <= last).sum()):
                end, start = coarse.show(last), coarse.show(instants[other].min())
                example = f"{names[0]} runs to {end}; {names[1]} starts at {start}"
                message = f"{names[1]} has {counted(early, 'row')} no later than the last of {names[0]}"
                yield Finding("time", True, names, early, message, [example])

    def classes(self) -> Iterator[Finding]:
        classes = Classifier(self.request, Notes()).combination(self._stacked(lambda r: r.columns("label")), False)
        for names, one, other in self._pairs():
            if one.start:
                break
            first, second = (tally(classes.codes[rows], len(classes.names)) for rows in (one, other))
            if unseen := [classes.names[code] for code in np.flatnonzero((first == 0) & (second > 0))]:
                message = f"{names[1]} has {counted(len(unseen), 'class')} that {names[0]} lacks"
                yield Finding("unseen-classes", False, names, len(unseen), message, unseen[:10])
            before, after, pooled = (counts / counts.sum() for counts in (first, second, first + second))
            noise = 3 * np.sqrt(pooled * (1 - pooled) * (1 / first.sum() + 1 / second.sum()))
            min_effect = (pooled / 2).clip(max=_SHIFT)
            least = min_effect.clip(min=noise.clip(max=2 * _SHIFT))
            if len(moved := np.flatnonzero(np.abs(after - before) > least)):
                examples = [f"{classes.names[code]}: {before[code]:.1%} to {after[code]:.1%}" for code in moved[:10]]
                message = f"The proportion of {counted(len(moved), 'class')} shifts from {names[0]} to {names[1]}"
                yield Finding("shift", False, names, len(moved), message, examples)
