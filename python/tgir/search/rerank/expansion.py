"""Alpha query expansion: the query moves towards its nearest neighbours."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tgir.arrays import unit_length
from tgir.recipe import ExpansionSettings, Recipe
from tgir.search.candidates import Candidates, Cosine
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.stages import Reranker


@dataclass(frozen=True)
class QueryExpansion(Reranker):
    """With a power of 0, it is average query expansion."""

    settings: ExpansionSettings

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        return cls(recipe.expansion) if recipe.expansion else None

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        plain = found.similarity
        assert isinstance(plain, Cosine)
        count, expanded = self.settings.neighbours, []
        lists = plain.vectors.nearest(plain.queries, count + len(query.own), query.visible)
        for vector, nearest, cosines in zip(plain.queries, *lists, strict=True):
            others = np.flatnonzero(~np.isin(nearest, [-1, *query.own]))[:count]
            weights = cosines[others].clip(min=0) ** np.float32(self.settings.power)
            expanded.append(unit_length(vector + weights @ plain.vectors.rows(nearest[others])))
        return replace(
            found, similarity=Cosine(plain.vectors, np.stack(expanded), plain.penalty, plain.depth)
        )
