"""The Python API. It takes the CLI's options as keywords, and raises the same errors."""

import os
import warnings
from collections.abc import Iterator, Sequence
from fractions import Fraction
from importlib import import_module
from typing import Any, Protocol, TypedDict, Unpack

from dataset_split.options.declarations import OPTIONS
from dataset_split.options.registry import DEFAULT_FOLDS, DEFAULT_STRATEGY, STRATEGIES
from dataset_split.options.validation import make_request
from dataset_split.util import DataError, Notes, SplitWarning, UsageError
lazy from dataset_split.commands.apply import apply_split
lazy from dataset_split.commands.audit import Audit, audit_files
lazy from dataset_split.commands.inspect import Inspection, inspect_data
lazy from dataset_split.commands.key_arrays import replace_key_values, with_key_arrays
lazy from dataset_split.commands.session import open_split
lazy from dataset_split.commands.split import run_split
lazy from dataset_split.commands.splitter_arguments import (
    bind_arguments,
    convert_to_table,
    find_options_naming,
    uses_groups_by_default,
)
lazy from dataset_split.commands.verify import verify_split
lazy from dataset_split.results.folds import length_of, positions_of
lazy from dataset_split.results.outcome import Outcome
lazy from dataset_split.results.result import Result
lazy from dataset_split.util.integers import Ints

type Path = str | os.PathLike[str]
type Amount = int | float | str | Fraction
type Names = str | Sequence[str]


class InMemory(Protocol):
    """A frame of pandas, Polars, Arrow or Hugging Face, or a NumPy array."""

    def __len__(self) -> int: ...


type Data = Path | Sequence[Path] | InMemory
type Keys = str | InMemory | Sequence[str | InMemory]
type Key = str | InMemory  # a column's name, or its values


class Options(TypedDict, total=False):
    """The CLI's options, with _ for -. `--with` is `with_`, and `--no-header` is `header=False`."""

    test: Amount
    valid: Amount
    train: Amount
    part: Names
    size: Amount | Sequence[Amount]
    pin: Names
    refit: bool
    folds: int
    repeats: int
    inner: int
    p: int
    by: Key
    within: Key
    stratify: Keys
    test_stratify: Keys
    bins: int
    multilabel: Keys
    label_sep: str
    balance: Keys
    label: Key
    group: Keys
    missing_group: str
    group_duplicates: bool
    duplicates_by: Keys
    near_duplicates: Key
    similarity: float
    key: Names
    na: Names
    case: str
    decimal: str
    buffer: str | float
    coords: Key
    block: str | float
    time: Key
    time_format: str
    cutoff: Names
    gap: Amount
    step: Amount
    min_train: Amount
    window: Amount
    time_end: Key
    embargo: Amount
    seed: int
    test_seed: int
    no_shuffle: bool
    hash: Key
    id: Keys
    id_row: bool
    on: Names
    unknown: str
    extend: Path
    start: bool
    format: str
    with_: Path | Sequence[Path]
    files: str
    files_root: Path
    sheet: str
    sep: str
    encoding: str
    header: bool
    quotes: bool
    escape: str
    skip_rows: int
    skip_footer: int
    empty_rows: str
    odd_rows: str
    out: Path
    emit: str
    column: str
    indices: str
    to: str
    shuffle_rows: bool
    shards: bool
    link: str
    stdout: str
    dry_run: bool
    force: bool
    strict: bool
    allow: Names
    max_files: int
    threads: int
    scheduler: str


def split(data: Data, strategy: str = DEFAULT_STRATEGY, **options: Unpack[Options]) -> Result:
    """Split files, a folder, a frame or an array. Without `out`, nothing is written.

    An option that names a column also takes an array of its values, as in `stratify=y`.

    Every row is in at most one part of each split, and a random draw never separates a group or a set of
    copies. The same data, options and seed give the same rows. Raises UsageError for options that do not fit
    together, and DataError for what is wrong in the data.
    Warnings are issued as SplitWarning, except those in `allow`.
    """
    return _announced(_planned(data, strategy, dict(options)))


def _planned(data: Any, strategy: str, given: dict[str, Any]) -> Outcome:
    if not all(isinstance(value, str | int | float | os.PathLike) for value in given.values()):
        data, given = with_key_arrays(data, given)
    request = make_request(strategy, given)
    return run_split(data, request)


