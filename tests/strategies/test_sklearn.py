"""The same rows as the installed scikit-learn, and pinned results that guard the seeds."""

import numpy as np
import pytest
from helpers import SALES, VISITS, parts, table
from hypothesis import assume, given, strategies as st
from sklearn import model_selection as sk
from xxhash import xxh3_64_hexdigest

import dataset_split as ds

seeds = st.integers(0, 2**32 - 1)


@st.composite
def labels(draw, least=2):
    counts = draw(st.lists(st.integers(least, 40), min_size=2, max_size=7))
    names = draw(st.sampled_from([list("gafbedc"), [10, 9, -1, 100, 2, 0, 33]]))
    return np.random.default_rng(draw(seeds)).permutation(np.repeat(names[: len(counts)], counts))


def ours(y, strategy, **options):
    return list(parts(ds.split(table(y=y), strategy, **options)).values())


def theirs(splits, rows=None):
    return [sorted(part if rows is None else rows[part]) for split in splits for part in split]


def first_stage(y, test, stratified, seed):
    assume(len(set(y)) <= test <= len(y) // 2)
    return sk.train_test_split(np.arange(len(y)), test_size=test, stratify=y if stratified else None, random_state=seed)


def strata(stratified):
    return {"stratify": "y"} if stratified else {}


@given(labels(), st.integers(2, 30), st.booleans(), seeds)
def test_holdout(y, test, stratified, seed):
    expected = theirs([first_stage(y, test, stratified, seed)])
    assert ours(y, "holdout", test=test, seed=seed, **strata(stratified)) == expected


@given(st.integers(10, 99), st.integers(1, 5), st.integers(1, 5), seeds)
def test_holdout_with_rows_left_out(rows, train, test, seed):
    expected = sk.train_test_split(range(rows), train_size=train, test_size=test, random_state=seed)
    assert ours([0] * rows, "holdout", train=train, test=test, seed=seed) == theirs([expected])


@given(st.integers(10, 99), st.integers(1, 5), st.integers(1, 4))
def test_cuts_in_order(rows, valid, test):
    rest, locked = sk.train_test_split(range(rows), test_size=test, shuffle=False)
    assert ours([0] * rows, "holdout", test=test, no_shuffle=True) == [rest, locked]
    expected = [*sk.train_test_split(rest, test_size=valid, shuffle=False), locked]
    assert ours([0] * rows, "three-way", valid=valid, test=test, no_shuffle=True) == expected


@given(labels(least=8), st.integers(7, 9), st.integers(2, 20), st.booleans(), seeds)
def test_three_way(y, valid, test, stratified, seed):
    rest, locked = first_stage(y, test, stratified, seed)
    assume(len(rest) > valid + 7)
    second = sk.train_test_split(rest, test_size=valid, stratify=y[rest] if stratified else None, random_state=seed)
    assert ours(y, "three-way", valid=valid, test=test, seed=seed, **strata(stratified)) == theirs([second, [locked]])


@pytest.mark.filterwarnings("ignore:The least populated")
@given(labels(least=1), st.integers(2, 7), st.integers(0, 3), st.booleans(), seeds)
def test_kfold(y, folds, repeats, stratified, seed):
    assume(np.unique(y, return_counts=True)[1].max() >= max(folds, 8))
    if repeats > 1:
        splitter = (sk.RepeatedStratifiedKFold if stratified else sk.RepeatedKFold)(
            n_splits=folds, n_repeats=repeats, random_state=seed
        )
    else:
        splitter = (sk.StratifiedKFold if stratified else sk.KFold)(
            folds, shuffle=bool(repeats), random_state=seed if repeats else None
        )
    options = {"repeats": repeats, "seed": seed} if repeats else {"no_shuffle": True}
    assert ours(y, "kfold", folds=folds, **options, **strata(stratified)) == theirs(splitter.split(y, y))


@given(labels(least=4), st.integers(7, 10), st.none() | st.integers(7, 10), st.booleans(), seeds)
def test_shuffle_split(y, valid, train, stratified, seed):
    assume(len(y) > 20)
    kind = sk.StratifiedShuffleSplit if stratified else sk.ShuffleSplit
    expected = theirs(kind(3, test_size=valid, train_size=train, random_state=seed).split(y, y))
    assert ours(y, "shuffle-split", repeats=3, valid=valid, train=train, seed=seed, **strata(stratified)) == expected


@given(st.integers(4, 9), st.integers(1, 3))
def test_leave_out(rows, p):
    assert ours([0] * rows, "loo") == theirs(sk.LeaveOneOut().split(range(rows)))
    assert ours([0] * rows, "lpo", p=p) == theirs(sk.LeavePOut(p).split(range(rows)))


@pytest.mark.parametrize(
    ("strategy", "options", "splitter"),
    [
        ("kfold", {"folds": 3}, sk.StratifiedKFold(3, shuffle=True, random_state=0)),
        ("kfold", {"folds": 3, "no_shuffle": True}, sk.StratifiedKFold(3)),
        ("kfold", {"folds": 2, "repeats": 2}, sk.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0)),
        ("shuffle-split", {"valid": 7}, sk.StratifiedShuffleSplit(5, test_size=7, random_state=0)),
        ("loo", {}, sk.LeaveOneOut()),
    ],
)
@given(y=labels(least=12), test=st.integers(2, 12), seed=seeds)
def test_folds_after_a_locked_test(strategy, options, splitter, y, test, seed):
    rest, locked = first_stage(y, test, True, seed)
    expected = theirs([(rest, locked)]) + theirs(splitter.split(rest, y[rest]), rest)
    assert ours(y, strategy, test=test, test_seed=seed, stratify="y", **options) == expected


