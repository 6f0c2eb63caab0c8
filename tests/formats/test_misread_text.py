"""Text files that would be misread without a word: each is read rightly, or stops the run."""

import csv
import io
import json
from pathlib import Path

import pytest
from helpers import manifest, parts, refused, sizes, snapshot, table, warned, write
from hypothesis import given, strategies as st

import dataset_split as ds

HEADER, ROWS = "id,name,amount\n", [f"{n},item {n},{n * 3}\n" for n in range(12)]


def all_rows(result):
    return sorted(row for name in result.parts for row in result.read(name).astype(str).to_numpy().tolist())


@pytest.mark.parametrize("block", ["16", "4096"])
@pytest.mark.parametrize(
    ("place", "line", "what"),
    [
        (6, HEADER, "line 8 looks like the header again"),
        (6, '\ufeff"id","name","amount"\r\n', "line 8 looks like the header again"),
        (3, "# checked by hand\n", "line 5 looks like a comment"),
        (3, "# checked, signed, sealed\n", "line 5 looks like a comment"),
        (0, "# one, two, three, four\n", "line 2 looks like a comment"),
        (0, "no.,,kg\n", "line 2 looks like units"),
        (5, "Subtotal,,30\n", "line 7 looks like totals"),
        (12, "Total,,198\n", "line 14 looks like totals"),
        (12, ",Total,198\n\nPrinted by the ledger\n", "line 14 looks like totals"),
        (12, "(12 rows)\n", "line 14 looks like a note"),
        (4, '90,"5 inch,1\n91,b,2\n92,7 inch",3\n', "line 6 joins lines"),
    ],
)
def test_odd_rows(place, line, what, block, monkeypatch):
    monkeypatch.setenv("DSPLIT_BLOCK_BYTES", block)
    ds.split(write(HEADER + "".join(ROWS), "clean.csv"), group="id", out="clean")
    data = write(HEADER + "".join([*ROWS[:place], line, *ROWS[place:]]))
    refused(f"{what}.*--odd-rows skip", data, group="id")
    ds.split(data, group="id", odd_rows="skip", out="out")
    assert all(snapshot()[name] == snapshot("clean")[name] for name in ("train.csv", "test.csv"))
    odd = manifest()["inputs"][0]["odd_rows"]
    assert sum(sizes(ds.split(data, odd_rows="keep"))) == 12 + odd > 12 and ds.verify("out", data)


@pytest.mark.parametrize(
    "content",
    [
        "name,n\nx,1\n#tag,2\ny,3\n# love it,4\n",
        "text,y\ngood,pos\n# love it,pos\nbad,neg\ntotal,neg\n",
        "word\na\nword\n#b\ntotal\n",
        "n,y\n1,a\n#N/A,b\n3,a\n4,b\n",
        "kind,n\ntotal,1\npart,2\ntotal,3\ntotal,4\n",
        'n,text\n1,"hello\nbye, now"\n2,b\n3,c\n4,d\n',
        'name,address\nAl,1 Main St\nCy,2 Main St\nBob,"12 High St\nLondon, UK"\nDi,3 Main St\n',
        "text,y\na,0\nb,1\n#happy day,unsure\ne,1\n",
        "name,a,b\nr0,ND,ND\nr1,1,2\nr2,2,3\nr3,3,4\n",
        "name,a,b\nr0,\\N,\\N\nr1,1,2\nr2,2,3\nr3,3,4\n",
        "name,price\nbook,€5\npen,1\nink,2\ncap,3\n",
        "op,ms\nmean,3\nmax,4\nmin,2\nsum,5\n",
        "Sales 2020\nStore 1\nStore 2\nStore 3\nStore 4\n",
        "n,text\n1,a\0b\n2,b\n3,c\n4,d\n",
        'n,path\n1,"C:\\dir\\"\n2,b\n3,"say ""a\\"""\n4,d\n',
    ],
)
def test_a_line_that_could_well_be_data_is_data(content):
    result = ds.split(write(content), out="out", strict=True)
    assert sum(sizes(result)) == 4 and ds.verify("out", "data.csv")


def test_a_last_row_of_totals_under_names():
    refused("line 7 looks like totals", write("name,n\na,1\nb,2\nc,3\nd,4\ne,5\nTotal,15\n"))
    refused("line 5 looks like a footer", write("name,n\na,1\nb,2\nc,3\nSource: the ledger\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,v,w\na,1,2\nb,2,3\nc,3,4\nTotal,6,-\n", "line 5 looks like totals"),
        ("name,v\na,1\nb,2\nc,3\ntotal,6\n", "line 5 looks like totals"),
        ("id,v\n1,1\n2,2\n3,3\n4,4\nTotal sales,10\n", "line 6 looks like totals"),
        ("label\ncat\ndog\ncat\n" * 2, "line 5 looks like the header again"),
        ("a,b\n1,2\n3,4a,b\n5,6\n7,8\n", "line 3 has the header again at its end"),
        ('id,t,y\n1,"5 inch,a\n2,6,b\n3,7 inch",a\n4,x,a\n5,"real\nprose",b\n6,z,a\n', "line 2 joins lines"),
    ],
)
def test_more_lines_that_are_no_rows(content, message):
    refused(message, write(content))


