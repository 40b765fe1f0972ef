"""The first stage of each kind of query."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, Mask, unit_length
from tgir.describe.patches import patch_box
from tgir.io.boxes import Box
from tgir.recipe import Part, Recipe, TextSettings
from tgir.search.candidates import Candidates, Cosine, Scanned
from tgir.search.captions import caption_similarities, like_captions
from tgir.search.encoding import QueryFeatures
from tgir.search.fit.transform import DescriptorTransform
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS, PATCHES, RowTable, VectorTable
from tgir.search.orientation import LEADERS
from tgir.search.stages import Retriever
from tgir.search.text import exact_matches
from tgir.search.verdicts import WEAK, Verdict
from tgir.store import Snapshot

# More than a cosine and keywords can differ by.
EXACT_BONUS = 3
# The keyword score of a caption that holds three quarters of the words, by their rarity.
MOST_WORDS = 0.5
# The further the nearest reach, the fewer others can win a place by their keywords.
TEXT_DEPTH = 300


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
            query.k + (diffusion.seeds if diffusion else 1), local.short_list + 1 if local else 0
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
            weight = self._settings.keyword_weight if self._settings and cosine else 1
            keywords, allowed = query.keyword_scores(gallery), query.allowed(gallery)
            exact = gallery.snapshot.positions(exact_matches(str(query.text), query.quoting))
            keywords[exact] = np.maximum(keywords[exact], MOST_WORDS)
            named = Verdict("named", "Its caption holds the words.", partial(_hold, keywords))
            terms = keywords * np.float32(weight)
            terms[exact] += EXACT_BONUS + weight * bool(cosine)
            if cosine:
                yield Candidates(cosine, allowed, evidence={"keywords": terms}, verdicts=[named])
            else:
                yield Candidates(Scanned(terms), allowed & (terms > 0), verdicts=[named])


def _hold(keywords: Floats, positions: Ints) -> Mask:
    return keywords[positions] >= MOST_WORDS


class CaptionRetriever(Retriever):
    """For a record's caption alone."""

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        return cls()

    def takes(self, query: QueryFeatures) -> bool:
        return bool(len(query.own))

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        for query in queries:
            assert query.catalogue
            with query.catalogue() as reader:
                count = query.visible_count(gallery)
                alike = caption_similarities(reader, gallery, int(query.own[0]), count)
            allowed = query.allowed(gallery) & (alike > 0)
            yield Candidates(Scanned(alike), allowed, verdicts=[like_captions(alike)])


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
            passing = Verdict("named", "It passes the filter.", WEAK.holds)
            yield Candidates(equal, allowed, verdicts=[passing])


RETRIEVERS = (
    DenseRetriever,
    PatchRetriever,
    CodeRetriever,
    WordRetriever,
    CaptionRetriever,
    FilterRetriever,
)
