"""From keywords to a checked Request. An option that would be ignored is a usage error."""

from collections.abc import Collection, Iterable, Mapping
from copy import replace
from typing import Any

from dataset_split.options import parsers
from dataset_split.options.declarations import FILE, FOLDER, OPTIONS, Option, PlanOptions, Request
from dataset_split.options.parsers import ExtraPart
from dataset_split.options.registry import SAMPLE, STRATEGIES, Strategy, Traits, find_strategy
from dataset_split.options.sizes import MAX_ROWS, QUARTER, Size, settle
from dataset_split.util import UsageError, as_utf8, printable, quoted

_GROUPS = ("group", "group_duplicates", "duplicates_by", "near_duplicates", "block")
_MOST_PARTS = 100
_BALANCES = ("multilabel", "balance")
_CLASSES = ("stratify", "test_stratify", *_BALANCES)

FROM_SKLEARN = frozendict(
    {
        "test_size": "test",
        "train_size": "train",
        "random_state": "seed",
        "n_splits": "folds",
        "k": "folds",
        "n": "size",
        "n_samples": "size",
        "n_repeats": "repeats",
        "groups": "group",
        "shuffle": "no_shuffle",
    }
)

# An option, and the options of which it needs one.
_NEEDS = frozendict(
    {
        **dict.fromkeys(("cutoff", "gap", "time_end", "embargo"), ("time",)),
        "time_format": ("time", "pin"),
        "bins": ("stratify", "test_stratify", "balance", "label"),
        "decimal": ("stratify", "test_stratify", "balance", "label", "time", "coords", "pin"),
        "case": (*_CLASSES, "label", "group", "duplicates_by", "within", "hash", "pin"),
        "na": (
            *_CLASSES,
            "label",
            "group",
            "duplicates_by",
            "near_duplicates",
            "within",
            "time",
            "hash",
            "id",
            "by",
            "to",
            "pin",
        ),
        "label_sep": ("multilabel",),
        "missing_group": ("group", "within"),
        "extend": ("id", "id_row"),
        "start": ("extend",),
        "files_root": ("files",),
        "similarity": ("near_duplicates",),
        "coords": ("block", "buffer"),
        **dict.fromkeys(("block", "buffer"), ("coords",)),
    }
)

# An option, the options that it cannot stand with, and why.
_CLASHES = (
    ("hash", (*_CLASSES, *_GROUPS, "time", "within", "extend", "no_shuffle", "repeats", "inner", "test_seed"),
     "a row's part then depends on its key and the seed alone"),
    ("time", (*_CLASSES, "extend", "no_shuffle", "repeats", "test_seed"),
     "time alone orders the rows (--label reports classes)"),
    ("within", (*_CLASSES, "extend", "cutoff", "time_end"), "each value is split on its own"),
    ("no_shuffle", (*_BALANCES, "repeats", "extend"), "a cut in order leaves nothing to choose"),
    ("cutoff", ("folds", "step", "min_train"), "the cutoffs place the folds"),
    ("buffer", ("extend", "hash"), "a new held-out row would take known rows out of train"),
    ("id", ("id_row",), "a row has one id"),
    ("stdout", ("out", "force", "dry_run", "indices", "max_files"),
     "--stdout leaves nothing on disk"),
)  # fmt: skip


def parse_options(values: Mapping[str, Any], accepted: Iterable[str], command: str) -> Request:
    """Parse keywords. None, an empty list and a switch that is off all mean "not given"."""
    parsed: dict[str, Any] = {}
    declared = OPTIONS | (STRATEGIES[command].new_options if command in STRATEGIES else {})
    for name, value in values.items():
        if (option := declared.get(name)) is None:
            raise UsageError(_no_such_option(name))
        empty = isinstance(value, list | tuple) and not value
        if value is None or empty or (value is False and getattr(Request, name, False) is False):
            continue
        if name not in accepted:
            raise UsageError(not_taken(name, command))
        items = value if option.repeatable and isinstance(value, list | tuple) else [value]
        items = [_parse(option, item) for item in items]
        parsed[name] = tuple(dict.fromkeys(items)) if option.repeatable else items[0]
    extra = {name: parsed.pop(name) for name in list(parsed) if name not in OPTIONS}
    return Request(strategy=command, given=frozenset(parsed), extra=extra, **parsed)


