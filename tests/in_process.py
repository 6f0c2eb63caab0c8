"""Run the CLI in the test process, which is much faster than starting the executable."""

import os
import shlex
from typing import NamedTuple
from unittest import mock

from click import ClickException
from click.testing import CliRunner

from dataset_split.cli.program import dsplit
from dataset_split.util import SplitError


class CliResult(NamedTuple):
    exit_code: int
    output: str  # stdout, stderr and the message of any error


def invoke_cli(command: str | list[str]) -> CliResult:
    """Run `dsplit COMMAND`, and return its exit code and output. Any exception but a SplitError propagates."""
    arguments = shlex.split(command) if isinstance(command, str) else command
    with mock.patch.dict(os.environ):  # The CLI sets variables for its own process.
        result = CliRunner().invoke(dsplit, arguments, standalone_mode=False)
    if isinstance(result.exception, SplitError):
        return CliResult(result.exception.exit_code, f"{result.output}{result.exception}\n")
    if isinstance(result.exception, ClickException):
        return CliResult(result.exception.exit_code, f"{result.output}{result.exception.format_message()}\n")
    if result.exception:
        raise result.exception
    return CliResult(result.return_value or 0, result.output)


def run_successfully(command: str | list[str]) -> str:
    """Run `dsplit COMMAND`, assert that it succeeds, and return its output."""
    result = invoke_cli(command)
    assert result.exit_code == 0, f"dsplit {command}\n{result.output}"
    return result.output
