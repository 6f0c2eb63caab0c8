"""Arithmetic on a time column: durations, cutoffs, and how instants are shown."""

import re
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
lazy import pandas as pd

from dataset_split.options.sizes import Size
from dataset_split.util import DataError, UsageError

SEVERAL_ZONES = "several"
EPOCHS = frozendict({"epoch-s": 10**6, "epoch-ms": 10**3})  # microseconds in each
_HOURS = frozendict({"h": 1, "d": 24, "w": 168})
_MONTHS = frozendict({"mo": 1, "y": 12})
_LEAST, _MOST = -(2**63) + 1, 2**63 - 1


class Clock(Struct, frozen=True):
    """What the numbers of a time column mean."""

    unit: str | None = None  # "us" or "ns" since 1970; None for plain numbers
    zone: str | None = None  # of a column whose times are instants
    format: str | None = None

    def shift(self, times: NDArray[Any], by: Size, steps: int, keep_month_ends: bool = False) -> NDArray[Any]:
        """Times moved by `steps` of a duration. They stop at the ends of the range instead of wrapping round."""
        if self.unit is None:
            raise DataError(
                f"The time column holds plain numbers, so {by} means nothing. Give sizes in rows, or name "
                "what the numbers are with --time-format (%Y%m%d, epoch-s, epoch-ms)."
            )
        amount = int(by.amount) * steps
        hour = int(np.timedelta64(1, "h") // np.timedelta64(1, self.unit))  # type: ignore[call-overload]
        if by.unit in _HOURS:
            hours: Any = amount * _HOURS[by.unit]
        else:
            hours = 24 * _days_in(
                times // (24 * hour), max(-(10**6), min(10**6, amount * _MONTHS[by.unit])), keep_month_ends
            )
        # Python's integers cannot wrap, so a long duration stops at the end of time.
        moved = times.astype(object) + np.asarray(hours, object) * hour
        return np.asarray(np.clip(moved, _LEAST, _MOST), np.int64)

    def instant(self, text: str) -> int | float:
        """A --cutoff as a number on this clock."""
        try:
            if self.unit is None:
                return int(text) if re.fullmatch(r"-?\d{1,19}", text) else float(text)
            if self.format in EPOCHS and re.fullmatch(r"\d{9,15}", text):
                return int(text) * EPOCHS[self.format]
            text = period_start(text) or text
            is_iso = re.match(r"\d{4}(-\d\d|$)", text) or self.format is None or self.format in EPOCHS
            stamp = pd.to_datetime(text, format="ISO8601" if is_iso else self.format)
            if stamp.tzinfo is None and self.zone == SEVERAL_ZONES:
                raise DataError(
                    f"The times have several offsets, so --cutoff {text} needs one too: 2024-01-31T00:00+01:00."
                )
            if stamp.tzinfo is None and self.zone:
                stamp = stamp.tz_localize(self.zone)
            elif stamp.tzinfo and not self.zone:
                raise DataError(f"--cutoff {text} has an offset, but the time column has none. Drop it.")
            return int(stamp.as_unit(self.unit).asm8.astype(np.int64))
        except ValueError:
            if self.unit is None:
                raise DataError(
                    f"The time column holds numbers, and --cutoff {text!r} is not one. See --time-format."
                ) from None
            raise UsageError(f"--cutoff {text!r} is not a date. Write it as 2024-01-31 or 2024-01-31T12:00.") from None

    def show(self, time: Any) -> str | int | float:
        """A time as the manifest spells it: ISO 8601, or the plain number."""
        if self.unit is None:
            number: int | float = time.item()
            return int(number) if abs(number) < 2**53 and number == int(number) else number
        text = re.sub(r"\.?0*$", "", str(np.int64(time).view(f"M8[{self.unit}]")), count=1)
        return f"{text}Z" if self.zone else text.removesuffix("T00:00:00")


def period_start(text: str) -> str | None:
    """The first day of a quarter (1998 Q1) or of an ISO week (1989-W28), in ISO 8601. None for any other text."""
    with suppress(ValueError):
        if match := re.fullmatch(r"(\d{4})[ /-]?Q([1-4])|Q([1-4])[ /-]?(\d{4})", text, re.I):
            return date(int(match[1] or match[4]), 3 * int(match[2] or match[3]) - 2, 1).isoformat()
        if match := re.fullmatch(r"(\d{4})[ -]?W(\d\d?)(?:-?([1-7]))?", text, re.I):
            return date.fromisocalendar(int(match[1]), int(match[2]), int(match[3] or 1)).isoformat()
    return None


def _days_in(days: NDArray[Any], months: int, keep_month_ends: bool) -> NDArray[Any]:
    """How many days lie between each day and the same day some months on."""
    month = days.astype("M8[D]").astype("M8[M]")
    first, following, later, last = (
        (month + np.timedelta64(step, "M")).astype("M8[D]").astype(np.int64) for step in (0, 1, months, months + 1)
    )
    at_end = (days == following - 1) & keep_month_ends
    last_day = last - 1
    same_day = later + days - first
    clipped_day = np.minimum(same_day, last_day)
    shifted_day = np.where(at_end, last_day, clipped_day)
    moved: NDArray[Any] = shifted_day - days
    return moved
