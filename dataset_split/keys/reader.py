"""Reading the key columns, and everything that they say about the rows."""

import os
from collections.abc import Callable, Sequence
from copy import replace
from functools import cache, cached_property, partial

import pyarrow as pa

from dataset_split.formats.fingerprints import FingerprintColumn
from dataset_split.formats.names import CONTENT, FOLDER_FORMAT
from dataset_split.keys.classes import Classifier
from dataset_split.keys.column import Column, folded, variants, without_point_zero
from dataset_split.keys.duplicates.files import find_duplicate_files
from dataset_split.keys.duplicates.search import DuplicateSearch
from dataset_split.keys.facts import Facts
from dataset_split.keys.groups import Tie, group_codes, group_tie, review_chain
from dataset_split.keys.multilabel import read_labels
from dataset_split.keys.named import COLUMN_OPTIONS, NamedColumns
from dataset_split.keys.pins import read_pins
from dataset_split.keys.places import block_tie, read_places
from dataset_split.keys.times import read_times
from dataset_split.keys.value_digests import digest_duplicate_keys, one_spelling
from dataset_split.model import Classes, Copies, Keys
from dataset_split.model.manifest import Manifest
from dataset_split.options.declarations import KeyOptions
from dataset_split.runtime.parallel import Executor
from dataset_split.tables.aligned import AlignedTables, Place
from dataset_split.tables.finding import KEYS
from dataset_split.util import DataError, Notes, arrow, at_row, counted, digests, listed, loose, quoted
from dataset_split.util.integers import Ints, components
from dataset_split.util.sorting import find, repeated
lazy from dataset_split.keys.similar.images import SIMILARITY, hash_embedded_images, image_vectors
lazy from dataset_split.keys.similar.media import has_embedded_media, reject_media_paths
lazy from dataset_split.keys.similar.rows import refuse_one_chain, similar_rows


