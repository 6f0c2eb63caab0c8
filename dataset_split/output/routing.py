"""Carrying a table's rows to their files. Local threads and Dask workers run the same function."""

import os
import tempfile
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import accumulate
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import Struct, field

from dataset_split.formats.base import Target, Writer
from dataset_split.formats.streams import Hashed
from dataset_split.model import Part
from dataset_split.output.column import SplitColumn
from dataset_split.output.shuffle import ShuffledWriter
from dataset_split.runtime.output import standard_output
from dataset_split.runtime.parallel import Pace, Turns, in_threads
from dataset_split.runtime.storage import is_url, store_of
from dataset_split.tables.batches import Batch, TableRows
from dataset_split.util import add_filename_to_errors, arrow
from dataset_split.util.integers import Ints

_OPEN_FILES = 12  # at once, for each thread
_WAITING_BYTES = 400 << 20  # in all the open files


class Outlet(NamedTuple):
    """A file to write, and the rows that it takes: all of them, without a part."""

    name: str
    codes: Ints | None = None
    part: Part | None = None

    def select(self, rows: pa.RecordBatch, start: int) -> pa.RecordBatch:
        """The rows that this file takes of a batch that starts at row `start`."""
        if self.part is None or self.codes is None:
            return rows
        codes = self.codes[start : start + len(rows)]
        if self.part.drawn:
            return rows.take(arrow.from_numpy(self.part.rows(codes)))
        mask = arrow.from_numpy(self.part.mask(codes))
        if rows.num_columns == 1:  # an array's filter copies runs of rows at once
            return pa.RecordBatch.from_arrays([rows.column(0).filter(mask)], schema=rows.schema)
        return rows.filter(mask)

    def count(self, rows: int) -> int:
        """How many of `rows` rows this file takes."""
        if self.part is None or self.codes is None:
            return rows
        return len(self.part.rows(self.codes)) if self.part.drawn else int(np.count_nonzero(self.part.mask(self.codes)))


class Route(Struct, frozen=True, dict=True):
    """One task of writing: some rows, and the files that they go to."""

    table_rows: TableRows
    outlets: list[Outlet]
    staging: str | None  # None for standard output
    columns: list[SplitColumn] = field(default_factory=list)
    shuffle_seed: int | None = None

    @cached_property
    def targets(self) -> list[Target]:
        """The table's target, then that target with each split column in turn."""
        return list(
            accumulate(self.columns, lambda t, c: t.extended(c.name, pa.string()), initial=self.table_rows.target)
        )

    def render(self, batch: Batch) -> pa.RecordBatch:
        """A batch in its final form, with any split columns added."""
        rows = self.table_rows.render(batch)
        for target, column in zip(self.targets, self.columns, strict=False):
            rows = target.append(rows, column.name, column.cells(batch.start, len(rows)))
        return rows


class Written(NamedTuple):
    """One file that a task has written."""

    staged: str  # its name in the staging folder
    rows: int
    hash: str


def route(task: Route, pace: Pace) -> list[Written]:
    """Write each outlet under a name that is new for this attempt, so that a second attempt does no harm."""
    wave = 4 if task.shuffle_seed is not None else min(_OPEN_FILES * pace.threads, 96)
    wave = min(wave, max(2, _WAITING_BYTES // max(task.targets[-1].waiting_bytes, 1)))
    attempt, outlets = os.urandom(6).hex(), task.outlets
    names = [f"{attempt}-{number}" for number in range(len(outlets))]
    waves = (slice(first, first + wave) for first in range(0, len(outlets), wave))
    return [written for some in waves for written in _write(task, outlets[some], names[some], pace)]


def _get_output_path(task: Route, outlet: Outlet) -> str | None:
    """Return the path of `outlet` after the commit, for error messages; None for standard output."""
    if task.staging is None:
        return None
    return f"{os.path.dirname(task.staging)}/{outlet.name}"


def _close_output(output: IO[bytes] | Writer, output_path: str | None) -> None:
    """Close `output`, and name `output_path` in the error if its buffered data cannot be written."""
    with add_filename_to_errors(output_path):
        output.close()


def _create(task: Route, name: str, output_path: str | None, stack: ExitStack) -> IO[bytes]:
    if task.staging is None:
        return stack.enter_context(standard_output())
    stream = store_of(task.staging).create(f"{task.staging}/{name}")
    stack.callback(_close_output, stream, output_path)
    return stream


def _write(task: Route, outlets: list[Outlet], names: list[str], pace: Pace) -> list[Written]:
    table_rows, counts = task.table_rows, [0] * len(outlets)
    # A file that gathers rows writes them in bursts. The other threads can meanwhile prepare its next one.
    turns = Turns(2 * task.targets[-1].waiting_bytes)
    sizes = [outlet.count(table_rows.rows) for outlet in outlets]
    output_paths = [_get_output_path(task, outlet) for outlet in outlets]
    # The largest file comes last, so that a thread which is kept busy with it holds back no rows of the others.
    order = sorted(range(len(outlets)), key=lambda number: sizes[number] == max(sizes))

    def write(number: int, chosen: pa.RecordBatch) -> None:
        if len(chosen):
            with add_filename_to_errors(output_paths[number]):
                writers[number].write(chosen)
        counts[number] += len(chosen)
        pace.advance(len(chosen))

    def carry(batch: Batch) -> None:
        rows = task.render(batch)
        for number in order:
            chosen = outlets[number].select(rows, batch.start)
            turns.run(number, batch.number, partial(write, number, chosen), chosen.get_total_buffer_size())

    with ExitStack() as stack:
        streams: list[Any] = []
        writers: list[Writer] = []
        for outlet, name, output_path, row_count in zip(outlets, names, output_paths, sizes, strict=True):
            streams.append(Hashed(_create(task, name, output_path, stack)))
            stack.callback(streams[-1].detach)
            with add_filename_to_errors(output_path):
                writers.append(task.targets[-1].open(streams[-1], outlet.name, row_count))
        if task.shuffle_seed is not None:
            near = None if task.staging is None or is_url(task.staging) else task.staging
            for number, count in enumerate(sizes):
                spill = stack.enter_context(tempfile.TemporaryFile(dir=near))
                stack.callback(_close_output, spill, output_paths[number])
                writers[number] = ShuffledWriter(writers[number], count, task.shuffle_seed, spill)
        in_threads(carry, table_rows.batches(), pace.threads, turns)
        in_threads(lambda index: _close_output(writers[index], output_paths[index]), range(len(writers)), pace.threads)
        return [Written(name, count, stream.hash) for name, count, stream in zip(names, counts, streams, strict=True)]
