"""Columns of dates or periods along which the label drifts, or neighbouring rows resemble each other."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.keys.times import fitting_formats
from dataset_split.leaks.resemblance import compare
from dataset_split.leaks.sample import Feature, Sample
from dataset_split.leaks.suspicion import Suspicion
from dataset_split.util import arrow, listed, quoted
from dataset_split.util.integers import Ints
from dataset_split.util.sorting import ranked

_DATE = re.compile(
    r"\d{4}-\d\d(-\d\d|$)|\d\d?[/.-]\d\d?[/.-]\d\d|\d{4}[/.年]\d\d?[/.月]\d|\w+,? ?[ -]\w+,?[ -]\d{2,4}\b"
)
_PERIOD = re.compile(
    r"(\w+ )?(year|yr|month|quarter|week|day|hour|date|datetime|time|timestamp|ts|period|era|step)s?( id)?|t"
)
_NOT_OBSERVED = re.compile(r"birth|born|dob|built|expir|death|founded")  # facts about a row, not when it was seen
_STRETCHES = 8
_SURE, _LEAST_GAIN, _LEAST_DRIFT = 4.5, 0.1, 0.02
_LEAST_ROWS, _LEAST_INSTANTS, _MOST_CANDIDATES = 24, 4, 6


def may_be_time(feature: Feature) -> bool:
    """Whether a column is spelled as dates, or named as periods."""
    return bool(_is_dated(feature) or (feature.numbers is not None and _PERIOD.fullmatch(feature.words)))


def _is_dated(feature: Feature) -> bool:
    return feature.numbers is None and len(feature.examples) > 0 and bool(_DATE.match(str(feature.examples[0])))


def find_periods(sample: Sample, named: Collection[str] = ()) -> list[Suspicion]:
    """The time column along which the data changes most, if there is one. Those `named` are passed over."""
    times = [feature for feature in sample.features if may_be_time(feature) and feature is not sample.label]
    found = []
    for feature in sorted(times, key=lambda each: not _is_dated(each))[:_MOST_CANDIDATES]:
        usable = feature.name not in named and len(feature.sizes) >= _LEAST_INSTANTS and (feature.codes >= 0).all()
        if usable and len(sample) >= _LEAST_ROWS and not _NOT_OBSERVED.search(feature.words):
            order, options = _dates(feature) if _is_dated(feature) else (_periods(feature), {})
            found += [] if order is None else _judge(sample, feature, order, options, times)
    return sorted(found, key=lambda each: -each.strength - _is_in_order(each.codes))[:1]


def _is_in_order(order: Ints) -> bool:
    """Whether the file runs along this time, as a whole or within each of its series."""
    steps = np.sign(np.diff(order.astype(np.int64)))
    return bool(abs(steps.sum()) >= 0.5 * np.count_nonzero(steps) > 0)


def _periods(feature: Feature) -> Ints | None:
    """Each row's order, if the numbers are points in time. A duration or an hour of the day is not."""
    numbers = feature.numbers
    assert numbers is not None
    is_year = bool(re.search(r"year|yr|date|time", feature.words)) and 1800 <= numbers[0] <= numbers[-1] <= 2100
    is_stamp = numbers[0] > 190_000 and bool(re.search(r"date|time|ts|month|period", feature.words))  # 202401, or 1.7e9
    goes_round = bool(re.search(r"month|quarter|week|day|hour", feature.words)) and numbers[-1] <= 53
    steps = np.sign(np.diff(feature.codes))
    is_sorted = abs(steps.sum()) == np.count_nonzero(steps)
    is_panel = np.bincount(feature.sizes)[2:].max(initial=0) >= 0.8 * len(numbers) and not goes_round
    return feature.codes if is_year or is_stamp or is_sorted or is_panel else None


def _dates(feature: Feature) -> tuple[Ints | None, dict[str, str]]:
    """Each row's order, and the --time-format that gives it. If day and month could swap, the file's order tells."""
    if re.match(r"\d{4}-\d\d-\d\d", str(feature.examples[0])):
        return feature.codes, {}
    readings = {}
    for format in fitting_formats(feature.column):
        with suppress(pa.ArrowInvalid):  # Arrow's parser spares the import of pandas, but knows no fractions
            text = pc.replace_substring_regex(feature.column.text, r"(:\d\d)\.\d+", r"\1")
            seconds = arrow.to_numpy(pc.strptime(text, format.replace(".%f", ""), "s"))
            readings[format] = feature.column.spread(seconds)
    if not readings:
        return None, {}
    best = min(readings, key=lambda format: np.abs(np.diff(readings[format])).sum() + np.ptp(readings[format]))
    return ranked(readings[best])[1].astype(np.int64), {"time_format": best}


def _judge(
    sample: Sample, feature: Feature, order: Ints, options: dict[str, str], times: list[Feature]
) -> list[Suspicion]:
    rows = np.random.RandomState(0).permutation(len(sample))
    rows = rows[np.argsort(order[rows], kind="stable")]
    gains = compare(sample, rows[:-1], rows[1:])[0].proven(_SURE)
    # Other times, and ids that are handed out in order, move with this one by their nature.
    is_evidence = [not (f in times or re.search(r"\b(id|index|weekday|dow|season)$", f.words)) for f in sample.telling]
    gains = np.where(np.array(is_evidence, bool) & (gains >= _LEAST_GAIN), gains, 0)
    name, drift = quoted(feature.name), _drift(sample.label, order) if sample.label else 0.0
    if sample.label and drift:
        evidence = f"{quoted(sample.label.name)} drifts along {name}"
    elif gains.any():
        alike = [sample.telling[n].name for n in np.argsort(-gains, kind="stable")[:3] if gains[n]]
        evidence = f"Rows that are near in {name} are alike in {listed(alike)}"
    else:
        return []
    strength = max(drift, float(gains[0])) if sample.label and (drift or gains[0]) else float(gains.max()) / 2
    question = f"Will the model meet rows that are later in {name} than those it learns from?"
    options = {"time": feature.name, **options}
    return [Suspicion("time", [feature.name], evidence, "a later row", options, order, 0.1 + strength / 3, question)]


def _drift(label: Feature, order: Ints) -> float:
    """The share of the label's variance that lies between stretches of time; 0 if chance could explain it."""
    sizes = np.bincount(order)
    stretches = ((np.cumsum(sizes) - sizes) * _STRETCHES // len(order))[order]
    marks = [label.scale] if label.numbers is not None else [label.codes == n for n in np.argsort(-label.sizes)[:5]]
    counts, shares = np.bincount(stretches), [0.0]
    for mark in marks:
        centred = mark - mark.mean()
        between = (np.bincount(stretches, centred) ** 2 / np.maximum(counts, 1)).sum()
        shares.append(float(between / max((centred**2).sum(), 1e-9)))
    # Without a drift, rows x share is chi-squared with 7 degrees of freedom, and passes 35 once in 100,000.
    return max(shares) if max(shares) >= max(_LEAST_DRIFT, 35 / len(order)) else 0.0
