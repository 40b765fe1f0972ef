"""Verification by template matching: the query's very pixels, in the leaders' thumbnails."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image
from scipy import fft

from tgir.arrays import Array, Pixels
from tgir.describe.columns import ASPECT, THUMBNAIL
from tgir.io.boxes import Box
from tgir.recipe import Recipe
from tgir.search.candidates import Candidates
from tgir.search.encoding import PictureFeatures, QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.geometry import Alignment, aligned, detail
from tgir.search.rerank.local_matching import worth_showing
from tgir.search.stages import Reranker

# The root of the query's area over the picture's.
SCALES = 2 ** (np.arange(-19, 2) / 8)
FEWEST_PIXELS = 7
LEAST_CORRELATION = 0.4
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
            [WEIGHT * (each.agreement - LEAST_AGREEMENT) for each in verified.values()], np.float32
        )
        return replace(
            found.with_evidence("verification", terms, np.array([*verified], np.int64)),
            locate=locate,
        )


def _verified(
    gallery: Gallery, picture: PictureFeatures, position: int, augmentation: int
) -> Alignment | None:
    """Under the augmentation that local matching chose, or else as the query was given."""
    thumbnail, aspect = (
        gallery.snapshot.read(n, np.array([position]))[0] for n in (THUMBNAIL, ASPECT)
    )
    for way in dict.fromkeys((augmentation, 0)):
        stretch = float(picture.column(ASPECT)[way, 0] / aspect[0])
        alignment = match_template(picture.column(THUMBNAIL)[way], thumbnail, stretch)
        if alignment and alignment.agreement > LEAST_AGREEMENT:
            return alignment
    return None


def match_template(query: Pixels, thumbnail: Pixels, stretch: float) -> Alignment | None:
    """By normalised cross-correlation. `stretch` is the query's aspect ratio over the picture's."""
    found = _slide(query, thumbnail, stretch)
    return aligned(found[0], thumbnail, found[1]) if found else None


def _slide(query: Pixels, thumbnail: Pixels, stretch: float) -> tuple[Pixels, Box] | None:
    """The query or its mirror image, and the box at which its detail correlates best."""
    side = len(thumbnail)
    sizes = np.rint(side * SCALES[:, None] * [stretch**0.5, stretch**-0.5]).astype(int)
    sizes = sizes[(sizes.min(1) >= FEWEST_PIXELS) & (sizes.max(1) <= 1.2 * side)]
    if not len(sizes):
        return None
    shape = (padded := side * 8 // 5), padded  # room to overhang
    theirs = detail(thumbnail)
    spectrum, energy = fft.rfft2(theirs, shape), fft.rfft2(theirs * theirs, shape)

    def slid(over: Array, pieces: Sequence[Array]) -> Array:
        sums: Array = fft.irfft2(over * fft.rfft2(np.stack(pieces), shape).conj(), shape)
        return sums

    best, found = 0.0, None
    for width, height in sizes.tolist():
        ours = detail(np.asarray(Image.fromarray(query).resize((width, height))))
        own = float(np.vdot(ours, ours)) + 1e-6
        under = slid(energy, [np.ones_like(ours)]).clip(min=own / 2)
        correlations = slid(spectrum, [ours, ours[:, ::-1]]) / np.sqrt(own * under)
        mirrored, y, x = map(int, np.unravel_index(correlations.argmax(), correlations.shape))
        # A small piece correlates well by chance.
        weight = (correlation := correlations[mirrored, y, x]) * (width * height) ** 0.25
        if correlation >= LEAST_CORRELATION and weight > best:
            x, y = (at - padded * (at > side - FEWEST_PIXELS) for at in (x, y))
            box = x / side, y / side, (x + width) / side, (y + height) / side
            best, found = weight, (query[:, ::-1] if mirrored else query, box)
    return found
