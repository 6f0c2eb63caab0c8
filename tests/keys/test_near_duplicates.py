"""--near-duplicates, against comparing every pair."""

import json
import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import PUBLIC, dsplit, needs_public_data, parts, refused, snapshot, table, warned, write
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

import dataset_split as ds
from dataset_split.formats.base import Chunk
from dataset_split.keys.column import Column
from dataset_split.keys.similar import vectors
from dataset_split.keys.similar.rows import similar_rows
from dataset_split.util import arrow

SCRIPTS = {
    "latin": ("abcdefghijklmnopqrstuvwxyz", " "),
    "cyrillic": ("".join(map(chr, range(0x430, 0x450))), ", "),
    "chinese": ("".join(map(chr, range(0x4E00, 0x4F00))), ""),
    "gothic": ("".join(map(chr, range(0x10330, 0x10340))), " "),
}


def all_pairs(texts):
    numbers, cells = {}, set()
    for row, text in enumerate(texts):
        words = re.sub(r"[\W_]+", " ", text.casefold()).strip() or text
        cells |= {(row, numbers.setdefault(words[n : n + 5], len(numbers))) for n in range(max(1, len(words) - 4))}
    marks = csr_array((np.ones(len(cells)), tuple(np.array(list(cells)).T)))
    both = (marks @ marks.T).toarray()
    return both / (both.diagonal()[:, None] + both.diagonal() - both)


def sets_of(texts, threshold=None, threads=2):
    return similar_rows(Column("t", [Chunk.of(arrow.texts(texts))], (), threads), threshold).codes(len(texts))


def check(texts, thresholds):
    similarity = all_pairs(texts)
    for threshold in thresholds:
        sets, wanted = sets_of(texts, threshold), similarity >= threshold
        joined, chains = sets[:, None] == sets, connected_components(wanted)[1]
        assert np.triu(wanted, 1).sum() > 20 and joined[np.triu(wanted, 1)].mean() >= 0.99
        assert (chains[:, None] == chains)[joined].all()


