"""Resizing a picture, finding its frame or its prints, and finding where it lies in another.

A picture is located in another from matches of local descriptors by RANSAC (`verify`), or from grey
thumbnails by template matching (`slide`) and Lucas-Kanade alignment (`align`). Normalised
coordinates run from 0 to 1 across a picture's width and down its height.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from tgir import _native
from tgir.arrays import Array, Floats, Pixels
from tgir.ops.native import checked_arguments, dense_floats, simd_path
from tgir.settings import usable_cores

Filter: TypeAlias = _native.Filter
Box = tuple[float, float, float, float]


class Placement(NamedTuple):
    """The place where a query lies in a picture, and how well it fits there."""

    box: Box
    """The place as (x0, y0, x1, y1), in the picture's normalised coordinates. It may overhang."""
    strength: float
    """The correlation of the two pictures' fine detail at that place, up to 1."""
    mirrored: bool
    """Whether the query lies there as its mirror image."""
    salient: float
    """The strength where both have marks, and so not on a blank or stained sky. `slide` gives 0."""
    negative: bool
    """Whether one picture's tones are the inverse of the other's. Only `align` allows that."""
    affine: Array
    """The exact place, as the (2, 3) map from the query's normalised (x, y, 1) to the picture's."""


def box_of(affine: Array) -> Box:
    """Return the upright box onto which an affine map lays the unit square. It may overhang."""
    centre, halves = affine[:2] @ [0.5, 0.5, 1], abs(affine[:2, :2]).max(1) / 2
    (x0, y0), (x1, y1) = (centre - halves).tolist(), (centre + halves).tolist()
    return x0, y0, x1, y1


def resize(pixels: Pixels, sizes: Sequence[tuple[int, int, Filter]]) -> list[Pixels]:
    """Resize one picture to several sizes, with the same filters as Pillow's.

    Args:
        pixels: A uint8 picture, shaped (H, W, 1) or (H, W, 3).
        sizes: The width, height and filter of each result.

    Returns:
        A uint8 RGB picture for each size, shaped (height, width, 3).

    Raises:
        InputError: The picture's shape or type is wrong, or a side is not from 1 to 2^24.
    """
    with checked_arguments("resize"):
        return _native.resize(_dense_rows(pixels), sizes, simd_path())


def find_frame(pixels: Pixels, version: int = 2) -> Box:
    """Find the photograph inside a scan's mount or film border.

    Args:
        pixels: A uint8 scan, shaped (H, W, 1) or (H, W, 3).
        version: The version of the method, 1 or 2. An index records it, as its vectors depend on
            it. Version 2 also finds ovals, and prints of their mount's own colour.

    Returns:
        The photograph's box as (x0, y0, x1, y1), in normalised coordinates. It is the whole scan if
        no surround is found.

    Raises:
        InputError: The scan's shape or type is wrong, or there is no such version.
    """
    with checked_arguments("find_frame"):
        x0, y0, x1, y1 = _native.find_frame(_dense_rows(pixels), version, simd_path())
    return x0, y0, x1, y1


def find_prints(pixels: Pixels) -> list[Box]:
    """Find the prints on an album page, a contact sheet or a stereo card.

    Args:
        pixels: A uint8 scan, shaped (H, W, 1) or (H, W, 3).

    Returns:
        The upright box of each print in reading order, in normalised coordinates. The list is empty
        for a scan of one picture.

    Raises:
        InputError: The scan's shape or type is wrong.
    """
    with checked_arguments("find_prints"):
        found = _native.find_prints(_dense_rows(pixels), simd_path())
    return [(x0, y0, x1, y1) for x0, y0, x1, y1 in found]


def detail(thumbnail: Pixels, scale: float = 1) -> Floats:
    """Extract a thumbnail's fine detail, by a band-pass filter and local contrast normalisation.

    Args:
        thumbnail: A grey uint8 square, with a side of 8 to 1,024 pixels.
        scale: The size of the detail to keep, in pixels, from 0.5 to the side.

    Returns:
        The detail as float32, in the thumbnail's shape.

    Raises:
        InputError: The thumbnail is not such a square, or `scale` is out of range.
    """
    with checked_arguments("detail"):
        return _native.detail(thumbnail, scale, simd_path())


