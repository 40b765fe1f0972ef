"""Diffusion: similarity spreads from the query's best matches along the k-NN graph."""

from dataclasses import replace
from typing import Self

import numpy as np

from tgir.recipe import DiffusionSettings, Recipe
from tgir.search.candidates import Candidates, Scanned, best_of
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS
from tgir.search.gallery.graph import KnnGraph, walk
from tgir.search.stages import Reranker


class Diffusion(Reranker):
    """The seeds may be outside a filter, but never outside a restricted view."""

    def __init__(self, settings: DiffusionSettings) -> None:
        self._settings, self._blends = settings, settings.method == "blend"
        is_symmetric = self._blends or settings.mutual
        self._graph = KnnGraph(settings.neighbours, settings.power, settings.mutual, is_symmetric)
        self.derivations = DESCRIPTORS, self._graph

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        return cls(recipe.diffusion) if recipe.diffusion else None

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        settings = self._settings
        leaders = np.union1d(
            found.similarity.nearest(settings.seeds, query.visible), found.positions
        )
        seeds, scores = best_of(leaders, found.scores(leaders), settings.seeds)
        restart = (weights := self._graph.affinity(scores)) / max(weights.sum(), 1e-30)
        walked = walk(gallery, seeds, restart, settings.alpha, settings.iterations, self._blends)
        # Scores fall off geometrically with each hop. This brings them to a cosine's scale.
        diffused = np.sqrt(np.sqrt(walked))
        if self._blends:
            return found.scaled(1 - settings.weight).with_evidence(
                "diffusion", np.float32(settings.weight) * diffused
            )
        unreached = found.similarity.of(np.arange(len(gallery))) - 1
        similarity = Scanned(np.where(diffused > 0, diffused, unreached))
        return replace(found, similarity=similarity, weight=1, evidence={})
