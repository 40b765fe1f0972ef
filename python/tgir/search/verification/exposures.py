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
from tgir.arrays import Array, Ints, Mask, Pixels
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS, THUMBNAIL
from tgir.ops.pictures import box_of
from tgir.pictures.boxes import WHOLE, Box, area
from tgir.search import parameters
from tgir.search.results import Alteration
from tgir.search.verification.matching import LocalMatches, mutual_matches
from tgir.search.verification.outlines import ORIENTATIONS, OUTLINES, match_outlines, outlines
from tgir.search.verification.pairs import AffineFits, ColumnReader, PairEvidence
from tgir.search.verification.turns import between_scans, set_upright, turns_of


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
    def evidence(self) -> float:
        """The agreement, discounted for the few pixels of a small crop."""
        return discounted(self.agreement, self.affine)

    @property
    def is_close(self) -> bool:
        """Whether the pixels agree so well that both show one view, whatever else is known."""
        return self.is_sure or self.evidence > parameters.TEMPLATE_AGREEMENT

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


def discounted(correlation: float, affine: Array) -> float:
    """Lower a correlation to what it is worth, given how little of a picture the map covers.

    Among the thousands of places that a small piece is tried at, one correlates well by chance. A
    view through a longer lens also differs less from a crop, the fewer pixels show it. So the
    shortfall from 1 is magnified, by 1.8 for a tenth of the area.
    """
    zoom = abs(float(np.linalg.det(affine)))
    return float(1 - (1 - correlation) * max(zoom, 1 / zoom) ** parameters.SMALLNESS_EXPONENT)


def as_square(affine: Array) -> Array:
    """Return a (2, 3) affine map as a 3 × 3 matrix, which can be inverted and composed."""
    return np.vstack([affine, [0, 0, 1]])


def one_of(pictures: ColumnReader, row: int) -> ColumnReader:
    """Return a reader of the columns of just one of some pictures."""
    return some_of(pictures, slice(row, row + 1))


def some_of(pictures: ColumnReader, rows: Ints | slice) -> ColumnReader:
    """Return a reader of the columns of a few of some pictures."""
    return lambda name: pictures(name)[rows]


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
    matches = _matched(ours, theirs)
    forth, back = matches.means[0].tolist()
    # All of a crop is found in its source, but not the other way round. This also fixes the order
    # in which a pair is compared, whichever way round it was given.
    is_forth = (forth, ours(THUMBNAIL).tobytes()) >= (back, theirs(THUMBNAIL).tobytes())
    part, whole = (ours, theirs) if is_forth else (theirs, ours)
    fit, share, inliers = None, 0.0, 0.0
    if max(forth, back) >= parameters.DUPLICATE_SIMILARITY:
        fits = _fitted(part, whole, matches if is_forth else _matched(part, whole))
        fit = as_square(fits.maps[0])
        share, inliers = float(fits.inlier_shares[0]), float(fits.inliers[0])

    def attempts() -> Iterator[Overlay | None]:
        """Align from each first guess in turn, the cheapest first."""
        yield _aligned(part, whole, fit, share)
        correlations, turns = match_outlines(*(outlines(e(THUMBNAIL)) for e in (part, whole)))
        if correlations[0] >= parameters.OUTLINE_CORRELATION:
            yield _aligned(part, whole, ORIENTATIONS[turns[0]], share)
        looks_cropped = (
            abs(forth - back) >= parameters.CROP_ASYMMETRY
            and inliers < parameters.MOST_CROP_INLIERS
        )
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
    return max(doubtful, key=lambda each: (each.is_possible, each.evidence), default=None)


def worth_overlaying(evidence: PairEvidence, is_wanted: Mask, best_rows: list[int]) -> Mask:
    """Tell which of the wanted pairs `overlay` may find alike, in a small part of its time.

    They are those whose pixels agree fairly well, starting from their outlines or from their map,
    and those of the `best_rows` in which one picture looks like a crop. The evidence's readers
    must also have the column `OUTLINES`.
    """
    ours, theirs, fits = evidence.query(THUMBNAIL), evidence.candidates(THUMBNAIL), evidence.fits
    is_worth = np.zeros(len(theirs), bool)

    def align(chosen: Mask, augmentations: Ints, starts: Array) -> None:
        if len(rows := np.flatnonzero(chosen & is_wanted & ~is_worth)):
            agreements = _agreements(ours[augmentations[rows]], theirs[rows], starts[rows, :2])
            is_worth[rows] = agreements >= parameters.WORTH_AGREEMENT

    readers = evidence.query, evidence.candidates
    correlations, turns = match_outlines(*(read(OUTLINES.name) for read in readers))
    align(correlations >= parameters.OUTLINE_CORRELATION, np.zeros_like(turns), ORIENTATIONS[turns])
    has_map = fits.inlier_shares >= parameters.ALIGNED_SHARE
    has_map[best_rows] = True
    align(has_map, evidence.augmentations, fits.maps)

    rows = np.array(best_rows, np.int64)
    rows = rows[is_wanted[rows] & (fits.inliers[rows] < parameters.MOST_CROP_INLIERS)]
    for augmentation in set(evidence.augmentations[rows].tolist()):
        some = rows[evidence.augmentations[rows] == augmentation]
        matches = _matched(one_of(evidence.query, augmentation), some_of(evidence.candidates, some))
        forth, back = matches.means.T
        is_worth[some] |= abs(forth - back) >= parameters.CROP_ASYMMETRY
    return is_worth


