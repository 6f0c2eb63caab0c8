"""The content of a record, as opposed to its identity. Duplicates are records of equal content."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.util import arrow
from dataset_split.util.integers import starts_of

type Extractor = Callable[[pa.Array], pa.Array]  # from a column's values to the part of each that is content


class ContentType(Enum):
    """What the content of a record is, which determines when equal content can be a coincidence."""

    TABLE_ROW = auto()  # judged statistically
    PROMPT = auto()  # only if it is short and very common
    SAMPLE = auto()  # never


class RecordContent(NamedTuple):
    """The columns that hold a record's content, each with its extractor, or None if the whole value is content.

    If `extractors` is empty, every column other than ids and labels is content.
    """

    extractors: Mapping[str, Extractor | None] = frozendict()
    content_type: ContentType = ContentType.TABLE_ROW


def extract_content(values: pa.Array, extractor: Extractor | None) -> pa.Array:
    """Return the content of `values`, by `extractor` if there is one. A Hugging Face media value loses its path."""
    values = arrow.plain(values)
    if extractor is not None:
        return extractor(values)
    if is_media_type(values.type):
        return _get_media_bytes(values)
    if arrow.is_list(values.type) and is_media_type(values.type.value_type):
        lengths = pc.list_value_length(values).fill_null(arrow.scalar(0).cast(pa.int32()))
        offsets = arrow.from_numpy(starts_of(arrow.to_numpy(lengths)))
        return pa.LargeListArray.from_arrays(offsets, _get_media_bytes(values.flatten()))
    return values


def is_media_type(data_type: pa.DataType) -> bool:
    """Return whether `data_type` is the struct in which Hugging Face stores an image, a sound or a video."""
    if not pa.types.is_struct(data_type) or sorted(field.name for field in data_type) != ["bytes", "path"]:
        return False
    return arrow.is_bytes(data_type.field("bytes").type)


def _get_media_bytes(values: pa.Array) -> pa.Array:
    """Return the `bytes` of each media value, or its `path` where the file is not embedded."""
    content = arrow.plain(arrow.get_struct_field(values, "bytes"))
    if not content.null_count:
        return content
    return pc.coalesce(content, arrow.plain(arrow.get_struct_field(values, "path")).cast(arrow.BYTES))
