"""Options as they are typed on a command line."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from dataset_split.options.declarations import OPTIONS


def arguments(options: Mapping[str, Any]) -> list[str]:
    """The words that give these keywords."""
    words = []
    for name, value in options.items():
        option = OPTIONS[name]
        if option.takes is None:
            words.append(option.flag if value else option.flags.partition("/")[2])
        for item in () if option.takes is None else value if isinstance(value, list | tuple) else [value]:
            words += [option.flag, "tab" if name == "sep" and item == "\t" else str(item)]
    return words


def typed(words: Iterable[str]) -> str:
    """A line that a shell reads as these words. It holds no control character."""

    def escaped(word: str) -> str:
        octets = word.encode(errors="surrogateescape")
        return "$'" + "".join(chr(byte) if bytes([byte]).isalnum() else f"\\x{byte:02x}" for byte in octets) + "'"

    return " ".join(shlex.quote(word) if word.isprintable() else escaped(word) for word in words)
