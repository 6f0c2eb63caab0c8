"""Time columns: one format for the whole column, and an error where it cannot be told."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from copy import replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
lazy import pandas as pd
lazy from pandas.tseries.api import guess_datetime_format

from dataset_split.keys.column import Column
from dataset_split.keys.numbers import numbers_of, refuse_ambiguous
from dataset_split.model import EPOCHS, SEVERAL_ZONES, Clock, Times
from dataset_split.model.clock import period_start
from dataset_split.runtime.parallel import in_threads
from dataset_split.util import DataError, UsageError, arrow, quoted
from dataset_split.util.integers import Bools, Ints, lookup

_NUMERIC_DATES = ("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%m/%Y", "%Y/%m")
_DAYS_FIRST = ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %y", "%d%b%Y")
_WORDED_DATES = (*_DAYS_FIRST, "%b %d, %Y", "%b %d %Y", "%b %Y", "%a, %d %b %Y")
_DATES = (
    *(date.replace("/", mark) for mark in "/.-" for date in _NUMERIC_DATES),
    *(date.replace("%b", month) for month in ("%b", "%B") for date in _WORDED_DATES),
    "%Y年%m月%d日",
    "%Y%m%d",
)
_TIME_OF_DAY = re.compile(r"(.*?)(,? +|T)\d{1,2}:\d\d(:\d\d)?(\.\d+)?( ?[AaPp][Mm])?( ?)(Z|[-+]\d\d:?\d\d|UTC|GMT)?")
_DATES_LIKE_NUMBERS = (
    (r"^(0?[1-9]|1[0-2])\.(19|20)\d\d$", "%m.%Y"),
    (r"^(19|20)\d\d\.(0?[1-9]|1[0-2])$", "%Y.%m"),
    (r"^[0-3]?\d[0-3]\d(19|20)\d\d$", "%d%m%Y"),
    (r"^(0[1-9]|1[0-2])(19|20)\d\d$", "%m%Y"),
)
# A format of a day, and then of a time of day that means the same on any day. A zone's name might not.
_DAY_THEN_TIME = re.compile(r"((?:%[dmYybBa]|[^%:\d])+[ T])(%[HI]:(?:%[MSfpz]|[^%])+)")
_NO_DAY = np.datetime64("1900-01-01", "us").astype(np.int64)  # the day that pandas gives to a time alone
_ADVICE = "Correct the cell, or name the column's --time-format."
_TOP = 100  # values
_YEAR = 365 * 86400 * 10**6

Read = tuple[list[NDArray[Any]], Clock]
_Parsed = tuple[Ints, Bools]  # microseconds, and which values could not be read


def read_times(columns: Sequence[Column], format: str | None, decimal: str | None, cutoffs: bool = False) -> Times:
    """The first column is when rows start; the second, if there is one, is when they end."""
    if all(pa.types.is_timestamp(c.values.type) or pa.types.is_date(c.values.type) for c in columns):
        if format:
            raise UsageError(f"--time-format has no effect: {quoted(columns[0].name)} already holds typed times.")
        values, clock = _typed(columns)
    else:
        for column in columns:
            column.refuse(column.is_missing, "has no time", "Every row needs one.")
        if format and format not in EPOCHS:
            _refuse_wrong_format(columns[0], format)
            values, clock = _spelled(columns, [format], stated=True)
        else:
            values, clock = (
                _numbers(columns, format, decimal)
                or _iso(columns)
                or _periods(columns)
                or _spelled(columns, fitting_formats(columns[0]) or _guessed(columns[0]))
            )
    if cutoffs and clock.zone and not pa.types.is_temporal(columns[0].values.type):
        clock = replace(clock, zone=_zone(columns[0]))
    start, *ends = (column.spread(per_value) for column, per_value in zip(columns, values, strict=True))
    if ends and (early := ends[0] < start).any():
        raise DataError(f"--time-end is before --time in {int(early.sum()):,} rows, first at index {early.argmax()}.")
    return Times(start, ends[0] if ends else None, clock)


def _zone(column: Column) -> str:
    """The offset that all the times share, in which a cutoff without one is meant."""
    match = re.search(r":\d\d(?:\.\d+)? ?(([-+]\d\d):?(\d\d)?)$", column.text[0].as_py())
    if match is None:
        return SEVERAL_ZONES if arrow.matches(column.text, r":\d\d(\.\d+)? ?[-+]\d\d:?\d*$").any() else "UTC"
    shared = pc.all(pc.ends_with(column.text, match[1])).as_py()
    return f"{match[2]}:{match[3] or '00'}" if shared else SEVERAL_ZONES


def _typed(columns: Sequence[Column]) -> Read:
    kinds = [column.values.type for column in columns]
    unit = "ns" if any(getattr(kind, "unit", None) == "ns" for kind in kinds) else "us"
    zone = getattr(kinds[0], "tz", None)
    for column in columns:
        column.refuse(arrow.to_numpy(column.values.is_null()), "has no time", "Every row needs one.")
    try:
        return [arrow.to_numpy(column.values.cast(pa.timestamp(unit, zone))) for column in columns], Clock(unit, zone)
    except pa.ArrowInvalid as error:
        raise DataError(f"Column {quoted(columns[0].name)} has a time out of range ({error}).") from error


def _numbers(columns: Sequence[Column], epoch: str | None, decimal: str | None) -> Read | None:
    if not epoch and not arrow.matches(columns[0].text[:1], r"^[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?$").all():
        return None
    for pattern, format in _DATES_LIKE_NUMBERS if not (epoch or decimal) else ():
        text = columns[0].text
        fits = arrow.matches(text[:100], pattern).all() and arrow.matches(text, pattern).all()
        # Years with months of one width, or none past September, sort alike either way.
        if fits and (format != "%Y.%m" or len(pc.unique(pc.binary_length(text))) > 1):
            raise DataError(
                f"Column {quoted(columns[0].name)} holds values such as {quoted(columns[0].at(0))}, which sort one "
                f"way as dates and another as numbers. Pass --time-format '{format}' (or the like), or "
                "--decimal point for numbers."
            )
    if not epoch:
        with suppress(pa.ArrowInvalid):  # whole numbers stay exact, however large
            return [arrow.to_numpy(column.text.cast(pa.int64())) for column in columns], Clock()
    values = []
    for column in columns:
        numbers, _, unsure = numbers_of(column, decimal)
        refuse_ambiguous(column, unsure)
        column.refuse(np.isnan(numbers), "is not a number, as the first row is,", _ADVICE)
        if epoch:
            column.refuse(np.abs(numbers) * EPOCHS[epoch] > 8000 * _YEAR, f"is out of range for {epoch}", _ADVICE)
        values.append(np.rint(numbers * EPOCHS[epoch]).astype(np.int64) if epoch else numbers)
    return values, Clock("us", "UTC", epoch) if epoch else Clock()


def _cast(kind: pa.DataType, text: pa.Array) -> NDArray[Any]:
    return arrow.to_numpy(text.cast(kind))


def _iso(columns: Sequence[Column]) -> Read | None:
    first = columns[0].text[0].as_py()
    if not re.match(r"\d{4}-\d\d-\d\d|\d{8}T\d", first):
        return None
    offset = r"[T ].*(Z|[-+]\d\d:?(\d\d)?)$"
    zone = "UTC" if re.search(offset, first) else None
    for unit in ("us", "ns"):
        with suppress(pa.ArrowInvalid):
            cast = partial(_cast, pa.timestamp(unit, zone))
            return [np.concatenate(column.each(cast, column.text)) for column in columns], Clock(unit, zone)
    if first.endswith(("UTC", "GMT", "M")):
        return None
    values = []
    for column in columns:
        ((times, unread),) = _parse(column, ["ISO8601"])
        values.append(times)
        _refuse_unreadable(column, unread)
        odd = arrow.matches(column.text, offset) != bool(zone)
        column.refuse(odd, "mixes times with and without an offset", "Give all one, or none.")
    return values, Clock("us", zone)


def _periods(columns: Sequence[Column]) -> Read | None:
    if not period_start(columns[0].text[0].as_py()):
        return None
    values = []
    for column in columns:
        keys, places = column.distinct()
        days = np.array([period_start(key) or "NaT" for key in keys.to_pylist()], "M8[us]")
        _refuse_unreadable(column, np.isnat(days)[places])
        values.append(days.view(np.int64)[places])
    return values, Clock("us")


def _guessed(column: Column) -> list[str]:
    """What pandas takes the first value's format to be, with the day first and with the month first."""
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(column.text[0].as_py(), dayfirst) for dayfirst in (False, True)]
    # Nobody writes the year, then the day, then the month.
    return [guess for guess in dict.fromkeys(guesses) if guess and not re.match(r"%Y\W*%d", guess)]


