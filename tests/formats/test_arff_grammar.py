"""ARFF rows and headers, as Weka tokenizes them."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import refused, write

import dataset_split as ds

HEADER = "@relation r\n@attribute name string\n@attribute label {no,yes}\n@data\n"


def read_rows(result):
    frame = pd.concat([result.read("train"), result.read("test")])
    return frame.fillna("<missing>").to_numpy().tolist()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a\tyes", ["a", "yes"]),
        ("a   yes", ["a", "yes"]),
        (",a,, ,yes,", ["a", "yes"]),
        ("'a b' 'yes'", ["a b", "yes"]),
        ("a,yes% it's {1}, a comment", ["a", "yes"]),
        ("a,yes,{0.5}", ["a", "yes"]),
        ("a yes { 1e-3 } % weighted", ["a", "yes"]),
        ("{0 a,1 yes},{3}", ["a", "yes"]),
        ("{ 0\t'a}, b' 1,yes } {3} % weighted", ["a}, b", "yes"]),
        ("{0 a} % sparse", ["a", "no"]),
        ("{},{2}", ["0", "no"]),
        ("'{',?", ["{", "<missing>"]),
        ("'',yes", ["<missing>", "yes"]),
        (r"'a\u001Eb',yes", ["a\x1eb", "yes"]),
        (r"'\\u001E\\n\n\%\101\f\é',yes", ["\\u001E\\n\n%A\fé", "yes"]),
    ],
)
def test_arff_row_parses_to_weka_values(line, expected):
    path = write(f"{HEADER}first,no\n{line}\r\n,,\nlast,no\n", "data.arff")
    result = ds.split(path, no_shuffle=True, test=1)
    assert read_rows(result) == [["first", "no"], expected, ["last", "no"]]


def test_arff_weights_stay_in_parts_and_out_of_classes():
    lines = [f"{{0 row{index},1 yes}},{{{index + 1}}}\n" for index in range(4)]
    lines += [f"row{index}\tyes\n" for index in range(4, 8)]
    result = ds.split(write(HEADER + "".join(lines), "data.arff"), stratify="label", out="out")
    assert not result.warnings
    assert Path("out/train.arff").read_text() == HEADER + "".join(lines[index] for index in result.indices("train"))
    assert {label for _, label in read_rows(result)} == {"yes"}


def test_arff_relational_attribute_is_one_column():
    header = (
        "@relation r\n@attribute bag relational % nested\n@attribute x real\n@attribute inner RELATIONAL\n"
        "@attribute y real\n@end inner\n@END bag\n@attribute\tlabel\t{ no yes } % classes\n@data\n"
    )
    path = write(header + "\"1,'2'\\n3,'4'\",yes\n{0 '5,?'}\n", "data.arff")
    result = ds.split(path, no_shuffle=True, test=1)
    assert list(result.read("test").columns) == ["bag", "label"]
    assert read_rows(result) == [["1,'2'\n3,'4'", "yes"], ["5,?", "no"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("New York,yes", "has 3 values, but the header has 2"),
        (",yes", "has 1 values"),
        ("'a,yes", "has an unclosed quote"),
        ("a,yes}", "has an unclosed quote or a misplaced brace"),
        ("{0 a,1 yes", "is not a sparse row"),
        ("{0 a,1}", "is not a sparse row"),
        ("{2 a}", "is not a sparse row"),
        ("{x a}", "is not a sparse row"),
        ("{", "is not a sparse row"),
    ],
)
def test_arff_reader_rejects_invalid_row(line, message):
    refused(f"line 6 {message}", write(f"{HEADER}first,no\n{line}\nlast,no\n", "data.arff"))


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (HEADER.replace("@data", "@data a,no"), "values on the @data line"),
        (HEADER.replace("string", "relational"), "no @end line for the relational attribute name"),
    ],
)
def test_arff_reader_rejects_invalid_header(header, message):
    refused(message, write(header + "b,no\nc,yes\n", "data.arff"))
