"""verify, fed splits that are broken on purpose."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import xxhash
from helpers import SALES, VISITS, dsplit, manifest, table, write

import dataset_split as ds


def advice(change=lambda found: None, digests=True):
    """Make the manifest agree with the files, as a careful forger would."""
    found = manifest()
    for part in (part for split in found["splits"] for part in split["parts"].values()):
        part["hash"] = f"xxh3_128:{xxhash.xxh3_128_hexdigest(Path('out', part['file']).read_bytes())}"
        if not digests:
            del part["digest"]
    change(found)
    write(json.dumps(found), "out/manifest.json")


def edit(change, *names):
    files = [Path("out", name).read_text().splitlines(keepends=True) for name in names]
    change(*files)
    for name, lines in zip(names, files, strict=True):
        write("".join(lines), f"out/{name}")


def swap(one, other):
    one[1], other[1] = other[1], one[1]


def broken(message, data=None):
    with pytest.raises(ds.DataError, match=message):
        ds.verify("out", data)


def test_a_changed_byte_and_a_deleted_file():
    ds.split(VISITS, "kfold", out="out")
    assert "intact" in dsplit("verify out").stderr
    edit(lambda lines: lines.__setitem__(3, "1" + lines[3][1:]), "fold_1/valid.csv")
    os.remove("out/fold_2/train.csv")
    assert dsplit("verify out", 1).stderr.splitlines() == [
        "Error: fold_1/valid.csv has changed: its hash is not the manifest's.",
        "Error: fold_2/train.csv is missing.",
    ]


def test_a_moved_row_with_the_hashes_mended():
    ds.split(table(rows=20), out="out")
    edit(lambda train, test: train.append(test.pop()), "train.csv", "test.csv")
    advice()
    broken("train.csv has 16 rows, but the manifest counts 15")

    def recount(found):
        train, test = found["splits"][0]["parts"].values()
        train["indices"] = sorted([*train["indices"], test["indices"].pop()])
        train["rows"], test["rows"] = 16, 4

    advice(recount)
    broken("train.csv does not hold the input rows")


def test_rows_that_change_places():
    ds.split(table(rows=20), out="out")
    edit(swap, "train.csv", "test.csv")
    advice()
    broken("test.csv does not hold the input rows")
    advice(digests=False)
    broken("train.csv: 1 rows differ from what the input has", "data.csv")


@pytest.mark.parametrize(
    ("data", "strategy", "keys", "message"),
    [
        (VISITS, "holdout", {"group": "patient"}, "train.csv and test.csv share the group 'p"),
        (SALES, "holdout", {"time": "date"}, "train.csv and test.csv break the time order"),
        (SALES, "holdout", {"time": "date", "within": "store"}, "break the time order"),
        (SALES, "kfold", {"time": "date", "time_end": "paid"}, "break the time order"),
        (VISITS, "holdout", {"hash": "id"}, "--hash key belongs elsewhere"),
        (VISITS, "holdout", {"id": "id"}, "ids other than"),
        (VISITS, "holdout", {"label": "patient"}, "test.csv: its class counts"),
        (VISITS, "kfold", {}, "differ from what another file has"),
    ],
)
def test_a_broken_promise_is_found_in_the_files(data, strategy, keys, message):
    ds.split(data, strategy, out="out", **keys)
    edit(swap, *(("train.csv", "test.csv") if strategy == "holdout" else ("fold_2/train.csv", "fold_2/valid.csv")))
    advice(digests=False)
    broken(message)


def part(found, name, split=0):
    return found["splits"][split]["parts"][name]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format_version=2), "format version 2.*Upgrade"),
        (lambda m: m.pop("splits"), "not a valid dsplit manifest"),
        (lambda m: m["parameters"].update(test="x"), "parameters"),
        (lambda m: part(m, "test").update(file="../data.csv"), "leaves the folder"),
        (lambda m: part(m, "test").update(file=os.path.abspath("data.csv")), "leaves the folder"),
        (lambda m: os.remove("out/test.csv") or os.symlink("../data.csv", "out/test.csv"), "leaves the folder"),
        (lambda m: part(m, "test")["indices"].append(part(m, "train")["indices"][0]), "not disjoint"),
        (lambda m: part(m, "test")["indices"].append(99), "out of range"),
        (lambda m: part(m, "valid", 1)["indices"].append(part(m, "test")["indices"][0]), "outside train"),
        (lambda m: m["splits"].pop(), "exactly once"),
        (lambda m: m["splits"][0].update(unused=1), "in no part"),
    ],
)
def test_a_manifest_that_cannot_be_trusted(change, message):
    ds.split(table(rows=20), "kfold", test=4, out="out")
    advice(change)
    broken(message)


def test_a_truncated_manifest_and_another_input():
    ds.split(table(rows=20), out="out")
    broken("not the input", table("other.csv", rows=21))
    write(Path("out/manifest.json").read_bytes()[:200], "out/manifest.json")
    broken("manifest.json is truncated")


def test_an_edited_split_column():
    ds.split(table(rows=8), emit="column", no_shuffle=True, out="out")
    content = write(Path("out/data.csv").read_text().replace("7,test", "7,train"), "out/data.csv")
    found = manifest()
    found["data"][0]["hash"] = f"xxh3_128:{xxhash.xxh3_128_hexdigest(Path(content).read_bytes())}"
    write(json.dumps(found), "out/manifest.json")
    broken("column 'split' differs")


@pytest.mark.parametrize("options", [{}, {"label": "1"}, {"emit": "column"}])
def test_a_part_of_only_empty_lines_verifies(options):
    data = write("a\nb\nc\nd\ne\nf\n\n\n")
    result = ds.split(data, header=False, no_shuffle=True, empty_rows="keep", out="out", **options)
    assert result.indices("test").tolist() == [6, 7] and ds.verify("out", data)


@pytest.mark.parametrize("options", [{}, {"header": False}])
def test_an_input_of_only_empty_lines_is_refused(options):
    with pytest.raises(ds.DataError, match=r"no rows|empty"):
        ds.split(write("\n\n\n"), **options)


def test_a_part_without_a_header_whose_first_rows_are_short_verifies():
    data = write("a,1\nb,2\nc,3\nd,4\ne\nf\ng\nh,8\ni\n")
    ds.split(data, header=False, no_shuffle=True, test=5, label="1", odd_rows="keep", out="out")
    assert ds.verify("out", data)


@pytest.mark.parametrize(
    ("strategy", "options", "files"),
    [
        ("three-way", {"refit": True}, ("train.csv", "test.csv")),
        ("kfold", {}, ("fold_0/train.csv", "fold_0/valid.csv")),
        ("sample", {"size": [10, 20]}, ("sample_0.csv", "sample_1.csv")),
    ],
)
def test_without_stored_digests_a_row_in_two_files_is_still_compared(strategy, options, files):
    ds.split(table(rows=100), strategy, out="out", **options)
    edit(lambda one, other: one.__setitem__(1, "1000\n"), *files)
    advice(digests=False)
    broken("rows differ from what another file has")


def test_stored_ids_are_held_to_the_input():
    ds.split(data := table(rows=20), id="n", out="out")
    stored = np.load("out/ids.npy")
    stored["id"][3] += 1
    np.save("out/ids.npy", stored)
    advice(
        lambda found: found.update(ids_hash=f"xxh3_128:{xxhash.xxh3_128_hexdigest(Path('out/ids.npy').read_bytes())}")
    )
    broken("ids other than those that were put in it")
    broken("ids other than those that were stored", data)


def test_groups_that_a_conversion_made_one_are_found_with_the_input_too():
    ds.split(
        data := table(g=[f"{n % 20}{'.0' * (n // 20 % 2)}" for n in range(200)]),
        group="g",
        case="keep",
        to="jsonl",
        out="out",
    )
    broken("share the group", data)
