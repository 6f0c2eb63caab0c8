"""The scripts that a skilled user would write instead, stratified on `label`.

python peers.py polars|duckdb|sklearn holdout|kfold INPUT OUT
python peers.py rensa holdout INPUT OUT    (keeps near-duplicates of `text` together instead)
"""

import os
import sys

FOLDS, TEST = 5, 0.25


def with_polars(folds: bool, source: str, out: str, kind: str) -> None:
    import polars as pl

    frame = pl.read_parquet(source) if kind == "parquet" else pl.read_csv(source, infer_schema=False)
    rank = pl.int_range(pl.len()).shuffle(0).over("label")
    # Rows whose number is 0 are the test set of a holdout.
    numbers = frame.select(rank % FOLDS if folds else rank >= (pl.len() * TEST).over("label")).to_series()
    for fold in range(FOLDS) if folds else [False]:
        for name, chosen in (("train", numbers != fold), ("held", numbers == fold)):
            path = f"{out}/{name}{fold:d}.{kind}"
            if kind == "parquet":
                frame.filter(chosen).write_parquet(path, compression="snappy")
            else:
                frame.filter(chosen).write_csv(path)


def with_duckdb(folds: bool, source: str, out: str, kind: str) -> None:
    import duckdb

    db = duckdb.connect()
    db.execute(f"create table t as from read_{kind}(?{', all_varchar=true' * (kind == 'csv')})", [source])
    rank = "row_number() over (partition by label order by hash(rowid))"
    number = f"{rank} % {FOLDS}" if folds else f"({rank} > {TEST} * count(*) over (partition by label))::int"
    db.sql(f"create table numbers as select {number} as k from t order by rowid")
    for fold in range(FOLDS if folds else 1):
        for name, test in (("train", "!="), ("held", "=")):
            db.sql(
                f"copy (select t.* from t positional join numbers where k {test} {fold}) to '{out}/{name}{fold}.{kind}'"
            )


def with_sklearn(folds: bool, source: str, out: str, kind: str) -> None:
    import pandas as pd
    from sklearn.model_selection import StratifiedKFold, train_test_split

    frame = getattr(pd, f"read_{kind}")(source)
    if folds:
        splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
        pairs = ((frame.iloc[train], frame.iloc[held]) for train, held in splitter.split(frame, frame.label))
    else:
        pairs = [train_test_split(frame, test_size=TEST, stratify=frame.label, random_state=0)]
    for fold, pair in enumerate(pairs):
        for name, part in zip(("train", "held"), pair, strict=True):
            getattr(part, f"to_{kind}")(f"{out}/{name}{fold}.{kind}", index=False)


def with_rensa(folds: bool, source: str, out: str, kind: str) -> None:
    import polars as pl
    from rensa import RMinHash, RMinHashLSH

    frame = pl.read_csv(source, infer_schema=False)
    cleaned = frame["text"].str.to_lowercase().str.replace_all(r"[\W_]+", " ").str.strip_chars()
    index, signatures, owners = RMinHashLSH(0.8, 128, 16), [], []
    for row, text in enumerate(cleaned):
        signatures.append(signature := RMinHash(128, 0))
        signature.update([text[start : start + 5] for start in range(max(len(text) - 4, 1))])
        owners.append(row)
        for twin in index.query(signature):
            if signature.jaccard(signatures[twin]) >= 0.8:
                while owners[twin] != twin:  # the newest row of a set owns it
                    owners[twin], twin = row, owners[twin]
                owners[twin] = row
        index.insert(row, signature)
    for row in reversed(range(len(owners))):
        owners[row] = owners[owners[row]]
    held = pl.Series(owners).hash(0) % round(1 / TEST) == 0
    frame.filter(~held).write_csv(f"{out}/train.csv")
    frame.filter(held).write_csv(f"{out}/held.csv")


if __name__ == "__main__":
    peer, job, source, out = sys.argv[1:]
    os.makedirs(out, exist_ok=True)
    globals()[f"with_{peer}"](job == "kfold", source, out, source.rpartition(".")[2])
