"""Scoring pictures by the regions that best suit some words, and boxing those regions.

A picture scores by its best region for each thing that the words name, and by its whole embedding.
The best few regions in the gallery then show what the thing looks like there. They are added to the
words, as in Rocchio's pseudo-relevance feedback, and the pictures are scored again.
"""

from functools import cached_property, partial

import numpy as np
import scipy

from tgir import ops
from tgir.arrays import Floats, Ints, Mask, unit_length
from tgir.describe.columns import REGION_MAP, REGION_MEAN
from tgir.describe.regions import StoredRegions
from tgir.pictures.boxes import Box
from tgir.search import parameters
from tgir.search.candidates import Similarity
from tgir.search.embeddings import EMBEDDINGS
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.selection import best_allowed, best_of
from tgir.search.sketches import sketch_scores
from tgir.search.things import EmbeddedWords

PICTURES_PER_READ = 256
"""Their regions take 2 MB, and so are still in the processor's cache when they are scored."""


def regions_at(gallery: Gallery, positions: Ints) -> StoredRegions:
    """Read the regions of the pictures at these positions."""
    return StoredRegions.read(partial(gallery.snapshot.read, positions=positions))


def usual_region(gallery: Gallery, query: QueryFeatures) -> Floats:
    """Return the mean region of a sample of the pictures that a query may see."""
    sample = query.visible_sample(gallery, parameters.SHOWN_SAMPLE)
    return np.asarray(gallery.snapshot.read(REGION_MEAN, sample).mean(0, dtype=np.float32))


def best_region_products(
    gallery: Gallery, things: Floats, positions: Ints, contexts: Floats | None = None
) -> Floats:
    """Return each thing's product with its best region in each picture, as (things, pictures).

    `contexts` has a vector for each thing, whose product with the mean of the regions is added.
    """
    products = np.empty((len(things), len(positions)), np.float32)
    for start in range(0, len(positions), PICTURES_PER_READ):
        regions = regions_at(gallery, positions[block := slice(start, start + PICTURES_PER_READ)])
        products[:, block], _ = regions.best(things)
        if contexts is not None:
            products[:, block] += ops.products(contexts, regions.means)
    return products


class RegionSimilarity(Similarity):
    """A picture's score for some words, which is computed when it is first needed.

    A picture must show all the things, so the one that it shows least well decides.

    Args:
        gallery: The pictures.
        words: The words. Their things may have been moved by feedback.
        contexts: For each thing, a vector that stands for the scenes in which it is found.
        thoroughness: The share of the usual short list that `nearest` scores.
    """

    def __init__(
        self,
        gallery: Gallery,
        words: EmbeddedWords,
        contexts: Floats | None = None,
        thoroughness: float = 1,
    ) -> None:
        self._gallery, self._words, self._contexts = gallery, words, contexts
        self._scores = np.full(len(gallery), np.nan, np.float32)
        usual = len(gallery) * parameters.RESCORED_SHARE
        self._depth = int(thoroughness * np.clip(usual, *parameters.RESCORED_RANGE))

    def of(self, positions: Ints) -> Floats:
        """Score these pictures from their stored regions and embeddings."""
        if len(new := positions[np.isnan(self._scores[positions])]):
            gallery, words, share = self._gallery, self._words, self._words.region_share
            regions = best_region_products(gallery, words.things, new, self._contexts).min(0)
            whole = gallery.vectors(EMBEDDINGS.name).cosines(words.whole, new)
            for_a_thing = parameters.REGION_WEIGHT * regions + parameters.WHOLE_WEIGHT * whole
            self._scores[new] = share * for_a_thing + (1 - share) * whole
        return self._scores[positions]

    def nearest(self, k: int, allowed: Mask | None = None, or_more: bool = False) -> Ints:
        """Return the best of a short list, which the sketches choose among the allowed pictures."""
        allowed = np.ones(len(self._gallery), bool) if allowed is None else allowed
        if np.count_nonzero(allowed) > (depth := max(self._depth, 2 * k)):
            positions = np.sort(best_allowed(self._estimates, depth, allowed))
        else:
            positions = np.flatnonzero(allowed)
        return best_of(positions, self.of(positions), max(k, depth // 2) if or_more else k)[0]

    @cached_property
    def _estimates(self) -> Floats:
        """A rough score for every picture, which only orders them."""
        gallery, words, contexts = self._gallery, self._words, self._contexts
        things = words.things if contexts is None else words.things + contexts
        return np.asarray(sketch_scores(gallery, things).min(0))


def with_feedback(gallery: Gallery, query: QueryFeatures, words: EmbeddedWords) -> RegionSimilarity:
    """Return the similarity to some words, after moving each thing towards its best matches.

    A match weighs less the further it lies behind the best. So a thing that only one picture shows
    is not drawn towards the look-alikes that come next. No filter changes which those matches are.
    """
    shown = np.ones(len(gallery), bool) if query.visible is None else query.visible.copy()
    shown[gallery.blanks] = False
    if not shown.any():
        return RegionSimilarity(gallery, words)
    usual = usual_region(gallery, query)
    looks, contexts = np.empty((2, *words.things.shape), np.float32)
    for at, thing in enumerate(words.things):
        alone = EmbeddedWords(thing, thing[None], region_share=1)
        first = RegionSimilarity(gallery, alone, thoroughness=parameters.LEADERS_THOROUGHNESS)
        leaders = first.nearest(parameters.FEEDBACK_REGIONS, shown)
        weights = scipy.special.softmax(first.of(leaders) / parameters.FEEDBACK_TEMPERATURE)
        regions = regions_at(gallery, leaders)
        _, (best,) = regions.best(thing[None])
        contexts[at] = weights @ regions.means - usual
        looks[at] = contexts[at] + weights @ regions.residuals()[np.arange(len(best)), best]
    things = words.things + np.float32(parameters.FEEDBACK_LOOK_WEIGHT) * unit_length(looks)
    contexts = np.float32(parameters.FEEDBACK_CONTEXT_WEIGHT) * unit_length(contexts)
    return RegionSimilarity(
        gallery, EmbeddedWords(words.whole, things, words.region_share), contexts
    )


def box_of_things(gallery: Gallery, things: Floats, position: int, usual: Floats) -> Box:
    """Return the normalised box that holds the best place for each thing in a picture.

    A thing's place is the hottest connected patch of the regions that suit it nearly as well as the
    best one does. Heat is measured from the picture's median region, or from the gallery's `usual`
    one if that is colder: where a thing fills most of a picture, the median is the thing itself.
    """
    positions = np.array([position])
    (labels,) = gallery.snapshot.read(REGION_MAP, positions)
    covered = np.zeros(labels.shape, bool)
    regions = regions_at(gallery, positions)
    usual_scores = things @ (usual - regions.means[0])
    for scores, usual_score in zip(regions.products(things)[:, 0], usual_scores, strict=True):
        heat = scores[labels] - min(np.median(scores), usual_score, scores[labels].max())
        patches, _ = scipy.ndimage.label(heat >= parameters.BOX_HEAT * heat.max())
        covered |= patches == 1 + np.bincount(patches.ravel(), heat.ravel() ** 4)[1:].argmax()
    (rows, columns), (height, width) = np.nonzero(covered), labels.shape
    corners = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    x0, y0, x1, y1 = (np.array(corners) / (width, height, width, height)).tolist()
    return x0, y0, x1, y1
