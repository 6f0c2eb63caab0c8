"""The data that the stages hand to each other: keys, a plan and a manifest."""

from dataset_split.model.clock import EPOCHS, SEVERAL_ZONES, Clock
from dataset_split.model.keys import FREE, Classes, Copies, Keys, Times
from dataset_split.model.places import Places
from dataset_split.model.plan import (
    MAIN,
    NAMED_PARTS,
    TEST,
    TRAIN,
    UNUSED,
    VALID,
    Part,
    Plan,
    Split,
    named_parts,
    numbered,
    outer_fold,
    part_codes,
    path_of,
    shuffled,
    unpadded,
)
