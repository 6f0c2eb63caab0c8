"""Equal values always have equal fingerprints."""

import json
import unicodedata
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st

from dataset_split.formats.fingerprints import FingerprintColumn, fingerprint_ranges, fingerprint_values
from dataset_split.keys.value_digests import column_digests
from dataset_split.util import arrow

COLUMN = FingerprintColumn("value", missing_values=("-999",))


@st.composite
def draw_text_spellings(draw):
    text = draw(st.text('ab "\\{[0.-é한\u0301\u212a😀', max_size=60)) * draw(st.integers(1, 6))
    padding = draw(st.sampled_from([" ", "\u3000", "\t"])) * draw(st.integers(0, 80))
    return [text, unicodedata.normalize("NFD", text), padding + text, unicodedata.normalize("NFC", text) + padding]


@st.composite
def draw_number_spellings(draw):
    number = draw(st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9999, 9999).map(float)) + 0.0
    return [repr(number), f"{number:.18e}", f"{number:+.17E}", f"{number:.150e}", f" {number!r} "]


@st.composite
def draw_time_spellings(draw):
    time = draw(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1))).replace(tzinfo=UTC)
    zone = timezone(timedelta(minutes=draw(st.sampled_from([-480, 60, 330]))))
    naive_time = time.replace(tzinfo=None)
    return [naive_time.isoformat(), f"{naive_time:%Y-%m-%d %H:%M:%S.%f}Z", time.astimezone(zone).isoformat()]


@st.composite
def draw_json_spellings(draw):
    value = draw(st.dictionaries(st.text("ghé", max_size=3), st.lists(st.text("gké\n", max_size=40), max_size=4)))
    return [json.dumps(value), json.dumps(dict(reversed(value.items())), ensure_ascii=False, indent=1)]


CONSTANT_SPELLINGS = st.sampled_from(
    [
        ["", "NA", " null", "NaN", "-999"],
        ["True", "TRUE", "true"],
        ["0", "-0.0", ".0"],
        ["2024-01-10", "2024-01-10T00:00"],
    ]
)
SPELLINGS = draw_text_spellings() | draw_number_spellings() | draw_time_spellings() | draw_json_spellings()


def fingerprint_csv_cells(cells, column):
    """Return the fingerprints of `cells`, read from the bytes of quoted CSV fields."""
    quoted_cells = arrow.texts('"' + cell.replace('"', '""') + '"' for cell in cells)
    offsets = arrow.offsets_of(quoted_cells)
    return fingerprint_ranges(arrow.bytes_of(quoted_cells), offsets[:-1], offsets[1:], column)


@settings(max_examples=300)
@given(SPELLINGS | CONSTANT_SPELLINGS, st.text("+-.e01a", max_size=5))
def test_spellings_of_one_value_share_a_digest_and_a_fingerprint(spellings, other_cell):
    digests = column_digests([arrow.texts(spellings)], COLUMN.missing_values)[0]
    assert len(set(digests)) == 1
    fingerprints = [fingerprint_values(arrow.texts([spelling]), COLUMN)[0] for spelling in spellings]
    fingerprints += list(fingerprint_csv_cells([*spellings, other_cell], COLUMN)[:-1])
    assert len(set(fingerprints)) == 1


@settings(max_examples=200)
@given(st.text("+-.eE019", min_size=1, max_size=5) | st.sampled_from(["inf", "nan", "Infinity", "1e999", "0x1f"]))
def test_fingerprint_does_not_depend_on_the_other_cells_of_a_block(cell):
    column = FingerprintColumn("value")
    blocks = [[cell], [cell, "word"], [cell, "1x"], [cell, "long " * 40]]
    assert len({fingerprint_values(arrow.texts(block), column)[0] for block in blocks}) == 1


@pytest.mark.parametrize(
    "values",
    [
        pa.array([None, np.nan, -999.0]),
        pa.array([None, -999], pa.int16()),
        pa.array([0.0, -0.0], pa.float32()),
        pa.array([["é"], ["e\u0301"]]),
        pa.array([None, "NA", " "]).dictionary_encode(),
    ],
)
def test_equal_typed_values_share_a_fingerprint(values):
    assert len(set(column_digests([values], COLUMN.missing_values)[0])) == 1
    assert len(set(fingerprint_values(values, COLUMN))) == 1


def test_different_values_seldom_share_a_fingerprint():
    cells = [
        template.format(index) for index in range(1000, 2000) for template in ("{}", "img/{}/large.jpg", "{}-01-01")
    ]
    assert len(set(fingerprint_values(arrow.texts(cells), COLUMN))) == len(cells)
