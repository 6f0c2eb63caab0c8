"""Parquet, Arrow and xlsx inputs whose metadata, index or folder says more than their columns."""

import json
import re
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import refused, sizes, write

import dataset_split as ds

SPARK = b"org.apache.spark.sql.parquet.row.metadata"


def parquet(name, metadata=None, **columns):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns, metadata=metadata), name)
    return name


def whole(result):
    return pd.concat(map(result.read, result.parts))


@pytest.mark.parametrize("values", [[1, None, 3, 4], ["a", None, "b", "c"], [{"a": None}, {"a": 1}, None, {"a": 2}]])
def test_an_only_column_with_a_null(values):
    ds.split(parquet("data.parquet", v=values), no_shuffle=True, out="out")
    assert pq.read_table("out/train.parquet")["v"].to_pylist() == values[:3] and ds.verify("out", "data.parquet")


def test_table_formats_with_removed_files():
    parquet("ice/data/a.parquet", n=[1, 2])
    write("{}", "ice/metadata/v1.metadata.json")
    refused("Iceberg", "ice")


def test_shards_that_differ_only_in_offset_width():
    parquet("data/a.parquet", s=pa.array(["a", "b"]), v=[["x"], []])
    parquet(
        "data/b.parquet",
        s=pa.array(["c", "d"], pa.large_string()),
        v=pa.array([["y"], []], pa.large_list(pa.large_string())),
    )
    assert sorted(whole(ds.split("data", out="out")).s) == list("abcd") and ds.verify("out", "data")
    parquet("data/c.parquet", s=[1, 2], v=[["x"], []])
    refused("type of column 's': int64 and", "data")


@pytest.mark.parametrize(("options", "added"), [({}, ["year"]), ({"emit": "column"}, ["year", "split"])])
def test_spark_is_told_of_added_columns(options, added):
    stored = {SPARK: json.dumps({"type": "struct", "fields": [{"name": "n", "type": "long"}]})}
    for year in (2023, 2024):
        parquet(f"data/year={year}/a.parquet", stored, n=[year, year + 5])
    ds.split("data", out="out", **options)
    written = pq.read_metadata(next(Path("out").glob("*.parquet"))).metadata
    assert [field["name"] for field in json.loads(written[SPARK])["fields"]] == ["n", *added]


def test_geoparquet_shards():
    def shard(name, **column):
        geo = {"version": "1.1.0", "primary_column": "g", "columns": {"g": {"encoding": "WKB", **column}}}
        parquet(f"data/{name}.parquet", {"geo": json.dumps(geo)}, g=[name.encode(), b"x" + name.encode()])

    shard("a", bbox=[0, 0, 1, 1], geometry_types=["Point"])
    shard("b", bbox=[5, 5, 6, 6], geometry_types=["Polygon"])
    ds.split("data", out="out")
    for stored in (pq.read_metadata("out/test.parquet").metadata, pq.read_schema("out/test.parquet").metadata):
        assert json.loads(stored[b"geo"])["columns"]["g"] == {"encoding": "WKB", "geometry_types": ["Point", "Polygon"]}
    shard("c", crs={"id": {"authority": "EPSG", "code": 3857}})
    refused("coordinate system of column 'g'", "data")


def test_a_page_whose_checksum_is_wrong():
    values = pa.table({"s": [f"value {n}" for n in range(50)]})
    pq.write_table(values, "data.parquet", write_page_checksum=True, compression="none", use_dictionary=False)
    refused("damaged", write(Path("data.parquet").read_bytes().replace(b"value 25", b"VALUE 25"), "data.parquet"))


def test_an_unnamed_index_that_does_not_count_from_zero():
    frame = pd.DataFrame({"n": range(40)})
    Path("data").mkdir()
    frame[:20].to_parquet("data/a.parquet")
    frame[20:].to_parquet("data/b.parquet")
    for data, expected in (("data/b.parquet", frame[20:]), ("data", frame)):
        ds.split(data, out="out", force=True)
        found = pd.concat(pd.read_parquet(f"out/{name}.parquet") for name in ("train", "test"))
        pd.testing.assert_frame_equal(found.sort_index(), expected, check_index_type=False)
        assert ds.verify("out", data)


@pytest.mark.parametrize(
    ("folders", "column", "values"),
    [
        (["k=", "k=1"], "k", ["", "1"]),
        (["a%3Db=1", "a%3Db=2"], "a=b", [1, 2]),
        (["k=caf%E8", "k=caf%E9"], "k", ["caf\\xe8", "caf\\xe9"]),
    ],
)
def test_odd_hive_folders(folders, column, values):
    for folder in folders:
        parquet(f"data/{folder}/a.parquet", n=[1, 2])
    assert sorted(set(whole(ds.split("data", out="out"))[column])) == values


def test_feather_shards_with_categories():
    Path("data").mkdir()
    names = [[f"{shard}{n}" for n in range(100)] for shard in "ab"]
    for shard, values in zip("ab", names, strict=True):
        pd.DataFrame({"c": pd.Categorical(values)}).to_feather(f"data/{shard}.feather")
    result = ds.split("data", out="out")
    assert pd.read_feather("out/test.feather").c.tolist() == [(names[0] + names[1])[n] for n in result.indices("test")]
    assert ds.verify("out", "data")


def workbook(rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save("data.xlsx")
    return "data.xlsx"


def edit_sheet(pattern, replacement):
    with zipfile.ZipFile("data.xlsx") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile("data.xlsx", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, re.sub(pattern, replacement, content))


def test_carriage_returns_in_cells():
    workbook([["n", "text"], [1, "aCRb"], [2, "c_x000D_d"], [3, "e"]])
    edit_sheet(b"aCRb", b"a&#13;b")
    assert ds.split("data.xlsx", no_shuffle=True).read("train").text.tolist() == ["a\rb", "c\rd"]


def test_some_formulas_without_a_result():
    workbook([["n", "v"], [1, "=A2*2"], [2, "=A3*2"], [3, 6]])
    edit_sheet(rb"(<f>A2\*2</f>)<v ?/?>(</v>)?", rb"\1<v>2</v>")
    refused("no stored result, first in B3", "data.xlsx")
    edit_sheet(rb'<c r="B3">', rb'<c r="B3" t="str">')
    assert sum(sizes(ds.split("data.xlsx"))) == 3


def test_merged_cells_in_a_key():
    data = workbook([["n", "g"], [1, "a"], [2, None], [3, "b"], [4, "b"]], lambda sheet: sheet.merge_cells("B2:B3"))
    refused("merged cells in column 'g', first B2:B3", data, stratify="g")
    assert sum(sizes(ds.split(data, group="n"))) == 4
    workbook([["n", "g"], *([n, "ab"[n % 2]] for n in range(4)), ["Note"]], lambda sheet: sheet.merge_cells("A6:B7"))
    assert sum(sizes(ds.split(data, stratify="g", skip_footer=1))) == 4


def test_a_hidden_sheet_is_not_chosen():
    def hide(sheet):
        old = sheet.parent.create_sheet("old")
        for row in [["n", "y"], [1, "a"], [2, "a"]]:
            old.append(row)
        old.sheet_state = "hidden"

    data = workbook([["n", "label"], [1, "a"], [2, "b"], [3, "a"]], hide)
    refused("no column 'y'", data, label="y")
    assert sum(sizes(ds.split(data))) == 3 and sum(sizes(ds.split(data, sheet="old"))) == 2


def test_a_stray_cell_far_away():
    refused("ZZ100000", workbook([["n"], [1], [2]], lambda sheet: sheet.cell(100_000, 702, "x")))
