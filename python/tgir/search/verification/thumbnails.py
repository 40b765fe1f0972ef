"""Comparing two pictures' very pixels, to tell one exposure from two views of one place.

Two grey thumbnails go in. One is placed in the other, either from a known affine map or by
template matching, and the placement is refined by Gauss-Newton steps. Out come its box and the
correlation of the two thumbnails' fine detail there, which is called their agreement.
"""

from tgir import ops
from tgir.arrays import Array, Pixels
from tgir.pictures.boxes import Box


def box_of(affine: Array) -> Box:
    """Return the upright box onto which a (2, 3) map lays the unit square. It may overhang."""
    centre, halves = affine @ [0.5, 0.5, 1], abs(affine[:, :2]).max(1) / 2
    (x0, y0), (x1, y1) = (centre - halves).tolist(), (centre + halves).tolist()
    return x0, y0, x1, y1


def align_from_map(part: Pixels, whole: Pixels, affine: Array) -> ops.Placement | None:
    """Place one thumbnail in another, starting from a (2, 3) map of normalised coordinates.

    Only the map's box, quarter turn and mirroring are used. The result is None if the map is zero,
    or if `part` clearly does not lie there.
    """
    linear = affine[:, :2]
    if not linear.any():
        return None
    if abs(linear[0, 1]) > abs(linear[0, 0]):
        part, linear = part.T, linear[:, ::-1]
    across, down = (-1 if scale < 0 else 1 for scale in linear.diagonal())
    return ops.align(part[::down, ::across], whole, box_of(affine))


def match_template(part: Pixels, whole: Pixels, stretch: float) -> ops.Placement | None:
    """Search for one thumbnail in another by normalised cross-correlation, mirrored too.

    `stretch` is the aspect ratio of `part`'s picture over that of `whole`'s. The result is None if
    `part` is not found.
    """
    if not (found := ops.slide(part, whole, stretch)):
        return None
    return ops.align(part[:, ::-1] if found.mirrored else part, whole, found.box)
