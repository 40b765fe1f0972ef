"""Judging whether pictures show some words, from their embeddings and their regions."""

import math
from functools import cached_property

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.search import parameters
from tgir.search.candidates import Cosine, Similarity
from tgir.search.embeddings import EMBEDDINGS
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.regions import RegionSimilarity, best_region_products
from tgir.search.showable import mean_of_things
from tgir.search.things import EmbeddedWords


class Showing:
    """The test of whether the pictures of a gallery show some words.

    A picture's contrast is its cosine with the words, less a background: its product with the mean
    embedding of things, averaged with the gallery's. Its own alone would count against a picture
    that is full of things, as a room is. General words such as "interior" lie near that mean, and
    never reach much contrast, so their level is lower. The contrast of the best region is mixed in,
    where there are regions. Feedback is not, as the best hits would then vouch for themselves.

    Args:
        gallery: The pictures.
        query: The query, whose hidden pictures do not sway the test.
        words: The words, which may be only some of the query's. Each of their things must be shown.
        similarity: The pictures' similarity to the words, if they have been searched for already.
    """

    def __init__(
        self,
        gallery: Gallery,
        query: QueryFeatures,
        words: EmbeddedWords,
        similarity: Similarity | None = None,
    ) -> None:
        assert query.text_encoder
        self.words, self._gallery, self._similarity = words, gallery, similarity
        self._vectors = gallery.vectors(EMBEDDINGS.name)
        self._visible, self._count = query.visible, query.visible_count(gallery)
        usual = mean_of_things(query.text_encoder)
        sample = query.visible_sample(gallery, parameters.SHOWN_SAMPLE)
        background = self._vectors.cosines(usual, sample).sum() / max(len(sample), 1)
        distances = np.linalg.norm(words.things - usual, axis=1, keepdims=True)
        specificity = parameters.SHOWN_SPECIFICITY_WEIGHT * distances
        self._directions = words.things - usual / np.float32(2)
        self._levels = np.float32(background / 2 + parameters.SHOWN_LEVEL + specificity)

    def margins(self, positions: Ints) -> Floats:
        """Measure by how much each picture's contrast exceeds the level. A blank one gets -1."""
        contrasts = np.stack([self._vectors.cosines(each, positions) for each in self._directions])
        if share := self.words.region_share * parameters.SHOWN_REGION_SHARE:
            best = best_region_products(self._gallery, self._directions, positions)
            contrasts += share * (best - parameters.SHOWN_REGION_HANDICAP - contrasts)
        found: Floats = (contrasts - self._levels).min(0)
        found[np.isin(positions, self._gallery.blanks)] = -1
        return found

    def shows(self, positions: Ints) -> Mask:
        """Tell which pictures show the words. None does, unless the best is beyond luck."""
        margins = self.margins(positions)
        return margins >= (self._least_margin if (margins >= 0).any() else 0)

    @cached_property
    def _least_margin(self) -> float:
        """The margin that a picture needs, given the best. It is infinite if that may be luck."""
        words, similarity = self.words, self._similarity
        if similarity is None and words.region_share:
            similarity = RegionSimilarity(
                self._gallery, words, None, parameters.LEADERS_THOROUGHNESS
            )
        similarity = similarity or Cosine(self._vectors, words.whole[None])
        leaders = similarity.nearest(parameters.SHOWN_LEADERS, self._visible)
        best = float(self.margins(leaders).max(initial=-1))
        fewest, most = parameters.SHOWN_GALLERY_RANGE
        e_folds = math.log(min(max(self._count, fewest), most) / fewest)
        lead = parameters.SHOWN_LEAD + parameters.SHOWN_LEAD_GROWTH * e_folds
        return parameters.SHOWN_SHARE * best if best >= lead else math.inf
