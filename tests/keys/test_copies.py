"""Copies stay together by default, and rows that chance makes equal are drawn as any others."""

import csv
import json
import tracemalloc
from functools import cache
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import IRIS, PUBLIC, dsplit, manifest, needs_public_data, parts, refused, sizes, table, warned, write
from hypothesis import given, strategies as st
from sklearn.model_selection import train_test_split

import dataset_split as ds
from dataset_split.commands.split import run_split
from dataset_split.options.validation import make_request
from dataset_split.tables.table import Table

DRAWS = [
    ("holdout", {}),
    ("holdout", {"stratify": "y", "train": 0.5, "test": 0.2}),
    ("holdout", {"train": 0.5, "test": 0.2}),
    ("holdout", {"within": "y"}),
    ("three-way", {"stratify": "y"}),
    ("three-way", {"multilabel": "flag"}),
    ("kfold", {"stratify": "y", "test": 0.2, "inner": 2, "folds": 3}),
    ("kfold", {"repeats": 2}),
    ("kfold", {"balance": "y"}),
    ("shuffle-split", {"repeats": 2}),
    ("bootstrap", {"stratify": "y"}),
    ("loo", {"emit": "indices"}),
]


def measurements(distinct=300, copies=60, seed=0):
    """A table of measured rows, some of which stand several times, and each row's original."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(distinct, 4)).round(4), columns=list("abcd"))
    frame = frame.assign(flag=rng.integers(0, 2, distinct), y=rng.choice(list("pqr"), distinct, p=[0.6, 0.3, 0.1]))
    originals = rng.permutation(np.append(np.arange(distinct), rng.integers(0, distinct, copies)))
    return frame.iloc[originals].reset_index(drop=True), originals


def save(frame, suffix):
    name = f"data.{suffix}"
    if suffix == "jsonl":
        frame.to_json(name, orient="records", lines=True)
    else:
        getattr(frame, f"to_{suffix}")(name, index=False)
    return name


def crossing(result, originals):
    """How many originals have rows in two parts of one split."""
    count = 0
    for split in result.manifest["splits"]:
        prefix = "" if split["name"] == "main" else split["name"] + "/"
        held = [np.unique(originals[result.indices(prefix + name)]) for name in split["parts"]]
        count += sum(map(len, held)) - len(np.unique(np.concatenate(held)))
    return count


def sklearn_rows(rows):
    return sorted(train_test_split(range(rows), test_size=0.25, random_state=0)[1])


@pytest.mark.parametrize(("strategy", "options"), DRAWS)
def test_no_copy_crosses_under_any_draw(strategy, options):
    frame, originals = measurements()
    result = ds.split(save(frame, "csv"), strategy, out="out", **options)
    assert crossing(result, originals) == 0 and "duplicates" not in warned(result)
    assert "copies" in ds.verify("out", "data.csv")
    plain = ds.split("data.csv", strategy, group_duplicates=False, **options)
    assert crossing(plain, originals) > 0
    if strategy not in ("bootstrap", "loo") and "within" not in options:
        assert sizes(result) == sizes(plain)


@cache
def split_measurements_in_memory(distinct_count):
    return parts(ds.split(measurements(distinct_count)[0], stratify="y"))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "feather"])
@pytest.mark.parametrize("ids", [None, "numbers", "shuffled", "uuids"])
@pytest.mark.parametrize("distinct", [300, 30_000])  # compared in full, and found by fingerprints
def test_every_format_and_leading_id_gives_one_split(suffix, ids, distinct, monkeypatch):
    monkeypatch.setenv("DSPLIT_BLOCK_BYTES", "100000")
    frame, originals = measurements(distinct)
    rng = np.random.default_rng(1)
    if ids:
        uuids = [str(UUID(bytes=rng.bytes(16))) for _ in frame.index] if ids == "uuids" else None
        frame.insert(0, "key", uuids or (frame.index if ids == "numbers" else 7 * rng.permutation(len(frame))))
    if suffix == "feather":
        frame.to_feather("data.feather", chunksize=7000)
    result = ds.split("data.feather" if suffix == "feather" else save(frame, suffix), stratify="y")
    counts = np.bincount(originals)
    assert result.manifest["copies"] == {"rows": counts[counts > 1].sum(), "sets": (counts > 1).sum(), "separated": 0}
    assert crossing(result, originals) == 0
    assert parts(result) == split_measurements_in_memory(distinct)


@pytest.mark.parametrize("distinct", [300, 30_000])
def test_copies_that_another_tool_spelled(distinct):
    frame, _ = measurements(distinct, 0)
    frame["d"] = frame.d.round()
    again = frame.head(40).to_csv(header=False, index=False, quoting=csv.QUOTE_ALL, float_format="%.5f")
    data = write(frame.to_csv(index=False).replace(".0,", ",") + again.replace("\n", "\r\n"))
    result = ds.split(data, out="out")
    assert result.manifest["copies"]["sets"] == 40
    assert not ds.audit("out/train.csv", "out/test.csv").leak


@cache
def hard_tables():
    """Tables in which the last rows are copies, and each row's original."""
    rng, twice = np.random.default_rng(0), np.r_[:1500, :150]
    measured = measurements(1500, 0)[0].iloc[twice].reset_index(drop=True)
    words = ["".join(rng.choice(list("abcdefgh"), 5)) for _ in range(2000)]
    texts, oversampled = np.array([" ".join(rng.choice(words, 6)) for _ in range(600)]), np.r_[:400, np.arange(400) % 7]
    letters = list("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")
    return {
        "sparse bits": (pd.DataFrame(rng.random((1500, 600))[twice] < 0.04, dtype=np.int8).add_prefix("bit"), twice),
        "an index, then an id": (
            pd.concat([pd.DataFrame({"": range(1650), "key": range(1650)}), measured], axis=1),
            twice,
        ),
        "binary ids": (pd.DataFrame({"key": [rng.bytes(16) for _ in twice], **measured}), twice),
        "codes of letters": (
            pd.DataFrame({"video": ["".join(rng.choice(letters, 11)) for _ in twice], **measured}),
            twice,
        ),
        "ids with a slash": (pd.DataFrame({"id": [f"train/{n}" for n in range(1650)], **measured}), twice),
        "five of each text": (pd.DataFrame({"text": np.tile(texts, 5)}), np.tile(np.arange(600), 5)),
        "an oversampled class": (measured.iloc[oversampled], oversampled),
    }


