"""A command for each entry of the strategy registry."""

import os
from copy import replace
from functools import partial
from typing import Any

import click
lazy from rich import filesize

from dataset_split.cli.command import Command, print_warnings, progress_bar, switch, table_option
from dataset_split.cli.process import tune_for
from dataset_split.options.declarations import OPTIONS
from dataset_split.options.registry import Strategy
from dataset_split.options.validation import make_request
from dataset_split.results.views.text import visible
from dataset_split.runtime.output import standard_output
from dataset_split.util import UsageError, counted, printable
lazy from dataset_split.commands.split import run_split
lazy from dataset_split.model.manifest import encode
lazy from dataset_split.results.outcome import Outcome
lazy from dataset_split.results.views.summary import plain_console, print_summary
lazy from dataset_split.tables.discovery import stem_of


def data_argument() -> click.Argument:
    """The argument that takes one or more input paths."""
    return click.Argument(["data"], nargs=-1, required=True, type=click.Path(readable=False, allow_dash=True))


def reporting_options() -> list[click.Parameter]:
    """--json and --quiet, which every command that writes a split takes."""
    return [
        switch("--json", "as_json", "Print the manifest on stdout, without index lists."),
        switch("-q --quiet", "quiet", "No summary or progress; warnings still show."),
    ]


def split_command(entry: Strategy) -> Command:
    """The command of one strategy."""
    declared = {name: spec for name, spec in (entry.new_options | OPTIONS).items() if name in entry.options}
    options = [table_option(name, entry.reworded.get(name), spec=spec) for name, spec in declared.items()]
    text = f"{entry.help}\n\nDATA is files, a folder of tables or images, a glob, a URL, or - for standard input."
    params = [data_argument(), *options, *reporting_options()]
    return Command(entry.name, text, entry.examples, params, partial(_split, entry.name))


def _split(strategy: str, data: tuple[str, ...], as_json: bool, quiet: bool, **options: Any) -> None:
    request = make_request(strategy, options)
    tune_for(data)
    request = replace(request, out=default_folder(request.out, request.stdout, data, as_json))
    with progress_bar(not quiet) as progress:
        outcome = run_split(data, request, progress)
    report(outcome, request.out, as_json, quiet)
    if request.extend and options["out"] is None and outcome.status == "written" and not quiet:
        _say_what_was_extended(request.extend, str(request.out))


def _say_what_was_extended(earlier: str, out: str) -> None:
    if os.path.isdir(earlier) and not os.path.samefile(earlier, out):
        earlier, out = visible(printable(earlier)), visible(printable(out))
        click.echo(f"{earlier} is unchanged. Next time extend {out}, or pass -o {earlier} to update it.", err=True)


def default_folder(out: str | None, stdout: str | None, data: tuple[str, ...], as_json: bool) -> str | None:
    """The output folder: the one given, else one named after the input. None when streaming."""
    if as_json and stdout:
        raise UsageError("--json does not combine with --stdout: both write to standard output.")
    return out if out is not None or stdout else f"{stem_of(data)}_split"


def report(outcome: Outcome, out: str | None, as_json: bool, quiet: bool) -> None:
    """Print the summary, the warnings and what was written, and with `as_json` the manifest."""
    if not quiet and outcome.status != "up to date":
        print_summary(plain_console(stderr=True), outcome.split.manifest)
    print_warnings(warning for warning in outcome.warnings if warning[0] not in outcome.allowed)
    if not quiet:
        _print_status(outcome, visible(printable(out or "")))
    if as_json:
        with standard_output() as stream:
            stream.writelines(encode(outcome.split.manifest, with_indices=False))


def _print_status(outcome: Outcome, output_directory: str) -> None:
    """Print what was written to `output_directory`, or what a dry run would write."""
    file_count = counted(outcome.files, "file")
    if outcome.status == "written":
        click.echo(f"Wrote {file_count} to {output_directory}.", err=True)
    elif outcome.status == "up to date":
        click.echo(f"{output_directory} is up to date.", err=True)
    elif outcome.status == "planned":
        size = filesize.decimal(outcome.bytes)
        click.echo(f"Dry run: would write {file_count}, about {size}, to {output_directory}.", err=True)
