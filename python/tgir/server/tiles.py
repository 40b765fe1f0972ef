"""Cuts a picture into a pyramid of JPEG tiles, so that zooming never decodes its master again.

Each level of the pyramid is half the size of the one before, down to a single tile. The tiles are
the members of one ZIP file, named "FACTOR/X,Y" by their level's scale factor and their top left
corner in full-resolution pixels.
"""

import io
import math
import zipfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

TILE_SIDE = 512

Size = tuple[int, int]


def scale_factors(size: Size) -> list[int]:
    """List the scale factors 1, 2, 4, ... up to the first that fits the picture in one tile."""
    return [2**level for level in range(1 + math.ceil(math.log2(max(1, max(size) / TILE_SIDE))))]


def pyramid(image: Image.Image, size: Size) -> bytes:
    """Cut a picture into tiles at every scale factor, and return the bytes of their ZIP file.

    `size` is the picture's full width and height. An `image` that was decoded smaller is enlarged
    to that first.
    """
    image = image if image.size == size else image.resize(size)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for factor in scale_factors(size):
            image = image if factor == 1 else image.reduce(2)
            for x, y, tile in _cut(image):
                with archive.open(f"{factor}/{x * factor},{y * factor}", "w") as member:
                    tile.save(member, "JPEG", quality=88)
    return file.getvalue()


def _cut(image: Image.Image) -> Iterator[tuple[int, int, Image.Image]]:
    """Yield each tile of an image with the x and y of its corner, and without the image's tags."""
    for y in range(0, image.height, TILE_SIDE):
        for x in range(0, image.width, TILE_SIDE):
            right, bottom = min(x + TILE_SIDE, image.width), min(y + TILE_SIDE, image.height)
            tile = image.crop((x, y, right, bottom))
            tile.info = {}
            yield x, y, tile


def tile_name(size: Size, region: tuple[int, ...], wanted: tuple[int, ...]) -> str | None:
    """Return the name of the tile that a IIIF request asks for, or None if there is no such tile.

    Args:
        size: The full picture's width and height.
        region: The x, y, width and height that are asked for, in full-resolution pixels.
        wanted: The width, and optionally the height, to which that region is to be scaled.
    """
    x, y, across, down = region
    for factor in scale_factors(size):
        span = TILE_SIDE * factor
        is_on_grid = not (x % span or y % span) and across > 0 and down > 0
        extent = min(span, size[0] - x), min(span, size[1] - y)
        errors = (abs(side - full / factor) for side, full in zip(wanted, extent, strict=False))
        if is_on_grid and (across, down) == extent and max(errors) < 1:
            return f"{factor}/{x},{y}"
    return None


def read_tile(file: Path | bytes, name: str) -> bytes | None:
    """Read a tile's JPEG from a pyramid's ZIP file, or return None if it is missing or damaged."""
    try:
        with zipfile.ZipFile(io.BytesIO(file) if isinstance(file, bytes) else file) as archive:
            return archive.read(name)
    except (OSError, KeyError, EOFError, zipfile.BadZipFile):
        return None
