"""The similarity of captions, and how reliably a collection's captions follow its pictures.

Similarity is BM25, with one record's caption as the query. Reliability compares the captions of
pictures that look alike with those of random pairs.
"""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from tgir.arrays import Floats, Ints
from tgir.search import parameters
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.request import Lookup
from tgir.search.text.scoring import idf
from tgir.search.verdicts import Verdict
from tgir.store.inverted import pair_terms, word_term
from tgir.text.messages import Message
from tgir.text.words import main_spelling, words_of


def caption_similarities(gallery: Gallery, query: QueryFeatures, position: int) -> Floats:
    """Measure, from 0 to 1, how much of the caption at `position` each picture's caption holds.

    This is BM25 over words and pairs of words, as a share of the caption's own score. A pair tells
    "6th & Main" from "6th & Boston: Main Post Office".
    """
    index, key = query.lookup.inverted, int(gallery.snapshot.keys[position])
    if (record := query.lookup.record) and key in query.lookup.own_keys:
        caption = record.caption
    else:
        caption = _captions(query.lookup, [key]).get(key, "")
    words = [word_term(word) for word in _words(caption)]
    terms = np.fromiter(dict.fromkeys([*words, *pair_terms(words).tolist()]), np.int64)
    shared = [holders for holders in index.caption_holders(terms) if len(holders) > 1]
    weights = [idf(len(holders), index.count) for holders in shared]
    # A caption that shares only common words with others is no evidence.
    possible = max(sum(weights), math.log(index.count + 1), parameters.LEAST_CAPTION_IDF)
    own_score = index.length_normalisation[key] * possible
    scores = np.zeros(len(index.visible), np.float32)
    for holders, weight in zip(shared, weights, strict=True):
        if weight > parameters.NEGLIGIBLE_IDF:
            np.add.at(scores, holders, np.float32(weight / own_score))
    scores *= index.length_normalisation
    return gallery.snapshot.by_position(np.minimum(scores, 1, out=scores))


def similar_caption_verdict(similarities: Floats) -> Verdict:
    """Return the verdict `named` for the pictures whose caption similarity is high enough."""
    why = Message("Its caption is like that of the picture.")
    return Verdict("named", why, lambda at: similarities[at] >= parameters.NAMED_CAPTION_SIMILARITY)


def caption_reliability(lookup: Lookup, gallery: Gallery) -> float:
    """Measure, from 0 to 1, how much of the similarity of look-alikes' captions is beyond chance.

    Shuffled captions and boilerplate get about 0. A small collection gets the benefit of the doubt.
    """
    index = lookup.inverted

    def measured() -> float:
        # A sample of all pictures would hold too few captions where most have none.
        captioned = index.visible & (index.caption_lengths > 0)
        pairs = _look_alikes(gallery, np.flatnonzero(captioned))
        vectors = _weighted_words(_captions(lookup, np.unique(pairs).tolist()))
        pairs = pairs[np.isin(pairs, list(vectors)).all(1)]
        prior_count = parameters.PRIOR_PICTURES
        presumed = (prior_count / (prior_count + len(np.unique(pairs)))) ** 2
        if len(pairs) < 2:
            return parameters.PRIOR_RELIABILITY

        def cosines(ours: Ints, theirs: Ints) -> list[float]:
            both = ((vectors[a], vectors[b]) for a, b in zip(ours, theirs, strict=True) if a != b)
            return [sum(a[word] * b[word] for word in a.keys() & b.keys()) for a, b in both]

        rng, ours = np.random.default_rng(0), np.tile(pairs[:, 0], parameters.RELIABILITY_STRANGERS)
        near, far = cosines(*pairs.T), cosines(ours, rng.choice(pairs.ravel(), len(ours)))
        luck = parameters.RELIABILITY_ERRORS * np.std(near) / len(near) ** 0.5
        excess = np.mean(near) - np.mean(far or [0]) - luck
        shown = float(max(excess, 0) / (np.mean(near) + 1e-9))
        return presumed * parameters.PRIOR_RELIABILITY + (1 - presumed) * shown

    return index.remembered(("caption reliability", gallery.slots.tiers[0].name), measured)


def _captions(lookup: Lookup, keys: list[int]) -> dict[int, str]:
    assert lookup.reading
    with lookup.reading() as reader:
        return reader.captions(keys)


def _words(caption: str) -> list[str]:
    return [main_spelling(word) for word in words_of(caption)[: parameters.MOST_CAPTION_WORDS]]


def _weighted_words(captions: Mapping[int, str]) -> dict[int, dict[str, float]]:
    """Return a unit-length TF-IDF vector for each caption that has words, by its key."""
    held = {key: own for key, caption in captions.items() if (own := set(_words(caption)))}
    counts = Counter(word for words in held.values() for word in words)
    vectors = {}
    for key, words in held.items():
        idfs = {word: math.log((len(held) + 1) / counts[word]) for word in words}
        length = math.hypot(*idfs.values())
        vectors[key] = {word: weight / length for word, weight in idfs.items()}
    return vectors


def _look_alikes(gallery: Gallery, keys: Ints) -> Ints:
    """Pair a sample of these records with their k-NN graph neighbours among them, as (pairs, 2)."""
    slots, snapshot = gallery.slots, gallery.snapshot
    shown = snapshot.find(keys)[0]
    is_shown = np.zeros(len(slots.positions), bool)
    is_shown[slots.of_position[shown]] = True
    count = min(len(shown), parameters.RELIABILITY_SAMPLE)
    sample = shown[np.linspace(0, len(shown) - 1, count).astype(np.int64)]
    pairs, graphs = set(), [tier.links for tier in slots.tiers]
    for slot in slots.of_position[sample].tolist():
        links = [
            link
            for graph in graphs
            if slot < graph.shape[0] and (row := slice(*graph.indptr[slot : slot + 2]))
            for link in zip(graph.data[row].tolist(), graph.indices[row].tolist(), strict=True)
            if is_shown[link[1]]
        ]
        strongest = sorted(links)[-parameters.RELIABILITY_NEIGHBOURS :]
        pairs |= {(min(slot, other), max(slot, other)) for _, other in strongest}
    return snapshot.keys[slots.positions[np.array(sorted(pairs), np.int64).reshape(-1, 2)]]
