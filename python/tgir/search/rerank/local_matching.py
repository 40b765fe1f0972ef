"""Local matching: each of the query's cells finds its nearest in a picture, and RANSAC a map."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tgir.arrays import Floats, Ints
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS
from tgir.pictures.boxes import Box, area
from tgir.recipe import LocalSettings, Recipe
from tgir.search.candidates import Candidates, Matches
from tgir.search.encoding import PictureFeatures, QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.geometry import Fits, match, mutual
from tgir.search.stages import Reranker
from tgir.search.verdicts import Verdict, among
from tgir.store import Snapshot

# What a lead over the median is worth. It orders the many hits of a thing that is often pictured.
MEDIAN_WEIGHT = 1 / 8
INLIER_RIVALS = 10
# A whole picture gets a box only in a hit of which it clearly is a part.
LARGEST_PART = 0.6
SAME = "Many of its details match, in the same arrangement."


def leads(
    cosines: Floats, usual: Floats, rivals: int, median_weight: float = MEDIAN_WEIGHT
) -> Floats:
    """From (N, cells): by how much each picture matches each cell better than the `usual` ones do.

    That is the next best after `rivals` of them. Sky and grass match everywhere, so count for
    nothing. Nor does lying in the same place, which any two pictures' cells favour.
    """
    ranked = np.sort(usual, axis=0)
    background, median = ranked[-min(rivals + 1, len(ranked))], ranked[(len(ranked) - 1) // 2]
    over_median = (cosines - median).clip(min=0)
    return np.asarray((cosines - background).clip(min=0) + median_weight * over_median)


def match_augmented(
    picture: PictureFeatures, snapshot: Snapshot, positions: Ints, reference: Matches | None
) -> Matches:
    """With the augmentation of the query that suits each of these pictures."""
    queries, ways = picture.column(LOCAL_DESCRIPTORS), picture.ways
    pictures = snapshot.read(LOCAL_DESCRIPTORS, positions)
    found, rows = [match(query, pictures) for query in queries], np.arange(len(pictures))
    # Turned back, so that all pictures' cosines compare place for place.
    upright = [np.rot90(c, -way.quarters, (1, 2)) for (c, _), way in zip(found, ways, strict=True)]
    best = np.mean(upright, axis=(2, 3)).argmax(0)
    cosines, nearest = np.stack(upright)[best, rows], np.stack([n for _, n in found])[best, rows]
    flat = cosines.reshape(len(pictures), -1)
    usual = reference.cosines if reference else flat
    weights = leads(flat, usual, INLIER_RIVALS, MEDIAN_WEIGHT / 2).reshape(cosines.shape)
    is_mutual = np.empty(nearest.shape, bool)
    for at in np.unique(best):
        own = best == at
        is_mutual[own] = mutual(queries[at], pictures[own], nearest[own])
        weights[own] = np.rot90(weights[own], ways[at].quarters, (1, 2))
    as_matched = np.stack([c for c, _ in found])[best, rows]
    shapes = np.hstack([picture.column(ASPECT)[best], snapshot.read(ASPECT, positions)])
    fits = Fits.of(nearest, is_mutual, as_matched, weights, shapes)
    return Matches(positions, best, flat, fits)


def worth_showing(box: Box, is_same: bool, is_region: bool) -> Box | None:
    """The box, if a hit should have it."""
    return box if is_region or (is_same and area(box) <= LARGEST_PART) else None


@dataclass(frozen=True)
class LocalMatching(Reranker):
    """It gives the short list's pictures their boxes, and says which show the same place."""

    settings: LocalSettings
    columns, looks_again = (LOCAL_DESCRIPTORS, ASPECT), True

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        return cls(recipe.cells) if recipe.cells else None

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        if not ((picture := query.picture) and len(positions := found.positions)):
            return found
        matches = match_augmented(picture, gallery.snapshot, positions, found.reference)
        fits, is_same = matches.fits, matches.fits.is_same & (not picture.is_blank)
        rows = {int(positions[row]): int(row) for row in np.flatnonzero(fits.is_placed)}

        def locate(position: int, size: tuple[int, int]) -> Box | None:
            if (row := rows.get(position)) is None:
                return earlier(position, size) if earlier else None
            return worth_showing(fits.box(row), is_same[row], query.is_region)

        earlier, found = found.locate, replace(found, matches=matches, locate=locate)
        if weight := np.float32(self.settings.weight):
            scores = leads(
                matches.cosines, (found.reference or matches).cosines, self.settings.rivals
            ).mean(1)
            found = found.with_evidence("local matching", weight * scores, positions)
        return found.with_verdict(Verdict("same", SAME, among(positions[is_same])))
