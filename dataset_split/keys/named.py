"""From the names that options give to the columns that they mean."""

import fnmatch

import numpy as np

from dataset_split.keys.column import Column
from dataset_split.options.declarations import COLUMN, COLUMNS, OPTIONS, KeyOptions
from dataset_split.options.parsers import DerivedKey, check_pattern
from dataset_split.runtime.parallel import Executor
from dataset_split.tables.aligned import AlignedTables, Place
from dataset_split.util import DataError, Notes, UsageError, listed, loose, quoted

COLUMN_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.takes in (COLUMN, COLUMNS))
_LABEL_OPTIONS = ("stratify", "test_stratify", "label", "multilabel")


def typed_names(options: KeyOptions, option: str) -> tuple[str, ...]:
    """The column names that the user gave to an option."""
    value = getattr(options, option)
    return value if isinstance(value, tuple) else () if value is None else (value,)


def hints(options: KeyOptions) -> list[str]:
    """Names that the header is expected to hold."""
    names = [name for option in COLUMN_OPTIONS for name in typed_names(options, option)]
    names += [key.column for key in options.key] + [pin.column for pin in options.pin]
    names += [key.qualify_column().column for key in options.key if ":" in key.pattern]
    return [piece for name in names for piece in {name, *name.replace("+", ",").split(",")}]


def _resolve_key_source(key: DerivedKey, inputs: AlignedTables) -> tuple[str, str]:
    """Return the source column and the pattern of `key`. The column is FILE:COL if FILE is one of `inputs`.

    Raises UsageError if the pattern is invalid under that interpretation.
    """
    if key.column in inputs.labels and ":" in key.pattern and not inputs.find(key.column):
        key = key.qualify_column()
    try:
        check_pattern(key.pattern)
    except ValueError as error:
        raise UsageError(f"--key {quoted(str(key))}: {error}.") from None
    return key.column, key.pattern


class NamedColumns:
    """Finds the columns that the options name, in any table or from --key. Their cells need a scan first."""

    def __init__(self, inputs: AlignedTables, options: KeyOptions, notes: Notes, executor: Executor) -> None:
        self.inputs, self.options, self.notes, self.executor = inputs, options, notes, executor
        self._derived = {key.name: _resolve_key_source(key, inputs) for key in options.key}
        self._columns: dict[object, Column] = {}
        for name in self._derived:
            # A key that only --on uses may shadow a column, because its name selects the stored key to follow.
            may_shadow_column = name in options.on and name not in options.id
            if name in inputs.columns and not may_shadow_column:
                raise DataError(f"--key {name} has the name of a column. Choose another.")
        # Each use of an option names one or more columns.
        self._uses = {
            option: [self._expand(option, n) for n in typed_names(options, option)] for option in COLUMN_OPTIONS
        }

    def _expand(self, option: str, name: str) -> list[str]:
        if option == "coords":
            return name.split(",")
        if option not in ("group", "multilabel") or name in self._derived or self.inputs.find(name):
            return [name]
        if option == "group":
            return name.split("+")
        names = []
        for piece in name.split(","):
            globbed = [column for column in self.inputs.columns if fnmatch.fnmatchcase(loose(column), loose(piece))]
            names += [piece] if self.inputs.find(piece) or not globbed else globbed
        return names

    def _names(self, option: str) -> list[str]:
        return list(dict.fromkeys(name for use in self._uses[option] for name in use))

    def id_columns(self, table_index: int = 0) -> set[str]:
        """Return the normalized names of the --id columns in the table at `table_index`."""
        return self._get_stored_names(self._names("id"), table_index)

    def get_label_columns(self, table_index: int = 0) -> set[str]:
        """Return the normalized names of the label columns in the table at `table_index`."""
        return self._get_stored_names([name for option in _LABEL_OPTIONS for name in self._names(option)], table_index)

    def _get_stored_names(self, names: list[str], table_index: int) -> set[str]:
        """Return the normalized names of the columns in the table at `table_index` that `names` resolve to."""
        stored_names = [name for name in names if name not in self._derived]
        references = [reference for name in stored_names for reference in self.inputs.require(name)]
        return {loose(name) for index, name in references if index == table_index}

    def _stored(self, place: Place) -> Column:
        if place not in self._columns:
            chunks = self.inputs.chunks(place)
            self._columns[place] = Column(place[1], chunks, self.options.na, self.executor.threads)
        return self._columns[place]

    def column(self, name: str) -> Column:
        """The column of this name, from whichever table has it or from --key. Raises DataError if tables disagree."""
        if name not in self._columns:
            source, pattern = self._derived.get(name, (name, None))
            places = self.inputs.require(source)
            column, *twins = map(self._stored, places)
            if any(not np.array_equal(column.digests(), twin.digests()) for twin in twins):
                choices = [f"{self.inputs.labels[number]}:{own}" for number, own in places]
                raise DataError(
                    f"Several inputs have a column {quoted(source)}, and they differ. Name one: {listed(choices)}."
                )
            self._columns[name] = column.derived(name, pattern) if pattern else column
        return self._columns[name]

    def columns(self, option: str) -> list[Column]:
        """The distinct columns that an option names."""
        return list(dict.fromkeys(map(self.column, self._names(option))))

    def group_columns(self) -> list[list[Column]]:
        """For each --group, the columns that make its key."""
        return [list(map(self.column, use)) for use in self._uses["group"]]

    def _complete(self, option: str) -> list[Column]:
        for column in (columns := self.columns(option)):
            column.refuse(column.is_missing, "is missing", f"{OPTIONS[option].flag} needs a value in every row.")
        return columns
