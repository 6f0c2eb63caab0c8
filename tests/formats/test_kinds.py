"""Blocks, FASTA, ARFF, NumPy arrays, rare separators and archives; and every format under every strategy."""

import io
import json
import lzma
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import PUBLIC, dsplit, needs_public_data, parts, refused, sizes, snapshot, write
from scipy.io import arff

import dataset_split as ds
from dataset_split.formats.names import CATALOG
from dataset_split.options.registry import STRATEGIES

NAMES = [f"r{n:02}-g{n % 4}-y{n // 4 % 2}" for n in range(16)]
FRAME = pd.DataFrame({"text": NAMES})
ARFF = "% about\n@relation r\n@attribute text {" + ",".join(NAMES) + "}\n@data\n"


def coco(names):
    images = [{"id": n, "text": name} for n, name in enumerate(names)]
    return json.dumps({"images": images, "annotations": [], "categories": []})


def lines_of(path):
    return Path(path).read_text().split()


# For each format: its name, how to write the rows, their column, and how another reader reads them back.
FORMATS = {
    "csv": ("d.csv", lambda p: FRAME.to_csv(p, index=False), "text", lambda p: pd.read_csv(p).text),
    "tsv": ("d.tsv", lambda p: FRAME.to_csv(p, index=False), "text", lambda p: pd.read_csv(p).text),
    "xlsx": ("d.xlsx", lambda p: FRAME.to_excel(p, index=False), "text", lambda p: pd.read_csv(p).text),
    "parquet": ("d.parquet", FRAME.to_parquet, "text", lambda p: pd.read_parquet(p).text),
    "arrow": ("d.arrow", FRAME.to_feather, "text", lambda p: pd.read_feather(p).text),
    "jsonl": (
        "d.jsonl",
        lambda p: FRAME.to_json(p, orient="records", lines=True),
        "text",
        lambda p: [json.loads(line)["text"] for line in lines_of(p)],
    ),
    "json": ("d.json", lambda p: write(json.dumps(NAMES), p), "value", lambda p: json.loads(Path(p).read_text())),
    "coco": (
        "d.json",
        lambda p: write(coco(NAMES), p),
        "text",
        lambda p: [each["text"] for each in json.loads(Path(p).read_text())["images"]],
    ),
    "lines": ("d.txt", lambda p: write("\n".join(NAMES), p), "text", lines_of),
    "blocks": ("d.conll", lambda p: write("\nO\n\n".join(NAMES) + "\nO", p), "text", lambda p: lines_of(p)[::2]),
    "fasta": (
        "d.fa",
        lambda p: write("".join(f">{name}\nAC\nG{'T' * index}\n" for index, name in enumerate(NAMES)), p),
        "id",
        lambda p: [n[1:] for n in lines_of(p)[::3]],
    ),
    "arff": (
        "d.arff",
        lambda p: write(ARFF + "\n".join(NAMES), p),
        "text",
        lambda p: arff.loadarff(p)[0]["text"].astype(str),
    ),
    "npy": ("d.npy", lambda p: np.save(p, NAMES), "value", np.load),
    "files": (
        "d",
        lambda p: [write(name, f"{p}/{name}.jpg") for name in NAMES],
        "stem",
        lambda p: sorted(f.read_text() for f in Path(p).glob("*.jpg")),
    ),
}


def test_the_contract_covers_the_formats():
    assert FORMATS.keys() == CATALOG.keys()


@cache
def split_frame_in_memory(strategy, **options):
    return parts(ds.split(FRAME, strategy, **options))


@pytest.mark.parametrize("format", FORMATS)
def test_every_strategy_gives_each_format_the_same_rows(format):
    data, save, column, read = FORMATS[format]
    save(data)
    for entry in STRATEGIES.values():
        options = {"stratify": "y", "time": "n", "by": "g", "size": 0.5}
        options = {name: options[name] for name in entry.required if name != "group"}
        options |= {"folds": 2} if entry.options & {"folds", "p"} == {"folds"} else {}
        options |= {"repeats": 2} if entry.defaults else {}
        options |= {} if "time" in options else {"group": "g"}
        keys = [f"{name}={{}}:{mark}(\\d+)" for name, mark in (("n", "r"), ("g", "g"), ("y", "y"))]
        expected = split_frame_in_memory(entry.name, key=tuple(key.format("text") for key in keys), **options)
        options |= {"key": [key.format(column) for key in keys], "format": format, "out": entry.name, "threads": 1}
        if entry.function.endswith("bootstrap") and format in ("coco", "files"):
            refused("twice", data, entry.name, ds.UsageError, format=format)
            continue
        result = ds.split(data, entry.name, **options)
        files = [part["file"] for split in result.manifest["splits"] for part in split["parts"].values()]
        assert parts(result) == expected and "the input" in ds.verify(entry.name, data)
        for file, rows in zip(files, expected.values(), strict=True):
            assert list(read(f"{entry.name}/{file}")) == [NAMES[row] for row in rows]


