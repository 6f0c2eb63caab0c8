"""Write the pages that follow from the code: make docs."""

import json
from pathlib import Path

import click
import msgspec

from dataset_split.cli.program import dsplit
from dataset_split.model.manifest import Manifest
from dataset_split.util import WARNINGS


def commands() -> str:
    top = click.Context(dsplit, info_name="dsplit", terminal_width=110, **dsplit.context_settings)
    page = f"# Commands\n\nGenerated from `--help` by `make docs`.\n\n```text\n{dsplit.get_help(top)}\n```\n"
    for name in dsplit.list_commands(top):
        command = dsplit.get_command(top, name)
        page += f"\n## {name}\n\n```text\n{command.get_help(click.Context(command, top, name))}\n```\n"
    page += (
        "\n## Warnings\n\n`--strict` makes each an error; `--allow CODE` exempts one.\n\n| code | "
        "meaning |\n|---|---|\n"
    )
    return page + "".join(f"| `{code}` | {meaning} |\n" for code, meaning in WARNINGS.items())


def schema() -> str:
    described = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Manifest)}
    return json.dumps(json.loads(msgspec.json.encode(described), object_hook=null_last), indent=2) + "\n"


def null_last(node: dict) -> dict:
    """Versions of msgspec order the choices differently."""
    node.get("anyOf", []).sort(key=lambda choice: choice == {"type": "null"})
    return node


PAGES = {"commands.md": commands, "manifest.schema.json": schema}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page())
