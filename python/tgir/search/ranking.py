"""Turning a query's vectors and keywords into the best positions of a gallery."""

from dataclasses import dataclass, replace

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, Mask, unit_length
from tgir.describe.columns import CELLS
from tgir.recipe import ExpansionSettings, Recipe
from tgir.search.gallery import Gallery
from tgir.search.short_list import ShortList
from tgir.search.sought import Likeness, Sought
from tgir.search.vectors import Searchable

# More than a cosine and keywords can differ by.
EXACT_BONUS = 3


@dataclass(frozen=True)
class Ranking:
    positions: Ints
    scores: Floats
    patches: Array | None = None
    """In spatial search, the number of each picture's patch that is nearest to the whole query."""
    short_list: ShortList | None = None

    def followed_by(self, positions: Ints, k: int) -> "Ranking":
        """Filled up to `k` with these, at a score that no cosine is under."""
        last = positions[: k - len(self.positions)]
        scores = np.full(len(last), self.scores.min(initial=-1), np.float32)
        return replace(
            self, positions=np.append(self.positions, last), scores=np.append(self.scores, scores)
        )


def best(positions: Ints, scores: Floats, k: int) -> Ranking:
    """Ties go to the record that was indexed first."""
    if k < len(scores):
        contenders = scores >= np.partition(scores, -k)[-k]
        positions, scores = positions[contenders], scores[contenders]
    order = np.lexsort((positions, -scores))[:k]
    return Ranking(positions[order], scores[order])


def picture_likeness(
    gallery: Gallery, sought: Sought, own: Ints, rerank: bool, visible: Mask | None = None
) -> Likeness | None:
    """None if the recipe compares patches or codes. `own` holds a stored query's position."""
    recipe = gallery.recipe
    if recipe.has_patches or recipe.code:
        return None
    queries, vectors = gallery.learner.whiten(sought.descriptors), gallery.descriptors()
    if rerank and recipe.expansion:
        queries = np.stack([_expanded(q, vectors, own, visible, recipe.expansion) for q in queries])
    return Likeness(vectors, queries, recipe.turns.handicap if recipe.turns else 0)


def text_likeness(gallery: Gallery, phrase: Floats | None) -> Likeness | None:
    if phrase is None or (text := gallery.recipe.text) is None:
        return None
    return Likeness(gallery.embeddings(text.part), phrase[None])


def depth(recipe: Recipe, k: int) -> int:
    """How many of its nearest a re-ranked search starts from."""
    seeds = recipe.diffusion.seeds if recipe.diffusion else 1
    return max(seeds + k, recipe.cells.short_list if recipe.cells else 0)


def by_picture(
    gallery: Gallery,
    sought: Sought,
    likeness: Likeness | None,
    phrase: Floats | None,
    allowed: Mask,
    own: Ints,
    k: int,
    rerank: bool,
    visible: Mask | None = None,
) -> Ranking:
    """`likeness` is `picture_likeness`'s. `phrase` embeds words that came with the picture."""
    recipe, bonus = gallery.recipe, np.zeros(len(allowed), np.float32)
    if phrase is not None and (text := recipe.text):
        embeddings = gallery.embeddings(text.part)
        bonus += text.phrase_weight * embeddings.cosines(phrase, np.arange(len(embeddings)))
    if likeness is None:
        query = gallery.learner.whiten(sought.descriptors)[0]
        if not recipe.has_patches:
            scores = gallery.learner.quantiser().similarities(query, gallery.codes())
            return _best_allowed(scores + bonus, allowed, k)
        distances, nearest = ops.match_patches(query, gallery.patches())
        # For a single patch, this would be the cosine.
        found = _best_allowed(1 - distances * distances / 2 + bonus, allowed, k)
        return replace(found, patches=nearest[found.positions, 0])
    if not (rerank and (recipe.cells or recipe.diffusion)):
        return _likeness_plus_bonus(likeness, 1, bonus, allowed, k)
    return _reranked(gallery, sought, likeness, bonus, allowed, own, k, visible)


