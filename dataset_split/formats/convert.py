"""--to: parsed cells, written in another format under one schema."""

from collections import Counter
from collections.abc import Callable
from copy import replace

import pyarrow as pa
from msgspec import Struct

from dataset_split.formats import inference
from dataset_split.formats.base import Target
from dataset_split.formats.names import CATALOG, Format
from dataset_split.formats.text.delimited import DelimitedTarget, delimited_rows
from dataset_split.formats.text.jsonl import JsonTarget, json_rows, json_strings
from dataset_split.formats.text.records import Dialect
from dataset_split.formats.typed import columnar
from dataset_split.formats.typed.parquet_target import ParquetTarget
from dataset_split.util import DataError, arrow, listed
from dataset_split.util.values import as_json, as_text

Cells = list[tuple[str, pa.Array]]
Survey = dict[str, inference.Kind]
_SEPARATORS = frozendict({name: format.separator for name, format in CATALOG.items() if format.separator})


class Conversion(Struct, frozen=True):
    """A change of format. It has a schema once settled() has been called."""

    origin: str
    to: str
    missing: tuple[str, ...]
    for_reading: bool = False
    schema: pa.Schema | None = None
    flattened: tuple[str, ...] = ()  # columns of lists or objects that no one type fits

    @property
    def _from(self) -> Format:
        return CATALOG[self.origin]

    @property
    def keeps_rows(self) -> bool:
        """Whether the rows are in the wanted format already, so that no cell needs parsing."""
        return self.to not in _SEPARATORS and (
            self.origin == self.to or self._from.any_keys == CATALOG[self.to].any_keys is True
        )

    def survey(self, cells: Cells) -> Survey:
        """The types that one block's cells need."""
        if self.to in _SEPARATORS or self._from.only_text:
            return dict.fromkeys(dict(cells), inference.Kind(arrow.TEXT))
        if self._from.any_keys:
            return {name: inference.kind_of_json(raw) for name, raw in cells}
        return {
            name: inference.kind_of_text(inference.blank_to_null(text, self.missing), self.for_reading)
            for name, text in cells
        }

    def settled(self, columns: list[str], types: pa.Schema | None, surveys: Callable[[], list[Survey]]) -> Conversion:
        """This conversion with its schema. The surveys, a pass over the input, are taken only if needed."""
        if self.to in _SEPARATORS and not self._from.any_keys:
            return replace(self, schema=pa.schema([(name, pa.string()) for name in columns]))
        if twice := [name for name, count in Counter(columns).items() if count > 1]:
            raise DataError(f"{self.to} cannot hold two columns of one name: {listed(twice)}. Rename one.")
        if types is not None:
            return replace(self, schema=columnar.carried_schema(types))
        kinds: Survey = {}
        for survey in surveys():
            for name, kind in survey.items():
                kinds[name] = inference.widest(kinds.get(name, kind), kind)
        settled = {name: inference.settled(kind) for name, kind in kinds.items()}
        flattened = tuple(name for name, kind in kinds.items() if kind.nested and settled[name] == pa.string())
        return replace(self, schema=pa.schema(settled), flattened=flattened)

    def target(self, metadata: dict[bytes, bytes] | None) -> Target:
        """How the converted rows are written."""
        assert self.schema is not None
        if self.to == "jsonl":
            return JsonTarget()
        if self.to == "parquet":
            return ParquetTarget.new(self.schema.with_metadata(metadata or {}))
        sep = _SEPARATORS[self.to]
        head = delimited_rows([arrow.texts([name]) for name in self.schema.names], sep).column(0)[0].as_py()
        return DelimitedTarget(head, dialect=Dialect(sep, True), width=len(self.schema))

    def typed(self, cells: Cells) -> list[pa.Array]:
        """One block's cells as arrays of the schema's types."""
        assert self.schema is not None
        if self._from.typed or self._from.only_text:
            return [values for _, values in cells]
        if self._from.any_keys:
            pairs = zip(self._by_name(cells), self.schema.types, strict=True)
            try:
                return [inference.from_json(raw, kind) for raw, kind in pairs]
            except pa.ArrowException as error:
                raise DataError(f"A nested JSON value cannot be kept exactly ({error}). Use --to csv.") from error
        pairs = zip(cells, self.schema.types, strict=True)
        return [
            inference.blank_to_null(text, () if kind == pa.string() else self.missing).cast(kind)
            for (_, text), kind in pairs
        ]

    def _by_name(self, cells: Cells) -> list[pa.Array]:
        assert self.schema is not None
        found, absent = dict(cells), pa.repeat(arrow.scalar(""), len(cells[0][1]))
        return [found.get(name, absent) for name in self.schema.names]

    def apply(self, cells: Cells) -> pa.RecordBatch:
        """One block's cells as rows that the target can write."""
        assert self.schema is not None
        if self.to in _SEPARATORS:
            text = map(json_strings, self._by_name(cells)) if self._from.any_keys else (as_text(v) for _, v in cells)
            return delimited_rows(list(text), _SEPARATORS[self.to])
        columns = self.typed(cells)
        if self.to == "jsonl":
            return json_rows(self.schema.names, list(map(as_json, columns)))
        return columnar.as_schema(pa.RecordBatch.from_arrays(columns, self.schema.names), self.schema)
