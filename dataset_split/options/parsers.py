"""From what a user types to an option's value. Each parser raises ValueError, with the reason, for a bad one."""

import codecs
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dataset_split.options.sizes import Size

_TAKEN_NAMES = r"train(ing|_valid)?|val(id|idation)?|test(ing)?|unused|main|manifest|size|(fold|repeat)_\d+"
WHITESPACE = "whitespace"
SHIFTING_ENCODINGS = ("iso2022", "hz", "utf-7")  # they spell other scripts in ASCII bytes


def text(value: Any) -> str:
    """One name, value or path."""
    if isinstance(value, list | tuple) or getattr(value, "ndim", None):
        raise ValueError("it takes one name or value")
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def switch(value: Any) -> bool:
    """True or False, and nothing that only looks like them."""
    if not isinstance(value, bool):
        raise ValueError("it is True or False")
    return value


def whole_number(least: int, most: int = 2**32 - 1) -> Callable[[Any], int]:
    """A parser for whole numbers in this range."""

    def parse(value: Any) -> int:
        if not re.fullmatch(r"[0-9]{1,20}", str(value)) or not least <= int(value) <= most:
            raise ValueError(f"it must be a whole number from {least} to {most:,}")
        return int(value)

    return parse


def size(value: Any) -> Size:
    """A size above zero."""
    parsed = Size.parse(value)
    if not parsed.amount:
        raise ValueError("a size must be above zero")
    return parsed


def similarity(value: Any) -> float:
    """A number from 0.3 to 1. Below that, unrelated texts are similar."""
    if not re.fullmatch(r"[01]?\.?[0-9]{1,20}", str(value)) or not 0.3 <= float(value) <= 1:
        raise ValueError("it must be a number from 0.3 to 1")
    return float(value)


def pair(value: Any) -> str:
    """Two different column names, with a comma between them."""
    names = ",".join(map(text, value)) if isinstance(value, list | tuple) else text(value)
    if len(set(names.split(","))) != 2 or names.count(",") != 1:
        raise ValueError("it names two columns, such as lat,lon")
    return names


def separator(value: Any) -> str:
    """A few ASCII characters, or the word tab, space or whitespace."""
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(value), str(value))
    is_word = len(mark) > 1 and mark.isalpha() and mark != WHITESPACE
    if not 0 < len(mark) <= 16 or not mark.isascii() or is_word or set(mark) & set('"\r\n') or mark == "\\s+":
        raise ValueError("a separator is one or a few ASCII characters, 'tab', or 'whitespace' for any run of blanks")
    return mark


def escape(value: Any) -> str:
    """One character that cannot be mistaken for data or a separator."""
    if len(mark := str(value)) != 1 or not mark.isascii() or mark.isalnum() or mark in '" \t\r\n,;|':
        raise ValueError("an escape is one character, usually a backslash")
    return mark


def encoding(value: Any) -> str:
    """The standard name of a text encoding."""
    try:
        "a".encode(str(value))
        if codecs.lookup(str(value)).name in ("idna", "punycode", "unicode-escape", "raw-unicode-escape"):
            raise LookupError
    except LookupError, UnicodeError:
        raise ValueError("no such text encoding; try utf-8, cp1252, gbk or shift_jis") from None
    return codecs.lookup(str(value)).name


def check_pattern(pattern: str) -> None:
    """Raise ValueError unless `pattern` is a regular expression with a capture group."""
    try:
        capture_count = re.compile(pattern).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"the pattern is not valid: {error}") from None
    if not capture_count:
        raise ValueError("the pattern needs a capture, in parentheses")


@dataclass(frozen=True)
class DerivedKey:
    """A --key: a new column `name`, from the first capture of `pattern` in `column`."""

    name: str
    column: str
    pattern: str

    @classmethod
    def parse(cls, value: Any) -> DerivedKey:
        """Read NAME=COL:REGEX."""
        if not (match := re.fullmatch(r"([^=]+)=([^:]+):(.+)", str(value))):
            raise ValueError("write it as NAME=COL:REGEX, such as 'patient=path:(p\\d+)'")
        key = cls(*match.groups())
        try:
            check_pattern(key.pattern)
        except ValueError:
            # Only the inputs can tell whether COL is a file name, so either interpretation may be the valid one.
            if ":" not in key.pattern:
                raise
            check_pattern(key.qualify_column().pattern)
        return key

    def qualify_column(self) -> DerivedKey:
        """Return this key interpreted as NAME=FILE:COL:REGEX."""
        column, _, pattern = self.pattern.partition(":")
        return DerivedKey(self.name, f"{self.column}:{column}", pattern)

    def __str__(self) -> str:
        return f"{self.name}={self.column}:{self.pattern}"


@dataclass(frozen=True)
class ExtraPart:
    """A --part: one more held-out part. Without a size, pins or a column say which rows it has."""

    name: str
    size: Size | None

    @classmethod
    def parse(cls, value: Any) -> ExtraPart:
        """Read NAME=SIZE, or NAME."""
        name, equals, amount = str(value).partition("=")
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
            raise ValueError("write it as NAME=SIZE, such as calibration=0.1, with a name of small letters and digits")
        if re.fullmatch(_TAKEN_NAMES, name):
            raise ValueError(f"the name {name} has a meaning already; choose another")
        return cls(name, size(amount) if equals else None)

    def __str__(self) -> str:
        return f"{self.name}={self.size}" if self.size else self.name


@dataclass(frozen=True)
class Pin:
    """A --pin: the rows whose `column` compares so with `value` go to `part`."""

    part: str
    column: str
    comparison: str
    value: str

    @classmethod
    def parse(cls, value: Any) -> Pin:
        """Read PART:COL=A,B, or the same with != < <= > or >=."""
        if not (match := re.fullmatch(r"(\w+):(.+?) *(!=|<=|>=|=|<|>)(.*)", str(value), re.S)):
            raise ValueError("write it as PART:COL=A,B, such as test:site=A,B or 'train:year<2020'")
        return cls(*match.groups())

    def __str__(self) -> str:
        return f"{self.part}:{self.column}{self.comparison}{self.value}"
