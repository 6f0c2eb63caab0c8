"""Columns that name an entity, such as a patient, a user or a firm, whose rows resemble each other.

Rows of one age resemble each other too, and so do rows of one occupation. Four signs tell an entity from those:

- Its values are arbitrary. Rows of patient 17 are alike, but no more like those of patient 18 than like any others.
- It has many values with few rows each, and a category has few with many.
- Every value has the same number of rows, or a value's rows stand together, because someone collected them so.
- Its name.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from dataset_split.leaks.periods import may_be_time
from dataset_split.leaks.resemblance import compare
from dataset_split.leaks.sample import Feature, Sample
from dataset_split.leaks.suspicion import Suspicion, shared_by
from dataset_split.util import listed, quoted
from dataset_split.util.integers import Ints, first_rows, starts_of
from dataset_split.util.sorting import ranked

_ID = re.compile(r"(.* )?(\w*id|uuid|key)|id .*")
_NOT_AN_ID = re.compile(r".*(paid|valid|acid|lipid|fluid|solid|brid|grid|oid|caid|\b[bkm]id)")
_ENTITY = re.compile(
    r"(patient|subject|subj|participant|person|individual|user|customer|client|account|household|family|student|"
    r"school|firm|company|speaker|author|session|device|site|plot|animal|player|store|hospital) ?(n[or]|name|code|)"
)
# As often a feature of independent rows. These count only where the table is laid out by them.
_UNIT = re.compile(
    r"(state|country|county|city|region|district|station|cent(er|re)|clinic|lab|worker|operator|rater|judge|team|"
    r"batch|lot|block|run|trial|sample|specimen|machine|unit|item|product|series|litter|herd|tree|plant|child|"
    r"rat|mouse|dog|cow|pig|horse|rabbit|bird|fish) ?(n[or]|name|code|)"
)
_CATEGORY = re.compile(r"\b(label|class|target|y|category|species|type|digit|fold|split|count|num|size|n)\b")
_FEW_VALUES, _SOME_VALUES, _MANY_VALUES = 5, 10, 20
_SMALL = 50  # rows of a value
_LEAST_PAIRS, _LEAST_SHARED = 12, 0.1
_SURE, _FAIRLY_SURE = 4.5, 3.0  # standard errors; the second is for columns that show another sign
_MOST_CANDIDATES = 40


def find_entities(sample: Sample, named: Collection[str] = (), kept: Ints | None = None) -> list[Suspicion]:
    """The columns that seem to name an entity, the likeliest first.

    Those `named` are passed over, and so is any that adds nothing to the groups that are `kept` together already.
    """
    candidates = [f for f in sample.features if f.name not in named and f is not sample.label and _may_name(f)]
    candidates = sorted(candidates, key=lambda f: (not _is_named(f), -len(f.sizes)))[:_MOST_CANDIDATES]
    judged = [(found, f) for f in candidates if (found := _judge(sample, f, [] if kept is None else [kept]))]
    chosen: list[Suspicion] = []
    for found, feature in sorted(judged, key=lambda pair: -pair[0].strength):
        # A patient's age looks like an entity only until each patient counts once.
        finer = [other.codes for other in chosen if other.codes.max() >= feature.codes.max()]
        if not finer or _judge(sample, feature, finer):
            chosen.append(found)
    return chosen


def _may_name(feature: Feature) -> bool:
    sizes = feature.sizes
    if np.count_nonzero(sizes > 1) < _FEW_VALUES or 2 * sizes.max() > len(feature.codes):
        return False
    is_name = not feature.is_text if feature.numbers is None else feature.is_whole
    return is_name and not may_be_time(feature) and (_is_named(feature) or not _CATEGORY.fullmatch(feature.words))


def _is_named(feature: Feature) -> bool:
    if _ENTITY.fullmatch(feature.words):  # as a few small numbers, "family" is a size and "school" counts years
        return bool(
            feature.numbers is None
            or len(feature.sizes) > _MANY_VALUES
            or feature.sizes.min() * 3 > feature.sizes.max()
        )
    return bool(
        _ID.fullmatch(feature.words) and not _NOT_AN_ID.fullmatch(feature.words) and not _CATEGORY.search(feature.words)
    )


class _Shape(NamedTuple):
    """How a column's values are spread over the rows."""

    values: int
    is_even: bool
    in_runs: bool
    is_small: bool

    @classmethod
    def of(cls, codes: Ints) -> _Shape:
        sizes = np.bincount(codes)
        commonest = np.bincount(sizes, minlength=3)[2:].max()  # by chance, at most about a quarter have one size
        is_even = commonest == len(sizes) or (commonest >= 0.6 * len(sizes) and len(sizes) >= _SOME_VALUES)
        in_runs = np.count_nonzero(codes[1:] == codes[:-1]) >= 0.95 * (len(codes) - len(sizes))
        return cls(len(sizes), bool(is_even), bool(in_runs), len(codes) <= _SMALL * len(sizes))