def verify(nearest: Array, weights: Array, aspects: Array) -> tuple[Floats, Floats]:
    """Fit, by RANSAC, the affine map that most of each picture's matches with a query agree on.

    The query and the N pictures each have a grid of S × S cells, numbered row by row.

    Args:
        nearest: The number of the picture's cell that each query cell matches, shaped (N, S, S).
        weights: How much each match counts, from 0 to a million, in the same shape.
        aspects: The width over the height of the query and of the picture, shaped (N, 2).

    Returns:
        The maps from the query's normalised (x, y, 1) to the picture's (x, y), shaped (N, 2, 3),
        and how well each match fits its map, from 0 to 1, shaped (N, S, S). Both are zero for a
        picture with no plausible map.

    Raises:
        InputError: The shapes do not fit, or a cell's number or a weight is out of range.
    """
    with checked_arguments("verify"):
        cells = np.asarray(nearest).astype(np.int32, casting="same_kind", copy=False)
        return _native.verify(
            cells, dense_floats(weights), dense_floats(aspects), simd_path(), usable_cores()
        )


def slide(query: Pixels, picture: Pixels, stretch: float) -> Placement | None:
    """Search for one thumbnail in another by template matching, at many scales and mirrored too.

    Args:
        query: The thumbnail to look for: a grey uint8 square, with a side of 8 to 1,024 pixels.
        picture: The thumbnail to look in, of the same size.
        stretch: The aspect ratio of the query's original over that of the picture's.

    Returns:
        The best place, whose strength is the normalised cross-correlation of fine detail, or None
        if no place correlates well enough.

    Raises:
        InputError: The thumbnails are not such squares, or `stretch` is not finite and positive.
    """
    with checked_arguments("slide"):
        found = _native.slide(query, picture, stretch, simd_path(), usable_cores())
    return _placement(*found) if found else None


def align(part: Pixels, whole: Pixels, start: Box | Array) -> Placement | None:
    """Refine the place of one thumbnail in another, as a full affine map, by Gauss-Newton steps.

    Args:
        part: The thumbnail to place: a grey uint8 square, with a side of 8 to 1,024 pixels.
        whole: The thumbnail that it lies in, of the same size.
        start: A first guess at the place, in `whole`'s normalised coordinates. It is a box,
            (x0, y0, x1, y1), or a (2, 3) affine map, which may also turn and mirror `part`.

    Returns:
        The refined place, or None if `part` clearly does not lie there. Its strength is the
        absolute correlation of the aligned fine detail, which is high for copies of one exposure.

    Raises:
        InputError: The thumbnails are not such squares, or `start` is empty or not finite.
    """
    with checked_arguments("align"):
        starts = np.reshape(_as_affine(start), (1, 2, 3))
        return align_each(np.asarray(part)[None], np.asarray(whole)[None], starts)[0]


def align_each(parts: Pixels, wholes: Pixels, starts: Array) -> list[Placement | None]:
    """Do what `align` does for each of N pairs of thumbnails, on all cores.

    Args:
        parts: The thumbnails to place, shaped (N, S, S).
        wholes: The thumbnail that each lies in, in the same shape.
        starts: A first guess at each affine map, shaped (N, 2, 3).

    Returns:
        Each pair's refined place, or None.

    Raises:
        InputError: The shapes do not fit, or a guess is empty or not finite.
    """
    with checked_arguments("align"):
        found = _native.align(parts, wholes, np.asarray(starts, float), simd_path(), usable_cores())
    return [_placement(*each) if each else None for each in found]


def _as_affine(start: Box | Array) -> list[float]:
    """Return the six numbers of a map, or of the map that lays the unit square on a box."""
    values = np.asarray(start, float)
    if values.shape == (2, 3):
        return list(values.ravel())
    if values.shape != (4,) or not (values[:2] < values[2:]).all():
        raise ValueError("start must be a (2, 3) map, or a box that is not empty.")
    x0, y0, x1, y1 = values.tolist()
    return [x1 - x0, 0, x0, 0, y1 - y0, y0]


def _placement(terms: list[float], strength: float, salient: float, negative: bool) -> Placement:
    affine, mirrored = np.reshape(terms, (2, 3)), terms[0] * terms[4] < terms[1] * terms[3]
    return Placement(box_of(affine), strength, mirrored, salient, negative, affine)


def _dense_rows(pixels: Pixels) -> Pixels:
    """Return the pixels with contiguous rows. A crop of a larger picture needs no copy."""
    if not isinstance(pixels, np.ndarray) or pixels.ndim != 3:
        raise TypeError("pixels must be a uint8 array, shaped (H, W, 1) or (H, W, 3).")
    return pixels if pixels.size and pixels[0].flags.c_contiguous else np.ascontiguousarray(pixels)
