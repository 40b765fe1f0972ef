"""The pictures' image-text embeddings, by which words are compared with what they show."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from tgir.arrays import Array, Floats, Ints, Mask, unit_length
from tgir.search import parameters
from tgir.search.encoding import QueryFeatures
from tgir.search.fit.transform import DescriptorTransform
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import VectorTable
from tgir.search.showable import mean_of_things
from tgir.store import Snapshot


def _embeddings(snapshot: Snapshot, transform: DescriptorTransform, positions: Ints) -> Array:
    """Read embeddings as unit vectors. They are not whitened, as the text's are not either."""
    assert transform.recipe.text
    return unit_length(snapshot.read(transform.recipe.text.part, positions)).astype(np.float16)


EMBEDDINGS = VectorTable("embeddings", _embeddings)


class Showing:
    """The test of whether the pictures of a gallery show some words.

    A picture's contrast is its cosine with the words, less a background: its product with the mean
    embedding of things, averaged with the gallery's. Its own alone would count against a picture
    that is full of things, as a room is. General words such as "interior" lie near that mean, and
    never reach much contrast, so their level is lower.

    Args:
        gallery: The pictures.
        query: The query, whose hidden pictures do not sway the test.
        embedding: That of the words, which may be only some of the query's.
        nearest: A function that finds the allowed pictures that are nearest to the words. It
            spares a search of the gallery, if one has been made already.
    """

    def __init__(
        self,
        gallery: Gallery,
        query: QueryFeatures,
        embedding: Floats,
        nearest: Callable[[int, Mask | None], Ints] | None = None,
    ) -> None:
        assert query.text_encoder
        self._vectors, self._blanks = gallery.vectors(EMBEDDINGS.name), gallery.blanks
        self._visible, self._count = query.visible, query.visible_count(gallery)
        self._embedding, self._nearest = embedding, nearest
        things = mean_of_things(query.text_encoder)
        sample = query.visible_sample(gallery, parameters.SHOWN_SAMPLE)
        background = self._vectors.cosines(things, sample).sum() / max(len(sample), 1)
        specificity = parameters.SHOWN_SPECIFICITY_WEIGHT * np.linalg.norm(embedding - things)
        self._direction = embedding - things / np.float32(2)
        self._level = np.float32(background / 2 + parameters.SHOWN_LEVEL + specificity)

    def margins(self, positions: Ints) -> Floats:
        """Measure by how much each picture's contrast exceeds the level. A blank one gets -1."""
        found = self._vectors.cosines(self._direction, positions) - self._level
        found[np.isin(positions, self._blanks)] = -1
        return found

    def shows(self, positions: Ints) -> Mask:
        """Tell which pictures show the words. None does, unless the best is beyond luck."""
        margins = self.margins(positions)
        return margins >= (self._least_margin if (margins >= 0).any() else 0)

    @cached_property
    def _least_margin(self) -> float:
        """The margin that a picture needs, given the best. It is infinite if that may be luck."""
        if self._nearest:
            leaders = self._nearest(parameters.SHOWN_LEADERS, self._visible)
        else:
            found, _ = self._vectors.nearest(
                self._embedding[None], parameters.SHOWN_LEADERS, self._visible
            )
            leaders = found[found >= 0]
        best = float(self.margins(leaders).max(initial=-1))
        fewest, most = parameters.SHOWN_GALLERY_RANGE
        e_folds = math.log(min(max(self._count, fewest), most) / fewest)
        lead = parameters.SHOWN_LEAD + parameters.SHOWN_LEAD_GROWTH * e_folds
        return parameters.SHOWN_SHARE * best if best >= lead else math.inf
