"""Arrow IPC: the file format (Feather) and the stream format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import replace
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from dataset_split.formats.base import Block, MismatchError, Scan, Source, Target, Wanted, Writer
from dataset_split.formats.typed import columnar, metadata
from dataset_split.formats.typed.dictionaries import (
    can_unify_natively,
    has_same_order,
    merge_dictionaries,
    replace_dictionary,
)
from dataset_split.options.declarations import ReadOptions
from dataset_split.runtime.parallel import Pace
from dataset_split.runtime.storage import IN_ORDER, TOP, Fetch, File
from dataset_split.util import quoted
from dataset_split.util.arrow_casts import cast_array, contains_type, decode_array, get_decoded_type

_FRAMES = frozendict({b"\x04\x22\x4d\x18": "lz4", b"\x28\xb5\x2f\xfd": "zstd"})


class ArrowTarget(columnar.TypedTarget, frozen=True):
    """Writes Arrow in the input's own variant and compression."""

    schema: pa.Schema
    is_stream: bool
    codec: str | None
    dictionaries: dict[int, pa.Array]  # All the values of each dictionary column, without views, by column index.

    @property
    def waiting_bytes(self) -> int:
        return columnar.batch_bytes(len(self.schema)) // 4

    def open(self, stream: IO[bytes], name: str, rows: int) -> Writer:
        settings = pa.ipc.IpcWriteOptions(compression=self.codec, use_threads=False, emit_dictionary_deltas=True)
        writer = (pa.ipc.new_stream if self.is_stream else pa.ipc.new_file)(stream, self.schema, options=settings)
        decoded_schema = columnar.carried_schema(self.schema)
        max_batch_rows = columnar.get_max_batch_rows(self.schema)

        def write(table: pa.Table) -> None:
            # The file format holds one dictionary a column, and each input file brings its own.
            for number, values in () if self.is_stream else self.dictionaries.items():
                field = decoded_schema[number]
                chunks = [replace_dictionary(chunk, values) for chunk in table.column(number).chunks]
                table = table.set_column(number, field, pa.chunked_array(chunks))
            for batch in table.combine_chunks().to_batches(max_batch_rows):
                writer.write_batch(columnar.as_schema(batch, self.schema))

        return columnar.RowGroups(write, writer.close, decoded_schema, self.waiting_bytes)

    def restore_encodings(self, columns: list[pa.Array]) -> list[pa.Array]:
        return [
            cast_array(values, data_type) if contains_type(data_type, pa.types.is_run_end_encoded) else values
            for values, data_type in zip(columns, self.schema.types, strict=True)
        ]

    def add_dictionaries(self, batch: pa.RecordBatch) -> None:
        """Merge the dictionary of each dictionary column of `batch` into `dictionaries`."""
        for index, data_type in enumerate(batch.schema.types):
            if pa.types.is_dictionary(data_type):
                values = decode_array(batch.column(index).dictionary)
                self.dictionaries[index] = merge_dictionaries([self.dictionaries.get(index, values), values])

    def extended(self, name: str, kind: pa.DataType) -> Target:
        return replace(self, schema=self.schema.append(pa.field(name, kind)))

    def joined(self, other: ArrowTarget) -> Target:
        schema, dictionaries = columnar.common_schema(self.schema, other.schema), {}
        schema = schema.with_metadata(metadata.joined(self.schema.metadata or {}, other.schema.metadata or {}))
        for number in self.dictionaries.keys() | other.dictionaries.keys():
            field = schema[number]
            value_type = get_decoded_type(field.type.value_type)
            inputs = [target.dictionaries[number] for target in (self, other) if number in target.dictionaries]
            inputs = [cast_array(values, value_type) for values in inputs]
            merged = dictionaries[number] = merge_dictionaries(inputs)
            if merged is inputs[0]:
                continue
            if field.type.ordered and not all(has_same_order(merged, values) for values in inputs):
                raise MismatchError(f"the order of the categories of column {quoted(field.name)}")
            if len(merged) >= 1 << field.type.index_type.bit_width - 1:
                wider_type = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
                schema = schema.set(number, field.with_type(wider_type))
        nested = any("dictionary<" in str(kind) and not pa.types.is_dictionary(kind) for kind in schema.types)
        return replace(self, schema=schema, is_stream=self.is_stream or nested, dictionaries=dictionaries)


class ArrowSource(Source):
    """An Arrow file or stream. Every batch is validated as it is scanned."""

    format = "arrow"

    def __init__(self, file: File, compression: str | None, options: ReadOptions, hints: Sequence[str]) -> None:
        self.file = file
        with file.open(TOP) as stream:
            self._is_stream = stream.read(6) != b"ARROW1"
        with self._open(TOP) as reader:
            self.columns, self.index_columns = reader.schema.names, columnar.pandas_index(reader.schema)
        self.seekable = not self._is_stream

    @contextmanager
    def _open(self, fetch: Fetch = IN_ORDER) -> Iterator[Any]:
        with columnar.reading(self.file.name, "Arrow"), self.file.open_arrow(fetch) as stream:
            yield (pa.ipc.open_stream if self._is_stream else pa.ipc.open_file)(stream)

    def _batches(self, first: int = 0, stop: int | None = None) -> Iterator[pa.RecordBatch]:
        with self._open() as reader:
            if self._is_stream:
                yield from islice(reader, first, stop)
            else:
                yield from map(reader.get_batch, range(reader.num_record_batches)[first:stop])

    def _valid_batches(self) -> Iterator[pa.RecordBatch]:
        with columnar.reading(self.file.name, "Arrow"):
            for batch in self._batches():
                batch.validate(full=True)
                yield batch

    def _codec(self) -> str | None:
        """pyarrow does not say how a file was compressed, but the first body's frames do."""
        with columnar.reading(self.file.name, "Arrow"), self.file.open_arrow(TOP) as stream:
            stream.seek(0 if self._is_stream else 8)
            with_body = (message.body for message in pa.ipc.MessageReader.open_stream(stream) if message.body)
            try:
                return _FRAMES.get(next(with_body)[8:12].to_pybytes())
            except StopIteration, pa.ArrowInvalid, OSError:
                return None

    def head(self, columns: Sequence[str]) -> dict[str, pa.Array]:
        return columnar.head_of(self._valid_batches(), columns)

    def scan(self, wanted: Wanted, pace: Pace) -> Scan:
        blocks: list[Block] = []

        def batches() -> Iterator[pa.RecordBatch]:
            for number, batch in enumerate(self._valid_batches()):
                blocks.extend([Block(len(batch), batch.get_total_buffer_size(), number)] if len(batch) else [])
                target.add_dictionaries(batch)
                yield batch

        with self._open() as reader:
            target = ArrowTarget(reader.schema, self._is_stream, self._codec(), {})
        with columnar.reading(self.file.name, "Arrow"):
            return columnar.scan_batches(batches(), wanted, pace, blocks, self.hash, target)

    def load(self, blocks: Sequence[Block], target: Target) -> Iterator[pa.RecordBatch]:
        assert isinstance(target, ArrowTarget)
        schema = columnar.carried_schema(target.schema)
        remapped_indices = [index for index, values in target.dictionaries.items() if not can_unify_natively(values)]
        for batch in filter(len, self._batches(blocks[0].position, blocks[-1].position + 1)):
            batch = columnar.as_schema(batch, schema)
            for index in remapped_indices:
                column = replace_dictionary(batch.column(index), target.dictionaries[index])
                batch = batch.set_column(index, schema[index], column)
            yield from columnar.slices(batch)
