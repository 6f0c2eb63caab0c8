"""The stored format. These types write it, validate it on reading, and generate its JSON Schema."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from dataset_split.util import DataError
from dataset_split.util.sequences import BATCH_SIZE, Batch, Batched

MANIFEST = "manifest.json"
INDICES = "indices.npy"
IDS = "ids.npy"
LISTING = ".dsplit-files"
FORMAT_VERSION = 1
DUPLICATE_DEFINITION = 2
MAX_INLINE = 1_000_000
MAP_SIDE = 999
MANY_SPLITS = 20_000  # past which they are kept as text, and reading all of them takes seconds

Count = Annotated[int, Meta(ge=0, le=2**62)]
DecimalMark = Literal["point", "comma"]


class Share(Struct, gc=False):
    """A class's rows, and their share of all the rows here."""

    count: Count
    proportion: float


Shares = dict[str, Share]


class Input(Struct, omit_defaults=True):
    """An input file, by the path that the user typed."""

    path: str
    rows: Count
    bytes: Count
    hash: str
    companion: bool = False
    separator: str | None = None
    preamble: list[str] = []
    empty_lines: Count = 0
    odd_rows: Count = 0


class Table(Struct, omit_defaults=True):
    """How to read one table's output files."""

    name: str
    format: str
    separator: str | None = None
    header: bool = True
    width: Count | None = None
    quotes: bool = True
    encoding: str | None = None
    escape: str | None = None
    boxes: bool = False


class Shard(Struct):
    """A file of a sharded part."""

    file: str
    rows: Count
    hash: str


class Output(Struct, omit_defaults=True, kw_only=True, gc=False):
    """A file, a folder of shards, or a tree of files. Both file and hash are null where nothing was written."""

    file: str | None
    rows: Count
    hash: str | None
    shards: list[Shard] = []
    digest: str | None = None
    tree: bool = False

    def pieces(self) -> list[Shard]:
        """The files that hold this output: its shards, a tree's listing, or the one file."""
        return self.shards or (
            [Shard(self.file + f"/{LISTING}" * self.tree, self.rows, self.hash or "")] if self.file else []
        )


class Span(Struct):
    """The oldest and the newest time."""

    first: str | int | float
    last: str | int | float


class Part(Output, omit_defaults=True, kw_only=True, gc=False):
    """One part of a split. It has either indices, or the codes that select its rows in the sidecar."""

    classes: Shares
    asked: Count | None = None
    groups: Count | None = None
    group_classes: Shares = {}
    time: Span | None = None
    columns: dict[str, Shares] = {}
    labels: Shares = {}
    companions: list[Output] = []
    codes: tuple[tuple[Count, Count], ...] | None = None
    drawn: bool = False
    indices: list[Count] | None = None

    def outputs(self) -> list[Output]:
        """The part's own output, then that of each companion."""
        return [self, *self.companions]


class Split(Struct, omit_defaults=True, gc=False):
    """The top of the folder (main), or a fold."""

    name: str
    unused: Count
    parts: dict[str, Part]
    layer: Count | None = None
    value: str | None = None


class Notice(Struct):
    """A warning."""

    code: str
    message: str


class Bins(Struct):
    """The least value, then the greatest of each bin."""

    edges: list[float]


class GroupSizes(Struct):
    """How many groups have from least to most rows."""

    least: Count
    most: Count
    groups: Count


class Copies(Struct):
    """Rows that are copies of one another, the sets that they form, and the held-out rows with a copy in train."""

    rows: Count
    sets: Count
    separated: Count


class PinCounts(Struct):
    """Row counts for the held-out parts that are pinned without a size."""

    unused_relatives: Count
    separated_relatives: Count
    unpinned_rows: Count


class Map(Struct):
    """Some rows, and where they lie on a square map whose side is MAP_SIDE: x runs east and y south."""

    rows: list[Count]
    x: list[Count]
    y: list[Count]


