"""Telling copies from rows that are equal by chance.

If columns were independent, the chance that a row equals a given one would be the product of the
frequencies of its values. Repeats are copies where there are far more of them than that predicts.
Columns that move together, such as the answers of a survey, break the product. They give themselves
away by near misses: other rows that differ from the repeated one in a single common value.
"""

import re
from collections.abc import Mapping
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from dataset_split.keys.duplicates.cells import ColumnDigests, SampledColumn
from dataset_split.keys.duplicates.neighbor_model import find_derived_column
from dataset_split.util import arrow, name_words, normalization
from dataset_split.util.integers import Bools, Floats, Ints, first_rows, mixed
from dataset_split.util.sorting import ranked, unique

# Columns are never quite independent. Honest tables of a few coarse columns have up to some hundred
# times the repeats that independence predicts, and measured data with copies has millions of times.
SURPRISE = 1e6
_COMMON_SHARE, _COMMON_ROWS = 0.05, 20  # a row that is this common is a value of its own
_SEVERAL = 3
_COMMON_VALUE = 0.02
_MOST_COLUMNS = 5000
_MOST_PAIRED = 30  # columns that are checked for restating one another
_NEVER = 1e-60
_NUMBER_OR_DATE = r"^[-+.,:/ \dTZeE%]*$"
# Under such a column name, sentences are not class names, however often they repeat.
_FREE_TEXT_NAME = re.compile(
    r"(?!label|class)(.* )?(text|sentence|review|comment|tweet|message|prompt|content|body|headline)"
)
_SHORTEST_TEXT, _SENTENCE = 10, 40  # in bits
_DAY = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([T ]00:00[:0.]*Z?)?$"
_SENTENCE_WORDS, _READ_VALUES = 5, 500
_NUMBER_REPEATS, _TEXT_REPEATS = 3.0, 10.0  # rows for each distinct row, past which values are classes
_SOME_VALUES, _MANY_VALUES = 20, 100


class _Frequencies(NamedTuple):
    """The logarithm of the chance of each value of a column. The last entry is for values not in the sample."""

    values: Ints  # sorted
    as_category: Floats
    as_unique: Floats
    noise: Floats  # the variance of each of those two, as another sample would show it


