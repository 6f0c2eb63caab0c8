"""Detection of id columns, which only number or name the rows and are not part of their content."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataset_split.keys.duplicates.cells import SampledColumn, digest_rows
from dataset_split.tables.table import Table
from dataset_split.util import NA_WORDS, arrow, loose, name_words
from dataset_split.util.integers import Ints, mixed
from dataset_split.util.sorting import unique

# The names under which pandas and R write row numbers.
ROW_NUMBER_NAME = re.compile(r"|unnamed: 0(\.\d+)?|__index_level_\d+__")
_ID_NAME = re.compile(r"(.* )?(id|uu?id|guid|index|idx)|(id|uuid) .*|row ?(id|names?|no|num|number)")
_INTEGER_PATTERN = r"^-?\d{1,18}(\.0+)?$"
_CODE_PATTERN = r"^[\w{}:#=+-]+$"  # A dot or a slash would make it a file name or a path.
_NAMED_CODE_PATTERN = r"^[^\s.]+$|^\{[^,]*\}$"  # Under an id's name, also train/17 and {"$oid": ...}.
_DATE_OR_TIME_PATTERN = r"^\d{4}-\d\d(-\d\d)?($|T)|^\d\d?-\w{2,3}-\d{2,4}$|^\d\d?:\d\d"
_MAX_CODE_BYTES = 64
_LONG_CODE_BYTES = 7
_MAX_RESTARTS = 4
_MAX_COLLISION_FRACTION = 0.02  # of the rows, whose id may also occur with other content


class ColumnRole(Enum):
    """The role of a column that might be an id."""

    CONTENT = auto()
    NUMBERING = auto()  # not content, but one value may occur in different rows
    IDENTITY = auto()  # a value identifies one row, so a row that repeats together with it is a duplicate


class IdCandidate(NamedTuple):
    """Why a column may be an id."""

    has_id_name: bool
    is_leading: bool  # the first column with a name of its own, or a pandas index


def find_id_candidates(tables: Sequence[Table]) -> dict[str, IdCandidate]:
    """Return the columns of `tables` that may be ids, by normalized name."""
    leading_names: set[str] = set()
    id_names = set()
    for table in tables:
        named_columns = [name for name in table.columns if not ROW_NUMBER_NAME.fullmatch(loose(name))]
        leading_names.update(map(loose, [*named_columns[:1], *table.sources[0].index_columns]))
        for name in table.columns:
            if ROW_NUMBER_NAME.fullmatch(loose(name)) or _ID_NAME.fullmatch(name_words(name)):
                id_names.add(loose(name))
    return {name: IdCandidate(name in id_names, name in leading_names) for name in id_names | leading_names}


def has_id_syntax(text: pa.Array | None, has_id_name: bool) -> bool:
    """Return whether the values `text` are written as row numbers or codes. Dates, paths and free text are not."""
    if text is None:
        return False
    text = text.filter(arrow.from_numpy(~arrow.among(text, ("", *NA_WORDS)))) if has_id_name else text
    if not len(text) or len(arrow.bytes_of(text)) > _MAX_CODE_BYTES * len(text):
        return False
    is_code = arrow.matches(text, _INTEGER_PATTERN)
    is_code |= arrow.matches(text, _NAMED_CODE_PATTERN if has_id_name else _CODE_PATTERN)
    is_code &= ~arrow.matches(text, _DATE_OR_TIME_PATTERN)
    return bool(is_code.mean() >= 0.9 and (has_id_name or arrow.matches(text, r"\d").mean() >= 0.6))


def detect_column_roles(
    sample: Mapping[str, SampledColumn], candidates: Mapping[str, IdCandidate], sample_indices: Ints, row_count: int
) -> dict[str, ColumnRole]:
    """Return the role of each of the `candidates`, from the `sample` at `sample_indices` of `row_count` rows.

    At least one column remains content.
    """
    names = [name for name in sample if name in candidates]
    code_names = [name for name in names if has_id_syntax(sample[name].text, candidates[name].has_id_name)]
    # Foreign keys, whose values repeat, are content. Only the other candidates are left out of the rest of the row.
    distinct_names = [name for name in code_names if 2 * len(unique(sample[name].digests)) >= len(sample_indices)]
    digests = {name: column.digests for name, column in sample.items()}
    roles = {}
    for name in names:
        other_digests = digest_rows(digests, len(sample_indices), sample.keys() - {name, *distinct_names})
        role = ColumnRole.CONTENT
        if name in code_names:
            role = _detect_role(sample[name], candidates[name], other_digests, sample_indices, row_count)
        if role is ColumnRole.CONTENT and ROW_NUMBER_NAME.fullmatch(name):
            role = ColumnRole.NUMBERING
        roles[name] = role
    if len(roles) == len(sample) and ColumnRole.CONTENT not in roles.values():
        row_number_names = [name for name in names if ROW_NUMBER_NAME.fullmatch(name)]
        return {name: roles[name] for name in row_number_names[: len(sample) - 1]}
    return roles


def _detect_role(
    column: SampledColumn, candidate: IdCandidate, other_digests: Ints, sample_indices: Ints, row_count: int
) -> ColumnRole:
    """Return the role of a `column` of codes. `other_digests` covers the other columns of each sampled row."""
    assert column.text is not None
    sample_size = len(sample_indices)
    is_present = column.digests != 0
    if 2 * np.count_nonzero(is_present) < sample_size:
        return ColumnRole.CONTENT
    value_count = len(unique(column.digests[is_present]))
    distinct_row_count = len(unique(mixed(column.digests, other_digests)[is_present]))
    mean_repeats = np.count_nonzero(is_present) / distinct_row_count

    is_sequential = is_dense = is_complete_range = False
    if arrow.matches(column.text, _INTEGER_PATTERN).all():
        numbers = arrow.to_numpy(column.text.cast(pa.float64()))
        mismatch_fraction = (np.diff(numbers) != np.diff(sample_indices)).mean() if sample_size > 50 else 1
        is_sequential = bool(mismatch_fraction <= _MAX_COLLISION_FRACTION)
        # Concatenated files restart their numbering. So does a subject id in long format, but far more often.
        is_sequential &= candidate.is_leading or bool(_MAX_RESTARTS * np.ptp(numbers) >= row_count)
        is_dense = bool(np.ptp(numbers) < 4 * row_count)
        is_complete_range = bool(np.ptp(numbers) + 1 == value_count >= 20)

    # A class number (3, cat) also determines its row, but it repeats far more often than an id is duplicated.
    is_long = len(arrow.bytes_of(column.text)) >= _LONG_CODE_BYTES * sample_size
    max_repeats = 1.2 if is_dense else 1
    if candidate.has_id_name or is_long or is_complete_range:
        max_repeats = 2
    if value_count == distinct_row_count and mean_repeats <= max_repeats and is_present.all():
        return ColumnRole.IDENTITY

    # A sample holds both rows of a collision with a probability of the sampled fraction squared.
    max_collisions = _MAX_COLLISION_FRACTION * distinct_row_count * sample_size / row_count
    if sample_size < row_count:
        max_collisions += 2  # sampling noise
    is_nearly_distinct = distinct_row_count - value_count <= max_collisions and mean_repeats < 3
    return ColumnRole.NUMBERING if is_sequential or is_nearly_distinct else ColumnRole.CONTENT