def _no_such_option(name: str) -> str:
    ours = FROM_SKLEARN.get(name)
    return f"There is no option {name!r}." + (f" Its name here is {ours}." if ours else "")


def get_walk_forward_name() -> str:
    """Return the name of the strategy that requires --time."""
    return next(entry.name for entry in STRATEGIES.values() if "time" in entry.required)


def not_taken(name: str, command: str) -> str:
    """The message for an option that this command does not take."""
    flag = OPTIONS[name].flag
    if name in ("on", "unknown"):
        return f"{flag} has no meaning for {command}. It belongs to apply."
    if name == "time" and command in STRATEGIES:
        return f"{command} with --time would train on the future. Use {get_walk_forward_name()} for walk-forward folds."
    if command == "inspect":
        return f"{flag} has no meaning for inspect, which takes --label and the options that say how to read DATA."
    takers = [entry.name for entry in STRATEGIES.values() if name in entry.options]
    return f"{flag} has no meaning for {command}. It belongs to {', '.join(takers)}."


def _parse(option: Option, value: Any) -> Any:
    try:
        if option.choices and value not in option.choices:
            raise ValueError(f"choose from {', '.join(option.choices)}")
        return option.parse(value) if option.takes else parsers.switch(value)
    except ValueError as error:
        raise UsageError(f"{option.flag} {quoted(str(value))}: {error}.") from None


def make_request(strategy: str, values: Mapping[str, Any]) -> Request:
    """Parse and check a splitting command. Raises UsageError for whatever is wrong without looking at the data."""
    _require(isinstance(strategy, str), "The second argument names a strategy. Pass labels as stratify=y or label=y.")
    if (entry := find_strategy(strategy)) is None:
        raise UsageError(f"There is no strategy {strategy!r}. Choose from {', '.join(STRATEGIES)}.")
    return check_request(parse_options(values, entry.options, strategy))


def check_request(request: Request) -> Request:
    """Return the parsed `request` with its strategy's defaults. Raises UsageError if its options are inconsistent."""
    entry = STRATEGIES[request.strategy]
    defaults: dict[str, Any] = {k: v for k, v in entry.defaults.items() if k not in request.given}
    request = replace(request, **defaults)
    for name in entry.required:
        option = (OPTIONS | entry.new_options)[name]
        _require(name in request.given or name in request.extra, f"{entry.name} needs {option.flag} {option.takes}.")
    _check_sizes(request, entry)
    _check_parts(request, entry)
    _check_order(request, entry)
    _check_seeds(request, entry)
    return check_output(check_combinations(request, entry.options), entry.traits_of(request))


def check_combinations(request: Request, accepted: Collection[str]) -> Request:
    """Return `request`, or raise UsageError for options that need or exclude one another.

    `accepted` holds the options of the command. An error advises no other.
    """
    given = request.given - ({"repeats"} if request.repeats == 1 else set())
    given -= set() if request.group_duplicates else {"group_duplicates"}
    for name, others in _NEEDS.items():
        if name in given and not given.intersection(others):
            prerequisites = [other for other in others if other in accepted]
            raise UsageError(f"{OPTIONS[name].flag} has no effect without {_flags(prerequisites or others)}.")
    for name, others, reason in _CLASHES:
        for other in others:
            if name in given and other in given:
                raise UsageError(f"{_flags([name])} does not combine with {_flags([other])}: {reason}.")
    _require(request.bins != 1, "--bins 1 would put every row in one class. Use 2 or more, or 0 for none.")
    _require(len({key.name for key in request.key}) == len(request.key), "Two --key options have one name.")
    distances = [distance for distance in (request.block, request.buffer) if distance]
    _require(len({bool(each.unit) for each in distances}) < 2, "Give --block and --buffer both a unit, or neither.")
    _require(request.label_sep != "", "--label-sep cannot be empty.")
    return request


def _flags(names: Iterable[str]) -> str:
    *first, last = (OPTIONS[name].flag for name in names)
    return f"{', '.join(first)} or {last}" if first else last


def _require(holds: object, message: str) -> None:
    if not holds:
        raise UsageError(message)


