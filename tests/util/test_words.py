"""Short texts as numbers."""

import numpy as np
from helpers import table
from hypothesis import given, strategies as st

import dataset_split as ds
from dataset_split.util import arrow, words


@given(st.lists(st.binary(max_size=words.SHORT), min_size=1))
def test_packing_keeps_texts_and_their_differences(texts):
    array = arrow.binaries(texts)
    offsets = arrow.offsets_of(array)
    packed = words.packed(arrow.bytes_of(array), offsets[:-1], np.diff(offsets))
    assert words.unpacked(packed).to_pylist() == texts and len(packed.unique()) == len(set(texts))


def test_many_short_classes_keep_their_names():
    labels = [f"{' ' * (n % 2)}é{n // 2}" for n in range(100_000)]
    classes = ds.split(table(y=labels), stratify="y", test=0.5).manifest["classes"]
    assert {name: share["count"] for name, share in classes.items()} == {f"é{n}": 2 for n in range(50_000)}
