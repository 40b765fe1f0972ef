"""Turning a query's vectors and keywords into the best positions of a gallery."""

from dataclasses import dataclass

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.search.gallery import Gallery
from tgir.search.vectors import Vectors


@dataclass(frozen=True)
class Ranking:
    positions: Ints
    scores: Floats


def best(positions: Ints, scores: Floats, k: int) -> Ranking:
    """Ties go to the record that was indexed first."""
    order = np.lexsort((positions, -scores))[:k]
    return Ranking(positions[order], scores[order])


def by_picture(
    gallery: Gallery,
    descriptor: Floats,
    phrase: Floats | None,
    allowed: Mask,
    k: int,
    rerank: bool,
) -> Ranking:
    """`descriptor` is unwhitened. `phrase` is the embedding of words that came with the picture."""
    query, vectors = gallery.whiten(descriptor), gallery.descriptors()
    bonus, share = np.zeros(len(vectors), np.float32), 1.0
    nearest = None
    if rerank and (diffusion := gallery.recipe.diffusion):
        found, cosines = vectors.nearest(query, diffusion.seeds + k)
        seeds = found[: diffusion.seeds], cosines[: diffusion.seeds]
        bonus += diffusion.weight * gallery.graph(diffusion.neighbours).closeness(*seeds, diffusion)
        share -= diffusion.weight
        if allowed[found].sum() >= min(k, allowed.sum()):  # this spares a second scan
            nearest = found[allowed[found]]
    if phrase is not None and (text := gallery.recipe.text):
        embeddings = gallery.embeddings(text.part)
        bonus += text.phrase_weight * embeddings.cosines(phrase, np.arange(len(embeddings)))
    return _cosine_plus_bonus(vectors, share * query, bonus, allowed, k, nearest)


def by_text(
    gallery: Gallery, phrase: Floats | None, keywords: Floats, allowed: Mask, k: int
) -> Ranking:
    """With no `phrase` embedding, only captions that hold a keyword are found."""
    if phrase is None or (text := gallery.recipe.text) is None:
        found = np.flatnonzero(allowed & (keywords > 0))
        return best(found, keywords[found], k)
    bonus = keywords * np.float32(text.keyword_weight)
    return _cosine_plus_bonus(gallery.embeddings(text.part), phrase, bonus, allowed, k)


def _cosine_plus_bonus(
    vectors: Vectors,
    query: Floats,
    bonus: Floats,
    allowed: Mask,
    k: int,
    nearest: Ints | None = None,
) -> Ranking:
    """The exact best `k`. Outside the nearest `k`, only a large enough bonus can win a place."""
    if nearest is None:
        nearest, _ = vectors.nearest(query, k, allowed)
    if not len(nearest):
        return Ranking(nearest, np.empty(0, np.float32))
    cosines = vectors.cosines(query, nearest)
    contenders = allowed & (cosines.min() + bonus > (cosines + bonus[nearest]).min())
    contenders[nearest] = True
    positions = np.flatnonzero(contenders)
    return best(positions, vectors.cosines(query, positions) + bonus[positions], k)
