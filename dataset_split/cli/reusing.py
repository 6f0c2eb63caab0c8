"""The commands that check, show and reuse a split."""

import os
from typing import Any

import click
lazy import msgspec

from dataset_split.cli.command import Command, print_warnings, progress_bar, switch, table_option
from dataset_split.cli.splitting import data_argument, default_folder, report, reporting_options
from dataset_split.options.declarations import APPLY_OPTIONS, AUDIT_OPTIONS
from dataset_split.results.views.text import visible
from dataset_split.runtime.output import standard_output
from dataset_split.util import DataError, Notes, counted
lazy from dataset_split.commands.apply import apply_split
lazy from dataset_split.commands.audit import audit_files
lazy from dataset_split.commands.session import open_split
lazy from dataset_split.commands.verify import verify_split
lazy from dataset_split.output.stored import StoredSplit
lazy from dataset_split.results.views.diagram import print_class_bars, print_diagram
lazy from dataset_split.results.views.report import OPENING, render_report
lazy from dataset_split.results.views.summary import plain_console, print_summary

_AUDIT_HELP = frozendict(
    {
        "group": "Find values that stand in two files. Repeatable; A+B is one key.",
        "missing_group": "Whether rows without a group count as one group (default: own).",
        "duplicates_by": "Compare rows by these columns, not by all. Repeatable.",
        "near_duplicates": "Find rows whose texts, vectors or images are nearly those of an earlier file.",
        "id": "Leave this column out when rows are compared. Repeatable.",
        "label": "Find classes that the first file lacks, and shifts in proportion.",
        "time": "Find rows that are no later than the file before them.",
    }
)
_APPLY_HELP = frozendict(
    {
        "id": "Match rows by this column. With --on, store it for the next table. Repeatable.",
        "id_row": "Match rows by the whole record.",
    }
)


def _open(folder: str) -> StoredSplit:
    return open_split(folder)


def _folder_argument() -> click.Argument:
    return click.Argument(["folder"], metavar="DIR", type=click.Path(readable=False))


def _verify(folder: str, data: tuple[str, ...], quiet: bool, **options: Any) -> None:
    result = _open(folder)
    notes = Notes()
    with progress_bar(not quiet) as progress:
        checked = verify_split(result, data or None, options, notes, progress)
    print_warnings(notes.warnings)
    if not quiet:
        click.echo(f"{visible(folder)} is intact. Checked: {', '.join(checked)}.", err=True)
        if not data and not all(
            output.digest for output in result.manifest.outputs() or result.manifest.splits[0].parts.values()
        ):
            flags = "--data and --with" if result.request.with_ else "--data"
            click.echo(f"Pass {flags} to also compare it with its input, row by row.", err=True)


def _audit(data: tuple[str, ...], as_json: bool, **options: Any) -> int:
    with progress_bar(True) as progress:
        audit = audit_files(data, options, progress)
    if as_json:
        with standard_output() as stream:
            stream.write(msgspec.json.format(msgspec.json.encode(audit)) + b"\n")
    lines = list(audit.remarks)
    for finding in audit.findings:
        lines += [f"{'Leak' if finding.leak else 'Note'}: {finding.message}.", *(f"  {e}" for e in finding.examples)]
    leaks = sum(finding.leak for finding in audit.findings)
    lines.append(f"{counted(leaks, 'leak') if leaks else 'No leaks'} found. Checked: {', '.join(audit.checked)}.")
    if any(finding.kind.startswith("likely-") for finding in audit.findings):
        lines.append(
            "A note may be a leak too. If it names --group, --time, --duplicates-by or --near-duplicates, "
            "and that fits your use, audit with that option."
        )
    click.echo("\n".join(map(visible, lines)), err=as_json)
    return int(audit.leak)


def _apply(
    folder: str,
    data: tuple[str, ...],
    by_position: bool,
    only: tuple[str, ...],
    as_json: bool,
    quiet: bool,
    **options: Any,
) -> None:
    options["out"] = default_folder(options["out"], options["stdout"], data, as_json)
    with progress_bar(not quiet) as progress:
        result = apply_split(_open(folder), data, options, by_position, only, progress)
    report(result, options["out"], as_json, quiet)


def _show(folder: str) -> None:
    result, console = _open(folder), plain_console(stderr=False)
    plan = result.plan
    print_summary(console, result.manifest)
    print_diagram(console, result.manifest, plan)
    print_class_bars(console, result.manifest)
    print_warnings(result.warnings)


def _report(folder: str, out: str, force: bool) -> None:
    result = _open(folder)
    page = render_report(result.manifest, result.plan).encode()
    if out == "-":
        with standard_output() as stream:
            stream.write(page)
        return
    if os.path.isfile(out) and not force:
        with open(out, "rb") as earlier:
            if earlier.read(len(OPENING)) != OPENING.encode():
                raise DataError(f"{out} exists and is not a dsplit report. Pass --force, or choose another --out.")
    with click.open_file(out, "wb", atomic=os.path.isfile(out)) as stream:
        stream.write(page)
    click.echo(f"Wrote {visible(out)}.", err=True)


def reuse_commands() -> list[Command]:
    """The commands that work on an existing split: verify, audit, apply, show and report."""

    def path_option(flags: str, metavar: str, help: str, **settings: Any) -> click.Option:
        return click.Option(flags.split(), metavar=metavar, type=click.Path(readable=False), help=help, **settings)

    return [
        Command(
            "verify",
            "Re-read a split's files and check every promise.\n\nExits with 1, naming what broke.",
            ("data_split", "data_split --data data.csv"),
            [
                _folder_argument(),
                path_option(
                    "--data", "FILE", "Also prove that the parts came from this input. Repeatable.", multiple=True
                ),
                table_option("with_", "With --data, a companion that the split was made with. Repeatable."),
                switch("-q --quiet", "quiet", "Print only what is wrong."),
            ],
            _verify,
        ),
        Command(
            "audit",
            "Find leaks between files that anything made.\n\nGive train first, then the later parts. "
            "Exits with 1 on a leak.",
            ("train.csv test.csv", "train.parquet test.csv --group patient --time date --label outcome"),
            [
                data_argument(),
                *(table_option(name, _AUDIT_HELP.get(name)) for name in AUDIT_OPTIONS),
                switch("--json", "as_json", "Print the findings as JSON."),
            ],
            _audit,
        ),
        Command(
            "apply",
            "Give DATA the split that is stored in DIR.",
            (
                "data_split features.parquet --id id -o features_split",
                "users_split orders.csv --on user --id order",
                "loo_split data.csv --only fold_3 -o fold",
            ),
            [
                _folder_argument(),
                data_argument(),
                switch("--by-position", "by_position", "Match rows by position, though the data differs."),
                click.Option(
                    ["--only"], metavar="SPLIT", multiple=True, help="Write just this split (fold_3, main). Repeatable."
                ),
                *(
                    table_option(
                        name,
                        _APPLY_HELP.get(name),
                        "Options" if name.startswith(("id", "key", "on", "unknown")) else None,
                    )
                    for name in APPLY_OPTIONS
                ),
                *reporting_options(),
            ],
            _apply,
        ),
        Command(
            "show", "Show a split's summary, fold diagram and class bars.", ("data_split",), [_folder_argument()], _show
        ),
        Command(
            "report",
            "Write a split's report as one HTML page.",
            ("data_split -o report.html",),
            [
                _folder_argument(),
                path_option("-o --out", "FILE", "The page to write (default: report.html).", default="report.html"),
                switch("--force", "force", "Replace a file that is not an earlier report."),
            ],
            _report,
        ),
    ]
