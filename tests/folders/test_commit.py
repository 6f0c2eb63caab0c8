"""No command loses an input, an earlier output or its stored ids."""

import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from helpers import dsplit, file_names, parts, refused, snapshot, table, write

import dataset_split as ds
from dataset_split.runtime import storage

STEPS = ("move", "remove", "create", "sync", "prune", "remove_tree")
# Runs a commit in a child for each step, which dies there without any clean-up, and keeps what it leaves.
KILLER = f"""
import os, shutil, signal, sys
import dataset_split as ds
import dataset_split.commands.split
from dataset_split.runtime import storage

def dying(real):
    def step(*arguments):
        global left
        if (left := left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*arguments)
    return step

for name in {STEPS}:
    setattr(storage.Disk, name, dying(getattr(storage.Disk, name)))
for left in range(200):
    shutil.copytree("old", out := f"killed/{{left}}")
    if not os.fork():
        ds.split("data.csv", "kfold", folds=2, test=0.3, seed=1, id="n", out=out, force=True, threads=1)
        os._exit(0)
    if not os.wait()[1]:
        sys.exit()
"""


@pytest.fixture
def outputs():
    """An earlier output and the one that replaces it, which share some names and not others."""
    ds.split(table(rows=40), "three-way", id="n", out="old")
    ds.split("data.csv", "kfold", folds=2, test=0.3, seed=1, id="n", out="new")
    return snapshot("old"), snapshot("new")


def visible(folder):
    return {name: content for name, content in snapshot(folder).items() if not name.startswith(".dsplit")}


@pytest.mark.parametrize("lasting", [False, True])
def test_a_failure_at_each_step_leaves_one_whole_output(outputs, lasting, monkeypatch):
    """A lasting failure, such as a lost disk, also stops the undoing."""
    for failing in count():
        shutil.copytree("old", out := f"out-{failing}")
        calls = count()

        def guarded(real, failing=failing, calls=calls):
            def step(*arguments):
                if (number := next(calls)) == failing or (lasting and number > failing):
                    raise PermissionError(13, "Permission denied")
                return real(*arguments)

            return step

        with monkeypatch.context() as patch:
            for name in STEPS:
                patch.setattr(storage.Disk, name, guarded(getattr(storage.Disk, name)))
            try:
                ds.split("data.csv", "kfold", folds=2, test=0.3, seed=1, id="n", out=out, force=True, threads=1)
                break
            except ds.DataError:
                pass
        assert any(visible(out).items() <= each.items() for each in outputs)
        assert lasting or visible(out) in outputs
        assert ds.verify(out) and visible(out) in outputs
    assert failing > 20 and snapshot(out) == outputs[1]


def test_a_kill_at_each_step_is_settled_by_the_next_command_of_any_kind(outputs):
    # The script forks after Arrow's allocator has started a thread, which Python warns of.
    subprocess.run([sys.executable, "-W", "ignore:This process:DeprecationWarning", "-c", KILLER], check=True)
    commands = [
        ds.verify,
        ds.load,
        lambda out: ds.split(f"{out}/train.csv"),
        lambda out: ds.audit(f"{out}/train.csv", f"{out}/test.csv"),
    ]
    killed, mixed = sorted(Path("killed").iterdir(), key=lambda path: int(path.name)), 0
    for number, out in enumerate(killed):
        assert any(visible(out).items() <= each.items() for each in outputs)
        mixed += visible(out) not in outputs
        commands[number % len(commands)](out)
        assert visible(out) in outputs
    assert mixed > 8


def test_a_folder_that_cannot_be_settled_says_how(outputs, monkeypatch):
    write('{"old": [], "new": []}', "old/.dsplit-staging/journal.json")
    monkeypatch.setattr(storage.Disk, "remove", lambda *_: open("/"))  # noqa: SIM115
    with pytest.raises(ds.DataError, match="run that command again"):
        ds.verify("old")


def test_a_journal_is_never_followed_out_of_its_folder(outputs):
    write('{"old": ["../moved"], "new": ["../data.csv"]}', "new/.dsplit-staging/journal.json")
    for name in ("old-are-aside", "old-0"):
        write("", f"new/.dsplit-staging/{name}")
    os.remove("new/manifest.json")
    ds.split("data.csv", out="new", force=True)
    assert Path("data.csv").exists() and not Path("moved").exists()


