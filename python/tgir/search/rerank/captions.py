"""Captions guide: pictures whose captions are like the query's move up, as far as that is safe."""

from typing import Self

import numpy as np

from tgir.recipe import DiffusionSettings, Recipe
from tgir.search.candidates import Candidates
from tgir.search.captions import caption_similarities, like_captions, trust
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.geometry import FEWEST_PLACED, SURE_INLIERS
from tgir.search.rerank.diffusion import Diffusion
from tgir.search.stages import Reranker

# Under this, a like caption is too likely to be luck to be named as the reason for a hit.
LEAST_TRUST = 0.25


class CaptionGuidance(Reranker):
    """A picture with no caption of its own borrows that of its best hit, if that is verified."""

    def __init__(self, weight: float, graph: DiffusionSettings) -> None:
        self._weight, self.derivations = weight, Diffusion(graph).derivations

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        graph = recipe.diffusion or DiffusionSettings()
        return cls(recipe.captions.weight, graph) if recipe.captions else None

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        if query.catalogue is None or query.text is not None:
            return found
        source, share = (int(query.own[0]), 1.0) if query.is_captioned else _lender(query, found)
        if not share:
            return found
        if not (alike := caption_similarities(gallery, query, source)).any():
            return found
        with query.catalogue() as reader:
            if not (trusted := trust(reader, gallery)):
                return found
        found = found.with_evidence("captions", np.float32(self._weight * trusted * share) * alike)
        is_reason = query.is_captioned and trusted >= LEAST_TRUST
        return found.with_verdict(like_captions(alike)) if is_reason else found


def _lender(query: QueryFeatures, found: Candidates) -> tuple[int, float]:
    """The best other picture's position, and how surely it shows the same place."""
    rows = np.flatnonzero(~np.isin(found.positions, query.own))
    if not (found.matches and len(rows)):
        return 0, 0
    best = rows[found.scores(found.positions[rows]).argmax()]
    share = (found.matches.fits.inliers[best] - FEWEST_PLACED) / (SURE_INLIERS - FEWEST_PLACED)
    return int(found.positions[best]), float(np.clip(share, 0, 1))
