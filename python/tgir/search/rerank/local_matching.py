"""Local matching: each of the query's cells finds its nearest in a picture, and RANSAC a map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tgir.arrays import Floats, Pixels
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS
from tgir.io.boxes import Box, area
from tgir.recipe import LocalSettings, Recipe
from tgir.search.candidates import Candidates, Matches
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.geometry import Fits, match, mutual
from tgir.search.orientation import Augmentation
from tgir.search.stages import Reranker
from tgir.search.verdicts import Verdict, among

# What a lead over the median is worth. It orders the many hits of a thing that is often pictured.
MEDIAN_WEIGHT = 1 / 8
INLIER_RIVALS = 10
# A whole picture gets a box only in a hit of which it clearly is a part.
LARGEST_PART = 0.6
SAME = "Many of its details match, in the same arrangement."


def leads(cosines: Floats, rivals: int, median_weight: float = MEDIAN_WEIGHT) -> Floats:
    """From (N, cells): by how much each picture matches each cell better than the background does.

    The background is the next best after `rivals` pictures. Sky and grass match everywhere, so
    count for nothing. Nor does lying in the same place, which any two pictures' cells favour.
    """
    ranked = np.sort(cosines, axis=0)
    background, median = ranked[-min(rivals + 1, len(ranked))], ranked[(len(ranked) - 1) // 2]
    over_median = (cosines - median).clip(min=0)
    return np.asarray((cosines - background).clip(min=0) + median_weight * over_median)


def match_augmented(
    queries: Pixels, ways: Sequence[Augmentation], pictures: Pixels, aspects: tuple[Floats, Floats]
) -> Matches:
    """With each picture's best augmentation. `aspects` are the queries' and the pictures'."""
    found, rows = [match(query, pictures) for query in queries], np.arange(len(pictures))
    # Turned back, so that all pictures' cosines compare place for place.
    upright = [np.rot90(c, -way.quarters, (1, 2)) for (c, _), way in zip(found, ways, strict=True)]
    best = np.mean(upright, axis=(2, 3)).argmax(0)
    cosines, nearest = np.stack(upright)[best, rows], np.stack([n for _, n in found])[best, rows]
    # A floor, so that a list of nothing but copies still gives maps.
    weights = leads(cosines, INLIER_RIVALS, MEDIAN_WEIGHT / 2) + np.float32(1e-4)
    is_mutual = np.empty(nearest.shape, bool)
    for at in np.unique(best):
        own = best == at
        is_mutual[own] = mutual(queries[at], pictures[own], nearest[own])
        weights[own] = np.rot90(weights[own], ways[at].quarters, (1, 2))
    fits = Fits.of(nearest, is_mutual, weights, np.stack([aspects[0][best], aspects[1]], axis=1))
    return Matches(best, cosines.reshape(len(pictures), -1), fits)


def worth_showing(box: Box, is_same: bool, is_region: bool) -> Box | None:
    """The box, if a hit should have it."""
    return box if is_region or (is_same and area(box) <= LARGEST_PART) else None


@dataclass(frozen=True)
class LocalMatching(Reranker):
    """It gives the short list's pictures their boxes, and says which show the same place."""

    settings: LocalSettings
    columns = (LOCAL_DESCRIPTORS, ASPECT)

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        return cls(recipe.cells) if recipe.cells else None

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        if not ((picture := query.picture) and len(positions := found.positions)):
            return found
        theirs, shapes = (gallery.snapshot.read(name, positions) for name in self.columns)
        aspects = picture.column(ASPECT)[:, 0], shapes[:, 0]
        matches = match_augmented(picture.column(LOCAL_DESCRIPTORS), picture.ways, theirs, aspects)
        fits, is_same = matches.fits, matches.fits.is_same & (not picture.is_blank)
        rows = {int(positions[row]): int(row) for row in np.flatnonzero(fits.is_placed)}

        def locate(position: int, size: tuple[int, int]) -> Box | None:
            row = rows.get(position)
            return (
                None if row is None else worth_showing(fits.box(row), is_same[row], query.is_region)
            )

        found = replace(found, matches=matches, locate=locate)
        if weight := np.float32(self.settings.weight):
            scores = leads(matches.cosines, self.settings.rivals).mean(1)
            found = found.with_evidence("local matching", weight * scores, positions)
        return found.with_verdict(Verdict("same", SAME, among(positions[is_same])))
