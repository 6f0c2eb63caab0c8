"""The manifest of a plan, before its files are written."""

from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dataset_split.formats.names import CATALOG
from dataset_split.formats.streams import Hashed
from dataset_split.keys.facts import Facts
from dataset_split.model import Plan, manifest as stored
from dataset_split.options.declarations import Request
from dataset_split.options.validation import parameters
from dataset_split.output.column import split_columns
from dataset_split.output.part_stats import compute_pin_counts, describe_parts, group_sizes, map_of, shares, timeline_of
from dataset_split.output.placing import conversions
from dataset_split.tables.aligned import AlignedTables
from dataset_split.tables.table import Table
from dataset_split.util import __version__, printable


def describe(request: Request, inputs: AlignedTables, facts: Facts, plan: Plan) -> stored.Manifest:
    """The manifest of a plan, still without its indices, file names, hashes and warnings."""
    rows, by_group = inputs.rows, facts.group_classes
    added = len(split_columns(plan, request)) if request.header is False else 0  # only a stored width needs it
    return stored.Manifest(
        format_version=stored.FORMAT_VERSION,
        dsplit_version=__version__,
        strategy=request.strategy,
        parameters=parameters(request),
        inputs=describe_inputs(inputs),
        rows=rows,
        tables=[
            _layout(inputs.tables[n], inputs.labels[n], to, request, added)
            for n, to in conversions(inputs, request).items()
        ],
        indices_file=None,
        classes=shares(facts.classes, rows=rows),
        columns={name: shares(classes, rows=rows) for name, classes in facts.columns.items()},
        labels=shares(facts.labels, rows=rows),
        bins={name: stored.Bins(edges) for name, edges in facts.edges.items()},
        decimal_marks=facts.decimal_marks,
        group_sizes=group_sizes(facts.keys.groups),
        group_classes=shares(by_group, rows=len(by_group.codes)) if by_group else {},
        map=map_of(facts.keys.places),
        timeline=timeline_of(facts.keys.times),
        pin_counts=compute_pin_counts(plan, facts.keys, request),
        duplicate_definition=stored.DUPLICATE_DEFINITION,
        time_format=facts.time_format,
        splits=stored.gathered(describe_parts(plan, facts), len(plan.splits)),
        warnings=[],
    )


def describe_inputs(inputs: AlignedTables) -> list[stored.Input]:
    """An entry for each input file, the main table's first."""
    return [
        stored.Input(source.file.name, rows, scan.size or source.file.size, scan.hash, number > 0, **scan.details)
        for number, table in enumerate(inputs.tables)
        for source, scan, rows in zip(table.sources, table.scans, table.counts, strict=True)
    ]


def _layout(table: Table, name: str, to: str | None, request: Request, added: int) -> stored.Table:
    if to:
        return stored.Table(printable(name), to, CATALOG[to].separator, boxes=CATALOG[table.format].has_boxes)
    return stored.Table(
        printable(name),
        CATALOG[table.format].written_as or table.format,
        table.scans[0].details.get("separator"),
        request.header is not False,
        len(table.columns) + added if request.header is False else None,
        request.quotes is not False,
        request.encoding,
        request.escape,
    )


def store_indices(manifest: stored.Manifest, plan: Plan, inline: bool) -> NDArray[Any] | None:
    """Put the indices in the manifest in place of the codes or, past the limit, return the array for their sidecar."""
    totals = accumulate(part.rows for _, _, part in manifest.parts())
    if inline or all(total <= stored.MAX_INLINE for total in totals):
        manifest.splits = list(manifest.splits)
        for (entry, _, described), (split, _, part) in zip(manifest.parts(), plan.parts(), strict=True):
            described.indices = plan.indices(split, part).tolist()
            entry.layer, described.codes, described.drawn = None, None, False
        return None
    layers = np.stack(plan.layers)
    manifest.indices_file, manifest.indices_hash = stored.INDICES, save_array(layers, None)
    return layers


def save_array(array: NDArray[Any], stream: Any) -> str:
    """Write a .npy file, or with no stream only hash one."""
    hashed = Hashed(stream)
    np.lib.format.write_array(hashed, array, version=(1, 0), allow_pickle=False)
    return hashed.hash
