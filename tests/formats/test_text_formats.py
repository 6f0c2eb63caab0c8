"""Text files as people really save them."""

import bz2
import gzip
import json
import resource
import subprocess
from functools import cache
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xxhash
from helpers import VISITS, dsplit, manifest, parts, read_csv, refused, sizes, snapshot, table, warned, write

import dataset_split as ds

ROWS = [[row[n] for n in (1, 3, 5, 9)] for row in read_csv(VISITS)[:80]]
KEYS = [{"stratify": "outcome"}, {"group": "patient"}, {"stratify": "cost", "bins": 4}, {"time": "date"}]


def text(sep=",", end="\n", cell=str, rows=ROWS):
    return "".join(sep.join(map(cell, row)) + end for row in rows)


def in_quotes(cell):
    return f'"{cell}"'


FORMS = {
    "semicolons": text(";"),
    "tabs": text("\t"),
    "pipes": text("|"),
    "sep line": "sep=;\r\n" + text(";", "\r\n"),
    "spaces": text(", "),
    "spaces and quotes": text(", ", cell=in_quotes),
    "trailing separator": text(end=",\n"),
    "trailing separator on rows": text(rows=ROWS[:1]) + text(end=",\n", rows=ROWS[1:]),
    "quoted": text(cell=in_quotes),
    "crlf": text(end="\r\n"),
    "cr": text(end="\r"),
    "mixed line ends": text(end="\r", rows=ROWS[:9]) + text(end="\r\n", rows=ROWS[9:40]) + text(rows=ROWS[40:]),
    "no last line end": text()[:-1],
    "utf-8 bom": "\ufeff" + text(cell=in_quotes),
    "utf-16": text("\t", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + text()).encode("utf-16-be"),
    "decimal commas": text(";", cell=lambda cell: cell.replace(".", ",")),
    "percent": text(cell=lambda cell: cell + "%" * ("." in cell)),
    "title": "Visits, 2024\n\n" + text(),
    "padded title": ",Visits,,\n,,,\n" + text(),
    "export details": "Exported,2024-01-01\nBy,ERP\n" + text(),
    "title and semicolons": "Visits\n" + text(";"),
    "comments": "# one\n# two, three\n" + text(),
    "numpy header": "# made by savetxt\n# " + text(),
    "blank lines": "\n" + text(end="\n\n") + "  \n",
    "separator rows below": text() + ",,,\n\n,,,\n",
    "header case and spaces": text(cell=lambda cell: f" {cell.upper()} ", rows=ROWS[:1]) + text(rows=ROWS[1:]),
    "latin-1": text(end=",caf\xe9\n").encode("latin-1"),
    "stray quotes": text(rows=[[*ROWS[0], "size"], *([*row, '5" nail'] for row in ROWS[1:])]),
    "short rows": text(rows=[[*ROWS[0], "note"], *ROWS[1:]]),
}


@cache
def clean_results():
    return [parts(ds.split(write(text(), "clean.csv"), **keys)) for keys in KEYS]


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_form_gives_the_clean_split(form, monkeypatch):
    write(FORMS[form], "DATA.CSV")
    assert [parts(ds.split("DATA.CSV", **keys)) for keys in KEYS] == clean_results()
    assert parts(ds.split("DATA.CSV")) == parts(ds.split(table(rows=79)))
    ds.split("DATA.CSV", out="out", **KEYS[2])
    assert "the input" in ds.verify("out", "DATA.CSV")
    monkeypatch.setenv("DSPLIT_BLOCK_BYTES", "97")
    ds.split("DATA.CSV", out="again", **KEYS[2])
    assert snapshot("again") == snapshot()


def test_what_stands_above_the_header():
    result = ds.split(
        write("\ufeffsep=;\nReport;\n\na;b\n1;2\n\n3;4\n;\n".encode("utf-16-le")), no_shuffle=True, out="out"
    )
    assert Path("out/test.csv").read_bytes() == "\ufeffsep=;\na;b\n3;4\n".encode("utf-16-le")
    assert result.manifest["inputs"][0] | {"preamble": ["Report"], "empty_lines": 2} == result.manifest["inputs"][0]


