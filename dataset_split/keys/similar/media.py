"""Recognizing columns of embedded media or of media file paths, and audio or video content."""

import os
import re

import pyarrow as pa

from dataset_split.formats.names import CATALOG, MEDIA
from dataset_split.formats.nested import follow, path_in
from dataset_split.keys.column import Column
from dataset_split.tables.table import Table
from dataset_split.util import DataError, arrow, quoted

PATH_SAMPLE_SIZE = 200
MIN_PATH_FRACTION = 0.9
SIGNATURE_LENGTH = 12
_MEDIA_NAME_PATTERN = re.compile(rf"[^\n]*\.(?:{MEDIA})", re.IGNORECASE)
_URL_PATTERN = re.compile(r"://|^//|^www\.", re.IGNORECASE)
_EXTENSION_PATTERNS = frozendict(
    {"audio": r"\.(?:wav|flac|mp3|ogg|opus|m4a|aac|aiff?)$", "video": r"\.(?:mp4|avi|mov|mkv|webm|mpe?g)$"}
)
# The `ftyp` brands exclude those of HEIF and AVIF images, which use the same container as MP4.
_SIGNATURE_PATTERNS = frozendict(
    {
        "audio": rb"(?s)RIFF....WAVE|FORM....AIF|fLaC|OggS|ID3|\xff[\xe2\xe3\xf1-\xf3\xf9-\xfb]|....ftypM4A",
        "video": rb"(?s)RIFF....AVI |\x1a\x45\xdf\xa3|....ftyp(?:iso|mp4|qt|M4V|avc1|3g)",
    }
)


def detect_unsupported_media(path: str, header: bytes = b"") -> str | None:
    """Return "audio" or "video" if the extension of `path` or the file's first bytes `header` indicate it."""
    for media_type, extension_pattern in _EXTENSION_PATTERNS.items():
        if re.search(extension_pattern, path, re.IGNORECASE) or re.match(_SIGNATURE_PATTERNS[media_type], header):
            return media_type
    return None


def format_unsupported_media(location: str, media_type: str) -> str:
    """Return the error message for the audio or video (`media_type`) at `location`."""
    return (
        f"{location} is {media_type}, and {media_type} is unsupported: only texts, vectors and images are compared. "
        "Drop --near-duplicates, or give it a column of embeddings."
    )


def has_embedded_media(table: Table, name: str) -> bool:
    """Return whether the column `name` of `table` is binary, or a Hugging Face struct with a binary field `bytes`."""
    root_name = path_in(name, table.columns)[0]
    if not CATALOG[table.format].typed:
        return False
    for source in table.sources:
        if root_name in source.columns and (columns := source.head([root_name])):
            batch = pa.RecordBatch.from_arrays([columns[root_name]], [root_name])
            data_type = arrow.plain(follow(batch, name)).type
            if pa.types.is_struct(data_type):
                return any(field.name == "bytes" and arrow.is_bytes(field.type) for field in data_type)
            return arrow.is_bytes(data_type)
    return False


def find_media_path(column: Column, root_directory: str = "") -> str | None:
    """Return an example value if `column` holds local paths of media files, judged by an evenly spaced sample.

    A value with a space before any directory separator is prose, unless that file exists in `root_directory`.
    """
    if not arrow.is_text(column.values.type):
        return None
    step = max(1, len(column.text) // PATH_SAMPLE_SIZE)
    sample: list[pa.Scalar] = [column.text[index] for index in range(0, len(column.text), step)]
    values: list[str] = [text for value in sample if (text := value.as_py())]

    def is_media_path(value: str) -> bool:
        if not _MEDIA_NAME_PATTERN.fullmatch(value) or _URL_PATTERN.search(value):
            return False
        first_component = re.split(r"[/\\]", value, maxsplit=1)[0]
        return " " not in first_component or os.path.isfile(os.path.join(root_directory, value))

    paths = list(filter(is_media_path, values))
    if paths and len(paths) >= MIN_PATH_FRACTION * len(values):
        return paths[0]
    return None


def reject_media_paths(column: Column, root_directory: str) -> None:
    """Raise DataError if `column` holds paths of media files, whose spelling says nothing about their content."""
    path = find_media_path(column, root_directory)
    if path is None:
        return
    if media_type := detect_unsupported_media(path):
        raise DataError(format_unsupported_media(f"{quoted(path)} in column {quoted(column.name)}", media_type))
    raise DataError(
        f"Column {quoted(column.name)} holds file paths, such as {quoted(path)}, which --near-duplicates would compare "
        f"as text. Pass --files {quoted(column.name)} to compare the images."
    )
