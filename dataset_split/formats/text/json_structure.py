"""The brackets and commas of JSON text, found on bitmaps. Values are not parsed, and so not checked, here."""

import re
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.formats import streams
from dataset_split.formats.text.bitmaps import bits_of, positions_of, running_parity, taken_by
from dataset_split.runtime.parallel import block_bytes
from dataset_split.runtime.storage import File
from dataset_split.util import DataError, arrow
from dataset_split.util.integers import Ints
from dataset_split.util.words import LOW_BYTES, words_at

_LONGEST_KEY, _LONGEST_USUAL_KEY = 1 << 16, 256
# Escaped backslashes and surrogate pairs are matched too, so that the group captures only a lone surrogate.
_SURROGATE_ESCAPE = re.compile(
    rb"\\(?:\\|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|(u[dD][89a-fA-F][0-9a-fA-F]{2}))"
)


def escape_lone_surrogates(json_text: bytes) -> bytes:
    """Return `json_text` with each lone surrogate escaped again, so that it decodes to the six characters `\\udXXX`.

    JSON allows a lone surrogate, but UTF-8 cannot encode one, so msgspec and Arrow reject it.
    """
    return _SURROGATE_ESCAPE.sub(lambda match: b"\\\\" + match[1].lower() if match[1] else match[0], json_text)


class Structure(NamedTuple):
    """The brackets, commas and, if asked, colons of some text, outside its strings."""

    positions: Ints
    marks: Ints  # their bytes
    depths: Ints  # after each, counted from the start of the text
    ends_inside: bool  # a string

    @classmethod
    def of(cls, data: bytes, inside: bool = False, colons: bool = False) -> Structure:
        """Find them in text that starts outside a string, or `inside` one, but not in the middle of an escape."""
        octets = np.frombuffer(data, np.uint8)
        quotes = bits_of(octets, ord('"'))
        if b"\\" in data:
            quotes &= ~taken_by(bits_of(octets, ord("\\")))
        strings = running_parity(quotes, inside)
        folded = octets | np.uint8(0x20)  # square brackets become curly ones
        found = bits_of(folded, ord("{")) | bits_of(folded, ord("}")) | bits_of(octets, ord(","))
        positions = positions_of((found | bits_of(octets, ord(":")) if colons else found) & ~strings)
        marks = octets.take(positions)
        return cls(positions, marks, np.cumsum(_STEPS.take(marks), dtype=np.int32), bool(strings[-1] >> np.uint64(63)))


_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def members_of(records: pa.Array) -> dict[str, pa.Array]:
    """For each key of these valid JSON objects, its value in each as it is spelled; empty where one lacks it."""
    data, offsets = bytes(arrow.bytes_of(records)), arrow.offsets_of(records) if len(records) else np.zeros(1, int)
    found = Structure.of(data, colons=True)
    # Of an object's own marks, a colon stands between the two that enclose its key and its value.
    positions, marks = found.positions, found.marks
    if found.depths.max(initial=0) > 1:
        is_own = (found.depths == 0) | ((found.depths == 1) & (_STEPS.take(marks) >= 0))
        positions, marks = positions[is_own], marks[is_own]
    if not len(colons := np.flatnonzero(marks[1:-1] == ord(":"))):
        return {}
    opens, middles, closes = (positions[step:].take(colons) for step in range(3))
    numbers, members = _by_key(data, opens + 1, middles, np.diff(np.searchsorted(middles, offsets - offsets[0])))
    # The values, with the text between them, are an array without a copy. Its last entry is empty.
    edges = np.full(2 * len(colons) + 2, len(data))
    edges[:-2:2], edges[1:-2:2] = middles + 1, closes
    values, entries = arrow.sliced(data, edges), 2 * members
    cells = pc.take(values, arrow.from_numpy(entries.ravel()), boundscheck=False)
    if min(np.frombuffer(data, np.uint8).take(edge).min() for edge in (middles + 1, closes - 1)) <= ord(" "):
        cells = pc.ascii_trim_whitespace(cells.view(arrow.TEXT)).view(arrow.BYTES)
    return {name: cells.slice(number * len(records), len(records)) for name, number in numbers.items()}


