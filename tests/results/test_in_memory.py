"""Frames, arrays and the scikit-learn splitter."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn
from helpers import VISITS, parts, refused
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score, train_test_split

import dataset_split as ds

FRAME = pd.read_csv(VISITS)
X, Y, GROUPS = FRAME.assign(n=FRAME.index)[["n", "cost"]].to_numpy(), FRAME.outcome.to_numpy(), FRAME.patient.to_numpy()


@pytest.mark.parametrize("make", [pl.from_pandas, pa.Table.from_pandas, lambda f: pl.from_pandas(f).to_arrow()])
@pytest.mark.parametrize("out", [None, "out"])
def test_a_frame_comes_back_as_its_own_kind(make, out):
    frame = make(FRAME)
    result = ds.split(frame, group="patient", stratify="outcome", out=out)
    assert parts(result) == parts(ds.split(VISITS, group="patient", stratify="outcome"))
    assert result.read("test").equals(make(FRAME.iloc[result.indices("test")].reset_index(drop=True)))
    assert result.manifest["inputs"][0]["hash"] and (not out or "the input" in ds.verify(out, frame))


@pytest.mark.parametrize(
    "y", [Y, list(Y), pd.Series(Y, index=FRAME.index[::-1]), pl.Series(Y), pa.array(Y), Y[:, None]]
)
def test_an_array_of_classes_gives_scikit_learns_rows(y):
    data = X.copy()
    result = ds.split(data, stratify=y)
    data[:] = 0
    expected = train_test_split(X, stratify=Y, random_state=0)[1]
    assert np.array_equal(result.read("test"), expected[expected[:, 0].argsort()])


def test_other_keys_as_arrays():
    tags = FRAME.filter(like="tag_")
    expected = parts(ds.split(FRAME, "kfold", multilabel="tag_*", group=["patient", "scan"]))
    for labels in (tags, tags.to_numpy()):
        assert parts(ds.split(VISITS, "kfold", multilabel=labels, group=[GROUPS, "scan"])) == expected
    result = ds.split(X, time=pd.to_datetime(FRAME.date), out="out")
    assert parts(result) == parts(ds.split(FRAME, time="date")) and "time order" in ds.verify("out")
    assert np.array_equal(np.load("out/test.npy"), result.read("test"))
    assert ds.split(FRAME.scan).read("test").name == "scan" and ds.split(FRAME.to_numpy()).read("test").shape == (
        81,
        10,
    )
    refused("323 rows, but an array of keys has 322", X, stratify=Y[1:])


class NoLeak(DummyClassifier):
    """Scores 1 only if it is tested on patients that it has not seen."""

    def fit(self, X, y):
        self.seen_ = set(GROUPS[X[:, 0].astype(int)])
        return super().fit(X, y)

    def score(self, X, y):
        return float(not self.seen_ & set(GROUPS[X[:, 0].astype(int)]))


def test_the_splitter_nests_and_takes_groups_by_routing():
    cv = sklearn.clone(ds.Splitter("kfold", folds=2, group="groups", stratify="y"))
    search = GridSearchCV(NoLeak(), {"strategy": ["prior", "uniform"]}, cv=cv, error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(search, X, Y, cv=cv, params={"groups": GROUPS}, n_jobs=2, scoring=best_and_held)
    assert scores.tolist() == [2, 2] and len(pickle.dumps(cv)) < 300
    with pytest.raises(ds.UsageError, match="groups="):
        cv.split(X, Y)


def best_and_held(search, X, y):
    return search.best_score_ + search.score(X, y)


@pytest.mark.parametrize("data", [X, X.tolist(), scipy.sparse.csr_matrix(X), list(FRAME.scan), FRAME])
def test_the_splitter_takes_what_scikit_learn_does(data):
    expected = StratifiedKFold(shuffle=True, random_state=0).split(X, Y)
    for ours, theirs in zip(ds.Splitter(stratify="y").split(data, list(Y)), expected, strict=True):
        assert np.array_equal(ours[1], theirs[1])


def test_the_splitter_falls_back_to_a_column_and_counts_its_folds():
    cv = ds.Splitter("loo", group="y")
    assert cv.get_n_splits(FRAME.assign(y=FRAME.clinic)) == 4 and cv.get_n_splits(X, Y) == 2
    assert ds.Splitter(repeats=2).get_n_splits() == 10 and len(list(ds.Splitter("holdout").split(X))) == 1


def test_inner_folds():
    result = ds.split(FRAME, "kfold", folds=3, inner=2, test=0.2, group="patient", shuffle_rows=True)
    train, cv = result.read("fold_1/train"), result.inner(1)
    assert cv.get_n_splits() == 2
    for number, (_, valid) in enumerate(cv.split(train)):
        assert train.iloc[valid].equals(result.read(f"fold_1/inner_{number}/valid"))
    with pytest.raises(ds.DataError, match="fold_1/train"):
        cv.split(FRAME)


def test_polars_categories_and_key_arrays_are_written_and_verified():
    frame = pl.from_pandas(FRAME).with_columns(pl.col("clinic").cast(pl.Categorical))
    result = ds.split(frame, stratify=Y, out="out")
    assert ds.load("out").read("test").clinic.tolist() == result.read("test")["clinic"].to_list()
    assert {"the input", "class proportions"} < set(ds.verify("out", frame))
    refused("mask", np.ma.masked_less(X, 5), kind=ds.UsageError)
    assert ds.inspect(FRAME.drop(columns="outcome"), label=Y)["scores"]["random"]


def test_groups_that_no_option_names_are_kept_whole():
    assert all(not set(GROUPS[train]) & set(GROUPS[valid]) for train, valid in ds.Splitter().split(X, Y, GROUPS))


@pytest.mark.parametrize("storage_format", ["csr", "csc", "coo", "lil"])
def test_duplicate_rows_of_a_sparse_matrix_stay_together(storage_format):
    rng = np.random.default_rng(0)
    word_counts = (rng.random((200, 500)) < rng.uniform(0.01, 0.1, (200, 1))).astype(np.int64)
    source_indices = rng.permutation(np.r_[0:200, 0:80])
    matrix = scipy.sparse.csr_array(word_counts[source_indices]).asformat(storage_format)

    def count_leaked_rows(**options):
        folds = ds.Splitter(**options).split(matrix)
        return sum(np.isin(source_indices[valid], source_indices[train]).sum() for train, valid in folds)

    assert count_leaked_rows() == 0
    assert count_leaked_rows(group_duplicates=False) > 100


@pytest.mark.parametrize("category_count", [0, 3])
def test_coincidences_in_a_sparse_one_hot_matrix_get_scikit_learn_folds(category_count):
    categories = np.random.default_rng(0).integers(3, size=(len(Y), 4))
    one_hot = (categories[:, :, None] == np.arange(3)) & (np.arange(3) < category_count)
    matrix = scipy.sparse.csr_array(one_hot.reshape(len(Y), -1))
    expected_folds = StratifiedKFold(shuffle=True, random_state=0).split(matrix, Y)
    for fold, expected_fold in zip(ds.Splitter(stratify="y").split(matrix, Y), expected_folds, strict=True):
        assert np.array_equal(fold[1], expected_fold[1])
