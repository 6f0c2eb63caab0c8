"""Reading a split back: its request, its plan and its sidecars. A manifest is input, so all is checked."""

import io
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dataset_split.folders.folder import Folder
from dataset_split.formats.streams import Hashed
from dataset_split.model import MAIN, Part, Plan, Split, named_parts, outer_fold, path_of, unpadded
from dataset_split.model.manifest import MANIFEST, Manifest, Split as SplitEntry
from dataset_split.options.declarations import Request
from dataset_split.options.registry import STRATEGIES, Traits, find_strategy
from dataset_split.options.sizes import MAX_ROWS
from dataset_split.options.validation import stored_request
from dataset_split.output.migration import migrate_manifest
from dataset_split.runtime.storage import File
from dataset_split.util import DataError, UsageError, explained, listed, quoted
from dataset_split.util.integers import Ints, code_type, narrow


@dataclass(eq=False, repr=False)
class StoredSplit:
    """A split, just made or loaded. What is read from its folder is checked on first use."""

    manifest: Manifest
    folder: Folder | None  # None for a split that was not written
    _plan: Plan | None = None
    unmigrated_manifest: Manifest | None = None  # as it is stored, for a split that was loaded

    @classmethod
    def load(cls, folder: Folder) -> StoredSplit:
        """Open the split in a folder. Raises DataError if there is none, or if it lists a path outside the folder."""
        folder.settle()
        manifest = folder.manifest()
        for name in manifest.files():
            folder.inside(name)
        return cls(migrate_manifest(manifest), folder, unmigrated_manifest=manifest)

    @property
    def part_names(self) -> list[str]:
        """The name of every part, such as "test" or "fold_0/valid"."""
        return [path_of(split.name, name) for split, name, _ in self.manifest.parts()]

    @property
    def warnings(self) -> list[tuple[str, str]]:
        """The code and message of each warning in the manifest."""
        return [(notice.code, notice.message) for notice in self.manifest.warnings]

    def find(self, name: str) -> tuple[int, str]:
        """The number of a part's split, and the part's own name. fold_3 also finds fold_03."""
        if (found := self._places.get(unpadded(name))) is None:
            raise UsageError(f"There is no part {name!r}. Choose from {listed(self.part_names, 8)}.")
        return found

    @cached_property
    def _places(self) -> dict[str, tuple[int, str]]:
        splits = enumerate(self.manifest.splits)
        return {unpadded(path_of(split.name, name)): (number, name) for number, split in splits for name in split.parts}

    def indices(self, name: str) -> NDArray[np.int64]:
        """A part's rows, as positions in the input, in the order of its file."""
        number, part = self.find(name)
        split = self.plan.splits[number]
        return self.plan.indices(split, split.parts[part]).astype(np.int64)

    @cached_property
    def request(self) -> Request:
        """The options that made the split."""
        if find_strategy(self.manifest.strategy) is None:
            raise self._damaged(f"this dsplit knows no strategy {quoted(self.manifest.strategy)}")
        try:
            return stored_request(self.manifest.strategy, self.manifest.parameters)
        except UsageError as error:
            raise self._damaged(f"its parameters are not valid ({error})") from None

    @cached_property
    def traits(self) -> Traits:
        """What the split's strategy promises of its folds."""
        request = self.request
        return STRATEGIES[request.strategy].traits_of(request)

    def _damaged(self, cause: str) -> DataError:
        return DataError(f"{self.folder.name if self.folder else '.'}/{MANIFEST} is damaged: {cause}.")

    def _array(self, name: str, hash: str | None) -> NDArray[Any]:
        assert self.folder
        with explained(), File.at(self.folder.inside(name)).open() as stream:
            hashed = Hashed(stream)
            data = hashed.read()
        if hashed.hash != hash:
            raise DataError(f"{name} has changed: its hash is not the manifest's.")
        try:
            return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
        except ValueError as error:
            raise DataError(f"{name} is damaged: {error}.") from None

    @cached_property
    def id_index(self) -> NDArray[Any]:
        """The stored ids. Raises DataError if there are none, or their file has changed."""
        if self.manifest.ids_file is None:
            raise DataError(
                "This split has no stored ids. Make it again with --id COL: the same seed gives the same rows."
            )
        id_index = self._array(self.manifest.ids_file, self.manifest.ids_hash)
        if id_index.dtype.names != ("id", "groups", "codes") or len(id_index) < self.manifest.rows:
            raise DataError(f"{self.manifest.ids_file} is not the ids file of this split.")
        return id_index

    @cached_property
    def plan(self) -> Plan:
        """Where every row went. Raises DataError if the indices are damaged or overlap."""
        if self._plan:
            return self._plan
        manifest = self.manifest
        nested, known = self.traits.nested, named_parts(self.request.part)
        is_odd = (
            not s.parts or not (nested or ("train" in s.parts and s.parts.keys() <= known.keys()))
            for s in manifest.splits
        )
        if not manifest.splits or any(is_odd):
            raise self._damaged("a split lacks its train part, or has one of no known name")
        if manifest.rows > MAX_ROWS or manifest.rows != sum(i.rows for i in manifest.inputs if not i.companion):
            raise self._damaged(f"it counts {manifest.rows:,} rows, which its inputs do not have")
        if manifest.indices_file:
            array = self._array(manifest.indices_file, manifest.indices_hash)
            layers = list(array)
            if array.dtype.kind not in "iu" or array.shape[1:] != (manifest.rows,):
                raise DataError(f"{manifest.indices_file} does not hold codes for {manifest.rows:,} rows.")
            if any(s.layer is None or s.layer >= len(layers) or p.codes is None for s, _, p in manifest.parts()):
                raise self._damaged("a part has no codes in the sidecar")
            found = [
                ({n: Part(tuple(p.codes or ()), p.drawn) for n, p in s.parts.items()}, s.layer or 0)
                for s in manifest.splits
            ]
        else:
            inline = [self._inline(split) for split in manifest.splits]
            layers, found = ([codes for codes, _ in inline], [(parts, n) for n, (_, parts) in enumerate(inline)])
        splits = []
        for entry, (parts, layer) in zip(manifest.splits, found, strict=True):
            asked = {name: part.asked for name, part in entry.parts.items() if part.asked is not None}
            splits.append(
                Split(entry.name, parts, 0, asked or None, entry.value, layer, _parent_of(entry.name), nested)
            )
        seed, is_linked = self.request.seed if self.request.shuffle_rows else None, self.request.links_shards
        if is_linked and (len(splits) < 2 or any("valid" not in s.parts for s in splits if s.name != MAIN)):
            raise self._damaged("it links folds that it does not have")
        return Plan(layers, splits, seed, self.traits, is_linked)

    def _inline(self, split: SplitEntry) -> tuple[Ints, dict[str, Part]]:
        """One layer from a split's index lists, which must not overlap."""
        nested, known = self.traits.nested, named_parts(self.request.part)
        codes = np.zeros(self.manifest.rows, code_type(len(split.parts) + len(known)))
        parts = {name: Part.of((1, n + 1)) if nested else known[name] for n, name in enumerate(split.parts, 1)}
        drawn = self.traits.with_replacement and split.name != MAIN
        for name, part in split.parts.items():
            rows, path = np.array(part.indices or [], np.int64), path_of(split.name, name)
            if part.indices is None or rows.max(initial=0) >= len(codes):
                raise self._damaged(f"the indices of {path} are missing or out of range")
            if nested:
                codes[rows[codes[rows] == 0]] = parts[name].ranges[0][1] - 1
            if nested or name == "train_valid":
                continue
            if codes[rows].any():
                raise self._damaged(
                    f"{path} shares row {rows[codes[rows] > 0][0]} with another part, so they are not disjoint"
                )
            if drawn and name == "train":
                draws = np.bincount(rows, minlength=len(codes))
                codes = narrow(draws + (draws > 0))
                parts[name] = Part(((2, int(codes.max(initial=1)) + 1),), drawn=True)
            else:
                parts[name] = Part.of((1, 2)) if drawn else parts[name]
                codes[rows] = parts[name].ranges[0][0]
        return codes, parts


def _parent_of(name: str) -> str | None:
    return None if name == MAIN else outer_fold(name) or MAIN
