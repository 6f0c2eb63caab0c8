import csv
import io
import json
import os
import shlex
import subprocess
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner

import dataset_split as ds
lazy from dataset_split.cli import program

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"
IRIS, VISITS, SALES = (SAMPLES / f"{name}.csv" for name in ("iris", "visits", "sales"))
PUBLIC = Path(os.environ.get("DSPLIT_PUBLIC_DATA", ROOT.parent / "shared" / "data"))
needs_public_data = pytest.mark.skipif(not PUBLIC.is_dir(), reason="DSPLIT_PUBLIC_DATA does not name the public files")


def dsplit(arguments, status=0, **options):
    """Run the real executable."""
    done = subprocess.run(["dsplit", *shlex.split(arguments)], capture_output=True, timeout=120, **options)
    return _check_process(done, status)


def run_cli(arguments, status=0):
    """Run the CLI in this process, with the checks and the result type of `dsplit` but without its start-up time.

    Use `dsplit` to test signals, stdin, environment variables, resource limits or state shared between processes.
    """
    command = ["dsplit", *shlex.split(arguments)]
    with (
        mock.patch("sys.argv", command),
        mock.patch.dict(os.environ),  # The CLI sets variables for its own process.
        warnings.catch_warnings(action="error"),
        CliRunner().isolation() as (stdout, stderr, _),
    ):
        exit_code = program._run()
        sys.stdout.flush()
        sys.stderr.flush()
        process = subprocess.CompletedProcess(command, exit_code, stdout.getvalue(), stderr.getvalue())
    return _check_process(process, status)


def _check_process(process, expected_exit_code):
    """Assert that `process` ended with `expected_exit_code` and no internal error. Return it with stderr decoded."""
    process.stderr = process.stderr.decode(errors="replace")
    assert process.returncode == expected_exit_code, process.stderr
    assert "Traceback" not in process.stderr
    assert "This is a bug" not in process.stderr
    return process


def write(content, name="data.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def table(name="data.csv", rows=None, **columns):
    """A CSV of these columns, after a unique column n."""
    rows = len(next(iter(columns.values()))) if rows is None else rows
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [["n", *columns], *zip(range(rows), *columns.values(), strict=True)]
    )
    return write(text.getvalue(), name)


def parts(result):
    return {name: result.indices(name).tolist() for name in result.parts}


def sizes(result):
    return [len(result.indices(name)) for name in result.parts]


def held_out(result):
    return [rows for name, rows in parts(result).items() if name.endswith("valid")]


def warned(result):
    return dict(result.warnings)


def manifest(folder="out"):
    return json.loads(Path(folder, "manifest.json").read_bytes())


def snapshot(folder="out"):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def file_names(folder="out"):
    """The files of an output, without the one for Hugging Face."""
    return sorted(snapshot(folder).keys() - {".huggingface.yaml"})


def read_csv(path, **dialect):
    with open(path, newline="", encoding="utf-8", errors="surrogateescape") as stream:
        return list(csv.reader(stream, **dialect))


def refused(match, data, strategy="holdout", kind=ds.DataError, **options):
    """The split fails with this message, and writes nothing."""
    with pytest.raises(kind, match=match):
        ds.split(data, strategy, out="refused", **options)
    assert not Path("refused").exists()


def imbalance(counts, shares):
    """Mean of |count - target| / target in percent, for counts of parts by classes."""
    targets = np.outer(shares, np.sum(counts, axis=0))
    return 100 * np.mean(np.abs(counts - targets) / targets)


def picture(seed, size=(96, 72)):
    """An image of soft blobs."""
    from PIL import Image

    blobs = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    return Image.fromarray(blobs).resize(size, Image.Resampling.BICUBIC)
