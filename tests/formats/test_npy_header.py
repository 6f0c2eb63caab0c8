"""Field names in the header of a .npy file."""

from pathlib import Path

import numpy as np
import pytest

import dataset_split as ds
from dataset_split.formats.typed import npy_header


def save_records(field_name):
    records = np.array([(row, row % 2) for row in range(12)], [("row", "<i4"), (field_name, "<i2")])
    with open("data.npy", "wb") as stream:
        np.lib.format.write_array(stream, records, version=(3, 0))
    return records


@pytest.mark.parametrize("field_name", ["größe", "давление", "\\🌡"])
@pytest.mark.parametrize("in_memory", [False, True])
def test_npy_split_preserves_field_names(field_name, in_memory):
    records = save_records(field_name)
    data = records if in_memory else "data.npy"
    result = ds.split(data, stratify=field_name, out="out")
    assert np.load("out/test.npy").dtype == records.dtype
    assert np.array_equal(np.load("out/test.npy"), records[result.indices("test")])
    assert "the input" in ds.verify("out", data)


def test_verify_rejects_parts_written_with_other_field_names(monkeypatch):
    save_records("давление")
    write_header = npy_header.write_header
    wrong_dtype = np.dtype([("row", "<i4"), ("other", "<i2")])
    monkeypatch.setattr(npy_header, "write_header", lambda stream, _, shape: write_header(stream, wrong_dtype, shape))
    ds.split("data.npy", out="out")
    with pytest.raises(ds.DataError, match=r"train.npy has dtype .*other.* but the input has .*давление"):
        ds.verify("out", "data.npy")


def test_verify_rejects_edited_field_name():
    save_records("давление")
    ds.split("data.npy", out="out")
    part = Path("out/test.npy")
    part.write_bytes(part.read_bytes().replace(b"'row'", b"'col'"))
    with pytest.raises(ds.DataError, match=r"test\.npy has changed"):
        ds.verify("out")
