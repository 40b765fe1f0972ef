"""The first stage of each kind of query."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, unit_length
from tgir.describe.patches import patch_box
from tgir.io.boxes import Box
from tgir.recipe import Part, Recipe, TextSettings
from tgir.search.candidates import Candidates, Cosine, Scanned
from tgir.search.encoding import QueryFeatures
from tgir.search.fit.transform import DescriptorTransform
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS, PATCHES, RowTable, VectorTable
from tgir.search.orientation import LEADERS
from tgir.search.stages import Retriever
from tgir.search.text import exact_matches
from tgir.store import Snapshot

# More than a cosine and keywords can differ by.
EXACT_BONUS = 3


def _encoded(snapshot: Snapshot, transform: DescriptorTransform, positions: Ints) -> Array:
    return transform.quantiser().encode(transform.apply(transform.stored(snapshot, positions)))


def _embeddings(snapshot: Snapshot, transform: DescriptorTransform, positions: Ints) -> Array:
    """Not whitened: a text's embedding compares only with the model's own."""
    assert transform.recipe.text
    return unit_length(snapshot.read(transform.recipe.text.part, positions)).astype(np.float16)


CODES, EMBEDDINGS = RowTable("codes", _encoded), VectorTable("embeddings", _embeddings)


class PictureRetriever(Retriever):
    """For a query that has a picture."""

    def takes(self, query: QueryFeatures) -> bool:
        return query.picture is not None


@dataclass(frozen=True)
class DenseRetriever(PictureRetriever):
    """k-NN by the cosine of whitened descriptors."""

    recipe: Recipe
    derivations = (DESCRIPTORS,)

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        return None if recipe.has_patches or recipe.code else cls(recipe)

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        vectors, recipe = gallery.vectors(DESCRIPTORS.name), self.recipe
        penalty = recipe.turns.handicap if recipe.turns else 0
        cosines = [Cosine(vectors, q.descriptors, penalty, self._depth(q)) for q in queries]
        if not recipe.expansion:  # which would replace the query vectors
            Cosine.batched_knn(cosines)
        return (Candidates(c, q.allowed(gallery)) for c, q in zip(cosines, queries, strict=True))

    def _depth(self, query: QueryFeatures) -> int:
        """How many of the unfiltered nearest the later stages are likely to ask for."""
        diffusion, local = self.recipe.diffusion, self.recipe.cells
        if not (query.rerank and (diffusion or local)):
            return 0 if query.is_filtered else max(query.k + 1, LEADERS)
        return max(
            query.k + (diffusion.seeds if diffusion else 1), local.short_list if local else 0
        )


@dataclass(frozen=True)
class PatchRetriever(PictureRetriever):
    """Razavian's spatial search: the mean distance of the query's patches to their nearest."""

    part: Part
    derivations = (PATCHES,)

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        return cls(recipe.ranked_parts[0]) if recipe.has_patches else None

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        for query in queries:
            patches = query.descriptors[0]
            scores = Scanned(gallery.scan(PATCHES.name, partial(self._scores, patches)))
            locate = partial(self._nearest_patch, gallery, patches)
            yield Candidates(scores, query.allowed(gallery), locate=locate)

    @staticmethod
    def _scores(query: Floats, table: Array) -> Floats:
        """For a single patch, this would be the cosine."""
        distances, _ = ops.match_patches(query, table)
        return np.asarray(1 - distances * distances / 2)

    def _nearest_patch(
        self, gallery: Gallery, query: Floats, position: int, size: tuple[int, int]
    ) -> Box:
        """To the query as a whole, which is its first patch."""
        _, nearest = ops.match_patches(
            query[:1], gallery.slots.gather(PATCHES.name, np.array([position]))
        )
        return patch_box(self.part, int(nearest[0, 0]), size)


class CodeRetriever(PictureRetriever):
    """By the Hamming or city-block distance of compact codes."""

    derivations = (CODES,)

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        return cls() if recipe.code else None

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        quantiser = gallery.transform.quantiser()
        for query in queries:
            scores = gallery.scan(CODES.name, partial(quantiser.similarities, query.descriptors[0]))
            yield Candidates(Scanned(scores), query.allowed(gallery))


class WordRetriever(Retriever):
    """By the captions' keywords and, with an image-text model, by what the pictures show."""

    def __init__(self, settings: TextSettings | None) -> None:
        self._settings = settings
        self.columns, self.derivations = ([settings.part], [EMBEDDINGS]) if settings else ([], [])

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        return cls(recipe.text)

    def takes(self, query: QueryFeatures) -> bool:
        return query.text is not None

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        cosines = [
            Cosine(
                gallery.vectors(EMBEDDINGS.name), q.embedding[None], 0, q.k * (not q.is_filtered)
            )
            for q in queries
            if q.embedding is not None
        ]
        Cosine.batched_knn(cosines)
        weight = self._settings.keyword_weight if self._settings else 1
        for at, query in enumerate(queries):
            keywords, allowed = (
                query.keyword_scores(gallery) * np.float32(weight),
                query.allowed(gallery),
            )
            exact = gallery.snapshot.positions(exact_matches(str(query.text), query.quoting))
            keywords[exact] += EXACT_BONUS + weight * bool(self._settings)
            if cosines:
                yield Candidates(cosines[at], allowed).with_evidence("keywords", keywords)
            else:
                yield Candidates(Scanned(keywords), allowed & (keywords > 0))


class FilterRetriever(Retriever):
    """For a filter alone: all that pass, in the order in which they were indexed."""

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        return cls()

    def takes(self, query: QueryFeatures) -> bool:
        return True

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        equal = Scanned(np.ones(len(gallery), np.float32))
        for query in queries:
            allowed = query.allowed(gallery)
            allowed[np.flatnonzero(allowed)[query.k :]] = False  # which spares sorting the ties
            yield Candidates(equal, allowed)


RETRIEVERS = (DenseRetriever, PatchRetriever, CodeRetriever, WordRetriever, FilterRetriever)
