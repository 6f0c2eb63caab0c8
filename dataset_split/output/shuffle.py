"""--shuffle-rows in bounded memory: rows wait on disk, sorted into buckets by where they are going."""

from collections import defaultdict
from typing import IO

import numpy as np
import pyarrow as pa

from dataset_split.formats.base import Writer
from dataset_split.model import shuffled
from dataset_split.runtime.parallel import block_bytes
from dataset_split.util import arrow
from dataset_split.util.integers import Ints, narrow, starts_of


class ShuffledWriter:
    """Takes `count` rows in input order, and passes them on in the seed's order when it is closed."""

    def __init__(self, writer: Writer, count: int, seed: int, spill: IO[bytes]) -> None:
        self._writer, self._spill, self._count = writer, spill, count
        order = shuffled(count, seed)
        self._places = np.empty_like(order)
        self._places[order] = np.arange(count, dtype=order.dtype)
        self._memory = 4 * block_bytes()
        self._waiting: list[pa.RecordBatch] = []
        self._size = self._done = self._bucket_rows = 0
        self._buckets: dict[int, list[tuple[int, int, Ints]]] = defaultdict(list)

    def write(self, rows: pa.RecordBatch) -> None:
        self._waiting.append(rows)
        self._size += rows.nbytes
        if self._size >= self._memory:
            self._set_aside()

    def _set_aside(self) -> None:
        rows = pa.concat_batches(self._waiting)
        self._bucket_rows = self._bucket_rows or max(len(rows), self._count // 1000 + 1)
        buckets, places = np.divmod(
            self._places[self._done : self._done + len(rows)].astype(np.int64), self._bucket_rows
        )
        self._waiting, self._size, self._done = [], 0, self._done + len(rows)
        order, starts = np.argsort(narrow(buckets), kind="stable"), starts_of(np.bincount(buckets))
        rows, places = rows.take(arrow.from_numpy(order)), narrow(places[order])
        for bucket in np.flatnonzero(np.diff(starts)).tolist():
            piece, offset = slice(starts[bucket], starts[bucket + 1]), self._spill.tell()
            with pa.ipc.new_stream(self._spill, rows.schema) as stream:
                stream.write_batch(rows[piece])
            self._buckets[bucket].append((offset, self._spill.tell() - offset, places[piece]))

    def close(self) -> None:
        if self._waiting:
            self._set_aside()
        for _, pieces in sorted(self._buckets.items()):
            batches = []
            for offset, size, _ in pieces:
                self._spill.seek(offset)
                batches += pa.ipc.open_stream(self._spill.read(size))
            places = np.concatenate([places for _, _, places in pieces])
            order = np.empty(len(places), np.int64)
            order[places] = np.arange(len(places))
            self._writer.write(pa.concat_batches(batches).take(arrow.from_numpy(order)))
        self._writer.close()