class Chance(Struct, frozen=True, dict=True):
    """How likely each row is to recur by chance.

    A column whose values hardly recur in distinct rows can be two things. It may be free text or a
    measurement, which never repeats by chance. Or it may be a class name, beside columns that follow
    from it. How often the table's rows repeat tells which, so each row is rated both ways.
    """

    columns: dict[str, _Frequencies]
    distinct_rows: Ints  # the digests of the sample's rows, sorted
    with_a_gap: Ints  # and of each of those rows without each of its columns in turn, sorted
    most_repeats: float  # rows for each distinct row, up to which such columns are taken to be unique
    caution: float  # standard errors of the sample by which every chance is raised

    @classmethod
    def of(cls, sample: Mapping[str, SampledColumn], rows: Ints, caution: float, dates_are_categories: bool) -> Chance:
        """Learn from a sample, in which `rows` holds the digest of each whole row.

        With `dates_are_categories`, a day is rated by its frequency, not by its eight digits.
        """
        distinct, places = ranked(rows)
        firsts = first_rows(places, len(distinct))  # so that copies do not make their own values look common
        columns = {name: column.digests[firsts] for name, column in sample.items()}
        found, most_repeats, measured = {}, 0.0, 0
        names = _informative(columns)
        derived_name = find_derived_column({name: columns[name] for name in names}, len(firsts))
        for name in (name for name in names if name != derived_name):
            values, counts = np.unique(columns[name], return_counts=True)
            as_category = as_unique = np.append(counts, [1]) / len(firsts)
            present = np.append(values != 0, True)
            if 2 * np.count_nonzero(values) >= np.count_nonzero(columns[name]) > 0:
                text = sample[name].text
                text = text and text.take(arrow.from_numpy(firsts[columns[name] != 0]))
                is_category = dates_are_categories and _has_only_days(text)
                if not is_category and (spelling := _by_spelling(name, text, counts[values != 0])) is not None:
                    as_unique = np.where(present, spelling.chance, as_category)
                    most_repeats = max(most_repeats, spelling.most_repeats)
                    measured += spelling.is_measurement
            noise = 2 * (1 - as_category) / (as_category * len(firsts))
            unique_noise = np.where(as_unique == as_category, noise, 0)
            noises = np.array([noise, unique_noise])
            found[name] = _Frequencies(values, np.log(as_category), np.log(as_unique), noises)
        if measured > 1:  # one such column may be a class on a scale, but several are a sample taken many times
            most_repeats = np.inf
        terms = _terms({name: columns[name] for name in found}, len(firsts))
        totals = terms.sum(axis=0)
        return cls(found, np.sort(totals), np.sort(totals - terms, axis=None), most_repeats, caution)

    @property
    def _gap_shift(self) -> int:
        return 60 - len(self.with_a_gap).bit_length()

    @cached_property
    def _may_have_gap(self) -> Bools:
        """By its high bits, whether a digest may be in `with_a_gap`. That spares most rows a slow search."""
        table = np.zeros(1 << 64 - self._gap_shift, bool)
        table[self.with_a_gap >> self._gap_shift] = True
        return table

    def rate(self, columns: ColumnDigests, count: int) -> Floats:
        """For each of `count` rows, the logarithm of its chance: first as categories, then as unique values."""
        own = {name: columns.get(name, np.zeros(count, np.uint64)) for name in self.columns}
        ratings, noise, near_misses = np.zeros((2, count)), np.zeros((2, count)), np.zeros(count, np.int64)
        terms = _terms(own, count)
        totals = terms.sum(axis=0)
        itself = _occurrences(self.distinct_rows, totals)
        for (name, known), term in zip(self.columns.items(), terms, strict=True):
            places = np.searchsorted(known.values, own[name])
            places[known.values.take(places, mode="clip") != own[name]] = len(known.values)
            ratings += known.as_category[places], known.as_unique[places]
            noise += known.noise[:, places] if self.caution else 0
            gaps = totals - term
            near = np.flatnonzero(self._may_have_gap[(gaps >> self._gap_shift).view(np.int64)])
            common = near[known.as_unique[places[near]] > np.log(_COMMON_VALUE)]
            near_misses[common] += _occurrences(self.with_a_gap, gaps[common]) > itself[common]
        # One near miss may be a copy with another label. Near misses in two columns show a crowded place.
        ratings[:, (near_misses > 1) & (ratings[1] > np.log(_NEVER))] = 0
        return ratings + self.caution * np.sqrt(noise)

    def allows_copies(self, ratings: Floats, repeats: float, rows: int) -> bool:
        """Whether any row with these ratings could be a copy, even if all `rows` rows were repeats."""
        return bool(ratings[int(repeats <= self.most_repeats)].min() < np.log(2 / (SURPRISE * rows)))

    def are_copies(self, ratings: Floats, sizes: Ints, rows: int, surprise: float) -> Bools:
        """Judge each set of equal rows, given its ratings and size, in a table of `rows` rows."""
        extra = sizes.astype(np.int64) - 1
        common = find_common_sets(sizes, rows)
        repeats = (rows - extra[common].sum()) / (rows - extra.sum())
        chances = np.exp(ratings[int(repeats <= self.most_repeats and not common.all())])
        # Chance makes at most pairs x c repeats among rows whose chance is below c. Take the
        # largest c for which the table has far more than that.
        order = np.flatnonzero(~common)[np.argsort(chances[~common], kind="stable")]
        surprising = np.cumsum(extra[order]) > surprise * chances[order] * rows * (rows - 1) / 2
        copies: Bools = ~common & (chances <= chances[order][surprising].max(initial=-1.0))
        return copies


def find_common_sets(set_sizes: Ints, row_count: int) -> Bools:
    """Return which sets of equal rows are so large a part of `row_count` rows that each is a value of its own."""
    is_common: Bools = (set_sizes > _COMMON_ROWS) & (set_sizes > _COMMON_SHARE * row_count)
    distinct_row_count = row_count - int(set_sizes.sum()) + len(set_sizes)
    # Several such rows, among many others, are what oversampling a small class leaves.
    if _SEVERAL <= is_common.sum() <= distinct_row_count / 10:
        is_common &= set_sizes > 4 * _COMMON_SHARE * row_count
    return is_common


