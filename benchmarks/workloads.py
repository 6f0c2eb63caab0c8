"""The inputs, made on first use."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from benchmarks.measure import DATA

TABLE_ROWS, TEXT_ROWS = 5_000_000, 500_000


def made(name: str, write: Callable[[Path], object]) -> Path:
    path = DATA / name
    if not path.exists():
        DATA.mkdir(parents=True, exist_ok=True)
        write(partial := DATA / f"partial-{name}")
        partial.rename(path)
    return path


def table(rows: int = TABLE_ROWS, seed: int = 0) -> pl.DataFrame:
    """Thirteen mixed columns, skewed groups and five unequal classes."""
    rng = np.random.default_rng(seed)
    times = np.datetime64("2020-01-01", "ms") + np.sort(rng.integers(0, 10**8, rows)).astype("m8[s]")
    columns = {"id": np.arange(rows), "user": rng.zipf(1.3, rows) % 200_000, "ts": times}
    columns["city"] = "city_" + pl.Series(rng.integers(0, 500, rows)).cast(str)
    columns |= {f"x{n}": rng.normal(size=rows).round(5) for n in range(8)}
    columns["label"] = pl.Series(list("abcde"))[rng.choice(5, rows, p=[0.6, 0.25, 0.1, 0.04, 0.01])]
    return pl.DataFrame(columns)


def texts(rows: int = TEXT_ROWS) -> pl.DataFrame:
    """Distinct quoted texts of 130 words, with commas, quotes and line breaks."""
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghij"), size)) for size in rng.integers(2, 9, 5000)]
    words = np.array(words + 20 * ['"quoted"', "a,b", "\n"])
    pool = pl.Series(list(map(" ".join, rng.choice(words, (20_000, 65)).tolist())))
    opening, closing = (pool[rng.integers(0, len(pool), rows)] for _ in range(2))
    text = opening + " " + pl.Series(rng.permutation(rows)).cast(str) + " " + closing
    return pl.DataFrame({"id": np.arange(rows), "text": text, "label": rng.integers(0, 4, rows)})


def posts(rows: int = 100_000) -> pl.DataFrame:
    """Texts of 5 to 24 words with natural frequencies. Every tenth is an earlier one with one word replaced."""
    rng = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(["".join(rng.choice(letters, size)) for size in rng.integers(2, 9, 20_000)], object)
    lengths = rng.integers(5, 25, rows)
    texts = np.split(words[rng.zipf(1.1, lengths.sum()) % len(words)], np.cumsum(lengths)[:-1])
    for row in range(10, rows, 10):
        texts[row] = texts[rng.integers(row)].copy()
        texts[row][rng.integers(len(texts[row]))] = rng.choice(words)
    return pl.DataFrame({"text": list(map(" ".join, texts)), "label": rng.integers(0, 4, rows)})


def templates(rows: int, digits: int) -> pl.DataFrame:
    """Twice as many posts as there are copies of one template, which differ in two numbers of so many digits."""
    text = (
        "Dear customer {}, your parcel could not be delivered. Please visit our depot within a week with the code {}."
    )
    numbers = np.random.default_rng(0).integers(10**digits, size=(rows, 2)).tolist()
    return pl.concat([posts(2 * rows).select("text"), pl.DataFrame({"text": [text.format(*n) for n in numbers]})])


def with_copies(frame: pl.DataFrame, count: int = 100) -> pl.DataFrame:
    """The same table, in which some rows have become copies of others, under their own ids."""
    rows, rng = np.arange(len(frame)), np.random.default_rng(1)
    rows[rng.choice(len(rows), count, replace=False)] = rng.integers(0, len(rows), count)
    return frame[rows].with_columns(frame["id"])


def write_parquet(frame: pl.DataFrame, path: Path, **options: object) -> None:
    pq.write_table(frame.to_arrow(compat_level=pl.CompatLevel.oldest()), path, **options)


_WRITERS = {
    "table.csv": lambda path: table().write_csv(path),
    "table.parquet": lambda path: write_parquet(table(), path),
    "small.csv": lambda path: pl.read_csv(workload("table.csv"), n_rows=500, infer_schema=False).write_csv(path),
    "text.csv": lambda path: texts().write_csv(path),
    "posts.csv": lambda path: posts().write_csv(path),
    "posts-1m.csv": lambda path: posts(1_000_000).write_csv(path),
    "template-alike.csv": lambda path: templates(100_000, 2).write_csv(path),
    "template-apart.csv": lambda path: templates(100_000, 7).write_csv(path),
    "vectors.parquet": lambda path: pl.DataFrame(
        {"text": np.random.default_rng(0).normal(size=(50_000, 384)).astype(np.float32)}
    ).write_parquet(path),
    "copies-table.csv": lambda path: with_copies(table()).write_csv(path),
    "copies-table.parquet": lambda path: write_parquet(with_copies(table()), path),
    "copies-small.csv": lambda path: with_copies(pl.read_csv(workload("small.csv"), infer_schema=False), 5).write_csv(
        path
    ),
    "copies-text.csv": lambda path: with_copies(texts()).write_csv(path),
}


def workload(name: str) -> Path:
    return made(name, _WRITERS[name])