def test_without_a_header_a_first_row_may_start_with_a_hash():
    assert sum(sizes(ds.split(write("# love it,pos\nbad,neg\ngood,pos\nfine,pos\n"), header=False))) == 4
    assert sum(sizes(ds.split(write("# x,y\n1,2\n3,4\n5,6\n"), header=False))) == 3


@pytest.mark.parametrize(
    "content", ["red,yes\n" * 4, "1.5 2 ? 0\n2.5 3 4 1\n3.5 1 2 0\n", "1::F::25\n2::M::56\n3::M::25\n"]
)
def test_a_first_row_is_not_made_a_header(content):
    refused("--no-header", write(content))


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ('[{"a": 1},\n{"a": 2}]', "json, coco"),
        ('{"a": 1}\n{"a": 2}\n', "jsonl"),
        (">one\nACGT\n>two\nGGCC\n", "fasta"),
        ("a\tO\nb\tO\n\nc\tO\nd\tO\n", "blocks"),
        ("% x\n@relation r\n@attribute a real\n@data\n1\n2\n", "arff"),
        ("Well, yes\nOh, no\nHello, you\n", "lines, csv, tsv"),
    ],
)
def test_no_advice_tears_records(content, advice):
    refused(f"--format with one of {advice}\\.$", write(content, "data.txt"))


def test_backslash_escapes():
    data = write('id,text,y\n1,"a 5\\" nail\nand more",a\n2,b,a\n3,c,b\n4,d,b\n')
    refused("line 2 has a backslash.*--escape", data)
    result = ds.split(data, escape="\\", out="out")
    assert all_rows(result)[0] == ["1", 'a 5" nail\nand more', "a"] and sum(sizes(result)) == 4
    assert ds.verify("out", data)
    data = write('id,text\n1,"say \\"hi\\" now"\n2,C:\\data\n')
    refused("--escape", data, to="jsonl")
    assert all_rows(ds.split(data, escape="\\", to="jsonl", out="json")) == [["1", 'say "hi" now'], ["2", "C:\\data"]]
    refused("--escape", write('id,t,y\n1,"nail 5\\"",a\n2,b,b\n3,"bolt 7\\"",a\n4,d,b\n5,e,a\n'), odd_rows="skip")
    refused("never closed.*--escape", write('id,text\n1,b\n2,"five\\""\n3,c\n'))


