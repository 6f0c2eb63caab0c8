"""What is wrong with a plan, or worth a warning, judged before anything is written."""

import re
from copy import replace

import numpy as np

from dataset_split.formats.names import FOLDER_FORMAT
from dataset_split.keys.facts import Facts
from dataset_split.model import MAIN, Classes, Copies, Plan, manifest as stored, path_of
from dataset_split.model.manifest import Manifest
from dataset_split.options.declarations import APPLY_OPTIONS, OPTIONS, Request
from dataset_split.options.validation import check_output
from dataset_split.strategies.methods.pins import get_exact_parts
from dataset_split.tables.aligned import AlignedTables
from dataset_split.util import DataError, Notes, UsageError, counted, listed, quoted
from dataset_split.util.sorting import repeated

_LIST_LENGTH = 150  # characters, so that the warning fits three lines
_MAX_COPY_WORK = 10**10  # past this, the count is of the splits so far


def review_parts(manifest: Manifest, plan: Plan, facts: Facts, notes: Notes) -> None:
    """Raise DataError for an empty part, and warn of classes that a part lacks, unless `rare-class` reports them."""
    empty, absent = [], dict[str, list[str]]()
    overall = [manifest.classes, manifest.labels, *manifest.columns.values()]
    rare_names_by_column = [
        notes.get_rare_classes(classes.names if classes else ())
        for classes in (facts.classes, facts.labels, *facts.columns.values())
    ]
    for split, name, part in manifest.parts():
        if not part.rows:
            empty.append((path_of(split.name, name), name))
        elif part.classes or part.labels or part.columns:
            part_shares = [part.classes, part.labels, *part.columns.values()]
            for whole, shares, rare_names in zip(overall, part_shares, rare_names_by_column, strict=True):
                for label, share in shares.items():
                    if not share.count and whole[label].count and label not in rare_names:
                        absent.setdefault(label, []).append(path_of(split.name, name))
    for path, name in empty:
        if name == "train" or not (plan.traits.with_replacement or manifest.applied):
            raise DataError(f"{path} would be empty. {_why_empty(manifest)}")
    if empty:
        notes.warn(
            "empty-valid", f"No row is left for {listed([path for path, _ in empty])}; only a header is written."
        )
    if absent:
        named = [
            f"{quoted(label, 30)} from {paths[0]}"
            + (f" and {counted(len(paths) - 1, 'other part')}" if paths[1:] else "")
            for label, paths in list(absent.items())[:20]
        ]
        named = named[: max(1, int((np.cumsum([len(each) + 2 for each in named]) <= _LIST_LENGTH).sum()))]
        more = f"; and {len(absent) - len(named):,} more" if len(absent) > len(named) else ""
        notes.warn("class-absent", f"Some classes are absent from a part: {'; '.join(named)}{more}.")


def _why_empty(manifest: Manifest) -> str:
    if manifest.applied:
        return "The data has none of its rows."
    if "by" in manifest.parameters:
        return "--by marks no row for it."
    if "pin" in manifest.parameters:
        return "--pin leaves it no rows."
    if "size" in manifest.parameters and "group" in manifest.parameters:
        return "Whole groups do not fit so small a --size. Ask for more."
    if "embargo" in manifest.parameters:
        return "Purging leaves it no rows: check --time-end, or lower --embargo."
    if "time_end" in manifest.parameters:
        return "Purging leaves it no rows: check --time-end."
    return f"{counted(manifest.rows, 'row')} are too few for these options. Ask for fewer or larger parts."


def _is_shuffling_advisable(request: Request, inputs: AlignedTables, plan: Plan) -> bool:
    """Return whether --shuffle-rows can be added to `request`, and is useful for `inputs`."""
    if request.time or inputs.tables[0].format == FOLDER_FORMAT:
        return False  # Time order is intended, and the files of a directory have no order.
    try:
        check_output(replace(request, shuffle_rows=True), plan.traits)
    except UsageError:
        return False
    return True


def review_order(request: Request, inputs: AlignedTables, plan: Plan, classes: Classes | None, notes: Notes) -> None:
    """Add a remark to `notes` if train is sorted by `classes` and --shuffle-rows would correct that."""
    if classes is None or len(classes.names) < 2 or plan.shuffle_seed is not None:
        return
    if "sorted-train" in request.allow or not _is_shuffling_advisable(request, inputs, plan):
        return
    split = plan.splits[0]
    # The first rows are enough to show that most files are not sorted.
    for rows in (slice(20_000), slice(None)):
        labels = classes.codes[rows][split.train.mask(plan.layers[split.layer][rows])]
        starts_run = np.ones(len(labels), bool)
        starts_run[1:] = labels[1:] != labels[:-1]
        runs = labels[starts_run]
        if len(repeated(runs)):
            return
    if len(runs) > 1 and len(labels) > 2 * len(runs):
        notes.remark("Train is sorted by class, like the input. If training reads rows in order, pass --shuffle-rows.")