@given(labels(least=12), seeds)
def test_nested_folds(y, seed):
    outer = list(sk.StratifiedKFold(3, shuffle=True, random_state=seed).split(y, y))
    inner = sk.StratifiedKFold(2, shuffle=True, random_state=seed)
    expected = theirs(outer) + [part for train, _ in outer for part in theirs(inner.split(train, y[train]), train)]
    assert ours(y, "kfold", folds=3, inner=2, stratify="y", seed=seed) == expected


@given(
    st.integers(40, 90),
    st.integers(2, 5),
    st.none() | st.integers(1, 5),
    st.integers(0, 3),
    st.none() | st.integers(1, 20),
)
def test_time_series(rows, folds, valid, gap, window):
    times = np.random.default_rng(rows).permutation(rows)
    splitter = sk.TimeSeriesSplit(folds, test_size=valid, gap=gap, max_train_size=window)
    found = ours(times, "time-series", time="y", folds=folds, valid=valid, gap=gap, window=window)
    assert found == theirs(splitter.split(times), np.argsort(times))


PINNED = [
    (VISITS, "holdout", {"stratify": "outcome"}, "35b4e42738e40b65"),
    (VISITS, "holdout", {"stratify": ["outcome", "clinic"], "train": 0.5, "test": 0.2, "seed": 3}, "780b1ce3ea31108f"),
    (VISITS, "three-way", {"stratify": "cost", "shuffle_rows": True}, "a66421fdf1773c65"),
    (VISITS, "three-way", {"group": "patient", "stratify": "outcome"}, "675549e4f3741b29"),
    (VISITS, "kfold", {"stratify": "outcome", "test": 0.2, "repeats": 2}, "db8f7a4dff9e6f63"),
    (VISITS, "kfold", {"group": "patient", "multilabel": "tag_*", "repeats": 2}, "83bebbacebc2dbef"),
    (VISITS, "kfold", {"hash": "patient", "test": 0.1, "seed": 7}, "51797ce1b3b4f427"),
    (VISITS, "shuffle-split", {"group": "patient", "balance": "clinic"}, "7e908947c2e5823b"),
    (VISITS, "bootstrap", {"stratify": "outcome", "repeats": 2}, "2819d2c56afcc6e7"),
    (VISITS, "bootstrap", {"group": "patient"}, "08f1199093016356"),
    (SALES, "three-way", {"within": "store"}, "fe3ef1feb7bceb99"),
]


@pytest.mark.parametrize(("data", "strategy", "options", "expected"), PINNED)
def test_a_seed_keeps_its_rows(data, strategy, options, expected):
    assert xxh3_64_hexdigest(repr(parts(ds.split(data, strategy, **options))).encode()) == expected
