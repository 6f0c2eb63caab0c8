"""The file that tells Hugging Face's `load_dataset` which files make which part.

Without it, the library guesses from the names, and loads held-out rows into train.
"""

import codecs
import json
import re
from typing import Any

import xxhash

from dataset_split.formats.base import Target
from dataset_split.formats.names import FOLDER_FORMAT
from dataset_split.formats.text.target import TextTarget
from dataset_split.model import MAIN
from dataset_split.model.manifest import Manifest, Output, Table
from dataset_split.options.parsers import WHITESPACE

CARD = ".huggingface.yaml"
_TITLE = "# Written by dsplit, which leaves an edited file alone. Checksum:"
_SPLIT_NAMES = frozendict({"valid": "validation"})


def render_card(manifest: Manifest, readings: list[dict[str, Any]]) -> bytes | None:
    """The file's content, or None if the split has no part files.

    `readings` has, for each table, what the library must be told beyond what the manifest says.
    """
    lines = []
    for number, table in enumerate(manifest.tables):
        # The library reads all the configs of a folder in one format.
        is_read = not number or table.format == manifest.tables[0].format != FOLDER_FORMAT
        for split in manifest.splits if is_read else ():
            outputs = {name: part.outputs()[number] for name, part in split.parts.items() if part.file and part.rows}
            paths = {name: _patterns(output) for name, output in outputs.items()}
            files = [{"split": _SPLIT_NAMES.get(name, name), "path": path} for name, path in paths.items()]
            names = ["default"] * (split is manifest.splits[0]) + [split.name.replace("/", "_")] * (split.name != MAIN)
            for name in names if files else ():
                config = {"config_name": f"{name}_with_{number}" if number else name, "data_files": files}
                # JSON is YAML, and quotes any name safely.
                lines.append(f"- {json.dumps(config | _reading(table) | readings[number], ensure_ascii=False)}\n")
    return _signed("".join(["configs:\n", *lines]).encode()) if lines else None


def reading_of(target: Target) -> dict[str, Any]:
    """What only the written bytes show: a byte order mark of UTF-16 or UTF-32, and Excel's sep= line."""
    if not isinstance(target, TextTarget):
        return {}
    marked = bool(target.wide) and target.head.startswith(codecs.BOM_UTF8)
    settings: dict[str, Any] = {"encoding": str(target.wide)[:6]} if marked else {}
    settings |= {"field": key} if (key := getattr(target, "key", None)) else {}  # of the array in a JSON object
    return settings | ({"skiprows": 1} if re.match(rb'(\xef\xbb\xbf)?"?sep=.\W', target.head, re.I) else {})


def is_ours(content: bytes) -> bool:
    """Whether dsplit wrote this file, and nobody has edited it since."""
    return content == _signed(content.partition(b"\n")[2])


def _signed(body: bytes) -> bytes:
    return f"{_TITLE} {xxhash.xxh3_64_hexdigest(body)}\n".encode() + body


def _patterns(output: Output) -> list[str]:
    return [f"{_literal(str(output.file))}/**"] if output.tree else [_literal(piece.file) for piece in output.pieces()]


def _literal(path: str) -> str:
    """The library takes a path as a glob."""
    return re.sub(r"[\[*?]", r"[\g<0>]", path)


def _reading(table: Table) -> dict[str, Any]:
    """What the library must be told to read a table's parts."""
    settings: dict[str, Any] = {"encoding": table.encoding}
    if table.separator:
        settings |= {
            "sep": r"\s+" if table.separator == WHITESPACE else table.separator,
            "column_names": None if table.header else [str(n + 1) for n in range(table.width or 0)],
            "quoting": None if table.quotes else 3,  # csv.QUOTE_NONE
            "escapechar": table.escape,
            "index_col": False,  # or a separator at the end of each row would shift the columns
        }
    return {key: value for key, value in settings.items() if value is not None}
