"""The summary: sizes and class proportions by part."""

import re
from heapq import nlargest
from itertools import islice

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dataset_split.model import outer_fold, path_of
from dataset_split.model.manifest import MANY_SPLITS, Manifest, Part, Shares
from dataset_split.results.views.text import class_name, visible
from dataset_split.util import counted

_MOST_SPLITS, _MOST_CLASSES = 11, 10
_CLASS_WIDTH = 12


def plain_console(stderr: bool) -> Console:
    """A console that takes no text for markup, so that data is shown as it is."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def shown_shares(holder: Manifest | Part) -> Shares:
    """The proportions to show: of the classes, else of the labels, else of the first reported column."""
    return holder.classes or holder.labels or next(iter(holder.columns.values()), {})


def commonest(manifest: Manifest, most: int) -> list[str]:
    """The largest classes, in class order."""
    shares = shown_shares(manifest)
    names, counts = list(shares), [share.count for share in shares.values()]
    return [names[number] for number in sorted(nlargest(most, range(len(names)), key=counts.__getitem__))]


def heading(manifest: Manifest) -> str:
    """One line that names the strategy, the input and its rows."""
    files = [entry for entry in manifest.inputs if not entry.companion]
    source = visible(files[0].path) if len(files) == 1 else counted(len(files), "file")
    return f"{visible(manifest.strategy)} of {source}: {counted(manifest.rows, 'row')}"


def part_rows(manifest: Manifest, most: int) -> tuple[list[str], list[list[str]], list[Part | None]]:
    """Headings and cells for up to `most` splits, the outer ones first, and the part that each row describes."""
    rows, parts = [], list[Part | None]()
    outer = [split for split in manifest.splits[: 50 * most] if not outer_fold(split.name)]
    for split in manifest.splits if len(manifest.splits) <= most else (outer or manifest.splits)[:most]:
        for name, part in split.parts.items():
            span = [str(part.time.first), str(part.time.last)] if part.time else ["", ""]
            counts = ["" if count is None else f"{count:,}" for count in (part.rows, part.asked, part.groups)]
            share = f"{part.rows / max(manifest.rows, 1):.1%}"
            holds = visible(split.value or "")[:30] if name == "valid" else ""
            rows.append([visible(path_of(split.name, name)), holds, counts[0], share, *counts[1:], *map(visible, span)])
            parts.append(part)
        if split.unused:
            rows.append([visible(path_of(split.name, "(unused)")), "", f"{split.unused:,}", *[""] * 5])
            parts.append(None)
    headings = ["part", "holds", "rows", "share", "asked", "groups", "first", "last"]
    used = [number for number in range(len(headings)) if any(row[number] for row in rows)]
    return [headings[number] for number in used], [[row[number] for number in used] for row in rows], parts


def _short_bin(name: str) -> str:
    """A class whose edges keep three decimals after any zeros. The manifest has them in full."""
    return class_name(re.sub(r"(\.0*\d{3})\d{4,}", r"\1", name))


def print_summary(console: Console, manifest: Manifest) -> None:
    """Print a table of the parts that fits the console, then the remarks."""
    outer = sum(not outer_fold(split.name) for split in islice(manifest.splits, MANY_SPLITS))
    most = next((count for count in (len(manifest.splits), outer) if 0 < count <= _MOST_SPLITS), 4)
    headings, rows, parts = part_rows(manifest, most)
    room = console.width - sum(max(map(len, column)) + 3 for column in zip(headings, *rows, strict=True))
    everything = shown_shares(manifest)
    title_of = _short_bin if manifest.bins else class_name
    names = commonest(manifest, _MOST_CLASSES)
    widest = max((len(title_of(name)) for name in names), default=0)
    width = max(widest if manifest.bins else min(widest, _CLASS_WIDTH), 13 if manifest.group_classes else 6)
    if (fitting := max(1, room // (width + 3))) < len(names):
        names = commonest(manifest, fitting)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in headings:
        table.add_column(
            title, justify="left" if title in ("part", "holds", "first", "last") else "right", overflow="fold"
        )
    for name in names:
        table.add_column(Text(title_of(name)), justify="right", max_width=width, no_wrap=True, overflow="crop")
    for cells, part in zip(rows, parts, strict=True):
        shares = shown_shares(part) if part else {}
        by_group = {name: f" ({share.proportion:.0%})" for name, share in (part.group_classes if part else {}).items()}
        figures = (f"{shares[name].proportion:.1%}{by_group.get(name, '')}" if name in shares else "" for name in names)
        table.add_row(*map(Text, cells), *figures)
    console.print(Text(heading(manifest), "bold"), soft_wrap=True)
    console.print(table)
    if manifest.group_classes and names:
        console.print("In brackets: the share of the groups that have mostly this class.", soft_wrap=True)
    left_out = [counted(len(everything) - len(names), "other class")] if len(everything) > len(names) else []
    left_out += [counted(len(manifest.splits) - most, "more split")] if len(manifest.splits) > most else []
    if left_out:
        console.print(f"The manifest lists {' and '.join(left_out)}.")
    for remark in manifest.remarks:
        console.print(visible(remark), soft_wrap=True)
