"""Key values that are given as a Python list or an array instead of a column name."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import parts, table

import dataset_split as ds


@pytest.mark.parametrize("row_count", [2, 3, 12, 1000, 1001])
@pytest.mark.parametrize("convert", [int, float, str, "user{}".format])
def test_list_of_distinct_values_splits_like_array(row_count, convert):
    X = np.arange(row_count * 3).reshape(-1, 3)
    groups = [convert(index) for index in range(row_count)]
    assert parts(ds.split(X, group=groups, test=0.5)) == parts(ds.split(X, group=np.array(groups), test=0.5))


@pytest.mark.parametrize("option", ["group", "time", "hash"])
def test_list_of_distinct_values_applies_to_file(option):
    path = table(rows=15)
    values = list(range(15, 0, -1))
    assert parts(ds.split(path, **{option: values})) == parts(ds.split(path, **{option: np.array(values)}))


def test_list_of_row_vectors_splits_like_matrix():
    X = np.arange(12)
    labels = np.eye(3, dtype=int)[X % 3]
    assert parts(ds.split(X, multilabel=list(labels))) == parts(ds.split(X, multilabel=labels))


@pytest.mark.parametrize("names", [["a", "b", "c", "d"], ["A", "b+c", "c", "derived"]])
def test_list_of_names_with_length_of_data_selects_columns(names):
    frame = pd.DataFrame(dict.fromkeys("abcd", (1, 1, 2, 2))).assign(row=range(4))
    result = ds.split(frame, group=names, key=r"derived=d:(\d)", test=0.5)
    assert result.indices("test").tolist() in ([0, 1], [2, 3])


def test_list_of_integer_names_selects_columns():
    frame = pd.DataFrame(np.arange(40)[:, None] // [1, 2, 4])
    assert parts(ds.split(frame, group=[1, 2])) == parts(ds.split(frame, group=["1", "2"]))


def test_list_with_misspelled_name_reports_unknown_column():
    with pytest.raises(ds.DataError, match="no column 'stie'"):
        ds.split(table(user=range(9), site=range(9)), group=["n", "user", "stie"])


def test_list_of_wrong_length_reports_both_lengths():
    with pytest.raises(ds.DataError, match="50 rows, but an array of keys has 49"):
        ds.split(np.arange(50), group=list(range(49)))


def test_list_valid_as_names_and_values_is_rejected():
    with pytest.raises(ds.UsageError, match="group= is ambiguous"):
        ds.split(pd.DataFrame(np.eye(6)), group=list(range(6)))


def test_masked_key_value_is_missing():
    with pytest.raises(ds.DataError, match="1 row"):
        ds.split(np.arange(12), group=np.ma.masked_equal(np.arange(12), 5))


def test_int128_key_values_split_like_int64():
    groups = pl.Series(np.arange(24) // 3)
    assert parts(ds.split(np.arange(24), group=groups.cast(pl.Int128))) == parts(ds.split(np.arange(24), group=groups))
