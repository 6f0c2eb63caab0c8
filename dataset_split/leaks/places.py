"""Coordinates whose neighbours share their label."""

import re
from collections.abc import Iterator
from functools import reduce

import numpy as np

from dataset_split.keys.places import LATITUDE, LONGITUDE
from dataset_split.leaks.resemblance import compare
from dataset_split.leaks.sample import Feature, Sample
from dataset_split.leaks.suspicion import Suspicion
from dataset_split.model import Places
from dataset_split.options.distances import Distance
from dataset_split.util import listed, quoted
from dataset_split.util.integers import Floats, Ints
from dataset_split.util.sorting import crossed, ranked

_EAST, _NORTH = re.compile(r"\b(x|easting)\b"), re.compile(r"\b(y|northing)\b")
_PROJECTED = 10_000  # columns called x and y are taken for metres on a map only from this size on
_MOST_ROWS, _LEAST_ROWS, _LEAST_BLOCKS = 2000, 30, 20
_SURE, _LEAST_GAIN = 4.0, 0.1


def _coordinates(sample: Sample) -> Iterator[tuple[Feature, Feature, bool]]:
    """Pairs of columns whose names and ranges fit, and whether they are degrees."""
    others = (feature for feature in sample.features if feature is not sample.label)
    sizes = {f: np.abs(f.numbers).max() for f in others if f.numbers is not None and len(f.numbers) > 5}
    for one, other, on_globe in ((LATITUDE, LONGITUDE, True), (_EAST, _NORTH, False)):
        for first in (f for f in sizes if one.search(f.words)):
            for second in (f for f in sizes if other.sub("", f.words) == one.sub("", first.words) != f.words):
                in_degrees = sizes[first] <= 90 and sizes[second] <= 360
                if in_degrees if on_globe else min(sizes[first], sizes[second]) > _PROJECTED:
                    yield first, second, on_globe


def find_places(sample: Sample) -> list[Suspicion]:
    """The first pair of coordinates along which the label, or without one any column, changes smoothly."""
    pairs = list(_coordinates(sample))
    for first, second, on_globe in pairs:
        places = Places(first.amounts, second.amounts, on_globe)
        known = np.flatnonzero((first.codes >= 0) & (second.codes >= 0))
        if len(known) < _LEAST_ROWS:
            continue
        rows = np.random.RandomState(0).permutation(known)[:_MOST_ROWS]
        apart = np.sqrt(reduce(np.add, (np.square(axis[:, None] - axis) for axis in places.points(rows).T)))
        np.fill_diagonal(apart, np.inf)
        nearest = np.argsort(apart, axis=1, kind="stable")
        is_evidence = [
            f is sample.label or not (sample.label or any(f in pair for pair in pairs)) for f in sample.telling
        ]
        gains = compare(sample, rows, rows.take(nearest[:, 0]))[0].proven(_SURE) * is_evidence
        if gains.max() < _LEAST_GAIN:
            continue
        column, reach = int(gains.argmax()), 1
        while (
            8 * reach < len(rows)
            and compare(sample, rows, rows.take(nearest[:, reach]))[0].gain[column] > gains[column] / 2
        ):
            reach *= 2  # until neighbours are half as alike as the nearest are
        block, codes = _block(places, known, float(np.median(apart[np.arange(len(rows)), nearest[:, reach]])))
        names = [first.name, second.name]
        evidence = f"Rows that are near in {listed(names)} are alike in {quoted(sample.telling[column].name)}"
        options, strength = {"coords": ",".join(names), "block": str(block)}, 0.15 + float(gains.max()) / 2
        question = "Will the model meet new areas?"
        return [
            Suspicion("place", names, evidence, f"a row in their block of {block}", options, codes, strength, question)
        ]
    return []


def _block(places: Places, known: Ints, reach: float) -> tuple[Distance, Ints]:
    """A round size near twice the reach, but one that leaves enough blocks to split. Also each row's block."""
    sizes: Floats = np.outer(10.0 ** np.arange(7), [1, 2, 5]).ravel()
    codes = np.full(len(places.first), -1)
    for size in sizes[: max(np.searchsorted(sizes, 3 * reach), 1)][::-1]:
        codes[known] = crossed([ranked(cells[known])[1] for cells in places.cells(size)])
        if codes.max() >= _LEAST_BLOCKS and 5 * np.bincount(codes[known]).max() < len(known):
            break
    unit = "" if not places.on_globe else "km" if size >= 1000 else "m"
    return Distance(float(size / 1000 if unit == "km" else size), unit), codes