def _matched(ours: ColumnReader, theirs: ColumnReader) -> LocalMatches:
    """Match one upright picture's local descriptors in those of some others.

    A match at the same place in both is not penalised, as that is just where a copy's lie.
    """
    one, others = (set_upright(each, turns_of(each))(LOCAL_DESCRIPTORS) for each in (ours, theirs))
    return mutual_matches(one[0], others, is_debiased=False)


def _fitted(part: ColumnReader, whole: ColumnReader, matches: LocalMatches) -> AffineFits:
    """Fit the map between two scans, from the matches of their upright pictures."""
    ours, theirs = turns_of(part), turns_of(whole)
    aspects = np.hstack([set_upright(part, ours)(ASPECT), set_upright(whole, theirs)(ASPECT)])
    fits = AffineFits.by_ransac(matches, matches.similarities.clip(min=0), aspects)
    return replace(fits, maps=between_scans(fits.maps, ours, theirs))


def _similarity_under(ours: ColumnReader, theirs: ColumnReader, affine: Array) -> float:
    """Return the mean similarity of the local descriptors that a map lays on each other."""
    if abs(np.linalg.det(affine)) > 1:
        return _similarity_under(theirs, ours, np.linalg.inv(affine))
    part, whole = ours(LOCAL_DESCRIPTORS)[0], theirs(LOCAL_DESCRIPTORS)[0]
    y, x = (np.indices(part.shape[:2]) + 0.5) / len(part)
    places = np.tensordot(affine[:2], [x, y, np.ones_like(x)], 1) * len(whole)
    columns, rows = places.astype(int).clip(0, len(whole) - 1)
    return float(1 - np.bitwise_count(part ^ whole[rows, columns]).mean() / 4)


def _template_match(part: ColumnReader, whole: ColumnReader) -> Array | None:
    """Find the 3 × 3 map under which one thumbnail correlates best with a part of another."""
    ours, theirs = turns_of(part), turns_of(whole)
    part, whole = set_upright(part, ours), set_upright(whole, theirs)
    stretch = float(part(ASPECT)[0, 0] / whole(ASPECT)[0, 0])
    found = ops.slide(part(THUMBNAIL)[0], whole(THUMBNAIL)[0], stretch)
    return as_square(between_scans(found.affine[None], ours, theirs)[0]) if found else None


def _placed(ours: Pixels, theirs: Pixels, starts: Array) -> list[tuple[ops.Placement, bool] | None]:
    """Refine N (2, 3) maps between thumbnails, by placing the one that shows less in the other.

    Each placement comes with whether it is reversed: that of their thumbnail in ours.
    """
    maps = np.concatenate([starts, np.tile([0.0, 0, 1], (len(starts), 1, 1))], axis=1)
    zooms = abs(np.linalg.det(maps))
    is_reversed, rows = zooms > 1, np.flatnonzero(zooms).tolist()
    maps[is_reversed] = np.linalg.inv(maps[is_reversed])
    parts, wholes = ours.copy(), theirs.copy()
    parts[is_reversed], wholes[is_reversed] = theirs[is_reversed], ours[is_reversed]
    found = ops.align_each(parts[rows], wholes[rows], maps[rows, :2])
    placed = {row: (each, is_reversed[row]) for row, each in zip(rows, found, strict=True) if each}
    return [placed.get(row) for row in range(len(starts))]


def _agreements(ours: Pixels, theirs: Pixels, starts: Array) -> Array:
    """Align N pairs of thumbnails, and return the better of each one's two agreements, or 0."""
    placed = _placed(ours, theirs, starts)
    return np.array([max(each[0].strength, each[0].salient) if each else 0 for each in placed])


def _aligned(
    ours: ColumnReader, theirs: ColumnReader, start: Array | None, inlier_share: float
) -> Overlay | None:
    """Align two pictures from a first guess at their map, and judge how well they then agree.

    Stains and another print's tone spoil the faint detail. Such a pair is still sure if its salient
    marks and its framing agree, and `inlier_share`, the share of the overlap's local descriptors
    that are inliers, is high.
    """
    if start is None or not (
        placed := _placed(ours(THUMBNAIL), theirs(THUMBNAIL), start[None, :2])[0]
    ):
        return None
    found, is_reversed = placed
    affine = np.linalg.inv(as_square(found.affine)) if is_reversed else as_square(found.affine)
    if (
        area(found.box) < parameters.TINY_AREA
        and _similarity_under(ours, theirs, affine) < parameters.TINY_SIMILARITY
    ):
        return None
    shift = max(abs(edge - whole) for edge, whole in zip(found.box, WHOLE, strict=True))
    strength, salient = (discounted(each, affine) for each in (found.strength, found.salient))
    is_sure = strength >= parameters.COPY_AGREEMENT or (
        salient >= parameters.STAINED_AGREEMENT
        and shift <= parameters.STAINED_SHIFT
        and inlier_share >= parameters.STAINED_INLIER_SHARE
    )
    is_possible = is_sure or (
        max(strength, salient) >= parameters.POSSIBLE_AGREEMENT
        and inlier_share >= parameters.POSSIBLE_INLIER_SHARE
    )
    return Overlay(affine, found.strength, found.negative, is_sure, is_possible)