CELLS = st.text(st.sampled_from('ab,"\\\nポ|'), max_size=6).map("x{}".format) | st.just("\\" * 131)


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=2, max_size=6),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL, csv.QUOTE_NONE]),
    st.sampled_from(["utf-8", "shift_jis"]),
    st.integers(1, 90),
)
def test_whatever_the_csv_module_escapes_is_read_back(rows, quoting, encoding, block):
    text = io.StringIO()
    dialect = {"delimiter": "|", "escapechar": "\\", "doublequote": False, "quoting": quoting, "lineterminator": "\n"}
    csv.writer(text, **dialect).writerows([("a", "b"), *rows])
    options = {"escape": "\\", "sep": "|", "encoding": encoding, "header": True, "quotes": True, "odd_rows": "keep"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DSPLIT_BLOCK_BYTES", str(block))
        result = ds.split(write(text.getvalue().encode(encoding)), no_shuffle=True, test=1, skip_rows=0, **options)
        assert all_rows(result) == sorted(map(list, rows))


@pytest.mark.parametrize("encoding", ["shift_jis", "gbk", "iso2022_jp", "utf-16", "cp932"])
def test_separators_inside_characters(encoding):
    names = ["ポスト", "表示", "億", "ソ"] * 2
    data = write(
        ("name|y|note\n" + "".join(f"{name}|{'ab'[n % 2]}|\n" for n, name in enumerate(names))).encode(encoding)
    )
    result = ds.split(data, stratify="y", encoding=encoding, out="out")
    assert list(result.manifest["classes"]) == ["a", "b"] and ds.verify("out", data)
    assert Path("out/test.csv").read_bytes().decode(encoding).splitlines()[1].split("|")[0] in names
    ds.split(data, encoding=encoding, to="csv", no_shuffle=True, out="converted")
    assert Path("converted/test.csv").read_text() == "name,y,note\n億,a,\nソ,b,\n"


def test_a_separator_that_may_be_half_of_a_character():
    refused("--encoding", write("name|y|note\nポスト|a|\nx|b|\nポスト|a|\nz|b|\n".encode("shift_jis")), stratify="y")


def test_a_character_with_two_spellings_keeps_its_bytes():
    ds.split(write(b"name|y\nx|a\n\xfb\xfc|b\n"), encoding="cp932", no_shuffle=True, out="out")
    assert Path("out/test.csv").read_bytes() == b"name|y\n\xfb\xfc|b\n"


def test_json_lines_in_another_encoding():
    data = write("".join(f'{{"é": "{"àb"[n % 2]}", "n": {n}}}\n' for n in range(8)).encode("cp1252"), "data.jsonl")
    result = ds.split(data, stratify="é", encoding="cp1252", emit="column", column="à", out="out")
    assert list(result.manifest["classes"]) == ["b", "à"] and ds.verify("out", data)
    assert list(json.loads(Path("out/data.jsonl").read_text("cp1252").splitlines()[0])) == ["é", "n", "à"]
    converted = ds.split(data, encoding="cp1252", to="jsonl", out="converted")
    assert '"é"' in Path("converted/test.jsonl").read_text() and "é" in converted.read("test")
    assert ds.verify("converted", data) and sum(sizes(ds.split(data))) == 8
    refused("--encoding", data, to="csv")


def test_files_keep_their_order_where_it_matters():
    months = [table("jan.csv", month="jj"), table("feb.csv", month="ff")]
    result = ds.split(months, with_=table("y.csv", y="jjff"), out="out")
    assert [entry["path"] for entry in result.manifest["inputs"]] == ["jan.csv", "feb.csv", "y.csv"]
    assert ds.verify("out", months[::-1], "y.csv")
    assert ds.split(months).manifest["inputs"][0]["path"] == "feb.csv"
    pieces = [write(f"n\n{n}\n", f"data/p{n}.csv") for n in range(1, 11)]
    for data in (pieces, "data", "data/*.csv"):
        assert ds.split(data, no_shuffle=True, test=1).read("test").n.tolist() == [10]


def test_by_position_follows_the_order_of_the_split():
    for folder in "xy":
        for n in range(1, 11):
            write(f"n\n{n}\n", f"{folder}/p{n}.csv")
    expected = ds.split("x", to="tsv", out="stored").read("test")
    write("n\n01\n", "y/p1.csv")
    assert ds.apply("stored", "y", by_position=True).read("test").n.astype(int).tolist() == expected.n.tolist()
    ds.split([table("jan.csv", rows=3), table("feb.csv", rows=5)], out="months")
    with pytest.raises(ds.DataError, match=r"order of 'feb\.csv', 'jan\.csv'"):
        ds.apply("months", [table("j.csv", y="abc"), table("f.csv", y="abcde")], by_position=True)


def test_companions_with_blank_lines_in_different_places():
    x, y = write("a,b\n1,2\n\n3,4\n5,6\n", "x.csv"), write("c,d\n1,2\n3,4\n\n5,6\n", "y.csv")
    refused("different places.*--empty-rows keep", x, with_=y)
    assert sum(sizes(ds.split(x, with_=y, empty_rows="keep"))) == 4
    assert sum(sizes(ds.split(x, with_=write("c,d\n1,2\n\n3,4\n5,6\n\n\n", "y.csv")))) == 3


def test_millions_of_blank_lines():
    refused("empty", write("\n" * 10**7))
    assert sum(sizes(ds.split(write("a,b\n1,2\n" + "\n" * 10**7 + "3,4\n")))) == 2


def test_json_values_that_no_type_fits():
    data = write('{"v": [1, "a"], "x": -Infinity}\n{"v": [2], "x": 1.5}\n', "data.jsonl")
    result = ds.split(data, to="parquet", no_shuffle=True, out="out")
    assert "'v'" in warned(result)["type-lost"] and manifest()["warnings"][0]["code"] == "type-lost"
    assert result.read("train").to_dict("list") == {"v": ['[1, "a"]'], "x": [-float("inf")]}
    refused("--allow type-lost", data, to="parquet", strict=True)


def test_hashed_ids_that_were_saved_as_floats():
    expected = parts(ds.split(table(id=range(50)), hash="id"))
    data = table(id=[f"{n}.0" for n in range(50)])
    assert parts(ds.split(data, hash="id")) == expected != parts(ds.split(data, hash="id", case="keep"))


def test_numbers_past_the_header_in_only_some_rows():
    data = write("a,b\nx,1\ny,2,5\nz,3,6\nw,4,7\n")
    result = ds.split(data, out="out")
    assert result.manifest["rows"] == 4 and ds.verify("out", data)
