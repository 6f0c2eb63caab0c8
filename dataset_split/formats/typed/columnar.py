"""What Parquet, Arrow and DataFrames share: typed columns in record batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import pyarrow as pa
from msgspec import Struct

from dataset_split.formats.base import HEAD_ROWS, Block, Chunk, MismatchError, Scan, Target, Wanted, no_place_for
from dataset_split.formats.fingerprints import FingerprintStore, combine_fingerprints, fingerprint_values
from dataset_split.formats.nested import follow
from dataset_split.runtime.parallel import Pace, in_threads
from dataset_split.util import DataError, arrow, digests, quoted
from dataset_split.util.arrow_casts import cast_array, contains_type, get_decoded_type
from dataset_split.util.integers import Ints


class TypedTarget(Struct, frozen=True):
    """What the targets of typed formats share."""

    @property
    def waiting_bytes(self) -> int:
        return 0

    def extended(self, name: str, kind: pa.DataType) -> Target:
        raise no_place_for(name)

    def append(self, rows: pa.RecordBatch, name: str, values: pa.Array) -> pa.RecordBatch:
        return rows.append_column(name, values)

    def restore_encodings(self, columns: list[pa.Array]) -> list[pa.Array]:
        """Return `columns` with the encodings that are removed in transit and that their digests depend on."""
        return columns

    def get_stored_type(self, data_type: pa.DataType) -> pa.DataType:
        """Return the type that a written column of `data_type` is read back as, if that changes its digests."""
        return data_type


def batch_bytes(columns: int) -> int:
    """Each column of each batch has a fixed cost, so very wide tables take larger batches."""
    return min(max(16 << 20, columns << 14), 128 << 20)


@contextmanager
def reading(name: str, format: str) -> Iterator[None]:
    """Turn Arrow's errors about a file's content into a DataError that names the file."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        if "Integers with more than 64 bits" in str(error):
            raise DataError(
                f"{name} has a 128-bit integer column, which pyarrow cannot read. Cast the column to Decimal or "
                "String, or read the file with Polars and pass the frame to dataset_split.split()."
            ) from error
        raise DataError(
            f"{name} is cut short, damaged or not {format} ({error}). Check it, or its --format."
        ) from error


def scan_batches(
    batches: Iterable[pa.RecordBatch],
    wanted: Wanted,
    pace: Pace,
    blocks: list[Block],
    hash: Callable[[], str],
    target: Target,
    undigested: int = 0,
    keys_of: Callable[[pa.RecordBatch], pa.RecordBatch] = lambda batch: batch,
) -> Scan:
    """Read what is wanted of each batch, and hash the file meanwhile. Digests omit the last `undigested` columns.

    `keys_of` gives a batch's columns, where its rows are carried in another form.
    """
    share = sum(block.size for block in blocks) / max(1, sum(block.rows for block in blocks))
    store = FingerprintStore()

    def digest_input_rows(batch: pa.RecordBatch) -> Ints:
        columns = batch.columns
        if isinstance(target, TypedTarget):
            if any(target.get_stored_type(data_type) != data_type for data_type in batch.schema.types):
                scan.digests_as_written = False
            columns = target.restore_encodings(columns)
        return digests.of_rows(columns[: len(columns) - undigested])

    def examine(batch: pa.RecordBatch) -> tuple[list[Chunk], Ints | None, Ints | None]:
        pace.advance(int(len(batch) * share))
        keys = keys_of(batch)
        fingerprints = (fingerprint_values(keys.column(column.name), column) for column in wanted.fingerprint_columns)
        return (
            [Chunk.of(follow(keys, name)) for name in wanted.columns],
            digest_input_rows(batch) if wanted.digests else None,
            store.store_array(combine_fingerprints(fingerprints)) if wanted.fingerprint_columns else None,
        )

    scan = Scan(blocks, {}, [], "", target, digests_as_written=not undigested)

    def read_keys() -> None:
        found = in_threads(examine, filter(len, batches), pace.threads)
        scan.cells = {name: [cells[number] for cells, _, _ in found] for number, name in enumerate(wanted.columns)}
        scan.digests = [rows for _, rows, _ in found if rows is not None]
        scan.fingerprints = [rows for _, _, rows in found if rows is not None]

    def read_hash() -> None:
        scan.hash = hash()

    in_threads(lambda task: task(), [read_keys, read_hash], pace.threads)
    return scan


