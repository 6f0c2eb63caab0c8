"""--extend: finding the earlier split, and making sure that this run can continue it."""

from copy import replace

import numpy as np

from dataset_split.folders.folder import Folder
from dataset_split.keys.facts import Facts
from dataset_split.keys.reader import KeyReader
from dataset_split.model import MAIN, path_of
from dataset_split.options.declarations import OPTIONS, KeyOptions, Request
from dataset_split.options.registry import STRATEGIES
from dataset_split.options.sizes import flag_of
from dataset_split.options.validation import parameters
from dataset_split.output.id_index import IdIndex, make_id_index
from dataset_split.output.replacing import changed_files
from dataset_split.output.stored import StoredSplit
from dataset_split.results.parts import open_outputs
from dataset_split.runtime.parallel import Executor
from dataset_split.strategies.methods.pins import get_exact_parts
from dataset_split.util import DataError, Notes, counted, quoted
from dataset_split.util.integers import Ints, code_type

# What must not change between a split and its extension.
_LASTING_KEYS = ("id", "id_row", "group", "group_duplicates", "duplicates_by", "key", "case", "coords", "block")
_LASTING = (*_LASTING_KEYS, "near_duplicates", "similarity", "folds", "repeats", "inner")


def earlier_id_index(request: Request, notes: Notes, executor: Executor) -> IdIndex | None:
    """The stored ids of the split that --extend names; None without one."""
    if request.extend is None:
        return None
    folder = Folder(request.extend)
    if folder.store.status(folder.path):
        raise DataError(f"{folder.name} is a file. --extend takes the folder of an earlier split.")
    folder.settle()
    if not folder.holds_parts():
        if not request.start:
            raise DataError(
                f"--extend {folder.name} holds no split, and a fresh one would put old test rows in train. "
                "Check the name, or restore the folder. If this is the first run, pass --start."
            )
        notes.remark(f"{folder.name} holds no earlier split, so this one starts fresh.")
        return None
    earlier = StoredSplit.load(folder)
    old, new = earlier.manifest.parameters, parameters(request)
    adopted = earlier.manifest.ids_file is None
    for name in _LASTING:
        if (old.get(name) or None) != (new.get(name) or None) and not _may_differ(name, request, earlier, adopted):
            raise DataError(
                f"{folder.name} was made with {OPTIONS[name].flag} {old.get(name, 'unset')}, not "
                f"{new.get(name, 'unset')}. Extend it with the options that made it."
            )
    if earlier.request.on:
        raise DataError(f"{folder.name} follows another split by --on. Extend that one, and apply it again.")
    if "unused" in earlier.request.pinned_parts:
        raise DataError(
            f"{folder.name} leaves rows out by --pin, so it cannot be extended. Use holdout or kfold with --hash, "
            "which keeps rows in their parts as data grows."
        )
    for pin in (pin for pin in earlier.request.pin if pin not in request.pin):
        raise DataError(
            f"{folder.name} was made with --pin {quoted(str(pin))}, which new rows must follow too. Pass it."
        )
    if _parts_of(earlier.request) != _parts_of(request):
        raise DataError(
            f"{folder.name} is a {earlier.manifest.strategy} split with other parts. Extend it with the "
            "command that made it."
        )
    _check_exact_parts(earlier, request, folder.name)
    return _id_index_from_parts(earlier, request, executor) if adopted else earlier.id_index


def _check_exact_parts(earlier: StoredSplit, request: Request, directory_name: str) -> None:
    """Raise DataError if `request` gives a size to a pinned part whose relatives are unused in `earlier`."""
    counts = earlier.manifest.pin_counts
    sized_parts = sorted(get_exact_parts(earlier.request).keys() - get_exact_parts(request).keys())
    if sized_parts and counts and counts.unused_relatives:
        raise DataError(
            f"{directory_name} pins {sized_parts[0]} without a size and has "
            f"{counted(counts.unused_relatives, 'unused relative')}, which a size would move. "
            f"Drop the size of {flag_of(sized_parts[0])}, or make a new split without --extend."
        )


