"""Classification of each set of equal rows as duplicates or as a coincidence."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from dataset_split.formats.content import ContentType
from dataset_split.keys.duplicates.cells import CellReader, Cells, SampledColumn, digest_cells
from dataset_split.keys.duplicates.collision_model import SURPRISE, find_common_sets
from dataset_split.keys.duplicates.neighbor_model import MIN_EXCESS_RATIO, NeighborKeys, NeighborModel
from dataset_split.keys.duplicates.rule import DuplicateRule, Projection, RowFeatures
from dataset_split.model import Copies
from dataset_split.util.integers import Bools, Floats, Ints, first_rows, mixed
from dataset_split.util.sorting import twins

_SURPRISE_MARGIN = 4
_EXCESS_RATIO_MARGIN = 1.25
_MIN_ROWS_FOR_STATISTICS = 50

# A short prompt is a coincidence if it has over _COMMON_PROMPT_RATIO times the rows of the median prompt, and also over
# _COMMON_PROMPT_ROWS rows, or half as many that are over _COMMON_PROMPT_FRACTION of the table.
_COMMON_PROMPT_RATIO = 3
_COMMON_PROMPT_ROWS = 20
_COMMON_PROMPT_FRACTION = 0.05


class DuplicateSearchResult(NamedTuple):
    """The sets of rows that a search finds."""

    duplicates: Copies
    equal_rows: Copies  # the duplicates and the coincidences; complete only if that was requested
    has_too_few_rows: bool = False  # to tell the two apart
    id_columns: tuple[str, ...] = ()


class SetClassifier(NamedTuple):
    """Applies `rule` to the candidates of a table of `row_count` rows."""

    reader: CellReader
    rule: DuplicateRule
    whole_table: Mapping[str, SampledColumn] | None  # None if only a sample was read
    row_count: int
    # A check sees the rows of a large table in another order, and so draws another sample than the split did. It
    # requires more evidence, so that it does not reject what the split took for a coincidence.
    needs_margin: bool

    def classify_rows(self, row_indices: Ints, features: RowFeatures) -> DuplicateSearchResult:
        """Return the duplicates among the ascending `row_indices`, which have these `features`."""
        rule = self.rule
        member_indices, set_codes = twins([features.content_digests])
        rows = row_indices[member_indices]
        content_digests = features.content_digests[member_indices]
        is_duplicate = self._classify_content(set_codes, features, member_indices)
        duplicates = Copies.of(rows[is_duplicate], content_digests[is_duplicate])

        for index, projection in enumerate(rule.projections):
            if projection.includes_labels and not is_duplicate.all():
                labeled_digests = content_digests + features.label_digests[member_indices]
                labeled_indices, labeled_codes = twins([labeled_digests])
                log_probabilities = features.log_probabilities[index][:, member_indices[labeled_indices]]
                mask = self._classify_sets(projection, labeled_codes, log_probabilities, is_duplicate[labeled_indices])
                labeled_duplicates = Copies.of(rows[labeled_indices[mask]], labeled_codes[mask])
                duplicates = duplicates.joined(labeled_duplicates, self.row_count)
        if rule.identity_columns:  # Equal content is a duplicate wherever its id repeats too.
            identity_digests = mixed(content_digests, features.identity_digests[member_indices])
            duplicates = duplicates.joined(Copies.of(rows, identity_digests), self.row_count)

        equal_rows = Copies(rows, set_codes)
        # Rows that have only an id and a class are not the same row because they share the class.
        if rule.content_column_count == 0:
            equal_rows = duplicates
        elif rule.id_columns and rule.content_column_count == 1:
            same_id_rows = Copies.of(rows, mixed(content_digests, features.id_digests[member_indices]))
            equal_rows = duplicates.joined(same_id_rows, self.row_count)
        repeat_count = len(rows) - (int(set_codes.max(initial=-1)) + 1)
        has_too_few_rows = 2 * repeat_count <= self.row_count < _MIN_ROWS_FOR_STATISTICS
        return DuplicateSearchResult(duplicates, equal_rows, has_too_few_rows, rule.id_columns)

    def _classify_content(self, set_codes: Ints, features: RowFeatures, member_indices: Ints) -> Bools:
        """Return whether each of `member_indices`, whose sets are `set_codes`, is a duplicate by its content alone."""
        content_type = self.rule.spec.content.content_type
        has_content: Bools = features.content_digests[member_indices] != 0
        if content_type is ContentType.SAMPLE:
            return has_content

        set_sizes = np.bincount(set_codes)
        has_unique_content = np.bincount(set_codes, features.has_unique_content[member_indices], len(set_sizes)) > 0
        if content_type is ContentType.PROMPT:
            return has_content & (has_unique_content | ~self._find_common_prompts(set_sizes))[set_codes]
        is_duplicate: Bools = has_unique_content[set_codes]
        if not self.rule.projections:
            return is_duplicate
        log_probabilities = features.log_probabilities[0][:, member_indices]
        return self._classify_sets(self.rule.projections[0], set_codes, log_probabilities, is_duplicate)

    def _find_common_prompts(self, set_sizes: Ints) -> Bools:
        """Return whether each set of equal prompts is far larger than the median prompt's."""
        unique_prompt_count = self.row_count - int(set_sizes.sum())
        median_index = (unique_prompt_count + len(set_sizes) - 1) // 2 - unique_prompt_count
        median_size = 1 if median_index < 0 else np.sort(set_sizes)[median_index]
        min_size = np.clip(_COMMON_PROMPT_FRACTION * self.row_count, _COMMON_PROMPT_ROWS / 2, _COMMON_PROMPT_ROWS)
        is_common: Bools = set_sizes > max(_COMMON_PROMPT_RATIO * median_size, min_size)
        return is_common

    def _classify_sets(
        self, projection: Projection, set_codes: Ints, log_probabilities: Floats, is_known_duplicate: Bools
    ) -> Bools:
        """Return, for each row of the sets `set_codes`, whether it is known or the models show it to be a duplicate."""
        if is_known_duplicate.all() or not projection.may_have_duplicates:
            return is_known_duplicate
        set_sizes = np.bincount(set_codes)
        first_indices = first_rows(set_codes, len(set_sizes))
        surprise = SURPRISE * (_SURPRISE_MARGIN if self.needs_margin else 1)
        model = projection.collision_model
        is_duplicate = model.are_copies(log_probabilities[:, first_indices], set_sizes, self.row_count, surprise)
        is_duplicate |= is_known_duplicate[first_indices]

        is_uncommon = ~find_common_sets(set_sizes, self.row_count)
        set_count = np.count_nonzero(is_uncommon)
        # The collision model gives a probability of 1 to a row with neighbors in several columns. Where most sets have
        # such neighbors, the columns agree far more often locally than overall, and the prediction would be too low.
        is_clustered = 2 * np.count_nonzero(is_uncommon & (log_probabilities[1, first_indices] >= 0)) > set_count
        min_ratio = MIN_EXCESS_RATIO * (_EXCESS_RATIO_MARGIN if self.needs_margin else 1)
        has_undecided_sets = (is_uncommon & ~is_duplicate).any()
        if projection.neighbor_model and has_undecided_sets and not is_clustered and set_count > min_ratio:
            predicted_count = self._predict_set_count(projection.neighbor_model)
            if set_count > min_ratio * (predicted_count + 1):
                is_duplicate |= is_uncommon
        return is_duplicate[set_codes]

    def _predict_set_count(self, model: NeighborModel) -> float:
        """Return the prediction of `model` from all rows. A sample would hold too few neighbors."""
        if self.whole_table is not None:
            digests = {name: column.digests for name, column in self.whole_table.items()}
            return model.predict_set_count([model.collect_keys(digests, self.row_count)])
        sampling_rate = model.get_sampling_rate(self.row_count)
        collect = partial(_collect_neighbor_keys, model, self.rule.spec.missing_values, sampling_rate)
        return model.predict_set_count(self.reader.map_batches(np.arange(self.row_count), collect), sampling_rate)


def _collect_neighbor_keys(
    model: NeighborModel, missing_values: tuple[str, ...], sampling_rate: float, cells: Cells, row_count: int
) -> NeighborKeys:
    content = {name: values for name, values in cells.items() if name in model.content_columns}
    return model.collect_keys(digest_cells(content, missing_values), row_count, sampling_rate)