def _reranked(
    gallery: Gallery,
    sought: Sought,
    likeness: Likeness,
    bonus: Floats,
    allowed: Mask,
    own: Ints,
    k: int,
    visible: Mask | None,
) -> Ranking:
    cells, diffusion = gallery.recipe.cells, gallery.recipe.diffusion
    seeds, listed = diffusion.seeds if diffusion else 0, cells.short_list if cells else 0
    leaders = likeness.nearest(depth(gallery.recipe, k))
    leaders = leaders[:seeds] if visible is None or not seeds else likeness.nearest(seeds, visible)
    merits, short_list = np.zeros(len(allowed), np.float32), None
    if cells and allowed.any():
        eligible = allowed.copy()
        eligible[own] = True  # what matches the query's own picture leads the walk
        positions = np.sort(likeness.nearest(listed, eligible))
        if not sought.is_stored:
            in_part = gallery.windows().nearest(sought.column(CELLS), listed, eligible)
            positions = np.union1d(positions, in_part)
        short_list = ShortList(gallery.snapshot, sought, positions, likeness.of(positions), cells)
        merits[positions] = short_list.merits
        leaders = np.union1d(leaders, short_list.positions)

    share = 1.0
    if diffusion:
        start = best(leaders, likeness.of(leaders) + merits[leaders], seeds)
        closeness = gallery.graph(diffusion).closeness(start.positions, start.scores, diffusion)
        if diffusion.method == "walk":
            unreached = likeness.of(np.arange(len(allowed))) - 1
            found = _best_allowed(np.where(closeness > 0, closeness, unreached) + bonus, allowed, k)
            return replace(found, short_list=short_list)
        share, bonus = 1 - diffusion.weight, bonus + diffusion.weight * closeness
    bonus = bonus + share * merits
    found = _likeness_plus_bonus(likeness, share, bonus, allowed, k)
    return replace(found, short_list=short_list)


def _best_allowed(scores: Floats, allowed: Mask, k: int) -> Ranking:
    return best(np.flatnonzero(allowed), scores[allowed], k)


def _expanded(
    query: Floats, vectors: Searchable, own: Ints, visible: Mask | None, settings: ExpansionSettings
) -> Floats:
    (found,), (cosines,) = vectors.nearest_many(
        query[None], settings.neighbours + len(own), visible
    )
    others = np.flatnonzero(~np.isin(found, [-1, *own]))[: settings.neighbours]
    weights = cosines[others].clip(min=0) ** np.float32(settings.power)
    return unit_length(query + weights @ vectors.rows(found[others]))


def by_text(
    gallery: Gallery,
    likeness: Likeness | None,
    keywords: Floats,
    exact: Ints,
    allowed: Mask,
    k: int,
) -> Ranking:
    """`exact` comes first. With no `likeness`, only captions with a keyword are found."""
    text = gallery.recipe.text
    bonus = keywords * np.float32(text.keyword_weight if text else 1)
    bonus[exact] += EXACT_BONUS + (text.keyword_weight if text else 0)
    if likeness is None:
        return _best_allowed(bonus, allowed & (bonus > 0), k)
    return _likeness_plus_bonus(likeness, 1, bonus, allowed, k)


def _likeness_plus_bonus(
    likeness: Likeness, share: float, bonus: Floats, allowed: Mask, k: int
) -> Ranking:
    """The exact best `k`. Outside the nearest `k`, only a large enough bonus can win a place."""
    if not len(nearest := likeness.nearest(k, allowed)):
        return Ranking(nearest, np.empty(0, np.float32))
    cosines = share * likeness.of(nearest)
    contenders = allowed & (cosines.min() + bonus > (cosines + bonus[nearest]).min())
    contenders[nearest] = True
    positions = np.flatnonzero(contenders)
    return best(positions, share * likeness.of(positions) + bonus[positions], k)
