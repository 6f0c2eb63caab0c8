"""--near-duplicates on embedded images, on paths of images, and on uncommon pixel formats."""

import io
import wave
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import picture, refused, table, write
from PIL import Image

import dataset_split as ds
from dataset_split.keys import reader

IMAGE_COUNT = 6
SIZES = [(192, 144), (120, 90)]


def encode_image(image, image_format="PNG"):
    stream = io.BytesIO()
    image.save(stream, image_format)
    return stream.getvalue()


def encode_wav():
    stream = io.BytesIO()
    with wave.open(stream, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(100))
    return stream.getvalue()


def encode_resized_images():
    """Return IMAGE_COUNT images, followed by a smaller copy of each."""
    return [encode_image(picture(seed, size), "JPEG") for size in SIZES for seed in range(IMAGE_COUNT)]


def write_images(contents, name="data.parquet", as_struct=True):
    if as_struct:
        contents = [content and {"bytes": content, "path": f"{index}.jpg"} for index, content in enumerate(contents)]
    pq.write_table(pa.table({"image": contents}), name, row_group_size=5)
    return name


def get_clusters(data, column, **options):
    """Return the row indices of each cluster of near-duplicates."""
    result = ds.split(data, "loo", near_duplicates=column, **options)
    return sorted(sorted(held_out.tolist()) for _, held_out in result.split())


@pytest.mark.parametrize(("as_struct", "column"), [(True, "image"), (True, "image.bytes"), (False, "image")])
def test_embedded_images_join_resized_copies(as_struct, column):
    data = write_images([*encode_resized_images(), None], as_struct=as_struct)
    expected = [[index, index + IMAGE_COUNT] for index in range(IMAGE_COUNT)]
    assert get_clusters(data, column) == [*expected, [2 * IMAGE_COUNT]]


def test_verify_detects_separated_embedded_images():
    data = write_images(encode_resized_images())
    ds.split(data, near_duplicates="image", out="valid")
    ds.split(data, near_duplicates="image", similarity=1, out="out")
    manifest_path = Path("out/manifest.json")
    manifest_path.write_text(manifest_path.read_text().replace('"similarity": 1.0', '"similarity": 0.985'))

    assert "near-duplicates" in ds.verify("valid")
    with pytest.raises(ds.DataError, match="near-duplicate of"):
        ds.verify("out")


def test_audit_reports_embedded_images_by_row():
    contents = encode_resized_images()
    write_images(contents[:IMAGE_COUNT], "a.parquet")
    write_images(contents[-2:], "b.parquet")

    (finding,) = ds.audit("a.parquet", "b.parquet", near_duplicates="image").findings

    assert finding.leak
    assert finding.examples[0] == "data row 1 is like data row 5 of a.parquet"


def test_embedded_images_reject_invalid_value():
    data = write_images([*encode_resized_images(), b"text"])
    refused(r"'image' in data row 13 \(index 12\).*cannot be read as an image", data, near_duplicates="image")


def convert_pixels(image, pixel_format):
    """Return `image` in `pixel_format`, and a file extension that can store it."""
    luminance = np.asarray(image.convert("L"))
    match pixel_format:
        case "big-endian":
            return Image.frombytes(
                "I;16B", image.size, (luminance * np.uint16(200) + 300).astype(">u2").tobytes()
            ), "tif"
        case "narrow-range":
            return Image.fromarray(luminance + np.uint16(60_000)), "tif"
        case "float":
            pixels = luminance / np.float32(255)
            pixels[0, 0] = np.nan
            return Image.fromarray(pixels), "tif"
        case "CMYK":
            return image.convert("CMYK"), "jpg"
        case "palette":
            drawing = Image.frombytes("P", image.size, (luminance > 128).tobytes())
            drawing.putpalette([0] * 6)
            drawing.info["transparency"] = 0
            return drawing, "png"
    drawing = Image.new(pixel_format.removeprefix("white-"), image.size, "white" if "white" in pixel_format else 0)
    drawing.putalpha(image.convert("L"))
    return drawing, "png"


@pytest.mark.parametrize(
    "pixel_format", ["big-endian", "narrow-range", "float", "CMYK", "palette", "RGBA", "LA", "white-RGBA"]
)
def test_image_files_join_resized_copies(pixel_format):
    Path("photos").mkdir()
    for seed in range(3):
        for size in SIZES:
            image, extension = convert_pixels(picture(seed, size), pixel_format)
            image.save(f"photos/{seed}-{size[0]}.{extension}")

    assert get_clusters("photos", "file") == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.parametrize(("extension", "media_type"), [("wav", "audio"), ("mp3", "audio"), ("mp4", "video")])
def test_media_files_report_unsupported_type(extension, media_type):
    paths = [write(f"content {index}", f"clips/{index}.{extension}") for index in range(4)]

    refused(f"{media_type} is unsupported", "clips", near_duplicates="file")
    refused(f"{media_type} is unsupported", table(clip=paths), near_duplicates="clip")


def test_embedded_audio_reports_unsupported_type():
    refused("audio is unsupported", write_images([encode_wav()] * 4, as_struct=False), near_duplicates="image")


@pytest.mark.parametrize("pattern", ["{}.JPG", "train/golden retriever/{}.png", r"C:\scans\{}.tif", "my photo {}.jpg"])
def test_path_column_requires_files_option(pattern):
    for index in range(4):
        write("content", f"my photo {index}.jpg")
    data = table(file=[pattern.format(index) for index in range(4)])

    refused("Pass --files 'file'", data, near_duplicates="file")
    with pytest.raises(ds.DataError, match="Pass --files 'file'"):
        ds.audit(data, data, near_duplicates="file")


@pytest.mark.parametrize(
    "pattern", ["https://example.org/{}.jpg", "see the attached scans/{}.png", "{}.jpg is blurred"]
)
def test_urls_and_prose_are_compared_as_text(pattern):
    data = table(text=[pattern.format(word * 4) for word in ("alpha", "bravo", "delta", "ALPHA")])
    assert get_clusters(data, "text") == [[0, 3], [1], [2]]


def test_verify_accepts_split_that_compared_paths(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(reader, "reject_media_paths", lambda *_: None)
        ds.split(table(file=[f"{index}.jpg" for index in range(8)]), near_duplicates="file", out="out")

    assert "near-duplicates" in ds.verify("out")


def test_inspect_omits_near_duplicates_for_paths():
    rng = np.random.default_rng(0)
    directories = [" ".join(map(str, numbers)) for numbers in rng.integers(10**6, size=(50, 8))]
    data = table(file=[f"scans/{directory}/{side}.jpg" for directory in directories for side in "ab"])

    assert "near_duplicates" not in ds.inspect(data)["options"]
