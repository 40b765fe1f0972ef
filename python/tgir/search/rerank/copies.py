"""Template matching: the query's very pixels, in the thumbnails of the leaders."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Pixels
from tgir.describe.columns import ASPECT, THUMBNAIL
from tgir.pictures.boxes import Box
from tgir.recipe import Recipe
from tgir.search.candidates import Candidates, Matches
from tgir.search.encoding import PictureFeatures, QueryFeatures
from tgir.search.exposures import STAINED_SHARE, is_one_exposure
from tgir.search.gallery import Gallery
from tgir.search.rerank.local_matching import SAME, worth_showing
from tgir.search.stages import Reranker
from tgir.search.verdicts import Verdict, among

# Enough to put the picture that a query was cut from before those that only resemble it.
LEAST_AGREEMENT, WEIGHT = 0.8, 30
COPY = "Its fine detail is the same, so it looks like a print, scan or crop of one exposure."


@dataclass(frozen=True)
class TemplateMatching(Reranker):
    """It tries all that most cells match and, if the networks saw the query, so many `leaders`."""

    leaders: int
    columns, looks_again = (THUMBNAIL, ASPECT), True

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        return cls(recipe.cells.sightings) if recipe.cells else None

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        if not ((picture := query.picture) and (matches := found.matches)) or picture.is_blank:
            return found
        positions, shares = found.positions, matches.fits.inliers / matches.fits.overlaps
        order = np.argsort(-found.scores(positions), kind="stable")
        first = 0 if found.reference else self.leaders
        leaders = order[: 0 if picture.is_stored else first]
        is_close = matches.fits.is_same & (shares >= STAINED_SHARE / 2)
        is_close[order[first:]] &= shares[order[first:]] >= STAINED_SHARE
        rows = np.union1d(leaders, np.flatnonzero(is_close & ~np.isin(positions, query.own)))
        agreeing, copies = {}, []
        thumbnails, aspects = (gallery.snapshot.read(n, positions[rows]) for n in self.columns)
        for row, theirs, (aspect,) in zip(rows.tolist(), thumbnails, aspects, strict=True):
            if placed := _placed(picture, matches, row, theirs, aspect if row in leaders else None):
                copies += [positions[row]] * is_one_exposure(placed, float(shares[row]))
                if placed.strength > LEAST_AGREEMENT:
                    agreeing[int(positions[row])] = placed

        def locate(position: int, size: tuple[int, int]) -> Box | None:
            if position in agreeing:
                return worth_showing(agreeing[position].box, True, query.is_region)
            return found.locate(position, size) if found.locate else None

        seen = np.array([*agreeing], np.int64)
        revised = replace(found, locate=locate).with_verdict(Verdict("same", SAME, among(seen)))
        if self.leaders and not picture.is_stored:
            terms = [WEIGHT * (each.strength - LEAST_AGREEMENT) for each in agreeing.values()]
            revised = revised.with_evidence("template", np.array(terms, np.float32), seen)
        return revised.with_verdict(Verdict("copy", COPY, among(np.array(copies, np.int64))))


def _placed(
    picture: PictureFeatures, matches: Matches, row: int, theirs: Pixels, aspect: float | None
) -> ops.Placement | None:
    """From the cells' map. Failing that, and given the picture's `aspect`, by a search."""
    ours, way = picture.column(THUMBNAIL), int(matches.ways[row])
    best = matches.fits.aligned(row, ours[way], theirs) if matches.fits.is_same[row] else None
    # A small crop has too few cells for a map.
    for at in dict.fromkeys((way, 0)) if aspect else ():
        if not (best and best.strength > LEAST_AGREEMENT):
            stretch = float(picture.column(ASPECT)[at, 0] / aspect)
            best = match_template(ours[at], theirs, stretch) or best
    return best


def match_template(query: Pixels, thumbnail: Pixels, stretch: float) -> ops.Placement | None:
    """By normalised cross-correlation. `stretch` is the query's aspect ratio over the picture's."""
    if not (found := ops.slide(query, thumbnail, stretch)):
        return None
    return ops.align(query[:, ::-1] if found.mirrored else query, thumbnail, found.box)
