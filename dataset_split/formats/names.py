"""The formats' names, extensions and traits. It imports nothing heavy, so the CLI's help can use it."""

import os
from typing import NamedTuple

from dataset_split.options.declarations import ReadOptions
from dataset_split.util import UsageError, quoted

_TABLE = ("header", "odd_rows", "skip_rows", "skip_footer", "empty_rows")
_DELIMITED = (*_TABLE, "sep", "quotes", "escape", "encoding")
_LINES = ("skip_rows", "skip_footer", "empty_rows", "encoding")
_FASTA = (".fasta", ".fa", ".faa", ".fna")


class Format(NamedTuple):
    """What the rest of dsplit needs to know of a format."""

    source: str  # the class that reads it, imported when it is needed
    suffixes: tuple[str, ...]  # the first is the one to write
    options: tuple[str, ...] = ()
    is_target: bool = False  # whether --to can write it
    separator: str | None = None  # that --to writes
    typed: bool = False  # whether its columns have types of their own
    any_keys: bool = False  # whether each row names its own columns, and spells its cells as JSON
    written_as: str | None = None  # the format of its parts, if another
    only_text: bool = False  # whether its cells are text, even where they look like numbers
    has_boxes: bool = False  # whether its column BOXES lists a class for each box
    takes_repeats: bool = True  # whether a part can hold a row twice
    is_rare: bool = False  # in a folder, such files give way to those of the other formats


CATALOG = frozendict(
    {
        "csv": Format("text.delimited.DelimitedSource", (".csv",), _DELIMITED, is_target=True, separator=","),
        "tsv": Format("text.delimited.TabbedSource", (".tsv", ".tab"), _DELIMITED, is_target=True, separator="\t"),
        "parquet": Format(
            "typed.parquet.ParquetSource", (".parquet", ".pq", ".parq", ".geoparquet"), (), True, typed=True
        ),
        "jsonl": Format("text.jsonl.JsonSource", (".jsonl", ".ndjson", ".json"), _LINES, is_target=True, any_keys=True),
        "json": Format("text.json_array.JsonArraySource", (".json",), ("encoding",), any_keys=True),
        "coco": Format("typed.coco.CocoSource", (".json",), typed=True, has_boxes=True, takes_repeats=False),
        "blocks": Format(
            "text.passages.BlockSource", (".conll", ".conllu"), ("encoding",), only_text=True, is_rare=True
        ),
        "fasta": Format("text.passages.FastaSource", _FASTA, ("encoding",), only_text=True, is_rare=True),
        "arff": Format("text.arff.ArffSource", (".arff",), ("encoding",), is_rare=True),
        "npy": Format("typed.arrays.NpySource", (".npy",), typed=True, is_rare=True),
        "files": Format("files.source.ListingSource", (), typed=True, has_boxes=True, takes_repeats=False),
        "lines": Format("text.lines.TextSource", (".txt",), _LINES, only_text=True),
        "arrow": Format("typed.ipc.ArrowSource", (".arrow", ".feather", ".ipc", ".arrows"), typed=True),
        "xlsx": Format("text.xlsx.SheetSource", (".xlsx", ".xlsm"), (*_TABLE, "sheet"), written_as="csv"),
    }
)
PIPE_FORMAT, FRAME_FORMAT = "csv", "parquet"  # of standard input, and of DataFrames
FOLDER_FORMAT, LIST_FORMAT = "files", "lines"  # of a folder with a row for each file, and of a list of its paths
BOXES, CONTENT = "classes", "file"  # columns of such a folder: the class of each box, and the hash of the file
FRAME_NAME = "DataFrame"  # stands for the path of any input in memory
CHOICES = frozendict(
    {"format": tuple(CATALOG), "to": tuple(name for name, entry in CATALOG.items() if entry.is_target)}
)
MEDIA = (  # the extensions of images, sound, film and documents
    "jpe?g|png|gif|bmp|tiff?|webp|avif|heic|jp2|ppm|pgm|dcm|nii|svs|"
    "wav|flac|mp3|ogg|opus|m4a|aiff?|mp4|avi|mov|mkv|webm|pdf|docx?"
)
MEDIA_NAME = rf"(?i)\.({MEDIA})(\.gz)?$"
COMPRESSIONS = frozendict({".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz", ".zip": "zip"})
# A .txt file may as well be a table, whose header would be split as a row.
_BY_SUFFIX = frozendict(
    {suffix: name for name, entry in CATALOG.items() for suffix in entry.suffixes if suffix != ".txt"}
    | {".json": "jsonl"}  # until its content says more
)


class Name(NamedTuple):
    """A file name, taken apart."""

    stem: str
    suffix: str
    packing: str  # the compression's suffix, if any

    @classmethod
    def of(cls, path: str) -> Name:
        """Take the last name of a path apart."""
        stem, packing = os.path.splitext(os.path.basename(path.rstrip("/")))
        if packing.lower() in COMPRESSIONS:
            return cls(*os.path.splitext(stem), packing)
        return cls(stem, packing, "")

    @property
    def format(self) -> str | None:
        """The format that the extension stands for, if any."""
        return _BY_SUFFIX.get(self.suffix.lower())

    @property
    def is_rare(self) -> bool:
        """Whether such a file in a folder of tables is more likely a by-product or an archive than a shard."""
        return self.packing.lower() in (".xz", ".zip") or bool(self.format and CATALOG[self.format].is_rare)

    @property
    def compression(self) -> str | None:
        """The compression that the name stands for, if any."""
        return COMPRESSIONS.get(self.packing.lower())


def check_names(options: ReadOptions) -> None:
    """Raise UsageError unless --format and --to name formats that can be read and written."""
    for option, choices in CHOICES.items():
        if (name := getattr(options, option)) not in (None, *choices):
            raise UsageError(f"--{option} {quoted(name)}: choose from {', '.join(choices)}.")
