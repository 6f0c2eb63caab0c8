"""Every hint is a command that runs."""

import ast
import re
import shlex
from functools import cache
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, picture, write
from in_process import invoke_cli, run_successfully

from dataset_split.cli.program import dsplit
from dataset_split.options.declarations import AUDIT_OPTIONS, OPTIONS
from dataset_split.options.registry import STRATEGIES

FLAG_PATTERN = r"(?<![\w-])(?:--[a-z][a-z-]*[a-z]|-[kop]\b)"
# A message advises an option if a flag follows an imperative verb, or starts a sentence other than the first.
ADVICE_PATTERN = re.compile(
    r"(?<![\w-])(?:pass|use|try|lower|raise|check|choose|add|drop|name|move|change|convert|correct|give|see|match|write|run"
    rf"|make|create|group|split it|replace)\b[^.]*{FLAG_PATTERN}|[.}}] {FLAG_PATTERN}[^.]* "
    r"(?:joins|tells|changes|drops|reads|writes|reports|leaves|makes)",
    re.IGNORECASE,
)
AUDIT_NOTE = "A note may be a leak too"
SWITCHES = {flag for option in OPTIONS.values() if not option.takes for flag in option.flags.split("/")}


def format_csv(row_count=24, **columns):
    """Return a CSV with a unique column `n`. Each of `columns` is a function of the row index, or a cyclic list."""
    lines = [",".join(["n", *columns])]
    for index in range(row_count):
        cells = [values(index) if callable(values) else values[index % len(values)] for values in columns.values()]
        lines.append(",".join(map(str, [index, *cells])))
    return "\n".join(lines) + "\n"


def write_parquet(name, **columns):
    pq.write_table(pa.table(columns), name)


def write_intervals(name):
    table = pa.table({"a": pa.array([(index, 0, 0) for index in range(8)], pa.month_day_nano_interval())})
    with pa.ipc.new_file(name, table.schema) as writer:
        writer.write_table(table)


def write_workbook(name):
    from openpyxl import Workbook

    workbook = Workbook()
    for sheet in (workbook.active, workbook.create_sheet("second")):
        for row in [["n", "y"], *([index, "a"] for index in range(8))]:
            sheet.append(row)
    workbook.save(name)


def write_directory(name, suffix="jpg"):
    for index in range(8):
        write(f"content {index}", f"{name}/{'ab'[index % 2]}/{index}.{suffix}")


def write_mixed_formats(name):
    write(format_csv(), f"{name}/a.csv")
    write_parquet(f"{name}/b.parquet", n=range(24))


def write_manifest_data(name):
    write_directory("media")
    write(format_csv(8, image=lambda index: f"media/{'ab'[index % 2]}/{index}.jpg"), name)


def write_photo_table(name):
    """Write eight images, and a table that names them in `file` and in the Hugging Face column `image`."""
    paths = [f"photo{index}.png" for index in range(8)]
    for seed, path in enumerate(paths):
        picture(seed).save(path)
    image_type = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    images = pa.array([{"path": path} for path in paths], image_type)
    write_parquet(name, file=paths, image=images, clip=[f"{index}.wav" for index in range(8)])


def write_drifting_data(name):
    """Write rows of 40 patients whose `score` drifts with `date`, so that both leak detectors report it."""
    rng = np.random.default_rng(0)
    patients, offsets = rng.integers(0, 40, 240), rng.normal(0, 1, 40)
    text = format_csv(
        240,
        patient=lambda index: f"p{patients[index]}",
        height=lambda index: round(170 + 9 * offsets[patients[index]], 2),
        date=lambda index: np.datetime64("2024-01-01") + np.timedelta64(index, "D"),
        score=lambda index: round(index / 10 + rng.normal(0, 0.3), 3),
        y=lambda index: "ab"[index >= 120],
        lat=lambda index: index * 7 % 50,
        lon=lambda index: index * 11 % 47,
    )
    write(text, name)


