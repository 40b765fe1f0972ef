"""Groups of pictures that come from one exposure."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from tgir.arrays import Ints, Pixels, unit_length
from tgir.describe.columns import ASPECT, CELLS, THUMBNAIL
from tgir.io.frames import WHOLE
from tgir.io.images import Box
from tgir.progress import Progress, ProgressCallback
from tgir.search.alignment import Alignment, aligned, detail, orientations
from tgir.search.gallery import Gallery
from tgir.search.placement import place
from tgir.search.short_list import match
from tgir.search.suspects import suspects

LEAST_AGREEMENT = 0.9
"""Lower, and many views that were taken from one spot would pass."""
LARGEST_CROP = 0.75
"""By area. Two scans of one print are seldom framed alike."""
# Below these, a pair is not worth aligning.
LEAST_OUTLINE, LEAST_CELL_COSINE, LEAST_SUPPORT = 0.35, 0.35, 0.45


@dataclass(frozen=True)
class Link:
    copy: int
    source: int
    agreement: float
    box: Box | None
    """Of a crop, as shares of its source."""


def linked_groups(
    gallery: Gallery, positions: Ints, progress: ProgressCallback
) -> list[list[Link]]:
    """Among these pictures alone. Each group's links join its pictures as a tree."""
    pairs, read = suspects(gallery, positions), gallery.snapshot.read
    aspects = read(ASPECT)[:, 0].tolist()
    groups, links = DisjointSet(range(len(aspects))), []
    for done, pair in enumerate(pairs, 1):
        first, second = pair.tolist()
        if not groups.connected(first, second):
            thumbnails = read(THUMBNAIL, pair)
            link = _as_wholes(first, second, thumbnails) or _as_crop(
                first, second, thumbnails, read(CELLS, pair), aspects[second] / aspects[first]
            )
            if link:
                groups.merge(first, second)
                links.append(link)
        progress(Progress("Comparing", done, len(pairs), "pairs"))
    by_group: dict[int, list[Link]] = {}
    for link in links:
        by_group.setdefault(groups[link.copy], []).append(link)
    return list(by_group.values())


def _as_wholes(first: int, second: int, thumbnails: Pixels) -> Link | None:
    source, copy = thumbnails
    ours, theirs = detail(copy, scale=3), unit_length(detail(source, scale=3).ravel())
    outlines = abs(unit_length(np.reshape(orientations(ours), (8, -1))) @ theirs)
    if outlines.max() < LEAST_OUTLINE:
        return None
    found = _same_exposure(orientations(copy)[outlines.argmax()], source, WHOLE)
    return (
        Link(second, first, found.agreement, None) if found and found.area > LARGEST_CROP else None
    )


def _as_crop(
    first: int, second: int, thumbnails: Pixels, cells: Pixels, stretch: float
) -> Link | None:
    """`stretch` is the second's aspect ratio over the first's. Either may be the crop."""
    for part, whole in ((1, 0), (0, 1)):
        cosines, nearest = match(cells[part], cells[whole][None])
        if cosines.mean() < LEAST_CELL_COSINE:
            continue
        placed = place(nearest[0], stretch if part else 1 / stretch)
        if placed.support < LEAST_SUPPORT:
            continue
        ours = thumbnails[part][:, ::-1] if placed.mirrored else thumbnails[part]
        if found := _same_exposure(ours, thumbnails[whole], placed.box):
            copy, source = (second, first) if part else (first, second)
            return Link(
                copy, source, found.agreement, found.box if found.area <= LARGEST_CROP else None
            )
    return None


def _same_exposure(part: Pixels, whole: Pixels, box: Box) -> Alignment | None:
    found = aligned(part, whole, box)
    if found and found.agreement >= LEAST_AGREEMENT:
        return found if found.area < 1 / LARGEST_CROP else None
    return None
