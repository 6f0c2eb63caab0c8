"""Delta tables, whose directories also hold the files of earlier versions."""

import json
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from helpers import refused, sizes, write

import dataset_split as ds

ROWS = pa.table({"id": range(12), "site": ["a", "b c%"] * 6})


@pytest.fixture
def updated_table():
    """Create the table `events`, partitioned by site, from which the ids 0 to 3 were deleted."""
    write_deltalake("events", ROWS, partition_by=["site"])
    table = DeltaTable("events")
    table.delete("id < 4")
    return table


def read_ids(data):
    result = ds.split(data)
    return sorted(pd.concat(map(result.read, result.parts))["id"])


def commit_changed_file(**changes):
    """Create the table `events`, then commit its only file again with `changes` to the add action."""
    write_deltalake("events", ROWS, configuration={"delta.enableDeletionVectors": "true"})
    actions = map(json.loads, Path(f"events/_delta_log/{0:020}.json").read_text().splitlines())
    add_action = next(action["add"] for action in actions if "add" in action)
    commit = [{"remove": {"path": add_action["path"], "dataChange": True}}, {"add": add_action | changes}]
    write("\n".join(map(json.dumps, commit)), f"events/_delta_log/{1:020}.json")


@pytest.mark.parametrize(
    "data", ["events", "events/", "events/*", "events/*/*.parquet", "events/**/*.parquet", "ev*", "."]
)
def test_delta_table_gives_live_rows(updated_table, data):
    assert read_ids(data) == list(range(4, 12))


@pytest.mark.parametrize("data", ["events/site=a", "events/site=a/*.parquet", "events/site=[a]", "link"])
def test_delta_partition_gives_live_rows(updated_table, data):
    Path("link").symlink_to("events/site=a")
    assert read_ids(data) == [4, 6, 8, 10]


def test_delta_table_with_checkpoint_gives_all_rows():
    write_deltalake("events", ROWS[:6])
    DeltaTable("events").create_checkpoint()
    write_deltalake("events", ROWS[6:], mode="append")
    Path(f"events/_delta_log/{0:020}.json").unlink()
    assert read_ids("events") == list(range(12))


@pytest.mark.parametrize("data", ["events", "events/site=a", "events/*/*.parquet"])
def test_delta_table_rejects_missing_live_file(updated_table, data):
    missing_file = Path(min(updated_table.file_uris()))
    missing_file.unlink()
    refused(f"is missing 1 data file .*{missing_file.name}", data)


def test_delta_partition_ignores_missing_file_of_other_partition(updated_table):
    Path(max(updated_table.file_uris())).unlink()
    assert read_ids("events/site=a") == [4, 6, 8, 10]


def test_delta_file_list_rejects_stale_file(updated_table):
    refused("not in the latest version", list(Path("events").glob("*/*.parquet")))


def test_delta_file_list_accepts_live_files(updated_table):
    assert sizes(ds.split(updated_table.file_uris())) == [6, 2]


def test_delta_table_rejects_deletion_vectors():
    deletion_vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "sizeInBytes": 34, "cardinality": 1}
    commit_changed_file(deletionVector=deletion_vector)
    refused("has deletion vectors", "events")


def test_delta_table_accepts_unused_deletion_vector_feature():
    write_deltalake("events", ROWS, configuration={"delta.enableDeletionVectors": "true"})
    assert read_ids("events") == list(range(12))


def test_delta_table_rejects_external_file():
    commit_changed_file(path=Path("other.parquet").absolute().as_uri())
    refused("references the external file", "events")


def test_delta_table_rejects_column_mapping():
    write_deltalake("events", ROWS, configuration={"delta.columnMapping.mode": "name"})
    refused("uses column mapping", "events")


def test_delta_table_rejects_corrupt_log(updated_table):
    write("{not json", f"events/_delta_log/{2:020}.json")
    refused("events has a log that cannot be read", "events")


def test_delta_table_without_extra_gives_install_command(updated_table, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    refused(r"pip install '.\[delta\]'", "events/site=a", kind=ds.SplitError)
