"""Rows with any number of labels: 0/1 columns, a column of lists, or text with a separator."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_split.formats.base import Chunk
from dataset_split.keys.classes import Classifier, in_class_order
from dataset_split.keys.column import Column, folded
from dataset_split.model import Classes
from dataset_split.util import UsageError, arrow
from dataset_split.util.integers import Ints, code_type, narrow, spans, starts_of
from dataset_split.util.sorting import ranked

_YES, _NO = ("1", "true", "yes", "t", "y"), ("0", "false", "no", "f", "n", "")
_ADVICE = "For text that lists labels, pass --label-sep; for a spelling of missing, --na."


def read_labels(columns: Sequence[Column], classifier: Classifier, of_boxes: bool) -> Classes:
    """Each row's labels. Unless they are `of_boxes`, a label counts once for a row, however often the row lists it.

    Raises DataError for a cell that names none clearly.
    """
    separator = classifier.options.label_sep
    if len(columns) == 1 and (lists := _lists(columns[0], separator)) is not None:
        return _listed(columns[0], *lists, classifier, of_boxes)
    if separator:
        raise UsageError("--label-sep needs one --multilabel column, of text.")
    holders = []
    for column in columns:
        keys = folded(arrow.whole(column.text))
        yes = arrow.among(keys, _YES)
        column.refuse(~yes & ~arrow.among(keys, _NO), "is not 0 or 1", _ADVICE)
        positive = column.spread(yes)
        holders.append(np.flatnonzero(positive).astype(code_type(len(positive))))
    codes = np.repeat(narrow(np.arange(len(columns))), [len(rows) for rows in holders])
    return Classes(codes, [column.name for column in columns], np.concatenate(holders))


def _lists(column: Column, separator: str | None) -> tuple[pa.Array, Ints] | None:
    """Every value's labels, end to end, and how many each has."""
    if arrow.is_list(column.values.type):
        lists = None if separator else column.values
    elif separator:
        lists = pc.split_pattern(column.text, separator)
    elif (bracketed := arrow.matches(column.text, r"(?s)^\[.*\]$")).any():
        column.refuse(~bracketed & ~column.is_missing, "is not a list", _ADVICE)
        parsed = list(map(_parse_list, column.text.to_pylist()))
        column.refuse(np.array([labels is None for labels in parsed]), "is not a JSON list", _ADVICE)
        flat = arrow.texts(label for labels in parsed for label in labels or ())
        return flat, np.array([len(labels or ()) for labels in parsed], np.int64)
    else:
        lists = None
    if lists is None:
        return None
    lengths = pc.list_value_length(lists).cast(pa.int64()).fill_null(arrow.scalar(0))
    return arrow.whole(pc.list_flatten(lists)), arrow.to_numpy(lengths)


def _parse_list(text: str) -> list[str] | None:
    for spelling in (text or "[]", text.replace("'", '"')):  # pandas writes lists as Python spells them
        try:
            labels = json.loads(spelling, parse_int=str, parse_float=str)
            return [label if isinstance(label, str) else json.dumps(label) for label in labels if label is not None]
        except ValueError, RecursionError:
            continue
    return None


def _listed(column: Column, flat: pa.Array, lengths: Ints, classifier: Classifier, of_boxes: bool) -> Classes:
    labels = Column(column.name, [Chunk.of(flat)], column.missing, column.threads)
    codes, names = in_class_order(*classifier.cased(column.name, *labels.distinct()))
    blank, width = int(names[:1] == [""]), max(len(names), 1)
    pairs = np.repeat(np.arange(len(lengths)), lengths) * width + labels.spread(codes)
    pairs = pairs if of_boxes else ranked(pairs)[0]
    pairs = pairs[pairs % width >= blank]
    counts = np.bincount(pairs // width, minlength=len(lengths))
    values = column.spread(np.arange(len(lengths)))
    entries = narrow(pairs % width - blank)[spans(starts_of(counts)[values], counts[values])]
    return Classes(entries, names[blank:], np.repeat(narrow(np.arange(len(values))), counts[values]), of_boxes)
