"""The retrievers, of which one gives each kind of query its first ranking.

Encoded queries go in, and `Candidates` come out. A picture is searched for by k-NN on descriptors,
patches or codes. The retriever for words has a module of its own.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints
from tgir.describe.patches import patch_box
from tgir.pictures.boxes import Box
from tgir.recipe import Part, Recipe
from tgir.search import parameters
from tgir.search.candidates import Candidates, Cosine, Equal, Scanned
from tgir.search.captions import caption_similarities, similar_caption_verdict
from tgir.search.encoding import QueryFeatures
from tgir.search.fit.transform import DescriptorTransform
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS, PATCHES, RowTable
from tgir.search.stages import Retriever
from tgir.search.verdicts import WEAK, Verdict
from tgir.search.word_retriever import WordRetriever
from tgir.store import Snapshot
from tgir.text.messages import Message

DEEPEST_FOR_A_FILTER = 500
"""How deep an unfiltered k-NN search may go in order to spare a filtered one."""


def _encoded(snapshot: Snapshot, transform: DescriptorTransform, positions: Ints) -> Array:
    return transform.quantiser().encode(transform.apply(transform.stored(snapshot, positions)))


CODES = RowTable("codes", _encoded)


class PictureRetriever(Retriever):
    """The base of the retrievers for a query that has a picture."""

    def takes(self, query: QueryFeatures) -> bool:
        """Take any query that has a picture."""
        return query.picture is not None


@dataclass(frozen=True)
class DenseRetriever(PictureRetriever):
    """The retriever that ranks by the cosine of whitened global descriptors."""

    recipe: Recipe
    derivations = (DESCRIPTORS,)

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        """Return the retriever, or None if the recipe uses patches or codes."""
        return None if recipe.has_patches or recipe.code else cls(recipe)

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        """Run one k-NN search for the whole batch, and yield each query's candidates."""
        vectors, recipe = gallery.vectors(DESCRIPTORS.name), self.recipe
        penalty = recipe.turns.handicap if recipe.turns else 0
        cosines = [Cosine(vectors, q.descriptors, penalty, self._depth(q)) for q in queries]
        if not recipe.expansion:  # Expansion would replace the query vectors.
            Cosine.batched_knn(cosines)
        return (Candidates(c, q.allowed(gallery)) for c, q in zip(cosines, queries, strict=True))

    def _depth(self, query: QueryFeatures) -> int:
        """Estimate how many of the unfiltered nearest pictures the later stages will ask for."""
        diffusion, local, k = self.recipe.diffusion, self.recipe.cells, query.asked.end
        if not (query.asked.rerank and (diffusion or local)):
            return max(k + 1, parameters.PROBED_NEIGHBOURS) if query.passing is None else 0
        depths = [k + (diffusion.seeds if diffusion else 1), local.short_list + 1 if local else 0]
        if query.passing is not None:  # A search deep enough to hold k that pass spares a second.
            share = max(int(np.count_nonzero(query.passing)), 1) / len(query.passing)
            if (enough := math.ceil((k + 3 * math.sqrt(k)) / share)) <= DEEPEST_FOR_A_FILTER:
                depths.append(enough)
        return max(depths)


@dataclass(frozen=True)
class PatchRetriever(PictureRetriever):
    """The retriever for Razavian's spatial search, which matches each patch with its nearest."""

    part: Part
    derivations = (PATCHES,)

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        """Return the retriever, or None if the recipe has no patches."""
        return cls(recipe.ranked_parts[0]) if recipe.has_patches else None

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        """Score every picture by the mean distance of the query's patches to their nearest."""
        for query in queries:
            patches = query.descriptors[0]
            scores = Scanned(gallery.scan(PATCHES.name, partial(self._scores, patches)))
            locate = partial(self._nearest_patch, gallery, patches)
            yield Candidates(scores, query.allowed(gallery), locators=[locate])

    @staticmethod
    def _scores(query: Floats, table: Array) -> Floats:
        """Turn mean patch distances into scores. For a single patch, the score is the cosine."""
        distances, _ = ops.match_patches(query, table)
        return np.asarray(1 - distances * distances / 2)

    def _nearest_patch(
        self, gallery: Gallery, query: Floats, position: int, size: tuple[int, int]
    ) -> Box:
        """Return the normalised box of a picture's patch that is nearest to the whole query."""
        _, nearest = ops.match_patches(
            query[:1], gallery.slots.gather(PATCHES.name, np.array([position]))
        )
        return patch_box(self.part, int(nearest[0, 0]), size)


class CodeRetriever(PictureRetriever):
    """The retriever that ranks by the Hamming or city-block distance of compact codes."""

    derivations = (CODES,)

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        """Return the retriever, or None if the recipe has no code."""
        return cls() if recipe.code else None

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        """Compare each query's code with that of every picture."""
        quantiser = gallery.transform.quantiser()
        for query in queries:
            scores = gallery.scan(CODES.name, partial(quantiser.similarities, query.descriptors[0]))
            yield Candidates(Scanned(scores), query.allowed(gallery))


class CaptionRetriever(Retriever):
    """The retriever for a search by id with `using="catalogue"`."""

    def takes(self, query: QueryFeatures) -> bool:
        """Take a query that names a record, but does not use its picture."""
        return bool(len(query.own))

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        """Rank the pictures by their captions' similarity to that of the query's record."""
        for query in queries:
            alike = caption_similarities(gallery, query, int(query.own[0]))
            allowed = query.allowed(gallery) & (alike > 0)
            yield Candidates(Scanned(alike), allowed, verdicts=[similar_caption_verdict(alike)])


class FilterRetriever(Retriever):
    """The retriever for a filter alone, or for a text that is only a period or an exclusion."""

    def takes(self, query: QueryFeatures) -> bool:
        """Take any query that the other retrievers have left."""
        return True

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        """Give all that pass the filter equal scores, so that they come in indexing order."""
        passing = Verdict("named", Message("It passes the filter."), WEAK.holds)
        for query in queries:
            allowed = query.allowed(gallery)
            yield Candidates(Equal(len(gallery)), allowed, verdicts=[passing], named=allowed)


RETRIEVERS = (
    DenseRetriever,
    PatchRetriever,
    CodeRetriever,
    WordRetriever,
    CaptionRetriever,
    FilterRetriever,
)