@pytest.mark.parametrize("name", hard_tables())
def test_copies_that_are_hard_to_see(name):
    frame, originals = hard_tables()[name]
    assert crossing(ds.split(save(frame, "parquet"), out="out"), originals) == 0
    assert "copies" in ds.verify("out") and not ds.audit("out/train.parquet", "out/test.parquet").leak


def test_long_texts_that_differ_only_where_the_fingerprint_does_not_look():
    texts = [f"{'start ' * 20}{n:05}{' end' * 90}" for n in range(2000)]
    assert ds.split(table(text=texts)).manifest["copies"]["rows"] == 0
    assert ds.split(table(text=[*texts, texts[7]])).manifest["copies"]["rows"] == 2


def test_nested_values_in_any_spelling():
    rows = [{"m": [{"role": "user", "text": f"café question {n} of many"}]} for n in range(100)]
    respelled = [{"m": [dict(reversed(row["m"][0].items()))]} for row in rows[:30]]
    first, second = (
        "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows),
        "\n".join(map(json.dumps, respelled)),
    )
    originals = np.r_[:100, :30]
    for options in ({}, {"duplicates_by": "m", "group_duplicates": False}):
        assert crossing(ds.split(write(first + second, "data.jsonl"), **options), originals) == 0
        found = ds.audit(write(first, "a.jsonl"), write(second, "b.jsonl"), duplicates_by=options.get("duplicates_by"))
        assert [(finding.leak, finding.count) for finding in found.findings] == [(True, 30)]


def test_duplicates_by_follows_case():
    texts = [f"{word} {n}" for word in ("Hi", "hi") for n in range(40)]
    originals = np.tile(np.arange(40), 2)
    options = {"duplicates_by": "t", "group_duplicates": False}
    assert crossing(ds.split(table(t=texts), case="fold", out="out", **options), originals) == 0
    assert ds.verify("out", "data.csv") and crossing(ds.split("data.csv", **options), originals) > 0


