"""Click commands whose help leads with examples, and whose options come from the option table."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import replace
from typing import Any
lazy import threading

import click
from click.shell_completion import CompletionItem
lazy from rich.console import Console
lazy from rich.progress import Progress as Bar

from dataset_split.cli.process import limit_arrow_threads
from dataset_split.formats.names import CHOICES
from dataset_split.options.declarations import FILE, FOLDER, OPTIONS, Option as Declared
from dataset_split.options.registry import Strategy, all_strategies, find_strategy
from dataset_split.options.validation import FROM_SKLEARN, not_taken
from dataset_split.results.views.text import visible
from dataset_split.runtime.parallel import Progress
from dataset_split.util import UsageError

_WARNING_LENGTH = 232  # three lines of a terminal
# What -h lists, where a command has very many options.
_USUAL = {
    *("test", "valid", "train", "part", "size", "pin", "folds", "repeats", "p", "by", "within", "stratify", "group"),
    *("time", "gap", "window", "embargo", "seed", "label", "near_duplicates", "id", "on", "only", "by_position"),
    *("out", "force", "as_json"),
}
_SIZES = "A SIZE is a share (0.25, 25%), rows (200) or, with --time, 30d, 3mo or 12steps."
_PROGRESS_DELAY = 0.7  # seconds


class Option(click.Option):
    """A click option that knows its section of the help."""

    section = "Options"


def table_option(
    name: str, help: str | None = None, section: str | None = None, spec: Declared | None = None
) -> Option:
    """Values stay text here. The library parses them, so that both raise the same errors."""
    spec = spec or OPTIONS[name]
    if name in CHOICES:
        spec = replace(spec, choices=CHOICES[name], help=f"{spec.help} One of {', '.join(CHOICES[name])}.")

    def complete(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
        if spec.takes in (FILE, FOLDER):
            return [CompletionItem(typed, type=spec.takes.lower())]
        return [CompletionItem(choice) for choice in spec.choices if choice.startswith(typed)]

    def once(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> Any:
        if len(set(values)) > 1 and not spec.repeatable and not context.resilient_parsing:
            raise UsageError(f"{spec.flag} is given twice, and takes one value.")
        return values if spec.repeatable else next(iter(values), None)

    declarations, help = [*spec.flags.split(), name], help or spec.help
    if spec.takes is None:
        option = Option(declarations, is_flag=True, default=None, help=help)
    else:
        option = Option(
            declarations, metavar=spec.takes, multiple=True, callback=once, shell_complete=complete, help=help
        )
    option.section = section or spec.section
    return option


def switch(flags: str, name: str, help: str, section: str = "Options") -> Option:
    """An on-or-off option that only the CLI has."""
    option = Option([*flags.split(), name], is_flag=True, help=help)
    option.section = section
    return option


def _write_examples(examples: Sequence[str], formatter: click.HelpFormatter) -> None:
    formatter.write("Examples:\n" + "".join(f"  dsplit {example}\n" for example in examples) + "\n")


class Command(click.Command):
    """A command whose help starts with examples and groups its options by section."""

    def __init__(
        self, name: str, help: str, examples: Iterable[str], params: list[click.Parameter], run: Callable[..., Any]
    ) -> None:
        debug = switch("--debug", "debug", "Show a traceback on error.")
        debug.expose_value = False
        brief = click.Option(["-h"], is_flag=True, is_eager=True, expose_value=False, callback=self._show_usual)
        brief.help = "Show the usual options."
        settings = {"help_option_names": ["--help"]}
        super().__init__(name, settings, help=help, params=[*params, debug, brief], callback=run)
        self.examples = [f"{name} {example}" for example in examples]

    def _show_usual(self, ctx: click.Context, parameter: click.Parameter, wanted: bool) -> None:
        """Print a help that fits one screen."""
        if not wanted or ctx.resilient_parsing:
            return
        options = [each for each in self.params if isinstance(each, click.Option)]
        usual = [each for each in options if each.name in _USUAL] if len(options) > 12 else options
        formatter = click.HelpFormatter(width=120)
        _write_examples(self.examples, formatter)
        formatter.write(f"{self.get_short_help_str(100)}\n\n")
        formatter.write_dl(list(filter(None, (each.get_help_record(ctx) for each in usual))))
        sizes = f"\n{_SIZES}" if any(each.metavar == "SIZE" for each in usual) else ""
        click.echo(f"{formatter.getvalue()}{sizes}\n--help lists all options.")
        ctx.exit()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse as click does, but explain an option that belongs to another command or to scikit-learn."""
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            for name, spec in OPTIONS.items():
                if error.option_name in spec.flags.replace("/", " ").split():
                    raise UsageError(not_taken(name, self.name or "")) from None
            meant = FROM_SKLEARN.get(error.option_name.lstrip("-").replace("-", "_"))
            if meant and any(each.name == meant for each in self.params):
                raise UsageError(f"{error.option_name} is {OPTIONS[meant].flag} here.") from None
            raise

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command. A reader that closes the pipe early is not an error."""
        limit_arrow_threads(ctx.params.get("threads"))
        try:
            outcome = super().invoke(ctx)
            sys.stdout.flush()
            return outcome
        except BrokenPipeError:  # the reader has had enough, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        _write_examples(self.examples, formatter)
        super().format_help(ctx, formatter)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections[getattr(parameter, "section", "Options")].append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=26)


class Group(click.Group):
    """The `dsplit` command. A strategy's command is made only when it is asked for."""

    def __init__(
        self,
        help: str,
        examples: Sequence[str],
        epilog: str,
        make: Callable[[Strategy], Command],
        others: list[Command],
    ) -> None:
        settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
        super().__init__("dsplit", others, help=help, epilog=epilog, context_settings=settings)
        self.examples, self._make = examples, make
        self.params.append(click.Option(["--debug"], is_flag=True, expose_value=False, hidden=True))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*all_strategies(), *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        if entry := find_strategy(cmd_name):
            return self._make(entry)
        self.commands = {name: self._make(entry) for name, entry in all_strategies().items()} | dict(self.commands)
        return None  # click suggests the nearest of `commands`

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        _write_examples(self.examples, formatter)
        super().format_help(ctx, formatter)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        splitting = [(entry.name, entry.help) for entry in all_strategies().values()]
        others = [(name, command.get_short_help_str(80)) for name, command in self.commands.items()]
        for title, lines in (("Splitting", splitting), ("Checking and reusing", others)):
            with formatter.section(title):
                formatter.write_dl(lines)


def print_warnings(warnings: Iterable[tuple[str, str]]) -> None:
    """Print each warning's code and message on standard error."""
    for code, message in warnings:
        line = f" [{visible(code)}]: {visible(message)}"
        if len(line) > _WARNING_LENGTH:  # its end has the advice, and the manifest has all of it
            line = f"{line[: _WARNING_LENGTH // 2]}...{line[3 - _WARNING_LENGTH // 2 :]}"
        click.echo(click.style("Warning", fg="yellow") + line, err=True)


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Progress | None]:
    """A bar on a terminal, once the work has proved long."""
    if not wanted or not sys.stderr.isatty():
        yield None
        return
    bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Starting", total=None)
    delay = threading.Timer(_PROGRESS_DELAY, bar.start)
    delay.start()
    try:
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total or 1)
    finally:
        delay.cancel()
        delay.join()
        if bar.live.is_started:
            bar.stop()
