"""Copies of a picture, as an archive may hold them."""

import io
from collections.abc import Callable

from PIL import Image, ImageEnhance, ImageOps

ALTERATIONS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "grey": ImageOps.grayscale,
    "sepia": lambda image: ImageOps.colorize(image.convert("L"), "#38200e", "#f6e6c8"),
    "faded": lambda image: ImageEnhance.Brightness(
        ImageEnhance.Contrast(image).enhance(0.4)
    ).enhance(1.25),
    "mirrored": ImageOps.mirror,
    "sideways": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "negative": lambda image: ImageOps.invert(image.convert("L")),
}


def resaved(image: Image.Image) -> bytes:
    """A fifth smaller and as a JPEG, so that no pixel is the original's."""
    file, size = io.BytesIO(), (max(1, image.width * 4 // 5), max(1, image.height * 4 // 5))
    image.resize(size).save(file, "JPEG", quality=85)
    return file.getvalue()
