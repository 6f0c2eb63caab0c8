"""Small helpers that know nothing about splits. Those that need NumPy or Arrow are imported by their module."""

from dataset_split.util.errors import (
    BrokenSplitError,
    DataError,
    SplitError,
    SplitWarning,
    UsageError,
    add_filename_to_errors,
    at_row,
    counted,
    explained,
    listed,
    optional,
    quoted,
    without_secrets,
)
from dataset_split.util.names import NA_WORDS, NO_NUMBER, candidates, loose, name_words, resolve
from dataset_split.util.notes import WARNINGS, Notes
from dataset_split.util.spelling import as_utf8, printable
from dataset_split.util.version import __version__
