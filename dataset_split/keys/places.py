"""--coords: columns of coordinates as places, and --block as groups."""

import re
from collections.abc import Sequence

import numpy as np

from dataset_split.keys.column import Column
from dataset_split.keys.groups import Tie
from dataset_split.keys.numbers import numbers_of, refuse_ambiguous
from dataset_split.model import Places
from dataset_split.util import DataError, UsageError, digests, name_words, quoted
from dataset_split.util.integers import SLICE, Floats, narrow
from dataset_split.util.sorting import ranked

LATITUDE, LONGITUDE = re.compile(r"\b(lat|latitude)\b"), re.compile(r"\b(lon|lng|long|longitude)\b")
_PLANAR = "For planar coordinates, give distances as bare numbers."


def read_places(columns: Sequence[Column], on_globe: bool, decimal: str | None) -> Places:
    """The places in two columns. Raises DataError for a missing, impossible or swapped coordinate."""
    if len(columns) != 2:
        raise UsageError("--coords names two columns, such as --coords lat,lon.")
    numbers = [_numbers(column, decimal) for column in columns]
    if on_globe:
        latitude, longitude = columns
        swap = f"--coords takes the latitude first: {longitude.name},{latitude.name}."
        first, second = name_words(latitude.name), name_words(longitude.name)
        named_otherwise = LONGITUDE.search(first) and not LATITUDE.search(first) and LATITUDE.search(second)
        if named_otherwise or (first, second) == ("x", "y"):
            raise DataError(f"{quoted(latitude.name)} and {quoted(longitude.name)} seem swapped. {swap} {_PLANAR}")
        fits_swapped = np.abs(numbers[1]).max(initial=0) <= 90 and np.abs(numbers[0]).max(initial=0) <= 360
        advice = f"If the two are swapped: {swap}" if fits_swapped else _PLANAR
        latitude.refuse(np.abs(numbers[0]) > 90, "is no latitude (-90 to 90)", advice)
        longitude.refuse((numbers[1] < -180) | (numbers[1] > 360), "is no longitude (-180 to 360)", _PLANAR)
    return Places(columns[0].spread(numbers[0]), columns[1].spread(numbers[1]), on_globe)


def _numbers(column: Column, decimal: str | None) -> Floats:
    numbers, _, unsure = numbers_of(column, decimal)
    column.refuse(np.isnan(numbers), "has no coordinate", "Every row needs one, as a decimal number.")
    refuse_ambiguous(column, unsure)
    return numbers


def block_tie(places: Places, size: float) -> Tie:
    """Rows in one square of about this size."""
    cells = np.empty(len(places.first), np.uint64)
    for rows in (slice(start, start + SLICE) for start in range(0, len(cells), SLICE)):
        grid = Places(places.first[rows], places.second[rows], places.on_globe).cells(size)
        cells[rows] = digests.combined([np.ones(1, np.uint64), *(each.view(np.uint64) for each in grid)])
    return Tie(lambda: narrow(ranked(cells)[1]), lambda: cells)
