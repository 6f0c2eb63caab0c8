"""Reading the compared cells of selected rows, as value digests."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from dataset_split.formats.content import RecordContent, extract_content
from dataset_split.keys.duplicates.unique_content import find_unique_content
from dataset_split.keys.value_digests import column_digests
from dataset_split.runtime.parallel import Executor
from dataset_split.tables.picking import map_rows
from dataset_split.tables.table import Table
from dataset_split.util import arrow, loose
from dataset_split.util.integers import Bools, Ints, mixed
from dataset_split.util.normalization import normalize_text
from dataset_split.util.values import text_of

type Cells = dict[str, pa.Array]  # by normalized column name
type ColumnDigests = Mapping[str, Ints]

_MAX_BINARY_ID_BYTES = 32
_MAX_SAMPLED_CHARACTERS = 256  # More would not change how the collision model rates a text.


class ComparisonSpec(NamedTuple):
    """Which columns of a table are compared, and how. All names are normalized."""

    content: RecordContent
    ignored_columns: frozenset[str]  # --id columns, and those that only some of the compared files have
    label_columns: frozenset[str]  # ignored for equality, but read as evidence
    missing_values: tuple[str, ...]

    def is_read(self, name: str) -> bool:
        """Return whether the search reads the column `name`."""
        if self.content.extractors:
            return name in self.content.extractors
        return name not in self.ignored_columns


class SampledColumn(NamedTuple):
    """One column in a sample of the rows."""

    digests: Ints  # 0 where the value is missing
    text: pa.Array | None  # the start of each value; None for binary values
    is_unique_content: Bools  # whether the value is a long text or a file, which no coincidence repeats

    def take_rows(self, indices: Ints) -> SampledColumn:
        """Return the entries at `indices`."""
        text = None if self.text is None else self.text.take(arrow.from_numpy(indices))
        return SampledColumn(self.digests[indices], text, self.is_unique_content[indices])


class CellReader(NamedTuple):
    """Reads rows of scanned `tables`, which are numbered end to end."""

    tables: Sequence[Table]
    spec: ComparisonSpec
    executor: Executor

    def map_batches[Result](self, row_indices: Ints, function: Callable[[Cells, int], Result]) -> list[Result]:
        """Call `function` with the cells and the row count of each batch of the ascending `row_indices`."""
        self.executor.begin("Comparing rows", len(row_indices))
        return map_rows(self.tables, row_indices, partial(_select_cells, self.spec, function), self.executor)

    def read_sample(self, row_indices: Ints) -> dict[str, SampledColumn]:
        """Return the columns of the ascending `row_indices`. A JSON key that a batch lacks is missing there."""
        batches = self.map_batches(row_indices, partial(_sample_cells, self.spec.missing_values))
        sample = {}
        for name in dict.fromkeys(name for _, columns in batches for name in columns):
            chunks = [columns.get(name) or _create_missing_column(row_count) for row_count, columns in batches]
            digests, texts, masks = zip(*chunks, strict=True)
            text = None if any(chunk is None for chunk in texts) else pa.concat_arrays(texts)
            sample[name] = SampledColumn(np.concatenate(digests), text, np.concatenate(masks))
        return sample


def _select_cells[Result](
    spec: ComparisonSpec, function: Callable[[Cells, int], Result], columns: list[tuple[str, pa.Array]], row_count: int
) -> Result:
    cells: Cells = {}
    for column_name, values in columns:
        name = loose(column_name)
        if spec.is_read(name):
            content = extract_content(values, spec.content.extractors.get(name))
            while name in cells:  # Several columns can have one name.
                name += "\0"
            cells[name] = content
    return function(cells, row_count)


def _create_missing_column(row_count: int) -> SampledColumn:
    empty_text = pa.repeat(arrow.scalar(""), row_count)
    return SampledColumn(np.zeros(row_count, np.uint64), empty_text, np.zeros(row_count, bool))


def _sample_cells(
    missing_values: tuple[str, ...], cells: Cells, row_count: int
) -> tuple[int, dict[str, SampledColumn]]:
    digests = digest_cells(cells, missing_values)
    sample = {}
    for name, values in cells.items():
        text = format_values(values)
        is_unique_content = find_unique_content(values if text is None or values.type == arrow.BYTES else text)
        if text is not None and np.diff(arrow.offsets_of(text)).max(initial=0) > _MAX_SAMPLED_CHARACTERS:
            text = pc.utf8_slice_codeunits(text, 0, _MAX_SAMPLED_CHARACTERS)
        sample[name] = SampledColumn(digests[name], text, is_unique_content)
    return row_count, sample


def format_values(values: pa.Array) -> pa.Array | None:
    """Return `values` as normalized text, with short binary values such as UUIDs in hexadecimal; None for long ones."""
    values = arrow.plain(values)
    if values.type == arrow.BYTES and np.diff(arrow.offsets_of(values)).max(initial=0) <= _MAX_BINARY_ID_BYTES:
        return arrow.texts((value or b"").hex() for value in values.to_pylist())
    text = text_of(values)
    return None if text is None else normalize_text(text)


def digest_cells(cells: Cells, missing_values: tuple[str, ...]) -> dict[str, Ints]:
    """Return the value digests of each column of `cells`."""
    return dict(zip(cells, column_digests(list(cells.values()), missing_values), strict=True))


def salt_digests(name: str, digests: Ints) -> Ints:
    """Return the term that column `name` adds to each row's digest. It is 0 where the value is missing."""
    salt = np.array([xxhash.xxh3_64_intdigest(name.encode(errors="replace"))], np.uint64)
    terms: Ints = mixed(digests, salt) * (digests != 0)
    return terms


def digest_rows(columns: ColumnDigests, row_count: int, names: Collection[str] | None = None) -> Ints:
    """Return a digest of each row over the `columns` in `names`, or all. It ignores their order and missing values."""
    total = np.zeros(row_count, np.uint64)
    for name, digests in columns.items():
        if names is None or name in names:
            total += salt_digests(name, digests)
    return total
