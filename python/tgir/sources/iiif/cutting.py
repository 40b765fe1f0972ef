"""Cutting and turning what an image server has sent, so that it is what the canvas shows.

A server may send the whole picture where a region was wanted, and a manifest may misstate a size,
so the crop is worked out here from the pixels that actually came.
"""

import math

from PIL import Image

from tgir.pictures.boxes import WHOLE, Box, inside
from tgir.pictures.images import Picture
from tgir.sources.iiif.image import IiifImage
from tgir.sources.iiif.image_api import Rendition, Size, part_of
from tgir.sources.remote.session import RemoteError

# IIIF turns clockwise, and Pillow anticlockwise.
_TURNS = {
    90: Image.Transpose.ROTATE_270,
    180: Image.Transpose.ROTATE_180,
    270: Image.Transpose.ROTATE_90,
}


def cut(image: IiifImage, sent: Rendition, decoded: Picture, focus: Box) -> Picture:
    """Return the pixels of one part of a canvas, with the full size of all that the canvas shows.

    Args:
        image: The region and turn of the picture that the canvas shows.
        sent: What the server sent.
        decoded: The pixels of that.
        focus: The wanted part of the canvas, in normalised coordinates.

    Raises:
        RemoteError: The server sent a region of another shape than was asked for.
    """
    pixels, full = decoded.decoded, sent.full_size or decoded.size
    left, top, right, bottom = sent.holds
    if not _is_scaled_copy(decoded.size, ((right - left) * full[0], (bottom - top) * full[1])):
        if sent.holds != WHOLE:
            raise RemoteError("the server has sent another part than was asked for")
        full = decoded.size
    x0, y0, x1, y1 = part_of(image, full, focus)
    across, down = pixels.width / (right - left), pixels.height / (bottom - top)
    x, y = max(0, int((x0 - left) * across + 1e-6)), max(0, int((y0 - top) * down + 1e-6))
    far = math.ceil((x1 - left) * across - 1e-6), math.ceil((y1 - top) * down - 1e-6)
    pixels = pixels.crop((x, y, max(x + 1, far[0]), max(y + 1, far[1])))
    x0, y0, x1, y1 = inside(part_of(image, full), (0, 0, *full))
    width, height = max(1, round(x1 - x0)), max(1, round(y1 - y0))
    if image.rotation:
        pixels = pixels.transpose(_TURNS[image.rotation])
    return Picture(pixels, (height, width) if image.rotation % 180 else (width, height))


def _is_scaled_copy(size: Size, whole: tuple[float, float]) -> bool:
    """Tell whether `size` has the shape of `whole` and is no larger, allowing for rounding."""
    scale = max(size) / max(whole)
    return scale < 1.02 and all(
        abs(own - scale * other) <= 2 + 0.02 * own for own, other in zip(size, whole, strict=True)
    )
