"""show: the fold diagram and class bars. Colour only repeats what the characters say."""

from collections.abc import Callable

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from dataset_split.model import MAIN, Plan, path_of
from dataset_split.model.manifest import Manifest, Part, Shares
from dataset_split.results.views.foldmap import ROLES, chosen_splits, fold_map, role_names
from dataset_split.results.views.summary import commonest, shown_shares
from dataset_split.results.views.text import class_name, visible

_MARKS = ((".", "dim"), ("=", "blue"), ("V", "bold yellow"), ("T", "bold red"), ("+", "bold green"))
_MOST_SPLITS = 16
_MOST_CLASSES = 6


def print_diagram(console: Console, manifest: Manifest, plan: Plan) -> None:
    """Print a line for each split that shows which rows go where."""
    margin = min(max(len(visible(split.name)) for split in (*plan.splits[:3], plan.splits[-1])), 30)
    drawn = fold_map(plan, manifest.timeline, max(10, min(console.width, 120) - margin - 2), _MOST_SPLITS)
    console.print(Text("\nFolds", "bold"))
    for name, cells in zip(drawn.names, drawn.cells, strict=True):
        console.print(Text.assemble(set_cell_size(visible(name), margin), "  ", *(_MARKS[role] for role in cells)))
    used = sorted({int(role) for cells in drawn.cells for role in cells}, key=lambda role: role or len(ROLES))
    console.print(Text("   ").join(Text.assemble(_MARKS[role], f" {visible(role_names(plan)[role])}") for role in used))
    console.print(drawn.caption)


def compared_parts(
    manifest: Manifest, folds: int, shares: Callable[[Manifest | Part], Shares] = shown_shares
) -> dict[str, Shares]:
    """The whole, the parts at the top, and some folds' held-out parts."""
    chosen = {"all": shares(manifest)}
    top = [split for split in manifest.splits[:1] if split.name == MAIN]
    others = manifest.splits[len(top) :]
    for split in (*top, *(others[number] for number in chosen_splits([split.name for split in others], folds))):
        names = split.parts if split.name == MAIN else split.parts.keys() & {"valid"}
        chosen |= {path_of(split.name, name): shares(split.parts[name]) for name in names}
    return chosen


def print_class_bars(console: Console, manifest: Manifest) -> None:
    """Print the share of the largest classes in each part."""
    names, parts = commonest(manifest, _MOST_CLASSES), compared_parts(manifest, 5)
    if not names:
        return
    margin = min(max(cell_len(class_name(name)) for name in names), 60 if manifest.bins else 18)
    label = min(max(len(visible(path)) for path in parts), 30)
    room = max(5, min(console.width, 120) - margin - label - 12)
    largest = max(shares[name].proportion for shares in parts.values() for name in names if name in shares) or 1
    console.print(Text("\nClass proportions", "bold"))
    for name in names:
        for number, (path, shares) in enumerate(parts.items()):
            share = shares[name].proportion if name in shares else 0.0
            title = set_cell_size("" if number else class_name(name), margin)
            bar = "#" * max(round(share / largest * room), share > 0)
            figure = f"  {set_cell_size(visible(path), label)} {share:>7.1%}  "
            console.print(Text.assemble((title, "bold"), figure, (bar, "cyan")))
