"""Geometric verification: matches that agree on one map are the evidence for "the same place"."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from tgir.recipe import Recipe, VerificationSettings
from tgir.search.candidates import Candidates
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.rerank.local_matching import leads
from tgir.search.stages import Reranker

NAME = "verification"


@dataclass(frozen=True)
class GeometricVerification(Reranker):
    """It reorders only the first few. Among many views of one thing, diffusion knows better."""

    settings: VerificationSettings
    rivals: int
    looks_again = True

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
        first = found.reference or matches
        usual = first.cosines[~np.isin(first.positions, query.own)]
        local = leads(
            matches.cosines[rows], usual if len(usual) else first.cosines, self.rivals
        ).mean(1)
        # Roots, as the first few matches say the most. These take the cosine's place.
        scores = settings.inliers * np.sqrt(matches.fits.scores[rows])
        scores += settings.local * np.sqrt(local) + settings.place * place
        scores -= found.similarity.of(positions)
        if not found.reference:
            floor = float(np.sort(scores)[-min(settings.leaders + 1, len(scores))])
            found = replace(found, floors={**found.floors, NAME: floor})
            # The query's own picture must lead the diffusion, but not drown the other seeds.
            scores = np.append(scores, [scores.max()] * len(query.own))
            positions = np.append(positions, query.own)
        gains = (scores - found.floors.get(NAME, np.inf)).clip(min=0)
        if found.reference:  # or a longer list would reorder a shorter one's hits by mere luck
            gains *= matches.fits.is_same[rows]
        return found.with_evidence(NAME, gains.astype(np.float32), positions)
