"""A sheet of an Excel workbook, treated as the CSV that it would save as."""

import datetime
import re
import warnings
from collections.abc import Sequence
from copy import replace
from itertools import islice
from typing import Any, NamedTuple

from dataset_split.formats import streams
from dataset_split.formats.base import Scan, Wanted
from dataset_split.formats.text.delimited import DelimitedSource, delimited_rows
from dataset_split.formats.text.records import Layout
from dataset_split.options.declarations import ReadOptions
from dataset_split.runtime.parallel import Pace
from dataset_split.runtime.storage import File
from dataset_split.util import DataError, SplitError, arrow, listed, loose, optional, quoted, resolve
from dataset_split.util.integers import Bools

_TOP_ROWS = 200
_SPARSE_CELLS, _SPARSE_SHARE = 2_000_000, 0.01  # a sheet past this size must be at least this full
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")  # how a workbook spells a control character


class _Sheet(NamedTuple):
    csv: bytes = b""
    first_column: int = 1  # the sheet's number of the CSV's first column
    merged: tuple[Any, ...] = ()  # ranges of merged cells


class SheetSource(DelimitedSource):
    """One sheet of a workbook. The whole sheet is held in memory."""

    format = "xlsx"

    def __init__(self, file: File, compression: str | None, options: ReadOptions, hints: Sequence[str]) -> None:
        sheet = _read_sheet(file, options, hints)
        self._workbook, self._sheet = file, sheet._replace(csv=b"")
        super().__init__(
            replace(file, stamp=None, content=sheet.csv), None, replace(options, sep=",", quotes=True), hints
        )

    def empties(self, layout: Layout) -> tuple[Bools, Bools]:
        """An empty row of a sheet is a blank line, though as CSV it is spelled with separators."""
        empty, _ = super().empties(layout)
        return empty, empty

    def scan(self, wanted: Wanted, pace: Pace) -> Scan:
        scan = super().scan(wanted, pace)
        # The sheet's rows down to the last row of data, the empty ones among them.
        rows = sum(len(block.lengths) for block in scan.blocks[:-1] if block.lengths is not None)
        rows += sum(int(block.records[-1]) + 1 for block in scan.blocks[-1:])
        for name in wanted.columns:
            self._refuse_merged(name, range(self.first_line, self.first_line + rows))
        scan.hash, scan.size = streams.hash_of(self._workbook), self._workbook.size
        self._workbook.check_unchanged()
        return scan

    def _refuse_merged(self, name: str, rows: range) -> None:
        """Only the first cell of a merged range has the value, so the others would read as missing keys."""
        column = self._sheet.first_column + self.columns.index(name)
        for cells in self._sheet.merged:
            hides = cells.min_col <= column <= cells.max_col and (
                cells.max_row > cells.min_row or column > cells.min_col
            )
            if hides and cells.min_row in rows:
                raise DataError(
                    f"{self.file.name} has merged cells in column {quoted(name)}, first {cells.coord}. "
                    "Unmerge them, and give every row its value."
                )


def _read_sheet(file: File, options: ReadOptions, hints: Sequence[str]) -> _Sheet:
    openpyxl = optional("openpyxl", "xlsx", "Reading .xlsx")
    try:
        with file.open() as stream, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            if (sheet := _choose_sheet(book, file, options, hints)) is None:
                return _Sheet()
            cells = {(c.row, c.column): c for row in sheet.iter_rows() for c in row if hasattr(c, "row")}
            with sheet._get_source() as source:  # a sheet that is read as a stream tells neither of these
                xml = source.read()
            ranges = re.findall(rb'<(?:\w+:)?mergeCell [^>]*ref="([A-Z0-9:]+)"', xml)
            merged = tuple(openpyxl.worksheet.cell_range.CellRange(each.decode()) for each in ranges)
            if re.search(rb"<(\w+:)?f[ />]", xml):
                _refuse_unworked_formulas(file, openpyxl.load_workbook(stream, read_only=True)[sheet.title], cells)
            values = {place: _value(cell) for place, cell in cells.items() if cell.value is not None}
    except SplitError, MemoryError:
        raise
    except Exception as error:  # openpyxl raises whatever its zip and XML readers do
        raise DataError(f"{file.name} is damaged, or is not an xlsx workbook ({error}).") from error
    rows, numbers = max(row for row, _ in values), {column for _, column in values}
    columns = range(min(numbers), max(numbers) + 1)
    if rows * len(columns) > max(_SPARSE_CELLS, len(values) / _SPARSE_SHARE):
        raise DataError(
            f"{file.name} has only {len(values):,} filled cells in {rows:,} rows of {len(columns):,} columns. "
            f"Clear stray cells, such as {cells[max(values)].coordinate}."
        )
    spelled = [arrow.texts(_spelled([values.get((row, n)) for row in range(1, rows + 1)])) for n in columns]
    csv = bytes(arrow.bytes_of(delimited_rows(spelled, ",").column(0)))
    return _Sheet(csv, columns.start, merged)


def _choose_sheet(book: Any, file: File, options: ReadOptions, hints: Sequence[str]) -> Any:
    """The sheet that was named, or the only visible one with cells in it; None if there is none."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    names = [resolve(options.sheet, list(sheets), file.name, "sheet")] if options.sheet else list(sheets)
    tops = {}
    for name in names:
        sheets[name].reset_dimensions()  # the stored ones may be wrong
        filled = (row for row in sheets[name].iter_rows(values_only=True) if any(cell is not None for cell in row))
        tops[name] = {loose(str(cell)) for row in islice(filled, _TOP_ROWS) for cell in row if cell is not None}
    names = [name for name in names if tops[name]]
    names = [name for name in names if sheets[name].sheet_state == "visible"] or names
    # A sheet of notes beside the data is told apart by the columns that were asked for.
    names = [name for name in names if tops[name] & set(map(loose, hints))] or names
    if len(names) > 1:
        raise DataError(f"{file.name} has several sheets: {listed(names)}. Choose one with --sheet.")
    return sheets[names[0]] if names else None


def _value(cell: Any) -> Any:
    """A whole number that is shown with leading zeros, as a postcode is, keeps them."""
    if type(cell.value) is int and cell.value >= 0 and re.fullmatch("00+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    if isinstance(cell.value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), cell.value)
    return cell.value


def _refuse_unworked_formulas(file: File, formulas: Any, results: dict[tuple[int, int], Any]) -> None:
    formulas.reset_dimensions()
    for cell in (cell for row in formulas.iter_rows() for cell in row if cell.data_type == "f"):
        result = results[cell.row, cell.column]
        if result.value is None and result.data_type == "n":  # a result of empty text has the type of text
            raise DataError(
                f"{file.name} has formulas with no stored result, first in {cell.coordinate}. "
                "Open it in a spreadsheet program and save it."
            )


def _spelled(column: list[Any]) -> list[str]:
    timed = any(isinstance(cell, datetime.datetime) and cell.time() != datetime.time() for cell in column)

    def spell(cell: Any) -> str:
        if isinstance(cell, datetime.datetime) and not timed:
            return cell.date().isoformat()
        if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
            return str(int(cell))
        return "" if cell is None else str(cell).upper() if isinstance(cell, bool) else str(cell)

    return list(map(spell, column))
