"""Duplicates among files, which are compared by their bytes."""

from collections.abc import Sequence

import numpy as np

from dataset_split.model import Copies
from dataset_split.util.integers import linked
from dataset_split.util.sorting import ranked
lazy from dataset_split.formats.files.source import FilesSource


def find_duplicate_files(sources: Sequence[FilesSource]) -> Copies:
    """Return the rows of `sources`, taken end to end, that have the primary file of another row.

    Secondary files, such as blank masks, do not match one another. An empty file matches no other.
    """
    if not sources:
        return Copies.none()
    batches = []
    row_count = 0
    for source in sources:
        row_indices, digests, is_primary = source.get_content_digests()
        batches.append((row_indices + row_count, digests, is_primary))
        row_count += len(source.table)
    row_indices, digests, is_primary = map(np.concatenate, zip(*batches, strict=True))

    distinct_digests, digest_indices = ranked(digests)
    primary_row_by_digest = np.full(len(distinct_digests), -1)
    primary_row_by_digest[digest_indices[is_primary]] = row_indices[is_primary]
    matched_rows = primary_row_by_digest[digest_indices]
    is_match = matched_rows >= 0
    all_rows = np.arange(row_count)
    return Copies.of(all_rows, linked(all_rows, row_indices[is_match], matched_rows[is_match]))
