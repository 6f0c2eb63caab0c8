"""The outputs of a plan, and which of them are links to the shards of others."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dataset_split.model import Part, Plan, Split
from dataset_split.model.manifest import Output


class Item(NamedTuple):
    """One table's rows for one part, or all of them for a split column."""

    table: int
    name: str
    output: Output
    split: Split | None = None
    part: Part | None = None

    def linked_folds(self, plan: Plan) -> list[Split]:
        """The folds whose shards make up this item. Empty if the item is written itself."""
        return plan.folds_in(self.split, self.part) if self.split and self.part else []


def links(plan: Plan, items: list[Item], shards: list[tuple[Item, str]]) -> Iterator[tuple[Item, str, str]]:
    """For these shards of the written items: each item that links to one, that shard, and the name of the link."""
    by_fold = defaultdict(list)
    for item, name in shards:
        by_fold[item.table, item.split and item.split.name].append(name)
    for item in items:
        for fold in item.linked_folds(plan):
            number = fold.name.rpartition("_")[2]
            for name in by_fold[item.table, fold.name]:
                own = name.rpartition("/")[2].replace("-", f"-{number}-", 1)
                yield item, name, f"{item.output.file}/{own}"
