"""The duplicate search of a split, `verify`, `audit` and `inspect`.

Fingerprints select candidates, which are read in full. A random sample of the rows tells ids from content, and
duplicates from coincidences.
"""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from dataset_split.formats.base import Source
from dataset_split.formats.content import ContentType, RecordContent
from dataset_split.formats.fingerprints import FingerprintColumn
from dataset_split.keys.duplicates.cells import CellReader, Cells, ComparisonSpec, SampledColumn, digest_rows
from dataset_split.keys.duplicates.classifier import DuplicateSearchResult, SetClassifier
from dataset_split.keys.duplicates.fingerprint_columns import plan_fingerprints
from dataset_split.keys.duplicates.id_columns import detect_column_roles, find_id_candidates
from dataset_split.keys.duplicates.rule import DuplicateRule, RowFeatures, fit_duplicate_rule
from dataset_split.keys.duplicates.unique_content import find_unique_content
from dataset_split.model import Copies
from dataset_split.runtime.parallel import Executor, Pace
from dataset_split.tables.table import Table
from dataset_split.util import arrow, candidates, loose
from dataset_split.util.integers import Bools, Ints
from dataset_split.util.sorting import repeated, short_repeats, twins, unique

# A table within both limits is its own sample, so its result depends on nothing but its rows.
_MAX_FULL_SAMPLE_ROWS = 20_000
_MAX_SAMPLE_CELLS = 250_000
_MAX_PARTIAL_SAMPLE_ROWS = 8000
_MIN_SAMPLE_ROWS = 200

_CHECK_CAUTION = 5.0  # standard errors; see SetClassifier.needs_margin
_MAX_DIRECTLY_COMPARED_ROWS = 1000


