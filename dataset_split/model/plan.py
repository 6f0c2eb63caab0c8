"""A plan: layers of one small code per row, and parts that select ranges of codes.

A row has one code in a layer, so parts with disjoint ranges cannot overlap, and all the folds of
a k-fold, loo or lpo share one layer. Code 0 is in no part.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from dataset_split.options.parsers import ExtraPart
from dataset_split.options.registry import Traits
from dataset_split.util.integers import Bools, Ints, permutation

UNUSED, TRAIN, VALID, TEST = range(4)
MAIN = "main"


class Part(NamedTuple):
    """The rows whose codes fall in some ranges."""

    ranges: tuple[tuple[int, int], ...]  # half-open, ascending
    drawn: bool = False  # a row stands (its code - 1) times: a bootstrap's train

    @classmethod
    def of(cls, *ranges: tuple[int, int]) -> Part:
        """The part of these ranges, without the empty ones."""
        return cls(tuple((low, high) for low, high in ranges if low < high))

    def mask(self, codes: Ints) -> Bools:
        """Whether each code belongs to this part."""
        chosen = np.zeros(len(codes), bool)
        for low, high in self.ranges:
            chosen |= codes == low if high == low + 1 else (codes >= low) & (codes < high)
        return chosen

    def rows(self, codes: Ints) -> Ints:
        """The positions of this part's rows, ascending. A row that was drawn twice stands twice."""
        rows = np.flatnonzero(self.mask(codes))
        return np.repeat(rows, codes[rows] - 1) if self.drawn else rows


NAMED_PARTS = frozendict(
    {
        "train": Part.of((TRAIN, TRAIN + 1)),
        "valid": Part.of((VALID, VALID + 1)),
        "test": Part.of((TEST, TEST + 1)),
        "train_valid": Part.of((TRAIN, VALID + 1)),
    }
)


def part_codes(extra: Sequence[ExtraPart]) -> dict[str, int]:
    """The code of each part of a main layer, oldest first where time orders them."""
    others = {part.name: code for code, part in reversed(list(enumerate(extra, TEST + 1)))}
    return {"unused": UNUSED, "train": TRAIN, **others, "valid": VALID, "test": TEST}


def named_parts(extra: Sequence[ExtraPart]) -> dict[str, Part]:
    """Every part that a main layer can have."""
    codes = {name: Part.of((code, code + 1)) for name, code in part_codes(extra).items() if code != UNUSED}
    return codes | NAMED_PARTS


class Split(NamedTuple):
    """Parts of one layer: the top of the output (main), or a fold."""

    name: str
    parts: Mapping[str, Part]
    scope: int  # rows that it was made from
    asked: dict[str, int] | None = None  # rows asked for, where whole groups may prevent it
    value: str | None = None  # the data's own name for a fold, or for the groups that it holds out
    layer: int = 0
    parent: str | None = MAIN  # the split whose train rows this one divides, if the plan has it; None for main

    is_nested: bool = False  # each part lies inside the next

    @property
    def disjoint(self) -> Mapping[str, Part]:
        """The parts that share no row, and together hold all the rows of the others."""
        if not self.is_nested and "train_valid" not in self.parts:
            return self.parts
        parts = [(name, part) for name, part in self.parts.items() if name != "train_valid"]
        return dict(parts[-1:] if self.is_nested else parts)

    @property
    def train(self) -> Part:
        """The part that a model learns from. It is empty in a sample."""
        return self.parts.get("train", Part(()))

    def held_out(self, codes: Ints) -> Bools:
        """Whether each code belongs to a part that no model of this split trains on."""
        parts = (part for name, part in self.disjoint.items() if name != "train")
        return Part(tuple(bounds for part in parts for bounds in part.ranges)).mask(codes)

    @property
    def family(self) -> str:
        """Equal for the folds of one repeat, or for the inner folds of one fold."""
        return self.name.rpartition("_")[0]

    @property
    def number(self) -> int:
        """A fold's number within its family."""
        return int(self.name.rpartition("_")[2])


class Plan(Struct, frozen=True):
    """Where every row goes in every split."""

    layers: list[Ints]
    splits: Sequence[Split]
    shuffle_seed: int | None = None
    traits: Traits = field(default_factory=Traits)
    is_linked: bool = False  # each train part is made of the valid parts of folds, one after the other

    def folds_in(self, split: Split, part: Part) -> list[Split]:
        """The folds whose valid parts make this part of a linked plan. None do for any other part."""
        if not self.is_linked or part != split.parts.get("train"):
            return []
        family = self.splits[1].family if split.name == MAIN else split.family
        return [fold for fold in self.splits if fold.family == family and fold.name != split.name]

    def parts(self) -> Iterator[tuple[Split, str, Part]]:
        """Every part, with its split and its name."""
        return ((split, name, part) for split in self.splits for name, part in split.parts.items())

    def indices(self, split: Split, part: Part) -> Ints:
        """Input positions, in the order of the part's file."""
        if folds := self.folds_in(split, part):
            return np.concatenate([fold.parts["valid"].rows(self.layers[fold.layer]) for fold in folds])
        rows = part.rows(self.layers[split.layer])
        return rows if self.shuffle_seed is None else rows[shuffled(len(rows), self.shuffle_seed)]


def shuffled(count: int, seed: int) -> Ints:
    """The order in which --shuffle-rows writes a part of `count` rows."""
    # A stream of its own, so that the order of a file says nothing about how its rows were drawn.
    return permutation(count, np.random.RandomState([seed, 1]))


def path_of(split: str, part: str) -> str:
    """A part's full name: "test", or "fold_0/valid"."""
    return part if split == MAIN else f"{split}/{part}"


def numbered(prefix: str, number: int, count: int) -> str:
    """A name such as fold_03, padded so that all `count` names sort in order."""
    return f"{prefix}_{number:0{len(str(count - 1))}}"


def unpadded(name: str) -> str:
    """A name without that padding, so that fold_3 and fold_03 compare equal."""
    return re.sub(r"\b(fold|repeat|inner)_0+(?=\d)", r"\1_", name).strip("/")


def outer_fold(name: str) -> str:
    """The fold that an inner fold divides; empty for any other split. A manifest tells this by names alone."""
    return name.rpartition("/inner_")[0]
