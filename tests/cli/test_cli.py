"""The command line as scripts and people meet it."""

import json
import os
import pty
import select
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner
from helpers import IRIS, dsplit, manifest, refused, run_cli, table, write

import dataset_split as ds
from dataset_split.cli.program import dsplit as group
from dataset_split.options.registry import STRATEGIES


def test_the_main_job():
    done = dsplit(f"holdout {shutil.copy(IRIS, 'data.csv')} --test 0.25 --stratify species --json")
    found, stored = json.loads(done.stdout), manifest("data_split")
    assert found["parameters"] == {"test": "1/4", "stratify": ["species"], "seed": 0}
    assert [len(part.pop("indices")) for part in stored["splits"][0]["parts"].values()] == [112, 38]
    assert found == stored and os.getcwd() not in done.stdout.decode()
    assert "virginica" in done.stderr and "sorted by class" in done.stderr and "\x1b" not in done.stderr


def test_quiet_dry_run_and_strict():
    assert dsplit(f"holdout {IRIS} -q -o quiet").stderr == ""
    assert "11 files" in dsplit(f"kfold {IRIS} --dry-run").stderr
    command = f"holdout {IRIS} --label species --no-shuffle --strict"
    assert "--allow class-absent" in dsplit(command, 1).stderr
    assert os.listdir() == ["quiet"]
    dsplit(f"{command} --allow class-absent")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("holdout absent.csv", 1, "no file absent.csv"),
        (f"holdout {IRIS} --stratify specis", 1, "nearest are 'species'"),
        (f"holdout {IRIS} --test 1.0", 2, "below 1"),
        (f"holdout {IRIS} --test 0.2 --test 0.3", 2, "twice"),
        (f"holdout {IRIS} -k 3", 2, "no meaning for holdout"),
        (f"loo {IRIS} --time species", 2, "time-series"),
        ("holdout", 2, "Missing argument"),
    ],
)
def test_errors_and_exits(arguments, status, message):
    done = dsplit(arguments, status)
    assert message in done.stderr and not done.stdout and not os.listdir()


@pytest.mark.parametrize(
    ("strategy", "options", "message"),
    [
        ("holdout", {"test": 0}, "above zero"),
        ("holdout", {"test": "-1"}, "a size is"),
        ("holdout", {"test": 0.6, "train": 0.6}, "more than there is"),
        ("three-way", {"test": 0.8}, "no rows for train"),
        ("holdout", {"test": "30d"}, "needs --time"),
        ("holdout", {"no_shuffle": True, "stratify": "y"}, "--no-shuffle"),
        ("holdout", {"no_shuffle": True, "seed": 1}, "--seed has no effect"),
        ("kfold", {"no_shuffle": True, "repeats": 2}, "--repeats"),
        ("bootstrap", {"no_shuffle": True}, "no meaning"),
        ("shuffle-split", {"no_shuffle": True}, "no meaning"),
        ("kfold", {"test_seed": 1}, "without --test"),
        ("kfold", {"time": "t"}, "time-series"),
        ("kfold", {"folds": 1}, "from 2"),
        ("stratified-kfold", {}, "needs --stratify"),
        ("group-kfold", {}, "needs --group"),
        ("loo", {"stratify": "y"}, "--label"),
        ("holdout", {"hash": "n", "group": "g"}, "does not combine"),
        ("holdout", {"hash": "n", "test": 3}, "is a share"),
        ("holdout", {"time": "t", "stratify": "y"}, "does not combine"),
        ("holdout", {"extend": "d"}, "--id"),
        ("holdout", {"gap": 2}, "without --time"),
        ("holdout", {"sheet": "a"}, "no effect on csv"),
        ("three-way", {"time": "t", "cutoff": "2024-01-01"}, "for each held-out part"),
        ("bootstrap", {"emit": "column"}, "One column"),
        ("holdout", {"key": "a=n:x"}, "capture"),
        ("holdout", {"colour": "red"}, "no option"),
        ("halves", {}, "no strategy"),
    ],
)
def test_an_option_that_would_be_ignored_is_a_usage_error(strategy, options, message):
    refused(message, table(rows=10), strategy, ds.UsageError, **options)


def imported_by(code):
    done = subprocess.run([sys.executable, "-X", "importtime", "-c", code], capture_output=True, text=True, check=True)
    return set(done.stderr.split())


def test_heavy_imports_wait_until_they_are_needed():
    run = "import sys; from dataset_split.cli import main; sys.argv[1:] = {!r}; main()"
    for code in ("import dataset_split", run.format(["--help"]), run.format(["kfold", "--help"])):
        assert not imported_by(code) & {"numpy", "pandas", "pyarrow"}
    assert imported_by(run.format(["holdout", str(IRIS), "--stratify", "species"])) & {"numpy", "pandas"} == {"numpy"}