def digest_stored_rows(batch: pa.RecordBatch, target: Target) -> Ints:
    """Return the digest that each row of `batch` has when it is read from a file that `target` wrote."""
    columns = batch.columns
    if isinstance(target, TypedTarget):
        columns = [
            cast_array(values, target.get_stored_type(values.type)) for values in target.restore_encodings(columns)
        ]
    return digests.of_rows(columns)


def head_of(batches: Iterable[pa.RecordBatch], columns: Sequence[str]) -> dict[str, pa.Array]:
    """These columns of the first rows."""
    for batch in filter(len, batches):
        return {name: batch.column(name)[:HEAD_ROWS] for name in columns}
    return {}


def pandas_index(schema: pa.Schema) -> list[str]:
    """The columns in which pandas stored its index."""
    with suppress(ValueError, LookupError, TypeError):
        return [name for name in schema.pandas_metadata["index_columns"] if name in schema.names]
    return []


def slices(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """A batch in pieces of a bounded size, without copying."""
    step = max(1, len(batch) * batch_bytes(batch.num_columns) // max(1, batch.get_total_buffer_size()))
    return (batch.slice(start, step) for start in range(0, len(batch), step))


def carried_schema(schema: pa.Schema) -> pa.Schema:
    """The schema in which rows travel: the same, without views and run ends, which `filter` does not support."""
    return pa.schema([field.with_type(get_decoded_type(field.type)) for field in schema], schema.metadata)


def get_max_batch_rows(schema: pa.Schema) -> int | None:
    """Return the maximum row count of a batch of `schema`. Only 16-bit run ends impose one."""

    def has_int16_run_ends(data_type: pa.DataType) -> bool:
        return bool(pa.types.is_run_end_encoded(data_type) and data_type.run_end_type == pa.int16())

    return 2**15 - 1 if any(contains_type(data_type, has_int16_run_ends) for data_type in schema.types) else None


def as_schema(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The batch with each column cast to the schema's type."""
    if batch.schema.equals(schema):
        return batch
    pairs = zip(batch.columns, schema.types, strict=True)
    return pa.RecordBatch.from_arrays([cast_array(values, data_type) for values, data_type in pairs], schema=schema)


def common_schema(one: pa.Schema, other: pa.Schema) -> pa.Schema:
    """The schema of both, where they differ only in nullability, columns that are all null, or offset widths.

    Raises MismatchError, naming the column, where they differ in more.
    """
    pairs = list(zip(one, other, strict=True))
    for ours, theirs in pairs:
        if _extension(ours.type) != _extension(theirs.type):
            raise MismatchError(f"the coordinate system or extension type of column {quoted(ours.name)}")
    return one if one.equals(other) else pa.schema([_common_field(*pair) for pair in pairs], one.metadata)


def _extension(kind: pa.DataType) -> bytes | None:
    return kind.__arrow_ext_serialize__() if isinstance(kind, pa.ExtensionType) else None


def _common_field(ours: pa.Field, theirs: pa.Field) -> pa.Field:
    for pair in ((ours, theirs), (ours.with_type(_widened(ours.type)), theirs.with_type(_widened(theirs.type)))):
        with suppress(pa.ArrowException):
            return pa.unify_schemas([pa.schema([field]) for field in pair])[0]
    raise MismatchError(f"the type of column {quoted(ours.name)}: {theirs.type} and {ours.type}")


def _widened(kind: pa.DataType) -> pa.DataType:
    """The type with the widest offsets that holds the same values."""
    if arrow.is_text(kind) or kind in (pa.binary(), pa.binary_view()):
        return arrow.TEXT if arrow.is_text(kind) else arrow.BYTES
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _widened(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_widened(field.type)) for field in kind])
    return pa.large_list(_widened(kind.value_type)) if pa.types.is_list(kind) or pa.types.is_large_list(kind) else kind


class RowWriter(NamedTuple):
    """A writer that is just two functions."""

    write: Callable[[pa.RecordBatch], Any]
    close: Callable[[], Any]


class RowGroups:
    """Gathers filtered batches into groups that are large enough to encode and read well."""

    def __init__(
        self, write: Callable[[pa.Table], None], close: Callable[[], None], schema: pa.Schema, size: int
    ) -> None:
        self._write, self._close, self._schema, self._size = write, close, schema, size
        self._waiting: list[pa.RecordBatch] = []
        self._bytes = 0

    def write(self, rows: pa.RecordBatch) -> None:
        self._waiting.append(as_schema(rows, self._schema))
        self._bytes += rows.get_total_buffer_size()
        if self._bytes >= self._size:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            self._write(pa.Table.from_batches(self._waiting))
        self._waiting, self._bytes = [], 0

    def close(self) -> None:
        self._flush()
        self._close()
