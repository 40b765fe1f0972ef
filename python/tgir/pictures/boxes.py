"""Boxes: x0, y0, x1, y1, in pixels or in normalised coordinates from 0 to 1."""

import math
from collections.abc import Sequence

from tgir.errors import InputError

Box = tuple[float, float, float, float]

WHOLE: Box = (0.0, 0.0, 1.0, 1.0)


def as_box(box: Sequence[float] | Sequence[str]) -> Box:
    """From a caller's four numbers."""
    try:
        x0, y0, x1, y1 = edges = [float(e) for e in (() if isinstance(box, str | bytes) else box)]
    except (TypeError, ValueError, OverflowError):
        edges = [math.nan]
    if not all(map(math.isfinite, edges)):
        raise InputError(f"A box is four numbers, X0,Y0,X1,Y1, not {box!r:.80}.")
    return x0, y0, x1, y1


def parse_box(text: str | None) -> Box | None:
    """From X0,Y0,X1,Y1, as the command line and HTTP take it."""
    return as_box(text.split(",")) if text else None


def inside(normalised: Sequence[float], outer: Box) -> Box:
    """The box at these normalised coordinates of `outer`, cut off where it overhangs."""
    x0, y0, x1, y1 = (min(max(edge, 0), 1) for edge in normalised)
    left, top, right, bottom = outer
    width, height = right - left, bottom - top
    return left + x0 * width, top + y0 * height, left + x1 * width, top + y1 * height


def area(box: Box) -> float:
    """Its width times its height."""
    return (box[2] - box[0]) * (box[3] - box[1])


def rounded(box: Box) -> Box:
    """To hundredths of a pixel."""
    x0, y0, x1, y1 = (round(edge, 2) for edge in box)
    return x0, y0, x1, y1
