"""Joining, cutting and turning what an image server has sent, to make what the canvas shows.

A server may send the whole picture where a region was wanted, and a manifest may misstate a size,
so the crop is worked out here from the pixels that actually came.
"""

import io
import math
from functools import partial

from PIL import Image

from tgir.pictures.boxes import WHOLE, Box, area, inside
from tgir.pictures.images import Picture, read_file
from tgir.settings import setting
from tgir.sources.iiif.image import IiifImage
from tgir.sources.iiif.image_api import Piece, Rendition, part_of
from tgir.sources.iiif.service import Size
from tgir.sources.remote.session import RemoteError

# IIIF turns clockwise, and Pillow anticlockwise.
_TURNS = {
    90: Image.Transpose.ROTATE_270,
    180: Image.Transpose.ROTATE_180,
    270: Image.Transpose.ROTATE_90,
}


def decoded_part(
    image: IiifImage, sent: Rendition, name: str, enough: int | None, focus: Box
) -> Picture:
    """Return the pixels of one part of a canvas, with the full size of all that the canvas shows.

    Args:
        image: The region and turn of the picture that the canvas shows.
        sent: What the server sent.
        name: What errors call the picture.
        enough: The pixels that each side of the part needs, or None for all that were sent.
        focus: The wanted part of the canvas, in normalised coordinates.

    Raises:
        ImageError: What was sent cannot be decoded.
        RemoteError: The server sent a region of another shape than was asked for.
    """
    full = sent.full_size or sent.pieces[0].size
    if len(sent.pieces) > 1:
        # A pyramid may lack coarse levels. As with a file, twice the pixels needed are kept.
        spare = sent.shorter_side(part_of(image, full, focus)) / (2 * enough) if enough else 1
        return _cut(image, sent, _joined(sent, full, name, max(1, int(spare))), focus)
    # A picture that must still be cut here needs all the pixels that were sent.
    if sent.holds == WHOLE:
        is_just_the_part = focus == WHOLE and image.region == "full"
    else:
        is_just_the_part = area(part_of(image, full, focus)) > area(sent.holds) / 2
    decoded = _decoded(sent.pieces[0], name, enough if is_just_the_part else None)
    return _cut(image, sent, decoded, focus)


def _decoded(piece: Piece, name: str, enough: int | None = None) -> Picture:
    return read_file(partial(io.BytesIO, piece.response.content or b""), name, enough=enough)


def _joined(sent: Rendition, full: Size, name: str, factor: int) -> Picture:
    """Decode a rendition's tiles, and lay them side by side, `factor` times smaller."""
    (width, height), (left, top, _, _) = (side / factor for side in sent.resolution), sent.holds

    def place_of(part: Box) -> tuple[int, int, Size]:
        x0, x1 = (math.ceil((x - left) * width - 1e-6) for x in part[::2])
        y0, y1 = (math.ceil((y - top) * height - 1e-6) for y in part[1::2])
        return x0, y0, (max(1, x1 - x0), max(1, y1 - y0))

    for tile in sent.pieces:
        x0, y0, x1, y1 = inside(tile.holds, (0, 0, *full))
        if min(tile.size) and not _is_scaled_copy(tile.size, (x1 - x0, y1 - y0)):
            raise RemoteError("the server has sent another tile than was asked for")
    size = place_of(sent.holds)[2]
    if math.prod(size) > (limit := setting("max_megapixels")) * 1e6:
        raise RemoteError(f"its tiles have over {limit:g} megapixels, and more than was asked for")
    mosaic = Image.new("RGB", size)
    for tile in sent.pieces:
        x, y, tile_size = place_of(tile.holds)
        mosaic.paste(_decoded(tile, name).image.resize(tile_size), (x, y))
    return Picture(mosaic, size)


def _cut(image: IiifImage, sent: Rendition, decoded: Picture, focus: Box) -> Picture:
    """Cut the part `focus` of the canvas out of the `decoded` pixels of what was sent."""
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
