"""The retriever for words alone, a hybrid of keyword and embedding search.

An encoded text goes in. Each picture is scored by how well it seems to show the words, and gains by
how well its record holds them.
"""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from tgir.arrays import Floats, Ints
from tgir.describe.columns import REGIONS
from tgir.recipe import Recipe
from tgir.search import parameters
from tgir.search.candidates import Candidates, Cosine, Scanned, Similarity
from tgir.search.embeddings import EMBEDDINGS
from tgir.search.encoding import QueryFeatures
from tgir.search.gains import Gains
from tgir.search.gallery import Gallery
from tgir.search.regions import with_feedback
from tgir.search.sketches import SKETCHES
from tgir.search.stages import Retriever
from tgir.search.text import Keywords, KeywordScores, keyword_scores
from tgir.search.things import EmbeddedWords, embed_words
from tgir.search.word_verdicts import WordJudge
from tgir.store.rows import LETTERING


class WordRetriever(Retriever):
    """The retriever for words alone, by the records' text and by what the pictures show."""

    def __init__(self, recipe: Recipe) -> None:
        self._settings, self._has_regions = recipe.text, bool(recipe.text and recipe.regions)
        if recipe.text:
            self.columns = [recipe.text.part, *(REGIONS if recipe.regions else ())]
            self.derivations = [EMBEDDINGS, SKETCHES] if recipe.regions else [EMBEDDINGS]

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        """Return the retriever. Without an image-text model, it goes by keywords alone."""
        return cls(recipe)

    def takes(self, query: QueryFeatures) -> bool:
        """Take a query of words without a picture."""
        return query.is_words_alone

    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        """Score each picture by its similarity to the words, plus its record's keyword gains."""
        embedded = [self._embedded(gallery, query) for query in queries]
        cosines = {
            at: self._cosine(gallery, queries[at], each)
            for at, each in enumerate(embedded)
            if each and not each.region_share
        }
        Cosine.batched_knn(list(cosines.values()))
        for at, (query, each) in enumerate(zip(queries, embedded, strict=True)):
            similarity = cosines.get(at) or (with_feedback(gallery, query, each) if each else None)
            (words, keywords), allowed = match_keywords(gallery, query), query.allowed(gallery)
            judge = WordJudge(gallery, query, words, keywords, similarity)
            # Squaring lets a few shared words only nudge the ranking, while all of them decide it.
            gains = np.square(keywords.scores)
            if self._settings and similarity:
                gains *= np.float32(self._settings.keyword_weight)
                _lift_mentions(query, similarity, judge, keywords.mentions, gains)
                # Horses in Tulsa must come before finer horses elsewhere.
                gains[judge.mixed_matches()] = self._settings.keyword_weight
            for positions, bonus in keywords.bonuses:
                gains[positions] += bonus
            yield Candidates(
                similarity=similarity or Scanned(gains),
                allowed=allowed if similarity else allowed & (gains > 0),
                gains=Gains(gains if similarity else None),
                named=judge.all_named() & allowed,
                verdicts=judge.verdicts(),
                locators=[judge.box] if self._has_regions else [],
            )

    @staticmethod
    def _embedded(gallery: Gallery, query: QueryFeatures) -> EmbeddedWords | None:
        if query.embedding is None or not (query.text_encoder and query.lookup.text):
            return None
        return embed_words(gallery.recipe, query.text_encoder, query.lookup.text)

    @staticmethod
    def _cosine(gallery: Gallery, query: QueryFeatures, words: EmbeddedWords) -> Cosine:
        # The deeper the k-NN search, the fewer other pictures can win a place by their keywords.
        depth = max(query.asked.end, parameters.MENTION_LEVEL_DEPTH) if query.passing is None else 0
        return Cosine(gallery.vectors(EMBEDDINGS.name), words.whole[None], depth=depth)


def match_keywords(gallery: Gallery, query: QueryFeatures) -> tuple[Keywords, KeywordScores]:
    """Look up the words of a query by words alone, and score every record against them."""
    lookup = query.lookup
    assert lookup.text
    only = LETTERING if query.asked.using == "picture" else None  # Lettering is part of a picture.
    words = Keywords(lookup.inverted, lookup.text, correct=query.asked.correct, only=only)
    return words, keyword_scores(
        words, gallery.snapshot, own_key=lookup.named_key, sees_pictures=query.embedding is not None
    )


def _lift_mentions(
    query: QueryFeatures, similarity: Similarity, judge: WordJudge, mentions: Ints, gains: Floats
) -> None:
    """Raise the `gains` of records that only mention the words, in place.

    A picture of Lake Harbor then comes after those that show a harbour, but before all the rest.
    """
    if not 0 < len(mentions) <= parameters.MOST_LIFTED_MENTIONS:
        return
    nearest = similarity.nearest(parameters.MENTION_LEVEL_DEPTH, query.visible)
    shown = np.count_nonzero(judge.shows(nearest))
    level = similarity.of(nearest[: shown or 1])[-1] + (
        0 if shown else 2 * parameters.MENTION_SPREAD
    )
    own = similarity.of(mentions)
    lifted = level + parameters.MENTION_SPREAD * (own + gains[mentions] - 1)
    gains[mentions] = np.maximum(gains[mentions], lifted - own)