def _by_key(data: bytes, starts: Ints, stops: Ints, counts: Ints) -> tuple[dict[str, int], Ints]:
    """A number for each key, and by keys and objects the member that has it: one past the last where none does.

    The members' keys are these ranges of the text, and each object has so many members.
    """
    width = int(counts[0])
    is_regular = (
        width and (counts == width).all() and _repeat(data, starts.reshape(-1, width), stops.reshape(-1, width))
    )
    looked_at = slice(width if is_regular else None)
    spellings, places = arrow.encoded(arrow.gather(data, starts[looked_at], stops[looked_at]))
    names = [_key_before(spelling) for spelling in spellings.to_pylist()]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    keys = np.array([numbers[name] for name in names]).take(places)
    members = np.full((len(numbers), len(counts)), len(starts), np.int32)
    if is_regular:
        members[keys] = np.arange(len(starts), dtype=np.int32).reshape(-1, width).T
    else:
        members[keys, np.repeat(np.arange(len(counts)), counts)] = np.arange(len(starts))
    return numbers, members


def _repeat(data: bytes, starts: Ints, stops: Ints) -> bool:
    """Whether every row of ranges holds the same text as the first. Eight bytes are compared at a time."""
    lengths = stops[0] - starts[0]
    if (stops - starts != lengths).any() or lengths.max() > _LONGEST_USUAL_KEY:
        return False
    for at in range(0, lengths.max(), 8):
        longer = slice(None) if lengths.min() > at else np.flatnonzero(lengths > at)
        words = words_at(memoryview(data), (starts[:, longer] + at).ravel()).reshape(len(starts), -1)
        if ((words ^ words[0]) & LOW_BYTES.take(lengths[longer] - at, mode="clip")).any():
            return False
    return True


@lru_cache(maxsize=2)
def arrays_in(file: File, encoding: str | None) -> dict[str, tuple[int, int]] | None:
    """For each array in a file's top object: its key, where its elements start, and where its ] stands.

    None if more follows that object, as in JSON Lines. The file is read in blocks.
    """
    arrays, offset, depth, inside, behind, ahead = {}, 0, 0, False, b"", b""
    key, start, closed = "", 0, False
    with streams.reading(file, streams.encodings(file, encoding)[0]) as stream:
        while chunk := bytes(stream.read(block_bytes())):
            text = ahead + chunk
            ahead = b"\\" * ((len(text) - len(text.rstrip(b"\\"))) % 2)  # an escape waits for what it escapes
            found = Structure.of(data := text[: len(text) - len(ahead)], inside)
            depths, rest = found.depths + depth, data if closed else b""
            is_edge = ((depths == 2) & (found.marks == ord("["))) | ((depths == 1) & (found.marks == ord("]")))
            for place in () if closed else np.flatnonzero(is_edge | (depths == 0)):
                position = int(found.positions[place])
                if closed := depths[place] == 0:
                    rest = data[position + 1 :]
                    break
                if depths[place] == 2:
                    key, start = (
                        _key_before(behind + data[max(position - _LONGEST_KEY, 0) : position]),
                        offset + position + 1,
                    )
                else:
                    arrays[key + "\0" * (key in arrays)] = start, offset + position
            if rest.strip():
                return None
            offset, inside, behind = (
                offset + len(data),
                found.ends_inside,
                (behind + data[-_LONGEST_KEY:])[-_LONGEST_KEY:],
            )
            depth = int(depths[-1]) if len(depths) else depth
    if not closed and b"}\n" not in behind.replace(b"\r", b""):
        raise DataError(f"{file.name} is cut short: its top object is never closed. Fetch it again.")
    return arrays if closed else None


def _key_before(text: bytes) -> str:
    """The key that this text ends with, before its colon."""
    text = text.rstrip(b": \t\r\n")
    start = len(text) - 1
    while (start := text.rfind(b'"', 0, start)) > 0 and (start - len(text[:start].rstrip(b"\\"))) % 2:
        pass
    try:
        return str(msgspec.json.decode(escape_lone_surrogates(text[start:])))
    except msgspec.DecodeError, UnicodeError:
        return text[start + 1 : -1].decode("latin-1")
