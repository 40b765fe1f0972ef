"""Geometric verification: matches that agree on one map are the evidence for "the same place"."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from tgir.recipe import Recipe, VerificationSettings
from tgir.search.candidates import Candidates
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.rerank.local_matching import leads
from tgir.search.stages import Reranker


@dataclass(frozen=True)
class GeometricVerification(Reranker):
    """It reorders only the first few. Among many views of one thing, diffusion knows better."""

    settings: VerificationSettings
    rivals: int

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        cells, settings = recipe.cells, recipe.verification
        return cls(settings, cells.rivals) if settings and cells else None

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        rows = np.flatnonzero(~np.isin(found.positions, query.own))
        if not (query.picture and (matches := found.matches) and len(rows)):
            return found
        settings, positions, places = self.settings, found.positions[rows], gallery.transform.places
        theirs = places(partial(gallery.snapshot.read, positions=positions))
        place = (theirs * places(query.picture.column)[matches.ways[rows]]).sum(1)
        local = leads(matches.cosines[rows], self.rivals).mean(1)
        # Roots, as the first few matches say the most. These take the cosine's place.
        scores = settings.inliers * np.sqrt(matches.fits.scores[rows])
        scores += settings.local * np.sqrt(local) + settings.place * place
        scores -= found.similarity.of(positions)
        gains = (scores - np.sort(scores)[-min(settings.leaders + 1, len(scores))]).clip(min=0)
        terms = np.append(gains, [gains.max()] * len(query.own)).astype(np.float32)
        return found.with_evidence("verification", terms, np.append(positions, query.own))