class DuplicateSearch:
    """A search over `tables`, taken end to end. Scan each with its fingerprint columns, then call find_duplicates().

    `ignored_columns` and `label_columns` are normalized names.
    """

    def __init__(
        self,
        tables: Sequence[Table],
        ignored_columns: Collection[str],
        label_columns: Collection[str],
        missing_values: tuple[str, ...],
        executor: Executor,
    ) -> None:
        self._tables = tables
        content = _resolve_content(tables[0], {*ignored_columns, *label_columns}, executor)
        labels = frozenset(label_columns).intersection(map(loose, tables[0].columns)).difference(ignored_columns)
        self._spec = ComparisonSpec(content, frozenset(ignored_columns), labels, missing_values)
        self._reader = CellReader(tables, self._spec, executor)
        self._id_candidates = {} if content.extractors else find_id_candidates(tables)
        self._fingerprint_plan = plan_fingerprints(tables, self._spec, executor)

    @property
    def _row_count(self) -> int:
        return sum(table.rows for table in self._tables)

    def get_fingerprint_columns(self, table: Table) -> list[FingerprintColumn]:
        """Return the columns that the scan of `table` must fingerprint, under its own names for them."""
        if table is self._tables[0]:
            return list(self._fingerprint_plan.columns)
        names = table.sources[0].columns
        return [column._replace(name=candidates(column.name, names)[0]) for column in self._fingerprint_plan.columns]

    def find_duplicates(self, is_check: bool = False, needs_all_equal_rows: bool = False) -> DuplicateSearchResult:
        """Search the scanned tables. It frees their fingerprints, so it can be called once.

        `is_check` is for the parts of an existing split. Unless `needs_all_equal_rows`, the result may omit equal rows
        that are coincidences.
        """
        no_duplicates = DuplicateSearchResult(Copies.none(), Copies.none())
        row_count = self._row_count
        candidate_indices = self._find_candidates()
        covers_content = not self._fingerprint_plan.covers_only_ids
        if candidate_indices is not None and covers_content and self._are_all_distinct(candidate_indices):
            return no_duplicates

        sample_indices = self._choose_sample_indices()
        read_indices = sample_indices
        if candidate_indices is not None and len(candidate_indices) <= len(sample_indices):
            read_indices = unique(sample_indices, candidate_indices)  # This saves a second pass.
        read_columns = self._reader.read_sample(read_indices)
        sample = _take_rows(read_columns, np.searchsorted(read_indices, sample_indices))
        is_full_sample = len(sample_indices) == row_count
        if not sample or (is_full_sample and not self._has_equal_rows(sample, row_count)):
            return no_duplicates

        needs_margin = is_check and not is_full_sample
        roles = detect_column_roles(sample, self._id_candidates, sample_indices, row_count)
        rule = fit_duplicate_rule(sample, roles, self._spec, row_count, _CHECK_CAUTION * needs_margin)
        if is_full_sample:
            candidate_indices = sample_indices
        else:
            candidate_indices = self._adjust_candidates(candidate_indices, rule, sample, needs_all_equal_rows)
        if not len(candidate_indices):
            return no_duplicates

        if len(candidate_indices) <= len(read_indices) and np.isin(candidate_indices, read_indices).all():
            candidate_columns = _take_rows(read_columns, np.searchsorted(read_indices, candidate_indices))
            features = rule.compute_sample_features(candidate_columns, len(candidate_indices))
        else:
            batches = self._reader.map_batches(candidate_indices, rule.compute_features)
            features = RowFeatures(*(np.concatenate(arrays, axis=-1) for arrays in zip(*batches, strict=True)))
        classifier = SetClassifier(self._reader, rule, sample if is_full_sample else None, row_count, needs_margin)
        return classifier.classify_rows(candidate_indices, features)

    def _find_candidates(self) -> Ints | None:
        """Return the rows that share a fingerprint, or None for all rows, which most may be: listing them is costly."""
        if not self._fingerprint_plan.columns:
            return None
        fingerprints = [chunk for table in self._tables for chunk in table.take_fingerprints()]
        repeated_fingerprints = short_repeats(fingerprints)
        if 2 * len(repeated_fingerprints) > self._row_count:
            return None
        return twins(fingerprints, repeated_fingerprints)[0]

    def _are_all_distinct(self, candidate_indices: Ints) -> bool:
        """Return True if a few candidates share fingerprints only by accident, which makes a sample unnecessary."""
        if not len(candidate_indices):
            return True
        can_read_single_rows = all(table.sources[0].picks_rows for table in self._tables)
        if len(candidate_indices) > _MAX_DIRECTLY_COMPARED_ROWS or not can_read_single_rows:
            return False
        return not self._has_equal_rows(self._reader.read_sample(candidate_indices), len(candidate_indices))

    def _has_equal_rows(self, columns: dict[str, SampledColumn], row_count: int) -> bool:
        """Return whether any two of the `row_count` rows agree in all `columns` that are certain to be content."""
        names = columns.keys() - self._id_candidates.keys() - self._spec.label_columns
        digests = {name: columns[name].digests for name in names}
        return bool(len(repeated(digest_rows(digests, row_count))))

    def _choose_sample_indices(self) -> Ints:
        """Return the rows to sample. They depend only on the numbers of rows and columns."""
        row_count = self._row_count
        column_count = sum(self._spec.is_read(loose(name)) for name in self._tables[0].columns)
        sample_size = max(min(_MAX_FULL_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // max(column_count, 1)), _MIN_SAMPLE_ROWS)
        if row_count <= sample_size:
            return np.arange(row_count)
        return unique(np.random.RandomState(0).randint(row_count, size=min(sample_size, _MAX_PARTIAL_SAMPLE_ROWS)))

    def _adjust_candidates(
        self,
        candidate_indices: Ints | None,
        rule: DuplicateRule,
        sample: dict[str, SampledColumn],
        needs_all_equal_rows: bool,
    ) -> Ints:
        """Return the rows to compare under `rule`, given the `candidate_indices` that share a fingerprint."""
        plan = self._fingerprint_plan
        fingerprinted_ids = {loose(column.name) for column in plan.columns}.intersection(rule.id_columns)
        # The first rows can fail to show that a column is an id, and its fingerprint then separates duplicates.
        covers_content = candidate_indices is not None and not plan.covers_only_ids and not fingerprinted_ids
        content_indices = candidate_indices if covers_content else np.arange(self._row_count)
        assert content_indices is not None

        is_table = self._spec.content.content_type is ContentType.TABLE_ROW
        may_have_duplicates = any(projection.may_have_duplicates for projection in rule.projections)
        if may_have_duplicates or not is_table or (needs_all_equal_rows and rule.content_column_count):
            return content_indices
        identity_indices = np.zeros(0, np.int64)
        if rule.identity_columns:
            if candidate_indices is None or not fingerprinted_ids.intersection(rule.identity_columns):
                return content_indices
            identity_indices = candidate_indices

        # The statistics explain every repeat, but a long text is a duplicate even if the sample has none.
        text_columns = [name for name in sample if rule.can_hold_unique_content(name) and not _is_numeric(sample[name])]
        if not text_columns or not len(content_indices):
            return identity_indices
        masks = self._reader.map_batches(content_indices, partial(_find_rows_with_unique_content, text_columns))
        return unique(identity_indices, content_indices[np.concatenate(masks)])


def _resolve_content(table: Table, excluded_columns: Collection[str], executor: Executor) -> RecordContent:
    """Return the content that the format of `table` declares, by normalized names, without `excluded_columns`."""
    (content,) = executor.map(_get_record_content, table.sources[:1])
    extractors = {loose(name): extractor for name, extractor in content.extractors.items()}
    extractors = {name: extractor for name, extractor in extractors.items() if name not in excluded_columns}
    return RecordContent(extractors, content.content_type) if extractors else RecordContent()


def _get_record_content(source: Source, pace: Pace) -> RecordContent:
    return source.get_record_content()


def _take_rows(columns: dict[str, SampledColumn], indices: Ints) -> dict[str, SampledColumn]:
    return {name: column.take_rows(indices) for name, column in columns.items()}


def _is_numeric(column: SampledColumn) -> bool:
    """Return whether `column` has values, and all of them are numbers or times."""
    if column.text is None or not column.digests.any():
        return False
    return bool(arrow.matches(column.text, r"^[-+\d.,:eETZ ]*$")[column.digests != 0].all())


def _find_rows_with_unique_content(names: Sequence[str], cells: Cells, row_count: int) -> Bools:
    has_unique_content = np.zeros(row_count, bool)
    for name in cells.keys() & names:
        has_unique_content |= find_unique_content(cells[name])
    return has_unique_content
