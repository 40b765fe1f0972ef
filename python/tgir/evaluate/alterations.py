"""Simulates the copies of a picture that an archive may hold or be asked about."""

import io
import random
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageOps
from PIL.ImageEnhance import Brightness, Contrast

ALTERATIONS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "grey": ImageOps.grayscale,
    "sepia": lambda image: ImageOps.colorize(image.convert("L"), "#38200e", "#f6e6c8"),
    "faded": lambda image: Brightness(Contrast(image).enhance(0.4)).enhance(1.25),
    "mirrored": ImageOps.mirror,
    "sideways": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "negative": lambda image: ImageOps.invert(image.convert("L")),
}


def on_a_wall(image: Image.Image, rng: random.Random) -> Image.Image:
    """Simulate a visitor's snapshot of a framed print: askew, unevenly lit, with wall around it.

    The result has the size of `image`.
    """
    framed = ImageOps.expand(image.convert("RGB"), max(image.size) // 25, "#3a2a1c")
    wall = ImageOps.expand(framed, margin := max(image.size) // 3, "#d8d2c4")
    (width, height), outward = wall.size, [(-1, -1), (-1, 1), (1, 1), (1, -1)]
    corners = [
        (side + sign * (side - rng.uniform(0.2, 0.9) * 2 * margin)) / 2
        for signs in outward
        for sign, side in zip(signs, (width, height), strict=True)
    ]
    skewed = wall.transform(image.size, Image.Transform.QUAD, corners, Image.Resampling.BICUBIC)
    light = Image.linear_gradient("L").rotate(rng.choice([0, 90, 180, 270])).resize(image.size)
    # A table gives the same pixels in every version of Pillow, which `Brightness` does not.
    shaded = skewed.point(lambda tone: int(np.float32(0.65) * tone))
    return Image.composite(skewed, shaded, light)


def resaved(image: Image.Image) -> bytes:
    """Return a JPEG file of the picture, a fifth smaller, so that no pixel is the original's."""
    file, size = io.BytesIO(), (max(1, image.width * 4 // 5), max(1, image.height * 4 // 5))
    image.resize(size).save(file, "JPEG", quality=85)
    return file.getvalue()