def test_stored_ids_reach_the_disk_before_the_old_ones_go(monkeypatch):
    ds.split(table(rows=20), id="n", out="out")
    events, move = [], storage.Disk.move
    monkeypatch.setattr(os, "fsync", lambda handle: events.append(os.fstat(handle).st_ino))
    monkeypatch.setattr(storage.Disk, "move", lambda self, *paths: (events.append("move"), move(self, *paths)))
    ds.split(table(rows=21), id="n", extend="out", out="out")
    assert {os.stat(f"out/{name}").st_ino for name in ("ids.npy", "manifest.json")} <= set(
        events[: events.index("move")]
    )
    assert events[-1] == os.stat("out").st_ino


def test_an_input_is_known_under_any_spelling():
    data = table("d/train.csv", rows=20)
    before = snapshot("d")
    for source, out in ((data, f"file://{Path('d').resolve()}"), (f"file://{Path(data).resolve()}", "./d/../d")):
        assert "never overwritten" in dsplit(f"holdout {source} -o {out} --force", 1).stderr
    assert snapshot("d") == before


def test_a_part_on_standard_input_does_not_replace_its_split():
    ds.split(table(rows=20), out="out")
    done = dsplit("kfold - -o out --force", 1, input=Path("out/train.csv").read_bytes())
    assert "with its test set" in done.stderr and Path("out/test.csv").exists()


def test_extending_in_place_spares_an_edited_part():
    ds.split(table(rows=20), id="n", out="out")
    write("n\n1\n", "out/test.csv")
    with pytest.raises(ds.DataError, match=r"test\.csv has changed.*--force"):
        ds.split(table(rows=21), id="n", extend="out", out="out")
    assert ds.split("data.csv", id="n", extend="out", out="out", force=True).status == "written"


def test_an_output_folder_that_holds_a_shard():
    for name in "ab":
        table(f"data/{name}/x.csv", rows=10)
    with pytest.raises(ds.DataError, match=r"data/b/x\.csv is part of the data"):
        ds.split("data", out="data/b")
    assert [ds.split("data", out="data/c").status for _ in range(2)] == ["written", "up to date"]
    assert file_names("data/c") == ["manifest.json", "test.csv", "train.csv"]


def test_extend_needs_its_folder_or_start():
    data = table(rows=20)
    refused("holds no split.*--start", data, id="n", extend="dya1")
    refused("no effect without --extend", data, start=True, kind=ds.UsageError)
    first = ds.split(data, id="n", extend="out", start=True, out="out")
    assert ds.split(data, id="n", extend="out", out="out").status == "up to date"
    assert set(parts(first)["test"]) < set(parts(ds.split(table(rows=40), id="n", extend="out", start=True))["test"])


@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        ("three-way", {"refit": True, "shuffle_rows": True}),
        ("kfold", {"folds": 3, "test": 0.2, "inner": 2, "group": "g"}),
        ("kfold", {"folds": 3, "repeats": 2, "emit": "column"}),
        ("shuffle-split", {"repeats": 2, "to": "parquet"}),
    ],
)
@pytest.mark.parametrize("inline", [0, 10**6])
def test_a_split_without_ids_is_adopted(strategy, options, inline, monkeypatch):
    monkeypatch.setattr("dataset_split.model.manifest.MAX_INLINE", inline)
    before = parts(ds.split(table(g=[n // 2 for n in range(60)]), strategy, out="out", **options))
    grown = ds.split(table(g=[n // 2 for n in range(90)]), strategy, id="n", extend="out", out="out", **options)
    assert {name: sorted(n for n in rows if n < 60) for name, rows in parts(grown).items()} == {
        name: sorted(rows) for name, rows in before.items()
    }
    assert ds.verify("out", "data.csv")


def test_a_split_of_indices_is_adopted_through_apply():
    before = parts(ds.split(table(rows=20), emit="indices", out="stored"))
    refused("dsplit apply", "data.csv", id="n", extend="stored")
    ds.apply("stored", "data.csv", out="files")
    assert parts(ds.split("data.csv", id="n", seed=5, extend="files")) == before
