"""The command line: a thin layer over the library. Nothing heavy is imported until a command runs."""

from typing import NoReturn

from dataset_split.cli.process import tune_process
lazy from dataset_split.cli.program import run_and_exit


def main() -> NoReturn:
    """Run the command line and end the process with its exit status. An expected error is printed as one line."""
    tune_process()  # before the imports, which it speeds up
    run_and_exit()
