"""Among coarse columns, duplicates stay together and coincidences keep scikit-learn's rows."""

import numpy as np
import pandas as pd
import pytest
from duplicate_helpers import assert_duplicates_stay_together, audit_output, get_sklearn_test_rows
from helpers import PUBLIC, needs_public_data, parts

import dataset_split as ds


def make_coarse_table(row_count, column_count, value_count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(value_count, size=(row_count, column_count))).add_prefix("c")
    return frame.assign(y=(rng.random(row_count) < 0.2).astype(int))


def make_survey(row_count, item_count):
    rng = np.random.default_rng(0)
    answers = 3 + 1.2 * rng.normal(size=(row_count, 1)) + 0.6 * rng.normal(size=(row_count, item_count))
    return (
        pd.DataFrame(answers.round().clip(1, 5).astype(int)).add_prefix("q").assign(y=rng.integers(2, size=row_count))
    )


def assert_equal_rows_stay_together(frame, label):
    frame.to_csv("data.csv", index=False)
    original_indices = frame.groupby(list(frame.columns.drop(label)), dropna=False).ngroup()
    assert_duplicates_stay_together("data.csv", original_indices, stratify=label)


def oversample(frame, label):
    largest_size = frame[label].value_counts().max()
    extra_rows = [
        rows.sample(largest_size - len(rows), replace=True, random_state=0) for _, rows in frame.groupby(label)
    ]
    return pd.concat([frame, *extra_rows], ignore_index=True)


@pytest.mark.parametrize(("row_count", "duplicate_count"), [(300, 30), (2000, 400), (40_000, 400)])
def test_duplicates_among_coarse_columns_stay_together(row_count, duplicate_count):
    frame = make_coarse_table(row_count, 5, 40)
    assert_equal_rows_stay_together(pd.concat([frame, frame[:duplicate_count]]), "y")


def test_oversampled_coarse_table_does_not_leak():
    assert_equal_rows_stay_together(oversample(make_coarse_table(800, 5, 12), "y"), "y")


COINCIDENCE_TABLES = {
    "sparse": lambda: make_coarse_table(1500, 4, 16),
    "sparse and large": lambda: make_coarse_table(40_000, 5, 25),
    "saturated": lambda: make_coarse_table(1000, 3, 6),
    "one column and a label": lambda: make_coarse_table(300, 1, 120),
    "one-hot": lambda: pd.get_dummies(make_coarse_table(1000, 5, 5), columns=[f"c{index}" for index in range(5)]),
    "survey": lambda: make_survey(2000, 10),
    "survey with a total": lambda: make_survey(2000, 10).assign(total=lambda frame: frame.filter(like="q").sum(axis=1)),
}


@pytest.mark.parametrize("name", COINCIDENCE_TABLES)
def test_coincidences_keep_scikit_learns_rows(name):
    frame = COINCIDENCE_TABLES[name]()
    assert frame.duplicated().sum() > 5
    frame.to_csv("data.csv", index=False)
    assert parts(ds.split("data.csv"))["test"] == get_sklearn_test_rows(len(frame))
    assert parts(ds.split("data.csv", stratify="y", out="out"))["test"] == get_sklearn_test_rows(len(frame), frame.y)
    assert not audit_output("out", label="y").leak


@needs_public_data
def test_public_hr_table_does_not_leak():
    assert_equal_rows_stay_together(pd.read_csv(PUBLIC / "hard/employee.csv"), "left")


@needs_public_data
@pytest.mark.parametrize(
    ("path", "label"),
    [
        ("leaks/iris.csv", "Species"),
        ("leaks/Affairs.csv", "children"),
        ("leaks/Chile.csv", "sex"),
        ("leaks/faithful.csv", "waiting"),
        ("leaks/haberman.csv", "4"),
        ("more/titanic.csv", "survived"),
    ],
)
def test_public_coincidences_stay_independent_without_their_label(path, label):
    result = ds.split(PUBLIC / path, label=label, header="haberman" not in path)
    assert parts(result)["test"] == get_sklearn_test_rows(result.manifest["rows"])
