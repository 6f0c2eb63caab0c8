"""How well the undeclared leaks are found, and at what cost."""

import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import balanced_accuracy_score

import dataset_split as ds
from benchmarks.measure import DSPLIT, FEW_RUNS, OUT, RUNS, dsplit, heading, in_turn, row
from benchmarks.speed import PEERS
from benchmarks.workloads import workload

LEAKS = Path(os.environ.get("DSPLIT_PUBLIC_DATA", Path(__file__).parents[2] / "shared" / "data"), "leaks")
SCORED = {
    "pbcseq.csv": "status",
    "Males.csv": "wage",
    "Fatalities.csv": "fatal",
    "gapminder.csv": "lifeExp",
    "ohio.csv": "resp",
    "ames.csv": "Sale_Price",
    "MathAchieve.csv": "MathAch",
    "Pima.te.csv": "type",
}


def _listed_tables() -> Iterator[tuple[pd.DataFrame, str, set[str]]]:
    """Each table of entities.tsv, with its label and the columns that name its entity."""
    if not LEAKS.is_dir():
        print("Skipped: DSPLIT_PUBLIC_DATA does not name the public files.")
        return
    for entry in pd.read_csv(LEAKS / "entities.tsv", sep="\t").itertuples():
        frame = pd.read_csv(LEAKS / entry.file, dtype=str, keep_default_na=False)
        yield frame, entry.label, set(entry.entity.split("|")) - {"-"}


def entities() -> None:
    """An entity counts as found if it is among the first two group findings. Any such finding elsewhere is an alarm."""
    tables = list(_listed_tables())
    heading("tables", "entity found", "false alarms")
    for title in ("as published", "without `--label`", "shuffled, columns renamed") if tables else ():
        found, alarms = [], []
        for frame, label, wanted in tables:
            names = {name: f"c{number}" if "renamed" in title else name for number, name in enumerate(frame)}
            frame = (frame.sample(frac=1, random_state=0) if "shuffled" in title else frame).rename(columns=names)
            findings = ds.inspect(frame.reset_index(drop=True), label=None if "without" in title else names[label])
            groups = [each["columns"][0] for each in findings["findings"] if each["kind"] == "group"]
            found += [any(names[name] in groups[:2] for name in wanted)] if wanted else []
            alarms += [] if wanted else [bool(groups)]
        row(title, *(f"{sum(each)} of {len(each)} ({np.mean(each):.0%})" for each in (found, alarms)))


def _forest(frame: pd.DataFrame, label: str, measure: str, options: dict) -> float:
    """A random forest's score on the held-out rows of five folds."""
    X = frame.drop(columns=["rownames", label]).apply(lambda c: c if c.dtype.kind in "if" else c.factorize()[0])
    y, guesses = frame[label], frame[label].astype(float if measure == "correlation" else frame[label].dtype)
    model = RandomForestRegressor if measure == "correlation" else RandomForestClassifier
    with warnings.catch_warnings(action="ignore"):
        for train, valid in ds.split(frame, "kfold", **options).split():
            guesses.iloc[valid] = (
                model(n_jobs=-1, random_state=0).fit(X.iloc[train], y.iloc[train]).predict(X.iloc[valid])
            )
    return y.rank().corr(guesses.rank()) if measure == "correlation" else balanced_accuracy_score(y, guesses)


def scores() -> None:
    heading("table", "advice", "measure", "`inspect`: random, advised", "random forest: random, advised")
    for name, label in SCORED.items() if LEAKS.is_dir() else ():
        found, frame = ds.inspect(LEAKS / name, label=label), pd.read_csv(LEAKS / name)
        advice = {key: value for key, value in found["options"].items() if key not in ("stratify", "bins")}
        forest = [_forest(frame, label, found["measure"], options) for options in ({}, advice)]
        pairs = (", ".join(f"{score:.2f}" for score in pair) for pair in (found["scores"].values(), forest))
        row(name, " ".join(f"--{key} {value}" for key, value in advice.items()), found["measure"], *pairs)


def looking() -> None:
    heading("holdout of", "without the look", "with it", "adds", "`inspect`")
    for name in ("small.csv", "table.csv", "text.csv", "table.parquet"):
        holdout = dsplit("holdout", workload(name), "--stratify", "label")
        jobs = {"off": [*holdout, "--allow", "likely-group", "--allow", "likely-time"], "on": holdout}
        off, on = in_turn(jobs, 4 * RUNS + 1 if name == "small.csv" else 2 * RUNS + 1).values()
        (study,) = in_turn({"inspect": [DSPLIT, "inspect", workload(name), "--label", "label"]}, FEW_RUNS).values()
        row(name, off, on, f"{1000 * (on.seconds - off.seconds):.0f} ms, {on.seconds / off.seconds - 1:.0%}", study)


def near_duplicates() -> None:
    heading("input", "dsplit", "rensa script", "times rensa")
    for name in ("posts.csv", "posts-1m.csv", "template-alike.csv", "template-apart.csv", "vectors.parquet"):
        jobs = {"dsplit": dsplit("holdout", workload(name), "--near-duplicates", "text")}
        if name.startswith("posts"):
            jobs["rensa"] = [sys.executable, PEERS, "rensa", "holdout", workload(name), OUT]
        ours, *peer = in_turn(jobs, RUNS if name == "posts.csv" else 1).values()
        row(name, ours, *([peer[0], f"**{peer[0].seconds / ours.seconds:.1f}x**"] if peer else ["", ""]))