def held_sizes(request: PlanOptions) -> dict[str, Size | None]:
    """The held-out parts whose sizes share one whole with --train."""
    entry = STRATEGIES[request.strategy]
    if entry.makes_folds:
        return {"valid": request.valid} if {"valid", "train"} <= entry.options else {}
    names = ("test", "valid") if "valid" in entry.options else ("test",)
    sizes = {name: getattr(request, name) for name in names[len(request.cutoff) :]}
    sizes |= {part.name: part.size for part in request.part}
    return {name: size for name, size in sizes.items() if size or name not in request.pinned_parts}


def _is_grouped(request: Request) -> bool:
    return any(getattr(request, name) for name in _GROUPS)


def _check_parts(request: Request, entry: Strategy) -> None:
    """Refuse a --part or a --pin that the strategy could not follow."""
    names, is_nested = [part.name for part in request.part], entry.traits_of(request).nested
    _require(len(set(names)) == len(names) <= _MOST_PARTS, f"--part takes up to {_MOST_PARTS} names, each once.")
    for part in request.part:
        _require(not (request.by and part.size), f"--by places the rows, so --part {part.name} takes no size.")
        is_placed = part.size or request.by or part.name in request.pinned_parts
        _require(is_placed, f"--part {part.name} needs a size, as in {part.name}=0.1, or a --pin.")
    names += [SAMPLE] if is_nested else ["train", *entry.options & {"test"}]
    names += ["valid"] if not entry.makes_folds and "valid" in entry.options else []
    for name in sorted(request.pinned_parts - {"unused"}):
        _require(
            name in names, f"--pin: {entry.name} cannot pin rows to {name}. Choose from {', '.join(names)}, unused."
        )
        for rule in request.given & {"time", "hash", "within", "no_shuffle", "by"}:
            raise UsageError(f"{_flags([rule])} places every row, so with it --pin takes only unused.")
    if request.pin and request.extend:
        is_whole = not entry.makes_folds and "unused" not in request.pinned_parts
        _require(is_whole, "--extend combines with --pin only in a single split, and only for rows that are used.")
    _require(not (is_nested and request.buffer), "--buffer has no meaning for a sample, which has no train.")
    _require(
        not (is_nested and request.time and _is_grouped(request)), "The newest rows are not whole groups. Drop --time."
    )


def _check_sizes(request: Request, entry: Strategy) -> None:
    for name in sorted(request.given):
        value, flag = getattr(request, name), OPTIONS[name].flag
        sizes = (
            each.size if isinstance(each, ExtraPart) else each
            for each in (value if isinstance(value, tuple) else [value])
        )
        for size in (size for size in sizes if isinstance(size, Size)):
            if size.is_timed and not request.time:
                if "time" in entry.options:
                    raise UsageError(f"{flag} {size} is a duration, which needs --time.")
                raise UsageError(
                    f"{flag} {size} is a duration, which {entry.name} does not support. Pass a share or a row count."
                )
            _require(not request.hash or size.unit == "share", f"With --hash, {flag} is a share, such as 0.2.")
    held = held_sizes(request)
    if held and all(size.unit == "share" for size in (*held.values(), request.train) if size):
        try:
            settle(held, request.train, MAX_ROWS)
        except ValueError as error:
            raise UsageError(f"{error}. Shares are of the whole, so lower one.") from None
    if (window := request.window) and (least := request.min_train) and window.unit == least.unit:
        _require(window.amount >= least.amount, f"--window {window} is less than --min-train {least}.")
    if request.cutoff and not entry.makes_folds:
        wanted = 1 + ("valid" in entry.options and not request.valid)
        _require(
            len(request.cutoff) == wanted and not request.test,
            f"{entry.name} takes a --cutoff for each held-out part, in place of its size.",
        )


def _check_order(request: Request, entry: Strategy) -> None:
    if "p" in entry.options:
        _require(request.time or "folds" not in request.given, "-k counts blocks of time here, so it needs --time.")
        _require(not request.time or request.p < request.folds, "-p must be below -k, or train would be empty.")
    elif request.time and "embargo" in entry.options:
        _require(
            request.time_end or request.embargo,
            f"{not_taken('time', entry.name)} For purged blocks of time, add --time-end or --embargo.",
        )
    if request.no_shuffle:
        is_grouped = _is_grouped(request)
        _require(
            not (request.within and is_grouped), "--no-shuffle cuts each --within value apart, which tears groups."
        )
        cut_once = not entry.makes_folds and (request.stratify or request.test_stratify)
        grouped = request.stratify and is_grouped
        _require(not cut_once and not grouped, "--no-shuffle cuts in order, which cannot keep these classes even.")


