"""Writing Parquet with the input's schema, metadata and encodings, and with the codecs that shrank it."""

import base64
import io
from collections import Counter
from copy import replace
from functools import cached_property
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import field

from dataset_split.formats.base import Target, Writer
from dataset_split.formats.typed import columnar, metadata
from dataset_split.util import DataError, arrow, quoted
from dataset_split.util.arrow_casts import contains_type, replace_types

# Version 1 pages suit every reader. Large batches spare the writer most of its work on statistics.
_PAGES: frozendict[str, Any] = frozendict(
    {"data_page_version": "1.0", "write_batch_size": 1 << 14, "max_rows_per_page": 1 << 15}
)
_BUFFER_BYTES = 1 << 17
_CODED_ROWS = 1 << 13
_LARGE_COLUMN_BYTES, _LEAST_SAVING = 16_000_000, 0.08
_PACKED_ENCODINGS = ("DELTA_BINARY_PACKED", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT")
_CODECS = frozendict({"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "UNKNOWN": "LZ4"})


class ParquetTarget(columnar.TypedTarget, frozen=True, dict=True):
    """Writes Parquet with the input's schema, metadata and codecs."""

    schema: pa.Schema  # as readers see it
    metadata: dict[bytes, bytes] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    coded: tuple[str, ...] = ()  # text columns that stay dictionaries from the reader to the writer
    bare: tuple[str, ...] = ()  # geometry columns that the input stores as plain binary
    unshrinking: tuple[str, ...] = ()  # columns to write without their codec

    @classmethod
    def new(cls, schema: pa.Schema) -> ParquetTarget:
        """For rows that were not Parquet before. A dictionary seldom pays on anything but text."""
        schema = columnar.carried_schema(schema)
        textual = [f.name for f in schema if arrow.is_text(f.type) or pa.types.is_dictionary(f.type)]
        options = {"use_dictionary": textual}
        return cls(schema, dict(schema.metadata or {}), options).with_schema(schema)

    @cached_property
    def carried(self) -> pa.Schema:
        """The schema in which rows travel from the reader to the writer."""
        types = dict.fromkeys(self.coded, pa.dictionary(pa.int32(), pa.string()))
        types |= dict.fromkeys(self.bare, pa.binary())
        return pa.schema([f.with_type(types.get(f.name, f.type)) for f in columnar.carried_schema(self.schema)])

    @property
    def waiting_bytes(self) -> int:
        """The size of a row group. Each column has a dictionary in each, which only enough rows pay for."""
        return min(max(4 << 20, len(self.schema) << 15), 192 << 20)

    def open(self, stream: IO[bytes], name: str, rows: int) -> Writer:
        for column in self.carried:
            if not is_parquet_type(column.type):
                raise DataError(
                    f"Column {quoted(column.name)} has the type {column.type}, which Parquet cannot store. "
                    "Pass --to jsonl or --emit indices."
                )
        # The input's own metadata, its stored Arrow schema included, takes the place of a new one.
        buffered = pa.BufferedOutputStream(pa.PythonFile(stream, "w"), _BUFFER_BYTES)  # Python's lock is seldom needed
        options = {**_PAGES, **self.options}
        if self.unshrinking:
            options["compression"] = options["compression"] | dict.fromkeys(self.unshrinking, "NONE")
        writer = pq.ParquetWriter(buffered, self.carried, store_schema=False, **options)
        writer.is_open = False  # or an abandoned writer would write a footer when it is collected
        if self.metadata:
            writer.writer.add_key_value_metadata(self.metadata)

        def write(table: pa.Table) -> None:
            # A dictionary that changes within a row group is written out as plain text.
            writer.writer.write_table(table.unify_dictionaries(), len(table))

        def close() -> None:
            writer.writer.close()
            buffered.detach()  # which flushes it, and leaves the stream open

        return columnar.RowGroups(write, close, self.carried, self.waiting_bytes)

    def get_stored_type(self, data_type: pa.DataType) -> pa.DataType:
        return replace_types(data_type, _get_parquet_temporal_type)

    def with_schema(self, schema: pa.Schema) -> ParquetTarget:
        """This target with another schema, which is also stored in its metadata."""
        others = {key: value for key, value in self.metadata.items() if key != metadata.ARROW_SCHEMA}
        schema = schema.with_metadata(others)
        stored = base64.b64encode(schema.serialize())
        return replace(self, schema=schema, metadata={**others, metadata.ARROW_SCHEMA: stored})

    def extended(self, name: str, kind: pa.DataType) -> ParquetTarget:
        options = {**self.options, "use_dictionary": [*self.options.get("use_dictionary", []), name]}
        extended = replace(self, options=options, metadata=metadata.with_column(self.metadata, name, kind))
        return extended.with_schema(self.schema.append(pa.field(name, kind)))

    def joined(self, other: ParquetTarget) -> Target:
        shared = metadata.joined(self.metadata, other.metadata)
        schema = columnar.common_schema(self.schema, other.schema)
        coded = tuple(name for name in self.coded if name in other.coded)
        unshrinking = tuple(path for path in self.unshrinking if path in other.unshrinking)
        joined = replace(self, metadata=shared, coded=coded, unshrinking=unshrinking)
        return joined if schema.equals(self.schema) and shared == self.metadata else joined.with_schema(schema)


def _get_parquet_temporal_type(data_type: pa.DataType) -> pa.DataType:
    """Return the type that Parquet stores `data_type` as: it has no unit of seconds and no 64-bit date."""
    if pa.types.is_timestamp(data_type) and data_type.unit == "s":
        return pa.timestamp("ms", data_type.tz)
    if data_type == pa.time32("s"):
        return pa.time32("ms")
    return pa.date32() if pa.types.is_date64(data_type) else data_type


def is_parquet_type(data_type: pa.DataType) -> bool:
    """Return whether a column of `data_type` can be written to Parquet and read back with its values and encoding."""
    return not contains_type(data_type, _is_unsupported_by_parquet)


def _is_unsupported_by_parquet(data_type: pa.DataType) -> bool:
    if pa.types.is_dictionary(data_type):
        value_type = data_type.value_type
        if pa.types.is_null(value_type) or pa.types.is_duration(value_type):  # A duration is read back as an integer.
            return True
        return bool(value_type.num_fields) or isinstance(value_type, pa.BaseExtensionType)
    if pa.types.is_struct(data_type):
        return not data_type.num_fields
    if pa.types.is_decimal(data_type):
        return not 0 <= data_type.scale <= data_type.precision
    return bool(
        pa.types.is_union(data_type) or pa.types.is_interval(data_type) or pa.types.is_run_end_encoded(data_type)
    )


def leaves_of(target: ParquetTarget) -> list[Any]:
    """The columns that this target would write."""
    probe = io.BytesIO()
    target.open(probe, "", 0).close()
    return list(pq.ParquetFile(pa.py_buffer(probe.getvalue())).schema)


def encoded_like(target: ParquetTarget, leaves: list[Any], groups: list[Any], keeps_codecs: bool) -> ParquetTarget:
    """Take each column's codec and encoding from the first row group, and a dictionary only where it paid there."""
    codecs, dictionaries, coded, encodings, unshrinking = {}, [], [], {}, []
    uses = Counter(target.schema.names)
    # Small row groups are quicker to read together as plain text than one by one as dictionaries.
    reads_coded = len(groups) == 1 or groups[0].num_rows >= _CODED_ROWS
    texts = {f.name for f in target.schema if reads_coded and arrow.is_text(f.type) and uses[f.name] == 1}
    categories = {f.name for f in target.schema if "dictionary<" in str(f.type)}
    for number, leaf in enumerate(leaves):
        chunk = groups[0].column(number)
        codecs[leaf.path] = _CODECS.get(chunk.compression, chunk.compression)
        gains = chunk.has_dictionary_page and _dictionary_gains(chunk)
        if gains or leaf.path in categories or leaf.path.split(".")[0] in categories:
            dictionaries.append(leaf.path)
        elif leaf.physical_type == chunk.physical_type and (packed := _packed_encoding(chunk)):
            encodings[leaf.path] = packed
        elif (
            not keeps_codecs
            and _is_snappy_in_vain([chunk], len(groups))  # most columns are settled by one chunk
            and _is_snappy_in_vain([each.column(number) for each in groups])
        ):
            unshrinking.append(leaf.path)
        if gains and leaf.path in texts and chunk.data_page_offset - chunk.dictionary_page_offset < 1 << 16:
            coded.append(leaf.path)
    compression = codecs if len(set(codecs.values())) > 1 or unshrinking else next(iter(codecs.values()), "NONE")
    options = {**target.options, "compression": compression, "use_dictionary": dictionaries}
    options |= {"column_encoding": encodings} if encodings else {}
    return replace(target, options=options, coded=tuple(coded), unshrinking=tuple(unshrinking))


def _is_snappy_in_vain(chunks: list[Any], times: int = 1) -> bool:
    """Whether these chunks, so many times over, are large and hardly shrink. Snappy would take most of their time."""
    plain = sum(chunk.total_uncompressed_size for chunk in chunks)
    packed = sum(chunk.total_compressed_size for chunk in chunks)
    is_large, hardly_shrinks = plain * times > _LARGE_COLUMN_BYTES, packed > (1 - _LEAST_SAVING) * plain
    return bool(is_large and hardly_shrinks and chunks[0].compression == "SNAPPY")


def _packed_encoding(chunk: Any) -> str | None:
    """The delta or byte-stream encoding of a column, if it has one. Few readers know byte streams of byte arrays."""
    known = _PACKED_ENCODINGS[: -1 if "BYTE_ARRAY" in chunk.physical_type else None]
    return next((name for name in known if name in chunk.encodings), None)


def _dictionary_gains(chunk: Any) -> bool:
    """Whether the dictionary page is small beside the values that it stands for."""
    page = chunk.data_page_offset - chunk.dictionary_page_offset
    return bool(page < min(1 << 18, max(chunk.num_values, 1 << 10)))
