"""How alike two captions are, and how far a collection's captions can be trusted."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from tgir.arrays import Floats, Ints
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.verdicts import Verdict
from tgir.store import Reader
from tgir.store.inverted import pair_terms, word_term
from tgir.text.words import spellings, words_of

MOST_WORDS = 32
ALIKE = 0.6
LEAST_RARITY = 6
"""That of a word in one of 400 records. Among fewer, even "the" can seem rare."""
NEGLIGIBLE_RARITY = 0.01
SAMPLE, NEIGHBOURS, STRANGERS = 256, 3, 8
# Too few pictures cannot show anything, so captions get the benefit of the doubt.
PRESUMED_TRUST, PRESUMED_FOR = 0.5, 30


def caption_similarities(gallery: Gallery, query: QueryFeatures, position: int) -> Floats:
    """From 0 to 1: how much of this picture's caption each holds.

    It is BM25 over its words and pairs of words, as a share of its own. A pair tells "6th & Main"
    from "6th & Boston: Main Post Office".
    """
    assert query.catalogue
    assert query.inverted
    index, key, count = query.inverted, int(gallery.snapshot.keys[position]), query.inverted.count
    with query.catalogue() as reader:
        words = [word_term(word) for word in _words(reader.captions([key]).get(key, ""))]
    scores, possible = np.zeros(len(index.visible), np.float32), 0.0
    for term in dict.fromkeys([*words, *pair_terms(words).tolist()]):
        if len(holders := index.caption_holders(term)) > 1:
            possible += (rarity := math.log((count + 1) / (len(holders) - 0.5)))
            if rarity > NEGLIGIBLE_RARITY:
                np.add.at(scores, holders.keys, np.float32(rarity))
    scores *= index.brevity
    # A caption that shares only common words with others is no evidence.
    scores /= index.brevity[key] * np.float32(max(possible, math.log(count + 1), LEAST_RARITY))
    return gallery.snapshot.by_position(scores).clip(max=1)


def like_captions(similarities: Floats) -> Verdict:
    """For the pictures whose captions hold most of the query's."""
    why = "Its caption is like that of the picture."
    return Verdict("named", why, lambda positions: similarities[positions] >= ALIKE)


def trust(reader: Reader, gallery: Gallery) -> float:
    """From 0 to 1: how much of the likeness of look-alikes' captions is beyond chance.

    Shuffled captions have none, nor has boilerplate.
    """

    def measured() -> float:
        pairs = _look_alikes(gallery, reader.visible_keys())
        vectors = _weighted_words(reader.captions(np.unique(pairs).tolist()))
        pairs = pairs[np.isin(pairs, list(vectors)).all(1)]
        presumed = (PRESUMED_FOR / (PRESUMED_FOR + len(np.unique(pairs)))) ** 2
        if len(pairs) < 2:
            return PRESUMED_TRUST

        def cosines(ours: Ints, theirs: Ints) -> list[float]:
            both = ((vectors[a], vectors[b]) for a, b in zip(ours, theirs, strict=True) if a != b)
            return [sum(a[word] * b[word] for word in a.keys() & b.keys()) for a, b in both]

        rng, ours = np.random.default_rng(0), np.tile(pairs[:, 0], STRANGERS)
        near, far = cosines(*pairs.T), cosines(ours, rng.choice(pairs.ravel(), len(ours)))
        # Less three standard errors, so that a few lucky pairs are not enough.
        excess = np.mean(near) - np.mean(far or [0]) - 3 * np.std(near) / len(near) ** 0.5
        shown = float(max(excess, 0) / (np.mean(near) + 1e-9))
        return presumed * PRESUMED_TRUST + (1 - presumed) * shown

    return reader.remembered(("trust", gallery.slots.tiers[0].name), measured)


def _words(caption: str) -> list[str]:
    return [spellings(word)[0] for word in words_of(caption)[:MOST_WORDS]]


def _weighted_words(captions: Mapping[int, str]) -> dict[int, dict[str, float]]:
    """TF-IDF at unit length, for those that have words."""
    held = {key: own for key, caption in captions.items() if (own := set(_words(caption)))}
    counts = Counter(word for words in held.values() for word in words)
    vectors = {}
    for key, words in held.items():
        rarities = {word: math.log((len(held) + 1) / counts[word]) for word in words}
        length = math.hypot(*rarities.values())
        vectors[key] = {word: rarity / length for word, rarity in rarities.items()}
    return vectors


def _look_alikes(gallery: Gallery, visible: Ints | None) -> Ints:
    """(pairs, 2) keys: some of the pictures, each with its strongest links in the k-NN graph."""
    slots, snapshot = gallery.slots, gallery.snapshot
    shown = np.arange(len(snapshot)) if visible is None else snapshot.find(visible)[0]
    is_shown = np.zeros(len(slots.positions), bool)
    is_shown[slots.of_position[shown]] = True
    sample = shown[np.linspace(0, len(shown) - 1, min(len(shown), SAMPLE)).astype(np.int64)]
    pairs, graphs = set(), [tier.links for tier in slots.tiers]
    for slot in slots.of_position[sample].tolist():
        links = [
            link
            for graph in graphs
            if slot < graph.shape[0] and (row := slice(*graph.indptr[slot : slot + 2]))
            for link in zip(graph.data[row].tolist(), graph.indices[row].tolist(), strict=True)
            if is_shown[link[1]]
        ]
        pairs |= {(min(slot, other), max(slot, other)) for _, other in sorted(links)[-NEIGHBOURS:]}
    return snapshot.keys[slots.positions[np.array(sorted(pairs), np.int64).reshape(-1, 2)]]