def _check_seeds(request: Request, entry: Strategy) -> None:
    """Refuse a seed or strata that neither the test set nor the strategy's own splits would use."""
    locks = bool(request.test) or not (entry.makes_folds or "test" in request.pinned_parts)
    draws = (
        entry.seeded
        if entry.makes_folds
        else bool(request.train or held_sizes(request).keys() - {"test"} or request.cutoff[1:])
    )
    for name in ("test_seed", "test_stratify"):
        _require(locks or name not in request.given, f"{_flags([name])} has no effect without --test.")
    test_drawn = locks and not request.time and (entry.makes_folds or not request.no_shuffle)
    _require(test_drawn or request.test_seed is None, "--test-seed has no effect: the test set is cut in order.")
    _require(
        "seed" not in request.given
        or request.shuffle_rows
        or (test_drawn and request.test_seed is None)
        or (draws and not request.time and not request.no_shuffle),
        "--seed has no effect here: nothing is drawn with it.",
    )
    _require(
        not request.stratify or draws or (locks and not request.test_stratify),
        f"--stratify has no effect on {entry.name} here. --label reports a column's classes.",
    )


def check_output(request: Request, traits: Traits) -> Request:
    """Return the request with --scheduler's implied --shards. Raises UsageError for output options that clash."""
    _require(request.out != "", "--out cannot be empty. For the current folder, pass --out .")
    _require(request.column is None or request.emit == "column", "--column has no effect without --emit column.")
    if request.emit == "indices":
        for name in ("to", "stdout", "shards"):
            _require(name not in request.given, f"{_flags([name])} has no effect with --emit indices.")
    _require(not request.link or request.emit == "files", f"--link has no effect with --emit {request.emit}.")
    if request.emit == "column":
        _require(traits.column, "One column cannot express this plan. Use --emit indices or --emit files.")
        _require(not request.shuffle_rows, "--emit column keeps the input's order; drop --shuffle-rows.")
    shards = request.shards or bool(request.scheduler and request.emit != "indices")
    _require(not (shards and request.shuffle_rows), "--shuffle-rows does not combine with --shards or --scheduler.")
    _require(not (shards and request.stdout), "--stdout writes one stream, so it does not combine with --shards.")
    return replace(request, shards=shards)


def parameters(request: Request) -> dict[str, Any]:
    """The options that shape the output, as the manifest stores them."""
    entry = STRATEGIES[request.strategy]
    defaults = {} if request.train else dict.fromkeys(held_sizes(request), QUARTER)
    stored = {}
    for name, option in OPTIONS.items():
        value = getattr(request, name)
        value = defaults.get(name) if value is None else value
        stated = name in ("folds", "repeats", "p", "seed") and name in entry.options
        if name == "folds" and (request.cutoff or request.min_train or "p" in entry.options):
            stated = name in request.given
        if option.recorded and (stated or value != getattr(Request, name)):
            stored[name.rstrip("_")] = _stored(value, is_path=option.takes in (FILE, FOLDER))
    return stored | {name: _stored(value, is_path=False) for name, value in request.extra.items()}


def _stored(value: Any, is_path: bool) -> Any:
    if isinstance(value, tuple):
        return [_stored(item, is_path) for item in value]
    if isinstance(value, Size):
        return value.stored()
    if isinstance(value, bool | int | float):
        return value
    return printable(value) if is_path else as_utf8(str(value))


def stored_request(strategy: str, stored: Mapping[str, Any]) -> Request:
    """The request that a manifest's parameters describe."""
    values = {"with_" if name == "with" else name: value for name, value in stored.items()}
    recorded = {name for name, option in (OPTIONS | STRATEGIES[strategy].new_options).items() if option.recorded}
    return parse_options({k: v for k, v in values.items() if k in recorded}, recorded, strategy)