@pytest.mark.parametrize("block", ["1", "5", "4000"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("end", ["", "\n", "\n\n"])
def test_blocks_and_sequences(end, newline, block, monkeypatch):
    monkeypatch.setenv("DSPLIT_BLOCK_BYTES", block)
    for name, first, last, tail in (
        ("d.conll", "a\tO\nb\tO\n\t\n\nc\tO\n\n", "#\tO\nd\tO", "\n\n"),
        ("d.fa", ">a one>\nAC\n\nGT\n>b\n", ">c\nT", end or "\n"),
    ):
        write(f"\n{first}{last}{end}".replace("\n", newline), name)
        result = ds.split(name, test=1, no_shuffle=True, out="out", force=True)
        written = [Path("out", part + name[1:]).read_bytes().decode() for part in result.parts]
        assert written == [first.replace("\n", newline), (last + tail).replace("\n", newline)]
        assert sizes(result) == [2, 1] and ds.verify("out", name)
    assert result.read("train").fillna("").to_dict("list") == {
        "id": ["a", "b"],
        "description": ["one>", ""],
        "text": ["ACGT", ""],
    }


def test_arff_as_weka_writes_it():
    head = "@RELATION r\n@attribute 'a b' string\n% @data\n@attribute x numeric\n@ATTRIBUTE y{no,'y, es'}\n@DATA\n"
    rows = ["'it\\'s, 5%',1,no\n", "\"b\" , ? , 'y, es',{2}\n", "{0 'c, d',2 'y, es'}\n", "{1 4}\n"]
    write(head + "% note\n".join(rows) + "%\n", "d.arff")
    result = ds.split("d.arff", stratify="y", test=2, out="out")
    assert Path("out/test.arff").read_text() == head + "".join(rows[n] for n in result.indices("test"))
    frame = pd.concat(map(result.read, result.parts)).sort_values("a b")
    assert frame["a b"].tolist() == ["0", "b", "c, d", "it's, 5%"] and frame.y.tolist() == [
        "no",
        "y, es",
        "y, es",
        "no",
    ]
    assert frame.x.fillna(-1).tolist() == [4, -1, 0, 1] and ds.verify("out", "d.arff")
    refused("line 8 has 2 values", write(head + "a,1,no\nb,no\n", "d.arff"), stratify="y")


def test_arff_rows_with_and_without_a_quoted_comma():
    rows = ["'a b',no", "'c,d',yes", "it's,no", "'50%',yes % a note, with a comma", '"e",no']
    write("@relation r\n@attribute s string\n@attribute y {no,yes}\n@data\n" + "\n".join(rows), "d.arff")
    result = ds.split("d.arff", stratify="y", test=2)
    cells = pd.concat(map(result.read, result.parts))
    assert dict(cells.to_numpy()) == {"a b": "no", "c,d": "yes", "it's": "no", "50%": "yes", "e": "no"}


@pytest.mark.parametrize(
    "array",
    [
        np.arange(48, dtype=">i2").reshape(8, 3, 2),
        np.asfortranarray(np.arange(24.0).reshape(8, 3)),
        np.arange(8).astype("M8[s]"),
        np.arange(8) * 1j,
        np.rec.fromarrays([np.arange(8), list("abababab")], names="n,y"),
    ],
)
def test_arrays_keep_their_type_and_shape(array, monkeypatch):
    monkeypatch.setenv("DSPLIT_BLOCK_BYTES", "30")
    np.save("X.npy", array)
    np.save("y.npy", np.arange(8) % 2 == 0)
    result = ds.split("X.npy", with_="y.npy", stratify="y.npy:value", shuffle_rows=True, out="out")
    for found in (np.load("out/test.npy"), result.read("test"), ds.split("X.npy", no_shuffle=True).read("train")):
        assert found.dtype == array.dtype and found.shape[1:] == array.shape[1:]
    assert np.array_equal(np.load("out/train.npy"), array[result.indices("train")])
    assert sorted(np.load("out/test.y.npy")) == [False, True] and ds.verify("out", "X.npy", "y.npy")


def test_arrays_with_copies_and_without_sense():
    images = np.random.default_rng(0).integers(0, 256, (30, 4, 4), np.uint8)
    np.save("X.npy", np.concatenate([images, images]))
    test = ds.split("X.npy", test=20).indices("test")
    assert np.array_equal(test[:10] + 30, test[10:])
    refused("no table", "X.npy", to="csv")
    refused("cut short", write(Path("X.npy").read_bytes()[:-1], "cut.npy"))
    np.save("objects.npy", np.array([{}, 1], object))
    refused("Python objects", "objects.npy")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1::F::25\n2::M:::56\n3::::25\n4::M::1\n", {}),
        ("1::F::25\n2::M::56\n3::a|b::25\n4::M::1\n", {}),
        ("  1  F   25\n 20  M\t56 \n  3  M   25\n  4  F    1\n", {}),
        ("1   F   25\t\n2   M   56\t\n3   M   25\t\n4   M    1\t\n", {}),
        ('1 "F F" 25\n2 "M" 56\n3 M 25\n4 M 1\n', {"sep": "whitespace", "format": "csv"}),
        ("1 +$+ F +$+ 25\n2 +$+ M +$+ 56\n3 +$+ M +$+ 25\n4 +$+ + +$+ 1\n", {"sep": " +$+ ", "format": "csv"}),
    ],
)
def test_long_separators(text, options):
    options |= {"sep": "::"} if ":::" in text else {}
    result = ds.split(write(text, "d.dat"), header=False, time="1", label="3", test=1, out="out", **options)
    assert {"25", "1"} < result.manifest["classes"].keys() and result.read("train").shape == (3, 3)
    assert result.read("train")["2"][0] in ("F", "F F") and ds.verify("out", "d.dat")
    assert sorted((snapshot()["train.dat"] + snapshot()["test.dat"]).splitlines()) == sorted(text.encode().splitlines())
    ds.split("d.dat", header=False, emit="column", out="column", **options)
    assert ds.verify("column", "d.dat")


