"""Local matching: each of the query's binary local descriptors finds its nearest in a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, Pixels
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS
from tgir.io.boxes import Box, area
from tgir.recipe import LocalSettings, Recipe
from tgir.search.candidates import Candidates
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.orientation import Augmentation
from tgir.search.stages import Reranker

# What a lead over the median is worth. It orders the many hits of a thing that is often pictured.
MEDIAN_WEIGHT = 1 / 8
# A whole picture gets a box only in a hit of which it clearly is a part.
LARGEST_PART, LEAST_SUPPORT = 0.6, 0.3
# Matches that agree on no place still pile up somewhere, and then win at the smallest size.
STRAY_AREA = 0.01


def match(query: Pixels, pictures: Pixels) -> tuple[Floats, Array]:
    """For (S, S, B) and (N, S, S, B) descriptors, the best matches' cosines and numbers."""
    width = query.shape[-1]
    flat = pictures.reshape(len(pictures), query.size // width, width)
    distances, nearest = ops.match_cells(query.reshape(-1, width), flat)
    cosines = 1 - distances.astype(np.float32) / (4 * width)
    return cosines.reshape(pictures.shape[:3]), nearest.reshape(pictures.shape[:3])


def match_scores(cosines: Floats, background_rank: int) -> Floats:
    """From (N, descriptors): by how much each picture matches better than the background does.

    The background is the next best after `background_rank` pictures. Sky and grass match
    everywhere, so count for nothing.
    """
    ranked = np.sort(cosines, axis=0)
    background = ranked[-min(background_rank + 1, len(ranked))]
    over_median = (cosines - ranked[(len(ranked) - 1) // 2]).clip(min=0)
    return np.asarray(((cosines - background).clip(min=0) + MEDIAN_WEIGHT * over_median).mean(1))


def match_augmented(
    queries: Pixels, ways: Sequence[Augmentation], pictures: Pixels
) -> tuple[Ints, Floats, Array]:
    """Each picture's best augmentation of the query, with its cosines and matches.

    The cosines, (N, descriptors), are turned back, so that all pictures' compare place for place.
    """
    found = [match(query, pictures) for query in queries]
    cosines = np.stack(
        [np.rot90(c, -a.quarters, (1, 2)) for (c, _), a in zip(found, ways, strict=True)]
    ).reshape(len(queries), len(pictures), -1)
    best, rows = cosines.mean(2).argmax(0), np.arange(len(pictures))
    return best, cosines[best, rows], np.stack([nearest for _, nearest in found])[best, rows]


def worth_showing(box: Box, is_supported: bool, is_region: bool) -> Box | None:
    """The box, if a hit should have it."""
    if is_region:
        return box if is_supported or area(box) > STRAY_AREA else None
    return box if is_supported and area(box) <= LARGEST_PART else None


@dataclass(frozen=True)
class LocalMatching(Reranker):
    """It scores the short list. Hough voting then gives a hit its box."""

    settings: LocalSettings
    columns = (LOCAL_DESCRIPTORS, ASPECT)

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        return cls(recipe.cells) if recipe.cells else None

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        if not ((picture := query.picture) and len(positions := found.positions)):
            return found
        theirs = gallery.snapshot.read(LOCAL_DESCRIPTORS, positions)
        best, cosines, nearest = match_augmented(
            picture.column(LOCAL_DESCRIPTORS), picture.ways, theirs
        )
        stretches = picture.column(ASPECT)[best, 0] / gallery.snapshot.read(ASPECT, positions)[:, 0]
        rows = {position: row for row, position in enumerate(positions.tolist())}

        def locate(position: int, size: tuple[int, int]) -> Box | None:
            if (row := rows.get(position)) is None:
                return None
            vote = ops.hough_vote(nearest[row], float(stretches[row]))
            return worth_showing(vote.box, vote.strength >= LEAST_SUPPORT, query.is_region)

        scores = np.float32(self.settings.weight) * match_scores(cosines, self.settings.rivals)
        return replace(
            found.with_evidence("local matching", scores, positions),
            augmentations=best,
            locate=locate,
        )
