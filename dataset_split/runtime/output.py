"""Standard output that takes all that it is given, or raises OSError.

Under PYTHONUNBUFFERED, sys.stdout may take only part of a write, and say so only by the number that it returns.
"""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import IO


def _is_unbuffered() -> bool:
    return isinstance(getattr(sys.stdout, "buffer", None), io.RawIOBase)


def buffer_text() -> None:
    """Make sys.stdout such a stream. Only the command line may, since it concerns the whole process."""
    if _is_unbuffered():
        text = sys.stdout
        sys.stdout = open(text.fileno(), "w", encoding=text.encoding, errors=text.errors, closefd=False)  # noqa: SIM115


@contextmanager
def standard_output() -> Iterator[IO[bytes]]:
    """Such a stream for bytes, which is flushed at the end."""
    with (
        open(sys.stdout.fileno(), "wb", closefd=False) if _is_unbuffered() else nullcontext(sys.stdout.buffer) as stream
    ):
        yield stream
        stream.flush()
