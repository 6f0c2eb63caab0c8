"""Telling the user what the scan of a text file has found: its flaws, and the lines that it left out."""

from dataset_split.formats.base import Scan
from dataset_split.formats.text.cutter import MAX_RECORD_BYTES, Cutter
from dataset_split.formats.text.findings import Found
from dataset_split.formats.text.records import Dialect
from dataset_split.util import DataError, Notes, counted

ESCAPE_ADVICE = "If a backslash escapes quotes here, as Spark and MySQL write them, pass --escape '\\'."
_TOO_LONG = f"passes the limit of {MAX_RECORD_BYTES >> 20} MB, as it does when a quote is never closed"


def tell_flaws(name: str, line: int, found: list[Found], notes: Notes) -> None:
    """Raise DataError for the first flaw that stops the run, and warn once of each other kind.

    The first block starts on this `line` of the file.
    """
    warned = set()
    for block in found:
        for flaw in sorted(block.flaws, key=lambda flaw: flaw.record):
            message = f"{name}: {flaw.message.replace('{}', f'{line + flaw.line:,}', 1)}"
            if flaw.warning is None:
                raise DataError(message)
            if flaw.warning not in warned:
                notes.warn(flaw.warning, message)
            warned.add(flaw.warning)
        line += block.lines


def refuse_unfinished(name: str, line: int, cutter: Cutter, dialect: Dialect) -> None:
    """Raise DataError if the cutter stopped short of the file's end. It stopped on this `line`."""
    if cutter.problem:
        raise DataError(f"{name}: at line {line:,}, {cutter.problem}")
    if cutter.unfinished:
        what = "has a quote that is never closed" if cutter.unfinished == "quote" else _TOO_LONG
        advice = " If quotes are plain characters here, pass --no-quotes." if dialect.quotes else ""
        advice += f" {ESCAPE_ADVICE}" if cutter.has_backslash_quote and not dialect.escape else ""
        raise DataError(f"{name}: the record at line {line:,} {what}. The file may be cut short.{advice}")


def tell_left_out(name: str, scan: Scan, above: list[str], empty: int, odd: int) -> None:
    """Enter the lines above the data, and the counts of empty and odd ones, in the scan's details and remarks."""
    if above:
        scan.details["preamble"] = above
        shown = " | ".join(line[:60] for line in above[:3])
        scan.notes.remark(f"{name}: left out {counted(len(above), 'line')} above the data: {shown}")
    if odd:
        scan.details["odd_rows"] = odd
        scan.notes.remark(f"{name}: left out {counted(odd, 'odd row')}.")
    if empty:
        scan.details["empty_lines"] = empty
        scan.notes.remark(f"{name}: skipped {counted(empty, 'empty line')}.")
