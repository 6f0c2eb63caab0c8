"""The regular expressions of --key. They have Python's syntax and meaning, and run on Arrow's engine.

That engine takes time in proportion to the text, so no pattern can hang a run. The few features that it
lacks, such as lookarounds and backreferences, go to Python's engine.
"""

import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.util import arrow

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<\w+>|\((?!\?)|\{,", re.S)
# Arrow's classes are ASCII only, and Python's are Unicode.
_CLASSES = frozendict({"d": r"\p{Nd}", "w": r"\pL\pN_", "s": r"\s\v\x1c-\x1f\x85\pZ"})


def first_captures(text: pa.Array, pattern: str) -> pa.Array:
    """What the pattern's first group captures in each value; null where the pattern does not match."""
    with suppress(pa.ArrowInvalid):
        found = pc.extract_regex(text, _for_arrow(pattern, arrow.is_ascii(text)))
        return pc.struct_field(found, 0)
    search = re.compile(pattern).search
    captures = [match and match[1] for match in map(search, text.to_pylist())]
    unmatched = arrow.texts("" if capture is None else "x" for capture in captures)
    return pc.if_else(
        pc.equal(unmatched, arrow.scalar("")), arrow.null(arrow.TEXT), arrow.texts(c or "" for c in captures)
    )


def _for_arrow(pattern: str, ascii_only: bool) -> str:
    """The pattern with its first group named and the others silent. Raises ArrowInvalid if it cannot be said."""
    groups = iter(["(?P<key>"])

    def translate(token: re.Match[str]) -> str:
        text = token[0]
        if text.startswith("("):
            return next(groups, "(?:")
        if text == "{,":
            return "{0,"
        if text == r"\Z":
            return r"\z"
        if ascii_only:
            return text
        if text in (r"\b", r"\B") or (text.startswith("[") and re.search(r"\\[DWS]", text)):
            raise pa.ArrowInvalid
        if text.startswith("["):
            return re.sub(r"\\(.)", lambda escape: _CLASSES.get(escape[1], escape[0]), text)
        members = _CLASSES.get(text[1].lower())
        return text if members is None else f"[{'^' if text[1].isupper() else ''}{members}]"

    return _TOKEN.sub(translate, pattern)
