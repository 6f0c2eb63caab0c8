"""Folds as scikit-learn takes them: pairs of positions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dataset_split.model import MAIN, Plan, Split
from dataset_split.util import DataError
from dataset_split.util.integers import Ints


def folds_of(plan: Plan, parent: str = MAIN) -> list[Split]:
    """The splits with a valid part that divide this split's train rows."""
    return [split for split in plan.splits if "valid" in split.parts and (split.parent or MAIN) == parent]


def positions_of(
    plan: Plan, folds: list[Split] | None = None, among: Ints | None = None
) -> Iterator[tuple[Ints, Ints]]:
    """Each fold's train and held-out rows, as positions in the input or `among` these rows of it.

    Without `folds`, those are the outer ones, or a holdout's only split.
    """
    places = np.arange(len(plan.layers[0]))
    if among is not None:
        places[among] = np.arange(len(among))
    for fold in folds or folds_of(plan) or plan.splits[:1]:
        held = fold.parts["valid" if "valid" in fold.parts else "test"]
        yield places[plan.indices(fold, fold.parts["train"])], places[plan.indices(fold, held)]


def length_of(X: Any) -> int:
    """The rows of anything that scikit-learn takes as X."""
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


@dataclass(frozen=True, repr=False)
class InnerFolds:
    """A scikit-learn splitter over the train rows of one outer fold."""

    _plan: Plan
    _outer: Split

    def __repr__(self) -> str:
        return f"<the inner folds of {self._outer.name}>"

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """The number of folds."""
        return len(folds_of(self._plan, self._outer.name))

    def split(self, X: Any = None, y: object = None, groups: object = None) -> Iterator[tuple[Ints, Ints]]:
        """Each fold's train and valid positions in X, which is the outer fold's train part."""
        rows, name = self._plan.indices(self._outer, self._outer.parts["train"]), self._outer.name
        if X is not None and length_of(X) != len(rows):
            raise DataError(
                f"X has {length_of(X):,} rows, but these folds index {len(rows):,}. Pass read('{name}/train')."
            )
        return positions_of(self._plan, folds_of(self._plan, name), rows)
