"""inspect: how some data should be split."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count, product
from typing import Any, TypedDict

import numpy as np

from dataset_split.commands.session import session
from dataset_split.commands.split import open_tables, scan_keys, scan_tables, split_tables
from dataset_split.keys.groups import group_codes
from dataset_split.keys.reader import KeyReader
from dataset_split.leaks.entities import find_entities
from dataset_split.leaks.glance import CODES
from dataset_split.leaks.memoriser import FEW_CLASSES, score
from dataset_split.leaks.periods import find_periods
from dataset_split.leaks.places import find_places
from dataset_split.leaks.sample import STUDY, Sample, take_sample
from dataset_split.leaks.suspicion import Suspicion, shared_by
from dataset_split.leaks.texts import find_texts
from dataset_split.model import Copies
from dataset_split.options.declarations import INSPECT_OPTIONS, KeyOptions
from dataset_split.options.registry import DEFAULT_STRATEGY
from dataset_split.options.spelling import arguments
from dataset_split.options.validation import make_request, parse_options
from dataset_split.runtime.parallel import Executor, Progress
from dataset_split.tables.aligned import AlignedTables
from dataset_split.tables.discovery import stem_of
from dataset_split.tables.finding import paths_of
from dataset_split.util import NA_WORDS, DataError, Notes, SplitError, counted, quoted
from dataset_split.util.integers import Ints

_PLANNED_ROWS = 300_000  # up to which the advice is tried by making its plan; past it, by reading its keys
_MOST_ENTITIES = 3
_NO_SEARCH = frozendict({"near_duplicates": None, "similarity": None, "duplicates_by": None, "group_duplicates": False})


class Finding(TypedDict):
    """A way in which a random split may leak. `shared` is the share of held-out rows with a relative in train."""

    kind: str
    columns: list[str]
    shared: float
    message: str


class Inspection(TypedDict):
    """All that `dsplit inspect --json` prints."""

    findings: list[Finding]
    scores: dict[str, float | None]  # "random" and "advised"; None without a label
    measure: str | None  # of the scores
    command: list[str]
    options: dict[str, Any]  # the command's, as keywords for `split`
    questions: list[str]
    rows: int
    sampled: int | None  # the rows that were studied, if not all


def inspect_data(data: Any, options: Mapping[str, Any], progress: Progress | None = None) -> Inspection:
    """Find what a random split would leak, strongest first, and a command that prevents it. Nothing is written."""
    request = parse_options(options, INSPECT_OPTIONS, "inspect")
    with session(request, progress) as (executor, stack):
        inputs = open_tables(data, request, Notes(), stack, executor)
        label = request.label and inputs.require(request.label)[0][1]
        copies = scan_tables(inputs, request, Notes(), executor).find_duplicates()
        inputs.release_keys()
        executor.begin("Studying a sample", 0)
        sample = take_sample([inputs.tables], STUDY, label, request.na, executor)
        if sample.label and not len(sample.label.sizes):
            raise DataError(f"--label {quoted(sample.label.name)} has no values. Check its name.")
        reading = {name: getattr(request, name) for name in INSPECT_OPTIONS if name in request.given - {"label"}}
        adviser = _Adviser(inputs, sample, reading, executor)
        found = adviser.suspicions(copies)
        followed, advised = adviser.advice(list(found))
    scores = score(sample, [*followed, *(each for each in found if not each.options)])
    paths = [f"./{path}" if path.startswith("-") and path != "-" else path for path in paths_of(data) or ["DATA"]]
    return Inspection(
        findings=[_finding(each, shared, len(sample) < sample.total) for each, shared in found.items()],
        scores={"random": scores and scores.random, "advised": scores and scores.advised},
        measure=scores and scores.measure,
        command=["dsplit", DEFAULT_STRATEGY, *paths, *arguments(advised), *_free_folder(paths)],
        options={name: list(value) if isinstance(value, tuple) else value for name, value in advised.items()},
        questions=[each.question for each in sorted(found, key=lambda each: each not in followed) if each.question],
        rows=sample.total,
        sampled=len(sample) if len(sample) < sample.total else None,
    )


def _finding(found: Suspicion, shared: float, is_sampled: bool) -> Finding:
    share = f"{shared:.0%}" if shared >= 0.095 else f"{shared:.1%}" if shared >= 0.001 else "under 0.1%"
    least = "at least " if is_sampled and found.columns and found.kind != "group" else ""
    message = f"{found.evidence}: {least}{share} of randomly held-out rows would have {found.relative} in train."
    return Finding(kind=found.kind, columns=found.columns, shared=round(shared, 6), message=message)


def _free_folder(paths: Sequence[str]) -> list[str]:
    """An --out, where the usual one is taken."""
    usual = f"{stem_of(paths)}_split"
    free = next(name for name in (f"{usual}_{n}" if n > 1 else usual for n in count(1)) if not os.path.lexists(name))
    return [] if free == usual else ["--out", free]


@dataclass
class _Adviser:
    inputs: AlignedTables
    sample: Sample
    reading: dict[str, Any]  # the options that say how to read the data
    executor: Executor

    def suspicions(self, copies: Copies) -> dict[Suspicion, float]:
        """All that the detectors find, strongest first, each with the share of held-out rows that it concerns."""
        sample = self.sample
        copy_codes = copies.codes(sample.total)[sample.rows].astype(np.int64)
        found = {each: shared_by(each.codes) for each in (*find_texts(sample, copy_codes), *find_places(sample))}
        found |= {each: float((each.codes < each.codes.max()).mean()) for each in find_periods(sample)}
        entities = find_entities(sample)[:_MOST_ENTITIES]
        found |= {each: shared_by(codes) for each, codes in zip(entities, self._whole(entities), strict=True)}
        if len(copies):
            shared = shared_by(copies.sets) * len(copies) / sample.total
            evidence = f"{counted(len(copies), 'row')} are copies, which dsplit keeps together unasked"
            found[Suspicion("copies", [], evidence, "a copy", {}, copy_codes, shared / 2)] = shared
        return dict(sorted(found.items(), key=lambda pair: -pair[0].strength))

    def _whole(self, entities: list[Suspicion]) -> Iterator[Ints]:
        """Each entity's codes in the whole table, since a sample holds few of a row's relatives."""
        if len(self.sample) == self.sample.total or not entities:
            yield from (each.codes for each in entities)
            return
        options = KeyOptions(na=(*self.reading.get("na", ()), *NA_WORDS), missing_group="own")
        reader = KeyReader(self.inputs, options, Notes(), self.executor)
        reader.scan(digest=False, extra=[each.columns[0] for each in entities])
        for each in entities:
            column = reader.column(each.columns[0])
            each.options.update({"missing_group": "own"} if column.is_missing.any() else {})
            yield group_codes([column], options, Notes())

    def advice(self, found: list[Suspicion]) -> tuple[list[Suspicion], dict[str, Any]]:
        """The strongest findings whose options give a split, and all the options of that split.

        Entities, times and places are different questions, and keeping two of them apart seldom leaves any train.
        """
        layouts = [[each] for each in found if each.question][:3]
        texts = [[each] for each in found if each.options and not each.question][:2]
        for layout, text, classes in product([*layouts, []], [*texts, []], self._class_options()):
            options = {name: value for each in (*layout, *text) for name, value in each.options.items()}
            if self._works(options := options | classes | self.reading):
                return [*layout, *text], options
        return [], self.reading

    def _class_options(self) -> list[dict[str, Any]]:
        if (label := self.sample.label) is None:
            return [{}]
        binned = label.is_whole and len(label.sizes) > FEW_CLASSES
        return [{option: label.name} | ({"bins": 10} if binned else {}) for option in ("stratify", "label")] + [{}]

    def _works(self, options: dict[str, Any]) -> bool:
        # The searches for copies and near-duplicates take long on a large table, and the sample has tried the second.
        tried = options if len(self.sample) == self.sample.total else options | _NO_SEARCH
        with suppress(SplitError), ExitStack() as stack:
            request = make_request(DEFAULT_STRATEGY, tried | {"allow": list(CODES.values())})
            if self.sample.total <= _PLANNED_ROWS:
                split_tables(self.inputs, request, Notes(), stack, self.executor)
            elif options.keys() - self.reading.keys():
                scan_keys(self.inputs, request, Notes(), self.executor)
            return True
        return False
