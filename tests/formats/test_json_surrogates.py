"""JSON strings with lone surrogates, which are valid JSON but have no UTF-8 encoding."""

import json
from pathlib import Path

import pytest
from helpers import refused, write

import dataset_split as ds

RECORDS = [
    {"text": f"cut {index} \ud83e", "user": f"\udc80{index // 2}", "é\ud800": index, "meta": {"tags": ["\udfff"]}}
    for index in range(8)
]
LINES = [json.dumps(record) + "\n" for record in RECORDS]
CONTENTS = {"data.jsonl": "".join(LINES), "data.json": json.dumps({"note\ud800": "\udc00", "rows\ud801": RECORDS})}


def test_jsonl_parts_keep_lone_surrogates_byte_for_byte():
    result = ds.split(write(CONTENTS["data.jsonl"], "data.jsonl"), out="out")
    assert Path("out/train.jsonl").read_text() == "".join(LINES[index] for index in result.indices("train"))


@pytest.mark.parametrize("name", CONTENTS)
def test_group_key_accepts_lone_surrogates(name):
    result = ds.split(write(CONTENTS[name], name), group="user", stratify="meta.tags[0]", out="out")
    first_index, second_index = result.indices("test")
    assert RECORDS[first_index]["user"] == RECORDS[second_index]["user"]
    assert "the input" in ds.verify("out", name)


@pytest.mark.parametrize("name", CONTENTS)
@pytest.mark.parametrize("output_directory", [None, "out"])
def test_read_returns_lone_surrogates_as_escapes(name, output_directory):
    result = ds.split(write(CONTENTS[name], name), no_shuffle=True, out=output_directory)
    row = result.read("train").iloc[0]
    assert row["text"] == r"cut 0 \ud83e"
    assert row[r"é\ud800"] == 0
    assert list(row["meta"]["tags"]) == [r"\udfff"]


def test_read_decodes_pairs_and_backslashes_beside_lone_surrogates():
    path = write(r'{"text": "\uD83D\uD83D\uDE00\\ud83d\udE00"}' + '\n{"text": "b"}\n', "data.jsonl")
    frame = ds.split(path, no_shuffle=True, test=1).read("train")
    assert frame["text"].tolist() == ["\\ud83d\N{GRINNING FACE}\\ud83d\\ude00"]


@pytest.mark.parametrize("name", CONTENTS)
def test_conversion_to_jsonl_keeps_lone_surrogates(name):
    result = ds.split(write(CONTENTS[name], name), to="jsonl", out="out")
    records = list(map(json.loads, Path("out/test.jsonl").read_text().splitlines()))
    assert records == [RECORDS[index] for index in result.indices("test")]
    assert "the input" in ds.verify("out", name)


@pytest.mark.parametrize("output_format", ["csv", "parquet"])
def test_conversion_to_utf8_rejects_lone_surrogates(output_format):
    path = write(json.dumps({"text": "\N{GRINNING FACE}"}) + "\n" + CONTENTS["data.jsonl"], "data.jsonl")
    refused(f"line 2 has a lone surrogate .* --to {output_format}", path, to=output_format)