def _terms(columns: dict[str, Ints], count: int) -> Ints:
    """Columns by rows: numbers whose sum is a row's digest, so that a column can be taken out again."""
    salts = np.arange(len(columns), dtype=np.uint64)[:, None]
    return mixed(np.array(list(columns.values()), np.uint64).reshape(len(columns), count), salts)


def _occurrences(ordered: Ints, values: Ints) -> Ints:
    counts: Ints = np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)
    return counts


def _informative(columns: dict[str, Ints]) -> list[str]:
    """The columns with the most values, without those that only restate a category (a code and its name)."""
    counts = {name: len(unique(values)) for name, values in columns.items()}
    names = sorted(counts, key=lambda name: (-counts[name], name))[:_MOST_COLUMNS]
    categories = [name for name in names if 4 * counts[name] <= len(columns[name])][:_MOST_PAIRED]
    restated = set()
    for finer, coarser in combinations(categories, 2):
        top = slice(300)  # the first rows are enough to rule out most pairs
        if coarser not in restated and all(
            len(unique(mixed(columns[finer][rows], columns[coarser][rows]))) == len(unique(columns[finer][rows]))
            for rows in (top, slice(None))
        ):
            restated.add(coarser)
    return [name for name in names if name not in restated]


class _Spelling(NamedTuple):
    chance: float  # that two independent rows agree in the column
    most_repeats: float
    is_measurement: bool = False


def _has_only_days(text: pa.Array | None) -> bool:
    return text is not None and bool(arrow.matches(text, _DAY).all())


def _reformat_numbers(text: pa.Array) -> pa.Array:
    """Return `text` with its numbers in their shortest form, so that their digit count is the same in any file."""
    is_number, numbers = normalization.parse_numbers(text, arrow.matches(text, "[.eE]"))
    return pc.replace_with_mask(text, arrow.from_numpy(is_number), arrow.from_numpy(numbers).cast(arrow.TEXT))


def _by_spelling(name: str, text: pa.Array | None, counts: Ints) -> _Spelling | None:
    """Judge a column whose values seldom recur by how they are written.

    The sample is too small to show a very small chance, so the length of the values bounds it.
    Returns None for short words, which are categories however rare.
    """
    if text is None:
        return _Spelling(_NEVER, np.inf)
    is_numeric = arrow.matches(text, _NUMBER_OR_DATE).mean() > 0.9
    if is_numeric:
        text = _reformat_numbers(text)
    total = int(counts.sum())
    seen = float((counts * (counts - 1)).sum()) / max(total * (total - 1), 1)
    octets = np.frombuffer(arrow.bytes_of(text), np.uint8)
    digits = np.count_nonzero(octets - np.uint8(ord("0")) < 10) / len(text)
    if is_numeric:
        is_measurement = digits >= 3 and len(counts) >= _SOME_VALUES and b"." in bytes(octets[:1000])
        return _Spelling(max(seen, 10.0**-digits, _NEVER), _NUMBER_REPEATS, bool(is_measurement))
    bits = len(octets) / len(text) + 2.3 * digits  # prose has about one bit a letter, and a digit has 3.3
    if bits < _SHORTEST_TEXT:
        return None
    words = pc.list_flatten(pc.split_pattern_regex(text[:_READ_VALUES], r'[\s,;|"\[\]]+'))
    words = words.filter(pc.not_equal(words, arrow.scalar("")))
    length, vocabulary = len(words) / len(text[:_READ_VALUES]), len(words.unique())
    if length < _SENTENCE_WORDS and 0 < 3 * vocabulary < min(len(counts), _READ_VALUES):  # a list of tags
        return _Spelling(max(seen, float(vocabulary) ** -length, _NEVER), _NUMBER_REPEATS)
    is_sentence = bits >= _SENTENCE or length >= _SENTENCE_WORDS
    if is_sentence and _FREE_TEXT_NAME.fullmatch(name_words(name)):
        return _Spelling(_NEVER, np.inf)
    most_repeats = max(2.2 if len(counts) >= _SOME_VALUES else 1.25, bits / 10)
    if len(counts) < _MANY_VALUES:  # a few long names may well be classes
        most_repeats = min(most_repeats, _NUMBER_REPEATS)
    elif is_sentence:
        most_repeats *= (len(counts) / _MANY_VALUES) ** 0.5
    return _Spelling(_NEVER if is_sentence else max(seen, _NEVER), min(most_repeats, _TEXT_REPEATS))
