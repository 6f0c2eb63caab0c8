"""What the key columns say about the rows, as the later stages get it."""

from collections.abc import Callable, Sequence
from functools import cached_property

import pyarrow as pa
from msgspec import Struct, field

from dataset_split.keys.groups import Tie
from dataset_split.model import Classes, Copies, Keys
from dataset_split.model.manifest import DecimalMark
from dataset_split.util.integers import Ints


class Facts(Struct, dict=True):
    """The keys that decide a split, and what else the manifest reports."""

    keys: Keys
    classes: Classes | None = None
    columns: dict[str, Classes] = field(default_factory=dict)  # reported beside the classes
    labels: Classes | None = None
    edges: dict[str, list[float]] = field(default_factory=dict)
    decimal_marks: dict[str, DecimalMark] = field(default_factory=dict)  # by column, where inferred from the values
    time_format: str | None = None
    ids: Ints | None = None
    ties: list[Tie] = field(default_factory=list)
    # All that were found, even where a rule separates them. None if none were sought.
    copies: Callable[[], Copies] | None = None
    named_columns: Sequence[str] = ()  # all that the options name, as the files spell them
    label_column: str | None = None  # the first of those that give the classes
    # Digests of --on, respelled, for some rows.
    links: Callable[[Callable[[pa.Array], pa.Array], Ints], Ints] | None = None

    @cached_property
    def group_classes(self) -> Classes | None:
        """The commonest class of each group."""
        groups = self.keys.groups
        if self.classes is None or groups is None or not len(groups):
            return None
        return Classes(self.classes.commonest(groups, int(groups.max()) + 1), self.classes.names)
