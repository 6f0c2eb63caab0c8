"""Duplicates in tables stay together in any format, size, column order and spelling."""

import csv
import json
import unicodedata
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from duplicate_helpers import assert_duplicates_stay_together, count_leaked_rows, get_sklearn_test_rows, make_sentences
from helpers import dsplit, parts, sizes, table, write

import dataset_split as ds

FINGERPRINT_THRESHOLD_BYTES = 1 << 18

# For each kind of column: its values, and another spelling of a value.
COLUMN_GENERATORS = {
    "exponent": (
        lambda rng, count: map(str, rng.integers(1, 10**6, count) / 10**6),
        lambda text: f"{float(text):.18e}",
    ),
    "bare point": (
        lambda rng, count: (f"0.{n}" for n in rng.integers(10**5, 10**6, count)),
        lambda text: text[1:] + "0",
    ),
    "timestamp": (
        lambda rng, count: map(str, np.datetime64("2020-01-01") + rng.integers(0, 10**8, count).astype("m8[s]")),
        lambda text: text.replace("T", " ") + ".000",
    ),
    "accents": (
        lambda rng, count: (f'é "{text}" 한' for text in make_sentences(count, 2, rng.integers(99))),
        lambda text: unicodedata.normalize("NFD", f" {text}\u00a0"),
    ),
    "long text": (
        lambda rng, count: (f"{text} à" for text in make_sentences(count, 20, rng.integers(99))),
        lambda text: unicodedata.normalize("NFD", text) + " " * 70,
    ),
}
ID_LAYOUTS = [{}, {"n": 0}, {"id": -1}, {"reviewId": 1}, {"id": 0, "uuid": -1}, {"row_id": -1, "Unnamed: 0": 0}]


def write_frame(frame, format_name, name="data"):
    path = f"{name}.{format_name}"
    if format_name == "parquet":
        frame.to_parquet(path, compression=None)
    elif format_name == "jsonl":
        write("".join(json.dumps(record, sort_keys=True) + "\n" for record in frame.to_dict("records")), path)
    else:
        frame.to_csv(path, index=False, sep="\t" if format_name == "tsv" else ",")
    return path


def make_table_with_duplicates(seed, distinct_count):
    """Return a table whose duplicates have other ids, labels and spellings, and the original index of each row."""
    rng = np.random.default_rng(seed)
    original_indices = np.append(np.arange(distinct_count), rng.choice(distinct_count, 40, replace=False))
    columns = {}
    for kind in rng.choice(list(COLUMN_GENERATORS), 4, replace=False):
        generate, respell = COLUMN_GENERATORS[kind]
        values = list(generate(rng, distinct_count))
        columns[f"value {kind}"] = values + [respell(values[index]) for index in original_indices[distinct_count:]]
    columns["note"] = [""] * distinct_count + ["NA"] * 40
    frame = pd.DataFrame(columns | {"y": rng.choice(["a", "b"], len(original_indices))})
    order = rng.permutation(len(frame))
    return frame.iloc[order].reset_index(drop=True), original_indices[order]


