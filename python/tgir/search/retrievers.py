"""The first stage of each kind of query."""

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
from tgir.recipe import Part, Recipe, TextSettings
from tgir.search.candidates import Candidates, Cosine, Scanned
from tgir.search.captions import caption_similarities, like_captions
from tgir.search.embeddings import EMBEDDINGS, margins
from tgir.search.encoding import QueryFeatures
from tgir.search.fit.transform import DescriptorTransform
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS, PATCHES, RowTable
from tgir.search.orientation import LEADERS
from tgir.search.stages import Retriever
from tgir.search.text import explain
from tgir.search.verdicts import WEAK, Verdict
from tgir.store import Snapshot

# The further the nearest reach, the fewer others can win a place by their keywords.
TEXT_DEPTH = 300
DEEPEST_FOR_A_FILTER = 500
# So many mentions are lifted at most, and their own cosines order them by this much.
MOST_MENTIONS, AMONG_MENTIONS = 5000, 0.002


def _encoded(snapshot: Snapshot, transform: DescriptorTransform, positions: Ints) -> Array:
    return transform.quantiser().encode(transform.apply(transform.stored(snapshot, positions)))


CODES = RowTable("codes", _encoded)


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
        depths = [query.k + (diffusion.seeds if diffusion else 1)]
        depths += [local.short_list + 1] if local else []
        if query.passing is not None:  # deep enough to hold k that pass, for one search less
            share = max(int(np.count_nonzero(query.passing)), 1) / len(query.passing)
            enough = math.ceil((query.k + 3 * math.sqrt(query.k)) / share)
            depths += [enough] * (enough <= DEEPEST_FOR_A_FILTER)
        return max(depths)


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
    """By the records' words and, with an image-text model, by what the pictures show."""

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
            None
            if q.embedding is None
            else Cosine(
                gallery.vectors(EMBEDDINGS.name),
                q.embedding[None],
                depth=max(q.k, TEXT_DEPTH) * (not q.is_filtered),
            )
            for q in queries
        ]
        Cosine.batched_knn([each for each in cosines if each])
        for cosine, query in zip(cosines, queries, strict=True):
            assert query.words
            assert query.keywords
            keywords, allowed = query.keywords, query.allowed(gallery)
            # Squared, so that a few shared words only nudge the ranking, and all decide it.
            terms = np.square(keywords.closeness)
            if self._settings and cosine:
                terms *= np.float32(self._settings.keyword_weight)
                _lift_mentions(gallery, query, cosine, terms)
            for positions, bonus in keywords.bonuses:
                terms[positions] += bonus
            holds, why = keywords.is_named.__getitem__, partial(explain, query.words)
            found = Candidates(
                cosine or Scanned(terms),
                allowed if cosine else allowed & (terms > 0),
                evidence={"keywords": terms} if cosine else {},
                named=keywords.is_named & allowed,
            )
            yield found.with_verdict(Verdict("named", "Its record holds the words.", holds, why))


def _lift_mentions(gallery: Gallery, query: QueryFeatures, cosine: Cosine, terms: Floats) -> None:
    """Lake Harbor comes after the pictures that show a harbour, but before those that show none."""
    assert query.keywords
    assert query.contrast is not None
    if not 0 < len(mentions := query.keywords.mentions) <= MOST_MENTIONS:
        return
    nearest = cosine.nearest(TEXT_DEPTH, query.visible)
    shown = np.count_nonzero(
        margins(gallery, query.contrast, query.visible_count(gallery), nearest) >= 0
    )
    level = cosine.of(nearest[: shown or 1])[-1] + (0 if shown else 2 * AMONG_MENTIONS)
    own = cosine.of(mentions)
    lifted = level + AMONG_MENTIONS * (own + terms[mentions] - 1)
    terms[mentions] = np.maximum(terms[mentions], lifted - own)


class CaptionRetriever(Retriever):
    """For a record's caption alone."""

    def takes(self, query: QueryFeatures) -> bool:
        return bool(len(query.own))

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        for query in queries:
            alike = caption_similarities(gallery, query, int(query.own[0]))
            allowed = query.allowed(gallery) & (alike > 0)
            yield Candidates(Scanned(alike), allowed, verdicts=[like_captions(alike)])


class FilterRetriever(Retriever):
    """For a filter alone: all that pass, in the order in which they were indexed."""

    def takes(self, query: QueryFeatures) -> bool:
        return True

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        equal = Scanned(np.ones(len(gallery), np.float32))
        for query in queries:
            allowed, first = query.allowed(gallery), np.zeros(len(gallery), bool)
            first[np.flatnonzero(allowed)[: query.k]] = True  # which spares sorting the ties
            passing = Verdict("named", "It passes the filter.", WEAK.holds)
            yield Candidates(equal, first, verdicts=[passing], named=allowed)


RETRIEVERS = (
    DenseRetriever,
    PatchRetriever,
    CodeRetriever,
    WordRetriever,
    CaptionRetriever,
    FilterRetriever,
)