@pytest.mark.parametrize(
    ("content", "message", "remedy", "rows"),
    [
        ("1,2\n3,4\n5,6\n", "line 1 looks like data.*--no-header", {"header": False}, 3),
        ("good,pos\nbad,neg\nfine,pos\n", "line 1 looks like data", {"header": False}, 3),
        ("2019,2020\n3,4\n5,6\n", "--header", {"header": True}, 2),
        ("# note\n1,2\n3,4\n5,6\n", "line 2 looks like data", {"header": False}, 3),
        ("Notes\nname,town\nann,rome\nbo,oslo\n", "--skip-rows 1", {"skip_rows": 1}, 2),
        ('n\ttext\n1\t"a\n2\tb\n3\tc"\n4\td\n', "line 2 joins.*--no-quotes", {"quotes": False}, 4),
        ('n,text\n1,"a\n2,b\n3,"c" d\n4,d\n', "line 2 joins.*--no-quotes", {"quotes": False}, 4),
        ('n,text\n1,a\n2,"b\n3,c\n', "line 3 has a quote.*--no-quotes", {"quotes": False}, 3),
        ('{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', "--format jsonl", {"format": "jsonl"}, 2),
    ],
)
def test_an_ambiguous_file_names_the_cause_and_the_option(content, message, remedy, rows):
    refused(message, write(content))
    assert sum(sizes(ds.split("data.csv", **remedy))) == rows


def test_a_one_column_tsv_whose_quotes_would_merge_rows():
    refused("--no-quotes", write('text\n"a\nb\nc"\nd\n', "data.tsv"))
    assert sum(sizes(ds.split("data.tsv", quotes=False))) == 4


def test_more_fields_than_the_header_matter_only_for_keys():
    data = write('a,y\n1,p\n"x\ny",p\n2,5,q\n3,q\n')
    assert sum(sizes(ds.split(data))) == 4
    refused("line 5 has 3 fields", data, label="y")


@pytest.mark.parametrize(
    ("content", "options", "rows", "code"),
    [
        ("y\n1\n\n0\n", {}, 3, None),
        ("y\n1\n\n0\n\n\n", {"empty_rows": "keep"}, 5, None),
        ("y\n1\n\n0\n", {"empty_rows": "skip"}, 2, None),
        ("a,b\n1,2\n,\n3,4\n", {}, 3, "empty-rows"),
        ("a,b\nx,2\ny,4\nTotal,6\n", {"odd_rows": "keep"}, 3, None),
        ("a,b\nx,2\ny,4\n\nTotal,6,,rows\n", {"skip_footer": 1, "label": "a"}, 2, "class-absent"),
        ("a,b\nkg,cm\n1,2\n3,4\n5,6\n7,8\n", {"odd_rows": "skip"}, 4, None),
        ('a,b,c\n1,"x,y\n2,z",w\n3,v,u\n', {"odd_rows": "keep"}, 2, None),
        ("#tag,count\n#a,1\n#b,2\nc,3\n", {}, 3, None),
        ("Source,ERP\nBy,me\n\nname,n\nx,1\ny,2\nz,3\nw,4\n", {}, 4, None),
        ("a,b\n0,9,2\n1,3,4\n2,5,6\n", {}, 3, None),
        (",0,1,2\n0,5,6,7\n1,8,9,9\n", {}, 2, None),
    ],
)
def test_what_counts_as_a_row(content, options, rows, code):
    result = ds.split(write(content), test=1, **options)
    assert (
        sum(sizes(result)) == rows
        and set(warned(result)) <= {code}
        and (code in warned(result) or code in (None, "duplicates"))
    )


def test_other_encodings_are_carried_and_never_guessed():
    data = write(("n,種類\n" + "".join(f"{n},{'猫犬'[n % 2]}\n" for n in range(8))).encode("shift_jis"))
    refused("--encoding", data, stratify="種類")
    refused("--encoding", data, to="parquet")
    assert list(ds.split(data, stratify="種類", encoding="shift_jis", out="out").manifest["classes"]) == ["犬", "猫"]
    assert Path("out/test.csv").read_bytes().decode("shift_jis").startswith("n,種類\n")
    result = ds.split(write(b"y\n" + b"caf\xe9\ntea\n" * 4), stratify="y")
    assert "caf\\xe9" in result.manifest["classes"] and "--encoding" in warned(result)["not-utf8"]


def test_only_lf_ends_a_line():
    lines = ["a\rb\n", "c\u2028d\n", "\n", '"e\r\n']
    ds.split(write("".join(lines), "corpus.en"), "loo", format="lines", out="out")
    assert [Path(f"out/fold_{n}/valid.en").read_bytes().decode() for n in range(4)] == lines


