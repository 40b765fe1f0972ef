"""The prints on a scan of an album page, a contact sheet or a stereo card.

`ops.find_prints` finds them. Here they are given in the scan's own pixels, and a large scan is
decoded again so that even its smallest print has enough of them.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

from tgir import ops
from tgir.errors import InputError
from tgir.pictures.boxes import Box, as_box, inside, rounded
from tgir.pictures.images import ImageSource, Picture, read_picture

MOST_STATED = 100
EXAMINED_SIDE = 256
"""The pixels a side that the finders need. It is also what the default preset decodes for."""


def find_prints(image: ImageSource, *, page: int = 0) -> list[Box]:
    """Find the photographs on a scan, such as an album page. No network runs.

    Args:
        image: A path, a file's bytes, an array or a PIL image.
        page: The frame of a file of several pages, counted from 0.

    Returns:
        A box for each print in reading order, as (x0, y0, x1, y1) in the scan's pixels. An ordinary
        scan has one box: the photograph within any mount or border.

    Raises:
        ImageError: The picture cannot be read.

    Examples:
        >>> len(tgir.find_prints("scans/coins.png"))
        1
    """
    scan = read_picture(image, page=page, enough=EXAMINED_SIDE)
    return list(several_prints(scan)) or [_in_pixels(ops.find_frame(scan.pixels), scan)]


def several_prints(scan: Picture) -> tuple[Box, ...]:
    """Return the boxes of a scan's prints in pixels, or none unless it has at least two."""
    return tuple(_in_pixels(box, scan) for box in ops.find_prints(scan.pixels))


def enlarged_for(
    prints: Sequence[Box], scan: Picture, image: ImageSource, page: int, enough: int
) -> Picture:
    """Return the scan, read again from `image` if a print has under `enough` pixels a side."""

    def shorter_side(box: Box) -> float:
        return min(box[2] - box[0], box[3] - box[1])

    smallest, scale = min(prints, key=shorter_side), scan.decoded.width / scan.size[0]
    if scale >= 1 or scale * shorter_side(smallest) >= enough:
        return scan
    return read_picture(image, page=page, enough=enough, box=smallest)


def as_prints(given: Iterable[Sequence[float]]) -> tuple[Box, ...]:
    """Convert a caller's boxes, or raise InputError if they are malformed or too many."""
    if not isinstance(given, Iterable) or isinstance(given, str | bytes):
        raise InputError(f"prints is a list of boxes, not {given!r:.80}.")
    boxes = tuple(map(as_box, islice(given, MOST_STATED + 1)))
    if len(boxes) > MOST_STATED:
        raise InputError(f"A record has at most {MOST_STATED} prints. Scan the page in parts.")
    return boxes


def _in_pixels(box: Box, scan: Picture) -> Box:
    return rounded(inside(box, (0, 0, *scan.size)))
