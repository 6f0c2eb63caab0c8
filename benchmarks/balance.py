"""Class balance beside StratifiedGroupKFold, splitkit and iterative-stratification, and the optimiser's time.

Imbalance is the mean, over parts and classes, of |count - target| / target, in percent. Size error is
the same measure on rows. The floor is the least imbalance that whole numbers allow. Fairness is how often
the largest and the smallest fifth of the groups are in the test set, over many seeds.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import splitkit
from iterstrat.ml_stratifiers import IterativeStratification
from numpy.random import RandomState
from sklearn.model_selection import StratifiedGroupKFold

import dataset_split as ds
from benchmarks.measure import heading, row
from dataset_split.model import Classes, Keys
from dataset_split.strategies.balance.dealer import Dealer
from dataset_split.strategies.job import Rows
from dataset_split.util import Notes

SHARES = {"5 folds": np.full(5, 0.2), "70/15/15": np.array([0.7, 0.15, 0.15])}
GROUPED = [
    (20, 2),
    (20, 10),
    (50, 5),
    (200, 2),
    (200, 20),
    (2000, 5),
    (2000, 100),
    (20_000, 2),
    (20_000, 10),
    (20_000, 100),
]
FAIR_SEEDS = 40
MULTILABEL = [(200, 10), (2000, 30), (20_000, 100)]


def grouped(groups: int, classes: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Log-normal group sizes; each group leans to a class of its own; classes are unequal."""
    rng = np.random.default_rng([groups, classes, seed])
    owner = np.repeat(np.arange(groups), np.ceil(rng.lognormal(3 if groups <= 200 else 1.5, 1, groups)).astype(int))
    odds = 1 / np.arange(1, classes + 1)
    leaning, others = (rng.choice(classes, size, p=odds / odds.sum()) for size in (groups, len(owner)))
    return owner, np.unique(np.where(rng.random(len(owner)) < 0.5, leaning[owner], others), return_inverse=True)[1]


def multilabel(rows: int, labels: int, seed: int = 0) -> np.ndarray:
    """Labels from common to rare, which tend to come together."""
    rng = np.random.default_rng([rows, labels, seed])
    odds = (0.4 / np.arange(1, labels + 1) ** 0.8).astype(np.float32)
    marks = rng.random((rows, labels), np.float32) < odds * rng.gamma(2, 0.5, (rows, 1)).astype(np.float32)
    return marks[:, marks.any(axis=0)]


def error(counts: np.ndarray, shares: np.ndarray) -> float:
    targets = np.outer(shares, counts.sum(axis=0))
    return 100 * float(np.mean(np.abs(counts - targets) / targets))


def floor(totals: np.ndarray, shares: np.ndarray) -> float:
    """Hand each class out a row at a time, where it costs least."""
    targets = np.outer(shares, totals)
    counts = (np.floor(targets) - len(shares)).clip(0)
    while (owed := np.flatnonzero(counts.sum(axis=0) < totals)).size:
        change = (np.abs(counts + 1 - targets) - np.abs(counts - targets)) / targets
        counts[change.argmin(axis=0)[owed], owed] += 1
    return error(counts, shares)


def _dsplit(frame: pd.DataFrame, shares: np.ndarray, **keys: object) -> np.ndarray:
    folds = len(shares) == 5
    result = ds.split(frame, "kfold", **keys) if folds else ds.split(frame, "three-way", valid=0.15, test=0.15, **keys)
    parts = np.empty(len(frame), int)
    for number, name in enumerate(result.parts[1::2] if folds else result.parts):
        parts[result.indices(name)] = number
    return parts


