"""Turning a query's vectors and keywords into the best positions of a gallery."""

from dataclasses import dataclass, replace

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, Mask, unit_length
from tgir.recipe import ExpansionSettings
from tgir.search.gallery import Gallery
from tgir.search.vectors import Vectors


@dataclass(frozen=True)
class Ranking:
    positions: Ints
    scores: Floats
    patches: Array | None = None
    """In spatial search, the number of each picture's patch that is nearest to the whole query."""


def best(positions: Ints, scores: Floats, k: int) -> Ranking:
    """Ties go to the record that was indexed first."""
    if k < len(scores):
        contenders = scores >= np.partition(scores, -k)[-k]
        positions, scores = positions[contenders], scores[contenders]
    order = np.lexsort((positions, -scores))[:k]
    return Ranking(positions[order], scores[order])


def by_picture(
    gallery: Gallery,
    descriptor: Floats,
    phrase: Floats | None,
    allowed: Mask,
    own: Ints,
    k: int,
    rerank: bool,
) -> Ranking:
    """`descriptor` is unwhitened. `phrase` is the embedding of words that came with the picture.

    `own` holds the query's position, if it is a record.
    """
    recipe, query = gallery.recipe, gallery.learner.whiten(descriptor)
    bonus = np.zeros(len(allowed), np.float32)
    if phrase is not None and (text := recipe.text):
        embeddings = gallery.embeddings(text.part)
        bonus += text.phrase_weight * embeddings.cosines(phrase, np.arange(len(embeddings)))
    if recipe.has_patches:
        distances, nearest = ops.match_patches(query, gallery.patches())
        # For a single patch, this would be the cosine.
        found = _best_allowed(1 - distances * distances / 2 + bonus, allowed, k)
        return replace(found, patches=nearest[found.positions, 0])
    if recipe.code:
        scores = gallery.learner.quantiser().similarities(query, gallery.codes())
        return _best_allowed(scores + bonus, allowed, k)

    vectors = gallery.descriptors()
    if rerank and recipe.expansion:
        query = _expanded(query, vectors, own, recipe.expansion)
    if not (rerank and (diffusion := recipe.diffusion)):
        return _cosine_plus_bonus(vectors, query, bonus, allowed, k)
    near, cosines = vectors.nearest(query, diffusion.seeds + k)
    seeds = near[: diffusion.seeds], cosines[: diffusion.seeds]
    closeness = gallery.graph(diffusion).closeness(*seeds, diffusion)
    if diffusion.method == "walk":
        unreached = vectors.cosines(query, np.arange(len(vectors))) - 1
        return _best_allowed(np.where(closeness > 0, closeness, unreached) + bonus, allowed, k)
    bonus += diffusion.weight * closeness
    is_enough = allowed[near].sum() >= min(k, allowed.sum())  # this spares a second scan
    known = near[allowed[near]] if is_enough else None
    return _cosine_plus_bonus(vectors, (1 - diffusion.weight) * query, bonus, allowed, k, known)


def _best_allowed(scores: Floats, allowed: Mask, k: int) -> Ranking:
    return best(np.flatnonzero(allowed), scores[allowed], k)


def _expanded(query: Floats, vectors: Vectors, own: Ints, settings: ExpansionSettings) -> Floats:
    found, cosines = vectors.nearest(query, settings.neighbours + len(own))
    others = np.flatnonzero(~np.isin(found, own))[: settings.neighbours]
    weights = cosines[others].clip(min=0) ** np.float32(settings.power)
    return unit_length(query + weights @ vectors.rows(found[others]))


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