def fitting_formats(column: Column) -> list[str]:
    """The common spellings that fit the first value."""
    first, time = column.text[0].as_py(), ""
    date = first
    if match := _TIME_OF_DAY.fullmatch(first):
        date, joint, seconds, fraction, noon, space, zone = match.groups("")
        pieces = {":%S": seconds, ".%f": fraction, f"{noon[:-2]}%p": noon, space: space}
        pieces["%Z" if len(zone) == 3 else "%z"] = zone
        time = joint + ("%I:%M" if noon else "%H:%M") + "".join(code for code, found in pieces.items() if found)
    fitting = []
    for format in _DATES:
        with suppress(ValueError):
            datetime.strptime(date, format)
            fitting.append(format + time)
    return fitting


def _parse(column: Column, formats: Sequence[str]) -> list[_Parsed]:
    """The column as each of these formats reads it.

    pandas is slow for each distinct value. Days repeat and so do times of day, so they are read apart, and added.
    """
    halves = [match.groups() for match in map(_DAY_THEN_TIME.fullmatch, formats) if match]
    if len(halves) < len(formats):
        whole = arrow.encoded(column.text)
        return [_parse_distinct(*whole, format) for format in formats]
    pieces = zip(*column.each(_cut_before_hour, column.text), strict=True)
    days, hours = in_threads(arrow.encoded, list(map(pa.chunked_array, pieces)), column.threads)
    times = {format: _parse_distinct(*hours, format) for format in {time for _, time in halves}}
    pairs = ((_parse_distinct(*days, day), times[time]) for day, time in halves)
    return [(day + (time - _NO_DAY), no_day | no_time) for (day, no_day), (time, no_time) in pairs]


