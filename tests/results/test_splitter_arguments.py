"""The arguments of `Splitter.split` and `Result.split`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn

import dataset_split as ds

ROWS = np.arange(60)
GROUPS = ROWS // 6
OTHER_GROUPS = ROWS % 10
LABELS = ROWS % 2
FRAME = pd.DataFrame({"x": ROWS * 37 % 60, "z": GROUPS, "w": ROWS**2})


def get_folds(splitter, *arguments, **keywords):
    return [valid.tolist() for _, valid in splitter.split(*arguments, **keywords)]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize(("option", "name"), [("stratify", "y"), ("group", "groups"), ("group", "y")])
def test_splitter_rejects_argument_that_differs_from_column(convert, option, name):
    X = convert(FRAME.assign(**{name: GROUPS}))
    with pytest.raises(ds.DataError, match=f"{option}='{name}' is ambiguous"):
        ds.Splitter(**{option: name}).split(X, **{name: OTHER_GROUPS})


def test_splitter_rejects_continuous_target_that_differs_from_column():
    with pytest.raises(ds.DataError, match="ambiguous"):
        ds.Splitter(stratify="y").split(FRAME.assign(y=ROWS / 7), ROWS[::-1] / 3)


@pytest.mark.parametrize("y", [LABELS, LABELS.astype(float), np.array(["no", "yes"])[LABELS]])
def test_splitter_accepts_argument_with_classes_of_column(y):
    splitter = ds.Splitter(stratify="y")
    assert get_folds(splitter, FRAME.assign(y=LABELS), y) == get_folds(splitter, FRAME, LABELS)


@pytest.mark.parametrize("options", [{"group": "z"}, {"group": ["z"]}, {"group": GROUPS}, {"hash": "z", "folds": 2}])
def test_splitter_rejects_groups_that_differ_from_option(options):
    with pytest.raises(ds.DataError, match="group the rows differently"):
        ds.Splitter(**options).split(FRAME, groups=OTHER_GROUPS)


def test_splitter_accepts_groups_with_partition_of_option():
    splitter = ds.Splitter(group="z")
    assert get_folds(splitter, FRAME, groups=[f"user{group}" for group in GROUPS]) == get_folds(splitter, FRAME)


def test_splitter_without_group_option_ignores_feature_named_groups():
    actual = get_folds(ds.Splitter(), FRAME.assign(groups=OTHER_GROUPS), groups=GROUPS)
    assert actual == get_folds(ds.Splitter(group="z"), FRAME)


@pytest.mark.parametrize(
    "X",
    [
        pl.Series(ROWS),
        pl.Series([{"a": row} for row in range(60)]),
        pd.Index(ROWS),
        pd.MultiIndex.from_arrays([ROWS, GROUPS]),
        pd.array(ROWS),
        range(60),
        pa.array(ROWS),
        pa.chunked_array([ROWS[:7], ROWS[7:]]),
        pa.array([{"a": row} for row in range(60)]),
        np.ma.masked_equal(ROWS, 3),
        np.ma.masked_equal(np.arange(240.0).reshape(60, 2, 2), 3),
    ],
    ids=lambda X: type(X).__name__,
)
def test_splitter_accepts_array_like_data(X):
    splitter = ds.Splitter(stratify="y")
    assert get_folds(splitter, X, LABELS) == get_folds(splitter, ROWS, LABELS)


def test_get_n_splits_counts_groups_without_data():
    assert ds.Splitter("loo").get_n_splits(groups=GROUPS) == 10


def test_get_n_splits_requires_data_for_named_column():
    with pytest.raises(ds.DataError, match="Pass X"):
        ds.Splitter("loo", group="z").get_n_splits(groups=GROUPS)


@pytest.mark.parametrize("convert", [pd.Series, pl.Series, np.array, list])
def test_splitter_accepts_key_values_as_option(convert):
    splitter = pickle.loads(pickle.dumps(sklearn.clone(ds.Splitter("time-series", time=convert(FRAME.x)))))
    assert get_folds(splitter, ROWS) == get_folds(ds.Splitter("time-series", time="x"), FRAME)


def test_splitter_treats_y_in_value_list_as_value():
    labels = ["n", "y"] * 30
    assert get_folds(ds.Splitter(stratify=labels), ROWS) == get_folds(ds.Splitter(stratify="y"), ROWS, LABELS)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, pa.record_batch])
@pytest.mark.parametrize("group", ["z", GROUPS], ids=["column", "array"])
@pytest.mark.parametrize("input_kind", ["same", "pandas", "file"])
def test_result_split_rejects_sorted_frame(convert, group, input_kind):
    FRAME.to_csv("data.csv", index=False)
    result = ds.split({"same": convert(FRAME), "pandas": FRAME, "file": "data.csv"}[input_kind], "kfold", group=group)
    assert get_folds(result, convert(FRAME)) == get_folds(result)
    with pytest.raises(ds.DataError, match="another order"):
        result.split(convert(FRAME.sort_values("x", ignore_index=True)))


def test_result_split_rejects_sorted_train_part_without_key_column():
    result = ds.split(pl.from_pandas(FRAME), "kfold", folds=2, group="z", test=0.2)
    with pytest.raises(ds.DataError, match="another order"):
        result.split(result.read("train").drop("z").sort("x"))


def test_result_split_accepts_scaled_and_permuted_features():
    frame = pl.from_pandas(FRAME)
    result = ds.split(frame, "kfold", group="z")
    assert get_folds(result, frame.with_columns(pl.col("x").reverse(), pl.col("w") / 2)) == get_folds(result)