class Manifest(Struct, omit_defaults=True, kw_only=True):
    """A dsplit manifest."""

    format_version: Annotated[int, Meta(ge=1, le=FORMAT_VERSION)]
    dsplit_version: str
    strategy: str
    parameters: dict[str, Any]
    inputs: list[Input]
    rows: Count
    tables: list[Table] = []
    indices_file: str | None
    indices_hash: str | None = None
    ids_file: str | None = None
    ids_hash: str | None = None
    applied: str | None = None
    read_as: str | None = None
    data: list[Output] = []
    classes: Shares
    columns: dict[str, Shares] = {}
    labels: Shares = {}
    bins: dict[str, Bins] = {}
    decimal_marks: dict[str, DecimalMark] = {}
    group_sizes: list[GroupSizes] = []
    group_classes: Shares = {}
    map: Map | None = None
    timeline: list[Count] = []
    copies: Copies | None = None
    pin_counts: PinCounts | None = None
    duplicate_definition: Count = 1  # the version of the rules by which `copies` was counted
    time_format: str | None = None
    splits: Sequence[Split]
    warnings: list[Notice]
    remarks: list[str] = field(default_factory=list)

    def parts(self) -> Iterator[tuple[Split, str, Part]]:
        """Every part, with its split and its name."""
        return ((split, name, part) for split in self.splits for name, part in split.parts.items())

    def outputs(self) -> list[Output]:
        """Every output that was written."""
        every = [*self.data, *(output for _, _, part in self.parts() for output in part.outputs())]
        return [output for output in every if output.file]

    def trees(self) -> list[str]:
        """The folders that are trees of files."""
        return [str(output.file) for output in self.outputs() if output.tree]

    def files(self) -> dict[str, str | None]:
        """Every file beside the manifest, with its hash. A tree's listing stands for its files."""
        listed: dict[str, str | None] = {
            piece.file: piece.hash for output in self.outputs() for piece in output.pieces()
        }
        sidecars = ((self.indices_file, self.indices_hash), (self.ids_file, self.ids_hash))
        return listed | {name: hash for name, hash in sidecars if name}


class _EncodedSplits(Batched[Split]):
    """Splits kept as their JSON, in a third of the memory."""

    def __init__(self, splits: Iterable[Split]) -> None:
        sized = [(len(some), msgspec.json.encode(some)) for some in batched(splits, BATCH_SIZE, strict=False)]
        self.texts, decode = [text for _, text in sized], msgspec.json.Decoder(list[Split]).decode
        super().__init__(Batch(size, partial(decode, text)) for size, text in sized)


def gathered(splits: Iterable[Split], count: int) -> Sequence[Split]:
    """These `count` splits, for a manifest. Of very many, make a list before changing any."""
    return _EncodedSplits(splits) if count > MANY_SPLITS else list(splits)


def encode(manifest: Manifest, with_indices: bool = True) -> Iterator[bytes]:
    """The text in pieces. It is indented, unless it is huge, with each index list on one line."""
    if isinstance(manifest.splits, _EncodedSplits):
        head, _, tail = msgspec.json.encode(replace(manifest, splits=[])).rpartition(b'"splits":[]')
        yield head + b'"splits":'
        yield from ((b"," if number else b"[") + text[1:-1] for number, text in enumerate(manifest.splits.texts))
        yield b"]" + tail + b"\n"
        return
    parts = [part for _, _, part in manifest.parts() if part.indices is not None]
    lists = [part.indices for part in parts]
    try:
        for part in parts:
            part.indices = [] if with_indices else None
        text = msgspec.json.encode(manifest)
    finally:
        for part, indices in zip(parts, lists, strict=True):
            part.indices = indices
    text = msgspec.json.format(text) if len(text) < 1 << 22 else text
    # Only a part has this key with a list for its value, and inside a string its quotes would be escaped.
    key = b'"indices": ' if text[1:2] == b"\n" else b'"indices":'
    first, *rest = text.split(key + b"[]", len(lists))
    yield first
    for indices, after in zip(lists, rest, strict=False):
        yield from (key, msgspec.json.encode(indices), after)
    yield b"\n"


class _Version(Struct):
    format_version: int


def decode(text: bytes, name: str) -> Manifest:
    """Read and validate a manifest. Raises DataError if it is damaged, or from a later format."""
    try:
        if (version := msgspec.json.decode(text, type=_Version).format_version) > FORMAT_VERSION:
            raise DataError(
                f"{name} has format version {version}, and this dsplit reads up to {FORMAT_VERSION}. Upgrade dsplit."
            )
        return msgspec.json.decode(text, type=Manifest)
    except msgspec.ValidationError as error:
        raise DataError(f"{name} is not a valid dsplit manifest: {error}.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise DataError(f"{name} is truncated or damaged: {error}.") from None
