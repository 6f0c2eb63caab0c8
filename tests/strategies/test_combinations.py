"""Random combinations of commands and options. Each keeps every promise at once, or is refused."""

import os
import random
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from helpers import parts

import dataset_split as ds
from dataset_split.options.registry import STRATEGIES
from dataset_split.options.validation import make_request

_RNG, _ROWS = np.random.default_rng(0), 96
FRAME = pd.DataFrame({"g": _RNG.permutation(_ROWS) // 4, "y": _RNG.choice(list("ab"), _ROWS), "x": _RNG.random(_ROWS)})
FRAME = FRAME.assign(
    t=np.datetime64("2024-01-01") + (FRAME.g * 2 + _RNG.integers(0, 3, _ROWS)).to_numpy().astype("m8[D]"),
    site=FRAME.g % 6,
)
FRAME = FRAME.assign(end=FRAME.t + pd.Timedelta("1D"), void=_RNG.random(_ROWS) < 0.1, east=_RNG.random(_ROWS) * 99)
FRAME = pd.concat([FRAME, FRAME.head(8)], ignore_index=True).rename_axis("id").reset_index()
COPIES = FRAME.id.to_numpy() % _ROWS
CHOICES = {
    "test": [0.2, 15, "5d", "4steps"],
    "valid": [0.2, 10, "3steps"],
    "train": [0.4, 12],
    "part": ["extra=0.1", ["extra=8", "more=0.1"], "extra=3steps", "extra"],
    "pin": [
        "test:site=0",
        "train:site=1",
        "unused:void=True",
        "valid:site=2",
        "extra:site=3",
        "sample:g=5",
        ["test:site=0", "train:site=1", "unused:site=2"],
    ],
    "stratify": ["y"],
    "balance": ["site"],
    "group": ["g", "site"],
    "within": ["y", "site"],
    "time": ["t"],
    "time_end": ["end"],
    "gap": ["1d", "1step", 2],
    "embargo": ["1d", "1step"],
    "window": ["9steps", 30],
    "hash": ["g"],
    "folds": [2, 3],
    "inner": [2],
    "repeats": [2],
    "refit": [True],
    "no_shuffle": [True],
    "shuffle_rows": [True],
    "id": ["id"],
    "seed": [3],
    "emit": ["column", "indices"],
    "buffer": [0.05],
}
REQUIRED = {"stratify": "y", "group": "g", "time": "t", "by": "site"}


def drawn(seed):
    """A command that is no usage error. Its options are added one by one, as long as it stays so."""
    rng = random.Random(seed)
    entry = rng.choice(
        [*STRATEGIES.values(), *[STRATEGIES[name] for name in ("holdout", "three-way", "kfold", "sample")] * 2]
    )
    options = {name: REQUIRED.get(name) or rng.choice([0.3, 9, [0.2, 0.5], [6, 12]]) for name in entry.required}
    if entry.function.endswith("_out"):
        options |= {"time": "t", "folds": 4} if "p" in entry.options and rng.random() < 0.5 else {"group": "site"}
    for name in rng.sample(sorted(CHOICES), len(CHOICES)) * 2:
        more = {name: rng.choice(CHOICES[name])} | ({"coords": "x,east"} if name == "buffer" else {})
        try:
            make_request(entry.name, more | options)
        except ds.UsageError:
            continue
        options = more | options if rng.random() < 0.2 else options
    return entry.name, options


def listed(value):
    return value if isinstance(value, list) else [value] if value else []


def check_split(split, found, options, scope):
    rows = {name: set(found[name if split["name"] == "main" else f"{split['name']}/{name}"]) for name in split["parts"]}
    if "train_valid" in rows:
        assert rows.pop("train_valid") == rows["train"] | rows["valid"]
    if "size" in options:
        assert all(one <= other for one, other in pairwise(rows.values()))
        rows = {"sample": [*rows.values()][-1]}
    used, is_drawn = set().union(*rows.values()), not options.keys() & {"time", "hash", "no_shuffle", "by"}
    assert used <= scope and len(used) + split["unused"] == len(scope), "accounted"
    assert options.keys() & {"time", "train", "size", "buffer", "pin"} or not split["unused"], "accounted"
    for earlier, later in (map(list, pair) for pair in combinations(rows.values(), 2)):
        assert not set(earlier) & set(later), "disjoint"
        for name in filter(None, map(options.get, ("group", "hash"))):
            assert not set(FRAME[name][earlier]) & set(FRAME[name][later]), "groups"
        assert not is_drawn or not set(COPIES[earlier]) & set(COPIES[later]), "copies"
        for _, own in FRAME.groupby(options.get("within", lambda row: 0)) if "time" in options else ():
            before, after = own[own.id.isin(earlier)], own[own.id.isin(later)]
            assert not set(before.t) & set(after.t), "instants"
            is_purged = split["name"] != "main" and not options.get("walks")
            assert is_purged or not before["end" if "time_end" in options else "t"].max() >= after.t.min(), "future"
    for part, column, value in (pin.replace("=", ":").split(":") for pin in listed(options.get("pin"))):
        pinned = set(FRAME.id[FRAME[column].astype(str) == value])
        assert all(not pinned & own for name, own in rows.items() if name != part), "pins"
        assert part not in rows or "buffer" in options or pinned <= rows[part], "pins"
    return rows.get("train")


@pytest.mark.parametrize("batch", range(int(os.environ.get("DSPLIT_COMBINATIONS", 2))))
def test_every_promise_at_once(batch):
    FRAME.to_csv("data.csv", index=False)
    done = 0
    for seed in range(40 * batch, 40 * batch + 40):
        strategy, options = drawn(seed)
        print(seed, strategy, options)
        try:
            result = ds.split("data.csv", strategy, out=f"out{seed}", threads=1, **options)
        except ds.DataError as error:  # too few rows for these sizes, or a rule that separates a group
            assert not os.path.exists(f"out{seed}") and "bug" not in str(error)
            print("refused:", error)
            continue
        found, trains, done = parts(ds.load(f"out{seed}")), {}, done + 1
        assert found == parts(result) and "the input" in ds.verify(f"out{seed}", "data.csv")
        assert {part.partition("=")[0] for part in listed(options.get("part"))} <= found.keys()
        for split in result.manifest["splits"]:
            scope = trains.get(split["name"].rpartition("/inner")[0] or "main", set(FRAME.id))
            trains[split["name"]] = check_split(split, found, options | {"walks": strategy == "time-series"}, scope)
    assert done > 30