def test_json_lines_keys_are_the_text_in_the_file():
    lines = [
        '{"id": 12345678901234567890}',
        '{"id": 12345678901234567891, "x": NaN}',
        '{"id": "\\u00e9"}',
        '{"id": "é"}',
        '{"id": 7.0}',
        '{"id": "7"}',
        "{}",
        '{"id": null}',
    ]
    result = ds.split(write("\n".join(lines) + "\n\n", "data.jsonl"), label="id", out="out")
    assert {name: share["count"] for name, share in result.manifest["classes"].items()} == {
        "": 2,
        "12345678901234567890": 1,
        "12345678901234567891": 1,
        "7": 2,
        "é": 2,
    }
    assert Path("out/test.jsonl").read_text().splitlines() == [lines[n] for n in result.indices("test")]
    refused("nearest are 'id'", "data.jsonl", label="idd")


@pytest.mark.parametrize(
    ("suffix", "pack", "unpack"),
    [
        (".gz", gzip.compress, gzip.decompress),
        (".bz2", bz2.compress, bz2.decompress),
        (
            ".zst",
            lambda data: pa.compress(data, "zstd", asbytes=True),
            lambda data: pa.input_stream(pa.py_buffer(data), "zstd").read(),
        ),
    ],
)
def test_compression_is_kept_and_reproducible(suffix, pack, unpack, monkeypatch):
    content = VISITS.read_bytes()
    data = write(pack(content[:999]) + pack(content[999:]), f"data.csv{suffix}")
    ds.split(VISITS, stratify="outcome", out="plain")
    ds.split(data, stratify="outcome", out="out")
    monkeypatch.setenv("DSPLIT_BLOCK_BYTES", "500")
    monkeypatch.setattr("time.time", lambda: 1e9)
    ds.split(data, stratify="outcome", out="again")
    assert snapshot() == snapshot("again") and unpack(snapshot()[f"test.csv{suffix}"]) == snapshot("plain")["test.csv"]
    assert "the input" in ds.verify("out", data)
    refused("is truncated", write(pack(content)[:-20], data))


def test_gzip_may_end_in_zeros_but_in_nothing_else():
    packed = gzip.compress(VISITS.read_bytes())
    result = ds.split(write(packed + bytes(1 << 20), "data.csv.gz"), out="out")
    assert parts(result) == parts(ds.split(VISITS))
    assert manifest()["inputs"][0]["hash"] == f"xxh3_128:{xxhash.xxh3_128_hexdigest(packed + bytes(1 << 20))}"
    for damaged in (packed + b"more", packed[:-8] + bytes(4) + packed[-4:], packed[:500] + b"\xff" * 50 + packed[550:]):
        refused("not a gzip file", write(damaged, "data.csv.gz"))


def test_a_workbook():
    book = openpyxl.Workbook()
    for row in [["Visits"], [], ROWS[0], *([a, pd.Timestamp(b), float(c), d] for a, b, c, d in ROWS[1:])]:
        book.active.append(row)
    book.save("data.xlsx")
    assert [parts(ds.split("data.xlsx", **keys)) for keys in KEYS] == clean_results()
    codes = book.create_sheet("Codes")
    for row in [["id", "n"], ["00123", 1], [], ["NA", "#DIV/0!"], ["x", 2.0]]:
        codes.append(row)
    book.save("data.xlsx")
    refused("--sheet", "data.xlsx")
    assert parts(ds.split("data.xlsx", **KEYS[0])) == clean_results()[0]
    ds.split("data.xlsx", sheet="codes", no_shuffle=True, out="out")
    assert snapshot()["train.csv"] == b"id,n\n00123,1\nNA,#DIV/0!\n"


def test_companions():
    write("".join(f"en {n}\n" for n in range(9)), "corpus.en")
    write("".join(f"de {n}\n" for n in range(9)), "corpus.de")
    dsplit("holdout corpus.en --format lines --with corpus.de --test 2 -o out")
    assert snapshot()["test.en"].replace(b"en", b"de") == snapshot()["test.corpus.de"]
    dsplit("verify out --data corpus.en --with corpus.de")

    pd.DataFrame({"y": list("ab") * 6}).to_parquet("y.parquet")
    result = ds.split(table("X.csv", rows=12), with_="y.parquet", stratify="y", out="xy")
    assert (
        parts(result) == parts(ds.split("y.parquet", stratify="y")) and len(pd.read_parquet("xy/test.y.parquet")) == 3
    )
    refused("has 12 rows but .* has 11", "X.csv", with_=table("short.csv", rows=11))
    refused("'z.csv:y'", "y.parquet", with_=table("z.csv", y="aabb" * 3), stratify="y")