def review_counts(manifest: Manifest, notes: Notes) -> None:
    """Say so where sizes that look like percentages were taken for rows, as they must be."""
    counts = [manifest.parameters[name] for name in ("train", "valid", "test") if name in manifest.parameters]
    if (
        "train" in manifest.parameters
        and all(isinstance(n, int) for n in counts)
        and sum(counts) == 100 < manifest.rows
    ):
        notes.remark(f"The sizes are counts of rows. If you meant percentages, write --train {counts[0]}%.")


def review_unused(manifest: Manifest, notes: Notes) -> None:
    """Warn where a buffer, or keeping groups apart over time, costs most of the rows."""
    given = manifest.parameters.keys()
    if not ("buffer" in given or {"time", "group"} <= given) or given & {"train", "window"}:
        return
    cause = "with --time, a group stays only in its latest part. To backtest known groups, drop --group"
    cause = "they lie near held-out rows. Lower --buffer, or pass a larger --block" if "buffer" in given else cause
    for split in (manifest.splits[0], manifest.splits[-1])[manifest.splits[0].name != MAIN :]:
        unused_count = split.unused
        if manifest.pin_counts and split.name == MAIN:
            unused_count -= manifest.pin_counts.unused_relatives  # `review_pins` reports these.
        if unused_count > sum(part.rows for name, part in split.parts.items() if name != "train_valid"):
            message = f"{counted(unused_count, 'row')}, over half, are in no part of {split.name}: {cause}."
            notes.warn("many-unused", message)
            return


def review_pins(manifest: Manifest, request: Request, notes: Notes) -> None:
    """Add a remark to `notes` for each nonzero count of `manifest.pin_counts`."""
    counts = manifest.pin_counts
    if counts is None:
        return
    part_names = " or ".join(get_exact_parts(request))
    if counts.unused_relatives:
        notes.remark(
            f"Left {counted(counts.unused_relatives, 'row')} unused: relatives (same group, or duplicates) of the "
            f"rows pinned to {part_names}."
        )
    if counts.unpinned_rows:
        notes.remark(
            f"Kept {counted(counts.unpinned_rows, 'unpinned row')} in {part_names}, as the earlier split assigned."
        )
    if counts.separated_relatives:
        notes.remark(
            f"Kept {counted(counts.separated_relatives, 'relative')} of {part_names} rows in other parts, as the "
            "earlier split assigned."
        )


def redirect_hints(request: Request, notes: Notes) -> None:
    """For apply, append the strategy of `request` to each message of `notes` that advises a split option."""
    if request.on:
        notes.discard_warnings("na-text")  # Such a value is either a key of the split, or reported as unknown.
    split_flags = {option.flag for name, option in OPTIONS.items() if name not in APPLY_OPTIONS}

    def redirect_hint(message: str) -> str:
        if split_flags.isdisjoint(re.findall(r"--[a-z-]+", message)):
            return message
        return f"{message} Do so in {request.strategy}, not in apply."

    notes.warnings[:] = [(code, redirect_hint(message)) for code, message in notes.warnings]
    notes.remarks[:] = map(redirect_hint, notes.remarks)


def separated_copies(plan: Plan, copies: Copies) -> int:
    """How many rows are held out, in any split, while a copy of theirs is in that split's train."""
    leaked, layer, torn = np.zeros(len(copies), bool), -1, False
    work = 0
    for split in plan.splits if len(copies) else ():
        if split.layer != layer:
            layer, codes = split.layer, plan.layers[split.layer][copies.rows]
            torn = not np.array_equal(codes, plan.layers[layer][copies.first_of_set])
        if torn and (work := work + max(len(copies), 50_000)) < _MAX_COPY_WORK:
            in_train = np.zeros(copies.count, bool)
            in_train[copies.sets[split.train.mask(codes)]] = True
            leaked |= split.held_out(codes) & in_train[copies.sets]
    return int(leaked.sum())


def review_copies(plan: Plan, copies: Copies, with_similar: bool, notes: Notes) -> stored.Copies:
    """Count the copies, and say whether they were kept together."""
    if separated := separated_copies(plan, copies):
        notes.warn(
            "duplicates",
            f"Train has a copy of {counted(separated, 'held-out row')}, because a rule of yours placed the rows: "
            "their time, order, key or column, or an earlier split. A new random split keeps copies together.",
        )
    elif len(copies):
        what, kind = ("near-duplicates", "similar") if with_similar else ("copies", "equal")
        notes.remark(f"Kept {len(copies):,} {what} together, in {counted(copies.count, 'set')} of {kind} rows.")
    return stored.Copies(len(copies), copies.count, separated)
