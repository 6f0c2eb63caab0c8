"""Held-out parts that are pinned without a size: they hold exactly the matching rows, and relatives are unused."""

import json
import random
from pathlib import Path

import pytest
from helpers import dsplit, manifest, parts, read_csv, refused, table, write

import dataset_split as ds

SITES = "id,site,patient\n0,A,p1\n1,A,p2\n2,B,p2\n3,B,p3\n4,C,p4\n5,C,p5\n"
SITE_OPTIONS = {"pin": "test:site=A", "group": "patient", "id": "id"}

# Each case is a strategy, its options, and the part that is pinned without a size.
STRATEGY_CASES = [
    ("holdout", {}, "test"),
    ("holdout", {"train": 0.3, "emit": "column"}, "test"),
    ("holdout", {"part": "external", "test": 0.2}, "external"),
    ("three-way", {"valid": 0.2}, "test"),
    ("three-way", {"test": 0.2, "refit": True}, "valid"),
    ("kfold", {"folds": 2, "link": "symbolic"}, "test"),
    ("kfold", {"folds": 2, "inner": 2, "emit": "indices"}, "test"),
    ("shuffle-split", {"repeats": 2, "emit": "column"}, "test"),
    ("bootstrap", {"emit": "indices"}, "test"),
    ("loo", {"emit": "column"}, "test"),
    ("lpo", {"p": 1, "emit": "indices"}, "test"),
]
# Each case is the options that declare relations, and the columns in which equal values relate two rows.
RELATION_CASES = [
    ({"group": "patient"}, ["patient"]),
    ({"id": "patient"}, ["patient"]),
    ({"coords": "x,y", "block": 10}, ["x"]),
    ({"near_duplicates": "text"}, ["text"]),
    ({"group": "patient", "near_duplicates": "text"}, ["patient", "text"]),
]


def generate_rows(seed, row_count=36):
    """Return rows in which `patient`, `x` and `text` each repeat, independently. Row 1 is a relative of row 0."""
    rng = random.Random(seed)
    texts = [" ".join(f"{rng.getrandbits(32):x}" for _ in range(12)) for _ in range(3 * row_count)]
    rows = [
        {
            "site": rng.choices("ABC", [1, 6, 6])[0],
            "patient": f"p{rng.randrange(row_count)}",
            "x": 100 * rng.randrange(row_count),
            "y": 0,
            "text": rng.choice(texts),
        }
        for _ in range(row_count)
    ]
    rows[0]["site"] = "A"
    rows[1] = rows[0] | {"site": "B"}
    return rows


def write_rows(rows, name="data.csv"):
    return table(name, **{column: [row[column] for row in rows] for column in rows[0]})


def find_relatives(rows, indices, columns):
    """Return the indices of the other rows that equal values in `columns` connect to `indices`, by graph search."""
    visited = set(indices)
    pending = list(indices)
    while pending:
        current = rows[pending.pop()]
        for index, row in enumerate(rows):
            if index not in visited and any(row[column] == current[column] for column in columns):
                visited.add(index)
                pending.append(index)
    return visited - set(indices)


def get_unused_indices(result):
    return set(range(result.manifest["rows"])).difference(*parts(result).values())


def write_manifest(content):
    write(json.dumps(content), "out/manifest.json")


@pytest.mark.parametrize("seed", range(len(STRATEGY_CASES)))
def test_pin_holds_out_matching_rows_and_leaves_relatives_unused(seed):
    strategy, options, part_name = STRATEGY_CASES[seed % len(STRATEGY_CASES)]
    relation_options, columns = RELATION_CASES[seed % len(RELATION_CASES)]
    rows = generate_rows(seed)
    pinned = [index for index, row in enumerate(rows) if row["site"] == "A"]
    relatives = find_relatives(rows, pinned, columns)

    result = ds.split(write_rows(rows), strategy, pin=f"{part_name}:site=A", out="out", **options, **relation_options)

    assert parts(result)[part_name] == pinned
    assert get_unused_indices(result) >= relatives
    if "train" not in options:
        assert get_unused_indices(result) == relatives
    assert manifest()["splits"][0]["unused"] == len(get_unused_indices(result))
    assert manifest()["pin_counts"]["unused_relatives"] == len(relatives)
    assert "pins" in ds.verify("out", "data.csv")
    assert "disjoint rows" in ds.verify("out")


@pytest.mark.parametrize("seed", range(2))
def test_extend_assigns_pinned_rows_and_relatives_as_a_new_split_does(seed):
    rows = generate_rows(seed)
    options = {"pin": "test:site=A", "group": "patient", "id": "n", "valid": 0.2}
    earlier = ds.split(write_rows(rows), "three-way", out="earlier", **options)
    rows += [rows[0] | {"site": site, "text": f"new {site}"} for site in "AB"]
    rows += [rows[0] | {"site": site, "patient": "new", "text": f"first {site}"} for site in "BA"]
    pinned = [index for index, row in enumerate(rows) if row["site"] == "A"]

    result = ds.split(write_rows(rows), "three-way", extend="earlier", out="out", **options)

    assert parts(result) == parts(earlier) | {"test": pinned}
    assert manifest()["pin_counts"]["unused_relatives"] == len(find_relatives(rows, pinned, ["patient"]))
    assert "pins" in ds.verify("out", "data.csv")


