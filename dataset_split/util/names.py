"""Matching the names that users type to the names that a file has, and the words for a missing value."""

import re
import unicodedata
from collections.abc import Sequence
lazy from difflib import SequenceMatcher

from dataset_split.util.errors import DataError, listed, quoted

NA_WORDS = ("NA", "NaN", "nan", "null", "NULL", "N/A", "n/a", "#N/A", "<NA>")  # mean missing in any column
NO_NUMBER = ("", "None", "none", "-", "?", *NA_WORDS)  # mean missing among numbers


def loose(name: str) -> str:
    """A name without its case, surrounding spaces and width forms."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def name_words(name: str) -> str:
    """A name as words in small letters: "patientID" and "patient_id" both read "patient id"."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def candidates(name: str, names: Sequence[str]) -> list[str]:
    """Exact matches or, failing those, matches that ignore case and surrounding spaces."""
    return [other for other in names if other == name] or [other for other in names if loose(other) == loose(name)]


def resolve(name: str, names: Sequence[str], owner: str, kind: str = "column") -> str:
    """The one name that matches. Raises DataError, with the nearest names, if none or several do."""
    found = candidates(name, names)
    if len(found) == 1:
        return found[0]
    if found:
        raise DataError(f"{owner} has {len(found)} {kind}s that match {quoted(name)}: {listed(found)}. Rename one.")
    nearest = sorted(names, key=lambda other: -SequenceMatcher(None, loose(name), loose(other[:100])).ratio())
    advice = " Some names are not UTF-8: name the file's --encoding." if any("\\x" in other for other in names) else ""
    if "," in name and all(candidates(piece, names) for piece in name.split(",")):
        advice = f" To name several {kind}s, repeat the option."
    raise DataError(f"{owner} has no {kind} {quoted(name)}. The nearest are {listed(nearest, 8)}.{advice}")
