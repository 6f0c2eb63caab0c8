"""What a leak is worth to a model that only memorises: it answers with the label of the nearest train row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from dataset_split.keys.similar import grams
from dataset_split.leaks.sample import Feature, Sample
from dataset_split.leaks.suspicion import Suspicion
from dataset_split.util import arrow
from dataset_split.util.integers import Ints, components, mixed
from dataset_split.util.sorting import ranked

_MOST_ROWS, _MOST_COLUMNS, _LEAST_ROWS = 2500, 60, 12
_FOLDS, _REPEATS = 4, 3
_TEXT_BITS, _TEXT_WEIGHT = 1024, 4
FEW_CLASSES = 20


class Scores(NamedTuple):
    """Higher is better, and 1 is the most."""

    random: float
    advised: float
    measure: str


def is_quantity(label: Feature) -> bool:
    """Whether a label holds amounts, and not classes."""
    return label.numbers is not None and len(label.numbers) > FEW_CLASSES


def score(sample: Sample, advised: Sequence[Suspicion]) -> Scores | None:
    """Score a random split, and one that follows this advice. None without a label, or with too few rows."""
    if (label := sample.label) is None or np.count_nonzero(label.codes >= 0) < _LEAST_ROWS:
        return None
    alone = np.arange(len(sample))
    ties = [ranked(np.where(each.codes < 0, -1 - alone, each.codes))[1] for each in advised if each.kind != "time"]
    groups = components(ties or [alone])
    rows = np.flatnonzero(label.codes >= 0)
    rows = rows[np.argsort(_lots(groups[rows], 0), kind="stable")[:_MOST_ROWS]]  # whole groups, in a random order
    rows = np.random.RandomState(0).permutation(rows)
    features = [f for f in sample.features if f is not label and not f.counts_rows][:_MOST_COLUMNS]
    apart = _distances(features, rows, {each.columns[0] for each in advised if each.kind == "group"})

    def across_folds(units: Ints) -> float:
        deals = (ranked(_lots(units[rows], repeat + 1))[1] % _FOLDS for repeat in range(_REPEATS))
        same_fold_masks = (fold[:, None] == fold for fold in deals)
        nearest = [np.where(is_same_fold, np.inf, apart).argmin(axis=1) for is_same_fold in same_fold_masks]
        return _quality(label, np.tile(rows, _REPEATS), rows[np.concatenate(nearest)])

    random, measure = across_folds(alone), "correlation" if is_quantity(label) else "balanced accuracy"
    for order in (each.codes[rows] for each in advised if each.kind == "time"):
        late = order >= max(np.sort(order)[len(rows) * (_FOLDS - 1) // _FOLDS], order.min() + 1)
        if late.any():
            return Scores(
                random, _quality(label, rows[late], rows[~late][apart[late][:, ~late].argmin(axis=1)]), measure
            )
    return Scores(random, across_folds(groups), measure)


def _lots(units: Ints, draw: int) -> Ints:
    return mixed(units.astype(np.uint64), np.array([draw], np.uint64))


def _distances(features: list[Feature], rows: Ints, entities: set[str]) -> NDArray[np.float32]:
    """Between each two rows. Two random rows are about 1 apart in each column."""
    apart, step = np.zeros((2, len(rows), len(rows)), np.float32)
    for feature in features:
        scale = feature.scale[rows]
        if feature.is_text:
            places = feature.column.spread(np.arange(len(feature.column.values)))[rows]
            text = arrow.whole(feature.column.text.take(arrow.from_numpy(places)))
            words = grams.plain_words(pc.utf8_slice_codeunits(text, 0, _TEXT_BITS))  # more would fill the bitmap
            bits = grams.bitmaps_of(*grams.grams_of(words), _TEXT_BITS)
            marks = np.unpackbits(bits.view(np.uint8), axis=1).astype(np.float32)
            both = marks @ marks.T
            apart += _TEXT_WEIGHT * (1 - both / (both.diagonal()[:, None] + both.diagonal() - both))
        elif feature.numbers is None or feature.name in entities:
            apart += scale[:, None] != scale
        else:
            scaled_ranks = 3 * scale
            rank_column = scaled_ranks[:, None]
            np.subtract(rank_column, scaled_ranks, out=step)
            np.abs(step, out=step)
            apart += step
    return apart


def _quality(label: Feature, asked: Ints, answers: Ints) -> float:
    if is_quantity(label):
        truth, guess = (label.scale[rows] - label.scale[rows].mean() for rows in (asked, answers))
        return round(float(truth @ guess / (np.sqrt((truth @ truth) * (guess @ guess)) + 1e-12)), 3)
    classes = ranked(label.codes[asked])[1]
    return round(
        float((np.bincount(classes, label.codes[asked] == label.codes[answers]) / np.bincount(classes)).mean()), 3
    )
