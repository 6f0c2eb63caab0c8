"""Columns of perceptual hashes, from image files or from images that a table embeds."""

import io
import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dataset_split.formats.base import Chunk
from dataset_split.formats.files.contents import each_file
from dataset_split.formats.files.source import FilesSource
from dataset_split.formats.files.walking import shown
from dataset_split.formats.nested import follow, path_in
from dataset_split.keys.column import Column
from dataset_split.keys.similar.media import SIGNATURE_LENGTH, detect_unsupported_media, format_unsupported_media
from dataset_split.keys.similar.perceptual_hash import HASH_LENGTH, compute_perceptual_hash
from dataset_split.keys.similar.vectors import MAX_VECTORS
from dataset_split.runtime.parallel import Executor, in_threads
from dataset_split.tables.table import Table
from dataset_split.util import DataError, arrow, at_row, optional, quoted

SIMILARITY = 0.985


def image_vectors(sources: Sequence[FilesSource], name: str, threads: int) -> Column:
    """A column with a vector for each row's first file. Raises DataError for a file that is no image."""
    _check_image_count(sum(len(source.table) for source in sources))

    def hash_file(root: bytes, path: bytes) -> NDArray[Any]:
        with open(root + path, "rb") as stream:
            return _hash_image(stream, shown(root, path), os.fsdecode(path))

    pieces = (each_file(partial(hash_file, each.root), [each.first_files.field("path")], threads) for each in sources)
    return Column(name, [_make_chunk(hashes) for found in pieces for hashes in found], (), threads)


def hash_embedded_images(table: Table, name: str, executor: Executor) -> Column:
    """Return a column with the hash of each image in the column `name` of the scanned `table`, read batch by batch.

    A null value has a vector of zeros. Raises DataError for any other value that is not an image.
    """
    _check_image_count(table.rows)

    def hash_value(indexed_value: tuple[int, pa.Scalar]) -> NDArray[Any]:
        row_index, value = indexed_value
        location = f"The value of column {quoted(name)} in {at_row(row_index)} of {table.name}"
        content = value.as_py()
        path = ""
        if isinstance(content, dict):
            path = str(content.get("path") or "")
            content = content["bytes"]
        if content:
            return _hash_image(io.BytesIO(content), location, path)
        if path:
            raise DataError(
                f"{location} has the path {quoted(path)} but no bytes. Embed the images, or pass "
                f"--files {quoted(f'{name}.path')} --near-duplicates {quoted(f'{name}.path')}."
            )
        return np.zeros(HASH_LENGTH, np.float32)

    chunks = []
    for first_row, values in _read_values(table, name, executor):
        chunks.append(_make_chunk(in_threads(hash_value, enumerate(values, first_row), executor.threads)))
    return Column(name, chunks, (), executor.threads)


def _read_values(table: Table, name: str, executor: Executor) -> Iterator[tuple[int, pa.Array]]:
    """Yield the first row index and the values of the column `name` for each non-empty batch of `table`."""
    table_rows = table.read_rows(None, (), executor)
    root_name = path_in(name, table.columns)[0]
    for batch in table_rows.batches():
        if len(batch.rows):
            root_values = dict(table_rows.cells(batch, [root_name]))[root_name]
            yield batch.start, arrow.plain(follow(pa.RecordBatch.from_arrays([root_values], [root_name]), name))


def _check_image_count(image_count: int) -> None:
    if image_count > MAX_VECTORS:
        raise DataError(f"--near-duplicates compares up to {MAX_VECTORS:,} images, and there are {image_count:,}.")


def _hash_image(stream: IO[bytes], location: str, path: str) -> NDArray[Any]:
    """Return the hash of the image in `stream`, whose file name is `path`. A DataError names its `location`."""
    pillow = optional("PIL.Image", "images", "Comparing images")
    try:
        return compute_perceptual_hash(stream)
    except (OSError, ValueError, SyntaxError, pillow.DecompressionBombError) as error:
        stream.seek(0)
        if media_type := detect_unsupported_media(path, stream.read(SIGNATURE_LENGTH)):
            raise DataError(format_unsupported_media(location, media_type)) from None
        reason = "unknown format" if isinstance(error, pillow.UnidentifiedImageError) else error
        raise DataError(f"{location} cannot be read as an image ({reason}). Repair or remove it.") from None


def _make_chunk(hashes: list[NDArray[Any]]) -> Chunk:
    return Chunk.of(pa.FixedSizeListArray.from_arrays(arrow.from_numpy(np.concatenate(hashes)), HASH_LENGTH))