def _sklearn(owner: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """It has no holdout, so 70/15/15 is 14, 3 and 3 of 20 folds."""
    of_fold = range(5) if len(shares) == 5 else [0] * 14 + [1] * 3 + [2] * 3
    parts = np.empty(len(owner), int)
    for part, (_, held) in zip(of_fold, StratifiedGroupKFold(len(of_fold)).split(owner, labels, owner), strict=True):
        parts[held] = part
    return parts


def _splitkit(owner: np.ndarray, marks: np.ndarray, shares: np.ndarray) -> np.ndarray:
    vectors = pd.DataFrame(marks).groupby(owner).sum().to_numpy(float)
    names = tuple(map(str, range(marks.shape[1])))
    data = splitkit.GroupedDataset(np.arange(len(vectors)), vectors, np.bincount(owner).astype(float), names)
    return splitkit.split(data, tuple(shares), names=[f"p{n}" for n in range(len(shares))], seed=0).assignment[owner]


def fairness(frame: pd.DataFrame, share: float) -> str:
    by_size = frame.g.value_counts().index
    tests = (ds.split(frame, test=share, group="g", stratify="y", seed=n).indices("test") for n in range(FAIR_SEEDS))
    chances = np.mean([by_size.isin(frame.g.iloc[rows]) for rows in tests], axis=0)
    fifth = len(by_size) // 5
    return f"{chances[:fifth].mean():.0%}, {chances[-fifth:].mean():.0%}"


def problems(seed: int = 0) -> Iterator[tuple[str, np.ndarray, np.ndarray, dict[str, Callable[[], np.ndarray]], str]]:
    """A name, the rows' 0/1 labels, the parts' shares, each tool's way to deal them, and dsplit's fairness."""
    for job, shares in SHARES.items():
        for groups, classes in GROUPED:
            owner, labels = grouped(groups, classes, seed)
            marks, frame = np.eye(labels.max() + 1, dtype=bool)[labels], pd.DataFrame({"g": owner, "y": labels})
            tools = {
                "dsplit": partial(_dsplit, frame, shares, group="g", stratify="y"),
                "scikit-learn": partial(_sklearn, owner, labels, shares),
                "splitkit": partial(_splitkit, owner, marks, shares),
            }
            fair = fairness(frame, shares[-1]) if len(shares) == 3 else ""
            yield f"{groups:,} groups, {classes} classes, {job}", marks, shares, tools, fair
        for rows, count in MULTILABEL:
            marks = multilabel(rows, count, seed)
            tools = {
                "dsplit": partial(_dsplit, pd.DataFrame(marks), shares, multilabel="*"),
                "splitkit": partial(_splitkit, np.arange(rows), marks, shares),
                "iterative-stratification": partial(IterativeStratification, marks, shares, RandomState(0)),
            }
            yield f"{rows:,} rows, {count} labels, {job}", marks, shares, tools, ""


def scores(parts: np.ndarray, marks: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
    counts = np.array([marks[parts == part].sum(axis=0) for part in range(len(shares))])
    return error(counts, shares), error(np.bincount(parts, minlength=len(shares))[:, None], shares)


def against_peers() -> None:
    warnings.simplefilter("ignore")
    names = ("dsplit", "scikit-learn", "splitkit", "iterative-stratification")
    heading("imbalance (size error)", "floor", *names, "dsplit tests the largest, smallest groups")
    for name, marks, shares, tools, fair in problems():
        found = {tool: "{:.3f} ({:.2f})".format(*scores(deal(), marks, shares)) for tool, deal in tools.items()}
        row(name, f"{floor(marks.sum(axis=0), shares):.3f}", *(found.get(tool, "") for tool in names), fair)


def timings() -> None:
    heading("5 folds", "optimiser", "imbalance", "floor")
    shares = SHARES["5 folds"]
    for units, count, kind in [
        (20_000, 2, "groups"),
        (20_000, 10, "groups"),
        (20_000, 100, "groups"),
        (10**6, 10, "groups"),
        (10**6, 100, "rows"),
    ]:
        if kind == "groups":
            owner, labels = grouped(units, count)
            marks, classes = np.eye(count, dtype=bool)[labels], Classes(labels, [""] * count)
        else:
            owner, marks = None, multilabel(units, count)
            classes = Classes(np.nonzero(marks.T)[0], [""] * count, np.nonzero(marks.T)[1])
        rows, start = Rows(Keys(len(marks), balanced=(classes,), groups=owner)), time.perf_counter()
        parts = Dealer(Notes()).deal(rows, None, shares * len(rows), shares, 5, RandomState(0), None)
        seconds = time.perf_counter() - start
        row(
            f"{units:,} {kind}, {count} labels",
            f"{seconds:.2f} s",
            f"{scores(parts, marks, shares)[0]:.3f}",
            f"{floor(marks.sum(axis=0), shares):.3f}",
        )