def _pairs(rows: Ints, codes: Ints) -> tuple[Ints, Ints, Ints]:
    """Rows, another of the same value for each, and one of a neighbouring value. No value has most of the pairs."""
    rng, sizes = np.random.RandomState(0), np.bincount(codes)
    order = rng.permutation(len(rows))
    order = order[np.argsort(codes[order].astype(np.uint16), kind="stable")]
    rows, codes, starts = rows[order], codes[order], starts_of(sizes)
    repeated = np.sort(sizes[sizes > 1])
    most = 2 * repeated[len(repeated) // 2] if len(repeated) else 0
    left = np.flatnonzero((codes[1:] == codes[:-1]) & (np.arange(len(rows) - 1) - starts[codes[:-1]] < most))
    beside = codes[left] + 2 * rng.randint(2, size=len(left)) - 1
    beside = np.where((beside < 0) | (beside == len(sizes)), 2 * codes[left] - beside, beside)
    return rows[left], rows[left + 1], rows[starts[beside] + rng.randint(1 << 30, size=len(left)) % sizes[beside]]


def _judge(sample: Sample, feature: Feature, kept: Sequence[Ints]) -> Suspicion | None:
    """Weigh the signs. Rows of one value that are `kept` together anyway count as one row."""
    rows = np.flatnonzero(feature.codes >= 0)
    for groups in kept:
        rows = _first_of_each(rows, groups[rows].astype(np.int64) * len(feature.sizes) + feature.codes[rows])
    shape, named = _Shape.of(ranked(feature.codes[rows])[1]), _is_named(feature)
    is_laid_out = shape.is_even or (shape.in_runs and (shape.is_small or shape.values >= _SOME_VALUES))
    named = named or bool(is_laid_out and _UNIT.fullmatch(feature.words))
    rows = _first_of_each(rows, sample.row_digests[rows])  # copies are a finding of their own
    codes = ranked(feature.codes[rows])[1].astype(np.int64)
    if shape.values < _FEW_VALUES or (len(sample) == sample.total and shared_by(codes) < _LEAST_SHARED):
        return None
    if len((pairs := _pairs(rows, codes))[0]) < _LEAST_PAIRS:
        return None
    plain, beyond_neighbours = compare(sample, *pairs)
    is_constant = plain.distance < 0.01
    # A column that only spells the same values another way is no evidence.
    is_other = ~(is_constant & np.array([len(other.sizes) == len(feature.sizes) for other in sample.telling]))
    is_other |= is_constant & (plain.gain > 0) & np.array([_is_measured(other) for other in sample.telling])
    is_count = feature.numbers is not None and bool(np.ptp(feature.numbers) < 1.1 * len(feature.sizes))  # 1, 2, 3
    sureness = _FAIRLY_SURE if named or shape.is_even else _SURE - (is_count and shape.is_small)
    alike, arbitrary = plain.proven(sureness) * is_other, beyond_neighbours.proven(sureness) * is_other
    constant = is_constant & (alike > 0)
    in_label = float(arbitrary[0]) if sample.label else 0.0
    constants = int(constant.sum()) * (1 + (feature.numbers is None))  # sorting by a measurement cannot explain a text
    if not _is_entity(shape, named, is_count, float(alike.max()), float(arbitrary.max()), in_label, constants):
        return None
    signs = 2 * named + shape.in_runs + shape.is_even + arbitrary.max() + in_label + constant.any() / 2
    signs += min(np.log10(shape.values), 3) / 2 + 0.75 * (is_count or feature.numbers is None)
    return Suspicion(
        "group",
        [feature.name],
        _evidence(sample, feature, shape, alike, constant),
        f"a row of the same {quoted(feature.name)}",
        {"group": feature.name} | ({"missing_group": "own"} if (feature.codes < 0).any() else {}),
        feature.codes,
        float(signs) / 8.75,
        f"Will the model meet new values of {quoted(feature.name)}?",
    )


def _is_measured(feature: Feature) -> bool:
    return feature.numbers is not None and not feature.is_whole


def _first_of_each(rows: Ints, keys: Ints) -> Ints:
    distinct, places = ranked(keys)
    return rows if len(distinct) == len(rows) else rows[np.sort(first_rows(places, len(distinct)))]


def _is_entity(
    shape: _Shape, named: bool, is_count: bool, alike: float, arbitrary: float, in_label: float, constants: int
) -> bool:
    """`alike` is the greatest resemblance in any column. `arbitrary` and `in_label` go beyond that of neighbours."""
    many = shape.values >= _MANY_VALUES
    if named and shape.is_even and (shape.in_runs or shape.is_small):  # a design, maybe too small to show more
        return True
    if named:
        return alike > 0.05 and (shape.values >= _SOME_VALUES or shape.is_even or shape.in_runs or arbitrary > 0.1)
    if shape.is_even and (shape.is_small or many):
        # The steps of a series are even too. But they change smoothly, and take turns through the file.
        designed = shape.in_runs and shape.is_small and shape.values >= _SOME_VALUES
        return designed or (alike > 0.05 and shape.values >= _SOME_VALUES and (constants > 0 or arbitrary > alike / 3))
    if not shape.is_small:
        return many and (arbitrary > 0.8 or in_label > 0.25)
    if shape.in_runs and shape.values >= _SOME_VALUES:
        return arbitrary > 0.2 or (many and constants > 1)
    return many and (arbitrary > (0.25 if is_count else 0.45) or in_label > 0.12)


def _evidence(sample: Sample, feature: Feature, shape: _Shape, alike: Ints, constant: Ints) -> str:
    names = np.array([other.name for other in sample.telling], object)
    similar = [n for n in np.argsort(-alike, kind="stable") if alike[n] > 0 and not constant[n]]
    similar = sorted(similar, key=lambda n: n != 0 or not sample.label)[:2]
    signs = ["stand together"] * shape.in_runs + ["are equal in number"] * shape.is_even
    signs += [f"have the same {listed(names[constant].tolist(), 3)}"] * bool(constant.any())
    signs += [f"are alike in {listed(names[similar].tolist())}"] * bool(similar)
    return f"The rows of each {quoted(feature.name)} {', and '.join(signs[-3:])}"
