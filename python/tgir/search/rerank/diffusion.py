"""Re-ranking by diffusion, which is personalised PageRank on the gallery's k-NN graph.

The best few candidates are the seeds of a random walk with restart. It reaches views of the same
thing that look unlike the query, by way of the views in between.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from tgir.recipe import DiffusionSettings, Recipe
from tgir.search.candidates import Candidates, Scanned
from tgir.search.encoding import QueryFeatures
from tgir.search.gains import Gains
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS
from tgir.search.gallery.graph import KnnGraph, walk
from tgir.search.selection import best_of
from tgir.search.stages import Reranker


class Diffusion(Reranker):
    """The stage that diffuses scores. Seeds may lie outside a filter, but never outside a view."""

    def __init__(self, settings: DiffusionSettings, graph: KnnGraph) -> None:
        self._settings, self._blends, self._graph = settings, settings.method == "blend", graph
        self.derivations = DESCRIPTORS, self._graph

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        """Return the stage, or None if the recipe has no `diffusion` table."""
        return cls(recipe.diffusion, KnnGraph.of(recipe)) if recipe.diffusion else None

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        """Walk the graph from the best candidates, and let that join or replace the scores."""
        settings = self._settings
        nearest = found.similarity.nearest(settings.seeds, query.visible)
        best = np.unique(np.concatenate([nearest, *(each.positions for each in found.short_lists)]))
        seeds, scores = best_of(best, found.scores(best), settings.seeds)
        restart = (weights := self._graph.affinity(scores)) / max(weights.sum(), 1e-30)
        reached, walked = walk(
            gallery, seeds, restart, settings.alpha, settings.iterations, self._blends
        )
        # Scores fall off geometrically with each hop. This brings them to a cosine's scale.
        diffused = np.sqrt(np.sqrt(walked))
        if self._blends:
            return found.scaled(1 - settings.weight).with_gains(settings.weight * diffused, reached)
        scores = found.similarity.of(np.arange(len(gallery))) - 1
        scores[reached[diffused > 0]] = diffused[diffused > 0]
        similarity = Scanned(scores)
        # The walk replaces all earlier gains, so late hits must gain nothing either.
        return replace(found.scaled(0), similarity=similarity, weight=1, gains=Gains())
