"""COCO annotations. A row is an image, and it takes its annotations along. The file is held in memory."""

from collections.abc import Sequence
from operator import attrgetter
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa

from dataset_split.formats.base import MismatchError, Target, Writer
from dataset_split.formats.content import ContentType, RecordContent
from dataset_split.formats.names import BOXES
from dataset_split.formats.text.jsonl import as_standard, json_cells
from dataset_split.formats.typed import columnar
from dataset_split.formats.typed.held import HeldSource
from dataset_split.options.declarations import ReadOptions
from dataset_split.runtime.storage import File
from dataset_split.util import DataError, arrow, quoted
from dataset_split.util.integers import starts_of

_Id = int | str | float
_LISTS = ("images", "annotations")


class _Entry(msgspec.Struct, gc=False):
    """An image or a category."""

    id: _Id
    name: Any = None


class _Annotation(msgspec.Struct, gc=False):
    image_id: _Id
    category_id: _Id | None = None


class CocoTarget(columnar.TypedTarget, frozen=True):
    """Writes the input's top object, with some of its images and their annotations."""

    members: dict[str, bytes]  # the two lists are empty
    schema: pa.Schema  # of the columns
    is_part: bool

    def open(self, stream: IO[bytes], name: str, rows: int) -> Writer:
        lists: dict[str, list[pa.Array]] = {key: [] for key in _LISTS}

        def write(batch: pa.RecordBatch) -> None:
            lists["images"].append(batch.column("image"))
            lists["annotations"].append(batch.column("annotations").flatten())

        def close() -> None:
            for number, (key, value) in enumerate(self.members.items()):
                stream.write((b",\n" if number else b"{") + msgspec.json.encode(key) + b": " + (value or b"["))
                for place, items in enumerate(filter(len, lists.get(key, ()))):
                    stream.write(b",\n" * bool(place) + b",\n".join(items.to_pylist()))
                stream.write(b"" if value else b"]")
            stream.write(b"}\n")

        return columnar.RowWriter(write, close)

    def joined(self, other: CocoTarget) -> Target:
        if not self.is_part:
            raise MismatchError("what their ids mean, as each COCO file numbers its own (split them one by one)")
        return self


class CocoSource(HeldSource):
    """Its columns are the fields of the images, as text, and the class of each annotation."""

    format = "coco"

    def __init__(self, file: File, compression: str | None, options: ReadOptions, hints: Sequence[str]) -> None:
        self.file, self._is_part = file, options.ours
        self._fields = [name for name, _ in json_cells(arrow.whole(self.table.column("image"))) if name != BOXES]
        self.columns = [*self._fields, BOXES] if self._fields else []

    def read_table(self) -> pa.Table:
        with self.file.open() as stream:
            text = stream.read().removeprefix(b"\xef\xbb\xbf")
        try:
            members = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
            images, annotations = (
                msgspec.json.decode(members.get(key, b"[]"), type=list[msgspec.Raw]) for key in _LISTS
            )
            ids, categories = (
                msgspec.json.decode(members.get(key, b"[]"), type=list[_Entry]) for key in ("images", "categories")
            )
            links = msgspec.json.decode(members.get("annotations", b"[]"), type=list[_Annotation])
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            cause = "it has NaN or Infinity, which JSON lacks" if as_standard(text) != text else error
            raise DataError(f"{self.file.name} is not valid as COCO ({cause}). Correct it.") from None
        self._members = {key: b"" if key in _LISTS else bytes(value) for key, value in members.items()}
        owners = self._owners(ids, links)
        names = {each.id: str(each.id if each.name is None else each.name) for each in categories}
        classes = arrow.texts(
            names.get(id, "" if id is None else str(id)) for id in map(attrgetter("category_id"), links)
        )
        order = arrow.from_numpy(np.argsort(owners, kind="stable"))
        starts = arrow.from_numpy(starts_of(np.bincount(owners, minlength=len(ids))))
        own = (
            pa.LargeListArray.from_arrays(starts, each.take(order)) for each in (arrow.binaries(annotations), classes)
        )
        return pa.Table.from_arrays([arrow.binaries(images), *own], ["image", "annotations", BOXES])

    def _owners(self, images: list[_Entry], links: list[_Annotation]) -> Any:
        """The row of each annotation's image."""
        rows = {image.id: row for row, image in enumerate(images)}
        if len(rows) < len(images):
            twice = next(image.id for row, image in enumerate(images) if rows[image.id] != row)
            raise DataError(f"{self.file.name} has two images with the id {quoted(str(twice))}. Give each its own.")
        try:
            return np.fromiter(map(rows.__getitem__, map(attrgetter("image_id"), links)), np.int64, len(links))
        except KeyError as error:
            raise DataError(
                f"{self.file.name} has an annotation for the image {error}, which it does not list, so no part could "
                "hold it. Add the image, or remove the annotation."
            ) from None

    def get_record_content(self) -> RecordContent:
        return (
            RecordContent({"file_name": None}, ContentType.SAMPLE) if "file_name" in self.columns else RecordContent()
        )

    def target(self) -> Target:
        schema = pa.schema([*((name, arrow.TEXT) for name in self._fields), self.table.schema.field(BOXES)])
        return CocoTarget(self._members, schema, self._is_part)

    def cells(self, rows: pa.RecordBatch, columns: Sequence[str] | None = None) -> list[tuple[str, pa.Array]]:
        found = dict(json_cells(rows.column("image"))) | {BOXES: rows.column(BOXES)}
        return [(name, found.get(name, pa.nulls(len(rows), arrow.TEXT))) for name in self.columns]
