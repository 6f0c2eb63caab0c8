"""JSON arrays, COCO and nested keys."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from helpers import dsplit, manifest, parts, refused, run_cli, sizes, write
from hypothesis import given, strategies as st
from reference import assert_agrees_with_json

import dataset_split as ds

TEXT = st.text('ab,"\\[]{}: \né', max_size=6)
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
ROWS = [{"n": n, "y": "ab"[n % 2], "text": f'row "{n}", [of] {{many}}\\'} for n in range(8)]


@given(
    st.lists(st.dictionaries(TEXT, VALUES, max_size=3), max_size=6) | st.lists(VALUES, max_size=6),
    st.sampled_from([None, 0, 2]),
    st.integers(1, 70),
    st.none() | st.tuples(st.integers(0, 99), st.sampled_from([b"", *(bytes([byte]) for byte in b',"\\]}[{ ')])),
)
def test_the_scanner_agrees_with_json(monkeypatch, rows, indent, block, damage):
    monkeypatch.setenv("DSPLIT_BLOCK_BYTES", str(block))
    data = json.dumps(rows, indent=indent).encode()
    place = damage[0] * len(data) // 100 if damage else len(data)
    assert_agrees_with_json(data[:place] + (damage[1] if damage else b"") + data[place + 1 :])


@pytest.mark.parametrize("block", ["1", "7", "4000"])
@pytest.mark.parametrize("indent", [None, 2])
def test_the_wrapper_stays(indent, block, monkeypatch):
    monkeypatch.setenv("DSPLIT_BLOCK_BYTES", block)
    document = {"a\\": {"inner": [1]}, "note": '"x": [\\', "data": ROWS, "z": 1.10}
    result = ds.split(write(json.dumps(document, indent=indent), "data.json"), stratify="y", out="out")
    for name, rows in parts(result).items():
        text = Path(f"out/{name}.json").read_text()
        assert json.loads(text) == document | {"data": [ROWS[n] for n in rows]}
        assert not indent or text == json.dumps(json.loads(text), indent=indent)
    assert sizes(result) == [6, 2] and "the input" in ds.verify("out", "data.json")


def test_elements_keep_their_bytes():
    write(gzip.compress(b'\xef\xbb\xbf [{"v":1.10}  ,\r\n{ "v" : 1E5},{"v":"\\u00e9"}\r\n]'), "data.json.gz")
    dsplit("holdout data.json.gz --no-shuffle --test 1 -o out")
    assert (
        gzip.decompress(Path("out/train.json.gz").read_bytes()) == b'\xef\xbb\xbf [{"v":1.10}  ,\r\n{ "v" : 1E5}\r\n]'
    )
    assert ds.verify("out", "data.json.gz")


def test_json_lines_by_that_name_still_read_as_such():
    lines = "".join(json.dumps({"n": n, "tags": [{}, {}]}) + "\n" for n in range(4))
    assert manifest_of(write(lines, "data.json"))["tables"][0]["format"] == "jsonl"
    for n, line in enumerate(lines.splitlines()):
        write(line, f"shards/{n}.json")
    assert manifest_of("shards")["rows"] == 4


def manifest_of(data):
    return ds.split(data).manifest


@pytest.mark.parametrize("options", [{"to": "jsonl"}, {"to": "csv"}, {"emit": "column"}, {"shuffle_rows": True}])
def test_other_outputs(options):
    result = ds.split(write(json.dumps(ROWS, indent=1), "data.json"), stratify="y", out="out", **options)
    assert result.read("test").text.tolist() == [ROWS[n]["text"] for n in result.indices("test")]
    assert "the input" in ds.verify("out", "data.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"a": 1},\n{"a": 2},\n\n{"a": 3,}]', "line 4 is not valid"),
        ('[{"a": 1}, {"a": 2},]', "comma after the last"),
        ('[{"a": 1}, {"a": 2}, {"a', "cut short"),
        ('{"data": [{"a": 1}, {"a": 2}', "cut short"),
        ('[{"a": 1}, {"a": 2}]\n[{"a": 3}]', "more than one value"),
        ('{"train": [{}, {}], "test": [{}]}', "several arrays, 'train', 'test'"),
        ('{"a": {"0": 1, "1": 2}}', "no array"),
        ('[{"a": 1}, {"a": 2} {"a": 3}, {"a": 4},]', "not valid"),
        ("[]", "no data rows"),
    ],
)
def test_what_is_no_array_of_rows(text, message):
    refused(message, write(text, "data.json"))


def coco(images=24):
    boxes = [(image, 1 + (n % 4 == 3)) for image in range(1, images) for n in range(image % 9)]
    return {
        "info": {"year": 2020},
        "images": [{"id": 7 * n, "file_name": f"{n}.jpg", "video": n // 2} for n in range(images)],
        "annotations": [{"id": n, "image_id": 7 * i, "category_id": c} for n, (i, c) in enumerate(reversed(boxes))],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
    }


def test_coco():
    from pycocotools.coco import COCO

    whole = COCO(write(json.dumps(coco()), "data.json"))
    run_cli("holdout data.json --multilabel classes --group video -o out")
    train, test = (COCO(f"out/{name}.json") for name in ("train", "test"))
    assert train.imgs | test.imgs == whole.imgs and train.anns | test.anns == whole.anns and len(test.imgs) == 6
    assert all(test.imgToAnns[id] == whole.imgToAnns[id] for id in test.imgs)
    assert test.cats == whole.cats and test.dataset["info"] == {"year": 2020}
    dogs = len(test.getAnnIds(catIds=2))
    assert manifest()["splits"][0]["parts"]["test"]["labels"]["dog"] == {
        "count": dogs,
        "proportion": dogs / len(test.anns),
    }
    assert "groups" in ds.verify("out", "data.json")
    ds.split("data.json", multilabel="classes", to="jsonl", out="table")
    assert "class proportions" in ds.verify("table", "data.json")


def test_coco_that_cannot_be_split():
    refused("does not list", write(json.dumps(coco() | {"images": coco()["images"][:-1]}), "data.json"))
    refused("two images", write(json.dumps(coco() | {"images": coco()["images"] * 2}), "data.json"))
    refused("one by one", [write(json.dumps(coco()), name) for name in ("a.json", "b.json")])
    refused("twice", write(json.dumps(coco()), "data.json"), "bootstrap", ds.UsageError)


@pytest.mark.parametrize("suffix", ["json", "jsonl", "parquet", "arrow"])
def test_nested_keys(suffix):
    rows = [
        {"meta": {"source": f"s{n % 6}"}, "messages": [{"content": f"q{n % 4}"}] * (n % 3), "a.b": n % 2, "a": {"b": 0}}
        for n in range(24)
    ]
    write(json.dumps(rows) if suffix == "json" else "\n".join(map(json.dumps, rows)), data := f"data.{suffix}")
    {"parquet": pq.write_table, "arrow": pa.feather.write_feather}.get(suffix, print)(pa.Table.from_pylist(rows), data)
    flat = pd.DataFrame({"g": [n % 6 for n in range(24)]}).reset_index()
    result = ds.split(data, group="meta.source", label="messages[-1].content", out="out")
    assert parts(result) == parts(ds.split(flat, group="g")) and "groups" in ds.verify("out", data)
    assert {name: share["count"] for name, share in manifest()["classes"].items()} == {
        "": 8,
        **{f"q{n}": 4 for n in range(4)},
    }
    assert list(ds.split(data, label="a.b").manifest["classes"]) == ["0", "1"]
    refused("source|meta", data, group="meta.sauce")


def test_the_file_that_a_row_came_from():
    for name in "abcd":
        write("n\n" + "".join(f"{name}{n}\n" for n in range(4)), f"in/{name}.csv")
    assert ds.split("in", group="_file", out="grouped").read("test").n.str[0].nunique() == 1
    assert list(ds.split("in", stratify="_file", out="out").manifest["classes"]) == ["a.csv", "b.csv", "c.csv", "d.csv"]
    assert "class proportions" in ds.verify("out", Path("in").absolute()) and "groups" in ds.verify("grouped")
