"""A dsplit strategy from another package: hold out every n-th row or group."""

import numpy as np

from dataset_split.model import Part, Split, numbered
from dataset_split.options.declarations import Option
from dataset_split.options.parsers import whole_number
from dataset_split.options.registry import Strategy, Traits
from dataset_split.strategies.job import Design, Job, Layer


def every(job: Job) -> Design:
    rows = job.rows.with_copies_as_groups  # what is left after any --test
    units, _ = rows.units  # each row's group or set of copies, or else the row itself
    codes = np.where(units % job.options.extra["nth"] == 0, 2, 1)
    parts = {"train": Part.of((1, 2)), "valid": Part.of((2, 3))}
    fold = Split(numbered("fold", 0, 1), parts, scope=len(rows))
    return Design(splits=1, layers=1, make=[Layer(rows.spread(codes), [fold])])


EVERY = Strategy(
    name="every",
    function="dsplit_every:every",
    help="Hold out every n-th row or group.",
    examples=("data.csv --nth 5",),
    own=("test",),
    new_options={"nth": Option("--nth", "N", "The distance between held-out rows.", whole_number(2))},
    required=("nth",),
    seeded=False,
    traits=lambda options: Traits(column="part"),
)
