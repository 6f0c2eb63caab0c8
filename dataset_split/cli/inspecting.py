"""The inspect command."""

import json
import shutil
import textwrap
from typing import Any

import click

from dataset_split.cli.command import Command, progress_bar, switch, table_option
from dataset_split.cli.splitting import data_argument
from dataset_split.options.declarations import INSPECT_OPTIONS
from dataset_split.options.spelling import typed
from dataset_split.results.views.text import visible
from dataset_split.util import counted
lazy from dataset_split.commands.inspect import Inspection, inspect_data

_HELP = frozendict({"label": "The column that the model is to predict. It sharpens the findings, and adds the scores."})


def inspect_command() -> Command:
    """The command that says how data should be split."""
    options = [table_option(name, _HELP.get(name)) for name in INSPECT_OPTIONS]
    return Command(
        "inspect",
        "Say how DATA should be split.\n\nLooks for entities, drift over time, copies, near-duplicates and places, "
        "and prints the command to run. Writes nothing.",
        ("data.csv --label outcome", "data.parquet --json"),
        [data_argument(), *options, switch("--json", "as_json", "Print the findings as JSON.")],
        _inspect,
    )


def _inspect(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    with progress_bar(True) as progress:
        found = inspect_data(data, options, progress)
    click.echo(json.dumps(found, indent=2) if as_json else "\n\n".join(_paragraphs(found)))


def _paragraphs(found: Inspection) -> list[str]:
    width = min(shutil.get_terminal_size().columns, 100)

    def wrapped(text: str, lead: str = "", indent: str = "") -> str:
        return lead + textwrap.fill(visible(text), width, initial_indent=indent, subsequent_indent=indent).lstrip()

    sampled = f", of which a sample of {found['sampled']:,} was studied" if found["sampled"] else ""
    paragraphs = [f"{counted(found['rows'], 'row')}{sampled}."]
    margin = max((len(each["kind"]) + 2 for each in found["findings"]), default=0)
    for each in found["findings"]:
        paragraphs.append(wrapped(each["message"], click.style(each["kind"].ljust(margin), "yellow"), " " * margin))
    if not found["findings"]:
        paragraphs.append("No sign of entities, drift over time, copies, near-duplicates or places.")
    if found["measure"]:
        scores = (f"  {score:5.2f} on the {name} split" for name, score in found["scores"].items())
        paragraphs.append("\n".join([f"A model that only memorises scores ({found['measure']}):", *scores]))
    command = "  " + click.style(typed(found["command"]), bold=True)
    first, *others = found["questions"] or [""]
    paragraphs += [wrapped(f"Also ask: {question}") for question in others]
    return [*paragraphs, wrapped(f"{first} If so, run:" if first else "Run:") + f"\n{command}"]
