"""The one judgement of whether two pictures come from one exposure.

Two pictures' stored columns go in, and nothing else, so a search, `holds`, `duplicates` and `align`
all get the same answer for a pair, whichever of the two they name first. One thumbnail is placed in
the other from a few first guesses, and each is refined to an affine map by Lucas-Kanade alignment.
Out comes the best map, with the correlation of the fine detail under it: the pair's agreement.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Array, Mask, Pixels
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS, THUMBNAIL
from tgir.ops.pictures import box_of
from tgir.pictures.boxes import WHOLE, Box
from tgir.search import parameters
from tgir.search.results import Alteration
from tgir.search.verification.matching import best_matches
from tgir.search.verification.outlines import ORIENTATIONS, match_outlines
from tgir.search.verification.pairs import ColumnReader, PairEvidence, verify_pairs

COPY_AGREEMENT = 0.91
"""The agreement of one exposure. Any lower, and many more views from one spot would pass."""
STAINED_AGREEMENT = 0.93
"""The agreement of the salient marks alone that is enough for a stained print."""
ALIGNED_SHARE = 0.12
"""The share of the overlap that must be inliers for a map to be tried on the pixels."""
CROP_ASYMMETRY = 0.04
"""How much better one picture's descriptors must match the other's for it to look like a crop."""


@dataclass(frozen=True)
class Overlay:
    """How one picture's very pixels lie over another's."""

    affine: Array
    """The 3 × 3 map from the first picture's normalised coordinates to the second's."""
    agreement: float
    """The correlation of their fine detail under that map, up to 1."""
    is_negative: bool
    is_sure: bool
    """Whether they come from one exposure."""
    is_possible: bool
    """Whether they come from one exposure, or from two at the very same spot."""

    @property
    def box(self) -> Box:
        """Where the first picture lies in the second."""
        return box_of(self.affine)

    @property
    def is_close(self) -> bool:
        """Whether the pixels agree so well that both show one view, and the map can be trusted."""
        return self.is_possible or self.agreement > parameters.TEMPLATE_AGREEMENT

    @property
    def alterations(self) -> tuple[Alteration, ...]:
        """How either picture differs from the other. A skew of some degrees is not a turn."""
        (a, b, _), (d, e, _), _ = self.affine.tolist()
        # A mirror swaps left and right, so only a turn can make "down" point elsewhere.
        found: dict[Alteration, bool] = {
            "mirrored": a * e < b * d,
            "turned": e < abs(b),
            "negative": self.is_negative,
        }
        return tuple(name for name, is_so in found.items() if is_so)

    def inverse(self) -> Self:
        """Return how the second picture lies over the first."""
        return replace(self, affine=np.linalg.inv(self.affine))


def one_of(pictures: ColumnReader, row: int) -> ColumnReader:
    """Return a reader of the columns of just one of some pictures."""
    return lambda name: pictures(name)[row : row + 1]


def overlay(ours: ColumnReader, theirs: ColumnReader, *, is_part: bool = False) -> Overlay | None:
    """Lay one picture over another, and judge whether they come from one exposure.

    Args:
        ours: The columns of one picture, as a single row.
        theirs: Those of the other.
        is_part: Whether to search the other for the first as a small part of it, even if their
            local descriptors give no sign of that, as those of bare sky or water do not.

    Returns:
        The best overlay, or None if no place is found where their pixels are alike.
    """
    first, second = ours(LOCAL_DESCRIPTORS), theirs(LOCAL_DESCRIPTORS)
    forth = float(best_matches(first[0], second)[0].mean())
    back = float(best_matches(second[0], first)[0].mean())
    # All of a crop is found in its source, but not the other way round. This also fixes the order
    # in which a pair is compared, whichever way round it was given.
    is_forth = (forth, ours(THUMBNAIL).tobytes()) >= (back, theirs(THUMBNAIL).tobytes())
    part, whole = (ours, theirs) if is_forth else (theirs, ours)
    fit, share = None, 0.0
    if max(forth, back) >= parameters.DUPLICATE_SIMILARITY:
        fits = verify_pairs(part, whole, background=None).fits
        share = float(fits.inlier_shares[0])
        fit = np.vstack([fits.maps[0], [0, 0, 1]]) if share >= ALIGNED_SHARE else None

    def attempts() -> Iterator[Overlay | None]:
        """Align from each first guess in turn, the cheapest first."""
        if fit is not None:
            yield _aligned(part, whole, fit, share)
        correlations, turns = match_outlines(part(THUMBNAIL)[0], whole(THUMBNAIL))
        if correlations[0] >= parameters.OUTLINE_CORRELATION:
            yield _aligned(part, whole, ORIENTATIONS[turns[0]], share)
        looks_cropped = abs(forth - back) >= CROP_ASYMMETRY
        if looks_cropped:
            yield _aligned(part, whole, _template_match(part, whole), share)
        if is_part and not (looks_cropped and is_forth):
            found = _aligned(ours, theirs, _template_match(ours, theirs), share)
            yield found if is_forth else found and found.inverse()

    best = best_overlay(attempts())
    return best if is_forth else best and best.inverse()


def best_overlay(attempts: Iterable[Overlay | None]) -> Overlay | None:
    """Return the first overlay that is sure, without making the rest, or else the nearest to it."""
    doubtful = []
    for each in filter(None, attempts):
        if each.is_sure:
            return each
        doubtful.append(each)
    return max(doubtful, key=lambda each: (each.is_possible, each.agreement), default=None)


def worth_overlaying(evidence: PairEvidence) -> Mask:
    """Tell which of many verified pairs `overlay` may find alike, in a small part of its time.

    They are those whose outlines agree, and those whose pixels agree at all under their map.
    """
    ours, theirs, fits = evidence.query(THUMBNAIL), evidence.candidates(THUMBNAIL), evidence.fits
    is_worth = match_outlines(ours[0], theirs)[0] >= parameters.OUTLINE_CORRELATION
    for row in np.flatnonzero(~is_worth & (fits.inlier_shares >= ALIGNED_SHARE)):
        start = np.vstack([fits.maps[row], [0, 0, 1]])
        is_worth[row] = bool(_placed(ours[evidence.augmentations[row]], theirs[row], start))
    return is_worth


def _template_match(part: ColumnReader, whole: ColumnReader) -> Array | None:
    """Find the 3 × 3 map under which one thumbnail correlates best with a part of another."""
    stretch = float(part(ASPECT)[0, 0] / whole(ASPECT)[0, 0])
    found = ops.slide(part(THUMBNAIL)[0], whole(THUMBNAIL)[0], stretch)
    return np.vstack([found.affine, [0, 0, 1]]) if found else None


def _placed(ours: Pixels, theirs: Pixels, start: Array) -> tuple[ops.Placement, Array] | None:
    """Refine a 3 × 3 map between thumbnails, by placing the one that shows less in the other."""
    if not (zoom := abs(np.linalg.det(start))):
        return None
    if zoom > 1:
        found = ops.align(theirs, ours, np.linalg.inv(start)[:2])
        return (found, np.linalg.inv(np.vstack([found.affine, [0, 0, 1]]))) if found else None
    found = ops.align(ours, theirs, start[:2])
    return (found, np.vstack([found.affine, [0, 0, 1]])) if found else None


def _aligned(
    ours: ColumnReader, theirs: ColumnReader, start: Array | None, inlier_share: float
) -> Overlay | None:
    """Align two pictures from a first guess at their map, and judge how well they then agree.

    Stains and another print's tone spoil the faint detail. Such a pair is still sure if its salient
    marks and its framing agree, and `inlier_share`, the share of the overlap's local descriptors
    that are inliers, is high.
    """
    if start is None or not (placed := _placed(ours(THUMBNAIL)[0], theirs(THUMBNAIL)[0], start)):
        return None
    found, affine = placed
    shift = max(abs(edge - whole) for edge, whole in zip(found.box, WHOLE, strict=True))
    is_sure = found.strength >= COPY_AGREEMENT or (
        found.salient >= STAINED_AGREEMENT
        and shift <= parameters.STAINED_SHIFT
        and inlier_share >= parameters.STAINED_INLIER_SHARE
    )
    is_possible = is_sure or (
        max(found.strength, found.salient) >= parameters.POSSIBLE_AGREEMENT
        and inlier_share >= parameters.POSSIBLE_INLIER_SHARE
    )
    return Overlay(affine, found.strength, found.negative, is_sure, is_possible)