def _may_differ(name: str, request: Request, earlier: StoredSplit, adopted: bool) -> bool:
    """A split without ids cannot have named any, nor the --key that they come from."""
    added_keys = name == "key" and set(earlier.request.key) <= set(request.key)
    return adopted and (name in ("id", "id_row") or added_keys)


def _id_index_from_parts(earlier: StoredSplit, request: Request, executor: Executor) -> IdIndex:
    """The ids that a split would have stored, read from its files."""
    is_respelled = request.id_row and bool(earlier.manifest.data or earlier.request.to)
    if is_respelled or len(earlier.manifest.splits) != _split_count(request):
        raise _no_ids(earlier)
    keys = {name: getattr(request, name) for name in (*_LASTING_KEYS, "na", "missing_group", "decimal")}
    facts, rows = keys_from_parts(earlier, KeyOptions(**keys), executor)
    id_index = make_id_index(
        facts, replace(earlier.plan, layers=[codes[rows] for codes in _planned_layers(earlier)]), None
    )
    assert id_index is not None
    return id_index


def keys_from_parts(split: StoredSplit, options: KeyOptions, executor: Executor) -> tuple[Facts, Ints]:
    """These keys of all the rows in a split's files, and the position of each in the input."""
    manifest, first = split.manifest, split.manifest.splits[0]
    assert split.folder
    names = list(split.plan.splits[0].disjoint)
    lacks_rows = first.unused and first.name != MAIN and not manifest.data
    if not manifest.outputs() or split.request.emit == "lists" or lacks_rows:
        raise _no_ids(split)
    for name in changed_files(split.folder, manifest, executor.threads):
        raise DataError(f"{split.folder.name}/{name} has changed since it was written, so its ids cannot be trusted.")
    outputs = [manifest.data] if manifest.data else [first.parts[name].outputs() for name in names]
    pieces = [np.arange(manifest.rows)] if manifest.data else [split.indices(path_of(first.name, n)) for n in names]
    positions = np.concatenate(pieces)
    reader = KeyReader(open_outputs(split, outputs, executor, positions=positions), options, Notes(), executor)
    reader.scan(digest=False, whole=False)
    return reader.facts(), positions


def _no_ids(split: StoredSplit) -> DataError:
    return DataError(
        f"{split.folder.name if split.folder else 'The split'} has no stored ids, and its files do not hold every row "
        "as it was. Write them with `dsplit apply` on the data that it was made from, and use that folder."
    )


def _split_count(request: Request) -> int:
    """How many splits a request makes. `apply --only` writes fewer."""
    entry = STRATEGIES[request.strategy]
    per_repeat = request.folds * (1 + (request.inner or 0)) if "folds" in entry.options else 1
    return bool(request.test) + request.repeats * per_repeat if entry.makes_folds else 1


def _planned_layers(earlier: StoredSplit) -> list[Ints]:
    """The layers as the strategy made them. Index lists give each fold of a k-fold a layer of its own instead."""
    plan, request = earlier.plan, earlier.request
    if earlier.manifest.indices_file or "folds" not in STRATEGIES[request.strategy].options:
        return plan.layers
    layers: dict[str, Ints] = {}
    for split in plan.splits:
        codes = plan.layers[split.layer]
        if split.name == MAIN:
            layers[MAIN] = codes
        else:
            kind = code_type(max(request.folds, request.inner or 0))
            layer = layers.setdefault(split.family, np.zeros(len(codes), kind))
            layer[split.parts["valid"].mask(codes)] = split.number + 1
    return list(layers.values())


def _parts_of(request: Request) -> tuple[object, ...]:
    """Equal for requests whose layers mean the same."""
    entry = STRATEGIES[request.strategy]
    if not entry.makes_folds:
        return entry.function, "valid" in entry.options, [part.name for part in request.part]
    return entry.function, request.locks_test, bool(request.time), request.pinned_parts
