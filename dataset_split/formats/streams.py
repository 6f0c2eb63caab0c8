"""Bytes in and out: hashing, compression and transcoding, each by one library call."""

import bz2
import codecs
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any
lazy import zipfile
lazy from compression import zstd

import pyarrow as pa
import xxhash
lazy from isal import igzip, isal_zlib
lazy from isal.igzip import IGzipFile

from dataset_split.formats.names import Name
from dataset_split.options.parsers import SHIFTING_ENCODINGS
from dataset_split.runtime.storage import IN_ORDER, TOP, Fetch, File
from dataset_split.util import DataError, digests

_PIECE = 1 << 20
_COMPRESSED_READ_BYTES = 1 << 16
_ZIP_ENCRYPTED_FLAG = 0x1


class Hashed(io.RawIOBase):
    """Hashes and counts what passes to or from a stream, which it leaves open."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._hash, self.size = stream, xxhash.xxh3_128(), 0

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        data: bytes = self._stream.read(size)
        self._hash.update(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def read_again(self, count: int, size: int) -> bytes:
        """The last `count` bytes of a seekable stream once more, and `size` new ones."""
        self._stream.seek(-count, io.SEEK_CUR)
        data: bytes = self._stream.read(count + size)
        self._hash.update(memoryview(data)[count:])
        return data

    def write(self, data: Any) -> int:
        self._hash.update(data)
        if self._stream is not None:
            self._stream.write(data)
        self.size += len(data)
        return len(data)

    def detach(self) -> None:
        """Discard whatever an abandoned writer still sends when it is collected."""
        self._stream = None

    def tell(self) -> int:
        return self.size

    @property
    def hash(self) -> str:
        """The hash of all bytes so far, as a manifest spells it."""
        return digests.spelled(self._hash)


class Feed:
    """A stream that is read in blocks of `size` bytes, and that takes back the end of a block.

    `rereads` is for a Hashed local file. Reading that end again spares a copy of the whole next block.
    """

    def __init__(self, stream: Any, size: int, rereads: bool = False) -> None:
        self._stream, self._size, self._rereads = stream, size, rereads
        self._rest, self._count = b"", 0

    def put_back(self, data: bytes, start: int) -> None:
        """Let the next read start at this place in what the last one gave."""
        self._rest, self._count = b"" if self._rereads else data[start:], len(data) - start

    def read(self, least: int = 0) -> bytes:
        """What was put back, and the next block, of at least `least` bytes."""
        rest, count, size = self._rest, self._count, max(self._size, least)
        self._rest, self._count = b"", 0
        data: bytes = self._stream.read_again(count, size) if self._rereads else rest + self._stream.read(size)
        return data


def hash_of(file: File) -> str:
    """The hash of a file's bytes, as a manifest spells it."""
    with file.open() as stream:
        hashed = Hashed(stream)
        while hashed.read(_PIECE):
            pass
    return hashed.hash


