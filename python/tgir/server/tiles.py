"""A master as a pyramid of JPEG tiles, in one ZIP file. Zooming then never decodes it again."""

import io
import math
import zipfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

TILE_SIDE = 512

Size = tuple[int, int]


def scale_factors(size: Size) -> list[int]:
    """From full resolution to the level that is one tile."""
    return [2**level for level in range(1 + math.ceil(math.log2(max(1, max(size) / TILE_SIDE))))]


def pyramid(image: Image.Image, size: Size) -> bytes:
    """Of a picture of `size`, which `image` may show smaller."""
    image = image if image.size == size else image.resize(size)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for factor in scale_factors(size):
            image = image if factor == 1 else image.reduce(2)
            for x, y, tile in _cut(image):
                with archive.open(f"{factor}/{x * factor},{y * factor}", "w") as member:
                    tile.save(member, "JPEG", quality=88)
    return file.getvalue()


def _cut(image: Image.Image) -> Iterator[tuple[int, int, Image.Image]]:
    for y in range(0, image.height, TILE_SIDE):
        for x in range(0, image.width, TILE_SIDE):
            right, bottom = min(x + TILE_SIDE, image.width), min(y + TILE_SIDE, image.height)
            (tile := image.crop((x, y, right, bottom))).info = {}
            yield x, y, tile


def tile_name(size: Size, region: tuple[int, ...], wanted: tuple[int, ...]) -> str | None:
    """Of the tile that shows the region x, y, w, h at this width and height, if there is one."""
    x, y, across, down = region
    for factor in scale_factors(size):
        span = TILE_SIDE * factor
        is_on_grid = not (x % span or y % span) and across > 0 and down > 0
        extent = min(span, size[0] - x), min(span, size[1] - y)
        errors = (abs(side - full / factor) for side, full in zip(wanted, extent, strict=False))
        if is_on_grid and (across, down) == extent and max(errors) < 1:
            return f"{factor}/{x},{y}"
    return None


def tile_of(file: Path | bytes, name: str) -> bytes | None:
    """None, if the pyramid is missing or damaged."""
    try:
        with zipfile.ZipFile(io.BytesIO(file) if isinstance(file, bytes) else file) as archive:
            return archive.read(name)
    except (OSError, KeyError, EOFError, zipfile.BadZipFile):
        return None