def test_help_leads_with_examples_and_lists_the_registry():
    text = dsplit("--help").stdout.decode()
    assert text.startswith("Examples:") and all(name in text for name in STRATEGIES)


@pytest.mark.parametrize(
    ("words", "expected"),
    [("dsplit hol", "holdout"), ("dsplit kfold --strat", "--stratify"), ("dsplit kfold --emit c", "column")],
)
def test_shell_completion(words, expected):
    shell = {"_DSPLIT_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert dsplit("", env={**os.environ, **shell}).stdout.decode().split() == [f"plain,{expected}"]


def test_labels_stay_text_in_a_terminal():
    shown = dsplit(f"holdout {table(y=['[bold]x', chr(27) + '[2J', ':cat:'] * 4)} --stratify y").stderr
    assert "[bold]x" in shown and "\\x1b[2J" in shown and ":cat:" in shown and "\x1b" not in shown


def test_progress_shows_on_a_terminal_only():
    """Both runs wait for their input until the one on a terminal has drawn its bar."""
    terminal, side = pty.openpty()
    start = partial(subprocess.Popen, stdin=subprocess.PIPE, env={**os.environ, "TERM": "xterm"})
    piped = start(["dsplit", "holdout", "-", "-o", "piped"], stderr=subprocess.PIPE)
    shown, drawn = start(["dsplit", "holdout", "-", "-o", "shown"], stderr=side), b""
    while b"Starting" not in drawn:
        assert select.select([terminal], [], [], 60)[0]
        drawn += os.read(terminal, 1 << 16)
    shown.communicate(b"n\n1\n2\n")
    assert b"Starting" not in piped.communicate(b"n\n1\n2\n")[1] and shown.returncode == piped.returncode == 0


def test_an_ascii_locale_another_zone_and_other_scripts():
    name = write(
        "n,тип,t\n" + "".join(f"{n},{'éü'[n % 2]},2024-03-{n + 1:02}T01:30+01:00\n" for n in range(12)),
        "моя папка/数据 1.csv",
    )
    foreign = {**os.environ, "LC_ALL": "POSIX", "TZ": "Asia/Kathmandu"}
    for number, keys in enumerate(["--stratify тип", "--time t --cutoff 2024-03-09 --label тип"]):
        dsplit(f"holdout '{name}' {keys} -o 'выход {number}'", env=foreign)
        dsplit(f"holdout '{name}' {keys} -o home{number}")
        assert manifest(f"выход {number}") == manifest(f"home{number}")
    assert Path("выход 0/train.csv").exists()


def test_the_short_help_fits_one_screen():
    runner = CliRunner()
    for name in ["", *group.list_commands(None)]:
        lines = runner.invoke(group, [*name.split(), "-h"]).output.splitlines()
        assert 5 < sum(len(line) // 121 + 1 for line in lines) <= 40, name
    assert b"12steps" in dsplit("holdout -h").stdout and b"--odd-rows" in dsplit("holdout --help").stdout


def test_a_warning_fits_three_lines():
    data = table(y=[f"a class with a long name {n // 2}" for n in range(80)], g=[n % 40 for n in range(80)])
    warnings = [line for line in run_cli(f"kfold {data} --label y").stderr.splitlines() if line.startswith("Warning")]
    assert warnings and max(map(len, warnings)) <= 240 and " more." in warnings[-1]


def test_out_is_a_folder():
    assert "--stdout data > folds.csv" in run_cli(f"kfold {IRIS} --emit column -o folds.csv", 2).stderr
    assert not Path("folds.csv").exists()


def test_a_chain_of_groups_says_so():
    data = table(user=[n // 2 for n in range(20)], item=[(n + 1) // 2 for n in range(20)])
    assert "join 20 of the 20 rows" in run_cli(f"holdout {data} --group user --group item", 1).stderr


def test_advice_for_the_habits_of_new_users():
    data = table(label=["a", "b"] * 100, site=["x"] * 200)
    assert "write --train 70%" in run_cli(f"three-way {data} --train 70 --valid 15 --test 15 --dry-run").stderr
    assert "repeat the option" in run_cli(f"holdout {data} --stratify label,site", 1).stderr
    assert "-n is --size here" in run_cli(f"sample {data} -n 10", 2).stderr
    with pytest.raises(ds.UsageError, match="stratify=y"):
        ds.split(data, ["a", "b"] * 100)
    ds.split(data, id="n", out="day")
    assert "day is unchanged. Next time extend data_split" in run_cli(f"holdout {data} --id n --extend day").stderr


@pytest.mark.parametrize("words", ["--stdout train", "--stdout train --to parquet", "--help"])
def test_unbuffered_output_that_is_cut_short_is_an_error(words):
    command = f"ulimit -f 4; PYTHONUNBUFFERED=1 dsplit holdout {table(rows=20_000)} {words} -q > train"
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert done.returncode == 1 and "too large" in done.stderr and "bug" not in done.stderr