_WIDE_BOMS = frozendict({"\ufeff".encode(name): name for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")})


def encodings(file: File, named: str | None) -> tuple[str | None, str | None]:
    """The encoding to transcode the file from, or else the one in which its bytes are carried, if not UTF-8.

    Bytes are carried as they are wherever ASCII is itself, since encoding text again does not always
    give the same bytes: cp932 has two spellings for some common names.
    """
    start, named = first_bytes(file, 4), named or "utf-8"
    if marked := next((codec for bom, codec in _WIDE_BOMS.items() if start.startswith(bom)), None):
        return marked, None
    if named in ("utf-16", "utf-32"):
        return f"{named}-le", None
    if named.startswith(SHIFTING_ENCODINGS) or b'\n",'.decode(named, "replace") != '\n",':
        return named, None
    return None, None if named.startswith("utf-8") else named


class _MultiStreamReader(io.RawIOBase):
    """Decompresses concatenated bzip2 or xz streams, with optional NUL padding after each stream.

    `BZ2File` and `LZMAFile` report end of file at padding or at a corrupt later stream, which would drop rows.
    """

    def __init__(
        self, compressed: IO[bytes], create_decompressor: Callable[[], bz2.BZ2Decompressor | lzma.LZMADecompressor]
    ) -> None:
        self._compressed = compressed
        self._create_decompressor = create_decompressor
        self._decompressor = create_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            compressed_bytes = b""
            if self._decompressor.eof:
                compressed_bytes = self._read_next_stream_prefix()
                if not compressed_bytes:
                    return 0
                self._decompressor = self._create_decompressor()
            elif self._decompressor.needs_input:
                compressed_bytes = self._compressed.read(_COMPRESSED_READ_BYTES)
                if not compressed_bytes:
                    raise EOFError("the file ends before the end-of-stream marker")
            if data := self._decompressor.decompress(compressed_bytes, len(buffer)):
                buffer[: len(data)] = data
                return len(data)

    def _read_next_stream_prefix(self) -> bytes:
        """Skip the padding after the current stream, and return the bytes that follow it; empty at end of file."""
        prefix = self._decompressor.unused_data.lstrip(b"\0")
        while not prefix and (compressed_bytes := self._compressed.read(_COMPRESSED_READ_BYTES)):
            prefix = compressed_bytes.lstrip(b"\0")
        return prefix


@contextmanager
def reading(file: File, wide: str | None = None, raw: Any = None, fetch: Fetch = IN_ORDER) -> Iterator[Any]:
    """The file's text as bytes in which an ASCII byte is itself. `wide` names a codec in which it is not.

    `raw` is the file, if it is open already.
    """
    compression = Name.of(file.name).compression
    failures: tuple[type[Exception], ...] = (OSError, EOFError, lzma.LZMAError)
    with ExitStack() as stack:
        stream = raw = stack.enter_context(file.open(fetch)) if raw is None else raw
        try:
            if compression == "zip":
                failures += (zipfile.BadZipFile, zlib.error, zstd.ZstdError)
                archive = zipfile.ZipFile(stack.enter_context(file.open(fetch)))
                stream = stack.enter_context(_open_zip_member(archive, file))
            elif compression == "gzip":
                failures += (isal_zlib.error,)  # type: ignore[operator]
                stream = stack.enter_context(igzip.IGzipFile(fileobj=raw, mode="rb"))  # type: ignore[no-untyped-call]
            elif compression == "xz":
                stream = stack.enter_context(io.BufferedReader(_MultiStreamReader(raw, lzma.LZMADecompressor)))
            elif compression == "bz2":
                stream = stack.enter_context(io.BufferedReader(_MultiStreamReader(raw, bz2.BZ2Decompressor)))
            elif compression == "zstd":
                failures += (zstd.ZstdError,)
                window_log_max = zstd.DecompressionParameter.window_log_max  # The default rejects `zstd --long=28`.
                stream = stack.enter_context(zstd.ZstdFile(raw, options={window_log_max: window_log_max.bounds()[1]}))
            yield pa.transcoding_input_stream(pa.input_stream(stream, None), wide, "utf-8") if wide else stream
        except UnicodeError as error:
            raise DataError(f"{file.name} is not valid {wide} text ({error}). Check --encoding.") from error
        except failures as error:
            if not compression or getattr(error, "errno", None):
                raise
            raise _create_decompression_error(file, error) from error
        while compression == "zip" and isinstance(raw, Hashed) and raw.read(_PIECE):  # the archive had its own stream
            pass


def _create_decompression_error(file: File, cause: Exception) -> DataError:
    """Return the error for a `file` whose decompressor raised `cause`."""
    return DataError(
        f"{file.name} is truncated, corrupt, or not a {Name.of(file.name).compression} file ({cause}). "
        "Download or compress it again."
    )


def _open_zip_member(archive: zipfile.ZipFile, file: File) -> IO[bytes]:
    """Open the only member of `archive`. Raise DataError if it is encrypted or its compression is unsupported."""
    member = archive.getinfo(inner_name(file))
    if member.flag_bits & _ZIP_ENCRYPTED_FLAG:
        raise DataError(f"{file.name} is encrypted. Extract {member.filename!r} with its password, and pass that file.")
    try:
        return archive.open(member)
    except NotImplementedError as error:
        raise DataError(
            f"{file.name} uses an unsupported zip feature (compression method {member.compress_type}: {error}). "
            f"Extract {member.filename!r}, and pass that file."
        ) from error


def first_bytes(file: File, size: int, wide: str | None = None) -> bytes:
    """The first `size` bytes that reading() gives."""
    with reading(file, wide, fetch=TOP) as stream:
        return bytes(stream.read(size))


def top_of(file: File, size: int, encoding: str | None) -> bytes:
    """The same for a file of which only the stated encoding is known."""
    return first_bytes(file, size, encodings(file, encoding)[0])


def inner_name(file: File) -> str:
    """The name of the one file in a zip archive; of any other file, its own."""
    if Name.of(file.name).compression != "zip":
        return file.name
    with file.open() as stream:
        try:
            names = [name for name in zipfile.ZipFile(stream).namelist() if not re.search(r"(^|/)(\.|__MAC|$)", name)]
        except zipfile.BadZipFile as error:
            raise _create_decompression_error(file, error) from error
    if len(names) != 1:
        raise DataError(f"{file.name} holds {len(names):,} files, and dsplit reads a zip of one. Unpack it first.")
    return names[0]


def skip(stream: Any, count: int, seekable: bool) -> None:
    """Move to byte `count` of a seekable stream, or read past `count` bytes of any other."""
    if seekable:
        stream.seek(count)
    while not seekable and count and (data := stream.read(min(count, _PIECE))):
        count -= len(data)


class Packer:
    """Writes text, re-encoded and compressed, as the same bytes however it is handed in."""

    def __init__(self, stream: IO[bytes], name: str, compression: str | None, wide: str | None) -> None:
        self._encoder = codecs.getincrementalencoder(wide)("backslashreplace") if wide else None
        self._waiting = bytearray()
        self._stream = stream
        self._closing = ExitStack()
        self._compressor = _compressor(stream, name, compression, self._closing) if compression else None

    def write(self, text: bytes | memoryview) -> None:
        """Add text, given as the bytes in which it is carried."""
        data = self._encoder.encode(codecs.decode(text)) if self._encoder else text
        if self._compressor is None:
            self._stream.write(data)
            return
        # A compressor's output can depend on how its input is cut up.
        self._waiting += data
        ready = len(self._waiting) // _PIECE * _PIECE
        for start in range(0, ready, _PIECE):
            self._compressor.write(self._waiting[start : start + _PIECE])
        del self._waiting[:ready]

    def close(self) -> None:
        """Write what is still waiting, and end the compressed stream."""
        if self._compressor is not None:
            self._compressor.write(self._waiting)
            self._compressor.close()
            self._closing.close()


def _compressor(stream: IO[bytes], name: str, compression: str, closing: ExitStack) -> Any:
    if compression == "zip":
        archive = closing.enter_context(zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=2))
        return archive.open("".join(Name.of(name)[:2]), "w", force_zip64=True)  # its date is always the same
    if compression == "xz":
        return lzma.LZMAFile(stream, "wb", preset=1)
    if compression == "gzip":
        return IGzipFile("", "wb", 2, stream, mtime=0)  # type: ignore[no-untyped-call]
    return bz2.BZ2File(stream, "wb") if compression == "bz2" else pa.CompressedOutputStream(stream, compression)
