"""Every option, declared once, in the class of the stage that uses it. A repeatable option is a tuple.

The CLI, the Python API and the manifest all read these declarations.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from dataset_split.options import parsers
from dataset_split.options.distances import Distance
from dataset_split.options.parsers import DerivedKey, ExtraPart, Pin, whole_number
from dataset_split.options.sizes import Size
from dataset_split.util import WARNINGS

MAX_FILES = 20_000
COLUMN, COLUMNS, FILE, FOLDER = "COL", "COL,...", "FILE", "DIR"  # what an option may take
SECTIONS = ("Sizes", "Classes and groups", "Places", "Time", "Seeds and growing data", "Input", "Output")


@dataclass(frozen=True)
class Option:
    """One option of the CLI, and keyword of the API."""

    flags: str
    takes: str | None  # as the help shows it; None for a switch
    help: str
    parse: Callable[[Any], Any] = parsers.text
    section: str = SECTIONS[0]
    choices: tuple[str, ...] = ()
    repeatable: bool = False
    recorded: bool = True  # whether it shapes the output, and so stands in the manifest

    @property
    def flag(self) -> str:
        """The long flag, for messages."""
        return self.flags.split()[-1].split("/")[0]


def _in(section: str, *, recorded: bool = True) -> Callable[..., Any]:
    """A function that declares an option of this section of the help, as a dataclass field."""

    def option(
        flags: str, takes: Any, help: str, parse: Any = parsers.text, default: Any = None, metavar: str | None = None
    ) -> Any:
        choices = takes if isinstance(takes, tuple) else ()
        shown, parse = metavar or "|".join(choices) or takes, parse if takes else parsers.switch
        spec = Option(flags, shown, help, parse, section, choices, default == (), recorded)
        return field(default=default, metadata={"option": spec})

    return option


_sizes, _keys, _places, _time, _seeds, _input, _output = map(_in, SECTIONS)
_run, _start = _in("Output", recorded=False), _in("Seeds and growing data", recorded=False)


# Every method that a dataclass generates costs start-up time, so only those in use are made.
# fmt: off
@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class _Given:
    """Tells a default from a value that the user chose."""

    given: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class _Placement(_Given):
    """What both the keys and the plan depend on."""

    seed: int = _seeds("--seed", "N", "Random seed (default 0).", whole_number(0), 0)
    cutoff: tuple[str, ...] = _time(
        "--cutoff", "DATE", "Hold out rows from this instant on. Repeat for more parts.", default=())
    pin: tuple[Pin, ...] = _sizes(
        "--pin", "PART:COL=A,B", "Send these rows to a part, or to unused. Also != < >=. Repeatable.", Pin.parse, ())
    buffer: Distance | None = _places(
        "--buffer", "DISTANCE", "Leave out train rows within this distance of a held-out row.", Distance.parse)


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class _Conversion(_Given):
    """What both reading and writing depend on."""

    to: str | None = _output("--to", "NAME", "Convert to this format.")
    link: str | None = _output(
        "--link", ("hard", "symbolic"), "Link files, or the shards of a k-fold, instead of copying them.")
@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class _Files(_Given):
    """What both reading and the keys depend on."""

    files: str | None = _input("--files", COLUMN, "Also split the files that this column names.")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PlanOptions(_Placement):
    """What a strategy is asked to do."""

    strategy: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict)  # the options that the strategy itself declares
    test: Size | None = _sizes("--test", "SIZE", "Lock a test set away first; folds come from the rest.", parsers.size)
    valid: Size | None = _sizes("--valid", "SIZE", "Size of the valid part (default 0.25).", parsers.size)
    train: Size | None = _sizes("--train", "SIZE", "Size of train (default: all the rest).", parsers.size)
    part: tuple[ExtraPart, ...] = _sizes(
        "--part", "NAME=SIZE", "Hold out one more part, such as calibration=0.1. Repeatable.", ExtraPart.parse, ())
    size: tuple[Size, ...] = _sizes(
        "--size", "SIZE", "Size of the sample. Repeat it for samples that lie inside one another.", parsers.size, ())
    refit: bool = _sizes("--refit", None, "Also write train_valid, for the final refit.", default=False)
    folds: int = _sizes("-k --folds", "K", "Number of folds (default 5).", whole_number(2), 5)
    repeats: int = _sizes("--repeats", "N", "Times to draw anew (default 1).", whole_number(1), 1)
    inner: int | None = _sizes("--inner", "K", "Nest K folds in each fold's train rows.", whole_number(2))
    p: int = _sizes("-p", "P", "Rows or groups held out in each fold (default 2).", whole_number(1), 2)
    gap: Size | None = _time("--gap", "SIZE", "Leave this much out before each held-out part.", Size.parse)
    step: Size | None = _time("--step", "SIZE", "Distance between folds (default: --valid).", parsers.size)
    min_train: Size | None = _time(
        "--min-train", "SIZE", "Least train size; without -k, make all folds that fit.", parsers.size)
    window: Size | None = _time("--window", "SIZE", "Train on a rolling window (default: expanding).", parsers.size)
    embargo: Size | None = _time("--embargo", "SIZE", "Also purge this much after each block.", Size.parse)
    test_seed: int | None = _seeds("--test-seed", "N", "A seed for the test set alone.", whole_number(0))
    no_shuffle: bool = _seeds("--no-shuffle", None, "Cut in order.", default=False)
    shuffle_rows: bool = _output("--shuffle-rows", None, "Write rows in a seeded random order.", default=False)

    @property
    def pinned_parts(self) -> set[str]:
        """The parts that --pin names."""
        return {pin.part for pin in self.pin}

    @property
    def locks_test(self) -> bool:
        """Whether a fold command is to lock a test set away."""
        return bool(self.test) or "test" in self.pinned_parts
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class KeyOptions(_Placement, _Files):
    """Which columns decide a split, and how their values are read."""

    by: str | None = _sizes("--by", COLUMN, "The column that holds each row's part or fold.")
    within: str | None = _sizes("--within", COLUMN, "Split each user or class on its own; sizes are for each.")
    stratify: tuple[str, ...] = _keys(
        "--stratify", COLUMN, "Keep class proportions. Repeat for combinations.", default=())
    test_stratify: tuple[str, ...] = _keys(
        "--test-stratify", COLUMN, "Stratify the test set on this instead.", default=())
    bins: int | None = _keys(
        "--bins", "N", "Quantile bins for a numeric target; 0 for none.", whole_number(0, 100_000))
    multilabel: tuple[str, ...] = _keys(
        "--multilabel", COLUMNS, "Balance 0/1 columns (globs work) or one column of lists.", default=())
    label_sep: str | None = _keys("--label-sep", "TEXT", "What separates the labels in a --multilabel cell.")
    balance: tuple[str, ...] = _keys(
        "--balance", COLUMN, "Also keep this column's own proportions. Repeatable.", default=())
    label: str | None = _keys("--label", COLUMN, "Report class proportions without stratifying.")
    group: tuple[str, ...] = _keys(
        "--group", COLUMN, "Keep each group in one part. Repeat for several kinds; A+B is one key.", default=())
    missing_group: str | None = _keys(
        "--missing-group", ("own", "together"), "Where rows without a group go.")
    group_duplicates: bool | None = _keys(
        "--group-duplicates/--no-group-duplicates", None,
        "Keep all identical rows together, or none (default: copies, but not repeats by chance).")
    duplicates_by: tuple[str, ...] = _keys(
        "--duplicates-by", COLUMN, "Keep rows equal in these columns together. Repeatable.", default=())
    near_duplicates: str | None = _keys(
        "--near-duplicates", COLUMN, "Keep similar texts, vectors or images together.")
    similarity: float | None = _keys(
        "--similarity", "X", "The least that counts as similar (texts 0.8, vectors 0.95, images 0.985).",
        parsers.similarity)
    key: tuple[DerivedKey, ...] = _keys(
        "--key", "NAME=COL:REGEX", "Derive a key from the first capture. Repeatable.", DerivedKey.parse, ())
    na: tuple[str, ...] = _keys("--na", "TEXT", "Another spelling of a missing key. Repeatable.", default=())
    case: str | None = _keys(
        "--case", ("keep", "fold"), "Tell apart, or join, keys that differ in case or a trailing .0.")
    decimal: str | None = _keys(
        "--decimal", ("point", "comma"), "The decimal mark, where 1,234 is ambiguous.")
    coords: str | None = _places("--coords", COLUMNS, "The columns LAT,LON, or two planar coordinates.", parsers.pair)
    block: Distance | None = _places(
        "--block", "DISTANCE", "Keep squares of this size whole: 500m, 2km, or a number if planar.", Distance.parse)
    time: str | None = _time("--time", COLUMN, "Order by time: oldest trains, newest is held out.")
    time_format: str | None = _time(
        "--time-format", "FORMAT", "As in strptime (%d/%m/%Y), or epoch-s or epoch-ms.")
    time_end: str | None = _time(
        "--time-end", COLUMN, "When each row's outcome is known; overlapping train rows are purged.")
    hash: str | None = _seeds("--hash", COLUMN, "Place each row by a hash of this key alone.")
    id: tuple[str, ...] = _seeds(
        "--id", COLUMN, "Store row ids, for --extend and apply. Repeatable.", default=())
    id_row: bool = _seeds("--id-row", None, "Use the whole record as its id.", default=False)
    on: tuple[str, ...] = _seeds(
        "--on", COLUMN, "Follow the split by this column, which holds its ids or groups. Repeatable.", default=())
    unknown: str | None = _seeds("--unknown", ("unused",), "Leave out rows that the split does not know.")
    extend: str | None = _seeds("--extend", FOLDER, "Keep known rows in the parts that DIR gave them.")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ReadOptions(_Conversion, _Files):
    """How files are read."""

    ours: bool = False  # the files are parts that dsplit wrote, so their first rows raise no doubts
    width: int | None = None  # of such parts, where they have no header
    format: str | None = _input("--format", "NAME", "The format, if not that of the extension.")
    with_: tuple[str, ...] = _input(
        "--with", FILE, "A row-aligned table, or a folder of labels. Repeatable.", default=())
    files_root: str | None = _input("--files-root", FOLDER, "Where --files are (default: by the table).")
    sheet: str | None = _input("--sheet", "NAME", "The sheet of a workbook.")
    sep: str | None = _input("--sep", "TEXT", "The separator, tab or whitespace (detected).", parsers.separator)
    encoding: str | None = _input("--encoding", "NAME", "The text encoding (default: UTF-8).", parsers.encoding)
    header: bool | None = _input("--header/--no-header", None, "Whether the first row names the columns.")
    quotes: bool | None = _input("--quotes/--no-quotes", None, "Whether quotes enclose fields.")
    escape: str | None = _input(
        "--escape", "CHAR", "The character that escapes a quote: '\\' for Spark and MySQL.", parsers.escape)
    skip_rows: int | None = _input("--skip-rows", "N", "Lines above the header.", whole_number(0))
    skip_footer: int = _input("--skip-footer", "N", "Rows to drop from the end.", whole_number(0), 0)
    empty_rows: str | None = _input("--empty-rows", ("keep", "skip"), "Whether empty lines are rows.")
    odd_rows: str | None = _input(
        "--odd-rows", ("keep", "skip"), "Whether totals, units, comments and repeated headers are rows.")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class WriteOptions(_Conversion):
    """What is written, and where."""

    out: str | None = _run("-o --out", FOLDER, "Output folder (default: <input stem>_split).")
    emit: str = _output(
        "--emit", ("files", "indices", "column", "lists"),
        "files, indices (the manifest alone), column (one file with a split column) or lists (of paths).",
        default="files", metavar="WHAT")
    column: str | None = _output("--column", "NAME", "Name of the --emit column (default: split).")
    indices: str = _output(
        "--indices", ("auto", "inline"), "inline keeps indices in the JSON at any size.", default="auto")
    shards: bool = _output("--shards", None, "Write each part as a folder of files.", default=False)
    stdout: str | None = _run("--stdout", "NAME", "Stream one output (train, fold_2/valid, data).")
    dry_run: bool = _run("--dry-run", None, "Show the plan; write nothing.", default=False)
    force: bool = _run("--force", None, "Replace an earlier output.", default=False)
    max_files: int = _run(
        "--max-files", "N", f"Most files to write (default {MAX_FILES:,}).", whole_number(1), MAX_FILES)

    @property
    def links_shards(self) -> bool:
        """Whether each row of a k-fold is written once, and the train parts link to it."""
        return bool(self.link and self.shards)
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Request(WriteOptions, ReadOptions, KeyOptions, PlanOptions):
    """A whole command. Each stage is handed it as the class of its own options, and sees no others."""

    start: bool = _start("--start", None, "Let --extend make the first split, where DIR has none yet.", default=False)
    strict: bool = _run("--strict", None, "Make warnings errors.", default=False)
    allow: tuple[str, ...] = _run(
        "--allow", tuple(WARNINGS), "Accept a warning: hide it, and let --strict pass. Repeatable.",
        default=(), metavar="CODE")
    threads: int | None = _run("--threads", "N", "Threads to use (default: the cores, up to 8).", whole_number(1, 256))
    scheduler: str | None = _run("--scheduler", "ADDRESS", "Read and write on this Dask cluster, or 'local'.")
# fmt: on


_DECLARED = [(each.name, each.metadata["option"]) for each in fields(Request) if each.metadata]
# --pin is declared early, because two stages read it, but the help starts with the sizes.
OPTIONS: frozendict[str, Option] = frozendict(
    sorted(_DECLARED, key=lambda p: (SECTIONS.index(p[1].section), p[0] == "pin"))
)


def section(name: str) -> tuple[str, ...]:
    """The names of the options in a section of the help."""
    return tuple(key for key, option in OPTIONS.items() if option.section == name)


APPLY_OPTIONS = tuple(
    n for n in ("on", "unknown", "id", "id_row", "key", *section("Input"), *section("Output")) if n != "shuffle_rows"
)
INSPECT_OPTIONS = ("label", "na", *section("Input"), "threads")
AUDIT_OPTIONS = (
    *("duplicates_by", "id", "group", "missing_group", "label", "bins", "key", "na", "case", "decimal"),
    *("near_duplicates", "similarity", "time", "time_format"),
    *(name for name in (*section("Input"), "threads") if name != "with_"),
)
