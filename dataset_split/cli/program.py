"""The dsplit program: its commands, its signals and its exit status."""

import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

import click

from dataset_split.cli.command import Group
from dataset_split.cli.inspecting import inspect_command
from dataset_split.cli.reusing import reuse_commands
from dataset_split.cli.splitting import split_command
from dataset_split.results.views.text import visible
from dataset_split.runtime.output import buffer_text
from dataset_split.util import SplitError, __version__, explained, without_secrets

dsplit = Group(
    help="Split dataset files into train, validation and test sets and cross-validation folds.",
    examples=(
        "inspect data.csv --label outcome",
        "holdout data.csv --test 0.25 --stratify label",
        "kfold data.parquet -k 5 --group patient --test 0.2",
        "time-series sales.csv --time date --valid 1mo",
    ),
    epilog='Shell completion: eval "$(_DSPLIT_COMPLETE=bash_source dsplit)"; also zsh_source and fish_source.',
    make=split_command,
    others=[inspect_command(), *reuse_commands()],
)
click.version_option(__version__, prog_name="dsplit")(dsplit)


def _interrupt(number: int, frame: object) -> NoReturn:
    raise KeyboardInterrupt


def _run() -> int:
    try:
        with explained():
            return int(dsplit.main(prog_name="dsplit", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort, KeyboardInterrupt:
        with suppress(OSError):  # the terminal may be gone
            click.echo("Interrupted.", err=True)
        return 130
    except Exception as error:
        if "--debug" in sys.argv:
            raise
        known = isinstance(error, SplitError)
        message = str(error) if known else f"{type(error).__name__}: {error}. This is a bug; --debug shows where."
        for line in map(without_secrets, getattr(error, "problems", [message])):
            click.echo(f"Error: {visible(line)}", err=True)
        return int(getattr(error, "exit_code", 1))


def run_and_exit() -> NoReturn:
    """Run the command that sys.argv names, and end the process."""
    buffer_text()
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:  # as under nohup
            signal.signal(getattr(signal, name), _interrupt)
    status = _run()
    # Every file is closed by now, and tearing NumPy and Arrow down takes as long as a small job.
    with suppress(OSError):
        sys.stdout.flush()
    sys.stderr.flush()
    if "distributed" in sys.modules:  # it has exit handlers of its own
        sys.exit(status)
    os._exit(status)
