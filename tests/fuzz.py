"""Coverage-guided fuzzing of the record finder, dialect detection and the JSON scanner: make fuzz."""

import contextlib
import os
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["dataset_split"]):
    import dataset_split as ds
    import dataset_split.commands.split
    import dataset_split.formats.convert

from reference import assert_agrees_with_csv, assert_agrees_with_json

SEEDS = [
    b'[{"a": "x,]\\\\", "b": [1, {"c": null}]},\n {"a": "\\"}"} , {}]\n',
    b'{"v": {"w": []}, "data": [1, "2", [3]], "z": 0}',
    b"1::a::2\n3::b::4\n 5::c:::6\n",
    b"n,y\n1,a\n2,b\n3,a\n4,b\n",
    b'sep=;\r\nTitle;\r\n\r\n"n";"y"\r\n1,5;"a\nb"\r\n2;""\r\n;\r\n',
    b"# x\n# n\ty\n1\t2\n3\t4\n",
]
OPTIONS = [
    {},
    {"label": "y"},
    {"header": False, "label": "1"},
    {"to": "jsonl"},
    {"emit": "column"},
    {"format": "jsonl"},
]


def one_input(data):
    if len(data) < 2:
        return
    choice, block, text = data[0], data[1] + 1, data[2:]
    os.environ["DSPLIT_BLOCK_BYTES"] = str(block * 4)
    if text.lstrip()[:1] in (b"[", b"{"):
        os.environ["DSPLIT_BLOCK_BYTES"] = str(block)
        assert_agrees_with_json(text)
        return
    if b" " * 60 not in text:
        assert_agrees_with_csv(text, block, spaced=choice & 64 > 0)
    Path("data.csv").write_bytes(text)
    with contextlib.suppress(ds.SplitError):
        ds.split("data.csv", out="out", force=True, threads=1, **OPTIONS[choice % len(OPTIONS)])
        try:
            ds.verify("out", "data.csv")
        except ds.SplitError as error:
            raise AssertionError(f"a fresh split must verify: {error}") from error


if __name__ == "__main__":
    warnings.simplefilter("ignore", ds.SplitWarning)
    os.chdir(tempfile.mkdtemp())
    os.mkdir("corpus")
    for number, seed in enumerate(SEEDS):
        for choice in range(len(OPTIONS)):
            Path(f"corpus/{number}-{choice}").write_bytes(bytes([choice, 9]) + seed)
    atheris.Setup([*sys.argv, "-max_len=400", "corpus"], one_input)
    atheris.Fuzz()
