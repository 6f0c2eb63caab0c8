import csv
import io
import random

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from reference import assert_agrees_with_csv, raw_columns

from dataset_split.formats.text.fields import recode
from dataset_split.formats.text.records import Dialect, Layout
from dataset_split.util import arrow

PIECES = [b",", b",", b'"', b'"', b'""', b"\n", b"\r\n", b"\r", b" ", b"a", b"\xe9", b"b" * 61]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=50).map(b"".join), st.integers(1, 200), st.booleans(), st.booleans())
def test_any_text_at_any_block_size(data, block, spaced, quotes):
    assert_agrees_with_csv(data, block, spaced, quotes)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("block", [5000, 20_000, 1 << 21])
def test_large_written_files(quoting, block):
    rng, text = random.Random(block), io.StringIO()
    cells = ["", "plain", 'a "b"', "x,y", "two\nlines", "\n" * 3000, "\r\n", '"']
    csv.writer(text, quoting=quoting).writerows(rng.choices(cells, [9, 99, 9, 9, 9, 1, 1, 1], k=9) for _ in range(500))
    assert_agrees_with_csv(text.getvalue().encode() + b'5" nail,"a\nb"\n', block)


@pytest.mark.parametrize("longest", [3, 7, 8, 30, 90])
def test_each_column_alone_is_as_among_all(longest):
    """Fields near either end are reached by steps, others by counting, and short ones are looked up as numbers."""
    rng = random.Random(longest)
    rows = [["".join(rng.choices("ab\0", k=rng.randint(0, longest))) for _ in range(20)] for _ in range(200)]
    layout = Layout("".join(",".join(row) + "\n" for row in rows).encode(), Dialect(",", True))
    for column in rng.sample(range(20), 20):
        assert raw_columns(layout, np.array([column]))[0].to_pylist() == [row[column].encode() for row in rows]


@pytest.mark.parametrize("encoding", ["cp1252", "cp932", "gb18030"])
@given(st.lists(st.lists(st.sampled_from([b"\n", b"a", b"\x81", b"\x95\x5c", b"\xe9"])).map(b"".join), min_size=1))
def test_cells_are_recoded_as_if_one_by_one(encoding, cells):
    expected = [cell.decode(encoding, "surrogateescape").encode(errors="surrogateescape") for cell in cells]
    assert recode(arrow.binaries([b"\xe9", *cells])[1:], encoding).to_pylist() == expected
