"""The rule by which one table's rows are compared, fitted on a sample of them."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dataset_split.formats.content import ContentType
from dataset_split.keys.duplicates.cells import (
    Cells,
    ColumnDigests,
    ComparisonSpec,
    SampledColumn,
    digest_cells,
    digest_rows,
)
from dataset_split.keys.duplicates.collision_model import Chance
from dataset_split.keys.duplicates.id_columns import ColumnRole
from dataset_split.keys.duplicates.neighbor_model import NeighborModel, fit_neighbor_model
from dataset_split.keys.duplicates.unique_content import find_unique_content
from dataset_split.util import name_words
from dataset_split.util.integers import Bools, Ints

# A long class name under such a column name is a label, even where no option says so.
_LABEL_NAME = re.compile(r"(.* )?(label|class|category|breed|species|intent|topic|diagnosis)( name| text)?")
_MIN_BOILERPLATE_ROWS = 10


class RowFeatures(NamedTuple):
    """What the comparison needs of each candidate row."""

    content_digests: Ints
    label_digests: Ints  # empty if the table has no label; so are the next two without such columns
    id_digests: Ints
    identity_digests: Ints
    has_unique_content: Bools
    log_probabilities: NDArray[Any]  # projections x 2 x rows, as the collision model rates them


class Projection(NamedTuple):
    """The statistical models of a table's content, with or without its labels."""

    collision_model: Chance
    neighbor_model: NeighborModel | None
    may_have_duplicates: bool
    includes_labels: bool = False


class DuplicateRule(NamedTuple):
    """Which columns of a table are content, and the models that tell duplicates from coincidences."""

    spec: ComparisonSpec
    id_columns: tuple[str, ...]
    identity_columns: tuple[str, ...]  # the ids whose value identifies one row
    content_column_count: int
    boilerplate_digests: Mapping[str, int]  # by column, a value that most distinct rows share
    projections: list[Projection]

    def is_content(self, name: str) -> bool:
        """Return whether the column `name` is compared."""
        return name not in self.id_columns and name not in self.spec.label_columns

    def can_hold_unique_content(self, name: str) -> bool:
        """Return whether a long text in the column `name` makes equal rows duplicates."""
        return self.is_content(name) and not _LABEL_NAME.fullmatch(name_words(name))

    def compute_features(self, cells: Cells, row_count: int) -> RowFeatures:
        """Return the features of `row_count` rows from their `cells`."""
        unique_masks = {name: find_unique_content(cells[name]) for name in cells if self.can_hold_unique_content(name)}
        return self._combine_features(digest_cells(cells, self.spec.missing_values), unique_masks, row_count)

    def compute_sample_features(self, sample: Mapping[str, SampledColumn], row_count: int) -> RowFeatures:
        """Return the features of the `row_count` rows of `sample`."""
        digests = {name: column.digests for name, column in sample.items()}
        unique_masks = {name: sample[name].is_unique_content for name in sample if self.can_hold_unique_content(name)}
        return self._combine_features(digests, unique_masks, row_count)

    def _combine_features(
        self, digests: ColumnDigests, unique_masks: Mapping[str, Bools], row_count: int
    ) -> RowFeatures:
        has_unique_content = np.zeros(row_count, bool)
        for name, mask in unique_masks.items():
            has_unique_content |= mask & (digests[name] != 0) & (digests[name] != self.boilerplate_digests.get(name, 0))
        optional_digests = (
            digest_rows(digests, row_count, names) if names else np.zeros(0, np.uint64)
            for names in (self.spec.label_columns, self.id_columns, self.identity_columns)
        )
        label_digests, id_digests, identity_digests = optional_digests
        ratings = [projection.collision_model.rate(digests, row_count) for projection in self.projections]
        return RowFeatures(
            digest_rows(digests, row_count, set(filter(self.is_content, digests))),
            label_digests,
            id_digests,
            identity_digests,
            has_unique_content,
            np.array(ratings, np.float32).reshape(len(ratings), 2, row_count),
        )


def fit_duplicate_rule(
    sample: Mapping[str, SampledColumn],
    roles: Mapping[str, ColumnRole],
    spec: ComparisonSpec,
    row_count: int,
    caution: float,
) -> DuplicateRule:
    """Fit the rule of a table of `row_count` rows on its `sample`, given the `roles` of its id candidates.

    `caution` is the number of standard errors by which the collision model raises each probability.
    """
    roles = {name: role for name, role in roles.items() if name not in spec.label_columns}
    id_columns = tuple(name for name, role in roles.items() if role is not ColumnRole.CONTENT)
    identity_columns = tuple(name for name in id_columns if roles[name] is ColumnRole.IDENTITY)
    labeled_content = {name: column for name, column in sample.items() if name not in id_columns}
    content = {name: column for name, column in labeled_content.items() if name not in spec.label_columns}

    projections = []
    if content and spec.content.content_type is ContentType.TABLE_ROW:
        has_labels = len(labeled_content) > len(content)
        projections.append(_fit_projection(content, row_count, caution, omits_labels=has_labels))
        # Naming a label must never lose a duplicate, which `audit` without --label would report.
        if has_labels:
            projections.append(_fit_projection(labeled_content, row_count, caution)._replace(includes_labels=True))
    return DuplicateRule(spec, id_columns, identity_columns, len(content), _find_boilerplate(content), projections)


def _digest_sample_rows(sample: Mapping[str, SampledColumn]) -> tuple[dict[str, Ints], Ints]:
    """Return the digests of each column of `sample`, and of each of its rows."""
    digests = {name: column.digests for name, column in sample.items()}
    return digests, digest_rows(digests, len(next(iter(digests.values()), ())))


def _fit_projection(
    sample: Mapping[str, SampledColumn], row_count: int, caution: float, omits_labels: bool = False
) -> Projection:
    digests, row_digests = _digest_sample_rows(sample)
    _, first_indices, set_sizes = np.unique(row_digests, return_index=True, return_counts=True)
    mean_repeats = len(row_digests) / len(first_indices)

    # Several measurements on one day are independent, though without their label they are equal.
    collision_model = Chance.of(sample, row_digests, caution, dates_are_categories=omits_labels)
    distinct_rows = {name: digests[name][first_indices] for name in collision_model.columns}
    neighbor_model = fit_neighbor_model(distinct_rows, int((set_sizes > 1).sum()), mean_repeats)
    ratings = collision_model.rate(digests, len(row_digests))
    may_have_duplicates = neighbor_model is not None or collision_model.allows_copies(ratings, mean_repeats, row_count)
    return Projection(collision_model, neighbor_model, may_have_duplicates)


def _find_boilerplate(content: Mapping[str, SampledColumn]) -> dict[str, int]:
    """Return the digest of each long text that most distinct rows share, such as an instruction or a license."""
    text_columns = [name for name, column in content.items() if column.is_unique_content.any()]
    if not text_columns:
        return {}
    digests, row_digests = _digest_sample_rows(content)
    first_indices = np.unique(row_digests, return_index=True)[1]
    boilerplate = {}
    for name in text_columns:
        values, counts = np.unique(digests[name][first_indices], return_counts=True)
        is_majority = 2 * counts.max() > len(first_indices) >= _MIN_BOILERPLATE_ROWS
        if is_majority or len(values) == 1:
            boilerplate[name] = int(values[counts.argmax()])
    return boilerplate
