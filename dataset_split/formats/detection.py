"""Which format a file is in, where its name does not say it all."""

import re

from dataset_split.formats import streams
from dataset_split.formats.names import CATALOG, Name
from dataset_split.formats.text.dialect import is_evidently_table
from dataset_split.options.declarations import ReadOptions
from dataset_split.runtime.storage import File
from dataset_split.util import DataError
lazy from dataset_split.formats.text.json_structure import arrays_in

_TOP = 1 << 16
_MAYBE_TABLES = (".txt", ".data", ".dat")
_LEADING = b"\xef\xbb\xbf \t\r\n"


def format_of(file: File, usual: str | None, options: ReadOptions, is_shard: bool) -> str:
    """The format that the file's name and its top show, else the `usual` one. Raises DataError if there is none."""
    name = Name.of(streams.inner_name(file))
    if name.suffix.lower() == ".json" and not (options.skip_rows or options.skip_footer):
        return _json_format(file, options, is_shard)
    if format := name.format or usual:
        return format
    top = streams.top_of(file, _TOP, options.encoding).lstrip(b"\xef\xbb\xbf")
    fitting = _could_fit(top)
    if (
        name.suffix.lower() in _MAYBE_TABLES
        and "csv" in fitting
        and is_evidently_table(top, len(top) < _TOP - 3, options)
    ):
        return "csv"
    if not fitting:
        raise DataError(f"{file.name} seems to have records of several lines, in a format that dsplit does not read.")
    raise DataError(f"The name {file.name} does not tell its format. Pass --format with one of {', '.join(fitting)}.")


def _could_fit(top: bytes) -> list[str]:
    """The formats that this could be the top of. None of them would tear its records apart."""
    start = top.lstrip(_LEADING)
    if b"\0" in top:
        return [name for name, entry in CATALOG.items() if "encoding" not in entry.options and name != "coco"]
    if re.search(rb"(?im)^@relation\b", start):
        return ["arff"]
    if re.match(rb'\[\s*[\[{"]|\{\s*"', start):
        return ["jsonl"] if re.match(rb"\{[^\n]*\}\s*\n\s*\{", start) else ["json", "coco"]
    if start.startswith(b">"):
        return ["fasta"]
    if re.match(rb"@.*\n.*\n\+", start):  # FASTQ
        return []
    passages = re.split(rb"\n[ \t\r]*\n\s*", start.rstrip())
    return ["blocks"] if sum(b"\n" in passage for passage in passages) > 1 else ["lines", "csv", "tsv"]


def _json_format(file: File, options: ReadOptions, is_shard: bool) -> str:
    start = streams.top_of(file, _TOP, options.encoding).lstrip(_LEADING)
    if not start.startswith(b"{"):
        return "json" if start.startswith(b"[") else "jsonl"
    if (arrays := arrays_in(file, options.encoding)) is None:
        return "jsonl"
    if "images" in arrays and arrays.keys() & {"annotations", "categories"}:
        return "coco"
    is_one_line = b"\n" not in start.rstrip()  # a shard of JSON Lines may have just one
    return "jsonl" if is_shard and is_one_line else "json"