@pytest.mark.parametrize("seed", range(24))
def test_planted_duplicates_never_cross(seed):
    format_name = ["csv", "jsonl", "parquet", "tsv"][seed % 4]
    is_large = seed // 4 % 2 == 1
    frame, original_indices = make_table_with_duplicates(seed, 4000 if is_large else 150)
    for name, position in ID_LAYOUTS[(seed + seed // 4) % len(ID_LAYOUTS)].items():
        ids = np.random.default_rng(seed).permutation(len(frame))
        ids = [str(UUID(int=int(number) * 7**40)) for number in ids] if name == "uuid" else ids
        frame.insert(len(frame.columns) if position < 0 else position, name, ids)
    data_path = write_frame(frame, format_name)
    with open(data_path, "rb") as stream:
        assert (len(stream.read()) > FINGERPRINT_THRESHOLD_BYTES) == is_large
    assert_duplicates_stay_together(data_path, original_indices, stratify="y")


@pytest.mark.parametrize("distinct_count", [150, 4000])
def test_result_does_not_depend_on_format_or_column_order(distinct_count):
    frame = make_table_with_duplicates(0, distinct_count)[0].assign(id=range(distinct_count + 40))
    expected_parts = parts(ds.split(frame, stratify="y"))
    for format_name in ("csv", "jsonl", "parquet"):
        assert parts(ds.split(write_frame(frame.iloc[:, ::-1], format_name), stratify="y")) == expected_parts


@pytest.mark.parametrize("distinct_count", [150, 4000])
@pytest.mark.parametrize("paths", [("X.csv", "y.csv"), ("y.csv", "X.csv")])
def test_each_aligned_table_is_searched_in_any_argument_order(distinct_count, paths):
    frame, original_indices = make_table_with_duplicates(1, distinct_count)
    write_frame(frame.drop(columns="y"), "csv", "X")
    write_frame(frame[["y"]], "csv", "y")
    result = ds.split(paths[0], with_=paths[1], out="out")
    assert count_leaked_rows(result, original_indices) == 0
    assert result.manifest["copies"]["sets"] == 40
    assert "copies" in ds.verify("out")


def test_key_arrays_are_not_searched():
    frame = pd.DataFrame({"x": np.random.default_rng(0).random(200)})
    result = ds.split(frame, label=np.repeat(make_sentences(50, 15), 4))
    assert parts(result)["test"] == get_sklearn_test_rows(200)


@pytest.mark.parametrize("test_format", ["csv", "jsonl", "parquet"])
def test_audit_compares_typed_and_text_files_by_value(test_format):
    rng = np.random.default_rng(0)
    times = np.datetime64("2020-01-01") + rng.integers(0, 10**8, 20_000).astype("m8[s]")
    frame = pd.DataFrame(
        {"time": times, "amount": rng.random(20_000).astype(np.float32), "count": rng.integers(99, size=20_000)}
    )
    frame[:15_000].to_parquet("train.parquet", compression=None)
    test_frame = frame[14_970:].astype(str).iloc[:, ::-1].rename(columns=str.upper)
    findings = ds.audit("train.parquet", write_frame(test_frame, test_format)).findings
    assert [finding.count for finding in findings if finding.leak] == [30]


@pytest.mark.parametrize("options", [{"na": "-999"}, {"encoding": "cp1252"}])
def test_large_table_is_compared_under_its_read_options(options):
    numbers = np.random.default_rng(0).integers(10**6, size=12_000)
    rows = [[f"café {number}", number % 997 / 7, "" if number % 3 else number] for number in numbers]
    missing_value = options.get("na", "NA")
    rows += [[f"{name}\u00a0", ratio, value or missing_value] for name, ratio, value in rows[:60]]
    with open("data.csv", "w", newline="", encoding=options.get("encoding", "utf-8")) as stream:
        csv.writer(stream).writerows([["name", "ratio", "value", "y"], *([*row, "a"] for row in rows)])
    assert_duplicates_stay_together("data.csv", np.append(numbers, numbers[:60]), stratify="y", **options)


@pytest.mark.parametrize(
    "texts",
    [
        make_sentences(30, 12),
        make_sentences(30, 6),
        [json.dumps({"body": [text]}) for text in make_sentences(30, 12)],
        ["".join(map(chr, codes)) for codes in np.random.default_rng(0).integers(0x4E00, 0x9000, (30, 24))],
    ],
    ids=["words", "short sentence", "nested", "chinese"],
)
def test_text_is_a_duplicate_however_often_it_repeats(texts):
    assert_duplicates_stay_together(table(text=texts * 25), list(range(30)) * 25)


def test_rare_long_text_in_a_large_coarse_table_is_a_duplicate():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"answer": rng.integers(5, size=150_000), "comment": ""})
    frame.loc[[100_001, 140_002], ["answer", "comment"]] = 1, make_sentences(1, 14)[0]
    assert ds.split(write_frame(frame, "csv")).manifest["copies"] == {"rows": 2, "sets": 1, "separated": 0}


@pytest.mark.parametrize(("column_name", "options"), [("breed", {}), ("y", {"stratify": "y"})])
def test_long_label_is_no_duplicate(column_name, options):
    labels = make_sentences(20, 15) * 20
    result = ds.split(table(**{column_name: labels}), **options)
    assert parts(result)["test"] == get_sklearn_test_rows(400, labels if options else None)


def test_long_text_that_all_rows_share_does_not_make_coincidences_duplicates():
    rng = np.random.default_rng(0)
    data_path = table(notice=make_sentences(1, 20) * 400, age=rng.integers(80, size=400), sex=rng.integers(2, size=400))
    assert parts(ds.split(data_path))["test"] == get_sklearn_test_rows(400)


@pytest.mark.parametrize("row_count", [2000, 150_000])
def test_foreign_key_is_content(row_count):
    rng = np.random.default_rng(0)
    questions = np.array(make_sentences(8, 12))
    user_ids = rng.permutation(np.arange(row_count) // 8 * 8 + np.arange(row_count) % 8)
    frame = pd.DataFrame({"question": questions[user_ids % 8], "user_id": user_ids // 8})
    assert ds.split(frame).manifest["copies"]["rows"] == 0


@pytest.mark.parametrize("missing_value", ["", "NA"])
def test_missing_values_do_not_match_in_duplicates_by(missing_value):
    table(note=["a", "a", "b", "c", *[missing_value] * 96])
    result = ds.split("data.csv", duplicates_by="note", out="out")
    assert sizes(result) == [75, 25]
    assert count_leaked_rows(result, [0, *range(99)]) == 0
    assert "groups" in ds.verify("out", "data.csv")
    assert not ds.audit("out/train.csv", "out/test.csv", duplicates_by="note").leak


def test_duplicates_by_matches_rows_that_lack_only_some_columns():
    result = ds.split(table(task=list(range(50)) * 2, context=[""] * 100), duplicates_by=["task", "context"])
    assert count_leaked_rows(result, list(range(50)) * 2) == 0


def test_split_audit_and_inspect_agree_through_the_executable():
    texts = make_sentences(60, 15)
    write("text,y,id\n" + "".join(f"{texts[index % 60]},{index // 60},{index}\n" for index in range(120)))
    assert "Kept 120 copies together" in dsplit("holdout data.csv --stratify y -o out").stderr
    assert b"No leaks found" in dsplit("audit out/train.csv out/test.csv --label y").stdout
    findings = ds.inspect("data.csv", label="y")["findings"]
    assert findings[0]["message"].startswith("120 rows are copies")
