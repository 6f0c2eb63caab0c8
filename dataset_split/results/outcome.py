"""What a command that makes a split hands back to the CLI or the API."""

from collections.abc import Callable
from typing import NamedTuple

from dataset_split.output.stored import StoredSplit
from dataset_split.tables.aligned import AlignedTables


class Outcome(NamedTuple):
    """A split, and what became of it."""

    split: StoredSplit
    status: str  # "written", "up to date", "streamed", "planned" or "loaded"
    warnings: list[tuple[str, str]]  # codes and messages, also those that the manifest does not keep
    inputs: AlignedTables | None = None  # the data, where it is still at hand
    files: int = 0
    bytes: int = 0  # an estimate
    allowed: tuple[str, ...] = ()  # the codes of the warnings that are not to be shown
    # Adds the indices and hashes to a manifest that was not written. They take time, and are seldom asked for.
    complete: Callable[[], object] = tuple
