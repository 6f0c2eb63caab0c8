"""Warnings and remarks gathered during a run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from dataset_split.util.errors import DataError, listed

WARNINGS = frozendict(
    {
        "class-absent": "A class has no rows in some part.",
        "rare-class": "One-row classes were set aside for train; class-absent does not repeat them.",
        "many-classes": "A label looks like a quantity that wants --bins.",
        "label-variants": "Labels differ only in case or a trailing .0; they stay distinct.",
        "group-variants": "Groups differ only in case or a trailing .0; they stay together.",
        "na-text": "A key reads NA, NaN or null, and is not treated as missing.",
        "large-group": "A group is too large for the sizes asked.",
        "many-pinned": "More rows are pinned to a part than its size asks for.",
        "same-split": "Another seed or repeat cannot give another split.",
        "sorted-train": "Train is sorted by class. It is only a remark in the summary, so --strict passes.",
        "empty-valid": "A bootstrap drew everything, so its valid part is empty.",
        "duplicates": "A rule of yours, such as --time or --hash, leaves copies of held-out rows in train.",
        "repeated-ids": "Rows share an id; they stay together.",
        "too-few-rows": "Values of --within with too few rows stay in train.",
        "not-utf8": "Keys are not UTF-8, and are shown escaped.",
        "empty-rows": "Rows of bare separators stand between data rows.",
        "type-lost": "A column's type cannot be written; its values are kept as bytes or as JSON text.",
        "many-unused": "A buffer, or keeping groups apart over time, leaves most rows unused.",
        "likely-group": "A column seems to name patients, users or the like, and the split separates their rows.",
        "likely-time": "The data changes along a date or period, and the split trains on the future.",
        "data-changed": "The split being replaced was made from other data.",
    }
)


@dataclass
class Notes:
    """The warnings and remarks of one run, each kept once. Only warnings count for --strict."""

    warnings: list[tuple[str, str]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    # For each stratified column, its list of all class names and the names that `rare-class` reports.
    _rare_classes: list[tuple[Sequence[str], list[str]]] = field(default_factory=list)

    def warn(self, code: str, message: str) -> None:
        """Add a warning. Its code must be in WARNINGS."""
        assert code in WARNINGS, code
        if (code, message) not in self.warnings:
            self.warnings.append((code, message))

    def warn_of_rare_classes(self, class_names: Sequence[str], rare_names: Sequence[str]) -> None:
        """Add `rare_names` to the single `rare-class` warning. `class_names` is their column's `Classes.names`."""
        self._rare_classes.append((class_names, list(rare_names)))
        reported_names = dict.fromkeys(name for _, names in self._rare_classes for name in names)
        self.discard_warnings("rare-class")
        self.warn("rare-class", f"Classes with one row to give were kept in train: {listed(list(reported_names))}.")

    def get_rare_classes(self, class_names: Sequence[str]) -> set[str]:
        """Return the names that `rare-class` reports for the column whose `Classes.names` is `class_names`."""
        # Lists are compared by identity, because two columns can have equal class names.
        return {name for column_names, names in self._rare_classes if column_names is class_names for name in names}

    def discard_warnings(self, code: str) -> None:
        """Remove the warnings with this `code`."""
        self.warnings[:] = [warning for warning in self.warnings if warning[0] != code]

    def remark(self, message: str) -> None:
        """Add something for the summary to say."""
        if message not in self.remarks:
            self.remarks.append(message)

    @contextmanager
    def as_likely_causes(self) -> Iterator[None]:
        """Add to an error about keys what is already known about empty rows."""
        causes = [message for code, message in self.warnings if code == "empty-rows"]
        try:
            yield
        except DataError as error:
            raise DataError(" A likely cause: ".join([str(error), *causes[:1]])) from error

    def refuse_warnings(self, allowed: tuple[str, ...]) -> None:
        """Raise DataError for the first warning whose code is not allowed."""
        for code, message in self.warnings:
            if code not in allowed:
                raise DataError(f"{message} --strict makes this an error; --allow {code} accepts it.")
