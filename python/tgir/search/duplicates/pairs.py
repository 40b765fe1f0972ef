"""Whether two pictures come from one exposure."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tgir import ops
from tgir.arrays import Array, Ints, unit_length
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS, THUMBNAIL
from tgir.pictures.boxes import WHOLE, Box, area
from tgir.search.exposures import POSSIBLE_SHARE, is_one_exposure, may_be_one_exposure
from tgir.search.geometry import Fits, match, mutual
from tgir.store import Snapshot

LARGEST_CROP = 0.75
"""By area. Two scans of one print are seldom framed alike."""
# Below these, a pair is not worth aligning.
LEAST_OUTLINE, LEAST_LOCAL_COSINE = 0.35, 0.35
OUTLINE_SCALE = 3
VERDICT_WIDTH = 7


@dataclass(frozen=True)
class Link:
    """Two positions that come from one exposure."""

    copy: int
    source: int
    agreement: float
    box: Box | None
    """Of a crop, in its source's normalised coordinates."""
    is_sure: bool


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

    def tries(at: int, pair: tuple[int, int]) -> Iterator[tuple[ops.Placement | None, float, int]]:
        """An alignment, its share of inliers, and which of the two lies in the other."""
        if likeness[:, at].max() >= LEAST_OUTLINE:  # the cells fail on a negative
            turned = _orientations(thumbnails[pair[1]])[likeness[:, at].argmax()]
            yield ops.align(turned, thumbnails[pair[0]], WHOLE), 0, 1
        for side in (1, 0):  # either may be the crop
            part, whole = pair[side], pair[1 - side]
            cosines, nearest = match(local[part], local[[whole]])
            if cosines.mean() >= LEAST_LOCAL_COSINE:
                is_mutual = mutual(local[part], local[[whole]], nearest)
                fits = Fits.of(
                    nearest, is_mutual, cosines, cosines.clip(min=0), aspects[[part, whole]].T
                )
                share = float(fits.inliers[0] / fits.overlaps[0])
                if (
                    fits.is_same[0]
                    and share >= POSSIBLE_SHARE / 2
                    and area(fits.box(0)) < 1 / LARGEST_CROP
                ):
                    yield fits.aligned(0, thumbnails[part], thumbnails[whole]), share, side

    verdicts = np.zeros((len(pairs), VERDICT_WIDTH))
    for at, pair in enumerate(zip(first, second, strict=True)):
        for found, share, side in tries(at, pair):
            if found and area(found.box) < 1 / LARGEST_CROP:
                is_sure = is_one_exposure(found, share)
                if is_sure or may_be_one_exposure(found, share):
                    verdicts[at] = found.strength, is_sure, side, *found.box
                if is_sure:
                    break
    return verdicts


def as_link(pair: Ints, verdict: Array) -> Link:
    """For a verdict whose first number, the agreement, is not 0."""
    agreement, is_sure, side, x0, y0, x1, y1 = verdict.tolist()
    box = (x0, y0, x1, y1) if area((x0, y0, x1, y1)) <= LARGEST_CROP else None
    return Link(int(pair[int(side)]), int(pair[1 - int(side)]), agreement, box, bool(is_sure))


def _orientations(squares: Array) -> list[Array]:
    """All eight turns and mirror images, of the last two axes."""
    sides = squares, squares[..., ::-1]
    return [np.rot90(side, turns, (-2, -1)) for side in sides for turns in range(4)]
