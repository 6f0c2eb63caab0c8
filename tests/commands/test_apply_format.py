"""`apply` reads the input of a split in the format that the split was made with."""

from pathlib import Path

import pytest
from helpers import IRIS, parts, run_cli, snapshot, table, write

import dataset_split as ds


def test_apply_reads_its_own_input_in_the_stored_format():
    run_cli(f"holdout {IRIS} --format lines -o lines")
    run_cli(f"apply lines {IRIS} -o out")
    assert Path("out/test.csv").read_bytes() == Path("lines/test.csv").read_bytes()


@pytest.mark.parametrize(("data_path", "format_name"), [("data/a.json", "lines"), ("data", "files"), ("data", "csv")])
def test_apply_uses_the_stored_format_where_detection_would_differ(data_path, format_name):
    write("{unfinished\n" + "".join(f"line {index}\n" for index in range(9)), "data/a.json")
    table("data/b.csv", rows=8)
    table("data/c.csv", rows=9)
    ds.split(data_path, format=format_name, out="stored")
    ds.apply("stored", data_path, out="out")
    assert snapshot("out") | {"manifest.json": b""} == snapshot("stored") | {"manifest.json": b""}


def test_apply_reads_other_data_by_its_extension():
    stored = ds.split(write("".join(f"{index}\n" for index in range(8)), "a.txt"), format="lines", out="stored")
    applied = ds.apply("stored", table(rows=8), by_position=True, out="out")
    assert parts(applied) == parts(stored)
