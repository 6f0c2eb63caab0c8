"""Selection of the columns to fingerprint, from the first rows of a table.

The selection determines only how many rows are compared in full, never which rows are duplicates.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataset_split.formats.base import Source
from dataset_split.formats.fingerprints import FingerprintColumn, fingerprint_values
from dataset_split.formats.names import CATALOG
from dataset_split.keys.duplicates.cells import ComparisonSpec, format_values
from dataset_split.keys.duplicates.id_columns import ROW_NUMBER_NAME, IdCandidate, find_id_candidates, has_id_syntax
from dataset_split.runtime.parallel import Executor, Pace
from dataset_split.tables.table import Table
from dataset_split.util import arrow, candidates, loose
from dataset_split.util.integers import Ints
from dataset_split.util.sorting import repeated

_MAX_UNFINGERPRINTED_BYTES = 1 << 18  # Every row of a table this small is a candidate.
_EDGE_COLUMN_COUNT = 32
_SPREAD_COLUMN_COUNT = 96
_MAX_COLUMN_COUNT = 24
_DEFAULT_REQUIRED_BITS = 50  # Among millions of rows, hardly any two then share a fingerprint by coincidence.
_MIN_USEFUL_BITS = 12
_SELECTIVE_COLUMN_BITS = 10
_TYPICAL_ROW_BYTES = 100
_ACCEPTABLE_FALSE_PAIRS = 200
_LONG_VALUE_BYTES = 200  # One column of such values, all different, is sufficient.
_UNSELECTABLE_JSON_KEY = re.compile(r'["\\\x00-\x1f]')


class FingerprintPlan(NamedTuple):
    """The columns to fingerprint. Without any, every row is a candidate."""

    columns: tuple[FingerprintColumn, ...] = ()
    covers_only_ids: bool = False  # The content is too coarse, so the fingerprints find only repeated ids.


def plan_fingerprints(tables: Sequence[Table], spec: ComparisonSpec, executor: Executor) -> FingerprintPlan:
    """Select a few content columns of `tables` that distinguish rows well. None of them can be an id or a label."""
    byte_count = sum(table.size for table in tables)
    if byte_count <= _MAX_UNFINGERPRINTED_BYTES:
        return FingerprintPlan()
    required_bits: float = _DEFAULT_REQUIRED_BITS
    if all(table.sources[0].picks_rows for table in tables):
        # Where single rows can be read, a few hundred false candidates cost less than one more column.
        pair_count = (byte_count / _TYPICAL_ROW_BYTES) ** 2 / 2
        required_bits = max(math.log2(pair_count / _ACCEPTABLE_FALSE_PAIRS), 2 * _MIN_USEFUL_BITS)

    id_candidates = {} if spec.content.extractors else find_id_candidates(tables)
    select = partial(_select_columns, spec, id_candidates, required_bits)
    (plan,) = executor.map(select, tables[0].sources[:1])
    return _restrict_to_shared_columns(plan, tables) if len(tables) > 1 else plan


def _select_columns(
    spec: ComparisonSpec, id_candidates: Mapping[str, IdCandidate], required_bits: float, source: Source, pace: Pace
) -> FingerprintPlan:
    names = [name for name in _list_considered_columns(source.columns, spec) if loose(name) not in spec.label_columns]
    head = source.head(names)
    id_columns = []
    bits_by_column: dict[FingerprintColumn, float] = {}
    is_numeric = {}
    for name in (name for name in names if len(head.get(name, ()))):
        values = arrow.plain(head[name])
        column = FingerprintColumn(name, spec.missing_values, spec.content.extractors.get(loose(name)))
        if ROW_NUMBER_NAME.fullmatch(loose(name)):
            continue
        id_candidate = id_candidates.get(loose(name))
        if id_candidate and has_id_syntax(format_values(values), id_candidate.has_id_name):
            id_columns.append(column)
            continue
        fingerprints = fingerprint_values(values, column)
        is_sufficient = values.nbytes > _LONG_VALUE_BYTES * len(values) and not len(repeated(fingerprints))
        bits_by_column[column] = required_bits if is_sufficient else _estimate_bits(fingerprints)
        is_numeric[column] = _is_numeric(values)

    if sum(bits_by_column.values()) < _MIN_USEFUL_BITS:
        return FingerprintPlan(tuple(id_columns[:1]), covers_only_ids=bool(id_columns))

    def get_priority(column: FingerprintColumn) -> tuple[float, bool]:
        return -min(bits_by_column[column], _SELECTIVE_COLUMN_BITS), not is_numeric[column]

    selected_columns = []
    total_bits = 0.0
    max_column_count = max(_MAX_COLUMN_COUNT, len(source.columns) // 8)  # still far cheaper than reading whole rows
    for column in sorted(bits_by_column, key=get_priority)[:max_column_count]:
        if total_bits < required_bits:
            selected_columns.append(column)
            total_bits += bits_by_column[column]
    return FingerprintPlan(tuple(selected_columns))


def _list_considered_columns(columns: Sequence[str], spec: ComparisonSpec) -> list[str]:
    """Return the `columns` to consider, starting with the last, since the last fields of a record are found fastest.

    The edges of a very wide table may be constant, as those of an image are, so its middle is sampled too.
    """
    name_counts = Counter(map(loose, columns))
    columns = [name for name in columns if name_counts[loose(name)] == 1 and spec.is_read(loose(name))]
    columns = [name for name in columns if not _UNSELECTABLE_JSON_KEY.search(name)]
    step = math.ceil(len(columns) / _SPREAD_COLUMN_COUNT) or 1
    last_columns = columns[-_EDGE_COLUMN_COUNT:][::-1]
    return list(dict.fromkeys([*last_columns, *columns[:_EDGE_COLUMN_COUNT], *columns[::step]]))


def _is_numeric(values: pa.Array) -> bool:
    if values.type != arrow.TEXT:
        return bool(pa.types.is_primitive(values.type))
    return bool(arrow.matches(values, r"^\s*(-?[\d.]+(e[-+]?\d+)?|NA|)\s*$").mean() > 0.9)


def _estimate_bits(fingerprints: Ints) -> float:
    """Return -log2 of the probability that two rows share one of `fingerprints`, with add-one smoothing."""
    counts = np.unique(fingerprints, return_counts=True)[1]
    pair_count = len(fingerprints) * (len(fingerprints) - 1)
    return math.log2((pair_count + 1) / (int((counts * (counts - 1)).sum()) + 1))


def _restrict_to_shared_columns(plan: FingerprintPlan, tables: Sequence[Table]) -> FingerprintPlan:
    """Return `plan` for separately written `tables`, which may name or store its columns differently."""
    columns = []
    for column in plan.columns:
        names_by_table = [candidates(column.name, table.sources[0].columns) for table in tables]
        if all(len(names) == 1 for names in names_by_table):
            data_types = {_get_data_type(table, names[0]) for table, names in zip(tables, names_by_table, strict=True)}
            columns.append(column._replace(as_text=len(data_types) > 1))
    return FingerprintPlan(tuple(columns), plan.covers_only_ids and bool(columns))


def _get_data_type(table: Table, name: str) -> pa.DataType | None:
    if not CATALOG[table.format].typed:
        return arrow.TEXT
    values = table.sources[0].head([name]).get(name)
    return None if values is None else arrow.plain(values).type