def _cut_before_hour(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each value up to the one or two digits before its first colon, and from there on."""
    data, offsets = arrow.bytes_of(text), arrow.offsets_of(text) - arrow.offsets_of(text)[0]
    starts, octets = offsets[:-1], np.frombuffer(data or b" ", np.uint8)
    cuts = starts + arrow.to_numpy(pc.find_substring(text, ":")).clip(0)
    for _ in range(2):
        cuts -= (cuts > starts) & (octets.take(cuts - 1, mode="clip") - ord("0") < 10)
    return arrow.gather(data, starts, cuts).view(arrow.TEXT), arrow.gather(data, cuts, offsets[1:]).view(arrow.TEXT)


def _parse_distinct(keys: pa.Array, places: Ints, format: str) -> _Parsed:
    try:
        stamps = pd.to_datetime(keys.to_pandas(), format=format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UsageError(f"--time-format {format!r} is not valid: {error}.") from None
    # pandas reads "now" and "today" under any format.
    unread = stamps.isna().to_numpy() | ~arrow.to_numpy(pc.match_substring_regex(keys, r"\d"))
    moments = stamps.dt.tz_localize(None).dt.as_unit("us").to_numpy().view(np.int64)
    return lookup(moments, places), lookup(unread, places)


def _refuse_unreadable(column: Column, unread: Bools) -> None:
    column.refuse(unread, "has a time that cannot be read", _ADVICE)


def _refuse_wrong_format(column: Column, format: str) -> None:
    """The first values show a format that is wrong for all. A long column would take minutes to say the same."""
    if len(top := column.text[:_TOP]) == _TOP and _parse_distinct(*arrow.encoded(top), format)[1].all():
        raise DataError(
            f"--time-format {format!r} does not fit column {quoted(column.name)}, which starts with "
            f"{quoted(column.at(0))}. Use codes such as '%d/%m/%Y %H:%M', or {' or '.join(EPOCHS)}."
        )


def _spelled(columns: Sequence[Column], formats: list[str], stated: bool = False) -> Read:
    if not formats:
        _refuse_unreadable(columns[0], np.ones(len(columns[0].values), bool))
    readings = dict(zip(formats, zip(*(_parse(column, formats) for column in columns), strict=True), strict=True))
    failures = {format: sum(int(unread.sum()) for _, unread in reading) for format, reading in readings.items()}
    best = min(formats, key=failures.__getitem__)
    for column, (_, unread) in zip(columns, readings[best], strict=True):
        _refuse_unreadable(column, unread)
    times = readings[best][0][0]
    for other in formats:
        rival = readings[other][0][0]
        # Year-first with two digits is rare, and fits most columns: it counts only if it fits more tightly.
        unlikely = other.startswith("%y") and np.ptp(rival) >= np.ptp(times)
        if not failures[other] and not unlikely and not np.array_equal(rival, times):
            raise DataError(
                f"Column {quoted(columns[0].name)} has dates such as {quoted(columns[0].at(0))}, whose day and month "
                f"cannot be told apart. Pass --time-format '{best}' or --time-format '{other}'."
            )
    if "%y" in best and not stated and np.ptp(times) > 60 * _YEAR:
        raise DataError(
            f"Column {quoted(columns[0].name)} has two-digit years that may span a century. If 69 to 99 "
            f"are 19xx and the others 20xx, pass --time-format '{best}'."
        )
    zone = "UTC" if "%z" in best.lower() else None
    return [times for times, _ in readings[best]], Clock("us", zone, best)
