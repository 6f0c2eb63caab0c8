"""An image as a vector whose cosine survives resizing and re-encoding: a perceptual hash that keeps its magnitudes."""

from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
lazy from PIL import Image, ImageOps

from dataset_split.util.integers import Floats

_SIDE, _WAVES = 48, 12
_COSINES = np.cos(np.pi * np.outer(np.arange(_WAVES), np.arange(_SIDE) + 0.5) / _SIDE)
# The slow waves of any picture are the strongest. Weighing each by its frequency gives the detail an equal say.
_WEIGHTS = np.hypot(*np.mgrid[:_WAVES, :_WAVES]) / _SIDE**2
# Compression adds noise of a fixed strength, which would drown a faint image. A constant in each vector outweighs it.
_FLOOR = 10
_BLANK = 2  # an image with weaker waves shows nothing, and is like no other
HASH_LENGTH = _WAVES**2
# A transparent image is composited on black only if that gives this many times the contrast of white.
BLACK_BACKGROUND_CONTRAST_RATIO = 8


def compute_perceptual_hash(stream: IO[bytes]) -> NDArray[Any]:
    """Return the HASH_LENGTH values of the image in `stream`; all zero if it is blank. Propagates Pillow's errors."""
    with Image.open(stream) as image:
        image.draft("L", (2 * _SIDE, 2 * _SIDE))  # a JPEG is then decoded at a fraction of its size
        thumbnail = _make_thumbnail(ImageOps.exif_transpose(image))
    coefficients: Floats = (_COSINES @ thumbnail @ _COSINES.T * _WEIGHTS).ravel()
    if np.linalg.norm(coefficients) < _BLANK:
        return np.zeros(HASH_LENGTH, np.float32)
    coefficients[0] = _FLOOR
    return coefficients.astype(np.float32)


def _make_thumbnail(image: Image.Image) -> Floats:
    """Return the luminance of `image`, from 0 to 255, at _SIDE by _SIDE pixels."""
    if image.mode.startswith(("I", "F")):
        return _normalize_high_bit_depth(image)
    if image.has_transparency_data:
        return _composite_transparency(image.convert("RGBA"))
    if image.mode == "RGB":
        return _resize(image.convert("F"))
    return _resize(image.convert("L"))


def _resize(channel: Image.Image) -> Floats:
    return np.asarray(channel.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), np.float64)


def _normalize_high_bit_depth(image: Image.Image) -> Floats:
    """Return the thumbnail of a 16-bit, 32-bit or float `image`, whose value range is arbitrary, scaled to 0 to 255."""
    pixels = np.array(image, np.float32)  # Pillow's own conversion clips big-endian values.
    is_finite = np.isfinite(pixels)
    if not is_finite.any():
        return np.zeros((_SIDE, _SIDE))
    pixels[~is_finite] = pixels.min(where=is_finite, initial=np.inf)
    thumbnail = _resize(Image.fromarray(pixels))
    thumbnail -= thumbnail.min()
    if thumbnail.any():
        thumbnail *= 255 / thumbnail.max()
    return thumbnail


def _composite_transparency(image: Image.Image) -> Floats:
    """Return the thumbnail of the RGBA `image` on white, or on black if its content is almost white."""
    alpha = image.getchannel("A")
    canvas = Image.new("L", image.size)
    canvas.paste(image.convert("L"), mask=alpha)
    on_black = _resize(canvas)
    on_white = on_black + (255 - _resize(alpha))
    if on_black.std() > BLACK_BACKGROUND_CONTRAST_RATIO * on_white.std():
        return on_black
    return on_white
