"""--pin: the rows that a condition sends to a part."""

import operator
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from dataset_split.formats.base import Chunk
from dataset_split.keys.column import Column, folded
from dataset_split.keys.numbers import numbers_of, read_numbers, refuse_ambiguous
from dataset_split.keys.times import read_times
from dataset_split.model import Classes
from dataset_split.options.declarations import KeyOptions
from dataset_split.options.parsers import Pin
from dataset_split.util import DataError, SplitError, arrow, at_row, listed, quoted
from dataset_split.util.integers import Bools

_ORDERS = frozendict({"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge})


def read_pins(columns: Sequence[Column], options: KeyOptions, checking: bool) -> Classes:
    """The part that each row is pinned to, given each pin's column.

    Raises DataError for pins that disagree and, unless `checking` parts, for one that matches nothing.
    """
    names = ["", *dict.fromkeys(pin.part for pin in options.pin)]
    codes = np.zeros(columns[0].rows, np.uint8)
    for pin, column in zip(options.pin, columns, strict=True):
        rows = _ordered(pin, column, options) if pin.comparison in _ORDERS else _equal(pin, column, options, checking)
        if not (checking or rows.any()):
            raise DataError(f"--pin {quoted(str(pin))} matches no row. Correct it.")
        if (clash := rows & (codes > 0) & (codes != names.index(pin.part))).any():
            row = int(clash.argmax())
            raise DataError(
                f"--pin sends {at_row(row)} to both {names[codes[row]]} and {pin.part}. Narrow one of them."
            )
        codes[rows] = names.index(pin.part)
    return Classes(codes, names)


def _equal(pin: Pin, column: Column, options: KeyOptions, checking: bool) -> Bools:
    """Values are compared as groups are. A list in which one is unknown is a mistake."""
    keys, places = column.distinct()
    typed = Column(
        "",
        [Chunk.of(arrow.texts([pin.value])), Chunk(arrow.texts(pin.value.split(",")), np.zeros(0, int))],
        column.missing,
        1,
    )
    spelled = (
        arrow.whole(each) if options.case == "keep" else folded(arrow.whole(each)) for each in (keys, typed.text)
    )
    known, (whole, *values) = next(spelled), next(spelled).to_pylist()
    values = [whole] if arrow.among(known, [whole]).any() else values  # a value may hold a comma
    for value in () if checking else (value for value in values if not arrow.among(known, [value]).any()):
        raise DataError(
            f"--pin {quoted(str(pin))} matches no row with {quoted(value)}. Column {quoted(column.name)} has values "
            f"such as {listed(keys[:6].to_pylist(), 6)}."
        )
    rows: Bools = column.spread(arrow.among(known, values)[places])
    return rows if pin.comparison == "=" else ~rows


def _ordered(pin: Pin, column: Column, options: KeyOptions) -> Bools:
    """A missing number is neither below nor above any other."""
    compare = _ORDERS[pin.comparison]
    limit_text = arrow.texts([pin.value.strip()])
    if not np.isnan(read_numbers(limit_text, options.decimal).values[0]):
        numbers, dirty, unsure = numbers_of(column, options.decimal)
        if 2 * dirty.sum() <= len(dirty):
            column.refuse(dirty, "is not a number", "Correct the cell, or pass --na with its text.")
            refuse_ambiguous(column, unsure)
            limit = _parse_limit(pin, column, options.decimal)
            matches = compare(numbers, limit)
            if abs(limit) >= 2**53:  # floats cannot tell such whole numbers from their neighbours
                tied = np.flatnonzero(numbers == limit)
                with suppress(ValueError):
                    matches[tied] = [
                        compare(int(text), int(pin.value))
                        for text in column.text.take(arrow.from_numpy(tied)).to_pylist()
                    ]
            return np.asarray(column.spread(matches))
    try:
        times = read_times([column], options.time_format, options.decimal, cutoffs=True)
        return np.asarray(compare(times.start, times.clock.instant(pin.value.strip())))
    except SplitError as error:
        message = str(error).replace("--cutoff", "the value")
        raise type(error)(f"--pin {quoted(str(pin))} compares numbers or dates. {message}") from None


def _parse_limit(pin: Pin, column: Column, decimal: str | None) -> float:
    """Return the value of `pin` as a number. If it is ambiguous by itself, the decimal mark of `column` applies."""
    text = arrow.texts([pin.value.strip()])
    parsed = read_numbers(text, decimal)
    if parsed.is_ambiguous[0] and column.decimal_mark:
        parsed = read_numbers(text, column.decimal_mark)
    elif parsed.is_ambiguous[0] and column.rejects_ambiguous_numbers:
        raise DataError(
            f"--pin {quoted(str(pin))} has a comma that may mark decimals or thousands. "
            "Write the number without a thousands separator, or pass --decimal point or --decimal comma."
        )
    return float(parsed.values[0])
