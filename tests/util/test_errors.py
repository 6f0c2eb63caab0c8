"""Error messages: they name the file that failed, and never a credential."""

import os
import resource

import pytest
from helpers import dsplit, table

from dataset_split.util import without_secrets


@pytest.mark.parametrize(
    "url",
    ["http://host/sets/v@3/a.csv", "http://host:8000/sets/v@3/a.csv", "http://[::1]:80/v@3", "hf://sets/a@main/b.csv"],
)
def test_without_secrets_keeps_at_sign_in_path(url):
    assert without_secrets(url) == url


@pytest.mark.parametrize(
    "credentials",
    ["token", "user:secret", ":secret", "user:1234", "user:se/cret", "user:/secret", "user:se@cret", "a@b.org:se/cret"],
)
def test_without_secrets_removes_credentials(credentials):
    assert without_secrets(f"ftp://{credentials}@host:21/v@3/a.csv") == "ftp://host:21/v@3/a.csv"


@pytest.mark.parametrize(
    ("options", "file_name"),
    [("", "train.csv"), ("--to parquet --shuffle-rows", "train.parquet"), ("--emit indices", "manifest.json")],
)
def test_file_size_limit_error_names_output_file(options, file_name):
    process = dsplit(
        f"holdout {table(rows=20_000)} --test 10 -o out {options}",
        1,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},  # The limit would also truncate bytecode caches.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert f"out/{file_name}: File too large. Raise the file size limit (ulimit -f)" in process.stderr
