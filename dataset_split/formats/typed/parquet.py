"""Reading Parquet: its keys, its rows, and what its parts must keep of it."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dataset_split.formats.base import HEAD_ROWS, Block, Scan, Source, Target, Wanted
from dataset_split.formats.nested import path_in
from dataset_split.formats.typed import columnar, row_groups
from dataset_split.formats.typed.parquet_target import ParquetTarget, encoded_like, leaves_of
from dataset_split.options.declarations import ReadOptions
from dataset_split.runtime.parallel import Pace
from dataset_split.runtime.storage import File, is_url
from dataset_split.util import DataError, arrow
from dataset_split.util.integers import Ints


class _Geometry(pa.ExtensionType):  # type: ignore[misc]
    """Unless a type of this name is registered, pyarrow reads geometry columns as plain binary."""

    def __init__(self, storage: pa.DataType | None = None, details: bytes = b"") -> None:
        self._details = details
        super().__init__(storage or pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self) -> bytes:
        return self._details

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, details: bytes) -> _Geometry:
        return cls(storage, details)


_REGISTRY = threading.Lock()
# A file is opened many times in a row, and a footer of many columns or row groups is slow to read and large to keep.
_LAST_FOOTER = WeakKeyDictionary[Source, pq.FileMetaData]()


@contextmanager
def _knowing_geometry() -> Iterator[None]:
    """Register the type only while a schema is read, since the registry belongs to the whole process."""
    with _REGISTRY, ExitStack() as stack:
        with suppress(pa.ArrowKeyError):  # the caller has a type of its own
            pa.register_extension_type(geometry := _Geometry())
            stack.callback(pa.unregister_extension_type, geometry.extension_name)
        yield


class _OpenFile(pq.ParquetFile):  # type: ignore[misc]
    """pyarrow works the schema out anew on each use, with the types that are registered then."""

    schema_arrow: pa.Schema = None

    def __init__(self, source: Any, **options: Any) -> None:
        super().__init__(source, **options)
        self.schema_arrow = self.reader.schema_arrow


class ParquetSource(Source):
    """A Parquet file. A scan decodes only the columns that it needs."""

    format = "parquet"

    def __init__(self, file: File, compression: str | None, options: ReadOptions, hints: Sequence[str]) -> None:
        self.file, self.columns, self._unit = file, list[str](), "ns"
        self._saves_space, self._access = bool(options.link), row_groups.Access()
        with self._open() as parquet:
            schema = parquet.schema_arrow
            self._access = row_groups.Access.in_store(parquet.metadata) if is_url(file.path) else self._access
            self._plain_size = row_groups.plain_size(parquet.metadata)
            self._int96_paths = [leaf.path for leaf in parquet.schema if leaf.physical_type == "INT96"]
        self.columns, self.index_columns = schema.names, columnar.pandas_index(schema)
        self.range_index, self._index = _range_index(schema), dict[str, Any]()
        if self.range_index and self.range_index["label"] is not None:
            self.store_index()

    @property
    def plain_size(self) -> int:
        return max(self.file.size, self._plain_size)

    def agree_with(self, others: Sequence[Any]) -> None:
        """Store the files' unnamed indexes too, if all have one and any is not simply 0, 1, 2."""
        indexes: list[Any] = [source.range_index for source in (self, *others)]
        if all(indexes) and any((index["start"], index["step"]) != (0, 1) for index in indexes):
            for source in (self, *others):
                source.store_index()

    def store_index(self) -> None:
        """Make a column of pandas' RangeIndex, which stands in the metadata alone and would be wrong for any part."""
        if self.range_index and not self._index:
            self._index = self.range_index
            self.columns, self.index_columns = [*self.columns, self._index["name"]], [self._index["name"]]

    @contextmanager
    def _open(self, unit: str | None = None, coded: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
        with columnar.reading(self.file.name, "Parquet"), self.file.open_arrow(self._access.fetch) as stream:
            with _knowing_geometry():
                parquet = _OpenFile(
                    stream,
                    metadata=_LAST_FOOTER.get(self),
                    pre_buffer=self._access.whole_groups,
                    buffer_size=max(1 << 12, self._access.buffer_bytes // max(len(self.columns), 16)),
                    coerce_int96_timestamp_unit=unit or self._unit,
                    read_dictionary=list(coded) or None,
                    page_checksum_verification=True,
                )
            _LAST_FOOTER.clear()
            _LAST_FOOTER[self] = parquet.metadata
            yield parquet

    def _batches(
        self, groups: Sequence[int], names: Sequence[str] | None, coded: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        with self._open(coded=coded) as parquet:
            meta, index = parquet.metadata, self._index
            stored = None if names is None else self._stored(names)
            row = sum(meta.row_group(group).num_rows for group in range(groups[0])) if index and groups else 0
            for run, size in row_groups.runs(parquet, groups):
                if stored is None and len(run) == 1 and row_groups.is_wide_and_short(meta.row_group(run[0])):
                    batches = row_groups.in_bands(parquet, run[0], size)
                else:
                    batches = parquet.iter_batches(size, run, stored, use_threads=False)
                for batch in batches:
                    if index:
                        ids = index["start"] + index["step"] * np.arange(row, row + len(batch))
                        batch, row = (batch.append_column(index["name"], arrow.from_numpy(ids)), row + len(batch))
                    yield batch

    def _stored(self, columns: Sequence[str]) -> list[str]:
        known = set(self.columns) - {self._index.get("name")}
        return [name for name in columns if name in known]

    def head(self, columns: Sequence[str]) -> dict[str, pa.Array]:
        with self._open() as parquet:
            stored = self._stored(columns)
            return columnar.head_of(parquet.iter_batches(HEAD_ROWS, columns=stored, use_threads=False), stored)

    def scan(self, wanted: Wanted, pace: Pace) -> Scan:
        self._unit = self._int96_unit()
        with self._open() as parquet:
            groups = map(parquet.metadata.row_group, range(parquet.metadata.num_row_groups))
            # The footer's own total is not trusted: some writers leave it at 0.
            blocks = [Block(g.num_rows, g.total_byte_size, n) for n, g in enumerate(groups) if g.num_rows]
            target, lost = self._target(parquet, blocks)
        roots = (path_in(name, self.columns)[0] for name in wanted.columns)
        names = list(dict.fromkeys([*roots, *(column.name for column in wanted.fingerprint_columns)]))
        batches = self._batches([block.position for block in blocks], None if wanted.digests else names, target.coded)
        unnamed = bool(self._index) and self._index["label"] is None  # row numbers must not change a row's id
        scan = columnar.scan_batches(batches, wanted, pace, blocks, self.hash, target, unnamed)
        for leaf in lost:
            message = (
                f"{self.file.name}: column {leaf.path!r} has the type {leaf.logical_type}, which pyarrow cannot write."
            )
            scan.notes.warn(
                "type-lost", f"{message} Its bytes are kept, as plain binary. --emit indices writes no rows."
            )
        return scan

    def load(self, blocks: Sequence[Block], target: Target) -> Iterator[pa.RecordBatch]:
        assert isinstance(target, ParquetTarget)
        schema = target.carried
        for batch in self._batches([block.position for block in blocks], None, target.coded):
            yield columnar.as_schema(batch, schema)

    def pick(self, blocks: Sequence[Block], rows: Ints, columns: Sequence[str] | None) -> pa.RecordBatch | None:
        """The first rows of a row group need only its first pages."""
        if self._index or rows[-1] >= min(blocks[0].rows, row_groups.FIRST_ROWS):
            return None
        with self._open() as parquet:
            stored = self._stored(columns or ()) or None
            top = next(parquet.iter_batches(int(rows[-1]) + 1, [blocks[0].position], stored, use_threads=False))
        if len(top) <= rows[-1]:  # Arrow has cut it short, as its texts are very long
            return None
        return columnar.as_schema(top, columnar.carried_schema(top.schema)).take(arrow.from_numpy(rows))

    def _int96_unit(self) -> str:
        """The unit in which every INT96 timestamp survives. pyarrow wraps those that do not, silently."""
        units = {"ns", "us"}
        for path in self._int96_paths:
            readings = []
            for unit in ("ns", "us", "ms"):
                with self._open(unit) as parquet:
                    readings.append(_instants(arrow.whole(parquet.read([path]).column(0))))
            ns, us, ms = readings
            units -= {"ns"} if (ns // 1_000_000 != ms).any() else set()
            units -= {"us"} if (us // 1000 != ms).any() or (us * 1000 != ns).any() else set()
            if not units:
                raise DataError(
                    f"{self.file.name}: column {path!r} holds an INT96 timestamp that cannot be kept exactly. "
                    "Rewrite the column as an INT64 timestamp."
                )
        return min(units)

    def _target(self, parquet: pq.ParquetFile, blocks: list[Block]) -> tuple[ParquetTarget, list[Any]]:
        """How to write the file's rows, and the columns whose type that cannot keep."""
        schema, leaves = parquet.schema_arrow, list(parquet.schema)
        settings: dict[str, Any] = {
            "use_deprecated_int96_timestamps": any(leaf.physical_type == "INT96" for leaf in leaves),
            "store_decimal_as_integer": any(
                leaf.logical_type.type == "DECIMAL" and leaf.physical_type.startswith("INT") for leaf in leaves
            ),
            "write_time_adjusted_to_utc": any("Time(isAdjustedToUTC=true" in str(leaf.logical_type) for leaf in leaves),
            "use_compliant_nested_type": False,  # keep the names that the input gave its list items
        }
        geometries = {f.name for f in schema if getattr(f.type, "extension_name", None) == "geoarrow.wkb"}
        bare = [leaf.path for leaf in leaves if leaf.path in geometries and "Geo" not in str(leaf.logical_type)]
        target = ParquetTarget(schema, dict(parquet.metadata.metadata or {}), settings, bare=tuple(bare))
        written = leaves_of(target)
        if blocks:
            groups = sorted((parquet.metadata.row_group(b.position) for b in blocks), key=lambda group: -group.num_rows)
            target = encoded_like(target, written, groups, self._saves_space)
        if self._index:
            target = _with_stored_index(target, self._index["name"])
        return target, [leaf for leaf, kept in zip(leaves, written, strict=False) if _loses_type(leaf, kept)]


def _loses_type(leaf: Any, kept: Any) -> bool:
    return bool("BYTE_ARRAY" in leaf.physical_type and str(leaf.logical_type) != "None" == str(kept.logical_type))


def _instants(values: pa.Array) -> Any:
    while pa.types.is_nested(values.type):
        if pa.types.is_struct(values.type):
            values = next(child for child in values.flatten() if "timestamp" in str(child.type))
        else:
            values = values.values
    return arrow.to_numpy(values.drop_null())


def _range_index(schema: pa.Schema) -> dict[str, Any] | None:
    """A pandas RangeIndex: its start and step, its own `label`, and the `name` that a column of it would have."""
    with suppress(ValueError, LookupError, TypeError):
        (index,) = json.loads((schema.metadata or {})[b"pandas"])["index_columns"]
        if index["kind"] == "range":
            label = index["name"]
            name = "__index_level_0__" if label is None or str(label) in schema.names else str(label)
            return None if name in schema.names else {**index, "label": label, "name": name}
    return None


def _with_stored_index(target: ParquetTarget, name: str) -> ParquetTarget:
    described = json.loads(target.schema.metadata[b"pandas"])
    label = described["index_columns"][0]["name"]
    described["index_columns"] = [name]
    described["columns"].append(
        {"name": label, "field_name": name, "pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    )
    target = replace(target, metadata={**target.metadata, b"pandas": json.dumps(described).encode()})
    return target.with_schema(target.schema.append(pa.field(name, pa.int64())))
