"""The short list for local matching: the nearest pictures, and those with a like region."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Array, Ints, Mask, Pixels
from tgir.describe.columns import LOCAL_DESCRIPTORS
from tgir.recipe import Recipe
from tgir.search.candidates import Candidates
from tgir.search.encoding import PictureFeatures, QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import RowTable
from tgir.search.stages import Reranker

REGIONS_ACROSS = 5
REGION_SIDE = 0.25
"""Over the picture's side."""


def whole_signatures(descriptors: Pixels) -> Pixels:
    """(N, S, S, B) binary local descriptors to (N, B): each bit as most of a picture's have it."""
    return _majorities(descriptors, np.ones((1, descriptors.shape[1]), np.float32))[:, 0]


def regional_signatures(descriptors: Pixels) -> Pixels:
    """The same for each of a grid of overlapping squares: (N, regions, B)."""
    side = descriptors.shape[1]
    length = max(1, round(REGION_SIDE * side))
    starts = np.unique(np.linspace(0, side - length, REGIONS_ACROSS).round())
    offsets = np.arange(side) - starts[:, None]
    return _majorities(descriptors, ((offsets >= 0) & (offsets < length)).astype(np.float32))


def _majorities(descriptors: Pixels, spans: Array) -> Pixels:
    regions = np.kron(spans, spans)
    half = regions.sum(1, keepdims=True) / 2
    rows = descriptors.reshape(len(descriptors), -1, descriptors.shape[-1])
    return np.stack([np.packbits(regions @ np.unpackbits(r, axis=1) > half, axis=1) for r in rows])


SIGNATURES = RowTable(
    "signatures", lambda snapshot, _, at: regional_signatures(snapshot.read(LOCAL_DESCRIPTORS, at))
)


def nearest_by_region(gallery: Gallery, descriptors: Pixels, k: int, allowed: Mask) -> Ints:
    """Up to `k` allowed pictures, with the regions that are most like any of these queries."""
    queries, positions = whole_signatures(descriptors), np.flatnonzero(allowed)
    distances = gallery.scan(
        SIGNATURES.name, lambda table: reduce(np.minimum, ops.match_cells(queries, table)[0].T)
    )
    ranks = distances[positions].astype(np.int64) * len(allowed) + positions
    nearest: Ints = np.sort(np.partition(ranks, k)[:k] if k < len(ranks) else ranks)
    return nearest % len(allowed)


@dataclass(frozen=True)
class RegionShortList(Reranker):
    """A stored picture is a whole one, so only a query that the networks saw looks for regions."""

    length: int
    columns, derivations, looks_again = (LOCAL_DESCRIPTORS,), (SIGNATURES,), True

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        return cls(recipe.cells.short_list) if recipe.cells else None

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        if not query.picture:
            return found
        if found.reference:
            wanted = found.positions
            if query.is_filtered:  # or look-alikes outside it would crowd out all that pass
                wanted = np.append(
                    wanted, self._listed(gallery, query.picture, found, found.allowed)
                )
            return replace(found, positions=np.setdiff1d(wanted, found.reference.positions))
        # Whatever the filter, so that no score or verdict depends on it. The query's own picture
        # is listed too, as it leads the diffusion.
        eligible = np.ones(len(gallery), bool) if query.visible is None else query.visible.copy()
        eligible[gallery.blanks] &= query.picture.is_blank
        return replace(found, positions=self._listed(gallery, query.picture, found, eligible))

    def _listed(
        self, gallery: Gallery, picture: PictureFeatures, found: Candidates, eligible: Mask
    ) -> Ints:
        positions = np.sort(found.similarity.nearest(self.length, eligible))
        if picture.is_stored:
            return positions
        own = picture.column(LOCAL_DESCRIPTORS)
        return np.union1d(positions, nearest_by_region(gallery, own, self.length, eligible))
