"""predefined: the split that a column of the data already describes."""

import numpy as np

from dataset_split.model import TEST, TRAIN, UNUSED, VALID, Split, numbered, part_codes
from dataset_split.strategies.holdout import main_layer
from dataset_split.strategies.job import Design, Job, Layer
from dataset_split.strategies.kfold import around
from dataset_split.util import DataError, at_row, listed, quoted
from dataset_split.util.integers import first_rows, lookup, narrow

_ROLES = frozendict(
    {
        **dict.fromkeys(("train", "training", "-1"), TRAIN),
        **dict.fromkeys(("valid", "val", "validation", "dev", "eval"), VALID),
        **dict.fromkeys(("test", "testing"), TEST),
        "unused": UNUSED,
    }
)


def predefined(job: Job) -> Design:
    """Part names make one split; any other value is a fold. Rows marked train or -1 always train."""
    by = job.keys.by
    assert by
    code_of = part_codes(job.options.part)
    known = _ROLES | code_of
    if absent := [part.name for part in job.options.part if part.name not in by.names]:
        raise DataError(f"--part {absent[0]} is no value of --by, which holds {listed(by.names)}. Correct it.")
    present = np.bincount(by.codes, minlength=len(by.names)) > 0  # --pin may have left out all the rows of a value
    values = [name for name, is_there in zip(by.names, present, strict=True) if is_there and name not in known]
    if all(value.isdecimal() and len(value) < 20 for value in values):
        values.sort(key=int)
    roles = np.array([known.get(name, TRAIN) for name in by.names], np.uint8) * present
    named = any(name.isalpha() and name in known for name in by.names)
    if values and (VALID in roles or job.options.part or (named and not all(map(str.isdecimal, values)))):
        raise DataError(
            "--by holds part names, and values that are neither a part nor a fold number: "
            f"{listed(values)}. Correct the column, or name a further part with --part."
        )
    if not values and roles.max() <= TRAIN:
        raise DataError(f"--by holds only {listed(by.names)}, so nothing is held out.")
    layers, main = [], lookup(roles, by.codes)
    if TEST in roles or not values:
        held = [name for name, code in code_of.items() if code in roles]
        layers.append(main_layer(job, main, ["train", *held]))
    if values:
        numbers = {value: number for number, value in enumerate(values, 1)}
        always = len(values) + 1
        codes = narrow(np.array([numbers.get(name, always) for name in by.names]) * (roles == TRAIN))
        scope = int((main != TEST).sum())
        splits = [
            Split(numbered("fold", number - 1, len(values)), around(number, always), scope, value=value)
            for value, number in numbers.items()
        ]
        layers.append(Layer(lookup(codes, by.codes), splits))
    for layer in layers:
        _require_whole_groups(job, layer)
    return Design(len(values) + len(layers) - bool(values), len(layers), layers)


def _require_whole_groups(job: Job, layer: Layer) -> None:
    if job.keys.groups is None:
        return
    used = np.flatnonzero(layer.codes)
    groups, codes = job.keys.groups[used], layer.codes[used]
    torn = codes != codes[first_rows(groups, int(groups.max(initial=0)) + 1)[groups]]
    if torn.any():
        row = int(used[torn.argmax()])
        raise DataError(
            f"--by separates the group {quoted(job.keys.group_name(row))}, first at {at_row(row)}. "
            "Correct the column, or use holdout or kfold with --group, without --by."
        )
