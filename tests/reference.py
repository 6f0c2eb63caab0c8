"""The record finder, held against Python's csv module. The property tests and the fuzzer share this."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np

import dataset_split as ds
from dataset_split.formats.streams import Feed
from dataset_split.formats.text import fields
from dataset_split.formats.text.cutter import Cutter
from dataset_split.formats.text.records import Dialect, Layout


def raw_columns(layout, columns):
    return [values.take(places) for values, places in fields.columns_of(layout, columns)]


def assert_agrees_with_csv(data, block, spaced=False, quotes=True):
    dialect, stream = Dialect(",", quotes, spaced), io.BytesIO(data)
    cutter = Cutter(Feed(stream, block), dialect, b"\n")
    found, blocks = [], [text[:stop] for text, stop, _ in cutter]
    for piece in blocks:
        layout = Layout(piece, dialect)
        assert not layout.unfinished
        columns = raw_columns(layout, np.arange(layout.widths.max()))
        cells = [fields.unquote(column, dialect).to_pylist() for column in columns]
        last = int(layout.widths.max()) - 1  # one column alone is located by another route
        assert raw_columns(layout, np.array([last]))[0] == columns[last]
        found += [[cells[n][row].decode("latin-1") for n in range(width)] for row, width in enumerate(layout.widths)]
    # A line after the data shows whether csv, too, was left inside a quote.
    text = data.decode("latin-1") + "\n" * (not data.endswith((b"\n", b"\r")) and bool(data)) + "end"
    quoting = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    *expected, last = csv.reader(io.StringIO(text, newline=""), skipinitialspace=spaced, quoting=quoting)
    assert found == [row or [""] for row in expected]
    assert (cutter.unfinished == "quote") == (last != ["end"])
    assert cutter.unfinished or b"".join(blocks) in (data, data + b"\n")


def assert_agrees_with_json(data):
    """A file of these bytes is split if, and only if, `json` reads it as an array, and the parts hold its elements."""
    Path("data.json").write_bytes(data)
    try:
        rows = json.loads(data.decode("utf-8-sig"))
    except ValueError, RecursionError:
        rows = None
    is_table = isinstance(rows, list) and len(rows) > 1
    try:
        result = ds.split("data.json", format="json", test=1, no_shuffle=True, out="out", force=True, threads=1)
    except ds.DataError:
        assert not is_table or re.search(rb"\\u[dD][89a-fA-F]", data)  # half a character is refused
        return
    if not isinstance(rows, dict) and data.isascii():
        written = [row for name in result.parts for row in json.loads(Path(f"out/{name}.json").read_bytes())]
        assert is_table and json.dumps(written) == json.dumps(rows)
    assert ds.verify("out", "data.json")
