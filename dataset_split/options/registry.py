"""Each strategy's name, options and help. Nothing heavy is imported until one runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple
lazy from importlib.metadata import entry_points

from dataset_split.options.declarations import OPTIONS, Option, PlanOptions, section
from dataset_split.util import SplitError

_REPORT = ("label", "bins", "group", "missing_group", "key", "na", "case", "decimal")
_TOGETHER = ("group_duplicates", "duplicates_by", "near_duplicates", "similarity", "coords", "block", "buffer")
_ALWAYS = (*_REPORT, *_TOGETHER, "seed", "id", "id_row", "pin")
_LOCK = ("test", "test_seed", "test_stratify", "stratify")
_BALANCE = ("multilabel", "label_sep", "balance")
_CLOCK = ("time", "time_format", "time_end")
_CUT = (*_LOCK, *_BALANCE, *_CLOCK, "train", "part", "within", "cutoff", "gap", "no_shuffle", "hash", "extend", "start")
_KFOLD = (*_LOCK, *_BALANCE, "folds", "repeats", "inner", "no_shuffle", "extend", "start")


SAMPLE = "sample"  # the name of a part, where parts are nested
ENTRY_POINTS = "dsplit.strategies"


class Traits(NamedTuple):
    """What a plan's folds are like. Writing and checking ask these, never a strategy's name."""

    each_row_once: bool = False  # the folds of a repeat hold every row out exactly once
    with_replacement: bool = False  # a row may stand in train several times
    purged: bool = False  # train may be later than valid, without the rows that overlap it in time
    nested: bool = False  # there is no train, and each part lies inside the next
    # What --emit column writes: the fold that holds a row out, or its part in each split. None if neither can.
    column: Literal["fold", "part"] | None = None


@dataclass(frozen=True)
class Strategy:
    """A way to split. Its command, help and manifest parameters follow from this entry."""

    name: str
    function: str  # "module:function", imported when it runs; it takes a Job and returns a Design
    help: str
    examples: tuple[str, ...] = ()
    own: tuple[str, ...] = ()  # the declared options that it takes, besides those that all take
    makes_folds: bool = True  # False where it goes on from the locked test set, and writes that itself
    seeded: bool = True  # whether its own splits, apart from a locked test, are drawn at random
    required: tuple[str, ...] = ()
    defaults: dict[str, Any] = field(default_factory=dict)
    reworded: dict[str, str] = field(default_factory=dict)  # help texts that differ for this strategy
    traits: Callable[[PlanOptions], Traits] = lambda options: Traits()
    new_options: dict[str, Option] = field(default_factory=dict)  # their values reach it in `options.extra`

    def traits_of(self, options: PlanOptions) -> Traits:
        """The traits of its plan. A buffer gives each fold other train rows, which a column of folds cannot say."""
        traits = self.traits(options)
        traits = traits._replace(each_row_once=False) if options.pinned_parts - {"test"} else traits
        return traits._replace(column=None) if options.buffer and traits.column == "fold" else traits

    def fold_count(self, options: PlanOptions) -> int | None:
        """How many outer folds it makes, a holdout being one; None if the data decides."""
        if not self.makes_folds:
            return 1
        if "p" in self.options:
            return math.comb(options.folds, options.p) if "time" in options.given else None
        if "folds" in self.options and not options.cutoff and not (options.min_train and "folds" not in options.given):
            return options.folds * options.repeats
        return options.repeats if "repeats" in self.options else None

    @cached_property
    def options(self) -> frozenset[str]:
        """The names of all the options that it takes."""
        return frozenset((*self.own, *self.new_options, *_ALWAYS, *section("Input"), *section("Output")))


def _holdout(name: str, help: str, examples: tuple[str, ...], own: tuple[str, ...]) -> Strategy:
    def traits(options: PlanOptions) -> Traits:
        return Traits(column=None if options.refit else "part")

    function, reworded = "dataset_split.strategies.holdout:holdout", {"test": "Size of the test set (default 0.25)."}
    return Strategy(name, function, help, examples, own, makes_folds=False, traits=traits, reworded=reworded)


def _kfold_traits(options: PlanOptions) -> Traits:
    purged = "time" in options.given
    return Traits(each_row_once=True, purged=purged, column=None if purged or options.inner else "fold")


def _kfold_with(option: str, name: str, purpose: str, example: str) -> Strategy:
    function, help = "dataset_split.strategies.kfold:kfold", f"Make k folds that {purpose}."
    return Strategy(name, function, help, (example,), _KFOLD, required=(option,), traits=_kfold_traits)


_ENTRIES = (
    _holdout(
        "holdout",
        "Split into train and test.",
        (
            "data.csv --test 0.25 --stratify label",
            "visits.csv --group patient --stratify outcome",
            "sales.csv --time date --test 30d --gap 7d",
        ),
        _CUT,
    ),
    _holdout(
        "three-way",
        "Split into train, valid and test.",
        ("data.csv --valid 15% --test 15% --stratify label", "data.csv --hash id --refit"),
        (*_CUT, "valid", "refit"),
    ),
    Strategy(
        "kfold",
        "dataset_split.strategies.kfold:kfold",
        "Make k folds; each row is held out once.",
        ("data.csv -k 5 --stratify label --test 0.2", "trades.csv --time opened --time-end closed --embargo 2d"),
        (*_KFOLD, *_CLOCK, "embargo", "hash"),
        traits=_kfold_traits,
    ),
    _kfold_with("stratify", "stratified-kfold", "keep class proportions", "data.csv -k 5 --stratify label"),
    _kfold_with("group", "group-kfold", "keep groups whole", "visits.csv -k 5 --group patient"),
    Strategy(
        "shuffle-split",
        "dataset_split.strategies.resample:shuffle_split",
        "Draw train and valid anew for each repeat.",
        ("data.csv --repeats 10 --valid 0.2 --stratify label",),
        (*_LOCK, *_BALANCE, "repeats", "valid", "train", "extend", "start"),
        defaults={"repeats": 5},
        traits=lambda options: Traits(column="part"),
        reworded={"repeats": "Times to draw anew (default 5)."},
    ),
    Strategy(
        "loo",
        "dataset_split.strategies.leave_out:leave_one_out",
        "Leave one out: a fold per row or group.",
        ("visits.csv --group clinic", "data.csv --emit indices"),
        _LOCK,
        traits=_kfold_traits,
        seeded=False,
    ),
    Strategy(
        "lpo",
        "dataset_split.strategies.leave_out:leave_p_out",
        "Leave p out: a fold per combination of rows, groups or blocks of time.",
        ("visits.csv -p 2 --group clinic", "trades.csv --time opened --time-end closed -k 6 -p 2 --embargo 2d"),
        (*_LOCK, "p", "folds", *_CLOCK, "embargo"),
        traits=lambda o: Traits(purged=True) if "time" in o.given else Traits(column="fold" if o.p == 1 else None),
        seeded=False,
        reworded={"folds": "With --time, the number of blocks (default 5)."},
    ),
    Strategy(
        "bootstrap",
        "dataset_split.strategies.resample:bootstrap",
        "Draw train with replacement; valid is out of bag.",
        ("data.csv --repeats 100 --emit indices",),
        (*_LOCK, "repeats", "train"),
        traits=lambda options: Traits(with_replacement=True),
        reworded={"train": "Rows to draw (default: as many as there are)."},
    ),
    Strategy(
        "time-series",
        "dataset_split.strategies.walk_forward:walk_forward",
        "Make walk-forward folds that never train on the future.",
        ("sales.csv --time date -k 5", "sales.csv --time date --valid 1mo --window 1y --gap 7d --test 3mo"),
        (*_CLOCK, "test", "folds", "valid", "step", "min_train", "cutoff", "window", "gap"),
        required=("time",),
        reworded={"valid": "Size of each valid part (default: the instants / (K + 1))."},
    ),
    Strategy(
        "predefined",
        "dataset_split.strategies.predefined:predefined",
        "Adopt a split or fold column that the data already has.",
        ("data.csv --by split",),
        ("by", "part"),
        reworded={"part": "A value of --by that names one more held-out part; give no size. Repeatable."},
        seeded=False,
        required=("by",),
        traits=lambda options: Traits(column="fold"),
    ),
    Strategy(
        "sample",
        "dataset_split.strategies.samples:samples",
        "Draw a sample, or several that lie inside one another.",
        ("data.csv --size 1000 --stratify label", "data.csv --size 1% --size 10% --size 50% --group user"),
        ("size", "stratify", *_BALANCE, "within", "hash", "time", "time_format"),
        required=("size",),
        traits=lambda options: Traits(nested=True, column="part"),
        reworded={"time": "Take the newest rows."},
    ),
)

STRATEGIES = {entry.name: entry for entry in _ENTRIES}  # those of other packages join on first need
DEFAULT_STRATEGY, DEFAULT_FOLDS = "holdout", "kfold"


def find_strategy(name: str) -> Strategy | None:
    """The strategy of this name. Installed packages are searched only if it is not built in, as that takes time."""
    return STRATEGIES.get(name) or all_strategies().get(name)


@cache
def all_strategies() -> dict[str, Strategy]:
    """The built-in strategies and those of installed packages. Raises SplitError for a package that is broken."""
    for point in entry_points(group=ENTRY_POINTS):
        try:
            entry = point.load()
            if taken := {entry.name} & STRATEGIES.keys() or entry.new_options.keys() & OPTIONS.keys():
                raise ValueError(f"the name {taken.pop()!r} is taken")
        except Exception as error:  # it is another package's code
            raise SplitError(f"The strategy {point.value} cannot be loaded ({error}). Update or remove it.") from error
        STRATEGIES[entry.name] = entry
    return STRATEGIES
