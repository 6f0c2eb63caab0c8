"""Compressed input: concatenated streams, padding, corruption, and the names of compressed parts."""

import bz2
import gzip
import lzma
import zipfile
from compression import zstd
from pathlib import Path

import pytest
from helpers import file_names, refused, sizes, write

import dataset_split as ds

COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
FIRST_ROWS = b"id,label\n" + b"".join(b"%d,a\n" % index for index in range(12))
LAST_ROWS = b"".join(b"%d,b\n" % index for index in range(12, 20))


def write_zip(name, member_name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr(member_name, FIRST_ROWS)
    return name


def patch_zip_directory(name, field_offset, value):
    """Set one byte of the first entry in the central directory of the zip archive `name`."""
    content = bytearray(Path(name).read_bytes())
    content[content.index(b"PK\x01\x02") + field_offset] = value
    return write(bytes(content), name)


@pytest.mark.parametrize("extension", ["gz", "bz2", "xz"])
@pytest.mark.parametrize("padding_size", [4, 200_000])
def test_reader_skips_padding_after_each_stream(extension, padding_size):
    compress = COMPRESSORS[extension]
    padding = bytes(padding_size)
    path = write(compress(FIRST_ROWS) + padding + compress(LAST_ROWS) + padding, f"data.csv.{extension}")
    assert sizes(ds.split(path)) == [15, 5]


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_reader_continues_after_empty_streams(extension):
    streams = map(COMPRESSORS[extension], [b"", FIRST_ROWS, b"", LAST_ROWS, b""])
    path = write(b"".join(streams), f"data.csv.{extension}")
    assert sizes(ds.split(path, out="out")) == [15, 5]
    assert "the input" in ds.verify("out", path)


@pytest.mark.parametrize("extension", COMPRESSORS)
@pytest.mark.parametrize("corruption", ["magic", "zeroed magic", "body", "truncated", "one byte", "plain text"])
def test_reader_rejects_corrupt_second_stream(extension, corruption):
    compress = COMPRESSORS[extension]
    stream = compress(LAST_ROWS)
    corrupt_streams = {
        "magic": b"??" + stream[2:],
        "zeroed magic": bytes(4) + stream[4:],
        "body": stream[:8] + b"\xff" * 20 + stream[28:],
        "truncated": stream[:-5],
        "one byte": stream[:1],
        "plain text": LAST_ROWS,
    }
    path = write(compress(FIRST_ROWS) + corrupt_streams[corruption], f"data.csv.{extension}")
    refused(f"data.csv.{extension} is truncated, corrupt", path)


def test_reader_accepts_zstd_long_window():
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    path = write(compressor.compress(FIRST_ROWS) + compressor.flush(), "data.csv.zst")
    with pytest.raises(zstd.ZstdError, match="too much memory"):
        zstd.decompress(Path(path).read_bytes())
    assert sizes(ds.split(path)) == [9, 3]


def test_reader_rejects_encrypted_zip():
    path = patch_zip_directory(write_zip("data.zip", "rows.csv"), field_offset=8, value=1)
    refused("data.zip is encrypted. Extract 'rows.csv'", path)


def test_reader_rejects_unsupported_zip_method():
    path = patch_zip_directory(write_zip("data.zip", "rows.csv"), field_offset=10, value=9)
    refused("data.zip uses .*compression method 9", path)


@pytest.mark.parametrize("name", ["v3.1.zip", "export.final.zip", "data.csv.zip"])
def test_zip_parts_get_format_extension(name):
    ds.split(write_zip(name, "rows.csv"), out="out")
    assert {"train.csv.zip", "test.csv.zip"} <= set(file_names())
    with zipfile.ZipFile("out/train.csv.zip") as archive:
        assert archive.namelist() == ["train.csv"]


@pytest.mark.parametrize(("name", "expected"), [("v3.1.gz", "train.csv.gz"), ("rows.dat.gz", "train.dat.gz")])
def test_parts_keep_extension_but_not_version_number(name, expected):
    ds.split(write(gzip.compress(FIRST_ROWS), name), format="csv", out="out")
    assert expected in file_names()
