"""Every group has about the same chance of being held out."""

import numpy as np
import pandas as pd
import pytest
from helpers import PUBLIC, needs_public_data, parts, sizes, table

import dataset_split as ds


def held_groups(frame, strategy, part, seeds, **options):
    """Seeds by groups, largest first: whether the group is in the part."""
    by_size = frame.g.value_counts().index
    results = (ds.split(frame, strategy, group="g", seed=seed, **options) for seed in range(seeds))
    return np.array([by_size.isin(frame.g.iloc[result.indices(part)]) for result in results])


@pytest.mark.parametrize(
    ("strategy", "part", "options"),
    [
        ("holdout", "test", {"test": 0.2}),
        ("holdout", "train", {"test": 0.2, "train": 0.2}),
        ("three-way", "valid", {"test": 0.2, "valid": 0.2}),
        ("loo", "test", {"test": 0.2, "label": "y"}),
        ("shuffle-split", "fold_1/valid", {"valid": 0.2, "repeats": 2}),
    ],
)
def test_large_and_small_groups_are_held_out_alike(strategy, part, options):
    rng = np.random.default_rng(0)
    groups = np.repeat(range(200), np.ceil(rng.lognormal(2, 1, 200)).astype(int))
    frame = pd.DataFrame({"g": groups, "y": rng.integers(0, 2, len(groups))}).reset_index()
    chances = held_groups(frame, strategy, part, 10, **options).mean(axis=0)
    assert 0.15 <= chances[:40].mean() <= 0.25 and 0.15 <= chances[-40:].mean() <= 0.25


def test_a_group_that_cannot_fit_stays_in_train():
    frame = pd.DataFrame({"g": np.repeat(range(6), [50, 10, 10, 10, 10, 10])}).reset_index()
    held = held_groups(frame, "holdout", "test", 20, test=0.2)
    assert not held[:, 0].any() and held[:, 1:].any(axis=0).all() and (held.sum(axis=1) == 2).all()


@pytest.mark.parametrize(
    ("counts", "test", "expected"), [([34, 33, 32, 1], 25, {32, 33, 34}), ([90, 10], 50, {10, 90})]
)
def test_few_large_groups_come_as_near_as_they_can(counts, test, expected):
    data = table(g=np.repeat(range(len(counts)), counts))
    assert {sizes(ds.split(data, group="g", test=test, seed=seed))[1] for seed in range(6)} <= expected


@pytest.mark.parametrize("share", [0.004, 0.03, 0.4, 0.9])
def test_any_share_is_met(share):
    result = ds.split(table(g=np.repeat(range(1000), [1, 2, 3, 4] * 250)), group="g", test=share)
    assert abs(len(parts(result)["test"]) - share * 2500) <= 1


@needs_public_data
def test_seeds_differ_on_few_uneven_groups():
    ames = pd.read_csv(PUBLIC / "leaks/ames.csv", usecols=["rownames", "Neighborhood", "Sale_Price"])
    held = held_groups(ames.rename(columns={"Neighborhood": "g"}), "holdout", "test", 8, stratify="Sale_Price", bins=5)
    assert len(np.unique(held, axis=0)) >= 7
