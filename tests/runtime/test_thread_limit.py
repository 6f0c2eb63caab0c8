"""--threads limits every thread pool."""

import subprocess
import sys
from unittest import mock

import pytest
from helpers import table, write

import dataset_split as ds
from dataset_split.formats.files import contents
from dataset_split.output import replacing
from dataset_split.runtime.parallel import in_threads
from dataset_split.strategies.methods import buffer


def get_thread_counts(spy):
    """Return the distinct `threads` arguments of the calls that `spy` recorded for in_threads."""
    return {call.args[2] for call in spy.call_args_list}


@pytest.mark.parametrize("thread_count", [1, 3])
def test_buffer_uses_requested_thread_count(thread_count):
    data = table(x=range(20), y=range(20))
    with mock.patch.object(buffer, "in_threads", wraps=in_threads) as spy:
        ds.split(data, coords="x,y", buffer=1, threads=thread_count)
    assert get_thread_counts(spy) == {thread_count}


@pytest.mark.parametrize("thread_count", [1, 3])
def test_extend_hashes_with_requested_thread_count(thread_count):
    ds.split(table(rows=10), id="n", out="out")
    with mock.patch.object(replacing, "in_threads", wraps=in_threads) as spy:
        ds.split(table(rows=12), id="n", extend="out", out="out", threads=thread_count)
    assert get_thread_counts(spy) == {thread_count}


@pytest.mark.parametrize("thread_count", [1, 3])
def test_apply_hashes_directory_with_requested_thread_count(thread_count):
    for index in range(8):
        write(f"content {index}", f"images/{index}.jpg")
    ds.split("images", emit="indices", out="stored")
    with mock.patch.object(contents, "hashes_of", wraps=contents.hashes_of) as spy:
        ds.apply("stored", "images", threads=thread_count)
    assert {call.args[3].threads for call in spy.call_args_list} == {thread_count}


def test_cli_limits_arrow_thread_pools():
    script = (
        "from dataset_split.cli.program import dsplit\n"
        f"dsplit.main(['holdout', {table(rows=8)!r}, '--threads', '5', '-q'], standalone_mode=False)\n"
        "import pyarrow\n"
        "print(pyarrow.cpu_count(), pyarrow.io_thread_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["5", "5"]