def edited_texts(script="latin", count=600, seed=0):
    letters, gap = SCRIPTS[script]
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice(list(letters), size)) for size in rng.integers(2, 8, 2000)]
    texts = [rng.integers(0, len(words), rng.integers(3, 90)) for _ in range(count // 2)]
    texts += [np.where(rng.random(len(t)) < rng.random() ** 2 / 4, rng.integers(0, 2000, len(t)), t) for t in texts]
    return [gap.join(words[n] for n in text) for text in texts]


@pytest.mark.parametrize("script", SCRIPTS)
def test_similar_pairs_are_joined_and_no_others(script):
    check(edited_texts(script), (0.5, 0.65, 0.8, 0.95))


def test_similar_pairs_among_many_that_nearly_are():
    rng = np.random.default_rng(0)
    template = "Dear {}, your parcel could not be delivered today. Bring the code {} to our depot within {} days."
    check([template.format(*rng.integers([10**3, 10**4, 10**3])) for _ in range(1200)], (0.7, 0.74))


@needs_public_data
def test_the_sms_collection():
    lines = (PUBLIC / "leaks/sms.tsv").read_text().splitlines()[:2500]
    check([line.split("\t")[1].strip() for line in lines], (0.5, 0.8))


def test_no_row_order_or_thread_count_changes_the_sets():
    texts, order = edited_texts(), np.random.default_rng(1).permutation(600)
    sets, shuffled = sets_of(texts, 0.7, 1)[order], sets_of([texts[n] for n in order], 0.7, 4)
    assert ((sets[:, None] == sets) == (shuffled[:, None] == shuffled)).all() and len(set(sets)) < 500


def test_case_punctuation_and_texts_without_words():
    texts = ["Große STRASSE, Nr. 5!", "grosse straße nr 5", "", "", ":)", "???", ":)", "ok", "OK.", "no", "किला", "कुल"]
    assert sets_of(texts).tolist() == [0, 0, 2, 3, 4, 5, 4, 7, 7, 9, 10, 11]


def separated(result, sets):
    return any(
        set(sets[result.indices(one)]) & set(sets[result.indices(other)])
        for one, other in combinations(result.parts, 2)
        if one.rpartition("/")[0] == other.rpartition("/")[0]
    )


@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        ("holdout", {"stratify": "y"}),
        ("three-way", {"group": "g"}),
        ("kfold", {"test": 0.2, "inner": 2}),
        ("holdout", {"time": "n"}),
        ("kfold", {"no_shuffle": True}),
        ("bootstrap", {}),
    ],
)
def test_every_strategy_keeps_them_together(strategy, options):
    texts = edited_texts(count=200)
    data = table(text=texts, y=[n % 3 for n in range(200)], g=[n // 2 for n in range(200)])
    sets = connected_components(all_pairs(texts) >= 0.8)[1]
    assert separated(ds.split(data, strategy, **options), sets)
    assert not separated(ds.split(data, strategy, near_duplicates="text", out="out", **options), sets)
    assert "near-duplicates" in ds.verify("out")
    ds.split(data, strategy, near_duplicates="text", out="again", threads=1, **options)
    assert snapshot("again") == snapshot()


@pytest.mark.parametrize("options", [{}, {"train": 0.5}])
def test_verify_finds_separated_near_duplicates(options):
    ds.split(table(text=edited_texts()), near_duplicates="text", similarity=1, out="out", **options)
    path = Path("out/manifest.json")
    path.write_text(path.read_text().replace('"similarity": 1.0', '"similarity": 0.8'))
    assert "near-duplicate of" in dsplit("verify out", 1).stderr


def test_a_new_near_duplicate_joins_its_known_row():
    texts = edited_texts(count=200)[:100]
    before = parts(ds.split(table(text=texts), near_duplicates="text", id="n", out="out"))
    after = ds.split(table(text=texts + [t.upper() + "!" for t in texts]), near_duplicates="text", id="n", extend="out")
    assert parts(after) == {name: rows + [row + 100 for row in rows] for name, rows in before.items()}
    assert "duplicates" not in warned(after)


def test_nested_values_count_as_their_text():
    texts = edited_texts("cyrillic", 80)[:40]
    chats = [[{"content": f"{text}\n{text[::-1]}"}] for text in texts]
    write("".join(json.dumps({"m": c}, ensure_ascii=a) + "\n" for a in (True, False) for c in chats), "chats.jsonl")
    test = ds.split("chats.jsonl", near_duplicates="m", group_duplicates=False).indices("test")
    assert (test[:10] + 40 == test[10:]).all()


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "csv"])
def test_vectors(kind, monkeypatch):
    monkeypatch.setattr(vectors, "_TILE", 64)
    rng = np.random.default_rng(0)
    points = np.tile(rng.normal(size=(100, 16)), (3, 1)) * rng.uniform(1, 5, (300, 1)) + rng.normal(size=(300, 16)) / 2
    frame = pd.DataFrame({"v": [*points.tolist(), None, [0.0] * 16], "n": range(302)})
    frame.to_json("v.jsonl", orient="records", lines=True) if kind == "jsonl" else getattr(frame, f"to_{kind}")(
        f"v.{kind}"
    )
    unit = points / np.linalg.norm(points, axis=1, keepdims=True)
    count, sets = connected_components(unit @ unit.T >= 0.95)
    result = ds.split(f"v.{kind}", "loo", near_duplicates="v")
    assert 100 < count < 250 and result.get_n_splits() == count + 2
    assert not separated(ds.split(f"v.{kind}", near_duplicates="v"), np.append(sets, [-1, -2]))


def test_what_is_refused(monkeypatch):
    alike = table(t=[f"your order has been shipped and will arrive on Monday {n}" for n in range(50)])
    refused("join 50 of the 50 rows.*--similarity", alike, near_duplicates="t")
    refused("other than 2 numbers", table(v=["[1.5, 2]", "[1, 2, 3]", "[1, 3]"]), near_duplicates="v")
    refused("cannot be read as an image", pd.DataFrame({"b": [b"\xff", b"a"]}), near_duplicates="b")
    refused("holds bytes", pd.DataFrame({"b": [[b"\xff"], [b"a"]]}), near_duplicates="b")
    refused("from 0.3 to 1", alike, kind=ds.UsageError, near_duplicates="t", similarity=80)
    refused("without --near-duplicates", alike, kind=ds.UsageError, similarity=0.9)
    refused("does not combine", alike, kind=ds.UsageError, near_duplicates="t", hash="n")
    monkeypatch.setattr(vectors, "MAX_VECTORS", 2)
    refused("3 vectors; the limit is 2", table(v=["[1, 2]", "[2, 1]", "[1, 3]"]), near_duplicates="v")
