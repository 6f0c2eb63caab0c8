"""A split's own files, opened as input."""

from collections.abc import Sequence
from copy import replace

from dataset_split.formats.names import CATALOG
from dataset_split.keys.named import hints
from dataset_split.model.manifest import Output
from dataset_split.options.declarations import ReadOptions
from dataset_split.output.stored import StoredSplit
from dataset_split.runtime.parallel import Executor
from dataset_split.runtime.storage import File
from dataset_split.tables.aligned import AlignedTables
from dataset_split.tables.discovery import Located
from dataset_split.tables.table import ORIGIN, Table, origins_of
from dataset_split.util import DataError
from dataset_split.util.integers import Ints


def open_outputs(
    stored: StoredSplit,
    outputs: Sequence[Sequence[Output]],
    executor: Executor,
    to: str | None = None,
    positions: Ints | None = None,
) -> AlignedTables:
    """Each entry holds a part's output for every table. The parts are read end to end, with nothing guessed.

    `positions` are those of their rows in the input.
    """
    folder, layouts = stored.folder, stored.manifest.tables
    assert folder
    known = all(layout.format in CATALOG for layout in layouts)
    if not layouts or not known or any(len(entry) < len(layouts) for entry in outputs):
        raise DataError(f"The manifest in {folder.name} does not say how to read its files.")
    tables = []
    for number, layout in enumerate(layouts):
        options = ReadOptions(
            ours=True,
            width=layout.width,
            sep=layout.separator,
            header=layout.header,
            quotes=layout.quotes,
            encoding=layout.encoding,
            escape=layout.escape,
            odd_rows="keep",
            skip_rows=0,
            empty_rows="keep",
            to=to,
        )
        names = [piece.file for entry in outputs for piece in entry[number].pieces()]
        files = [Located(replace(File.at(folder.inside(name)), name=name), {}) for name in names]
        tables.append(Table.open(files, layout.format, options, (), executor))
    inputs, origins = [entry for entry in stored.manifest.inputs if not entry.companion], None
    if positions is not None and ORIGIN in hints(stored.request):
        origins = origins_of([entry.path for entry in inputs], [entry.rows for entry in inputs]).take(positions)
    return AlignedTables(tables, [layout.name for layout in layouts], origins=origins, has_boxes=layouts[0].boxes)