@pytest.mark.parametrize("text", ["1 Jan 2020", "12 Main Street", "2020-01-01 10:00"])
def test_one_column_with_spaces_stays_one(text):
    assert ds.split(write("".join(text.replace("1", n) + "\n" for n in "1234")), header=False).read("train").shape == (
        3,
        1,
    )


def test_xz_and_zip():
    text = b"n,y\n1,a\n2,b\n3,a\n4,b\n"
    ds.split(write(lzma.compress(text), "d.csv.xz"), no_shuffle=True, out="xz")
    assert lzma.decompress(snapshot("xz")["test.csv.xz"]) == b"n,y\n4,b\n" and ds.verify("xz", "d.csv.xz")
    with zipfile.ZipFile("d.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("in/d.csv", text)
        archive.writestr("__MACOSX/._d.csv", "")
    dsplit("holdout d.zip --no-shuffle -o zip")
    assert zipfile.ZipFile(io.BytesIO(snapshot("zip")["test.csv.zip"])).read("test.csv") == b"n,y\n4,b\n"
    assert ds.verify("zip", "d.zip")
    with zipfile.ZipFile("d.zip", "a") as archive:
        archive.writestr("other.csv", text)
    refused("holds 2 files", "d.zip")
    refused("is truncated", write(lzma.compress(text)[:-20], "d.csv.xz"))


def test_by_products_beside_shards_are_no_rows():
    for name in ("a.csv", "b.csv", "a.csv.zip", "a.npy"):
        write("n\n1\n2\n", f"in/{name}")
    assert ds.split("in").manifest["rows"] == 4


@needs_public_data
@pytest.mark.parametrize(
    ("name", "rows", "options"),
    [
        ("code_alpaca_2k.json", 2017, {"near_duplicates": "instruction"}),
        ("wnut17train.conll", 3394, {}),
        ("nRC_first_1000.fasta", 1000, {"key": "y=id:label=(.*)", "stratify": "y"}),
        ("housing.data", 506, {"header": False, "stratify": "14"}),
        ("iris.arff", 150, {"stratify": "class"}),
    ],
)
def test_public_files(name, rows, options):
    assert ds.split(PUBLIC / "kinds" / name, out="out", **options).manifest["rows"] == rows
    assert "the input" in ds.verify("out", PUBLIC / "kinds" / name)
