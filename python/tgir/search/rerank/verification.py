"""Verification by template matching: the query's very pixels, in the leaders' thumbnails."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Pixels
from tgir.describe.columns import ASPECT, THUMBNAIL
from tgir.io.boxes import Box
from tgir.recipe import Recipe
from tgir.search.candidates import Candidates
from tgir.search.encoding import PictureFeatures, QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.rerank.local_matching import worth_showing
from tgir.search.stages import Reranker

# Enough to put the picture that a query was cut from before those that only resemble it.
LEAST_AGREEMENT, WEIGHT = 0.8, 30


@dataclass(frozen=True)
class TemplateVerification(Reranker):
    """It tries so many of the short list's `leaders`, for a query that the networks saw."""

    leaders: int
    columns = (THUMBNAIL, ASPECT)

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        return cls(recipe.cells.sightings) if recipe.cells and recipe.cells.sightings else None

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        if not query.picture or query.picture.is_stored or found.augmentations is None:
            return found
        verified = {}
        for row in np.argsort(-found.scores(found.positions), kind="stable")[: self.leaders]:
            position, augmentation = int(found.positions[row]), int(found.augmentations[row])
            if alignment := _verified(gallery, query.picture, position, augmentation):
                verified[position] = alignment

        def locate(position: int, size: tuple[int, int]) -> Box | None:
            if position in verified:
                return worth_showing(verified[position].box, True, query.is_region)
            return found.locate(position, size) if found.locate else None

        terms = np.array(
            [WEIGHT * (each.strength - LEAST_AGREEMENT) for each in verified.values()], np.float32
        )
        return replace(
            found.with_evidence("verification", terms, np.array([*verified], np.int64)),
            locate=locate,
        )


def _verified(
    gallery: Gallery, picture: PictureFeatures, position: int, augmentation: int
) -> ops.Placement | None:
    """Under the augmentation that local matching chose, or else as the query was given."""
    thumbnail, aspect = (
        gallery.snapshot.read(n, np.array([position]))[0] for n in (THUMBNAIL, ASPECT)
    )
    for way in dict.fromkeys((augmentation, 0)):
        stretch = float(picture.column(ASPECT)[way, 0] / aspect[0])
        alignment = match_template(picture.column(THUMBNAIL)[way], thumbnail, stretch)
        if alignment and alignment.strength > LEAST_AGREEMENT:
            return alignment
    return None


def match_template(query: Pixels, thumbnail: Pixels, stretch: float) -> ops.Placement | None:
    """By normalised cross-correlation. `stretch` is the query's aspect ratio over the picture's."""
    if not (found := ops.slide(query, thumbnail, stretch)):
        return None
    return ops.align(query[:, ::-1] if found.mirrored else query, thumbnail, found.box)
