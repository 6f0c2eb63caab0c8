"""Leaving out the records that are no rows, once all the blocks of a file have been seen."""

import numpy as np

from dataset_split.formats.text.findings import Found
from dataset_split.options.declarations import ReadOptions
from dataset_split.util.integers import Ints


def _drop_last_empty_rows(found: list[Found], options: ReadOptions) -> None:
    for block in reversed(found if options.empty_rows is None else []):
        if block.count and block.is_empty.any() and (empty := block.is_empty[block.records])[-1]:
            block.keep(np.arange(0 if empty.all() else len(empty) - empty[::-1].argmin()))
        if block.count:
            return


def trim(found: list[Found], options: ReadOptions) -> int:
    """Drop the footer and the empty rows below the data. Returns the footer's row count."""
    _drop_last_empty_rows(found, options)
    owed = options.skip_footer
    for block in reversed(found):
        if dropped := min(owed, block.count):
            block.keep(np.arange(block.count - dropped))
            owed -= dropped
    _drop_last_empty_rows(found, options)
    return options.skip_footer - owed


def settle_odd_rows(found: list[Found], options: ReadOptions) -> int:
    """Make odd rows flaws that stop the run or, if asked, leave them out. Returns how many were left out."""
    left_out = 0
    for block in (block for block in found if block.odd):
        if options.odd_rows == "skip":
            rows = np.flatnonzero(~np.isin(block.records, [flaw.record for flaw in block.odd]))
            left_out += block.count - len(rows)
            block.keep(rows)
        else:
            block.flaws[:0] = block.odd
    if left_out:
        _drop_last_empty_rows(found, options)
    return left_out


def skipped_lines(found: list[Found]) -> Ints:
    """For each record that is no row, how many rows stand above it."""
    pieces, above = [np.zeros(0, np.int64)], 0
    for block in found:
        if block.rows is not None:
            skipped = np.delete(np.arange(len(block.lengths)), block.rows)
            pieces.append(above + skipped - np.arange(len(skipped)))
        above += block.count
    return np.concatenate(pieces)
