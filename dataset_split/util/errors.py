"""What can go wrong, and how it is worded: what, where, and the option that fixes it."""

import errno
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

# The user information of a URL. A password may contain an unescaped "/", so in "name:text/...@" the text is taken
# as a password unless it is a port number. Any other "@" after the first "/" belongs to the path.
_URL_CREDENTIALS_PATTERN = r"(?<=://)(?:[^\s/:\[]*:(?!\d{1,5}/)[^\s@]*@)?(?:[^\s/?]*@)?"


class SplitError(Exception):
    """Base of every error that dsplit raises on purpose."""

    exit_code = 1


class DataError(SplitError):
    """Something found by looking at the files."""


class BrokenSplitError(DataError):
    """What verify found, a problem a line."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class UsageError(SplitError, ValueError):
    """Options that are wrong whatever the files hold."""

    exit_code = 2


class SplitWarning(UserWarning):
    """A warning about a split, as the Python API issues it."""


def at_row(index: int) -> str:
    """A row as a message names it: counted from 1 for people, and from 0 as in the manifest."""
    return f"data row {index + 1:,} (index {index})"


def counted(count: int, noun: str) -> str:
    """A number with its noun: "1 row", "1,200 rows"."""
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def quoted(text: str, most: int = 60) -> str:
    """The user's text in quotes, escaped and cut to a length."""
    return repr(text if len(text) <= most else text[:most] + "...")


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first few names in quotes, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


def without_secrets(text: str) -> str:
    """Drop the user, password and query of every URL in the text."""
    text = re.sub(_URL_CREDENTIALS_PATTERN, "", text)
    return re.sub(r"(https?://[^\s?]*)\?\S+|(://[^\s?]*)\?[^\s=]+=\S*", r"\1\2", text)


def optional(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that an extra brings."""
    try:
        return import_module(module)
    except ImportError as error:
        raise SplitError(
            f"{purpose} needs the '{extra}' extra. In dsplit's source folder, run: pip install '.[{extra}]'"
        ) from error


@contextmanager
def add_filename_to_errors(path: str | None) -> Iterator[None]:
    """Set `path` as the filename of a system error that has none, such as that of a failed write."""
    try:
        yield
    except OSError as error:
        if path and error.errno and not error.filename:
            error.filename = path
        raise


@contextmanager
def explained() -> Iterator[None]:
    """Turn failures of the disk or an object store into a DataError."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        name = os.fsdecode(error.filename) if isinstance(error.filename, bytes) else error.filename
        where = f"{name}: " if name else ""
        message = f"{where}{error.strerror or error}."
        if error.errno == errno.EFBIG:
            message += " Raise the file size limit (ulimit -f), or write to a file system that allows larger files."
        raise DataError(without_secrets(message)) from error
    except MemoryError as error:
        raise DataError("Out of memory. dsplit holds the key columns of all rows at once.") from error
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in ("botocore", "aiobotocore", "aiohttp", "fsspec"):
            raise
        raise DataError(without_secrets(f"The object store failed: {error}. Run again once it is back.")) from error