# The content of each input, or a function that writes it. A test writes only those that its commands name.
INPUTS = {
    "data.csv": format_csv(y="ab", g="pqrstu", t=int, end=lambda index: index + 99, x=int, z=[0], half="lr"),
    "other.csv": format_csv(y="ba", g="pqrstu", t=int),
    "more.csv": format_csv(28, y="ab", g="pqrstu"),
    "shifted.csv": format_csv(t=lambda index: index + 100, g="pqrstu"),
    "bridged.csv": format_csv(24, a=lambda index: index, b=lambda index: index)
    + "".join(f"{24 + index},{index},{index + 1}\n" for index in range(12)),
    "diagonal.csv": format_csv(a=int, b=int),
    "reversed.csv": format_csv(a=lambda index: 23 - index),
    "months.csv": format_csv(12, month=lambda index: f"2024.{index + 1}"),
    "odd_dates.csv": format_csv(day=lambda index: f"2024_01_{index + 1:02}"),
    "stamps.parquet": lambda name: write_parquet(name, day=pa.array([19800, 19801], pa.date32())),
    "compact.csv": format_csv(day=lambda index: 20240101 + index),
    "titled.csv": "Survey\nname,y\nann,a\nbo,b\ncy,a\n",
    "glued.csv": format_csv(6, y="ab").rstrip() + format_csv(6, y="cd"),
    "bare.csv": format_csv(6, y="ab") + ",\n7,a\n",
    "joined.csv": format_csv(y=lambda index: {20: '"a', 21: 'b"c'}.get(index, "b")),
    "open_header.csv": '"n,y\n1,a\n2,b\n3,c\n',
    "latin_keys.csv": format_csv(y=["caf\xe9", "tea"]).encode("latin-1"),
    "table.arff": format_csv(y="ab"),
    "table.parquet": format_csv(y="ab"),
    "lines.json": '{"a": 1}\n{"a": 2}\n{"a": 3}\n',
    "tags.conll": "a O\n\nb O\n\nc O\n\nd O\n",
    "renamed.csv": format_csv(id=lambda index: index),
    "sorted.csv": format_csv(y=lambda index: "ab"[index // 12]),
    "hundreds.csv": format_csv(120),
    "cased.csv": format_csv(y=["a", "A", "b"], g=["p", "P", "q", "r", "s", "t"]),
    "na.csv": format_csv(y=["a", "NA"], g=["p", "", "q", "r"]),
    "numbers.csv": format_csv(66, whole=lambda index: index % 22, real=lambda index: index + 0.5),
    "dirty.csv": format_csv(real=lambda index: index + 0.5 if index else "unknown"),
    "commas.csv": format_csv(price=lambda index: f'"{index + 1},250"' if index else "950"),
    "tags.csv": format_csv(tags=["a|b", "b|c", "a"], flag=["yes", "maybe"]),
    "dates.csv": format_csv(12, dmy=lambda index: f"{index + 1:02}/03/2024", ymd=lambda index: 20240101 + index),
    "iso.csv": format_csv(day=lambda index: f"2024-01-{index + 1:02}"),
    "gaps.csv": format_csv(4, day=["2024-01-01", "2024-01-08", "2024-01-15", "2024-01-22"]),
    "century.csv": format_csv(day=["13/01/68", "14/01/70", "15/01/99", "16/01/05"]),
    "ties.csv": format_csv(40, t=lambda index: min(index, 10) if index < 38 else index),
    "chain.csv": format_csv(a=lambda index: index // 2, b=lambda index: (index + 1) // 2),
    "uneven.csv": format_csv(20, g="aaaaaaaaaaaaaaabbbbb"),
    "geo.csv": format_csv(lat=lambda index: index, lon=lambda index: 100 + index),
    "parts.csv": format_csv(split=["train", "test", "extra"], two=["train", "test"], g="pqr"),
    "copies.csv": "a,b\n" + "a sentence that is far too long to be repeated by chance,1.234567\n" * 2,
    "headless.csv": "".join(f"{index},{index}.5\n" for index in range(12)),
    "repeated.csv": format_csv(6, y="ab") + format_csv(6, y="cd"),
    "truncated.csv": format_csv(y="ab", g="pq") + "24,a",
    "wide.csv": format_csv(y="ab") + "24,a,b\n",
    "objects.csv": '{"a": 1, "b": 2}\n{"a": 2, "b": 3}\n{"a": 3, "b": 4}\n',
    "escaped.csv": format_csv(y=['"a \\"b\\", c"', "d"]),
    "unclosed.csv": format_csv(y=lambda index: '"a' if index == 20 else "b"),
    "latin.csv": ("n,caf\xe9\n" + "".join(f"{index},{'ab'[index % 2]}\n" for index in range(8))).encode("latin-1"),
    "table.unknown": format_csv(y="ab"),
    "array.jsonl": '[\n{"a": 1},\n{"a": 2},\n{"a": 3}\n]\n',
    "split.jsonl": "".join(f'{{"split": {index}}}\n' for index in range(8)),
    "broken.jsonl": "".join(f'{{"a": {index}}}\n' for index in range(8)) + '{"a": ',
    "blank_top.csv": "a,c\n1,x\n\n2,y\n3,x\n4,y\n",
    "blank_end.csv": "b,d\n1,x\n2,y\n3,x\n\n4,y\n",
    "six.csv": format_csv(5),
    "blank.txt": "a\n\nb\nc\n",
    "full.txt": "a\nb\nc\nd\n",
    "infinite.parquet": lambda name: write_parquet(name, a=[1.0, 2.0, 3.0, np.inf]),
    "surrogate.jsonl": "".join(f'{{"a": "\\ud83d {index}"}}\n' for index in range(8)),
    "interval.arrow": write_intervals,
    "cube.npy": lambda name: np.save(name, np.arange(32).reshape(8, 2, 2)),
    "book.xlsx": write_workbook,
    "images": write_directory,
    "mixed": write_mixed_formats,
    "listing.csv": write_manifest_data,
    "photos.parquet": write_photo_table,
    "drift.csv": write_drifting_data,
}


class Hint(NamedTuple):
    """A message with advice, and how a user follows it."""

    fragment: str  # Literal text of the message, both in the source and in the output.
    commands: str  # Separated by " && ". The last one prints the message.
    # The edits that the message advises: `--flag` takes its value from the message, `--flag=VALUE` supplies one that
    # the message leaves open, `!--flag` removes an option, and a command name replaces the command.
    edits: str
    base_command: str | None = None  # The command to edit, if the message advises another than the last.


# fmt: off
HINTS = [Hint(*fields) for fields in [
    # Options
    ("for walk-forward folds", "loo data.csv --time t", "time-series"),
    ("For purged blocks of time, add", "kfold data.csv --time t", "--embargo=1"),
    ("has no effect without", "time-series data.csv --time t --bins 2", "--label=x"),
    ("has no effect without", "audit iso.csv century.csv --bins 2", "--label=n"),
    ("is a duration, which needs", "holdout iso.csv --test 3d", "--time=day"),
    ("counts blocks of time here", "lpo data.csv -k 3", "--time=t"),
    ("The newest rows are not whole groups", "sample data.csv --size 4 --time t --group g", "!--time"),
    ("reports a column's classes", "loo data.csv --stratify y --emit indices", "!--stratify --label=y"),
    ("cannot be empty. For the current", "holdout data.csv --out ''", "--out=."),
    ("One column cannot express", "bootstrap data.csv --emit column", "--emit"),
    ("keeps the input's order; drop", "holdout data.csv --emit column --shuffle-rows", "!--shuffle-rows"),
    ("both a unit, or neither", "holdout geo.csv --coords lat,lon --block 300km --buffer 1", "--buffer=1km"),
    ("in the same unit", "sample data.csv --within y --size 2 --size 50%", "--size=2"),
    # Keys
    ("For a quantity pass", "holdout hundreds.csv --stratify n --bins 0", "--bins=4"),
    ("joins them;", "kfold cased.csv -k 2 --stratify y", "--case"),
    ("tells them apart;", "holdout cased.csv --group g", "--case"),
    ("if they are one key", "holdout cased.csv --hash g --test 0.5", "--case"),
    ("Correct the cell, or pass --na", "holdout dirty.csv --stratify real --bins 2", "--na=unknown"),
    ("Correct the cell, or pass --na", "holdout dirty.csv --pin test:real>20", "--na=unknown"),
    ("--bins changes that", "holdout numbers.csv --label real", "--bins=2"),
    ("If it is a quantity, pass", "holdout numbers.csv --label whole", "--bins"),
    ("If they are missing, pass", "bootstrap na.csv --stratify y", "--na"),
    ("holds text. Drop --bins", "holdout data.csv --stratify y --bins 2", "!--bins"),
    ("Correct the --key pattern", "holdout data.csv --key k=g:(p) --group k", "--key=k=g:(.)"),
    ("Group by one column, or by pairs", "holdout chain.csv --group a --group b", "--group"),
    ("Pass --missing-group", "loo na.csv --group g", "--missing-group"),
    ("For text that lists labels", "holdout tags.csv --multilabel flag", "--label-sep=|"),
    ("Pass --decimal point if", "holdout commas.csv --stratify price --bins 2", "--decimal"),
    ("Pass --decimal point if", "holdout commas.csv --pin test:price>20000", "--decimal"),
    ("without a thousands separator", "holdout numbers.csv --pin test:whole>1,500", "--decimal=comma"),
    ("has a lone surrogate", "holdout surrogate.jsonl --to csv", "--to=jsonl"),
    ("which Parquet cannot store", "holdout interval.arrow --to parquet", "!--to --emit"),
    ("takes the latitude first", "holdout geo.csv --coords lon,lat --block 100km", "--coords=lat,lon"),
    ("whose day and month cannot be told apart", "time-series dates.csv --time dmy -k 2", "--time-format"),
    ("may span a century", "holdout century.csv --time day", "--time-format"),
    ("name what the numbers are", "holdout dates.csv --time ymd --test 3d", "--time-format=%Y%m%d"),
    ("is not one. See", "holdout dates.csv --time ymd --cutoff 2024-01-09", "--time-format=%Y%m%d"),
    ("Add another --id column", "holdout data.csv --time t --id g", "--id=n"),
    ("sort one way as dates", "holdout months.csv --time month", "--time-format"),
    ("name the column's --time-format", "holdout odd_dates.csv --time day", "--time-format=%Y_%m_%d"),
    ("plain numbers in another", "audit compact.csv stamps.parquet --time day", "--time-format=%Y%m%d"),
    ("See dsplit inspect, or", "holdout drift.csv --allow likely-time --dry-run", "--group"),
    # Plans
    ("Change --valid, --step or -k", "time-series gaps.csv --time day --valid 2d --step 3d -k 2", "--valid=7d"),
    ("hold out each one's latest rows", "time-series data.csv --time t --group y -k 2", "!--group"),
    ("hold out each one's latest rows", "time-series data.csv --time t --group y -k 2",
     "holdout --time=t --within=y", "holdout data.csv"),
    ("gives different, less even splits", "kfold uneven.csv -k 2 --group g --seed 1", "!--seed --repeats=2"),
    ("check --time-end.", "holdout data.csv --time t --time-end end", "--time-end=t"),
    ("check --time-end, or lower --embargo", "kfold data.csv --time t -k 2 --embargo 20", "--embargo=1"),
    ("accept that size with", "holdout ties.csv --time t --test 2 --part extra=2", "--part"),
    ("Check --group.", "holdout data.csv --group z", "--group=g"),
    ("Lower --block", "holdout geo.csv --coords lat,lon --block 1000", "--block=2km"),
    ("Copies stay together unless", "holdout copies.csv", "--no-group-duplicates"),
    ("Move --cutoff", "time-series data.csv --time t --cutoff 99", "--cutoff=12"),
    ("or lower --gap", "holdout data.csv --time t --gap 20", "--gap=1"),
    ("folds. Lower -k", "kfold data.csv --time t --embargo 1 -k 30", "-k=3"),
    ("Lower -p", "lpo data.csv --group g -p 6", "-p=1"),
    ("Holding out whole groups leaves", "kfold data.csv --group g --test 0.8 -k 3", "--test=0.2"),
    ("Every train row of", "holdout geo.csv --coords lat,lon --buffer 1000", "--buffer=500m"),
    ("Lower --buffer, or pass a larger", "holdout geo.csv --coords lat,lon --buffer 6 --test 4", "--buffer=1"),
    ("To backtest known groups", "holdout data.csv --time t --group g --test 5", "!--group"),
    ("name a further part with", "predefined parts.csv --by split", "--part=extra"),
    ("separates the group", "predefined parts.csv --by two --group g", "holdout !--by"),
    ("If you meant percentages", "holdout hundreds.csv --train 70 --test 30", "--train"),
    ("If training reads rows in order", "kfold sorted.csv --stratify y", "--shuffle-rows"),
    ("--strict makes this an error", "holdout cased.csv --group g --test 0.5 --strict", "--allow"),
    # Input
    ("looks like data, not a header", "inspect headless.csv", "--no-header"),
    ("does not tell its format", "inspect table.unknown", "--format=csv"),
    ("looks like JSON", "holdout objects.csv", "--format"),
    ("For one JSON array", "holdout array.jsonl", "--format"),
    ("drop a last one with", "holdout broken.jsonl", "--skip-footer=1"),
    ("to leave such lines out", "holdout repeated.csv", "--odd-rows"),
    ("lacks fields and a line end", "holdout truncated.csv", "--skip-footer"),
    ("Quote the cell that holds a separator", "holdout wide.csv --label y", "--skip-footer=1"),
    ("If a backslash escapes quotes", "holdout escaped.csv --label y", "--escape"),
    ("If quotes are plain characters here", "holdout unclosed.csv", "--no-quotes"),
    ("Some names are not UTF-8", "holdout latin.csv --label caf\xe9", "--encoding=latin-1"),
    ("has several sheets", "inspect book.xlsx", "--sheet=second"),
    ("holds several formats", "holdout mixed", "--format=csv"),
    ("Check --header, and --empty-rows", "holdout six.csv --with blank_top.csv --empty-rows skip", "--empty-rows"),
    ("Pass --empty-rows keep if blank lines are rows.", "holdout full.txt --with blank.txt --format lines "
     "--empty-rows skip", "--empty-rows"),
    ("Correct the cell, or pass --files-root", "holdout listing.csv --files image --files-root media",
     "--files-root=."),
    ("may be a title or the header", "holdout titled.csv", "--skip-rows"),
    ("has the header again at its end", "holdout glued.csv", "--odd-rows"),
    ("--empty-rows skip drops it", "holdout bare.csv", "--empty-rows"),
    ("or --quotes if this is one record", "holdout joined.csv", "--no-quotes"),
    ("reads it by the standard rule", "holdout escaped.csv", "--quotes"),
    ("Try --no-quotes or --format", "holdout open_header.csv", "--no-quotes"),
    ("Name the file's --encoding", "holdout latin_keys.csv --stratify y", "--encoding=latin-1"),
    ("Check it, or its --format", "holdout table.arff", "--format=csv"),
    ("Check it, or its --format", "inspect table.parquet", "--format=csv"),
    ("is not one JSON array or object", "holdout lines.json --format json", "--format"),
    ("have blank or skipped lines in different places", "holdout blank_top.csv --with blank_end.csv",
     "--empty-rows"),
    ("pair only with a folder", "holdout listing.csv --with images", "!--with --files=image"),
    ("A folder of files pairs only", "holdout images --with listing.csv", "--files=image", "holdout listing.csv"),
    ("holds file paths, such as", "holdout photos.parquet --near-duplicates file", "--files"),
    ("but no bytes. Embed the images", "holdout photos.parquet --near-duplicates image", "--files --near-duplicates"),
    ("only texts, vectors and images", "holdout photos.parquet --near-duplicates clip", "!--near-duplicates"),
    # Output
    ("Pass --force to replace it, or", "holdout data.csv && holdout data.csv --seed 1", "--force"),
    ("is a file, not a folder", "holdout data.csv --out other.csv", "--out=new"),
    ("Choose an --out outside it", "holdout images --out images/a", "--out=new"),
    ("or raise --max-files", "kfold data.csv --max-files 2", "--emit"),
    ("The data already has a column", "holdout parts.csv --emit column", "--column=part"),
    ("Choose another name with --column", "holdout split.jsonl --emit column", "--column=part"),
    ("Choose another --out", "holdout data.csv -o s && holdout s/train.csv --out s --force", "--out=new"),
    ("choose another --out", "holdout data.csv --out s && kfold data.csv --out s", "--out=new"),
    ("This format has no place for a column", "holdout tags.conll --emit column", "--to"),
    ("--out names a folder", "holdout data.csv --emit column --out one.csv", "!--out --stdout"),
    ("A table of the split has no place", "holdout listing.csv --files image --emit column", "!--files"),
    ("has no place for a column. Add", "holdout images --emit column", "--to"),
    ("cannot hold a row twice", "bootstrap images", "--emit"),
    ("It works with --emit lists", "holdout images --shuffle-rows", "--emit"),
    ("is no table of columns", "holdout cube.npy --to csv", "!--to"),
    ("JSON cannot hold an infinite", "holdout infinite.parquet --to jsonl", "--to"),
    ("exists and is not a dsplit report", "holdout data.csv -o s && report s -o other.csv", "--force"),
    # Stored splits
    ("is unchanged. Next time extend", "holdout data.csv --id n -o s && holdout more.csv --id n --extend s", "-o"),
    ("links groups that the earlier split", "holdout diagonal.csv --id n --group a --group b -o s && "
     "holdout bridged.csv --id n --group a --group b --extend s", "!--extend"),
    ("which a size would move", "holdout data.csv --id n --group g --pin test:n=0 -o s && "
     "holdout data.csv --id n --group g --pin test:n=0 --test 0.5 --extend s", "!--test"),
    ("which belongs to another part", "holdout data.csv --id n --group g --pin test:n=0 -o s && "
     "holdout more.csv --id n --group g --pin test:n=0 --pin test:n=25 --extend s", "!--extend"),
    ("matches both a pinned row", "holdout data.csv --id g --pin test:n=0 -o s && apply s more.csv --id g",
     "!--id --on=g"),
    ("If this is the first run", "holdout data.csv --id n --extend s", "--start"),
    ("leaves rows out by --pin", "shuffle-split data.csv --id n --pin unused:g=p -o s && "
     "shuffle-split data.csv --id n --extend s", "kfold --hash=n", "kfold data.csv -k 2"),
    ("The earlier split knows none", "holdout data.csv --id t -o s && holdout shifted.csv --id t --extend s",
     "!--extend"),
    ("is not the input that this split was made from. Match", "holdout data.csv -o s && apply s other.csv",
     "--by-position"),
    ("so positions do", "holdout more.csv --id n -o s && apply s data.csv --by-position", "--id=n !--by-position"),
    ("pass it as --on", "holdout data.csv --id n -o s && apply s renamed.csv --id id", "!--id --on=id"),
    ("leave them out with", "holdout data.csv --id n -o s && apply s more.csv --id n", "--unknown"),
    ("To add rows to the split", "kfold data.csv --id n -o s && apply s more.csv --id n", "kfold --extend=s",
     "kfold more.csv --id n"),
    ("This split has no stored ids", "holdout data.csv -o s && apply s other.csv --id n", "--id=n", "holdout data.csv"),
    ("so nothing can follow it", "holdout data.csv -o s && apply s other.csv --on g", "--group", "holdout data.csv"),
    ("where NAME is the key to follow", "holdout reversed.csv --id n --group a -o s && apply s data.csv --on t",
     "--key=a=t:(.*) --on=a"),
    ("For its files too, pass", "holdout listing.csv --files image -o s && apply s listing.csv", "--files"),
    (", not in apply.", "holdout cased.csv --stratify y -o s && apply s cased.csv", "holdout --case",
     "holdout cased.csv --stratify y"),
    ("to also compare it with its input", "holdout data.csv --to jsonl -o s && verify s", "--data=data.csv"),
]]
# fmt: on

# Fragments of the messages with advice that HINTS does not trigger, by reason.
UNTRIGGERED = {
    "It needs a very large input.": ["over a million empty lines", "vectors; the limit is", "class counts; the limit"],
    "It needs a full disk, a file system without links, or a remote service.": [
        "MB free",
        "cannot be linked there",
        "Change or drop --link",
        "No Dask scheduler",
        "which is no local folder",
    ],
    "It advises only an input option of the format that reports it, which every command accepts.": [
        "text ({}). Check --encoding",
        "mixes CR and LF line ends",
        "For a file a row, pass",
        "is binary, not",
        "If the file has no header",
        "no column in common",
        "apart from its extension",
        "beside the media",
    ],
    "It advises only an output option, which every command that writes accepts.": [
        "cannot be kept exactly",
        "cannot be kept as text",
        "as plain binary",
        "has changed since it was written",
    ],
    "It advises only another value for an option that was passed, or one that is valid wherever that one is.": [
        "Chains of near-duplicates",
        "share a template or a small vocabulary",
        "The test set leaves no rows",
    ],
}


def write_inputs(commands):
    """Write each of INPUTS that `commands` names."""
    for name in set(shlex.split(commands)) & INPUTS.keys():
        if callable(INPUTS[name]):
            INPUTS[name](name)
        else:
            write(INPUTS[name], name)


def remove_option(arguments, flag):
    """Remove each occurrence of `flag`, with its value, from the list `arguments`."""
    while flag in arguments:
        index = arguments.index(flag)
        is_switch = flag in SWITCHES or flag == "--by-position"
        del arguments[index : index + (1 if is_switch else 2)]


def extract_value(flag, message):
    """Return the value that `message` advises for `flag`: its first value in the last sentence that names `flag`."""
    sentences = [sentence for sentence in re.split(r"(?<=\.)\s+", message) if f"{flag} " in sentence]
    value = re.search(rf"{flag} ('[^']*'|\S+)", sentences[-1])[1]
    return shlex.split(value.rstrip(".,;"))[0]


def apply_edits(command, edits, message):
    """Return the arguments of `command` after `edits`. Assert that `message` advises everything that they add."""
    arguments = shlex.split(command)
    for edit in edits.split():
        name, _, value = edit.partition("=")
        if name.startswith("!"):
            remove_option(arguments, name[1:])
            continue
        assert re.search(rf"(?<![\w-]){name}(?![\w-])", message), f"{name} is not advised by: {message}"
        if name in STRATEGIES:
            arguments[0] = name
        elif name in SWITCHES or name == "--by-position":
            arguments.append(name)
        else:
            remove_option(arguments, name)
            arguments += [name, value or extract_value(name, message)]
    return arguments


@pytest.mark.parametrize("hint", HINTS, ids=lambda hint: f"{hint.fragment}: {hint.edits}")
def test_hint_yields_command_that_succeeds(hint):
    write_inputs(hint.commands)
    *setup_commands, command = hint.commands.split(" && ")
    for setup_command in setup_commands:
        run_successfully(setup_command)

    result = invoke_cli(command)
    assert hint.fragment in result.output
    message = next(line for line in result.output.splitlines() if hint.fragment in line)
    arguments = apply_edits(hint.base_command or command, hint.edits, message)
    if result.exit_code == 0 and arguments[0] in (*STRATEGIES, "apply") and "-o" not in arguments:
        arguments += ["--out", "second_output"]

    assert hint.fragment not in run_successfully(arguments)


@pytest.mark.parametrize(
    "command",
    [
        *(f"{name} drift.csv --label score" for name in ("holdout", "three-way", "kfold", "shuffle-split", "loo")),
        "lpo drift.csv -p 1 --label score",
        "bootstrap drift.csv --repeats 2 --seed 1 --label score",
        "stratified-kfold drift.csv --stratify score --bins 2 -k 2 --test 0.2",
        "group-kfold drift.csv --group n --label score",
        "sample drift.csv --size 50 --label score",
        "holdout drift.csv --hash n --label score",
        "holdout drift.csv --within y --label score",
        "holdout drift.csv --id n --extend earlier --start --label score",
        "holdout drift.csv --coords lat,lon --block 0.5 --stratify score --bins 2",
    ],
)
def test_leak_warnings_yield_commands_that_succeed(command):
    write_inputs(command)
    command += " --dry-run --emit indices"
    output = run_successfully(command)
    advice_by_code = {
        code: advice
        for code, *advice in re.findall(r"\[(likely-\w+)\].*, (?:pass|use (\S+)) (.*?)(?: without (.*))?\. See", output)
    }
    assert advice_by_code.keys() == {"likely-group", "likely-time"}

    for code, (strategy, added_options, removed_flags) in advice_by_code.items():
        arguments = shlex.split(command)
        arguments[0] = strategy or arguments[0]
        for flag in re.findall(FLAG_PATTERN, removed_flags):
            remove_option(arguments, flag)
        assert code not in run_successfully([*arguments, *shlex.split(added_options)])


@pytest.mark.parametrize(
    ("options", "expected_advice"),
    [
        ("holdout", ["--hash COL", "--extend DIR --id COL"]),
        ("kfold --stratify y --id n", ["--extend DIR"]),
        ("sample --size 50%", ["--hash COL"]),
        ("holdout --time n", []),
        ("bootstrap", []),
    ],
)
def test_data_changed_warning_advises_only_accepted_options(options, expected_advice):
    write_inputs("data.csv more.csv")
    run_successfully(f"{options} data.csv -o earlier")
    output = run_successfully(f"{options} more.csv -o earlier --force")

    hint = re.search(r"may move to train\.(.*)", output)[1].removesuffix(" keeps rows in their parts.").strip()
    alternatives = hint.split(" or ") if hint else []
    assert alternatives == expected_advice
    for advice in alternatives:
        run_successfully(f"{options} more.csv --dry-run {advice.replace('COL', 'n').replace('DIR', 'earlier')}")


def test_apply_omits_extend_hint_for_split_that_cannot_be_extended():
    write_inputs("data.csv more.csv")
    run_successfully("bootstrap data.csv --id n -o stored")
    output = invoke_cli("apply stored more.csv --id n").output
    assert output.endswith("--unknown unused.\n")


def test_apply_on_omits_na_hint():
    write_inputs("na.csv")
    run_successfully("holdout na.csv --group y --test 0.5 -o stored")
    assert "--na" not in run_successfully("apply stored na.csv --on y")


def test_audit_accepts_options_that_its_note_advises():
    write_inputs("drift.csv")
    run_successfully("holdout drift.csv --emit files -o out")
    output = run_successfully("audit out/train.csv out/test.csv")
    note = next(line for line in output.splitlines() if AUDIT_NOTE in line)
    advised_options = re.search(r"A split with (--group \w+)", output)[1]

    assert set(re.findall(FLAG_PATTERN, note)) <= {OPTIONS[name].flag for name in AUDIT_OPTIONS}
    assert "values of 'patient'" in invoke_cli(f"audit out/train.csv out/test.csv {advised_options}").output


@pytest.mark.parametrize("column", ["y", "cost (usd"])
def test_key_accepts_advised_file_qualified_column(column):
    write(format_csv(**{column: ["a1", "a2"]}), "first.csv")
    write(format_csv(**{column: ["P1", "Q1", "R1", "S1"]}), "second.csv")
    arguments = ["holdout", "first.csv", "--with", "second.csv", "--group", "k", "-o", "out", "--key"]
    message = invoke_cli([*arguments, f"k={column}:(?i)([a-z])"]).output
    qualified_column = re.search(r"Name one: '.*', '(.*)'", message)[1]

    run_successfully([*arguments, f"k={qualified_column}:(?i)([a-z])"])

    test_lines = Path("out/test.second.csv").read_text().splitlines()[1:]
    assert len({line.split(",")[1] for line in test_lines}) == 1
    assert "groups" in run_successfully("verify out")


def test_key_rejects_pattern_that_is_valid_only_after_file_name():
    write_inputs("data.csv")
    result = invoke_cli("holdout data.csv --key 'k=g:(:(.)' --group k")
    assert result.exit_code == 2
    assert "the pattern is not valid" in result.output


def iterate_strings(node):
    """Yield each string literal under `node`, except docstrings. Fields of f-strings become "{}"."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
        children = [part for part in node.values if not isinstance(part, ast.Constant)]
    else:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        children = ast.iter_child_nodes(node)
    for child in children:
        yield from iterate_strings(child)


@cache
def get_strings_with_flags():
    """Return (module path, string) for each string of the package that names a flag."""
    package = ROOT / "dataset_split"
    return [
        (path.relative_to(package).as_posix(), text)
        for path in sorted(package.rglob("*.py"))
        if re.search(FLAG_PATTERN, source := path.read_text())
        for text in iterate_strings(ast.parse(source))
        if re.search(FLAG_PATTERN, text)
    ]


def test_messages_name_only_existing_flags():
    context = click.Context(dsplit)
    existing_flags = {"--help"}
    for name in dsplit.list_commands(context):
        for parameter in dsplit.get_command(context, name).params:
            existing_flags.update(parameter.opts, parameter.secondary_opts)

    named_flags = {flag for _, text in get_strings_with_flags() for flag in re.findall(FLAG_PATTERN, text)}

    assert named_flags - existing_flags == set()


def test_messages_with_advice_have_test_case():
    help_modules = ("options/declarations.py", "options/registry.py")
    fragments = [AUDIT_NOTE, *(hint.fragment for hint in HINTS)]
    fragments += [fragment for group in UNTRIGGERED.values() for fragment in group]

    uncovered = [
        f"{path}: {text}"
        for path, text in get_strings_with_flags()
        if path not in help_modules and ADVICE_PATTERN.search(text)
        if not any(fragment in text for fragment in fragments)
    ]

    assert not uncovered, "Add a row to HINTS for:\n" + "\n".join(uncovered)
