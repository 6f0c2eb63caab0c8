"""time-series: walk-forward folds, counted back from the newest rows."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from dataset_split.model import TRAIN, UNUSED, VALID, Keys, Part, Split, numbered
from dataset_split.options.declarations import PlanOptions
from dataset_split.options.sizes import Size
from dataset_split.strategies.holdout import cutoffs
from dataset_split.strategies.job import MAX_SPLITS, Design, Job, Layer, Rows
from dataset_split.strategies.kfold import TRAIN_AND_VALID
from dataset_split.strategies.methods.ordering import Ordering, protect
from dataset_split.util import DataError, counted
from dataset_split.util.integers import Ints, narrow


def walk_forward(job: Job) -> Design:
    """Every train row is older than every valid row of its fold, and no cut falls inside an instant."""
    options, rows, ordering = job.options, job.rows, Ordering(job.rows)
    start, stop = _at_cutoffs(job, ordering) if options.cutoff else _from_the_end(options, rows, ordering)
    end = ordering.gap_before(start, options.gap)
    edges = np.column_stack([ordering.window(end, options.window), end, start, stop])
    names = [numbered("fold", number, len(edges)) for number in range(len(edges))]
    for empty, part in ((end == 0, "train"), (start == stop, "valid")):
        if empty.any():
            advice = "Move --cutoff" if options.cutoff else "Change --valid, --step or -k"
            raise DataError(f"No rows fall in {names[empty.argmax()]}/{part}. {advice}.")
    if not _thins(job.keys):
        cuts = np.union1d(edges, [0, len(ordering)])
        codes = ordering.paint(cuts, narrow(np.arange(1, len(cuts))))
        splits = [
            Split(name, {"train": Part.of((a, b)), "valid": Part.of((c, d))}, len(rows))
            for name, (a, b, c, d) in zip(names, (np.searchsorted(cuts, edges) + 1).tolist(), strict=True)
        ]
        return Design(len(splits), 1, [Layer(rows.spread(codes), splits)])
    # Groups and intervals thin each fold's train differently, so each needs a layer of its own.
    layers = (
        Layer(rows.spread(_thinned(rows, ordering, fold)), [Split(name, TRAIN_AND_VALID, len(rows))])
        for name, fold in zip(names, edges, strict=True)
    )
    return Design(len(edges), len(edges), layers)


def _thins(keys: Keys) -> bool:
    """Whether groups or intervals may take rows out of train."""
    return keys.groups is not None or bool(keys.times and keys.times.end is not None)


def _thinned(rows: Rows, ordering: Ordering, edges: Ints) -> Ints:
    """One fold's codes, from where its train and valid start and end, without the train rows that would leak."""
    pattern = np.array([UNUSED, TRAIN, UNUSED, VALID, UNUSED], np.uint8)
    return protect(rows, ordering.paint(np.array([0, *edges, len(ordering)]), pattern))


def _trains_enough(options: PlanOptions, rows: Rows, ordering: Ordering, start: Ints, stop: Ints) -> bool:
    """Whether train still reaches --min-train once groups and intervals have thinned it."""
    if not options.min_train or not _thins(rows.keys):
        return True
    end = ordering.gap_before(start, options.gap)
    train = _thinned(rows, ordering, np.concatenate([ordering.window(end, options.window), end, start, stop])) == TRAIN
    if not options.min_train.is_timed:
        return bool(train.sum() >= options.min_train.up(len(rows)))
    instants = ordering.instant[train]
    return bool(
        train.any() and instants.max() + 1 >= ordering.forward(instants.min(keepdims=True), options.min_train)[0]
    )


def _at_cutoffs(job: Job, ordering: Ordering) -> tuple[Ints, Ints]:
    instants, valid = np.array(cutoffs(job)), job.options.valid
    start = ordering.locate(instants)
    if valid is None:
        return start, np.append(start[1:], [len(ordering)])
    return start, ordering.locate(ordering.shift(instants, valid, 1)) if valid.is_duration else ordering.forward(
        start, valid
    )


def _from_the_end(options: PlanOptions, rows: Rows, ordering: Ordering) -> tuple[Ints, Ints]:
    least = int(ordering.forward(ordering.first, options.min_train)[0]) if options.min_train else 1
    width = len(ordering) // (options.folds + 1)
    if options.min_train:
        width = min(width, (len(ordering) - least) // options.folds)
    all_that_fit = options.min_train and "folds" not in options.given
    wanted = MAX_SPLITS + 1 if all_that_fit else options.folds
    folds = []
    for start, stop in islice(_windows(ordering, options.valid, options.step, max(width, 1)), wanted):
        if ordering.gap_before(start, options.gap)[0] < least or not _trains_enough(
            options, rows, ordering, start, stop
        ):
            break
        folds.append((start[0], stop[0]))
    if len(folds) < (1 if all_that_fit else wanted):
        lower = [
            f"--{name}".replace("_", "-") for name in ("valid", "step", "gap", "min_train") if name in options.given
        ]
        raise DataError(
            f"{counted(len(ordering), 'instant')} leave room for {counted(len(folds), 'fold')} with rows to train on"
            f"{'' if all_that_fit else f', not {wanted:,}'}. Lower {' or '.join(['-k', *lower])}."
        )
    starts, stops = np.array(folds[::-1]).T
    return starts, stops


def _windows(ordering: Ordering, valid: Size | None, step: Size | None, width: int) -> Iterator[tuple[Ints, Ints]]:
    """The valid parts, newest first. Durations keep to one calendar grid, whatever dates are missing."""
    stride, stop, newest = step or valid, ordering.last, ordering.when[-1:]
    for number in count():
        edge = ordering.when[stop - 1]
        if stride and stride.is_duration:
            edge = ordering.shift(newest, stride, -number)
            stop = ordering.locate(edge, "right")
        if valid and valid.is_duration:
            opens = ordering.shift(newest, valid, -number - 1) if stride == valid else ordering.shift(edge, valid, -1)
            start = np.minimum(ordering.locate(opens, "right"), stop)
        else:
            start = ordering.back(stop, valid) if valid else (stop - width).clip(0)
        yield start, stop
        stop = ordering.back(stop, step) if step else start
