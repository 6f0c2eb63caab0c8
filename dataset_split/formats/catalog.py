"""The source that reads a format. A format's module loads when it is needed."""

from collections.abc import Sequence
from importlib import import_module

from dataset_split.formats.base import Source
from dataset_split.formats.names import CATALOG, Name
from dataset_split.options.declarations import OPTIONS, ReadOptions
from dataset_split.runtime.storage import File
from dataset_split.util import DataError, UsageError


def refuse_idle_options(options: ReadOptions, formats: set[str]) -> None:
    """Raise UsageError for an input option that none of these formats would use."""
    idle = {name for entry in CATALOG.values() for name in entry.options}
    idle -= {name for format in formats for name in CATALOG[format].options}
    for name in sorted(idle & options.given):
        raise UsageError(f"{OPTIONS[name].flags} has no effect on {' or '.join(sorted(formats))} input.")


def open_source(file: File, format: str, options: ReadOptions, hints: Sequence[str]) -> Source:
    """Open a file in this format. `hints` are column names that help to find its header."""
    compression = Name.of(file.name).compression
    if compression and "encoding" not in CATALOG[format].options:
        raise DataError(f"{file.name}: {format} files are read as they are. Decompress it first.")
    module, name = CATALOG[format].source.rsplit(".", 1)
    source: Source = getattr(import_module(f"{__package__}.{module}"), name)(file, compression, options, hints)
    return source
