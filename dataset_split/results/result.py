"""The Python API's view of a split."""

from collections.abc import Iterator
from copy import replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from dataset_split.formats.typed.held import HeldSource
from dataset_split.model import MAIN, NAMED_PARTS, Split
from dataset_split.model.manifest import encode
from dataset_split.results.folds import InnerFolds, folds_of, length_of, positions_of
from dataset_split.results.outcome import Outcome
from dataset_split.util import DataError, UsageError, explained, listed
from dataset_split.util.integers import Ints
lazy from dataset_split.results.frames import read_part
lazy from dataset_split.results.row_order import find_reordered_column


class Result:
    """The parts of a split, by name: "train", "test", "fold_0/valid".

    It is also a scikit-learn splitter over its folds: pass it as `cv`.
    """

    def __init__(self, outcome: Outcome) -> None:
        self._outcome, self._split, self._inputs = outcome, outcome.split, outcome.inputs

    def __repr__(self) -> str:
        manifest = self._split.manifest
        return f"<Result {manifest.strategy}: {manifest.rows:,} rows in {listed(self.parts)}>"

    def __deepcopy__(self, memo: object) -> Result:
        return self  # scikit-learn clones its `cv`, and a split never changes

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds positions only, so that a saved search does not carry the test rows along."""
        self._outcome.complete()
        split = replace(self._split, _plan=self._split.plan)
        return Result, (Outcome(split, self.status, self.warnings),)

    @property
    def status(self) -> str:
        """What became of the split: "written", "up to date", "streamed", "planned" or "loaded"."""
        return self._outcome.status

    @property
    def warnings(self) -> list[tuple[str, str]]:
        """The code and the message of each warning."""
        return self._outcome.warnings

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """The manifest, as its JSON reads."""
        self._outcome.complete()
        return dict(msgspec.json.decode(b"".join(encode(self._split.unmigrated_manifest or self._split.manifest))))

    @property
    def parts(self) -> list[str]:
        """The name of every part."""
        return self._split.part_names

    def indices(self, name: str) -> NDArray[np.int64]:
        """A part's rows, as positions in the input, in the order of its file."""
        return self._split.indices(name)

    def read(self, name: str) -> Any:
        """A part's rows, as the kind of object that was split. Files give a DataFrame, and .npy files an array.

        Text becomes a number only in columns where that changes no value.
        """
        source = self._inputs and self._inputs.tables[0].sources[0]
        if isinstance(source, HeldSource) and (rows := source.take(self.indices(name))) is not None:
            return rows
        with explained():
            return read_part(self._split, self._inputs, name)

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """The number of folds."""
        return len(self._folds)

    def split(self, X: Any = None, y: object = None, groups: object = None) -> Iterator[tuple[Ints, Ints]]:
        """Each fold's train and valid positions in X.

        X is the whole input or, where a test set is locked away, all that `read("train")` returns
        (for three-way, train and valid together, in input order).
        """
        plan, size = self._split.plan, self._split.manifest.rows
        rest, main = None, plan.splits[0]
        if main.name == MAIN and "test" in main.parts:
            rest = plan.indices(main, NAMED_PARTS["train_valid"] if "valid" in main.parts else main.parts["train"])
            size = len(rest)
        folds = self._folds
        if X is not None and (length := length_of(X)) != size:
            part = "train_valid" if "valid" in main.parts else "train"
            advice = f"Pass read({part!r}), so that no refit sees the test rows."
            advice = "Pass the whole input." if rest is None else advice
            advice += " refit=True makes that part." if rest is not None and part not in main.parts else ""
            raise DataError(f"X has {length:,} rows, but these folds index {size:,}. {advice}")
        if hasattr(X, "iloc"):
            self._refuse_reordered(X, rest)
        if hasattr(X, "columns"):
            self._refuse_other_keys(X, rest)
        return positions_of(plan, folds, rest)

    def inner(self, fold: int) -> InnerFolds:
        """A splitter of one outer fold's inner folds. It indexes that fold's train part."""
        plan, folds = self._split.plan, self._folds
        if not 0 <= fold < len(folds) or not folds_of(plan, folds[fold].name):
            raise UsageError(f"Fold {fold} has no inner folds. There are {len(folds):,} folds, and inner= nests more.")
        return InnerFolds(plan, folds[fold])

    def _refuse_reordered(self, X: Any, rest: Ints | None) -> None:
        """Folds are positions, so sorted or concatenated rows would leak. A pandas index gives them away."""
        index, numbers = X.index, np.arange(len(X))
        own = numbers if rest is None else rest
        frame = self._inputs.frame if self._inputs else None
        labels = own if frame is None else frame.index[own]
        if any(np.array_equal(index, expected) for expected in (numbers, labels)):
            return
        if index.isin(numbers).all() or index.isin(labels).all():
            raise DataError(
                "X's index shows that its rows are not in the order of the split, so the folds would hold other "
                "rows. Pass them as they were read; if they are, pass X.reset_index(drop=True)."
            )

    def _refuse_other_keys(self, X: Any, rest: Ints | None) -> None:
        """Raise DataError if the columns of `X` show that its rows were reordered."""
        with explained():
            name = find_reordered_column(self._split, self._inputs, X, rest)
        if name is not None:
            raise DataError(
                f"X's column {name!r} has the split's values in another order, so the folds would hold other rows. "
                "Pass the rows in the order in which they were split."
            )

    @property
    def _folds(self) -> list[Split]:
        folds = folds_of(self._split.plan)
        if not folds:
            raise UsageError("A holdout or a sample has no folds to search over. Use three-way, or kfold with test=.")
        return folds
