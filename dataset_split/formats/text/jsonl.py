"""JSON Lines. Keys are read as the text that stands in the file, so no number passes through a float."""

import json
import re
from collections.abc import Sequence
from functools import cache, reduce
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.formats.base import Chunk, Scan, Target, Wanted
from dataset_split.formats.fingerprints import combine_fingerprints, fingerprint_values
from dataset_split.formats.names import CATALOG
from dataset_split.formats.nested import path_in
from dataset_split.formats.text.fields import decode, recode
from dataset_split.formats.text.findings import Found
from dataset_split.formats.text.json_structure import escape_lone_surrogates, members_of
from dataset_split.formats.text.lines import SAMPLE_BYTES, TextSource, layout_records
from dataset_split.formats.text.records import Dialect, Layout
from dataset_split.formats.text.target import TextTarget, bodies, carried, with_suffix
from dataset_split.util import DataError, arrow
from dataset_split.util.integers import Bools
from dataset_split.util.values import as_json

_ABSENT = msgspec.Raw(b"")
_LISTS = msgspec.json.Decoder(list[msgspec.Raw])
_WITHOUT_LONE_SURROGATES = r"^(?:[^\\]|\\[^u]|\\u(?:[^dD]|[dD][0-7]|[dD][89abAB]..\\u[dD][c-fC-F]))*$"
_STRING_OR_CONSTANT = re.compile(rb'("(?:[^"\\]|\\.)*+")|(-?Infinity)|NaN')