def test_group_duplicates_reads_through_quotes():
    write("x,y\n" + "".join(f'{n},a\n{n},"a"\n' for n in range(12)))
    result = ds.split("data.csv", group_duplicates=True, out="out")
    assert crossing(result, np.arange(24) // 2) == 0 and not ds.audit("out/train.csv", "out/test.csv").leak


@cache
def honest_tables():
    rng, rows = np.random.default_rng(0), 3000
    breeds = np.array([f"a rather long name for the breed of dog with number {n}" for n in range(120)])
    breed, mood = rng.integers(0, 120, rows), rng.normal(size=rows)
    measured = measurements(rows, 0)[0]
    measured.iloc[::3] = measured.iloc[0]
    return {
        "passengers": {"age": rng.integers(1, 80, rows), "sex": rng.choice(["m", "f"], rows), "class": breed % 3},
        "a long class name": {"id": range(rows), "breed": breeds[breed]},
        "many very long class names": {"id": range(rows), "breed": [f"{'name ' * 50}{n % 200}" for n in range(rows)]},
        "a class and its code": {"code": breed, "breed": breeds[breed]},
        "a survey": {f"q{n}": (3 + 1.2 * mood + 0.6 * rng.normal(size=rows)).round().clip(1, 5) for n in range(10)},
        "lists of tags": {
            "tags": [" ".join(f"label_{n}" for n in np.flatnonzero(rng.random(12) < 0.2)) for _ in range(300)],
            "y": 0,
        },
        "one common row": measured,
        "leading paths": {"path": [f"img/{n}.jpg" for n in range(360)], **measurements()[0]},
        "leading text": {"text": [f"review number {n}" for n in range(360)], **measurements()[0]},
        "many coarse rows": {"id": range(200_000), "y": rng.integers(0, 5, 200_000)},
    }


@pytest.mark.parametrize("name", honest_tables())
def test_honest_repeats_keep_scikit_learns_rows(name):
    frame = pd.DataFrame(honest_tables()[name])
    result = ds.split(save(frame, "csv"), out="out", strict=True)
    assert parts(result)["test"] == sklearn_rows(len(frame)) and result.manifest["copies"]["rows"] == 0
    assert not ds.audit("out/train.csv", "out/test.csv").leak and "copies" in ds.verify("out")


def test_iris_keeps_its_rows_unless_asked():
    assert parts(ds.split(IRIS))["test"] == sklearn_rows(150)
    assert ds.split(IRIS, group_duplicates=True).manifest["copies"] == {"rows": 2, "sets": 1, "separated": 0}


@pytest.mark.parametrize("rows", [300, 100_000])
def test_a_coarse_row_that_repeats_with_its_id_is_a_copy(rows):
    originals = np.r_[:rows, :30]
    result = ds.split(save(pd.DataFrame({"id": originals, "y": originals % 3}), "csv"))
    assert result.manifest["copies"]["sets"] == 30 and crossing(result, originals) == 0


def test_id_columns_and_companions_do_not_tell_rows_apart():
    frame, originals = measurements()
    labels = table("y.csv", rows=len(frame))
    assert crossing(ds.split(save(frame, "csv"), with_=labels), originals) == 0
    data = save(frame.assign(key=[f"row {n}" for n in frame.index]), "csv")
    assert crossing(ds.split(data, id="key"), originals) == 0 < crossing(ds.split(data), originals)


@given(st.integers(0, 400), st.integers(0, 99), st.sampled_from(["holdout", "kfold"]))
def test_class_counts_stay_as_they_would_be_without_copies(copies, seed, strategy):
    frame, originals = measurements(150, copies, seed)
    counts = []
    for keep in (None, False):
        result = ds.split(frame, strategy, stratify="y", seed=seed, group_duplicates=keep)
        counts.append(
            [frame.y[rows].value_counts().reindex(list("pqr"), fill_value=0) for rows in parts(result).values()]
        )
        assert keep is False or crossing(result, originals) == 0
    assert np.abs(np.subtract(*counts)).max() <= (1 if copies < 100 else np.bincount(originals).max())


def test_copies_are_held_out_as_often_as_other_rows():
    frame, originals = measurements()
    is_copy = np.bincount(originals)[originals] > 1
    shares = [is_copy[ds.split(frame, seed=seed).indices("test")].mean() for seed in range(40)]
    assert abs(np.mean(shares) - is_copy.mean()) < 0.03


def test_too_few_distinct_rows():
    data = table(text=["a sentence that is long enough to be a text", "another sentence that is just as long"] * 2)
    refused("2 distinct rows cannot fill 3 folds", data, "kfold", folds=3)


@pytest.mark.parametrize("options", [{"hash": "n"}, {"time": "n"}, {"no_shuffle": True}])
def test_the_users_own_rule_stands_and_is_counted(options):
    frame, originals = measurements()
    data = save(frame.rename_axis("n").reset_index(), "csv")
    result = ds.split(data, out="out", **options)
    train, test = parts(result).values()
    assert parts(result) == parts(ds.split(data, group_duplicates=False, **options))
    separated = np.isin(originals[test], originals[train]).sum()
    assert f"copy of {separated} held-out rows" in warned(result)["duplicates"] and ds.verify("out")


def test_a_new_copy_joins_its_known_row_and_known_rows_stay():
    frame, originals = measurements(300, 200)
    frame = frame.rename_axis("n").reset_index()
    first = ds.split(save(frame.head(250), "csv"), id="n", group_duplicates=False, out="out")
    result = ds.split(save(frame, "csv"), id="n", extend="out", out="out")
    assert {name: [n for n in rows if n < 250] for name, rows in parts(result).items()} == parts(first)
    assert crossing(result, originals) == crossing(first, originals) > 0 and "duplicates" in warned(result)
    assert abs(sizes(result)[1] - 125) <= 1 and ds.verify("out")


def test_audit_and_verify_find_copies_behind_row_numbers():
    frame, originals = measurements()
    data = save(frame.rename_axis("id").reset_index(), "csv")
    assert "copies together" in dsplit(f"holdout {data} -o safe --strict").stderr
    dsplit("audit safe/train.csv safe/test.csv")
    dsplit(f"holdout {data} -o out --no-group-duplicates")
    train, test = parts(ds.load("out")).values()
    leaked = np.isin(originals[test], originals[train]).sum()
    assert f"shares {leaked} rows".encode() in dsplit("audit out/train.csv out/test.csv", 1).stdout
    claimed = {**manifest(), "parameters": manifest("safe")["parameters"], "copies": manifest("safe")["copies"]}
    Path("out/manifest.json").write_text(json.dumps(claimed))
    assert f"copy of {leaked} held-out rows" in dsplit("verify out", 1).stderr


def test_audit_notes_chance_and_does_not_guess_in_tiny_files():
    ds.split(save(pd.DataFrame(honest_tables()["passengers"]), "csv"), out="out")
    assert [(f.kind, f.leak) for f in ds.audit("out/train.csv", "out/test.csv").findings] == [("repeats", False)]
    assert ds.audit(write("a,b\nx,1\ny,2\n", "a.csv"), write("a,b\nx,1\nz,3\n", "b.csv")).leak
    assert not ds.audit(write("k,v\nABCD-12-100,1\n", "a.csv"), write("k,v\nABCD-12-1000,1\n", "b.csv")).findings


@needs_public_data
@pytest.mark.parametrize(
    ("name", "has_copies"),
    [
        *((name, True) for name in ("winequality-red.csv", "banknote_authentication.csv", "sms.tsv")),
        *((f"{name}.csv", False) for name in ("haberman", "mammography", "iris", "Affairs", "Chile", "faithful")),
    ],
)
def test_public_tables(name, has_copies):
    path = PUBLIC / "leaks" / name
    header = path.read_bytes().startswith(b"rownames")
    options = {"header": header, "quotes": name != "sms.tsv"}
    result, lines = ds.split(path, out="out", **options), path.read_bytes().splitlines()[header:]
    if has_copies:
        assert crossing(result, np.unique(lines, return_inverse=True)[1]) == 0
        assert sizes(result)[1] == len(sklearn_rows(len(lines)))
    else:
        assert parts(result)["test"] == sklearn_rows(len(lines))
    assert not ds.audit(*(f"out/{part}{path.suffix}" for part in ("train", "test")), **options).leak


@pytest.mark.parametrize("columns", [["code", "y"], ["y", "a", "b"]])
def test_a_table_where_most_rows_repeat_by_chance_costs_little_memory(columns):
    rows, rng = 1_000_000, np.random.default_rng(0)
    widths = {"code": 1000, "y": 5, "a": 100, "b": 100}
    name = save(pd.DataFrame({column: rng.integers(0, widths[column], rows) for column in columns}), "parquet")
    ds.split(IRIS)  # so that imports are not counted
    tracemalloc.start()
    result = ds.split(name, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.manifest["copies"]["rows"] == 0 and peak < 100 * rows


def test_a_large_table_where_most_rows_are_copies():
    frame, originals = measurements(distinct=4000, copies=12_000)
    result = ds.split(save(frame, "csv"))
    assert not set(originals[result.indices("train")]) & set(originals[result.indices("test")])


def _vectors(rng, kind):
    """Lists of three numbers. Some are missing, in whole or in part."""
    rows = [[int(a), None if a % 5 == 0 else int(b), int(c)] for a, b, c in rng.integers(-(10**6), 10**6, (20_000, 3))]
    return pa.array([None if number % 999 == 1 else row for number, row in enumerate(rows)], kind)


@pytest.mark.parametrize("kind", [pa.list_(pa.int32()), pa.large_list(pa.float64()), pa.list_(pa.float32(), 3)])
def test_copies_of_vectors_in_other_row_groups(kind):
    rng, originals = np.random.default_rng(0), np.r_[:20_000, 2:500:10]
    data = pa.table({"vector": _vectors(rng, kind), "y": np.arange(20_000) % 2}).take(originals)
    pq.write_table(data, "data.parquet", row_group_size=9000, compression="none")
    assert crossing(ds.split("data.parquet"), originals) == 0


def test_copies_in_shards_that_store_a_column_in_other_ways():
    rng, originals = np.random.default_rng(0), np.r_[:30_000, :300]
    words = np.array([None, *(f"word {n}" for n in range(300))], object)
    data = pa.table({f"c{n}": words[rng.integers(0, 301, 30_000)] for n in range(7)} | {"n": [None, -1, 7] * 10_000})
    Path("data").mkdir()
    pq.write_table(data, "data/0.parquet", compression="none")
    pq.write_table(data[:300], "data/1.parquet", use_dictionary=False)
    result = ds.split("data")
    assert result.manifest["copies"]["sets"] == 300 and crossing(result, originals) == 0


def test_a_wide_table_with_blank_ends_is_fingerprinted_in_its_middle():
    pixels, compared = np.zeros((3000, 400), np.uint8), []
    pixels[:, 100:300] = np.random.default_rng(0).integers(0, 256, (3000, 200))
    data = write(pd.DataFrame(pixels[np.r_[:3000, :20]]).add_prefix("pixel").to_csv(index=False))
    outcome = run_split(data, make_request("holdout", {}), lambda stage, _, rows: compared.append((stage, rows)))
    assert outcome.split.manifest.copies.sets == 20
    assert max(rows for stage, rows in compared if stage == "Comparing rows") < 1000


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_nested_values_in_any_spelling_are_found_by_fingerprints(suffix):
    rng, letters = np.random.default_rng(0), list("ghijklmnop qé\n/")
    chats = [[{"role": "user", "text": "".join(rng.choice(letters, 200))}] for _ in range(3000)]
    texts = [json.dumps(chat, ensure_ascii=False) for chat in chats]
    texts += [json.dumps([dict(reversed(chat[0].items()))], separators=",:") for chat in chats[:30]]
    texts += [text.replace("g", "\\u0067").replace("o", "\\u006F").replace("/", "\\/") for text in texts[30:60]]
    if suffix == "jsonl":
        data = write("".join(f'{{"chat": {text}}}\n' for text in texts), "data.jsonl")
    else:
        data = save(pd.DataFrame({"chat": texts}), suffix)
    assert Path(data).stat().st_size > 1 << 18
    result = ds.split(data)
    assert result.manifest["copies"]["sets"] == 60 and crossing(result, np.r_[:3000, :60]) == 0


@pytest.mark.parametrize("other", ["parquet", "jsonl"])
@pytest.mark.parametrize("options", [{}, {"near_duplicates": "vector"}])
def test_audit_finds_copied_vectors(other, options):
    vectors = np.random.default_rng(0).normal(size=(3000, 40)).round(4)
    frame = pd.DataFrame({"vector": list(vectors), "y": np.arange(3000) % 2})
    frame[:2000].to_parquet("train.parquet")
    found = ds.audit("train.parquet", save(frame[1975:], other), **options)
    assert [finding.count for finding in found.findings if finding.kind == "rows"] == [25]


def test_audit_keeps_only_digests_of_long_values():
    rng = np.random.default_rng(0)
    images = [rng.bytes(2000) for _ in range(500)]
    for name, some in (("train", images[:400]), ("test", images[390:])):
        pq.write_table(pa.table({"image": some}), f"{name}.parquet")
    kept, scan = [], Table.scan

    def watched(table, *arguments):
        scan(table, *arguments)
        kept.extend(chunk.values.nbytes for chunk in table.chunks("image"))
        kept.extend(piece.nbytes for each in table.scans for piece in each.fingerprints)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Table, "scan", watched)
        assert [finding.count for finding in ds.audit("train.parquet", "test.parquet").findings] == [10]
    assert sum(kept) == 8 * 510
