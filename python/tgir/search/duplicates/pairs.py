"""Whether two pictures come from one exposure."""

from dataclasses import dataclass

import numpy as np

from tgir import ops
from tgir.arrays import Array, Ints, Pixels, unit_length
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS, THUMBNAIL
from tgir.io.boxes import WHOLE, Box, area
from tgir.search.rerank.local_matching import match
from tgir.store import Snapshot

LEAST_AGREEMENT = 0.9
"""Lower, and many views that were taken from one spot would pass."""
LARGEST_CROP = 0.75
"""By area. Two scans of one print are seldom framed alike."""
# Below these, a pair is not worth aligning.
LEAST_OUTLINE, LEAST_LOCAL_COSINE, LEAST_SUPPORT = 0.35, 0.35, 0.45
OUTLINE_SCALE = 3


@dataclass(frozen=True)
class Link:
    """Two positions that come from one exposure."""

    copy: int
    source: int
    agreement: float
    box: Box | None
    """Of a crop, in its source's normalised coordinates."""


def compared(snapshot: Snapshot, pairs: Ints) -> Array:
    """A row for each pair, which `as_link` reads."""
    positions, places = np.unique(pairs, return_inverse=True)
    first, second = places.reshape(-1, 2).T
    thumbnails, local, aspects = (
        snapshot.read(name, positions) for name in (THUMBNAIL, LOCAL_DESCRIPTORS, ASPECT)
    )
    outlines = np.stack([ops.detail(each, OUTLINE_SCALE) for each in thumbnails])
    outlines = unit_length(outlines.reshape(len(outlines), -1)).reshape(outlines.shape)
    ours, theirs = outlines[first], outlines[second]
    likeness = abs(np.array([np.einsum("nyx,nyx->n", ours, way) for way in _orientations(theirs)]))
    verdicts = np.zeros((len(pairs), 6))
    for at, pair in enumerate(zip(first, second, strict=True)):
        if likeness[:, at].max() >= LEAST_OUTLINE:
            turned = _orientations(thumbnails[pair[1]])[likeness[:, at].argmax()]
            found = _same_exposure(turned, thumbnails[pair[0]], WHOLE)
            if found and area(found.box) > LARGEST_CROP:
                verdicts[at] = found.strength, 1, *found.box
                continue
        for side in (1, 0):  # either may be the crop
            part, whole = pair[side], pair[1 - side]
            cosines, nearest = match(local[part], local[whole][None])
            if cosines.mean() < LEAST_LOCAL_COSINE:
                continue
            vote = ops.hough_vote(nearest[0], float(aspects[part, 0] / aspects[whole, 0]))
            piece = thumbnails[part][:, ::-1] if vote.mirrored else thumbnails[part]
            if vote.strength >= LEAST_SUPPORT and (
                found := _same_exposure(piece, thumbnails[whole], vote.box)
            ):
                verdicts[at] = found.strength, side, *found.box
                break
    return verdicts


def as_link(pair: Ints, verdict: Array) -> Link:
    """For a verdict whose first number, the agreement, is not 0."""
    agreement, side, x0, y0, x1, y1 = verdict.tolist()
    box = (x0, y0, x1, y1) if area((x0, y0, x1, y1)) <= LARGEST_CROP else None
    return Link(int(pair[int(side)]), int(pair[1 - int(side)]), agreement, box)


def _orientations(squares: Array) -> list[Array]:
    """All eight turns and mirror images, of the last two axes."""
    sides = squares, squares[..., ::-1]
    return [np.rot90(side, turns, (-2, -1)) for side in sides for turns in range(4)]


def _same_exposure(part: Pixels, whole: Pixels, box: Box) -> ops.Placement | None:
    found = ops.align(part, whole, box)
    if found and found.strength >= LEAST_AGREEMENT:
        return found if area(found.box) < 1 / LARGEST_CROP else None
    return None