class KeyReader(NamedColumns):
    """Reads the columns that the options name, and turns them into keys. Call scan(), then facts()."""

    def __init__(self, inputs: AlignedTables, options: KeyOptions, notes: Notes, executor: Executor) -> None:
        super().__init__(inputs, options, notes, executor)
        self._searches: dict[int, DuplicateSearch] = {}  # by table index
        self._seeks_copies = False
        self.named_columns: list[str] = []  # once scanned: those that the options name, as the files spell them

    def scan(
        self,
        digest: bool,
        whole: bool = True,
        extra: Sequence[str] = (),
        copies: bool = False,
        fingerprint_columns: Sequence[FingerprintColumn] = (),
    ) -> None:
        """Read the key columns and the `extra` ones. With `copies`, facts() looks for duplicates in each table.

        `fingerprint_columns` are those of the main table, for a caller that runs its own search.
        """
        names = self._get_key_names()
        sources = [self._derived[name][0] if name in self._derived else name for name in names]
        places = [place for name in sources for place in self.inputs.require(name)]
        options, self.named_columns = self.options, [name for _, name in places]
        places += [place for name in extra for place in self.inputs.require(name)]
        self._seeks_copies = copies and options.group_duplicates is not False
        fingerprint_columns_by_table = {0: fingerprint_columns}
        for index, (table, label) in enumerate(zip(self.inputs.tables, self.inputs.labels, strict=True)):
            if self._seeks_copies and table.format != FOLDER_FORMAT and not (index and label == KEYS):
                ignored_columns = self.id_columns(index) | set(map(loose, extra))
                label_columns = self.get_label_columns(index)
                search = DuplicateSearch([table], ignored_columns, label_columns, options.na, self.executor)
                self._searches[index] = search
                fingerprint_columns_by_table[index] = search.get_fingerprint_columns(table)
        digest = digest or options.id_row or bool(options.group_duplicates and options.id)
        self.inputs.scan(places, digest, fingerprint_columns_by_table, self.executor, self.notes, whole)

    def _get_key_names(self) -> list[str]:
        """Return the name of every column that an option refers to."""
        # Embedded images are too large to keep, so compared_column() reads them in a separate pass.
        options = [option for option in COLUMN_OPTIONS if option != "near_duplicates" or not self.embedded_images]
        names = [name for option in options for name in self._names(option)]
        return names + [pin.column for pin in self.options.pin]

    def ids(self) -> Ints | None:
        """A digest of each row's id; None without --id or --id-row."""
        if self.options.id_row:
            return self.inputs.row_digests
        # pandas writes 4 as 4.0 once its column has held a NaN; it is the same id.
        found = [column.digests(respell=without_point_zero) for column in self._complete("id")]
        return digests.combined(found) if found else None

    def facts(self, stored_manifest: Manifest | None = None, checking: bool = False) -> Facts:
        """Return the keys of every row.

        With `stored_manifest`, its bins and decimal marks are used instead of inferred ones. `checking` means that the
        keys only verify a split, so conditions that would prevent a new split are not errors.
        """
        options = self.options
        key_columns = [self.column(name) for name in self._get_key_names()]
        edges = None
        if stored_manifest is not None:
            edges = {name: bins.edges for name, bins in stored_manifest.bins.items()}
            for column in key_columns:
                column.decimal_mark = stored_manifest.decimal_marks.get(column.name)
                column.rejects_ambiguous_numbers = False
        # The search mostly sorts, on one core. The classes and the plan are made meanwhile.
        search = self.executor.meanwhile(partial(self.find_duplicates, checking)) if self._seeks_copies else Copies.none
        facts = self._classes(Classifier(options, self.notes, edges))
        facts.ids, facts.ties, alike = self.ids(), self._ties(), self._alike()
        keys, rows = facts.keys, self.inputs.rows
        if distance := options.block or options.buffer:
            places = read_places(self.columns("coords"), bool(distance.unit), options.decimal)
            facts.ties += [block_tie(places, options.block.length)] if options.block else []
            keys = replace(keys, places=places, group_noun="block" if options.block and not options.group else "group")
        similar = self._similar(checking) if options.near_duplicates else Copies.none()
        # A draw keeps copies together, but these rules keep only groups together.
        if options.given & {"time", "no_shuffle", "by", "within"}:
            alike = alike.joined(similar, rows)
        if options.group_duplicates:
            alike = alike.joined(search(), rows)
        if self._seeks_copies or alike or options.near_duplicates:
            facts.copies = cache(lambda: alike.joined(similar, rows).joined(search(), rows))
        tied = [tie.codes() for tie in (*facts.ties, *self._repeated_ids(facts.ids))]
        # An earlier split may have separated rows that are only alike, and it must stand.
        tied += [alike.codes(rows)] if alike and not (checking or options.extend) else []
        if ties := [codes for codes in tied if codes is not None]:
            keys = replace(keys, groups=components(ties), group_names=self._group_names)
        if len(options.group) > 1 and keys.groups is not None and not checking:
            review_chain(facts.ties[: len(options.group)], keys.groups, options.group, self.notes)
        if options.pin:
            keys = replace(keys, pinned=read_pins([self.column(pin.column) for pin in options.pin], options, checking))
        facts.links = self._links
        keys = replace(keys, copies=facts.copies or Copies.none)
        if options.time:
            columns = [self.column(name) for name in (options.time, options.time_end) if name]
            times = read_times(columns, options.time_format, options.decimal, bool(options.cutoff))
            keys, facts.time_format = replace(keys, times=times), times.clock.format
        if options.within:
            keys = replace(keys, within=components([group_codes(self.columns("within"), options, self.notes)]))
        if options.hash:
            keys = replace(keys, hashes=self._hashes())
        if options.by:
            keys = replace(keys, by=Classifier(replace(options, case="fold"), self.notes).labels(*self._complete("by")))
        facts.keys = keys
        facts.decimal_marks = {column.name: column.decimal_mark for column in key_columns if column.decimal_mark}
        return facts

    def release(self) -> None:
        """Free the key cells, apart from those that the facts may still ask for: the names of groups, and links."""
        kept = {name for option in ("group", "duplicates_by", "on") for name in self._names(option)}
        self._columns = {name: self.column(name) for name in kept}
        self.inputs.release_keys()
        pa.default_memory_pool().release_unused()

    def find_duplicates(self, checking: bool = False) -> Copies:
        """Return the rows that are duplicates in any one of the scanned tables. It can be called once."""
        duplicates = find_duplicate_files(self.inputs.named_files)
        includes_coincidences = bool(self.options.group_duplicates)
        for index, search in self._searches.items():
            # Coincidences in a companion, such as equal labels, do not make rows identical.
            needs_all_equal_rows = includes_coincidences and index == 0
            result = search.find_duplicates(checking, needs_all_equal_rows)
            duplicates = duplicates.joined(
                result.equal_rows if needs_all_equal_rows else result.duplicates, self.inputs.rows
            )
        return duplicates

    def _hashes(self) -> Ints:
        (column,), case = self._complete("hash"), self.options.case
        column.warn_of_na_words(column.text, self.notes)
        # A tool that saves 7 as 7.0 must not move the row.
        respell = {"keep": None, "fold": folded, None: without_point_zero}[case]
        if case is None and (example := self._case_variants(column)):
            raise DataError(
                f"Column {quoted(column.name)} has keys such as {example}, which --hash would place apart. "
                "Pass --case fold if they are one key, or --case keep if they are two."
            )
        return column.digests(self.options.seed, respell)

    @staticmethod
    def _case_variants(column: Column) -> str | None:
        """Two keys that differ only in case, if there are any."""
        plain = column.respelled(without_point_zero)
        return None if column.respelled(folded).equals(plain) else variants(arrow.encoded(plain)[0])[2]

    def _classes(self, classifier: Classifier) -> Facts:
        named: dict[str, Classes] = {}
        class_options = ("stratify", "test_stratify", "balance", "label")
        classifier.select_binned_columns([column for option in class_options for column in self.columns(option)])

        def classes(columns: Sequence[Column], decisive: bool = True) -> Classes | None:
            name = "+".join(column.name for column in columns)
            if columns and name not in named:
                named[name] = classifier.combination(columns, decisive)
            return named.get(name) if columns else None

        strata, test_strata = classes(self.columns("stratify")), classes(self.columns("test_stratify"))
        balanced = [classes([column]) for column in self.columns("balance")]
        label = classes(self.columns("label"), decisive=False)
        tags = self.columns("multilabel")
        labels = read_labels(tags, classifier, self.inputs.counts_boxes(tags[0].name)) if tags else None
        if self.options.bins and not classifier.edges:
            raise DataError(f"--bins needs a column of numbers, and {listed(list(named))} holds text. Drop --bins.")
        keys = Keys(self.inputs.rows, strata, test_strata, tuple(filter(None, [*balanced, labels])))
        main = strata or label or test_strata
        others = {name: each for name, each in named.items() if each is not main}
        stored = (
            self.column(n).name for n in (*self._names("stratify"), *self._names("label")) if n not in self._derived
        )
        facts = Facts(keys, main, others, labels, classifier.edges)
        return replace(facts, named_columns=self.named_columns, label_column=next(stored, None))

    def _ties(self) -> list[Tie]:
        ties = [group_tie(columns, self.options, self.notes) for columns in self.group_columns()]
        if self.options.duplicates_by:
            ties.append(Tie.by_digest(digest_duplicate_keys(self.columns("duplicates_by"), Column.digests)))
        elif self.options.group_duplicates and self.inputs.has_digests:  # stored ids remember these
            ties.append(Tie.by_digest(self.inputs.row_digests))
        return ties

    def _alike(self) -> Copies:
        """The rows that --duplicates-by ties, if any of its values can be spelled in two ways."""
        columns, respell = self.columns("duplicates_by"), partial(one_spelling, case=self.options.case)
        if all(column.respelled(respell).equals(column.text) for column in columns):
            return Copies.none()
        return Copies.of_digests(digest_duplicate_keys(columns, partial(Column.digests, respell=respell)))

    @cached_property
    def embedded_images(self) -> Place | None:
        """The table index and name of the --near-duplicates column, if it holds encoded images."""
        name = self.options.near_duplicates
        if name is None or name in self._derived:
            return None
        table_index, stored_name = self.inputs.require(name)[0]
        return (table_index, stored_name) if has_embedded_media(self.inputs.tables[table_index], stored_name) else None

    def compared_column(self, checking: bool = False) -> tuple[Column, float | None]:
        """Return the column that --near-duplicates compares, and the similarity. Images are replaced by their hashes.

        Raises DataError for file paths that --files does not name, unless `checking` a split that compared them.
        """
        options, tables = self.options, self.inputs.tables
        if self.embedded_images:
            table_index, name = self.embedded_images
            return hash_embedded_images(tables[table_index], name, self.executor), options.similarity or SIMILARITY
        (column,), files = self.columns("near_duplicates"), self.inputs.named_files
        if files and loose(column.name) in (CONTENT, loose(options.files or CONTENT)):
            return image_vectors(files, column.name, self.executor.threads), options.similarity or SIMILARITY
        if not checking and tables[0].format != FOLDER_FORMAT:
            reject_media_paths(column, os.path.dirname(tables[0].sources[0].file.path))
        return column, options.similarity

    def _similar(self, checking: bool) -> Copies:
        self.executor.begin("Finding near-duplicates", 0)
        column, similarity = self.compared_column(checking)
        similar = similar_rows(column, similarity)
        if not checking:
            refuse_one_chain(similar, column)
        return similar

    def _repeated_ids(self, ids: Ints | None) -> list[Tie]:
        """An id has one part, so rows that share one stay together."""
        options = self.options
        if ids is None or not len(twice := repeated(ids)):
            return []
        if options.time or options.within or options.hash or options.by:
            return []  # these place rows by other rules; the ids are checked against the result
        shared = find(ids, twice) >= 0
        if options.id:
            self.notes.warn(
                "repeated-ids",
                f"{counted(int(shared.sum()), 'row')} share an --id with another, first "
                f"{at_row(int(shared.argmax()))}. "
                "They stay together.",
            )
        return [Tie.by_digest(ids)]

    def _group_names(self, rows: Ints) -> list[str]:
        names = self._uses["group"][0] if self._uses["group"] else self._names("duplicates_by")
        keys = [self.column(name).keys_at(rows) for name in names]
        return ["+".join(own) or f"of {at_row(row)}" for row, *own in zip(rows.tolist(), *keys, strict=True)]

    def _links(self, respell: Callable[[pa.Array], pa.Array], rows: Ints) -> Ints:
        """A digest of the --on columns of these rows."""
        column_digests = []
        for column in self.columns("on"):
            keys, key_indices = column.distinct()
            row_key_indices = column.spread(key_indices)[rows]
            column_digests.append(digests.of_bytes(respell(keys)).take(row_key_indices))
        return digests.combined(column_digests)
