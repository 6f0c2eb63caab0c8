"""What a detector reports."""

from typing import Any

import numpy as np
from msgspec import Struct

from dataset_split.util.integers import Ints
from dataset_split.util.sorting import twins

HELD_SHARE = 0.25  # of a default holdout


class Suspicion(Struct, frozen=True, eq=False):
    """A way in which a random split may leak, and the options that would prevent it."""

    kind: str  # "group", "time", "copies", "near-duplicates" or "place"
    columns: list[str]
    evidence: str  # a sentence without its full stop
    relative: str  # what a held-out row would have in train
    options: dict[str, Any]
    codes: Ints  # for each row of the sample: equal for relatives or, for a time, its order; -1 for neither
    strength: float = 0.0  # from 0 to 1
    question: str | None = None


def shared_by(codes: Ints) -> float:
    """The share of randomly held-out rows that would have a row of their code in train. -1 is no code."""
    sizes = np.bincount(twins([codes[codes >= 0].astype(np.uint64)])[1])
    return float((sizes * (1 - HELD_SHARE ** (sizes - 1))).sum() / max(len(codes), 1))
