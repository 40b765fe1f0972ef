"""Which frames of a TIFF are pages, and not thumbnails, pyramid levels or masks."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import tifffile

from tgir.arrays import Array
from tgir.errors import ImageError
from tgir.io.images import read_picture

COMPARED_SIDE, LEAST_CORRELATION = 16, 0.97


def tiff_pages(path: Path) -> list[int]:
    """The frames' numbers. Where the file breaks off, one more, which then fails to read."""
    pages: list[tifffile.TiffPage] = []
    frames, outline = 0, cache(partial(_outline, path))  # a page is compared with each level
    try:
        with tifffile.TiffFile(path) as tiff:
            for frame in (each.aspage() for each in tiff.pages):
                is_flagged = frame.is_reduced or frame.is_mask
                if not (is_flagged or (pages and _repeats(pages[-1], frame, outline))):
                    pages.append(frame)
                frames += 1
            tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
            is_whole = not any(tiff.filehandle.read(tiff.tiff.offsetsize))
    except Exception:  # a damaged file makes it raise nearly anything
        is_whole = False
    numbers = [page.index for page in pages] or [0]
    return numbers if is_whole or not frames else [*numbers, frames]


def _repeats(
    page: tifffile.TiffPage, frame: tifffile.TiffPage, outline: Callable[[int], Array]
) -> bool:
    """Many writers do not flag a smaller copy."""
    scale = max(frame.imagewidth, frame.imagelength) / max(page.imagewidth, page.imagelength)
    misfit = max(
        abs(frame.imagewidth - scale * page.imagewidth),
        abs(frame.imagelength - scale * page.imagelength),
    )
    if frame.is_multipage or scale > 0.55 or misfit > 1.5:
        return False
    if page.is_tiled and frame.is_tiled:  # a pyramid, which would be slow to compare
        return True
    try:
        first, second = outline(page.index), outline(frame.index)
    except ImageError:
        return False
    return bool(first @ second >= LEAST_CORRELATION * np.sqrt((first @ first) * (second @ second)))


def _outline(path: Path, frame: int) -> Array:
    image = read_picture(path, page=frame, enough=8 * COMPARED_SIDE).image
    greys = np.asarray(image.convert("L").resize((COMPARED_SIDE,) * 2), np.float64).ravel()
    centred: Array = greys - greys.mean()
    return centred