split.__doc__ = f"{split.__doc__}\n    Strategies: {', '.join(STRATEGIES)}. The options, which are the CLI's:"
split.__doc__ += "".join(f"\n    - {name}: {option.help}" for name, option in OPTIONS.items())


def load(folder: Path) -> Result:
    """Open a split that was written earlier. Raises DataError if the folder holds none."""
    stored = open_split(folder)
    return Result(Outcome(stored, "loaded", stored.warnings))


def verify(folder: Path, data: Data | None = None, with_: Path | Sequence[Path] = ()) -> list[str]:
    """Re-read a split's files. Returns what was checked; raises DataError naming what broke."""
    notes = Notes()
    checked = verify_split(open_split(folder), data, {"with_": with_}, notes)
    for code, message in notes.warnings:
        warnings.warn(f"[{code}] {message}", SplitWarning, stacklevel=2)
    return checked


def audit(*parts: Data, **options: Unpack[Options]) -> Audit:
    """Look for leaks between files that anything made, given oldest first."""
    return audit_files(parts, options)


def inspect(data: Data, **options: Unpack[Options]) -> Inspection:
    """Say how the data should be split, as the dict that `dsplit inspect --json` prints. Nothing is written.

    It takes `label`, and the options that say how to read the data. `split(data, **found["options"])` follows it.
    """
    return inspect_data(*with_key_arrays(data, options))


def apply(
    folder: Path, data: Data, *, by_position: bool = False, only: Names = (), **options: Unpack[Options]
) -> Result:
    """Give other data the split that is stored in a folder."""
    names = [only] if isinstance(only, str) else only
    return _announced(apply_split(open_split(folder), data, options, by_position, names))


def _announced(outcome: Outcome) -> Result:
    for code, message in outcome.warnings:
        if code not in outcome.allowed:
            warnings.warn(f"[{code}] {message}", SplitWarning, stacklevel=3)
    return Result(outcome)


class Splitter:
    """A scikit-learn splitter that plans on whatever split() is given, so it nests inside another cross-validation.

    It takes the options of `split`. The names "y" and "groups" mean those arguments, or else such a column of X.
    A random draw that names no group keeps any `groups` whole that it is given.
    An argument that conflicts with such a column, or with the option `group` or `hash`, raises DataError.
    """

    def __init__(self, strategy: str = DEFAULT_FOLDS, **options: Unpack[Options]) -> None:
        if written := options.keys() & {"out", "stdout", "extend"}:
            raise UsageError(f"A Splitter writes nothing, so it does not take {written.pop()}.")
        request = make_request(strategy, replace_key_values(options))
        if STRATEGIES[strategy].traits_of(request).nested:
            raise UsageError("A sample has no train part, so a Splitter cannot use it. Call split().")
        self.strategy, self.options = strategy, options

    def __repr__(self) -> str:
        return f"Splitter({', '.join([repr(self.strategy), *(f'{k}={v!r}' for k, v in self.options.items())])})"

    def __sklearn_clone__(self) -> Splitter:
        return type(self)(self.strategy, **self.options)

    def get_metadata_routing(self) -> Any:
        """Ask scikit-learn for `groups`, if an option names them."""
        routing = import_module("sklearn.utils.metadata_routing").MetadataRequest(owner=type(self).__name__)
        uses_groups = uses_groups_by_default(self.options) or bool(find_options_naming("groups", self.options))
        routing.split.add_request(param="groups", alias=uses_groups)
        return routing

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds. If the options do not determine it, `X` or `groups` is required."""
        request = make_request(self.strategy, replace_key_values(self.options))
        if count := STRATEGIES[self.strategy].fold_count(request):
            return count
        if X is not None:
            return sum(1 for _ in self.split(X, y, groups))
        if groups is None:
            raise UsageError("The number of these folds depends on the data. Pass X or groups.")
        try:
            return sum(1 for _ in self.split(range(length_of(groups)), y, groups))
        except DataError as error:
            raise DataError(f"The folds cannot be counted from groups alone. Pass X. {error}") from error

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Each fold's train and held-out positions in X. Any locked test set is in none of them."""
        data = convert_to_table(X)
        options = bind_arguments(data, y, groups, self.options)
        _announced(outcome := _planned(data, self.strategy, options))
        return positions_of(outcome.split.plan)
