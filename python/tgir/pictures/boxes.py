"""Parses and measures rectangular regions of a picture."""

import math
from collections.abc import Sequence

from tgir.errors import InputError

Box = tuple[float, float, float, float]
"""The left, top, right and bottom edges, in pixels or in normalised coordinates from 0 to 1."""

WHOLE: Box = (0.0, 0.0, 1.0, 1.0)


def as_box(box: Sequence[float] | Sequence[str]) -> Box:
    """Convert a caller's four numbers to a box, or raise an InputError unless all are finite."""
    try:
        x0, y0, x1, y1 = edges = [float(e) for e in (() if isinstance(box, str | bytes) else box)]
    except (TypeError, ValueError, OverflowError):
        edges = [math.nan]
    if not all(map(math.isfinite, edges)):
        raise InputError(f"A box is four numbers, X0,Y0,X1,Y1, not {box!r:.80}.")
    return x0, y0, x1, y1


def parse_box(text: str | None) -> Box | None:
    """Read "X0,Y0,X1,Y1", as the command line and HTTP give a box. No text gives None."""
    return as_box(text.split(",")) if text else None


def inside(normalised: Sequence[float], outer: Box) -> Box:
    """Map a box in normalised coordinates of `outer` to the units of `outer`, clipped to it."""
    x0, y0, x1, y1 = (min(max(edge, 0), 1) for edge in normalised)
    left, top, right, bottom = outer
    width, height = right - left, bottom - top
    return left + x0 * width, top + y0 * height, left + x1 * width, top + y1 * height


def fits(box: Box, size: tuple[int, int]) -> bool:
    """Return whether a box in pixels has some area, and lies within a (width, height) picture."""
    (x0, y0, x1, y1), (width, height) = box, size
    return 0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height


def area(box: Box) -> float:
    """Return a box's width times its height."""
    return (box[2] - box[0]) * (box[3] - box[1])


def overlap(first: Box, second: Box) -> float:
    """Return the intersection over union (IoU) of two boxes, from 0 to 1."""
    left, top = map(max, first[:2], second[:2])
    right, bottom = map(min, first[2:], second[2:])
    common = max(0, right - left) * max(0, bottom - top)
    return common / (area(first) + area(second) - common)


def rounded(box: Box) -> Box:
    """Round a box's edges to two decimal places."""
    x0, y0, x1, y1 = (round(edge, 2) for edge in box)
    return x0, y0, x1, y1
