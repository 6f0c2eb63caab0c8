"""A part as a pandas DataFrame."""

from copy import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dataset_split.formats.base import Wanted
from dataset_split.formats.names import CATALOG, FRAME_FORMAT, FRAME_NAME
from dataset_split.formats.typed.arrays import NpyTarget
from dataset_split.formats.typed.columnar import as_schema, carried_schema, pandas_index
from dataset_split.output.routing import Outlet
from dataset_split.output.stored import StoredSplit
from dataset_split.results.parts import open_outputs
from dataset_split.runtime.parallel import Executor, in_threads
from dataset_split.tables.aligned import AlignedTables
from dataset_split.tables.batches import TableRows
from dataset_split.util import NA_WORDS, DataError, Notes, arrow
from dataset_split.util.integers import Ints
from dataset_split.util.sorting import ranked

_CONVERSION_ERRORS = (pa.ArrowException, NotImplementedError, OverflowError, TypeError, ValueError)


def read_part(stored: StoredSplit, inputs: AlignedTables | None, name: str) -> Any:
    """A part's rows, from its own file or else the input."""
    frame = _read(stored, inputs, name)
    if stored.manifest.inputs[0].path == FRAME_NAME and isinstance(getattr(frame, "index", None), pd.RangeIndex):
        frame.index = stored.indices(name)  # a default index is not written, as it is the rows' positions
    return frame


def _read(stored: StoredSplit, inputs: AlignedTables | None, name: str) -> Any:
    number, part = stored.find(name)
    manifest, executor = stored.manifest, Executor()
    missing = (*stored.request.na, *NA_WORDS)
    entry = manifest.splits[number].parts[part]
    if stored.folder and (entry.file or manifest.data):
        # Other parts have a say in the column types, so that train and test agree.
        others = [p for split in {0, number} for p in manifest.splits[split].parts.values() if p is not entry]
        typed = manifest.tables[0].format in {name for name, format in CATALOG.items() if format.typed}
        outputs = [p.outputs() for p in (entry, *([] if typed else others))] if entry.file else [manifest.data]
        table = open_outputs(stored, outputs, executor, FRAME_FORMAT).tables[0]
        table.scan(Wanted(), executor, Notes())
    elif inputs and inputs.tables[0].sources[0].is_lasting:
        table = inputs.tables[0]
    else:
        raise DataError(f"This split has no file for {name}. Use indices({name!r}), or apply it to the data.")
    rows = table.read_rows(
        None if isinstance(table.carrier(), NpyTarget) else FRAME_FORMAT, missing, executor, for_reading=True
    )
    if stored.folder and entry.file:
        own = {piece.file for piece in entry.pieces()}
        runs = [run for run in rows.runs if run.source.file.name in own]
        return _frame(replace(rows, runs=runs), Outlet(name), executor)
    split = stored.plan.splits[number]
    outlet = Outlet(name, stored.plan.layers[split.layer], split.parts[part]._replace(drawn=False))
    return _frame(rows, outlet, executor, ranked(stored.indices(name))[1])


def _frame(table_rows: TableRows, outlet: Outlet, executor: Executor, order: Ints | None = None) -> Any:
    batches = in_threads(
        lambda batch: outlet.select(table_rows.render(batch), batch.start), table_rows.batches(), executor.threads
    )
    if isinstance(target := table_rows.target, NpyTarget):
        array = np.concatenate([target.array(batch) for batch in (target.carried(b""), *batches)], dtype=target.dtype)
        return array if order is None else array[order]
    schema = getattr(table_rows.target, "schema", None)
    table = pa.Table.from_batches(batches) if batches else pa.Table.from_batches([], schema)
    if order is not None:
        table = table.take(arrow.from_numpy(order))
    return convert_to_pandas(table, schema)


def convert_to_pandas(table: pa.Table, schema: pa.Schema | None = None) -> Any:
    """Convert `table`, cast to `schema`, to a DataFrame. A type that pandas lacks, such as a union, gives objects."""
    schema = carried_schema(schema or table.schema)
    batches = [as_schema(batch, schema) for batch in table.to_batches()]
    table = pa.Table.from_batches(batches, schema)
    try:
        frame = table.to_pandas()
    except _CONVERSION_ERRORS:
        frame = _convert_by_column(table)
    for name, column in zip(table.column_names, table.columns, strict=True):
        # pandas would turn whole numbers beside a missing one into floats.
        if pa.types.is_integer(column.type) and column.null_count and name in frame and frame[name].dtype.kind == "f":
            frame[name] = pd.array(column.to_pylist(), "UInt64" if column.type == pa.uint64() else "Int64")
    return frame


def _convert_by_column(table: pa.Table) -> Any:
    """Convert `table` without the dtypes in its pandas metadata, which pandas cannot always parse."""
    columns = []
    for column in table.columns:
        try:
            columns.append(column.to_pandas())
        except _CONVERSION_ERRORS:
            values = [value for chunk in column.chunks for value in arrow.to_python(chunk)]
            columns.append(pd.Series(np.fromiter(values, object, len(values))))
    frame = pd.concat(columns, axis=1).set_axis(table.column_names, axis=1)
    if index_names := pandas_index(table.schema):
        frame = frame.set_index(index_names)
        frame.index.names = [None if name.startswith("__index_level_") else name for name in index_names]
    return frame