@cache
def _picker(names: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    """Decodes these keys, and only checks the others."""
    members = [(f"key{number}", msgspec.Raw, _ABSENT) for number in range(len(names))]
    rename = {member[0]: name for member, name in zip(members, names, strict=True)}
    try:
        return msgspec.json.Decoder(msgspec.defstruct("Keys", members, rename=rename, gc=False))
    except ValueError as error:
        raise DataError("A JSON key with a quote, a backslash or a control character cannot be a split key.") from error


def as_standard(data: bytes) -> bytes:
    """JSON text without NaN and Infinity, which Python writes and JSON lacks."""
    return _STRING_OR_CONSTANT.sub(lambda m: m[1] or (m[2].replace(b"Infinity", b"1e999") if m[2] else b"null"), data)


class _BadLineError(DataError):
    def __init__(self, row: int, cause: str) -> None:
        super().__init__(f"A line is not one JSON object ({cause}).")
        self.row, self.cause = row, cause


def _decode(decoder: msgspec.json.Decoder[Any], records: pa.Array, blank: bytes = b"{}") -> list[Any]:
    try:
        if len(objects := decoder.decode_lines(arrow.bytes_of(records))) == len(records):
            return objects
    except msgspec.MsgspecError, UnicodeError, RecursionError:
        pass
    objects = []
    for row, line in enumerate(records.to_pylist()):
        line = escape_lone_surrogates(as_standard(line.strip() or blank))
        try:
            try:
                objects.append(decoder.decode(line))
            except msgspec.DecodeError, UnicodeError:  # a key may not be UTF-8; Latin-1 reads any byte
                objects.append(decoder.decode(line.decode("latin-1").encode()))
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            raise _BadLineError(row, str(error)) from None
    return objects


def _find_lone_surrogates(records: pa.Array) -> Bools:
    """Return whether each of `records` contains a lone surrogate."""
    if not arrow.holds(records, b"\\"):
        return np.zeros(len(records), bool)
    return ~arrow.matches(records, _WITHOUT_LONE_SURROGATES)


def _escape_records(records: pa.Array) -> pa.Array:
    """Apply `escape_lone_surrogates` to those of `records` that need it."""
    has_lone_surrogate = _find_lone_surrogates(records)
    if not has_lone_surrogate.any():
        return records
    mask = arrow.from_numpy(has_lone_surrogate)
    escaped_records = list(map(escape_lone_surrogates, records.filter(mask).to_pylist()))
    return pc.replace_with_mask(records, mask, arrow.binaries(escaped_records))


def _valid(records: pa.Array) -> pa.Array:
    """The records above the first that is not one JSON object."""
    try:
        _decode(_picker(()), records)
    except _BadLineError as bad:
        return records[: bad.row]
    return records


def _step(raw: pa.Array, step: str | int) -> pa.Array:
    """Of JSON values as text: this key of each object, or this element of each list. Empty where there is none."""
    fits = pc.starts_with(raw, "{" if isinstance(step, str) else "[")
    if isinstance(step, str):
        found = list(map(attrgetter("key0"), _decode(_picker((step,)), raw.filter(fits))))
    else:
        found = [
            items[step] if -len(items) <= step < len(items) else _ABSENT for items in _decode(_LISTS, raw.filter(fits))
        ]
    return pc.replace_with_mask(pa.repeat(arrow.scalar(b""), len(raw)), fits, arrow.binaries(found))


def json_cells(records: pa.Array) -> list[tuple[str, pa.Array]]:
    """Each key of these JSON objects, with its values as cell text."""
    return [(key, json_strings(decode(values, None)[0])) for key, values in members_of(records).items()]


def json_strings(raw: pa.Array) -> pa.Array:
    """JSON values as cell text: a string's content, null as null, anything else as written."""
    text, firsts = raw, arrow.first_bytes(raw)
    if (is_string := firsts == ord('"')).any():
        offsets = arrow.offsets_of(raw) - arrow.offsets_of(raw)[0]
        text = arrow.gather(arrow.bytes_of(raw), offsets[:-1] + is_string, offsets[1:] - is_string).view(arrow.TEXT)
        if arrow.holds(raw, b"\\"):
            escaped = pc.and_(arrow.from_numpy(is_string), pc.match_substring(raw, "\\"))
            # A byte that was not valid text is spelled \xe9 by now, which is no escape of JSON's.
            strings = pc.replace_substring_regex(raw.filter(escaped), r"\\\\|\\(x)", r"\\\\\1").to_pylist()
            text = pc.replace_with_mask(text, escaped, arrow.texts(json.loads(f"[{','.join(strings)}]")))
    absent = (firsts == 0) | (firsts == ord("n"))
    return pc.if_else(arrow.from_numpy(absent), arrow.null(arrow.TEXT), text) if absent.any() else text


class JsonTarget(TextTarget, frozen=True):
    """Writes JSON Lines. An added column becomes the last key of each object."""

    def extended(self, name: str, kind: pa.DataType) -> Target:
        return self

    def append(self, rows: pa.RecordBatch, name: str, values: pa.Array) -> pa.RecordBatch:
        records, key = rows.column(0), json.dumps(name, ensure_ascii=False)
        text = recode(records, self.encoding)
        if arrow.matches(text, re.escape(key) + r"\s*:").any() and name in members_of(text):
            raise DataError(f"Some rows already have a key {name!r}. Choose another name with --column.")
        opened = pc.binary_slice(pc.ascii_rtrim_whitespace(bodies(records).view(arrow.TEXT)).view(arrow.BYTES), 0, -1)
        bare = pc.ends_with(pc.ascii_rtrim_whitespace(opened.view(arrow.TEXT)), "{")
        keys = pc.if_else(bare, arrow.scalar(f"{key}:"), arrow.scalar(f",{key}:"))
        members = pc.binary_join_element_wise(keys, as_json(values), arrow.scalar("}"), arrow.scalar(""))
        return with_suffix(records, recode(members.view(arrow.BYTES), None, self.encoding), opened)


class JsonSource(TextSource):
    """A JSON Lines file. Its columns are the top-level keys of its first objects."""

    format = "jsonl"
    blank_is_row = False
    flaw = "line {} is not one JSON object"

    def read_head(self, sample: bytes, hints: Sequence[str]) -> None:
        super().read_head(sample, hints)
        self.dialect = Dialect()  # whole records are made UTF-8 before they are parsed
        self.find_columns()

    def find_columns(self) -> None:
        """Take the keys of the first objects as the columns."""
        records = self.first_records(SAMPLE_BYTES)
        records = self.objects(records if len(records) > 7 else self.first_records(SAMPLE_BYTES << 7))
        self.columns = list(members_of(records))

    def first_records(self, size: int = 2 * SAMPLE_BYTES) -> pa.Array:
        records = super().first_records(size)
        return records[: len(_valid(self.objects(records)))]

    def objects(self, records: pa.Array) -> pa.Array:
        """Records as JSON objects in UTF-8."""
        return recode(records, self.encoding)

    def target(self, found: list[Found]) -> TextTarget:
        return JsonTarget(self.bom, self.compression, self.wide, self.encoding)

    def read(self, layout: Layout, found: Found, wanted: Wanted) -> None:
        records = self.objects(layout_records(layout, found.rows))
        paths = [path_in(name, self.columns) for name in wanted.columns]
        names = list(
            dict.fromkeys([*(path[0] for path in paths), *(column.name for column in wanted.fingerprint_columns)])
        )
        picker = _picker(tuple(names))
        try:
            objects = _decode(picker, records, b"{}" if self.options.empty_rows else b"")
        except _BadLineError as bad:
            record = int(found.records[bad.row])
            found.flag(layout, record, f"{self.flaw} ({bad.cause}). {self.advice()}")
            objects = _decode(picker, records[: bad.row]) + [picker.type()] * (len(records) - bad.row)
        else:
            self._flag_lone_surrogates(layout, found, records)
        raw = {name: arrow.binaries(list(map(attrgetter(f"key{n}"), objects))) for n, name in enumerate(names)}
        for name, (root, steps) in zip(wanted.columns, paths, strict=True):
            chunk = self.decoded(Chunk.of(reduce(_step, steps, raw[root])), found)
            if len(arrow.bytes_of(chunk.values)):
                found.keys_seen.add(name)
            whole_numbers = pc.replace_substring_regex(chunk.values, r"^(-?\d+)\.0+$", r"\1")
            found.cells.append(Chunk(json_strings(whole_numbers), chunk.places))
        if wanted.fingerprint_columns:
            found.fingerprints = combine_fingerprints(
                fingerprint_values(json_strings(decode(raw[column.name], None)[0]), column)
                for column in wanted.fingerprint_columns
            )

    def _flag_lone_surrogates(self, layout: Layout, found: Found, records: pa.Array) -> None:
        """Flag the first of `records` with a lone surrogate if `--to` would have to encode it as UTF-8."""
        output_format = self.options.to
        if not output_format or CATALOG[output_format].any_keys or self.options.ours:
            return
        has_lone_surrogate = _find_lone_surrogates(records)
        if has_lone_surrogate.any():
            message = (
                f"line {{}} has a lone surrogate (\\ud800 to \\udfff), which --to {output_format} cannot store. "
                "Remove --to, pass --to jsonl, or correct that string."
            )
            found.flag(layout, int(found.records[has_lone_surrogate.argmax()]), message)

    def advice(self) -> str:
        """What to do about a record that cannot be read."""
        if self.columns:
            return "Correct that line, or drop a last one with --skip-footer."
        return "JSON Lines has one object a line. For one JSON array, pass --format json."

    def review(self, scan: Scan, found: list[Found], columns: Sequence[str]) -> None:
        scan.absent = set(columns).difference(*(block.keys_seen for block in found))

    def head(self, columns: Sequence[str]) -> dict[str, pa.Array]:
        return {name: json_strings(values) for name, values in super().head(columns).items()}

    def cells(self, rows: pa.RecordBatch, columns: Sequence[str] | None = None) -> list[tuple[str, pa.Array]]:
        """Each top-level value as JSON text, empty where a row lacks the key."""
        records = _escape_records(self.objects(rows.column(0)))
        if self.options.to:
            self.understood(records)  # the keys must be text too
        data = bytes(arrow.bytes_of(records))  # a search for one byte is far quicker, and often enough
        if has_constants := any(word[:1] in data and word in data for word in (b"NaN", b"Infinity")):
            records = arrow.binaries(list(map(as_standard, records.to_pylist())))
        members, absent = members_of(records), pa.repeat(arrow.scalar(b""), len(records))
        raw = [(name, self.understood(members.get(name, absent))) for name in columns or members or self.columns[:1]]
        return [(n, _with_infinities(v)) for n, v in raw] if has_constants else raw


def _with_infinities(raw: pa.Array) -> pa.Array:
    """Spell again as Infinity what as_standard() made a number."""
    infinite = pc.is_in(raw, value_set=arrow.texts(["1e999", "-1e999"]))
    return (
        pc.if_else(infinite, pc.replace_substring(raw, "1e999", "Infinity"), raw) if pc.any(infinite).as_py() else raw
    )


def json_rows(names: Sequence[str], columns: Sequence[pa.Array]) -> pa.RecordBatch:
    """Columns of JSON text as records."""
    pieces = []
    for number, (name, column) in enumerate(zip(names, columns, strict=True)):
        pieces += [arrow.scalar(f"{',' if number else '{'}{json.dumps(name, ensure_ascii=False)}:"), column]
    return carried(pc.binary_join_element_wise(*pieces, arrow.scalar("}\n"), arrow.scalar("")))