def test_pipelines():
    rows = "n,y\n" + "".join(f"{n},{n % 3}\n" for n in range(200_000))
    write(gzip.compress(rows.encode(), 1), "big.csv.gz")
    piped = "set -o pipefail; gzip -dc big.csv.gz | dsplit holdout - --stratify y --stdout train -q | head -2"
    done = subprocess.run(["bash", "-c", piped], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"") and done.stdout.startswith(b"n,y\n")
    assert list(snapshot(".")) == ["big.csv.gz"]
    streamed = dsplit("kfold - -k 12 --stdout fold_2/valid", input=VISITS.read_bytes()).stdout
    printed = dsplit("kfold - -k 12 --json", input=VISITS.read_bytes()).stdout
    assert streamed == Path("stdin_split/fold_02/valid.csv").read_bytes()
    assert json.loads(printed)["inputs"] == manifest("stdin_split")["inputs"]
    assert "'train'" in dsplit(f"holdout {VISITS} --stdout valid", 2).stderr


def test_an_endless_record_is_refused_under_a_memory_cap():
    with open("data.csv", "wb") as stream:
        stream.write(b"a,b\n" + b"1,2\n" * 2000 + b'3,"' + b"x" * 200_000)
        stream.truncate(3 << 30)
    cap = (1 << 30, 1 << 30)
    done = dsplit("holdout data.csv --threads 2", 1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, cap))
    assert "line 2,002 passes the limit of 256 MB" in done.stderr


def test_an_error_about_keys_names_an_empty_row_as_its_likely_cause():
    refused("no group.*likely cause.*--empty-rows skip", write("a,g\n1,x\n,\n2,y\n"), group="g")


@pytest.mark.parametrize("emit", ["files", "column"])
def test_parts_without_a_header_verify_whatever_their_first_rows(emit):
    ds.split(write("1,a,x\n2,b,y\n3\n4,c,z\n"), "loo", header=False, label="3", emit=emit, out="out")
    assert "class proportions" in ds.verify("out")


BODY = "".join(f"w{n},{n}\n" for n in range(20))


@pytest.mark.parametrize(
    ("content", "options", "header", "rows"),
    [
        ('text,label\n"one\ntwo",1\nfoo,unsure\n' + BODY, {}, "text,label", 22),
        (("text,label\nfoo,unsure\n" + BODY).replace("\n", "\r\r\n"), {}, "text,label", 21),
        ("Sales 2024,\n,\nname,amount\n" + BODY, {}, "name,amount", 20),
        ("Report,Sales,\nDate,2024-01-01,\n,,\nname,n,m\n" + BODY.replace("\n", ",1\n"), {}, "name,n,m", 20),
        ("Sales report, 2024\nname,amount\n" + BODY, {"group": "name"}, "name,amount", 20),
        ("# a,b\ninf,1\n" + BODY.replace("w", ""), {}, "# a,b", 21),
        ("# a\n1.5\n2.5\n3.5\n", {}, "# a", 3),
        ("Gewicht, kg;Maß, cm\n0,5;0,25\n1,5;1,25\n2,5;3,25\n", {"group": "Maß, cm"}, "Gewicht, kg;Maß, cm", 3),
        ("tags\n1;2\n3;4\n5;6\n", {"group": "tags"}, "tags", 3),
        ("1,,,,\n" + BODY.replace("\n", ",1,1,1\n"), {"header": False}, "1,,,,", 21),
        ("#love it,1\n" + BODY, {"header": False}, "#love it,1", 21),
    ],
)
def test_no_row_is_taken_for_a_title_or_a_header(content, options, header, rows):
    result = ds.split(write(content), no_shuffle=True, out="out", **options)
    assert sum(sizes(result)) == rows and Path("out/train.csv").read_text().splitlines()[0] == header


def test_a_gap_near_the_top_of_two_columns_is_ambiguous():
    refused("--skip-rows 3", write("text,label\na,1\n\nfoo,unsure\n" + BODY))
    assert sum(sizes(ds.split("data.csv", group="text"))) == 22


def test_blank_rows_that_mixed_line_ends_would_swallow():
    refused("--empty-rows skip", write("y\na\rb\n\nc\n"))


def test_a_workbook_keeps_shown_zeros_and_needs_its_results():
    book = openpyxl.Workbook()
    for row in [["code", "n"], [1, 1], [2, 2], [3, 3]]:
        book.active.append(row)
    book.active["A2"].number_format = "00000"
    book.save("data.xlsx")
    ds.split("data.xlsx", no_shuffle=True, out="out")
    assert snapshot()["train.csv"] == b"code,n\n00001,1\n2,2\n"
    book.active["B3"] = "=1+1"
    book.save("data.xlsx")
    refused("no stored result, first in B3", "data.xlsx")