def test_executable_reports_unused_relatives():
    write(SITES)
    completed = dsplit("holdout data.csv --pin test:site=A --group patient -o out")
    assert "Left 1 row unused: relatives" in completed.stdout.decode() + completed.stderr
    assert [row[0] for row in read_csv("out/test.csv")[1:]] == ["0", "1"]
    assert [row[0] for row in read_csv("out/train.csv")[1:]] == ["3", "4", "5"]
    assert {name: part["groups"] for name, part in manifest()["splits"][0]["parts"].items()} == {"train": 3, "test": 2}


def test_pin_leaves_duplicate_with_another_id_unused():
    texts = [" ".join(f"word{index * 12 + offset}" for offset in range(12)) for index in range(20)]
    result = ds.split(table(text=[*texts, texts[3]]), pin="test:n=3", id="n")
    assert parts(result)["test"] == [3]
    assert get_unused_indices(result) == {20}


def test_pins_to_two_parts_leave_the_relatives_of_both_unused():
    data = table(site="ABCBCC", patient=[1, 1, 2, 2, 3, 4])
    result = ds.split(data, "three-way", pin=["test:site=A", "valid:n=2"], group="patient")
    assert parts(result) == {"train": [4, 5], "valid": [2], "test": [0]}


def test_buffer_drops_neighbors_in_addition_to_relatives():
    data = table(x=[0, 1, 50, 51, 90], y=[0] * 5, patient=[1, 2, 1, 3, 4])
    result = ds.split(data, pin="test:n=0", group="patient", coords="x,y", buffer=5)
    assert parts(result) == {"train": [3, 4], "test": [0]}
    assert result.manifest["pin_counts"]["unused_relatives"] == 1


def test_pin_rejects_relatives_in_two_parts_through_an_unpinned_row():
    data = table(a=[1, 1, 2, 3, 4, 5], b=list("pqqrst"))
    refused("stay together", data, "three-way", pin=["test:n=0", "valid:n=2"], group=["a", "b"])


def test_pin_rejects_data_with_only_pinned_rows_and_relatives():
    refused("No row remains for train", table(site="ABAB", patient=[1, 1, 2, 2]), pin="test:site=A", group="patient")


def test_verify_rejects_unpinned_row_in_test():
    ds.split(write(SITES), out="out", **SITE_OPTIONS)
    write_manifest(manifest() | {"parameters": manifest()["parameters"] | {"pin": ["test:id=0"]}})
    with pytest.raises(ds.DataError, match="has 1 row that --pin does not send to it"):
        ds.verify("out")


def test_verify_rejects_indirect_relative_in_train():
    text = " ".join(f"word{index}" for index in range(12))
    data = table(patient=[1, 1, 2, 3], text=["first", text, text, "last"])
    ds.split(data, pin=["test:n=0"], group="patient", out="out")
    write_manifest(manifest() | {"parameters": manifest()["parameters"] | {"near_duplicates": "text"}})
    with pytest.raises(ds.DataError, match="has 1 relative in train"):
        ds.verify("out", data)


def test_extend_leaves_new_relative_of_a_removed_pinned_row_unused():
    ds.split(write(SITES), out="earlier", **SITE_OPTIONS)
    result = ds.split(write(SITES.replace("0,A,p1", "6,B,p1")), extend="earlier", **SITE_OPTIONS)
    assert parts(result) == {"train": [3, 4, 5], "test": [1]}


def test_extend_separates_rows_with_one_id_by_the_pin():
    options = {"pin": "test:site=A", "id": "patient"}
    ds.split(write(SITES), out="earlier", **options)
    result = ds.split(write(SITES + "6,B,p1\n7,A,p2\n"), extend="earlier", **options)
    assert parts(result) == {"train": [3, 4, 5], "test": [0, 1, 7]}


@pytest.mark.parametrize(
    ("content", "message"),
    [(SITES + "6,A,p3\n", "belongs to another part"), (SITES.replace("2,B", "2,A"), "would move")],
)
def test_extend_rejects_pin_that_conflicts_with_a_known_row(content, message):
    ds.split(write(SITES), out="earlier", **SITE_OPTIONS)
    refused(message, write(content), extend="earlier", **SITE_OPTIONS)


@pytest.mark.parametrize(
    ("options", "expected_test"), [({"id": "id"}, [0, 1]), ({"on": "id"}, [0, 1]), ({"on": "patient"}, [0, 1, 2])]
)
def test_apply_keeps_relatives_out_of_train(options, expected_test):
    ds.split(write(SITES), out="stored", **SITE_OPTIONS)
    Path("other.csv").write_text(SITES.replace("site", "region"))
    result = ds.apply("stored", "other.csv", out="out", **options)
    assert parts(result) == {"train": [3, 4, 5], "test": expected_test}
    assert "hashes" in ds.verify("out")
