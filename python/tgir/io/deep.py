"""Pictures with more than 8 bits a sample.

Pillow keeps only the top byte of deep colour, which leaves a 12-bit scan nearly black, and it
misreads deep TIFFs that are planar or have white at zero. Other libraries decode those.
"""

import math
from typing import BinaryIO

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageFile

from tgir.arrays import Array, Pixels
from tgir.errors import ImageError

WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = 0, 1, 2


def read_deep(opened: ImageFile.ImageFile, file: BinaryIO) -> Image.Image | None:
    """The current frame in 8 bits, as stored (not turned), or None if Pillow reads it well."""
    if opened.format == "PNG" and ";16" in str(opened.tile[0].args) and opened.mode != "I;16":
        file.seek(0)
        samples = imagecodecs.png_decode(file.read())
        return _as_image(samples, colours=3 if samples.shape[2] >= 3 else 1, has_alpha=True)
    if opened.format != "TIFF":
        return None
    tags = opened.getexif()
    kind = tags.get(ExifTags.Base.PhotometricInterpretation)
    if np.max(tags.get(ExifTags.Base.BitsPerSample, 1)) <= 8:
        return None
    if kind not in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB):
        return None
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages[opened.tell()].aspage()
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # (plane, y, x, sample)
        has_alpha = any(page.extrasamples[:1])  # 0 marks other data, such as infrared
    samples = np.moveaxis(planes, 0, 2).reshape(*planes.shape[1:3], -1)
    return _as_image(samples, 3 if kind == RGB else 1, has_alpha, inverted=kind == WHITE_IS_ZERO)


def to_8_bits(samples: Array) -> Pixels:
    """Scale by the depth in use: scanners often put 12 or 14 bits in a 16-bit sample."""
    low, high = min(float(samples.min()), 0.0), float(samples.max())
    if not math.isfinite(high - low):
        raise ImageError("The image has NaN or infinite pixels. Replace them with numbers.")
    whites = (1, 255, 1023, 4095, 16383, 65535)
    # Resampled float pictures overshoot white a little.
    reach = (high - low) / (1.5 if samples.dtype.kind == "f" else 1)
    white = next((white for white in whites if reach <= white), high - low)
    scaled = samples.astype(np.float32)
    scaled -= low
    scaled *= 255 / white
    return np.rint(scaled, out=scaled).clip(max=255, out=scaled).astype(np.uint8)


def _as_image(samples: Array, colours: int, has_alpha: bool, inverted: bool = False) -> Image.Image:
    pixels = to_8_bits(samples[..., :colours])
    if inverted:
        pixels = 255 - pixels
    if has_alpha and samples.shape[2] > colours:
        pixels = np.dstack([pixels, to_8_bits(samples[..., colours])])
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
