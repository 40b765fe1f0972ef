"""From what an image server has sent to what the canvas shows."""

import math
from collections.abc import Callable

from PIL import Image

from tgir.pictures.boxes import WHOLE, Box, inside
from tgir.sources.iiif.image import IiifImage
from tgir.sources.iiif.image_api import Rendition, Size, part_of
from tgir.sources.remote.visit import RemoteError

_TURNS = {
    90: Image.Transpose.ROTATE_270,
    180: Image.Transpose.ROTATE_180,
    270: Image.Transpose.ROTATE_90,
}


def cut(
    image: IiifImage,
    sent: Rendition,
    focus: Box,
    decode: Callable[[bool], tuple[Image.Image, Size]],
) -> tuple[Image.Image, Size]:
    """The pixels of `focus`, and the full size of all that the canvas shows.

    `decode` gives the answer's pixels and size. It is told whether it may shrink them.
    """
    pixels, size = decode(sent.holds != WHOLE or (focus == WHOLE and image.region == "full"))
    full, (left, top, right, bottom) = sent.full_size or size, sent.holds
    if not _is_scaled(size, ((right - left) * full[0], (bottom - top) * full[1])):
        if sent.holds != WHOLE:
            raise RemoteError("the server has sent another part than was asked for")
        full = size
    x0, y0, x1, y1 = part_of(image, full, focus)
    across, down = pixels.width / (right - left), pixels.height / (bottom - top)
    x, y = max(0, int((x0 - left) * across + 1e-6)), max(0, int((y0 - top) * down + 1e-6))
    far = math.ceil((x1 - left) * across - 1e-6), math.ceil((y1 - top) * down - 1e-6)
    pixels = pixels.crop((x, y, max(x + 1, far[0]), max(y + 1, far[1])))
    x0, y0, x1, y1 = inside(part_of(image, full), (0, 0, *full))
    width, height = max(1, round(x1 - x0)), max(1, round(y1 - y0))
    if image.rotation:
        pixels = pixels.transpose(_TURNS[image.rotation])
    return pixels, (height, width) if image.rotation % 180 else (width, height)


def _is_scaled(size: Size, whole: tuple[float, float]) -> bool:
    """Whether it has the same shape, and no more pixels."""
    scale = max(size) / max(whole)
    return scale < 1.02 and all(
        abs(own - scale * other) <= 2 + 0.02 * own for own, other in zip(size, whole, strict=True)
    )
