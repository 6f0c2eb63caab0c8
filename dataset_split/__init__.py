"""Split datasets into train, validation and test sets and cross-validation folds."""

from dataset_split.util import DataError, SplitError, SplitWarning, UsageError, __version__
lazy from dataset_split.api import Options, Splitter, apply, audit, inspect, load, split, verify
lazy from dataset_split.results.result import Result

__all__ = [
    "DataError",
    "Options",
    "Result",
    "SplitError",
    "SplitWarning",
    "Splitter",
    "UsageError",
    "__version__",
    "apply",
    "audit",
    "inspect",
    "load",
    "split",
    "verify",
]
